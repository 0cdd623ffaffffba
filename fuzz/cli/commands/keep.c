// assay keep: files a finding as a regression case, with its expected values.
#include "regress/keep/keep.h"

#include <ctype.h>
#include <string.h>

#include "engine/graph/build.h"
#include "engine/os/folder.h"
#include "engine/os/path.h"
#include "fuzz/cli/commands/commands.h"
#include "fuzz/cli/common/repros.h"
#include "fuzz/records/documents.h"

typedef struct {
  const char *folder, *note;
} Filing;

static const char *case_path(Cli *cli, const Filing *filing, Error *err) {
  static const char suffix[] = ".graph";
  const char *name = cli->paths.items[1], *dot = strrchr(name, '.');
  int length = (int)(dot && strcmp(dot, suffix) == 0 ? (size_t)(dot - name) : strlen(name));
  bool is_plain = length > 0 && *name != '.' && *name != '-';
  for (int i = 0; i < length; i++) is_plain &= name[i] != '/' && !iscntrl((unsigned char)name[i]);
  const char *path = arena_printf(&cli->arena, "%s/%.*s%s", filing->folder, length, name, suffix);
  if (!is_plain)
    error_set(err, ERROR_INVALID,
              "'%s' is not a name such as remainder-of-a-ramp; --dir gives the folder", name);
  else if (path_exists(path))
    error_set(err, ERROR_INVALID, "%s exists already; choose another name", path);
  else
    return path;
  return NULL;
}

// By default, a case's note is the cause that the campaign recorded.
static const char *default_note(Cli *cli, const Graph *graph) {
  static const char *const labels[] = {"\ncause ", "\nfinding "};
  const char *comment = arena_printf(&cli->arena, "\n%s", graph->comment ? graph->comment : "");
  for (int i = 0; i < COUNT_OF(labels); i++) {
    const char *line = strstr(comment, labels[i]);
    if (!line) continue;
    line += strlen(labels[i]);
    return arena_printf(&cli->arena, "Once wrong: %.*s", (int)strcspn(line, "\n"), line);
  }
  return graph->comment && !strcasestr(comment, "option") ? graph->comment : NULL;
}

static bool keep(Cli *cli, Repro *repro, const Filing *filing, Error *err) {
  const char *path = case_path(cli, filing, err);
  Repro opened = *repro;
  Outcome outcome;
  if (!path || !repro_open(&opened, &cli->arena, &outcome, err)) return false;
  if (outcome.verdict == VERDICT_INVALID) return refuse_outcome(&outcome, err);
  if (outcome.verdict == VERDICT_FAIL && outcome.failure.check == CHECK_EXPECT)
    return error_set(err, ERROR_INVALID, "the oracle does not admit its `expect` line: %s",
                     outcome.failure.detail);
  int bare;
  const char *note = filing->note ? filing->note : default_note(cli, repro->graph);
  if (!folder_make(filing->folder, err)) return false;
  const char *text = case_text(&opened, filing->folder, note, &bare, &cli->arena, err);
  if (!text || !output_create(path, text, strlen(text), err)) return false;

  if (bare)
    fprintf(stderr, "%s: note: %d of the outputs have no `expect`: they are large or unspecified\n",
            path, bare);
  if (cli->json) {
    json_t *object = json_pack("{si ss}", "expects", repro->graph->main.outputs.count - bare,
                               "verdict", verdict_name(outcome.verdict));
    json_add_text(object, "file", path);
    json_print(object);
  } else {
    printf("kept %s; its verdict now is %s\n", path, verdict_name(outcome.verdict));
  }
  return true;
}

Status command_keep(Cli *cli) {
  Filing filing = {.folder = "regress/cases/found"};
  Flag flags[] = {
      {"dir", "DIR", "Where cases are kept (regress/cases/found)", flag_text,
       .target = &filing.folder},
      {"note", "TEXT", "The comment that opens the case", flag_text, .target = &filing.note},
      {0}};
  Usage usage = {"FINDING NAME", 2, 2, .flags = flags,
                 .notes = "Writes DIR/NAME.graph, and never over another case. The expected values "
                          "are the reference's."};
  Repro repro;
  Status status = repro_load(cli, usage, true, &repro);
  Error err;
  if (status == STATUS_OK && !keep(cli, &repro, &filing, &err))
    status = cli_fail(cli, cli->paths.items[0], &err);
  graph_free(repro.graph);
  return status;
}
