// The parsed form of a rule's text.
#pragma once

#include "engine/rules/rule.h"

typedef enum {
  PATTERN_OP,
  PATTERN_LETTER,
  PATTERN_NUMBER,
  PATTERN_MIN,
  PATTERN_MAX,
  PATTERN_BITS,
} PatternKind;

typedef struct Pattern Pattern;

struct Pattern {
  PatternKind kind;
  bool is_bool; // rather than of the rule's dtype
  Op op;
  int letter; // 0 for `a`
  double number;
  int count;
  const Pattern *src[4];
};

typedef struct {
  const Rule *rule;
  const RuleTable *table;
  DTypeSet dtypes;
  const Pattern *pattern, *replacement, *guard; // the last two may be NULL
} ParsedRule;

enum { CONSTANT_LETTERS = 'e' - 'a' + 1, LONGEST_RULE = 1000 };

static inline bool letter_binds_constant(int letter) { return letter < CONSTANT_LETTERS; }
static inline bool letter_binds_bool(int letter) {
  return letter == 'p' - 'a' || letter == 'q' - 'a';
}

static inline DType pattern_dtype(const Pattern *pattern, DType of_rule) {
  return pattern->is_bool ? DT_BOOL : of_rule;
}

uint32_t pattern_letters(const Pattern *pattern); // a bit each; none for NULL
bool pattern_is_constant(const Pattern *pattern);

// The value of a pattern that is neither an op nor a letter, in the given dtype.
Scalar pattern_value(const Pattern *pattern, DType dtype);

// Refuses a textual rule that is ill typed for any of its dtypes.
bool rule_parse(Arena *arena, const Rule *rule, const RuleTable *table, ParsedRule *out,
                Error *err);

// Every rule of every table, parsed before main by a constructor of this priority.
enum { RULES_PARSED = 200 };
int rule_count(void);
const ParsedRule *rule_at(int index);
int rule_find(const char *name, size_t length); // or -1
