#include "fuzz/cli/common/campaigns.h"

#include <string.h>

#include "engine/os/path.h"
#include "engine/os/self.h"
#include "engine/os/shell.h"
#include "fuzz/campaign/campaign.h"
#include "fuzz/cli/common/progress.h"
#include "fuzz/cli/common/repros.h"
#include "fuzz/nightly/slurm.h"
#include "fuzz/records/adopt.h"

// Schedulers count from 0 or from 1, so shard N of N is shard 0.
bool flag_shard(Cli *cli, const Flag *flag, const char *text, Error *err) {
  char *rest = arena_printf(&cli->arena, "%s", text), *first = strsep(&rest, "/");
  uint64_t index, count;
  if (!rest) return error_set(err, ERROR_INVALID, "'%s' is not of the form I/N", text);
  if (!number_parse(rest, 1, MOST_SHARDS, &count, err) ||
      !number_parse(first, 0, count, &index, err))
    return false;
  *(Shard *)flag->target = (Shard){(int64_t)(index % count), (int64_t)count};
  return true;
}

const Flag *worker_flags(Cli *cli, const Flag *flags, WorkerFlags *out) {
  *out = (WorkerFlags){.memory = 4096, .timeout = 20};
  Flag own[] = {{"jobs", "J", "Worker processes (one a core)", flag_number, &out->jobs, 1, MAX_JOBS,
                 KEEPS_CAMPAIGN | KEEPS_NIGHT},
                {"memory", "MB", "A worker that holds more has crashed (4096)", flag_number,
                 &out->memory, 1, INT32_MAX, KEEPS_CAMPAIGN | KEEPS_NIGHT},
                {"timeout", "T", "One step that takes this long has hung (20s)", flag_duration,
                 &out->timeout, .roles = KEEPS_CAMPAIGN},
                {"slurm", "N", "Run N shards as a Slurm job array, and merge them", flag_number,
                 &out->slurm, 1, MOST_SHARDS, NOT_FOR_JOBS | NOT_FOR_SHARDS},
                {0}};
  return joined_flags(cli, flags, own);
}

TextList given_words(Cli *cli, unsigned with, unsigned without) {
  TextList words = {0};
  LIST_EACH (const GivenFlag, given, cli->given) {
    if ((given->flag->roles & (with | without)) != with) continue;
    LIST_PUSH(&cli->arena, &words, arena_printf(&cli->arena, "--%s", given->flag->name));
    LIST_PUSH(&cli->arena, &words, given->value);
  }
  return words;
}

const char *given_text(Cli *cli, unsigned without) {
  TextList words = given_words(cli, 0, without);
  const char *text = "";
  LIST_EACH (const char *const, word, words)
    text = arena_printf(&cli->arena, "%s %s", text, shell_quote(*word, &cli->arena));
  return text;
}

bool run_folder_open(Cli *cli, const char *path, const char *against, bool follows_last_report,
                     RunFolder *out, Error *err) {
  Arena *arena = &cli->arena;
  *out = (RunFolder){.path = path_as_argument(path, arena)};
  const char *stem = out->report.stem = arena_printf(arena, "%s/report", out->path);
  const char *last = arena_printf(arena, "%s.json", stem);
  if (against && !(out->earlier = report_read(against, err))) return false;
  out->report.folder = results_folder_open(out->path, arena, err);
  if (!out->report.folder || !report_may_write(&out->report, err))
    return json_decref(out->earlier), false;
  if (against || !follows_last_report || !path_exists(last)) return true;
  json_auto_t *report = json_read_record(last, REPORT_FORMAT, err);
  json_t *before = json_object_get(report, "interrupted_after");
  out->earlier = json_incref(before ? before : report);
  return report != NULL;
}

Status run_on_slurm(Cli *cli, RunFolder *folder, int count, const char *more) {
  Arena *arena = &cli->arena;

  const char *command = arena_printf(arena, "%s %s%s%s", shell_quote(self_path(arena), arena),
                                     cli->argv[0], more, given_text(cli, NOT_FOR_SHARDS));
  JobArray array = {command, cli->argv[0],      folder->path, folder->report.folder,
                    count,   catch_interrupts()};
  Error err;
  progress_say("waiting for %d Slurm tasks", count);
  json_auto_t *report =
      slurm_run(&array, arena, &err) ? report_of_plan(folder->path, folder->earlier, &err) : NULL;
  json_decref(folder->earlier);
  return report ? publish_report(cli, report, &folder->report) : cli_fail(cli, NULL, &err);
}
