// assay judge: puts tensors that were computed anywhere else against a graph's enclosures.
#include <inttypes.h>
#include <limits.h>

#include "engine/graph/build.h"
#include "engine/graph/npy.h"
#include "fuzz/cli/commands.h"
#include "fuzz/cli/load.h"
#include "fuzz/cli/print.h"
#include "fuzz/report/json.h"
#include "oracle/checks/compare.h"
#include "oracle/onnx/onnx.h"
#include "oracle/subjects/accept.h"

typedef struct {
  const char *name, *path;
  ValueId value;
  int64_t elements, outside;
  Failure failure; // when `failed`
  bool failed;
} Answer;

typedef struct {
  const Graph *graph;
  Reference *reference;
  LIST(Answer) answers;
  Tally tally;
  int64_t outside;
  bool failed;
} Hearing;

static void judge_tensor(Answer *answer, const Enclosed *want, Tensor got, Arena *arena) {
  const TensorType *type = enclosed_type(want);
  answer->outside = answer->elements = tensor_type_elements(type);
  answer->failed = true;
  Error err;
  if (type->dtype == DT_BF16 && got.type.dtype == DT_F32 &&
      !npy_narrow_to_bf16(&got, arena, &err)) {
    failure_start(&answer->failure, CHECK_VALUE, answer->path, "not rounded to bf16");
    failure_explain(&answer->failure, "%s: %s", answer->name, err.message);
  } else if (!tensor_type_equal(type, &got.type)) {
    compare_explain_type(&answer->failure, answer->path, answer->name, type, &got.type);
  } else {
    answer->outside = compare_count_outside(want, &got);
    answer->failed = answer->outside > 0;
    if (answer->failed)
      compare_explain(&answer->failure, CHECK_VALUE, answer->path, answer->name, want, &got);
  }
}

static bool is_answered(const Hearing *hearing, ValueId value) {
  for (int i = 0; i < hearing->answers.count; i++)
    if (hearing->answers.items[i].value == value) return true;
  return false;
}

static bool hear_answer(Cli *cli, Hearing *hearing, const char *pair, Error *err) {
  Answer answer = {0};
  if (!split_pair(cli, "--got", pair, &answer.name, &answer.path, err)) return false;
  answer.value = graph_find(&hearing->graph->main, answer.name);
  if (answer.value == NO_VALUE)
    answer.value = graph_find(&hearing->graph->main, onnx_graph_name(answer.name, &cli->arena));
  if (answer.value == NO_VALUE)
    return error_set(err, ERROR_INVALID, "--got: the graph has no value named '%s'", answer.name);
  if (is_answered(hearing, answer.value))
    return error_set(err, ERROR_INVALID, "--got: '%s' is given twice", answer.name);
  Tensor got;
  if (!npy_read(answer.path, &cli->arena, &got, err)) return false;
  const Enclosed *want = reference_enclose(hearing->reference, answer.value, err);
  if (!want) return false;
  judge_tensor(&answer, want, got, &cli->arena);
  tally_elements(&hearing->tally, want);
  hearing->outside += answer.outside;
  hearing->failed |= answer.failed;
  LIST_PUSH(&cli->arena, &hearing->answers, answer);
  return true;
}

static void print_verdict(const Cli *cli, const Hearing *hearing) {
  const GraphBlock *main = &hearing->graph->main;
  const char *verdict = verdict_name(hearing->failed ? VERDICT_FAIL : VERDICT_PASS);
  json_t *outputs = json_array(), *unjudged = json_array();
  json_t *object =
      json_pack("{ss so so}", "verdict", verdict, "outputs", outputs, "unjudged", unjudged);
  for (int i = 0; i < main->outputs.count; i++) {
    const char *name = main->values.items[main->outputs.items[i]].name;
    if (is_answered(hearing, main->outputs.items[i])) continue;
    fprintf(stderr, "%s: note: the output %s is not judged\n", cli->paths.items[0], name);
    json_array_append_new(unjudged, json_string(name));
  }
  for (int i = 0; i < hearing->answers.count; i++) {
    const Answer *answer = &hearing->answers.items[i];
    json_t *output =
        json_pack("{ss sI sI}", "name", answer->name, "elements", (json_int_t)answer->elements,
                  "outside", (json_int_t)answer->outside);
    if (answer->failed) json_add_text(output, "detail", answer->failure.detail);
    if (answer->failed && !cli->json) print_failure(cli->paths.items[0], &answer->failure, NULL);
    json_array_append_new(outputs, output);
  }
  json_add_count(object, "outside", hearing->outside);
  json_add_tally(object, &hearing->tally);
  json_object_del(object, "checks");
  if (cli->json) {
    json_print(object);
    return;
  }
  json_decref(object);
  print_decided("element", &hearing->tally.all);
  printf("%s: %" PRId64 " outside\n", verdict, hearing->outside);
}

static Status judge_graph(Cli *cli, const Graph *graph, const Settings *settings,
                          const TextList *got) {
  const char *mode = settings->compile.math == MATH_FAST ? "fast" : "strict";
  Profile profile;
  Error err;
  if (!profile_load(settings->profile ? settings->profile : mode, &profile, &err))
    return cli_fail(cli, NULL, &err);
  Hearing hearing = {.graph = graph, .reference = reference_accept(graph, &profile, &err)};
  bool heard = hearing.reference != NULL;
  for (int i = 0; heard && i < got->count; i++)
    heard = hear_answer(cli, &hearing, got->items[i], &err);
  if (heard) print_verdict(cli, &hearing);
  reference_free(hearing.reference);
  if (!heard) return cli_fail(cli, cli->paths.items[0], &err);
  return hearing.failed ? STATUS_FINDING : STATUS_OK;
}

Status command_judge(Cli *cli) {
  Settings settings = settings_default();
  BindingFlags bindings = {.needs_contents = true};
  TextList got = {0};
  Flag flags[] = {
      {"got", "NAME=FILE.npy", "A value to judge; more may follow", flag_list, .target = &got},
      {0}};
  Usage usage = {"FILE --got NAME=FILE.npy...",
                 .min_paths = 1,
                 .max_paths = INT_MAX,
                 .notes = "Math functions have a budget of 5 ULP unless --profile says otherwise.",
                 .flags = flags,
                 .settings = &settings,
                 .settings_left_out = ~(1u << SETTING_MATH | 1u << SETTING_PROFILE),
                 .bindings = &bindings};
  Error err;
  if (!cli_parse(cli, &usage, &err)) return cli_fail(cli, NULL, &err);
  if (got.count == 0) {
    error_set(&err, ERROR_INVALID, "there is nothing to judge without --got NAME=FILE.npy");
    return cli_fail(cli, NULL, &err);
  }
  for (int i = 1; i < cli->paths.count; i++) LIST_PUSH(&cli->arena, &got, cli->paths.items[i]);

  Graph *graph = load_graph(cli, cli->paths.items[0], &bindings, &settings, &err);
  if (!graph) return cli_fail(cli, cli->paths.items[0], &err);
  Status status = judge_graph(cli, graph, &settings, &got);
  graph_free(graph);
  return status;
}
