// Kernels written by hand: ones that overwrite what they read, and ones that hold vectors.
#include "engine/backends/common/backend.h"
#include "engine/codegen/decompose/decompose.h"
#include "engine/codegen/decompose/formula.h"
#include "engine/compiler/options.h"
#include "engine/uop/spec.h"
#include "tests/support/pool.h"

enum { ELEMENTS = 4 };

static const UOp *the_buffer(Pool *pool) {
  return uop_buffer(pool, SPACE_GLOBAL, 0, DT_U64, uop_index(pool, ELEMENTS));
}

// Runs the kernel with int64 emulated, on a buffer that holds 1 to 4.
static void assert_leaves(Pool *pool, const UOp *root, const uint64_t *expected) {
  Error err = {0};
  Rewriter rewriter = rewriter_new(pool);
  Kernel kernel = {.root = kernel_decompose(&rewriter, DECOMPOSE_INT64, root), .buffer_count = 1};
  assert_true(spec_check(pool, kernel.root, FORM_EXPANDED, &err));
  assert_true(decompose_check(pool, DECOMPOSE_INT64, kernel.root, &err));
  LinearKernel linear = kernel_linearize(pool, &kernel);

  uint64_t data[ELEMENTS] = {1, 2, 3, 4};
  const Memory *memory = interp_backend.memory;
  DeviceBuffer *buffer = memory->allocate(0, sizeof data, &err);
  Launch launch = {&linear, .buffers = &buffer, .counts = &(Counts){0}, .scratch = &pool->scratch};
  assert_true(memory->upload(buffer, data, &err) && interp_backend.launch(&launch, &err) &&
              memory->download(data, buffer, &err));
  memory->release(buffer);
  assert_memory_equal(data, expected, sizeof data);
}

static void the_low_word_is_read_before_it_is_overwritten(void **state) {
  Pool *pool = *state;
  const UOp *buffer = the_buffer(pool), *at = uop_index(pool, 1);
  const UOp *shifted = SHL(uop_load(pool, buffer, at, NULL), 32);
  assert_leaves(pool, uop_store(pool, buffer, at, shifted, NULL),
                (uint64_t[]){1, UINT64_C(2) << 32, 3, 4});
}

static void awaiting_a_load_awaits_both_words(void **state) {
  Pool *pool = *state;
  const UOp *buffer = the_buffer(pool), *first = uop_index(pool, 0);
  const UOp *old = uop_load(pool, buffer, first, NULL);
  const UOp *overwrite =
      uop_store(pool, UOP(pool, OP_AFTER, 0, buffer, old), first, NUMBER(DT_U64, -1), NULL);
  const UOp *keep = uop_store(pool, buffer, uop_index(pool, 3), old, NULL);
  assert_leaves(pool, UOP(pool, OP_GROUP, 0, overwrite, keep), (uint64_t[]){UINT64_MAX, 2, 3, 1});
}

static void a_masked_vector_moves_up_in_place(void **state) {
  Pool *pool = *state;
  const UOp *buffer = the_buffer(pool), *open = uop_bool(pool, true);
  const UOp *nines = UOP(pool, OP_SPLAT, ELEMENTS, NUMBER(DT_U64, 9));
  const UOp *moved = UOP(pool, OP_LOAD, 0, buffer, uop_index(pool, -1), nines, open,
                         uop_index(pool, 1), uop_index(pool, ELEMENTS));
  const UOp *store = UOP(pool, OP_STORE, 0, buffer, uop_index(pool, 0), ADD(moved, nines), open,
                         uop_index(pool, 0), uop_index(pool, 3));
  assert_leaves(pool, store, (uint64_t[]){18, 10, 11, 4});
}

static void only_what_is_lacking_is_touched_or_refused(void **state) {
  Pool *pool = *state;
  const UOp *buffer = the_buffer(pool), *at = uop_index(pool, 0);
  const UOp *sine = uop_unary(pool, OP_SIN, CAST(uop_load(pool, buffer, at, NULL), DT_F16));
  const UOp *root = uop_store(pool, buffer, at, CAST(sine, DT_U64), NULL);
  Rewriter rewriter = rewriter_new(pool);
  const unsigned used = DECOMPOSE_SIN | DECOMPOSE_F16 | DECOMPOSE_INT64;
  for (unsigned bit = 1; bit <= DECOMPOSE_INT64; bit *= 2) {
    Error err = {0};
    const UOp *after = kernel_decompose(&rewriter, bit, root);
    assert_int_equal(after == root, !(bit & used));
    assert_int_equal(decompose_check(pool, bit, root, &err), !(bit & used));
    assert_true(decompose_check(pool, bit, after, &err));
    assert_int_equal(uop_contains(after, OP_SIN), bit != DECOMPOSE_SIN);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      POOL_TEST(the_low_word_is_read_before_it_is_overwritten),
      POOL_TEST(awaiting_a_load_awaits_both_words),
      POOL_TEST(a_masked_vector_moves_up_in_place),
      POOL_TEST(only_what_is_lacking_is_touched_or_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
