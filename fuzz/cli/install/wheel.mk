# `make wheel` builds the wheel of pyproject.toml, and bundles the libraries that it links.
WHEEL_TOOLS := $(BUILD)/wheel-tools
WHEEL_FILES := $(BUILD)/wheel-files

.PHONY: wheel pack-wheel wheel-files
wheel:
	$(INSTALL_PACKAGES) build opencl python
	+$(MAKE_IN_PARALLEL) pack-wheel

pack-wheel: $(BUILD)/assay $(BUILD)/libassay.so.0 $(BUILD)/assay-data/plugins/opencl.so $(WHEEL_TOOLS)/installed
	fuzz/cli/install/pack-wheel $(BUILD)

$(WHEEL_TOOLS)/installed: fuzz/cli/install/wheel-tools.txt
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	@touch $@

# What build_hook.py adds to the package. The OpenCL plugin goes along only if it has been built,
# so that `pip install` of the source needs no OpenCL.
wheel-files: $(BUILD)/assay $(BUILD)/libassay.so.0
	rm -rf $(WHEEL_FILES)
	install -D --strip -t $(WHEEL_FILES) $(BUILD)/libassay.so.0
	install -D --strip -t $(WHEEL_FILES)/bin $(BUILD)/assay
	fuzz/cli/install/copy-data $(WHEEL_FILES) $(wildcard $(PLUGINS))
	echo 'This marks the data of an Assay that pip installed.' >$(WHEEL_FILES)/assay-data/wheel
	fuzz/cli/install/copy-licences $(WHEEL_FILES)/licences $(PRIVATE_BLAS) \
	  $$($(CC) -print-file-name=libtcc.a) $$(fuzz/cli/install/linked-libraries $^ $(wildcard $(PLUGINS)))
