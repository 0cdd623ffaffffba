#include "oracle/verdict/resolution.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/graph/build.h"

// A larger intermediate is not stored only to explain a verdict.
enum { MOST_EXPLAINED_ELEMENTS = 1 << 24 };

// One value's elements, by what their enclosures can tell.
typedef struct {
  double median;
  int64_t counts[SIGHT_UNSPECIFIED + 1], excused;
} Census;

// Hoare's selection. It reorders the numbers.
static double kth_smallest(double *numbers, int64_t count, int64_t k) {
  for (int64_t first = 0, last = count - 1; first < last;) {
    double pivot = numbers[k];
    int64_t i = first, j = last;
    while (i <= j) {
      while (numbers[i] < pivot) i++;
      while (pivot < numbers[j]) j--;
      if (i > j) break;
      double moved = numbers[i];
      numbers[i++] = numbers[j];
      numbers[j--] = moved;
    }
    if (j < k) first = i;
    if (k < i) last = j;
  }
  return numbers[k];
}

// The operands whose contents can make the op's result unspecified, a bit each.
static unsigned deciding_operands(GraphOp op) {
  switch (op) {
  case ANY_OF(INTEGER_OPS):
  case ANY_OF(INDEXING_OPS): return 1U << 1;
  case ANY_OF(CONVERSION_OPS):
  case GRAPH_MULTINOMIAL:
  case GRAPH_CALL: return ~0U;
  default: return 0;
  }
}

static bool has_unspecified(const ResolutionRule *rule, ValueId value) {
  TensorType type = reference_type(rule->reference, value);
  const bool *marks = reference_unspecified(rule->reference, value, &(Error){0});
  return !marks || memchr(marks, true, tensor_type_elements(&type));
}

// Whether an input from outside the graph's text, such as bound indices, may be the reason why
// some element of `value` is unspecified.
static bool external_input_is_at_fault(const ResolutionRule *rule, ValueId value, Arena *arena) {
  const GraphBlock *main = &rule->graph->main;
  bool *is_external = ARENA_NEW(arena, bool, value + 1),
       *is_at_fault = ARENA_NEW(arena, bool, value + 1);
  for (ValueId at = 0; at <= value; at++) {
    const GraphNode *node = graph_producer(main, at);
    bool decides = false;
    is_external[at] = node->is_external;
    for (int i = 0; i < node->operands.count; i++) {
      ValueId operand = node->operands.items[i].value;
      if (operand == NO_VALUE || !is_external[operand]) continue;
      is_external[at] = true;
      is_at_fault[at] |= is_at_fault[operand];
      decides |= deciding_operands(node->op) >> (i < 31 ? i : 31) & 1;
    }
    is_at_fault[at] = is_at_fault[at] || (decides && has_unspecified(rule, at));
  }
  return is_at_fault[value];
}

// NULL when no element is excused.
static const bool *excused_elements(const ResolutionRule *rule, ValueId value, Arena *arena) {
  if (!rule->excuses_unspecified || external_input_is_at_fault(rule, value, arena)) return NULL;
  return reference_unspecified(rule->reference, value, &(Error){0});
}

static Census take_census(const ResolutionRule *rule, ValueId value, const Enclosed *enclosed) {
  SCOPED(Arena) arena = {0};
  Census census = {0};
  int64_t elements = tensor_type_elements(enclosed_type(enclosed)), exact = 0, inexact = 0;
  double *resolutions = NULL;
  const bool *excused = NULL;
  for (int64_t i = 0; i < elements; i++) {
    double resolution;
    ElementSight sight = enclosed_sight(enclosed, i, &resolution);
    if (sight == SIGHT_UNSPECIFIED && !census.counts[sight] && !census.excused)
      excused = excused_elements(rule, value, &arena);
    if (sight == SIGHT_UNSPECIFIED && excused && excused[i]) {
      census.excused++;
      continue;
    }
    census.counts[sight]++;
    exact += sight == SIGHT_RESOLVED && resolution == 0;
    if (resolution == 0) continue;
    if (!resolutions) resolutions = ARENA_NEW(&arena, double, elements - i);
    resolutions[inexact++] = resolution;
  }
  // Of two middle elements this takes the worse, so that a pass vouches for more than half.
  int64_t middle = (exact + inexact) / 2 - exact;
  if (inexact && middle >= 0) census.median = kth_smallest(resolutions, inexact, middle);
  return census;
}

static Census census_of(const ResolutionRule *rule, ValueId value) {
  TensorType type = reference_type(rule->reference, value);
  const Enclosed *enclosed = tensor_type_elements(&type) <= MOST_EXPLAINED_ELEMENTS
                                 ? reference_enclose(rule->reference, value, &(Error){0})
                                 : NULL;
  return enclosed ? take_census(rule, value, enclosed) : (Census){0};
}

// A few unspecified or overflowing elements spread through a sum to all of its results.
static bool passes_on_trouble(const ResolutionRule *rule, const Census *operand,
                              const Census *result) {
  return operand->median > rule->limit ||
         (operand->counts[SIGHT_UNSPECIFIED] && result->counts[SIGHT_UNSPECIFIED]) ||
         (operand->counts[SIGHT_NOT_FINITE] && result->counts[SIGHT_NOT_FINITE]);
}

static BlowupCause cause_of(const ResolutionRule *rule, ValueId value, const Census *census,
                            double before) {
  if (census->counts[SIGHT_UNSPECIFIED])
    return census->excused || !has_unspecified(rule, value) ? BLOWUP_LEFT_OPEN : BLOWUP_UNSPECIFIED;
  if (census->counts[SIGHT_NOT_FINITE]) return BLOWUP_NOT_FINITE;
  return before > 0 ? BLOWUP_ACCUMULATED : BLOWUP_OWN_ERROR;
}

static Blowup find_blowup(const ResolutionRule *rule, ValueId value, Census census) {
  for (;;) {
    ValueId source = NO_VALUE;
    Census at_source = {0};
    double before = 0;
    LIST_EACH (const Operand, operand, graph_producer(&rule->graph->main, value)->operands) {
      if (operand->value == NO_VALUE || source != NO_VALUE) continue;
      at_source = census_of(rule, operand->value);
      before = fmax(before, at_source.median);
      if (passes_on_trouble(rule, &at_source, &census)) source = operand->value;
    }
    if (source == NO_VALUE)
      return (Blowup){value, cause_of(rule, value, &census, before), before, census.median};
    value = source;
    census = at_source;
  }
}

Resolution resolution_measure(const ResolutionRule *rule, ValueId value, const Enclosed *enclosed) {
  Census census = take_census(rule, value, enclosed);
  Resolution resolution = {census.median, .resolved = census.counts[SIGHT_RESOLVED],
                           .excused = census.excused};
  resolution.measured = tensor_type_elements(enclosed_type(enclosed)) - census.excused;
  for (int sight = SIGHT_BLIND; sight <= SIGHT_UNSPECIFIED; sight++)
    resolution.blind += census.counts[sight];
  if (census.median > rule->limit) resolution.blowup = find_blowup(rule, value, census);
  return resolution;
}

static void take_worse_median(Resolution *worst, const Resolution *other) {
  if (other->median <= worst->median) return;
  worst->median = other->median;
  worst->blowup = other->blowup;
}

void resolution_combine(Resolution *all, const Resolution *one) {
  all->blind += one->blind;
  all->measured += one->measured;
  all->resolved += one->resolved;
  all->excused += one->excused;
  take_worse_median(all, one);
}

void resolution_take_pieces(const Graph *graph, const Resolution *pieces, const ValueList *values,
                            Resolution *outputs) {
  SCOPED(Arena) arena = {0};
  int count = graph->main.values.count;
  Resolution *worst = arena_copy(&arena, pieces, count, sizeof *pieces);
  for (ValueId value = 0; value < count; value++)
    LIST_EACH (const Operand, operand, graph_producer(&graph->main, value)->operands)
      if (operand->value != NO_VALUE) take_worse_median(&worst[value], &worst[operand->value]);
  for (int i = 0; i < values->count; i++)
    if (worst[values->items[i]].median <= outputs[i].median) outputs[i] = worst[values->items[i]];
}

static const char *why_unspecified(GraphOp op) {
  switch (op) {
  case ANY_OF(INDEXING_OPS): return "its indices are out of range";
  case GRAPH_ATTENTION: return "its mask leaves a query no key";
  case GRAPH_POW: return "it raises an integer to a negative power";
  case GRAPH_SHL:
  case GRAPH_SHR: return "its shift counts are out of range";
  case GRAPH_CAST: return "it casts floats that do not fit the dtype";
  case GRAPH_BITCAST: return "it takes the bits of a NaN";
  case ANY_OF(DIVISION_OPS): return "it divides by zero, or the least integer by -1";
  default: return "it is not defined for these operands";
  }
}

static const char *sharper_inputs(const ResolutionRule *rule, GraphOp op) {
  if (rule->has_probes) return "No probe makes it sharper. A shorter row or a wider dtype";
  return graph_op_is(op, IS_FUSED)
             ? "A shorter row, a wider dtype or the inputs of `assay probe`"
             : "A wider dtype, or inputs whose sums are exact such as those of `assay probe`,";
}

static const char *diagnosis(const ResolutionRule *rule, const Blowup *blowup, GraphOp op,
                             bool takes_intermediates, Arena *arena) {
  PercentText width = percent_text(blowup->after);
  const char *after = isinf(blowup->after) ? "blind" : width.text;
  switch (blowup->cause) {
  case BLOWUP_OWN_ERROR:
    return arena_printf(arena, "its own rounding errors take it from exact to %s. %s would help",
                        after, sharper_inputs(rule, op));
  case BLOWUP_ACCUMULATED:
    return arena_printf(arena, "it takes the %s of its operands to %s. %s would help",
                        percent_text(blowup->before).text, after,
                        takes_intermediates
                            ? "Giving it and its operands with --got too, to restart from,"
                            : "Checking the graph in shorter parts");
  case BLOWUP_NOT_FINITE:
    return "it may or may not give an infinity or a NaN. Inputs further from an overflow, and from "
           "the edge of its domain, would help";
  case BLOWUP_UNSPECIFIED:
    return arena_printf(arena, "%s, so its result is unspecified. Other inputs would help",
                        why_unspecified(op));
  case BLOWUP_CUTS_DIFFER:
    return "its pieces are right, but the uncut run gives other values than they do. Either a long "
           "fusion is wrong, or the graph magnifies rounding. A shorter graph would tell";
  case BLOWUP_LEFT_OPEN: break;
  }
  return "the profile, or the width of its operands' bounds, leaves its result unspecified. A "
         "stricter profile or other inputs would help";
}

void resolution_explain(const ResolutionRule *rule, ValueId value, const Resolution *resolution,
                        bool takes_intermediates, Error *out) {
  SCOPED(Arena) arena = {0};
  const GraphBlock *main = &rule->graph->main;
  const Blowup *blowup = &resolution->blowup;
  const GraphNode *node = graph_producer(main, blowup->value);
  const char *name = main->values.items[value].name;
  const char *finding =
      isinf(resolution->median)
          ? arena_printf(&arena, "an error of any size in %s could have gone unseen", name)
          : arena_printf(&arena, "an error of %s in %s could have gone unseen, and a pass needs %s",
                         percent_text(resolution->median).text, name,
                         percent_text(rule->limit).text);
  error_set(out, ERROR_UNSUPPORTED, "%s. The bound blows up at %s = %s(...)%s: %s", finding,
            main->values.items[blowup->value].name, graph_op_info[node->op].name,
            node->pos.line ? arena_printf(&arena, " on line %d", node->pos.line) : "",
            diagnosis(rule, blowup, node->op, takes_intermediates, &arena));
  out->pos = node->pos;
}

PercentText percent_text(double share) {
  if (isinf(share)) return (PercentText){"inf"};
  if (share <= DBL_MIN) return (PercentText){"0%"};
  // Two significant digits. The slack keeps 10% from becoming 11% through its own rounding.
  double unit = pow(10, floor(log10(100 * share)) - 1);
  PercentText out;
  snprintf(out.text, sizeof out.text, "%g%%", ceil(100 * share / unit - 1e-9) * unit);
  return out;
}

bool resolution_parse(const char *text, double *out, Error *err) {
  char *end;
  double number = strtod(text, &end);
  bool is_number = end > text;
  end += strspn(end, " ");
  if (*end == '%') number /= 100, end++;
  // A limit of 0 stands for the default elsewhere. No enclosure of two values is this narrow.
  *out = fmax(number, DBL_MIN);
  return (is_number && !*end && number >= 0 && number <= 1) ||
         error_set(err, ERROR_INVALID, "'%s' is not a share from 0 to 100%%, such as 5%% or 0.05",
                   text);
}
