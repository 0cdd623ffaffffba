// What fuzz, nightly and report share.
#pragma once

#include "fuzz/campaign/worker.h"
#include "fuzz/cli/cli.h"
#include "fuzz/report/merge.h"

enum { MOST_SHARDS = 100000 };

bool flag_shard(Cli *cli, const Flag *flag, const char *text, Error *err); // Shard

// The command's arguments, without --json, --resume and the flags in `names`, each between spaces.
TextList arguments_without(Cli *cli, const char *names);
const char *arguments_text(Cli *cli,
                           const TextList *words); // each after a space, quoted for a shell

// Writes and prints the report, and releases it.
Status publish_report(Cli *cli, json_t *report, const char *stem);

// Runs this very command as `count` shards under Slurm, and reports on them. `more` are added to
// its arguments. `against` is an earlier report, or NULL.
Status run_on_slurm(Cli *cli, const char *folder, int count, const char *more, const char *against);
