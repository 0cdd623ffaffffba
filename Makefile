# `make` only builds. A target that runs something first installs the Debian packages that it needs.
# V=1 shows whole commands, and WERROR=1 turns every warning into an error, as CI does.
# Trying the built-in rules on every file would take most of the time of a build with nothing to do.
MAKEFLAGS += -r
BUILD ?= build
CFLAGS ?= -O2 -g
# Contraction would change the rounding that the interpreter and the reference promise. A switch
# with no `default` must name every case, so that a new op or dtype cannot be forgotten there.
REQUIRED_CFLAGS := -std=c11 -ffp-contract=off -fPIC -fno-semantic-interposition -ffunction-sections \
  -Wall -Wextra -Wshadow -Wstrict-prototypes \
  -Wmissing-prototypes -Werror=switch -Werror=implicit-function-declaration $(if $(WERROR),-Werror)
CPPFLAGS += -I. -Iengine/include -Ioracle/include -D_GNU_SOURCE
LDLIBS := -Wl,--as-needed -ltcc -lopenblas -lmpfr -lgmp -ljansson -lzip -lmd -lxxhash -lz3 -ldl -lm -pthread

ifndef V
.SILENT:
SAY = $(if $(findstring s,$(firstword -$(MAKEFLAGS))),:,printf '  %-3s %s\n')
else
SAY = @:
endif
INSTALL_PACKAGES = tests/tools/install-packages
MAKE_IN_PARALLEL = $(MAKE) --no-print-directory -j$$(nproc)

sources = $(sort $(shell find $(1) -name '*.c' 2>/dev/null))
objects = $(patsubst %.c,$(BUILD)/%.o,$(1))

ENGINE := $(call sources,engine)
CLI := $(call sources,fuzz/cli)
HARNESS := $(filter-out $(CLI) fuzz/targets/% fuzz/guided/% fuzz/faults/% oracle/ports/% oracle/shared/%, \
  $(call sources,oracle regress fuzz))
TEST_SUPPORT := $(call sources,tests/support)
LIBRARIES := $(BUILD)/libharness.a $(BUILD)/libassay.a
# Nothing refers to only.o, so the linker would not take it from the archive.
TEST_LIBRARIES := $(BUILD)/tests/support/only.o $(BUILD)/libtestsupport.a $(LIBRARIES)
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/*/test_*.c))
SCRIPT_TESTS := $(filter-out tests/frameworks/% tests/ggml/% tests/packages/%,$(wildcard tests/*/test_*.sh tests/*/test_*.py))
BENCHMARKS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/bench/*.c))

.PHONY: all clean packages test run-tests sanitize run-unit-tests fuzz nightly bench run-benchmarks lint run-lint format
.SECONDARY:
all: $(BUILD)/assay

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(SAY) CC $<
	$(CC) $(CPPFLAGS) $(REQUIRED_CFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/libassay.a: $(call objects,$(ENGINE))
$(BUILD)/libharness.a: $(call objects,$(HARNESS))
$(BUILD)/libtestsupport.a: $(call objects,$(TEST_SUPPORT))
$(LIBRARIES) $(BUILD)/libtestsupport.a:
	@rm -f $@
	$(SAY) AR $@
	$(AR) rcs $@ $^

$(BUILD)/assay: $(call objects,$(CLI)) $(LIBRARIES)
	$(SAY) LD $@
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

$(UNIT_TESTS) $(BENCHMARKS): %: %.o $(TEST_LIBRARIES)
	$(SAY) LD $@
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -lcmocka $(LDLIBS) -o $@

# All that `make install` needs.
packages:
	$(INSTALL_PACKAGES) build cpu guided opencl

# The tests link a command for each planted fault, which takes half as long with lld. pip mostly waits,
# so it starts first and gets a job of its own.
test: export FAULT_LDFLAGS = -fuse-ld=lld
test:
	$(INSTALL_PACKAGES) build cpu guided opencl python test
	+$(MAKE) --no-print-directory -j$$(($$(nproc) + 1)) $(VENV)/tools-installed run-tests

# These start first, so that none is left to run alone at the end.
SLOW_TESTS := $(addprefix tests/cli/test_,faults.sh rules.sh manual.py validate.sh probes.py \
  oracle_faults.sh nightly.sh targets.sh slurm.sh thresholds.sh verdicts.py)
run-tests: $(BUILD)/assay $(UNIT_TESTS) $(BENCHMARKS) afl
	@BUILD=$(BUILD) tests/tools/run-tests $(SLOW_TESTS) \
	  $(filter-out $(SLOW_TESTS),$(UNIT_TESTS) $(SCRIPT_TESTS))

# The cmocka suites under ASan and UBSan. They share the objects of the libFuzzer targets.
sanitize:
	$(INSTALL_PACKAGES) build cpu guided cmocka
	+$(MAKE_IN_PARALLEL) $(SANITIZED_BUILD) run-unit-tests

# Before clang 17, LeakSanitizer misreads glibc's dynamic TLS, which OpenMP uses, and crashes.
run-unit-tests: $(UNIT_TESTS)
	ASAN_OPTIONS=intercept_tls_get_addr=0 tests/tools/run-tests $^

# FLAGS go to the command: make fuzz FLAGS='--time 30m'
fuzz:
	$(INSTALL_PACKAGES) build
	+$(MAKE_IN_PARALLEL) $(BUILD)/assay
	$(BUILD)/assay fuzz --time 1m --seed $$(date +%s) $(FLAGS)


nightly: packages
	+$(MAKE_IN_PARALLEL) installable
	$(BUILD)/assay nightly $(FLAGS)

bench:
	$(INSTALL_PACKAGES) build cpu guided python bench
	+$(MAKE_IN_PARALLEL) run-benchmarks

# The last release, built from the history, is the yardstick for campaigns and the interpreter.
RELEASE := 2ec9a0a
RELEASED := $(BUILD)/release-$(RELEASE)/build/assay
$(RELEASED):
	mkdir -p $(BUILD)/release-$(RELEASE)
	git archive --output $(BUILD)/release-$(RELEASE)/source.tar $(RELEASE)
	tar -C $(BUILD)/release-$(RELEASE) -xf $(BUILD)/release-$(RELEASE)/source.tar
	+$(MAKE) --no-print-directory -s -C $(BUILD)/release-$(RELEASE) BUILD=build FUZZ_TARGETS=graph afl
	+$(MAKE) --no-print-directory -s -C $(BUILD)/release-$(RELEASE) BUILD=build build/assay

# Either variable can hold OpenBLAS to a slower kernel than the machine's best.
CPU_FAULTS = $(shell sed -n 's/^fault //p' fuzz/faults/cpu.faults)
run-benchmarks: $(BUILD)/assay $(BENCHMARKS) $(RELEASED) afl frameworks python
	@unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE; status=0; export BUILD=$(BUILD) $(WITH_PACKAGE); \
	for benchmark in 'tests/bench/against_release.py $(RELEASED) $(BUILD)/assay' \
	    'fuzz/faults/measure.py --engines builtin --seeds 1 --jobs 1 --no-tolerance $(CPU_FAULTS)' \
	    '$(BUILD)/assay bench' '$(FRAMEWORKS_VENV)/bin/python tests/bench/attention.py $(SHARED_LIBRARY)' \
	    'tests/bench/bench-fuzz $(BUILD)/assay' 'tests/bench/bench-rules $(BUILD)/assay' \
	    'tests/bench/bench-report $(BUILD)/assay' $(BENCHMARKS); do \
	  echo "== $$benchmark"; $$benchmark || { status=1; echo "FAILED: $$benchmark" >&2; }; \
	done; exit $$status

lint:
	$(INSTALL_PACKAGES) build guided opencl cmocka python lint
	+$(MAKE_IN_PARALLEL) run-lint

run-lint:
	BUILD=$(BUILD) GGML=$(GGML) tests/tools/lint $(CPPFLAGS) -std=c11

format:
	git ls-files -co --exclude-standard '*.c' '*.h' | xargs clang-format -i
	$(VENV)/bin/ruff format --quiet

clean:
	rm -rf $(BUILD)

-include $(shell find oracle fuzz tests docs -name "*.mk" | sort)
-include $(patsubst %.c,$(BUILD)/%.d,$(call sources,engine oracle regress fuzz tests docs))
