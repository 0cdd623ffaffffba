// Moves each operator's formula into a function that is called with `fused=true`, so that the
// reference judges it as the one function that ONNX defines, and not step by step.
#include "engine/graph/build.h"
#include "oracle/onnx/import/core/importer.h"

typedef struct {
  Importer *im;
  GraphBlock old;
  bool *is_wanted; // by old value: something outside its formula reads it
  ValueId *map;    // from old values to those of the new main program
  ValueId *local;  // from old values to those of the function that is being made
  int *owner;      // by old value: the last formula that gave it an entry in `local`
} Outliner;

typedef LIST(GraphNode *) StepList;

static int formula_of(const Outliner *o, ValueId value) {
  return o->im->facts.items[value].formula;
}

static void keep_statement(Outliner *o, GraphNode node) {
  Graph *graph = o->im->graph;
  const char **names = ARENA_NEW(&o->im->arena, const char *, node.result_count);
  for (int i = 0; i < node.result_count; i++) {
    names[i] = o->old.values.items[node.result + i].name;
    o->map[node.result + i] = graph->main.values.count + i;
  }
  graph_node_remap(&node, o->map);
  graph_append(graph, &graph->main, &node, names);
}

// What the steps read from outside becomes the operands of the call, in the order of first use.
static void find_parameters(Outliner *o, StepList steps, int formula, GraphNode *call) {
  LIST_EACH (GraphNode *const, step, steps) {
    ValueList reads = graph_node_reads(*step, &o->im->arena);
    LIST_EACH (const ValueId, read, reads) {
      if (formula_of(o, *read) == formula || o->owner[*read] == formula) continue;
      o->owner[*read] = formula;
      o->local[*read] = call->operands.count;
      LIST_PUSH(&o->im->graph->arena, &call->operands, (Operand){.value = o->map[*read]});
    }
  }
}

// A deep graph is judged kernel by kernel, from the buffers that hold its values, and one inside a
// call is no such value. So the result of a formula that needs a kernel of its own is stored.
static ValueId stored_result(Graph *graph, GraphBlock *body, ValueId result) {
  bool reads_rows = false;
  LIST_EACH (const GraphNode, node, body->nodes) reads_rows |= graph_op_is(node->op, READS_ROWS);
  if (!reads_rows) return result;
  GraphNode node = graph_node_defaults(GRAPH_CONTIGUOUS);
  LIST_PUSH(&graph->arena, &node.operands, (Operand){.value = result});
  return graph_append(graph, body, &node, NULL);
}

static void call_steps(Outliner *o, StepList steps, int formula) {
  Importer *im = o->im;
  Graph *graph = im->graph;
  GraphNode call = graph_node_defaults(GRAPH_CALL);
  call.fused = true;
  call.function = graph->functions.count;
  find_parameters(o, steps, formula, &call);
  const char *name =
      arena_printf(&im->arena, "%s_%d", im->formulas.items[formula - 1], call.function);
  GraphBlock *body = graph_add_function(graph, name, NULL, call.operands.count);
  TextList results = {0};
  LIST_EACH (GraphNode *const, step, steps) {
    graph_node_remap(*step, o->local);
    ValueId first = graph_append(graph, body, *step, NULL);
    for (int i = 0; i < (*step)->result_count; i++) {
      ValueId value = (*step)->result + i;
      o->local[value] = first + i;
      o->map[value] = o->is_wanted[value] ? graph->main.values.count + results.count : NO_VALUE;
      if (!o->is_wanted[value]) continue;
      ValueId result = stored_result(graph, body, first + i);
      LIST_PUSH(&graph->arena, &body->outputs, result);
      LIST_PUSH(&im->arena, &results, o->old.values.items[value].name);
    }
  }
  call.result_count = results.count;
  graph_append(graph, &graph->main, &call, results.items);
}

// One rounding is already the correctly rounded result, and a call would only loosen its bound.
static void place_formula(Outliner *o, StepList steps, int formula) {
  int roundings = 0;
  LIST_EACH (GraphNode *const, step, steps) roundings += o->im->facts.items[(*step)->result].rounds;
  if (roundings > 1) {
    call_steps(o, steps, formula);
    return;
  }
  LIST_EACH (GraphNode *const, step, steps) keep_statement(o, **step);
}

static void find_wanted(Outliner *o) {
  LIST_EACH (const GraphNode, node, o->old.nodes) {
    ValueList reads = graph_node_reads(node, &o->im->arena);
    LIST_EACH (const ValueId, read, reads)
      o->is_wanted[*read] |= formula_of(o, *read) != formula_of(o, node->result);
  }
  LIST_EACH (const ValueId, output, o->old.outputs) o->is_wanted[*output] = true;
  if (!o->im->options->names) return;
  LIST_EACH (const OnnxName, own, *o->im->options->names)
    if (own->value != NO_VALUE) o->is_wanted[own->value] = true;
}

// A call stands where the last step of its formula stood.
void fuse_formulas(Importer *im) {
  Graph *graph = im->graph;
  int values = graph->main.values.count;
  Outliner o = {im,
                graph->main,
                ARENA_NEW(&im->arena, bool, values),
                ARENA_NEW(&im->arena, ValueId, values),
                ARENA_NEW(&im->arena, ValueId, values),
                ARENA_NEW(&im->arena, int, values)};
  find_wanted(&o);
  ValueId *last = ARENA_NEW(&im->arena, ValueId, im->formulas.count + 1);
  LIST_EACH (const GraphNode, node, o.old.nodes) last[formula_of(&o, node->result)] = node->result;
  graph->main = (GraphBlock){0};
  StepList steps = {0};
  LIST_EACH (GraphNode, node, o.old.nodes) {
    int formula = formula_of(&o, node->result);
    if (!formula) {
      keep_statement(&o, *node);
      continue;
    }
    LIST_PUSH(&im->arena, &steps, node);
    if (node->result != last[formula]) continue;
    place_formula(&o, steps, formula);
    steps.count = 0;
  }
  LIST_EACH (const ValueId, output, o.old.outputs)
    LIST_PUSH(&graph->arena, &graph->main.outputs, o.map[*output]);
  if (!im->options->names) return;
  LIST_EACH (OnnxName, own, *im->options->names)
    if (own->value != NO_VALUE) own->value = o.map[own->value];
}
