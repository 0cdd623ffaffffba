#include "engine/schedule/kernels.h"

#include <string.h>

#include "engine/schedule/sequence.h"
#include "engine/uop/size.h"

static const UOp *identity_of(const Builder *b) {
  return uop_const(b->pool, b->root->dtype, scalar_identity(reduce_op(b->root), b->root->dtype));
}

static RangedKernel kernel_of_identities(Builder *b) {
  UOpList ranges = {0};
  Position p = builder_open(b, b->root, ~0U, &ranges);
  const UOp *index = builder_output_index(b, &p);
  return builder_to_kernel(b, uop_store(b->pool, builder_output(b), index, identity_of(b), NULL),
                           &ranges);
}

// Rows are independent, and within one a loop goes through the first source along the axis.
typedef struct {
  UOpList rows;
  Position position;
  const UOp *step;
  Sequence row, body;
} RowLoop;

static RowLoop row_loop_open(Builder *b) {
  const UOp *x = b->root->src[0];
  int axis = reduce_axis(b->root);
  RowLoop loop = {0};
  loop.position = builder_open(b, x, ~(1U << axis), &loop.rows);
  loop.step = loop.position.at[axis] = builder_range(b, RANGE_SERIAL, builder_size(b, x, axis));
  loop.row = sequence_new(b->pool, &loop.rows);
  loop.body = sequence_inside(&loop.row, loop.step);
  return loop;
}

// Stores at `to` the reduction of `before` and the source's element.
static RangedKernel row_loop_close(Builder *b, RowLoop *loop, const UOp *before,
                                   const Position *to) {
  const UOp *term = builder_element(b, b->root->src[0], &loop->position);
  const UOp *value = uop_binary(b->pool, reduce_op(b->root), before, term);
  const UOp *index = builder_output_index(b, to);
  SEQUENCE_ADD(&loop->row, sequence_store(&loop->body, builder_output(b), index, value, to->gate),
               loop->step);
  return builder_to_kernel(b, sequence_close(&loop->row), &loop->rows);
}

static const UOp *output_at(Builder *b, const RowLoop *loop, const Position *p) {
  const UOp *index = builder_output_index(b, p);
  return sequence_load(&loop->body, builder_output(b), index, p->gate);
}

// A position that is out of range names no place. It is clamped too, so that no index overflows.
static RangedKernel kernel_of_updates(Builder *b) {
  Pool *pool = b->pool;
  int axis = reduce_axis(b->root);
  RowLoop loop = row_loop_open(b);
  Position to = loop.position;
  const UOp *target = builder_element(b, b->root->src[2], &loop.position);
  const UOp *size = builder_size(b, b->root, axis);
  const UOp *not_before = uop_binary(pool, OP_LE, b->zero, target);
  to.gate = gate_and(pool, not_before, uop_binary(pool, OP_LT, target, size));
  to.at[axis] = uop_binary(pool, OP_MAX, uop_binary(pool, OP_MIN, target, size), b->zero);
  return row_loop_close(b, &loop, output_at(b, &loop, &to), &to);
}

static RangedKernel kernel_of_scan(Builder *b) {
  Pool *pool = b->pool;
  RowLoop loop = row_loop_open(b);
  Position previous = loop.position;
  previous.gate = uop_binary(pool, OP_LT, b->zero, loop.step);
  previous.at[reduce_axis(b->root)] = uop_binary_int(pool, OP_ADD, loop.step, -1);
  const UOp *loaded = output_at(b, &loop, &previous);
  return row_loop_close(b, &loop, uop_with_source(pool, loaded, ACCESS_VALUE, identity_of(b)),
                        &loop.position);
}

// Where the part begins is a var, so that parts of one shape share a kernel.
static RangedKernel kernel_of_part(Builder *b, const UOp *part, const UOp *begin) {
  Pool *pool = b->pool;
  int axis = (int)b->root->arg.i;
  UOpList ranges = {0};
  Position from = builder_open(b, part, ~0U, &ranges), to = from;
  Wide length = 1;
  if (b->root->op == OP_STACK) {
    memmove(to.at + axis + 1, to.at + axis, (uop_rank(part) - axis) * sizeof *to.at);
    to.at[axis] = b->zero;
  } else {
    length = wide_max(uop_size(part, axis)->range.lo, 0);
  }
  const UOp *offset =
      uop_var(pool, b->out.vars.count, 0, (int64_t)(uop_size(b->root, axis)->range.hi - length));
  LIST_PUSH(&pool->scratch, &b->out.vars, begin);
  to.at[axis] = index_add(pool, to.at[axis], offset);
  const UOp *index = builder_output_index(b, &to), *value = builder_element(b, part, &from);
  return builder_to_kernel(b, uop_store(pool, builder_output(b), index, value, NULL), &ranges);
}

static KernelList kernels_of_parts(Pool *pool, const Fusion *fusion, const UOp *join) {
  KernelList kernels = {0};
  const UOp **begins = join_begins(pool, join);
  for (int i = 0; i < join->count; i++) {
    if (shape_is_empty(join->src[i]->shape)) continue;
    Builder b = builder_new(pool, fusion, join);
    LIST_PUSH(&pool->scratch, &kernels, kernel_of_part(&b, join->src[i], begins[i]));
  }
  return kernels;
}

KernelList kernels_for(Pool *pool, const Fusion *fusion, VectorUnit vectors, const UOp *root) {
  KernelList kernels = {0};
  if (root->op != OP_ASSIGN && shape_is_empty(root->shape)) return kernels;
  if (fusion_stores_by_part(root)) return kernels_of_parts(pool, fusion, root);
  Builder b = builder_new(pool, fusion, root);
  if (root->op == OP_SCATTER) {
    LIST_PUSH(&pool->scratch, &kernels, kernel_of_identities(&b));
    b = builder_new(pool, fusion, root);
  }
  RangedKernel kernel = root->op == OP_SCATTER     ? kernel_of_updates(&b)
                        : root->op == OP_SCAN      ? kernel_of_scan(&b)
                        : root->op == OP_MERGE     ? kernel_of_merge(&b)
                        : root->op == OP_ATTENTION ? kernel_of_attention(&b, vectors)
                                                   : kernel_of_elements(&b);
  if (kernel.kernel.root) LIST_PUSH(&pool->scratch, &kernels, kernel);
  return kernels;
}
