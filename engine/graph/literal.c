#include "engine/graph/literal.h"

#include <fenv.h>
#include <float.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "engine/graph/float_format.h"

_Static_assert(LDBL_MANT_DIG >= 64, "a literal must hold every 64-bit integer");

// The program around this library may have set a locale with a decimal comma. The C locale is a
// static object in glibc, so this neither allocates nor fails.
static locale_t enter_c_locale(void) { return uselocale(newlocale(LC_ALL_MASK, "C", NULL)); }
static void leave_c_locale(locale_t outer) { freelocale(uselocale(outer)); }

static long double read_rounded(const char *text, int direction, char **end) {
  int outer = fegetround();
  fesetround(direction);
  long double value = strtold(text, end);
  fesetround(outer);
  return value;
}

static bool parse_magnitude(const char *text, Literal *out) {
  enum { DIGITS_THAT_FIT = 19 };
  size_t digits = strspn(text, "0123456789");
  if (digits && digits <= DIGITS_THAT_FIT && !text[digits]) {
    *out = literal_integer(strtoull(text, NULL, 10));
    return true;
  }
  if (!digits && *text != '.') return false;
  char *end;
  locale_t outer = enter_c_locale();
  long double below = read_rounded(text, FE_DOWNWARD, &end);
  long double above = read_rounded(text, FE_UPWARD, &end);
  leave_c_locale(outer);
  bool hexadecimal = strncasecmp(text, "0x", 2) == 0;
  out->kind = strpbrk(text, hexadecimal ? ".pP" : ".eE") ? LITERAL_FLOAT : LITERAL_INTEGER;
  out->inexact = below != above;
  bool below_is_even = out->inexact && fmodl(below, 2 * (above - below)) == 0;
  out->value = below_is_even ? above : below;
  return !*end;
}

bool literal_parse(const char *text, Literal *out) {
  if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0) {
    *out = literal_bool(strcasecmp(text, "true") == 0);
    return true;
  }
  bool negative = *text == '-';
  if (negative || *text == '+') text++;
  if (strcasecmp(text, "nan") == 0) {
    *out = literal_float(NAN);
    return true;
  }
  if (strcasecmp(text, "inf") == 0 || strcasecmp(text, "infinity") == 0)
    *out = literal_float(INFINITY);
  else if (!parse_magnitude(text, out))
    return false;
  if (negative) out->value = -out->value;
  return true;
}

bool literal_equal(Literal a, Literal b) {
  if (a.kind != b.kind || a.inexact != b.inexact) return false;
  if (isnan(a.value) || isnan(b.value)) return isnan(a.value) && isnan(b.value);
  return a.value == b.value && !signbit(a.value) == !signbit(b.value);
}

typedef struct {
  char text[64];
} FloatText;

// Always with a point or an exponent, so that it reads back as a float.
static FloatText decimal_text(long double value, int digits) {
  FloatText out;
  int length = snprintf(out.text, sizeof out.text, "%.*Lg", digits, value);
  if (!strpbrk(out.text, ".en")) snprintf(out.text + length, sizeof out.text - length, ".0");
  return out;
}

static bool reads_back(const char *text, Literal literal) {
  Literal read;
  return literal_parse(text, &read) && literal_equal(read, literal);
}

static FloatText float_text(Literal literal) {
  FloatText out = decimal_text(literal.value, LDBL_DIG);
  if (reads_back(out.text, literal)) return out;
  if (literal.inexact) {
    out = decimal_text(literal.value, LDBL_DECIMAL_DIG);
    if (reads_back(out.text, literal)) return out;
  }
  if (!literal.inexact && (double)literal.value == literal.value) {
    snprintf(out.text, sizeof out.text, "%a", (double)literal.value);
    return out;
  }
  snprintf(out.text, sizeof out.text, "%La", literal.value);
  if (literal.inexact) { // one more digit, beyond the last bit, makes it inexact again
    char *exponent = strchr(out.text, 'p');
    memmove(exponent + 1, exponent, strlen(exponent) + 1);
    *exponent = '1';
  }
  return out;
}

static void print_integer(Literal literal, FILE *out) {
  char digits[LDBL_MAX_10_EXP + 8];
  int length = snprintf(digits, sizeof digits, "%.0Lf", literal.value);
  // Only numbers past 2^64 are inexact. Those that we hold are even, so the next one is not held.
  if (literal.inexact) digits[length - 1]++;
  fputs(digits, out);
}

void literal_print(Literal literal, FILE *out) {
  locale_t outer = enter_c_locale();
  switch (literal.kind) {
  case LITERAL_BOOL: fputs(literal.value != 0 ? "true" : "false", out); break;
  case LITERAL_INTEGER: print_integer(literal, out); break;
  case LITERAL_FLOAT: fputs(isnan(literal.value) ? "nan" : float_text(literal).text, out); break;
  }
  leave_c_locale(outer);
}

// Text that names an f32 also names the f16 or bf16 that is equal to it.
static void print_float_element(double value, bool is_double, FILE *out) {
  locale_t outer = enter_c_locale();
  FloatText text = {"nan"};
  for (int digits = is_double ? DBL_DIG : FLT_DIG; !isnan(value); digits++) {
    text = decimal_text(value, digits);
    if ((is_double ? strtod(text.text, NULL) : strtof(text.text, NULL)) == value) break;
  }
  // Spelt as the literal that it reads back as, so that printing a second time changes nothing.
  text = decimal_text(strtold(text.text, NULL), LDBL_DIG);
  leave_c_locale(outer);
  fputs(text.text, out);
}

void literal_print_element(const Tensor *tensor, int64_t index, FILE *out) {
  const DTypeInfo *info = &dtype_info[tensor->type.dtype];
  int width = info->storage_bits ? info->storage_bits : 8 * info->bytes;
  uint64_t bits = tensor_bits(tensor, index), sign = UINT64_C(1) << (width - 1);
  switch (info->kind) {
  case KIND_BOOL: fputs(bits ? "true" : "false", out); break;
  case KIND_SIGNED: fprintf(out, "%" PRId64, (int64_t)((bits ^ sign) - sign)); break;
  case KIND_UNSIGNED: fprintf(out, "%" PRIu64, bits); break;
  case KIND_FLOAT:
    print_float_element(float_decode(tensor->type.dtype, bits), info->bytes == 8, out);
    break;
  }
}
