// assay judge: puts tensors that were computed anywhere else against a graph's enclosures.
#include <limits.h>

#include "engine/graph/build.h"
#include "fuzz/cli/commands/commands.h"
#include "fuzz/cli/common/load.h"
#include "fuzz/cli/common/print.h"
#include "oracle/tensors/tensor_file.h"

static bool add_answer(Cli *cli, const AssayOracle *oracle, Judgement *judgement, const char *pair,
                       Error *err) {
  Answer answer = {0};
  if (!split_pair(cli, "--got", pair, &answer.name, &answer.source, err)) return false;
  answer.value = onnx_find_value(oracle->graph, &oracle->names, answer.name, err);
  if (answer.value == NO_VALUE) return error_prefix(err, "--got");
  return tensor_file_read(answer.source, &cli->arena, &answer.got, err) &&
         (judgement_add(judgement, &answer, &cli->arena, err) || error_prefix(err, "--got"));
}

static Status judge_graph(Cli *cli, AssayOracle *oracle, const Settings *settings,
                          const TextList *got) {
  const char *mode = settings->compile.math == MATH_FAST ? "fast" : "strict";
  const char *path = oracle->style.file = cli->paths.items[0];
  Error err;
  if (!profile_load(settings->profile ? settings->profile : mode, &oracle->profile, &err))
    return cli_fail(cli, NULL, &err);
  oracle->resolution = settings->resolution;
  Judgement judgement = {0};
  LIST_EACH (const char *const, pair, *got)
    if (!add_answer(cli, oracle, &judgement, *pair, &err)) return cli_fail(cli, path, &err);
  SCOPED(AssayReport) report = {0};
  if (!report_on_judgement(&report, oracle, &judgement, &err)) return cli_fail(cli, path, &err);
  LIST_EACH (const ValueId, output, judgement.unjudged)
    fprintf(stderr, "%s: note: the output %s is not judged\n", path,
            oracle->graph->main.values.items[*output].name);
  print_report(cli, &report);
  if (cli->verbose && !cli->json) print_decided("element", &judgement.outcome.tally.all);
  return status_of_verdict(report.verdict);
}

Status command_judge(Cli *cli) {
  Settings settings = settings_default();
  AssayOracle oracle = {0};
  BindingFlags bindings = {.needs_contents = true, .names = &oracle.names};
  TextList got = {0};
  Flag flags[] = {
      {"got", "NAME=FILE",
       "A value to judge, in FILE.npy, FILE.npz:KEY or FILE.safetensors:KEY; more may follow",
       flag_list, .target = &got},
      {"partial", NULL, "Pass even though some outputs are not given", flag_switch,
       .target = &oracle.is_partial},
      {0}};
  Usage usage = {"FILE --got NAME=FILE.npy...",
                 .min_paths = 1,
                 .max_paths = INT_MAX,
                 .notes = "Math functions have a budget of 5 ULP unless --profile says otherwise.",
                 .flags = flags,
                 .settings = &settings,
                 .settings_left_out =
                     ~(1u << SETTING_MATH | 1u << SETTING_PROFILE | 1u << SETTING_RESOLUTION),
                 .bindings = &bindings,
                 .has_summary = true};
  Error err;
  if (!cli_parse(cli, &usage, &err)) return cli_fail(cli, NULL, &err);
  if (got.count == 0) {
    error_set(&err, ERROR_INVALID, "there is nothing to judge without --got NAME=FILE.npy");
    return cli_fail(cli, NULL, &err);
  }
  for (int i = 1; i < cli->paths.count; i++) LIST_PUSH(&cli->arena, &got, cli->paths.items[i]);

  SCOPED(Graph) *graph = load_graph(cli, cli->paths.items[0], &bindings, &settings, &err);
  if (!graph) return cli_fail(cli, cli->paths.items[0], &err);
  oracle.graph = graph;
  return judge_graph(cli, &oracle, &settings, &got);
}
