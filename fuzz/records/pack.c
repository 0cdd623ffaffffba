#include "fuzz/records/pack.h"

#include <string.h>
#include <sys/stat.h>

#include "engine/graph/build.h"
#include "engine/graph/npy.h"
#include "engine/os/folder.h"
#include "engine/os/path.h"
#include "fuzz/records/adopt.h"
#include "oracle/tensors/output_files.h"
#include "oracle/tensors/tensor_file.h"

// Null when there is no such file. A board's clock may be anything, so times are only compared for
// equality.
static json_t *json_of_change_time(const char *path) {
  struct stat status;
  if (stat(path, &status) != 0) return NULL;
  return json_pack("[II]", (json_int_t)status.st_mtim.tv_sec, (json_int_t)status.st_mtim.tv_nsec);
}

// An archive or a memory card may have dropped the fraction of the second.
static bool is_stale(const json_t *recorded, const char *path) {
  json_auto_t *now = json_of_change_time(path);
  const json_t *fraction = json_array_get(now, 1);
  return json_equal(json_array_get(recorded, 0), json_array_get(now, 0)) &&
         (!json_integer_value(fraction) || json_equal(json_array_get(recorded, 1), fraction));
}

bool pack_open(Pack *pack, const char *folder, const Profile *profile, Arena *arena, Error *err) {
  *pack = (Pack){results_folder_open(folder, arena, err), json_new_document(PACK_FORMAT), {0}};
  json_add_text(pack->record, "profile", profile_text(profile, arena));
  json_object_set_new(pack->record, "cases", json_array());
  if (!pack->output || !output_may_write(pack->output, output_path(pack->output, PACK_FILE), err))
    return false;
  // If writing stops halfway, the earlier list must not stand for the new cases.
  output_remove(pack->output, output_path(pack->output, PACK_FILE));
  return true;
}

// What came back for an earlier pack is the user's, so it stays, and is marked instead.
static int list_outputs(const Graph *graph, const Reference *reference, const char *folder,
                        json_t *entry, Arena *arena) {
  json_t *outputs = json_object();
  json_auto_t *stale = json_object();
  for (int i = 0; i < graph->main.outputs.count; i++) {
    ValueId output = graph->main.outputs.items[i];
    const char *name = graph->main.values.items[output].name;
    TensorType type = reference_type(reference, output);
    json_add_text(outputs, name, tensor_type_text(&type).text);
    json_object_set_new(
        stale, name, json_of_change_time(arena_printf(arena, "%s/outputs/%s.npy", folder, name)));
  }
  json_object_set_new(entry, "outputs", outputs);
  if (json_object_size(stale)) json_object_set(entry, "stale", stale);
  return (int)json_object_size(stale);
}

static bool write_inputs(OutputFolder *output, const Graph *graph, Reference *reference,
                         const char *folder, Error *err) {
  output_remove(output, folder);
  if (!folder_make(folder, err)) return false;
  LIST_EACH (const GraphNode, node, graph->main.nodes) {
    if (node->op != GRAPH_INPUT) continue;
    SCOPED(Arena) arena = {0};
    const Tensor *input = reference_evaluate(reference, node->result, err);
    if (!input) return false;
    Text npy = npy_encode(input, &arena);
    const char *path =
        arena_printf(&arena, "%s/%s.npy", folder, graph->main.values.items[node->result].name);
    if (!output_write(output, path, npy.chars, npy.length, err)) return false;
  }
  return true;
}

json_t *pack_add(Pack *pack, const char *name, const Graph *graph, Reference *reference,
                 const char *text, Error *err) {
  SCOPED(Arena) arena = {0};
  const char *folder = output_path(pack->output, name);
  json_t *entry = json_pack("{ss}", "name", name);
  json_array_append_new(json_object_get(pack->record, "cases"), entry);
  pack->counts.cases++;
  pack->counts.stale += list_outputs(graph, reference, folder, entry, &arena);
  bool is_written =
      write_inputs(pack->output, graph, reference, arena_printf(&arena, "%s/inputs", folder),
                   err) &&
      folder_make(arena_printf(&arena, "%s/outputs", folder), err) &&
      output_write_text(pack->output, arena_printf(&arena, "%s/case.graph", folder), text, err);
  return is_written ? entry : NULL;
}

bool pack_close(Pack *pack, bool is_whole, Error *err) {
  is_whole =
      is_whole && json_write(pack->output, output_path(pack->output, PACK_FILE), pack->record, err);
  json_decref(pack->record);
  output_close(pack->output);
  return is_whole;
}

json_t *pack_read(const char *folder, Profile *profile, Error *err) {
  SCOPED(Arena) arena = {0};
  json_auto_t *record =
      json_read_document(arena_printf(&arena, "%s/" PACK_FILE, folder), PACK_FORMAT, err);
  return record && profile_parse(json_text_at(record, "profile"), PACK_FILE, profile, err)
             ? json_incref(record)
             : NULL;
}

bool returned_case_open(const char *root, const json_t *entry, Arena *arena, ReturnedCase *out,
                        Error *err) {
  const char *name = json_text_at(entry, "name");
  if (!path_only_descends(name))
    return error_set(err, ERROR_INVALID, PACK_FILE ": the case '%s' lies outside the pack", name);
  const char *folder = arena_printf(arena, "%s/%s", root, name);
  const char *path = arena_printf(arena, "%s/case.graph", folder);
  *out = (ReturnedCase){folder, path, json_object_get(entry, "stale"), graph_load(path, err)};
  if (!out->graph) return error_prefix(err, "%s", path);
  // It ran at the one binding that the graph states.
  LIST_EACH (GraphNode, node, out->graph->main.nodes)
    node->var.min = node->var.max = node->var.value;
  return true;
}

void release_scoped_ReturnedCase(ReturnedCase *returned) { graph_free(returned->graph); }

static bool read_files(Prepared *prepared, RunOptions options, Arena *arena, RunResult *out,
                       Error *err) {
  (void)options;
  const GraphBlock *main = &prepared->graph->main;
  const ReturnedCase *returned = prepared->subject->context;
  const char *folder = arena_printf(arena, "%s/outputs", returned->folder);
  for (int i = 0; i < main->outputs.count; i++) {
    const char *name = main->values.items[main->outputs.items[i]].name;
    const char *path = output_file_path(folder, prepared->graph, i, arena);
    if (!path_exists(path)) return error_set(err, ERROR_UNSUPPORTED, "%s has not come back", path);
    if (is_stale(json_object_get(returned->stale, name), path))
      return error_set(err, ERROR_UNSUPPORTED, "%s came back for an earlier pack", path);
  }
  *out = (RunResult){.outputs = output_files_read(folder, prepared->graph, arena, err)};
  if (!out->outputs) err->kind = ERROR_DEVICE_FAULT;
  return out->outputs;
}

Subject returned_case_subject(const ReturnedCase *returned, const char *name) {
  return (Subject){
      name, returned, 1, .runs_one_graph = true, .has_fixed_outputs = true, .run = read_files};
}
