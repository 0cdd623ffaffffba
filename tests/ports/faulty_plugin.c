// The guide's minimal port, with the fault that PORT_FAULT names.
#define assay_plugin sound_plugin
#include "docs/examples/ports/minimal.c" // NOLINT(bugprone-suspicious-include): it wraps the example
#undef assay_plugin

static bool has(const char *fault) {
  const char *chosen = getenv("PORT_FAULT");
  return chosen && strcmp(chosen, fault) == 0;
}

static AssayStatus faulty_allocate(size_t bytes, void **buffer, AssayMessage *why) {
  return allocate(has("size-wraps") ? (uint32_t)bytes + 1 : bytes, buffer, why);
}

static AssayStatus faulty_write(void *buffer, size_t offset, const void *from, size_t bytes,
                                AssayMessage *why) {
  if (has("rounds-offsets")) offset &= ~(size_t)3;
  if (has("drops-last-byte") && bytes % 2) bytes--;
  return write_buffer(buffer, offset, from, bytes, why);
}

// Each of these replaces text of the generated source with text that is no longer.
static const char *const edits[][3] = {{"swaps-comparison", " < ", " > "},
                                       {"unsigned-bytes", "signed char i8", "_Bool i8"},
                                       {"narrow-doubles", "double f64", "float f64"},
                                       {"floors-for-trunc", "truncf(", "floorf("},
                                       {"source-does-not-compile", "sqrtf(", "sqrtf@"}};

static AssayStatus faulty_compile(const char *source, const AssayLinearKernel *kernels, int count,
                                  void **module, AssayMessage *why) {
  const char *prefix =
      has("coarse-sine") ? "#include <math.h>\n#define sinf(x) (float)(sin(x) * 1.000002)\n" : "";
  char *edited;
  if (asprintf(&edited, "%s%s", prefix, source) < 0) return ASSAY_NO_MEMORY;
  for (size_t i = 0; i < sizeof edits / sizeof *edits; i++)
    for (char *at = edited; has(edits[i][0]) && (at = strstr(at, edits[i][1]));) {
      memset(at, ' ', strlen(edits[i][1]));
      memmove(at, edits[i][2], strlen(edits[i][2]));
    }
  AssayStatus status = compile(edited, kernels, count, module, why);
  free(edited);
  return status;
}

static bool uses(const AssayLinearKernel *kernel, const char *op) {
  for (int i = 0; i < kernel->instr_count; i++)
    if (strcmp(kernel->instrs[i].op, op) == 0) return true;
  return false;
}

static AssayStatus faulty_launch(const AssayLaunch *call, AssayMessage *why) {
  if (has("crashes") && uses(call->kernel, "sqrt")) abort();
  while (has("hangs") && uses(call->kernel, "sqrt")) pause();
  if (has("skips-launches")) return ASSAY_OK;
  unsigned usual = __builtin_ia32_stmxcsr(), flush_to_zero = 0x8040;
  if (has("flushes-subnormals")) __builtin_ia32_ldmxcsr(usual | flush_to_zero);
  AssayStatus status = launch(call, why);
  __builtin_ia32_ldmxcsr(usual);
  return status;
}

AssayPlugin assay_plugin;

__attribute__((constructor)) static void choose(void) {
  assay_plugin = sound_plugin;
  assay_plugin.version += has("newer-interface");
  assay_plugin.allocate = faulty_allocate;
  assay_plugin.write = faulty_write;
  assay_plugin.compile = faulty_compile;
  assay_plugin.launch = faulty_launch;
}
