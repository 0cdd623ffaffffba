#include "fuzz/probe/pack.h"

#include <math.h>
#include <string.h>

#include "engine/graph/build.h"
#include "oracle/probes/plan/selection.h"
#include "oracle/reference/interface/accept.h"
#include "regress/repro/repro.h"

// Each is a folder that somebody has to run.
enum { MOST_MEASURING_CASES = 48 };

// The same text for every case, since each has its own inputs beside it.
static const char *case_text(const Graph *graph, Arena *arena) {
  Graph bare = *graph;
  GraphBlock *main = &bare.main;
  bare.expects.count = 0;
  main->nodes.items = arena_copy(arena, main->nodes.items, main->nodes.count, sizeof(GraphNode));
  LIST_EACH (GraphNode, node, main->nodes) {
    if (node->op != GRAPH_INPUT) continue;
    node->source = INPUT_UNBOUND;
    node->file = arena_printf(arena, "inputs/%s.npy", main->values.items[node->result].name);
  }
  return graph_text_with(&bare, NULL, arena);
}

typedef struct {
  Pack pack;
  Graph *graph;
  const Profile *profile;
  const char *text;
  bool is_whole;
  Error *err;
} Writer;

static bool write_measuring_case(void *context, const char *name, InputSet inputs, Arena *arena,
                                 const Tensor **outputs) {
  (void)outputs;
  Writer *w = context;
  Graph bound = *w->graph;
  input_set_bind(&bound, inputs, arena);
  SCOPED(Reference) *reference = w->is_whole ? reference_accept(&bound, w->profile, w->err) : NULL;
  json_t *entry = reference ? pack_add(&w->pack, name, &bound, reference, w->text, w->err) : NULL;
  if (entry) json_object_set_new(entry, "measures", json_true());
  return w->is_whole = entry;
}

// `covers` lists the outputs for which the case's resolution may stand for the graph's.
static bool write_probe(Writer *w, const ProbeSelection *selected) {
  json_t *entry = pack_add(&w->pack, probe_name(selected->probe).text, w->graph,
                           selected->reference, w->text, w->err);
  if (!entry) return false;
  json_t *covers = json_array();
  for (int i = 0; i < w->graph->main.outputs.count; i++)
    json_array_append_new(covers, json_boolean(isfinite(selected->outputs[i].median)));
  json_object_set_new(entry, "covers", covers);
  return true;
}

bool probe_pack_write(Graph *graph, const Profile *profile, const char *folder, PackCounts *counts,
                      Error *err) {
  SCOPED(Arena) arena = {0};
  SCOPED(Reference) *reference = reference_accept(graph, profile, err);
  if (!reference) return false;
  // Nobody should run cases that could not then be judged.
  LIST_EACH (const ValueId, output, graph->main.outputs)
    if (!reference_enclose(reference, *output, err)) return false;
  Writer w = {.graph = graph, profile, case_text(graph, &arena), .err = err};
  w.is_whole = pack_open(&w.pack, folder, profile, &arena, err) &&
               pack_add(&w.pack, GIVEN_INPUTS, graph, reference, w.text, err);
  json_add_text(w.pack.record, PROBE_PACK_KEY, w.text);
  SCOPED(Prober) prober = prober_new(graph, reference, profile, &arena);
  SCOPED(ProbeSelection) selection = probe_selection_start(
      &prober, graph, &(ResolutionRule){graph, reference, .limit = INFINITY}, 0);
  while (w.is_whole && probe_selection_next(&selection)) w.is_whole = write_probe(&w, &selection);
  if (w.is_whole)
    arithmetic_report_add(&(ArithmeticReport){0}, &prober, MOST_MEASURING_CASES,
                          write_measuring_case, &w);
  *counts = w.pack.counts;
  return pack_close(&w.pack, w.is_whole, err);
}

typedef struct {
  const char *folder;
  const json_t *cases;
  ReturnedCase given;
  Error *err;
} Reader;

static const json_t *entry_named(const Reader *r, const char *name) {
  JSON_EACH (entry, r->cases)
    if (json_text_is(entry, "name", name)) return entry;
  return NULL;
}

// Another release may have packed other experiments under the same name.
static bool has_inputs(const Graph *graph, const Tensor *inputs) {
  LIST_EACH (const GraphNode, node, graph->main.nodes) {
    const Tensor *wanted = &inputs[node->result];
    if (wanted->data && !(node->data.data && tensor_type_equal(&wanted->type, &node->data.type) &&
                          !memcmp(wanted->data, node->data.data, tensor_type_bytes(&wanted->type))))
      return false;
  }
  return true;
}

static bool read_measuring_case(void *context, const char *name, InputSet inputs, Arena *arena,
                                const Tensor **outputs) {
  const Reader *r = context;
  const json_t *entry = entry_named(r, name);
  SCOPED(ReturnedCase) returned = {0};
  Error err;
  if (!entry || !returned_case_open(r->folder, entry, arena, &returned, &err) ||
      strcmp(case_text(returned.graph, arena), case_text(r->given.graph, arena)) != 0 ||
      !has_inputs(returned.graph, inputs))
    return false;
  Subject files = returned_case_subject(&returned, name);
  RunResult result = {0};
  bool is_read = files.run(&(Prepared){&files, .graph = returned.graph}, (RunOptions){0}, arena,
                           &result, &err);
  *outputs = result.outputs;
  return is_read;
}

static bool judge_case(const Reader *r, const json_t *entry, const CheckOptions *options,
                       Outcome *out) {
  SCOPED(Arena) arena = {0};
  SCOPED(ReturnedCase) returned = {0};
  if (!returned_case_open(r->folder, entry, &arena, &returned, r->err)) return false;
  if (strcmp(case_text(returned.graph, &arena), case_text(r->given.graph, &arena)) != 0)
    return error_set(r->err, ERROR_INVALID, "%s is not the graph of %s", returned.path,
                     r->given.path);
  Subject files = returned_case_subject(&returned, "the kernel");
  check_graph(returned.graph, &files, options, (PriorWork){0}, out);
  if (out->verdict != VERDICT_FAIL) return true;
  ProbeId probe;
  if (probe_named(json_text_at(entry, "name"), &probe)) {
    if (out->failure.check == CHECK_VALUE) out->failure.check = CHECK_PROBE;
    snprintf(out->failure.probe, sizeof out->failure.probe, "%s", probe_name(probe).text);
    failure_explain(&out->failure, "on the probe %s: %s", out->failure.probe,
                    probe_kind_info[probe.kind].description);
  }
  failure_explain(&out->failure, "the inputs are in %s/inputs", returned.folder);
  return true;
}

// Each output takes its best case. A failure ends it, and a case that is missing is no pass.
static bool judge_cases(const Reader *r, CheckOptions options, Outcome *out, ProbeLog *log) {
  SCOPED(Arena) arena = {0};
  int count = r->given.graph->main.outputs.count;
  Resolution *best = options.outputs = ARENA_NEW(&arena, Resolution, count);
  if (!judge_case(r, entry_named(r, GIVEN_INPUTS), &options, out)) return false;
  options.outputs = ARENA_NEW(&arena, Resolution, count);
  JSON_EACH (entry, r->cases) {
    const json_t *covers = json_object_get(entry, "covers");
    if (!covers || out->verdict == VERDICT_FAIL) continue;
    Outcome outcome = {0};
    if (!judge_case(r, entry, &options, &outcome)) return false;
    ProbeId probe;
    if (verdict_has_run(outcome.verdict) && probe_named(json_text_at(entry, "name"), &probe) &&
        log->count < COUNT_OF(log->runs))
      log->runs[log->count++] =
          (ProbeRecord){probe, outcome.resolution.median, outcome.verdict == VERDICT_FAIL};
    if (!verdict_is_clean(outcome.verdict) && outcome.verdict > out->verdict) *out = outcome;
    for (int i = 0; verdict_is_clean(outcome.verdict) && i < count; i++)
      if (json_is_true(json_array_get(covers, i)) && options.outputs[i].median < best[i].median)
        best[i] = options.outputs[i];
  }
  if (!verdict_is_clean(out->verdict)) return true;
  out->resolution = (Resolution){0};
  for (int i = 0; i < count; i++) resolution_combine(&out->resolution, &best[i]);
  if (out->resolution.median <= options.resolution) out->verdict = VERDICT_PASS;
  return true;
}

static bool report_on(Reader *r, const CheckOptions *options, ProbeReport *out, Arena *arena) {
  if (!judge_cases(r, *options, &out->outcome, &out->log)) return false;
  SCOPED(Reference) *reference = reference_accept(r->given.graph, options->profile, r->err);
  if (!reference) return false;
  SCOPED(Prober) prober = prober_new(r->given.graph, reference, options->profile, arena);
  arithmetic_report_add(&out->arithmetic, &prober, MOST_MEASURING_CASES, read_measuring_case, r);
  JSON_EACH (entry, r->cases)
    out->arithmetic.runs += out->arithmetic.count && json_object_get(entry, "measures");
  if (out->outcome.verdict != VERDICT_FAIL || !out->arithmetic.freedoms) return true;
  Profile wider = *options->profile;
  wider.freedoms |= out->arithmetic.freedoms;
  CheckOptions again = *options;
  again.profile = &wider;
  Outcome outcome = {0};
  if (!judge_cases(r, again, &outcome, &(ProbeLog){0})) return false;
  out->freedoms_suffice = verdict_is_clean(outcome.verdict);
  return true;
}

bool probe_pack_judge(const char *folder, const Graph *graph, const CheckOptions *options,
                      Profile *profile, ProbeReport *out, Error *err) {
  SCOPED(Arena) arena = {0};
  *out = (ProbeReport){0};
  json_auto_t *record = pack_read(folder, profile, err);
  if (!record) return false;
  if (options->profile) *profile = *options->profile;
  CheckOptions own = *options;
  own.profile = profile;
  own.needs_values = true;
  Reader r = {folder, json_object_get(record, "cases"), .err = err};
  if (!json_object_get(record, PROBE_PACK_KEY) || !entry_named(&r, GIVEN_INPUTS))
    return error_set(err, ERROR_INVALID, "%s is not a pack of `assay probe`", folder);
  SCOPED(ReturnedCase) given = {0};
  if (!returned_case_open(folder, entry_named(&r, GIVEN_INPUTS), &arena, &given, err)) return false;
  r.given = given;
  if (graph && !json_text_is(record, PROBE_PACK_KEY, case_text(graph, &arena)))
    return error_set(err, ERROR_INVALID, "%s was packed from another graph", folder);
  return report_on(&r, &own, out, &arena);
}
