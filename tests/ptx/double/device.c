// The double's device, its context and its events, with the rules that the real driver enforces.
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "tests/ptx/double/double.h"

struct CUctx_st {
  int lost_to; // the status of the fault that ended it
};

struct CUevent_st {
  double recorded_at;
};

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static pid_t started_in;
static struct CUctx_st primary;
static _Thread_local struct CUctx_st *current;

bool double_injects(const char *fault) {
  static long chances;
  const char *wanted = getenv("CUDA_DOUBLE_FAULT");
  size_t length = strlen(fault);
  if (!wanted || strncmp(wanted, fault, length) != 0) return false;
  return !wanted[length] ||
         (wanted[length] == '@' && ++chances == strtol(wanted + length + 1, NULL, 10));
}

void double_lose_context(int status) { primary.lost_to = status; }

void double_leave(const int *refusal) {
  (void)refusal;
  pthread_mutex_unlock(&turn);
}

int double_enter(const char *function, Needs needs) {
  pthread_mutex_lock(&turn);
  const char *path = getenv("CUDA_DOUBLE_LOG");
  FILE *log = path ? fopen(path, "ae") : NULL;
  if (log) {
    fprintf(log, "%d %s\n", getpid(), function);
    fclose(log);
  }
  bool was_forked = started_in && started_in != getpid();
  if (was_forked || (needs >= NEEDS_INIT && !started_in)) return DOUBLE_NOT_INITIALIZED;
  if (needs == NEEDS_CONTEXT && !current) return DOUBLE_INVALID_CONTEXT;
  if (needs == NEEDS_CONTEXT && current->lost_to) return current->lost_to;
  return double_injects(function) ? DOUBLE_UNKNOWN : 0;
}

int cuInit(unsigned flags) {
  ENTER(NEEDS_NOTHING);
  if (flags) return DOUBLE_INVALID_VALUE;
  if (double_injects("no-device")) return DOUBLE_NO_DEVICE;
  started_in = getpid();
  return 0;
}

int cuGetErrorName(CudaStatus status, const char **name) {
  switch (status) {
#define X(spelling, value) \
  case value: *name = "CUDA_ERROR_" #spelling; return 0;
    DOUBLE_STATUSES(X)
#undef X
  default: *name = NULL; return DOUBLE_INVALID_VALUE;
  }
}

int cuDriverGetVersion(int *version) {
  ENTER(NEEDS_NOTHING);
  *version = double_injects("old-driver") ? 12040 : 13000;
  return 0;
}

int cuDeviceGetCount(int *count) {
  ENTER(NEEDS_INIT);
  *count = 1;
  return 0;
}

int cuDeviceGet(int *device, int ordinal) {
  ENTER(NEEDS_INIT);
  *device = 0;
  return ordinal ? DOUBLE_INVALID_VALUE : 0;
}

int cuDeviceGetName(char *name, int room, int device) {
  ENTER(NEEDS_INIT);
  snprintf(name, room, "A test double (not a GPU)");
  return device ? DOUBLE_INVALID_VALUE : 0;
}

int cuDeviceGetAttribute(int *value, CudaAttribute attribute, int device) {
  ENTER(NEEDS_INIT);
  int architecture = double_injects("old-device") ? 75 : 90;
  *value = attribute == NV_MAJOR   ? architecture / 10
           : attribute == NV_MINOR ? architecture % 10
                                   : 0;
  if (attribute == NV_COMPUTE_MODE && double_injects("exclusive")) *value = NV_EXCLUSIVE_PROCESS;
  return device ? DOUBLE_INVALID_VALUE : 0;
}

int cuDevicePrimaryCtxRetain(CudaContext *context, int device) {
  ENTER(NEEDS_INIT);
  // The lock lasts as long as this process, as its context does.
  const char *log = getenv("CUDA_DOUBLE_LOG");
  if (double_injects("exclusive") &&
      (!log || flock(open(log, O_RDONLY | O_CLOEXEC), LOCK_EX | LOCK_NB) != 0))
    return DOUBLE_DEVICE_UNAVAILABLE;
  *context = &primary;
  return device ? DOUBLE_INVALID_VALUE : 0;
}

int cuCtxSetCurrent(CudaContext context) {
  ENTER(NEEDS_INIT);
  current = context;
  return 0;
}

int cuEventCreate(CudaEvent *event, unsigned flags) {
  ENTER(NEEDS_CONTEXT);
  if (flags) return DOUBLE_NOT_SUPPORTED;
  *event = calloc(1, sizeof **event);
  return *event ? 0 : DOUBLE_OUT_OF_MEMORY;
}

int cuEventRecord(CudaEvent event, CudaStream stream) {
  ENTER(NEEDS_CONTEXT);
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  event->recorded_at = (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
  return stream ? DOUBLE_INVALID_HANDLE : 0;
}

int cuEventSynchronize(CudaEvent event) {
  ENTER(NEEDS_CONTEXT);
  return event ? 0 : DOUBLE_INVALID_HANDLE;
}

int cuEventElapsedTime(float *milliseconds, CudaEvent begin, CudaEvent end) {
  ENTER(NEEDS_CONTEXT);
  *milliseconds = (float)(end->recorded_at - begin->recorded_at);
  return begin->recorded_at > 0 && end->recorded_at > 0 ? 0 : DOUBLE_INVALID_HANDLE;
}
