// The rules of docs/validity.md. Typing a valid statement also spells it out in the flat program.
#pragma once

#include "oracle/reference/expand/compose.h"
#include "oracle/reference/typing/extent.h"

typedef struct {
  int rank;
  Extent sizes[MAX_RANK];
} SymbolicShape;

typedef struct {
  FlatNode *node;
  FlatNode *stored; // in a formula, what a buffer may hold of it; or NULL
  SymbolicShape shape;
  bool is_size;
  Extent size;
  ValueId input;    // the buffer that an input or an assign is a version of, or NO_VALUE
  ValueId newest;   // of an input: its last version so far
  ValueId replaced; // of an assign: the version before it
} Typed;

typedef struct {
  int64_t statements; // with every call replaced by its body
  int depth;
  int measured_for; // the statement of the main program, counted from 1, that this is valid for
} FunctionWeight;

typedef struct {
  const Graph *graph;
  FlatProgram program;
  LIST(Typed) values; // of the main program
  LIST(FunctionWeight) weights;
  bool is_only_for_types; // so an input needs no contents
  int attempts;
  DType narrowest_input; // f16 or bf16, once an input of a formula has been one
  int64_t statements;
  const char *lack;            // the first use of an op that the profile lacks, in words; or NULL
  LIST(FlatNode *) trap_tests; // true where the profile says that a division ends the process
  LIST(FlatNode *) convention_tests; // true where the profile alone leaves an element unspecified
} Typer;

// Types the next statement of the main program, and appends its results to `values`.
bool typing_next(Typer *typer, const GraphNode *node, Error *err);
bool typing_check_outputs(const Typer *typer, Error *err);
// Converts the entries of `values` or of an `expect`. With no `out`, only checks them.
bool typing_entries(const LiteralList *entries, const TensorType *type, Tensor *out, Error *err);

// Whether an operand has a dtype of its own, and not that of the others: a condition or an index.
bool typing_is_alone(GraphOp op, int operand);

// What follows is shared by the files that hold the rules.

typedef struct {
  Typer *typer;
  FlatProgram *p;
  const GraphBlock *block;
  Typed *scope; // the block's values
  const GraphNode *node;
  const Typed **in; // the operands, literals included
  int typed_operands;
  Typed *out;
  Error *err;
} TypingStep;

// These return false. The message gains the op's name and its operands' types.
bool typing_reject(const TypingStep *s, const char *format, ...) PRINTF_LIKE(2);
bool typing_define(const TypingStep *s, const SymbolicShape *shape, FlatNode *node);

TensorType typing_concrete(const SymbolicShape *shape, DType dtype);
TypeText typing_text(const SymbolicShape *shape, DType dtype);
bool typing_literal(const TypingStep *s, Literal literal, DType dtype, uint64_t *bits);
bool typing_size(const TypingStep *s, Size size, Extent *out);
bool typing_shape_argument(const TypingStep *s, SymbolicShape *out);
bool typing_combine(const TypingStep *s, GraphOp op, Extent a, Extent b, Extent *out);
bool typing_axis(const TypingStep *s, int64_t axis, int rank, int *out);
bool typing_axis_set(const TypingStep *s, int rank, unsigned *out);
// Widens `shape` so that `other` broadcasts to it. False, with no error, when there is no way.
bool typing_broadcast(SymbolicShape *shape, const SymbolicShape *other);
bool typing_broadcasts_to(const SymbolicShape *from, const SymbolicShape *to);

bool typing_operands(TypingStep *s);
bool typing_source(const TypingStep *s);
bool typing_multinomial(const TypingStep *s);
bool typing_movement(const TypingStep *s);
bool typing_assign(const TypingStep *s);
bool typing_along_axes(const TypingStep *s);
bool typing_indexing(const TypingStep *s);
bool typing_window(const TypingStep *s);
bool typing_layer(const TypingStep *s);
bool typing_reduced_shape(const TypingStep *s, unsigned *axes,
                          SymbolicShape *out); // of `axes` and `keepdims`
// Types the statement with `type`, under what the profile leaves unspecified.
bool typing_under_conventions(TypingStep *s, bool (*type)(const TypingStep *s));
// The same, for a statement of a formula.
bool typing_as_step(TypingStep *s, bool (*type)(const TypingStep *s));
void typing_note_lack(const TypingStep *s);

static inline DType typed_dtype(const Typed *value) { return value->node->type.dtype; }
