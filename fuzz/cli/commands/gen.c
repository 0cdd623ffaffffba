// assay gen: writes the graphs that a campaign with the same seed and flags would check.
#include <inttypes.h>

#include "engine/graph/text.h"
#include "fuzz/campaign/plan.h"
#include "fuzz/cli/commands/commands.h"
#include "fuzz/cli/common/print.h"
#include "fuzz/cli/common/progress.h"
#include "fuzz/records/documents.h"

typedef struct {
  uint64_t seed, first, count;
  const char *folder; // NULL for standard output
} Request;

static bool write_graphs(Cli *cli, const Request *request, const Planner *planner, Error *err) {
  OutputFolder *folder = request->folder ? output_open(request->folder, &cli->arena, err) : NULL;
  if (request->folder && !folder) return false;
  json_auto_t *files = json_array();
  int64_t ops = 0, large_graphs = 0;
  bool written = true;
  for (uint64_t i = request->first; written && i < request->first + request->count; i++) {
    CampaignPlan plan = plan_of_graph(planner, request->seed, (int64_t)i);
    SCOPED(Graph) *graph = plan_generate(planner, &plan, NULL);
    ops += graph_live_ops(graph);
    large_graphs += plan.is_large;
    if (request->folder) {
      const char *name = arena_printf(&graph->arena, "%06" PRIu64 ".graph", i);
      const char *path = arena_printf(&graph->arena, "%s/%s", request->folder, name);
      progress_say("%s", path);
      written = output_write_text(folder, path, graph_text_with(graph, NULL, &graph->arena), err);
      if (cli->json) json_array_append_new(files, json_string(name));
    } else {
      graph_print(graph, stdout);
    }
  }
  if (written && cli->json) {
    json_t *object = json_pack("{sO}", "files", files);
    json_add_count(object, "graphs", request->count);
    json_add_text(object, "sizes", sizes_names[planner->generate.sizes]);
    json_add_count(object, "large_graphs", large_graphs);
    json_add_count(object, "seed", request->seed);
    json_add_ratio(object, "mean_ops", ops, request->count);
    json_print(object);
  } else if (written && request->folder) {
    printf("wrote %" PRIu64 " graph%s to %s\n", request->count, plural(request->count),
           request->folder);
  }
  return written;
}

Status command_gen(Cli *cli) {
  Request request = {.count = 1};
  Settings settings = settings_default();
  GenerateOptions generate;
  Flag flags[] = {
      {"seed", "N", "The campaign's seed (0)", flag_number, &request.seed, .least = 0,
       .most = UINT64_MAX},
      {"count", "K", "How many graphs (1)", flag_number, &request.count, .least = 1,
       .most = INT32_MAX},
      {"first", "I", "Start with the campaign's graph I (0)", flag_number, &request.first,
       .least = 0, .most = INT64_MAX / 2},
      {"out", "DIR", "Write them as DIR/NUMBER.graph", flag_text, .target = &request.folder},
      {0}};
  Usage usage = {
      .notes =
          "Without --out, the one graph goes to standard output. With --backend, these are the "
          "graphs of a campaign on that backend; without it, one mixed graph in three is large.",
      .flags = flags,
      .settings = &settings,
      .settings_left_out = ~(1u << SETTING_BACKEND | 1u << SETTING_MATH | 1u << SETTING_PROFILE),
      .generate = &generate};
  Error err;
  Planner planner;
  bool is_ready = cli_parse(cli, &usage, &err) &&
                  (request.folder || (request.count == 1 && !cli->json) ||
                   error_set(&err, ERROR_INVALID, "--count and --json need --out DIR")) &&
                  planner_init(&planner, &settings, &generate, &cli->arena, &err);
  if (is_ready && !settings.given[SETTING_BACKEND]) planner_assume_any_subject(&planner);
  return is_ready && write_graphs(cli, &request, &planner, &err) ? STATUS_OK
                                                                 : cli_fail(cli, NULL, &err);
}
