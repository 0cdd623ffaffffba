// Each condition of the spec can fail, on a node that breaks it and no earlier one.
#include <string.h>

#include "engine/graph/graph.h"
#include "engine/uop/kernel.h"
#include "engine/uop/spec.h"
#include "tests/support/pool.h"

#define I(value) uop_index(pool, value)
#define F(value) uop_float(pool, DT_F32, value)
#define NODE(op, ...) UOP(pool, OP_##op, __VA_ARGS__)
#define SHAPE(...) NODE(SHAPE, 0, __VA_ARGS__)
#define TYPED(op, dtype, arg, ...)                                  \
  uop_make(pool, OP_##op, dtype, arg, (const UOp *[]){__VA_ARGS__}, \
           COUNT_OF(((const UOp *[]){__VA_ARGS__})))

static void breaks(const UOp *node, const char *condition) {
  for (int i = 0; i < node->count; i++) assert_null(spec_violation(node->src[i]));
  const char *broken = spec_violation(node);
  if (!broken || !strstr(broken, condition))
    fail_msg("%s: expected '%s', but got '%s'", op_info[node->op].name, condition,
             broken ? broken : "nothing");
}

static const UOp *tensor(Pool *pool, DType dtype, int rows, int columns) {
  const UOp *shape = SHAPE(I(rows), I(columns));
  return uop_make(pool, OP_INPUT, dtype, 0, &shape, 1);
}

static void scalars_and_arithmetic(void **state) {
  Pool *pool = *state;
  const UOp *x = tensor(pool, DT_F32, 2, 3);
  breaks(uop_const(pool, DT_VOID, (Scalar){0}), "the op takes this dtype");
  breaks(NODE(SQRT, 0, I(4)), "the op takes this dtype");
  breaks(uop_const(pool, DT_U8, (Scalar){.u = 256}), "a constant fits its dtype");
  breaks(uop_const(pool, DT_F32, (Scalar){.f = 0.1}), "a constant fits its dtype");
  breaks(uop_var(pool, 0, 2, 1), "constant bounds, in order");
  breaks(NODE(ADD, 0, F(1), I(1)), "operands are values of one dtype");
  breaks(NODE(ADD, 0, x, tensor(pool, DT_F32, 3, 2)), "operands have one shape");
  breaks(NODE(ADD, 0, NODE(SPLAT, 4, F(1)), F(1)), "one number of lanes");
  breaks(NODE(WHERE, 0, F(1), F(2), F(3)), "the condition is a bool");
  breaks(uop_cast(pool, F(1), DT_INDEX), "no float is cast to an index");
  breaks(uop_bitcast(pool, F(1), DT_I64), "a bitcast keeps the width");
}

static void shapes_and_movement(void **state) {
  Pool *pool = *state;
  const UOp *x = tensor(pool, DT_F32, 2, 3), *zeros = SHAPE(I(0), I(0));
  breaks(SHAPE(F(2)), "a shape holds sizes");
  breaks(TYPED(INPUT, DT_F32, 0, I(2)), "the shape is a shape");
  breaks(TYPED(IOTA, DT_INDEX, 0, I(2)), "the shape is a shape");
  breaks(NODE(RESHAPE, 0, x, I(6)), "the shape is a shape");
  breaks(NODE(EXPAND, 0, x, SHAPE(I(4), I(3))), "only axes of size 1 expand");
  breaks(NODE(PERMUTE, 0x11, x), "names each axis once");
  breaks(NODE(FLIP, 4, x), "the axes exist");
  breaks(NODE(SHRINK, 0, x, x->shape, SHAPE(I(0))), "one bound an axis");
  breaks(NODE(WINDOW, 0, x, x->shape, I(1), I(1)), "adds one axis of taps");
  breaks(NODE(PAD, 0, x, SHAPE(I(6)), zeros, F(0)), "one bound an axis");
  breaks(NODE(PAD, 0, x, x->shape, zeros, I(0)), "the fill is a constant of the same dtype");
  breaks(NODE(STACK, 0, x, tensor(pool, DT_F32, 2, 4)), "matching shapes");
  breaks(NODE(STACK, 0, x, tensor(pool, DT_F64, 2, 3)), "the parts have one dtype");
  breaks(NODE(CONCAT, 0, x, tensor(pool, DT_F32, 2, 4)), "matching shapes");
  breaks(NODE(GATHER, 0, x, x), "positions are indices");
}

static void reductions_state_devices_and_calls(void **state) {
  Pool *pool = *state;
  const UOp *x = tensor(pool, DT_F32, 2, 3);
  breaks(NODE(REDUCE_AXES, reduce_arg(OP_SUB, 1), x), "a reduction is add, mul, max or min");
  breaks(NODE(REDUCE_AXES, reduce_arg(OP_ADD, 1), tensor(pool, DT_F16, 2, 3)),
         "halves accumulate in f32");
  breaks(NODE(ASSIGN, 0, NODE(NEG, 0, x), TYPED(IOTA, DT_INDEX, 0, x->shape), x),
         "an input gets one value");
  breaks(NODE(COPY, MAX_DEVICES, x), "the device exists");
  breaks(NODE(SHARD, 2, x, I(2)), "the axis and the devices exist");
  breaks(NODE(SHARD, 0, x, I(0)), "the axis and the devices exist");
  breaks(NODE(CALL, 0, x->shape), "arguments are values");
  breaks(TYPED(RESULT, DT_F32, 0, x, x->shape), "a result comes from a call");
  breaks(NODE(SINK, 1, x->shape), "outputs are values");
}

static void ranges_buffers_and_statements(void **state) {
  Pool *pool = *state;
  const UOp *r = uop_range(pool, 0, RANGE_SERIAL, I(4)), *n = uop_var(pool, 0, 1, 4);
  const UOp *b = uop_buffer(pool, SPACE_GLOBAL, 0, DT_F32, n), *open = uop_bool(pool, true);
  const UOp *store = uop_store(pool, b, r, F(1), NULL);
  breaks(uop_range(pool, 1, RANGE_SERIAL, r), "depends on vars alone");
  breaks(uop_buffer(pool, SPACE_GLOBAL, 0, DT_F32, r), "depends on vars alone");
  breaks(uop_range(pool, 1, RANGE_UNROLL, n), "written-out range has a constant size");
  breaks(uop_buffer(pool, SPACE_SHARED, 0, DT_F32, n), "own buffer has a constant size");
  breaks(NODE(AFTER, 0, F(1), store), "the first source is a buffer");
  breaks(NODE(AFTER, 0, b, SHAPE(n)), "are awaited");
  breaks(NODE(GROUP, 0, SHAPE(n)), "are awaited");
  breaks(NODE(BARRIER, 0, SHAPE(n)), "are awaited");
  breaks(uop_load(pool, F(1), r, NULL), "the first source is a buffer");
  breaks(uop_load(pool, b, F(0), NULL), "an index and a bool gate");
  breaks(uop_store(pool, b, r, F(1), r), "an index and a bool gate");
  breaks(uop_store(pool, b, r, r, NULL), "the value has the buffer's dtype");
  breaks(NODE(LOAD, 0, b, r, F(0), open, I(0), I(1)), "only a vector has a mask");
  breaks(NODE(REDUCE, reduce_arg(OP_DIV, 0), F(1), r), "a reduction is add");
  breaks(NODE(REDUCE, reduce_arg(OP_ADD, 0), F(1), r, r), "distinct ranges");
  breaks(NODE(LOOP, 0, store, n), "a loop has a statement and a range");
  breaks(NODE(IF, 0, store, r), "a bool condition");
  breaks(NODE(IF, 0, store, uop_buffer(pool, SPACE_GLOBAL, 1, DT_BOOL, n)), "a bool condition");
  breaks(NODE(HOST_CALL, 0, b, F(1)), "a host function takes buffers");
}

static void vectors_and_warps(void **state) {
  Pool *pool = *state;
  const UOp *four = NODE(SPLAT, 4, F(1)), *halves = NODE(SPLAT, 4, uop_float(pool, DT_F16, 1));
  breaks(NODE(LANES, 0, F(1), F(2), F(3)), "a power of two");
  breaks(NODE(LANES, 0, F(1), uop_int(pool, DT_I32, 2)), "all scalars of one dtype");
  breaks(NODE(SPLAT, 128, F(1)), "2 to 64 lanes");
  breaks(NODE(LANE, 4, four), "the lane exists");
  breaks(NODE(SHUFFLE, 1, F(1), uop_range(pool, 0, RANGE_LOCAL, I(6))),
         "shuffled within a local range");
  breaks(TYPED(WMMA, DT_F32, 8, halves, halves, four), "the fragments make");
  breaks(TYPED(TILE_PRODUCT, DT_F32, 8, halves, halves, I(8)), "the fragments make");
}

static void assert_malformed(bool passed, const Error *err, const char *condition) {
  assert_false(passed);
  assert_int_equal(err->kind, ERROR_MALFORMED);
  if (!strstr(err->message, condition)) fail_msg("expected '%s' in: %s", condition, err->message);
}

static void breaks_program(Pool *pool, const UOp *root, unsigned form, const char *condition) {
  Error err;
  assert_malformed(spec_check(pool, root, form, &err), &err, condition);
}

static void whole_programs(void **state) {
  Pool *pool = *state;
  const UOp *r = uop_range(pool, 0, RANGE_SERIAL, I(4)),
            *b = uop_buffer(pool, SPACE_GLOBAL, 0, DT_F32, I(4));
  const UOp *store = uop_store(pool, b, r, F(1), NULL), *loop = NODE(LOOP, 0, store, r);
  assert_true(spec_check(pool, loop, FORM_RANGED, &(Error){0}));
  breaks_program(pool, loop, FORM_TENSOR, "each op belongs to this stage");
  breaks_program(pool, store, FORM_RANGED, "every range is closed");
  breaks_program(pool, F(1), FORM_RANGED, "a program is a statement");
  breaks_program(pool, uop_store(pool, b, I(0), NODE(NEG, 0, NODE(NOT, 0, F(1))), NULL),
                 FORM_RANGED, "not at not.f32");
}

static void breaks_inference(Pool *pool, const UOp *root, const char *condition) {
  Error err;
  assert_malformed(spec_check_inference(pool, root, &err), &err, condition);
}

static void inference(void **state) {
  Pool *pool = *state;
  const UOp *x = tensor(pool, DT_F32, 2, 3), *begins = SHAPE(I(1), I(0));
  assert_true(spec_check_inference(pool, NODE(RESHAPE, 0, x, SHAPE(I(6))), &(Error){0}));
  breaks_inference(pool, NODE(RESHAPE, 0, x, SHAPE(I(5))), "sizes add up");
  breaks_inference(pool, NODE(SHRINK, 0, x, x->shape, begins), "sizes add up");
  breaks_inference(pool, NODE(PAD, 0, x, x->shape, begins, F(0)), "sizes add up");
  breaks_inference(pool, SHAPE(NODE(ADD, 0, I(1), I(1))), "sizes add up");
  breaks_inference(pool, uop_const(pool, DT_I8, (Scalar){.i = 128}),
                   "a value range lies within its dtype");
}

static void each_node_is_checked_as_it_is_made(void **state) {
  Pool *pool = *state;
  pool->checks_nodes = true;
  const UOp *sound = NODE(ADD, 0, F(1), F(2));
  assert_null(pool->malformed);
  const UOp *first = NODE(NOT, 0, sound);
  NODE(NOT, 0, first);
  assert_ptr_equal(pool->malformed, first);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      POOL_TEST(scalars_and_arithmetic),
      POOL_TEST(shapes_and_movement),
      POOL_TEST(reductions_state_devices_and_calls),
      POOL_TEST(ranges_buffers_and_statements),
      POOL_TEST(vectors_and_warps),
      POOL_TEST(whole_programs),
      POOL_TEST(inference),
      POOL_TEST(each_node_is_checked_as_it_is_made),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
