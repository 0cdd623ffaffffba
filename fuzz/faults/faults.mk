# `make build/faulty/A+B/assay` builds the command with the faults A and B planted in its engine.
# The edited copies come first in the link, so the library's own objects for them are never used.
FAULT_FILES := $(wildcard fuzz/faults/*.faults)

$(BUILD)/faulty/%/assay: $(call objects,$(CLI)) $(LIBRARIES) $(FAULT_FILES) scripts/plant-faults
	@rm -rf $(@D)
	scripts/plant-faults $(@D) $(subst +, ,$*)
	$(CC) $(CPPFLAGS) $(REQUIRED_CFLAGS) -w $(CFLAGS) -O0 -Wl,-S -ffile-prefix-map=$(@D)/= \
	  $(LDFLAGS) $$(find $(@D) -name '*.c') $(filter %.o %.a,$^) $(LDLIBS) -o $@

# How well reduce, blame and triage do on the whole catalogue.
.PHONY: causes
causes: $(BUILD)/assay
	@BUILD=$(BUILD) scripts/measure-causes
