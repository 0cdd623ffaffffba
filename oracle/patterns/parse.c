// Reads the text of a pattern.
#include <stdio.h>
#include <string.h>

#include "oracle/patterns/avoid.h"

_Static_assert(GRAPH_OP_COUNT <= 8 * sizeof((PatternTerm *)0)->ops,
               "PatternTerm.ops holds a bit an op");

static const char *const fact_names[] = {"constant",    "empty",   "scalar", "symbolic",
                                         "unspecified", "strided", "single"};

#define BLANKS " \t\r"

static bool take(const char **text, const char *token) {
  *text += strspn(*text, BLANKS);
  if (strncmp(*text, token, strlen(token)) != 0) return false;
  *text += strlen(token);
  return true;
}

static bool read_word(const char **text, PatternTerm *term, uint16_t *facts, Error *err) {
  char word[32];
  *text += strspn(*text, BLANKS);
  int length = (int)strcspn(*text, BLANKS "():|,");
  snprintf(word, sizeof word, "%.*s", length, *text);
  *text += length;
  unsigned fact = condition_named(word);
  for (int i = 0; i < COUNT_OF(fact_names); i++)
    if (!strcasecmp(word, fact_names[i])) fact = FACT_CONSTANT << i;
  *facts |= fact;
  term->dtypes |= dtypes_named(word);
  for (int op = 0; op < GRAPH_OP_COUNT; op++) {
    if (strcasecmp(word, graph_op_info[op].name) != 0) continue;
    term->ops[op / 64] |= UINT64_C(1) << op % 64;
    return true;
  }
  return fact || dtypes_named(word) || !strcmp(word, "_") ||
         error_set(err, ERROR_INVALID, "'%s' is not an op, a dtype, a fact or `_`", word);
}

static bool read_term(const char **text, AvoidPatterns *patterns, int owner, Error *err) {
  if (patterns->count == MAX_PATTERN_TERMS)
    return error_set(err, ERROR_INVALID, "the patterns have more than %d terms", MAX_PATTERN_TERMS);
  PatternTerm *term = &patterns->terms[patterns->count++];
  *term = (PatternTerm){.owner = (int16_t)owner, .or_upstream = take(text, "...")};
  do {
    uint16_t facts = 0;
    do {
      if (!read_word(text, term, &facts, err)) return false;
    } while (take(text, "|"));
    if (facts && term->facts[1])
      return error_set(err, ERROR_INVALID, "a term has at most two sets of facts");
    if (facts) term->facts[term->facts[0] != 0] = facts;
  } while (take(text, ":"));
  if (take(text, "(")) {
    do {
      if (!read_term(text, patterns, owner, err)) return false;
    } while (take(text, ","));
    if (!take(text, ")")) return error_set(err, ERROR_INVALID, "a `)` is missing");
  }
  term->size = (uint16_t)(patterns->terms + patterns->count - term);
  return true;
}

bool patterns_add(AvoidPatterns *patterns, const char *pattern, int owner, Error *err) {
  int before = patterns->count;
  const char *rest = pattern;
  if (read_term(&rest, patterns, owner, err)) {
    if (!rest[strspn(rest, BLANKS)]) return true;
    error_set(err, ERROR_INVALID, "unexpected '%.100s'", rest);
  }
  patterns->count = before;
  return error_prefix(err, "the pattern '%.200s'", pattern);
}
