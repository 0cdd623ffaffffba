// What the lanes of a warp do together: reduce by shuffles, and multiply tiles on tensor cores.
#include "engine/codegen/decompose/passes.h"
#include "engine/codegen/optimise/nest.h"
#include "engine/uop/walk.h"

static bool closes(const UOp *reduce, const UOp *range) {
  for (int i = 1; i < reduce->count; i++)
    if (reduce->src[i] == range) return true;
  return false;
}

const char *nest_shuffle(Nest *nest, const UOp *range, int64_t amount) {
  if (!nest->target->has_warps) return "the backend has no warps";
  if (nest->lanes) return "the lanes of the warp have a use already";
  if (amount > WARP_LANES || amount & (amount - 1)) return "the amount must be 2, 4, 8, 16 or 32";
  UOpList reductions = uop_find_all(nest->pool, nest->store, OP_REDUCE);
  for (int i = 0; i < reductions.count; i++)
    if (closes(reductions.items[i], range) &&
        nest->target->lacks & decomposition_of_dtype(reductions.items[i]->dtype))
      return "the reduction's dtype is emulated";
  return nest_cut(nest, range, amount, RANGE_LOCAL, &nest->lanes);
}

const UOp *nest_reduce_across_lanes(const Nest *nest, const UOp *reduce) {
  Pool *pool = nest->pool;
  if (!nest->lanes || !closes(reduce, nest->lanes)) return reduce;
  const UOp *value = reduce_without(pool, reduce, nest->lanes);
  for (int64_t mask = range_size(nest->lanes)->arg.i / 2; mask; mask /= 2)
    value =
        uop_binary(pool, reduce_op(reduce), value, UOP(pool, OP_SHUFFLE, mask, value, nest->lanes));
  return value;
}

// A sum of a * b, where both are halves. Padding may have put each term behind a condition.
typedef struct {
  const UOp *reduce, *a, *b, *condition;
} HalfProducts;

static bool match_half_products(const Nest *nest, const UOp *rows, const UOp *columns,
                                HalfProducts *out) {
  Pool *pool = nest->pool;
  const UOp *reduce = nest_only_reduction(nest), *condition = uop_bool(pool, true);
  if (!reduce || reduce_op(reduce) != OP_ADD || reduce->dtype != DT_F32) return false;
  const UOp *term = reduce->src[0];
  for (; term->op == OP_WHERE && uop_is_const(term->src[2]) && term->src[2]->arg.f == 0;
       term = term->src[1])
    condition = gate_and(pool, condition, term->src[0]);
  if (term->op != OP_PRODUCT || term->src[0]->op != OP_CAST || term->src[1]->op != OP_CAST)
    return false;
  bool is_swapped = uop_depends_on(term->src[0], columns) || uop_depends_on(term->src[1], rows);
  const UOp *a = term->src[is_swapped]->src[0], *b = term->src[!is_swapped]->src[0];
  *out = (HalfProducts){reduce, a, b, condition};
  return a->dtype == b->dtype && dtype_in(a->dtype, nest->target->tensor_core->dtypes) &&
         !uop_depends_on(a, columns) && !uop_depends_on(b, rows) &&
         !uop_depends_on(condition, rows) && !uop_depends_on(condition, columns);
}

// The last of the reduction's plain loops, or NULL.
static const UOp *innermost_loop(const UOp *reduce) {
  for (int i = reduce->count - 1; i > 0; i--)
    if (range_kind(reduce->src[i]) == RANGE_SERIAL) return reduce->src[i];
  return NULL;
}

// Its ranges are written out as far as other actions can tell, but no copies are made of them.
static const char *cut_fragment_axis(Nest *nest, int axis, const Coordinate *coordinate,
                                     const UOp **inner) {
  RangeKind kind = nest_depth_of(nest, nest->axes[axis]) < 0 ? RANGE_UNROLL : RANGE_UPCAST;
  nest_pad(nest, nest->axes[axis], coordinate_extent(coordinate));
  return nest_cut(nest, nest->axes[axis], coordinate_extent(coordinate), kind, inner);
}

const char *nest_use_tensor_core(Nest *nest, const UOp *rows, int64_t column_axis) {
  const TensorCore *core = nest->target->tensor_core;
  if (!core) return "it needs a backend that has them, --tensor-cores on, and no --decompose";
  const UOp *columns = column_axis < nest->axis_count ? nest->axes[column_axis] : NULL;
  if (!columns || columns == rows || range_kind(columns) != RANGE_SERIAL ||
      nest_depth_of(nest, columns) < 0)
    return "the amount must be another of the output's plain loops";
  if (nest->lanes || nest_extent(nest, RANGE_VECTOR) > 1)
    return "the warp's lanes or the vector's have a use already";
  if (nest_extent(nest, RANGE_LOCAL) > nest->target->most_local_threads / WARP_LANES ||
      nest_copies(nest) > MOST_COPIES / fragment_elements(&core->c) ||
      nest->axis_count > MAX_RANGES - 6)
    return "the kernel would have too many threads, copies or axes";
  HalfProducts sum;
  if (!match_half_products(nest, rows, columns, &sum) || !innermost_loop(sum.reduce))
    return "the kernel's one reduction must be a loop that sums products of f16 or of bf16, "
           "one factor without the rows and one without the columns";
  const struct {
    int axis;
    const Coordinate *coordinate;
    const UOp **inner;
  } cuts[] = {{range_number(rows), &core->c.row, &nest->fragment.rows},
              {range_number(columns), &core->c.column, &nest->fragment.columns},
              {range_number(innermost_loop(sum.reduce)), &core->a.column, &nest->fragment.depth}};
  for (int i = 0; i < COUNT_OF(cuts); i++) {
    const char *obstacle = cut_fragment_axis(nest, cuts[i].axis, cuts[i].coordinate, cuts[i].inner);
    if (obstacle) return obstacle;
  }
  nest->lanes = nest_add_loop(nest, RANGE_LOCAL, WARP_LANES);
  nest->fragment.elements = nest_add_loop(nest, RANGE_VECTOR, fragment_elements(&core->c));
  return NULL;
}

// Bits that are copied in a row become one term.
static const UOp *coordinate_index(Pool *pool, const Coordinate *coordinate, const UOp *lane,
                                   const UOp *element) {
  const UOp *index = uop_index(pool, 0);
  for (int bit = 0, length; bit < coordinate->bits; bit += length) {
    int from = coordinate->from[bit];
    length = 1;
    while (bit + length < coordinate->bits && coordinate->from[bit + length] == from + length &&
           from + length != WARP_BITS)
      length++;
    const UOp *bits = from < WARP_BITS
                          ? uop_binary_int(pool, OP_DIV, lane, 1 << from)
                          : uop_binary_int(pool, OP_DIV, element, 1 << (from - WARP_BITS));
    index = index_add(pool, index,
                      index_mul(pool, uop_binary_int(pool, OP_MOD, bits, 1 << length),
                                uop_index(pool, 1 << bit)));
  }
  return index;
}

// Says which row and column of its tile one element of this lane's fragment is.
static NodeMap place_element(const Nest *nest, const Fragment *fragment, const UOp *rows,
                             const UOp *columns, const UOp *element) {
  NodeMap places = {.arena = &nest->pool->scratch};
  node_map_put(&places, rows, coordinate_index(nest->pool, &fragment->row, nest->lanes, element));
  node_map_put(&places, columns,
               coordinate_index(nest->pool, &fragment->column, nest->lanes, element));
  return places;
}

static const UOp *operand_fragment(const Nest *nest, const Fragment *fragment, const UOp *operand,
                                   const UOp *condition, const UOp *rows, const UOp *columns) {
  Pool *pool = nest->pool;
  // Both factors of a term that is left out must be zero, or an infinity would make it NaN.
  if (!uop_is_int(condition, 1))
    operand = uop_where(pool, condition, operand, uop_int(pool, operand->dtype, 0));
  const UOp *elements[MAX_LANES];
  for (int i = 0; i < fragment_elements(fragment); i++) {
    NodeMap places = place_element(nest, fragment, rows, columns, uop_index(pool, i));
    elements[i] = uop_substitute(pool, operand, &places);
  }
  return uop_make(pool, OP_LANES, DT_VOID, 0, elements, fragment_elements(fragment));
}

static void lower_fragments(Nest *nest) {
  Pool *pool = nest->pool;
  const TensorCore *core = nest->target->tensor_core;
  const FragmentAxes *axes = &nest->fragment;
  HalfProducts sum;
  bool still_matches = match_half_products(nest, axes->rows, axes->columns, &sum);
  CHECK(still_matches, "an action changed the sum that tensor cores were to compute");
  const UOp *src[] = {
      operand_fragment(nest, &core->a, sum.a, sum.condition, axes->rows, axes->depth),
      operand_fragment(nest, &core->b, sum.b, sum.condition, axes->depth, axes->columns),
      axes->elements};
  const UOp *product = uop_make(pool, OP_TILE_PRODUCT, DT_F32, coordinate_extent(&core->a.column),
                                src, COUNT_OF(src));
  NodeMap places = place_element(nest, &core->c, axes->rows, axes->columns, axes->elements);
  node_map_put(&places, sum.reduce,
               reduce_without(pool, uop_with_source(pool, sum.reduce, 0, product), axes->depth));
  nest->store = uop_substitute(pool, nest->store, &places);

  int kept = 0;
  for (int depth = 0; depth < nest->loop_count; depth++)
    if (!nest_is_fragment_axis(nest, nest->loops[depth])) nest->loops[kept++] = nest->loops[depth];
  nest->loop_count = kept;
}

static const UOp *shuffle_reductions(void *context, const UOp *node, const UOp *const *src) {
  const Nest *nest = context;
  const UOp *rebuilt = uop_rebuild(nest->pool, node, src);
  return node->op == OP_REDUCE ? nest_reduce_across_lanes(nest, rebuilt) : rebuilt;
}

void nest_lower_warp(Nest *nest) {
  if (nest->fragment.rows)
    lower_fragments(nest);
  else if (nest->lanes)
    nest->store = uop_map(nest->pool, nest->store, &(NodeMap){.arena = &nest->pool->scratch},
                          shuffle_reductions, nest);
}
