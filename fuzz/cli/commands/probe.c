// assay probe: runs a graph on inputs that make its enclosures sharp, and says what arithmetic it
// saw.
#include "engine/graph/build.h"
#include "engine/os/path.h"
#include "engine/os/shell.h"
#include "fuzz/cli/commands/commands.h"
#include "fuzz/cli/common/load.h"
#include "fuzz/cli/common/print.h"
#include "fuzz/cli/common/progress.h"
#include "fuzz/probe/pack.h"

typedef struct {
  Settings settings;
  BindingFlags bindings;
  double timeout;
  const char *path, *pack, *returned;
  Graph *graph;
  CheckOptions options;
  Profile profile;
} Request;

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

static Status finish(Cli *cli, const Request *r, const ProbeReport *report) {
  const Outcome *outcome = &report->outcome;
  if (outcome->verdict == VERDICT_INVALID) return cli_fail(cli, r->path, &outcome->error);
  AssayOracle oracle = {r->graph, .profile = r->profile,
                        .style = {r->path ? r->path : r->returned, .repeat = repeat_command(cli, r),
                                  .is_verbose = cli->verbose}};
  SCOPED(AssayReport) told = {0};
  report_on_probes(&told, &oracle, report);
  print_report(cli, &told);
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

static Status probe(Cli *cli, Request *r) {
  Error err;
  ProbeReport *report = ARENA_NEW(&cli->arena, ProbeReport, 1);
  if (!settings_check_options(&r->settings, &cli->arena, &r->options, &err))
    return cli_fail(cli, NULL, &err);
  if (r->graph) graph_seed_unbound_floats(r->graph);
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
