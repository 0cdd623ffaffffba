# `make libfuzzer` builds each file here as $(BUILD)/libfuzzer/NAME, in a build folder of its own.
FUZZ_TARGETS := $(basename $(notdir $(wildcard fuzz/targets/*.c)))
SANITIZED_CFLAGS := -O1 -g -fno-omit-frame-pointer -fsanitize=fuzzer-no-link,address,undefined \
  -fno-sanitize-recover=all

.PHONY: libfuzzer
libfuzzer:
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/libfuzzer CC=clang CFLAGS='$(SANITIZED_CFLAGS)' \
	  $(addprefix $(BUILD)/libfuzzer/,$(FUZZ_TARGETS))

$(addprefix $(BUILD)/,$(FUZZ_TARGETS)): $(BUILD)/%: $(BUILD)/fuzz/targets/%.o $(LIBRARIES)
	$(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) $^ $(LDLIBS) -o $@
