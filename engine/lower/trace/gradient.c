// The reverse sweep over the tape.
#include "engine/lower/trace/term.h"

Term *adjoint_of_assign(Tracer *t, Term *y, Term *g, int operand) {
  (void)t, (void)y, (void)g, (void)operand;
  UNREACHABLE("the sweep stops at an assign");
}

typedef struct {
  Tracer *t;
  Frame *origin; // where `grad` stands
  int first;     // the position of x; `active` and `gradients` start there
  bool *active;
  Term **gradients;
  FrameList visited;
} Sweep;

static bool is_active(const Sweep *sweep, const Term *term) {
  return term->position >= sweep->first && sweep->active[term->position - sweep->first];
}

// The frame that holds the adjoints of `forward`. A call's terms are consecutive on the tape, so
// the sweep never comes back to a frame that it has left.
static Frame *backward_frame(Sweep *sweep, Frame *forward) {
  if (forward == sweep->origin) return forward;
  if (!forward->backward) {
    bool precompiled = forward->precompile_backward;
    Frame *caller = backward_frame(sweep, forward->caller);
    forward->backward =
        frame_open(sweep->t->pool, &sweep->t->frames, caller, precompiled, precompiled);
    LIST_PUSH(&sweep->t->pool->scratch, &sweep->visited, forward);
  }
  return forward->backward;
}

static void move_to(Tracer *t, Frame *frame) {
  while (!frame_encloses(t->frame, frame)) t->frame = frame_close(t->pool, t->frame);
  t->frame = frame;
}

static void contribute(Sweep *sweep, Term *y, Term *g) {
  Tracer *t = sweep->t;
  move_to(t, backward_frame(sweep, y->frame));
  for (int i = 0; i < y->count; i++) {
    if (!is_active(sweep, y->in[i])) continue;
    Term *contribution = y->adjoint(t, y, g, i);
    Term **sum = &sweep->gradients[y->in[i]->position - sweep->first];
    *sum = *sum ? APPLY(t, ADD, *sum, contribution) : contribution;
  }
}

Term *term_gradient(Tracer *t, Term *loss, Term *x) {
  int span = loss->position - x->position + 1;
  if (span < 1 || !dtype_in(term_dtype(x), FLOATS))
    return term_zeros(t, term_dtype(x), term_shape(x));

  Arena *arena = &t->pool->scratch;
  Sweep sweep = {
      t, t->frame, x->position, ARENA_NEW(arena, bool, span), ARENA_NEW(arena, Term *, span), {0}};
  sweep.active[0] = true;
  for (int i = 1; i < span; i++) {
    const Term *term = t->tape.items[sweep.first + i];
    for (int operand = 0; operand < term->count; operand++)
      sweep.active[i] |= is_active(&sweep, term->in[operand]);
  }

  if (sweep.active[span - 1])
    sweep.gradients[span - 1] = term_leaf(t, uop_float(t->pool, term_dtype(loss), 1));
  for (int i = span - 1; i > 0; i--) {
    Term *y = t->tape.items[sweep.first + i];
    if (!sweep.gradients[i]) continue;
    if (y->adjoint == adjoint_of_assign) return NULL;
    contribute(&sweep, y, sweep.gradients[i]);
  }
  move_to(t, sweep.origin);
  for (int i = 0; i < sweep.visited.count; i++) sweep.visited.items[i]->backward = NULL;

  Term *g = sweep.gradients[0];
  return g ? term_alias(t, g, view_rounded(t->pool, term_use(t, g)))
           : term_zeros(t, term_dtype(x), term_shape(x));
}
