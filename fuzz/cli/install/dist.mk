.PHONY: gpu-check dist

gpu-check: $(BUILD)/assay
	$(BUILD)/assay gpu --out $(BUILD)/gpu-check

# DT_RPATH, unlike DT_RUNPATH, also serves the libraries that the bundled ones need.
$(BUILD)/relocatable/assay: $(call objects,$(CLI)) $(LIBRARIES)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -s -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/../lib' $^ $(LDLIBS) -o $@

$(BUILD)/assay-dist.tar.gz: $(BUILD)/relocatable/assay fuzz/cli/install/pack-dist \
  $(shell find docs regress/cases -type f)
	fuzz/cli/install/pack-dist $< $@

dist: $(BUILD)/assay-dist.tar.gz
