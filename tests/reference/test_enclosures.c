// Enclosures hold what each freedom allows, and no more where the result is known to the bit.
#include <math.h>
#include <stdlib.h>

#include "oracle/reference/numbers/encoding.h"
#include "tests/support/meaning.h"

typedef struct {
  const char *text, *expected;
  unsigned toggled; // freedoms that differ from strict
} Example;

#define ZERO "-0.0 or 0.0"
// The square is 1 + 2^-11 + 2^-24, which rounds to 1 + 2^-11.
#define SQUARE "a = const(f32, 0x1.001p0)\n p = mul(a, a)\n"
#define ROUNDED_SQUARE "0x1.002p0"
#define EITHER_SQUARE "[1e-45, 5.9604645e-08] or 0.0"
#define UNDECIDED SQUARE "d = sub(p, " ROUNDED_SQUARE ")\n u = gt(d, 0)\n"

static const Example examples[] = {
    {"a = const(f64, 0.1)\n y = add(a, 0.2)", "0.30000000000000004", 0},
    {"a = input(f16, [3], values=[2049, 65520, 3e-8])\n y = neg(a)", "-2048.0; -inf; -6e-08", 0},
    {"a = const(i64, 9007199254740993)\n y = cast(a, f64)", "9007199254740992", 0},
    {"a = input(f32, [2], values=[-0.0, 1])\n y = add(a, 0)", "0.0; 1.0", 0},
    {"a = input(i8, [2], values=[127, -128])\n y = add(a, 1)", "-128; -127", 0},
    {"a = input(i8, [3], values=[-128, -7, 7])\n y = floormod(a, -1)", "unspecified; 0; 0", 0},
    {"a = input(f32, [3], values=[-0.9, 256, nan])\n y = cast(a, u8)",
     "0; unspecified; unspecified", 0},
    {"a = cdiv(1, 0)\n c = input(bool, [2], values=[0, 1])\n y = where(c, a, 4)", "4; unspecified",
     0},
    {"a = shl(1, 32)\n y = mul(a, 0)", "unspecified", 0},
    {"y = bitcast(nan, i32)", "unspecified", 0},

    {SQUARE "y = sub(p, " ROUNDED_SQUARE ")", EITHER_SQUARE, 0},
    {SQUARE "y = sub(p, " ROUNDED_SQUARE ")", "0.0", FREEDOM_FUSE_PRODUCTS},
    {SQUARE "q = abs(p)\n y = sub(q, " ROUNDED_SQUARE ")", "0.0", 0},
    {"func same(v) {\n r = cast(v, f32)\n return r\n}\n" SQUARE
     "q = call(same, p)\n r = neg(q)\n s = where(true, r, 0)\n t = reshape(s, [1])\n"
     "y = sub(-" ROUNDED_SQUARE ", t)",
     EITHER_SQUARE, 0},
    {"a = const(f16, 256)\n p = mul(a, a)\n y = sub(p, 65504)", "32.0 or inf", 0},
    {"a = const(f64, 0x1.00000008p0)\n y = mulacc(a, a, -0x1.0000001p0)",
     "3.469446951953614e-18 or 0.0", 0},
    {UNDECIDED "y = where(u, 3, 5)", "[3, 5]", 0},
    {UNDECIDED "i = cast(u, i32)\n v = input(u8, [3], values=[7, 9, 99])\n y = gather(v, i)",
     "[7, 9]", 0},
    {UNDECIDED "v = stack(0, d, -1)\n y = argmax(v, 0)", "[0, 1]", 0},
    {UNDECIDED "v = stack(1e-9, d, -1)\n w, y = topk(v, 3)", "[0, 1]; [0, 1]; 2", 0},

    {"a = arange(f32, 4096)\n y = sum(a)", "8386560.0", 0},
    {"a = const(f16, 1, [3000])\n y = sum(a)", "3000.0", 0},
    {"a = input(f32, [2], values=[1, -1])\n y = cumsum(a, 0)", "1.0; " ZERO, 0},
    {"a = input(f32, [4], values=[3e38, 3e38, -3e38, -3e38])\n s = sum(a)\n y = eq(s, s)",
     "[false, true]", 0},
    {"a = input(f32, [3], values=[inf, 1, 2])\n y = sum(a)", "inf", 0},
    {"a = input(f32, [3], values=[1.5, -3, 0.25])\n y = prod(a)", "-1.125", 0},
    {"a = input(f32, [3], values=[1e30, 1e30, 0])\n y = prod(a)", ZERO " or nan", 0},
    {"a = arange(f64, 40)\n y = matmul(a, a)", "20540.0", 0},
    {"a = const(bf16, 0.5, [1, 2, 3, 3])\n y = conv2d(a, a)", "4.5", 0},
    {"a = const(f32, 1, [1, 1, 1, 1])\n w = input(f32, [1, 1, 1, 3], values=[inf, 2, 1])\n"
     "y = conv2d(a, w, padding=[0, 1])",
     "2.0 or nan", 0},
    {"a = input(f32, [2], values=[0, -1])\n y = relu(a)", ZERO "; 0.0", 0},
    {"a = input(f32, [4], values=[nan, 0.0, -0.0, -inf])\n y = sort(a, 0)", "-inf; 0.0; -0.0; nan",
     0},
    {"a = input(f16, [5], values=[7, 7, 7, 7, -inf])\n y = softmax(a)",
     "0.25; 0.25; 0.25; 0.25; 0.0", 0},
    {"a = const(f16, 200, [2])\n b = input(f16, [2], values=[400, -399])\n y = matmul(a, b)",
     "200.0", 0},
    {"a = input(f32, [3], values=[inf, 1, 2])\n b = input(f32, [3, 3], values=[1, 0, -1, 2, 2, "
     "-inf, 3, 3, 3])\n y = matmul(a, b)",
     "inf; nan; -inf", 0},
    {"x = const(f32, 1, [1, 1])\n m = const(bool, 0)\n y = attention(x, x, x, m)", "unspecified",
     0},
    {"i = input(i32, [2], values=[0, 0])\n v = input(i8, [2], values=[3, 5])\n y = scatter(v, i, "
     "v)",
     "[3, 5]; 5", 0},
    {"a = input(f64, [2], values=[0, inf])\n l = log_softmax(a)\n y = shrink(l, [[0, 1]])",
     "-inf or nan", 0},
    {"y = pow(2, -1)", "unspecified", 0},
    {"a = const(f16, 20)\n y = tanh(a)", "[0.995, 1.0]", 0},
    {"a = const(f32, 7, [0])\n y = mean(a)", "nan", 0},

    {"a = input(f32, [4], values=[-0.0, -inf, inf, nan])\n y = exp(a)", "1.0; 0.0; inf; nan", 0},
    {"a = input(f32, [3], values=[1, -0.0, -1])\n y = log(a)", "0.0; -inf; nan", 0},
    {"a = input(f32, [3], values=[1, -0.0, -2])\n b = input(f32, [3], values=[nan, -3, 0.5])\n y = "
     "pow(a, b)",
     "1.0; -inf; nan", 0},
    {"a = const(f16, 10.5)\n y = exp2(a)", "[1444.0, 1453.0]", 0},

    {"t = input(f32, [3], values=[1, 0x1p-24, 0x1p-24])\n y = sum(t)", "1.0", FREEDOM_REORDER},
    {"a = sub(-0.0, -0.0)\n y = sub(-0.0, a)", ZERO, FREEDOM_REASSOCIATE},
    {"a = input(f32, [2], values=[3e38, -3e38])\n y = softmax(a)", "unspecified; unspecified",
     FREEDOM_FINITE_ONLY},
    {"a = const(f32, 5)\n y = div(a, 3)", "[1.6666666, 1.6666667]", FREEDOM_RECIPROCAL},
    {"a = const(f16, 2048)\n y = add(a, 1)", "[2048.0, 2050.0]", FREEDOM_WIDE_INTERMEDIATES},
    {"a = const(f32, 1e-40)\n y = neg(a)", "-1e-40 or -0.0", FREEDOM_FLUSH_SUBNORMALS},
    {"y = sub(1.0, 1.0)", ZERO, FREEDOM_ANY_ZERO_SIGN},
    {"a = input(f32, [2], values=[inf, 1])\n y = mul(a, 0)", "unspecified; 0.0",
     FREEDOM_FINITE_ONLY},
    {"b = const(f16, 2, [1, 1, 1, 1])\n y = maxpool2d(b, [2, 2], padding=[1, 1])", "2.0",
     FREEDOM_FINITE_ONLY},
    {"a = const(f16, 1, [3000])\n s = sum(a)\n y = eq(s, 2048)", "[false, true]",
     FREEDOM_NARROW_ACCUMULATOR},
    {"a = const(f32, 0x1.001p0, [1])\n b = const(f32, 1, [1])\n y = matmul(a, b)",
     "[1.0, 1.0009766]", FREEDOM_MATMUL_TF32},
    {"a = const(f32, 0x1.001p0, [1])\n b = const(f32, 1, [1])\n y = matmul(a, b)",
     "[1.0, 1.0078125]", FREEDOM_MATMUL_BF16},
    {"a = const(f16, 65504)\n y = mul(a, 2)", "65500.0 or inf", FREEDOM_ROUND_TOWARD_ZERO},
    // The step is 1, so 10.6 may become 11, but it cannot pass that or move down.
    {"x = input(f32, [2], values=[127, 10.6])\n q = input(i8, [2], values=[0, 1])\n"
     "s = const(f32, 1, [1])\n w = dequantize(q, s, f32, 0, 2)\n p = matmul(x, w)\n"
     "b = input(f32, [3], values=[10.599, 10.999, 11.001])\n y = gt(p, b)",
     "true; [false, true]; false", FREEDOM_QUANTISED_ACTIVATIONS | FREEDOM_FINITE_ONLY},
    // The f16 nearest to 8.003 is 8, and its neighbours are 2^-8 below and 2^-7 above.
    {"x = const(f32, 8.003)\n g = gelu(x, approximate=true)\n"
     "b = input(f32, [3], values=[7.999, 8.001, 8.004])\n y = gt(g, b)",
     "true; [false, true]; false", FREEDOM_GELU_TABLE},

    {"x = input(i8, [2, 2], values=[1, 2, 3, 4])\n t = permute(x, [1, 0])\n v = shrink(t, [[0, 1], "
     "[0, 2]])\n"
     "u = bitcast(v, u8)\n y = assign(u, 255)",
     "-1; 2; -1; 4", 0},
    {"x = input(f32, [3], values=[2, 0, 5])\n p = prod(x)\n y = grad(p, x)", ZERO "; 10.0; " ZERO,
     0},
    {"x = input(f32, [2], values=[0, 3])\n r = relu(x)\n d = detach(x)\n m = mul(r, d)\n s = "
     "sum(m)\n y = grad(s, x)",
     "0.0; 3.0", 0},
    {"x = const(f64, 2)\n s = mul(x, x)\n c = mul(s, x)\n g = grad(c, x)\n y = grad(g, x)", "12.0",
     0},

    {"a = arange(i64, 4294967299)\n f = flip(a, [0])\n m = mul(f, 3)\n y = shrink(m, [[1, 3]])",
     "12884901891; 12884901888", 0},
    {"a = input(i64, [2], values=[1, 2])\n e = expand(a, [2147483653, 2])\n n = neg(e)\n y = "
     "sum(n, [0])",
     "-2147483653; -4294967306", 0},
    {"a = const(f64, 0.5, [65536, 65536])\n r = reshape(a, [4294967296])\n y = mean(r)", "0.5", 0},
};

static void examples_have_their_enclosures(void **state) {
  (void)state;
  for (int i = 0; i < COUNT_OF(examples); i++) {
    Profile profile = profile_strict();
    profile.freedoms ^= examples[i].toggled;
    Meaning meaning = meaning_of(examples[i].text, profile);
    assert_enclosures(meaning, examples[i].expected);
    meaning_free(meaning);
  }
}

static bool admits(const char *text, unsigned added_freedoms, double value) {
  Profile profile = profile_strict();
  profile.freedoms |= added_freedoms;
  Meaning meaning = meaning_of(text, profile);
  const Enclosed *y = meaning_enclose(meaning, "y");
  bool admitted = enclosed_admits(y, 0, encoding_encode(enclosed_type(y)->dtype, value));
  meaning_free(meaning);
  return admitted;
}

static void freedoms_admit_what_strict_does_not(void **state) {
  (void)state;
  const unsigned fast = profile_fast().freedoms;
  const struct {
    const char *text;
    unsigned freedoms;
    double value;
  } results[] = {
      {"a = add(1.0, 1e10)\n y = sub(a, 1e10)", FREEDOM_REASSOCIATE, 1},
      {"a = sub(1e10, 1e10)\n y = add(a, 1.0)", FREEDOM_REASSOCIATE, 0},
      {"a = mul(1e-20, 1e30)\n y = mul(a, 1e10)", FREEDOM_REASSOCIATE, INFINITY},
      {"a = mul(1e30, 1e-30)\n y = mul(a, 1e-30)", FREEDOM_REASSOCIATE, 0},
      {"a = sub(0x1.000002p0, 1.0)\n y = mul(a, 3.0)", fast, 0x1p-21},
      {"a = cast(0x1.001p0, f16)\n y = cast(a, f32)", fast, 0x1.001p0},
      {"a = input(f16, [2], values=[2048, 3])\n y = sum(a)", FREEDOM_TRUNCATING_ACCUMULATOR, 2050},
  };
  for (int i = 0; i < COUNT_OF(results); i++) {
    assert_true(admits(results[i].text, results[i].freedoms, results[i].value));
    assert_false(admits(results[i].text, 0, results[i].value));
  }
  assert_false(admits("a = add(1.0, 2.0)\n y = mul(a, 5.0)", fast, 15 + 0x1p-15));
}

static void ref_rounds_each_exact_result_once(void **state) {
  (void)state;
  static const Example exact[] = {
      {"a = input(f64, [3], values=[1e300, 1e-300, -1e300])\n y = sum(a)", "1e-300", 0},
      {"a = input(f32, [3], values=[1, 0x1p-24, 0x1p-140])\n y = sum(a)", "1.0000001", 0},
      {SQUARE "y = sub(p, " ROUNDED_SQUARE ")", "0.0", 0},
      {SQUARE "y = mulacc(a, a, -" ROUNDED_SQUARE ")", "5.9604645e-08", 0},
      {"q = const(i8, 1)\n d = dequantize(q, 0x1.000002p0, 0.25, f32)\n y = sub(d, 0.75)",
       "1.1920929e-07", 0},
      {"a = const(f64, 1)\n y = exp(a)", "2.718281828459045", 0},
      {"a = input(f16, [2], values=[60000, 60000])\n y = mean(a)", "60000.0", 0},
      {"a = input(i32, [2], values=[0, 2])\n d = cdiv(6, a)\n y = add(d, 1)", "0; 4", 0},
  };
  for (int i = 0; i < COUNT_OF(exact); i++) {
    Meaning meaning = meaning_of(exact[i].text, profile_strict());
    assert_ref_values(meaning, exact[i].expected);
    meaning_free(meaning);
  }
}

static void elements_are_classed_and_measured(void **state) {
  (void)state;
  Meaning meaning = meaning_of("a = input(f32, [5], values=[1, nan, inf, -200, 0])\n y = exp(a)\n"
                               "c = const(i8, 3, [2])\n d = cdiv(c, 0)",
                               profile_strict());
  const Enclosed *y = meaning_enclose(meaning, "y"), *c = meaning_enclose(meaning, "c");
  const ElementClass classes[] = {ELEMENT_DECIDED_FINITE, ELEMENT_DECIDED_NAN,
                                  ELEMENT_DECIDED_INFINITE, ELEMENT_UNDECIDED};
  for (int i = 0; i < COUNT_OF(classes); i++) assert_int_equal(enclosed_class(y, i), classes[i]);
  assert_int_equal(enclosed_class(meaning_enclose(meaning, "d"), 0), ELEMENT_UNSPECIFIED);
  assert_true(enclosed_is_exact(y, 4) && !enclosed_is_exact(y, 0));
  assert_true(enclosed_is_constant(c) && !enclosed_is_constant(y));
  assert_true(enclosed_distance(y, 4, encoding_encode(DT_F32, 1) + 3) == 3);
  assert_true(isinf(enclosed_distance(y, 4, encoding_encode(DT_F32, NAN))));
  assert_true(enclosed_distance(c, 0, 0xff) == 4);
  double low, high;
  assert_false(enclosed_bounds(y, 1, &low, &high));
  assert_true(enclosed_bounds(y, 0, &low, &high) && low < M_E && M_E < high && high - low < 3e-6);
  meaning_free(meaning);
}

static void a_restart_replaces_a_value_for_what_follows(void **state) {
  (void)state;
  Meaning meaning = meaning_of(SQUARE "y = sub(p, 1)", profile_strict());
  const Enclosed *before = meaning_enclose(meaning, "y");
  float loaded = 3;
  Tensor tensor = {.type = {.dtype = DT_F32}, .data = &loaded};
  reference_restart(meaning.reference, meaning_find(meaning, "p"), &tensor);
  assert_enclosures(meaning, "2.0");
  assert_true(enclosed_admits(before, 0, encoding_encode(DT_F32, 0x1p-11)));
  meaning_free(meaning);
}

static void a_long_chain_needs_no_stack(void **state) {
  (void)state;
  enum { LENGTH = 100000 };
  char *text;
  size_t size;
  FILE *out = open_memstream(&text, &size);
  fputs("v0 = const(f32, 5)\n", out);
  for (int i = 1; i <= LENGTH; i++)
    fprintf(out, "v%d = %s(v%d)\n", i, i % 4 ? "contiguous" : "neg", i - 1);
  fprintf(out, "g = grad(v%d, v0)\n y = add(g, v%d)\n", LENGTH, LENGTH);
  fclose(out);
  Meaning meaning = meaning_of(text, profile_strict());
  assert_enclosures(meaning, "6.0");
  assert_ref_values(meaning, "6.0");
  meaning_free(meaning);
  free(text);
}

static void too_much_work_is_unsupported(void **state) {
  (void)state;
  static const char *const texts[] = {
      "a = arange(f32, 1099511627776)\n y = sum(a)",
      "a = rand(f32, [16384, 16384], 1)\n m = matmul(a, a)\n y = sum(m)",
      ("a = const(f32, 1, [1, 1, 1, 1])\n"
       " y = conv2d(a, a, [2147483648, 2147483648], [2147483648, 2147483648])"),
  };
  for (int i = 0; i < COUNT_OF(texts); i++) {
    Meaning meaning = meaning_of(texts[i], profile_strict());
    Error err;
    assert_null(reference_enclose(meaning.reference, meaning_find(meaning, "y"), &err));
    assert_int_equal(err.kind, ERROR_UNSUPPORTED);
    meaning_free(meaning);
  }
}

static void the_limit_on_work_can_be_lowered(void **state) {
  (void)state;
  Meaning meaning = meaning_of("a = arange(i32, 1000)\n y = sum(a)", profile_strict());
  Error err;
  reference_limit_work(meaning.reference, 1000);
  assert_null(reference_enclose(meaning.reference, meaning_find(meaning, "y"), &err));
  reference_limit_work(meaning.reference, 10000);
  assert_enclosures(meaning, "499500");
  meaning_free(meaning);
}

// Large values are packed, and computed where they are read.
static void large_values_mean_what_small_ones_do(void **state) {
  (void)state;
  Meaning meaning = meaning_of("x = input(f32, [70000], seed=1)\n head = shrink(x, [[0, 900]])\n"
                               "func f(v) {\n a = mul(v, v)\n b = add(a, v)\n c = abs(v)\n d = "
                               "where(true, b, c)\n return d\n}\n"
                               "large = call(f, x)\n small = call(f, head)",
                               profile_strict());
  const Enclosed *large = meaning_enclose(meaning, "large"),
                 *small = meaning_enclose(meaning, "small");
  for (int i = 0; i < 900; i++)
    assert_string_equal(enclosed_text(large, i).text, enclosed_text(small, i).text);
  meaning_free(meaning);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(examples_have_their_enclosures),
      cmocka_unit_test(freedoms_admit_what_strict_does_not),
      cmocka_unit_test(ref_rounds_each_exact_result_once),
      cmocka_unit_test(elements_are_classed_and_measured),
      cmocka_unit_test(a_restart_replaces_a_value_for_what_follows),
      cmocka_unit_test(a_long_chain_needs_no_stack),
      cmocka_unit_test(too_much_work_is_unsupported),
      cmocka_unit_test(the_limit_on_work_can_be_lowered),
      cmocka_unit_test(large_values_mean_what_small_ones_do),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
