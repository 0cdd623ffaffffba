// Types a statement of a graph that is read as one formula, as a traced function is. The formula
// says what is computed, and not where a kernel rounds. So every statement is a step of one fused
// op: it is computed in f32 at least, and its rounding to a narrower dtype may be left out.
#include "oracle/reference/typing/typing.h"

// The other ops round nothing, widen their own operands, or really do round at each update.
static bool is_computed_wider(const GraphNode *node) {
  switch (node->op) {
  case ANY_OF(MATH_OPS):
  case ANY_OF(SOFTMAX_OPS):
  case ANY_OF(CONVOLUTION_OPS):
  case ANY_OF(AVGPOOL_OPS):
  case GRAPH_RECIP:
  case GRAPH_SQRT:
  case GRAPH_DIV:
  case GRAPH_FMOD:
  case GRAPH_ADD:
  case GRAPH_SUB:
  case GRAPH_MUL:
  case GRAPH_MULACC:
  case GRAPH_SUM:
  case GRAPH_PROD:
  case GRAPH_MEAN:
  case GRAPH_CUMSUM:
  case GRAPH_CUMPROD: return true;
  default: return false;
  }
}

// The dtype in which a kernel may save what it needs again, such as attention's probabilities. A
// logarithm of a share is too large to be saved so, unless the graph says that it is.
static DType saved_dtype(const TypingStep *s) {
  GraphOp op = s->node->op;
  if (op == GRAPH_ATTENTION && s->node->has_dtype) return s->node->dtype;
  if (s->typed_operands && is_half(typed_dtype(s->in[0]))) return typed_dtype(s->in[0]);
  return op == GRAPH_LOG_SOFTMAX || op == GRAPH_LOGSUMEXP ? DT_F32 : s->typer->narrowest_input;
}

static bool is_probabilities(const FlatNode *x) {
  while (flat_access(x) == READS_ELEMENTS && (x->prim != PRIM_MAP || x->op == GRAPH_CAST))
    x = x->operands[0];
  if (x->prim == PRIM_MAP && x->op == GRAPH_DIV) return is_probabilities(x->operands[0]);
  return x->op == GRAPH_SOFTMAX || x->op == GRAPH_EXP;
}

// This is attention in a form that was not recognised. A flash kernel rounds its weights before it
// normalises them, and may add up the rounded ones.
static void round_probabilities(const TypingStep *s) {
  FlatProgram *p = s->p;
  DType saved = p->scope.outer;
  if (!is_half(saved) || !(p->profile.freedoms & FREEDOM_NARROW_PROBABILITIES)) return;
  for (int i = 0; i < s->typed_operands; i++) {
    if (!is_probabilities(s->in[i]->node)) continue;
    Typed *rounded = arena_copy(&p->arena, s->in[i], 1, sizeof *rounded);
    FlatNode *narrow = CAST(CAST(rounded->node, DT_F32), saved);
    narrow->slack = 2 * encoding_formats[saved].unit;
    rounded->node = CAST(narrow, typed_dtype(s->in[i]));
    s->in[i] = rounded;
  }
}

static bool type_wider(TypingStep *s, bool (*type)(const TypingStep *s)) {
  FlatProgram *p = s->p;
  const GraphNode *written = s->node;
  GraphNode wider = *written;
  DType dtype = s->typed_operands ? typed_dtype(s->in[0]) : DT_BOOL;
  if (wider.op == GRAPH_MATMUL) {
    round_probabilities(s);
    if (wider.has_dtype) dtype = wider.dtype;
    wider.has_dtype = true, wider.dtype = DT_F32;
  } else if (!is_computed_wider(written)) {
    dtype = DT_BOOL;
  }
  if (!is_half(dtype)) return typing_under_conventions(s, type);
  for (int i = 0; wider.op != GRAPH_MATMUL && i < s->typed_operands; i++) {
    Typed *wide = arena_copy(&p->arena, s->in[i], 1, sizeof *wide);
    wide->node = compose_widen(p, wide->node, DT_F32);
    s->in[i] = wide;
  }
  s->node = &wider;
  bool is_typed = typing_under_conventions(s, type);
  s->node = written;
  if (!is_typed) return false;
  FlatNode *wide = s->out->node;
  s->out->node = wide->narrowed = CAST(wide, dtype);
  return true;
}

// What a buffer may hold of the value: that is really rounded. A regrouped formula may give the
// other zero, and hardware may flush what is subnormal in f32.
static FlatNode *as_stored(FlatProgram *p, FlatNode *x) {
  DType dtype = x->type.dtype;
  if (!is_float(dtype) || dtype_is_storage(dtype) || !flat_is_fused_step(x)) return x;
  FlatNode *source = x;
  while (source->prim == PRIM_VIEW && !source->view) source = source->operands[0];
  bool is_optional =
      source->op == GRAPH_CAST && source->unrounded && !source->slack && !source->saturates;
  FlatNode *stored =
      CAST(is_optional ? compose_reshape(p, source->operands[0], &x->type) : x, dtype);
  stored->freedoms |= FREEDOM_ANY_ZERO_SIGN | (dtype == DT_F16 ? 0 : FREEDOM_FLUSH_SUBNORMALS);
  return stored;
}

bool typing_as_step(TypingStep *s, bool (*type)(const TypingStep *s)) {
  FlatProgram *p = s->p;
  const GraphNode *node = s->node;
  if (node->op == GRAPH_INPUT) {
    if (is_half(node->dtype) && s->typer->narrowest_input != DT_BF16)
      s->typer->narrowest_input = node->dtype;
    return typing_under_conventions(s, type);
  }
  FusedScope around = p->scope;
  p->scope = (FusedScope){FREEDOMS_FUSED, .outer = saved_dtype(s)};
  bool is_typed = type_wider(s, type);
  p->scope = (FusedScope){0};
  for (int i = 0; is_typed && i < node->result_count; i++)
    s->out[i].stored = as_stored(p, s->out[i].node);
  p->scope = around;
  return is_typed;
}
