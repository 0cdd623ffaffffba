#include "engine/rules/rewrite.h"

#include <string.h>

// What is still to be matched. A failure further on comes back to try a commuting op's other order.
typedef struct Goal {
  const Pattern *pattern;
  const UOp *node;
  const struct Goal *next;
} Goal;

typedef struct {
  const ParsedRule *rule;
  Match *match;
  const UOp *result;
} MatchAttempt;

static Interval guard_range(const Match *match, const Pattern *pattern) {
  if (pattern->kind == PATTERN_LETTER) return match->bound[pattern->letter]->range;
  if (pattern->kind == PATTERN_NUMBER) return interval_point((int64_t)pattern->number);
  if (pattern->kind != PATTERN_OP)
    return interval_point(scalar_wide(match->dtype, pattern_value(pattern, match->dtype)));
  Interval a = guard_range(match, pattern->src[0]);
  if (pattern->op == OP_AND && pattern->is_bool && !a.lo) return (Interval){0, 1};
  return interval_apply_exact(pattern->op, a,
                              pattern->count > 1 ? guard_range(match, pattern->src[1]) : a);
}

static const UOp *instantiate(const Match *match, const Pattern *pattern) {
  if (pattern->kind == PATTERN_LETTER) return match->bound[pattern->letter];
  DType dtype = pattern_dtype(pattern, match->dtype);
  if (pattern->kind != PATTERN_OP)
    return uop_const(match->pool, dtype, pattern_value(pattern, dtype));
  const UOp *src[COUNT_OF(pattern->src)];
  Scalar values[COUNT_OF(pattern->src)] = {0};
  bool is_constant = true;
  for (int i = 0; i < pattern->count; i++) {
    src[i] = instantiate(match, pattern->src[i]);
    values[i] = src[i]->arg;
    is_constant &= uop_is_const(src[i]);
  }
  if (pattern->op == OP_LOG2 && dtype_in(dtype, WHOLES))
    return uop_int(match->pool, dtype, 63 - __builtin_clzll(scalar_to_bits(dtype, values[0]) | 1));
  // Folded here, so that `x + (a + b)` makes progress in any phase and with any rule switched off.
  if (is_constant)
    return uop_const(match->pool, dtype,
                     scalar_apply(pattern->op,
                                  pattern_dtype(pattern->src[pattern->count - 1], match->dtype),
                                  dtype, values));
  return uop_make(match->pool, pattern->op, dtype, 0, src, pattern->count);
}

static bool conclude(MatchAttempt *attempt) {
  const ParsedRule *rule = attempt->rule;
  const Match *match = attempt->match;
  if (rule->guard && !guard_range(match, rule->guard).lo) return false;
  attempt->result =
      rule->rule->build ? rule->rule->build(match) : instantiate(match, rule->replacement);
  return attempt->result && attempt->result != match->node;
}

static bool solve(MatchAttempt *attempt, const Goal *goal);

static bool solve_sources(MatchAttempt *attempt, const Goal *goal, bool swapped) {
  const Pattern *pattern = goal->pattern;
  Goal goals[COUNT_OF(pattern->src)];
  if (pattern->count < 1) return solve(attempt, goal->next);
  for (int i = 0; i < pattern->count; i++)
    goals[i] = (Goal){pattern->src[i], goal->node->src[i ^ swapped],
                      i + 1 < pattern->count ? &goals[i + 1] : goal->next};
  return solve(attempt, goals);
}

static bool solve_letter(MatchAttempt *attempt, const Goal *goal) {
  const UOp **bound = &attempt->match->bound[goal->pattern->letter];
  if (*bound) return *bound == goal->node && solve(attempt, goal->next);
  if (letter_binds_constant(goal->pattern->letter) && !uop_is_const(goal->node)) return false;
  *bound = goal->node;
  if (solve(attempt, goal->next)) return true;
  *bound = NULL;
  return false;
}

static bool solve_typed(MatchAttempt *attempt, const Goal *goal) {
  const Pattern *pattern = goal->pattern;
  const UOp *node = goal->node;
  if (pattern->kind == PATTERN_LETTER) return solve_letter(attempt, goal);
  if (pattern->kind != PATTERN_OP)
    return uop_is_const(node) && node->arg.u == pattern_value(pattern, node->dtype).u &&
           solve(attempt, goal->next);
  return solve_sources(attempt, goal, false) ||
         (op_is(node->op, COMMUTES) && solve_sources(attempt, goal, true));
}

static bool solve(MatchAttempt *attempt, const Goal *goal) {
  if (!goal) return conclude(attempt);
  const Pattern *pattern = goal->pattern;
  const UOp *node = goal->node;
  if (pattern->kind == PATTERN_OP && (node->op != pattern->op || node->count < pattern->count))
    return false;
  if (attempt->rule->rule->build) return solve_typed(attempt, goal);

  DType *dtype = &attempt->match->dtype;
  if (pattern->is_bool || *dtype != DT_VOID)
    return node->dtype == pattern_dtype(pattern, *dtype) && solve_typed(attempt, goal);
  if (!dtype_in(node->dtype, attempt->rule->dtypes)) return false;
  *dtype = node->dtype;
  if (solve_typed(attempt, goal)) return true;
  *dtype = DT_VOID;
  return false;
}

// The dtype by which rules are looked up: that of a comparison's operands, else the node's own.
static DType key_dtype(const UOp *node) {
  return op_is(node->op, COMPARES) ? uop_operand_dtype(node) : node->dtype;
}

const UOp *rule_apply(Rewriter *rewriter, const ParsedRule *rule, const UOp *node, Match *match) {
  *match = (Match){.rewriter = rewriter, .pool = rewriter->pool, .node = node, .dtype = DT_VOID};
  if (rule->rule->build) {
    match->dtype = key_dtype(node);
    if (!dtype_in(match->dtype, rule->dtypes)) return NULL;
  }
  MatchAttempt attempt = {rule, match, NULL};
  return solve(&attempt, &(Goal){rule->pattern, node, NULL}) ? attempt.result : NULL;
}

typedef struct {
  int rule;
  bool needs_twins;    // the first two sources are one node
  OpSet needs_sources; // ops that must be among the node's sources
} Candidate;

typedef LIST(Candidate) CandidateList;

static Arena index_arena;
static CandidateList candidates[PHASE_COUNT][OP_COUNT][UOP_DTYPE_COUNT];

static Candidate candidate_for(int index) {
  const Pattern *root = rule_at(index)->pattern;
  Candidate candidate = {.rule = index};
  for (int i = 0; i < root->count; i++) {
    const Pattern *source = root->src[i];
    if (source->kind == PATTERN_OP)
      candidate.needs_sources |= OP_BIT(source->op);
    else if (source->kind != PATTERN_LETTER || letter_binds_constant(source->letter))
      candidate.needs_sources |= OP_BIT(OP_CONST);
  }
  candidate.needs_twins = root->count == 2 && root->src[0]->kind == PATTERN_LETTER &&
                          root->src[1]->kind == PATTERN_LETTER &&
                          root->src[0]->letter == root->src[1]->letter;
  return candidate;
}

__attribute__((constructor(RULES_PARSED + 1))) static void index_rules(void) {
  for (int index = 0; index < rule_count(); index++) {
    const ParsedRule *rule = rule_at(index);
    const Pattern *root = rule->pattern;
    bool is_logic = root->is_bool && !op_is(root->op, COMPARES) && !rule->rule->build;
    for (int op = 0; op < OP_COUNT; op++) {
      if (root->kind == PATTERN_OP ? (int)root->op != op : !op_is(op, IS_ALU)) continue;
      for (int dtype = 0; dtype < UOP_DTYPE_COUNT; dtype++)
        if (dtype_in(dtype, is_logic ? BOOLS : rule->dtypes))
          LIST_PUSH(&index_arena, &candidates[rule->table->phase][op][dtype], candidate_for(index));
    }
  }
}

Rewriter rewriter_new(Pool *pool) {
  Rewriter rewriter = {
      .pool = pool, .fuel = -1, .disabled = ARENA_NEW(&pool->arena, bool, rule_count())};
  for (int phase = 0; phase < PHASE_COUNT; phase++) rewriter.done[phase].arena = &pool->arena;
  return rewriter;
}

bool rewriter_disable(Rewriter *rewriter, const char *names, Error *err) {
  for (size_t length; *(names += strspn(names, ", ")); names += length) {
    length = strcspn(names, ", ");
    int named = rule_find(names, length), found = 0;
    for (int index = 0; index < rule_count(); index++) {
      const char *table = rule_at(index)->table->name;
      if (index != named && (strncmp(table, names, length) != 0 || table[length])) continue;
      rewriter->disabled[index] = true;
      found++;
    }
    if (!found)
      return error_set(err, ERROR_INVALID, "there is no rule or table named '%.*s'", (int)length,
                       names);
  }
  return true;
}

static bool has_fuel(const Rewriter *rewriter) {
  return rewriter->fuel < 0 || rewriter->firings < rewriter->fuel;
}

static const UOp *fire_first_rule(Rewriter *rewriter, RulePhase phase, const UOp *node) {
  const CandidateList *list = &candidates[phase][node->op][key_dtype(node)];
  if (!list->count || node->lanes > 1) return NULL;
  OpSet sources = 0;
  for (int i = 0; i < node->count; i++) sources |= OP_BIT(node->src[i]->op);
  for (int i = 0; i < list->count && has_fuel(rewriter); i++) {
    const Candidate *candidate = &list->items[i];
    if (candidate->needs_sources & ~sources ||
        (candidate->needs_twins && node->src[0] != node->src[1]))
      continue;
    const ParsedRule *rule = rule_at(candidate->rule);
    if (rewriter->disabled[candidate->rule] ||
        (rule->table->needs_fast_math && !rewriter->fast_math))
      continue;
    Match match;
    const UOp *after = rule_apply(rewriter, rule, node, &match);
    if (!after || !has_fuel(rewriter)) continue; // a build function may have used up the fuel
    CHECK(after->dtype == node->dtype, "rule %s changed the dtype", rule->rule->name);
    Firing firing = {++rewriter->firings, candidate->rule, &match, after, rewriter->depth > 1};
    if (rewriter->observer) rewriter->observer->fired(rewriter->observer->context, &firing);
    return after;
  }
  return NULL;
}

typedef struct {
  const UOp *node;
  const UOp *becomes; // once its sources are done: the node whose result it shares
  int next_source;
} Pending;

// Far more than any chain of rules that ends.
enum { MOST_STEPS_AT_ONE_NODE = 10000 };

static const UOp *with_done_sources(Pool *pool, const NodeMap *done, const UOp *node) {
  const UOp *few[8], **src = node->count <= COUNT_OF(few)
                                 ? few
                                 : ARENA_NEW(&pool->scratch, const UOp *, node->count);
  for (int i = 0; i < node->count; i++) src[i] = node_map_get(done, node->src[i]);
  return uop_rebuild(pool, node, src);
}

const UOp *rewrite(Rewriter *rewriter, RulePhase phase, const UOp *root) {
  Pool *pool = rewriter->pool;
  NodeMap *done = &rewriter->done[phase];
  Pending usual[64];
  LIST(Pending) stack = {usual, 0, COUNT_OF(usual)};
  rewriter->depth++;
  int awaiting = 0; // entries that wait for what they became
  if (!node_map_get(done, root)) LIST_PUSH(&pool->scratch, &stack, (Pending){.node = root});
  while (stack.count) {
    Pending *top = &stack.items[stack.count - 1];
    const UOp *node = top->node, *next;
    if (top->becomes) {
      node_map_put(done, node, node_map_get(done, top->becomes));
      stack.count--, awaiting--;
      continue;
    }
    if (top->next_source < node->count) {
      next = node->src[top->next_source++];
    } else {
      next = with_done_sources(pool, done, node);
      if (next == node) next = fire_first_rule(rewriter, phase, node);
      if (!next) node_map_put(done, node, next = node);
      top->becomes = next;
      CHECK(++awaiting < MOST_STEPS_AT_ONE_NODE, "the rules go round in circles at %s",
            op_info[node->op].name);
    }
    if (!node_map_get(done, next)) LIST_PUSH(&pool->scratch, &stack, (Pending){.node = next});
  }
  rewriter->depth--;
  return node_map_get(done, root);
}
