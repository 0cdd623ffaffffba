// The double's memory. New memory is zeroed, as it often is on a GPU, which hides a missing store.
#include <stdlib.h>
#include <string.h>

#include "tests/ptx/double/double.h"

enum { ALIGNMENT = 256, MAX_ALLOCATIONS = 4096 };

static HostBuffer allocations[MAX_ALLOCATIONS];
static int allocation_count;

const HostBuffer *double_allocations(int *count) {
  *count = allocation_count;
  return allocations;
}

void *double_memory(CudaAddress address, size_t bytes) {
  for (const HostBuffer *a = allocations; a < allocations + allocation_count; a++) {
    size_t offset = address - (uintptr_t)a->data;
    if (offset < a->bytes && bytes <= a->bytes - offset) return a->data + offset;
  }
  return NULL;
}

int cuMemAlloc_v2(CudaAddress *address, size_t bytes) {
  ENTER(NEEDS_CONTEXT);
  if (!bytes) return DOUBLE_INVALID_VALUE;
  void *data;
  if (double_injects("out-of-memory") || allocation_count == MAX_ALLOCATIONS ||
      posix_memalign(&data, ALIGNMENT, bytes) != 0)
    return DOUBLE_OUT_OF_MEMORY;
  allocations[allocation_count++] = (HostBuffer){memset(data, 0, bytes), bytes, NULL};
  *address = (uintptr_t)data;
  return 0;
}

int cuMemFree_v2(CudaAddress address) {
  ENTER(NEEDS_CONTEXT);
  for (int i = 0; i < allocation_count; i++) {
    if ((uintptr_t)allocations[i].data != address) continue;
    free(allocations[i].data);
    allocations[i] = allocations[--allocation_count];
    return 0;
  }
  return DOUBLE_INVALID_VALUE;
}

int cuMemsetD8_v2(CudaAddress address, unsigned char byte, size_t bytes) {
  ENTER(NEEDS_CONTEXT);
  void *to = double_memory(address, bytes);
  if (to) memset(to, byte, bytes);
  return to ? 0 : DOUBLE_INVALID_VALUE;
}

static int copy(void *to, const void *from, size_t bytes) {
  if (!to || !from) return DOUBLE_INVALID_VALUE;
  memcpy(to, from, bytes);
  return 0;
}

int cuMemcpyHtoD_v2(CudaAddress to, const void *from, size_t bytes) {
  ENTER(NEEDS_CONTEXT);
  return copy(double_memory(to, bytes), from, bytes);
}

int cuMemcpyDtoH_v2(void *to, CudaAddress from, size_t bytes) {
  ENTER(NEEDS_CONTEXT);
  return copy(to, double_memory(from, bytes), bytes);
}

int cuMemcpyDtoD_v2(CudaAddress to, CudaAddress from, size_t bytes) {
  ENTER(NEEDS_CONTEXT);
  return copy(double_memory(to, bytes), double_memory(from, bytes), bytes);
}
