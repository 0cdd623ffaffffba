// assay nightly: a whole night's work, and one page about it.
#include "fuzz/nightly/nightly.h"

#include <inttypes.h>
#include <time.h>
#include <unistd.h>

#include "engine/os/self.h"
#include "fuzz/cli/commands/commands.h"
#include "fuzz/cli/common/campaigns.h"
#include "fuzz/cli/common/repros.h"
#include "fuzz/records/documents.h"

// In a checkout the cases are the checkout's, which may be newer than this build's.
static bool find_cases(Cli *cli, Night *night, Error *err) {
  if (!night->cases.count) {
    night->own_cases =
        access("regress/cases", F_OK) == 0 ? "regress/cases" : data_path("cases", &cli->arena, err);
    if (!night->own_cases) return false;
  }
  LIST_EACH (const Known, known, cli->known.cases)
    LIST_PUSH(&cli->arena, &night->cases, known->path);
  return true;
}

static bool flag_resolution(Cli *cli, const Flag *flag, const char *text, Error *err) {
  (void)cli;
  return resolution_parse(text, flag->target, err);
}

Status command_nightly(Cli *cli) {
  Night night = {"assay-nightly", .seconds = 8 * 3600, .seed = (uint64_t)time(NULL),
                 .shard = {0, 1}, .bad = "HEAD"};
  const char *against = NULL;
  WorkerFlags workers;
  Flag flags[] = {{"time", "T", "How long to work (8h)", flag_duration, .target = &night.seconds,
                   .roles = KEEPS_NIGHT | NOT_FOR_JOBS},
                  {"out", "DIR", "The campaigns, the corpus and the report (assay-nightly)",
                   flag_text, .target = &night.folder, .roles = OUT_FLAG},
                  {"seed", "N", "Decides the built-in engine's graphs (the time)", flag_number,
                   &night.seed, .least = 0, .most = UINT64_MAX, .roles = NOT_FOR_JOBS},
                  {"backend", "A,B", "These, and not all of Assay's own that work here", flag_text,
                   .target = &night.backends, .roles = NOT_FOR_JOBS},
                  {"engine", "A,B",
                   "Which of libfuzzer and afl join builtin (both; none for a port)", flag_text,
                   .target = &night.engines, .roles = NOT_FOR_JOBS},
                  {"cases", "PATH", "Replay these, and not regress/cases", flag_list,
                   .target = &night.cases, .roles = NOT_FOR_JOBS},
                  {"against", "PATH", "What this report holds is not new (the last one in DIR)",
                   flag_text, .target = &against, .roles = KEEPS_NIGHT | NOT_FOR_JOBS},
                  {"good", "REV", "Bisect new findings from this commit on", flag_text,
                   .target = &night.good, .roles = KEEPS_NIGHT | NOT_FOR_JOBS},
                  {"bad", "REV", "The commit under test (HEAD)", flag_text, .target = &night.bad,
                   .roles = KEEPS_NIGHT | NOT_FOR_JOBS},
                  {"resolution", setting_info[SETTING_RESOLUTION].argument,
                   setting_info[SETTING_RESOLUTION].help, flag_resolution, .target = &(double){0}},
                  {"shard", "I/N", "Be one of N machines, with seeds of its own", flag_shard,
                   .target = &night.shard},
                  {0}};
  Project project;
  GenerateOptions generate;
  Usage usage = {.flags = project_flags(cli, worker_flags(cli, flags, &workers), &project),
                 .generate = &generate,
                 .has_summary = true,
                 .notes = "Exit 1 only for findings that are new or back; else 3 when a part "
                          "broke, or checked too little."};
  Error err;
  if (!cli_parse(cli, &usage, &err) || !find_cases(cli, &night, &err) ||
      (night.good && !(project_resolve(&project, night.good, &cli->arena, &err) &&
                       project_resolve(&project, night.bad, &cli->arena, &err))))
    return cli_fail(cli, NULL, &err);
  night.identity = given_text(cli, KEEPS_NIGHT);
  night.fuzz_flags = given_words(cli, 0, NOT_FOR_JOBS);
  night.bisect_flags = given_words(cli, FOR_BISECT, 0);
  RunFolder folder;
  if (!run_folder_open(cli, night.folder, against, true, &folder, &err))
    return cli_fail(cli, NULL, &err);
  // Shards share one seed, and a night that was stopped today finds the same one again.
  if (workers.slurm)
    return run_on_slurm(cli, &folder, (int)workers.slurm,
                        arena_printf(&cli->arena, " --seed %" PRIu64, night.seed / 86400));

  night.folder = folder.path;
  night.output = folder.report.folder;
  night.interrupt = catch_interrupts();
  json_auto_t *report = night_run(&night, folder.earlier, &cli->arena, &err);
  json_decref(folder.earlier);
  if (report) json_add_text(report, "sizes", sizes_names[generate.sizes]);
  return report ? publish_report(cli, report, &folder.report) : cli_fail(cli, NULL, &err);
}
