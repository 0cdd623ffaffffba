#include "regress/blame/stage_run.h"

#include <stdlib.h>
#include <string.h>

#include "engine/evaluate/evaluate.h"
#include "engine/graph/build.h"
#include "engine/uop/print.h"
#include "oracle/isolation/isolated_call.h"
#include "oracle/reference/interface/accept.h"
#include "oracle/verdict/compare.h"
#include "regress/blame/firing.h"

enum {
  ESCAPE_DEPTH = 3,
  MOST_REMEMBERED_FIRINGS = 4096,
  MOST_SOURCE_BYTES = 1 << 20,
  MOST_ROUND_TRIP_BYTES = 1 << 26
};

typedef struct {
  const Repro *repro;
  int stage;
  const NodeFingerprints *among;
} StageRequest;

// One run, in its child process.
typedef struct {
  StageRequest request;
  StageResult *found;
  Activity *activity;
  Arena arena;
  NodeMap prints;
  RuleObserver observer;
  LIST(Firing) firings; // the latest
  Program *program;
  Bindings bindings;
} StageRun;

static bool conclude(StageResult *found, StageVerdict verdict, const char *evidence) {
  found->verdict = verdict;
  snprintf(found->evidence, sizeof found->evidence, "%s", evidence);
  return false;
}

static bool conclude_from(StageResult *found, const Error *err) {
  bool is_fault = err->kind == ERROR_MALFORMED || err->kind == ERROR_STRAY_ACCESS ||
                  err->kind == ERROR_DEVICE_FAULT;
  return conclude(found, is_fault ? STAGE_IS_WRONG : STAGE_IS_UNKNOWN, err->message);
}

// Firings share most of their nodes, so one search serves them all.
typedef struct {
  const UOp *part;
  NodeMap seen, built_on_it;
} PartSearch;

static bool is_built_on(const Match *match, PartSearch *search) {
  UOpList unseen = uop_sorted_unseen(match->pool, match->node, &search->seen);
  LIST_EACH (const UOp *const, node, unseen) {
    bool found = *node == search->part;
    for (int i = 0; i < (*node)->count; i++)
      found |= node_map_get(&search->built_on_it, (*node)->src[i]) != NULL;
    if (found) node_map_put(&search->built_on_it, *node, *node);
  }
  return node_map_get(&search->built_on_it, match->node);
}

// An earlier firing may reach the program only through the last one: when that rule ran it in a
// trial rewrite, or makes a node, or the source of a node, whose rewritten form is known already.
static const Firing *wrong_firing_behind(StageRun *run, const Firing *last) {
  const Firing *earlier = run->firings.items;
  int count = run->firings.count;
  if (!count || firing_is_refuted(last)) return NULL;
  bool ran_others = earlier[count - 1].is_nested && !last->is_nested;
  NodeMap made = {.arena = &run->arena};
  uop_sorted_unseen(last->match->pool, last->after, &made);
  PartSearch search = {last->after, {.arena = &run->arena}, {.arena = &run->arena}};
  for (int i = count - 1; i >= 0; i--)
    if (((ran_others && earlier[i].is_nested) || node_map_get(&made, earlier[i].match->node) ||
         is_built_on(earlier[i].match, &search)) &&
        firing_is_refuted(&earlier[i]))
      return &earlier[i];
  return NULL;
}

static void note_firing(void *context, const Firing *firing) {
  StageRun *run = context;
  int64_t fuel = run->request.repro->settings.compile.fuel;
  FiringReport *report = &run->found->last;
  run->found->firings = firing->number;
  if (firing->number == fuel) {
    const Firing *behind = wrong_firing_behind(run, firing);
    firing_describe(behind ? behind : firing, report);
    report->number = firing->number;
    report->within = behind ? rule_at(firing->rule)->rule->name : NULL;
  } else if (fuel > 0 && fuel - firing->number <= MOST_REMEMBERED_FIRINGS) {
    Firing kept = *firing;
    kept.match = arena_copy(&run->arena, firing->match, 1, sizeof *firing->match);
    LIST_PUSH(&run->arena, &run->firings, kept);
  }
}

static bool is_among(StageRun *run, const UOp *node) {
  const NodeFingerprints *among = run->request.among;
  if (!among) return true;
  uint64_t print = node_print(node, &run->prints);
  for (int i = 0; i < among->count; i++)
    if (among->prints[i] == print) return true;
  return false;
}

static void note_escape(void *context, const UOp *node, Wide value) {
  StageRun *run = context;
  RangeViolation *escape = &run->found->escape;
  if (escape->op[0] || !is_among(run, node)) return;
  Arena *arena = &run->arena;
  snprintf(escape->op, sizeof escape->op, "%s", op_info[node->op].name);
  Text text = {.arena = arena};
  text_printf(&text, "%s is inferred to lie in %s, but comes to %s%llu\n",
              uop_text(arena, node, ESCAPE_DEPTH), interval_text(arena, node->range),
              value < 0 ? "-" : "", (unsigned long long)(value < 0 ? -value : value));
  for (int i = 0; i < node->count; i++)
    text_printf(&text, "%s%s", i ? ", " : "from operands in ",
                interval_text(arena, node->src[i]->range));
  snprintf(escape->text, sizeof escape->text, "%s", text.chars);
}

static void enter(const StageRun *run, Phase phase) {
  activity_enter(run->activity, phase, run->request.repro->subject.name, "");
}

static bool compile(StageRun *run) {
  const Repro *repro = run->request.repro;
  CompileOptions options = repro->settings.compile;
  run->observer = (RuleObserver){note_firing, run};
  run->prints.arena = &run->arena;
  options.observer = &run->observer;
  enter(run, PHASE_COMPILING);
  Error err;
  run->program = program_compile_through(repro->graph, subject_backend(&repro->subject), &options,
                                         run->request.stage, &err);
  return (run->program && program_bindings(run->program, &run->arena, &run->bindings, &err)) ||
         conclude_from(run->found, &err);
}

static void release(StageRun *run) {
  program_free(run->program);
  arena_free(&run->arena);
}

static bool judge_value(StageRun *run, Reference *reference, ValueId value, const Tensor *got) {
  Error err;
  enter(run, PHASE_REFERENCE);
  const Enclosed *want = reference_enclose(reference, value, &err);
  if (!want) return conclude_from(run->found, &err);
  const char *name = run->request.repro->graph->main.values.items[value].name;
  Failure failure;
  if (!tensor_type_equal(enclosed_type(want), &got->type))
    compare_explain_type(&failure, "", name, enclosed_type(want), &got->type);
  else if (compare_count_outside(want, got) > 0)
    compare_explain(&failure, CHECK_VALUE, "", name, want, got);
  else
    return true;
  return conclude(run->found, STAGE_IS_WRONG, failure.detail);
}

static void judge(StageRun *run, const RunResult *result) {
  const Repro *repro = run->request.repro;
  const GraphBlock *main = &repro->graph->main;
  Profile profile = repro_profile(repro);
  Error err;
  enter(run, PHASE_REFERENCE);
  SCOPED(Reference) *reference = reference_accept(repro->graph, &profile, &err);
  bool right = reference || conclude_from(run->found, &err);
  for (int i = 0; right && i < main->outputs.count; i++)
    right = judge_value(run, reference, main->outputs.items[i], &result->outputs[i]);
  for (ValueId value = 0; right && value < main->values.count; value++)
    if (graph_producer(main, value)->op == GRAPH_INPUT)
      right = judge_value(run, reference, reference_final_version(reference, value),
                          &result->inputs[value]);
}

static void evaluate_stage(const void *context, void *found, Activity *activity) {
  StageRun run = {*(const StageRequest *)context, found, .activity = activity};
  if (compile(&run)) {
    enter(&run, PHASE_INTERPRETING);
    RunResult result;
    Error err;
    if (program_evaluate(run.program, &run.bindings, &(RangeWatch){note_escape, &run}, &run.arena,
                         &result, &err))
      judge(&run, &result);
    else
      conclude_from(found, &err);
  }
  release(&run);
}

static void ask(void (*work)(const void *, void *, Activity *), StageRequest request,
                StageResult *out) {
  *out = (StageResult){.verdict = STAGE_IS_RIGHT};
  Outcome outcome;
  isolated_call_run(
      &(IsolatedCall){work, &request, out, sizeof *out, .timeout = request.repro->timeout},
      &outcome);
  if (outcome.verdict == VERDICT_UNSUPPORTED)
    conclude(out, STAGE_IS_UNKNOWN, outcome.error.message);
  if (outcome.verdict != VERDICT_FAIL) return;
  // The evaluators are slow, and a fault in the reference says nothing of the stage.
  bool says_nothing =
      phase_is_oracles(outcome.failure.phase) ||
      (outcome.failure.code == CAUSE_NO_PROGRESS && out->verdict == STAGE_IS_RIGHT &&
       outcome.failure.phase == PHASE_INTERPRETING);
  conclude(out, says_nothing ? STAGE_IS_UNKNOWN : STAGE_IS_WRONG,
           outcome.failure.check == CHECK_HANG ? outcome.failure.cause : outcome.failure.detail);
}

void stage_run(const Repro *repro, int stage, const NodeFingerprints *among, StageResult *out) {
  ask(evaluate_stage, (StageRequest){repro, stage, among}, out);
}

static bool round_trip(StageRun *run, int device, size_t bytes, Error *err) {
  const Memory *memory = run->program->backend->memory;
  unsigned char *sent = arena_alloc(&run->arena, bytes, 2), *received = sent + bytes;
  for (size_t i = 0; i < bytes; i++) sent[i] = (unsigned char)(i % 251 + 1);
  DeviceBuffer *first = memory->allocate(0, bytes, err);
  DeviceBuffer *second = first ? memory->allocate(device, bytes, err) : NULL;
  bool moved = second && memory->upload(first, sent, err) && memory->copy(second, first, err) &&
               memory->download(received, second, err) && memory->check_guards(first, err) &&
               memory->check_guards(second, err);
  if (first) memory->release(first);
  if (second) memory->release(second);
  return moved &&
         (memcmp(sent, received, bytes) == 0 ||
          error_set(err, ERROR_STRAY_ACCESS,
                    "%zu bytes change on their way through upload, copy and download", bytes));
}

static void test_memory(const void *context, void *found, Activity *activity) {
  StageRun run = {*(const StageRequest *)context, found, .activity = activity};
  bool sound = compile(&run);
  for (int i = 0; sound && i < run.program->plan.buffers.count; i++) {
    const PlanBuffer *buffer = &run.program->plan.buffers.items[i];
    int64_t bytes = buffer_bytes(buffer, run.bindings.vars);
    Error err;
    enter(&run, PHASE_RUNNING);
    sound = !bytes || bytes > MOST_ROUND_TRIP_BYTES ||
            round_trip(&run, buffer->device, bytes, &err) || conclude_from(found, &err);
  }
  release(&run);
}

void stage_run_memory(const Repro *repro, StageResult *out) {
  ask(test_memory, (StageRequest){repro, .stage = stage_count - 1}, out);
}

static void render(const void *context, void *text, Activity *activity) {
  const Repro *repro = context;
  activity_enter(activity, PHASE_COMPILING, repro->subject.name, "");
  FILE *out = fmemopen(text, MOST_SOURCE_BYTES - 1, "w");
  if (!out) return;
  program_show(repro->graph, subject_backend(&repro->subject), &repro->settings.compile, NULL,
               SHOW_SOURCE, out, &(Error){0});
  fclose(out);
}

const char *stage_source(const Repro *repro, Arena *arena) {
  SCOPED(Arena) own = {0};
  char *text = ARENA_NEW(&own, char, MOST_SOURCE_BYTES);
  isolated_call_run(
      &(IsolatedCall){render, repro, text, MOST_SOURCE_BYTES, .timeout = repro->timeout},
      &(Outcome){0});
  return arena_printf(arena, "%s", text);
}
