# The .deb, the archive and the wheel, each installed and used away from the checkout.
.PHONY: test-packages run-package-tests
test-packages:
	$(INSTALL_PACKAGES) build cpu guided opencl python deb test-packages
	+$(MAKE_IN_PARALLEL) run-package-tests

run-package-tests: installable dist pack-wheel $(BUILD)/tests/ptx/double/libcuda.so.1
	@BUILD=$(BUILD) tests/tools/run-tests $(sort $(wildcard tests/packages/test_*.sh))
