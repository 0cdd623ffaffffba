VENV = $(BUILD)/assay-data/venv

.PHONY: ports
ports: packages
	@$(MAKE) --no-print-directory $(VENV)/ports-installed

$(VENV)/bin/pip:
	python3 -m venv $(VENV)

$(VENV)/ports-installed: oracle/ports/requirements.txt | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet --requirement $<
	@touch $@

$(VENV)/linters-installed: tests/linters.txt $(VENV)/ports-installed
	$(VENV)/bin/pip install --quiet --requirement $<
	@touch $@

run-tests: $(VENV)/ports-installed
lint: $(VENV)/linters-installed
