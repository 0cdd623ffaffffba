#include "engine/rules/pattern.h"

#include <string.h>

uint32_t pattern_letters(const Pattern *pattern) {
  uint32_t letters = pattern && pattern->kind == PATTERN_LETTER ? 1U << pattern->letter : 0;
  for (int i = 0; pattern && i < pattern->count; i++) letters |= pattern_letters(pattern->src[i]);
  return letters;
}

bool pattern_is_constant(const Pattern *pattern) {
  return pattern_letters(pattern) < 1U << CONSTANT_LETTERS;
}

Scalar pattern_value(const Pattern *pattern, DType dtype) {
  if (pattern->kind == PATTERN_MIN || pattern->kind == PATTERN_MAX)
    return scalar_identity(pattern->kind == PATTERN_MIN ? OP_MAX : OP_MIN, dtype);
  double number = pattern->kind == PATTERN_BITS ? dtype_bits(dtype) : pattern->number;
  return dtype_in(dtype, FLOATS) ? scalar_round(dtype, number)
                                 : scalar_wrap(dtype, (int64_t)number);
}

static Arena catalogue_arena;
static LIST(ParsedRule) catalogue;

// Before main, so that no compile has to lock, or to undo a half-built catalogue.
__attribute__((constructor(RULES_PARSED))) static void parse_all(void) {
  static const RuleTable *const tables[] = {
#define X(table) &table##_table,
      RULE_TABLES(X)
#undef X
  };
  for (int t = 0; t < COUNT_OF(tables); t++) {
    for (int i = 0; i < tables[t]->count; i++) {
      ParsedRule parsed;
      Error err;
      CHECK(rule_parse(&catalogue_arena, &tables[t]->rules[i], tables[t], &parsed, &err), "%s",
            err.message);
      LIST_PUSH(&catalogue_arena, &catalogue, parsed);
    }
  }
}

int rule_count(void) { return catalogue.count; }

const ParsedRule *rule_at(int index) { return &catalogue.items[index]; }

int rule_find(const char *name, size_t length) {
  for (int i = 0; i < catalogue.count; i++) {
    const char *own = catalogue.items[i].rule->name;
    if (strncmp(own, name, length) == 0 && !own[length]) return i;
  }
  return -1;
}
