// assay diff: runs two builds over a corpus, and lists the graphs for which something changed.
#include "regress/diff/diff.h"

#include <limits.h>
#include <unistd.h>

#include "engine/graph/build.h"
#include "fuzz/cli/commands/commands.h"
#include "fuzz/cli/common/load.h"
#include "fuzz/cli/common/progress.h"
#include "fuzz/cli/common/repros.h"
#include "fuzz/records/documents.h"

enum { SIDES = 2 };

typedef struct {
  Cli *cli;
  Repro common; // all but the graph, and what its file says
  uint64_t ulp;
  DiffSide sides[SIDES];
  int same, changed, uncompared;
  Status trouble; // why a graph could not be compared
  json_t *changes;
} Differ;

static void record_changes(Differ *differ, const char *path, const Difference *difference) {
  json_t *entry = json_object();
  json_add_text(entry, "file", path);
  if (!differ->cli->json) printf("%s\n", path);
  for (int i = 0; i < difference->changes.count; i++) {
    const Change *change = &difference->changes.items[i];
    json_add_text(entry, change->what, change->text);
    if (!differ->cli->json) printf("  %-9s %s\n", change->what, change->text);
  }
  json_array_append_new(differ->changes, entry);
  differ->changed++;
}

static void record_uncompared(Differ *differ, const char *path, const Error *err) {
  fflush(stdout);
  fprintf(stderr, "%s\n", cli_error_text(differ->cli, path, err));
  differ->uncompared++;
  differ->trouble = status_of_error(err);
}

static void diff_file(Differ *differ, const char *path) {
  Repro repro = differ->common;
  progress_say("%s", path);
  Error err;
  repro.graph = load_graph(differ->cli, path, &(BindingFlags){0}, &repro.settings, &err);
  if (repro.graph && repro_settle_elsewhere(differ->cli, &repro, &err)) {
    SCOPED(Arena) arena = {0};
    Difference difference;
    diff_graph(&repro, &differ->sides[0], &differ->sides[1], (double)differ->ulp, &arena,
               &difference);
    Verdict verdict = difference.after.outcome.verdict;
    if (difference.changes.count)
      record_changes(differ, path, &difference);
    else if (verdict_has_run(verdict))
      differ->same++;
    else
      record_uncompared(differ, path, &difference.after.outcome.error);
  } else {
    record_uncompared(differ, path, &err);
  }
  graph_free(repro.graph);
}

static bool gather_corpus(Cli *cli, TextList *files, Error *err) {
  static const char *const usual[] = {"corpus/graph", "regress/cases"};
  for (int i = SIDES; i < cli->paths.count; i++)
    if (!graph_files_gather(cli->paths.items[i], &cli->arena, files, err)) return false;
  for (int i = 0; cli->paths.count == SIDES && i < COUNT_OF(usual); i++)
    if (access(usual[i], F_OK) == 0 && !graph_files_gather(usual[i], &cli->arena, files, err))
      return false;
  return files->count > 0 ||
         error_set(err, ERROR_INVALID, "name the graphs or folders to compare on");
}

static Status sum_up(const Differ *differ) {
  if (differ->cli->json)
    json_print(json_pack("{si si si si sO}", "graphs",
                         differ->same + differ->changed + differ->uncompared, "same", differ->same,
                         "changed", differ->changed, "uncompared", differ->uncompared, "changes",
                         differ->changes));
  else
    printf("%d changed, %d the same, %d could not be compared\n", differ->changed, differ->same,
           differ->uncompared);
  return differ->changed ? STATUS_FINDING : differ->trouble;
}

Status command_diff(Cli *cli) {
  Differ differ = {cli, .common = {.settings = settings_default(), .timeout = 20}};
  Project project;
  Flag flags[] = {{"ulp", "N", "Values that drift by at most N ULP are the same (0)", flag_number,
                   &differ.ulp, .least = 0, .most = INT64_MAX},
                  {"timeout", "T", "One step that takes this long has hung (20s)", flag_duration,
                   .target = &differ.common.timeout},
                  {0}};
  Usage usage = {
      "A B [PATH...]",
      SIDES,
      INT_MAX,
      "A and B are each a program, a folder that holds build/assay, or a revision, which "
      "is then built. The graphs are those of corpus/graph and regress/cases unless "
      "paths name others. Exits 1 when something changed.",
      project_flags(cli, flags, &project),
      .settings = &differ.common.settings};
  Error err;
  TextList files = {0};
  bool ready = cli_parse(cli, &usage, &err) && gather_corpus(cli, &files, &err);
  project.interrupt = catch_interrupts();
  for (int i = 0; ready && i < SIDES; i++)
    ready = side_open(&differ.sides[i], cli->paths.items[i], &project, &cli->arena, &err);
  differ.changes = json_array();
  for (int i = 0; ready && i < files.count; i++) {
    diff_file(&differ, files.items[i]);
    ready = !*project.interrupt || error_set(&err, ERROR_UNAVAILABLE, "interrupted");
  }
  for (int i = 0; i < SIDES; i++) side_close(&differ.sides[i]);
  Status status = ready ? sum_up(&differ) : cli_fail(cli, NULL, &err);
  json_decref(differ.changes);
  return status;
}
