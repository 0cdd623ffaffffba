// Rules are named data. One text drives the matcher, the prover and the input generator:
//
//   pattern -> replacement if guard
//
// `a` to `e` bind constants, `p` and `q` bind bools, and other letters bind any node. All that is
// not a bool has one dtype, which the table must list. Ops are written as in C, or by name, as in
// max(x, y); `/` and `%` round down. The matcher tries both orders of a commuting op.
//
// A guard is arithmetic on unbounded integers, and holds only when value ranges prove it. MIN, MAX
// and BITS are those of the dtype. In a replacement, log2 of a whole constant is the position of
// its highest set bit.
//
// A rule with a `build` function has a pattern alone, whose dtypes may differ and whose ops may
// leave out trailing sources. The pattern "x" stands for every ALU op.
#pragma once

#include "engine/uop/uop.h"

typedef struct Rewriter Rewriter;

enum { LETTERS = 26 };

typedef struct {
  Rewriter *rewriter;
  Pool *pool;
  const UOp *node;
  DType dtype;
  const UOp *bound[LETTERS];
} Match;

static inline const UOp *match_get(const Match *match, char letter) {
  return match->bound[letter - 'a'];
}

// Returns the replacement, or NULL to decline.
typedef const UOp *RuleBuild(const Match *match);

typedef struct {
  const char *name, *text;
  RuleBuild *build;
  const char *file;
  int line;
  DTypeSet only; // narrows the table's dtypes, unless 0
} Rule;

#define RULE(rule_name, ...) \
  { .name = #rule_name, .file = __FILE__, .line = __LINE__, .text = __VA_ARGS__ }

typedef enum {
  PHASE_ALGEBRA, // toward a small canonical form
  PHASE_LATE,    // toward cheap instructions, which the algebra would undo
  PHASE_COUNT,
} RulePhase;

typedef struct {
  const char *name;
  const Rule *rules;
  int count;
  DTypeSet dtypes; // what it is true for
  RulePhase phase;
  bool needs_fast_math;
} RuleTable;

#define RULE_TABLE(table, ...)                                       \
  const RuleTable table##_table = {.name = #table,                   \
                                   .rules = table##_rules,           \
                                   .count = COUNT_OF(table##_rules), \
                                   .dtypes = __VA_ARGS__}

// In the order that they are tried.
#define RULE_TABLES(X) \
  X(fold)              \
  X(select)            \
  X(ring)              \
  X(division)          \
  X(bits) X(order) X(cast) X(float) X(fast) X(index) X(loop) X(fast_loop) X(memory) X(late)

#define X(table) extern const RuleTable table##_table;
RULE_TABLES(X)
#undef X
