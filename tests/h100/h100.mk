# Holds Assay to inner products measured on an H100. They are not in this repository, and
# docs/cuda.md describes the folder that DATA names. Each line of `run-h100` is one check.
H100_TOOLS := $(BUILD)/tests/h100/emulators

$(H100_TOOLS): %: %.o $(BUILD)/tests/cuda/mma_kernel.o $(LIBRARIES)
	$(SAY) LD $@
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

# `make test` has no data, but builds the tools so that they keep compiling.
run-tests: $(H100_TOOLS)

# The rest of the build calls its own data folder DATA, and makes links there. So the user's folder
# counts only on the command line, and the inner make gets it under another name.
H100_DATA = $(if $(filter command,$(origin DATA)),$(DATA))

.PHONY: h100 run-h100
h100:
	@test -d '$(H100_DATA)' || { \
	  echo "error: $(if $(H100_DATA),there is no folder '$(H100_DATA)',DATA is not given)." \
	    "Run 'make h100 DATA=FOLDER' on the measurements that docs/cuda.md describes." >&2; exit 2; }
	$(INSTALL_PACKAGES) build python
	+$(MAKE) --no-print-directory run-h100 H100_DATA='$(H100_DATA)' DATA=$(BUILD)/assay-data

run-h100: $(H100_TOOLS) $(BUILD)/assay $(VENV)/ports-installed
	$(VENV)/bin/python tests/h100/judge.py $(BUILD)/assay '$(H100_DATA)'
	$(BUILD)/tests/h100/emulators '$(H100_DATA)'
