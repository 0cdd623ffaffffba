// Attention, written out: matmul(softmax(matmul(q, k') and some masks and scales), v). The fused op
// admits what flash kernels do, has probes of its own, and never stores its scores.
#include <math.h>

#include "oracle/formula/rewriter.h"

enum { MOST_MASKS = 4 };

typedef struct {
  ValueId value;
  bool hides; // a bool that is true where a key is left out, and not where it is kept
} Mask;

typedef struct {
  TensorType scores; // as the softmax has them
  const GraphNode *first;
  bool first_is_transposed;
  double scale, softcap;
  int scalings;
  Mask masks[MOST_MASKS]; // from the last to be applied
  int mask_count;
  DType narrow; // that a score is rounded to; or DT_BOOL
  bool rounds_softmax;
} Written;

static bool has_same_plane(const TensorType *a, const TensorType *b, bool is_transposed) {
  return a->rank >= 2 && b->rank >= 2 && tensor_type_elements(a) == tensor_type_elements(b) &&
         a->shape[a->rank - 1] == b->shape[b->rank - 1 - is_transposed] &&
         a->shape[a->rank - 2] == b->shape[b->rank - 2 + is_transposed];
}

// Looks through casts, changes to the batch axes alone, and a swap of the last two axes.
static ValueId skip_layout(const Rewriter *r, ValueId value, bool *is_transposed, DType *narrow) {
  while (value != NO_VALUE) {
    TensorType outer = type_of(r, value),
               inner = type_of(r, value = skip_identities(r, value, narrow));
    if (!has_same_plane(&outer, &inner, false)) return NO_VALUE;
    const GraphNode *node = match_op(r, value, GRAPH_PERMUTE);
    if (!node) break;
    int rank = inner.rank;
    bool swaps = (node->axes.items[rank - 1] + rank) % rank == rank - 2;
    for (int axis = 0; axis < rank - 2; axis++)
      if ((node->axes.items[axis] + rank) % rank != axis) return NO_VALUE;
    *is_transposed ^= swaps;
    value = operand_of(node, 0);
  }
  return value;
}

static bool is_scores(const Rewriter *r, const Written *w, ValueId value) {
  TensorType type = value == NO_VALUE ? (TensorType){0} : type_of(r, value);
  type.dtype = w->scores.dtype;
  return tensor_type_equal(&type, &w->scores);
}

// The exponential of a score this far down is zero beside that of any real one. The two differ for
// a query with no key left, which is unspecified in the fused op.
static bool is_hidden(const Rewriter *r, Operand operand) {
  double number;
  return match_number(r, operand, &number) && number <= -6e4;
}

static bool match_scores(const Rewriter *r, ValueId value, Written *w);

// Tries the operand as the scores, with this mask on them.
static bool match_masked(const Rewriter *r, ValueId scores, Mask mask, Written *w) {
  // Neither a scale nor a softcap comes after a mask in the fused op.
  if (w->scalings || w->softcap != 0 || w->mask_count == MOST_MASKS || mask.value == NO_VALUE ||
      !is_scores(r, w, scores))
    return false;
  Written inner = *w;
  inner.masks[inner.mask_count++] = mask;
  if (!match_scores(r, scores, &inner)) return false;
  *w = inner;
  return true;
}

static bool match_scores(const Rewriter *r, ValueId value, Written *w) {
  value = skip_layout(r, value, &w->first_is_transposed, &w->narrow);
  if ((w->first = match_op(r, value, GRAPH_MATMUL))) return true;
  if (value == NO_VALUE || r->is_watched[value] || w->first_is_transposed) return false;
  const GraphNode *node = graph_producer(&r->graph->main, value);
  const Operand *in = node->operands.items;
  double number;
  if (node->op == GRAPH_WHERE)
    return (is_hidden(r, in[2]) && match_masked(r, in[1].value, (Mask){in[0].value, false}, w)) ||
           (is_hidden(r, in[1]) && match_masked(r, in[2].value, (Mask){in[0].value, true}, w));
  if (node->op == GRAPH_ADD)
    return match_masked(r, in[0].value, (Mask){in[1].value, false}, w) ||
           match_masked(r, in[1].value, (Mask){in[0].value, false}, w);
  // c tanh(s / c) is a softcap, whatever else s is scaled by.
  if (node->op == GRAPH_TANH && w->softcap == 0 && w->scalings == 1 && w->scale > 0) {
    w->softcap = w->scale, w->scalings = -1;
    return match_scores(r, in[0].value, w);
  }
  ValueId scaled = node->op == GRAPH_MUL || node->op == GRAPH_DIV
                       ? match_with_number(r, node, &number)
                       : NO_VALUE;
  if (scaled == NO_VALUE) return false;
  w->scale = node->op == GRAPH_MUL ? w->scale * number : w->scale / number;
  w->scalings++;
  return match_scores(r, scaled, w);
}

// Whether the mask leaves query i just the keys 0 to i, whatever the inputs that may vary.
static bool is_causal(const Rewriter *r, const Written *w, Mask mask) {
  TensorType type = type_of(r, mask.value);
  int64_t keys = w->scores.shape[w->scores.rank - 1], queries = w->scores.shape[w->scores.rank - 2];
  if (type.rank < 2 || type.shape[type.rank - 1] != keys || type.shape[type.rank - 2] != queries)
    return false;
  SCOPED(Arena) arena = {0};
  bool *varies = ARENA_NEW(&arena, bool, r->graph->main.values.count);
  LIST_EACH (const GraphNode, node, r->graph->main.nodes) {
    bool *own = &varies[node->result];
    *own = node->op == GRAPH_INPUT && !node->is_fixed;
    LIST_EACH (const Operand, operand, node->operands)
      *own |= operand->value != NO_VALUE && varies[operand->value];
    for (int i = 1; i < node->result_count; i++) own[i] = *own;
  }
  const Tensor *contents =
      varies[mask.value] ? NULL : reference_evaluate(r->reference, mask.value, &(Error){0});
  for (int64_t at = 0, count = tensor_type_elements(&type); contents && at < count; at++) {
    uint64_t bits = tensor_bits(contents, at);
    bool is_seen = at % keys <= at / keys % queries;
    double added = type.dtype != DT_BOOL       ? encoding_decode(type.dtype, bits)
                   : (bits != 0) != mask.hides ? 0
                                               : -INFINITY;
    if (is_seen ? added != 0 : !(added <= -6e4)) return false;
  }
  return contents;
}

// All the masks as one; or NO_VALUE. One that is causal sets that flag instead.
static ValueId emit_mask(Rewriter *r, const Written *w, DType inner, bool *causal) {
  ValueId kept = NO_VALUE, added = NO_VALUE;
  for (int i = 0; i < w->mask_count; i++) {
    Mask mask = w->masks[i];
    if (is_causal(r, w, mask)) {
      *causal = true;
      continue;
    }
    ValueId own = r->map[mask.value];
    if (type_of(r, mask.value).dtype == DT_BOOL) {
      if (mask.hides) own = EMIT(r, graph_node_defaults(GRAPH_NOT), own);
      kept = kept == NO_VALUE ? own : EMIT(r, graph_node_defaults(GRAPH_AND), kept, own);
    } else {
      own = emit_cast(r, own, inner);
      added = added == NO_VALUE ? own : EMIT(r, graph_node_defaults(GRAPH_ADD), added, own);
    }
  }
  if (kept == NO_VALUE || added == NO_VALUE) return kept == NO_VALUE ? added : kept;
  ValueId hidden = emit_constant(r, &(TensorType){.dtype = inner}, -INFINITY);
  return EMIT(r, graph_node_defaults(GRAPH_WHERE), kept, added, hidden);
}

// An operand of a matmul, over all the batches of the scores and in `dtype`.
static ValueId emit_operand(Rewriter *r, const Written *w, const GraphNode *product, int side,
                            bool transposes, DType dtype) {
  ValueId old = operand_of(product, side), x = r->map[old];
  TensorType own = type_of(r, old), spread = type_of(r, product->result), wanted = w->scores;
  for (int back = 1; back <= 2; back++)
    spread.shape[spread.rank - back] = wanted.shape[wanted.rank - back] =
        own.shape[own.rank - back];
  if (own.dtype != dtype) x = emit_cast(r, x, dtype);
  if (tensor_type_elements(&own) != tensor_type_elements(&spread))
    x = emit_shaped(r, GRAPH_EXPAND, x, &spread);
  x = emit_shaped(r, GRAPH_RESHAPE, x, &wanted);
  return transposes ? emit_transpose(r, x, wanted.rank) : x;
}

static bool is_product_of_matrices(const Rewriter *r, const GraphNode *node) {
  for (int i = 0; i < 2; i++) {
    if (operand_of(node, i) == NO_VALUE) return false;
    TensorType type = type_of(r, operand_of(node, i));
    if (type.rank < 2 || !is_float(type.dtype) || !tensor_type_elements(&type)) return false;
  }
  return true;
}

static void emit_attention(Rewriter *r, const Written *w, int side, DType saved) {
  TensorType result = type_of(r, r->node->result);
  DType dtype = result.dtype, inner = inner_dtype(dtype);
  for (int i = 0; i < 2; i++)
    if (type_of(r, operand_of(w->first, i)).dtype != dtype ||
        type_of(r, operand_of(r->node, i)).dtype != dtype)
      dtype = inner;
  GraphNode node = graph_node_defaults(GRAPH_ATTENTION);
  node.scale = (Literal){.value = w->scale, LITERAL_FLOAT};
  if (w->softcap != 0) node.softcap = (Literal){.value = w->softcap, LITERAL_FLOAT};
  node.rounds_scores = is_half(w->narrow);
  node.rounds_softmax = w->rounds_softmax;
  node.dtype = node.rounds_scores ? w->narrow : saved;
  node.has_dtype = is_half(node.dtype);
  bool flipped = w->first_is_transposed;
  ValueId operands[4];
  operands[0] = emit_operand(r, w, w->first, flipped, flipped, dtype);
  operands[1] = emit_operand(r, w, w->first, !flipped, !flipped, dtype);
  operands[2] = emit_operand(r, w, r->node, !side, side, dtype);
  operands[3] = emit_mask(r, w, inner, &node.causal);
  ValueId y = emit_statement(r, node, 3 + (operands[3] != NO_VALUE), operands);
  if (side) y = emit_transpose(r, y, w->scores.rank);
  if (dtype != result.dtype) y = emit_cast(r, y, result.dtype);
  emit_shaped(r, GRAPH_RESHAPE, y, &result);
}

// With the probabilities as the second operand, the product is the transpose of attention.
static bool lift_attention_from(Rewriter *r, int side) {
  bool is_transposed = false;
  DType saved = DT_BOOL;
  ValueId shares = skip_layout(r, operand_of(r->node, side), &is_transposed, &saved);
  if (shares == NO_VALUE || is_transposed != side) return false;
  const GraphNode *softmax = match_op(r, shares, GRAPH_SOFTMAX);
  Written w = {type_of(r, shares), .scale = 1, .narrow = DT_BOOL, .rounds_softmax = !softmax};
  ValueId scores = softmax ? operand_of(softmax, 0) : match_softmax(r, shares, &w.narrow);
  TensorType result = type_of(r, r->node->result);
  int rank = w.scores.rank;
  int64_t columns = result.shape[result.rank - 1 - side];
  if ((softmax && (softmax->axis + rank) % rank != rank - 1) ||
      tensor_type_elements(&result) / columns !=
          tensor_type_elements(&w.scores) / w.scores.shape[rank - 1] ||
      !match_scores(r, scores, &w) || !is_product_of_matrices(r, w.first))
    return false;
  // The fused op allows for one rounding by a scale and one by a mask, and for one narrow dtype.
  int added = 0;
  for (int i = 0; i < w.mask_count; i++) added += type_of(r, w.masks[i].value).dtype != DT_BOOL;
  bool rounds_more = w.scalings > 1 || added > 1 || (is_half(saved) && saved != w.narrow);
  if ((is_half(w.narrow) && rounds_more) || !isnormal((float)w.scale) ||
      inner_dtype(result.dtype) != inner_dtype(w.scores.dtype) ||
      inner_dtype(result.dtype) != inner_dtype(type_of(r, w.first->result).dtype))
    return false;
  emit_attention(r, &w, side, saved);
  return true;
}

bool lift_attention(Rewriter *r) {
  return r->node->op == GRAPH_MATMUL && is_product_of_matrices(r, r->node) &&
         (lift_attention_from(r, 0) || lift_attention_from(r, 1));
}
