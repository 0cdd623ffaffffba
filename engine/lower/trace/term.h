// Terms are tensor UOps on a tape. Interning merges values that are computed alike, but a gradient
// must tell them apart, so differentiation works on terms. Each op's adjoint stands beside the
// function that builds the op, and builds terms itself, so it can be differentiated in turn.
//
// These functions assume valid operands; statement.h has the checks.
#pragma once

#include "engine/lower/trace/frame.h"
#include "engine/lower/trace/view.h"

typedef struct Term Term;

typedef struct {
  Pool *pool;
  Frame *frame; // where new terms go
  FrameList frames;
  LIST(Term *) tape;
} Tracer;

// The contribution of `y`, whose gradient is `g`, to one of its operands.
typedef Term *Adjoint(Tracer *t, Term *y, Term *g, int operand);

typedef struct {
  int rank;
  int64_t kernel[MAX_WINDOW_RANK], stride[MAX_WINDOW_RANK], dilation[MAX_WINDOW_RANK],
      padding[MAX_WINDOW_RANK][2];
} Windows;

struct Term {
  const UOp *uop; // as its own frame sees it
  Frame *frame;
  int position;     // on the tape
  Adjoint *adjoint; // NULL when no gradient passes
  Term **in;
  int count;
  bool is_literal; // a nameless constant, which needs no broadcast
  bool is_layout;  // one step in laying out an operand inside a matmul or a convolution
  DType storage;   // the storage dtype whose bits this u8 holds; or 0
  const UOp *size; // the polynomial, for a size

  // What the adjoint needs to know.
  GraphOp op;
  int axis;
  unsigned axes;
  const Windows *windows;
  const UOp **begins; // of a join's parts
};

Term *term_new(Tracer *t, const UOp *uop, Adjoint *adjoint, Term *const *in, int count);
Term *term_leaf(Tracer *t, const UOp *uop);
Term *term_literal(Tracer *t, DType dtype, long double value);
Term *term_zeros(Tracer *t, DType dtype, const UOp *shape);
// `uop` has the value of `x`, and passes its gradient on unchanged.
Term *term_alias(Tracer *t, Term *x, const UOp *uop);
// Marks the steps from `operand` to `laid_out` as a layout, and returns `laid_out`.
Term *term_as_layout(Term *laid_out, const Term *operand);
// The same layout of the same operand, as new terms. An adjoint uses this, so that a second
// gradient sums over each layout's broadcasts and windows apart, as it would for a matmul written
// out.
Term *term_fresh_layout(Tracer *t, Term *laid_out);
// The term's UOp as the current frame sees it.
const UOp *term_use(Tracer *t, const Term *term);

static inline DType term_dtype(const Term *term) { return term->uop->dtype; }
static inline DType term_graph_dtype(const Term *term) {
  return term->storage ? term->storage : term_dtype(term);
}
static inline const UOp *term_shape(const Term *term) { return term->uop->shape; }
static inline int term_rank(const Term *term) { return uop_rank(term->uop); }
static inline const UOp *term_size(const Term *term, int axis) { return uop_size(term->uop, axis); }

// elementwise.c. Operands broadcast.
Term *term_elementwise(Tracer *t, GraphOp op, Term *const *operands);
Term *term_cast(Tracer *t, Term *x, DType dtype);                    // also from a storage dtype
Term *term_convert(Tracer *t, Term *x, DType dtype, bool saturates); // to any dtype
// Divides by a whole number, in f32 for halves.
Term *term_divide_by_count(Tracer *t, Term *x, const UOp *count);
#define APPLY(t, op, ...) term_elementwise(t, GRAPH_##op, (Term *[3]){__VA_ARGS__})
Term *term_with(Tracer *t, GraphOp op, Term *x, long double number);
#define WITH(t, op, x, number) term_with(t, GRAPH_##op, x, number)

// movement.c
Term *term_reshape(Tracer *t, Term *x, const UOp *shape);
Term *term_reshape_dims(Tracer *t, Term *x, const Dims *dims);
Term *term_broadcast(Tracer *t, Term *x, const UOp *shape);
Term *term_unbroadcast(Tracer *t, Term *g, const UOp *shape); // sums what a broadcast repeats
Term *term_permute(Tracer *t, Term *x, const int *source_axes);
Term *term_flip(Tracer *t, Term *x, unsigned axes);
Term *term_pad(Tracer *t, Term *x, const UOp *shape, const UOp *leading, const UOp *fill);
Term *term_shrink(Tracer *t, Term *x, const UOp *shape, const UOp *begins);

Term *term_swap_last_axes(Tracer *t, Term *x);
Term *term_slice(Tracer *t, Term *x, int axis, const UOp *begin, const UOp *size);

// softmax.c. The operand is f32 or f64, and stable.
Term *term_softmax(Tracer *t, Term *x, unsigned axes);

// reduce.c. Reduced axes stay, with size 1.
Term *term_sum(Tracer *t, Term *x, unsigned axes);
Term *term_prod(Tracer *t, Term *x, unsigned axes);
// `counts`, a bool of x's shape or NULL, marks the elements that may receive gradient.
Term *term_extreme(Tracer *t, Op max_or_min, Term *x, unsigned axes, Term *counts);
Term *term_mean(Tracer *t, Term *x, unsigned axes, const UOp *count);
// Sums a * b over `axes`. Both have one rank, and each other axis is equal or 1.
Term *term_contract(Tracer *t, Term *a, Term *b, unsigned axes);
Term *term_matmul(Tracer *t, Term *a, Term *b);
Term *term_scan(Tracer *t, GraphOp op, Term *x, int axis);
// With OP_LT, each sum leaves out its own element.
const UOp *running_sums(Pool *pool, Op op, const UOp *x, int axis, Op lt_or_le);
// Marks the extremes of a stable `x`, or the NaNs when there are any.
const UOp *mark_extremes(Pool *pool, Op max_or_min, const UOp *x, unsigned axes);

// indexing.c. Positions are i64, in range, and shaped as `x` but for the axis.
Term *term_take(Tracer *t, Term *x, Term *positions, int axis);
// Takes the same positions, a line of i64, from every row along the axis.
Term *term_take_line(Tracer *t, Term *x, const UOp *line, int axis);
// Adds `values`, shaped as the positions, into zeros that have `size` along the axis.
Term *term_scatter(Tracer *t, Term *values, Term *positions, int axis, const UOp *size);

// gradient.c. NULL when the gradient would pass through an assign.
Term *term_gradient(Tracer *t, Term *loss, Term *x);
// The adjoint that marks an assign, and is never called.
Adjoint adjoint_of_assign;
