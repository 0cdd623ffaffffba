// Options from text, as the command line and the C API give them.
#include "engine/compiler/options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_THREADS = 256 };

const char *const math_names[] = {[MATH_STRICT] = "strict", [MATH_FAST] = "fast"};
const char *const opt_names[] = {[OPT_NONE] = "none",
                                 [OPT_DEFAULT] = "default",
                                 [OPT_RANDOM] = "random",
                                 [OPT_SEARCH] = "search"};
const char *const decomposition_names[] = {
#define X(name, spelling, bit) [bit] = (spelling),
    DECOMPOSITIONS(X)
#undef X
};

bool number_parse(const char *text, uint64_t least, uint64_t most, uint64_t *out, Error *err) {
  char *end;
  errno = 0;
  *out = strtoull(text, &end, 10);
  if (isdigit((unsigned char)*text) && !*end && !errno && least <= *out && *out <= most)
    return true;
  return error_set(err, ERROR_INVALID, "'%s' is not a whole number from %" PRIu64 " to %" PRIu64,
                   text, least, most);
}

// The position of the name that is the first `length` bytes of `text`, or `count`.
static int find_name(const char *const *names, int count, const char *text, size_t length) {
  int i = 0;
  while (i < count && (strlen(names[i]) != length || memcmp(names[i], text, length) != 0)) i++;
  return i;
}

static bool parse_decompositions(const char *text, unsigned *bits, Error *err) {
  int count = COUNT_OF(decomposition_names);
  *bits = strcmp(text, "all") == 0 ? (1u << count) - 1 : 0;
  if (*bits || strcmp(text, "none") == 0) return true;
  do {
    size_t length = strcspn(text, ",");
    int bit = find_name(decomposition_names, count, text, length);
    if (bit == count)
      return error_set(err, ERROR_INVALID, "unknown decomposition '%.*s'", (int)length, text);
    *bits |= 1u << bit;
    text += length;
  } while (*text++);
  return true;
}

static bool parse_switch(const char *text, bool *is_on, Error *err) {
  *is_on = strcmp(text, "on") == 0;
  return *is_on || strcmp(text, "off") == 0 ||
         error_set(err, ERROR_INVALID, "'%s' is neither on nor off", text);
}

bool compile_option_set(CompileOptions *options, const char *name, const char *text, Error *err) {
  uint64_t number;
  if (strcmp(name, "decompose") == 0) return parse_decompositions(text, &options->decompose, err);
  if (strcmp(name, "opt-seed") == 0)
    return number_parse(text, 0, UINT64_MAX, &options->opt_seed, err);
  if (strcmp(name, "disable-rule") == 0) {
    options->disabled_rules = *text ? text : NULL;
  } else if (strcmp(name, "math") == 0) {
    options->math = find_name(math_names, COUNT_OF(math_names), text, strlen(text));
    if (options->math > MATH_FAST)
      return error_set(err, ERROR_INVALID, "'%s' is neither strict nor fast", text);
  } else if (strcmp(name, "opt") == 0) { // any other text is a list, which the compiler reads
    options->opt = find_name(opt_names, OPT_LIST, text, strlen(text));
    options->opt_list = options->opt == OPT_LIST ? text : NULL;
  } else if (strcmp(name, "spec") == 0) {
    if (!number_parse(text, SPEC_OFF, SPEC_ROUND_TRIP, &number, err)) return false;
    options->spec = (SpecLevel)number;
  } else if (strcmp(name, "fuel") == 0) {
    bool is_unlimited = strcmp(text, "unlimited") == 0;
    if (!is_unlimited && !number_parse(text, 0, INT64_MAX, &number, err)) return false;
    options->fuel = is_unlimited ? UNLIMITED_FUEL : (int64_t)number;
  } else if (strcmp(name, "threads") == 0) {
    if (!number_parse(text, 1, MAX_THREADS, &number, err)) return false;
    options->threads = (int)number;
  } else if (strcmp(name, "tensor-cores") == 0) {
    return parse_switch(text, &options->tensor_cores, err);
  } else if (strcmp(name, "images") == 0) {
    return parse_switch(text, &options->images, err);
  } else {
    return error_set(err, ERROR_INVALID,
                     "the options are math, spec, opt, opt-seed, fuel, disable-rule, decompose, "
                     "tensor-cores, images and threads");
  }
  return true;
}
