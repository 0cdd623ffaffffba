// Reductions, scans, sorts, matmul and indexing, spelled out in primitives.
#include <math.h>

#include "oracle/reference/expand/compose.h"

// A value with some axes moved to the end, so that it is a list of rows.
typedef struct {
  FlatNode *moved;
  int64_t rows, length;
  int64_t way_back[MAX_RANK];
} Rows;

static Rows rows_along(FlatProgram *p, FlatNode *x, unsigned axes) {
  Rows out = {.rows = 1, .length = 1};
  int64_t order[MAX_RANK] = {0};
  int placed = 0;
  for (int along = 0; along < 2; along++)
    for (int axis = 0; axis < x->type.rank; axis++) {
      if (has_axis(axes, axis) != along) continue;
      int64_t *count = along ? &out.length : &out.rows;
      *count = flat_times(*count, x->type.shape[axis]);
      out.way_back[axis] = placed;
      order[placed++] = axis;
    }
  out.moved = compose_permute(p, x, order);
  return out;
}

// Applies a primitive that keeps the shape.
static FlatNode *each_row(FlatProgram *p, FlatNode node, const Rows *rows, DType dtype) {
  node.type = retyped(&rows->moved->type, dtype);
  node.rows = rows->rows;
  node.length = rows->length;
  return compose_permute(p, flat_append(p, &node, &rows->moved, 1), rows->way_back);
}

static TensorType reduced_type(const TensorType *type, unsigned axes, bool keepdims) {
  TensorType out = {.dtype = type->dtype};
  for (int axis = 0; axis < type->rank; axis++)
    if (keepdims || !has_axis(axes, axis))
      out.shape[out.rank++] = has_axis(axes, axis) ? 1 : type->shape[axis];
  return out;
}

FlatNode *compose_on_rows(FlatProgram *p, FlatNode node, FlatNode *x, unsigned axes, bool reduces) {
  Rows rows = rows_along(p, x, axes);
  if (!reduces) return each_row(p, node, &rows, x->type.dtype);
  node.type = reduced_type(&x->type, axes, true);
  node.rows = rows.rows;
  node.length = rows.length;
  return flat_append(p, &node, &rows.moved, 1);
}

static FlatNode *first_of(FlatProgram *p, FlatNode *x, unsigned axes) {
  TensorType shape = reduced_type(&x->type, axes, true);
  return compose_shrink(p, x, (int64_t[MAX_RANK]){0}, &shape);
}

// Keeps the reduced axes. A large broadcast is reduced from one copy of what it repeats.
static FlatNode *reduction(FlatProgram *p, FlatNode node, FlatNode *x, unsigned axes,
                           FlatNode *counts) {
  TensorType result = reduced_type(&x->type, axes, true);
  unsigned alike = x->elements > FLAT_LARGE ? x->uniform_axes : 0;
  if (node.op == GRAPH_PROD) alike &= ~axes;
  if (counts) {
    counts = compose_expand(p, counts, &result);
    alike &= counts->uniform_axes;
  }
  node.prim = PRIM_REDUCE;
  node.repeat = 1;
  if (alike) {
    for (int axis = 0; axis < result.rank; axis++)
      if (has_axis(alike & axes, axis)) node.repeat = flat_times(node.repeat, x->type.shape[axis]);
    x = first_of(p, x, alike);
    if (counts) counts = first_of(p, counts, alike);
  }
  Rows rows = rows_along(p, x, axes);
  node.type = reduced_type(&x->type, axes, true);
  node.rows = rows.rows;
  node.length = rows.length;
  FlatNode *y = flat_append(p, &node, NODES(rows.moved, counts), counts ? 2 : 1);
  return alike ? compose_expand(p, y, &result) : y;
}

static FlatNode *reduce_as(FlatProgram *p, FlatNode node, FlatNode *x, unsigned axes,
                           bool keepdims) {
  FlatNode *counts = NULL;
  if (node.op == GRAPH_MEAN) {
    TensorType counted = reduced_type(&x->type, ~axes, false);
    counts = compose_number(p, DT_I64, flat_span(&counted, 0, counted.rank));
  }
  TensorType result = reduced_type(&x->type, axes, keepdims);
  FlatNode *y = reduction(p, node, x, axes, counts);
  if (!keepdims) y = compose_reshape(p, y, &result);
  flat_derive(p, y, node.op, &x, 1)->origin.axes = axes;
  return y;
}

FlatNode *compose_reduce(FlatProgram *p, GraphOp op, FlatNode *x, unsigned axes, bool keepdims) {
  return reduce_as(p, (FlatNode){.op = op}, x, axes, keepdims);
}

FlatNode *compose_mean(FlatProgram *p, FlatNode *x, unsigned axes, FlatNode *counts) {
  return reduction(p, (FlatNode){.op = GRAPH_MEAN}, x, axes, counts);
}

FlatNode *compose_add_all(FlatProgram *p, FlatNode *const *terms, int count) {
  if (count == 1) return terms[0];
  if (count == 2) return compose_map(p, GRAPH_ADD, terms, 2);
  FlatNode **columns = ARENA_NEW(&p->arena, FlatNode *, count);
  for (int i = 0; i < count; i++)
    columns[i] = compose_reshape(p, terms[i], SHAPE(terms[i]->elements, 1));
  FlatNode sum = {.op = GRAPH_SUM, .freedoms = FREEDOM_REORDER | FREEDOM_NARROW_ACCUMULATOR};
  FlatNode *y = reduce_as(p, sum, compose_concat(p, columns, count, 1), 1 << 1, true);
  return flat_derive(p, compose_reshape(p, y, &terms[0]->type), GRAPH_ADD, terms, count);
}

FlatNode *compose_hits(FlatProgram *p, GraphOp op, FlatNode *x, unsigned axes) {
  Rows rows = rows_along(p, x, axes);
  return each_row(p, (FlatNode){.prim = PRIM_HITS, .op = op}, &rows, DT_BOOL);
}

FlatNode *compose_product_of_others(FlatProgram *p, FlatNode *x, unsigned axes) {
  Rows rows = rows_along(p, x, axes);
  FlatNode *down = compose_iota(p, SHAPE(rows.length, 1));
  FlatNode *is_self = compose_binary(p, GRAPH_EQ, down, compose_iota(p, SHAPE(rows.length)));
  FlatNode *terms = compose_reshape(p, rows.moved, SHAPE(rows.rows, 1, rows.length));
  FlatNode *others = compose_where(p, is_self, compose_number(p, x->type.dtype, 1), terms);
  FlatNode *products = compose_reduce(p, GRAPH_PROD, others, 1 << 2, true);
  return compose_permute(p, compose_reshape(p, products, &rows.moved->type), rows.way_back);
}

FlatNode *compose_scan(FlatProgram *p, GraphOp op, FlatNode *x, int axis) {
  FlatNode *y = compose_on_rows(p, (FlatNode){.prim = PRIM_SCAN, .op = op}, x, 1U << axis, false);
  flat_derive(p, y, op, &x, 1)->origin.axis = axis;
  return y;
}

// Of cumprod and cummax, over squares whose rows are the operand's elements and whose columns are
// the result's.
FlatNode *compose_scan_adjoint(FlatProgram *p, const Origin *origin, FlatNode *g) {
  Rows rows = rows_along(p, origin->inputs[0], 1U << origin->axis);
  DType dtype = g->type.dtype;
  const TensorType *across = SHAPE(rows.rows, 1, rows.length);
  FlatNode *own = compose_iota(p, SHAPE(rows.length, 1)),
           *result = compose_iota(p, SHAPE(rows.length));
  FlatNode *counts = BINARY(LE, own, result), *shares;
  g = compose_reshape(p, rows_along(p, g, 1U << origin->axis).moved, across);
  if (origin->op == GRAPH_CUMPROD) {
    FlatNode *others = compose_where(p, BINARY(EQ, own, result), compose_number(p, dtype, 1),
                                     compose_reshape(p, rows.moved, across));
    shares = compose_where(p, counts, BINARY(MUL, g, compose_scan(p, GRAPH_CUMPROD, others, 2)),
                           compose_number(p, dtype, 0));
  } else {
    FlatNode *down = compose_reshape(p, rows.moved, SHAPE(rows.rows, rows.length, 1));
    FlatNode *seen = compose_where(p, counts, down, compose_number(p, dtype, -INFINITY));
    shares =
        compose_share(p, g, BINARY(AND, compose_hits(p, GRAPH_MAX, seen, 1 << 1), counts), 1 << 1);
  }
  FlatNode *sums = compose_reduce(p, GRAPH_SUM, shares, 1 << 2, true);
  return compose_permute(p, compose_reshape(p, sums, &rows.moved->type), rows.way_back);
}

FlatNode *compose_arg_extreme(FlatProgram *p, GraphOp op, FlatNode *x, int axis) {
  Rows rows = rows_along(p, x, 1U << axis);
  FlatNode node = {.prim = PRIM_ARG_EXTREME, .op = op, .rows = rows.rows, .length = rows.length};
  node.type = reduced_type(&x->type, 1U << axis, false);
  node.type.dtype = DT_I64;
  return flat_append(p, &node, &rows.moved, 1);
}

FlatNode *compose_sort(FlatProgram *p, FlatNode *x, int axis, bool descending, int64_t count) {
  Rows rows = rows_along(p, x, 1U << axis);
  FlatNode node = {.prim = PRIM_ARGSORT, .op = GRAPH_SORT, .descending = descending};
  FlatNode *positions = compose_slice(p, each_row(p, node, &rows, DT_I64), axis, 0, count);
  node.prim = PRIM_SORT;
  FlatNode *y = compose_slice(p, each_row(p, node, &rows, x->type.dtype), axis, 0, count);
  flat_derive(p, y, GRAPH_SORT, &x, 1)->origin.axis = axis;
  y->origin.positions = positions;
  return y;
}

static FlatNode *over_batches(FlatProgram *p, FlatNode *x, TensorType shape, int64_t rows,
                              int64_t columns) {
  if (x->type.rank == 1) x = compose_reshape(p, x, SHAPE(rows, columns));
  shape.dtype = x->type.dtype;
  shape.shape[shape.rank++] = rows;
  shape.shape[shape.rank++] = columns;
  return tensor_type_equal(&x->type, &shape) ? x : compose_expand(p, x, &shape);
}

static FlatNode *matmul_primitive(FlatProgram *p, FlatNode *a, FlatNode *b, DType dtype) {
  const TensorType *left = &a->type, *right = &b->type;
  int rank = left->rank > right->rank ? left->rank : right->rank;
  TensorType batch = {.dtype = dtype};
  for (int back = rank; back > 2; back--) {
    int64_t size = back <= left->rank ? left->shape[left->rank - back] : 1;
    if (size == 1 && back <= right->rank) size = right->shape[right->rank - back];
    batch.shape[batch.rank++] = size;
  }
  FlatNode node = {.prim = PRIM_MATMUL, .op = GRAPH_MATMUL, .type = batch, .rows = 1, .columns = 1};
  node.batches = flat_span(&batch, 0, batch.rank);
  node.length = left->shape[left->rank - 1];
  if (left->rank > 1) node.type.shape[node.type.rank++] = node.rows = left->shape[left->rank - 2];
  if (right->rank > 1)
    node.type.shape[node.type.rank++] = node.columns = right->shape[right->rank - 1];
  FlatNode *operands[2];
  operands[0] = over_batches(p, a, batch, node.rows, node.length);
  operands[1] = over_batches(p, b, batch, node.length, node.columns);
  return flat_append(p, &node, operands, 2);
}

FlatNode *compose_matmul(FlatProgram *p, FlatNode *a, FlatNode *b) {
  return flat_derive(p, matmul_primitive(p, a, b, a->type.dtype), GRAPH_MATMUL, NODES(a, b), 2);
}

FlatNode *compose_matmul_to(FlatProgram *p, FlatNode *a, FlatNode *b, DType dtype) {
  if (a->type.dtype == dtype && b->type.dtype == dtype && !dtype_is_storage(dtype))
    return compose_matmul(p, a, b);
  DType wide = dtype_is_storage(dtype) && !is_float(dtype) ? DT_I32 : inner_dtype(dtype);
  FlatNode *left = CAST(a, wide), *formula = CAST(compose_matmul(p, left, CAST(b, wide)), dtype);
  if (!is_float(dtype) || dtype_is_storage(dtype)) return formula;
  // The products are those of the narrow operands, which a profile may treat apart.
  return compose_standing_for(p, matmul_primitive(p, a, b, dtype), formula);
}

FlatNode *compose_sum_from(FlatProgram *p, const FlatNode *sum, FlatNode *addend) {
  while (sum->prim == PRIM_VIEW && !sum->view && sum->elements == sum->operands[0]->elements)
    sum = sum->operands[0];
  bool is_plain_sum = sum->prim == PRIM_REDUCE && sum->op == GRAPH_SUM && sum->repeat == 1;
  if (sum->has_start || (sum->prim != PRIM_MATMUL && !is_plain_sum)) return NULL;
  FlatNode node = *sum, *operands[] = {sum->operands[0], addend, addend};
  if (sum->prim == PRIM_MATMUL) operands[1] = sum->operands[1];
  node.has_start = true;
  return compose_reshape(p, flat_append(p, &node, operands, sum->operand_count + 1), &addend->type);
}
