#include "tests/support/graphs.h"

#include <stdlib.h>
#include <string.h>

#include "engine/graph/literal.h"

#define SAME(field) assert_int_equal(a->field, b->field)
#define SAME_LITERAL(field) assert_true(literal_equal(a->field, b->field))

Graph *parse_valid(const char *text) {
  Error err;
  Graph *graph = graph_parse(text, strlen(text), NULL, &err);
  if (graph) return graph;
  fail_msg("%d:%d: %s\nin:\n%s", err.pos.line, err.pos.column, err.message, text);
  abort();
}

static void assert_same_sizes(const SizeList *a, const SizeList *b) {
  SAME(count);
  for (int i = 0; i < a->count; i++) SAME(items[i].value), SAME(items[i].number);
}

static void assert_same_literals(const LiteralList *a, const LiteralList *b) {
  SAME(count);
  for (int i = 0; i < a->count; i++) SAME_LITERAL(items[i]);
}

static void assert_same_node(const GraphNode *a, const GraphNode *b) {
  SAME(op), SAME(result), SAME(result_count), SAME(operands.count), SAME(function);
  for (int i = 0; i < a->operands.count; i++) {
    SAME(operands.items[i].value);
    if (a->operands.items[i].value == NO_VALUE) SAME_LITERAL(operands.items[i].literal);
  }
  assert_same_sizes(&a->shape, &b->shape);
  assert_same_sizes(&a->bounds, &b->bounds);
  assert_same_literals(&a->values, &b->values);
  SAME(dtype), SAME(source), SAME(all_axes), SAME(axis), SAME(axes.count);
  for (int i = 0; i < a->axes.count; i++) SAME(axes.items[i]);
  SAME(keepdims), SAME(descending), SAME(replacement), SAME(precompile), SAME(precompile_backward);
  SAME_LITERAL(value), SAME_LITERAL(low), SAME_LITERAL(high), SAME_LITERAL(mean), SAME_LITERAL(std);
  SAME(seed.value), SAME(seed.number), SAME(count), SAME(device), SAME(groups);
  SAME(var.min), SAME(var.max), SAME(var.value), SAME(offset), SAME(strides.count);
  for (int i = 0; i < a->strides.count; i++) SAME(strides.items[i]);
  SAME(has_dtype), SAME(fused), SAME(saturate), SAME(approximate), SAME(causal), SAME(mode),
      SAME(coordinates);
  for (int i = 0; i < graph_window_rank(a->op); i++) {
    SAME(kernel[i]), SAME(stride[i]), SAME(dilation[i]), SAME(output_padding[i]);
    SAME(padding[i][0]), SAME(padding[i][1]);
  }
}

static void assert_same_block(const GraphBlock *a, const GraphBlock *b) {
  SAME(parameter_count), SAME(values.count), SAME(nodes.count);
  SAME(outputs.count), SAME(outputs_inferred);
  for (int i = 0; i < a->values.count; i++) {
    assert_string_equal(a->values.items[i].name, b->values.items[i].name);
    SAME(values.items[i].producer);
  }
  for (int i = 0; i < a->nodes.count; i++) assert_same_node(&a->nodes.items[i], &b->nodes.items[i]);
  for (int i = 0; i < a->outputs.count; i++) SAME(outputs.items[i]);
}

void assert_same_graph(const Graph *a, const Graph *b) {
  assert_string_equal(a->comment ? a->comment : "(none)", b->comment ? b->comment : "(none)");
  SAME(functions.count), SAME(expects.count);
  for (int i = 0; i < a->functions.count; i++) {
    assert_string_equal(a->functions.items[i]->name, b->functions.items[i]->name);
    assert_same_block(a->functions.items[i], b->functions.items[i]);
  }
  assert_same_block(&a->main, &b->main);
  for (int i = 0; i < a->expects.count; i++) {
    SAME(expects.items[i].value);
    assert_same_literals(&a->expects.items[i].values, &b->expects.items[i].values);
  }
}

void assert_round_trip(const Graph *graph) {
  char *text = graph_to_text(graph);
  Graph *again = parse_valid(text);
  assert_same_graph(graph, again);
  graph_free(again);
  free(text);
}

void assert_prints(const Graph *graph, const char *expected) {
  char *text = graph_to_text(graph);
  assert_string_equal(text, expected);
  free(text);
}
