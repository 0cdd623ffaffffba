#include "oracle/patterns/avoid.h"

#include "engine/base/text.h"
#include "engine/graph/build.h"
#include "oracle/reference/interface/accept.h"
#include "oracle/reference/intervals/enclosure.h"
#include "oracle/reference/typing/typing.h"

typedef struct {
  const Graph *graph;
  const GraphBlock *block;
  Reference *reference;
} Scene;

// Whether `holds` is true of the value, or of any that it is computed from.
static bool any_upstream(const Scene *scene, ValueId value, const PatternTerm *term,
                         bool (*holds)(const Scene *, const PatternTerm *, ValueId)) {
  SCOPED(Arena) arena = {0};
  bool *feeds = ARENA_NEW(&arena, bool, value + 1), found = false;
  feeds[value] = true;
  for (; value >= 0 && !found; value--) {
    if (!feeds[value]) continue;
    found = holds(scene, term, value);
    LIST_EACH (const Operand, operand, graph_producer(scene->block, value)->operands)
      if (operand->value != NO_VALUE) feeds[operand->value] = true;
  }
  return found;
}

static bool is_data(const Scene *scene, const PatternTerm *term, ValueId value) {
  (void)term;
  return graph_producer(scene->block, value)->op == GRAPH_INPUT;
}

// The reference knows how to tell, for a profile that leaves an overflow unspecified.
static bool may_overflow(const Scene *scene, ValueId value) {
  const GraphNode *node = graph_producer(scene->block, value);
  Graph so_far = *scene->graph;
  so_far.main.nodes.count = (int)(node - scene->block->nodes.items) + 1;
  so_far.main.values.count = node->result + node->result_count;
  so_far.main.outputs.count = so_far.expects.count = 0;
  Profile profile = profile_strict();
  profile.unspecified[node->op][reference_type(scene->reference, value).dtype] = CONDITION_OVERFLOW;
  SCOPED(Reference) *reference = reference_accept(&so_far, &profile, &(Error){0});
  return !reference || reference_last_meets_convention(reference);
}

static bool has_unspecified(const Enclosed *enclosed) {
  for (int64_t i = 0; i < tensor_type_elements(enclosed_type(enclosed)); i++)
    if (enclosed_class(enclosed, i) == ELEMENT_UNSPECIFIED) return true;
  return false;
}

// At least the wanted ones. A value that is too large to enclose may hold anything.
static unsigned facts_of_value(const Scene *scene, ValueId value, unsigned wanted) {
  TensorType type = reference_type(scene->reference, value);
  int64_t elements = tensor_type_elements(&type);
  unsigned facts = (type.rank ? 0 : FACT_SCALAR) | (elements ? 0 : FACT_EMPTY) |
                   (elements == 1 ? FACT_SINGLE : 0);
  for (int axis = 0; axis < type.rank; axis++)
    if (reference_axis_is_symbolic(scene->reference, value, axis)) facts |= FACT_SYMBOLIC;
  const GraphNode *node = graph_producer(scene->block, value);
  if (node->op == GRAPH_INPUT && input_has_layout(node)) facts |= FACT_STRIDED;
  if (wanted & FACT_CONSTANT && !any_upstream(scene, value, NULL, is_data)) facts |= FACT_CONSTANT;
  if (wanted & CONDITION_OVERFLOW && may_overflow(scene, value)) facts |= CONDITION_OVERFLOW;
  if (!(wanted & (FACTS_OF_ELEMENTS | FACT_UNSPECIFIED))) return facts;
  const Enclosed *enclosed = reference_enclose(scene->reference, value, &(Error){0});
  if (wanted & FACT_UNSPECIFIED && (!enclosed || has_unspecified(enclosed)))
    facts |= FACT_UNSPECIFIED;
  return facts | (enclosed ? enclosed_conditions(enclosed) : FACTS_OF_ELEMENTS);
}

static bool has_facts(const PatternTerm *term, unsigned facts) {
  return (!term->facts[0] || term->facts[0] & facts) && (!term->facts[1] || term->facts[1] & facts);
}

static bool has_op_and_dtype(const PatternTerm *term, GraphOp op, DType dtype) {
  return (!(term->ops[0] | term->ops[1] | term->ops[2]) || term->ops[op / 64] >> op % 64 & 1) &&
         (!term->dtypes || term->dtypes >> dtype & 1);
}

// That of the last named operand that shares its dtype, or else of the result. A condition, a mask,
// an index, a scale or a literal that is compared with another has one of its own.
static DType literal_dtype(const Scene *scene, const GraphNode *node, int position) {
  LiteralKind kind = node->operands.items[position].literal.kind;
  ValueId like = node->result;
  for (int i = 0; i < node->operands.count; i++)
    if (node->operands.items[i].value != NO_VALUE && !typing_is_alone(node->op, i))
      like = node->operands.items[i].value;
  if (typing_is_alone(node->op, position) ||
      (like == node->result && graph_op_is(node->op, IS_COMPARISON)))
    return kind == LITERAL_BOOL ? DT_BOOL : kind == LITERAL_FLOAT ? DT_F32 : DT_I32;
  return reference_type(scene->reference, like).dtype;
}

// A literal is a scalar `const`.
static bool literal_matches(const PatternTerm *term, DType dtype, Literal literal) {
  return term->size == 1 && has_op_and_dtype(term, GRAPH_CONST, dtype) &&
         has_facts(term, FACT_CONSTANT | FACT_SCALAR | FACT_SINGLE |
                             conditions_of_literal(dtype, literal));
}

static bool value_matches(const Scene *scene, const PatternTerm *term, ValueId value);

static bool operand_matches(const Scene *scene, const PatternTerm *term, const GraphNode *node) {
  LIST_EACH (const Operand, operand, node->operands) {
    if (operand->value == NO_VALUE
            ? literal_matches(term,
                              literal_dtype(scene, node, (int)(operand - node->operands.items)),
                              operand->literal)
        : term->or_upstream ? any_upstream(scene, operand->value, term, value_matches)
                            : value_matches(scene, term, operand->value))
      return true;
  }
  return node->op == GRAPH_ATTENTION && literal_is_given(node->scale) &&
         literal_matches(term, DT_F64, node->scale);
}

static bool value_matches(const Scene *scene, const PatternTerm *term, ValueId value) {
  const GraphNode *node = graph_producer(scene->block, value);
  if (!has_op_and_dtype(term, node->op, reference_type(scene->reference, value).dtype))
    return false;
  for (const PatternTerm *inner = term + 1; inner < term + term->size; inner += inner->size)
    if (!operand_matches(scene, inner, node)) return false;
  return !term->facts[0] ||
         has_facts(term, facts_of_value(scene, value, term->facts[0] | term->facts[1]));
}

int patterns_match(const AvoidPatterns *patterns, const Graph *graph, Reference *reference,
                   int statement) {
  Scene scene = {graph, &graph->main, reference};
  for (int i = 0; i < patterns->count; i += patterns->terms[i].size)
    if (value_matches(&scene, &patterns->terms[i], graph->main.nodes.items[statement].result))
      return patterns->terms[i].owner;
  return NO_PATTERN;
}

int patterns_match_graph(const AvoidPatterns *patterns, const Graph *graph) {
  Profile profile = profile_strict();
  SCOPED(Reference) *reference =
      patterns->count ? reference_accept(graph, &profile, &(Error){0}) : NULL;
  int owner = NO_PATTERN;
  for (int i = 0; reference && owner == NO_PATTERN && i < graph->main.nodes.count; i++)
    owner = patterns_match(patterns, graph, reference, i);
  return owner;
}

static void describe(const Scene *scene, ValueId value, int depth, Text *text) {
  enum { DEEPEST = 4 };
  static const char *const families[] = {[KIND_BOOL] = "bool",
                                         [KIND_SIGNED] = "integers",
                                         [KIND_UNSIGNED] = "integers",
                                         [KIND_FLOAT] = "floats"};
  const GraphNode *node = graph_producer(scene->block, value);
  if (node->op != GRAPH_INPUT || depth == 0) text_printf(text, "%s:", graph_op_info[node->op].name);
  // Each storage dtype has code of its own, so its bugs say nothing of the rest of its family.
  DType dtype = reference_type(scene->reference, value).dtype;
  text_puts(text,
            dtype_is_storage(dtype) ? dtype_info[dtype].name : families[dtype_info[dtype].kind]);
  // A reduced input is plain unless the failure needs it not to be.
  unsigned unusual = node->operands.count ? 0 : facts_of_value(scene, value, FACTS_OF_ELEMENTS);
  unusual &= FACTS_OF_ELEMENTS & ~CONDITION_ZERO;
  if (unusual) text_printf(text, ":%s", condition_names[__builtin_ctz(unusual)]);
  if (depth == DEEPEST || !node->operands.count) return;
  LIST_EACH (const Operand, operand, node->operands) {
    text_puts(text, operand == node->operands.items ? "(" : ", ");
    if (operand->value == NO_VALUE)
      text_puts(text, "const");
    else
      describe(scene, operand->value, depth + 1, text);
  }
  text_puts(text, ")");
}

const char *pattern_describe(const Graph *graph, Reference *reference, Arena *arena) {
  Text text = {.arena = arena};
  const GraphBlock *block = &graph->main;
  describe(&(Scene){graph, block, reference}, block->nodes.items[block->nodes.count - 1].result, 0,
           &text);
  return text.chars;
}
