#include "fuzz/campaign/findings.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "fuzz/campaign/files.h"

static uint64_t key_of(const Failure *failure) {
  Signature signature = failure_signature(failure);
  uint64_t key = XXH3_64bits(signature.text, strlen(signature.text));
  return XXH3_64bits_withSeed(failure->site, strlen(failure->site), key);
}

static Finding *find_or_add(Findings *findings, const Failure *failure) {
  uint64_t key = key_of(failure);
  for (int i = 0; i < findings->list.count; i++)
    if (findings->list.items[i].key == key) return &findings->list.items[i];
  Arena *arena = &findings->arena;
  const char *path = arena_printf(arena, "%s/%s-%012" PRIx64 ".graph", findings->folder,
                                  check_kind_name(failure->check), key >> 16);
  bool needs_sanitizer = findings->sanitized_target && strstr(failure->cause, "Sanitizer");
  const char *command =
      arena_printf(arena, "%s %s%s",
                   needs_sanitizer ? shell_quote(findings->sanitized_target, arena) : "assay check",
                   *path == '-' ? "./" : "", shell_quote(path, arena));
  LIST_PUSH(arena, &findings->list,
            (Finding){.path = path, .command = command, .key = key, .length = SIZE_MAX});
  return &findings->list.items[findings->list.count - 1];
}

// What a backend said stays a comment, whatever bytes are in it.
static void print_comment(FILE *out, const char *indent, const char *lines) {
  while (*lines) {
    fprintf(out, "# %s", indent);
    for (; *lines && *lines != '\n'; lines++)
      fputc(*lines >= ' ' && *lines <= '~' ? *lines : '?', out);
    fputc('\n', out);
    lines += *lines == '\n';
  }
}

static bool write_finding(const Finding *finding, const Settings *settings, const char *graph_text,
                          Error *err) {
  const Failure *failure = &finding->failure;
  char *text = NULL;
  size_t size;
  FILE *out = open_memstream(&text, &size);
  if (!out) return error_set(err, ERROR_NO_MEMORY, "out of memory");
  Arena arena = {0};
  Settings repeat = settings_to_repeat(settings, failure);
  print_comment(out, "finding ", failure_signature(failure).text);
  char *options = arena_printf(&arena, "%s", settings_lines(&repeat, &arena));
  for (const char *line; *(line = strsep(&options, "\n"));) fprintf(out, "# %s\n", line);
  print_comment(out, "  ", failure->detail);
  print_comment(out, "first wrong value: ", failure->first_wrong);
  fputs(graph_text, out);
  bool written = fclose(out) == 0 ? file_replace(finding->path, text, err)
                                  : error_set(err, ERROR_NO_MEMORY, "out of memory");
  free(text);
  arena_free(&arena);
  return written;
}

bool findings_add(Findings *findings, const Failure *failure, const Settings *settings,
                  uint64_t seed, const char *graph_text, Error *err) {
  Finding *finding = find_or_add(findings, failure);
  finding->hits++;
  size_t length = strlen(graph_text);
  if (length > finding->length || (length == finding->length && seed >= finding->seed)) return true;
  finding->failure = *failure;
  finding->length = length;
  finding->seed = seed;
  return write_finding(finding, settings, graph_text, err);
}

static int compare_paths(const void *a, const void *b) {
  return strcmp(((const Finding *)a)->path, ((const Finding *)b)->path);
}

void findings_sort(Findings *findings) {
  if (findings->list.count > 0)
    qsort(findings->list.items, findings->list.count, sizeof(Finding), compare_paths);
}
