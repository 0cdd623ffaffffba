#include "fuzz/generate/generator.h"

#include <math.h>
#include <string.h>

typedef struct {
  Generator generator;
  void (*build)(Generator *, void *);
  void *context;
} Run;

static bool run_build(void *context, Error *err) {
  enum { USUAL_NODES = 32, BASE_STEPS = 1 << 21, STEPS_AN_ELEMENT = 256 };
  Run *run = context;
  Generator *g = &run->generator;
  g->graph->main.nodes.items = ARENA_NEW(&g->graph->arena, GraphNode, USUAL_NODES);
  g->graph->main.nodes.capacity = USUAL_NODES;
  gen_choose_character(g);
  // Small tensors can still take minutes: each gradient of a `prod` multiplies the work by its
  // length.
  reference_limit_work(g->reference, BASE_STEPS + STEPS_AN_ELEMENT * g->options->max_elements);
  run->build(g, run->context);
  reference_limit_work(g->reference, 0);
  return g->graph->main.outputs.count && reference_advance(g->reference, err);
}

Graph *gen_run(uint64_t seed, const GenerateOptions *options, void (*build)(Generator *, void *),
               void *context, Reference **reference) {
  Run run = {.build = build, .context = context};
  Generator *g = &run.generator;
  g->rng = rng_new(seed);
  g->options = options;
  g->element_limit = options->max_elements;
  g->graph = graph_new();
  g->reference = g->graph ? reference_new(g->graph, &options->profile) : NULL;
  Error err;
  bool built = g->reference && arena_try(run_build, &run, &err);
  arena_free(&g->scratch);
  if (reference) *reference = built ? g->reference : NULL;
  if (g->reference && !(built && reference)) reference_free(g->reference);
  if (built) return g->graph;
  graph_free(g->graph);
  return NULL;
}

static bool completes(Generator *g, void (*work)(Generator *, void *), void *context) {
  jmp_buf here;
  g->attempt = &here;
  if (setjmp(here)) return false;
  work(g, context);
  return true;
}

bool gen_attempt(Generator *g, void (*work)(Generator *, void *), void *context) {
  enum { DEEPEST = 5 }; // some moves make others, and each of those may be tried several times
  if (g->attempt_depth == DEEPEST) return false;
  Mark mark = gen_mark(g);
  int body_depth = g->body_depth;
  int64_t element_limit = g->element_limit;
  jmp_buf *outer = g->attempt;
  g->attempt_depth++;
  bool completed = completes(g, work, context);
  g->attempt_depth--;
  g->attempt = outer;
  g->body_depth = body_depth;
  g->element_limit = element_limit;
  if (!completed) gen_roll_back(g, mark);
  return completed;
}

void gen_abandon(Generator *g) {
  CHECK(g->attempt, "a move was abandoned outside an attempt");
  longjmp(*g->attempt, 1);
}

Mark gen_mark(const Generator *g) {
  return (Mark){g->graph->main.nodes.count, g->graph->functions.count, g->ops};
}

static void count_uses(Generator *g, const GraphNode *node, int change) {
  ValueList reads = graph_node_reads(node, &g->scratch);
  for (int i = 0; i < reads.count; i++) g->facts.items[reads.items[i]].uses += change;
}

void gen_roll_back(Generator *g, Mark mark) {
  GraphBlock *block = &g->graph->main;
  while (block->nodes.count > mark.nodes) {
    count_uses(g, &block->nodes.items[block->nodes.count - 1], -1);
    reference_retract(g->reference);
    graph_drop_last(block);
  }
  while (block->outputs.count &&
         block->outputs.items[block->outputs.count - 1] >= block->values.count)
    block->outputs.count--;
  g->facts.count = block->values.count;
  g->graph->functions.count = mark.functions;
  g->ops = mark.ops;
}

static bool makes_size(const Generator *g, const GraphNode *node) {
  if (node->op == GRAPH_VAR) return true;
  if (node->op != GRAPH_ADD && node->op != GRAPH_SUB && node->op != GRAPH_MUL) return false;
  int sizes = 0;
  for (int i = 0; i < node->operands.count; i++) {
    ValueId operand = node->operands.items[i].value;
    if (operand != NO_VALUE && !facts_of(g, operand)->is_size) return false;
    sizes += operand != NO_VALUE;
  }
  return sizes > 0;
}

static Facts learn_facts(const Generator *g, const GraphNode *node, ValueId value) {
  Facts facts = {.type = reference_type(g->reference, value), .is_size = makes_size(g, node)};
  facts.elements = tensor_type_elements(&facts.type);
  for (int axis = 0; axis < facts.type.rank; axis++)
    facts.symbolic |= reference_axis_is_symbolic(g->reference, value, axis);
  return facts;
}

// An empty tensor may still have long axes, which a later reduction would make real.
static bool is_within(const TensorType *type, int64_t limit) {
  int64_t span = 1;
  for (int axis = 0; axis < type->rank; axis++) span *= at_least(type->shape[axis], 1);
  return span <= limit;
}

bool gen_allows_dtype_of(const Generator *g, const GraphNode *node) {
  bool names_dtype = strncmp(graph_op_info[node->op].signature, "dtype", strlen("dtype")) == 0 &&
                     (node->op != GRAPH_MATMUL || node->has_dtype);
  return !names_dtype || g->options->profile.dtypes[node->dtype];
}

ValueId gen_emit(Generator *g, const GraphNode *node) {
  const Profile *profile = &g->options->profile;
  g->ops += graph_op_info[node->op].operands != 0;
  gen_require(g, profile->ops[node->op] && g->ops <= g->options->max_ops);
  ValueId first = graph_append(g->graph, &g->graph->main, node, NULL);
  Error err;
  if (!reference_advance(g->reference, &err)) {
    graph_drop_last(&g->graph->main);
    gen_abandon(g);
  }
  count_uses(g, node, 1);
  for (ValueId value = first; value < first + node->result_count; value++) {
    LIST_PUSH(&g->scratch, &g->facts, learn_facts(g, node, value));
    gen_require(g, profile->dtypes[dtype_of(g, value)] &&
                       is_within(&facts_of(g, value)->type,
                                 at_most(g->element_limit, profile->most_elements)));
  }
  if (g->is_large && gen_expected_seconds(g) > g->budget.limit) {
    g->budget.was_exceeded = true;
    gen_abandon(g);
  }
  gen_require(g, !reference_lack(g->reference) && !reference_may_trap(g->reference) &&
                     !reference_last_meets_convention(g->reference) &&
                     patterns_match(&g->options->patterns, g->graph, g->reference,
                                    g->graph->main.nodes.count - 1) == NO_PATTERN);
  // A gradient sums over every broadcast axis, however long. The limit on work must hold for it
  // even if no output needs its value, since a precompiled call computes all its results.
  if (node->op == GRAPH_GRAD) gen_summary(g, first);
  return first;
}

bool gen_is_stored(const Generator *g, ValueId x) {
  return is_within(&facts_of(g, x)->type, at_most(g->element_limit, MAX_STORED_ELEMENTS));
}

// The bound of a long sum is seldom within half its dtype's precision, yet still shows most errors.
static bool is_sharp_enough_when_large(const Enclosed *enclosed, int64_t at) {
  const double coarsest = 0.05; // half of the resolution that a pass needs by default
  double low, high;
  return enclosed_bounds(enclosed, at, &low, &high) &&
         high - low <= coarsest * (fabs(high) + fabs(low));
}

static ValueSummary measure_summary(const Generator *g, const Enclosed *enclosed,
                                    int64_t elements) {
  enum { MOST_SAMPLES = 48 };
  ValueSummary summary = {
      .low = INFINITY, .high = -INFINITY, .constant = enclosed_is_constant(enclosed)};
  int samples = 0, finite = 0, undecided = 0;
  for (int64_t i = 0; i < elements; i += elements / MOST_SAMPLES | 1, samples++) {
    ElementClass class = enclosed_class(enclosed, i);
    if (g->is_large && class == ELEMENT_UNDECIDED && is_sharp_enough_when_large(enclosed, i))
      class = ELEMENT_DECIDED_FINITE;
    finite += class == ELEMENT_DECIDED_FINITE;
    undecided += class == ELEMENT_UNDECIDED;
    double low, high;
    if (class == ELEMENT_UNSPECIFIED || !enclosed_bounds(enclosed, i, &low, &high)) continue;
    if (low < summary.low) summary.low = low;
    if (high > summary.high) summary.high = high;
    summary.has_zero |= low <= 0 && high >= 0;
  }
  if (summary.low > summary.high) summary.low = summary.high = 0;
  summary.finite_percent = samples ? 100 * finite / samples : 100;
  summary.undecided_percent = samples ? 100 * undecided / samples : 0;
  return summary;
}

ValueSummary gen_summary(Generator *g, ValueId x) {
  Facts *facts = &g->facts.items[x];
  if (!facts->measured) {
    Error err;
    const Enclosed *enclosed = reference_enclose(g->reference, x, &err);
    gen_require(g, enclosed);
    facts->summary = measure_summary(g, enclosed, facts->elements);
    facts->measured = true;
  }
  return facts->summary;
}

// Keeps a small graph's work small.
void gen_limit_work(Generator *g, ValueId x, int64_t reads) {
  gen_require(g, g->is_large || facts_of(g, x)->elements * reads <= 3 * g->options->max_elements);
}

void gen_mark_output(Generator *g, ValueId x) {
  ValueList *outputs = &g->graph->main.outputs;
  for (int i = 0; i < outputs->count; i++)
    if (outputs->items[i] == x) return;
  LIST_PUSH(&g->graph->arena, outputs, x);
}

void gen_mark_sinks(Generator *g) {
  for (ValueId x = g->facts.count - 1; x >= 0; x--) {
    if (facts_of(g, x)->uses) continue;
    const GraphNode *node = producer_of(g, x);
    if (facts_of(g, x)->elements > MAX_STORED_ELEMENTS) { // a mutation took away what cut it short
      if (x == node->result) count_uses(g, node, -1);
      continue;
    }
    // An assign runs whether or not it is an output, and the other results keep a node alive.
    bool optional = node->op == GRAPH_ASSIGN || x > node->result;
    if (!optional || !g->graph->main.outputs.count || chance(g, 70)) gen_mark_output(g, x);
  }
  ValueList *outputs = &g->graph->main.outputs;
  for (int i = outputs->count - 1; i > 0; i--) {
    int other = (int)below(g, i + 1);
    ValueId moved = outputs->items[i];
    outputs->items[i] = outputs->items[other];
    outputs->items[other] = moved;
  }
}
