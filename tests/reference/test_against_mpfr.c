// Enclosures and `ref` against MPFR: every f16 and bf16 operand of the unary ops, samples
// elsewhere.
#include <math.h>
#include <mpfr.h>

#include "oracle/reference/numbers/draw.h"
#include "tests/support/meaning.h"

enum { SAMPLES = 3000, BUDGET = 5, PRECISE_BITS = 96 };

typedef int Unary(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
typedef int Binary(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);

static int reciprocal(mpfr_ptr y, mpfr_srcptr x, mpfr_rnd_t how) {
  return mpfr_ui_div(y, 1, x, how);
}

// IEEE 754 gives minus infinity at minus zero, and MPFR's own function does not.
static int inverse_root(mpfr_ptr y, mpfr_srcptr x, mpfr_rnd_t how) {
  return mpfr_zero_p(x) ? reciprocal(y, x, how) : mpfr_rec_sqrt(y, x, how);
}

static int sigmoid(mpfr_ptr y, mpfr_srcptr x, mpfr_rnd_t how) {
  MPFR_DECL_INIT(t, 256);
  mpfr_neg(t, x, MPFR_RNDN);
  mpfr_exp(t, t, MPFR_RNDN);
  mpfr_add_ui(t, t, 1, MPFR_RNDN);
  return mpfr_ui_div(y, 1, t, how);
}

typedef struct {
  const char *name;
  Unary *unary;
  Binary *binary;
  double range[2]; // of a function that has a budget
  DType to;        // of a cast
} Function;

static const Function functions[] = {
    {"recip", .unary = reciprocal},
    {"sqrt", .unary = mpfr_sqrt},
    {"trunc", .unary = mpfr_rint_trunc},
    {"floor", .unary = mpfr_rint_floor},
    {"ceil", .unary = mpfr_rint_ceil},
    {"round", .unary = mpfr_rint_roundeven},
    {"neg", .unary = mpfr_neg},
    {"abs", .unary = mpfr_abs},
    {"cast", mpfr_set, .to = DT_F16},
    {"cast", mpfr_set, .to = DT_BF16},
    {"cast", mpfr_set, .to = DT_F32},
    {"cast", mpfr_set, .to = DT_F64},
    {"exp2", mpfr_exp2, .range = {0, INFINITY}},
    {"log2", mpfr_log2, .range = {-INFINITY, INFINITY}},
    {"exp", mpfr_exp, .range = {0, INFINITY}},
    {"log", mpfr_log, .range = {-INFINITY, INFINITY}},
    {"sin", mpfr_sin, .range = {-1, 1}},
    {"cos", mpfr_cos, .range = {-1, 1}},
    {"tanh", mpfr_tanh, .range = {-1, 1}},
    {"erf", mpfr_erf, .range = {-1, 1}},
    {"atan", mpfr_atan, .range = {-M_PI_2, M_PI_2}},
    {"expm1", mpfr_expm1, .range = {-1, INFINITY}},
    {"log1p", mpfr_log1p, .range = {-INFINITY, INFINITY}},
    {"tan", mpfr_tan, .range = {-INFINITY, INFINITY}},
    {"sinh", mpfr_sinh, .range = {-INFINITY, INFINITY}},
    {"cosh", mpfr_cosh, .range = {1, INFINITY}},
    {"asin", mpfr_asin, .range = {-M_PI_2, M_PI_2}},
    {"acos", mpfr_acos, .range = {0, M_PI}},
    {"asinh", mpfr_asinh, .range = {-INFINITY, INFINITY}},
    {"acosh", mpfr_acosh, .range = {0, INFINITY}},
    {"atanh", mpfr_atanh, .range = {-INFINITY, INFINITY}},
    {"erfc", mpfr_erfc, .range = {0, 2}},
    {"sigmoid", sigmoid, .range = {0, 1}},
    {"rsqrt", inverse_root, .range = {0, INFINITY}},
    {"add", .binary = mpfr_add},
    {"sub", .binary = mpfr_sub},
    {"mul", .binary = mpfr_mul},
    {"div", .binary = mpfr_div},
    {"fmod", .binary = mpfr_fmod},
    {"pow", .binary = mpfr_pow, .range = {-INFINITY, INFINITY}},
    {"atan2", .binary = mpfr_atan2, .range = {-M_PI, M_PI}},
};

// Rounded to odd, so that rounding it again is as good as rounding once.
static void compute(const Function *function, mpfr_ptr y, double a, double b) {
  MPFR_DECL_INIT(left, 53);
  MPFR_DECL_INIT(right, 53);
  mpfr_set_d(left, a, MPFR_RNDN);
  mpfr_set_d(right, b, MPFR_RNDN);
  int inexact = function->unary ? function->unary(y, left, MPFR_RNDZ)
                                : function->binary(y, left, right, MPFR_RNDZ);
  if (!inexact || mpfr_zero_p(y) || mpfr_min_prec(y) == PRECISE_BITS) return;
  if (mpfr_sgn(y) > 0)
    mpfr_nextabove(y);
  else
    mpfr_nextbelow(y);
}

static long last_place(DType dtype, mpfr_srcptr y) {
  const FloatFormat *format = &encoding_formats[dtype];
  long exponent = mpfr_zero_p(y) ? LONG_MIN : mpfr_get_exp(y) - 1;
  return (exponent > format->min_exponent ? exponent : format->min_exponent) + 1 -
         format->precision;
}

static uint64_t nearest_bits(DType dtype, mpfr_srcptr y) {
  MPFR_DECL_INIT(steps, PRECISE_BITS);
  long place = mpfr_number_p(y) ? last_place(dtype, y) : 0;
  mpfr_mul_2si(steps, y, -place, MPFR_RNDN);
  mpfr_rint(steps, steps, MPFR_RNDN);
  mpfr_mul_2si(steps, steps, place, MPFR_RNDN);
  double value = mpfr_get_d(steps, MPFR_RNDN);
  return encoding_encode(dtype,
                         fabs(value) > encoding_formats[dtype].largest ? value * INFINITY : value);
}

static double ulps_from(DType dtype, mpfr_srcptr y, double value) {
  MPFR_DECL_INIT(difference, PRECISE_BITS);
  mpfr_sub_d(difference, y, value, MPFR_RNDA);
  mpfr_mul_2si(difference, difference, -last_place(dtype, y), MPFR_RNDN);
  return fabs(mpfr_get_d(difference, MPFR_RNDA));
}

// Every neighbour within the budget and the range is admitted, and none that is clearly past
// either.
static bool budget_is_kept(const double *range, const Enclosed *enclosed, int64_t i, DType dtype,
                           mpfr_srcptr y, uint64_t nearest) {
  bool by_binade_edge = mpfr_min_prec(y) == 1 ||
                        fabs(frexp(mpfr_get_d(y, MPFR_RNDN), &(int){0})) > 1 - 1e-14 ||
                        fabs(frexp(mpfr_get_d(y, MPFR_RNDN), &(int){0})) == 0.5;
  for (int step = -3 * BUDGET; step <= 3 * BUDGET; step++) {
    uint64_t bits = (nearest + step) & mask_of(dtype);
    double value = encoding_decode(dtype, bits);
    if (!isfinite(value)) continue;
    double ulps = ulps_from(dtype, y, value);
    bool admitted = enclosed_admits(enclosed, i, bits);
    double excess = fmax(range[0] - value, value - range[1]);
    bool is_past = ulps > (by_binade_edge ? 2 : 1) * BUDGET + 0.05 ||
                   excess > 4 * encoding_formats[dtype].unit * (fabs(value) + excess);
    if (admitted ? is_past : ulps <= BUDGET && excess <= 0) return false;
  }
  return true;
}

// Half of the samples are any bits, and half are of everyday size.
static uint64_t sample(DType dtype, uint64_t seed, int64_t i) {
  static const double specials[] = {0.0, -0.0, 1, -1, INFINITY, -INFINITY, NAN, 2, -3, 0.5};
  uint64_t draw = draw_threefry(seed, i);
  if (i < 100) return encoding_encode(dtype, specials[seed ? i / 10 : i % 10]);
  if (i % 2) return draw & mask_of(dtype);
  return encoding_encode(dtype, encoding_nearest(dtype, (long double)(int64_t)draw * 0x1p-59L));
}

static Meaning apply_to(const Function *function, Tensor *operands) {
  char text[64];
  snprintf(text, sizeof text, "y = %s(a%s%s)", function->name,
           function->binary || function->to ? ", " : "",
           function->binary ? "b"
           : function->to   ? dtype_info[function->to].name
                            : "");
  Profile profile = profile_strict();
  Meaning meaning = {parse_valid(text), NULL};
  Error err;
  assert_true(graph_bind_input(meaning.graph, "a", &operands[0], &err));
  if (function->binary) assert_true(graph_bind_input(meaning.graph, "b", &operands[1], &err));
  meaning.reference = reference_new(meaning.graph, &profile);
  assert_true(reference_advance(meaning.reference, &err));
  return meaning;
}

static void check_function(const Function *function, DType dtype) {
  Arena arena = {0};
  bool exhaustive = function->unary && is_narrow_float(dtype);
  TensorType type = {dtype, 1, {exhaustive ? 1 << 16 : SAMPLES}};
  Tensor operands[] = {tensor_new(&arena, &type), tensor_new(&arena, &type)};
  for (int k = 0; k < 2; k++)
    for (int64_t i = 0; i < type.shape[0]; i++)
      tensor_set_bits(&operands[k], i, exhaustive ? (uint64_t)i : sample(dtype, k, i));
  Meaning meaning = apply_to(function, operands);
  const Enclosed *enclosed = meaning_enclose(meaning, "y");
  const Tensor *ref = meaning_evaluate(meaning, "y");
  DType to = ref->type.dtype;
  MPFR_DECL_INIT(y, PRECISE_BITS);
  for (int64_t i = 0; i < type.shape[0]; i++) {
    double a = encoding_decode(dtype, tensor_bits(&operands[0], i));
    double b = encoding_decode(dtype, tensor_bits(&operands[1], i));
    compute(function, y, a, b);
    uint64_t nearest = nearest_bits(to, y);
    bool is_exact = enclosed_is_exact(enclosed, i),
         is_special = !isfinite(a) || a == 0 || !mpfr_regular_p(y);
    bool is_sharp = is_exact;
    if (function->range[1] > 0 &&
        !(is_exact && (is_special || a == 1 || !isfinite(b) || (function->binary && b == 0))))
      is_sharp = mpfr_number_p(y) && budget_is_kept(function->range, enclosed, i, to, y, nearest);
    if (!enclosed_admits(enclosed, i, nearest) || !is_sharp || tensor_bits(ref, i) != nearest)
      fail_msg("%s(%a, %a) in %s is %s, but ref gives %s and the enclosure is %s", function->name,
               a, b, dtype_info[dtype].name, element_text(to, nearest).text,
               element_text(to, tensor_bits(ref, i)).text, enclosed_text(enclosed, i).text);
  }
  meaning_free(meaning);
  arena_free(&arena);
}

static void float_ops_agree_with_mpfr(void **state) {
  (void)state;
  for (DType dtype = DT_F16; dtype <= DT_F64; dtype++)
    for (int i = 0; i < COUNT_OF(functions); i++) check_function(&functions[i], dtype);
  mpfr_free_cache();
}

static void a_hosts_exponent_range_is_neither_used_nor_changed(void **state) {
  (void)state;
  // About one result in 64 is so near a tie that it takes MPFR to round it.
  static const char text[] = "x = input(f64, [2000], seed=1)\ny = cos(x)\n";
  Meaning usual = meaning_of(text, profile_strict()), narrow = meaning_of(text, profile_strict());
  const Tensor *want = meaning_evaluate(usual, "y");
  mpfr_set_emax(-8);
  const Tensor *got = meaning_evaluate(narrow, "y");
  assert_int_equal(mpfr_get_emax(), -8);
  mpfr_set_emax(MPFR_EMAX_DEFAULT);
  assert_memory_equal(got->data, want->data, tensor_type_bytes(&want->type));
  meaning_free(usual);
  meaning_free(narrow);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(float_ops_agree_with_mpfr),
      cmocka_unit_test(a_hosts_exponent_range_is_neither_used_nor_changed)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
