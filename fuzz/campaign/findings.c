#include "fuzz/campaign/findings.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "fuzz/campaign/files.h"
#include "regress/suspect.h"

static uint64_t key_of(const Failure *failure) {
  Signature signature = failure_signature(failure);
  uint64_t key = XXH3_64bits(signature.text, strlen(signature.text));
  return XXH3_64bits_withSeed(failure->site, strlen(failure->site), key);
}

bool finding_needs_sanitizer(const Findings *findings, const Finding *finding) {
  return findings->sanitized_target && strstr(finding->failure.cause, "Sanitizer");
}

const char *finding_command(Findings *findings, const Finding *finding) {
  Arena *arena = &findings->arena;
  const char *program = finding_needs_sanitizer(findings, finding)
                            ? shell_quote(findings->sanitized_target, arena)
                            : "assay check";
  return arena_printf(arena, "%s %s%s", program, *finding->path == '-' ? "./" : "",
                      shell_quote(finding->path, arena));
}

static Finding *find_or_add(Findings *findings, const Failure *failure) {
  uint64_t key = key_of(failure);
  for (int i = 0; i < findings->list.count; i++)
    if (findings->list.items[i].key == key) return &findings->list.items[i];
  Arena *arena = &findings->arena;
  const char *path = arena_printf(arena, "%s/%s-%012" PRIx64 ".graph", findings->folder,
                                  check_kind_name(failure->check), key >> 16);
  Finding finding = {*failure, path, .key = key, .length = SIZE_MAX};
  finding.command = finding_command(findings, &finding);
  LIST_PUSH(arena, &findings->list, finding);
  return &findings->list.items[findings->list.count - 1];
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
  Arena arena = {0};
  bool written =
      file_replace(finding->path, finding_text(failure, settings, "", graph_text, &arena), err);
  arena_free(&arena);
  return written;
}

static int compare_paths(const void *a, const void *b) {
  return strcmp(((const Finding *)a)->path, ((const Finding *)b)->path);
}

void findings_sort(Findings *findings) {
  if (findings->list.count > 0)
    qsort(findings->list.items, findings->list.count, sizeof(Finding), compare_paths);
}
