// A whole graph as a model, at the sizes that its vars have now.
#include <string.h>

#include "engine/graph/build.h"
#include "oracle/onnx/common/dtype.h"
#include "oracle/onnx/export/exporter.h"

// A model has the oldest opset from this one on that has its operators and dtypes. Runtimes apply
// many of their optimisations only to opsets that they know well.
enum { OLDEST_OPSET = 18 };

typedef LIST(Onnx__ValueInfoProto *) Declarations;

typedef struct {
  Exporter ex;
  const Graph *original;
  Graph *seeded; // a copy in which every input has contents, so that it can be typed
  Declarations inputs, outputs;
  Text *out;
} Model;

static void declare(Exporter *ex, Declarations *list, char *name, TensorType type) {
  struct {
    Onnx__ValueInfoProto info;
    Onnx__TypeProto type;
    Onnx__TypeProto__Tensor tensor;
    Onnx__TensorShapeProto shape;
    Onnx__TensorShapeProto__Dimension sizes[MAX_RANK], *axes[MAX_RANK];
  } *d = arena_alloc(&ex->arena, 1, sizeof *d);
  onnx__value_info_proto__init(&d->info);
  onnx__type_proto__init(d->info.type = &d->type);
  onnx__type_proto__tensor__init(d->type.tensor_type = &d->tensor);
  onnx__tensor_shape_proto__init(d->tensor.shape = &d->shape);
  d->info.name = name;
  d->type.value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
  d->tensor.has_elem_type = true;
  d->tensor.elem_type = onnx_type_of(type.dtype);
  d->shape.n_dim = type.rank;
  d->shape.dim = d->axes;
  for (int axis = 0; axis < type.rank; axis++) {
    onnx__tensor_shape_proto__dimension__init(d->axes[axis] = &d->sizes[axis]);
    d->sizes[axis].value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
    d->sizes[axis].dim_value = type.shape[axis];
  }
  LIST_PUSH(&ex->arena, list, &d->info);
}

// Inlining keeps the inputs, in their order.
static const GraphNode *next_original_input(const Model *m, int *cursor) {
  while (m->original->main.nodes.items[*cursor].op != GRAPH_INPUT) ++*cursor;
  return &m->original->main.nodes.items[(*cursor)++];
}

static bool export_input(Model *m, const GraphNode *original, Error *err) {
  Exporter *ex = &m->ex;
  OnnxValue *wire = &ex->wires[ex->node->result];
  *wire = (OnnxValue){
      arena_printf(&ex->arena, "%s", m->original->main.values.items[original->result].name),
      ex->result.dtype};
  declare(ex, &m->inputs, wire->name, ex->result);
  if (original->source == INPUT_UNBOUND) return true;
  const Tensor *contents = reference_evaluate(ex->plain.reference, ex->node->result, err);
  if (!contents) return false;
  add_tensor(ex, contents);
  ex->initialisers.items[ex->initialisers.count - 1]->name = wire->name;
  return true;
}

static OnnxValue export_statement(Exporter *ex) {
  const GraphNode *node = ex->node;
  GraphOp op = node->op;
  DType dtype = ex->result.dtype;
  if (op == GRAPH_CONST) return add_full(ex, add_scalar(ex, dtype, node->value));
  if (op == GRAPH_VAR) return add_number(ex, dtype, node->var.value);
  if (op == GRAPH_ARANGE) return add_ramp(ex, ex->result.shape[0]);
  switch (op) {
  case ANY_OF(ELEMENTWISE_OPS): return export_elementwise(ex);
  case ANY_OF(CONVERSION_OPS): return export_conversion(ex);
  case ANY_OF(LAYER_OPS): return export_layer(ex);
  case ANY_OF(REDUCTION_OPS):
  case ANY_OF(SCAN_OPS):
  case ANY_OF(ORDER_OPS):
  case ANY_OF(WINDOW_OPS):
  case GRAPH_MATMUL: return export_reduction(ex);
  case ANY_OF(MOVEMENT_OPS):
  case ANY_OF(JOIN_OPS):
  case ANY_OF(INDEXING_OPS):
  case ANY_OF(IDENTITY_OPS): return export_movement(ex);
  case GRAPH_ASSIGN: ex->refusal = "its models do not write to their inputs"; break;
  case GRAPH_GRAD: ex->refusal = "it has no table of adjoints"; break;
  case ANY_OF(RANDOM_OPS):
  case GRAPH_MULTINOMIAL: ex->refusal = "it does not fix a random generator"; break;
  case ANY_OF(SOURCE_OPS):
  case GRAPH_CALL: UNREACHABLE("%s is gone by now", graph_op_info[op].name);
  }
  return (OnnxValue){.dtype = dtype};
}

static void rename_everywhere(Exporter *ex, const char *old, char *name) {
  LIST_EACH (Onnx__NodeProto *, node, ex->nodes) {
    for (size_t i = 0; i < (*node)->n_input; i++)
      if ((*node)->input[i] == old) (*node)->input[i] = name;
    for (size_t i = 0; i < (*node)->n_output; i++)
      if ((*node)->output[i] == old) (*node)->output[i] = name;
  }
  for (ValueId value = 0; value < ex->plain.graph->main.values.count; value++)
    if (ex->wires[value].name == old) ex->wires[value].name = name;
}

static void export_outputs(Model *m) {
  Exporter *ex = &m->ex;
  const GraphBlock *main = &ex->plain.graph->main, *original = &m->original->main;
  for (int i = 0; i < main->outputs.count; i++) {
    OnnxValue wire = ex->wires[main->outputs.items[i]];
    char *name =
        arena_printf(&ex->arena, "%s", original->values.items[original->outputs.items[i]].name);
    bool is_nameless_result = false;
    LIST_EACH (Onnx__NodeProto *, node, ex->nodes)
      is_nameless_result |= (*node)->output[0] == wire.name && strchr(wire.name, '/');
    if (strcmp(wire.name, name) != 0)
      rename_everywhere(ex, is_nameless_result ? wire.name : NODE("Identity", wire).name, name);
    declare(ex, &m->outputs, name, reference_type(ex->plain.reference, main->outputs.items[i]));
  }
}

// The first in which every operator that we use on the dtype takes it.
static int opset_for(DType dtype) {
  if (dtype == DT_F8E8M0) return 24;
  if (dtype == DT_F4E2M1) return 23;
  return dtype == DT_BF16 ? 22 : dtype_is_storage(dtype) ? 21 : OLDEST_OPSET;
}

// That of the release of ONNX which brought the opset.
static int ir_version_for(int opset) {
  return opset <= 22 ? 10 : opset == 23 ? 11 : opset == 24 ? 12 : opset <= 27 ? 13 : 14;
}

static bool pack(Model *m, Error *err) {
  Onnx__GraphProto graph = ONNX__GRAPH_PROTO__INIT;
  graph.name = "assay";
  graph.node = m->ex.nodes.items, graph.n_node = m->ex.nodes.count;
  graph.initializer = m->ex.initialisers.items, graph.n_initializer = m->ex.initialisers.count;
  graph.input = m->inputs.items, graph.n_input = m->inputs.count;
  graph.output = m->outputs.items, graph.n_output = m->outputs.count;
  Onnx__OperatorSetIdProto opset = ONNX__OPERATOR_SET_ID_PROTO__INIT, *opsets = &opset;
  opset.domain = "";
  opset.has_version = true, opset.version = m->ex.opset;
  Onnx__ModelProto model = ONNX__MODEL_PROTO__INIT;
  model.has_ir_version = true, model.ir_version = ir_version_for(m->ex.opset);
  model.opset_import = &opsets, model.n_opset_import = 1;
  model.producer_name = "assay";
  model.graph = &graph;
  size_t size = onnx__model_proto__get_packed_size(&model);
  if (size >= MAX_ONNX_BYTES)
    return error_set(err, ERROR_UNSUPPORTED, "an ONNX file holds less than 2 GiB");
  uint8_t *bytes = ARENA_NEW(&m->ex.arena, uint8_t, size);
  text_append(m->out, (const char *)bytes, onnx__model_proto__pack(&model, bytes));
  return true;
}

static bool convert(void *context, Error *err) {
  Model *m = context;
  Exporter *ex = &m->ex;
  LIST_EACH (GraphNode, node, m->seeded->main.nodes)
    if (node->op == GRAPH_INPUT && node->source == INPUT_UNBOUND) node->source = INPUT_SEED;
  if (!plain_graph_new(m->seeded, &ex->plain, err)) return false;
  const GraphBlock *main = &ex->plain.graph->main;
  ex->wires = ARENA_NEW(&ex->arena, OnnxValue, main->values.count);
  int cursor = 0;
  LIST_EACH (const GraphNode, node, main->nodes) {
    ex->node = node;
    ex->result = reference_type(ex->plain.reference, node->result);
    need_opset(ex, opset_for(ex->result.dtype));
    if (node->op != GRAPH_INPUT)
      ex->wires[node->result] = add_cast(ex, export_statement(ex), ex->result.dtype);
    else if (!export_input(m, next_original_input(m, &cursor), err))
      return false;
    if (!ex->refusal) continue;
    error_set(err, ERROR_UNSUPPORTED, "ONNX cannot say the %s that makes %s, of %s: %s",
              graph_op_info[node->op].name, main->values.items[node->result].name,
              dtype_info[ex->result.dtype].name, ex->refusal);
    err->pos = node->pos;
    return false;
  }
  export_outputs(m);
  return pack(m, err);
}

bool onnx_export(const Graph *graph, bool assumes_no_nan, Text *out, Error *err) {
  Model m = {{.assumes_no_nan = assumes_no_nan, .opset = OLDEST_OPSET},
             graph,
             graph_clone(graph),
             .out = out};
  bool is_done =
      m.seeded ? arena_try(convert, &m, err) : error_set(err, ERROR_NO_MEMORY, "out of memory");
  plain_graph_free(&m.ex.plain);
  graph_free(m.seeded);
  arena_free(&m.ex.arena);
  return is_done;
}
