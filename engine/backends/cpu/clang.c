#include "engine/backends/cpu/clang.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/os/process.h"

typedef struct {
  const char *name;
  int vector_bytes, vector_registers;
  const char *flags[2];
} VectorLevel;

// Without the preference, clang splits every 512-bit vector in two.
static const VectorLevel levels[] = {
    {"avx512", 64, 32, {"-march=x86-64-v4", "-mprefer-vector-width=512"}},
    {"avx2", 32, 16, {"-march=x86-64-v3"}},
    {"portable", 16, 16, {0}},
};

static const char *const common_flags[] = {"-ffp-contract=off", "-fno-math-errno",
                                           "-fno-strict-aliasing"};

static int best_level(void) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
    return 0;
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return 1;
#endif
  return 2;
}

static const VectorLevel *level_of(const Target *target) {
  const VectorLevel *level = levels;
  while (level->vector_bytes > target->vector_bytes) level++;
  return level;
}

enum { MOST_ARGUMENTS = 32 };

// Fills `flags` with those that decide the code, and returns how many they are.
static int flags_for(const Target *target, const char **flags) {
  const VectorLevel *level = level_of(target);
  int count = 0;
  flags[count++] = target->skips_compiler_opt ? "-O0" : "-O2";
  for (int i = 0; i < COUNT_OF(common_flags); i++) flags[count++] = common_flags[i];
  for (int i = 0; i < COUNT_OF(level->flags) && level->flags[i]; i++)
    flags[count++] = level->flags[i];
  return count;
}

static const char *compiler_name(void) {
  const char *name = getenv("ASSAY_CLANG");
  return name && *name ? name : "clang";
}

static bool find_compiler(struct stat *file) {
  SCOPED(Arena) arena = {0};
  const char *path = process_find(compiler_name(), &arena);
  return path && stat(path, file) == 0;
}

bool clang_describe(Target *target, Error *err) {
  if (!find_compiler(&(struct stat){0}))
    return error_set(err, ERROR_UNAVAILABLE,
                     "cpu needs the compiler '%s', which is missing: install the package clang",
                     compiler_name());
  const char *wanted = getenv("ASSAY_VECTORS");
  int level = best_level();
  while (wanted && *wanted && level < COUNT_OF(levels) && strcmp(levels[level].name, wanted) != 0)
    level++;
  if (level == COUNT_OF(levels))
    return error_set(
        err, ERROR_UNAVAILABLE,
        "ASSAY_VECTORS is '%s', but must be avx512, avx2 or portable, and this CPU has at most %s",
        wanted, levels[best_level()].name);
  *target = (Target){.vector_bytes = levels[level].vector_bytes,
                     .vector_registers = levels[level].vector_registers,
                     .has_threads = true,
                     .calls_host = true,
                     .most_shared_bytes = 512 << 10,
                     .rewards_tuning = true};
  return true;
}

const char *clang_identity(const Target *target, Arena *arena) {
  struct stat file = {0};
  find_compiler(&file);
  Text text = {.arena = arena};
  text_printf(&text, "%s %lld %lld", compiler_name(), (long long)file.st_size,
              (long long)file.st_mtime);
  const char *flags[MOST_ARGUMENTS / 2];
  for (int i = 0, count = flags_for(target, flags); i < count; i++)
    text_printf(&text, " %s", flags[i]);
  return text.chars;
}

// Only a complaint about the source is a fault of the compiler under test.
static bool report_failure(const char *source_path, const char *log, Error *err) {
  const char *complaint = strstr(log, source_path);
  if (complaint && strstr(complaint, " error: "))
    return error_set(err, ERROR_MALFORMED, "clang refused the generated source:%s",
                     strstr(complaint, " error: "));
  const char *package = strstr(log, "-lsleef") ? " (install the package libsleef-dev)"
                        : strstr(log, "-lomp") ? " (install the package libomp-dev)"
                                               : "";
  return error_set(err, ERROR_UNAVAILABLE, "%s failed%s: %.700s", compiler_name(), package, log);
}

static bool run_compiler(const char *source_path, const char *library_path,
                         const char *const *flags, Arena *arena, Error *err) {
  const char *words[MOST_ARGUMENTS] = {
      compiler_name(), source_path,     "-o", library_path, "-w", "-fPIC",
      "-shared",       "-nostartfiles", "-lm"};
  int count = 0;
  while (words[count]) count++;
  while (*flags && count < MOST_ARGUMENTS - 1) words[count++] = *flags++;
  ProcessResult result;
  return process_spawn(words, arena, &result, err) &&
         (result.status == 0 || report_failure(source_path, result.errors, err));
}

const char *clang_build_library(const DiskCache *cache, const char *text, const char *const *flags,
                                Error *err) {
  const char *source = cache_workfile(cache, ".c", text, strlen(text), err);
  const char *library = source ? cache_workfile(cache, ".so", "", 0, err) : NULL;
  bool is_built = library && run_compiler(source, library, flags, cache->arena, err);
  if (source) unlink(source);
  if (library && !is_built) unlink(library);
  return is_built ? library : NULL;
}

const char *clang_build_kernels(const DiskCache *cache, const Source *source, Error *err) {
  const char *flags[MOST_ARGUMENTS / 2] = {0};
  int count = flags_for(source->dialect.target, flags);
  if (source->uses_sleef) flags[count++] = "-lsleef";
  if (source->uses_threads) flags[count] = "-fopenmp";
  return clang_build_library(cache, source_text(source), flags, err);
}
