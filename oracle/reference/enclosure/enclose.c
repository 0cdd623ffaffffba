// Elementwise primitives on enclosures, and the domain's table.
#include "oracle/reference/enclosure/enclose.h"

enum {
  FREEDOMS_ON_VALUES = FREEDOM_FLUSH_SUBNORMALS | FREEDOM_ANY_ZERO_SIGN | FREEDOM_FINITE_ONLY
};

Rounding enclose_rounding(const Walk *walk, const FlatNode *node) {
  unsigned freedoms = walk->program->profile.freedoms | node->freedoms;
  if (node->type.dtype == DT_F64 || node->op == GRAPH_PROD || node->op == GRAPH_CUMPROD)
    freedoms &= ~FREEDOM_TENSOR_CORES;
  if (freedoms & FREEDOM_TENSOR_CORES) freedoms |= FREEDOM_TRUNCATING_ACCUMULATOR;
  // The subnormals of a storage dtype are most of its range, and no hardware flushes them.
  if (dtype_is_storage(node->type.dtype)) freedoms &= ~FREEDOM_FLUSH_SUBNORMALS;
  if (walk->program->profile.is_formula && node->prim == PRIM_MAP && node->type.dtype == DT_F32 &&
      !(freedoms & FREEDOM_STEPWISE))
    freedoms |= FREEDOM_FLUSH_SUBNORMALS;
  DType dtype = freedoms & FREEDOM_STEPWISE ? node->outer : node->type.dtype;
  return (Rounding){&encoding_formats[dtype], freedoms, node->unrounded};
}

Accumulator enclose_accumulator(const Walk *walk, const FlatNode *node) {
  Rounding rounding = enclose_rounding(walk, node);
  Accumulator accumulator = accumulator_for(node->outer, rounding);
  return flat_sums_fp8(node, rounding.freedoms) ? accumulator_for_fp8(accumulator) : accumulator;
}

Enclosure enclose_factor(const FlatNode *node, unsigned freedoms, int side, Enclosure x) {
  DType dtype = node->operands[side]->type.dtype;
  if (!is_float(dtype) || x.flags & IS_UNSPECIFIED) return x;
  // An f32 factor may lose its last bits, by rounding or by truncation.
  if (node->prim != PRIM_MAP && dtype == DT_F32 &&
      freedoms & (FREEDOM_MATMUL_TF32 | FREEDOM_MATMUL_BF16)) {
    const FloatFormat *format =
        freedoms & FREEDOM_MATMUL_BF16 ? &encoding_formats[DT_BF16] : &encoding_tf32;
    x = enclosure_join(
        x, enclosure_convert(&(Rounding){format, FREEDOM_WIDE_INTERMEDIATES, false}, x));
  }
  bool sums_fp8 = flat_sums_fp8(node, freedoms);
  if (!sums_fp8 && !(freedoms & FREEDOM_TENSOR_CORES)) return x;
  return enclosure_aligned(&encoding_formats[node->factors[side]], sums_fp8 ? 0x1p-13 : 0x1p-24, x);
}

static void loosen(const Walk *walk, const FlatNode *node, Cell *cells, int count) {
  if (!((walk->program->profile.freedoms | node->freedoms) & FREEDOMS_ON_VALUES) ||
      !is_float(node->type.dtype))
    return;
  Rounding rounding = enclose_rounding(walk, node);
  for (int i = 0; i < count; i++) cells[i].set = enclosure_loosen(&rounding, cells[i].set);
}

void enclose_write_block(Walk *walk, Stored *out, Cell *cells, int count) {
  loosen(walk, out->node, cells, count);
  walk_write(walk, out, cells, count);
}

// Every number that may round to this one, in either direction.
static Enclosure before_rounding(const FloatFormat *format, Enclosure x) {
  if (x.flags & MAY_BE_PLUS_INFINITY)
    return (Enclosure){.lo = format->largest, .hi = INFINITY, x.flags};
  if (x.flags & MAY_BE_MINUS_INFINITY)
    return (Enclosure){.lo = -INFINITY, .hi = -format->largest, x.flags};
  return enclosure_widen(&(Rounding){format, FREEDOM_WIDE_INTERMEDIATES, false}, x,
                         2 * format->unit * finite_magnitude(x) + format->least);
}

static void unpack(const Walk *walk, const FlatNode *node, const uint64_t *bits, int count,
                   Cell *out) {
  DType dtype = node->type.dtype;
  for (int i = 0; i < count; i++) {
    if (is_float(dtype))
      out[i].set = enclosure_of(encoding_decode(dtype, bits[i]));
    else
      out[i].set = enclosure_of_bits(bits[i]);
    out[i].spread.terms = 0;
  }
  for (int i = 0; walk->slots.items[node->id].may_be_wider && i < count; i++)
    out[i].set = before_rounding(&encoding_formats[dtype], out[i].set);
  if (node->undecided) out->set.low = 0;
  if (node->padding)
    out->set.flags |= IS_PADDING;
  else
    loosen(walk, node, out, count);
}

static bool pack(DType dtype, const Cell *cell, uint64_t *bits) {
  return enclosure_single(dtype, cell->set, bits);
}

// A quotient or a square root is correctly rounded, or else within a budget.
static Enclosure budgeted(const Rounding *rounding, GraphOp op, Budget budget, Enclosure a,
                          Enclosure b) {
  Enclosure out = op == GRAPH_SQRT ? enclosure_sqrt(rounding, a) : enclosure_divide(rounding, a, b);
  if (budget.ulp == 0 && budget.absolute == 0) return out;
  return enclosure_join(out, enclosure_with_budget(rounding, op, budget, a, b));
}

static Enclosure float_op(const Rounding *rounding, GraphOp op, Budget budget, Enclosure a,
                          Enclosure b, Enclosure c) {
  if (op == GRAPH_SUM) return with_either_zero(a);
  switch (op) {
  case GRAPH_NEG: return enclosure_negate(a);
  case GRAPH_ABS: return enclosure_abs(a);
  case GRAPH_SIGN: return enclosure_sign(a);
  case GRAPH_RECIP: return budgeted(rounding, GRAPH_DIV, budget, enclosure_of(1), a);
  case GRAPH_SQRT:
  case GRAPH_DIV: return budgeted(rounding, op, budget, a, b);
  case GRAPH_COPYSIGN: return enclosure_copysign(a, b);
  case GRAPH_FMOD: return enclosure_convert(rounding, enclosure_fmod(a, b));
  case ANY_OF(ROUNDING_OPS): return enclosure_to_whole(op, a);
  case GRAPH_ADD: return enclosure_add(rounding, a, b);
  case GRAPH_SUB: return enclosure_add(rounding, a, enclosure_negate(b));
  case GRAPH_MUL: return enclosure_multiply(rounding, a, b);
  case GRAPH_MULACC: return enclosure_mulacc(rounding, a, b, c);
  case GRAPH_MAXIMUM:
  case GRAPH_MINIMUM: return enclosure_extreme(op, a, b);
  case ANY_OF(MATH_OPS):
    return graph_op_info[op].operands == 2 ? enclosure_binary_math(rounding, op, budget, a, b)
                                           : enclosure_math(rounding, op, budget, a);
  case GRAPH_RELU: // which is written as a maximum
  case ANY_OF(SOURCE_OPS):
  case ANY_OF(NOT_FLOAT_ARITHMETIC_OPS): break;
  }
  UNREACHABLE("%s is not an op on floats", graph_op_info[op].name);
}

// A step of a fused op stands for any rearrangement of its formula. Whichever way the products are
// grouped or distributed, this step rounds once and may use a rounded constant, so it errs by at
// most 2u of its result, or of its operands' magnitudes where those may cancel.
static Enclosure rearranged(const Rounding *rounding, GraphOp op, Enclosure a, Enclosure b,
                            Enclosure c, Enclosure result) {
  if (!(rounding->freedoms & FREEDOM_OF_FORMULA)) return result;
  double u = rounding->format->unit * (rounding->freedoms & FREEDOM_ROUND_TOWARD_ZERO ? 2 : 1);
  if (op == GRAPH_ADD || op == GRAPH_SUB)
    return enclosure_widen(rounding, result,
                           2 * u * finite_magnitude(a) + 2 * u * finite_magnitude(b));
  if (op == GRAPH_MULACC)
    return enclosure_widen(rounding, result,
                           4 * u * finite_magnitude(a) * finite_magnitude(b) +
                               2 * u * finite_magnitude(c));
  bool scales = op == GRAPH_MUL || op == GRAPH_DIV || op == GRAPH_RECIP || op == GRAPH_SQRT ||
                op == GRAPH_RSQRT;
  if (!scales || !has_ordinary(result)) return result;
  Enclosure factor = {.lo = 1 - 2 * u, .hi = 1 + 2 * u};
  return enclosure_multiply(rounding, result, factor);
}

static Enclosure choose(DType dtype, Enclosure condition, Enclosure a, Enclosure b) {
  if (condition.flags & IS_UNSPECIFIED) return enclosure_of_flags(IS_UNSPECIFIED);
  if (condition.low != condition.high) return enclosure_hull(dtype, a, b);
  return condition.low ? a : b;
}

Enclosure enclose_element(const Rounding *rounding, const FlatNode *node, Budget budget,
                          Enclosure a, Enclosure b, Enclosure c) {
  GraphOp op = node->op;
  DType from = node->operands[0]->type.dtype, to = node->type.dtype;
  if (op == GRAPH_WHERE) return choose(to, a, b, c);
  if ((a.flags | b.flags | c.flags) & IS_UNSPECIFIED) return enclosure_of_flags(IS_UNSPECIFIED);
  if (op == GRAPH_CAST) return enclosure_cast(rounding, from, to, node->saturates, a);
  if (op == GRAPH_BITCAST) return enclosure_bitcast(from, to, a);
  if (node->conditions) return enclosure_of_bits((conditions_of(from, a) & node->conditions) != 0);
  if (graph_op_is(op, IS_COMPARISON)) return enclosure_compare(op, from, a, b);
  // Only a product that may reach a sum unrounded can go through a tensor core.
  if (op == GRAPH_MUL && is_narrow_float(node->factors[0]) && is_narrow_float(node->factors[1]) &&
      (node->unrounded || rounding->freedoms & FREEDOMS_UNROUNDED)) {
    a = enclose_factor(node, rounding->freedoms, 0, a);
    b = enclose_factor(node, rounding->freedoms, 1, b);
  }
  if (is_float(to))
    return rearranged(rounding, op, a, b, c, float_op(rounding, op, budget, a, b, c));
  if (op != GRAPH_MULACC) return enclosure_integer_op(op, to, a, b);
  return enclosure_integer_op(GRAPH_ADD, to, enclosure_integer_op(GRAPH_MUL, to, a, b), c);
}

// Most elements are one number each, and one rounding to nearest is all that can happen to them.
// A double has so many more bits than a float that rounding to it first changes nothing.
static bool map_numbers(GraphOp op, bool is_single, const Cell *a, const Cell *b, Cell *out) {
  double x = a->set.lo, y = b->set.lo, result;
  if (a->set.flags || b->set.flags || x != a->set.hi || y != b->set.hi) return false;
  switch (op) {
  case GRAPH_ADD: result = x + y; break;
  case GRAPH_SUB: result = x - y; break;
  case GRAPH_MUL: result = x * y; break;
  case GRAPH_DIV: result = x / y; break;
  case GRAPH_RECIP: result = 1 / x; break;
  case GRAPH_SQRT: result = sqrt(x); break;
  case GRAPH_NEG: result = -x; break;
  case GRAPH_ABS: result = fabs(x); break;
  case GRAPH_MAXIMUM: result = greater(x, y); break;
  case GRAPH_MINIMUM: result = lesser(x, y); break;
  default: return false;
  }
  if (is_single) result = nearest_single(result);
  out->set.lo = out->set.hi = result;
  out->set.flags = 0;
  return is_ordinary(result);
}

// Real tensors are widened before almost every step.
static bool changes_nothing(const Walk *walk, const FlatNode *node) {
  DType from = node->operands[0]->type.dtype, to = node->type.dtype;
  return node->op == GRAPH_CAST && is_narrow_float(from) && (to == DT_F32 || to == DT_F64) &&
         flat_is_fused_step(node) && !node->slack && !node->saturates &&
         !(walk->program->profile.freedoms &
           (FREEDOMS_ON_VALUES | FREEDOM_REASSOCIATE | FREEDOM_STEPWISE));
}

static void map(Walk *walk, const FlatNode *node, Positions positions, Cell *out) {
  if (changes_nothing(walk, node)) {
    walk_read(walk, node->operands[0], positions, out);
    return;
  }
  Cell operands[3][BLOCK];
  int last = node->operand_count - 1;
  CHECK(last >= 0, "an elementwise op has no operand");
  for (int k = 0; k <= last; k++) walk_read(walk, node->operands[k], positions, operands[k]);
  Cell *a = operands[0], *b = last > 0 ? operands[1] : a, *c = operands[last];
  Rounding rounding = enclose_rounding(walk, node);
  Budget budget = walk->program->profile.budgets[node->op];
  DType dtype = node->type.dtype;
  bool is_plain = is_float(dtype) && !is_narrow_float(dtype) && !node->unrounded &&
                  !(rounding.freedoms & ~FREEDOMS_STRICT) && budget.ulp == 0 &&
                  budget.absolute == 0;
  if (walk->program->profile.is_formula && is_float(dtype)) {
    enclose_formula_steps(&rounding, node, budget, (Cell *[]){a, b, c}, positions.count, out);
  } else {
    for (int i = 0; i < positions.count; i++)
      if (!is_plain || !map_numbers(node->op, dtype == DT_F32, &a[i], &b[i], &out[i]))
        out[i].set = enclose_element(&rounding, node, budget, a[i].set, b[i].set, c[i].set);
  }
  for (int i = 0; walk->keeps_spread && i < positions.count; i++)
    spread_map(&rounding, node, &a[i], &b[i], &c[i], &out[i]);
  loosen(walk, node, out, positions.count);
}

static bool whole(Walk *walk, const FlatNode *node, Stored *out, Error *err) {
  switch (node->prim) {
  case PRIM_REDUCE: enclose_reduce(walk, node, out); return true;
  case PRIM_SCAN: enclose_scan(walk, node, out); return true;
  case PRIM_MOMENT: enclose_moment(walk, node, out); return true;
  case PRIM_ATTENTION: enclose_attention(walk, node, out); return true;
  case PRIM_SOFTMAX: enclose_softmax(walk, node, out); return true;
  case PRIM_ARG_EXTREME:
  case PRIM_HITS: enclose_extremes(walk, node, out); return true;
  case PRIM_SORT:
  case PRIM_ARGSORT: enclose_sort(walk, node, out); return true;
  case PRIM_MATMUL: return enclose_matmul(walk, node, out, err);
  case PRIM_GATHER: return enclose_gather(walk, node, out, err);
  case PRIM_SCATTER:
  case PRIM_SCATTER_ADD: return enclose_scatter(walk, node, out, err);
  default: UNREACHABLE("primitive %d does not read whole rows", node->prim);
  }
}

const Domain enclose_domain = {unpack, pack, map, whole, enclose_affords_matmul};
