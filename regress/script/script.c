#include "regress/script/script.h"

#include <math.h>
#include <string.h>

#include "engine/base/markdown.h"
#include "engine/graph/build.h"
#include "engine/os/clock.h"
#include "oracle/reference/interface/accept.h"
#include "oracle/reference/numbers/encoding.h"

// The furthest from its enclosure, which is the easiest to see.
static bool find_wrong_element(const Graph *graph, Reference *reference, const Tensor *outputs,
                               Arena *arena, WrongElement *wrong, Error *err) {
  double furthest = -1, bound = 0;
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
      bound = element_to_double(outputs[output].type.dtype, bits) < low ? low : high;
      *wrong = (WrongElement){output, i,
                              .slack = enclosed_is_exact(want, i) ? 0 : fmin(high - low, 1e308)};
    }
  }
  if (furthest < 0)
    return error_set(err, ERROR_INVALID,
                     "the graph does not fail as it is written; reduce it first");
  const Tensor *exact =
      reference_evaluate(reference, graph->main.outputs.items[wrong->output], &(Error){0});
  if (!exact) return true;
  double right = element_to_double(exact->type.dtype, tensor_bits(exact, wrong->index));
  wrong->right = arena_printf(arena, "%.17g", right);
  // The whole width of the enclosure could reach past a value that is only just outside it.
  wrong->slack = fmin(wrong->slack, fabs(bound - right));
  return true;
}

static bool run_for_wrong_element(const Repro *repro, Arena *arena, WrongElement *wrong,
                                  Error *err) {
  Profile profile = repro_profile(repro);
  Prepared prepared = {0};
  RunResult result;
  SCOPED(Reference) *reference = reference_accept(repro->graph, &profile, err);
  bool is_found =
      reference &&
      subject_prepare(&repro->subject, repro->graph, &repro->settings.compile, &prepared, err) &&
      repro->subject.run(&prepared, (RunOptions){0}, arena, &result, err) &&
      find_wrong_element(repro->graph, reference, result.outputs, arena, wrong, err);
  subject_release(&prepared);
  return is_found;
}

// A script starts the subject afresh. One for a hang has shown it once its time is up.
static double seconds_to_run(const Repro *repro, const Failure *failure) {
  double seconds = repro->timeout + (failure->check == CHECK_HANG ? 0 : port_start_seconds());
  return repro->deadline ? fmin(seconds, fmax(repro->deadline - monotonic_seconds(), 0.1))
                         : seconds;
}

bool script_write(const Repro *repro, const Failure *failure, Arena *arena, PortScript *out,
                  Error *err) {
  if (!subject_port(&repro->subject))
    return error_set(err, ERROR_INVALID, "only a graph-level port writes scripts, and %s is none",
                     repro->subject.name);
  SCOPED(Graph) *probed = repro_probe_graph(repro, failure);
  Repro shown = *repro;
  if (probed) shown.graph = probed;
  // An error or a crash of the subject's needs no wrong element: the script meets it too.
  WrongElement wrong = {.is_error = failure->check == CHECK_VALIDITY ||
                                    failure->check == CHECK_CRASH || failure->check == CHECK_HANG};
  if (!(wrong.is_error || run_for_wrong_element(&shown, arena, &wrong, err)) ||
      !port_script(&shown.subject, shown.graph, &shown.settings.compile, &wrong,
                   seconds_to_run(repro, failure), arena, out, err))
    return false;
  out->fails |= failure->check == CHECK_HANG && out->is_timed_out;
  return !out->output || out->fails ||
         error_set(err, ERROR_UNAVAILABLE, "the script does not show the failure. %s%.800s",
                   out->is_timed_out ? "It ran out of time" : "It printed:\n", out->output);
}

const char *script_markdown(const Repro *repro, const Failure *failure, const PortScript *script,
                            Arena *arena) {
  Text text = {.arena = arena};
  text_printf(&text, "### %s\n\nWith %s, this script fails:\n\n",
              markdown_text(failure->cause, arena),
              markdown_text(subject_port(&repro->subject)->subject, arena));
  markdown_add_block(&text, script->language, script->text);
  if (script->output && *script->output) {
    text_puts(&text, "\nIts output ends with:\n\n");
    markdown_add_block(&text, "text", script->output);
  }
  return text.chars;
}
