# So that the test can make any one allocation fail.
$(BUILD)/tests/graph/test_build: LDLIBS += -Wl,--wrap=malloc,--wrap=calloc,--wrap=free
