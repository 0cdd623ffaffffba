// ALU instructions over a block of iterations. The common ones have a loop of their own, and the
// rest go through scalar_apply.
#include <float.h>
#include <math.h>

#include "engine/backends/interp/code.h"

typedef struct {
  Scalar *out;
  const Scalar *in[3];
  int steps[3], count;
} Block;

// Evaluates `expression` of the operands a, b and c for each iteration, and returns true.
#define EACH(field, expression)                                                      \
  for (ptrdiff_t i = 0; i < block.count; i++) {                                      \
    Scalar a = block.in[0][i * block.steps[0]], b = block.in[1][i * block.steps[1]], \
           c = block.in[2][i * block.steps[2]];                                      \
    (void)a, (void)b, (void)c;                                                       \
    block.out[i].field = (expression);                                               \
  }                                                                                  \
  return true

// Extends the low bits of a word as its dtype does.
typedef struct {
  uint64_t mask, sign;
} Width;

static Width width_of(DType dtype) {
  uint64_t mask = dtype == DT_BOOL ? 1 : UINT64_MAX >> (64 - dtype_bits(dtype));
  return (Width){mask, dtype_in(dtype, UNSIGNED | BOOLS) ? 0 : mask ^ mask >> 1};
}

static uint64_t wrap(Width width, uint64_t bits) {
  return ((bits & width.mask) ^ width.sign) - width.sign;
}

static bool compute_wholes(const Decoded *d, Block block) {
  Width width = width_of(d->to);
  uint64_t bias = d->from == DT_U64 ? 0 : UINT64_C(1) << 63; // orders signed words as unsigned
  switch (d->op) {
  case OP_ADD: EACH(u, wrap(width, a.u + b.u));
  case OP_SUB: EACH(u, wrap(width, a.u - b.u));
  case OP_MUL: EACH(u, wrap(width, a.u * b.u));
  case OP_AND: EACH(u, a.u & b.u);
  case OP_OR: EACH(u, a.u | b.u);
  case OP_XOR: EACH(u, a.u ^ b.u);
  case OP_LT: EACH(u, (a.u ^ bias) < (b.u ^ bias));
  case OP_LE: EACH(u, (a.u ^ bias) <= (b.u ^ bias));
  case OP_EQ: EACH(u, a.u == b.u);
  case OP_CAST:
    if (!dtype_in(d->to, WHOLES)) return false;
    EACH(u, wrap(width, a.u));
  default: return false;
  }
}

// The product of two floats is exact in a double. Rounding the sum twice then differs from rounding
// it once only at a float's tie, which for a normal one is this pattern of low bits.
static float multiply_add(Scalar a, Scalar b, Scalar c) {
  Scalar sum = {.f = a.f * b.f + c.f};
  bool is_safe = (sum.u & 0x1fffffff) != 0x10000000 && fabs(sum.f) >= FLT_MIN;
  return is_safe ? (float)sum.f : fmaf((float)a.f, (float)b.f, (float)c.f);
}

static bool compute_singles(const Decoded *d, Block block) {
  switch (d->op) {
  case OP_ADD: EACH(f, (float)(a.f + b.f));
  case OP_SUB: EACH(f, (float)(a.f - b.f));
  case OP_MUL: EACH(f, (float)(a.f * b.f));
  case OP_MULACC: EACH(f, multiply_add(a, b, c));
  default: return false;
  }
}

static bool compute_block(const Decoded *d, Block block) {
  if (d->op == OP_WHERE) {
    EACH(u, a.u ? b.u : c.u);
  }
  if (d->from == DT_F32 ? compute_singles(d, block)
                        : !dtype_in(d->from, FLOATS) && compute_wholes(d, block))
    return true;
  EACH(u, scalar_apply(d->op, d->from, d->to, (Scalar[]){a, b, c}).u);
}

void code_compute(const Code *code, const Decoded *d, Scalar *registers, int count) {
  Block block = {.count = count};
  for (int lane = 0; lane < d->lanes; lane++) {
    block.out = registers + d->result.first + lane * d->result.lane_step;
    for (int s = 0; s < COUNT_OF(block.in); s++) {
      Registers source = code_source(code, d, s < d->instr->count ? s : 0)->result;
      block.in[s] = registers + source.first + lane * source.lane_step;
      block.steps[s] = source.step;
    }
    compute_block(d, block);
  }
}
