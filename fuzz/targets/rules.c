// Expressions built from the patterns of rules, one inside another, in every dtype. Each firing
// must give a well-formed node with the same values, and rewriting must come to rest.
#include "engine/uop/print.h"
#include "engine/uop/spec.h"
#include "fuzz/targets/support/expression.h"
#include "fuzz/targets/support/features.h"

enum { POINTS = 48, MOST_FIRINGS = 20000 };

typedef struct {
  Attempt *attempt;
  Expression expression;
} Watch;

static void judge_firing(void *context, const Firing *firing) {
  Watch *watch = context;
  Attempt *attempt = watch->attempt;
  features_add_firing(firing);
  if (attempt->outcome.verdict == VERDICT_FAIL) return;
  const char *culprit = arena_printf(&attempt->arena, "rule %s", rule_at(firing->rule)->rule->name);
  const char *broken = spec_violation(firing->after);
  if (broken)
    failure_explain(attempt_fail(attempt, CHECK_SPEC, culprit),
                    "it must hold that %s, but not at %s", broken,
                    uop_text(&attempt->arena, firing->after, 4));
  else
    expression_compare(attempt, &watch->expression, firing->match->node, firing->after, POINTS,
                       culprit);
}

static void check(Attempt *attempt) {
  Watch watch = {.attempt = attempt};
  expression_read(&watch.expression, attempt->text, false);
  Rewriter rewriter = rewriter_new(&watch.expression.pool);
  rewriter.observer = &(RuleObserver){judge_firing, &watch};
  rewriter.fuel = MOST_FIRINGS;
  const UOp *root = watch.expression.root;
  rewrite(&rewriter, PHASE_LATE, rewrite(&rewriter, PHASE_ALGEBRA, root));
  if (rewriter.firings >= MOST_FIRINGS)
    failure_explain(attempt_fail(attempt, CHECK_HANG, "the rules do not come to rest"),
                    "%d rules fire on %s", MOST_FIRINGS, uop_text(&attempt->arena, root, 8));
  pool_free(&watch.expression.pool);
}

const FuzzTarget fuzz_target = {"rules", .check = check};
