#include "regress/repro/machine.h"

#include <string.h>
#include <sys/utsname.h>

#include "engine/backends/common/backend.h"
#include "engine/backends/cpu/clang.h"
#include "engine/backends/cuda/device/driver.h"
#include "engine/backends/cuda/device/nvrtc.h"
#include "engine/os/process.h"
#include "oracle/subjects/builtin/builtin.h"
#include "oracle/subjects/exec/port.h"

#ifdef __clang__
#define HOST_COMPILER __VERSION__
#else
#define HOST_COMPILER "gcc " __VERSION__
#endif

static void add_cpu(Text *text) {
  static const char label[] = "model name\t: ";
  char line[256] = "";
  FILE *info = fopen("/proc/cpuinfo", "re");
  bool named = false;
  while (info && !named && fgets(line, sizeof line, info)) named = strstr(line, label) == line;
  if (info) fclose(info);
  struct utsname system;
  uname(&system);
  const char *model = named ? line + strlen(label) : "unnamed";
  text_printf(text, "cpu %.*s, %s %s\n", (int)strcspn(model, "\n"), model, system.sysname,
              system.machine);
}

// The identity is the compiler's name, its file's size and age, and then its flags.
static void add_clang(Text *text) {
  Target target;
  Error err;
  if (!cpu_backend.describe(&target, &err)) return;
  const char *identity = clang_identity(&target, text->arena), *flags = strstr(identity, " -");
  const char *name = arena_printf(text->arena, "%.*s", (int)strcspn(identity, " "), identity);
  ProcessResult ending;
  if (process_run(&(Command){.words = WORDS(name, "--version")}, text->arena, &ending, &err))
    text_printf(text, "compiler %.*s,%s\n", (int)strcspn(ending.output, "\n"), ending.output,
                flags ? flags : "");
}

// The identity is the compiler's version, and then its flags.
static void add_nvrtc(Text *text, ImageKind kind) {
  if (!nvrtc_load(kind, &(Error){0})) return;
  const char *identity = nvrtc_identity(kind, text->arena), *flags = strstr(identity, " -");
  text_printf(text, "compiler %.*s\n", flags ? (int)(flags - identity) : (int)strlen(identity),
              identity);
}

static void add_gpu(Text *text) {
  GpuInfo gpu;
  if (!driver_probe(&gpu, &(Error){0})) return;
  add_nvrtc(text, (ImageKind){.driver_major = gpu_driver_major(&gpu)});
  text_printf(text, "driver CUDA %d.%d on %s, sm_%d\n", gpu.driver_version / 1000,
              gpu.driver_version % 1000 / 10, gpu.name, gpu.architecture);
}

const char *machine_lines(const Subject *subject, Arena *arena) {
  const Backend *backend = subject_backend(subject);
  Text text = {.arena = arena};
  if (subject_port(subject)) text_printf(&text, "subject %s\n", subject_port(subject)->subject);
  add_cpu(&text);
  text_puts(&text, "built with " HOST_COMPILER "\n");
  if (backend == &cpu_backend) add_clang(&text);
  if (backend == &cpu_quick_backend || backend == &cuda_emu_backend)
    text_puts(&text, "compiler libtcc\n");
  if (backend == &cuda_ptx_backend) add_nvrtc(&text, (ImageKind){0});
  if (backend == &cuda_backend) add_gpu(&text);
  return text.chars;
}
