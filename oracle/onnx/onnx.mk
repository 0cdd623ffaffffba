# ONNX's messages as C structs, generated from the installed schema as <generated/onnx.pb-c.h>.
ONNX_PROTO ?= /usr/include/onnx/onnx.proto
ONNX_MESSAGES := $(BUILD)/generated/onnx.pb-c
CPPFLAGS += -I$(BUILD)
LDLIBS += -lprotobuf-c

$(ONNX_MESSAGES).c $(ONNX_MESSAGES).h &: $(ONNX_PROTO)
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(ONNX_PROTO):
	$(error $@ is missing; `make packages` installs it)

$(ONNX_MESSAGES).o: $(ONNX_MESSAGES).c
	$(CC) $(CFLAGS) -fPIC -c $< -o $@

$(BUILD)/libharness.a: $(ONNX_MESSAGES).o
$(call objects,$(call sources,oracle regress fuzz tests)) run-lint: | $(ONNX_MESSAGES).h
