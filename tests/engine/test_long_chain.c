// A long chain of ops takes memory in proportion to its length, and next to no stack.
#include <pthread.h>

#include "tests/support/compiled.h"

enum { SMALL_STACK = 256 << 10 };

// An op on the newest value, and what that does to the two elements.
typedef AssayValue *Link(AssayGraph *g, AssayValue *value, int position, uint32_t *elements);

// No rule can shorten this.
static AssayValue *arithmetic(AssayGraph *g, AssayValue *value, int position, uint32_t *elements) {
  uint32_t operand = 2 * position + 3;
  for (int i = 0; i < 2; i++)
    elements[i] = position % 2 ? elements[i] * operand : elements[i] ^ operand;
  return assay_binary(g, position % 2 ? "mul" : "xor", value, assay_uint(g, operand));
}

static AssayValue *with_movement(AssayGraph *g, AssayValue *value, int position,
                                 uint32_t *elements) {
  if (position % 3) return arithmetic(g, value, position, elements);
  uint32_t first = elements[0];
  elements[0] = elements[1], elements[1] = first;
  return assay_unary(g, "flip", value, "[0]");
}

typedef struct {
  Link *link;
  int length;
  const char *backend;
  uint32_t expected[2], got[2];
  int64_t nodes; // 0 after a failure
} Chain;

static void *compile_and_run(void *context) {
  Chain *c = context;
  AssayGraph *g = assay_graph_parse("x = input(u32, [2], values=[1, 2])");
  AssayValue *value = assay_find(g, "x");
  c->expected[0] = 1, c->expected[1] = 2;
  for (int i = 0; i < c->length; i++) value = c->link(g, value, i, c->expected);
  assay_name(g, value, "y");
  AssayProgram *p = assay_compile(g, c->backend, NULL);
  assay_graph_free(g);
  if (!assay_run(p) && !assay_estimate(p, ASSAY_FLOPS, NULL, NULL) &&
      !assay_get(p, "y", ASSAY_U32, c->got, 2))
    c->nodes = p->program->pool.node_count;
  else
    print_error("%s\n", assay_error_message());
  assay_program_free(p);
  return NULL;
}

static int64_t nodes_of(Link *link, int length, const char *backend) {
  Chain chain = {link, length, .backend = backend};
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, SMALL_STACK);
  assert_int_equal(pthread_create(&thread, &attributes, compile_and_run, &chain), 0);
  pthread_join(thread, NULL);
  pthread_attr_destroy(&attributes);
  assert_true(chain.nodes > length);
  assert_memory_equal(chain.got, chain.expected, sizeof chain.got);
  return chain.nodes;
}

static void a_chain_of_100000_ops_has_ten_times_the_nodes_of_one_of_10000(void **state) {
  (void)state;
  int64_t tenth = nodes_of(arithmetic, 10000, "interp");
  assert_in_range(nodes_of(arithmetic, 100000, "cpu-quick"), 9 * tenth, 11 * tenth);
}

static void movement_keeps_it_so(void **state) {
  (void)state;
  int64_t tenth = nodes_of(with_movement, 10000, "cpu-quick");
  assert_in_range(nodes_of(with_movement, 100000, "interp"), 9 * tenth, 11 * tenth);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_chain_of_100000_ops_has_ten_times_the_nodes_of_one_of_10000),
      cmocka_unit_test(movement_keeps_it_so),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
