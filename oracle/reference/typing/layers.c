// The rules for activations, softmax, norms, attention, quantisation and resize.
#include <inttypes.h>
#include <math.h>

#include "oracle/reference/typing/typing.h"

static bool type_softmax(const TypingStep *s) {
  const Typed *x = s->in[0];
  SymbolicShape shape = x->shape;
  int axis;
  unsigned axes;
  if (s->node->op != GRAPH_LOGSUMEXP)
    return typing_axis(s, s->node->axis, shape.rank, &axis) &&
           typing_define(s, &shape, compose_softmax(s->p, s->node->op, x->node, 1U << axis));
  if (!typing_reduced_shape(s, &axes, &shape)) return false;
  TensorType type = typing_concrete(&shape, typed_dtype(x));
  return typing_define(
      s, &shape,
      compose_reshape(s->p, compose_softmax(s->p, GRAPH_LOGSUMEXP, x->node, axes), &type));
}

// A number among the arguments of a fused op is rounded to the op's inner dtype.
static double inner_number(const TypingStep *s, Literal literal) {
  return encoding_nearest(inner_dtype(typed_dtype(s->in[0])), literal.value);
}

static bool type_norm(const TypingStep *s) {
  const Typed *x = s->in[0], *weight = s->in[1], *bias = s->typed_operands > 2 ? s->in[2] : NULL;
  int first = x->shape.rank - weight->shape.rank;
  bool matches = weight->shape.rank > 0 && first >= 0;
  for (int axis = 0; matches && axis < weight->shape.rank; axis++)
    matches = extent_equal(weight->shape.sizes[axis], x->shape.sizes[first + axis]);
  if (!matches) return typing_reject(s, "the weight must have the shape of one or more last axes");
  if (bias && !typing_broadcasts_to(&bias->shape, &weight->shape))
    return typing_reject(s, "the bias does not broadcast to the weight");
  double eps = inner_number(s, s->node->eps);
  if (!(eps >= 0 && isfinite(eps)))
    return typing_reject(s, "eps is %g, but must be finite and at least 0", eps);
  return typing_define(s, &x->shape,
                       compose_norm(s->p, x->node, weight->node, bias ? bias->node : NULL, eps));
}

static const char *attention_mismatch(const SymbolicShape *q, const SymbolicShape *k,
                                      const SymbolicShape *v) {
  int rank = q->rank;
  if (rank < 2 || k->rank != rank || v->rank != rank)
    return "q, k and v need one rank, of 2 or more: [..., heads, length, width]";
  if (!extent_equal(q->sizes[rank - 1], k->sizes[rank - 1])) return "the widths of q and k differ";
  if (q->sizes[rank - 1].polynomial || q->sizes[rank - 1].value == 0)
    return "the width of q must be a literal above 0";
  if (k->sizes[rank - 2].value == 0) return "there are no keys";
  for (int axis = 0; axis < rank - 1; axis++) {
    Extent own = k->sizes[axis], wanted = q->sizes[axis];
    if (!extent_equal(own, v->sizes[axis])) return "k and v differ in more than their widths";
    if (axis == rank - 2 || extent_equal(own, wanted) || extent_is(own, 1)) continue;
    if (axis < rank - 3) return "the batches of k do not broadcast to those of q";
    if (own.polynomial || wanted.polynomial || own.value == 0 || wanted.value % own.value)
      return "the heads of k do not divide those of q";
  }
  return NULL;
}

static bool type_attention(const TypingStep *s) {
  const GraphNode *node = s->node;
  const Typed *mask = s->typed_operands > MASK ? s->in[MASK] : NULL;
  SymbolicShape shape = s->in[QUERIES]->shape;
  const char *mismatch =
      attention_mismatch(&shape, &s->in[KEYS]->shape, &s->in[VALUES_OF_KEYS]->shape);
  if (mismatch) return typing_reject(s, "%s", mismatch);
  int last = shape.rank - 1;
  DType dtype = typed_dtype(s->in[QUERIES]);
  Literal usual_scale = {.value = 1 / sqrtl((long double)shape.sizes[last].value)};
  Attention attention = {inner_number(s, literal_is_given(node->scale) ? node->scale : usual_scale),
                         literal_is_given(node->softcap) ? inner_number(s, node->softcap) : 0,
                         .causal = node->causal, .rounds_scores = node->rounds_scores,
                         .rounds_softmax = node->rounds_softmax};
  if (!isfinite(attention.scale)) return typing_reject(s, "the scale must be finite");
  if (!(attention.softcap >= 0 && isfinite(attention.softcap)))
    return typing_reject(s, "the softcap must be finite and at least 0");
  // In a graph's text, a literal in that place is `causal`.
  if (mask && node->operands.items[MASK].value == NO_VALUE)
    return typing_reject(s, "the mask cannot be a literal");
  if (mask && typed_dtype(mask) != DT_BOOL && typed_dtype(mask) != dtype &&
      typed_dtype(mask) != inner_dtype(dtype))
    return typing_reject(s, "the mask must be bool, or a float to add in the dtype of q or in f32");
  shape.sizes[last] = s->in[KEYS]->shape.sizes[last - 1];
  if (mask && !typing_broadcasts_to(&mask->shape, &shape))
    return typing_reject(s, "the mask does not broadcast to the scores, %s",
                         typing_text(&shape, dtype).text);
  shape.sizes[last] = s->in[VALUES_OF_KEYS]->shape.sizes[last];
  TensorType type = typing_concrete(&shape, dtype);
  FlatNode **operands = NODES(s->in[QUERIES]->node, s->in[KEYS]->node, s->in[VALUES_OF_KEYS]->node,
                              mask ? mask->node : NULL);
  return typing_define(s, &shape, compose_attention(s->p, operands, &type, attention));
}

static bool is_same_shape(const SymbolicShape *a, const SymbolicShape *b) {
  return typing_broadcasts_to(a, b) && typing_broadcasts_to(b, a);
}

// The shape that a scale has, unless it is one number for the whole tensor.
static bool scale_shape(const TypingStep *s, int *axis, SymbolicShape *out) {
  int64_t block = s->node->count;
  *out = s->in[0]->shape;
  if (!typing_axis(s, s->node->axis, out->rank, axis)) return false;
  Extent *size = &out->sizes[*axis];
  if (block && size->polynomial) return typing_reject(s, "an axis of blocks cannot be symbolic");
  if (block)
    size->value = (size->value + block - 1) / block;
  else
    *out = (SymbolicShape){1, {*size}};
  return true;
}

static bool type_quantisation(const TypingStep *s) {
  const GraphNode *node = s->node;
  const Typed *scale = s->in[1], *zero = s->typed_operands > 2 ? s->in[2] : NULL;
  bool is_arithmetic_float = is_float(node->dtype) && !dtype_is_storage(node->dtype);
  if (node->op == GRAPH_DEQUANTIZE ? !is_arithmetic_float
                                   : is_arithmetic_float || node->dtype == DT_BOOL)
    return typing_reject(s, "its result must be %s, not %s",
                         node->op == GRAPH_DEQUANTIZE ? "a float of 16 bits or more"
                                                      : "an integer or a storage dtype",
                         dtype_info[node->dtype].name);
  if (!is_float(typed_dtype(scale))) return typing_reject(s, "the scale must be a float");
  if (node->count < 0 || node->count > MAX_STEP)
    return typing_reject(s, "block is %" PRId64 ", but must be 0 to 2^31", node->count);
  int axis = 0;
  SymbolicShape wanted = {0};
  if ((scale->shape.rank || node->count) && !scale_shape(s, &axis, &wanted)) return false;
  if (!is_same_shape(&wanted, &scale->shape))
    return typing_reject(s, "the scale must be %s", typing_text(&wanted, typed_dtype(scale)).text);
  if (zero &&
      (typed_dtype(zero) == DT_BOOL || (zero->shape.rank && !is_same_shape(&wanted, &zero->shape))))
    return typing_reject(s, "the zero point must be one number, or numbers in the scale's shape");
  FlatNode **operands = NODES(s->in[0]->node, scale->node, zero ? zero->node : NULL);
  return typing_define(
      s, &s->in[0]->shape,
      compose_quantisation(s->p, node->op, operands, node->dtype, axis, node->count));
}

static bool is_resizable(Extent size) {
  return !size.polynomial && size.value >= 1 && size.value <= MAX_RESIZED;
}

static bool type_resize(const TypingStep *s) {
  const Typed *x = s->in[0];
  SymbolicShape shape;
  if (!typing_shape_argument(s, &shape)) return false;
  if (shape.rank != x->shape.rank)
    return typing_reject(s, "the shape needs one size for each axis");
  for (int axis = 0; axis < shape.rank; axis++)
    if (!extent_equal(shape.sizes[axis], x->shape.sizes[axis]) &&
        !(is_resizable(shape.sizes[axis]) && is_resizable(x->shape.sizes[axis])))
      return typing_reject(
          s, "axis %d changes, so both of its sizes must be literals from 1 to 2^24", axis);
  TensorType type = typing_concrete(&shape, typed_dtype(x));
  return typing_define(s, &shape,
                       compose_resize(s->p, x->node, &type, s->node->mode, s->node->coordinates));
}

bool typing_layer(const TypingStep *s) {
  switch (s->node->op) {
  case ANY_OF(ACTIVATION_OPS):
    return typing_define(
        s, &s->in[0]->shape,
        compose_activation(s->p, s->node->op, s->in[0]->node, s->node->approximate));
  case ANY_OF(SOFTMAX_OPS): return type_softmax(s);
  case ANY_OF(NORM_OPS): return type_norm(s);
  case ANY_OF(QUANTISATION_OPS): return type_quantisation(s);
  case GRAPH_ATTENTION: return type_attention(s);
  default: return type_resize(s);
  }
}
