# `make libfuzzer` builds each C file here as $(BUILD)/libfuzzer/NAME, in a build folder of its own.
# `make afl` links the same objects as $(BUILD)/afl/NAME. FUZZ_TARGETS=NAME builds one alone.
FUZZ_TARGETS := $(basename $(notdir $(wildcard fuzz/targets/*.c)))
BYTE_TARGETS := written symbolic rules parse
SANITIZERS := -fsanitize=address,undefined
# With a table of their addresses, libFuzzer would walk it for every input that it keeps.
EDGE_COUNTERS := -fsanitize-coverage=inline-8bit-counters
SANITIZED_CFLAGS := -O1 -gline-tables-only -fno-omit-frame-pointer $(EDGE_COUNTERS) $(SANITIZERS) \
  -fno-sanitize-recover=all
SANITIZED_BUILD := BUILD=$(BUILD)/libfuzzer CC=clang CFLAGS='$(SANITIZED_CFLAGS)'
FUZZING_ENGINE := -fsanitize=fuzzer
AFL_LINK := AFL_QUIET=1 afl-clang-fast $(SANITIZERS) -fsanitize=fuzzer \
  -Wl,--wrap=LLVMFuzzerTestOneInput $(BUILD)/fuzz/guided/engines/afl_coverage.o
TARGET_SUPPORT := $(call objects,$(wildcard fuzz/guided/support/*.c))

# Traced comparisons help a mutator of bytes past keywords, and only slow down everything else.
READERS := $(wildcard oracle/onnx/import/*/*.c engine/*/parse*.c engine/backends/cuda/ptx/parse*.c) \
  engine/graph/npy.c $(wildcard oracle/tensors/*.c)
$(call objects,$(READERS)): CPPFLAGS += \
  $(if $(findstring $(EDGE_COUNTERS),$(CFLAGS)),-fsanitize=fuzzer-no-link)

# A new path through the generator or the reference's arithmetic tests nothing new in a compiler.
UNWATCHED := $(filter-out oracle/reference/typing/%,$(call sources,oracle/reference oracle/probes \
  oracle/verdict oracle/checks fuzz/generate fuzz/mutate fuzz/campaign))
$(call objects,$(UNWATCHED)): override CFLAGS := $(filter-out $(EDGE_COUNTERS),$(CFLAGS))

# A target, and what it looks for beside itself.
target_files = $(foreach name,$(FUZZ_TARGETS),$(1)/$(name) $(1)/$(name).dict \
  $(if $(filter $(name),$(BYTE_TARGETS)),$(1)/$(name).seeds))

.PHONY: libfuzzer afl coverage targets
libfuzzer:
	@$(MAKE) --no-print-directory $(SANITIZED_BUILD) targets

afl: libfuzzer $(if $(filter-out $(BYTE_TARGETS),$(FUZZ_TARGETS)),$(BUILD)/afl/mutator.so)
	@$(MAKE) --no-print-directory $(call target_files,$(BUILD)/afl)

coverage: packages
	@$(MAKE) --no-print-directory $(PLUGINS)
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/coverage CC=clang \
	  CFLAGS='-fsanitize=fuzzer-no-link -fprofile-instr-generate -fcoverage-mapping' targets
	@fuzz/targets/coverage $(BUILD)/coverage $(FUZZ_TARGETS)

# The targets for libFuzzer in $(BUILD) itself, with whatever compiler and flags are given.
targets: $(call target_files,$(BUILD))

$(addprefix $(BUILD)/,$(filter-out $(BYTE_TARGETS),$(FUZZ_TARGETS))): \
  $(call objects,fuzz/guided/engines/libfuzzer_mutator.c fuzz/guided/engines/mutator.c)
$(addprefix $(BUILD)/,$(FUZZ_TARGETS)): $(BUILD)/%: $(BUILD)/fuzz/targets/%.o $(TARGET_SUPPORT) $(LIBRARIES)
	$(SAY) LD $@
	$(or $(LINKER),$(CC) $(CFLAGS)) $(LDFLAGS) $(filter %.o,$^) $(filter %.a,$^) $(FUZZING_ENGINE) \
	  $(LDLIBS) -o $@

$(addprefix $(BUILD)/afl/,$(FUZZ_TARGETS)): $(BUILD)/afl/%: $(BUILD)/libfuzzer/% \
  $(BUILD)/fuzz/guided/engines/afl_coverage.o
	@mkdir -p $(@D)
	$(SAY) LD $@
	$(AFL_LINK) $(patsubst $(BUILD)/%,$(BUILD)/libfuzzer/%,$(BUILD)/fuzz/targets/$*.o \
	  $(TARGET_SUPPORT) $(LIBRARIES)) $(LDLIBS) -o $@

$(BUILD)/afl/mutator.so: $(call objects,$(call sources,engine/base engine/os engine/graph oracle/reference \
  fuzz/generate fuzz/mutate) oracle/patterns/avoid.c oracle/verdict/resolution.c \
  fuzz/campaign/join.c fuzz/campaign/targets.c \
  fuzz/guided/engines/mutator.c fuzz/guided/engines/afl_mutator.c)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,--no-undefined $^ $(LDLIBS) -o $@

$(BUILD)/%.dict: fuzz/targets/dictionary $(wildcard corpus/*/* engine/*/ops.h engine/rules/*.c)
	@mkdir -p $(@D)
	fuzz/targets/dictionary $(notdir $*) >$@

$(BUILD)/%.seeds:
	@mkdir -p $(@D)
	ln -sfnr corpus/$(notdir $*) $@
