// Choosing among the values so far, so that chains grow deep, branch and meet again.
#include "fuzz/generate/generator.h"

enum { MOST_RECENT = 24 }; // older values are out of reach, which keeps long graphs linear to build

static ValueId oldest_in_reach(const Generator *g) {
  return (ValueId)at_least(g->facts.count - MOST_RECENT, 0);
}

bool gen_is_lively(Generator *g, ValueId x) {
  ValueSummary summary = gen_summary(g, x);
  if (summary.constant || summary.undecided_percent > 10) return false;
  return summary.finite_percent >= (g->wild ? 50 : 85);
}

static int appeal_as_focus(Generator *g, ValueId x) {
  const Facts *facts = facts_of(g, x);
  if (facts->is_size || !gen_is_stored(g, x)) return 0;
  int appeal = facts->uses ? 2 : x == g->facts.count - 1 ? 200 : 40;
  if (facts->elements * 6 < g->elements) appeal /= 2;
  if (facts->measured && !gen_is_lively(g, x)) appeal /= 20;
  return appeal;
}

ValueId gen_focus(Generator *g) {
  int weights[MOST_RECENT], count = 0;
  for (ValueId x = oldest_in_reach(g); x < g->facts.count; x++)
    weights[count++] = appeal_as_focus(g, x);
  int chosen = rng_weighted(&g->rng, weights, count);
  if (chosen >= 0 && (g->body_depth || !chance(g, 5))) return oldest_in_reach(g) + chosen;
  GenShape dims = chance(g, 75) ? g->home : gen_fresh_dims(g);
  return gen_leaf(g, chosen < 0 ? g->palette[0] : gen_dtype(g, MOVABLE), &dims);
}

// The elements of the broadcast, or -1 when there is none.
static int64_t broadcast_elements(const TensorType *a, const TensorType *b) {
  int64_t elements = 1;
  for (int back = 1; back <= a->rank || back <= b->rank; back++) {
    int64_t m = back <= a->rank ? a->shape[a->rank - back] : 1;
    int64_t n = back <= b->rank ? b->shape[b->rank - back] : 1;
    if (m != n && m != 1 && n != 1) return -1;
    elements *= m == 1 ? n : m;
  }
  return elements;
}

static bool broadcasts_with(const Generator *g, ValueId x, ValueId y) {
  int64_t elements = broadcast_elements(&facts_of(g, x)->type, &facts_of(g, y)->type);
  return elements >= 0 && elements <= at_least(facts_of(g, x)->elements, 3 * g->elements);
}

static int appeal_as_companion(Generator *g, ValueId x, DType dtype, ValueId y) {
  const Facts *own = facts_of(g, x), *other = facts_of(g, y);
  if (!gen_is_stored(g, y) || (other->measured && !gen_is_lively(g, y))) return 0;
  bool reshapes = own->elements == other->elements && !own->symbolic && !other->symbolic;
  int appeal = broadcasts_with(g, x, y) ? 4 : reshapes;
  if (x == y) return dtype_of(g, x) == dtype ? 6 : 1;
  if (other->type.dtype == dtype) appeal *= 6;
  if (other->elements > own->elements) appeal *= 3;
  return other->uses ? appeal : 5 * appeal;
}

static ValueId fresh_companion(Generator *g, ValueId x, DType dtype) {
  GenShape dims = gen_dims(g, x);
  int64_t room = g->elements / at_least(dims_elements(&dims), 1);
  if (room < 3 || dims.rank > 4) {
    dims = gen_broadcast_dims(g, dims);
  } else if (dims.rank && dims.axes[dims.rank - 1].number == 1) {
    dims.axes[dims.rank - 1] = fixed(room);
  } else {
    dims = dims_with_axis(g, dims, 0, fixed(room));
  }
  return gen_leaf(g, dtype, &dims);
}

ValueId gen_companion(Generator *g, ValueId x, DType dtype) {
  enum { APPEAL_OF_A_LEAF = 70 };
  int weights[MOST_RECENT + 1] = {APPEAL_OF_A_LEAF}, count = 1;
  for (ValueId y = oldest_in_reach(g); y < g->facts.count; y++)
    weights[count++] = appeal_as_companion(g, x, dtype, y);
  int chosen = rng_weighted(&g->rng, weights, count);
  if (chosen == 0) return fresh_companion(g, x, dtype);
  ValueId y = oldest_in_reach(g) + chosen - 1;
  if (!broadcasts_with(g, x, y)) {
    GenShape dims = gen_dims(g, x);
    y = gen_shaped(g, GRAPH_RESHAPE, y, &dims);
  }
  return gen_cast(g, y, dtype);
}

Operand gen_partner(Generator *g, ValueId x, DType dtype) {
  bool is_small = facts_of(g, x)->elements * 4 < g->elements;
  if (chance(g, is_small ? 10 : 35)) return unnamed(gen_scalar(g, dtype));
  return named(gen_companion(g, x, dtype));
}

ValueId gen_conform(Generator *g, ValueId x, const TensorType *type) {
  x = gen_cast(g, x, type->dtype);
  if (tensor_type_equal(&facts_of(g, x)->type, type)) return x;
  int64_t have = facts_of(g, x)->elements, need = tensor_type_elements(type);
  GenShape dims = dims_of_type(type);
  if (rank_of(g, x) <= type->rank && broadcast_elements(&facts_of(g, x)->type, type) == need &&
      have < need)
    return gen_shaped(g, GRAPH_EXPAND, x, &dims);
  if (have != need && rank_of(g, x) != 1)
    x = gen_shaped(g, GRAPH_RESHAPE, x, &(GenShape){1, {fixed(have)}});
  if (have > need) x = gen_slice(g, x, 0, fixed(have - need), fixed(have));
  if (have < need) x = gen_pad(g, x, 0, 0, need - have, literal_integer(1));
  return have != need && type->rank == 1 ? x : gen_shaped(g, GRAPH_RESHAPE, x, &dims);
}
