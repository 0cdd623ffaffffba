// NVIDIA's math library, as NVRTC inlines it, run on the emulator. It uses directed rounding, carry
// chains, tables and calls, so a wrong instruction shows as a result past its documented error.
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "engine/backends/cuda/device/nvrtc.h"
#include "engine/backends/cuda/ptx/emulator.h"

enum { THREADS = 256, BLOCKS = 8, COUNT = THREADS * BLOCKS };

static long double power_of_self(long double x) { return powl(fabsl(x), x); }

static const struct {
  const char *call; // of x
  long double (*exact)(long double);
  int single_ulp, double_ulp;
} functions[] = {
    {"exp2(x)", exp2l, 2, 1}, {"exp(x)", expl, 2, 1},   {"log2(x)", log2l, 1, 1},
    {"log(x)", logl, 1, 1},   {"sin(x)", sinl, 2, 2},   {"cos(x)", cosl, 2, 2},
    {"tanh(x)", tanhl, 2, 1}, {"erf(x)", erfl, 2, 2},   {"atan(x)", atanl, 2, 2},
    {"sqrt(x)", sqrtl, 0, 0}, {"rint(x)", rintl, 0, 0}, {"pow(fabs(x), x)", power_of_self, 4, 2},
};

// Special values, then half of the rest near 1 and half of any size.
static uint64_t argument(PtxType type, int i) {
  static const double special[] = {0, -0.0, 1, -1, INFINITY, -INFINITY, NAN, 0x1p-140, 0x1p-1060};
  uint64_t bits = (i + 1) * UINT64_C(0x9e3779b97f4a7c15);
  if (i < COUNT_OF(special)) return ptx_float_bits(type, special[i], ROUND_NEAREST);
  if (i % 2) return bits >> (64 - ptx_bits(type));
  return ptx_float_bits(type, ldexpl((long double)(int64_t)bits, i % 14 - 69), ROUND_NEAREST);
}

static void assert_close(int function, PtxType type, uint64_t in, uint64_t out) {
  double x = ptx_float_value(type, in), got = ptx_float_value(type, out);
  uint64_t want = ptx_float_bits(type, functions[function].exact(x), ROUND_NEAREST);
  uint64_t allowed =
      type == PTX_F32 ? functions[function].single_ulp : functions[function].double_ulp;
  if (isnan(ptx_float_value(type, want)) ? !isnan(got)
                                         : (out > want ? out - want : want - out) > allowed)
    fail_msg("%s in f%d at %a gives %a, not %a", functions[function].call, ptx_bits(type), x, got,
             ptx_float_value(type, want));
}

static void check_functions(PtxType type) {
  Error err;
  if (!nvrtc_load((ImageKind){0}, &err)) skip();
  Arena arena = {0};
  Text source = {.arena = &arena};
  const char *name = type == PTX_F32 ? "float" : "double";
  for (int f = 0; f < COUNT_OF(functions); f++)
    text_printf(&source,
                "extern \"C\" __global__ void k%d(long long *cells) {\n"
                "  %s &x = *(%s *)&cells[blockIdx.x * blockDim.x + threadIdx.x]; x = %s;\n}\n",
                f, name, name, functions[f].call);
  Image ptx;
  bool compiled = nvrtc_compile(source.chars, (ImageKind){.architecture = 90}, &arena, &ptx, &err);
  const PtxModule *module = compiled ? ptx_parse(ptx.bytes, &arena, &err) : NULL;
  if (!module) fail_msg("%s", err.message);

  uint64_t *cells = ARENA_NEW(&arena, uint64_t, COUNT);
  HostBuffer buffer = {(unsigned char *)cells, COUNT * sizeof *cells, NULL};
  for (int f = 0; f < COUNT_OF(functions); f++) {
    for (int i = 0; i < COUNT; i++) cells[i] = argument(type, i);
    const PtxFunction *kernel = ptx_find_kernel(module, cuda_entry_name(&arena, f));
    if (!ptx_launch(
            &(PtxLaunch){module, kernel, {BLOCKS, 1, THREADS}, (void *[]){&cells}, &buffer, 1},
            &arena, &err))
      fail_msg("%s: %s", functions[f].call, err.message);
    for (int i = 0; i < COUNT; i++) assert_close(f, type, argument(type, i), cells[i]);
  }
  arena_free(&arena);
}

static void test_f32_is_within_its_documented_error(void **state) {
  (void)state;
  check_functions(PTX_F32);
}

static void test_f64_is_within_its_documented_error(void **state) {
  (void)state;
  check_functions(PTX_F64);
}

static void test_a_bad_source_comes_with_the_log(void **state) {
  (void)state;
  Error err;
  if (!nvrtc_load((ImageKind){0}, &err)) skip();
  Arena arena = {0};
  assert_false(nvrtc_compile("int x = no_such_name;",
                             (ImageKind){.is_cubin = true, .architecture = 90}, &arena, &(Image){0},
                             &err));
  assert_int_equal(err.kind, ERROR_MALFORMED);
  assert_non_null(strstr(err.message, "no_such_name"));
  arena_free(&arena);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_f32_is_within_its_documented_error),
      cmocka_unit_test(test_f64_is_within_its_documented_error),
      cmocka_unit_test(test_a_bad_source_comes_with_the_log),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
