# A program that knows only the shared library, and a copy of that library with bugs planted in it.
$(BUILD)/tests/library/host: %: %.o $(SHARED_LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -lm -pthread -o $@

$(BUILD)/tests/library/broken/libassay.so.0: $(BUILD)/tests/library/broken.o $(SHARED_PARTS)
	@mkdir -p $(@D)
	$(LINK_SHARED) -Wl,-S,--wrap=tcc_compile_string,--wrap=cblas_dgemm

run-tests: $(BUILD)/tests/library/host $(BUILD)/tests/library/broken/libassay.so.0
