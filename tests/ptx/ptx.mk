# The test double of libcuda, which the tests put on LD_LIBRARY_PATH. It also answers as cuBLAS.
DOUBLE := $(BUILD)/tests/ptx/double
DOUBLE_SOURCES := $(wildcard tests/ptx/double/*.c engine/base/*.c engine/backends/cuda/emulator/fibers*.c) \
  $(filter-out %/backend.c,$(wildcard engine/backends/cuda/ptx/*.c)) \
  engine/backends/cuda/emulator/context.c engine/backends/cuda/emulator/mma.c \
  engine/uop/scalar.c engine/uop/ops.c engine/graph/tensor.c engine/graph/float_format.c
DOUBLE_OBJECTS := $(patsubst %.c,$(DOUBLE)/objects/%.o,$(DOUBLE_SOURCES))

$(DOUBLE)/objects/%.o: %.c
	@mkdir -p $(@D)
	$(SAY) CC $<
	$(CC) $(CPPFLAGS) $(REQUIRED_CFLAGS) -O1 -g -fPIC -fvisibility=hidden -ffunction-sections \
	  -MMD -MP -c $< -o $@

$(DOUBLE)/libcuda.so.1: $(DOUBLE_OBJECTS)
	$(CC) -shared -Wl,--gc-sections,-z,defs $^ -lm -o $@
	ln -sf libcuda.so.1 $(@D)/libcublas.so.13

$(BUILD)/tests/ptx/cubins: %: %.o $(LIBRARIES)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

run-tests: $(DOUBLE)/libcuda.so.1 $(BUILD)/tests/ptx/cubins

# Compiles every stored graph for sm_90. It needs NVRTC, but no GPU.
.PHONY: cubins
cubins: $(BUILD)/tests/ptx/cubins
	find $(wildcard corpus/graph) regress/cases -type f -not -name '*.npy' -print0 | sort -z | xargs -0 $<

-include $(DOUBLE_OBJECTS:.o=.d)
