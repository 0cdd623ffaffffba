// Mutants are valid, new and near their parents; nearly valid graphs fall on both sides.
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz/mutate/mutate.h"
#include "tests/support/graphs.h"

static bool is_valid(const Graph *graph) {
  Profile profile = profile_strict();
  Reference *reference = reference_new(graph, &profile);
  Error err;
  bool valid = reference_advance(reference, &err);
  reference_free(reference);
  return valid;
}

static bool print_alike(const Graph *a, const Graph *b) {
  char *first = graph_to_text(a), *second = graph_to_text(b);
  bool alike = strcmp(first, second) == 0;
  free(first);
  free(second);
  return alike;
}

// How many of the parent's statements have an op that the child has as often.
static int shared_statements(const Graph *parent, const Graph *child) {
  int spare[GRAPH_OP_COUNT] = {0}, shared = 0;
  for (int i = 0; i < child->main.nodes.count; i++) spare[child->main.nodes.items[i].op]++;
  for (int i = 0; i < parent->main.nodes.count; i++)
    shared += spare[parent->main.nodes.items[i].op]-- > 0;
  return shared;
}

static void lines_of_descent_stay_valid_and_keep_their_size(void **state) {
  (void)state;
  enum { LINES = 40, GENERATIONS = 50, MUTANTS = LINES * GENERATIONS };
  GenerateOptions options = generate_options_default();
  int unchanged = 0, shared = 0, statements = 0, ops = 0;
  for (int line = 0; line < LINES; line++) {
    Graph *parent = generate_graph(line, &options, NULL);
    for (int generation = 0; generation < GENERATIONS; generation++) {
      Graph *child = graph_mutate(parent, line * GENERATIONS + generation, &options);
      assert_true(is_valid(child));
      assert_round_trip(child);
      assert_in_range(graph_live_ops(child), 1, options.max_ops);
      ops += graph_live_ops(child);
      unchanged += print_alike(parent, child);
      shared += shared_statements(parent, child);
      statements += parent->main.nodes.count;
      graph_free(parent);
      parent = child;
    }
    graph_free(parent);
  }
  assert_true(unchanged < MUTANTS / 20);
  assert_true(10 * shared > 8 * statements);
  assert_true(ops >= 10 * MUTANTS);
}

static bool has_op(const Graph *graph, GraphOp op) {
  for (int i = 0; i < graph->main.nodes.count; i++)
    if (graph->main.nodes.items[i].op == op) return true;
  return false;
}

static void a_cross_takes_from_both_parents(void **state) {
  (void)state;
  Graph *host = parse_valid("x = input(f32, [6], seed=1)\ny = erf(x)\n");
  Graph *donor = parse_valid("x = input(i8, [2, 2], seed=1)\ny = cumsum(x, 0)\n");
  GenerateOptions options = generate_options_default();
  options.min_ops = 1;
  int connected = 0;
  for (int seed = 0; seed < 100; seed++) {
    Graph *child = graph_crossover(host, donor, seed, &options);
    assert_true(is_valid(child) && has_op(child, GRAPH_ERF) && has_op(child, GRAPH_CUMSUM));
    connected += has_op(child, GRAPH_CAST);
    graph_free(child);
  }
  assert_true(connected > 25);
  graph_free(host);
  graph_free(donor);
}

static void stored_graphs_mutate_and_cross_repeatably(void **state) {
  (void)state;
  GenerateOptions options = generate_options_default();
  glob_t found;
  assert_int_equal(glob("corpus/graph/*.graph", 0, NULL, &found), 0);
  for (size_t seed = 0; seed < 40 * found.gl_pathc; seed++) {
    Error err;
    Graph *stored = graph_read(found.gl_pathv[seed % found.gl_pathc], &err);
    Graph *fresh = generate_graph(seed, &options, NULL);
    Graph *children[] = {graph_mutate(stored, seed, &options), graph_mutate(stored, seed, &options),
                         graph_crossover(stored, fresh, seed, &options),
                         graph_crossover(fresh, stored, seed, &options)};
    assert_same_graph(children[0], children[1]);
    for (int i = 0; i < COUNT_OF(children); i++) {
      assert_true(is_valid(children[i]));
      graph_free(children[i]);
    }
    graph_free(stored);
    graph_free(fresh);
  }
  globfree(&found);
}

static void an_invalid_parent_gives_a_valid_graph(void **state) {
  (void)state;
  Graph *parent = parse_valid("x = arange(i32, 3)\ny = sqrt(x)\n");
  GenerateOptions options = generate_options_default();
  Graph *mutant = graph_mutate(parent, 1, &options),
        *cross = graph_crossover(parent, parent, 1, &options);
  assert_true(!is_valid(parent) && is_valid(mutant) && is_valid(cross));
  graph_free(parent);
  graph_free(mutant);
  graph_free(cross);
}

static void nearly_valid_graphs_print_and_are_often_invalid(void **state) {
  (void)state;
  enum { GRAPHS = 2000 };
  GenerateOptions options = generate_options_default();
  int invalid = 0;
  for (int seed = 0; seed < GRAPHS; seed++) {
    Graph *parent = generate_graph(seed, &options, NULL),
          *broken = graph_nearly_valid(parent, seed);
    assert_round_trip(broken);
    invalid += !is_valid(broken);
    graph_free(parent);
    graph_free(broken);
  }
  assert_in_range(invalid, GRAPHS / 2, GRAPHS * 9 / 10);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(lines_of_descent_stay_valid_and_keep_their_size),
      cmocka_unit_test(a_cross_takes_from_both_parents),
      cmocka_unit_test(stored_graphs_mutate_and_cross_repeatably),
      cmocka_unit_test(an_invalid_parent_gives_a_valid_graph),
      cmocka_unit_test(nearly_valid_graphs_print_and_are_often_invalid),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
