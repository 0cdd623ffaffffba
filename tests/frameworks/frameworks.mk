# PyTorch and JAX take 6 GB, so they have an environment of their own, which `make test` never needs.
FRAMEWORKS_VENV = $(BUILD)/frameworks-venv
WITH_PACKAGE = PYTHONPATH=$(BUILD)/python PYTHONPYCACHEPREFIX=$(abspath $(BUILD))/pycache

.PHONY: frameworks test-frameworks
frameworks: $(FRAMEWORKS_VENV)/installed

# The tests import few of the modules, so compiling them all would waste minutes.
$(FRAMEWORKS_VENV)/installed: tests/frameworks/requirements.txt
	$(INSTALL_PACKAGES) python
	python3 -m venv $(FRAMEWORKS_VENV)
	$(FRAMEWORKS_VENV)/bin/pip install --quiet --no-compile --requirement $<
	@touch $@

# FLAGS go to pytest: make test-frameworks FLAGS='-k softmax'
test-frameworks:
	$(INSTALL_PACKAGES) build python
	+$(MAKE_IN_PARALLEL) frameworks python $(BUILD)/assay
	BUILD=$(BUILD) $(WITH_PACKAGE) $(FRAMEWORKS_VENV)/bin/pytest \
	  --quiet -p no:cacheprovider tests/frameworks docs/examples/python $(FLAGS)

# FLAGS are words that pick kernels: make bench-kernels FLAGS='attention wrong'
.PHONY: bench-kernels
bench-kernels:
	$(INSTALL_PACKAGES) build python
	+$(MAKE_IN_PARALLEL) frameworks python
	$(WITH_PACKAGE) $(FRAMEWORKS_VENV)/bin/python tests/bench/kernels $(FLAGS)
