// Probes for attention. Each key is a random vector of signs, so a query that is a sum of keys
// gives those a high score. The values of one column have one sign, so nothing cancels.
#include "oracle/probes/plan/recipes.h"

typedef struct {
  int64_t first, last; // of the keys that a query may see
} KeySpan;

typedef struct {
  AttentionOperands of;
  const Recipe *recipe;
  double gain;          // by which a key is multiplied in a query
  const KeySpan *spans; // with a mask, for each query of each head; else NULL
} Heads;

static double key_sign(const Heads *h, int64_t key_head, int64_t key, int64_t k) {
  // So that a query can move all its scores alike.
  if (k == 0 && h->of.width > 1 && h->recipe->probe.kind == PROBE_SELECTORS) return 1;
  uint64_t word = lines_draw(h->recipe->seed, key_head * h->of.keys + key, k / 64);
  return sign_from(word >> k % 64);
}

static double key(const void *context, int64_t line, int64_t k) {
  const Heads *h = context;
  return key_sign(h, line / h->of.keys % h->of.key_heads, line % h->of.keys, k);
}

// The last key that a query may see. Without a mask, the queries of all heads take the keys in turn
// from the last.
static int64_t last_key(const Heads *h, int64_t line) {
  const AttentionOperands *of = &h->of;
  int64_t query = line % of->queries;
  if (h->spans) return h->spans[line].last;
  if (h->recipe->node->causal) return query < of->keys ? query : of->keys - 1;
  return of->keys - 1 - (of->lines[0].count - 1 - line) % of->keys;
}

static int64_t drawn_key(const Heads *h, int64_t line) {
  int64_t first = h->spans ? h->spans[line].first : 0;
  int64_t last = h->spans || h->recipe->node->causal ? last_key(h, line) : h->of.keys - 1;
  return first + (int64_t)(lines_draw(h->recipe->seed + 1, line, 0) % (last - first + 1));
}

static int64_t key_head_of(const Heads *h, int64_t line) {
  return line / h->of.queries % h->of.heads / (h->of.heads / h->of.key_heads);
}

// A query favours the last key that it may see, the one after it, and one that is drawn. Under a
// mask, every other query does so at the first edge instead.
static double peaked_query(const void *context, int64_t line, int64_t k) {
  const Heads *h = context;
  bool at_first = h->spans && line % 2 == 0;
  int64_t head = key_head_of(h, line), inside = at_first ? h->spans[line].first : last_key(h, line);
  int64_t outside = (inside + (at_first ? h->of.keys - 1 : 1)) % h->of.keys;
  return h->gain * (key_sign(h, head, inside, k) + key_sign(h, head, drawn_key(h, line), k) +
                    key_sign(h, head, outside, k));
}

// A query's gradient is the difference of its two keys, so theirs seldom have an element in common.
// All keys have one length, so that the two scores are equal.
static double graded_key_of(const Heads *h, int64_t key_head, int64_t key, int64_t k) {
  enum { LEAST = 4, GRADES = 8 };
  return key_sign(h, key_head, key, k) * (double)(LEAST + (key + k) % GRADES) / GRADES;
}

static double graded_key(const void *context, int64_t line, int64_t k) {
  const Heads *h = context;
  return graded_key_of(h, line / h->of.keys % h->of.key_heads, line % h->of.keys, k);
}

// One key of a pair is even and the other odd, and so their values have opposite signs.
static double paired_query(const void *context, int64_t line, int64_t k) {
  const Heads *h = context;
  int64_t head = key_head_of(h, line), last = last_key(h, line), other = drawn_key(h, line);
  if ((last - other) % 2 == 0) other += other < last ? 1 : other > 0 ? -1 : 0;
  return h->gain * (graded_key_of(h, head, last, k) + graded_key_of(h, head, other, k));
}

// Every key has a value in exactly one column.
static double spread_value(const void *context, int64_t line, int64_t k) {
  const Heads *h = context;
  int64_t period = h->of.keys < h->of.columns ? h->of.keys : h->of.columns;
  if (line % h->of.keys % period != k % period) return 0;
  double size = 1 + ldexp((double)(lines_draw(h->recipe->seed + 2, line, k) >> 12), -52);
  bool is_positive = h->recipe->probe.kind == PROBE_PAIRS ? line % h->of.keys % 2 : k % 3;
  return is_positive ? size : -size;
}

// Most queries give every key about the same weight. Some have scores that overflow an exponential
// from which the maximum was not taken. Others have them all far below zero, which shows a maximum
// that starts from 0, and scores that are rounded to the operands' dtype.
static double flat_query(const void *context, int64_t line, int64_t k) {
  const Heads *h = context;
  if (line % 8 == 5) return 32 * peaked_query(context, line, k);
  if (line % 8 == 2 && k == 0)
    return isnormal(h->of.scale) ? -ldexp(copysign(1, h->gain), ilogb(256 / h->of.scale)) : 0;
  return h->gain / 2 * sign_from(lines_draw(h->recipe->seed + 1, line, k));
}

// The result is then one key's probability.
static double selector(const void *context, int64_t line, int64_t k) {
  const Heads *h = context;
  int64_t nth = line / h->of.keys * h->of.columns + k;
  return line % h->of.keys == lines_edge(h->of.keys, nth, h->recipe->seed);
}

static bool is_seen(const Tensor *mask, int64_t at) {
  const double hidden = -30; // such a key's share is lost in f32
  uint64_t bits = tensor_bits(mask, at);
  return mask->type.dtype == DT_BOOL ? bits : encoding_decode(mask->type.dtype, bits) > hidden;
}

static const KeySpan *spans_of(const Heads *h) {
  const GraphNode *node = h->recipe->node;
  const AttentionOperands *of = &h->of;
  const Tensor *mask =
      node->operands.count > COUNT_OF(of->values)
          ? reference_evaluate(h->recipe->demands->routes->reference,
                               node->operands.items[COUNT_OF(of->values)].value, &(Error){0})
          : NULL;
  if (!mask || !mask->type.rank || mask->type.shape[mask->type.rank - 1] != of->keys) return NULL;
  const TensorType *q = &of->lines[0].type;
  KeySpan *spans = ARENA_NEW(h->recipe->demands->arena, KeySpan, of->lines[0].count);
  for (int64_t line = 0; line < of->lines[0].count; line++) {
    int64_t start = 0, stride = of->keys, rest = line, query = line % of->queries;
    for (int back = 2; back <= mask->type.rank; rest /= q->shape[q->rank - back++]) {
      int64_t size = mask->type.shape[mask->type.rank - back];
      start += rest % q->shape[q->rank - back] % size * stride, stride *= size;
    }
    KeySpan span = {0, node->causal && query < of->keys ? query : of->keys - 1};
    while (span.last > 0 && !is_seen(mask, start + span.last)) span.last--;
    while (span.first < span.last && !is_seen(mask, start + span.first)) span.first++;
    spans[line] = span;
  }
  return spans;
}

static bool has_gradient(const Graph *graph) {
  LIST_EACH (const GraphNode, node, graph->main.nodes)
    if (node->op == GRAPH_GRAD) return true;
  return false;
}

void recipe_for_attention(const Recipe *recipe) {
  const Routes *routes = recipe->demands->routes;
  ProbeKind kind = recipe->probe.kind;
  if (recipe->node->op != GRAPH_ATTENTION || recipe->probe.round ||
      !(kind == PROBE_PEAKS || kind == PROBE_SELECTORS ||
        (kind == PROBE_PAIRS && has_gradient(routes->graph))))
    return;
  Heads h = {attention_operands_of(routes, recipe->node), recipe, 1, NULL};
  const AttentionOperands *of = &h.of;
  if (!of->lines[0].count || !of->columns) return;
  h.spans = spans_of(&h);
  // A favoured key then outweighs all the others that share its column, or in a pair, all others.
  double score = kind == PROBE_PAIRS ? 8 + log((double)of->keys)
                                     : 3 + log(fmax(1, (double)of->keys / (double)of->columns));
  double gain = score / (of->scale * (double)of->width);
  if (isnormal(gain)) h.gain = copysign(exp2(fmin(rint(log2(fabs(gain))), 8)), gain);
  LineEntry *const *entries = kind == PROBE_PEAKS ? (LineEntry *[]){peaked_query, key, spread_value}
                              : kind == PROBE_PAIRS
                                  ? (LineEntry *[]){paired_query, graded_key, spread_value}
                                  : (LineEntry *[]){flat_query, key, selector};
  for (int i = 0; i < COUNT_OF(of->values); i++)
    recipe_demand(recipe, of->values[i], &of->lines[i], entries[i], &h);
  if (kind == PROBE_SELECTORS) recipe_clear_passage(recipe);
}
