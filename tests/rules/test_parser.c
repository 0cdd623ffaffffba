// The rule language: how text is grouped, and what is refused and why.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "engine/rules/pattern.h"

static bool parse(Arena *arena, const char *text, DTypeSet dtypes, ParsedRule *out, Error *err) {
  Rule *rule = ARENA_NEW(arena, Rule, 1);
  RuleTable *table = ARENA_NEW(arena, RuleTable, 1);
  *rule = (Rule){.name = "mine", .text = text};
  table->dtypes = dtypes;
  return rule_parse(arena, rule, table, out, err);
}

static bool are_alike(const Pattern *a, const Pattern *b) {
  bool alike = a->kind == b->kind && a->op == b->op && a->letter == b->letter &&
               a->number == b->number && a->count == b->count;
  for (int i = 0; alike && i < a->count; i++) alike = are_alike(a->src[i], b->src[i]);
  return alike;
}

static void operators_bind_as_in_c(void **state) {
  (void)state;
  static const char *const pairs[] = {
      "x + y * z -> add(x, mul(y, z))",
      "x - y - z -> sub(sub(x, y), z)",
      "x << y + z -> shl(x, add(y, z))",
      "x | y ^ z & w -> or(x, xor(y, and(z, w)))",
      "-x % ~y -> mod(neg(x), not(y))",
      "x > y -> y < x",
      "x >= y -> y <= x",
      "x < y || y == z && z != x -> or(lt(x, y), and(eq(y, z), ne(z, x)))",
      "\tx-1->sub(x,1)\r\n",
  };
  Arena arena = {0};
  for (int i = 0; i < COUNT_OF(pairs); i++) {
    ParsedRule rule;
    assert_true(parse(&arena, pairs[i], INTEGERS, &rule, &(Error){0}));
    if (!are_alike(rule.pattern, rule.replacement)) fail_msg("%s", pairs[i]);
  }
  arena_free(&arena);
}

static void mistakes_are_named(void **state) {
  (void)state;
  static const struct {
    const char *text;
    DTypeSet dtypes;
    const char *cause;
  } mistakes[] = {
      {"", INTEGERS, "expected a letter, a number or an op at column 1"},
      {"x + -> x", INTEGERS, "expected a letter, a number or an op at column 5"},
      {"(x + 0 -> x", INTEGERS, "expected ')' at column 8"},
      {"maximum(x, x) -> x", INTEGERS, "an op at column 1"},
      {"x + 0 -> x when x < 1", INTEGERS, "expected an operator or the end at column 12"},
      {"x + 0", INTEGERS, "needs either '-> replacement' or a build function"},
      {"x + 0 -> y", INTEGERS, "does not bind y"},
      {"x + 0 -> x if a < 1", INTEGERS, "does not bind a"},
      {"max(x) -> x", INTEGERS, "max takes 2 operands, not 1"},
      {"x % y -> x", FLOATS, "mod does not take f16"},
      {"x + p -> x", INTEGERS, "add does not take bool"},
      {"where(x, y, y) -> y", INTEGERS, "operand 1 of where is i8, not bool"},
      {"x < y -> x", INTEGERS, "the pattern is bool, but the replacement is i8"},
      {"x * 0.5 -> x", INTEGERS, "0.5 is not a value of i8"},
      {"x + 9007199254740993 -> x", INTEGERS, "a number that a double holds exactly"},
      {"cast(x) -> x", INTEGERS, "cast needs a build function"},
      {"x + 0 -> log2(x)", INTEGERS, "log2 does not take i8"},
      {"p & q -> 0 < 1", INTEGERS, "gives numbers no dtype"},
      {"abs(x) -> x if 0 <= x", FLOATS, "only a rule for whole numbers can have a guard"},
      {"abs(x) -> x if x", INTEGERS, "a number where a condition belongs"},
      {"abs(x) -> x if ~(x < 0)", INTEGERS, "a guard cannot use not"},
      {"abs(x) -> x if 0 < 1 << x", INTEGERS, "a guard cannot use shl"},
  };
  Arena arena = {0};
  Error err;
  for (int i = 0; i < COUNT_OF(mistakes); i++) {
    if (parse(&arena, mistakes[i].text, mistakes[i].dtypes, &(ParsedRule){0}, &err))
      fail_msg("accepted: %s", mistakes[i].text);
    if (err.kind != ERROR_INVALID || !strstr(err.message, mistakes[i].cause))
      fail_msg("%s: %s", mistakes[i].text, err.message);
  }
  enum { DEEP = 1000000 };
  assert_false(parse(&arena, memset(arena_alloc(&arena, DEEP + 1, 1), '(', DEEP), INTEGERS,
                     &(ParsedRule){0}, &err));
  assert_string_equal(err.message, "rule mine: it is longer than 1000 characters");
  arena_free(&arena);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(operators_bind_as_in_c),
                                     cmocka_unit_test(mistakes_are_named)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
