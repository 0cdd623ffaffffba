// Subgraphs and the model's own functions. Each use is inlined, with a scope of its own.
#include <inttypes.h>
#include <string.h>

#include "oracle/onnx/import/core/importer.h"

enum { NEWEST_OPSET = 29, MOST_DEPTH = 64, MOST_INLINED = 1 << 20 };
// Field numbers from onnx.proto, which the installed schema may be too old to have.
enum { NODE_OVERLOAD = 8, FUNCTION_DEFAULTS = 11, FUNCTION_OVERLOAD = 13 };

struct Call {
  const Onnx__FunctionProto *function;
  const Call *caller;
  NameTable omitted;                             // the optional inputs that it was not given
  NameTable by_name;                             // positions in `attributes`
  LIST(const Onnx__AttributeProto *) attributes; // the caller's, and then the defaults
};

static int find(const NameTable *table, const char *name) {
  return name ? names_find(table, name, (int)strlen(name)) : NAME_ABSENT;
}

static void add_once(Importer *im, NameTable *table, const char *name, int number) {
  if (name && find(table, name) == NAME_ABSENT)
    names_add(table, name, (int)strlen(name), number, &im->arena);
}

static bool is_default_domain(const char *domain) {
  return !domain || !*domain || strcmp(domain, "ai.onnx") == 0;
}

int64_t opset_among(Importer *im, Onnx__OperatorSetIdProto *const *imports, size_t count,
                    int64_t usual) {
  int64_t opset = usual;
  for (size_t i = 0; i < count; i++)
    if (is_default_domain(imports[i]->domain)) opset = imports[i]->version;
  SUPPORT(opset <= NEWEST_OPSET, "opset %" PRId64 " is not supported; the newest is %d", opset,
          NEWEST_OPSET);
  return opset;
}

static const char *overload_of(Importer *im, const ProtobufCMessage *message, uint32_t tag) {
  const ProtobufCFieldDescriptor *known =
      protobuf_c_message_descriptor_get_field(message->descriptor, tag);
  const char *text = known ? *(char *const *)((const char *)message + known->offset) : NULL;
  ProtobufCBinaryData bytes;
  for (unsigned next = 0; onnx_newer_field(message, tag, &next, &bytes);)
    text = arena_printf(&im->arena, "%.*s", (int)bytes.len, bytes.data);
  return text ? text : "";
}

// The lengths keep apart names that would otherwise join to the same text.
static const char *function_key(Importer *im, const char *domain, const char *name,
                                const char *overload) {
  if (is_default_domain(domain)) domain = "";
  if (!name) name = "";
  return arena_printf(&im->arena, "%zu %zu %s%s%s", strlen(domain), strlen(name), domain, name,
                      overload);
}

void index_functions(Importer *im) {
  for (size_t i = 0; i < im->model->n_functions; i++) {
    const Onnx__FunctionProto *function = im->model->functions[i];
    REQUIRE(function->name, "a function has no name");
    const char *key = function_key(im, function->domain, function->name,
                                   overload_of(im, &function->base, FUNCTION_OVERLOAD));
    REQUIRE(find(&im->functions, key) == NAME_ABSENT, "the function %s is defined twice",
            function->name);
    add_once(im, &im->functions, key, (int)i);
  }
}

static const Onnx__FunctionProto *function_of(Importer *im, const Onnx__NodeProto *node) {
  if (!im->model->n_functions) return NULL;
  int position = find(&im->functions, function_key(im, node->domain, node->op_type,
                                                   overload_of(im, &node->base, NODE_OVERLOAD)));
  return position == NAME_ABSENT ? NULL : im->model->functions[position];
}

static size_t bytes_in_use(const Importer *im) { return im->arena.total + im->graph->arena.total; }

// A few nested calls or loops can stand for billions of nodes. Each body, and each node, name and
// attribute in it, counts as one step.
static void charge(Importer *im, size_t steps) {
  im->inlined += (int64_t)steps;
  SUPPORT(im->inlined <= MOST_INLINED,
          "inlining its functions and loops takes more than the limit of %d steps", MOST_INLINED);
  // Each inlining copies the body's tensors and names, which the file holds only once.
  size_t bytes = im->inlined_bytes + (im->depth ? bytes_in_use(im) - im->bytes_at_entry : 0);
  SUPPORT(bytes <= MAX_ONNX_BYTES,
          "inlining its functions and loops takes more than the limit of 2 GiB");
}

// The node as this call sees it: without the inputs that were omitted, and with each reference to
// an attribute replaced by its value, or dropped if it has none.
static const Onnx__NodeProto *specialised(Importer *im, const Onnx__NodeProto *node) {
  if (!im->call) return node;
  Onnx__NodeProto *copy = arena_copy(&im->arena, node, 1, sizeof *node);
  copy->input = ARENA_NEW(&im->arena, char *, node->n_input);
  for (size_t i = 0; i < node->n_input; i++)
    copy->input[i] = find(&im->call->omitted, node->input[i]) == NAME_ABSENT
                         ? node->input[i]
                         : arena_alloc(&im->arena, 1, 1);
  copy->attribute = ARENA_NEW(&im->arena, Onnx__AttributeProto *, node->n_attribute);
  copy->n_attribute = 0;
  for (size_t i = 0; i < node->n_attribute; i++) {
    Onnx__AttributeProto *own = node->attribute[i];
    if (own->ref_attr_name && *own->ref_attr_name) {
      int position = find(&im->call->by_name, own->ref_attr_name);
      if (position == NAME_ABSENT) continue;
      own = arena_copy(&im->arena, im->call->attributes.items[position], 1, sizeof *own);
      SUPPORT(!own->g, "a graph as the attribute of a function is not supported");
      own->name = node->attribute[i]->name;
    }
    copy->attribute[copy->n_attribute++] = own;
  }
  return copy;
}

// `before` receives the importer as it was, for `leave_body`.
static void enter_body(Importer *im, Importer *before, bool sees_outer_names) {
  SUPPORT(im->depth < MOST_DEPTH, "functions and subgraphs nest deeper than the limit of %d",
          MOST_DEPTH);
  *before = *im;
  if (!im->depth++) im->outer_place = im->place, im->bytes_at_entry = bytes_in_use(im);
  im->scope = (Scope){
      .outer = sees_outer_names ? arena_copy(&im->arena, &before->scope, 1, sizeof(Scope)) : NULL};
}

static void leave_body(Importer *im, const Importer *before) {
  if (!--im->depth) im->inlined_bytes += bytes_in_use(im) - im->bytes_at_entry;
  im->scope = before->scope;
  im->call = before->call;
  im->opset = before->opset;
  im->place = before->place;
  im->node = before->node;
  im->attributes_read = before->attributes_read;
  im->inputs_read = before->inputs_read;
  im->widened = before->widened;
}

static void convert_body(Importer *im, Onnx__NodeProto *const *nodes, size_t count) {
  const char *place = im->place;
  for (size_t i = 0; i < count; i++) {
    charge(im, 1 + nodes[i]->n_input + nodes[i]->n_output + nodes[i]->n_attribute);
    convert_node(im, find_operator(im, i, specialised(im, nodes[i])));
  }
  im->place = place;
}

ValList inline_subgraph(Importer *im, const Onnx__GraphProto *graph, ValList arguments) {
  REQUIRE(graph, "its subgraph is missing");
  REQUIRE(graph->n_input == (size_t)arguments.count, "its subgraph has %zu inputs, and not %d",
          graph->n_input, arguments.count);
  SUPPORT(!graph->n_sparse_initializer, "sparse initialisers are not supported");
  charge(im, 1 + graph->n_input + graph->n_initializer + graph->n_output);
  Importer before;
  enter_body(im, &before, true);
  for (int i = 0; i < arguments.count; i++)
    name_value(im, graph->input[i]->name, arguments.items[i]);
  for (size_t i = 0; i < graph->n_initializer; i++)
    name_value(im, graph->initializer[i]->name, decoded(im, graph->initializer[i]));
  convert_body(im, graph->node, graph->n_node);
  ValList results = {0};
  for (size_t i = 0; i < graph->n_output; i++)
    LIST_PUSH(&im->arena, &results, named_value(im, graph->output[i]->name));
  leave_body(im, &before);
  return results;
}

static void bind_attribute(Importer *im, Call *call, const Onnx__AttributeProto *value) {
  add_once(im, &call->by_name, value->name, call->attributes.count);
  LIST_PUSH(&im->arena, &call->attributes, value);
}

// An attribute that the function does not declare is left unread, and so is refused.
static void bind_attributes(Importer *im, Call *call) {
  const Onnx__FunctionProto *function = call->function;
  NameTable declared = {0};
  for (size_t i = 0; i < im->node->n_attribute; i++)
    bind_attribute(im, call, im->node->attribute[i]);
  for (size_t i = 0; i < function->n_attribute; i++)
    add_once(im, &declared, function->attribute[i], 0);
  int given = call->attributes.count;
  const ProtobufCFieldDescriptor *known =
      protobuf_c_message_descriptor_get_field(function->base.descriptor, FUNCTION_DEFAULTS);
  const char *base = (const char *)function;
  for (size_t i = 0; known && i < *(const size_t *)(base + known->quantifier_offset); i++)
    bind_attribute(im, call, (*(Onnx__AttributeProto * *const *)(base + known->offset))[i]);
  ProtobufCBinaryData bytes;
  for (unsigned next = 0; onnx_newer_field(&function->base, FUNCTION_DEFAULTS, &next, &bytes);) {
    const Onnx__AttributeProto *usual =
        onnx_unpack(&onnx__attribute_proto__descriptor, bytes.data, bytes.len, &im->arena, im->err);
    if (!usual) give_up(im);
    bind_attribute(im, call, usual);
  }
  for (int i = given; i < call->attributes.count; i++)
    add_once(im, &declared, call->attributes.items[i]->name, 0);
  for (int i = 0; i < given; i++)
    im->attributes_read[i] = find(&declared, call->attributes.items[i]->name) != NAME_ABSENT;
}

static Val call_function(Importer *im) {
  const Onnx__FunctionProto *function = function_of(im, im->node);
  for (const Call *open = im->call; open; open = open->caller)
    REQUIRE(open->function != function, "the function %s is recursive", function->name);
  REQUIRE(im->node->n_input <= function->n_input && im->node->n_output <= function->n_output &&
              function->n_output,
          "the function has %zu inputs and %zu outputs", function->n_input, function->n_output);
  charge(im, 1 + function->n_input + function->n_output + function->n_attribute +
                 function->base.n_unknown_fields + function->n_opset_import);
  Call *call =
      arena_copy(&im->arena, &(Call){.function = function, .caller = im->call}, 1, sizeof(Call));
  bind_attributes(im, call);
  Val *arguments = ARENA_NEW(&im->arena, Val, function->n_input),
      *results = ARENA_NEW(&im->arena, Val, function->n_output);
  for (int i = 0; i < (int)function->n_input; i++)
    if (has_input(im, i))
      arguments[i] = input(im, i);
    else
      add_once(im, &call->omitted, function->input[i], 0);

  Importer before;
  enter_body(im, &before, false);
  im->call = call;
  im->opset = opset_among(im, function->opset_import, function->n_opset_import, im->opset);
  for (int i = 0; i < (int)function->n_input; i++)
    if (has_input(im, i)) name_value(im, function->input[i], arguments[i]);
  convert_body(im, function->node, function->n_node);
  for (size_t i = 0; i < function->n_output; i++) results[i] = named_value(im, function->output[i]);
  leave_body(im, &before);
  for (int i = 1; i < (int)function->n_output; i++) output(im, i, results[i]);
  return results[0];
}

const Operator *find_function(Importer *im, const Onnx__NodeProto *node) {
  static const Operator call = {"a function", .convert = call_function};
  return function_of(im, node) ? &call : NULL;
}
