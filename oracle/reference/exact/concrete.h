// The domain of single values. With no context it gives each op's exact result, rounded once. With
// a FreedomRng as the walk's context, it takes the profile's freedoms at random. It shares no
// arithmetic with the enclosures: it computes in 113 bits and rounds on its own.
#pragma once

#include "oracle/reference/walk/walk.h"

extern const Domain concrete_domain;

typedef struct {
  uint64_t state;
} FreedomRng;

bool concrete_tensor(Walk *walk, const FlatNode *node, Arena *arena, Tensor *out, Error *err);

// How one primitive is computed.
typedef struct {
  Walk *walk;
  FreedomRng *rng; // NULL for the exact result
  DType dtype;
  unsigned freedoms; // none without a random generator
  bool unrounded;    // the result is a product that may skip its rounding
  bool stays_exact;  // a step inside a fused op, with no random generator
  DType outer;       // as in FlatNode
} EvalContext;

EvalContext eval_of(Walk *walk, const FlatNode *node);
// For the steps inside a fused op, which have some freedoms whatever the profile says.
EvalContext eval_inside(const EvalContext *eval, bool may_be_stepwise);
int64_t eval_pick(const EvalContext *eval, int64_t choices); // 0 without a random generator
bool eval_takes(const EvalContext *eval, unsigned freedom);  // half of the times that it may

typedef enum { QUAD_NEAREST, QUAD_TOWARD_ZERO, QUAD_AWAY } QuadRounding;

static inline Quad quad_abs(Quad x) { return __builtin_signbit((long double)x) ? -x : x; }
static inline bool quad_is_finite(Quad x) { return x - x == 0; }
Quad quad_round(Quad x, const FloatFormat *format, QuadRounding how);
// The sum, with its last bit made odd when it is inexact, so that it can be rounded again.
Quad quad_add_to_odd(Quad a, Quad b);

// Rounds an op's result, as far as the freedoms make it.
Quad concrete_round(const EvalContext *eval, Quad exact);
// The same for the last step of a primitive, which a product may leave unrounded.
Quad concrete_result(const EvalContext *eval, Quad exact);
// Takes the freedoms that act on any value.
Quad concrete_loosen(const EvalContext *eval, Quad x);
Quad concrete_math(const EvalContext *eval, GraphOp op, Quad x, Quad y);
// Whether a division or a square root takes a budget that the profile gives it.
static inline bool concrete_is_budgeted(const EvalContext *eval, GraphOp op) {
  return eval->walk->program->profile.budgets[op].ulp > 0 && eval_pick(eval, 2);
}
Quad concrete_quotient(const EvalContext *eval, Quad a, Quad b); // not yet rounded
Concrete concrete_unspecified(const EvalContext *eval);
uint64_t concrete_integer_op(GraphOp op, DType dtype, uint64_t a, uint64_t b);
// When `node` is a float sum or product, regroups it at random with those beneath it.
void concrete_regroup(const EvalContext *eval, const FlatNode *node, int64_t position,
                      Concrete *out);

// A sum with no rounding error.
typedef struct {
  int count;
  long double parts[128]; // that do not overlap, smallest first
  long double specials;
} ExactSum;

void exact_sum_start(ExactSum *sum);
void exact_sum_add(ExactSum *sum, long double term);
void exact_sum_add_quad(ExactSum *sum, Quad term);
Quad exact_sum_value(const ExactSum *sum); // rounded to odd

// Adds or multiplies `terms`, which it reorders, in an accumulator. The result is not yet rounded.
Quad concrete_combine(const EvalContext *eval, GraphOp op, Quad *terms, int64_t count);
// Rounds the result of a reduction.
Concrete concrete_finish(const EvalContext *eval, Quad total, unsigned flags);

// A sum of products as a profile's matrix units may compute it, not yet rounded. `room` has space
// for one more than `length`.
Quad concrete_dot(const EvalContext *eval, const FlatNode *node, const long double *a,
                  const long double *b, int64_t length, const Quad *start, Quad *room);
Quad concrete_cut_factor(const EvalContext *eval, Quad x); // of an f32, to tf32 or bf16

// The softmax of one row of scores, where minus infinity leaves a key out, applied to `width`
// columns of values. With a random generator it is computed online, in blocks and parts.
typedef struct {
  int64_t length, width;
  const Quad *scores;
  const long double *values; // [length, width]
  Quad *room;                // for one more than twice `length`
  Quad top, total;           // the terms are exp(score - top)
  Quad *sums;                // of the terms times the values, with space for twice the width
} OnlineSoftmax;

void concrete_online_softmax(const EvalContext *step, OnlineSoftmax *row);
Quad concrete_softmax_term(const EvalContext *step, Quad score, Quad top);
Quad concrete_narrow_weight(const EvalContext *eval,
                            Quad weight); // perhaps rounded, as attention may
void concrete_softmax_row(const EvalContext *eval, const FlatNode *node, const Concrete *row,
                          Quad *room, Stored *out);
Quad concrete_moment(const EvalContext *eval, const FlatNode *node, const Concrete *row,
                     Quad *room);
void concrete_attention(const EvalContext *eval, const FlatNode *node, Stored *out);

bool concrete_rows(const EvalContext *eval, const FlatNode *node, Stored *out, Error *err);
bool concrete_affords_matmul(const Walk *walk, const FlatNode *node, Error *err);
void concrete_matmul(const EvalContext *eval, const FlatNode *node, Stored *out);
bool concrete_indexing(const EvalContext *eval, const FlatNode *node, Stored *out, Error *err);
void concrete_write(const EvalContext *eval, Stored *out, Concrete value);
