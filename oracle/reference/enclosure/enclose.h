// The domain of enclosures: each primitive applied to sets of values.
#pragma once

#include "oracle/reference/intervals/accumulation.h"
#include "oracle/reference/walk/walk.h"

extern const Domain enclose_domain;

struct Enclosed {
  const Walk *walk;
  const Stored *stored;
};

Rounding enclose_rounding(const Walk *walk, const FlatNode *node);
Accumulator enclose_accumulator(const Walk *walk, const FlatNode *node);
// A factor of a sum of products, as the profile's matrix units may take it. `side` is 0 or 1.
Enclosure enclose_factor(const FlatNode *node, unsigned freedoms, int side, Enclosure x);
// Applies the freedoms that act on any value, and appends the elements.
void enclose_write_block(Walk *walk, Stored *out, Cell *cells, int count);
static inline void enclose_write(Walk *walk, Stored *out, Cell cell) {
  enclose_write_block(walk, out, &cell, 1);
}

void enclose_reduce(Walk *walk, const FlatNode *node, Stored *out);
void enclose_scan(Walk *walk, const FlatNode *node, Stored *out);
void enclose_softmax(Walk *walk, const FlatNode *node, Stored *out);
void enclose_moment(Walk *walk, const FlatNode *node, Stored *out);
void enclose_attention(Walk *walk, const FlatNode *node, Stored *out);
void enclose_extremes(Walk *walk, const FlatNode *node, Stored *out); // PRIM_ARG_EXTREME, PRIM_HITS
void enclose_sort(Walk *walk, const FlatNode *node, Stored *out);
bool enclose_affords_matmul(const Walk *walk, const FlatNode *node, Error *err);
bool enclose_matmul(Walk *walk, const FlatNode *node, Stored *out, Error *err);
bool enclose_gather(Walk *walk, const FlatNode *node, Stored *out, Error *err);
bool enclose_scatter(Walk *walk, const FlatNode *node, Stored *out, Error *err);

// A sum in any dtype.
typedef struct {
  DType dtype;
  bool keeps_spread;
  SumTally floats;
  Enclosure integers;
  Spread spread;
  bool regroups; // some term is itself made of sums or products
} Sum;

Sum sum_start(const Walk *walk, DType dtype, const Accumulator *accumulator);
void sum_add(Sum *sum, const Cell *term);
Cell sum_result(const Sum *sum, int64_t repeat);

// Reassociation. `out->set` holds the op's enclosure as written; these widen it, and set its
// spread.
void spread_map(const Rounding *rounding, const FlatNode *node, const Cell *a, const Cell *b,
                const Cell *c, Cell *out);
Spread spread_of(const Cell *cell);
Spread spread_product(const Cell *a, const Cell *b);
void spread_accumulate(Spread *sum, Spread term);
void spread_settle(const Rounding *rounding, const FloatFormat *accumulator, Spread spread,
                   Cell *out);
Spread spread_either(const Cell *a, const Cell *b);

// One element of an elementwise primitive. An operand that it lacks repeats one that it has.
Enclosure enclose_element(const Rounding *rounding, const FlatNode *node, Budget budget,
                          Enclosure a, Enclosure b, Enclosure c);
// A block of them, with a float result, in a graph that is read as a formula. It may change the
// operands.
void enclose_formula_steps(const Rounding *rounding, const FlatNode *node, Budget budget,
                           Cell *const *operands, int count, Cell *out);
