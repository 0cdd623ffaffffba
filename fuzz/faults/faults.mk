# `make build/faulty/A+B/assay` builds the command with the faults A and B planted in its engine, and
# `make build/faulty/A+B/afl/graph` that target for both engines beside it.
# The edited copies come first in the link, so the library's own objects for them are never used.
FAULT_FILES := $(wildcard $(or $(FAULTS),fuzz/faults)/*.faults)
FAULT_OPT ?= -O0
TOLERANT = -Wl,--wrap=enclosed_admits

$(BUILD)/faulty/%/assay: $(call objects,$(CLI) fuzz/faults/tolerance.c) $(LIBRARIES) $(FAULT_FILES) \
  fuzz/faults/plant-faults
	@rm -rf $(@D)
	fuzz/faults/plant-faults $(@D) $(subst +, ,$*)
	$(CC) $(CPPFLAGS) $(REQUIRED_CFLAGS) -w $(CFLAGS) $(FAULT_OPT) -Wl,-S -ffile-prefix-map=$(@D)/= \
	  $(LDFLAGS) $(FAULT_LDFLAGS) $(TOLERANT) $$(find $(@D) -name '*.c') $(filter %.o %.a,$^) \
	  $(LDLIBS) -o $@

SANITIZED_GRAPH = $(patsubst $(BUILD)/%,$(BUILD)/libfuzzer/%,$(BUILD)/fuzz/targets/graph.o \
  $(TARGET_SUPPORT) $(call objects,fuzz/guided/engines/libfuzzer_mutator.c \
  fuzz/guided/engines/mutator.c) $(LIBRARIES))

# This needs `make afl` first.
$(BUILD)/faulty/%/afl/graph: $(BUILD)/faulty/%/assay $(BUILD)/afl/graph
	@mkdir -p $(<D)/afl $(<D)/libfuzzer
	for file in $$(find $(<D) -name '*.c'); do \
	  clang $(CPPFLAGS) $(REQUIRED_CFLAGS) -w $(SANITIZED_CFLAGS) -c $$file -o $$file.o || exit; done
	clang $(SANITIZERS) $(FUZZING_ENGINE) -Wl,-S $(TOLERANT) $$(find $(<D) -name '*.c.o') \
	  $(BUILD)/fuzz/faults/tolerance.o $(SANITIZED_GRAPH) $(LDLIBS) -o $(<D)/libfuzzer/graph
	$(AFL_LINK) -Wl,-S $(TOLERANT) $$(find $(<D) -name '*.c.o') $(BUILD)/fuzz/faults/tolerance.o \
	  $(filter-out %mutator.o,$(SANITIZED_GRAPH)) $(LDLIBS) -o $@
	ln -sfr $(BUILD)/afl/graph.dict $(<D)/libfuzzer
	ln -sfr $(BUILD)/afl/graph.dict $(BUILD)/afl/mutator.so $(@D)

# `make build/faulty-oracle/A/assay` builds the command with the fault A planted in its oracle, and
# `make build/faulty-oracle/A/suite` the cmocka suite that has to notice it.
ORACLE_FAULTS := fuzz/faults/oracle

$(BUILD)/faulty-oracle/%/planted.o: $(LIBRARIES) $(wildcard $(ORACLE_FAULTS)/*.faults) fuzz/faults/plant-faults
	@rm -rf $(@D)
	FAULTS=$(ORACLE_FAULTS) fuzz/faults/plant-faults $(@D) $*
	$(CC) $(CPPFLAGS) $(REQUIRED_CFLAGS) -w -c $$(find $(@D) -name '*.c') -o $@

$(BUILD)/faulty-oracle/%/assay: $(BUILD)/faulty-oracle/%/planted.o $(call objects,$(CLI)) $(LIBRARIES)
	$(CC) $(CFLAGS) -Wl,-S $(LDFLAGS) $(FAULT_LDFLAGS) $^ $(LDLIBS) -o $@
	ln -sfnr $(BUILD)/assay-data $(@D)/assay-data

.SECONDEXPANSION:
$(BUILD)/faulty-oracle/%/suite: $(BUILD)/faulty-oracle/%/planted.o \
  $$(call objects,$$(shell FAULTS=$(ORACLE_FAULTS) fuzz/faults/fault-field $$* suite)) $(TEST_LIBRARIES)
	$(CC) $(CFLAGS) -Wl,-S $(LDFLAGS) $(FAULT_LDFLAGS) $^ -lcmocka $(LDLIBS) -o $@

.PHONY: faults causes
# How soon each engine finds each fault. FLAGS go to fuzz/faults/measure.py.
faults: $(BUILD)/assay afl
	@BUILD=$(BUILD) fuzz/faults/measure.py $(FLAGS)
	@BUILD=$(BUILD) fuzz/faults/measure.py --mechanical 60 $(FLAGS)

# How well reduce, blame and triage do on the whole catalogue.
causes: $(BUILD)/assay
	@BUILD=$(BUILD) fuzz/faults/measure-causes
	@BUILD=$(BUILD) fuzz/faults/measure-thresholds
