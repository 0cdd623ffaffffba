// assay probe: runs a graph on inputs that make its enclosures sharp, and says what arithmetic it
// saw.
#include <math.h>

#include "engine/graph/build.h"
#include "engine/os/path.h"
#include "engine/os/shell.h"
#include "fuzz/cli/commands/commands.h"
#include "fuzz/cli/common/load.h"
#include "fuzz/cli/common/print.h"
#include "fuzz/cli/common/progress.h"
#include "fuzz/probe/pack.h"
#include "fuzz/records/arithmetic.h"

typedef struct {
  Settings settings;
  BindingFlags bindings;
  double timeout;
  const char *path, *pack, *returned;
  Graph *graph;
  CheckOptions options;
  Profile profile;
} Request;

// The flag for a built-in profile that is just this; or NULL.
static const char *built_in_name(const Profile *profile, unsigned freedoms) {
  static const char *const names[] = {"tf32", "a100", "h100"};
  for (int i = 0; i < COUNT_OF(names); i++) {
    Profile named;
    if (profile_load(names[i], &named, &(Error){0}) &&
        named.freedoms == (profile->freedoms | freedoms))
      return names[i];
  }
  return NULL;
}

// NULL when the profile already allows all that was seen.
static const char *advice_of(const Request *r, const ProbeReport *report, Arena *arena) {
  const ArithmeticReport *seen = &report->arithmetic;
  if (seen->is_beyond) return "no profile allows this arithmetic";
  if (!seen->freedoms) return NULL;
  Text text = {.arena = arena};
  text_puts(&text, "this arithmetic needs a profile with `freedoms");
  for (unsigned left = seen->freedoms; left; left &= left - 1)
    text_printf(&text, " +%s", freedom_name(left & -left));
  text_puts(&text, "`");
  const char *name = built_in_name(&r->profile, seen->freedoms);
  if (name) text_printf(&text, ", such as --profile %s", name);
  if (report->outcome.verdict == VERDICT_FAIL && !report->freedoms_suffice)
    text_puts(&text, "; but it fails under that too");
  return text.chars;
}

static const char *repeat_command(Cli *cli, const Request *r) {
  Arena *arena = &cli->arena;
  Text text = {.arena = arena};
  text_puts(&text, "assay probe");
  if (r->path) text_printf(&text, " %s", shell_quote(path_as_argument(r->path, arena), arena));
  if (r->returned) text_printf(&text, " --returned %s", shell_quote(r->returned, arena));
  text_printf(&text, "%s%s", settings_flags(&r->settings, arena),
              binding_flags_text(cli, &r->bindings));
  return text.chars;
}

static json_t *json_of_report(Cli *cli, const Request *r, const ProbeReport *report) {
  const Outcome *outcome = &report->outcome;
  const ArithmeticReport *seen = &report->arithmetic;
  json_t *probes = json_array(), *sums = json_array(), *failures = json_array();
  for (int i = 0; i < report->log.count; i++) {
    const ProbeRecord *run = &report->log.runs[i];
    json_t *probe =
        json_pack("{ss ss sb}", "name", probe_name(run->probe).text, "description",
                  probe_kind_info[run->probe.kind].description, "failed", run->has_failed);
    json_add_real(probe, "resolution", run->resolution);
    json_array_append_new(probes, probe);
  }
  for (int i = 0; i < seen->count; i++)
    json_array_append_new(sums, json_of_arithmetic(&seen->sums[i]));
  if (outcome->verdict == VERDICT_FAIL) {
    json_array_append_new(failures, json_object());
    json_add_failure(json_array_get(failures, 0), &outcome->failure, repeat_command(cli, r));
  }
  const char *message =
      outcome->verdict == VERDICT_PASS ? resolution_text(&outcome->resolution, &cli->arena)
      : outcome->verdict == VERDICT_FAIL
          ? arena_printf(&cli->arena, "%s on %s", outcome->failure.cause, outcome->failure.backend)
          : outcome->error.message;
  int runs = verdict_has_run(outcome->verdict) + report->log.count + report->log.alone +
             seen->runs + (int)outcome->tally.restarts;
  json_t *object =
      json_pack("{ss si so so si so ss* so}", "verdict", verdict_name(outcome->verdict), "runs",
                runs, "probes", probes, "arithmetic", sums, "unmeasured", seen->unmeasured,
                "freedoms", json_of_freedoms(seen->freedoms), "advice",
                advice_of(r, report, &cli->arena), "failures", failures);
  json_add_text(object, "message", message);
  json_add_resolution(object, outcome->tally.all.elements ? &outcome->resolution
                                                          : &(Resolution){.median = INFINITY});
  return object;
}

static void print_report(Cli *cli, const Request *r, const ProbeReport *report,
                         const json_t *object) {
  printf("%s: %s\n", json_text_at(object, "verdict"), json_text_at(object, "message"));
  if (report->outcome.verdict == VERDICT_FAIL)
    print_failure(r->path ? r->path : r->returned, &report->outcome.failure,
                  repeat_command(cli, r));
  for (int i = 0; cli->verbose && i < report->log.count; i++) {
    const ProbeRecord *run = &report->log.runs[i];
    printf("%-12s %-8s %s\n", probe_name(run->probe).text,
           run->has_failed ? "FAIL" : percent_text(run->resolution).text,
           probe_kind_info[run->probe.kind].description);
  }
  JSON_EACH (sum, json_object_get(object, "arithmetic")) print_arithmetic(sum);
  int unmeasured = report->arithmetic.unmeasured;
  if (unmeasured)
    printf("the arithmetic of %d sum%s could not be measured\n", unmeasured, plural(unmeasured));
  if (json_object_get(object, "advice")) puts(json_text_at(object, "advice"));
}

static Status finish(Cli *cli, const Request *r, const ProbeReport *report) {
  const Outcome *outcome = &report->outcome;
  if (outcome->verdict == VERDICT_INVALID) return cli_fail(cli, r->path, &outcome->error);
  json_auto_t *object = json_of_report(cli, r, report);
  if (cli->json)
    json_print(json_incref(object));
  else
    print_report(cli, r, report, object);
  return status_of_verdict(outcome->verdict);
}

static Status write_pack(Cli *cli, Request *r) {
  PackCounts counts;
  Error err;
  r->profile = r->options.profile                      ? *r->options.profile
               : r->settings.compile.math == MATH_FAST ? profile_fast()
                                                       : profile_strict();
  if (!probe_pack_write(r->graph, &r->profile, r->pack, &counts, &err))
    return cli_fail(cli, r->path, &err);
  print_packed(cli, r->pack, &counts, json_object());
  return STATUS_OK;
}

// A graph that is only there to be probed need not say what its floats are.
static void seed_unbound_floats(Graph *graph) {
  LIST_EACH (GraphNode, node, graph->main.nodes)
    if (node->op == GRAPH_INPUT && node->source == INPUT_UNBOUND && is_float(node->dtype)) {
      node->source = INPUT_SEED;
      node->seed.number = node->result + 1;
    }
}

static Status probe(Cli *cli, Request *r) {
  Error err;
  ProbeReport *report = ARENA_NEW(&cli->arena, ProbeReport, 1);
  if (!settings_check_options(&r->settings, &cli->arena, &r->options, &err))
    return cli_fail(cli, NULL, &err);
  if (r->graph) seed_unbound_floats(r->graph);
  if (r->pack) return write_pack(cli, r);
  if (r->returned)
    return probe_pack_judge(r->returned, r->graph, &r->options, &r->profile, report, &err)
               ? finish(cli, r, report)
               : cli_fail(cli, NULL, &err);
  Subject subject;
  if (!find_one_subject(cli, &r->settings, &subject, &err)) return cli_fail(cli, NULL, &err);
  r->profile = check_profile(&subject, &r->options);
  progress_say("%s on %s", r->path, subject.name);
  probe_report_isolated(r->graph, &subject, &r->options, r->timeout, report);
  return finish(cli, r, report);
}

static bool check_request(const Request *r, Error *err) {
  if (r->pack && r->returned)
    return error_set(err, ERROR_INVALID, "--pack and --returned are two steps; give one at a time");
  if ((r->pack || r->returned) && r->settings.given[SETTING_BACKEND])
    return error_set(err, ERROR_INVALID, "a pack runs elsewhere, so it takes no --backend");
  return r->path || r->returned ||
         error_set(err, ERROR_INVALID, "there is no graph to probe; see --help");
}

Status command_probe(Cli *cli) {
  Request r = {settings_default(), .timeout = 120};
  r.settings.backends = "cpu";
  Flag flags[] = {{"pack", "DIR", "Write the sets of inputs here, for a kernel that runs elsewhere",
                   flag_text, .target = &r.pack},
                  {"returned", "DIR", "Judge the outputs that have come back into such a pack",
                   flag_text, .target = &r.returned},
                  {"timeout", "T",
                   "A step that takes this much longer than its work accounts for has hung (2m)",
                   flag_duration, .target = &r.timeout},
                  {0}};
  Usage usage = {"FILE",
                 .max_paths = 1,
                 .notes = "The default is --backend cpu. With --returned, FILE may be left out.",
                 .flags = flags,
                 .settings = &r.settings,
                 .settings_left_out = 1u << SETTING_PROBES,
                 .bindings = &r.bindings,
                 .has_summary = true};
  Error err;
  if (!cli_parse(cli, &usage, &err)) return cli_fail(cli, NULL, &err);
  r.path = cli->paths.count ? cli->paths.items[0] : NULL;
  if (!check_request(&r, &err)) return cli_fail(cli, NULL, &err);
  SCOPED(Graph) *graph = r.path ? load_graph(cli, r.path, &r.bindings, &r.settings, &err) : NULL;
  if (r.path && !graph) return cli_fail(cli, r.path, &err);
  r.graph = graph;
  r.settings.given[SETTING_PROBES] = false;
  if (r.returned) r.settings.given[SETTING_BACKEND] = false;
  return probe(cli, &r);
}
