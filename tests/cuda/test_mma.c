// The H100's arithmetic on both emulators. Each expected value is worked out from the model's
// rules.
#include <math.h>
#include <string.h>

#include "engine/backends/cuda/device/nvrtc.h"
#include "engine/backends/cuda/ptx/emulator.h"
#include "tests/cuda/mma_kernel.h"
#include "tests/support/programs.h"

static Emulator emulator_of(void **state) {
  Emulator emulator = strcmp(*state, "cuda-emu") == 0 ? ON_CUDA_EMU : ON_CUDA_PTX;
  if (emulator == ON_CUDA_PTX && !nvrtc_load((ImageKind){0}, &(Error){0})) skip();
  return emulator;
}

static MmaOutput run(Emulator emulator, MmaFormat a, MmaFormat b, MmaInput *input) {
  Arena arena = {0};
  Error err;
  MmaOutput copy = {0};
  const MmaOutput *output = mma_kernel_run(emulator, a, b, input, 1, &arena, &err);
  if (output) copy = *output;
  arena_free(&arena);
  if (!output) fail_msg("%s", err.message);
  return copy;
}

static uint32_t bits_of(float x) {
  uint32_t bits;
  memcpy(&bits, &x, sizeof bits);
  return bits;
}

static uint32_t encoded(MmaFormat format, double value) {
  uint32_t bits = mma_encode_saturating(format, value);
  // An infinity comes right after the largest finite number.
  if (isinf(value)) bits += format == MMA_TF32 ? 1 << 13 : 1;
  assert_true(isnan(value) || mma_decode(format, bits).value == value);
  return bits;
}

// Whole numbers that every format holds, and whose sums are exact in 13 bits.
static int a_at(int row, int k) { return (row * 37 + k * k * 11 + row * k) % 17 - 8; }
static int b_at(int k, int column) { return (k * 29 + column * column * 7 + k * column) % 13 - 6; }

static void check_layout(Emulator emulator, MmaFormat a, MmaFormat b, int depth) {
  MmaInput input = {0};
  float sums[MMA_ROWS][MMA_COLUMNS];
  for (int row = 0; row < MMA_ROWS; row++)
    for (int column = 0; column < MMA_COLUMNS; column++) {
      sums[row][column] = input.c[row][column] = (float)(row * MMA_COLUMNS + column);
      for (int k = 0; k < depth; k++) {
        input.a[row][k] = encoded(a, a_at(row, k));
        input.b[column][k] = encoded(b, b_at(k, column));
        sums[row][column] += (float)(a_at(row, k) * b_at(k, column));
      }
    }
  MmaOutput output = run(emulator, a, b, &input);
  assert_memory_equal(output.d, sums, sizeof sums);
}

static void test_layouts(void **state) {
  Emulator emulator = emulator_of(state);
  check_layout(emulator, MMA_F16, MMA_F16, 16);
  check_layout(emulator, MMA_BF16, MMA_BF16, 16);
  check_layout(emulator, MMA_TF32, MMA_TF32, 8);
  for (int i = 0; i < 4; i++)
    check_layout(emulator, i & 1 ? MMA_E5M2 : MMA_E4M3, i & 2 ? MMA_E5M2 : MMA_E4M3, 32);
}

typedef struct {
  const char *rule;
  MmaFormat format;
  double a[MMA_MOST_PRODUCTS], b[MMA_MOST_PRODUCTS];
  float c, d;
} Example;

// clang-format off
static const Example examples[] = {
    {"a term keeps 25 bits", MMA_F16,
     {1, -1, 0x1.8p-12}, {1, 1, 0x1p-13}, 0, 0x1p-25f},
    {"a negative term is cut toward zero", MMA_BF16,
     {1, -1, -0x1.8p-12}, {1, 1, 0x1p-13}, 0, -0x1p-25f},
    {"terms are cut before they are added", MMA_TF32,
     {1, -1, 0x1p-26, 0x1p-26, 0x1p-25}, {1, 1, 1, 1, 1}, 0, 0x1p-25f},
    {"a product of 2.25 has the exponent 0", MMA_F16,
     {1.5, -1.5, 0x1p-12}, {1.5, 1.5, 0x1p-13}, 0, 0x1p-25f},
    {"a subnormal has the least normal exponent", MMA_F16,
     {0x1p-24, 0x1.8p-12}, {0x1p15, 0x1p-12}, 0, 0x1p-9f + 0x1p-24f},
    {"a zero product has no exponent", MMA_F16,
     {0, 0x1p-14}, {0x1p15, 0x1p-14}, 0, 0x1p-28f},
    {"the accumulator sets the exponent", MMA_F16,
     {-1, 0x1p-12, 0x1p-12}, {1, 0x1p-13, 0x1p-13}, 2, 1},
    {"the accumulator is cut like a product", MMA_F16,
     {1, -1}, {1, 1}, 0x1.fp-24f, 0x1.8p-24f},
    {"the sum is truncated", MMA_F16,
     {-3}, {1}, -0x1p24f, -0x1p24f - 2},
    {"all 16 products are one block", MMA_F16,
     {0x1p-13, [14] = 1, -1}, {0x1p-13, [14] = 1, 1}, 0, 0},
    {"all 8 products are one block", MMA_TF32,
     {0x1p-13, [6] = 1, -1}, {0x1p-13, [6] = 1, 1}, 0, 0},
    {"all 32 products are one block", MMA_E5M2,
     {0x1p-7, [30] = 1, -1}, {0x1p-7, [30] = 1, 1}, 0, 0},

    {"an fp8 term keeps 13 bits", MMA_E4M3,
     {1, -1, 0x1.8p-6}, {1, 1, 0x1p-7}, 0, 0x1p-13f},
    {"an fp8 sum keeps 13 bits", MMA_E5M2,
     {1, 1, 0x1.8p-6}, {1, 1, 0x1p-6}, 0, 2 + 0x1p-12f},
    {"an fp8 mma cuts its accumulator, even with no products", MMA_E4M3,
     {0}, {0}, 1 + 0x1p-13f + 0x1p-14f, 1 + 0x1p-13f},
    {"the greatest exponent of e4m3 holds numbers", MMA_E4M3,
     {448}, {256}, 0, 114688},

    {"a subnormal result is kept, and truncated", MMA_BF16,
     {0x1.cp-74}, {0x1p-74}, 0, 0x3p-149f},
    {"a subnormal accumulator has the exponent -126", MMA_BF16,
     {-0x1p-76}, {0x1p-76}, 0x1p-148f, 0x1p-148f},
    {"a zero accumulator has no exponent", MMA_BF16,
     {0x1p-74, -0x1p-79}, {0x1p-74, 0x1p-79}, 0, 0x1p-149f},
    {"no block's exponent is below -133", MMA_BF16,
     {0x1p-74, -0x1p-79}, {0x1p-74, 0x1p-80}, 0, 0x1p-148f},
    {"a sum that cancels is +0", MMA_F16,
     {1}, {1}, -1, 0},
    {"a sum of negative zeros is +0", MMA_TF32,
     {-0.0, -0.0, -0.0, -0.0, -0.0, -0.0, -0.0, -0.0}, {0}, -0.0f, 0},
    {"a sum that underflows keeps its sign", MMA_BF16,
     {-0x1p-75}, {0x1p-75}, 0, -0.0f},

    {"a product may be past the range of f32", MMA_BF16,
     {0x1p100, -0x1p100}, {0x1p100, 0x1p100}, 1, 0},
    {"a sum short of 2^128 is finite", MMA_BF16,
     {0x1.8p103}, {1}, 0x1.fffffep127f, 0x1.fffffep127f},
    {"a sum of 2^128 overflows", MMA_TF32,
     {-0x1p104}, {1}, -0x1.fffffep127f, -INFINITY},
    {"an infinity outweighs any finite product", MMA_BF16,
     {0x1p127}, {0x1p127}, -INFINITY, -INFINITY},
    {"e5m2 has infinities", MMA_E5M2,
     {INFINITY}, {-0x1p-16}, 1, -INFINITY},
    {"an infinity times zero is a NaN", MMA_F16,
     {INFINITY}, {0}, 1, NAN},
    {"opposite infinities give a NaN", MMA_TF32,
     {INFINITY}, {1}, -INFINITY, NAN},
    {"e4m3 has a NaN", MMA_E4M3,
     {NAN}, {0}, 1, NAN},
    {"a NaN in the accumulator stays", MMA_F16,
     {1}, {1}, -NAN, NAN},
};
// clang-format on

static void test_arithmetic(void **state) {
  Emulator emulator = emulator_of(state);
  for (const Example *e = examples; e < examples + COUNT_OF(examples); e++) {
    MmaInput input = {.c = {{e->c}}};
    for (int k = 0; k < MMA_MOST_PRODUCTS; k++)
      input.a[0][k] = encoded(e->format, e->a[k]), input.b[0][k] = encoded(e->format, e->b[k]);
    float got = run(emulator, e->format, e->format, &input).d[0][0];
    if (bits_of(got) != (isnan(e->d) ? 0x7fffffff : bits_of(e->d)))
      fail_msg("%s: got %a, not %a", e->rule, got, e->d);
  }
}

static void test_raw_operands(void **state) {
  Emulator emulator = emulator_of(state);
  // An f32 that was never converted is cut to tf32, so 2 - 2^-23 counts as 2 - 2^-10.
  MmaInput wide = {.a = {{0x3fffffff}}, .b = {{0x3f800000}}};
  assert_true(run(emulator, MMA_TF32, MMA_TF32, &wide).d[0][0] == 2 - 0x1p-10f);
  // The subnormal 2^-9 of e4m3 has the exponent -6, and times 2^15 that makes 9. So 1.5 * 2^-4,
  // from 1.5 in e4m3 and 2^-4 in e5m2, is cut to 2^-4.
  MmaInput mixed = {.a = {{0x01, 0x3c}}, .b = {{0x78, 0x2c}}};
  assert_true(run(emulator, MMA_E4M3, MMA_E5M2, &mixed).d[0][0] == 64 + 0x1p-4f);
}

// The exact sum is 2^-9 + 3 * 2^-26, which f32 holds. But the first product has the exponent
// -14 + 15, so all that is below 2^-24 is lost.
static void test_a_graph_with_a_subnormal_operand(void **state) {
  AssayProgram *program =
      compiled("a = input(f16, [2, 2], values=[0x1p-24, 0x3p-14, 0x1p-24, 0x3p-14])\n"
               "b = input(f16, [2, 2], values=[0x1p15, 0x1p15, 0x1p-12, 0x1p-12])\n"
               "rows = reshape(a, [2, 2, 1])\n"
               "a3 = expand(rows, [2, 2, 2])\nb3 = expand(b, [2, 2, 2])\n"
               "wide_a = cast(a3, f32)\nwide_b = cast(b3, f32)\n"
               "products = mul(wide_a, wide_b)\ny = sum(products, axes=[1])\n",
               emulator_names[emulator_of(state)], OPTIONS("tensor-cores=on", "opt=tensor:0:1"));
  assert_ok(assay_run(program));
  assert_elements(program, "y", "0.001953125 0.001953125 0.001953125 0.001953125");
  assay_program_free(program);
}

// Every lane holds the same registers, so each result sums 8 tf32 products, or 16 of each fp8 pair.
static const char converting_kernel[] =
    "#define MMA(form, a, b, d) \\\n"
    "  asm volatile(\"mma.sync.aligned.\" form \".f32 {%0, %1, %2, %3}, {%4, %4, %4, %4},\" \\\n"
    "    \"{%5, %5}, {%6, %6, %6, %6};\" : \"=f\"(d), \"=f\"(u), \"=f\"(v), \"=f\"(w) \\\n"
    "    : \"r\"(a), \"r\"(b), \"f\"(0.0f))\n"
    "extern \"C\" __global__ void k(float *x) {\n"
    "  unsigned t, halves; unsigned short p, q; float d, e, f, u, v, w;\n"
    "  asm(\"cvt.rna.tf32.f32 %0, %1;\" : \"=r\"(t) : \"f\"(x[0]));\n"
    "  asm(\"cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;\" : \"=h\"(p) : \"f\"(x[1]), \"f\"(x[2]));\n"
    "  asm(\"cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;\" : \"=h\"(q) : \"f\"(x[1]), \"f\"(x[2]));\n"
    "  asm(\"cvt.rn.f16x2.e4m3x2 %0, %1;\" : \"=r\"(halves) : \"h\"(p));\n"
    "  MMA(\"m16n8k8.row.col.f32.tf32.tf32\", t, 0x3f800000, d);\n"
    "  MMA(\"m16n8k32.row.col.f32.e4m3.e5m2\", p * 0x10001u, q * 0x10001u, e);\n"
    "  MMA(\"m16n8k16.row.col.f32.f16.f16\", halves, 0x3c000000, f);\n"
    "  if (threadIdx.x == 0) x[3] = d, x[4] = e, x[5] = f;\n"
    "}\n";

static void test_a_kernel_that_converts_its_operands(void **state) {
  (void)state;
  Error err;
  if (!nvrtc_load((ImageKind){0}, &err)) skip();
  Arena arena = {0};
  float cells[6] = {1 + 0x1p-11f, 500, 19}, *x = cells;
  HostBuffer buffer = {(unsigned char *)cells, sizeof cells, NULL};
  Image ptx;
  bool ok = nvrtc_compile(converting_kernel, (ImageKind){.architecture = 90}, &arena, &ptx, &err);
  const PtxModule *module = ok ? ptx_parse(ptx.bytes, &arena, &err) : NULL;
  if (!module ||
      !ptx_launch(
          &(PtxLaunch){
              module, ptx_find_kernel(module, "k"), {1, 1, WARP_LANES}, (void *[]){&x}, &buffer, 1},
          &arena, &err))
    fail_msg("%s", err.message);
  assert_true(cells[3] == 8 * (1 + 0x1p-10f));
  // 500 is 448 in e4m3 and 512 in e5m2, and 19 is 20 in both.
  assert_true(cells[4] == 16 * (448 * 512 + 20 * 20));
  assert_true(cells[5] == 8 * 448);
  arena_free(&arena);
}

static void test_formats_that_do_not_mix_are_refused(void **state) {
  Emulator emulator = emulator_of(state);
  Arena arena = {0};
  Error err;
  assert_null(mma_kernel_run(emulator, MMA_F16, MMA_BF16, &(MmaInput){0}, 1, &arena, &err));
  assert_non_null(strstr(err.message, "bf16"));
  arena_free(&arena);
}

#define ON(emulator, test) \
  { #test " on " emulator, test, .initial_state = (emulator) }
#define ON_BOTH(test) ON("cuda-emu", test), ON("cuda-ptx", test)

int main(void) {
  const struct CMUnitTest tests[] = {
      ON_BOTH(test_layouts),
      ON_BOTH(test_arithmetic),
      ON_BOTH(test_raw_operands),
      ON_BOTH(test_a_graph_with_a_subnormal_operand),
      ON("cuda-emu", test_formats_that_do_not_mix_are_refused),
      cmocka_unit_test(test_a_kernel_that_converts_its_operands),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
