#include "engine/backends/cuda/device/nvrtc.h"

#include "engine/base/thread.h"

static struct { NVRTC_FUNCTIONS(LIBRARY_FIELD) } nvrtc;
static int major_version, minor_version;

static bool load(Error *err) {
  static const char *const files[] = {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so",
                                      "/usr/local/cuda/lib64/libnvrtc.so", NULL};
  static const char *const symbols[] = {NVRTC_FUNCTIONS(LIBRARY_SYMBOL) NULL};
  if (!library_open("NVRTC, from the CUDA toolkit,", files, symbols, &nvrtc, err)) return false;
  return nvrtc.version(&major_version, &minor_version) == 0 ||
         error_set(err, ERROR_UNAVAILABLE, "NVRTC does not tell its version");
}

bool nvrtc_load(Error *err) {
  static Lock loading = UNLOCKED;
  lock_take(&loading);
  bool ok = major_version || load(err);
  lock_release(&loading);
  return ok;
}

typedef struct {
  const char *items[5];
  int count;
} Options;

static Options options_for(ImageKind kind, Arena *arena) {
  const char *target =
      arena_printf(arena, "-arch=%s_%d", kind.is_cubin ? "sm" : "compute", kind.architecture);
  // Left to itself, NVRTC fuses products that the language says must be rounded.
  Options options = {{target, "--fmad=false", "-w"}, 3};
  // Line tables let NVIDIA's sanitizer and profiler name the instruction at fault.
  if (kind.is_cubin) options.items[options.count++] = "-lineinfo";
  // Its own cache goes through the driver, which would start CUDA in a process that may yet fork.
  if (100 * major_version + minor_version >= 1209) options.items[options.count++] = "--no-cache";
  return options;
}

const char *nvrtc_identity(ImageKind kind, Arena *arena) {
  Options options = options_for(kind, arena);
  const char *identity = arena_printf(arena, "NVRTC %d.%d", major_version, minor_version);
  for (int i = 0; i < options.count; i++)
    identity = arena_printf(arena, "%s %s", identity, options.items[i]);
  return identity;
}

typedef struct {
  NvrtcHandle program;
  ImageKind kind;
  Arena *arena;
  Image *out;
} Compilation;

static bool explain(const Compilation *c, int status, Error *err) {
  size_t size = 0;
  char *log = nvrtc.log_size(c->program, &size) == 0 ? arena_alloc(c->arena, size + 1, 1) : NULL;
  const char *text = log && nvrtc.log(c->program, log) == 0 ? log : "";
  if (status == NV_RTC_COMPILATION)
    return error_set(err, ERROR_MALFORMED, "NVRTC refused the generated source\n%s", text);
  return error_set(err, status == NV_RTC_OUT_OF_MEMORY ? ERROR_NO_MEMORY : ERROR_UNAVAILABLE,
                   "NVRTC failed with status %d: %s", status, text);
}

static bool compile_program(void *context, Error *err) {
  const Compilation *c = context;
  Options options = options_for(c->kind, c->arena);
  size_t size = 0;
  int status = nvrtc.compile(c->program, options.count, options.items);
  if (!status) status = (c->kind.is_cubin ? nvrtc.cubin_size : nvrtc.ptx_size)(c->program, &size);
  if (status) return explain(c, status, err);
  char *bytes = arena_alloc(c->arena, size, 1);
  status = (c->kind.is_cubin ? nvrtc.cubin : nvrtc.ptx)(c->program, bytes);
  *c->out = (Image){bytes, size};
  return !status || explain(c, status, err);
}

bool nvrtc_compile(const char *source, ImageKind kind, Arena *arena, Image *out, Error *err) {
  Compilation c = {NULL, kind, arena, out};
  int status = nvrtc.create(&c.program, source, "kernels.cu", 0, NULL, NULL);
  if (status) return error_set(err, ERROR_UNAVAILABLE, "NVRTC failed with status %d", status);
  bool ok = arena_try(compile_program, &c, err);
  status = nvrtc.destroy(&c.program);
  return ok && (!status || error_set(err, ERROR_UNAVAILABLE, "NVRTC cannot free a program"));
}
