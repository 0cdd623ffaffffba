#include "engine/rules/pattern.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  Arena *arena;
  const char *at;
  bool failed;
} Parser;

// Longer spellings come before their prefixes. Comparisons bind as in C.
static const struct {
  const char *spelling;
  int precedence;
  Op op;
} infix[] = {
    {"||", 1, OP_OR},  {"&&", 2, OP_AND}, {"|", 3, OP_OR},   {"^", 4, OP_XOR},
    {"&", 5, OP_AND},  {"==", 6, OP_EQ},  {"!=", 6, OP_NE},  {"<<", 8, OP_SHL},
    {">>", 8, OP_SHR}, {"<=", 7, OP_LE},  {"<", 7, OP_LT},   {"+", 9, OP_ADD},
    {"-", 9, OP_SUB},  {"*", 10, OP_MUL}, {"/", 10, OP_DIV}, {"%", 10, OP_MOD},
};

static bool looking_at(Parser *p, const char *text) {
  p->at += strspn(p->at, " ");
  return strncmp(p->at, text, strlen(text)) == 0;
}

static bool take(Parser *p, const char *text) {
  if (!looking_at(p, text)) return false;
  p->at += strlen(text);
  return true;
}

static const Pattern *finish(Parser *p, Pattern pattern) {
  if (pattern.kind == PATTERN_OP && pattern.count)
    pattern.is_bool = op_is(pattern.op, COMPARES) || pattern.src[pattern.count - 1]->is_bool;
  return arena_copy(p->arena, &pattern, 1, sizeof pattern);
}

static const Pattern *parse_expression(Parser *p, int least_precedence);

static const Pattern *parse_word(Parser *p) {
  static const struct {
    const char *spelling;
    Pattern pattern;
  } words[] = {
      {"true", {.kind = PATTERN_NUMBER, .is_bool = true, .number = 1}},
      {"false", {.kind = PATTERN_NUMBER, .is_bool = true}},
      {"MIN", {.kind = PATTERN_MIN}},
      {"MAX", {.kind = PATTERN_MAX}},
      {"BITS", {.kind = PATTERN_BITS}},
  };
  for (int i = 0; i < COUNT_OF(words); i++)
    if (take(p, words[i].spelling)) return finish(p, words[i].pattern);
  const char *word = p->at;
  while (islower((unsigned char)*p->at) || isdigit((unsigned char)*p->at)) p->at++;
  if (p->at == word + 1)
    return finish(p, (Pattern){.kind = PATTERN_LETTER,
                               .is_bool = *word == 'p' || *word == 'q',
                               .letter = *word - 'a'});

  Pattern call = {.kind = PATTERN_OP, .op = op_find(word, p->at - word)};
  if ((int)call.op == OP_COUNT || !take(p, "(")) {
    p->failed = true;
    return finish(p, (Pattern){.kind = PATTERN_NUMBER});
  }
  do call.src[call.count++] = parse_expression(p, 0);
  while (call.count < COUNT_OF(call.src) && take(p, ","));
  p->failed |= !take(p, ")");
  return finish(p, call);
}

static const Pattern *parse_operand(Parser *p) {
  if (take(p, "(")) {
    const Pattern *inner = parse_expression(p, 0);
    p->failed |= !take(p, ")");
    return inner;
  }
  char *end;
  double number = strtod(p->at, &end);
  if (end > p->at) {
    p->at = end;
    return finish(p, (Pattern){.kind = PATTERN_NUMBER, .number = number});
  }
  Op prefix = take(p, "-") ? OP_NEG : take(p, "~") ? OP_NOT : OP_CONST;
  if (prefix == OP_CONST) return parse_word(p);
  return finish(p,
                (Pattern){.kind = PATTERN_OP, .op = prefix, .count = 1, .src = {parse_operand(p)}});
}

static const Pattern *parse_expression(Parser *p, int least_precedence) {
  const Pattern *left = parse_operand(p);
  while (!p->failed && !looking_at(p, "->")) {
    int i = 0;
    while (i < COUNT_OF(infix) && !looking_at(p, infix[i].spelling)) i++;
    if (i == COUNT_OF(infix) || infix[i].precedence < least_precedence) break;
    take(p, infix[i].spelling);
    const Pattern *right = parse_expression(p, infix[i].precedence + 1);
    left = finish(
        p, (Pattern){.kind = PATTERN_OP, .op = infix[i].op, .count = 2, .src = {left, right}});
  }
  return left;
}

static uint32_t letters_of(const Pattern *pattern) {
  uint32_t letters = pattern && pattern->kind == PATTERN_LETTER ? 1U << pattern->letter : 0;
  for (int i = 0; pattern && i < pattern->count; i++) letters |= letters_of(pattern->src[i]);
  return letters;
}

bool rule_parse(Arena *arena, const Rule *rule, const RuleTable *table, ParsedRule *out,
                Error *err) {
  Parser p = {arena, rule->text, false};
  *out = (ParsedRule){.rule = rule,
                      .table = table,
                      .dtypes = rule->only ? rule->only & table->dtypes : table->dtypes};
  out->pattern = parse_expression(&p, 0);
  if (take(&p, "->")) out->replacement = parse_expression(&p, 0);
  if (take(&p, "if ")) out->guard = parse_expression(&p, 0);
  const char *cause =
      p.failed || *p.at                   ? "does not parse"
      : !out->replacement == !rule->build ? "needs either a replacement or a build function"
      : (letters_of(out->replacement) | letters_of(out->guard)) & ~letters_of(out->pattern)
          ? "uses a letter that it does not bind"
      : out->guard && out->dtypes & FLOATS ? "has a guard, but floats have no ranges"
                                           : NULL;
  return !cause ||
         error_set(err, ERROR_INVALID, "rule %s %s, near \"%s\"", rule->name, cause, p.at);
}

Scalar pattern_value(const Pattern *pattern, DType dtype) {
  if (pattern->kind == PATTERN_MIN || pattern->kind == PATTERN_MAX)
    return scalar_identity(pattern->kind == PATTERN_MIN ? OP_MAX : OP_MIN, dtype);
  double number = pattern->kind == PATTERN_BITS ? dtype_bits(dtype) : pattern->number;
  return dtype_in(dtype, FLOATS) ? (Scalar){.f = number} : scalar_wrap(dtype, (int64_t)number);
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
