#include "engine/uop/spec.h"

#include <math.h>

#include "engine/graph/graph.h"
#include "engine/uop/kernel.h"
#include "engine/uop/print.h"
#include "engine/uop/size.h"

static bool is_index(const UOp *u) { return dtype_in(u->dtype, INDICES) && !uop_rank(u); }
static bool is_statement(const UOp *u) { return op_is(u->op, IS_STATEMENT); }
static bool is_pointer(const UOp *u) { return u->op == OP_BUFFER || u->op == OP_AFTER; }
static bool is_value(const UOp *u) { return u->dtype != DT_VOID && !is_pointer(u); }
static bool is_gate(const UOp *u) { return is_value(u) && u->dtype == DT_BOOL && u->lanes == 1; }
static bool is_shape(const UOp *u, int rank) { return u->op == OP_SHAPE && u->count == rank; }
static bool has_axis(const UOp *u, uint64_t axis) { return axis < (uint64_t)uop_rank(u); }

static bool all_from(const UOp *u, int first, bool (*holds)(const UOp *)) {
  for (int i = first; i < u->count; i++)
    if (!holds(u->src[i])) return false;
  return true;
}

static bool same_but_for_axis(const UOp *a, const UOp *b, int64_t except) {
  if (uop_rank(a) != uop_rank(b)) return false;
  for (int axis = 0; axis < uop_rank(a); axis++)
    if (axis != except && uop_size(a, axis) != uop_size(b, axis)) return false;
  return true;
}

static bool dtype_is_allowed(const UOp *u) {
  if (u->dtype == DT_VOID) return u->op == OP_SHAPE || is_statement(u);
  return dtype_in(op_is(u->op, COMPARES) ? uop_operand_dtype(u) : u->dtype, op_info[u->op].dtypes);
}

static bool operands_agree(const UOp *u) {
  for (int i = u->op == OP_WHERE; i < u->count; i++)
    if (u->src[i]->dtype != uop_operand_dtype(u)) return false;
  return all_from(u, 0, is_value) && dtype_in(uop_operand_dtype(u), op_info[u->op].dtypes);
}

static bool operands_align(const UOp *u) {
  for (int i = 0; i < u->count; i++)
    if (u->src[i]->lanes != u->lanes ||
        (u->src[i]->shape != u->shape && !uop_is_uniform(u->src[i])))
      return false;
  return true;
}

static bool const_fits(const UOp *u) {
  if (!dtype_in(u->dtype, FLOATS)) return scalar_wrap(u->dtype, u->arg.u).u == u->arg.u;
  return isnan(u->arg.f) || scalar_round(u->dtype, u->arg.f).u == u->arg.u;
}

static bool var_is_bounded(const UOp *u) {
  return all_from(u, 0, uop_is_const) && u->src[0]->arg.i <= u->src[1]->arg.i;
}

static bool condition_is_bool(const UOp *u) { return u->src[0]->dtype == DT_BOOL; }
static bool width_is_kept(const UOp *u) {
  return dtype_bytes(u->dtype) == dtype_bytes(u->src[0]->dtype);
}
static bool index_is_not_from_float(const UOp *u) {
  return !dtype_in(u->dtype, INDICES) || !dtype_in(u->src[0]->dtype, FLOATS);
}

static bool is_size(const UOp *u) { return is_index(u) && uop_is_uniform(u); }
static bool holds_sizes(const UOp *u) { return all_from(u, 0, is_size); }
static bool has_shape(const UOp *u) { return u->shape->op == OP_SHAPE; }

static bool expands_ones(const UOp *u) {
  const UOp *x = u->src[0];
  if (uop_rank(x) != uop_rank(u)) return false;
  for (int axis = 0; axis < uop_rank(x); axis++)
    if (uop_size(x, axis) != uop_size(u, axis) && !uop_is_int(uop_size(x, axis), 1)) return false;
  return true;
}

static bool permutes_all(const UOp *u) {
  unsigned seen = 0;
  for (int axis = 0; axis < uop_rank(u); axis++) seen |= 1U << permute_source_axis(u, axis);
  return seen == (1U << uop_rank(u)) - 1;
}

static bool flips_own_axes(const UOp *u) { return u->arg.u >> uop_rank(u) == 0; }

static bool keeps_rank(const UOp *u) {
  return is_shape(u->src[1], uop_rank(u->src[0])) && is_shape(u->src[2], uop_rank(u->src[0]));
}

static bool fill_matches(const UOp *u) {
  return uop_is_const(u->src[3]) && u->src[3]->dtype == u->dtype;
}

static bool window_adds_axis(const UOp *u) {
  return has_axis(u->src[0], u->arg.u) && uop_rank(u) == uop_rank(u->src[0]) + 1 &&
         all_from(u, 2, is_size);
}

static bool parts_match(const UOp *u) {
  for (int i = 0; i < u->count; i++)
    if (u->src[i]->dtype != u->dtype ||
        !same_but_for_axis(u->src[i], u->src[0], u->op == OP_CONCAT ? u->arg.i : -1))
      return false;
  return has_axis(u, u->arg.u);
}

static bool gather_matches(const UOp *u) {
  return u->src[1]->dtype == DT_INDEX && has_axis(u, u->arg.u) &&
         same_but_for_axis(u->src[0], u->src[1], u->arg.i);
}

static bool reduction_is_known(const UOp *u) {
  Op op = reduce_op(u);
  bool accumulates = op == OP_ADD || op == OP_MUL;
  return reduce_axes(u) >> uop_rank(u) == 0 &&
         (accumulates ? !dtype_in(u->dtype, NARROW_FLOATS) : op == OP_MAX || op == OP_MIN);
}

static bool has_one_axis(const UOp *u) { return __builtin_popcount(reduce_axes(u)) == 1; }

static bool scatter_matches(const UOp *u) {
  return u->src[2]->dtype == DT_INDEX && u->src[2]->shape == u->src[0]->shape &&
         same_but_for_axis(u->src[0], u, reduce_axis(u));
}

static bool is_count(const UOp *u) { return is_size(u) && uop_is_const(u) && u->arg.i > 0; }

static bool merge_matches(const UOp *u) {
  return has_axis(u, u->arg.u) && u->src[1]->shape == u->shape &&
         dtype_in(u->src[1]->dtype, INTEGERS) && all_from(u, 2, is_count);
}

static bool attention_matches(const UOp *u) {
  const UOp *q = u->src[ATTEND_Q], *k = u->src[ATTEND_K], *v = u->src[ATTEND_V],
            *mask = u->src[ATTEND_MASK];
  int last = uop_rank(q) - 1;
  if (last < 1 || !same_but_for_axis(q, k, last - 1) || !same_but_for_axis(k, v, last))
    return false;
  for (int i = 0; i < u->count; i++)
    if (u->src[i]->dtype != u->dtype && (i != ATTEND_MASK || mask->dtype != DT_BOOL)) return false;
  return uop_is_const(uop_size(q, last)) && uop_is_const(uop_size(v, last)) &&
         all_from(u, ATTEND_SCALE, uop_is_const) &&
         (uop_is_const(mask) ||
          (same_but_for_axis(mask, q, last) && uop_size(mask, last) == uop_size(k, last - 1)));
}

static bool assign_matches(const UOp *u) {
  return (u->src[0]->op == OP_INPUT || u->src[0]->op == OP_ASSIGN) &&
         u->src[1]->dtype == DT_INDEX && u->src[2]->dtype == u->dtype &&
         u->src[1]->shape == u->src[2]->shape;
}

static bool device_exists(const UOp *u) { return u->arg.u < MAX_DEVICES; }
static bool shard_is_possible(const UOp *u) {
  return has_axis(u, u->arg.u) && uop_is_const(u->src[1]) && u->src[1]->arg.u - 1 < MAX_DEVICES;
}
static bool follows_call(const UOp *u) { return u->src[0]->op == OP_CALL; }
static bool takes_values(const UOp *u) { return all_from(u, 0, is_value); }

static bool size_is_fixed(const UOp *u) {
  const UOp *size = u->src[0];
  return is_index(size) && !size->ranges && !uop_contains(size, OP_LOAD);
}

static bool range_is_sized(const UOp *u) {
  bool needs_number = range_is_written_out(u) || range_kind(u) == RANGE_LOCAL;
  return range_number(u) < MAX_RANGES && range_kind(u) <= RANGE_VECTOR &&
         (!needs_number || (uop_is_const(range_size(u)) && range_size(u)->arg.i > 0));
}

static bool own_buffer_is_sized(const UOp *u) {
  return buffer_space(u) == SPACE_GLOBAL || (uop_is_const(u->src[0]) && u->src[0]->arg.i > 0);
}

static bool is_awaitable(const UOp *u) {
  return is_statement(u) || is_value(u) || u->op == OP_BUFFER;
}
static bool awaits_effects(const UOp *u) { return all_from(u, u->op == OP_AFTER, is_awaitable); }
static bool starts_with_buffer(const UOp *u) { return is_pointer(u->src[0]); }

static bool access_is_addressed(const UOp *u) {
  return is_index(u->src[ACCESS_INDEX]) && is_gate(u->src[ACCESS_GATE]);
}

static bool access_matches_buffer(const UOp *u) {
  return is_value(u->src[ACCESS_VALUE]) &&
         u->src[ACCESS_VALUE]->dtype == u->src[ACCESS_BUFFER]->dtype;
}

static bool mask_is_whole(const UOp *u) {
  if (u->count == ACCESS_FIRST_LANE) return true;
  return access_is_masked(u) && u->src[ACCESS_VALUE]->lanes > 1 &&
         all_from(u, ACCESS_FIRST_LANE, is_index);
}

static bool closes_distinct_ranges(const UOp *u) {
  RangeSet seen = 0;
  for (int i = 1; i < u->count; i++) {
    if (u->src[i]->op != OP_RANGE || seen & range_bit(u->src[i])) return false;
    seen |= range_bit(u->src[i]);
  }
  return is_value(u->src[0]) && u->src[0]->lanes == 1;
}

static bool loop_has_range(const UOp *u) {
  return is_statement(u->src[0]) && u->src[1]->op == OP_RANGE && all_from(u, 2, is_statement);
}

static bool if_has_gate(const UOp *u) { return is_statement(u->src[0]) && is_gate(u->src[1]); }

static bool takes_buffers(const UOp *u) { return all_from(u, 0, is_pointer); }

static bool lanes_match(const UOp *u) {
  for (int i = 0; i < u->count; i++)
    if (u->src[i]->dtype != u->dtype || u->src[i]->lanes != 1 || !is_value(u->src[i])) return false;
  return u->lanes >= 2 && u->lanes <= MAX_LANES && !(u->lanes & (u->lanes - 1));
}

static bool lane_exists(const UOp *u) {
  return u->src[0]->lanes > 1 && u->arg.u < (uint64_t)u->src[0]->lanes;
}

static bool shuffle_stays_in_warp(const UOp *u) {
  const UOp *x = u->src[0], *range = u->src[1];
  if (!is_value(x) || x->lanes > 1 || range->op != OP_RANGE || range_kind(range) != RANGE_LOCAL)
    return false;
  uint64_t lanes = range_size(range)->arg.u;
  return lanes <= WARP_LANES && !(lanes & (lanes - 1)) && u->arg.u < lanes;
}

// Over a warp, A holds M K elements, B holds K N and C holds M N.
static bool fragments_make_tiles(const UOp *u) {
  const UOp *a = u->src[0], *b = u->src[1], *c = u->src[2];
  bool is_wmma = u->op == OP_WMMA;
  if (is_wmma ? c->dtype != DT_F32 : c->op != OP_RANGE || range_kind(c) != RANGE_VECTOR)
    return false;
  uint64_t elements = is_wmma ? (uint64_t)c->lanes : range_size(c)->arg.u;
  return u->dtype == DT_F32 && dtype_in(a->dtype, NARROW_FLOATS) && a->dtype == b->dtype &&
         elements * u->arg.u * u->arg.u == (uint64_t)WARP_LANES * a->lanes * b->lanes;
}

typedef struct {
  bool (*holds)(const UOp *node);
  const char *text;
} Condition;

enum { MOST_CONDITIONS = 4 };

static const Condition alu_conditions[MOST_CONDITIONS] = {
    {operands_agree, "operands are values of one dtype that the op takes"},
    {operands_align, "operands have one shape and one number of lanes"},
};

#define HAS_SHAPE \
  { has_shape, "the shape is a shape" }
#define KEEPS_RANK \
  { keeps_rank, "there is one bound an axis" }
#define PARTS_MATCH \
  { parts_match, "the parts have one dtype and matching shapes" }
#define REDUCTION \
  { reduction_is_known, "a reduction is add, mul, max or min, and halves accumulate in f32" }
#define ONE_AXIS \
  { has_one_axis, "there is one axis" }
#define FIXED_SIZE \
  { size_is_fixed, "a size is an index that depends on vars alone" }
#define AWAITS \
  { awaits_effects, "only statements, values and buffers are awaited" }
#define ON_BUFFER \
  { starts_with_buffer, "the first source is a buffer" }
#define LANES_MATCH \
  { lanes_match, "a vector has 2 to 64 lanes, a power of two, all scalars of one dtype" }
#define TILES                                                                          \
  {                                                                                    \
    fragments_make_tiles,                                                              \
        "the fragments make M x K and K x N tiles of one half dtype, and M x N of f32" \
  }
#define ACCESS                                                                \
  ON_BUFFER, {access_is_addressed, "an access has an index and a bool gate"}, \
      {access_matches_buffer, "the value has the buffer's dtype"}, {          \
    mask_is_whole, "only a vector has a mask, and that is two indices"        \
  }

static const Condition conditions[OP_COUNT][MOST_CONDITIONS] = {
    [OP_CONST] = {{const_fits, "a constant fits its dtype"}},
    [OP_VAR] = {{var_is_bounded, "a var has constant bounds, in order"}},
    [OP_WHERE] = {{condition_is_bool, "the condition is a bool"}},
    [OP_CAST] = {{index_is_not_from_float, "no float is cast to an index"}},
    [OP_BITCAST] = {{width_is_kept, "a bitcast keeps the width"}},
    [OP_SHAPE] = {{holds_sizes, "a shape holds sizes"}},
    [OP_INPUT] = {HAS_SHAPE},
    [OP_IOTA] = {HAS_SHAPE},
    [OP_RESHAPE] = {HAS_SHAPE},
    [OP_EXPAND] = {HAS_SHAPE, {expands_ones, "only axes of size 1 expand"}},
    [OP_PERMUTE] = {{permutes_all, "a permutation names each axis once"}},
    [OP_FLIP] = {{flips_own_axes, "the axes exist"}},
    [OP_SHRINK] = {KEEPS_RANK},
    [OP_WINDOW] = {HAS_SHAPE, {window_adds_axis, "a window adds one axis of taps"}},
    [OP_PAD] = {KEEPS_RANK, {fill_matches, "the fill is a constant of the same dtype"}},
    [OP_STACK] = {PARTS_MATCH},
    [OP_CONCAT] = {PARTS_MATCH},
    [OP_GATHER] = {{gather_matches,
                    "positions are indices, shaped as the source but for the axis"}},
    [OP_REDUCE_AXES] = {REDUCTION},
    [OP_SCATTER] = {HAS_SHAPE,
                    REDUCTION,
                    ONE_AXIS,
                    {scatter_matches, "each value has a position, and only the axis changes size"}},
    [OP_SCAN] = {REDUCTION, ONE_AXIS},
    [OP_MERGE] = {{merge_matches,
                   "each position has an integer key, and the counts are constants"}},
    [OP_ATTENTION] = {{attention_matches, "q, k, v and the mask have one batch and fixed widths"}},
    [OP_ASSIGN] = {{assign_matches, "an input gets one value of its dtype at each position"}},
    [OP_COPY] = {{device_exists, "the device exists"}},
    [OP_SHARD] = {{shard_is_possible, "the axis and the devices exist"}},
    [OP_CALL] = {{takes_values, "arguments are values"}},
    [OP_RESULT] = {HAS_SHAPE, {follows_call, "a result comes from a call"}},
    [OP_SINK] = {{takes_values, "outputs are values"}},
    [OP_RANGE] = {FIXED_SIZE, {range_is_sized, "a local or written-out range has a constant size"}},
    [OP_BUFFER] = {FIXED_SIZE, {own_buffer_is_sized, "a kernel's own buffer has a constant size"}},
    [OP_AFTER] = {ON_BUFFER, AWAITS},
    [OP_LOAD] = {ACCESS},
    [OP_STORE] = {ACCESS},
    [OP_REDUCE] = {REDUCTION,
                   {closes_distinct_ranges, "a reduction has a scalar term and distinct ranges"}},
    [OP_LOOP] = {{loop_has_range, "a loop has a statement and a range"}},
    [OP_IF] = {{if_has_gate, "an if has a statement and a bool condition"}},
    [OP_GROUP] = {AWAITS},
    [OP_BARRIER] = {AWAITS},
    [OP_HOST_CALL] = {{takes_buffers, "a host function takes buffers"}},
    [OP_LANES] = {LANES_MATCH},
    [OP_SPLAT] = {LANES_MATCH},
    [OP_SHUFFLE] = {{shuffle_stays_in_warp,
                     "a scalar is shuffled within a local range of 2, 4, 8, 16 or 32"}},
    [OP_WMMA] = {TILES},
    [OP_TILE_PRODUCT] = {TILES},
    [OP_LANE] = {{lane_exists, "the lane exists"}},
};

static const char *first_broken(const Condition *list, const UOp *node) {
  for (int i = 0; i < MOST_CONDITIONS && list[i].holds; i++)
    if (!list[i].holds(node)) return list[i].text;
  return NULL;
}

const char *spec_violation(const UOp *node) {
  if (!dtype_is_allowed(node)) return "the op takes this dtype";
  const char *broken = op_is(node->op, IS_ALU) ? first_broken(alu_conditions, node) : NULL;
  return broken ? broken : first_broken(conditions[node->op], node);
}

bool spec_error(Pool *pool, const UOp *node, const char *condition, Error *err) {
  return error_set(err, ERROR_MALFORMED, "it must hold that %s, but not at %s", condition,
                   uop_text(&pool->scratch, node, 2));
}

bool spec_check(Pool *pool, const UOp *root, unsigned form, Error *err) {
  UOpList nodes = uop_sorted_unverified(pool, root);
  for (int i = 0; i < nodes.count; i++) {
    const char *broken = spec_violation(nodes.items[i]);
    if (broken) return spec_error(pool, nodes.items[i], broken, err);
    uop_notes(nodes.items[i])->is_verified = true;
  }
  for (OpSet ops = root->ops_below; ops; ops &= ops - 1) {
    Op op = (uint64_t)ops ? __builtin_ctzll(ops) : 64 + __builtin_ctzll(ops >> 64);
    if (!op_is(op, form))
      return spec_error(pool, uop_find_all(pool, root, op).items[0],
                        "each op belongs to this stage", err);
  }
  if (!is_statement(root)) return spec_error(pool, root, "a program is a statement", err);
  return !root->ranges ||
         spec_error(pool, root, "every range is closed by a loop or a reduction", err);
}

static bool may_be_at_most(Pool *pool, const UOp *a, const UOp *b) {
  return size_sub(pool, b, a)->range.hi >= 0;
}

static bool sizes_add_up(Pool *pool, const UOp *u) {
  if (u->op == OP_RESHAPE)
    return shape_elements(pool, u->shape) == shape_elements(pool, u->src[0]->shape);
  for (int i = 0; u->op == OP_SHAPE && i < u->count; i++)
    if (size_canonical(pool, u->src[i]) != u->src[i]) return false;
  if (u->op != OP_PAD && u->op != OP_SHRINK) return true;
  const UOp *inner = u->op == OP_PAD ? u->src[0] : u, *outer = u->op == OP_PAD ? u : u->src[0];
  for (int axis = 0; axis < uop_rank(u); axis++)
    if (!may_be_at_most(pool, size_add(pool, u->src[2]->src[axis], uop_size(inner, axis)),
                        uop_size(outer, axis)))
      return false;
  return true;
}

bool spec_check_inference(Pool *pool, const UOp *root, Error *err) {
  UOpList nodes = uop_sorted(pool, root);
  for (int i = 0; i < nodes.count; i++) {
    const UOp *node = nodes.items[i];
    if (!sizes_add_up(pool, node)) return spec_error(pool, node, "sizes add up", err);
    if (node->range.lo > node->range.hi ||
        !interval_within(node->range, interval_of_dtype(node->dtype)))
      return spec_error(pool, node, "a value range lies within its dtype", err);
  }
  return true;
}
