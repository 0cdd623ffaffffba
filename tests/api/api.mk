# The engine as one object whose own allocations go to the test, and not those of its libraries.
$(BUILD)/tests/api/watched_engine.o: $(call objects,$(call sources,engine/api)) $(BUILD)/libassay.a
	@mkdir -p $(@D)
	$(LD) -r --wrap=malloc --wrap=calloc --wrap=realloc --wrap=free $^ -o $@

$(BUILD)/tests/api/test_no_memory: private LDFLAGS += $(BUILD)/tests/api/watched_engine.o
$(BUILD)/tests/api/test_no_memory: | $(BUILD)/tests/api/watched_engine.o
