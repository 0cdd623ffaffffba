// Generated graphs are valid, repeatable, lively, and reach the whole format.
#include <stdlib.h>
#include <string.h>

#include "fuzz/generate/generator.h"
#include "tests/support/graphs.h"

enum { SURVEYED = 6000 };

// By a reference of its own, not the one that steered the graph.
static Reference *accept(const Graph *graph, const Profile *profile) {
  Reference *reference = reference_new(graph, profile);
  Error err;
  if (!reference_advance(reference, &err)) fail_msg("%s\n%s", err.message, graph_to_text(graph));
  return reference;
}

#define FEATURES(X)            \
  X(EMPTY_TENSOR)              \
  X(SCALAR)                    \
  X(HIGH_RANK)                 \
  X(AXIS_BESIDE_TILE)          \
  X(AXIS_PAST_2_31)            \
  X(SYMBOLIC_AXIS)             \
  X(SYMBOLIC_SEED)             \
  X(NESTED_CALL)               \
  X(CALL_WITH_SEVERAL_RESULTS) \
  X(PRECOMPILED_CALL)          \
  X(GRAD_THROUGH_CALL)         \
  X(GRAD_OF_GRAD)              \
  X(ASSIGN_THROUGH_BITCAST)    \
  X(ASSIGN_OF_ASSIGN)          \
  X(NEGATIVE_DIVISOR)          \
  X(NEGATIVE_AXIS)             \
  X(NONZERO_FILL)              \
  X(WHERE_OF_LITERALS)

typedef enum {
#define X(name) name,
  FEATURES(X)
#undef X
      FEATURE_COUNT
} Feature;

static struct {
  int ops[GRAPH_OP_COUNT], dtypes[DTYPE_COUNT], features[FEATURE_COUNT];
  int graphs_with[ELEMENT_UNSPECIFIED + 1], several_outputs;
  double live_ops, mean_elements;
  int64_t elements, lively, floats_counted, floats_decided;
} seen;

// Whether following first operands back from `node` leads to `op`.
static bool descends_from(const GraphBlock *block, const GraphNode *node, GraphOp op) {
  while (node->operands.count && node->operands.items[0].value != NO_VALUE) {
    node = graph_producer(block, node->operands.items[0].value);
    if (!node) return false;
    if (node->op == op) return true;
  }
  return false;
}

static void survey_block(const GraphBlock *block) {
  for (int i = 0; i < block->nodes.count; i++) {
    const GraphNode *node = &block->nodes.items[i];
    const Operand *operands = node->operands.items;
    GraphOp op = node->op;
    seen.ops[op]++;
    int *count = seen.features;
    count[SYMBOLIC_SEED] += node->seed.value != NO_VALUE;
    count[NESTED_CALL] += op == GRAPH_CALL && block->name;
    count[CALL_WITH_SEVERAL_RESULTS] += op == GRAPH_CALL && node->result_count > 1;
    count[PRECOMPILED_CALL] += node->precompile && node->precompile_backward;
    count[GRAD_THROUGH_CALL] += op == GRAPH_GRAD && descends_from(block, node, GRAPH_CALL);
    count[GRAD_OF_GRAD] += op == GRAPH_GRAD && descends_from(block, node, GRAPH_GRAD);
    count[ASSIGN_THROUGH_BITCAST] +=
        op == GRAPH_ASSIGN && descends_from(block, node, GRAPH_BITCAST);
    count[ASSIGN_OF_ASSIGN] += op == GRAPH_ASSIGN && descends_from(block, node, GRAPH_ASSIGN);
    count[NEGATIVE_DIVISOR] += op == GRAPH_FLOORDIV && operands[1].literal.value < 0;
    count[NEGATIVE_AXIS] += op == GRAPH_CONCAT && node->axis < 0;
    count[NONZERO_FILL] += op == GRAPH_PAD && node->value.value != 0;
    count[WHERE_OF_LITERALS] +=
        op == GRAPH_WHERE && operands[1].value == NO_VALUE && operands[2].value == NO_VALUE;
  }
}

static void survey_type(const Reference *reference, ValueId value) {
  TensorType type = reference_type(reference, value);
  seen.dtypes[type.dtype]++;
  int *count = seen.features;
  count[SCALAR] += type.rank == 0;
  count[HIGH_RANK] += type.rank > 5;
  for (int axis = 0; axis < type.rank; axis++) {
    count[EMPTY_TENSOR] += type.shape[axis] == 0;
    count[AXIS_BESIDE_TILE] += type.shape[axis] == 65;
    count[AXIS_PAST_2_31] += type.shape[axis] > INT32_MAX;
    count[SYMBOLIC_AXIS] += reference_axis_is_symbolic(reference, value, axis);
  }
}

static void survey_output(const Enclosed *output, bool *classes) {
  assert_non_null(output);
  const TensorType *type = enclosed_type(output);
  bool varies = !enclosed_is_constant(output);
  for (int64_t i = 0; i < tensor_type_elements(type); i++) {
    ElementClass class = enclosed_class(output, i);
    classes[class] = true;
    seen.elements++;
    seen.lively += varies && class == ELEMENT_DECIDED_FINITE;
    if (dtype_info[type->dtype].kind != KIND_FLOAT) continue;
    seen.floats_decided += varies && class == ELEMENT_DECIDED_FINITE;
    seen.floats_counted +=
        class >= ELEMENT_UNDECIDED || (varies && class == ELEMENT_DECIDED_FINITE);
  }
}

static int survey(void **state) {
  (void)state;
  GenerateOptions options = generate_options_default();
  for (int seed = 0; seed < SURVEYED; seed++) {
    Graph *graph = generate_graph(seed, &options, NULL);
    Reference *reference = accept(graph, &options.profile);
    survey_block(&graph->main);
    for (int i = 0; i < graph->functions.count; i++) survey_block(graph->functions.items[i]);
    for (ValueId value = 0; value < graph->main.values.count; value++)
      survey_type(reference, value);
    bool classes[COUNT_OF(seen.graphs_with)] = {0};
    Error err;
    for (int i = 0; i < graph->main.outputs.count; i++)
      survey_output(reference_enclose(reference, graph->main.outputs.items[i], &err), classes);
    for (int class = 0; class < COUNT_OF(classes); class ++)
      seen.graphs_with[class] += classes[class];
    seen.several_outputs += graph->main.outputs.count > 1;
    seen.live_ops += graph_live_ops(graph);
    seen.mean_elements += graph_mean_elements(graph, reference);
    reference_free(reference);
    graph_free(graph);
  }
  return 0;
}

static void assert_regular(const char *what, int count) {
  if (count < SURVEYED / 500) fail_msg("%s occurred %d times", what, count);
}

static void every_op_dtype_and_feature_occurs(void **state) {
  (void)state;
  for (int op = 0; op < GRAPH_OP_COUNT; op++) assert_regular(graph_op_info[op].name, seen.ops[op]);
  for (int op = 0; op < GRAPH_OP_COUNT; op++)
    if (graph_op_is(op, IS_ELEMENTWISE) && !generator_has_move(op))
      fail_msg("%s has no row in MOVES", graph_op_info[op].name);
  for (int i = 0; i < DTYPE_COUNT; i++) assert_regular(dtype_info[i].name, seen.dtypes[i]);
#define X(name) assert_regular(#name, seen.features[name]);
  FEATURES(X)
#undef X
  for (int class = 0; class < COUNT_OF(seen.graphs_with); class ++)
    assert_true(seen.graphs_with[class] > SURVEYED / 100);
  assert_true(seen.several_outputs > SURVEYED / 2);
}

static void graphs_are_large_enough_and_decided(void **state) {
  (void)state;
  assert_true(seen.live_ops / SURVEYED >= 10);
  assert_true(seen.mean_elements / SURVEYED >= 32);
  assert_true(100 * seen.lively >= 70 * seen.elements);
  assert_true(100 * seen.floats_decided >= 90 * seen.floats_counted);
}

static void a_seed_gives_one_graph_that_survives_printing(void **state) {
  (void)state;
  GenerateOptions options = generate_options_default();
  for (int seed = 0; seed < 1000; seed++) {
    options.draws_layouts = seed % 4 == 0;
    Reference *reference;
    Graph *first = generate_graph(seed, &options, &reference);
    Graph *second = generate_graph(seed, &options, NULL);
    assert_same_graph(first, second);
    assert_round_trip(first);
    reference_free(reference);
    graph_free(first);
    graph_free(second);
  }
}

static void assert_within(const GenerateOptions *options, int graphs) {
  for (int seed = 0; seed < graphs; seed++) {
    Graph *graph = generate_graph(seed, options, NULL);
    Reference *reference = accept(graph, &options->profile);
    assert_in_range(graph_live_ops(graph), options->min_ops, options->max_ops);
    for (ValueId value = 0; value < graph->main.values.count; value++) {
      TensorType type = reference_type(reference, value);
      int64_t elements = tensor_type_elements(&type);
      assert_true(options->profile.ops[graph_producer(&graph->main, value)->op]);
      assert_true(options->profile.dtypes[type.dtype]);
      assert_true(elements <= options->max_elements || elements > MAX_STORED_ELEMENTS);
    }
    reference_free(reference);
    graph_free(graph);
  }
}

static void layouts_of_every_kind_are_drawn(void **state) {
  (void)state;
  GenerateOptions options = generate_options_default(), plain = options;
  options.draws_layouts = true;
  int offset = 0, transposed = 0, stepped = 0, broadcast = 0;
  for (int seed = 0; seed < 300; seed++) {
    SCOPED(Graph) *graph = generate_graph(seed, &options, NULL);
    SCOPED(Graph) *without = generate_graph(seed, &plain, NULL);
    reference_free(accept(graph, &options.profile));
    LIST_EACH (GraphNode, node, graph->main.nodes) {
      const int64_t *strides = node->strides.items;
      int last = node->strides.count - 1;
      offset += node->offset > 0;
      transposed += last > 0 && strides[last] > strides[last - 1];
      stepped += last == 0 && strides[0] > 1;
      node->strides.count = 0;
      node->offset = 0;
    }
    if (graph->main.nodes.count == without->main.nodes.count + 1)
      broadcast++;
    else
      assert_same_graph(graph, without);
  }
  assert_true(offset >= 20 && transposed >= 20 && stepped >= 20 && broadcast >= 20);
}

static void the_options_narrow_it(void **state) {
  (void)state;
  GenerateOptions options = generate_options_default();
  assert_within(&options, 500);
  options.min_ops = options.max_ops = 1;
  assert_within(&options, 2000);
  options.max_elements = 6;
  options.min_ops = options.max_ops = 3;
  memset(options.profile.dtypes, 0, sizeof options.profile.dtypes);
  options.profile.dtypes[DT_I16] = options.profile.dtypes[DT_F16] = true;
  assert_within(&options, 300);
  memset(options.profile.ops, 0, sizeof options.profile.ops);
  options.profile.ops[GRAPH_MATMUL] = true;
  assert_null(generate_graph(1, &options, NULL));
  options.profile.ops[GRAPH_INPUT] = true;
  assert_within(&options, 50);
}

static void only_live_ops_and_values_are_measured(void **state) {
  (void)state;
  Graph *graph = parse_valid("func f(a) {\n b = neg(a)\n c = abs(a)\n return b\n}\n"
                             "x = input(f32, [6], seed=1)\ndead = expand(x, [100, 6])\n"
                             "y = call(f, x)\nz = call(f, y)\ns = sum(z)\nw = assign(x, 1)\n"
                             "output s\n");
  Profile profile = profile_strict();
  Reference *reference = accept(graph, &profile);
  assert_int_equal(graph_live_ops(graph), 5);
  assert_true(graph_mean_elements(graph, reference) == 5);
  reference_free(reference);
  graph_free(graph);
}

// The result is one element, cut from a view, but its gradient sums over the whole view.
static void differentiate_view(Generator *g, void *length) {
  g->element_limit = INT64_MAX;
  ValueId x = gen_input(g, DT_F32, &(GenShape){1, {fixed(1)}}, DATA_NONZERO);
  ValueId view = gen_shaped(g, GRAPH_EXPAND, x, &(GenShape){1, {fixed(*(int64_t *)length)}});
  ValueId loss = gen_unary(g, GRAPH_SUM, gen_slice(g, view, 0, fixed(0), fixed(1)));
  gen_mark_output(g, gen_binary(g, GRAPH_GRAD, loss, named(x)));
}

static void attempt_gradient(Generator *g, void *length) {
  gen_attempt(g, differentiate_view, length);
}

static void a_gradient_that_is_too_much_work_is_abandoned(void **state) {
  (void)state;
  GenerateOptions options = generate_options_default();
  Graph *graph = gen_run(1, &options, attempt_gradient, &(int64_t){100}, NULL);
  assert_non_null(graph);
  graph_free(graph);
  assert_null(gen_run(1, &options, attempt_gradient, &(int64_t){INT64_C(1) << 31}, NULL));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_op_dtype_and_feature_occurs),
      cmocka_unit_test(graphs_are_large_enough_and_decided),
      cmocka_unit_test(a_seed_gives_one_graph_that_survives_printing),
      cmocka_unit_test(layouts_of_every_kind_are_drawn),
      cmocka_unit_test(the_options_narrow_it),
      cmocka_unit_test(only_live_ops_and_values_are_measured),
      cmocka_unit_test(a_gradient_that_is_too_much_work_is_abandoned),
  };
  return cmocka_run_group_tests(tests, survey, NULL);
}
