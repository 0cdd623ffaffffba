#include "fuzz/validate/run.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/graph/build.h"
#include "engine/os/clock.h"
#include "engine/os/file.h"
#include "engine/os/path.h"
#include "engine/os/shared_memory.h"
#include "engine/os/shell.h"
#include "oracle/isolation/watchdog.h"
#include "oracle/subjects/exec/port.h"
#include "regress/reduce/reduce.h"

enum { SLOWEST_CASE_MARGIN = 20, MOST_REDUCTION_RUNS = 300, MOST_HANGING_RUNS = 4 };
enum { MOST_REDUCTION_SECONDS = 60 };

typedef struct {
  Activity activity;
  int batch_end; // while a batch compiles, so that a crash cannot be laid on one case; else 0
} Watched;

typedef struct {
  const Validation *v;
  json_t *cases;
  Watched *watched;
  int singly_until;
  double timeout, reduced_for;
  FILE *journal;
  Arena arena;
  Error *err;
} Runner;

static int next_case(const Runner *r) { return (int)json_array_size(r->cases); }

// False after a crash that the process survived, since the device may be lost to it.
static bool examine_batch(const Runner *r, int first, int count, int reports) {
  const Validation *v = r->v;
  const Case *cases = v->suite->items + first;
  Activity *activity = &r->watched->activity;
  Graph *graphs[MAX_BATCH];
  Prepared prepared[MAX_BATCH] = {0};
  r->watched->batch_end = count > 1 ? first + count : 0;
  for (int i = 0; i < count; i++) {
    activity_enter(activity, PHASE_COMPILING, v->subject->name, "");
    graphs[i] = case_graph(&cases[i]);
    if (!graphs[i] || count == 1) continue;
    if (port_batch(v->subject))
      case_collect(&cases[i], graphs[i], v->subject, v->profile, activity);
    else
      subject_prepare(v->subject, graphs[i], &cases[i].settings.compile, &prepared[i], &(Error){0});
  }
  activity_enter(activity, PHASE_LOADING, v->subject->name, "");
  if (port_batch(v->subject)) v->subject->compile_batch(v->subject, activity);
  subject_load(prepared, count, &(Error){0}); // each case meets an error again
  r->watched->batch_end = 0;
  for (int i = 0; i < count; i++) {
    CaseResult result;
    case_examine(&cases[i], graphs[i], v->subject, v->profile, activity, &prepared[i], &result);
    child_send(reports, &result, sizeof result);
    if (result.outcome.verdict == VERDICT_FAIL && result.outcome.failure.check == CHECK_CRASH)
      return false;
  }
  for (int i = 0; i < count; i++) {
    subject_release(&prepared[i]);
    graph_free(graphs[i]);
  }
  return true;
}

static void work(void *context, int reports) {
  const Runner *r = context;
  for (int at = next_case(r), count; at < r->v->suite->count; at += count) {
    count = at < r->singly_until ? 1 : (int)fmin(r->v->subject->batch, r->v->suite->count - at);
    if (!examine_batch(r, at, count, reports)) return;
  }
}

static bool note(Runner *r, const json_t *object) {
  return (json_dumpf(object, r->journal, JSON_COMPACT) == 0 && fputc('\n', r->journal) != EOF &&
          fflush(r->journal) == 0) ||
         file_error(r->err, "write", output_path(r->v->output, JOURNAL_FILE));
}

static void add_line(Text *text, const json_t *object) {
  char *line = json_dumps(object, JSON_COMPACT);
  CHECK(line, "out of memory");
  text_printf(text, "%s\n", line);
  free(line);
}

static bool record(Runner *r, const CaseResult *result) {
  const Validation *v = r->v;
  const Outcome *outcome = &result->outcome;
  if (outcome->verdict == VERDICT_UNSUPPORTED && outcome->error.kind == ERROR_UNAVAILABLE) {
    *r->err = outcome->error;
    return false;
  }
  if (verdict_is_clean(outcome->verdict))
    r->timeout = fmax(r->timeout, SLOWEST_CASE_MARGIN * result->seconds);
  json_t *object = case_to_json(&v->suite->items[next_case(r)], result);
  json_array_append_new(r->cases, object);
  if (v->progress) v->progress(next_case(r), v->suite->count);
  return note(r, object);
}

// Until the child ends, or has to be ended.
static bool attend(Runner *r, Watchdog *watchdog) {
  CaseResult result;
  int first = next_case(r);
  for (;;) {
    bool is_ready = watchdog_poll(watchdog);
    bool is_stuck = watchdog_is_stuck(watchdog, r->timeout) && !is_ready;
    if (interrupt_is_set(r->v->interrupt)) return true;
    if (!is_ready && !is_stuck) continue;
    if (is_ready && child_receive(&watchdog->child, &result, sizeof result)) {
      if (!record(r, &result)) return false;
      continue;
    }
    result = (CaseResult){.outcome.verdict = VERDICT_FAIL};
    if (is_stuck) {
      watchdog_give_up(watchdog, &result.outcome.failure);
    } else if (watchdog_finish(watchdog, &result.outcome.failure)) {
      if (next_case(r) > first) return true;
      failure_start(&result.outcome.failure, CHECK_CRASH, r->v->subject->name, CAUSE_NO_ANSWER,
                    NULL);
    }
    if (r->watched->batch_end) r->singly_until = r->watched->batch_end;
    return r->watched->batch_end || next_case(r) == r->v->suite->count || record(r, &result);
  }
}

static bool run_cases(Runner *r) {
  bool goes_on = true;
  while (goes_on && next_case(r) < r->v->suite->count && !interrupt_is_set(r->v->interrupt)) {
    Watchdog watchdog;
    port_lend(r->v->subject);
    goes_on =
        watchdog_start(&watchdog, &r->watched->activity, work, r, r->err) && attend(r, &watchdog);
    if (watchdog.child.pid) child_kill(&watchdog.child);
    port_take_back(r->v->subject);
  }
  return goes_on;
}

// The journal is a line for the run and a line a case. One that was cut short ends it.
static bool open_journal(Runner *r) {
  const Validation *v = r->v;
  const char *path = output_path(v->output, JOURNAL_FILE);
  FILE *earlier = v->resumes ? fopen(path, "re") : NULL;
  json_auto_t *head = earlier ? json_loadf(earlier, JSON_DISABLE_EOF_CHECK, NULL) : NULL;
  json_auto_t *own = json_new_document(JOURNAL_FORMAT);
  json_add_text(own, "run", v->identity);
  bool fits = !head || json_equal(head, own);
  if (!fits)
    error_set(r->err, ERROR_INVALID, "cannot resume: %s is from a run with%s", path,
              json_text_at(head, "run"));
  for (json_t *line; head && fits && next_case(r) < v->suite->count &&
                     (line = json_loadf(earlier, JSON_DISABLE_EOF_CHECK, NULL));
       json_decref(line))
    if (json_text_is(line, "name", v->suite->items[next_case(r)].name) &&
        (!json_text_is(line, "verdict", "pass") || json_object_get(line, "resolution")))
      json_array_append(r->cases, line);
  if (earlier) fclose(earlier);
  Text text = {.arena = &r->arena};
  add_line(&text, own);
  JSON_EACH (item, r->cases) add_line(&text, item);
  return fits && output_write(v->output, path, text.chars, text.length, r->err) &&
         ((r->journal = fopen(path, "ae")) || file_error(r->err, "write", path));
}

static bool write_failure(Runner *r, const Case *this, json_t *object) {
  const Validation *v = r->v;
  Arena *arena = &r->arena;
  double started = monotonic_seconds();
  Reduction reduction = {{case_graph(this), this->settings, .timeout = r->timeout},
                         .attempts = 1,
                         .interrupt = v->interrupt,
                         .arena = arena};
  Outcome outcome = {0};
  bool is_reduced = r->reduced_for < v->reduce_seconds &&
                    repro_open(&reduction.repro, arena, &outcome, r->err) &&
                    outcome.verdict == VERDICT_FAIL;
  reduction.failure = outcome.failure;
  reduction.most_runs =
      outcome.failure.check == CHECK_HANG ? MOST_HANGING_RUNS : MOST_REDUCTION_RUNS;
  reduction.repro.deadline = started + fmin(MOST_REDUCTION_SECONDS, v->reduce_seconds);
  is_reduced = is_reduced && reduction_run(&reduction, r->err);
  r->reduced_for += monotonic_seconds() - started;

  char *file = arena_printf(arena, "%s.graph", this->name);
  for (char *slash; (slash = strchr(file, '/'));) *slash = '-';
  Settings stored = settings_anchored(&this->settings, arena);
  const char *text =
      is_reduced ? reduction_text(&reduction, arena)
                 : graph_text_with(reduction.repro.graph, settings_lines(&stored, arena), arena);
  const char *path =
      output_add(v->output, output_path(v->output, arena_printf(arena, "failures/%s", file)), text,
                 strlen(text), r->err);
  if (!path) return graph_free(reduction.repro.graph), false;
  json_add_text(object, "file", path);
  json_add_text(object, "graph", graph_text_with(reduction.repro.graph, NULL, arena));
  if (is_reduced) json_add_text(object, "detail", reduction.failure.detail);
  json_object_set_new(object, "reduced", json_boolean(is_reduced));
  json_add_text(object, "command",
                arena_printf(arena, "assay check %s --backend %s",
                             shell_quote(path_as_argument(path, arena), arena),
                             shell_quote(v->subject->name, arena)));
  graph_free(reduction.repro.graph);
  return true;
}

// This comes after the journal, so that a run can be resumed with another list.
static void mark_expected(const Runner *r) {
  JSON_EACH (object, r->cases) {
    if (!json_text_is(object, "verdict", "fail")) continue;
    SCOPED(Graph) *graph = case_graph(&r->v->suite->items[object_index]);
    const Known *known = graph ? known_match(r->v->known, graph) : NULL;
    if (known) json_add_text(object, "expected", known->name);
  }
}

static bool write_failures(Runner *r) {
  output_remove(r->v->output, output_path(r->v->output, "failures"));
  mark_expected(r);
  for (int i = 0; i < next_case(r) && !interrupt_is_set(r->v->interrupt); i++) {
    json_t *object = json_array_get(r->cases, i);
    const Case *this = &r->v->suite->items[i];
    if (case_is_new_failure(object) && this->graph && !write_failure(r, this, object)) return false;
  }
  return true;
}

bool validation_run(const Validation *validation, json_t *cases, Error *err) {
  SharedMemory shared;
  if (!shared_memory_new(sizeof(Watched), &shared, err)) return false;
  Runner r = {validation, cases, shared.memory, .timeout = validation->timeout, .err = err};
  bool finished = open_journal(&r) && run_cases(&r) && write_failures(&r);
  if (finished && interrupt_is_set(validation->interrupt))
    finished =
        error_set(err, ERROR_UNAVAILABLE, "interrupted after %d of %d cases; --resume goes on",
                  next_case(&r), validation->suite->count);
  if (r.journal) fclose(r.journal);
  arena_free(&r.arena);
  shared_memory_free(&shared);
  return finished;
}
