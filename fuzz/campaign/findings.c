#include "fuzz/campaign/findings.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "engine/graph/text.h"
#include "engine/os/path.h"
#include "engine/os/shell.h"
#include "oracle/onnx/common/onnx.h"
#include "oracle/subjects/exec/port.h"
#include "regress/repro/repro.h"

static uint64_t key_of(const Failure *failure) {
  FailureSignature signature = failure_signature(failure);
  uint64_t key = XXH3_64bits(signature.text, strlen(signature.text));
  return XXH3_64bits_withSeed(failure->site, strlen(failure->site), key);
}

static bool holds_graphs(const Findings *findings) {
  return !findings->guided || findings->guided->target->takes_graphs;
}

// Such a failure has the target's name where others have a backend's.
static bool is_targets_own(const Findings *findings, const Failure *failure) {
  return findings->guided && strcmp(failure->backend, findings->guided->target->name) == 0;
}

bool finding_needs_target(const Findings *findings, const Finding *finding) {
  const Failure *failure = &finding->failure;
  return findings->guided && (!holds_graphs(findings) || failure->code == CAUSE_SANITIZER ||
                              is_targets_own(findings, failure));
}

const char *finding_command(Findings *findings, const Finding *finding) {
  Arena *arena = &findings->arena;
  const char *program = finding_needs_target(findings, finding)
                            ? shell_quote(findings->guided->program, arena)
                            : "assay check";
  // A file cannot start a port by itself.
  const char *backend = finding->failure.backend;
  bool names_port = strchr(backend, ':') && !finding_needs_target(findings, finding);
  return arena_printf(
      arena, "%s %s%s%s", program, shell_quote(path_as_argument(finding->path, arena), arena),
      names_port ? " --backend " : "", names_port ? shell_quote(backend, arena) : "");
}

static Finding *find_or_add(Findings *findings, const Occurrence *seen) {
  const Failure *failure = seen->failure;
  const char *expected = seen->expected;
  uint64_t key = key_of(failure);
  if (seen->is_stored || seen->is_earlier_finding)
    key = XXH3_64bits_withSeed(seen->text, seen->length, key);
  if (expected)
    key = XXH3_64bits_withSeed(expected, strlen(expected), key); // so that it hides no other
  for (int i = 0; i < findings->list.count; i++)
    if (findings->list.items[i].key == key) return &findings->list.items[i];
  Arena *arena = &findings->arena;
  const char *path = arena_printf(arena, "%s/%s-%012" PRIx64 ".%s", findings->folder,
                                  check_kind_name(failure->check), key >> 16,
                                  holds_graphs(findings) ? "graph" : "input");
  Finding finding = {*failure,
                     path,
                     .key = key,
                     .length = SIZE_MAX,
                     .expected = expected,
                     .is_stored = seen->is_stored};
  finding.command = finding_command(findings, &finding);
  LIST_PUSH(arena, &findings->list, finding);
  return &findings->list.items[findings->list.count - 1];
}

Finding *findings_add(Findings *findings, const Occurrence *seen) {
  Finding *finding = find_or_add(findings, seen);
  finding->hits++;
  if (finding->group || seen->length > finding->length ||
      (seen->length == finding->length && seen->seed >= finding->seed))
    return finding;
  finding->failure = *seen->failure;
  finding->length = seen->length;
  finding->seed = seen->seed;
  finding->graph_hash = XXH3_64bits(seen->text, seen->length);
  finding->is_written = false;
  finding->contents = (Text){.arena = &findings->arena};
  Failure stored = *seen->failure;
  if (is_targets_own(findings, &stored))
    snprintf(stored.backend, sizeof stored.backend, "%s", seen->settings->backends);
  SCOPED(Arena) arena = {0};
  if (holds_graphs(findings))
    text_puts(&finding->contents, finding_text(&stored, seen->settings, "", seen->text, &arena));
  else
    text_append(&finding->contents, seen->text, seen->length);
  return finding;
}

// The note of an input, or the model of a graph.
static const char *companion_path(Findings *findings, const char *path) {
  return holds_graphs(findings) ? path_with_suffix(path, ".onnx", &findings->arena)
                                : arena_printf(&findings->arena, "%s.txt", path);
}

const char *findings_vacant_path(Findings *findings, const char *path, const char *text) {
  for (int number = 1;; number++) {
    const char *numbered = output_numbered(path, number, &findings->arena);
    if ((text ? output_is_vacant(numbered, text, strlen(text)) : !path_exists(numbered)) &&
        output_may_write(findings->output, companion_path(findings, numbered), &(Error){0}))
      return numbered;
  }
}

void findings_choose_paths(Findings *findings) {
  LIST_EACH (Finding, finding, findings->list) {
    if (finding->is_written ||
        (finding->has_path && output_may_write(findings->output, finding->path, &(Error){0})))
      continue;
    finding->path = findings_vacant_path(findings, finding->path, NULL);
    finding->command = finding_command(findings, finding);
    finding->has_path = true;
  }
}

static bool write_note(Findings *findings, const Finding *finding, Error *err) {
  const char *note = arena_printf(&findings->arena, "finding %s\n%srepeat with: %s\n",
                                  failure_signature(&finding->failure).text,
                                  finding->failure.detail, finding->command);
  return output_write_text(findings->output, companion_path(findings, finding->path), note, err);
}

bool findings_write(Findings *findings, Error *err) {
  LIST_EACH (Finding, finding, findings->list) {
    if (finding->is_written) continue;
    if (!output_write(findings->output, finding->path, finding->contents.chars,
                      finding->contents.length, err) ||
        !(holds_graphs(findings) || write_note(findings, finding, err)))
      return false;
    finding->is_written = true;
  }
  return true;
}

static int compare_paths(const void *a, const void *b) {
  return strcmp(((const Finding *)a)->path, ((const Finding *)b)->path);
}

FindingList findings_by_cause(const Findings *findings, Arena *arena) {
  FindingList all = {0};
  for (int i = 0; i < findings->groups.count; i++) {
    Finding group = findings->groups.items[i];
    group.hits = 0;
    LIST_EACH (const Finding, found, findings->list)
      if (found->group == i + 1) group.hits += found->hits;
    LIST_PUSH(arena, &all, group);
  }
  LIST_EACH (const Finding, found, findings->list)
    if (!found->group) LIST_PUSH(arena, &all, *found);
  if (all.count) qsort(all.items, all.count, sizeof(Finding), compare_paths);
  return all;
}

const char *graph_alias(uint64_t graph_hash, const char *backend, Arena *arena) {
  return arena_printf(arena, "graph %016" PRIx64 " on %s", graph_hash, backend);
}

bool findings_write_models(Findings *findings, const SubjectList *subjects, Error *err) {
  bool is_written = true;
  FindingList all = findings_by_cause(findings, &findings->arena);
  LIST_EACH (const Subject, subject, *subjects) {
    const PortInfo *port = subject_port(subject);
    LIST_EACH (const Finding, finding, all) {
      if (!port || !port->takes_onnx || strcmp(finding->failure.backend, subject->name) != 0)
        continue;
      SCOPED(Graph) *graph = graph_read(finding->path, &(Error){0});
      Text model = {.arena = &findings->arena};
      is_written =
          is_written &&
          (!graph || (onnx_export(graph, port->assumes_no_nan, &model, err) &&
                      output_write(findings->output, companion_path(findings, finding->path),
                                   model.chars, model.length, err)));
    }
  }
  return is_written;
}
