// The built-in profiles, and profile files as docs/numerics.md describes them.
#include "oracle/reference/profile.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { FILE_VERSION = 1, MAX_FILE_BYTES = 1 << 16 };
#define SEPARATORS " \t\r,"

static const GraphOp math_ops[] = {GRAPH_EXP2, GRAPH_LOG2, GRAPH_SIN,  GRAPH_POW, GRAPH_EXP,
                                   GRAPH_LOG,  GRAPH_COS,  GRAPH_TANH, GRAPH_ERF, GRAPH_SIGMOID};

static const char *const freedom_names[] = {
#define X(name, spelling, bit) [bit] = (spelling),
    FREEDOMS(X)
#undef X
};

Profile profile_strict(void) {
  Profile profile = {.freedoms = FREEDOMS_STRICT};
  memset(profile.dtypes, true, sizeof profile.dtypes);
  memset(profile.ops, true, sizeof profile.ops);
  for (int i = 0; i < COUNT_OF(math_ops); i++) profile.budgets[math_ops[i]].ulp = 5;
  return profile;
}

Profile profile_fast(void) {
  Profile profile = profile_strict();
  profile.freedoms |= FREEDOM_REASSOCIATE | FREEDOM_RECIPROCAL | FREEDOM_WIDE_INTERMEDIATES |
                      FREEDOM_FLUSH_SUBNORMALS | FREEDOM_ANY_ZERO_SIGN | FREEDOM_FINITE_ONLY;
  return profile;
}

bool profile_equal(const Profile *a, const Profile *b) {
  for (int op = 0; op < GRAPH_OP_COUNT; op++)
    if (a->budgets[op].ulp != b->budgets[op].ulp ||
        a->budgets[op].absolute != b->budgets[op].absolute)
      return false;
  return a->freedoms == b->freedoms && memcmp(a->dtypes, b->dtypes, sizeof a->dtypes) == 0 &&
         memcmp(a->ops, b->ops, sizeof a->ops) == 0;
}

static bool is_word(const char *word, const char *name) { return word && !strcasecmp(word, name); }

static bool is_op(const char *word, int op) { return is_word(word, graph_op_info[op].name); }
static bool is_freedom(const char *word, int bit) { return is_word(word, freedom_names[bit]); }
static bool is_dtype(const char *word, int dtype) {
  return is_word(word, dtype_info[dtype].name) || is_word(word, dtype_info[dtype].numpy_name);
}

// A list of plain names replaces the set; `+name` and `-name` change it.
static bool read_set(char **words, const char *what, bool (*names)(const char *, int), bool *set,
                     int size, Error *err) {
  const char *word = strtok_r(NULL, SEPARATORS, words);
  if (!word) return error_set(err, ERROR_INVALID, "no %s is listed; write `none` if so", what);
  if (*word != '+' && *word != '-') memset(set, false, size);
  for (; word; word = strtok_r(NULL, SEPARATORS, words)) {
    const char *name = word + (*word == '+' || *word == '-');
    bool known = is_word(name, "none");
    for (int i = 0; i < size; i++)
      if (is_word(name, "all") || names(name, i)) {
        set[i] = *word != '-';
        known = true;
      }
    if (!known) return error_set(err, ERROR_INVALID, "there is no %s called '%s'", what, name);
  }
  return true;
}

static bool read_freedoms(char **words, Profile *profile, Error *err) {
  bool set[COUNT_OF(freedom_names)];
  for (int bit = 0; bit < COUNT_OF(set); bit++) set[bit] = profile->freedoms >> bit & 1;
  if (!read_set(words, "freedom", is_freedom, set, COUNT_OF(set), err)) return false;
  profile->freedoms = 0;
  for (int bit = 0; bit < COUNT_OF(set); bit++) profile->freedoms |= (unsigned)set[bit] << bit;
  return true;
}

static bool read_amount(const char *word, double *out, Error *err) {
  char *end;
  *out = strtod(word, &end);
  return (!*end && isfinite(*out) && *out >= 0) ||
         error_set(err, ERROR_INVALID, "a budget is a finite number, at least 0, not '%s'", word);
}

static bool read_budget(char **words, Profile *profile, Error *err) {
  const char *name = strtok_r(NULL, SEPARATORS, words), *ulp = strtok_r(NULL, SEPARATORS, words);
  const char *absolute = strtok_r(NULL, SEPARATORS, words);
  if (!name || !ulp) return error_set(err, ERROR_INVALID, "write `budget OP ULP [ABSOLUTE]`");
  Budget budget = {0};
  if (!read_amount(ulp, &budget.ulp, err)) return false;
  if (absolute && !read_amount(absolute, &budget.absolute, err)) return false;
  bool known = false;
  for (int i = 0; i < COUNT_OF(math_ops); i++)
    if (is_word(name, "all") || is_op(name, math_ops[i])) {
      profile->budgets[math_ops[i]] = budget;
      known = true;
    }
  return known || error_set(err, ERROR_INVALID, "'%s' is not a math function with a budget", name);
}

static bool read_version(const char *key, char **words, Error *err) {
  const char *version = strtok_r(NULL, SEPARATORS, words);
  if (!is_word(key, "assay-profile") || !version)
    return error_set(err, ERROR_INVALID, "a profile starts with `assay-profile %d`", FILE_VERSION);
  char *end;
  return (strtol(version, &end, 10) == FILE_VERSION && !*end) ||
         error_set(err, ERROR_INVALID, "version %s is not known; this build reads version %d",
                   version, FILE_VERSION);
}

static bool read_setting(const char *key, char **words, Profile *profile, Error *err) {
  if (is_word(key, "dtypes"))
    return read_set(words, "dtype", is_dtype, profile->dtypes, DTYPE_COUNT, err);
  if (is_word(key, "ops")) return read_set(words, "op", is_op, profile->ops, GRAPH_OP_COUNT, err);
  if (is_word(key, "freedoms")) return read_freedoms(words, profile, err);
  if (is_word(key, "budget")) return read_budget(words, profile, err);
  if (!is_word(key, "math"))
    return error_set(err, ERROR_INVALID,
                     "'%s' is not one of math, freedoms, budget, dtypes and ops", key);
  const char *mode = strtok_r(NULL, SEPARATORS, words);
  if (!is_word(mode, "strict") && !is_word(mode, "fast"))
    return error_set(err, ERROR_INVALID, "write `math strict` or `math fast`");
  profile->freedoms = (is_word(mode, "fast") ? profile_fast() : profile_strict()).freedoms;
  return true;
}

static bool parse(char *text, const char *path, Profile *out, Error *err) {
  if (strncmp(text, "\xEF\xBB\xBF", 3) == 0) text += 3;
  Profile profile = profile_strict();
  bool has_version = false;
  for (int number = 1; text; number++) {
    char *line = strsep(&text, "\n"), *words;
    line[strcspn(line, "#")] = '\0';
    const char *key = strtok_r(line, SEPARATORS, &words);
    if (!key) continue;
    bool ok =
        has_version ? read_setting(key, &words, &profile, err) : read_version(key, &words, err);
    const char *extra = ok ? strtok_r(NULL, SEPARATORS, &words) : NULL;
    if (extra) error_set(err, ERROR_INVALID, "unexpected '%s'", extra);
    if (!ok || extra) return error_prefix(err, "%s:%d", path, number);
    has_version = true;
  }
  if (!has_version) return error_set(err, ERROR_INVALID, "%s: the profile is empty", path);
  *out = profile;
  return true;
}

bool profile_load(const char *name, Profile *out, Error *err) {
  if (strcmp(name, "strict") == 0 || strcmp(name, "fast") == 0) {
    *out = strcmp(name, "fast") == 0 ? profile_fast() : profile_strict();
    return true;
  }
  char text[MAX_FILE_BYTES + 1];
  FILE *file = fopen(name, "rb");
  size_t length = file ? fread(text, 1, sizeof text, file) : 0;
  int failure = !file || ferror(file) ? errno : 0;
  if (file) fclose(file);
  if (failure)
    return error_set(err, ERROR_INVALID,
                     "the profile '%s' is not strict, fast or a readable file: %s", name,
                     strerror(failure));
  if (length > MAX_FILE_BYTES || memchr(text, '\0', length))
    return error_set(err, ERROR_INVALID, "%s: a profile is a text file of at most %d bytes", name,
                     MAX_FILE_BYTES);
  text[length] = '\0';
  return parse(text, name, out, err);
}
