// One statement of the graph being checked and lowered. A function here that fails has set the
// error, and returns false or NULL.
#pragma once

#include "engine/lower/trace/term.h"

typedef struct {
  Tracer *t;
  Pool *pool;
  const Graph *graph;
  TensorProgram *program;
  const GraphBlock *block;
  Term **values; // of the block, by ValueId
  const GraphNode *node;
  ValueId *newest;     // by an input's ValueId, and by its versions': see assign.c
  DType operand_dtype; // of the statement's value operands, once they are typed
  Error *err;
} Statement;

// Sets the error, naming the op and its place. Returns NULL.
void *statement_invalid(Statement *s, const char *format, ...) PRINTF_LIKE(2);
const char *statement_shape_text(Statement *s, const UOp *shape);
const char *statement_size_text(Statement *s, const UOp *size);

// Requires amount <= bound: at once for numbers, else at each binding.
bool statement_require(Statement *s, const UOp *amount, const UOp *bound, const char *cause);
bool statement_require_storable(Statement *s, const UOp *shape, const char *cause);

bool statement_allows(Statement *s, DType dtype, DTypeSet allowed);
const UOp *statement_constant(Statement *s, const Literal *literal, DType dtype);
// Types the operands that the mask selects (all, from the 32nd on) with one allowed dtype, and puts
// each at its own position in `out`.
bool statement_operands(Statement *s, unsigned mask, DTypeSet allowed, Term **out);
Term *statement_operand(Statement *s, int position, DTypeSet allowed); // typed on its own

const UOp *statement_size(Statement *s, Size size);
const UOp *statement_shape(Statement *s); // the `shape` argument
bool statement_axis(Statement *s, int64_t axis, int rank, int *out);
bool statement_axes(Statement *s, int rank, unsigned *mask); // the `axes` argument
bool statement_broadcasts_to(Statement *s, const Term *x, const UOp *shape);

// Each lowers a family of ops. One with several results writes them all to `values` itself.
Term *lower_source(Statement *s);
Term *lower_elementwise(Statement *s);
Term *lower_conversion(Statement *s);
Term *lower_movement(Statement *s);
Term *lower_join(Statement *s);
Term *lower_reduction(Statement *s);
Term *lower_matmul(Statement *s);
Term *lower_scan(Statement *s);
Term *lower_activation(Statement *s);
Term *lower_softmax(Statement *s);
Term *lower_norm(Statement *s);
Term *lower_attention(Statement *s);
Term *lower_quantisation(Statement *s);
Term *lower_resize(Statement *s);
Term *lower_order(Statement *s);
Term *lower_indexing(Statement *s);
Term *lower_conv(Statement *s);
Term *lower_pool(Statement *s);
Term *lower_assign(Statement *s);
Term *lower_random(Statement *s);
Term *lower_multinomial(Statement *s);
Term *lower_placement(Statement *s);
