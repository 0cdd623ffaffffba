#include "oracle/proof/property.h"

#include <inttypes.h>

#include "engine/rules/rewrite.h"
#include "engine/uop/print.h"
#include "engine/uop/spec.h"
#include "oracle/proof/instances.h"
#include "oracle/proof/machine.h"

typedef struct {
  Arena *arena;
  const ParsedRule *rule;
  Pool pool;
  Rewriter rewriter;
  Values domains[UOP_DTYPE_COUNT]; // of inputs
  const UOp *before, *after;
  Machine machine; // with the leaves of `before`
  DType stored;    // the dtype of its buffers, or void
  int64_t firings, comparisons;
  const char *failure;
} Test;

// Fast math may round differently, so its floats are ones on which nothing rounds.
static Values input_domain(Test *test, DType dtype) {
  static const double exact[] = {-3, -1.5, 0.5, 1, 2};
  Arena *arena = test->arena;
  Values values = {0};
  if (dtype_in(dtype, FLOATS) && test->rule->table->needs_fast_math)
    for (int i = 0; i < COUNT_OF(exact); i++) LIST_PUSH(arena, &values, (Value){.f = exact[i]});
  else if (dtype_in(dtype, INTEGERS) && dtype_bytes(dtype) == 1)
    for (int i = 0; i < 256; i++) LIST_PUSH(arena, &values, value_of_bits(dtype, i));
  else
    values = value_edges(arena, dtype);
  return values;
}

static void find_leaves(Test *test, const UOp *node) {
  Machine *machine = &test->machine;
  if (node->op == OP_BUFFER) test->stored = node->dtype;
  if (node->op != OP_VAR && node->op != OP_INPUT) {
    for (int i = 0; i < node->count; i++) find_leaves(test, node->src[i]);
    return;
  }
  for (int i = 0; i < machine->leaf_count; i++)
    if (machine->leaves[i] == node) return;
  CHECK(machine->leaf_count < MOST_LEAVES, "a test has too many leaves");
  machine->leaves[machine->leaf_count++] = node;
}

// No two elements are equal, so that a load from the wrong place shows.
static Value evaluate(const Test *test, const UOp *node, SlotMemory *memory, Machine *machine) {
  for (int i = 0; test->stored != DT_VOID && i < MACHINE_BUFFERS * MACHINE_ELEMENTS; i++)
    memory->elements[i / MACHINE_ELEMENTS][i % MACHINE_ELEMENTS] =
        value_of_number(test->stored, 3 * i + 7);
  *machine = test->machine;
  machine->memory = memory;
  return machine_evaluate(machine, node);
}

static bool memories_agree(DType dtype, const SlotMemory *a, const SlotMemory *b) {
  for (int slot = 0; slot < MACHINE_BUFFERS; slot++)
    for (int i = 0; i < MACHINE_ELEMENTS; i++)
      if (!value_same(dtype, a->elements[slot][i], b->elements[slot][i])) return false;
  return true;
}

// A reduction, a maximum or a minimum may give either zero.
static bool values_agree(const UOp *node, Value before, Value after) {
  bool has_free_zero = node->op == OP_REDUCE || node->op == OP_MAX || node->op == OP_MIN;
  return value_same(node->dtype, before, after) ||
         (has_free_zero && dtype_in(node->dtype, FLOATS) && before.f == after.f);
}

static void fail(Test *test, const char *cause) {
  test->failure =
      arena_printf(test->arena, "%s becomes %s, which %s", uop_text(test->arena, test->before, 8),
                   uop_text(test->arena, test->after, 8), cause);
}

static void fail_on_values(Test *test, const char *cause) {
  const Machine *machine = &test->machine;
  for (int i = 0; i < machine->leaf_count; i++)
    cause = arena_printf(test->arena, "%s%s %s = %s", cause, i ? "," : " when",
                         uop_text(test->arena, machine->leaves[i], 0),
                         value_text(test->arena, machine->leaves[i]->dtype, machine->values[i]));
  fail(test, cause);
}

static void compare(Test *test) {
  SlotMemory memories[2];
  Machine first, second;
  DType dtype = test->before->dtype;
  Value before = evaluate(test, test->before, &memories[0], &first);
  // Not even the engine fixes which NaN a bitcast sees.
  if (first.strayed || first.effects.overflowed ||
      (first.effects.unspecified && test->before->op == OP_BITCAST))
    return;
  Value after = evaluate(test, test->after, &memories[1], &second);
  test->comparisons++;
  if (second.strayed || second.effects.overflowed)
    fail_on_values(test, second.strayed ? "goes out of bounds" : "overflows");
  else if (dtype == DT_VOID && test->stored != DT_VOID &&
           !memories_agree(test->stored, &memories[0], &memories[1]))
    fail_on_values(test, "stores something else");
  else if (dtype != DT_VOID && !values_agree(test->before, before, after))
    fail_on_values(test, arena_printf(test->arena, "gives %s and not %s",
                                      value_text(test->arena, dtype, after),
                                      value_text(test->arena, dtype, before)));
}

// Of a var with a wide range, the values near each end.
static void compare_from(Test *test, int position) {
  enum { NEAR_AN_END = 256 };
  if (position == test->machine.leaf_count) {
    compare(test);
    return;
  }
  const UOp *leaf = test->machine.leaves[position];
  Value *value = &test->machine.values[position];
  if (leaf->op == OP_INPUT) {
    const Values *domain = &test->domains[leaf->dtype];
    for (int i = 0; i < domain->count && !test->failure; i++) {
      *value = domain->items[i];
      compare_from(test, position + 1);
    }
    return;
  }
  Wide least = leaf->src[0]->arg.i, most = leaf->src[1]->arg.i;
  for (value->i = least; value->i <= most && !test->failure; value->i++) {
    if (value->i == least + NEAR_AN_END) value->i = wide_max(value->i, most - NEAR_AN_END);
    compare_from(test, position + 1);
  }
}

// The compiler casts to 32 bits only an index that fits them.
static bool is_well_formed(const UOp *node) {
  for (int i = 0; op_is(node->op, IS_ALU) && i < node->count; i++)
    if (node->src[i]->count && !is_well_formed(node->src[i])) return false;
  return !spec_violation(node) &&
         (node->op != OP_CAST || node->dtype != DT_INDEX32 ||
          interval_within(node->src[0]->range, interval_of_dtype(DT_INDEX32)));
}

static void empty_pool(void *context) {
  Test *test = context;
  pool_free(&test->pool);
  test->pool = (Pool){0};
  pool_init(&test->pool);
  test->rewriter = rewriter_new(&test->pool);
}

static void visit(void *context, const UOp *node) {
  Test *test = context;
  if (test->failure || !is_well_formed(node)) return;
  test->before = node;
  test->after = rule_apply(&test->rewriter, test->rule, node, &(Match){0});
  if (!test->after) return;
  test->firings++;
  if (test->after->dtype != node->dtype || spec_violation(test->after)) {
    fail(test, "is malformed");
    return;
  }
  test->machine.leaf_count = 0;
  test->stored = DT_VOID;
  find_leaves(test, node);
  compare_from(test, 0);
}

Proof property_test(Arena *arena, const ParsedRule *rule) {
  Test test = {.arena = arena, .rule = rule};
  empty_pool(&test);
  for (int dtype = 0; dtype < UOP_DTYPE_COUNT; dtype++)
    if (dtype_in(dtype, VALUES)) test.domains[dtype] = input_domain(&test, dtype);
  instances_offer(&(Instances){&test.pool, rule, visit, empty_pool, &test});
  pool_free(&test.pool);
  if (test.failure) return (Proof){PROOF_REFUTED, .detail = test.failure};
  if (!test.comparisons) return (Proof){PROOF_NOT_PROVED, .detail = "it fired in no test"};
  return (Proof){PROOF_TESTED,
                 .detail = arena_printf(arena, "%" PRId64 " firings, %" PRId64 " comparisons",
                                        test.firings, test.comparisons)};
}
