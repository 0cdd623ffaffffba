#include "engine/backends/cuda/device/nvrtc.h"

#include "engine/base/thread.h"

typedef struct {
  struct {
    NVRTC_FUNCTIONS(LIBRARY_FIELD)
  } call;
  int major, minor; // 0 until it is loaded
} Nvrtc;

// A process has one driver, and the PTX emulator may use a newer NVRTC than that does.
static Nvrtc *nvrtc_for(ImageKind kind) {
  static Nvrtc loaded[2];
  return &loaded[kind.driver_major != 0];
}

static bool load(Nvrtc *nvrtc, int newest, Error *err) {
  static const char *const symbols[] = {NVRTC_FUNCTIONS(LIBRARY_SYMBOL) NULL};
  return library_open_of_toolkit("NVRTC, from the CUDA toolkit,", "libnvrtc", newest, symbols,
                                 &nvrtc->call, err) &&
         (nvrtc->call.version(&nvrtc->major, &nvrtc->minor) == 0 ||
          error_set(err, ERROR_UNAVAILABLE, "NVRTC does not tell its version"));
}

bool nvrtc_load(ImageKind kind, Error *err) {
  static Lock loading = UNLOCKED;
  Nvrtc *nvrtc = nvrtc_for(kind);
  lock_take(&loading);
  bool ok =
      nvrtc->major || load(nvrtc, kind.driver_major ? kind.driver_major : NEWEST_TOOLKIT, err);
  lock_release(&loading);
  return ok && (!kind.driver_major || nvrtc->major <= kind.driver_major ||
                error_set(err, ERROR_UNAVAILABLE,
                          "the only NVRTC is %d.%d, and a driver for CUDA %d cannot load its code; "
                          "put libnvrtc.so.%d on LD_LIBRARY_PATH, or update the driver",
                          nvrtc->major, nvrtc->minor, kind.driver_major, kind.driver_major));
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
  int version = 100 * nvrtc_for(kind)->major + nvrtc_for(kind)->minor;
  if (version >= 1209) options.items[options.count++] = "--no-cache";
  return options;
}

const char *nvrtc_identity(ImageKind kind, Arena *arena) {
  Options options = options_for(kind, arena);
  const char *identity =
      arena_printf(arena, "NVRTC %d.%d", nvrtc_for(kind)->major, nvrtc_for(kind)->minor);
  for (int i = 0; i < options.count; i++)
    identity = arena_printf(arena, "%s %s", identity, options.items[i]);
  return identity;
}

typedef struct {
  const Nvrtc *nvrtc;
  NvrtcHandle program;
  ImageKind kind;
  Arena *arena;
  Image *out;
} Compilation;

static bool explain(const Compilation *c, int status, Error *err) {
  size_t size = 0;
  char *log =
      c->nvrtc->call.log_size(c->program, &size) == 0 ? arena_alloc(c->arena, size + 1, 1) : NULL;
  const char *text = log && c->nvrtc->call.log(c->program, log) == 0 ? log : "";
  if (status == NV_RTC_COMPILATION)
    return error_set(err, ERROR_MALFORMED, "NVRTC refused the generated source\n%s", text);
  return error_set(err, status == NV_RTC_OUT_OF_MEMORY ? ERROR_NO_MEMORY : ERROR_UNAVAILABLE,
                   "NVRTC failed with status %d: %s", status, text);
}

static bool compile_program(void *context, Error *err) {
  const Compilation *c = context;
  Options options = options_for(c->kind, c->arena);
  size_t size = 0;
  int status = c->nvrtc->call.compile(c->program, options.count, options.items);
  if (!status)
    status =
        (c->kind.is_cubin ? c->nvrtc->call.cubin_size : c->nvrtc->call.ptx_size)(c->program, &size);
  if (status) return explain(c, status, err);
  char *bytes = arena_alloc(c->arena, size, 1);
  status = (c->kind.is_cubin ? c->nvrtc->call.cubin : c->nvrtc->call.ptx)(c->program, bytes);
  *c->out = (Image){bytes, size};
  return !status || explain(c, status, err);
}

bool nvrtc_compile(const char *source, ImageKind kind, Arena *arena, Image *out, Error *err) {
  Compilation c = {nvrtc_for(kind), NULL, kind, arena, out};
  int status = c.nvrtc->call.create(&c.program, source, "kernels.cu", 0, NULL, NULL);
  if (status) return error_set(err, ERROR_UNAVAILABLE, "NVRTC failed with status %d", status);
  bool ok = arena_try(compile_program, &c, err);
  status = c.nvrtc->call.destroy(&c.program);
  return ok && (!status || error_set(err, ERROR_UNAVAILABLE, "NVRTC cannot free a program"));
}
