# The examples see only the public headers and a library, as a user's program would.
EXAMPLES := $(patsubst %.c,$(BUILD)/%,$(wildcard docs/examples/*.c))

.PHONY: examples
examples run-tests: $(EXAMPLES)

$(BUILD)/docs/examples/oracle: docs/examples/oracle.c $(BUILD)/libassay.so.0
	@mkdir -p $(@D)
	$(CC) -Iengine/include -Ioracle/include $(REQUIRED_CFLAGS) -Wpedantic $(CFLAGS) $(LDFLAGS) $^ \
	  -Wl,-rpath,'$$ORIGIN/../..' -o $@

$(filter-out %/oracle,$(EXAMPLES)): $(BUILD)/%: %.c $(BUILD)/libassay.a
	@mkdir -p $(@D)
	$(CC) -Iengine/include $(REQUIRED_CFLAGS) -Wpedantic $(CFLAGS) $(LDFLAGS) $^ \
	  -ltcc -lxxhash -ldl -lm -pthread -o $@

MINILM_URL ?= https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/main/onnx/model.onnx

$(BUILD)/minilm.onnx:
	curl --fail --location --silent --show-error --output $@.part $(MINILM_URL)
	mv $@.part $@

.PHONY: minilm
minilm: $(BUILD)/assay $(BUILD)/minilm.onnx ports
	$(VENV)/bin/python docs/examples/minilm.py $(BUILD)/assay $(BUILD)/minilm.onnx
