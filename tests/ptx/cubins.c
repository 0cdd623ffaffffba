// Usage: cubins GRAPH...
// Compiles each graph's kernels to an sm_90 cubin, with the default optimisations. Exits 1 if one
// fails, and 3 without NVRTC. A corpus may hold invalid graphs, which are counted apart.
#include <stdio.h>
#include <string.h>

#include "engine/backends/cuda/device/nvrtc.h"
#include "engine/backends/cuda/source/source.h"
#include "engine/compiler/stages.h"
#include "engine/graph/text.h"

static bool compile_kernels(const Program *program, Arena *arena, Error *err) {
  int count = program->plan.kernels.count;
  const LinearKernel **kernels = ARENA_NEW(arena, const LinearKernel *, count);
  for (int i = 0; i < count; i++) kernels[i] = &program->linear[i];
  Image cubin;
  const char *source = cuda_render(&program->target, kernels, count, arena);
  return nvrtc_compile(source, (ImageKind){.is_cubin = true, .architecture = 90}, arena, &cubin,
                       err) &&
         ((cubin.size > 4 && memcmp(cubin.bytes, "\177ELF", 4) == 0) ||
          error_set(err, ERROR_MALFORMED, "NVRTC gave no cubin"));
}

static bool compile_file(const char *path, const Backend *backend, int *kernels, Error *err) {
  Arena arena = {0};
  CompileOptions options = compile_options_default();
  Graph *graph = graph_read(path, err);
  Program *program = graph ? program_compile(graph, backend, &options, err) : NULL;
  bool ok = program && compile_kernels(program, &arena, err);
  if (ok) *kernels += program->plan.kernels.count;
  if (program) program_free(program);
  graph_free(graph);
  arena_free(&arena);
  return ok;
}

int main(int argc, char **argv) {
  Error err;
  const Backend *backend = backend_find("cuda-ptx", &err);
  if (!backend) {
    fprintf(stderr, "%s\n", err.message);
    return 3;
  }
  int compiled = 0, kernels = 0, invalid = 0, failed = 0;
  for (int i = 1; i < argc; i++) {
    if (compile_file(argv[i], backend, &kernels, &err)) {
      compiled++;
      continue;
    }
    ++*(err.kind == ERROR_INVALID ? &invalid : &failed);
    fprintf(stderr, "%s: %s\n", argv[i], err.message);
  }
  printf("%d graphs (%d kernels) compiled, %d invalid, %d failed\n", compiled, kernels, invalid,
         failed);
  return failed || !compiled;
}
