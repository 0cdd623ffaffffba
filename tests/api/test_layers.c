// Fused ops, their options and the storage dtypes, through the C API.
#include <math.h>
#include <stdlib.h>

#include "tests/support/programs.h"

static void a_mask_is_an_optional_operand_of_attention(void **state) {
  (void)state;
  FOR_EACH_BACKEND(backend) {
    AssayGraph *g = assay_graph_new();
    AssayValue *q = assay_input(g, "q", ASSAY_F32, "[2, 4]");
    AssayValue *operands[] = {q, q, assay_input(g, "v", ASSAY_F32, "[2, 1]"),
                              assay_input(g, "mask", ASSAY_BOOL, "[2]")};
    assay_name(g, assay_op(g, "attention", operands, 3, "causal=true, scale=0.5"), "causal");
    assay_name(g, assay_op(g, "attention", operands, 4, NULL), "masked");
    AssayProgram *p = compiled_graph(g, *backend, NULL);
    assert_ok(assay_initialise(p, "q", ASSAY_ONES, 0));
    assert_ok(assay_set_input(p, "v", ASSAY_F32, (float[]){2, 6}, 2));
    assert_ok(assay_set_input(p, "mask", ASSAY_BOOL, (uint8_t[]){0, 1}, 2));
    assert_ok(assay_run(p));
    assert_elements(p, "causal", "2 4");
    assert_elements(p, "masked", "6 6");
    assay_program_free(p);
  }
  AssayGraph *g = assay_graph_new();
  AssayValue *x = assay_input(g, "x", ASSAY_F32, "[2, 2]");
  assert_refused(!assay_binary(g, "attention", x, x), ASSAY_INVALID, "3 or 4 operands, not 2");
  assay_graph_free(g);
}

static void built_options_are_those_of_the_text_form(void **state) {
  (void)state;
  AssayGraph *g = assay_graph_new();
  assert_ok(assay_function(g, "f", (const char *[]){"a"}, 1));
  AssayValue *gated = assay_unary(g, "gelu", assay_find(g, "a"), "approximate=true");
  assert_ok(assay_return(g, &gated, 1));
  AssayValue *x = assay_input(g, "x", ASSAY_F16, "[1, 1, 4]"), *list[] = {x, NULL};
  assert_ok(assay_call(g, "f", list, 2, NULL, 1, "fused=true"));
  assay_unary(g, "resize", x, "[1, 1, 7], mode=cubic, coordinates=align_corners");
  assay_unary(g, "slice", x, "[[0, 1], [0, 1], [1, 4]], steps=[1, 1, -2]");
  assay_op(g, "conv_transpose1d", (AssayValue *[]){x, x}, 2,
           "stride=[2], padding=[[0, 1]], output_padding=[1]");
  assay_op(g, "rms_norm", (AssayValue *[]){x, x}, 2, "eps=0.25");
  Graph *built = parse_valid(assay_graph_text(g));
  Graph *parsed = parse_valid("func f(a) {\n _1 = gelu(a, true)\n return _1\n }\n"
                              "x = input(f16, [1, 1, 4])\n _1 = call(f, x, fused=true)\n"
                              "_2 = resize(x, [1, 1, 7], cubic, align_corners)\n"
                              "_3 = slice(x, [[0, 1], [0, 1], [1, 4]], [1, 1, -2])\n"
                              "_4 = conv_transpose1d(x, x, [2], [[0, 1]], output_padding=[1])\n"
                              "_5 = rms_norm(x, x, 0.25)");
  assert_same_graph(built, parsed);
  graph_free(built);
  graph_free(parsed);
  AssayProgram *p = compiled_graph(g, "cpu-quick", NULL);
  assert_ok(assay_initialise(p, "x", ASSAY_ONES, 0));
  assert_ok(assay_verify(p));
  assert_ok(assay_run(p));
  assert_elements(p, "_4", "1 1 2 2 2 2 2 2 1 1");
  assay_program_free(p);
}

static void storage_dtypes_go_in_and_out_as_bytes(void **state) {
  (void)state;
  FOR_EACH_BACKEND(backend) {
    AssayGraph *g = assay_graph_new();
    AssayValue *x = assay_input(g, "x", ASSAY_F32, "[3]"),
               *w = assay_input(g, "w", ASSAY_I4, "[3]");
    AssayValue *scaled[] = {x, assay_float(g, 2), assay_int(g, 8)};
    assay_name(g, assay_op(g, "quantize", scaled, 3, "u4"), "steps");
    assay_name(g, assay_unary(g, "cast", x, "f8e4m3, saturate=true"), "narrow");
    assay_name(g, assay_op(g, "matmul", (AssayValue *[]){w, w}, 2, "dtype=i32"), "squares");
    AssayProgram *p = compiled_graph(g, *backend, NULL);
    assert_ok(assay_set_input(p, "x", ASSAY_F32, (float[]){1, -3, 1000}, 3));
    assert_ok(assay_set_input(p, "w", ASSAY_I4, (uint8_t[]){0x8, 0xf, 0x7}, 3));
    assert_ok(assay_run(p));
    uint8_t bytes[3];
    assert_ok(assay_get(p, "steps", ASSAY_U4, bytes, 3));
    assert_memory_equal(bytes, ((uint8_t[]){8, 6, 15}), 3);
    assert_ok(assay_get(p, "narrow", ASSAY_F8E4M3, bytes, 3));
    assert_memory_equal(bytes, ((uint8_t[]){0x38, 0xc4, 0x7e}), 3);
    assert_elements(p, "squares", "114");
    assert_refused(assay_get(p, "steps", ASSAY_U8, bytes, 3), ASSAY_INVALID, "is u4, not u8");
    assert_refused(assay_set_input(p, "w", ASSAY_I4, (int8_t[]){0, -1, 0}, 3), ASSAY_INVALID,
                   "only the low four bits");
    assay_program_free(p);
  }
}

static void storage_dtypes_can_be_initialised(void **state) {
  (void)state;
  static const AssayDType dtypes[] = {ASSAY_F8E4M3, ASSAY_F8E5M2, ASSAY_F8E8M0,
                                      ASSAY_F4E2M1, ASSAY_I4,     ASSAY_U4};
  for (int i = 0; i < COUNT_OF(dtypes); i++) {
    AssayGraph *g = assay_graph_new();
    assay_name(g, assay_unary(g, "cast", assay_input(g, "x", dtypes[i], "[2]"), "f32"), "y");
    AssayProgram *p = compiled_graph(g, "cpu-quick", NULL);
    AssayDType dtype;
    int rank;
    int64_t shape[ASSAY_MAX_RANK];
    assert_ok(assay_type(p, "x", &dtype, &rank, shape));
    assert_int_equal(dtype, dtypes[i]);
    assert_ok(assay_initialise(p, "x", ASSAY_ONES, 0));
    assert_ok(assay_run(p));
    assert_elements(p, "y", "1 1");
    AssayStatus drawn = assay_initialise(p, "x", ASSAY_FAN_IN_UNIFORM, 1);
    if (dtype == ASSAY_F8E8M0 || dtype == ASSAY_I4 || dtype == ASSAY_U4) {
      assert_refused(drawn, ASSAY_INVALID, dtype == ASSAY_F8E8M0 ? "no sign" : "needs floats");
    } else {
      float y[2];
      assert_ok(assay_run(p));
      assert_ok(assay_get(p, "y", ASSAY_F32, y, 2));
      assert_true(y[0] != y[1] && fabsf(y[0]) <= 1.75F && fabsf(y[1]) <= 1.75F); // sqrt(3), rounded
    }
    assay_program_free(p);
  }
}

static void a_kernel_has_the_newer_functions_and_no_storage_dtype(void **state) {
  (void)state;
  FOR_EACH_BACKEND(backend) {
    AssayKernel *k = assay_kernel_new();
    AssayUOp *zero = assay_uop_index(k, 0);
    AssayUOp *x = assay_uop_load(k, assay_kernel_input(k, "x", ASSAY_F32, "[1]"), zero, 1, NULL);
    AssayUOp *left = assay_uop_binary(k, "fmod", x, assay_uop_float(k, ASSAY_F32, 2.5));
    assay_uop_store(k, assay_kernel_output(k, "y", ASSAY_F32, "[1]"), zero,
                    assay_uop(k, "cosh", &left, 1), NULL);
    AssayProgram *p = compiled_kernel(k, *backend, NULL);
    assert_ok(assay_set_input(p, "x", ASSAY_F32, (float[]){7.5F}, 1));
    assert_ok(assay_run(p));
    assert_elements(p, "y", "1");
    assay_program_free(p);
  }
  AssayKernel *k = assay_kernel_new();
  assert_refused(!assay_kernel_input(k, "x", ASSAY_F8E4M3, "[1]"), ASSAY_INVALID, "u8 of its bits");
  assay_kernel_free(k);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_mask_is_an_optional_operand_of_attention),
      cmocka_unit_test(built_options_are_those_of_the_text_form),
      cmocka_unit_test(storage_dtypes_go_in_and_out_as_bytes),
      cmocka_unit_test(storage_dtypes_can_be_initialised),
      cmocka_unit_test(a_kernel_has_the_newer_functions_and_no_storage_dtype),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
