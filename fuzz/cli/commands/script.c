// assay script: a port writes a failing graph as a program that needs nothing of Assay's.
#include <math.h>
#include <string.h>

#include "engine/graph/build.h"
#include "fuzz/cli/commands/commands.h"
#include "fuzz/cli/common/repros.h"
#include "fuzz/records/json.h"
#include "oracle/reference/interface/accept.h"
#include "oracle/subjects/exec/port.h"

typedef struct {
  int output;
  int64_t index;
  double slack;
} WrongElement;

// The furthest from its enclosure, which is the easiest to see.
static bool find_wrong_element(const Graph *graph, Reference *reference, const Tensor *outputs,
                               WrongElement *wrong, Error *err) {
  double furthest = -1;
  for (int output = 0; output < graph->main.outputs.count; output++) {
    const Enclosed *want = reference_enclose(reference, graph->main.outputs.items[output], err);
    if (!want) return false;
    if (!tensor_type_equal(enclosed_type(want), &outputs[output].type)) {
      *wrong = (WrongElement){.output = output};
      return true;
    }
    for (int64_t i = 0; i < tensor_type_elements(enclosed_type(want)); i++) {
      uint64_t bits = tensor_bits(&outputs[output], i);
      double distance = enclosed_distance(want, i, bits), low = 0, high = 0;
      if (enclosed_admits(want, i, bits) || distance <= furthest) continue;
      furthest = distance;
      enclosed_bounds(want, i, &low, &high);
      *wrong = (WrongElement){output, i, enclosed_is_exact(want, i) ? 0 : fmin(high - low, 1e308)};
    }
  }
  return furthest >= 0 ||
         error_set(err, ERROR_INVALID, "the graph does not fail as it is written; reduce it first");
}

// An error or a crash of the subject's needs no wrong element: the script meets it too.
static const char *write_script(Cli *cli, const Repro *repro, const Failure *failure, Error *err) {
  const CompileOptions *options = &repro->settings.compile;
  Profile profile = repro_profile(repro);
  WrongElement wrong = {0};
  bool is_found = failure->check == CHECK_VALIDITY || failure->check == CHECK_CRASH ||
                  failure->check == CHECK_HANG;
  Prepared prepared = {0};
  SCOPED(Reference) *reference = is_found ? NULL : reference_accept(repro->graph, &profile, err);
  RunResult result;
  if (reference)
    is_found = subject_prepare(&repro->subject, repro->graph, options, &prepared, err) &&
               repro->subject.run(&prepared, (RunOptions){0}, &cli->arena, &result, err) &&
               find_wrong_element(repro->graph, reference, result.outputs, &wrong, err);
  subject_release(&prepared);
  return is_found ? port_script(&repro->subject, repro->graph, options, wrong.output, wrong.index,
                                wrong.slack, &cli->arena, err)
                  : NULL;
}

static bool script(Cli *cli, Repro *repro, const char *path, Error *err) {
  Outcome outcome;
  if (path && !output_spares_inputs(path, err)) return false;
  if (!repro_open(repro, &cli->arena, &outcome, err)) return false;
  if (outcome.verdict != VERDICT_FAIL) return refuse_outcome(&outcome, err);
  if (!subject_port(&repro->subject))
    return error_set(err, ERROR_INVALID, "only a graph-level port writes scripts, and %s is none",
                     repro->subject.name);
  SCOPED(Graph) *probed = repro_probe_graph(repro, &outcome.failure);
  Repro shown = *repro;
  if (probed) shown.graph = probed;
  const char *text = write_script(cli, &shown, &outcome.failure, err);
  if (!text || (path && !output_write_named(path, text, strlen(text), err))) return false;
  if (cli->json) {
    json_t *object = json_object();
    json_add_text(object, "script", text);
    json_print(object);
  } else if (!path) {
    fputs(text, stdout);
  }
  return true;
}

Status command_script(Cli *cli) {
  const char *path = NULL;
  Flag flags[] = {
      {"out", "FILE", "Write it here, and not to standard output", flag_text, .target = &path},
      {0}};
  Repro repro;
  Status status = repro_load(cli, (Usage){.flags = flags}, true, &repro);
  if (status != STATUS_OK) return status;
  Error err;
  if (!script(cli, &repro, path, &err)) status = cli_fail(cli, cli->paths.items[0], &err);
  graph_free(repro.graph);
  return status;
}
