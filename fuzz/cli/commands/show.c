// assay show: prints the program after a stage of the compiler, or a variant of the graph.
#include <stdlib.h>
#include <string.h>

#include "engine/graph/text.h"
#include "fuzz/cli/commands/commands.h"
#include "fuzz/cli/common/load.h"
#include "fuzz/records/documents.h"
#include "oracle/reference/interface/accept.h"

typedef struct {
  const char *stage, *format, *variant;
} ShowFlags;

static const char *name_list(Cli *cli, const char *(*name_at)(int index)) {
  const char *text = name_at(0);
  for (int i = 1; name_at(i); i++) text = arena_printf(&cli->arena, "%s, %s", text, name_at(i));
  return text;
}

static const char *format_at(int index) {
  static const char *const names[] = {
      [SHOW_TEXT] = "text", [SHOW_DOT] = "dot", [SHOW_SOURCE] = "source", NULL};
  return names[index];
}

static const char *variant_at(int index) {
  return index < VARIANT_KINDS ? variant_name(index) : NULL;
}

static bool find_name(Cli *cli, const char *what, const char *(*name_at)(int index),
                      const char *name, int *index, Error *err) {
  for (*index = 0; name_at(*index); ++*index)
    if (strcmp(name, name_at(*index)) == 0) return true;
  return error_set(err, ERROR_INVALID, "unknown %s '%s'; there are %s", what, name,
                   name_list(cli, name_at));
}

static bool show_variant(Cli *cli, const Job *job, const char *name, FILE *out, Error *err) {
  int kind;
  if (!find_name(cli, "variant", variant_at, name, &kind, err)) return false;
  Profile profile = profile_strict();
  SCOPED(Reference) *reference = reference_accept(job->graph, &profile, err);
  if (!reference) return false;
  Variant variant = variant_make(kind, job->graph, reference);
  if (!variant.graph) return error_set(err, ERROR_INVALID, "this graph has no variant '%s'", name);
  graph_print(variant.graph, out);
  graph_free(variant.graph);
  return true;
}

static bool show_to(Cli *cli, const Job *job, FILE *out, Error *err) {
  const ShowFlags *flags = job->context;
  if (flags->variant && (flags->stage || strcmp(flags->format, "text") != 0))
    return error_set(err, ERROR_INVALID,
                     "--variant prints graph text, and takes no stage or format");
  if (flags->variant) return show_variant(cli, job, flags->variant, out, err);
  int format;
  const Backend *backend = job_backend(job, err);
  return backend && find_name(cli, "format", format_at, flags->format, &format, err) &&
         program_show(job->graph, backend, &job->options, flags->stage, format, out, err);
}

static bool show(Cli *cli, const Job *job, Error *err) {
  if (!cli->json) return show_to(cli, job, stdout, err);
  const ShowFlags *flags = job->context;
  char *text = NULL;
  size_t size;
  FILE *out = open_memstream(&text, &size);
  if (!out) return error_set(err, ERROR_NO_MEMORY, "out of memory");
  bool shown = show_to(cli, job, out, err);
  if (fclose(out) != 0) shown = error_set(err, ERROR_NO_MEMORY, "out of memory");
  if (shown) {
    json_t *stages = json_array();
    int count = 0;
    while (stage_name(count)) json_array_append_new(stages, json_string(stage_name(count++)));
    const char *what = flags->stage ? flags->stage : stage_name(count - 1);
    json_t *object = json_pack("{ss ss so}", flags->variant ? "variant" : "stage",
                               flags->variant ? flags->variant : what, "format", flags->format,
                               "stages", stages);
    json_add_text(object, "text", text);
    json_print(object);
  }
  free(text);
  return shown;
}

Status command_show(Cli *cli) {
  ShowFlags chosen = {.format = "text"};
  Flag flags[] = {
      {"stage", "S", "Stop after this stage, not the last", flag_text, .target = &chosen.stage},
      {"format", "F", "text (the default), dot or source", flag_text, .target = &chosen.format},
      {"variant", "V", "Print this variant, as `check` makes it", flag_text,
       .target = &chosen.variant},
      {0}};
  const char *notes = arena_printf(&cli->arena, "Stages: %s.\nVariants: %s.",
                                   name_list(cli, stage_name), name_list(cli, variant_at));
  return run_job(cli, (Usage){.flags = flags, .notes = notes}, show, &chosen);
}
