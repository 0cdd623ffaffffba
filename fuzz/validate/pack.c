// A pack has a folder for each case: case.graph, inputs/NAME.npy, and outputs/ for the board to
// fill.
#include <string.h>
#include <unistd.h>

#include "engine/graph/npy.h"
#include "engine/graph/text.h"
#include "fuzz/campaign/files.h"
#include "fuzz/validate/run.h"
#include "oracle/checks/trial.h"
#include "regress/suspect.h"

#define PACK_FORMAT "assay-pack"

static bool write_tensors(const Graph *graph, Reference *reference, const char *folder,
                          json_t *entry, Arena *arena, Error *err) {
  json_t *outputs = json_object();
  json_object_set_new(entry, "outputs", outputs);
  LIST_EACH (const ValueId, output, graph->main.outputs) {
    TensorType type = reference_type(reference, *output);
    json_add_text(outputs, graph->main.values.items[*output].name, tensor_type_text(&type).text);
  }
  if (!folder_make(arena_printf(arena, "%s/inputs", folder), err) ||
      !folder_make(arena_printf(arena, "%s/outputs", folder), err))
    return false;
  LIST_EACH (const GraphNode, node, graph->main.nodes) {
    if (node->op != GRAPH_INPUT) continue;
    const Tensor *input = reference_evaluate(reference, node->result, err);
    const char *name = graph->main.values.items[node->result].name;
    if (!input || !npy_write(arena_printf(arena, "%s/inputs/%s.npy", folder, name), input, err))
      return false;
  }
  return true;
}

static bool write_case(const Case *this, const Subject *subject, const Profile *profile,
                       const char *root, json_t *entries, Error *err) {
  Arena arena = {0};
  Outcome outcome = {0};
  Trial trial = {subject, .profile = profile, .graph = case_graph(this), .arena = &arena,
                 .outcome = &outcome};
  trial.reference = reference_accept(trial.graph, profile, err);
  bool is_written = trial.reference != NULL;
  if (is_written && check_coverage(&trial)) {
    const char *folder = arena_printf(&arena, "%s/%s", root, this->name);
    json_t *entry =
        json_pack("{ss ss* ss*}", "name", this->name, "op", this->op, "dtype", this->dtype);
    json_array_append_new(entries, entry);
    is_written = write_tensors(trial.graph, trial.reference, folder, entry, &arena, err) &&
                 file_replace(arena_printf(&arena, "%s/case.graph", folder), this->graph, err);
  }
  reference_free(trial.reference);
  graph_free(trial.graph);
  arena_free(&arena);
  return is_written;
}

bool pack_write(const Suite *suite, const Subject *subject, const Profile *profile,
                const char *folder, int *written, Error *err) {
  Arena arena = {0};
  json_t *manifest = json_new_document(PACK_FORMAT), *entries = json_array();
  json_add_text(manifest, "profile", profile_text(profile, &arena));
  json_object_set_new(manifest, "cases", entries);
  bool is_written = folder_make(folder, err);
  LIST_EACH (const Case, this, *suite)
    is_written =
        is_written && (!this->graph || write_case(this, subject, profile, folder, entries, err));
  is_written =
      is_written && json_write(arena_printf(&arena, "%s/pack.json", folder), manifest, err);
  *written = (int)json_array_size(entries);
  json_decref(manifest);
  arena_free(&arena);
  return is_written;
}

// The returned files as a subject, so that they are judged as any port is.
static bool do_nothing(Prepared *prepared, const CompileOptions *options, Error *err) {
  (void)prepared, (void)options, (void)err;
  return true;
}

static bool bind_files(Prepared *prepared, Arena *arena, Error *err) {
  (void)arena;
  Profile profile = profile_strict();
  reference_free(prepared->state);
  prepared->state = reference_accept(prepared->graph, &profile, err);
  return prepared->state != NULL;
}

static void release_files(Prepared *prepared) { reference_free(prepared->state); }

static bool read_files(Prepared *prepared, RunOptions options, Arena *arena, RunResult *out,
                       Error *err) {
  (void)options;
  const GraphBlock *main = &prepared->graph->main;
  *out = (RunResult){.outputs = ARENA_NEW(arena, Tensor, main->outputs.count)};
  for (int i = 0; i < main->outputs.count; i++) {
    ValueId value = main->outputs.items[i];
    const char *path =
        arena_printf(arena, "%s/outputs/%s.npy", (const char *)prepared->subject->context,
                     main->values.items[value].name);
    if (access(path, F_OK) != 0)
      return error_set(err, ERROR_UNSUPPORTED, "%s has not come back", path);
    if (!npy_read(path, arena, &out->outputs[i], err) ||
        !npy_take_as(&out->outputs[i], reference_type(prepared->state, value).dtype, arena, err)) {
      err->kind = ERROR_DEVICE_FAULT;
      return false;
    }
  }
  return true;
}

static bool judge_case(const json_t *entry, const char *root, const Profile *profile, json_t *cases,
                       Arena *arena, Error *err) {
  Case this = {json_text_at(entry, "name"), .op = json_string_value(json_object_get(entry, "op")),
               .dtype = json_string_value(json_object_get(entry, "dtype")),
               .settings = settings_default()};
  while (this.rung < RUNG_RANDOM &&
         strncmp(this.name, rung_names[this.rung], strcspn(this.name, "/")) != 0)
    this.rung++;
  const char *folder = arena_printf(arena, "%s/%s", root, this.name);
  const char *path = arena_printf(arena, "%s/case.graph", folder);
  Graph *graph = graph_read(path, err);
  if (!graph) return error_prefix(err, "%s", path);
  // A board ran the one binding that the graph states.
  LIST_EACH (GraphNode, node, graph->main.nodes) node->var.min = node->var.max = node->var.value;
  Subject files = {"the board",
                   folder,
                   1,
                   .prepare = do_nothing,
                   .bind = bind_files,
                   .run = read_files,
                   .release = release_files};
  Prepared prepared = {0};
  CaseResult result;
  case_examine(&this, graph, &files, profile, NULL, &prepared, &result);
  json_t *object = case_to_json(&this, &result);
  if (result.outcome.verdict == VERDICT_FAIL) json_add_text(object, "file", path);
  json_array_append_new(cases, object);
  subject_release(&prepared);
  graph_free(graph);
  return true;
}

bool pack_judge(const char *folder, const Profile *profile, json_t *cases, Error *err) {
  Arena arena = {0};
  Profile stored;
  json_t *manifest =
      json_read_document(arena_printf(&arena, "%s/pack.json", folder), PACK_FORMAT, err);
  bool is_judged =
      manifest && profile_parse(json_text_at(manifest, "profile"), "pack.json", &stored, err);
  JSON_EACH (entry, json_object_get(manifest, "cases"))
    is_judged =
        is_judged && judge_case(entry, folder, profile ? profile : &stored, cases, &arena, err);
  json_decref(manifest);
  arena_free(&arena);
  return is_judged;
}
