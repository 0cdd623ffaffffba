.PHONY: gpu-check dist

gpu-check: $(BUILD)/assay
	$(BUILD)/assay gpu --out $(BUILD)/gpu-check

# DT_RPATH, unlike DT_RUNPATH, also serves the libraries that the bundled ones need. Z3 needs a
# newer libstdc++ than RHEL 9 has, so its functions are bound only once `assay rules` has loaded it.
$(BUILD)/relocatable/assay: $(call objects,$(CLI)) $(LIBRARIES) | $(BUILD)/assay
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -s -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/../lib' \
	  -Wl,-z,lazy,--unresolved-symbols=ignore-all,--export-dynamic-symbol='Z3_*' $^ \
	  $(filter-out -lz3,$(LDLIBS)) -o $@

$(BUILD)/assay-dist.tar.gz: $(BUILD)/relocatable/assay $(BUILD)/assay fuzz/cli/install/pack-dist \
  $(shell find docs regress/cases -type f)
	fuzz/cli/install/pack-dist $< $(BUILD)/assay $@

dist: $(BUILD)/assay-dist.tar.gz
