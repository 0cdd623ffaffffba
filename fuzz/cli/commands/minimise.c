// assay minimise: shrinks a corpus to few inputs that reach all that it reached.
#include "fuzz/minimise/minimise.h"

#include <inttypes.h>
#include <string.h>

#include "fuzz/campaign/guided.h"
#include "fuzz/cli/commands/commands.h"
#include "fuzz/cli/common/repros.h"
#include "fuzz/records/documents.h"

static bool find_programs(Cli *cli, const char *targets, TextList *programs, Error *err) {
  for (char *rest = arena_printf(&cli->arena, "%s", targets), *name; (name = strsep(&rest, ","));) {
    GuidedEngine engine;
    if (!guided_find("libfuzzer", name, &cli->arena, &engine, err)) return false;
    LIST_PUSH(&cli->arena, programs, engine.program);
  }
  LIST_PUSH(&cli->arena, programs, NULL);
  return true;
}

static void print_result(const Cli *cli, const char *folder, const MinimiseResult *result) {
  if (cli->json) {
    json_t *object = json_object();
    json_add_count(object, "before", result->before);
    json_add_count(object, "after", result->after);
    json_add_count(object, "bytes", result->bytes);
    json_add_count(object, "failing", result->failing);
    json_print(object);
    return;
  }
  printf("%s had %" PRId64 " input%s, and has %" PRId64 " in %" PRId64 " bytes\n", folder,
         result->before, plural(result->before), result->after, result->bytes);
  if (result->failing)
    printf("a target failed on %" PRId64 " input%s, left in place\n", result->failing,
           plural(result->failing));
}

Status command_minimise(Cli *cli) {
  MinimiseOptions options = {.timeout = 60};
  const char *targets = "graph";
  Flag flags[] = {{"target", "A,B", "The targets whose coverage must stay (graph)", flag_text,
                   .target = &targets},
                  {"base", "DIR", "Count the inputs of DIR as kept already", flag_text,
                   .target = &options.base},
                  {"edges", NULL, "Ignore how often an edge ran, which keeps far fewer inputs",
                   flag_switch, .target = &options.ignores_counts},
                  {"ignore-findings", NULL, "Treat an input that fails a check like any other",
                   flag_switch, .target = &options.ignores_findings},
                  {"timeout", "T", "An input that takes this long has hung (60s)", flag_duration,
                   .target = &options.timeout},
                  {0}};
  Usage usage = {"CORPUS [FOLDER...]", 1, INT32_MAX, .flags = flags,
                 .notes =
                     "Chooses among the inputs of all the folders, and changes only CORPUS. "
                     "Only a file that is named by the SHA-1 of its contents is ever removed."};
  Error err;
  TextList programs = {0};
  if (!cli_parse(cli, &usage, &err) || !find_programs(cli, targets, &programs, &err))
    return cli_fail(cli, NULL, &err);
  LIST_PUSH(&cli->arena, &cli->paths, NULL);
  options.programs = programs.items;
  options.folder = cli->paths.items[0];
  options.sources = cli->paths.items + 1;
  options.interrupt = catch_interrupts();
  MinimiseResult result;
  if (!corpus_minimise(&options, &result, &err)) return cli_fail(cli, NULL, &err);
  print_result(cli, options.folder, &result);
  return result.failing ? STATUS_FINDING : STATUS_OK;
}
