// Reads and writes profile files, as docs/numerics.md describes them.
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "engine/base/text.h"
#include "engine/os/file.h"
#include "oracle/reference/numbers/encoding.h"
#include "oracle/reference/profile/condition.h"
#include "oracle/reference/profile/profile.h"

enum { FILE_VERSION = 1, MAX_FILE_BYTES = 1 << 16 };
#define SEPARATORS " \t\r,"

static const char *const freedom_names[] = {FREEDOMS(SPELLING_BY_BIT)};

static const char *const form_names[] = {FORMS(SPELLING_BY_BIT)};

const char *form_name(unsigned form) { return form_names[__builtin_ctz(form)]; }
const char *freedom_name(unsigned freedom) { return freedom_names[__builtin_ctz(freedom)]; }

static bool is_word(const char *word, const char *name) { return word && !strcasecmp(word, name); }

static bool is_op(const char *word, int op) { return is_word(word, graph_op_info[op].name); }
static bool is_freedom(const char *word, int bit) { return is_word(word, freedom_names[bit]); }
static bool is_form(const char *word, int bit) { return is_word(word, form_names[bit]); }
static bool is_dtype(const char *word, int dtype) {
  return is_word(word, dtype_info[dtype].name) || is_word(word, dtype_info[dtype].numpy_name);
}

// A list of plain names replaces the set; `+name` and `-name` change it. Where `all` is not NULL,
// it is what that word stands for.
static bool read_set(char **words, const char *what, bool (*names)(const char *, int), bool *set,
                     const bool *all, int size, Error *err) {
  const char *word = strtok_r(NULL, SEPARATORS, words);
  if (!word) return error_set(err, ERROR_INVALID, "no %s is listed; write `none` if so", what);
  if (*word != '+' && *word != '-') memset(set, false, size);
  for (; word; word = strtok_r(NULL, SEPARATORS, words)) {
    const char *name = word + (*word == '+' || *word == '-');
    bool known = is_word(name, "none");
    for (int i = 0; i < size; i++)
      if (is_word(name, "all") ? *word == '-' || !all || all[i] : names(name, i)) {
        set[i] = *word != '-';
        known = true;
      }
    if (!known) return error_set(err, ERROR_INVALID, "there is no %s called '%s'", what, name);
  }
  return true;
}

static bool read_bits(char **words, const char *what, bool (*names)(const char *, int),
                      unsigned *bits, int size, Error *err) {
  bool set[CHAR_BIT * sizeof *bits];
  for (int bit = 0; bit < size; bit++) set[bit] = *bits >> bit & 1;
  if (!read_set(words, what, names, set, NULL, size, err)) return false;
  *bits = 0;
  for (int bit = 0; bit < size; bit++) *bits |= (unsigned)set[bit] << bit;
  return true;
}

static bool read_forms(char **words, Profile *profile, Error *err) {
  unsigned all = (1U << COUNT_OF(form_names)) - 1, forms = all & ~profile->missing_forms;
  bool is_read = read_bits(words, "form", is_form, &forms, COUNT_OF(form_names), err);
  profile->missing_forms = all & ~forms;
  return is_read;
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
  for (int op = 0; op < GRAPH_OP_COUNT; op++)
    if (is_word(name, "all") ? graph_op_is(op, IS_MATH_FUNCTION)
                             : op_may_have_budget(op) && is_op(name, op)) {
      profile->budgets[op] = budget;
      known = true;
    }
  return known || error_set(err, ERROR_INVALID, "'%s' is not a math function with a budget", name);
}

// The ops, dtypes and conditions that a line names, in any order. No dtype stands for them all.
typedef struct {
  bool ops[GRAPH_OP_COUNT];
  unsigned dtypes, conditions;
} Selection;

static bool read_selection(char **words, bool (*is_eligible)(GraphOp op), Selection *out,
                           Error *err) {
  *out = (Selection){0};
  for (const char *word; (word = strtok_r(NULL, SEPARATORS, words));) {
    out->dtypes |= dtypes_named(word);
    out->conditions |= condition_named(word);
    bool known = dtypes_named(word) || condition_named(word);
    for (int op = 0; op < GRAPH_OP_COUNT; op++) {
      if (is_op(word, op) && !is_eligible(op))
        return error_set(err, ERROR_INVALID, "this line cannot be about %s", word);
      if (is_op(word, op) || (is_word(word, "all") && is_eligible(op))) out->ops[op] = known = true;
    }
    if (!known)
      return error_set(err, ERROR_INVALID, "there is no op, dtype or condition called '%s'", word);
  }
  return memchr(out->ops, true, sizeof out->ops) ||
         error_set(err, ERROR_INVALID, "no op is listed; write `all` if so");
}

static bool has_one_dtype(GraphOp op) { return op != GRAPH_CALL; }

static bool computes(GraphOp op) {
  return graph_op_is(op, IS_ELEMENTWISE | READS_ROWS | IS_FUSED) || op == GRAPH_CAST;
}

static bool read_lacks(char **words, Profile *profile, Error *err) {
  Selection line;
  if (!read_selection(words, has_one_dtype, &line, err)) return false;
  if (!line.dtypes || line.conditions)
    return error_set(err, ERROR_INVALID, "write `lacks OPS DTYPES`");
  for (int op = 0; op < GRAPH_OP_COUNT; op++)
    if (line.ops[op]) profile->lacks[op] |= line.dtypes;
  return true;
}

static bool read_unspecified(char **words, Profile *profile, Error *err) {
  Selection line;
  if (!read_selection(words, computes, &line, err)) return false;
  if (!line.conditions)
    return error_set(err, ERROR_INVALID, "write `unspecified CONDITIONS OPS [DTYPES]`");
  for (int op = 0; op < GRAPH_OP_COUNT; op++)
    for (int dtype = 0; line.ops[op] && dtype < DTYPE_COUNT; dtype++)
      if (!line.dtypes || line.dtypes >> dtype & 1)
        profile->unspecified[op][dtype] |= line.conditions;
  return true;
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

static bool read_elements(char **words, Profile *profile, Error *err) {
  const char *word = strtok_r(NULL, SEPARATORS, words);
  char *end = NULL;
  if (word) profile->most_elements = strtoll(word, &end, 10);
  return (word && !*end && profile->most_elements > 0) ||
         error_set(err, ERROR_INVALID, "`elements` takes a whole number above 0");
}

static bool read_setting(const char *key, char **words, const Profile *base, Profile *profile,
                         Error *err) {
  if (is_word(key, "dtypes"))
    return read_set(words, "dtype", is_dtype, profile->dtypes, base->dtypes, DTYPE_COUNT, err);
  if (is_word(key, "ops"))
    return read_set(words, "op", is_op, profile->ops, base->ops, GRAPH_OP_COUNT, err);
  if (is_word(key, "freedoms"))
    return read_bits(words, "freedom", is_freedom, &profile->freedoms, FREEDOM_COUNT, err);
  if (is_word(key, "forms")) return read_forms(words, profile, err);
  if (is_word(key, "traps")) {
    profile->division_traps = is_word(strtok_r(NULL, SEPARATORS, words), "division");
    return profile->division_traps || error_set(err, ERROR_INVALID, "write `traps division`");
  }
  if (is_word(key, "budget")) return read_budget(words, profile, err);
  if (is_word(key, "elements")) return read_elements(words, profile, err);
  if (is_word(key, "lacks")) return read_lacks(words, profile, err);
  if (is_word(key, "unspecified")) return read_unspecified(words, profile, err);
  if (!is_word(key, "math"))
    return error_set(err, ERROR_INVALID,
                     "'%s' is not one of math, freedoms, budget, dtypes, ops, forms, elements, "
                     "lacks, traps and unspecified",
                     key);
  const char *mode = strtok_r(NULL, SEPARATORS, words);
  if (!is_word(mode, "strict") && !is_word(mode, "fast"))
    return error_set(err, ERROR_INVALID, "write `math strict` or `math fast`");
  profile->freedoms = (is_word(mode, "fast") ? profile_fast() : profile_strict()).freedoms;
  return true;
}

static bool parse(char *text, const char *path, Profile base, Profile *out, Error *err) {
  Profile profile = base;
  if (strncmp(text, "\xEF\xBB\xBF", 3) == 0) text += 3;
  bool has_version = false;
  for (int number = 1; text; number++) {
    char *line = strsep(&text, "\n"), *words;
    line[strcspn(line, "#")] = '\0';
    const char *key = strtok_r(line, SEPARATORS, &words);
    if (!key) continue;
    bool ok = has_version ? read_setting(key, &words, &base, &profile, err)
                          : read_version(key, &words, err);
    const char *extra = ok ? strtok_r(NULL, SEPARATORS, &words) : NULL;
    if (extra) error_set(err, ERROR_INVALID, "unexpected '%s'", extra);
    if (!ok || extra) return error_prefix(err, "%s:%d", path, number);
    has_version = true;
  }
  if (!has_version) return error_set(err, ERROR_INVALID, "%s: the profile is empty", path);
  *out = profile;
  return true;
}

static bool parse_onto(Profile base, const char *text, const char *name, Profile *out, Error *err) {
  SCOPED(Arena) arena = {0};
  return parse(arena_printf(&arena, "%s", text), name, base, out, err);
}

bool profile_parse(const char *text, const char *name, Profile *out, Error *err) {
  return parse_onto(profile_strict(), text, name, out, err);
}

bool profile_of_port(const char *text, Profile *out, Error *err) {
  static const char first_version[] =
      "assay-profile 1\nforms none\ndtypes bool i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64\n"
      "ops input const arange var recip sqrt exp2 log2 sin trunc floor ceil round exp log cos "
      "tanh erf sigmoid div pow neg abs relu sign add sub mul maximum minimum mulacc cdiv cmod "
      "floordiv floormod shl shr and or xor not lt le gt ge eq ne where cast bitcast reshape "
      "permute expand flip pad shrink stack concat contiguous sum prod max min mean matmul "
      "softmax cumsum argmax argmin sort topk gather scatter_add conv2d maxpool2d avgpool2d "
      "assign call grad detach contiguous_backward rand uniform normal randint multinomial copy "
      "shard ";
  return profile_parse(first_version, "", out, err) &&
         (!*text || parse_onto(*out, text, "its profile", out, err));
}

// The text of a built-in profile, or NULL.
static const char *built_in_text(const char *name) {
  static const char *const profiles[][2] = {
      {"strict", "assay-profile 1"},
      {"fast", "assay-profile 1\nmath fast"},
      {"tf32", "assay-profile 1\nfreedoms +matmul-tf32"},
      {"a100", "assay-profile 1\nfreedoms +matmul-tf32 +tensor-cores"},
      {"h100", "assay-profile 1\nfreedoms +matmul-tf32 +tensor-cores +fp8-accumulator"}};
  for (int i = 0; i < COUNT_OF(profiles); i++)
    if (is_word(name, profiles[i][0])) return profiles[i][1];
  return NULL;
}

bool profile_is_built_in(const char *name) { return built_in_text(name); }

bool profile_load(const char *name, Profile *out, Error *err) {
  if (profile_is_built_in(name)) return profile_parse(built_in_text(name), name, out, err);
  SCOPED(FileContents) file = {0};
  if (!file_read_whole(name, MAX_FILE_BYTES, &file, err))
    return error_prefix(
        err, "the profile '%s' is not strict, fast, tf32, a100, h100 or a readable file", name);
  SCOPED(Arena) arena = {0};
  return memchr(file.bytes, '\0', file.length)
             ? error_set(err, ERROR_INVALID, "%s: a profile is a text file", name)
             : parse(arena_printf(&arena, "%.*s", (int)file.length, file.bytes), name,
                     profile_strict(), out, err);
}

static void write_dtypes(Text *text, unsigned dtypes) {
  for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
    if (dtypes >> dtype & 1) text_printf(text, " %s", dtype_info[dtype].name);
  text_puts(text, "\n");
}

// One line for each set of dtypes that some ops have. Clears `dtypes`.
static void write_selections(Text *text, const char *start, unsigned dtypes[GRAPH_OP_COUNT]) {
  for (int first = 0; first < GRAPH_OP_COUNT; first++) {
    unsigned shared = dtypes[first];
    if (!shared) continue;
    text_puts(text, start);
    for (int op = first; op < GRAPH_OP_COUNT; op++) {
      if (dtypes[op] != shared) continue;
      text_printf(text, " %s", graph_op_info[op].name);
      dtypes[op] = 0;
    }
    write_dtypes(text, shared);
  }
}

static void write_conventions(Text *text, const Profile *profile) {
  unsigned dtypes[GRAPH_OP_COUNT];
  for (int op = 0; op < GRAPH_OP_COUNT; op++) dtypes[op] = profile->lacks[op];
  write_selections(text, "lacks", dtypes);
  for (int bit = 0; bit < CONDITION_COUNT; bit++) {
    for (int op = 0; op < GRAPH_OP_COUNT; op++)
      for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        dtypes[op] |= (profile->unspecified[op][dtype] >> bit & 1) << dtype;
    write_selections(text, arena_printf(text->arena, "unspecified %s", condition_names[bit]),
                     dtypes);
  }
}

static ElementText amount_text(double amount) {
  return element_text(DT_F64, bits_of_double(amount));
}

const char *profile_text(const Profile *profile, Arena *arena) {
  Text text = {.arena = arena};
  text_printf(&text, "assay-profile %d\nfreedoms%s", FILE_VERSION,
              profile->freedoms ? "" : " none");
  for (int bit = 0; bit < COUNT_OF(freedom_names); bit++)
    if (profile->freedoms >> bit & 1) text_printf(&text, " %s", freedom_names[bit]);
  text_puts(&text, "\ndtypes all");
  for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
    if (!profile->dtypes[dtype]) text_printf(&text, " -%s", dtype_info[dtype].name);
  text_puts(&text, "\nops all");
  for (int op = 0; op < GRAPH_OP_COUNT; op++)
    if (!profile->ops[op]) text_printf(&text, " -%s", graph_op_info[op].name);
  text_puts(&text, "\n");
  for (int op = 0; op < GRAPH_OP_COUNT; op++) {
    Budget budget = profile->budgets[op];
    if (!graph_op_is(op, IS_MATH_FUNCTION) && budget.ulp == 0 && budget.absolute == 0) continue;
    text_printf(&text, "budget %s %s", graph_op_info[op].name, amount_text(budget.ulp).text);
    if (budget.absolute > 0) text_printf(&text, " %s", amount_text(budget.absolute).text);
    text_puts(&text, "\n");
  }
  if (profile->most_elements != MAX_ELEMENTS)
    text_printf(&text, "elements %lld\n", (long long)profile->most_elements);
  for (int bit = 0; bit < COUNT_OF(form_names); bit++)
    if (profile->missing_forms >> bit & 1) text_printf(&text, "forms -%s\n", form_names[bit]);
  if (profile->division_traps) text_puts(&text, "traps division\n");
  write_conventions(&text, profile);
  return text.chars;
}
