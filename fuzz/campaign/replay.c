// Stored graphs go first, and into the same triage, so that one fault is one finding.
#include <stdlib.h>
#include <string.h>

#include "engine/graph/file.h"
#include "engine/graph/text.h"
#include "fuzz/campaign/campaign.h"
#include "fuzz/campaign/files.h"

static const char *known_name(const KnownList *known, const char *path) {
  LIST_EACH (const Known, item, known->cases)
    if (strcmp(item->path, path) == 0) return item->name;
  return NULL;
}

// A case that names a backend is for that one alone.
static Verdict replay_graph(const CampaignOptions *options, Graph *graph, const char *expected,
                            Findings *findings) {
  const Planner *planner = options->planner;
  Arena arena = {0};
  Settings stored = settings_default(), settings = planner->pinned;
  settings.given[SETTING_BACKEND] = true;
  settings_adopt(&stored, graph->comment, &arena, &(Error){0});
  settings_adopt(&settings, graph->comment, &arena, &(Error){0});
  Outcome outcome = {.verdict = VERDICT_UNSUPPORTED};
  bool has_passed = false;
  for (int i = 0; i < planner->subjects.count && outcome.verdict != VERDICT_FAIL; i++) {
    const Subject *subject = &planner->subjects.items[i];
    if (stored.given[SETTING_BACKEND] && strcmp(stored.backends, subject->name) != 0) continue;
    bool can_afford = subject->batch < MAX_BATCH || stored.given[SETTING_BACKEND];
    CheckOptions checks = {settings.compile, planner->profile,
                           .extras = can_afford ? ALL_EXTRAS : (Extras){0}};
    check_graph_isolated(graph, subject, &checks, options->timeout, &outcome);
    has_passed |= outcome.verdict == VERDICT_PASS;
  }
  if (outcome.verdict == VERDICT_FAIL) {
    const char *text = graph_text_with(graph, NULL, &arena);
    findings_add(findings,
                 &(Sighting){&outcome.failure, &settings, 0, text, strlen(text), expected});
  }
  arena_free(&arena);
  return outcome.verdict != VERDICT_FAIL && has_passed ? VERDICT_PASS : outcome.verdict;
}

// An outside engine runs all of its corpus when it starts.
static bool add_to_corpus(const CampaignOptions *options, const char *path, Arena *arena,
                          Error *err) {
  FileContents file;
  if (!file_read_whole(path, MAX_INPUT_BYTES, &file, &(Error){0}))
    return true; // it could not take it
  bool is_added = file_replace_with_bytes(
      arena_printf(arena, "%s/%s", options->outside->corpus, basename(path)), file.bytes,
      file.length, err);
  free(file.bytes);
  return is_added;
}

bool campaign_replay(const CampaignOptions *options, CampaignResult *result, Error *err) {
  Arena *arena = &result->findings.arena;
  LIST_EACH (const char *const, path, options->replayed) {
    const char *expected = known_name(options->known, *path), *key = expected ? expected : *path;
    json_t *verdicts = json_object_get(result->replays, expected ? "known" : "cases");
    if (interrupt_is_set(options->interrupt)) break;
    if (options->outside && !add_to_corpus(options, *path, arena, err)) return false;
    if (options->outside || (result->was_resumed && json_object_get(verdicts, key))) continue;
    Graph *graph = graph_read(*path, err);
    if (!graph) return error_prefix(err, "%s", *path);
    // What killed the generator has no graph.
    Verdict verdict = graph->main.nodes.count
                          ? replay_graph(options, graph, expected, &result->findings)
                          : VERDICT_UNSUPPORTED;
    json_object_set_new(verdicts, key, json_string(verdict_name(verdict)));
    graph_free(graph);
  }
  return true;
}
