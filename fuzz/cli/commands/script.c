// assay script: a port writes a failing graph as a program that needs nothing of Assay's.
#include "regress/script/script.h"

#include <string.h>

#include "engine/graph/build.h"
#include "fuzz/cli/commands/commands.h"
#include "fuzz/cli/common/repros.h"
#include "fuzz/records/documents.h"

static bool script(Cli *cli, Repro *repro, const char *path, bool is_markdown, Error *err) {
  Outcome outcome;
  PortScript script;
  if (path && !output_spares_inputs(path, err)) return false;
  if (!repro_open(repro, &cli->arena, &outcome, err)) return false;
  if (outcome.verdict != VERDICT_FAIL) return refuse_outcome(&outcome, err);
  if (!script_write(repro, &outcome.failure, &cli->arena, &script, err)) return false;
  if (!script.output)
    fprintf(stderr, "%s: note: this port does not run its scripts\n", cli->paths.items[0]);
  const char *markdown = script_markdown(repro, &outcome.failure, &script, &cli->arena);
  const char *text = is_markdown ? markdown : script.text;
  if (path && !output_write_named(path, text, strlen(text), err)) return false;
  if (cli->json) {
    json_t *object = json_pack("{sb}", "confirmed", script.fails);
    json_add_text(object, "script", script.text);
    json_add_text(object, "markdown", markdown);
    if (script.output) json_add_text(object, "output", script.output);
    json_print(object);
  } else if (!path) {
    fputs(text, stdout);
  }
  return true;
}

Status command_script(Cli *cli) {
  const char *path = NULL;
  bool is_markdown = false;
  Flag flags[] = {
      {"markdown", NULL, "As a bug report, with the version and the output", flag_switch,
       .target = &is_markdown},
      {"out", "FILE", "Write it here, and not to standard output", flag_text, .target = &path},
      {0}};
  Repro repro;
  Status status = repro_load(cli, (Usage){.flags = flags}, true, &repro);
  if (status != STATUS_OK) return status;
  Error err;
  if (!script(cli, &repro, path, is_markdown, &err))
    status = cli_fail(cli, cli->paths.items[0], &err);
  graph_free(repro.graph);
  return status;
}
