#include "oracle/subjects/exec/own_model.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "engine/graph/text.h"
#include "engine/os/file.h"
#include "engine/os/path.h"
#include "oracle/onnx/common/message.h"

typedef struct {
  const char *name; // or NULL
  bool is_fed, is_output;
} ModelTensor;

static struct {
  Arena arena;
  Text bytes;
  const char *folder;
  uint64_t fingerprint;
  int value_count;
  ModelTensor *tensors; // by ValueId; NULL when there is no model
} own;

// Contents are hashed apart from the text, since printing a model's weights would be slow.
static uint64_t fingerprint_of(const Graph *graph) {
  SCOPED(Arena) arena = {0};
  Graph bare = *graph;
  GraphBlock *main = &bare.main;
  bare.expects.count = main->outputs.count = 0;
  main->outputs_inferred = true;
  main->nodes.items = arena_copy(&arena, main->nodes.items, main->nodes.count, sizeof(GraphNode));
  uint64_t hash = 0;
  LIST_EACH (GraphNode, node, main->nodes) {
    if (node->op == GRAPH_VAR) node->var.value = node->var.min;
    if (node->op != GRAPH_INPUT || node->source != INPUT_DATA) continue;
    hash = XXH3_64bits_withSeed(node->data.data, tensor_type_bytes(&node->data.type), hash);
    node->source = INPUT_UNBOUND;
  }
  char *text = graph_to_text(&bare);
  CHECK(text, "out of memory");
  hash = XXH3_64bits_withSeed(text, strlen(text), hash);
  free(text);
  return hash;
}

static void mark_fed(const Graph *graph, const OnnxNames *names, const char *name) {
  ValueId value = onnx_find_value(graph, names, name, &(Error){0});
  if (value != NO_VALUE) own.tensors[value].is_fed = true;
}

bool own_model_remember(const char *path, const Graph *graph, const OnnxOptions *options,
                        Error *err) {
  arena_free(&own.arena);
  own.tensors = NULL;
  SCOPED(FileContents) file = {0};
  if (!file_read_whole(path, MAX_ONNX_BYTES, &file, err)) return false;
  own.bytes = (Text){.arena = &own.arena};
  text_append(&own.bytes, file.bytes, file.length);
  own.folder = path_folder(path, &own.arena);
  own.fingerprint = fingerprint_of(graph);
  own.value_count = graph->main.values.count;
  own.tensors = ARENA_NEW(&own.arena, ModelTensor, own.value_count);
  // Where a node only passes its input on, a value has several names. The first is its producer's.
  LIST_EACH (const OnnxName, listed, *options->names)
    if (listed->value != NO_VALUE && !own.tensors[listed->value].name)
      own.tensors[listed->value].name = arena_printf(&own.arena, "%s", listed->name);
  LIST_EACH (const ValueId, output, graph->main.outputs) own.tensors[*output].is_output = true;
  LIST_EACH (const char *const, name, *options->required) mark_fed(graph, options->names, *name);
  LIST_EACH (const OnnxBinding, given, options->inputs)
    mark_fed(graph, options->names, given->name);
  return true;
}

bool own_model_matches(const Graph *graph) {
  return own.tensors && graph->main.values.count == own.value_count &&
         fingerprint_of(graph) == own.fingerprint;
}

bool own_model_names(ValueId value) { return own.tensors[value].name; }

// Protobuf merges messages that follow each other, so this adds to the outputs of the model before.
static void append_output(const char *name, Text *model) {
  Onnx__ValueInfoProto info = ONNX__VALUE_INFO_PROTO__INIT, *outputs = &info;
  info.name = (char *)name;
  Onnx__GraphProto graph = ONNX__GRAPH_PROTO__INIT;
  graph.output = &outputs, graph.n_output = 1;
  Onnx__ModelProto addition = ONNX__MODEL_PROTO__INIT;
  addition.graph = &graph;
  uint8_t *bytes = ARENA_NEW(model->arena, uint8_t, onnx__model_proto__get_packed_size(&addition));
  text_append(model, (const char *)bytes, onnx__model_proto__pack(&addition, bytes));
}

bool own_model_add(const Graph *graph, json_t *header, Text *model) {
  json_auto_t *inputs = json_array(), *outputs = json_array();
  // JSON takes only UTF-8, so a name or a folder may be one that cannot be sent.
  bool can_say = true;
  LIST_EACH (const GraphNode, node, graph->main.nodes) {
    const ModelTensor *tensor = &own.tensors[node->result];
    if (node->op == GRAPH_INPUT)
      can_say &=
          !json_array_append_new(inputs, tensor->is_fed ? json_string(tensor->name) : json_null());
  }
  LIST_EACH (const ValueId, output, graph->main.outputs)
    can_say &= !json_array_append_new(outputs, json_string(own.tensors[*output].name));
  if (!can_say || json_object_set_new(header, "own_model",
                                      json_pack("{sO sO ss}", "inputs", inputs, "outputs", outputs,
                                                "folder", own.folder)))
    return false;
  text_append(model, own.bytes.chars, own.bytes.length);
  LIST_EACH (const ValueId, output, graph->main.outputs)
    if (!own.tensors[*output].is_output) append_output(own.tensors[*output].name, model);
  return true;
}
