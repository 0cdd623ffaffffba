#include "engine/backends/cuda/device/driver.h"

#include <unistd.h>

#include "engine/base/thread.h"

// Our kernels use bf16 conversions and tensor cores, which came with sm_80.
enum { OLDEST_ARCHITECTURE = 80 };

static Driver driver;
static struct {
  pid_t owner; // the process that started CUDA, or 0
  bool is_ready;
  CudaContext context;
  Error trouble; // what every later start fails with
} session;
static Lock session_lock = UNLOCKED;

static _Thread_local struct { CudaEvent begin, end; } timer;

const char *driver_status_name(int status) {
  const char *name = NULL;
  return driver.error_name(status, &name) == 0 && name ? name : "an unknown CUDA error";
}

static bool started(int status, const char *doing, Error *err) {
  return !status || error_set(err, ERROR_UNAVAILABLE, "the CUDA driver cannot %s: %s", doing,
                              driver_status_name(status));
}

static bool find_device(int *device, GpuInfo *out, Error *err) {
  static const char *const files[] = {"libcuda.so.1", NULL};
  static const char *const symbols[] = {DRIVER_FUNCTIONS(LIBRARY_SYMBOL) NULL};
  int count = 0, major = 0, minor = 0, mode = 0;
  if (!library_open("NVIDIA's driver", files, symbols, &driver, err) ||
      !started(driver.init(0), "start", err) ||
      !started(driver.device_count(&count), "count its devices", err))
    return false;
  if (!count) return error_set(err, ERROR_UNAVAILABLE, "the CUDA driver sees no device");
  int status = driver.device(device, 0);
  if (!status) status = driver.device_name(out->name, sizeof out->name, *device);
  if (!status) status = driver.attribute(&major, NV_MAJOR, *device);
  if (!status) status = driver.attribute(&minor, NV_MINOR, *device);
  if (!status) status = driver.attribute(&out->multiprocessors, NV_MULTIPROCESSORS, *device);
  if (!status) status = driver.attribute(&mode, NV_COMPUTE_MODE, *device);
  if (!status) status = driver.version(&out->driver_version);
  out->architecture = 10 * major + minor;
  out->is_exclusive = mode == NV_EXCLUSIVE_PROCESS;
  if (!started(status, "describe its device", err)) return false;
  return out->architecture >= OLDEST_ARCHITECTURE ||
         error_set(err, ERROR_UNAVAILABLE, "%s is sm_%d, and the cuda backend needs sm_%d or later",
                   out->name, out->architecture, OLDEST_ARCHITECTURE);
}

bool driver_describe(GpuInfo *out, Error *err) { return find_device(&(int){0}, out, err); }

bool driver_probe(GpuInfo *out, Error *err) {
  static Lock probing = UNLOCKED;
  static struct {
    bool is_known, found;
    GpuInfo gpu;
    Error err;
  } answer;
  lock_take(&probing);
  if (!answer.is_known) {
    answer.found = driver_describe_in_child(&answer.gpu, &answer.err);
    answer.is_known = true;
  }
  lock_release(&probing);
  *out = answer.gpu;
  if (!answer.found) *err = answer.err;
  return answer.found;
}

static bool open_session(Error *err) {
  int device = 0;
  GpuInfo gpu;
  // The probe comes first, since no child could answer it afterwards.
  return driver_probe(&gpu, err) && find_device(&device, &gpu, err) &&
         started(driver.retain_context(&session.context, device), "make a context", err);
}

static bool join_session(Error *err) {
  if (!session.owner) {
    session.owner = getpid();
    session.is_ready = open_session(&session.trouble);
  }
  if (session.owner != getpid())
    return error_set(err, ERROR_UNAVAILABLE,
                     "CUDA was started before a fork, which it does not survive");
  if (!session.is_ready) *err = session.trouble;
  return session.is_ready;
}

// Each thread has its own current context, and its own events to time its kernels.
static bool prepare_thread(Error *err) {
  return started(driver.set_context(session.context), "use its context", err) &&
         (timer.end || (started(driver.create_event(&timer.begin, 0), "make an event", err) &&
                        started(driver.create_event(&timer.end, 0), "make an event", err)));
}

const Driver *driver_start(Error *err) {
  lock_take(&session_lock);
  bool is_ready = join_session(err);
  lock_release(&session_lock);
  return is_ready && prepare_thread(err) ? &driver : NULL;
}

bool driver_check(int status, const char *doing, Error *err) {
  if (!status) return true;
  if (status == NV_OUT_OF_MEMORY && err)
    return error_set(err, ERROR_NO_MEMORY, "the GPU ran out of memory while %s", doing);
  lock_take(&session_lock);
  session.is_ready = error_set(&session.trouble, ERROR_DEVICE_FAULT, "%s while %s",
                               driver_status_name(status), doing);
  if (err) *err = session.trouble;
  lock_release(&session_lock);
  return false;
}

bool driver_begin_timing(Error *err) {
  return driver_check(driver.record_event(timer.begin, NULL), "recording an event", err);
}

bool driver_end_timing(double *seconds, Error *err) {
  float milliseconds = 0;
  int status = driver.record_event(timer.end, NULL);
  if (!status) status = driver.await_event(timer.end);
  if (!status) status = driver.elapsed(&milliseconds, timer.begin, timer.end);
  *seconds = milliseconds * 1e-3;
  return driver_check(status, "running a kernel", err);
}
