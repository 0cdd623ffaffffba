# `make ggml` builds the ggml port against conda-forge's llama.cpp, which it installs, and
# `make ggml GGML=PREFIX` against the ggml under that prefix.
LLAMA_CPP = llama.cpp=9222=cpu_*
GGML ?= $(BUILD)/ggml

.PHONY: ggml
ggml: $(filter $(BUILD)/ggml/%,$(GGML)/include/ggml.h)
	$(INSTALL_PACKAGES) build
	$(SAY) CC oracle/ports/ggml
	CC='$(CC)' oracle/ports/ggml/build-port $(GGML) $(BUILD)/assay-data/ggml-port $(REQUIRED_CFLAGS)

$(BUILD)/ggml/include/ggml.h:
	command -v micromamba >/dev/null || { printf '%s\n' >&2 \
	  'Installing ggml needs micromamba: see mamba.readthedocs.io, under Installation.' \
	  'Or name a ggml of your own: make ggml GGML=PREFIX'; exit 1; }
	micromamba create --yes --quiet --prefix $(abspath $(BUILD))/ggml --override-channels \
	  --channel conda-forge '$(LLAMA_CPP)'
