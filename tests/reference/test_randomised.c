// Legal implementations stay inside the enclosures: the randomised evaluator, and OpenBLAS's sgemm.
#include "oracle/reference/numbers/blas.h"
#include "oracle/reference/numbers/encoding.h"
#include "tests/support/meaning.h"
#include "tests/support/randomised_check.h"

static void generated_graphs_raise_no_false_alarm(void **state) {
  (void)state;
  Profile strict = profile_strict(), fast = profile_fast();
  const Profile *profiles[] = {&strict, &fast, NULL};
  for (int i = 0; i < COUNT_OF(profiles); i++) {
    RandomisedTally tally = {0};
    for (uint64_t seed = 0; seed < 1500; seed++)
      randomised_check_generated(seed, profiles[i], &tally, stderr);
    assert_int_equal(tally.false_alarms, 0);
    assert_true(tally.graphs > 1400 && tally.decided > tally.elements * 3 / 4);
  }
}

// Whether some seed gives a `y` that the enclosure under `narrower` does not admit.
static bool strays_from(const char *text, Profile taken, Profile narrower) {
  Meaning run = meaning_of(text, taken), judge = meaning_of(text, narrower);
  ValueId y = meaning_find(run, "y");
  const Enclosed *enclosed = meaning_enclose(judge, "y");
  bool strays = false;
  for (uint64_t seed = 0; seed < 20; seed++) {
    Tensor result;
    Error err;
    assert_true(randomised_evaluate(run.reference, seed, &y, 1, &run.graph->arena, &result, &err));
    for (int64_t i = 0; i < tensor_type_elements(&result.type); i++)
      strays |= !enclosed_admits(enclosed, i, tensor_bits(&result, i));
  }
  meaning_free(run);
  meaning_free(judge);
  return strays;
}

static void assert_takes(const char *statements, Profile taken, Profile narrower) {
  char text[256];
  snprintf(text, sizeof text, "x = input(f32, [8, 8], seed=1)\n w = input(f32, [8, 8], seed=2)\n%s",
           statements);
  assert_false(strays_from(text, taken, taken));
  if (!strays_from(text, taken, narrower)) fail_msg("no freedom shows in:\n%s", statements);
}

static void every_freedom_is_really_taken(void **state) {
  (void)state;
  static const struct {
    unsigned freedom;
    const char *statements;
  } uses[] = {
      {FREEDOM_REORDER, "y = sum(x, [0])"},
      {FREEDOM_FUSE_PRODUCTS, "p = mul(x, w)\n y = add(p, x)"},
      {FREEDOM_REASSOCIATE, "s = add(x, 1000)\n y = sub(s, 1000)"},
      {FREEDOM_RECIPROCAL, "y = div(x, w)"},
      {FREEDOM_WIDE_INTERMEDIATES, "h = cast(x, f16)\n y = cast(h, f32)"},
      {FREEDOM_FLUSH_SUBNORMALS, "y = mul(x, 1e-38)"},
      {FREEDOM_ANY_ZERO_SIGN, "y = sub(x, x)"},
      {FREEDOM_FINITE_ONLY, "y = div(x, 0)"},
      {FREEDOM_NARROW_ACCUMULATOR, "h = cast(x, bf16)\n y = sum(h, [0])"},
      {FREEDOM_TRUNCATING_ACCUMULATOR, "s = stack(x, w)\n t = div(s, 3)\n y = sum(t, [0])"},
      {FREEDOM_MATMUL_TF32, "y = matmul(x, w)"},
      {FREEDOM_MATMUL_BF16, "y = matmul(x, w)"},
      {FREEDOM_ROUND_TOWARD_ZERO, "y = mul(x, w)"},
      {FREEDOM_TENSOR_CORES, "a = cast(x, f16)\n b = cast(w, f16)\n y = matmul(a, b, dtype=f32)"},
      {FREEDOM_STEPWISE, "h = cast(x, bf16)\n y = silu(h)"},
      {FREEDOM_NARROW_PRODUCTS, "h = cast(x, bf16)\n y = matmul(h, h)"},
      {FREEDOM_NARROW_PROBABILITIES, "h = cast(x, bf16)\n y = attention(h, h, h)"},
      {FREEDOM_FP8_ACCUMULATOR, "h = cast(x, f8e5m2)\n y = matmul(h, h, dtype=f32)"},
      {FREEDOM_SATURATING_CASTS, "s = mul(x, 1000)\n y = cast(s, f8e4m3)"},
      {FREEDOM_QUANTISED_ACTIVATIONS,
       "q = input(i8, [8, 8], seed=3)\n s = shrink(w, [[0, 1], [0, 8]])\n"
       "d = dequantize(q, s, f32, 0, 8)\n y = matmul(x, d)"},
      {FREEDOM_GELU_TABLE, "y = gelu(x, approximate=true)"},
  };
  Profile none = profile_strict();
  none.freedoms = 0;
  for (int i = 0; i < COUNT_OF(uses); i++) {
    Profile taken = none;
    taken.freedoms = uses[i].freedom;
    assert_takes(uses[i].statements, taken, none);
  }
  Profile tighter = profile_strict();
  tighter.budgets[GRAPH_SIN].ulp = 4.5;
  assert_takes("y = sin(x)", profile_strict(), tighter);
  Profile looser = profile_strict();
  looser.budgets[GRAPH_DIV].ulp = looser.budgets[GRAPH_SQRT].ulp = 2;
  assert_takes("y = div(x, w)", looser, profile_strict());
  assert_takes("y = sqrt(x)", looser, profile_strict());
}

static void sgemm_is_admitted_and_a_slip_is_not(void **state) {
  (void)state;
  static const ProductShape shapes[] = {
      {1, 3, 1}, {5, 17, 3}, {64, 64, 64}, {70, 300, 90}, {3, 4096, 2}};
  for (int s = 0; s < COUNT_OF(shapes); s++) {
    ProductShape shape = shapes[s];
    char text[128];
    snprintf(
        text, sizeof text,
        "a = input(f32, [%d, %d], seed=1)\n b = input(f32, [%d, %d], seed=2)\n y = matmul(a, b)",
        (int)shape.rows, (int)shape.length, (int)shape.length, (int)shape.columns);
    Meaning meaning = meaning_of(text, profile_strict());
    float *product = ARENA_NEW(&meaning.graph->arena, float, shape.rows *shape.columns);
    blas_single_product(shape, meaning_evaluate(meaning, "a")->data,
                        meaning_evaluate(meaning, "b")->data, product);
    const Enclosed *y = meaning_enclose(meaning, "y");
    float slip = (float)(shape.length * shape.length) * 0x1p-23F;
    for (int64_t i = 0; i < shape.rows * shape.columns; i++) {
      assert_true(enclosed_admits(y, i, encoding_encode(DT_F32, product[i])));
      assert_false(enclosed_admits(y, i, encoding_encode(DT_F32, product[i] + slip)));
    }
    meaning_free(meaning);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(generated_graphs_raise_no_false_alarm),
      cmocka_unit_test(every_freedom_is_really_taken),
      cmocka_unit_test(sgemm_is_admitted_and_a_slip_is_not),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
