// assay import and assay export: between ONNX models and graph files.
#include "oracle/onnx/common/onnx.h"

#include <string.h>

#include "engine/graph/build.h"
#include "engine/graph/npy.h"
#include "engine/os/folder.h"
#include "engine/os/path.h"
#include "fuzz/cli/commands/commands.h"
#include "fuzz/cli/common/load.h"
#include "fuzz/records/documents.h"
#include "regress/repro/repro.h"

enum { MOST_PRINTED_ELEMENTS = 4096 };

typedef struct {
  const char *out;
  bool assumes_no_nan;
} Request;

static bool is_large(const GraphNode *node) {
  return node->source == INPUT_DATA &&
         tensor_type_elements(&node->data.type) > MOST_PRINTED_ELEMENTS;
}

// Writes the large tensors, or only says whether that would replace no file.
static bool store_data(const Graph *graph, const char *folder, bool writes, Error *err) {
  bool is_stored = !path_exists(folder) || path_is_folder(folder);
  LIST_EACH (const GraphNode, node, graph->main.nodes) {
    if (!is_stored || !is_large(node)) continue;
    SCOPED(Arena) arena = {0};
    const char *path =
        arena_printf(&arena, "%s/%s.npy", folder, graph->main.values.items[node->result].name);
    Text npy = npy_encode(&node->data, &arena);
    is_stored = writes ? folder_make(folder, err) && output_create(path, npy.chars, npy.length, err)
                       : output_is_vacant(path, npy.chars, npy.length);
  }
  return is_stored;
}

// Another graph may read the tensors that are there, so none is ever replaced: other contents get
// another folder. Its name is written into the graph, so it keeps to plain characters.
static bool move_data_out(Cli *cli, Graph *graph, const char *out, Error *err) {
  Arena *arena = &cli->arena;
  const char *usual = arena_printf(arena, "%s_data", onnx_graph_name(basename(out), arena)), *name,
             *folder;
  int number = 1;
  do {
    name = output_numbered(usual, number++, arena);
    folder = path_from(path_folder(out, arena), name, arena);
  } while (!store_data(graph, folder, false, err));
  if (!store_data(graph, folder, true, err)) return false;
  LIST_EACH (GraphNode, node, graph->main.nodes) {
    if (!is_large(node)) continue;
    node->source = INPUT_UNBOUND;
    node->file =
        arena_printf(arena, "%s/%s.npy", name, graph->main.values.items[node->result].name);
  }
  return true;
}

static bool write_graph(Cli *cli, Graph *graph, const Request *request, Error *err) {
  LIST_EACH (const GraphNode, node, graph->main.nodes)
    if (node->source == INPUT_SEED)
      graph->comment = "A seed stands in for an input's contents, until --input binds it.\n";
  if (!output_spares_inputs(request->out, err) || !move_data_out(cli, graph, request->out, err))
    return false;
  const char *text = graph_text_with(graph, graph->comment, &cli->arena);
  return output_write_named(request->out, text, strlen(text), err);
}

static bool write_model(Cli *cli, Graph *graph, const Request *request, Error *err) {
  Text model = {.arena = &cli->arena};
  return onnx_export(graph, request->assumes_no_nan, &model, err) &&
         output_write_named(request->out, model.chars, model.length, err);
}

static json_t *names_of(const Graph *graph, GraphOp op) {
  json_t *names = json_array();
  LIST_EACH (const GraphNode, node, graph->main.nodes)
    if (node->op == op && (op != GRAPH_INPUT || node->source == INPUT_SEED))
      json_array_append_new(names, json_string(graph->main.values.items[node->result].name));
  return names;
}

static Status convert(Cli *cli, Usage usage, Request *request,
                      bool (*write)(Cli *cli, Graph *graph, const Request *request, Error *err)) {
  Settings settings = settings_default();
  BindingFlags bindings = {.is_onnx = write == write_graph};
  usage.min_paths = usage.max_paths = 1;
  usage.bindings = &bindings;
  Error err;
  if (!cli_parse(cli, &usage, &err)) return cli_fail(cli, NULL, &err);
  if (!request->out) {
    error_set(&err, ERROR_INVALID, "missing --out FILE");
    return cli_fail(cli, NULL, &err);
  }
  SCOPED(Graph) *graph = load_graph(cli, cli->paths.items[0], &bindings, &settings, &err);
  bool is_written = graph && write(cli, graph, request, &err);
  if (is_written && cli->json) {
    json_t *object =
        json_pack("{si so so}", "statements", graph->main.nodes.count, "vars",
                  names_of(graph, GRAPH_VAR), "seeded_inputs", names_of(graph, GRAPH_INPUT));
    json_add_text(object, "file", request->out);
    json_print(object);
  } else if (is_written) {
    printf("wrote %s, from %d statements\n", request->out, graph->main.nodes.count);
  }
  return is_written ? STATUS_OK : cli_fail(cli, cli->paths.items[0], &err);
}

Status command_import(Cli *cli) {
  Request request = {0};
  Flag flags[] = {{"out", "FILE", "The graph file. Large tensors go in a folder beside it",
                   flag_text, .target = &request.out},
                  {0}};
  Usage usage = {
      "MODEL.onnx", .flags = flags,
      .notes =
          "A symbolic dimension becomes a var, unless --var or the shape of an --input fixes it."};
  return convert(cli, usage, &request, write_graph);
}

Status command_export(Cli *cli) {
  Request request = {0};
  Flag flags[] = {{"out", "FILE", "The model", flag_text, .target = &request.out},
                  {"assume-no-nan", NULL,
                   "Leave out the nodes that carry a NaN through extremes and orders", flag_switch,
                   .target = &request.assumes_no_nan},
                  {0}};
  return convert(cli, (Usage){"FILE", .flags = flags}, &request, write_model);
}
