#include "oracle/reference/interface/reference.h"

#include <stdlib.h>

#include "oracle/reference/enclosure/enclose.h"
#include "oracle/reference/exact/concrete.h"
#include "oracle/reference/interface/state.h"

// One call's arguments and result, on their way through arena_try.
typedef struct {
  Reference *reference;
  const FlatNode *node;
  const GraphExpect *expect;
  const void *result;
} Request;

Reference *reference_new(const Graph *graph, const Profile *profile) {
  Reference *reference = calloc(1, sizeof *reference);
  if (!reference) return NULL;
  FlatProgram *program = &reference->typer.program;
  reference->typer.graph = graph;
  program->profile = *profile;
  reference->enclosures =
      (Walk){program, &enclose_domain, .keeps_spread = profile->freedoms & FREEDOM_REASSOCIATE,
             .reuses_blocks = true};
  reference->exact = (Walk){program, &concrete_domain, .context = NULL};
  return reference;
}

void reference_free(Reference *reference) {
  if (!reference) return;
  walk_free(&reference->enclosures);
  walk_free(&reference->exact);
  arena_free(&reference->typer.program.arena);
  free(reference);
}

void reference_use_only_for_types(Reference *reference) {
  reference->typer.is_only_for_types = true;
}

void reference_retract(Reference *reference) {
  CHECK(reference->snapshots.count > 0, "there is no statement to retract");
  TyperSnapshot before = reference->snapshots.items[--reference->snapshots.count];
  Typer *typer = &reference->typer;
  for (ValueId value = before.values; value < typer->values.count; value++) {
    const Typed *typed = &typer->values.items[value];
    if (typed->node && typed->input != NO_VALUE && typed->input != value)
      typer->values.items[typed->input].newest = typed->replaced;
  }
  typer->values.count = before.values;
  typer->statements = before.statements;
  typer->lack = before.lack;
  typer->convention_tests.count = before.convention_tests;
  typer->trap_tests.count = before.trap_tests;
  typer->program.scope = (FusedScope){0};
  typer->program.nodes.count = before.nodes;
  typer->program.has_symbolic_one = before.has_symbolic_one;
  if (reference->enclosures.slots.count > before.nodes) walk_resize(&reference->enclosures);
  if (reference->exact.slots.count > before.nodes) walk_resize(&reference->exact);
}

static bool accept_statement(void *context, Error *err) {
  Reference *reference = context;
  Typer *typer = &reference->typer;
  const GraphNode *node = &typer->graph->main.nodes.items[reference->snapshots.count];
  TyperSnapshot before = {typer->values.count,
                          typer->program.nodes.count,
                          typer->statements,
                          typer->program.has_symbolic_one,
                          typer->lack,
                          typer->convention_tests.count,
                          typer->trap_tests.count};
  LIST_PUSH(&typer->program.arena, &reference->snapshots, before);
  if (!typing_next(typer, node, err)) return false;
  walk_resize(&reference->enclosures); // so that a restart needs no memory
  return true;
}

bool reference_advance(Reference *reference, Error *err) {
  for (int i = reference->snapshots.count; i < reference->typer.graph->main.nodes.count; i++) {
    if (arena_try(accept_statement, reference, err)) continue;
    if (reference->snapshots.count > i) reference_retract(reference);
    return false;
  }
  return typing_check_outputs(&reference->typer, err);
}

TensorType reference_type(const Reference *reference, ValueId value) {
  const TensorType *type = &reference_node(reference, value)->type;
  return typing_concrete(&reference->typer.values.items[value].shape, type->dtype);
}

bool reference_axis_is_symbolic(const Reference *reference, ValueId value, int axis) {
  return reference->typer.values.items[value].shape.sizes[axis].polynomial;
}

Extent reference_axis_size(const Reference *reference, ValueId value, int axis) {
  return reference->typer.values.items[value].shape.sizes[axis];
}

Extent reference_size(const Reference *reference, ValueId size) {
  return reference->typer.values.items[size].size;
}

bool reference_axis_has_size(const Reference *reference, ValueId value, int axis, ValueId size) {
  const Typed *values = reference->typer.values.items;
  return values[size].is_size && extent_equal(values[value].shape.sizes[axis], values[size].size);
}

ValueId reference_final_version(const Reference *reference, ValueId input) {
  const Typed *typed = &reference->typer.values.items[input];
  return typed->input == input ? typed->newest : input;
}

void reference_limit_work(Reference *reference, int64_t steps) {
  reference->enclosures.step_limit = reference->exact.step_limit = steps;
}

static bool enclose(void *context, Error *err) {
  Request *request = context;
  Walk *walk = &request->reference->enclosures;
  Enclosed enclosed = {walk, walk_compute(walk, request->node, err)};
  if (enclosed.stored) request->result = arena_copy(&walk->arena, &enclosed, 1, sizeof enclosed);
  return request->result;
}

static const Enclosed *enclose_node(Reference *reference, const FlatNode *node, Error *err) {
  Request request = {reference, node, .result = NULL};
  return arena_try(enclose, &request, err) ? request.result : NULL;
}

const Enclosed *reference_enclose(Reference *reference, ValueId value, Error *err) {
  return enclose_node(reference, reference_node(reference, value), err);
}

const char *reference_lack(const Reference *reference) { return reference->typer.lack; }

bool reference_may_trap(Reference *reference) {
  LIST_EACH (FlatNode *const, test, reference->typer.trap_tests) {
    const Enclosed *traps = enclose_node(reference, *test, &(Error){0});
    for (int64_t at = 0; at < (*test)->elements; at++)
      if (!traps || enclosed_admits(traps, at, true)) return true;
  }
  return false;
}

bool reference_last_meets_convention(Reference *reference) {
  const Typer *typer = &reference->typer;
  int first = reference->snapshots.items[reference->snapshots.count - 1].convention_tests;
  for (int i = first; i < typer->convention_tests.count; i++) {
    const FlatNode *test = typer->convention_tests.items[i];
    const Enclosed *met = enclose_node(reference, test, &(Error){0});
    if (!met) return true;
    for (int64_t at = 0; at < test->elements; at++)
      if (enclosed_admits(met, at, true) && enclosed_class(met, at) != ELEMENT_UNSPECIFIED)
        return true;
  }
  return false;
}

static bool evaluate(void *context, Error *err) {
  Request *request = context;
  Walk *walk = &request->reference->exact;
  Tensor *tensor = ARENA_NEW(&walk->arena, Tensor, 1);
  request->result = tensor;
  return concrete_tensor(walk, request->node, &walk->arena, tensor, err);
}

const Tensor *reference_evaluate(Reference *reference, ValueId value, Error *err) {
  Request request = {reference, reference_node(reference, value), .result = NULL};
  return arena_try(evaluate, &request, err) ? request.result : NULL;
}

static bool mark_unspecified(void *context, Error *err) {
  Request *request = context;
  Walk *walk = &request->reference->exact;
  if (!walk_compute(walk, request->node, err)) return false;
  bool *marks = ARENA_NEW(&walk->arena, bool, request->node->elements);
  Cursor cursor;
  cursor_open(&cursor, walk, request->node);
  for (int64_t i = 0; i < request->node->elements; i++)
    marks[i] = cursor_next(&cursor)->value.flags & IS_UNSPECIFIED;
  request->result = marks;
  return true;
}

const bool *reference_unspecified(Reference *reference, ValueId value, Error *err) {
  Request request = {reference, reference_node(reference, value), .result = NULL};
  return arena_try(mark_unspecified, &request, err) ? request.result : NULL;
}

// Marks the nodes that the outputs, the assigns and the `expect` lines are computed from.
static void mark_needed(const Reference *reference, bool *is_needed) {
  const Graph *graph = reference->typer.graph;
  LIST_EACH (const ValueId, output, graph->main.outputs)
    is_needed[reference_node(reference, *output)->id] = true;
  LIST_EACH (const GraphExpect, expect, graph->expects)
    is_needed[reference_node(reference, expect->value)->id] = true;
  LIST_EACH (const GraphNode, node, graph->main.nodes)
    if (node->op == GRAPH_ASSIGN) is_needed[reference_node(reference, node->result)->id] = true;
  for (int id = reference->typer.program.nodes.count - 1; id >= 0; id--) {
    const FlatNode *node = reference->typer.program.nodes.items[id];
    for (int i = 0; is_needed[id] && i < node->operand_count; i++)
      is_needed[node->operands[i]->id] = true;
  }
}

ReferenceCost reference_cost(const Reference *reference, Arena *scratch) {
  bool *is_needed = ARENA_NEW(scratch, bool, reference->typer.program.nodes.count);
  mark_needed(reference, is_needed);
  ReferenceCost cost = {0};
  LIST_EACH (FlatNode *const, item, reference->typer.program.nodes) {
    const FlatNode *node = *item;
    if (node->lazy || !is_needed[node->id]) continue;
    double elements = (double)node->elements;
    cost.steps += walk_steps(node);
    cost.products += flat_products(node);
    cost.bytes +=
        elements * (double)(flat_is_source(node) ? (size_t)dtype_info[node->type.dtype].bytes
                                                 : walk_cell_bytes(&reference->enclosures));
  }
  LIST_EACH (const ValueId, output, reference->typer.graph->main.outputs) {
    const FlatNode *node = reference_node(reference, *output);
    if (node->lazy) cost.steps += walk_steps(node);
  }
  return cost;
}

static bool convert_expected(void *context, Error *err) {
  Request *request = context;
  Arena *arena = &request->reference->typer.program.arena;
  TensorType type = reference_type(request->reference, request->expect->value);
  Tensor *tensor = ARENA_NEW(arena, Tensor, 1);
  *tensor = (Tensor){
      .type = type,
      .data = arena_alloc(arena, request->expect->values.count, dtype_info[type.dtype].bytes)};
  request->result = tensor;
  return typing_entries(&request->expect->values, &type, tensor, err);
}

const Tensor *reference_expected(Reference *reference, const GraphExpect *expect) {
  Request request = {reference, .expect = expect};
  Error err;
  return arena_try(convert_expected, &request, &err) ? request.result : NULL;
}

void reference_restart_unless_fused(Reference *reference, ValueId value, const Tensor *shown) {
  const FlatNode *node = reference_node(reference, value);
  CHECK(tensor_type_equal(&node->type, &shown->type), "a restart of %s was given %s",
        tensor_type_text(&node->type).text, tensor_type_text(&shown->type).text);
  walk_restart(&reference->enclosures, node, shown);
}

void reference_restart(Reference *reference, ValueId value, const Tensor *loaded) {
  reference_restart_unless_fused(reference, value, loaded);
  walk_restart(&reference->enclosures, reference_node(reference, value)->contractible, loaded);
}

void reference_restart_unless_wider(Reference *reference, ValueId value, const Tensor *shown) {
  reference_restart_unless_fused(reference, value, shown);
  reference->enclosures.slots.items[reference_node(reference, value)->id].may_be_wider =
      is_float(shown->type.dtype) && reference->typer.program.profile.freedoms & FREEDOMS_UNROUNDED;
}
