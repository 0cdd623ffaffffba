// Queries, binding and copying, and that running out of memory leaks nothing.
#include <stdlib.h>
#include <string.h>

#include "tests/support/graphs.h"

// graph.mk has the linker send the library's allocations through these.
// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses the names
void *__real_malloc(size_t), *__real_calloc(size_t, size_t), __real_free(void *);
void *__wrap_malloc(size_t), *__wrap_calloc(size_t, size_t), __wrap_free(void *);
static int allocations_left = -1, blocks;

static bool may_allocate(void) { return allocations_left-- != 0 && (blocks++, true); }
void *__wrap_malloc(size_t size) { return may_allocate() ? __real_malloc(size) : NULL; }
void *__wrap_calloc(size_t n, size_t size) {
  return may_allocate() ? __real_calloc(n, size) : NULL;
}
void __wrap_free(void *block) { blocks -= block != NULL, __real_free(block); }
// NOLINTEND(bugprone-reserved-identifier)

static const char SAMPLE[] = "# A sample.\n"
                             "func f(a) {\n  b = flip(a, [0])\n  return b\n}\n"
                             "n = var(1, 4, 2)\n"
                             "x = input(i8, [2], values=[1, 2])\n"
                             "y = mul(x, x)\n"
                             "z = shrink(y, [[0, n]])\n"
                             "v9 = call(f, free)\n"
                             "expect z = [1, 4]\n";

static void producers_and_consumers_are_found(void **state) {
  (void)state;
  Graph *graph = parse_valid(SAMPLE);
  const GraphBlock *block = &graph->main;
  const IntList *consumers = graph_consumers(block, &graph->arena);
  ValueId n = graph_find(block, "n"), x = graph_find(block, "x"), z = graph_find(block, "z");
  assert_true(consumers[x].count == 1 && consumers[x].items[0] == 2);
  assert_true(consumers[n].count == 1 && consumers[n].items[0] == 3 && !consumers[z].count);
  ValueList reads = graph_node_reads(graph_producer(block, z), &graph->arena);
  assert_true(reads.count == 2 && reads.items[0] == graph_find(block, "y") && reads.items[1] == n);
  assert_int_equal(graph_find(block, "b"), NO_VALUE);
  assert_null(graph_producer(graph->functions.items[0], 0));
  graph_free(graph);
}

static void fresh_names_avoid_given_ones(void **state) {
  (void)state;
  Graph *graph = parse_valid(SAMPLE);
  GraphNode node = graph_node_defaults(GRAPH_VAR);
  for (int i = 0; i < 20; i++) {
    ValueId value = graph_append(graph, &graph->main, &node, NULL);
    assert_int_equal(graph_find(&graph->main, graph->main.values.items[value].name), value);
    if (i % 3 == 0) graph_drop_last(&graph->main);
  }
  graph_infer_outputs(graph);
  assert_round_trip(graph);
  graph_free(graph);
}

static void a_clone_outlives_its_original(void **state) {
  (void)state;
  Graph *graph = parse_valid(SAMPLE), *clone = graph_clone(graph);
  graph->main.nodes.items[1].values.items[0].value = 7;
  graph->functions.items[0]->nodes.items[0].axes.items[0] = 7;
  graph->expects.items[0].values.items[0].value = 7;
  graph_free(graph);
  assert_prints(clone, SAMPLE);
  graph_free(clone);
}

static void bound_data_is_printed_as_values(void **state) {
  (void)state;
  Graph *graph = parse_valid("n = var(1, 4, 2)\nb = input(i64, [1], seed=3)\ny = add(a, c)\n");
  Error err;
  Tensor halves = {.type = {DT_F16, 2, {1, 4}},
                   .data = (uint16_t[]){0x3555, 0x8001, 0x7c00, 0x7e01}};
  assert_true(graph_bind_input(graph, "a", &halves, &err));
  assert_true(graph_bind_input(
      graph, "b", &(Tensor){.type = {DT_I64, 1, {1}}, .data = (int64_t[]){INT64_MIN}}, &err));
  assert_true(graph_bind_input(
      graph, "c", &(Tensor){.type = {DT_F64, 0, {0}}, .data = (double[]){0.1 + 0.2}}, &err));
  assert_true(graph_bind_var(graph, "n", 4, &err));
  assert_false(graph_bind_var(graph, "n", 5, &err));
  assert_string_equal(err.message, "var 'n': 5 is outside its bounds [1, 4]");
  assert_false(graph_bind_input(graph, "b", &halves, &err));
  assert_string_equal(err.message, "input 'b': the dtype is i64, but the data is f16[1, 4]");
  assert_false(graph_bind_input(graph, "y", &halves, &err));
  assert_false(graph_bind_var(graph, "m", 1, &err));
  assert_prints(graph, "n = var(1, 4, 4)\n"
                       "b = input(i64, [1], values=[-9223372036854775808])\n"
                       "a = input(f16, [1, 4], values=[0.33325195, -5.9604645e-08, inf, nan])\n"
                       "c = input(f64, [], values=[0.30000000000000004])\n"
                       "y = add(a, c)\n");
  graph_free(graph);
}

static void a_failed_allocation_leaks_nothing(void **state) {
  (void)state;
  static char text[1 << 16];
  int length = sprintf(text, "%s", SAMPLE);
  for (int i = 0; i < 2000; i++) length += sprintf(text + length, "w%d = add(x, 1)\n", i);
  int failures = 0;
  for (bool done = false; !done; failures++) {
    Error err;
    blocks = 0;
    allocations_left = failures;
    Graph *graph = graph_parse(text, length, NULL, &err),
          *clone = graph ? graph_clone(graph) : NULL;
    allocations_left = -1;
    if (!graph) assert_int_equal(err.kind, ERROR_NO_MEMORY);
    done = clone != NULL;
    graph_free(graph);
    graph_free(clone);
    assert_int_equal(blocks, 0);
  }
  assert_true(failures > 5);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(producers_and_consumers_are_found),
      cmocka_unit_test(fresh_names_avoid_given_ones),
      cmocka_unit_test(a_clone_outlives_its_original),
      cmocka_unit_test(bound_data_is_printed_as_values),
      cmocka_unit_test(a_failed_allocation_leaks_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
