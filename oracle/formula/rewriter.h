// One pass over a graph's main program, in which a rule may put other statements in place of each.
#pragma once

#include "engine/graph/build.h"
#include "oracle/reference/interface/reference.h"
#include "oracle/reference/numbers/encoding.h"

typedef struct {
  Graph *graph;         // which stays as it was until the pass has ended
  Reference *reference; // has accepted it
  bool *is_watched;     // a gradient is taken by this value, so it has to stay on the way
  GraphBlock block;     // the new program
  ValueId *map;         // from the old values to the new
  const GraphNode *node;
} Rewriter;

// Appends what stands for `r->node`, and gives true; or appends nothing. The last statement takes
// over the name.
typedef bool RewriteRule(Rewriter *r);

RewriteRule lift_square, lift_softmax, lift_norm, mark_running_mean, lift_attention;

// `rules` ends with NULL. Statements that nothing needs any more are left out.
bool rewrite_graph(Graph *graph, RewriteRule *const *rules, ValueList *inputs, Error *err);

// These take old values.
TensorType type_of(const Rewriter *r, ValueId value);
// The statement that computes the value if it has this op and may be replaced; else NULL.
const GraphNode *match_op(const Rewriter *r, ValueId value, GraphOp op);
// Looks through what changes neither a number nor the order of the elements, but for casts. Those
// it looks through if `narrow` is given, which receives any f16 or bf16 that is on the way.
ValueId skip_identities(const Rewriter *r, ValueId value, DType *narrow);
// Whether the operand is one number: a literal, or a constant that was cast or spread.
bool match_number(const Rewriter *r, Operand operand, double *number);
// For a statement on a value and a number, in either order if it commutes: the value, or NO_VALUE.
ValueId match_with_number(const Rewriter *r, const GraphNode *node, double *number);
// For a softmax that is written out along the last axis: its operand, or NO_VALUE. `narrow` is as
// above, and without it no step may be in f16 or bf16.
ValueId match_softmax(const Rewriter *r, ValueId value, DType *narrow);
static inline ValueId operand_of(const GraphNode *node, int position) {
  return node ? node->operands.items[position].value : NO_VALUE;
}
// These take and give new values. Each is named after the statement that it helps to replace.
ValueId emit_statement(Rewriter *r, GraphNode node, int count, const ValueId *operands);
ValueId emit_cast(Rewriter *r, ValueId x, DType dtype);
ValueId emit_shaped(Rewriter *r, GraphOp op, ValueId x, const TensorType *shape);
ValueId emit_transpose(Rewriter *r, ValueId x, int rank); // of the last two axes
ValueId emit_constant(Rewriter *r, const TensorType *type, double number);

#define EMIT(r, node, ...) \
  emit_statement(r, node, COUNT_OF(((ValueId[]){__VA_ARGS__})), (ValueId[]){__VA_ARGS__})
