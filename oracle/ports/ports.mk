VENV = $(BUILD)/assay-data/venv

.PHONY: ports
ports:
	$(INSTALL_PACKAGES) build opencl python
	@$(MAKE) --no-print-directory $(VENV)/ports-installed $(PLUGINS)

$(VENV)/bin/pip:
	python3 -m venv $(VENV)

$(VENV)/ports-installed: oracle/ports/requirements.txt | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet --requirement $<
	@touch $@

$(VENV)/tools-installed: tests/requirements.txt $(VENV)/ports-installed
	$(VENV)/bin/pip install --quiet --requirement $<
	@touch $@

run-tests run-lint format: $(VENV)/tools-installed

# A plugin sees only the public headers.
PLUGIN_CC = $(CC) -Iengine/include -D_GNU_SOURCE $(REQUIRED_CFLAGS) $(filter-out -fsanitize% -fprofile%,$(CFLAGS)) -shared -fPIC
PLUGINS = $(BUILD)/assay-data/plugins/opencl.so

$(PLUGINS): oracle/ports/opencl/opencl.c $(wildcard engine/include/assay/*.h)
	@mkdir -p $(@D)
	$(PLUGIN_CC) $< -lOpenCL -o $@

run-tests: $(PLUGINS)
