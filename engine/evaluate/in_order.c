// The tensor UOps that go through an axis in order, written as plainly as they can be.
#include "engine/evaluate/evaluation.h"

// The distance between neighbours along an axis.
static int64_t stride_of(const UOp *node, const Elements *x, int axis) {
  int64_t stride = 1;
  for (int later = axis + 1; later < uop_rank(node); later++) stride *= x->sizes[later];
  return stride;
}

static Scalar apply(const UOp *node, Op op, Scalar a, Scalar b) {
  return scalar_apply(op, node->dtype, node->dtype, (Scalar[3]){a, b});
}

static void scatter(const UOp *node, const Elements *x, const Scalar *positions, Elements out) {
  int axis = reduce_axis(node);
  int64_t stride = stride_of(node, x, axis);
  for (int64_t i = 0; i < out.count; i++)
    out.values[i] = scalar_identity(reduce_op(node), node->dtype);
  for (int64_t i = 0; i < x->count; i++) {
    int64_t target = positions[i].i, outer = i / stride / x->sizes[axis];
    if (target < 0 || target >= out.sizes[axis]) continue;
    Scalar *place = &out.values[(outer * out.sizes[axis] + target) * stride + i % stride];
    *place = apply(node, reduce_op(node), *place, x->values[i]);
  }
}

static void scan(const UOp *node, const Elements *x, Elements out) {
  int axis = reduce_axis(node);
  int64_t stride = stride_of(node, x, axis);
  for (int64_t i = 0; i < out.count; i++) {
    Scalar before = i / stride % out.sizes[axis] ? out.values[i - stride]
                                                 : scalar_identity(reduce_op(node), node->dtype);
    out.values[i] = apply(node, reduce_op(node), before, x->values[i]);
  }
}

// Merges whole runs, although only the first entries of each are promised.
static void merge(const UOp *node, const Scalar *order, const Scalar *keys, Elements out) {
  int axis = (int)node->arg.i;
  int64_t stride = stride_of(node, &out, axis), n = out.sizes[axis], run = node->src[2]->arg.i;
  DType dtype = node->src[1]->dtype;
  for (int64_t i = 0; i < out.count; i++) {
    int64_t begin = i / stride % n, row = i - begin * stride;
    if (begin % (2 * run)) continue;
    int64_t middle = (int64_t)wide_min(begin + run, n), end = (int64_t)wide_min(middle + run, n);
    for (int64_t a = begin, b = middle, to = begin; to < end; to++) {
      bool takes_first = b == end;
      if (a < middle && b < end)
        takes_first = scalar_wide(dtype, keys[row + order[row + a * stride].i * stride]) <=
                      scalar_wide(dtype, keys[row + order[row + b * stride].i * stride]);
      out.values[row + to * stride] = order[row + (takes_first ? a++ : b++) * stride];
    }
  }
}

// `query` counts the queries of all batches.
static Scalar score_of(const UOp *node, const Elements *in, int64_t query, int64_t key) {
  int last = uop_rank(node) - 1;
  int64_t width = in[ATTEND_Q].sizes[last], queries = in[ATTEND_Q].sizes[last - 1],
          keys = in[ATTEND_K].sizes[last - 1];
  const Scalar *q = in[ATTEND_Q].values + query * width,
               *k = in[ATTEND_K].values + (query / queries * keys + key) * width;
  Scalar score = {.f = 0}, cap = node->src[ATTEND_SOFTCAP]->arg;
  for (int64_t i = 0; i < width; i++)
    score = apply(node, OP_ADD, score, apply(node, OP_MUL, q[i], k[i]));
  score = apply(node, OP_MUL, score, node->src[ATTEND_SCALE]->arg);
  if (cap.f != 0)
    score = apply(node, OP_MUL, apply(node, OP_TANH, apply(node, OP_DIV, score, cap), cap), cap);
  const UOp *mask = node->src[ATTEND_MASK];
  Scalar entry = in[ATTEND_MASK].values[uop_rank(mask) ? query * keys + key : 0];
  if ((mask->dtype == DT_BOOL && !entry.u) || (node->arg.i && key > query % queries))
    return scalar_identity(OP_MAX, node->dtype);
  return mask->dtype == DT_BOOL ? score : apply(node, OP_ADD, score, entry);
}

static void attend(const UOp *node, const Elements *in, Elements out, Arena *arena) {
  int last = uop_rank(node) - 1;
  int64_t width = out.sizes[last], queries = out.sizes[last - 1],
          keys = in[ATTEND_K].sizes[last - 1];
  Scalar *scores = ARENA_NEW(arena, Scalar, keys);
  for (int64_t query = 0; query < out.count / width; query++) {
    Scalar top = scalar_identity(OP_MAX, node->dtype), total = {.f = 0};
    Scalar *row = out.values + query * width;
    for (int64_t key = 0; key < keys; key++)
      top = apply(node, OP_MAX, top, scores[key] = score_of(node, in, query, key));
    for (int64_t key = 0; key < keys; key++) {
      Scalar weight = apply(node, OP_EXP, apply(node, OP_SUB, scores[key], top), top);
      const Scalar *v = in[ATTEND_V].values + (query / queries * keys + key) * width;
      total = apply(node, OP_ADD, total, weight);
      for (int64_t i = 0; i < width; i++)
        row[i] = apply(node, OP_ADD, row[i], apply(node, OP_MUL, weight, v[i]));
    }
    for (int64_t i = 0; i < width; i++) row[i] = apply(node, OP_DIV, row[i], total);
  }
}

void evaluate_in_order(const UOp *node, const Elements *sources, Elements out, Arena *arena) {
  if (node->op == OP_SCATTER) scatter(node, sources, sources[2].values, out);
  if (node->op == OP_SCAN) scan(node, sources, out);
  if (node->op == OP_MERGE) merge(node, sources[0].values, sources[1].values, out);
  if (node->op == OP_ATTENTION) attend(node, sources, out, arena);
}
