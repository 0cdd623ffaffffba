// Large graphs are valid and repeatable, reach the sizes that the manual states, and keep to
// limits.
#include <stdlib.h>
#include <string.h>

#include "fuzz/large/large.h"
#include "fuzz/large/moves.h"
#include "oracle/reference/interface/accept.h"
#include "tests/support/graphs.h"

static const SubjectCost FAST = {1e-10, 1e-4, true}, SLOW = {1e-6, 0, false};

static struct {
  int64_t axis, product_side, contraction, keys, channels, result;
  int graphs, with_long_axis, beside_power_of_two, symbolic, full_tiles;
  bool ops[GRAPH_OP_COUNT], dtypes[DTYPE_COUNT];
} seen;

static void raise_to(int64_t *most, int64_t value) { *most = at_least(*most, value); }

static TensorType operand_type(const Reference *reference, const GraphNode *node, int operand) {
  return reference_type(reference, node->operands.items[operand].value);
}

static void survey_product(const Reference *reference, const GraphNode *node) {
  TensorType left = operand_type(reference, node, 0), right = operand_type(reference, node, 1);
  if (left.rank < 2 || right.rank < 2) return;
  int64_t side = at_most(left.shape[left.rank - 2], right.shape[right.rank - 1]);
  int64_t depth = left.shape[left.rank - 1];
  raise_to(&seen.product_side, side);
  if (side >= 16) raise_to(&seen.contraction, depth);
  seen.full_tiles += at_most(side, depth) >= 16;
}

static void survey_graph(const Graph *graph, const Reference *reference) {
  int64_t longest = 0;
  bool is_symbolic = false;
  LIST_EACH (const GraphNode, node, graph->main.nodes) {
    TensorType type = reference_type(reference, node->result);
    seen.ops[node->op] = seen.dtypes[type.dtype] = true;
    if (node->op == GRAPH_INPUT) assert_int_equal(node->source, INPUT_SEED);
    for (int axis = 0; node->op == GRAPH_INPUT && axis < type.rank; axis++) {
      raise_to(&longest, type.shape[axis]);
      is_symbolic |= reference_axis_is_symbolic(reference, node->result, axis);
    }
    if (node->op == GRAPH_MATMUL) survey_product(reference, node);
    if (node->op == GRAPH_ATTENTION) {
      TensorType keys = operand_type(reference, node, 1);
      raise_to(&seen.keys, keys.shape[keys.rank - 2]);
    }
    if (graph_op_is(node->op, IS_CONVOLUTION))
      raise_to(&seen.channels, operand_type(reference, node, 0).shape[1]);
  }
  LIST_EACH (const ValueId, output, graph->main.outputs) {
    TensorType type = reference_type(reference, *output);
    raise_to(&seen.result, tensor_type_elements(&type));
  }
  raise_to(&seen.axis, longest);
  seen.graphs++;
  seen.symbolic += is_symbolic;
  seen.with_long_axis += longest > 1 << 15;
  seen.beside_power_of_two += longest > 256 && __builtin_popcountll(longest - 1) == 1;
}

static void the_stated_sizes_and_every_family_are_reached(void **state) {
  (void)state;
  GenerateOptions options = generate_options_default();
  for (int seed = 0; seed < 300; seed++) {
    SCOPED(Graph) *graph = generate_large_graph(seed, &options, FAST, NULL);
    SCOPED(Reference) *reference = reference_accept(graph, &options.profile, &(Error){0});
    assert_non_null(reference);
    survey_graph(graph, reference);
  }
  assert_true(seen.axis >= LONGEST_AXIS);
  assert_true(seen.product_side >= 256 && seen.contraction >= 4096);
  assert_true(seen.keys >= MOST_KEYS);
  assert_true(seen.channels >= 512);
  assert_true(seen.result >= 2000000);
  assert_true(seen.with_long_axis >= seen.graphs / 6 && seen.full_tiles >= seen.graphs / 15);
  assert_true(seen.beside_power_of_two >= 10 && seen.symbolic >= 5);
  static const GraphOp FAMILIES[] = {GRAPH_SUM,        GRAPH_ARGMAX, GRAPH_CUMSUM,   GRAPH_SORT,
                                     GRAPH_GATHER,     GRAPH_PAD,    GRAPH_CONCAT,   GRAPH_SOFTMAX,
                                     GRAPH_LAYER_NORM, GRAPH_GRAD,   GRAPH_QUANTIZE, GRAPH_ASSIGN};
  for (int i = 0; i < COUNT_OF(FAMILIES); i++)
    if (!seen.ops[FAMILIES[i]]) fail_msg("no %s", graph_op_info[FAMILIES[i]].name);
  for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
    if (!seen.dtypes[dtype]) fail_msg("no %s", dtype_info[dtype].name);
}

static void a_seed_gives_one_graph(void **state) {
  (void)state;
  GenerateOptions options = generate_options_default();
  for (int seed = 0; seed < 40; seed++) {
    SCOPED(Graph) *first = generate_large_graph(seed, &options, SLOW, NULL);
    SCOPED(Graph) *second = generate_large_graph(seed, &options, SLOW, NULL);
    assert_same_graph(first, second);
  }
}

static void assert_within(const GenerateOptions *options, int64_t most_elements) {
  for (int seed = 0; seed < 60; seed++) {
    SCOPED(Graph) *graph = generate_large_graph(seed, options, FAST, NULL);
    SCOPED(Reference) *reference = reference_accept(graph, &options->profile, &(Error){0});
    assert_non_null(reference);
    assert_in_range(graph_live_ops(graph), options->large.min_ops, options->large.max_ops);
    for (ValueId value = 0; value < graph->main.values.count; value++) {
      TensorType type = reference_type(reference, value);
      int64_t elements = tensor_type_elements(&type);
      assert_true(options->profile.ops[graph_producer(&graph->main, value)->op]);
      assert_true(options->profile.dtypes[type.dtype]);
      assert_true(elements <= most_elements || elements > MAX_STORED_ELEMENTS);
    }
  }
}

static void limits_hold(void **state) {
  (void)state;
  GenerateOptions options = generate_options_default();
  options.profile.most_elements = 3000;
  assert_within(&options, 3000);
  options.large.max_elements = 1000;
  options.large.min_ops = options.large.max_ops = 1;
  assert_within(&options, 1000);
  options.large.min_ops = 20, options.large.max_ops = 24;
  assert_within(&options, 1000);
  options.large.max_elements = 1;
  options.large.min_ops = 1;
  assert_within(&options, 1);
  assert_false(large_graphs_fit(&options));

  options.large.max_elements = 1000;
  memset(options.profile.dtypes, 0, sizeof options.profile.dtypes);
  memset(options.profile.ops, 0, sizeof options.profile.ops);
  options.profile.dtypes[DT_F16] = options.profile.dtypes[DT_I8] = true;
  options.profile.ops[GRAPH_INPUT] = options.profile.ops[GRAPH_SIN] = true;
  assert_within(&options, 1000);
}

static double mean_elements(SubjectCost cost) {
  enum { GRAPHS = 20 };
  GenerateOptions options = generate_options_default();
  double total = 0;
  for (int seed = 0; seed < GRAPHS; seed++) {
    Reference *reference;
    SCOPED(Graph) *graph = generate_large_graph(seed, &options, cost, &reference);
    total += graph_mean_elements(graph, reference);
    reference_free(reference);
  }
  return total / GRAPHS;
}

static void a_slow_subject_gets_smaller_graphs(void **state) {
  (void)state;
  assert_true(5 * mean_elements(SLOW) < mean_elements(FAST));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_stated_sizes_and_every_family_are_reached),
      cmocka_unit_test(a_seed_gives_one_graph),
      cmocka_unit_test(limits_hold),
      cmocka_unit_test(a_slow_subject_gets_smaller_graphs),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
