#include "oracle/verdict/pieces.h"

#include <limits.h>

#include "engine/graph/build.h"
#include "oracle/reference/interface/accept.h"
#include "oracle/verdict/compare.h"

// A compiler may unroll sums into each kernel that uses them, up to this many terms an element. The
// terms of sums inside one another multiply.
enum { MOST_UNROLLED_TERMS = 32 };

bool pieces_start(Pieces *pieces, const ResolutionRule *rule, const Profile *profile, Arena *arena,
                  Error *err) {
  int values = rule->graph->main.values.count;
  *pieces = (Pieces){profile, *rule, ARENA_NEW(arena, const Tensor *, values),
                     ARENA_NEW(arena, Resolution, values), NULL};
  pieces->rule.reference = reference_accept(rule->graph, profile, err);
  return pieces->rule.reference;
}

void release_scoped_Pieces(Pieces *pieces) {
  reference_free(pieces->rule.reference);
  reference_free(pieces->recomputing);
}

// How many terms go into one element of the result.
static int64_t terms_of(const Reference *reference, const GraphNode *node) {
  if (!graph_op_is(node->op, READS_ROWS) || node->operands.items[0].value == NO_VALUE) return 1;
  TensorType x = reference_type(reference, node->operands.items[0].value);
  TensorType other = reference_type(reference, node->result);
  if (node->operands.count > 1 && node->operands.items[1].value != NO_VALUE)
    other = reference_type(reference, node->operands.items[1].value);
  int64_t elements = tensor_type_elements(&other);
  if (!elements || !x.rank) return 1;
  switch (node->op) {
  case GRAPH_MATMUL: return x.shape[x.rank - 1];
  case ANY_OF(CONVOLUTION_OPS): return elements / other.shape[graph_op_is(node->op, IS_TRANSPOSED)];
  case GRAPH_LOGSUMEXP:
  case ANY_OF(REDUCTION_OPS): return tensor_type_elements(&x) / elements;
  case GRAPH_SOFTMAX:
  case GRAPH_LOG_SOFTMAX: return x.shape[node->axis + (node->axis < 0 ? x.rank : 0)];
  case ANY_OF(NORM_OPS): return elements;
  case GRAPH_ATTENTION: return other.shape[other.rank - 2] * other.shape[other.rank - 1];
  default: return 1;
  }
}

// How far back a use of a value may have recomputed it: not at all, to the nearest shown values, or
// to the sources. A number in between is how many terms may still be unrolled.
enum { NOT_READ = -1, TO_SHOWN_VALUES = 0, TO_SOURCES = INT_MAX };

// Marks the shown values that the computation of `value` may have passed over.
static bool *find_recomputed(const Pieces *pieces, ValueId value, int most, Arena *arena) {
  const GraphBlock *main = &pieces->rule.graph->main;
  bool *is_recomputed = ARENA_NEW(arena, bool, value + 1);
  int *lookbacks = ARENA_NEW(arena, int, value + 1);
  for (ValueId at = 0; at <= value; at++) lookbacks[at] = at < value ? NOT_READ : most;
  for (ValueId at = value; at >= 0; at--) {
    const GraphNode *node = graph_producer(main, at);
    int lookback = lookbacks[at];
    if (lookback == NOT_READ || (pieces->shown[at] && lookback == TO_SHOWN_VALUES)) continue;
    if (at < value && lookback != TO_SOURCES) {
      int64_t terms = terms_of(pieces->rule.reference, node);
      lookback = (int)(lookback / (terms ? terms : 1));
    }
    // The steps of a softmax, a mean or a norm that follow its sum are cheap enough to repeat.
    bool ends_cheaply = graph_op_is(node->op, IS_FUSED) && node->op != GRAPH_ATTENTION;
    if (pieces->shown[at] && lookback == TO_SHOWN_VALUES && !ends_cheaply) continue;
    is_recomputed[at] = true;
    // A backward pass reads every value of the forward one, and may have its own copy of that.
    if (node->op == GRAPH_GRAD) lookback = TO_SOURCES;
    LIST_EACH (const Operand, operand, node->operands)
      if (operand->value != NO_VALUE && lookbacks[operand->value] < lookback)
        lookbacks[operand->value] = lookback;
  }
  return is_recomputed;
}

static const Enclosed *enclose_recomputed(Pieces *pieces, ValueId value, int lookback, Error *err) {
  SCOPED(Arena) arena = {0};
  reference_free(pieces->recomputing);
  Reference *reference = pieces->recomputing =
      reference_accept(pieces->rule.graph, pieces->profile, err);
  if (!reference) return NULL;
  const bool *is_recomputed = find_recomputed(pieces, value, lookback, &arena);
  for (ValueId at = 0; at < value; at++)
    if (pieces->shown[at] && !is_recomputed[at])
      reference_restart_unless_wider(reference, at, pieces->shown[at]);
  return reference_enclose(reference, value, err);
}

bool pieces_enclose(Pieces *pieces, ValueId value, const Tensor *got, PieceBounds *out,
                    Error *err) {
  ResolutionRule rule = pieces->rule;
  const Enclosed *as_shown = reference_enclose(rule.reference, value, err);
  if (!as_shown) return false;
  *out = (PieceBounds){as_shown, as_shown, false};
  // An operand that was only left unrounded explains less, and so leaves a sharper bound.
  static const int lookbacks[] = {TO_SHOWN_VALUES, MOST_UNROLLED_TERMS};
  bool is_outside = compare_count_outside(as_shown, got) > 0;
  for (int i = !(pieces->profile->freedoms & FREEDOMS_UNROUNDED);
       is_outside && i < COUNT_OF(lookbacks); i++) {
    out->binding = enclose_recomputed(pieces, value, lookbacks[i], err);
    if (!out->binding) return false;
    is_outside = compare_count_outside(out->binding, got) > 0;
    out->is_disputed = !is_outside;
    rule.reference = pieces->recomputing;
  }
  pieces->resolutions[value] = resolution_measure(&rule, value, out->binding);
  return true;
}

void pieces_restart(Pieces *pieces, ValueId value, const Tensor *got) {
  pieces->shown[value] = got;
  reference_restart_unless_fused(pieces->rule.reference, value, got);
}
