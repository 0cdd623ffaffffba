// A whole model: its opset, its inputs with their dimensions, its nodes and its outputs.
#include <inttypes.h>
#include <string.h>

#include "engine/graph/build.h"
#include "engine/graph/npy.h"
#include "engine/os/file.h"
#include "engine/os/path.h"
#include "oracle/onnx/import/core/importer.h"

enum { LARGEST_DIMENSION = 4096, MOST_FOLDING_STEPS = 1 << 24 };

typedef struct {
  const char *name;
  Size size;
} Dimension;

typedef struct {
  Importer im;
  const void *bytes;
  size_t size;
  const Onnx__GraphProto *proto;
  LIST(Dimension) dimensions;
  NameTable defaults; // the initialisers
  ValueList inputs;
  OnnxBindings given_inputs, given_dimensions; // under the model's own names
} Model;

static const OnnxBinding *binding_for(const OnnxBindings *bindings, const char *name) {
  LIST_EACH (const OnnxBinding, binding, *bindings)
    if (strcmp(binding->name, name) == 0) return binding;
  return NULL;
}

// Gives each binding the model's own name for what it binds. That is the name itself, or else the
// one name that a graph would spell so.
static OnnxBindings resolve_bindings(Importer *im, const OnnxBindings *given, const TextList *own,
                                     const char *kind) {
  OnnxBindings resolved = {0};
  LIST_EACH (const OnnxBinding, binding, *given) {
    const char *found = NULL;
    LIST_EACH (const char *const, name, *own)
      if (strcmp(*name, binding->name) == 0) found = *name;
    bool is_exact = found != NULL;
    LIST_EACH (const char *const, name, *own) {
      if (is_exact || strcmp(onnx_graph_name(*name, &im->arena), binding->name) != 0) continue;
      REQUIRE(!found || strcmp(found, *name) == 0,
              "'%s' could mean the %s '%s' or '%s'; give one of those names", binding->name, kind,
              found, *name);
      found = *name;
    }
    REQUIRE(found, "the model has no %s named '%s'", kind, binding->name);
    REQUIRE(!binding_for(&resolved, found), "the %s '%s' is given twice", kind, found);
    LIST_PUSH(&im->arena, &resolved, (OnnxBinding){found, binding->contents, binding->size});
  }
  return resolved;
}

// NULL for an axis of a fixed size.
static const char *dimension_name(Importer *im, const Onnx__ValueInfoProto *info, int axis) {
  const Onnx__TensorShapeProto__Dimension *proto = info->type->tensor_type->shape->dim[axis];
  if (proto->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE &&
      proto->dim_value >= 0)
    return NULL;
  bool is_named = proto->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM &&
                  *proto->dim_param;
  return is_named ? proto->dim_param : arena_printf(&im->arena, "%s_%d", info->name, axis);
}

static void read_opset(Importer *im, const Onnx__ModelProto *model) {
  REQUIRE(model->graph, "this is not an ONNX model, or it is truncated: it has no graph");
  im->model = model;
  im->opset = opset_among(im, model->opset_import, model->n_opset_import, 0);
  index_functions(im);
  for (size_t i = 0; i < model->graph->n_node; i++) find_operator(im, i, model->graph->node[i]);
  im->place = NULL;
  REQUIRE(model->n_opset_import, "the model names no opset; it may be truncated");
  SUPPORT(!model->graph->n_sparse_initializer, "sparse initialisers are not supported");
}

// `seen` is its size in the input's contents, or -1 when there are none.
static Size read_dimension(Model *m, const Onnx__ValueInfoProto *info, int axis, int64_t seen) {
  Importer *im = &m->im;
  const char *name = dimension_name(im, info, axis);
  if (!name) return fixed(info->type->tensor_type->shape->dim[axis]->dim_value);
  LIST_EACH (const Dimension, known, m->dimensions)
    if (strcmp(known->name, name) == 0) return known->size;
  const OnnxBinding *given = binding_for(&m->given_dimensions, name);
  Size size = fixed(given ? given->size : seen);
  if (size.number < 0) {
    GraphNode node = graph_node_defaults(GRAPH_VAR);
    node.var.min = node.var.value = 1;
    node.var.max = LARGEST_DIMENSION;
    size = (Size){.value = emit(im, node, NULL, 0).value};
    im->facts.items[size.value].name = name;
    LIST_PUSH(&im->arena, &im->sizes, size.value);
  }
  LIST_PUSH(&im->arena, &m->dimensions, (Dimension){name, size});
  return size;
}

static DType declared_dtype(Importer *im, const Onnx__ValueInfoProto *info) {
  REQUIRE(info->name && info->type, "it has no name or no type");
  SUPPORT(info->type->value_case == ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE,
          "it is a sequence, a map or an optional, and not a tensor");
  DType dtype;
  if (!onnx_dtype(info->type->tensor_type->elem_type, &dtype, im->err)) give_up(im);
  return dtype;
}

static int default_of(const Model *m, const char *name) {
  return names_find(&m->defaults, name, (int)strlen(name));
}

static bool find_contents(Model *m, const Onnx__ValueInfoProto *info, int position, Tensor *out) {
  Importer *im = &m->im;
  Arena *arena = &im->graph->arena;
  DType dtype = declared_dtype(im, info);
  const OnnxBinding *given = binding_for(&m->given_inputs, info->name);
  const char *set = im->options->data_set;
  bool is_read = true;
  if (given) {
    *out = given->contents;
    out->data = arena_copy(arena, out->data, tensor_type_bytes(&out->type), 1);
  } else if (default_of(m, info->name) != NAME_ABSENT) {
    is_read = onnx_tensor_decode(m->proto->initializer[default_of(m, info->name)], im->folder,
                                 arena, out, im->err);
  } else if (set) {
    is_read = onnx_tensor_read(arena_printf(&im->arena, "%s/input_%d.pb", set, position), dtype,
                               arena, out, im->err);
  } else {
    REQUIRE(!im->options->needs_contents, "it has no contents; give them with --input %s=FILE.npy",
            info->name);
    return false;
  }
  if (!is_read || !npy_take_as(out, dtype, arena, im->err)) give_up(im);
  return true;
}

static Val make_input(Model *m, const Onnx__ValueInfoProto *info, const Tensor *contents) {
  Importer *im = &m->im;
  const Onnx__TensorShapeProto *shape = info->type->tensor_type->shape;
  SUPPORT(shape || contents, "it has no shape; give its contents with --input");
  SUPPORT(!shape || shape->n_dim <= MAX_RANK, "its rank is past the limit of %d", MAX_RANK);
  if (!contents) {
    GraphNode node = graph_node_defaults(GRAPH_INPUT);
    node.dtype = declared_dtype(im, info);
    node.source = INPUT_SEED;
    node.seed = fixed(m->inputs.count + 1);
    for (int axis = 0; axis < (int)shape->n_dim; axis++)
      LIST_PUSH(&im->graph->arena, &node.shape, read_dimension(m, info, axis, -1));
    return emit(im, node, NULL, 0);
  }
  if (im->options->data_set)
    return stored(im, *contents); // some of ONNX's own declare other shapes
  TypeText text = tensor_type_text(&contents->type);
  REQUIRE(!shape || (int)shape->n_dim == contents->type.rank,
          "it has rank %zu, but its contents are %s", shape->n_dim, text.text);
  for (int axis = 0; shape && axis < contents->type.rank; axis++) {
    int64_t size = read_dimension(m, info, axis, contents->type.shape[axis]).number;
    REQUIRE(size == contents->type.shape[axis],
            "its axis %d has size %" PRId64 ", but its contents are %s", axis, size, text.text);
  }
  return stored(im, *contents);
}

static void enter(Importer *im, const char *kind, const char *name) {
  im->place = arena_printf(&im->arena, "%s '%.200s'", kind, name ? name : "");
}

// Those with contents go first, since they settle dimensions that the others may share.
static void read_inputs(Model *m) {
  Importer *im = &m->im;
  bool *is_done = ARENA_NEW(&im->arena, bool, m->proto->n_input);
  for (int pass = 0, position = 0; pass < 2; pass++)
    for (size_t i = 0; i < m->proto->n_input; i++) {
      const Onnx__ValueInfoProto *info = m->proto->input[i];
      Tensor contents;
      if (is_done[i]) continue;
      enter(im, "input", info->name);
      is_done[i] = !pass && find_contents(m, info, position, &contents);
      position += default_of(m, info->name) == NAME_ABSENT;
      if (!pass && !is_done[i]) continue;
      Val x = make_input(m, info, pass ? NULL : &contents);
      name_value(im, info->name, x);
      LIST_PUSH(&im->arena, &m->inputs, x.value);
    }
}

static void read_bindings(Model *m) {
  Importer *im = &m->im;
  TextList inputs = {0}, dimensions = {0}, required = {0};
  for (size_t i = 0; i < m->proto->n_input; i++) {
    const Onnx__ValueInfoProto *info = m->proto->input[i];
    enter(im, "input", info->name);
    declared_dtype(im, info);
    LIST_PUSH(&im->arena, &inputs, info->name);
    if (default_of(m, info->name) == NAME_ABSENT)
      LIST_PUSH(&im->graph->arena, &required, arena_printf(&im->graph->arena, "%s", info->name));
    const Onnx__TensorShapeProto *shape = info->type->tensor_type->shape;
    for (int axis = 0; shape && axis < (int)shape->n_dim; axis++)
      if (dimension_name(im, info, axis))
        LIST_PUSH(&im->arena, &dimensions, dimension_name(im, info, axis));
  }
  im->place = NULL;
  if (im->options->required) *im->options->required = required;
  OnnxBindings given = im->options->inputs;
  given.items = arena_copy(&im->arena, given.items, given.count, sizeof *given.items);
  for (int i = 0; i < given.count; i++) {
    REQUIRE(given.items[i].name || i < required.count,
            "the model has %d input%s, but %d were given", required.count,
            required.count == 1 ? "" : "s", given.count);
    if (!given.items[i].name) given.items[i].name = required.items[i];
  }
  m->given_inputs = resolve_bindings(im, &given, &inputs, "input");
  m->given_dimensions = resolve_bindings(im, &im->options->dimensions, &dimensions, "dimension");
}

static void read_outputs(Model *m) {
  Importer *im = &m->im;
  ValueList outputs = {0};
  im->place = NULL;
  REQUIRE(m->proto->n_output, "the model has no output");
  for (size_t i = 0; i < m->proto->n_output; i++) {
    const char *name = m->proto->output[i]->name;
    enter(im, "output", name);
    Val x = named_value(im, name);
    bool is_taken = strcmp(im->facts.items[x.value].name, name) != 0;
    LIST_EACH (const ValueId, earlier, outputs) is_taken |= *earlier == x.value;
    if (is_taken) x = OP(CONTIGUOUS, x);
    im->facts.items[x.value].name = name;
    LIST_EACH (OnnxName, own, im->listed_names)
      if (is_taken && strcmp(own->name, name) == 0) own->value = x.value;
    LIST_PUSH(&im->arena, &outputs, x.value);
  }
  im->graph->main.outputs = outputs;
}

static bool convert(void *context, Error *err) {
  Model *m = context;
  Importer *im = &m->im;
  const Onnx__ModelProto *model =
      onnx_unpack(&onnx__model_proto__descriptor, m->bytes, m->size, &im->arena, err);
  if (!model) return false;
  if (setjmp(im->exit)) return false;
  read_opset(im, model);
  m->proto = model->graph;
  for (size_t i = 0; i < m->proto->n_initializer; i++) {
    const char *name = m->proto->initializer[i]->name;
    REQUIRE(name && default_of(m, name) == NAME_ABSENT, "an initialiser has no name of its own");
    names_add(&m->defaults, name, (int)strlen(name), (int)i, &im->arena);
  }
  read_bindings(m);
  read_inputs(m);
  for (size_t i = 0; i < m->proto->n_initializer; i++) {
    const Onnx__TensorProto *tensor = m->proto->initializer[i];
    enter(im, "initialiser", tensor->name);
    if (names_find(&im->scope.names, tensor->name, (int)strlen(tensor->name)) == NAME_ABSENT)
      name_value(im, tensor->name, decoded(im, tensor));
  }
  for (size_t i = 0; i < m->proto->n_node; i++)
    convert_node(im, find_operator(im, i, m->proto->node[i]));
  read_outputs(m);
  finish_graph(im, &m->inputs);
  fit_draws(im);
  fuse_formulas(im);
  return true;
}

Graph *onnx_import(const void *bytes, size_t size, const char *folder, const OnnxOptions *options,
                   Error *err) {
  Profile profile = profile_strict();
  Model m = {{folder, options, .graph = graph_new(), .err = err}, bytes, .size = size};
  m.im.reference = m.im.graph ? reference_new(m.im.graph, &profile) : NULL;
  if (m.im.reference) reference_limit_work(m.im.reference, MOST_FOLDING_STEPS);
  bool is_done = m.im.reference ? arena_try(convert, &m, err)
                                : error_set(err, ERROR_NO_MEMORY, "out of memory");
  reference_free(m.im.reference);
  arena_free(&m.im.arena);
  if (is_done) return m.im.graph;
  graph_free(m.im.graph);
  return NULL;
}

Graph *onnx_read(const char *path, const OnnxOptions *options, Error *err) {
  SCOPED(FileContents) file = {0};
  if (!file_read_whole(path, MAX_ONNX_BYTES, &file, err)) return NULL;
  SCOPED(Arena) arena = {0};
  return onnx_import(file.bytes, file.length, path_folder(path, &arena), options, err);
}

bool onnx_is_model_path(const char *path) {
  const char *suffix = strrchr(path, '.');
  return suffix && strcasecmp(suffix, ".onnx") == 0;
}
