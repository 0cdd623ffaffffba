# The ggml port's tests need ggml, which `make test` never does.
.PHONY: test-ggml
test-ggml:
	$(INSTALL_PACKAGES) build cpu bench python
	+$(MAKE_IN_PARALLEL) ggml $(BUILD)/assay $(VENV)/ports-installed
	BUILD=$(BUILD) GGML=$(abspath $(GGML)) tests/tools/run-tests tests/ggml/test_port.sh
