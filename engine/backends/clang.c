#include "engine/backends/clang.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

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

static const char *const common_flags[] = {"-O2",
                                           "-w",
                                           "-fPIC",
                                           "-shared",
                                           "-nostartfiles",
                                           "-ffp-contract=off",
                                           "-fno-math-errno",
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

static const char *compiler_name(void) {
  const char *name = getenv("ASSAY_CLANG");
  return name && *name ? name : "clang";
}

static bool find_compiler(struct stat *file) {
  const char *name = compiler_name(), *folders = getenv("PATH");
  if (strchr(name, '/')) return stat(name, file) == 0 && access(name, X_OK) == 0;
  for (size_t length; folders && *folders; folders += length + (folders[length] == ':')) {
    char path[PATH_MAX];
    length = strcspn(folders, ":");
    snprintf(path, sizeof path, "%.*s/%s", (int)length, folders, name);
    if (stat(path, file) == 0 && S_ISREG(file->st_mode) && access(path, X_OK) == 0) return true;
  }
  return false;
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
  for (int i = 0; i < COUNT_OF(common_flags); i++) text_printf(&text, " %s", common_flags[i]);
  for (int i = 0; i < 2 && level_of(target)->flags[i]; i++)
    text_printf(&text, " %s", level_of(target)->flags[i]);
  return text.chars;
}

static bool write_file(const char *path, const char *text, Error *err) {
  FILE *file = fopen(path, "we");
  bool is_written = file && fputs(text, file) >= 0;
  if (file && fclose(file) != 0) is_written = false;
  return is_written ||
         error_set(err, ERROR_UNAVAILABLE, "cannot write %s: %s", path, strerror(errno));
}

// Only a complaint about the source is a fault of the compiler under test.
static bool report_failure(const char *source_path, const char *log_path, Error *err) {
  char log[700] = "";
  FILE *file = fopen(log_path, "re");
  if (file) {
    log[fread(log, 1, sizeof log - 1, file)] = '\0';
    fclose(file);
  }
  const char *complaint = strstr(log, source_path);
  if (complaint && strstr(complaint, " error: "))
    return error_set(err, ERROR_MALFORMED, "clang refused the generated source:%s",
                     strstr(complaint, " error: "));
  const char *package = strstr(log, "-lsleef") ? " (install the package libsleef-dev)"
                        : strstr(log, "-lomp") ? " (install the package libomp-dev)"
                                               : "";
  return error_set(err, ERROR_UNAVAILABLE, "%s failed%s: %s", compiler_name(), package, log);
}

bool clang_build_library(const Source *source, const char *source_path, const char *log_path,
                         const char *library_path, Error *err) {
  if (!write_file(source_path, source_text(source), err)) return false;
  const char *argv[24] = {compiler_name(), source_path, "-o", library_path, "-lm"};
  int argc = 5, status = 0;
  for (int i = 0; i < COUNT_OF(common_flags); i++) argv[argc++] = common_flags[i];
  for (int i = 0; i < 2 && level_of(source->dialect.target)->flags[i]; i++)
    argv[argc++] = level_of(source->dialect.target)->flags[i];
  if (source->uses_sleef) argv[argc++] = "-lsleef";
  if (source->uses_threads) argv[argc++] = "-fopenmp";

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log_path, O_WRONLY | O_TRUNC, 0);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t child;
  int failure = posix_spawnp(&child, argv[0], &actions, NULL, (char *const *)argv, environ);
  posix_spawn_file_actions_destroy(&actions);
  if (failure)
    return error_set(err, ERROR_UNAVAILABLE, "cannot run %s: %s", argv[0], strerror(failure));
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status == 0 || report_failure(source_path, log_path, err);
}
