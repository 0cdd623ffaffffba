// What a profile says of one statement: that the subject lacks it, or leaves some of its results
// unspecified. Such elements are replaced before or after the op, and the usual rules carry them
// on.
#include <math.h>

#include "oracle/reference/profile/condition.h"
#include "oracle/reference/typing/typing.h"

static unsigned form_of(const TypingStep *s) {
  const GraphNode *node = s->node;
  if (node->op == GRAPH_CAST) return node->saturate ? OP_FORM_SATURATE : 0;
  if (node->op == GRAPH_MATMUL) return node->has_dtype ? OP_FORM_MATMUL_DTYPE : 0;
  if (node->op == GRAPH_POW) return is_float(typed_dtype(s->out)) ? 0 : OP_FORM_INTEGER_POW;
  return graph_op_is(node->op, IS_CONVOLUTION | IS_POOL) && !window_pads_evenly(node)
             ? OP_FORM_UNEVEN_PADDING
             : 0;
}

void typing_note_lack(const TypingStep *s) {
  GraphOp op = s->node->op;
  unsigned lacks = s->p->profile.lacks[op], form = form_of(s) & s->p->profile.missing_forms;
  if (form && !s->typer->lack)
    s->typer->lack = arena_printf(&s->p->arena, "form %s", form_name(form));
  if (!lacks || s->typer->lack) return;
  DType dtype = typed_dtype(s->typed_operands && op != GRAPH_WHERE ? s->in[0] : s->out);
  if ((op == GRAPH_CAST || op == GRAPH_BITCAST) && !(lacks >> dtype & 1)) dtype = s->node->dtype;
  if (lacks >> dtype & 1)
    s->typer->lack =
        arena_printf(&s->p->arena, "%s on %s", graph_op_info[op].name, dtype_info[dtype].name);
}

static void note_traps(const TypingStep *s) {
  FlatProgram *p = s->p;
  FlatNode *a = s->in[0]->node, *b = s->in[1]->node, *traps = WITH(EQ, b, 0);
  DType dtype = a->type.dtype;
  if (is_signed(dtype))
    traps =
        BINARY(OR, traps, BINARY(AND, WITH(EQ, a, (long double)least_of(dtype)), WITH(EQ, b, -1)));
  LIST_PUSH(&p->arena, &s->typer->trap_tests, traps);
}

static FlatNode *may_meet(FlatProgram *p, FlatNode *x, unsigned conditions) {
  FlatNode *test = compose_binary(p, GRAPH_LT, x, x); // false, but for an enclosure
  test->conditions = conditions;
  return test;
}

static FlatNode *unspecified_where(const TypingStep *s, FlatNode *test, FlatNode *x) {
  FlatProgram *p = s->p;
  LIST_PUSH(&p->arena, &s->typer->convention_tests, test);
  FlatNode *anything = compose_cast(p, GRAPH_CAST, compose_unspecified(p), x->type.dtype);
  return flat_derive(p, compose_where(p, test, anything, x), GRAPH_RESHAPE, &x, 1);
}

static void guard_operands(TypingStep *s) {
  for (int i = 0; i < s->typed_operands; i++) {
    unsigned conditions =
        s->p->profile.unspecified[s->node->op][typed_dtype(s->in[i])] & ~CONDITION_OVERFLOW;
    if (!conditions) continue;
    Typed *guarded = arena_copy(&s->p->arena, s->in[i], 1, sizeof *guarded);
    guarded->node = unspecified_where(s, may_meet(s->p, guarded->node, conditions), guarded->node);
    s->in[i] = guarded;
  }
}

static bool accumulates(GraphOp op) {
  return op == GRAPH_SUM || op == GRAPH_PROD || op == GRAPH_CUMSUM || op == GRAPH_CUMPROD ||
         op == GRAPH_MATMUL || graph_op_is(op, IS_CONVOLUTION) || op == GRAPH_SCATTER_ADD;
}

// The statement again in f64, where nothing wraps. Terms go in as magnitudes, so that the result
// bounds every partial one. NULL for an op that cannot overflow.
static FlatNode *unwrapped(const TypingStep *s, bool (*type)(const TypingStep *s)) {
  FlatProgram *p = s->p;
  GraphOp op = s->node->op;
  if (op == GRAPH_CAST) return compose_cast(p, GRAPH_CAST, s->in[0]->node, DT_F64);
  if (op == GRAPH_SHL) {
    FlatNode *first = compose_cast(p, GRAPH_CAST, s->in[0]->node, DT_F64);
    FlatNode *count = compose_cast(p, GRAPH_CAST, s->in[1]->node, DT_U64);
    FlatNode *power = compose_binary(p, GRAPH_SHL, compose_number(p, DT_U64, 1), count);
    return compose_binary(p, GRAPH_MUL, first, compose_cast(p, GRAPH_CAST, power, DT_F64));
  }
  bool is_arithmetic = op == GRAPH_NEG || op == GRAPH_ABS || op == GRAPH_ADD || op == GRAPH_SUB ||
                       op == GRAPH_MUL || op == GRAPH_MULACC || op == GRAPH_POW;
  if (!is_arithmetic && !accumulates(op)) return NULL;

  Typed operands[3], result;
  const Typed *in[3];
  for (int i = 0; i < s->typed_operands; i++) {
    operands[i] = *s->in[i];
    in[i] = &operands[i];
    if (op == GRAPH_SCATTER_ADD && i == 1) continue;
    operands[i].node = compose_cast(p, GRAPH_CAST, operands[i].node, DT_F64);
    if (accumulates(op)) operands[i].node = compose_unary(p, GRAPH_ABS, operands[i].node);
  }
  TypingStep wide = *s;
  GraphNode in_doubles = *s->node;
  in_doubles.has_dtype = false;
  wide.node = &in_doubles;
  wide.in = in;
  wide.out = &result;
  CHECK(type(&wide), "%s is valid on integers but not on floats", graph_op_info[op].name);
  return result.node;
}

static FlatNode *may_overflow(const TypingStep *s, bool (*type)(const TypingStep *s)) {
  FlatProgram *p = s->p;
  DType dtype = typed_dtype(s->out);
  if (s->node->op == GRAPH_CAST && s->node->saturate) return NULL;
  if (s->node->op == GRAPH_CAST && is_float(dtype) && !isinf(encoding_formats[dtype].overflow))
    return WITH(GT, UNARY(ABS, CAST(s->in[0]->node, DT_F64)), encoding_formats[dtype].largest);
  if (is_float(dtype)) return may_meet(p, s->out->node, CONDITION_INFINITY);
  FlatNode *exact = dtype == DT_BOOL ? NULL : unwrapped(s, type);
  if (!exact) return NULL;
  // At 64 bits these limits round to the ends of the range, which then count as overflow too.
  FlatNode *below = compose_with(p, GRAPH_LE, exact, (long double)(least_of(dtype) - 1));
  FlatNode *above = compose_with(p, GRAPH_GE, exact, (long double)(largest_of(dtype) + 1));
  return compose_binary(p, GRAPH_OR, below, above);
}

bool typing_under_conventions(TypingStep *s, bool (*type)(const TypingStep *s)) {
  guard_operands(s);
  if (!type(s)) return false;
  if (s->p->profile.division_traps && graph_op_is(s->node->op, IS_INTEGER_DIVISION)) note_traps(s);
  if (!(s->p->profile.unspecified[s->node->op][typed_dtype(s->out)] & CONDITION_OVERFLOW))
    return true;
  FlatNode *test = may_overflow(s, type);
  if (test) s->out->node = unspecified_where(s, test, s->out->node);
  return true;
}
