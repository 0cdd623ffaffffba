// What the enclosures of attention and of its gradients share. They work on one head at a time, and
// on a few queries at a time, so that the scores are never stored.
#pragma once

#include "oracle/reference/enclosure/inner.h"
#include "oracle/reference/numbers/blas.h"

enum { QUERIES_A_BLOCK = 64 };

// A matrix of intervals, as midpoints and radii.
typedef struct {
  double *middle, *radius;
} Balls;

// One head of an operand. An element with no finite member counts as 0 here.
typedef struct {
  Balls balls;
  double *magnitude; // the greatest of each element
  int64_t rows, columns;
  bool has_radii;
  double largest;
  unsigned flags;       // that are not about finite values
  IntList nonzero;      // the positions of such elements, if they are few; else its count is -1
  double *norms;        // of the rows' magnitudes
  unsigned char *kinds; // an OperandKind for each element
} HeadOperand;

typedef enum { IS_FINITE, MAY_NOT_BE_FINITE, IS_NAN } OperandKind;

typedef struct {
  Walk *walk;
  const FlatNode *node;
  const Attention *attention;
  InnerError error;
  Rounding rounding;
  // The rounding of a probability to the values' dtype, or of a factor on a matrix unit.
  double narrow_unit, narrow_tiny, narrow_largest;
  double share_unit; // the same for a probability, which may be rounded more than once
  int64_t batch;
  HeadOperand in[RESULT_GRADIENT + 1];

  // The present block: `queries` rows from `first`, over the `keys` that any of them may see.
  int64_t first, queries, keys;
  Balls scores; // after the softcap, and before the mask
  Balls terms;  // exp(score - top), with a radius of 0 for a key that is left out
  SoftmaxTerms rows[QUERIES_A_BLOCK];
  unsigned row_flags[QUERIES_A_BLOCK]; // special values that a row may give
  bool has_numbers[QUERIES_A_BLOCK];   // else it gives nothing but those
  Cell *mask;
  double *room;
} Head;

Head *head_open(Walk *walk, const FlatNode *node);
void head_read(Head *head, int64_t batch);
void head_score_block(Head *head, int64_t first);
Balls balls_new(Head *head, int64_t count);
void balls_clear(Balls balls, int64_t count);

// out += a * b for the rows of `b` from `first_row` on, where each sum errs by `relative` of its
// terms' magnitudes.
void head_add_product(const Head *head, ProductShape shape, unsigned transposed, Balls a,
                      const HeadOperand *b, int64_t first_row, double relative, Balls out);
// The rows of the present block in an operand that has one for each query.
Balls head_block_of(const Head *head, AttentionOperand which);
double head_sum_error(const Head *head, int64_t terms); // relative
Enclosure head_result(const Head *head, double lo, double hi);

void enclose_attention_gradient(Head *head, Stored *out);
// How far a number of at most this magnitude moves when it is rounded to the values' dtype.
double head_half_ulp(const Head *head, double magnitude);
// The same for a number that is known far better than that dtype holds it.
double head_rounding_error(const Head *head, double middle, double radius);
