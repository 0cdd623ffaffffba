// Probes for attention. Each key is a random vector of signs, so a query that is a sum of keys
// gives those a high score. The values of one column have one sign, so nothing cancels.
#include "oracle/probes/plan/recipes.h"

typedef struct {
  AttentionOperands of;
  const Recipe *recipe;
  double gain; // by which a key is multiplied in a query
} Heads;

static double key_sign(const Heads *h, int64_t key_head, int64_t key, int64_t k) {
  uint64_t word = lines_draw(h->recipe->seed, key_head * h->of.keys + key, k / 64);
  return sign_from(word >> k % 64);
}

static double key(const void *context, int64_t line, int64_t k) {
  const Heads *h = context;
  return key_sign(h, line / h->of.keys % h->of.key_heads, line % h->of.keys, k);
}

// A query favours the last key that it may see, the one after it, and one that is drawn. Without a
// causal mask, the queries of all heads take the keys in turn from the last.
static double peaked_query(const void *context, int64_t line, int64_t k) {
  const Heads *h = context;
  const AttentionOperands *of = &h->of;
  int64_t query = line % of->queries, head = line / of->queries;
  int64_t key_head = head % of->heads / (of->heads / of->key_heads);
  bool causal = h->recipe->node->causal;
  int64_t last = causal ? (query < of->keys ? query : of->keys - 1)
                        : of->keys - 1 - (of->lines[0].count - 1 - line) % of->keys;
  int64_t drawn =
      (int64_t)(lines_draw(h->recipe->seed + 1, line, 0) % (causal ? last + 1 : of->keys));
  return h->gain * (key_sign(h, key_head, last, k) + key_sign(h, key_head, drawn, k) +
                    key_sign(h, key_head, (last + 1) % of->keys, k));
}

// Every key has a value in exactly one column.
static double spread_value(const void *context, int64_t line, int64_t k) {
  const Heads *h = context;
  int64_t period = h->of.keys < h->of.columns ? h->of.keys : h->of.columns;
  if (line % h->of.keys % period != k % period) return 0;
  double size = 1 + ldexp((double)(lines_draw(h->recipe->seed + 2, line, k) >> 12), -52);
  return k % 3 ? size : -size;
}

// Most queries give every key about the same weight. Some have scores that overflow an exponential
// from which the maximum was not taken.
static double flat_query(const void *context, int64_t line, int64_t k) {
  const Heads *h = context;
  if (line % 8 == 5) return 32 * peaked_query(context, line, k);
  return h->gain / 2 * sign_from(lines_draw(h->recipe->seed + 1, line, k));
}

// The result is then one key's probability.
static double selector(const void *context, int64_t line, int64_t k) {
  const Heads *h = context;
  int64_t nth = line / h->of.keys * h->of.columns + k;
  return line % h->of.keys == lines_edge(h->of.keys, nth, h->recipe->seed);
}

void recipe_for_attention(const Recipe *recipe) {
  bool has_peaks = recipe->probe.kind == PROBE_PEAKS;
  if (recipe->node->op != GRAPH_ATTENTION || recipe->probe.round ||
      (!has_peaks && recipe->probe.kind != PROBE_SELECTORS))
    return;
  Heads h = {attention_operands_of(recipe->demands->routes, recipe->node), recipe, 1};
  const AttentionOperands *of = &h.of;
  if (!of->lines[0].count || !of->columns) return;
  // A favoured key then outweighs all the others that share its column.
  double score = 3 + log(fmax(1, (double)of->keys / (double)of->columns));
  double gain = score / (of->scale * (double)of->width);
  if (isnormal(gain)) h.gain = copysign(exp2(fmin(rint(log2(fabs(gain))), 8)), gain);
  LineEntry *entries[] = {has_peaks ? peaked_query : flat_query, key,
                          has_peaks ? spread_value : selector};
  for (int i = 0; i < COUNT_OF(entries); i++)
    recipe_demand(recipe, of->values[i], &of->lines[i], entries[i], &h);
  if (!has_peaks) recipe_clear_passage(recipe);
}
