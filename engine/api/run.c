// Setting a program's vars and inputs, running it, and reading what it gave.
#include <string.h>

#include "engine/api/program.h"
#include "engine/lower/trace/inputs.h"

static const GraphNode *input_at(const AssayProgram *p, int position) {
  return graph_producer(&p->graph->main, p->inputs.items[position]);
}

void runner_set(AssayProgram *p, int position, const void *elements, size_t count) {
  Contents *contents = &p->contents[position];
  size_t size = dtype_bytes(input_at(p, position)->dtype);
  if (contents->data && contents->count == count) {
    if (count) memcpy(contents->data, elements, count * size);
    return;
  }
  Contents fresh = {.count = count}; // one allocation, so a failure leaves nothing behind
  fresh.data = arena_copy(&fresh.arena, elements, count, size);
  arena_free(&contents->arena);
  *contents = fresh;
}

static bool input_tensor(AssayProgram *p, int position, Tensor *out, Error *err) {
  const GraphNode *node = input_at(p, position);
  const Contents *contents = &p->contents[position];
  const char *name = graph_var_name(p->graph, node->result);
  TensorType type = program_value_type(p->program, &(Bindings){.vars = p->vars}, node->result);
  if (!contents->data && node->source == INPUT_UNBOUND)
    return error_set(err, ERROR_INVALID, "input '%s' is not set", name);
  if (!contents->data) return input_contents(node, &type, &p->scratch, out, err);
  *out = (Tensor){.type = type, .data = contents->data};
  return contents->count == (size_t)tensor_type_elements(&type) ||
         error_set(err, ERROR_INVALID, "input '%s' is %s, but holds %zu elements", name,
                   tensor_type_text(&type).text, contents->count);
}

static bool check_vars(const AssayProgram *p, Error *err) {
  return vars_check(p->graph, &p->program->tensors, p->vars, err);
}

static Bindings no_inputs_yet(AssayProgram *p) {
  return (Bindings){p->vars, ARENA_NEW(&p->scratch, Tensor, p->graph->main.values.count)};
}

bool runner_bindings(AssayProgram *p, Bindings *out, Error *err) {
  if (!check_vars(p, err)) return false;
  *out = no_inputs_yet(p);
  for (int i = 0; i < p->inputs.count; i++)
    if (!input_tensor(p, i, &out->inputs[p->inputs.items[i]], err)) return false;
  return true;
}

// A named value and the caller's memory for it.
typedef struct {
  AssayProgram *p;
  const char *name;
  AssayDType dtype;
  void *elements;
  size_t count;
  int64_t number;
} Transfer;

static bool set_var(void *context, Error *err) {
  const Transfer *t = context;
  if (!api_require(t->name, "the name", err) ||
      !graph_bind_var(t->p->graph, t->name, t->number, err))
    return false;
  t->p->vars[names_find(&t->p->names, t->name, (int)strlen(t->name))] = t->number;
  return true;
}

AssayStatus assay_set_var(AssayProgram *p, const char *name, int64_t value) {
  return runner_step(p, set_var, &(Transfer){p, name, .number = value});
}

static bool check_transfer(const Transfer *t, DType own, Error *err) {
  DType given;
  if (!api_dtype(t->dtype, GRAPH_DTYPES, &given, err)) return false;
  if (given != own)
    return error_set(err, ERROR_INVALID, "'%s' is %s, not %s", t->name, dtype_name(own),
                     dtype_name(given));
  if (t->count > MAX_STORED_ELEMENTS)
    return error_set(err, ERROR_INVALID, "%zu elements are past the limit", t->count);
  return !t->count || api_require(t->elements, "the memory for the elements", err);
}

// A bool, and a value of four bits, leave the rest of their byte clear.
static bool check_spare_bits(const char *name, DType dtype, const uint8_t *bytes, size_t count,
                             Error *err) {
  for (size_t i = 0; dtype == DT_BOOL && i < count; i++)
    if (bytes[i] > 1)
      return error_set(err, ERROR_INVALID, "element %zu of '%s' is %d, but a bool is 0 or 1", i,
                       name, bytes[i]);
  for (size_t i = 0; dtype_info[dtype].storage_bits == 4 && i < count; i++)
    if (bytes[i] >> 4)
      return error_set(err, ERROR_INVALID,
                       "element %zu of '%s' is 0x%x, but %s fills only the low four bits of a byte",
                       i, name, bytes[i], dtype_name(dtype));
  return true;
}

static bool set_input(void *context, Error *err) {
  const Transfer *t = context;
  int position;
  if (!runner_find_input(t->p, t->name, &position, err)) return false;
  DType dtype = input_at(t->p, position)->dtype;
  if (!check_transfer(t, dtype, err) ||
      !check_spare_bits(t->name, dtype, t->elements, t->count, err))
    return false;
  runner_set(t->p, position, t->elements, t->count);
  return true;
}

AssayStatus assay_set_input(AssayProgram *p, const char *name, AssayDType dtype,
                            const void *elements, size_t count) {
  return runner_step(p, set_input, &(Transfer){p, name, dtype, (void *)elements, count, 0});
}

static const Tensor *find_tensor(AssayProgram *p, const char *name, Error *err) {
  ValueId value;
  if (!runner_find(p, name, &value, err)) return NULL;
  int input = position_in(&p->inputs, value), output = position_in(&p->graph->main.outputs, value);
  if (input >= 0) {
    Tensor *tensor = ARENA_NEW(&p->scratch, Tensor, 1);
    return check_vars(p, err) && input_tensor(p, input, tensor, err) ? tensor : NULL;
  }
  if (output >= 0 && p->latest_outputs) return &p->latest_outputs[output];
  if (output >= 0)
    error_set(err, ERROR_INVALID, "the program has not run yet");
  else
    error_set(err, ERROR_INVALID, "'%s' is neither an input nor an output", name);
  return NULL;
}

static void copy_out(void *to, const Tensor *tensor) {
  if (tensor_type_bytes(&tensor->type)) memcpy(to, tensor->data, tensor_type_bytes(&tensor->type));
}

static bool get(void *context, Error *err) {
  const Transfer *t = context;
  const Tensor *tensor = find_tensor(t->p, t->name, err);
  if (!tensor || !check_transfer(t, tensor->type.dtype, err)) return false;
  if (t->count != (size_t)tensor_type_elements(&tensor->type))
    return error_set(err, ERROR_INVALID, "'%s' is %s, which is not %zu elements", t->name,
                     tensor_type_text(&tensor->type).text, t->count);
  copy_out(t->elements, tensor);
  return true;
}

AssayStatus assay_get(AssayProgram *p, const char *name, AssayDType dtype, void *elements,
                      size_t count) {
  return runner_step(p, get, &(Transfer){p, name, dtype, elements, count, 0});
}

static bool is_changed(const Tensor *before, const Tensor *after) {
  size_t bytes = tensor_type_bytes(&before->type);
  return bytes && memcmp(before->data, after->data, bytes) != 0;
}

// The run's memory becomes the program's latest. Neither this nor what follows it can fail.
static void keep_outputs(AssayProgram *p, const RunResult *result) {
  arena_free(&p->latest_arena);
  p->latest_arena = p->scratch;
  p->scratch = (Arena){0};
  p->latest_outputs = result->outputs;
}

static bool run(void *context, Error *err) {
  AssayProgram *p = context;
  Bindings bindings;
  RunResult result;
  if (!runner_bindings(p, &bindings, err) ||
      !program_run(p->program, &bindings, (RunOptions){0}, &p->scratch, &result, err))
    return false;
  // First the old contents, which may allocate, so that a failure leaves no input half updated.
  const Tensor *const versions[] = {bindings.inputs, result.inputs};
  for (int version = 0; version < COUNT_OF(versions); version++) {
    for (int i = 0; i < p->inputs.count; i++) {
      ValueId value = p->inputs.items[i];
      const Tensor *tensor = &versions[version][value];
      if (tensor->data != p->contents[i].data &&
          is_changed(&bindings.inputs[value], &result.inputs[value]))
        runner_set(p, i, tensor->data, tensor_type_elements(&tensor->type));
    }
  }
  keep_outputs(p, &result);
  return true;
}

AssayStatus assay_run(AssayProgram *p) { return runner_step(p, run, p); }

typedef struct {
  AssayProgram *p;
  void *const *list;
  const size_t *bytes;
  ArgumentLayout layout;
} ListRun;

static bool argument_tensor(const ListRun *r, int place, ValueId value, Tensor *out, Error *err) {
  *out = (Tensor){.type = program_value_type(r->p->program, &(Bindings){.vars = r->p->vars}, value),
                  .data = r->list[place]};
  size_t bytes = tensor_type_bytes(&out->type);
  if (r->bytes[place] != bytes)
    return error_set(err, ERROR_INVALID, "argument %d has %zu bytes, but '%s' is %s, with %zu",
                     place, r->bytes[place], graph_var_name(r->p->graph, value),
                     tensor_type_text(&out->type).text, bytes);
  return !bytes || out->data || error_set(err, ERROR_INVALID, "argument %d is NULL", place);
}

static bool run_with_list(void *context, Error *err) {
  const ListRun *r = context;
  AssayProgram *p = r->p;
  const ValueList *inputs = &p->inputs, *outputs = &p->graph->main.outputs;
  const int *places =
      api_argument_places(r->layout, inputs->count, outputs->count, &p->scratch, err);
  if (!places || !api_require(r->list, "the argument list", err) ||
      !api_require(r->bytes, "the list of sizes", err) || !check_vars(p, err))
    return false;
  Bindings bindings = no_inputs_yet(p);
  for (int i = 0; i < inputs->count; i++) {
    Tensor *given = &bindings.inputs[inputs->items[i]];
    if (!argument_tensor(r, places[i], inputs->items[i], given, err) ||
        !check_spare_bits(assay_input_name(p, i), given->type.dtype, given->data,
                          r->bytes[places[i]], err))
      return false;
  }
  for (int i = 0; i < outputs->count; i++)
    if (!argument_tensor(r, places[inputs->count + i], outputs->items[i], &(Tensor){0}, err))
      return false;

  RunResult result;
  if (!program_run(p->program, &bindings, (RunOptions){0}, &p->scratch, &result, err)) return false;
  // Decided before any is written, since two inputs may be one piece of the caller's memory.
  bool *changed = ARENA_NEW(&p->scratch, bool, inputs->count);
  for (int i = 0; i < inputs->count; i++)
    changed[i] = is_changed(&bindings.inputs[inputs->items[i]], &result.inputs[inputs->items[i]]);
  for (int i = 0; i < inputs->count; i++)
    if (changed[i]) copy_out(r->list[places[i]], &result.inputs[inputs->items[i]]);
  for (int i = 0; i < outputs->count; i++)
    copy_out(r->list[places[inputs->count + i]], &result.outputs[i]);
  return true;
}

AssayStatus assay_run_with(AssayProgram *p, void *const *list, const size_t *bytes, int count,
                           const int *output_positions, int output_count) {
  ListRun request = {p, list, bytes, {count, output_positions, output_count}};
  return runner_step(p, run_with_list, &request);
}
