// Options from text, as the command line and the C API give them.
#include "engine/compiler/options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_THREADS = 256 };

const char *const math_names[] = {[MATH_STRICT] = "strict", [MATH_FAST] = "fast"};
static const char *const opt_names[] = {[OPT_NONE] = "none",
                                        [OPT_DEFAULT] = "default",
                                        [OPT_RANDOM] = "random",
                                        [OPT_SEARCH] = "search"};
const char *const decomposition_names[] = {DECOMPOSITIONS(SPELLING_BY_BIT)};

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

bool switch_parse(const char *text, bool *is_on, Error *err) {
  *is_on = strcmp(text, "on") == 0;
  return *is_on || strcmp(text, "off") == 0 ||
         error_set(err, ERROR_INVALID, "'%s' is neither on nor off", text);
}

static const char *decompositions_text(unsigned bits, Arena *arena) {
  const char *text = "";
  for (int bit = 0; bit < COUNT_OF(decomposition_names); bit++)
    if (bits >> bit & 1) text = arena_printf(arena, "%s,%s", text, decomposition_names[bit]);
  return bits ? text + 1 : "none";
}

typedef enum {
#define X(name, ...) OPTION_##name,
  COMPILE_OPTIONS(X)
#undef X
      OPTION_UNKNOWN
} Option;

static Option option_named(const char *name) {
  static const char *const names[] = {COMPILE_OPTIONS(SPELLING)};
  return find_name(names, OPTION_UNKNOWN, name, strlen(name));
}

bool compile_option_set(CompileOptions *options, const char *name, const char *text, Error *err) {
  uint64_t number;
  switch (option_named(name)) {
  case OPTION_MATH:
    options->math = find_name(math_names, COUNT_OF(math_names), text, strlen(text));
    return options->math <= MATH_FAST ||
           error_set(err, ERROR_INVALID, "'%s' is neither strict nor fast", text);
  case OPTION_SPEC:
    if (!number_parse(text, SPEC_OFF, SPEC_ROUND_TRIP, &number, err)) return false;
    options->spec = (SpecLevel)number;
    return true;
  case OPTION_OPT: // any other text is a list, which the compiler reads
    options->opt = find_name(opt_names, OPT_LIST, text, strlen(text));
    options->opt_list = options->opt == OPT_LIST ? text : NULL;
    return true;
  case OPTION_OPT_SEED: return number_parse(text, 0, UINT64_MAX, &options->opt_seed, err);
  case OPTION_FUEL:
    number = (uint64_t)UNLIMITED_FUEL;
    if (strcmp(text, "unlimited") != 0 && !number_parse(text, 0, INT64_MAX, &number, err))
      return false;
    options->fuel = (int64_t)number;
    return true;
  case OPTION_DISABLE_RULE: options->disabled_rules = *text ? text : NULL; return true;
  case OPTION_DECOMPOSE: return parse_decompositions(text, &options->decompose, err);
  case OPTION_TENSOR_CORES: return switch_parse(text, &options->tensor_cores, err);
  case OPTION_IMAGES: return switch_parse(text, &options->images, err);
  case OPTION_COMPILER_OPT:
    if (!switch_parse(text, &options->skips_compiler_opt, err)) return false;
    options->skips_compiler_opt = !options->skips_compiler_opt;
    return true;
  case OPTION_THREADS:
    if (!number_parse(text, 1, MAX_THREADS, &number, err)) return false;
    options->threads = (int)number;
    return true;
  case OPTION_UNKNOWN: break;
  }
#define X(name, spelling, ...) " " spelling
  return error_set(err, ERROR_INVALID, "the options are" COMPILE_OPTIONS(X));
#undef X
}

const char *compile_option_text(const CompileOptions *options, const char *name, Arena *arena) {
  switch (option_named(name)) {
  case OPTION_MATH: return math_names[options->math];
  case OPTION_SPEC: return arena_printf(arena, "%d", options->spec);
  case OPTION_OPT: return options->opt == OPT_LIST ? options->opt_list : opt_names[options->opt];
  case OPTION_OPT_SEED: return arena_printf(arena, "%" PRIu64, options->opt_seed);
  case OPTION_FUEL:
    return options->fuel < 0 ? "unlimited" : arena_printf(arena, "%" PRId64, options->fuel);
  case OPTION_DISABLE_RULE: return options->disabled_rules ? options->disabled_rules : "";
  case OPTION_DECOMPOSE: return decompositions_text(options->decompose, arena);
  case OPTION_TENSOR_CORES: return options->tensor_cores ? "on" : "off";
  case OPTION_IMAGES: return options->images ? "on" : "off";
  case OPTION_COMPILER_OPT: return options->skips_compiler_opt ? "off" : "on";
  case OPTION_THREADS: return arena_printf(arena, "%d", options->threads);
  case OPTION_UNKNOWN: break;
  }
  UNREACHABLE("there is no option '%s'", name);
}
