#include "engine/lower/trace/term.h"

Term *term_new(Tracer *t, const UOp *uop, Adjoint *adjoint, Term *const *in, int count) {
  Arena *arena = &t->pool->scratch;
  Term *term = ARENA_NEW(arena, Term, 1);
  *term = (Term){.uop = uop, .frame = t->frame, .position = t->tape.count};
  if (adjoint && dtype_in(uop->dtype, FLOATS)) {
    term->adjoint = adjoint;
    term->in = arena_copy(arena, in, count, sizeof *in);
    term->count = count;
  }
  LIST_PUSH(arena, &t->tape, term);
  return term;
}

Term *term_leaf(Tracer *t, const UOp *uop) { return term_new(t, uop, NULL, NULL, 0); }

Term *term_literal(Tracer *t, DType dtype, long double value) {
  bool is_float = dtype_in(dtype, FLOATS);
  Term *term = term_leaf(t, is_float ? uop_const(t->pool, dtype, scalar_round(dtype, value))
                                     : uop_int(t->pool, dtype, (int64_t)value));
  term->is_literal = true;
  return term;
}

Term *term_zeros(Tracer *t, DType dtype, const UOp *shape) {
  return term_leaf(t, view_broadcast(t->pool, uop_int(t->pool, dtype, 0), shape));
}

static Term *pass_on(Tracer *t, Term *y, Term *g, int operand) {
  (void)t, (void)y, (void)operand;
  return g;
}

Term *term_alias(Tracer *t, Term *x, const UOp *uop) {
  Term *term = term_new(t, uop, pass_on, &x, 1);
  term->storage = x->storage;
  return term;
}

Term *term_as_layout(Term *laid_out, const Term *operand) {
  for (Term *step = laid_out; step != operand && step->count; step = step->in[0])
    step->is_layout = true;
  return laid_out;
}

Term *term_fresh_layout(Tracer *t, Term *laid_out) {
  if (!laid_out->is_layout) return laid_out;
  Term *inner = term_fresh_layout(t, laid_out->in[0]);
  const Term *source = laid_out->in[0];
  const UOp *old = frame_import(t->pool, source->uop, source->frame, laid_out->frame);
  const UOp *uop = uop_replace(t->pool, laid_out->uop, old, term_use(t, inner));
  Term *step = term_new(t, uop, laid_out->adjoint, &inner, 1);
  step->is_layout = true;
  step->windows = laid_out->windows;
  return step;
}

const UOp *term_use(Tracer *t, const Term *term) {
  return frame_import(t->pool, term->uop, term->frame, t->frame);
}
