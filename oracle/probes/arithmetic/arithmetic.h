// Measures how many bits a subject keeps in a sum of products. This describes, and never judges.
#pragma once

#include "engine/base/text.h"
#include "oracle/probes/plan/probes.h"

#define SUM_ROLES(X)      /* name, spelling */            \
  X(PRODUCTS, "products") /* a matmul or a convolution */ \
  X(TERMS, "terms")       /* a plain sum */               \
  X(SCORES, "scores")     /* of attention: q times k */   \
  X(VALUES, "values")     /* of attention: the probabilities times v */

typedef enum {
#define X(name, spelling) ROLE_##name,
  SUM_ROLES(X)
#undef X
      ROLE_COUNT
} SumRole;

#define ROUNDINGS_SEEN(X) /* name, spelling */ \
  X(UNKNOWN, "unknown")                        \
  X(NEAREST, "nearest")                        \
  X(TIES_AWAY, "nearest, ties away")           \
  X(TOWARD_ZERO, "toward-zero")

typedef enum {
#define X(name, spelling) SEEN_##name,
  ROUNDINGS_SEEN(X)
#undef X
} RoundingSeen;

// Significand bits, the leading one included; 0 when they could not be measured.
typedef struct {
  int bits;
  RoundingSeen rounding;
} Width;

// Plain data, so that it can leave a child process.
typedef struct {
  char name[64]; // of the op's result; empty inside a function
  GraphOp op;
  SumRole role;
  int64_t terms;
  int operand_count;
  DType dtypes[2];
  bool is_alone; // the op was taken out of its graph

  Width operands[2], product, accumulator, result;
  bool has_range[2];       // an f32 operand may pass the largest f16
  bool has_exact_products; // then `product.bits` is what the operands give, up to the inner dtype's
  bool may_keep_more;      // the accumulator lost nothing that the operands' range could test
  bool aligns;             // terms are cut before they are added, as on tensor cores
  bool narrows_result;     // to fewer bits than its dtype has
  bool is_unexplained; // the results are wrong in a way that no rounding gives, so it has no widths
  bool is_approximate; // no model gave every result, or they were read through a softmax
} Arithmetic;

// Runs the graph on these inputs. It may leave `outputs` NULL, when they come later. False to stop.
typedef bool SetRunner(void *context, const char *name, InputSet inputs, Arena *arena,
                       const Tensor **outputs);

// `node` is a statement of `prober->routes`.
bool arithmetic_has_role(const Prober *prober, const GraphNode *node, SumRole role);
// False when the operands or the result are out of reach, when it would take more than `most_runs`,
// or when a run gave nothing.
bool arithmetic_measure(Prober *prober, const GraphNode *node, SumRole role, int most_runs,
                        SetRunner *run, void *context, Arithmetic *out);

const char *sum_role_name(SumRole role);
const char *rounding_seen_name(RoundingSeen rounding);
const char *arithmetic_title(const Arithmetic *sum, Arena *arena); // "y = matmul of f32, 64 terms"
// One line for each part: "the first operand keeps 11 bits: tf32".
TextList arithmetic_words(const Arithmetic *sum, Arena *arena);
// What a profile needs for this arithmetic. `is_beyond` is set when it has a loss that none allows.
unsigned arithmetic_freedoms(const Arithmetic *sum, bool *is_beyond);
