# The examples see only the public headers and the engine's library, as a user's program would.
EXAMPLES := $(patsubst %.c,$(BUILD)/%,$(wildcard docs/examples/*.c))

.PHONY: examples
examples run-tests: $(EXAMPLES)

$(EXAMPLES): $(BUILD)/%: %.c $(BUILD)/libassay.a
	@mkdir -p $(@D)
	$(CC) -Iengine/include $(REQUIRED_CFLAGS) -Wpedantic $(CFLAGS) $(LDFLAGS) $^ \
	  -ltcc -lxxhash -ldl -lm -pthread -o $@
