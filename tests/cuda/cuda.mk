# The suites here share one kernel with `make h100`.
$(BUILD)/libtestsupport.a: $(BUILD)/tests/cuda/mma_kernel.o
