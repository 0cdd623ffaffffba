// Stored graphs go first, and into the same triage, so that one fault is one finding.
#include <string.h>

#include "engine/graph/directive.h"
#include "engine/os/clock.h"
#include "fuzz/campaign/campaign.h"
#include "fuzz/campaign/corpus.h"
#include "oracle/tensors/tensor_file.h"

static const char *known_name(const KnownList *known, const char *path) {
  LIST_EACH (const Known, item, known->cases)
    if (strcmp(item->path, path) == 0) return item->name;
  return NULL;
}

static bool has_line(const Graph *graph, const char *keyword, Arena *arena) {
  TextList lines = comment_lines(graph->comment, arena);
  LIST_EACH (const char *const, line, lines)
    if (directive_argument(*line, keyword)) return true;
  return false;
}

// A case that names backends is for those alone. A port's name may differ from run to run, so a
// case that names one is for any subject.
static bool is_meant_for(const char *backends, const Subject *subject, Arena *arena) {
  if (!backends || strchr(backends, ':')) return true;
  char *rest = arena_printf(arena, "%s", backends);
  for (const char *name; (name = strsep(&rest, ", "));)
    if (strcasecmp(name, subject->name) == 0) return true;
  return false;
}

// Gives the first failure, or else the best verdict.
static Verdict replay_on_each_subject(const CampaignOptions *options, Graph *graph,
                                      CheckOptions checks, Outcome *outcome, Arena *arena) {
  const SubjectList *subjects = &options->planner->subjects;
  const char *backends = stored_backends(graph->comment, arena);
  Verdict best = VERDICT_UNSUPPORTED;
  LIST_EACH (const Subject, subject, *subjects) {
    if (!is_meant_for(backends, subject, arena)) continue;
    checks.extras = !subject_loads_slowly(subject) || backends ? ALL_EXTRAS : (ExtraChecks){0};
    check_graph_isolated(graph, subject, &checks, options->timeout, outcome);
    if (outcome->verdict == VERDICT_FAIL) return VERDICT_FAIL;
    if (outcome->verdict < best) best = outcome->verdict;
  }
  return best;
}

static bool replay_graph(const CampaignOptions *options, Graph *graph, const char *expected,
                         double deadline, Findings *findings, Verdict *verdict, Error *err) {
  SCOPED(Arena) arena = {0};
  Settings settings = options->planner->pinned;
  settings.given[SETTING_BACKEND] = true;
  CheckOptions checks;
  Outcome outcome;
  bool is_valid = settings_adopt_graph(&settings, graph, &arena, err) &&
                  settings_check_options(&settings, &arena, &checks, err);
  checks.deadline = deadline;
  if (is_valid) *verdict = replay_on_each_subject(options, graph, checks, &outcome, &arena);
  if (is_valid && *verdict == VERDICT_FAIL) {
    const char *text = graph_text_with(graph, NULL, &arena);
    findings_add(findings,
                 &(Occurrence){&outcome.failure, &settings, 0, text, strlen(text), expected,
                               .is_stored = expected || has_line(graph, "cause", &arena),
                               .is_earlier_finding = has_line(graph, "finding", &arena)});
  }
  return is_valid;
}

bool campaign_replay(const CampaignOptions *options, CampaignResult *result, Error *err) {
  const double most_share = 0.4; // of the time until a deadline
  double deadline =
      options->deadline ? options->deadline - (1 - most_share) * result->total_seconds : 0;
  LIST_EACH (const char *const, path, options->replayed) {
    const char *expected = known_name(options->known, *path), *key = expected ? expected : *path;
    json_t *verdicts = json_object_get(result->replays, expected ? "known" : "cases");
    if (interrupt_is_set(options->interrupt)) break;
    // a guided engine runs all of its corpus when it starts.
    if (options->guided && !corpus_add_file(options->guided->corpus, *path, err)) return false;
    if (options->guided || (result->was_resumed && json_object_get(verdicts, key))) continue;
    SCOPED(Graph) *graph = graph_load(*path, err);
    Verdict verdict = VERDICT_UNSUPPORTED;
    // What killed the generator has no graph.
    bool is_replayed =
        graph && (!graph->main.nodes.count || replay_graph(options, graph, expected, deadline,
                                                           &result->findings, &verdict, err));
    if (!is_replayed) return error_prefix(err, "%s", *path);
    if (verdict == VERDICT_UNSUPPORTED && deadline_has_passed(deadline)) {
      SCOPED(Arena) arena = {0};
      result->unreplayed += expected || has_line(graph, "finding", &arena);
      continue;
    }
    json_object_set_new(verdicts, key, json_string(verdict_name(verdict)));
  }
  return true;
}
