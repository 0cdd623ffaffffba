// assay validate: takes a port up the ladder, or does the same for a board through a pack of files.
#include <inttypes.h>
#include <string.h>

#include "engine/graph/build.h"
#include "engine/os/path.h"
#include "engine/os/shell.h"
#include "fuzz/cli/commands/commands.h"
#include "fuzz/cli/common/print.h"
#include "fuzz/cli/common/progress.h"
#include "fuzz/cli/common/repros.h"
#include "fuzz/records/adopt.h"
#include "fuzz/validate/results.h"
#include "fuzz/validate/run.h"
#include "oracle/subjects/exec/port.h"
#include "oracle/subjects/plugin/plugin.h"

typedef struct {
  Settings settings;
  GenerateOptions generate;
  Validation validation;
  uint64_t seed, runs;
  unsigned rungs;
  const char *folder, *pack, *returned, *against, *suggestion;
  OutputFolder *suggestion_folder;
  Planner planner;
  Profile profile;
  Suite suite;
} Request;

static bool flag_rungs(Cli *cli, const Flag *flag, const char *text, Error *err) {
  return flag_set_bits(cli, flag, text, rung_names, RUNG_COUNT, "rung", err);
}

static void print_progress(int done, int total) { progress_say("%d of %d cases", done, total); }

static void note_ops_without_a_case(Cli *cli, const Request *r) {
  bool has_case[GRAPH_OP_COUNT] = {0};
  LIST_EACH (const Case, this, r->suite) {
    if (!this->graph || !memchr(r->generate.profile.ops, false, GRAPH_OP_COUNT)) continue;
    SCOPED(Graph) *graph = case_graph(this);
    LIST_EACH (const GraphNode, node, graph->main.nodes) has_case[node->op] = true;
  }
  note_untested_ops(cli, &r->generate, has_case);
}

static bool build_suite(Cli *cli, Request *r, Error *err) {
  if (r->pack && !r->settings.given[SETTING_BACKEND]) r->settings.backends = "ref";
  r->settings.given[SETTING_BACKEND] = true;
  if (!planner_init(&r->planner, &r->settings, &r->generate, &cli->arena, err)) return false;
  if (r->planner.subjects.count > 1)
    return error_set(err, ERROR_INVALID, "validate takes one backend, not %s",
                     r->settings.backends);
  const Subject *subject = r->validation.subject = r->planner.subjects.items;
  r->profile =
      check_profile(subject, &(CheckOptions){r->settings.compile, .profile = r->planner.profile});
  if (!r->runs) r->runs = subject_port(subject) || subject_loads_slowly(subject) ? 200 : 5000;
  SuiteOptions options = {&r->planner, &r->generate.profile, r->rungs ? r->rungs : ~0u, r->seed,
                          (int)r->runs};
  if (!suite_build(&options, &cli->arena, &r->suite, err)) return false;
  note_ops_without_a_case(cli, r);
  return true;
}

static bool write_pack(Cli *cli, Request *r, Error *err) {
  PackCounts counts;
  if (!r->runs) r->runs = 200;
  if (!build_suite(cli, r, err) ||
      !pack_write(&r->suite, r->validation.subject, &r->profile, r->pack, &counts, err))
    return false;
  print_packed(cli, r->pack, &counts, json_pack("{ss}", "sizes", sizes_names[r->generate.sizes]));
  return true;
}

// Comes after the inputs are read, and before the work, so that a refusal costs nothing.
static bool open_files(Cli *cli, Request *r, Error *err) {
  static const char *const results[] = {"validate.json", "validate.xml", "validate.html"};
  Arena *arena = &cli->arena;
  OutputFolder *output = r->validation.output = results_folder_open(r->folder, arena, err);
  for (int i = 0; output && i < COUNT_OF(results); i++)
    if (!output_may_write(output, output_path(output, results[i]), err)) return false;
  if (!output || !r->suggestion) return output != NULL;
  r->suggestion_folder = output_open(path_folder(r->suggestion, arena), arena, err);
  if (!r->suggestion_folder) return false;
  r->suggestion = output_path(r->suggestion_folder, basename(r->suggestion));
  return output_may_write(r->suggestion_folder, r->suggestion, err);
}

static bool run_cases(Cli *cli, Request *r, json_t *cases, Error *err) {
  Validation *v = &r->validation;
  if (r->returned) {
    r->profile = profile_strict();
    return (!r->settings.profile || profile_load(r->settings.profile, &r->profile, err)) &&
           open_files(cli, r, err) &&
           pack_judge(r->returned, &r->settings, r->settings.profile ? &r->profile : NULL, cases,
                      err);
  }
  if (!build_suite(cli, r, err) || !open_files(cli, r, err)) return false;
  v->suite = &r->suite;
  v->known = &cli->known;
  v->profile = r->planner.profile;
  v->identity = arena_printf(&cli->arena, "%s --sizes %s --seed %" PRIu64 " and %d cases",
                             settings_flags(&r->settings, &cli->arena),
                             sizes_names[r->generate.sizes], r->seed, r->suite.count);
  v->interrupt = catch_interrupts();
  v->progress = print_progress;
  return validation_run(v, cases, err);
}

static const char *device_of(const Subject *subject) {
  if (subject && subject_plugin(subject)) return subject_plugin(subject)->device.name;
  return subject && subject_port(subject) ? subject_port(subject)->title : "";
}

static bool write_results(Cli *cli, const Request *r, const json_t *results, Error *err) {
  Arena *arena = &cli->arena;
  OutputFolder *output = r->validation.output;
  return json_write(output, output_path(output, "validate.json"), results, err) &&
         output_write_text(
             output, output_path(output, "validate.xml"),
             junit_text(json_text_at(results, "backend"), json_object_get(results, "cases"), arena),
             err) &&
         output_write_text(output, output_path(output, "validate.html"),
                           results_page(results, arena), err) &&
         (!r->suggestion ||
          output_write_text(r->suggestion_folder, r->suggestion,
                            results_suggested_profile(results, &r->profile, arena), err));
}

static Status validate(Cli *cli, Request *r) {
  Error err;
  json_auto_t *earlier =
      r->against ? json_read_document(r->against, VALIDATION_FORMAT, &err) : NULL;
  if (r->against && !earlier) return cli_fail(cli, NULL, &err);
  json_t *cases = json_array();
  bool is_done = run_cases(cli, r, cases, &err);
  json_auto_t *results = results_new(r->returned ? r->returned : r->settings.backends,
                                     device_of(r->validation.subject), cases, r->returned, earlier);
  if (!r->returned) json_add_text(results, "sizes", sizes_names[r->generate.sizes]);
  if (!is_done || !write_results(cli, r, results, &err)) return cli_fail(cli, NULL, &err);
  Verdict verdict = verdict_named(json_text_at(results, "verdict"));
  if (cli->json) {
    json_print(json_incref(results));
  } else {
    results_print(results, cli->verbose);
    printf("%s; the report is %s/validate.html\n", verdict_name(verdict), r->folder);
  }
  return status_of_verdict(verdict);
}

Status command_validate(Cli *cli) {
  Request r = {settings_default(), .validation = {.timeout = 20, .reduce_seconds = 300},
               .folder = "assay-validate"};
  Validation *v = &r.validation;
  Flag flags[] = {
      {"out", "DIR", "Where the results go (assay-validate)", flag_text, .target = &r.folder},
      {"rungs", "A,B",
       "Only these of copies, ops, accuracy, movement, reductions, optimisations, fused, layouts, "
       "arithmetic, cases and random",
       flag_rungs, .target = &r.rungs},
      {"runs", "N", "Random graphs (5000; 200 where compiling is slow)", flag_number, &r.runs,
       .least = 1, .most = 1000000},
      {"seed", "N", "Decides the random graphs (0)", flag_number, &r.seed, .least = 0,
       .most = UINT64_MAX},
      {"timeout", "T",
       "One step that takes this long has hung (20s). It grows to 20 times the slowest case that "
       "has passed",
       flag_duration, .target = &v->timeout},
      {"reduce-time", "T", "Failures after this long are written unreduced (5m)", flag_duration,
       .target = &v->reduce_seconds},
      {"resume", NULL, "Go on with the run that was stopped in DIR", flag_switch,
       .target = &v->resumes},
      {"against", "FILE", "Compare with an earlier validate.json", flag_text, .target = &r.against},
      {"suggest-profile", "FILE", "Write a profile from what was measured", flag_text,
       .target = &r.suggestion},
      {"pack", "DIR", "Write the graphs and their inputs here, and run nothing", flag_text,
       .target = &r.pack},
      {"returned", "DIR", "Judge the outputs that have come back into a pack", flag_text,
       .target = &r.returned},
      {0}};
  Error err;
  if (!cli_parse(cli,
                 &(Usage){.flags = flags,
                          .settings = &r.settings,
                          .generate = &r.generate,
                          .has_summary = true,
                          .notes = "--ops and --dtypes narrow every rung."},
                 &err))
    return cli_fail(cli, NULL, &err);
  if (!r.pack) return validate(cli, &r);
  return write_pack(cli, &r, &err) ? STATUS_OK : cli_fail(cli, NULL, &err);
}
