// Kernels written by hand: what they compute on each backend, and what they cost.
#include <string.h>

#include "engine/api/program.h"
#include "tests/support/programs.h"
#include "tests/support/uops.h"

#define DEEP OPTIONS("spec=4")

static void set_floats(AssayProgram *p, const char *name, const float *values, size_t count) {
  assert_ok(assay_set_input(p, name, ASSAY_F32, values, count));
}

static const float ramp[] = {1, 2, 3, 4, 5, 6, 7, 8};

static AssayKernel *row_sums(AssayRangeKind outer) {
  AssayKernel *k = assay_kernel_new();
  AssayUOp *n = assay_kernel_var(k, "n", 0, 8, 4);
  AssayUOp *x = assay_kernel_input(k, "x", ASSAY_F32, "[2, n]");
  AssayUOp *y = assay_kernel_output(k, "y", ASSAY_F32, "[2]");
  AssayUOp *row = assay_uop_range(k, outer, INDEX(2));
  AssayUOp *sum = assay_uop_registers(k, ASSAY_F32, 1);
  STORE(sum, INDEX(0), F32(0));
  AssayUOp *column = assay_uop_range(k, ASSAY_SERIAL, n);
  STORE(sum, INDEX(0), OP("add", LOAD(sum, INDEX(0)), LOAD(x, OP("mulacc", row, n, column))));
  assay_uop_end(k);
  STORE(y, row, LOAD(sum, INDEX(0)));
  assay_uop_end(k);
  return k;
}

static void one_compile_serves_every_binding(void **state) {
  (void)state;
  FOR_EACH_BACKEND(backend) {
    for (AssayRangeKind kind = ASSAY_SERIAL; kind <= ASSAY_GLOBAL; kind++) {
      AssayProgram *p = compiled_kernel(row_sums(kind), *backend, OPTIONS("spec=4", "threads=2"));
      const char *const sums[] = {"0 0", "1 2", "3 7", "6 15", "10 26"};
      for (int n = 0; n <= 4; n++) {
        assert_ok(assay_set_var(p, "n", n));
        set_floats(p, "x", ramp, 2 * n);
        assert_ok(assay_run(p));
        assert_elements(p, "y", sums[n]);
        assert_int_equal(exact_cost(p, ASSAY_FLOPS), 2 * n);
        assert_int_equal(exact_cost(p, ASSAY_TRAFFIC), 8 * n + 8);
        assert_int_equal(exact_cost(p, ASSAY_PEAK), 8 * n + 8);
      }
      assert_string_equal(assay_formula(p, ASSAY_FLOPS), "2*n");
      assay_program_free(p);
    }
  }
}

// In order, y[i + 1] = -1 is overwritten by the next iteration. A block of iterations would do all
// of the first stores and then all of the second, so the interpreter has to fall back.
static void iterations_that_store_to_one_element_keep_their_order(void **state) {
  (void)state;
  AssayKernel *k = assay_kernel_new();
  AssayUOp *x = assay_kernel_input(k, "x", ASSAY_F32, "[4]");
  AssayUOp *y = assay_kernel_output(k, "y", ASSAY_F32, "[5]");
  AssayUOp *i = assay_uop_range(k, ASSAY_SERIAL, INDEX(4));
  STORE(y, i, LOAD(x, i));
  STORE(y, OP("add", i, INDEX(1)), F32(-1));
  assay_uop_end(k);
  AssayProgram *p = compiled_kernel(k, "interp", DEEP);
  set_floats(p, "x", ramp, 4);
  assert_ok(assay_run(p));
  assert_elements(p, "y", "1 2 3 4 -1");
  assert_int_equal(exact_cost(p, ASSAY_TRAFFIC), 12 * sizeof(float));
  assay_program_free(p);
}

// The square lies halfway between two floats, and the addend is too small for a double to keep.
static void mulacc_rounds_once_on_every_backend(void **state) {
  (void)state;
  FOR_EACH_BACKEND(backend) {
    AssayKernel *k = assay_kernel_new();
    AssayUOp *x = assay_kernel_input(k, "x", ASSAY_F32, "[2]"), *factor = LOAD(x, INDEX(0));
    STORE(assay_kernel_output(k, "y", ASSAY_F32, "[1]"), INDEX(0),
          OP("mulacc", factor, factor, LOAD(x, INDEX(1))));
    AssayProgram *p = compiled_kernel(k, *backend, NULL);
    set_floats(p, "x", (float[]){0x1.001p0f, 0x1p-80f}, 2);
    float y;
    assert_ok(assay_run(p));
    assert_ok(assay_get(p, "y", ASSAY_F32, &y, 1));
    assert_true(y == 0x1.002002p0f);
    assay_program_free(p);
  }
}

// Each load is used only after the stores that follow it.
static AssayKernel *loads_around_stores(void) {
  AssayKernel *k = assay_kernel_new();
  AssayUOp *x = assay_kernel_input(k, "x", ASSAY_F32, "[2]");
  AssayUOp *y = assay_kernel_output(k, "y", ASSAY_F32, "[6]");
  AssayUOp *first = INDEX(0), *never = assay_uop_int(k, ASSAY_BOOL, 0), *seen[6];
  AssayUOp *is_set = OP("lt", F32(0), LOAD(x, INDEX(1)));
  seen[0] = LOAD(x, first);
  seen[1] = OP("where", is_set, assay_uop_load(k, x, first, 1, is_set), F32(-1));
  STORE(x, first, F32(10));
  assay_uop_store(k, x, first, F32(11), never);
  seen[2] = LOAD(x, first);
  assay_uop_range(k, ASSAY_SERIAL, INDEX(3));
  STORE(x, first, OP("add", LOAD(x, first), F32(1))); // does not depend on its loop
  assay_uop_end(k);
  assay_uop_store(k, x, first, F32(11), never);
  seen[3] = LOAD(x, first);
  seen[4] = assay_uop_load(k, x, INDEX(99), 1, never);
  STORE(x, first, F32(10)); // as an earlier store was
  seen[5] = LOAD(x, first);
  STORE(x, first, seen[3]); // not what it overwrites
  for (int i = 0; i < 6; i++) STORE(y, INDEX(i), seen[i]);
  return k;
}

static void loads_keep_their_place_among_stores(void **state) {
  (void)state;
  FOR_EACH_BACKEND(backend) {
    AssayProgram *p = compiled_kernel(loads_around_stores(), *backend, DEEP);
    set_floats(p, "x", ramp, 2);
    assert_ok(assay_verify(p));
    assert_ok(assay_run(p));
    assert_elements(p, "y", "1 1 10 13 0 10");
    assert_elements(p, "x", "13 2");
    assay_program_free(p);
  }
}

static void an_if_guards_its_accesses(void **state) {
  (void)state;
  FOR_EACH_BACKEND(backend) {
    AssayKernel *k = assay_kernel_new();
    AssayUOp *x = assay_kernel_input(k, "x", ASSAY_F32, "[5]");
    AssayUOp *i = assay_uop_range(k, ASSAY_SERIAL, INDEX(1000));
    assay_uop_if(k, OP("lt", i, INDEX(3)));
    STORE(x, i, OP("mul", LOAD(x, i), assay_uop_cast(k, i, ASSAY_F32)));
    assay_uop_end(k);
    assay_uop_end(k);
    AssayProgram *p = compiled_kernel(k, *backend, DEEP);
    set_floats(p, "x", ramp, 5);
    assert_int_equal(exact_cost(p, ASSAY_TRAFFIC), 24);
    for (int run = 0; run < 2; run++) assert_ok(assay_run(p));
    assert_elements(p, "x", "0 2 12 4 5");
    assay_program_free(p);
  }
}

// Each work group turns its 2 x 2 threads' elements round, twice, through one shared buffer.
static AssayKernel *rotation(bool waits) {
  AssayKernel *k = assay_kernel_new();
  AssayUOp *x = assay_kernel_input(k, "x", ASSAY_F32, "[2, 4]");
  AssayUOp *y = assay_kernel_output(k, "y", ASSAY_F32, "[2, 4]");
  AssayUOp *group = assay_uop_range(k, ASSAY_GLOBAL, INDEX(2));
  AssayUOp *shared = assay_uop_shared(k, ASSAY_F32, 4);
  AssayUOp *high = assay_uop_range(k, ASSAY_LOCAL, INDEX(2));
  AssayUOp *own = OP("mulacc", high, INDEX(2), assay_uop_range(k, ASSAY_LOCAL, INDEX(2)));
  AssayUOp *at = OP("mulacc", group, INDEX(4), own), *value = LOAD(x, at);
  for (int turn = 0; turn < 2; turn++) {
    STORE(shared, own, value);
    if (waits) assay_uop_barrier(k);
    value = LOAD(shared, OP("mod", OP("add", own, INDEX(1)), INDEX(4)));
    if (waits) assay_uop_barrier(k);
  }
  STORE(y, at, value);
  for (int i = 0; i < 3; i++) assay_uop_end(k);
  return k;
}

static void a_work_group_meets_at_barriers(void **state) {
  (void)state;
  AssayProgram *p;
  for (int i = 0; i < 2; i++) {
    p = compiled_kernel(rotation(true), i ? "cuda-emu" : "interp", DEEP);
    set_floats(p, "x", ramp, 8);
    assert_ok(assay_run(p));
    assert_elements(p, "y", "3 4 1 2 7 8 5 6");
    assert_int_equal(exact_cost(p, ASSAY_TRAFFIC), 8 * 6 * 4);
    assert_int_equal(exact_cost(p, ASSAY_FOOTPRINT), 64);
    assay_program_free(p);
  }
  p = compiled_kernel(rotation(false), "interp", NULL);
  set_floats(p, "x", ramp, 8);
  assert_refused(assay_run(p), ASSAY_STRAY_ACCESS, "unwritten memory");
  assay_program_free(p);
}

static void a_backend_without_work_groups_says_so(void **state) {
  (void)state;
  AssayKernel *k = rotation(true);
  assert_refused(!assay_kernel_compile(k, "cpu", NULL), ASSAY_UNSUPPORTED, "no local ranges");
  assert_refused(!assay_kernel_compile(k, "cpu-quick", NULL), ASSAY_UNSUPPORTED, "no local ranges");
  assay_program_free(compiled_kernel(k, "interp", NULL));
}

// y = where(x < 3, x * x, x), with the lanes turned round.
static AssayKernel *vectors_of(AssayDType dtype) {
  AssayKernel *k = assay_kernel_new();
  AssayUOp *x = assay_kernel_input(k, "x", ASSAY_F32, "[8]");
  AssayUOp *y = assay_kernel_output(k, "y", dtype, "[8]");
  AssayUOp *small =
      assay_kernel_output(k, "small", dtype == ASSAY_U8 ? ASSAY_BOOL : ASSAY_F32, "[8]");
  AssayUOp *at = OP("mul", assay_uop_range(k, ASSAY_SERIAL, INDEX(2)), INDEX(4)), *lanes[4];
  AssayUOp *v = assay_uop_cast(k, assay_uop_load(k, x, at, 4, NULL), dtype);
  for (int i = 0; i < 4; i++) lanes[i] = assay_uop_int(k, dtype, 3);
  AssayUOp *is_small = OP("lt", v, assay_uop_stack(k, lanes, 4));
  v = OP("where", is_small, OP("mul", v, v), v);
  for (int i = 0; i < 4; i++) lanes[i] = assay_uop_lane(k, v, 3 - i);
  STORE(y, at, assay_uop_stack(k, lanes, 4));
  STORE(small, at, dtype == ASSAY_U8 ? is_small : assay_uop_cast(k, is_small, ASSAY_F32));
  assay_uop_end(k);
  return k;
}

static void vectors_of_every_dtype_run_everywhere(void **state) {
  (void)state;
  FOR_EACH_BACKEND(backend) {
    for (AssayDType dtype = ASSAY_I8; dtype <= ASSAY_F64; dtype++) {
      const char *decompose = strcmp(*backend, "cpu-quick") ? "decompose=none" : "decompose=all";
      AssayProgram *p = compiled_kernel(vectors_of(dtype), *backend, OPTIONS("spec=4", decompose));
      set_floats(p, "x", ramp, 8);
      assert_ok(assay_verify(p));
      assert_ok(assay_run(p));
      assert_elements(p, "y", "4 3 4 1 8 7 6 5");
      assert_elements(p, "small", "1 1 0 0 0 0 0 0");
      assay_program_free(p);
    }
  }
}

static void vectors_stay_whole_only_where_the_backend_has_them(void **state) {
  (void)state;
  FOR_EACH_BACKEND(backend) {
    AssayProgram *p = compiled_kernel(vectors_of(ASSAY_F32), *backend, NULL);
    assert_int_equal(uop_contains(p->program->plan.kernels.items[0].root, OP_LANES),
                     strcmp(*backend, "cpu-quick") != 0);
    assay_program_free(p);
  }
}

typedef struct {
  float factor;
  int calls;
} Scaling;

static void scale_pair(void *context, void *const *arguments) {
  Scaling *scaling = context;
  float *pair = arguments[0];
  pair[1] = pair[0] * scaling->factor + (float)*(const int64_t *)arguments[1];
  pair[0] = 0;
  scaling->calls++;
}

static void negate_pair(void *context, void *const *arguments) {
  (void)context;
  float *pair = arguments[0];
  pair[1] = -pair[0];
}

static AssayKernel *calling(AssayHostFunction *function, void *context) {
  AssayKernel *k = assay_kernel_new();
  AssayUOp *n = assay_kernel_var(k, "n", 1, 8, 3);
  AssayUOp *x = assay_kernel_input(k, "x", ASSAY_F32, "[n]");
  AssayUOp *y = assay_kernel_output(k, "y", ASSAY_F32, "[n, 2]");
  AssayUOp *i = assay_uop_range(k, ASSAY_SERIAL, n), *pair = assay_uop_registers(k, ASSAY_F32, 2);
  STORE(pair, INDEX(0), LOAD(x, i));
  AssayUOp *before = LOAD(pair, INDEX(0));
  assay_uop_call(k, function, context, (AssayUOp *[]){pair, i}, 2);
  AssayUOp *both[] = {before, LOAD(pair, INDEX(1))};
  STORE(y, OP("mul", i, INDEX(2)), assay_uop_stack(k, both, 2));
  assay_uop_end(k);
  return k;
}

// On `cpu` the second program finds the first one's code in the cache.
static void a_host_function_gets_the_address_of_registers(void **state) {
  (void)state;
  FOR_EACH_BACKEND(backend) {
    Scaling scaling = {10, 0};
    const char *const *options = OPTIONS("spec=4", "decompose=int64");
    AssayProgram *p = compiled_kernel(calling(scale_pair, &scaling), *backend, options);
    AssayProgram *q = compiled_kernel(calling(negate_pair, NULL), *backend, options);
    set_floats(p, "x", ramp, 3);
    set_floats(q, "x", ramp, 3);
    assert_ok(assay_run(p));
    assert_ok(assay_run(q));
    assert_elements(p, "y", "1 10 2 21 3 32");
    assert_elements(q, "y", "1 -1 2 -2 3 -3");
    assert_int_equal(scaling.calls, 3);
    assert_int_equal(exact_cost(p, ASSAY_TRAFFIC), 36);
    assay_program_free(p);
    assay_program_free(q);
  }
}

static void a_grid_has_no_host_and_nothing_outside_it(void **state) {
  (void)state;
  AssayKernel *k = calling(negate_pair, NULL);
  assert_refused(!assay_kernel_compile(k, "cuda-emu", NULL), ASSAY_UNSUPPORTED, "host functions");
  assay_kernel_free(k);
  k = rotation(true);
  STORE(assay_kernel_output(k, "done", ASSAY_F32, "[]"), INDEX(0), F32(1));
  assert_refused(!assay_kernel_compile(k, "cuda-emu", NULL), ASSAY_UNSUPPORTED, "in one nest");
  assay_kernel_free(k);
}

static const char *source_of(AssayProgram *p) {
  const LinearKernel *kernel = p->program->linear;
  return p->program->backend->render(&p->program->target, &kernel, 1, &p->graph->arena);
}

static void source_holds_no_function_pointer(void **state) {
  (void)state;
  AssayProgram *p = compiled_kernel(calling(scale_pair, &(Scaling){0}), "cpu", NULL);
  AssayProgram *q = compiled_kernel(calling(negate_pair, NULL), "cpu", NULL);
  assert_string_equal(source_of(p), source_of(q));
  assay_program_free(p);
  assay_program_free(q);
}

static void run_again(void *context, void *const *arguments) {
  assert_refused(assay_run(*(AssayProgram **)context), ASSAY_INVALID, "the program is running");
  negate_pair(NULL, arguments);
}

static void a_host_function_cannot_use_its_own_program(void **state) {
  (void)state;
  AssayProgram *p = compiled_kernel(calling(run_again, &p), "cpu-quick", NULL);
  set_floats(p, "x", ramp, 3);
  assert_ok(assay_run(p));
  assert_elements(p, "y", "1 -1 2 -2 3 -3");
  assay_program_free(p);
}

static void argument_slots_outlast_any_order_of_the_call(void **state) {
  (void)state;
  FOR_EACH_BACKEND(backend) {
    AssayKernel *k = assay_kernel_new();
    AssayUOp *difference = assay_kernel_output(k, "difference", ASSAY_F32, "[]");
    AssayUOp *a = assay_kernel_input(k, "a", ASSAY_F32, "[]");
    assay_kernel_input(k, "unused", ASSAY_F32, "[]");
    AssayUOp *quotient = assay_kernel_output(k, "quotient", ASSAY_F32, "[]");
    AssayUOp *b = LOAD(assay_kernel_input(k, "b", ASSAY_F32, "[]"), INDEX(0));
    STORE(quotient, INDEX(0), OP("div", LOAD(a, INDEX(0)), b));
    STORE(difference, INDEX(0), OP("sub", LOAD(a, INDEX(0)), b));
    AssayProgram *p = compiled_kernel(k, *backend, NULL);
    for (int first = 0; first < 5; first++) {
      for (int second = first + 1; second < 5; second++) {
        float cells[5], inputs[] = {12, 99, 4}, *next = inputs;
        void *list[5];
        for (int i = 0; i < 5; i++) {
          cells[i] = i == first || i == second ? -1 : *next++;
          list[i] = &cells[i];
        }
        assert_ok(assay_run_with(p, list, (size_t[]){4, 4, 4, 4, 4}, 5, (int[]){first, second}, 2));
        next = inputs;
        for (int i = 0; i < 5; i++)
          assert_true(cells[i] == (i == first ? 8 : i == second ? 3 : *next++));
      }
    }
    assay_program_free(p);
  }
}

// Copies `count` elements of x, from `from`, to y, from `to`.
static AssayProgram *copying(const char *backend, int from, int to, int count) {
  AssayKernel *k = assay_kernel_new();
  AssayUOp *x = assay_kernel_input(k, "x", ASSAY_F32, "[4]");
  AssayUOp *y = assay_kernel_output(k, "y", ASSAY_F32, "[4]");
  AssayUOp *i = assay_uop_range(k, ASSAY_SERIAL, INDEX(count));
  STORE(y, OP("add", i, INDEX(to)), LOAD(x, OP("add", i, INDEX(from))));
  assay_uop_end(k);
  AssayProgram *p = compiled_kernel(k, backend, NULL);
  set_floats(p, "x", ramp, 4);
  return p;
}

static void stray_accesses_are_reported(void **state) {
  (void)state;
  static const struct {
    int from, to, count;
    const char *cause;
  } cases[] = {{1, 0, 4, "out of bounds: a load at index 4"},
               {-1, 0, 4, "out of bounds: a load at index -1"},
               {0, 1, 4, "out of bounds: a store at index 4"},
               {0, 0, 1, "byte 4 of a result of 16 bytes was never written"},
               {0, 0, 0, "byte 0 of a result of 16 bytes was never written"}};
  FOR_EACH_BACKEND(backend) {
    for (int i = 0; i < COUNT_OF(cases); i++) {
      AssayProgram *p = copying(*backend, cases[i].from, cases[i].to, cases[i].count);
      assert_refused(assay_verify(p), ASSAY_STRAY_ACCESS, cases[i].cause);
      if (cases[i].to) assert_refused(assay_run(p), ASSAY_STRAY_ACCESS, "bounds");
      assay_program_free(p);
    }
  }
}

static void registers_hold_nothing_at_each_iteration(void **state) {
  (void)state;
  AssayKernel *k = assay_kernel_new();
  AssayUOp *y = assay_kernel_output(k, "y", ASSAY_F32, "[2]");
  AssayUOp *i = assay_uop_range(k, ASSAY_SERIAL, INDEX(2));
  AssayUOp *cell = assay_uop_registers(k, ASSAY_F32, 1);
  assay_uop_store(k, cell, INDEX(0), F32(1), OP("lt", i, INDEX(1)));
  STORE(y, i, LOAD(cell, INDEX(0)));
  assay_uop_end(k);
  AssayProgram *p = compiled_kernel(k, "interp", NULL);
  assert_refused(assay_run(p), ASSAY_STRAY_ACCESS,
                 "unwritten memory: a load at index 0 of register");
  assay_program_free(p);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(one_compile_serves_every_binding),
      cmocka_unit_test(loads_keep_their_place_among_stores),
      cmocka_unit_test(an_if_guards_its_accesses),
      cmocka_unit_test(a_work_group_meets_at_barriers),
      cmocka_unit_test(a_backend_without_work_groups_says_so),
      cmocka_unit_test(vectors_of_every_dtype_run_everywhere),
      cmocka_unit_test(vectors_stay_whole_only_where_the_backend_has_them),
      cmocka_unit_test(a_host_function_gets_the_address_of_registers),
      cmocka_unit_test(a_grid_has_no_host_and_nothing_outside_it),
      cmocka_unit_test(source_holds_no_function_pointer),
      cmocka_unit_test(a_host_function_cannot_use_its_own_program),
      cmocka_unit_test(argument_slots_outlast_any_order_of_the_call),
      cmocka_unit_test(iterations_that_store_to_one_element_keep_their_order),
      cmocka_unit_test(mulacc_rounds_once_on_every_backend),
      cmocka_unit_test(stray_accesses_are_reported),
      cmocka_unit_test(registers_hold_nothing_at_each_iteration),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
