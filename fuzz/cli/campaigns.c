#include "fuzz/cli/campaigns.h"

#include <string.h>
#include <unistd.h>

#include "fuzz/campaign/files.h"
#include "fuzz/campaign/outside.h"
#include "fuzz/cli/suspects.h"
#include "fuzz/nightly/slurm.h"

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

TextList arguments_without(Cli *cli, const char *names) {
  TextList words = {0};
  for (int i = 1; i < cli->argc; i++) {
    const char *word = cli->argv[i];
    if (!strcmp(word, "--json") || !strcmp(word, "--resume") || !strcmp(word, "--")) continue;
    int length = (int)strcspn(word, "=");
    const char *value =
        word[length] ? word + length + 1 : cli->argv[++i]; // every other flag has one
    if (strstr(names, arena_printf(&cli->arena, " %.*s ", length - 2, word + 2))) continue;
    LIST_PUSH(&cli->arena, &words, arena_printf(&cli->arena, "%.*s", length, word));
    LIST_PUSH(&cli->arena, &words, value);
  }
  return words;
}

const char *arguments_text(Cli *cli, const TextList *words) {
  const char *text = "";
  LIST_EACH (const char *const, word, *words)
    text = arena_printf(&cli->arena, "%s %s", text, shell_quote(*word, &cli->arena));
  return text;
}

Status run_on_slurm(Cli *cli, const char *folder, int count, const char *more,
                    const char *against) {
  Arena *arena = &cli->arena;
  TextList words = arguments_without(cli, " out slurm ");
  const char *command = arena_printf(arena, "%s %s%s%s", shell_quote(own_program(arena), arena),
                                     cli->argv[0], more, arguments_text(cli, &words));
  Error err;
  json_t *earlier = against ? report_read(against, &err) : NULL;
  bool has_run =
      (earlier || !against) &&
      slurm_run(&(JobArray){command, cli->argv[0], folder, count, catch_interrupts()}, arena, &err);
  json_t *report = has_run ? report_of_plan(folder, earlier, &err) : NULL;
  json_decref(earlier);
  return report ? publish_report(cli, report, arena_printf(arena, "%s/report", folder))
                : cli_fail(cli, NULL, &err);
}
