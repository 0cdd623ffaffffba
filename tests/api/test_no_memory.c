// Fails the engine's first allocation, then its second, and so on until the work is done. Each time
// the error must come back, and every block must be freed.
#include <stdlib.h>

#include "tests/support/programs.h"
#include "tests/support/uops.h"

static int allocations_left = -1, live_count;
static void *live[4096];

static bool may_allocate(void) { return allocations_left-- != 0; }

static void *remember(void *block) {
  assert_true(live_count < COUNT_OF(live));
  if (block) live[live_count++] = block;
  return block;
}

// The engine also frees blocks that the C library made for it.
static void forget(const void *block) {
  for (int i = 0; i < live_count; i++)
    if (live[i] == block) live[i] = live[--live_count];
}

// NOLINTBEGIN(bugprone-reserved-identifier): api.mk has the linker choose these names
void *__wrap_malloc(size_t size), *__wrap_calloc(size_t count, size_t size),
    *__wrap_realloc(void *block, size_t size), __wrap_free(void *block);

void *__wrap_malloc(size_t size) { return may_allocate() ? remember(malloc(size)) : NULL; }
void *__wrap_calloc(size_t count, size_t size) {
  return may_allocate() ? remember(calloc(count, size)) : NULL;
}
void *__wrap_realloc(void *block, size_t size) {
  if (!may_allocate()) return NULL;
  forget(block);
  return remember(realloc(block, size));
}
void __wrap_free(void *block) {
  forget(block);
  free(block);
}
// NOLINTEND(bugprone-reserved-identifier)

typedef AssayProgram *Maker(const char *backend);

static AssayProgram *compile_and_free(AssayGraph *g, const char *backend, const char *option) {
  AssayProgram *p = assay_compile(g, backend, OPTIONS("spec=4", option));
  assay_graph_free(g);
  return p;
}

static AssayProgram *from_file(const char *backend) {
  return compile_and_free(assay_graph_read("corpus/graph/perceptron-training-step.graph"), backend,
                          "opt=default");
}

static AssayProgram *op_by_op(const char *backend) {
  AssayGraph *g = assay_graph_parse("n = var(1, 8, 4)");
  AssayValue *list[] = {NULL, assay_input(g, "x", ASSAY_F32, "[n, 4]")};
  assay_function(g, "f", (const char *[]){"a"}, 1);
  AssayValue *body =
      assay_unary(g, "sin", assay_unary(g, "softmax", assay_find(g, "a"), NULL), NULL);
  assay_return(g, &body, 1);
  assay_call(g, "f", list, 2, (int[]){0}, 1, "precompile=true");
  AssayValue *total = assay_unary(g, "sum", assay_unary(g, "shard", list[0], "2, 1"), NULL);
  assay_binary(g, "assign", list[1], assay_binary(g, "grad", total, list[1]));
  assay_output(g, assay_name(g, total, "loss"));
  assay_graph_text(g);
  return compile_and_free(g, backend, "decompose=sin");
}

static void add_one(void *context, void *const *arguments) {
  (void)context;
  *(float *)arguments[0] += 1;
}

static AssayProgram *by_hand(const char *backend) {
  AssayKernel *k = assay_kernel_new();
  AssayUOp *x = assay_kernel_input(k, "x", ASSAY_F32, "[4]");
  AssayUOp *cell = assay_uop_registers(k, ASSAY_F32, 4);
  STORE(cell, INDEX(0), assay_uop_load(k, x, INDEX(0), 4, NULL));
  for (int i = 0; i < 50; i++) {
    assay_uop_range(k, ASSAY_SERIAL, INDEX(2));
    assay_uop_call(k, add_one, NULL, &cell, 1);
    assay_uop_end(k);
  }
  STORE(assay_kernel_output(k, "loss", ASSAY_F32, "[]"), INDEX(0), LOAD(cell, INDEX(0)));
  AssayProgram *p = assay_kernel_compile(k, backend, OPTIONS("spec=4"));
  assay_kernel_free(k);
  return p;
}

static bool use(AssayProgram *p, int step, float *loss) {
  switch (step) {
  case 0: return assay_initialise(p, "x", ASSAY_FAN_IN_UNIFORM, 1) == ASSAY_OK;
  case 1: return assay_formula(p, ASSAY_TRAFFIC);
  case 2: return assay_verify(p) == ASSAY_OK;
  case 3:
  case 4: return assay_run(p) == ASSAY_OK;
  default: return assay_get(p, "loss", ASSAY_F32, loss, 1) == ASSAY_OK;
  }
}

// A call on a program that fails is made again, and must then give what it would have given.
static bool attempt(Maker *make, const char *backend, float *loss) {
  AssayProgram *p = make(backend);
  bool is_made = p;
  if (!p) assert_refused(true, ASSAY_NO_MEMORY, "");
  for (int step = 0; p && step <= 5; step++) {
    if (use(p, step, loss)) continue;
    assert_refused(true, ASSAY_NO_MEMORY, "memory");
    assert_true(use(p, step, loss));
  }
  assay_program_free(p);
  return is_made;
}

static void fail_each_allocation(Maker *make) {
  live_count = 0; // the rules were parsed before main, and stay
  FOR_EACH_BACKEND(backend) {
    float expected = 0, loss = 0;
    assert_true(attempt(make, *backend, &expected)); // which also fills the cache of `cpu`
    int failures = 0;
    for (bool has_failed = true; has_failed; failures += has_failed) {
      allocations_left = failures;
      bool is_made = attempt(make, *backend, &loss);
      has_failed = allocations_left < 0;
      allocations_left = -1;
      if (live_count)
        fail_msg("%s: %d blocks leak when allocation %d fails", *backend, live_count, failures);
      assert_true(!is_made || loss == expected);
    }
    assert_true(failures > 30);
  }
}

static void a_graph_from_a_file_leaks_nothing(void **state) {
  (void)state;
  fail_each_allocation(from_file);
}

static void a_graph_built_op_by_op_leaks_nothing(void **state) {
  (void)state;
  fail_each_allocation(op_by_op);
}

static void a_kernel_written_by_hand_leaks_nothing(void **state) {
  (void)state;
  fail_each_allocation(by_hand);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_graph_from_a_file_leaks_nothing),
      cmocka_unit_test(a_graph_built_op_by_op_leaks_nothing),
      cmocka_unit_test(a_kernel_written_by_hand_leaks_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
