// assay expect: files the findings of a night or a campaign as expected failures.
#include <string.h>

#include "engine/graph/build.h"
#include "engine/graph/text.h"
#include "engine/os/folder.h"
#include "fuzz/cli/commands/commands.h"
#include "fuzz/report/merge.h"
#include "oracle/checks/stored_options.h"
#include "oracle/records/words.h"
#include "regress/repro/repro.h"

// Its opening comment has the options that it needs, and gains the pattern of each of its graphs.
static const char *case_of(const json_t *finding, Arena *arena, Error *err) {
  const char *file = json_text_at(finding, "file");
  SCOPED(Graph) *graph = graph_read(file, err);
  if (!graph) return error_prefix(err, "%s", file), NULL;
  Text comment = {.arena = arena};
  JSON_EACH (pattern, json_object_get(finding, "patterns"))
    if (json_is_string(pattern) && !strchr(json_string_value(pattern), '\n'))
      text_printf(&comment, "avoid %s\n", json_string_value(pattern));
  text_puts(&comment, graph->comment ? comment_anchored(graph, arena) : "");
  return graph_text_with(graph, comment.chars, arena);
}

// NULL on an error. A case that is there already is left as it is.
static const char *file_case(const json_t *finding, const char *folder, Arena *arena, Error *err) {
  const char *text = case_of(finding, arena, err);
  if (!text || !folder_make(folder, err)) return NULL;
  const char *plain = arena_printf(arena, "%s/%s", folder, basename(json_text_at(finding, "file")));
  const char *path = plain;
  for (int number = 2; !output_is_vacant(path, text, strlen(text)); number++)
    path = output_numbered(plain, number, arena);
  return output_create(path, text, strlen(text), err) ? path : NULL;
}

// The pattern of a graph that is not reduced would steer round the wrong thing.
static bool is_traced(const json_t *finding) { return json_object_get(finding, "ops"); }

Status command_expect(Cli *cli) {
  const char *folder = "known";
  Flag flags[] = {
      {"dir", "DIR", "The list of expected failures (known)", flag_text, .target = &folder}, {0}};
  Usage usage = {"DIR", 1, 1, .flags = flags,
                 .notes = "Give that list to --known. A finding that was not traced to a cause is "
                          "left out, and makes the exit code 3."};
  Error err;
  if (!cli_parse(cli, &usage, &err)) return cli_fail(cli, NULL, &err);
  json_auto_t *report = report_new(&cli->paths, NULL, &err);
  if (!report) return cli_fail(cli, NULL, &err);
  json_auto_t *result = json_pack("{s[] s[]}", "files", "untraced");
  JSON_EACH (finding, json_object_get(report, "finding_list")) {
    if (json_object_get(finding, "expected")) continue;
    const char *path = is_traced(finding) ? file_case(finding, folder, &cli->arena, &err)
                                          : json_text_at(finding, "file");
    if (!path) return cli_fail(cli, NULL, &err);
    json_append_text(json_object_get(result, is_traced(finding) ? "files" : "untraced"), path);
    if (!cli->json)
      printf(is_traced(finding) ? "%s\n" : "left out, since it has no cause: %s\n", path);
  }
  size_t count = json_array_size(json_object_get(result, "files"));
  if (cli->json)
    json_print(json_incref(result));
  else
    printf("%zu expected failure%s for --known %s\n", count, plural((int64_t)count), folder);
  return json_array_size(json_object_get(result, "untraced")) ? STATUS_UNAVAILABLE : STATUS_OK;
}
