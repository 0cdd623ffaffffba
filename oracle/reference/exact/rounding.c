// Rounding single values, exact sums, and the random choices of the randomised evaluator.
#include <math.h>

#include "oracle/reference/exact/concrete.h"

typedef unsigned __int128 QuadBits;
enum { QUAD_FRACTION = 112, QUAD_BIAS = 16383 };

EvalContext eval_of(Walk *walk, const FlatNode *node) {
  unsigned freedoms = walk->context ? walk->program->profile.freedoms | node->freedoms : 0;
  if (dtype_is_storage(node->type.dtype)) freedoms &= ~FREEDOM_FLUSH_SUBNORMALS;
  EvalContext eval = {
      walk,       walk->context,   node->type.dtype,
      freedoms,   node->unrounded, !walk->context && node->freedoms & FREEDOM_WIDE_INTERMEDIATES,
      node->outer};
  if (node->op != GRAPH_BITCAST && eval_takes(&eval, FREEDOM_STEPWISE)) eval.dtype = node->outer;
  return eval;
}

EvalContext eval_inside(const EvalContext *eval, bool may_be_stepwise) {
  EvalContext inner = *eval;
  inner.dtype = may_be_stepwise && eval_takes(eval, FREEDOM_STEPWISE) ? eval->outer
                                                                      : inner_dtype(eval->outer);
  inner.stays_exact = !eval->rng;
  inner.unrounded = false;
  if (eval->rng) inner.freedoms |= FREEDOM_WIDE_INTERMEDIATES | FREEDOM_RECIPROCAL;
  return inner;
}

static uint64_t eval_bits(const EvalContext *eval) {
  return eval->rng ? draw_threefry(0, eval->rng->state++) : 0;
}

int64_t eval_pick(const EvalContext *eval, int64_t choices) {
  return (int64_t)(eval_bits(eval) % (uint64_t)choices);
}

bool eval_takes(const EvalContext *eval, unsigned freedom) {
  return eval->freedoms & freedom && eval_pick(eval, 2);
}

static QuadBits bits_of_quad(Quad x) {
  QuadBits bits;
  memcpy(&bits, &x, sizeof bits);
  return bits;
}

static Quad quad_of_bits(QuadBits bits) {
  Quad x;
  memcpy(&x, &bits, sizeof x);
  return x;
}

Quad quad_round(Quad x, const FloatFormat *format, QuadRounding how) {
  QuadBits sign = bits_of_quad(x) >> 127 << 127, bits = bits_of_quad(x) ^ sign;
  int exponent = (int)(bits >> QUAD_FRACTION) - QUAD_BIAS;
  if (bits == 0 || exponent > QUAD_BIAS) return x;
  int lost = exponent < format->min_exponent ? format->min_exponent - exponent : 0;
  Quad magnitude;
  if (lost >= format->precision) {
    bool up = how == QUAD_AWAY || (how == QUAD_NEAREST && 2 * quad_of_bits(bits) > format->least);
    magnitude = up ? format->least : 0;
  } else {
    QuadBits step = (QuadBits)1 << (QUAD_FRACTION + 1 - format->precision + lost);
    QuadBits rest = bits & (step - 1);
    bool is_odd = lost == format->precision - 1 || bits & step;
    bool past_half = rest > step / 2 || (rest == step / 2 && is_odd);
    bool up = how == QUAD_AWAY ? rest != 0 : how == QUAD_NEAREST && past_half;
    magnitude = quad_of_bits(bits - rest + (up ? step : 0));
  }
  if (magnitude > format->largest) magnitude = how == QUAD_TOWARD_ZERO ? format->largest : INFINITY;
  return quad_of_bits(bits_of_quad(magnitude) | sign);
}

Quad quad_add_to_odd(Quad a, Quad b) {
  Quad sum = a + b, from_b = sum - a, rest = (a - (sum - from_b)) + (b - from_b);
  QuadBits bits = bits_of_quad(sum);
  if (!(rest < 0 || rest > 0) || bits & 1) return sum;
  return quad_of_bits((rest < 0) == (sum < 0) ? bits + 1 : bits - 1);
}

Concrete concrete_unspecified(const EvalContext *eval) {
  if (!eval->rng) return (Concrete){.real = 0, .flags = IS_UNSPECIFIED};
  uint64_t bits = eval_bits(eval) & mask_of(eval->dtype);
  if (!is_float(eval->dtype)) return (Concrete){.bits = bits};
  return (Concrete){.real = encoding_decode(eval->dtype, bits)};
}

Quad concrete_loosen(const EvalContext *eval, Quad x) {
  if (!eval->freedoms) return x;
  if (!quad_is_finite(x))
    return eval_takes(eval, FREEDOM_FINITE_ONLY) ? concrete_unspecified(eval).real : x;
  if (quad_abs(x) < encoding_formats[eval->dtype].least_normal &&
      eval_takes(eval, FREEDOM_FLUSH_SUBNORMALS))
    x *= 0;
  return x == 0 && eval_takes(eval, FREEDOM_ANY_ZERO_SIGN) ? -x : x;
}

Quad concrete_round(const EvalContext *eval, Quad exact) {
  DType dtype = eval->dtype;
  if (eval->stays_exact) return exact;
  exact = concrete_loosen(eval, exact);
  if (eval_takes(eval, FREEDOM_WIDE_INTERMEDIATES)) {
    if (dtype == DT_F64 || eval_pick(eval, 2)) return exact;
    dtype = is_narrow_float(dtype) ? DT_F32 : DT_F64;
  }
  bool truncates = eval_takes(eval, FREEDOM_ROUND_TOWARD_ZERO);
  return concrete_loosen(eval, quad_round(exact, &encoding_formats[dtype],
                                          truncates ? QUAD_TOWARD_ZERO : QUAD_NEAREST));
}

Quad concrete_result(const EvalContext *eval, Quad exact) {
  return eval->unrounded && eval_pick(eval, 2) ? exact : concrete_round(eval, exact);
}

void exact_sum_start(ExactSum *sum) {
  sum->count = 0;
  sum->specials = 0;
}

// Shewchuk's expansion. Long doubles hold any product of doubles without overflow or underflow.
void exact_sum_add(ExactSum *sum, long double term) {
  if (!isfinite(term)) {
    sum->specials += term;
    return;
  }
  int kept = 0;
  for (int i = 0; i < sum->count; i++) {
    long double part = sum->parts[i], total = term + part, from_part = total - term;
    long double rest = (term - (total - from_part)) + (part - from_part);
    if (rest != 0) sum->parts[kept++] = rest;
    term = total;
  }
  // Only the unrounded steps of a fused op span so many digits that the smallest part has to go.
  if (kept == COUNT_OF(sum->parts))
    memmove(sum->parts, sum->parts + 1, --kept * sizeof *sum->parts);
  sum->parts[kept] = term;
  sum->count = kept + 1;
}

void exact_sum_add_quad(ExactSum *sum, Quad term) {
  long double leading = (long double)term;
  exact_sum_add(sum, leading);
  if (isfinite(leading) && term != leading) exact_sum_add(sum, (long double)(term - leading));
}

Quad exact_sum_value(const ExactSum *sum) {
  if (sum->specials != 0) return sum->specials;
  // Once a part no longer fits, the smaller ones cannot change which way the sum rounds.
  Quad total = 0;
  for (int i = sum->count - 1; i >= 0; i--) {
    Quad next = quad_add_to_odd(total, sum->parts[i]);
    if (next - total != sum->parts[i]) return next;
    total = next;
  }
  return total;
}

static const FloatFormat *pick_accumulator(const EvalContext *eval) {
  DType dtype = eval->outer;
  if (is_narrow_float(dtype) && !eval_takes(eval, FREEDOM_NARROW_ACCUMULATOR)) dtype = DT_F32;
  if (eval->freedoms & FREEDOM_REORDER && eval_pick(eval, 4) == 0) dtype = DT_F64;
  return &encoding_formats[dtype];
}

static Quad take_term(const EvalContext *eval, Quad *terms, int64_t *count) {
  int64_t chosen = eval_pick(eval, *count);
  Quad term = terms[chosen];
  terms[chosen] = terms[--*count];
  return term;
}

Quad concrete_combine(const EvalContext *eval, GraphOp op, Quad *terms, int64_t count) {
  enum { IN_ORDER, SHUFFLED, TREE, SPLIT } shape = IN_ORDER;
  if (eval->freedoms & FREEDOM_REORDER) shape = eval_pick(eval, count > 3 ? 4 : 3);
  if (shape == SPLIT) { // as split-K does: runs of terms, and then their results
    int64_t each = 2 + eval_pick(eval, count / 2), runs = 0;
    for (int64_t start = 0; start < count; start += each)
      terms[runs++] =
          concrete_combine(eval, op, terms + start, count - start < each ? count - start : each);
    return concrete_combine(eval, op, terms, runs);
  }
  const FloatFormat *format = pick_accumulator(eval);
  bool truncates =
      eval_takes(eval, FREEDOM_TRUNCATING_ACCUMULATOR | FREEDOM_ROUND_TOWARD_ZERO) ||
      (op != GRAPH_PROD && eval->outer != DT_F64 && eval_takes(eval, FREEDOM_TENSOR_CORES));
  bool flushes = eval_takes(eval, FREEDOM_FLUSH_SUBNORMALS);
  Quad total = op == GRAPH_PROD;
  for (int64_t left = count; left > 0;) {
    Quad term = shape == IN_ORDER ? terms[count - left--] : take_term(eval, terms, &left);
    if (shape == TREE && left > 0) total = take_term(eval, terms, &left);
    total = op == GRAPH_PROD ? total * term : quad_add_to_odd(total, term);
    if (flushes && quad_abs(total) < format->least_normal) total = 0;
    total = quad_round(total, format, truncates ? QUAD_TOWARD_ZERO : QUAD_NEAREST);
    if (shape == TREE && left > 0) terms[left++] = total;
  }
  return total;
}

Concrete concrete_finish(const EvalContext *eval, Quad total, unsigned flags) {
  if (flags & IS_UNSPECIFIED) return concrete_unspecified(eval);
  total = concrete_result(eval, total);
  return (Concrete){.real = total == 0 && eval_pick(eval, 2) ? -total : total};
}
