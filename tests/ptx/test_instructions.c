// The PTX emulator on hand-written PTX, so these need no toolkit. Each expected value is worked out
// from the instruction's definition.
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "engine/backends/cuda/ptx/emulator.h"

enum { MAX_THREADS = 64 };

static const char kernel_format[] =
    ".version 8.0\n.target sm_90\n.address_size 64\n"
    ".global .align 4 .b8 table[8] = {1, 2, 3, 4, 5, 6, 7, 255};\n"
    ".const .u32 fixed[2] = {70000, 9}; /* a comment\n of two lines */\n"
    ".func (.param .b32 sum) add_to(.param .b64 place, .param .b32 step);\n"
    ".visible .entry k(.param .u64 .ptr .align 8 out) .maxntid 64, 1, 1 {\n"
    "  .reg .b64 %%d, %%out, %%r<4>; .reg .pred %%p<2>;\n"
    "  .local .align 8 .b8 own[16]; .shared .align 4 .b8 all[256]; .shared .u32 next;\n"
    "  ld.param.u64 %%out, [out]; mad.wide.u32 %%out, %%tid.x, 8, %%out; mov.b64 %%d, 0;\n"
    "  %s;\n"
    "  st.global.u64 [%%out], %%d; ret;\n}\n"
    ".func (.param .b32 sum) add_to(.param .b64 place, .param .b32 step) {\n"
    "  .reg .b64 %%r<3>; ld.param.b64 %%r0, [place]; ld.u32 %%r1, [%%r0];\n"
    "  ld.param.b32 %%r2, [step]; add.s32 %%r1, %%r1, %%r2; st.param.b32 [sum+0], %%r1; ret;\n}\n";

// Each thread runs `body`, and leaves its %d in `results`.
static bool run(const char *body, uint32_t threads, uint64_t *results, Error *err) {
  Arena arena = {0};
  const PtxModule *module = ptx_parse(arena_printf(&arena, kernel_format, body), &arena, err);
  HostBuffer buffer = {(unsigned char *)results, threads * sizeof *results, NULL};
  bool ok = module && ptx_launch(&(PtxLaunch){module,
                                              ptx_find_kernel(module, "k"),
                                              {1, 1, threads},
                                              (void *[]){&results},
                                              &buffer,
                                              1},
                                 &arena, err);
  arena_free(&arena);
  return ok;
}

typedef struct {
  const char *body;
  uint64_t result;
} Example;

static void assert_examples(const Example *examples, int count, int bits) {
  for (const Example *e = examples; e < examples + count; e++) {
    uint64_t result = 0;
    Error err;
    if (!run(e->body, 1, &result, &err)) fail_msg("%s: %s", e->body, err.message);
    result &= UINT64_MAX >> (64 - bits);
    if (result != e->result)
      fail_msg("%s gives %#" PRIx64 ", not %#" PRIx64, e->body, result, e->result);
  }
}

#define ASSERT_EXAMPLES(bits, ...)                       \
  do {                                                   \
    static const Example examples[] = {__VA_ARGS__};     \
    assert_examples(examples, COUNT_OF(examples), bits); \
  } while (0)

static void test_integers(void **state) {
  (void)state;
  ASSERT_EXAMPLES(32, {"add.sat.s32 %d, 2147483647, 5", 0x7fffffff},
                  {"mul.hi.s32 %d, -2, 3", 0xffffffff}, {"mul.hi.u32 %d, -2, 3", 2},
                  {"mad.lo.s32 %d, -2, 3, 10", 4}, {"div.s32 %d, -7, 2", 0xfffffffd},
                  {"rem.s32 %d, -7, 2", 0xffffffff}, {"div.u32 %d, -7, 2", 0x7ffffffc},
                  {"div.s32 %d, -2147483648, -1", 0x80000000}, {"abs.s32 %d, -5", 5},
                  {"dp4a.s32.u32 %d, 0xff010203, 0xff020202, 1000", 757},
                  {"dp2a.lo.u32.s32 %d, 0xffff0002, 0x0909ff03, 70000", 4471},
                  {"dp2a.hi.s32.s32 %d, 0xffff0002, 0xfe030909, 0", 8}, {"min.u16 %d, 65537, 2", 1},
                  {"max.s16 %d, 65535, 2", 2}, {"sub.cc.u32 %r0, 0, 1; subc.u32 %d, 5, 2", 2},
                  {"add.cc.u32 %r0, -1, 1; addc.cc.u32 %r0, -1, 0; addc.u32 %d, 5, 0", 6},
                  {"mad.lo.cc.u32 %r0, -1, 1, 1; madc.hi.u32 %d, -1, -1, 0", 0xffffffff});
  ASSERT_EXAMPLES(64, {"mul.wide.s32 %d, -2, 3", 0xfffffffffffffffa},
                  {"mad.wide.u32 %d, -1, 2, 4294967296", 0x2fffffffe},
                  {"mul.hi.u64 %d, -1, -1", 0xfffffffffffffffe},
                  {"div.s64 %d, -9223372036854775808, -1", 0x8000000000000000});
}

static void test_bits(void **state) {
  (void)state;
  ASSERT_EXAMPLES(32, {"shl.b32 %d, 1, 32", 0}, {"shr.s32 %d, -8, 200", 0xffffffff},
                  {"shr.u32 %d, -8, 1", 0x7ffffffc}, {"shf.l.wrap.b32 %d, 0xf0000000, 1, 36", 0x1f},
                  {"shf.r.clamp.b32 %d, 7, 9, 36", 9}, {"clz.b32 %d, 1", 31}, {"clz.b64 %d, 0", 64},
                  {"popc.b32 %d, -1", 32}, {"brev.b32 %d, 3", 0xc0000000},
                  {"bfe.u32 %d, 0xabcd, 4, 8", 0xbc}, {"bfe.s32 %d, 0xabcd, 4, 8", 0xffffffbc},
                  {"bfe.s32 %d, 0x80000000, 28, 8", 0xfffffff8},
                  {"bfi.b32 %d, 0x1f, 0xabcd, 4, 4", 0xabfd},
                  {"prmt.b32 %d, 0x83020100, 0x07060504, 0xb471", 0xff040701},
                  {"mov.b32 {%r0, %r1}, 0x12345678; mov.b32 %d, {%r1, %r0}", 0x56781234});
}

static void test_floats(void **state) {
  (void)state;
  ASSERT_EXAMPLES(
      32,
      // 1 + 2^-24 is a tie.
      {"add.rn.f32 %d, 0f3F800000, 0f33800000", 0x3f800000},
      {"add.rp.f32 %d, 0f3F800000, 0f33800000", 0x3f800001},
      {"sub.rz.f32 %d, 0f3F800000, 0f00000001", 0x3f7fffff},
      {"sub.rm.f32 %d, 0f3F800000, 0f3F800000", 0x80000000},
      {"mul.rz.f32 %d, 0f7F000000, 0f7F000000", 0x7f7fffff},
      {"fma.rn.f32 %d, 0f3F800001, 0f3F800001, 0fBF800002", 0x28800000},
      {"div.rm.f32 %d, 0f3F800000, 0f40400000", 0x3eaaaaaa},
      {"div.approx.f32 %d, 0f7F000000, 0f7F000000", 0}, {"sqrt.rp.f32 %d, 0f40000000", 0x3fb504f4},
      {"mul.f32 %d, 0f80800000, 0f3F000000", 0x80400000},
      {"mul.ftz.f32 %d, 0f80800000, 0f3F000000", 0x80000000},
      {"mul.ftz.f32 %d, 0f00400000, 0f4F000000", 0}, {"add.sat.f32 %d, 0f7FC00000, 0f3F800000", 0},
      {"max.f32 %d, 0f7FC00000, 0f3F800000", 0x3f800000},
      {"max.NaN.f32 %d, 0f7FC00000, 0f3F800000", 0x7fffffff},
      {"min.f32 %d, 0f00000000, 0f80000000", 0x80000000},
      {"copysign.f32 %d, 0f80000000, 0f40000000", 0xc0000000},
      {"ex2.approx.f32 %d, 0fC3000000", 0x00200000}, {"ex2.approx.ftz.f32 %d, 0fC3000000", 0});
  ASSERT_EXAMPLES(64, {"rcp.rn.f64 %d, 0d4008000000000000", 0x3fd5555555555555},
                  {"rcp.approx.ftz.f64 %d, 0d40080000FFFFFFFF", 0x3fd5555500000000});
}

static void test_conversions(void **state) {
  (void)state;
  ASSERT_EXAMPLES(
      32, {"cvt.s32.s8 %d, 0x180", 0xffffff80}, {"cvt.u8.u32 %d, 0x180", 0x80},
      {"cvt.sat.u8.s32 %d, -3", 0}, {"cvt.rni.s32.f32 %d, 0f40200000", 2},
      {"cvt.rmi.s32.f32 %d, 0fC0200000", 0xfffffffd},
      {"cvt.rzi.s32.f32 %d, 0f7F800000", 0x7fffffff}, {"cvt.rzi.u32.f32 %d, 0fC0200000", 0},
      {"cvt.rzi.s32.f32 %d, 0f7FC00000", 0}, {"cvt.rpi.f32.f32 %d, 0fBF000000", 0x80000000},
      // Just past a tie, which rounding through a double would lose.
      {"cvt.rn.f32.u64 %d, 0x8000008000000001", 0x5f000001},
      {"cvt.rz.f32.s32 %d, 2147483647", 0x4effffff}, {"cvt.rn.f16.f32 %d, 0f477FF000", 0x7c00},
      {"cvt.rz.f16.f32 %d, 0f477FF000", 0x7bff}, {"cvt.rm.f16.f32 %d, 0f80000001", 0x8001},
      {"cvt.rn.bf16.f32 %d, 0f3F818000", 0x3f82}, {"cvt.f32.f16 %d, 1", 0x33800000});
}

static void test_conversions_for_tensor_cores(void **state) {
  (void)state;
  ASSERT_EXAMPLES(
      32,
      // 1 + 2^-11 is a tie, which goes away from zero although 1 is even.
      {"cvt.rna.tf32.f32 %d, 0fBF801000", 0xbf802000},
      {"cvt.rna.tf32.f32 %d, 0f3F800FFF", 0x3f800000},
      {"cvt.rna.tf32.f32 %d, 0f7F7FFFFF", 0x7f800000},
      {"cvt.rna.tf32.f32 %d, 0f7FFFFFFF", 0x7fffe000},
      // 17 and 19 are ties between 16, 18 and 20.
      {"cvt.rn.satfinite.e4m3x2.f32 %d, 0f41880000, 0f41980000", 0x585a},
      // 480 and -infinity stop at 448.
      {"cvt.rn.satfinite.e4m3x2.f32 %d, 0f43F00000, 0fFF800000", 0x7efe},
      // -2^-10 is half of the least subnormal, and 7.5 * 2^-9 is just short of the least normal.
      {"cvt.rn.satfinite.e4m3x2.f32 %d, 0fBA800000, 0f3C700000", 0x8008},
      {"cvt.rn.satfinite.e4m3x2.f32 %d, 0fFFC00000, 0f00000000", 0x7f00},
      // 9 and 15 are ties, which go to 8 and 16.
      {"cvt.rn.satfinite.e5m2x2.f32 %d, 0f41100000, 0f41700000", 0x484c},
      {"cvt.rn.satfinite.e5m2x2.f32 %d, 0f7F800000, 0f7FC00000", 0x7b7f},
      // 448 and -2^-9, then a NaN and -0.
      {"cvt.rn.f16x2.e4m3x2 %d, 0x7e81", 0x5f009800},
      {"cvt.rn.f16x2.e4m3x2 %d, 0xff80", 0x7fff8000},
      {"cvt.rn.f16x2.e5m2x2 %d, 0xfc01", 0xfc000100},
      {"cvt.rn.f16x2.e5m2x2 %d, 0x7d7b", 0x7fff7b00});
}

static void test_predicates_and_branches(void **state) {
  (void)state;
  ASSERT_EXAMPLES(
      32, {"setp.lt.s32 %p0, -1, 0; selp.b32 %d, 7, 8, %p0", 7},
      {"setp.lo.u32 %p0, -1, 0; selp.b32 %d, 7, 8, %p0", 8},
      {"setp.ne.f32 %p0, 0f7FC00000, 0f00000000; @!%p0 mov.b32 %d, 1", 1},
      {"setp.geu.f32 %p0, 0f7FC00000, 0f00000000; not.pred %p1, %p0; @!%p1 mov.b32 %d, 1", 1},
      {"setp.eq.ftz.f32 %p0, 0f00000001, 0f80000000; @%p0 mov.b32 %d, 1", 1},
      {"again: add.s32 %d, %d, 3; setp.le.s32 %p0, %d, 9; @%p0 bra again", 12},
      {"mov.b32 %r0, 4; { .reg .b32 %r0; mov.b32 %r0, 5; } mov.b32 %d, %r0", 4});
}

static void test_memory_and_calls(void **state) {
  (void)state;
  ASSERT_EXAMPLES(
      32, {"ld.global.nc.s8 %d, [table+7]", 0xffffffff},
      {"mov.u64 %r0, table; add.s64 %r0, %r0, 6; ld.v2.u8 {%r1, %d}, [%r0+-4]", 4},
      {"ld.const.u32 %d, [fixed]", 70000},
      {"st.shared.u16 [next], 6; ld.shared.v2.u16 {%d, %r3}, [next]", 6},
      {"st.shared.u8 [next], 6; .pragma \"used_bytes_mask 1\"; ld.shared.u32 %d, [next];"
       "and.b32 %d, %d, 255",
       6},
      {"st.shared.u32 [next], 0x04030201; .pragma \"used_bytes_mask 1\"; ld.shared.u32 %d, [next]",
       0x04030201},
      {"st.local.v2.u32 [own+8], {1, 2}; .pragma \"used_bytes_mask 15\";"
       "ld.local.v2.u32 {%r3, %d}, [own+8]",
       2},
      {"st.local.v2.u32 [own+8], {1, 2}; ld.local.u32 %d, [own+12]", 2},
      {"st.shared.u32 [next], 6; cvta.shared.u64 %r0, next; ld.u32 %d, [%r0]", 6},
      {"st.local.u32 [own], 40; cvta.local.u64 %r0, own;"
       "{ .param .b64 a; .param .b32 b; .param .b32 c; st.param.b64 [a], %r0; st.param.b32 [b], 2;"
       "  call.uni (c), add_to, (a, b); ld.param.b32 %d, [c]; } mov.b32 %r0, 0",
       42});
}

static void test_shuffles_and_barriers(void **state) {
  (void)state;
  static const struct {
    const char *body;
    uint64_t in_thread_33, in_thread_63;
  } examples[] = {
      {"shfl.sync.bfly.b32 %d, %tid.x, 4, 31, -1", 37, 59},
      {"shfl.sync.down.b32 %d, %tid.x, 2, 31, -1", 35, 63},
      {"shfl.sync.up.b32 %d, %tid.x, 2, 0, -1", 33, 61},
      {"shfl.sync.up.b32 %r0|%p0, %tid.x, 2, 0, -1; selp.b32 %d, 7, 8, %p0", 8, 7},
      {"shfl.sync.idx.b32 %d, %tid.x, 2, 0x181f, -1", 34, 58},
      {"mad.lo.u32 %r0, %tid.x, 4, all; st.shared.u32 [%r0], %tid.x; bar.sync 0;"
       "mad.lo.s32 %r0, %tid.x, -4, all; ld.shared.u32 %d, [%r0+252]",
       30, 0},
  };
  for (int i = 0; i < COUNT_OF(examples); i++) {
    uint64_t results[MAX_THREADS] = {0};
    Error err;
    if (!run(examples[i].body, MAX_THREADS, results, &err)) fail_msg("%s", err.message);
    assert_int_equal(results[33], examples[i].in_thread_33);
    assert_int_equal(results[63], examples[i].in_thread_63);
  }
}

#define MMA_OPERANDS "{%r0, %r1, %r2, %r3}, {0, 0, 0, 0}, {0, 0}, {0, 0, 0, 0}"

static void test_refusals_name_their_cause(void **state) {
  (void)state;
  static const struct {
    const char *body;
    ErrorKind kind;
    const char *cause;
  } examples[] = {
      {"ret; atom.global.add.u32 %d, [%out], 1", ERROR_UNSUPPORTED, "know atom.global.add.u32"},
      {"add.rn.f16 %d, 1, 1", ERROR_UNSUPPORTED, "know add.rn.f16"},
      {"cvt.rz.tf32.f32 %d, 1", ERROR_UNSUPPORTED, "know cvt.rz.tf32.f32"},
      {"cvt.rn.f32.e4m3x2 %d, 1", ERROR_UNSUPPORTED, "know cvt.rn.f32.e4m3x2"},
      {"cvt.rn.satfinite.e4m3x2.f32 %d, 1", ERROR_UNSUPPORTED, "know cvt.rn.satfinite"},
      {"mma.sync.aligned.m16n8k16.row.col.f32.f16.bf16.f32 " MMA_OPERANDS, ERROR_UNSUPPORTED,
       "know mma"},
      {"mma.sync.aligned.m16n8k16.row.col.f32.e4m3.e4m3.f32 " MMA_OPERANDS, ERROR_UNSUPPORTED,
       "know mma"},
      {"max.f32 %d, 1, 2, 3", ERROR_UNSUPPORTED, "know max.f32"},
      {"mov.u32 %d, %clock", ERROR_UNSUPPORTED, "know %clock"},
      {"mov.u32 %d, %r4", ERROR_UNSUPPORTED, "know %r4"},
      {"bra nowhere", ERROR_UNSUPPORTED, "know nowhere"},
      {"bar.sync 1", ERROR_UNSUPPORTED, "know bar.sync"},
      {"shfl.sync.idx.b32 %d, 1, 0, 31, 3", ERROR_UNSUPPORTED, "part of a warp"},
      {"ld.u32 %d, [%r0", ERROR_UNSUPPORTED, "line 12 of the PTX: expected ']'"},
      {"ld.global.u64 %d, [%out+8]", ERROR_STRAY_ACCESS, "bounds"},
      {"ld.global.u32 %d, [%out+2]", ERROR_STRAY_ACCESS, "misaligned"},
      {"st.shared.u32 [all+256], 1", ERROR_STRAY_ACCESS, "out-of-bounds access to shared"},
      {"ld.local.u32 %d, [own+-4]", ERROR_STRAY_ACCESS, "out-of-bounds access to local"},
      {"ld.shared.u64 %d, [all]", ERROR_STRAY_ACCESS, "misaligned"},
      {"st.shared.u32 [next], %tid.x", ERROR_STRAY_ACCESS, "race"},
      {"setp.eq.u32 %p0, %tid.x, 5; @%p0 bar.sync 0", ERROR_MALFORMED, "divergent"},
      {".pragma \"used_bytes_mask 2\"; ld.shared.u32 %d, [next]", ERROR_STRAY_ACCESS, "shared"},
      {"ld.global.v2.u16 {%r3, %d}, [table+8]", ERROR_STRAY_ACCESS, "out-of-bounds"},
      {"trap", ERROR_MALFORMED, "trapped"},
  };
  for (int i = 0; i < COUNT_OF(examples); i++) {
    uint64_t results[MAX_THREADS] = {0};
    Error err = {0};
    if (run(examples[i].body, MAX_THREADS, results, &err) || err.kind != examples[i].kind ||
        !strstr(err.message, examples[i].cause))
      fail_msg("%s: wanted '%s', but got '%s'", examples[i].body, examples[i].cause, err.message);
  }
}

// The high half of the load lies past its array.
static void test_only_the_bytes_that_are_read_count(void **state) {
  (void)state;
  static const struct {
    const char *low, *high;
  } readers[] = {
      {"st.local.u16 [own], %r0; ld.local.u16 %d, [own]", "st.local.u32 [own], %r0"},
      {"cvt.u32.u16 %d, %r0", "cvt.u64.u32 %d, %r0"},
      {"mov.b32 {%r1, %r2}, %r0; cvt.u32.u16 %d, %r1", "mov.b32 {%r1, %d}, %r0"},
      {"cvt.u16.u32 %d, %r0", "cvt.sat.u16.u32 %d, %r0"},
      {"mov.b32 %r1, %r0; cvt.u16.u32 %d, %r1", "mov.b32 %r1, %r0; cvt.rn.f32.u32 %d, %r1"},
      {"cvt.u64.u32 %r1, %r0; cvt.s64.s16 %d, %r1", "cvt.s64.s32 %r1, %r0; shr.u64 %d, %r1, 40"},
      {"add.u32 %r1, %r0, 0; cvt.u32.u16 %d, %r1", "mul.hi.u32 %r1, %r0, 9; cvt.u32.u16 %d, %r1"},
      {"shr.u32 %r1, %r0, 0; cvt.u32.u16 %d, %r1", "shr.u32 %r1, %r0, 1; cvt.u32.u16 %d, %r1"},
      // The byte 1 is the f16 0x100.
      {"shr.u32 %r1, %r0, 8; cvt.rn.f16x2.e5m2x2 %r2, %r1; cvt.u32.u16 %r3, %r2;"
       "add.u32 %d, %r3, 2",
       "shr.u32 %r1, %r0, 8; cvt.rn.f16x2.e5m2x2 %r2, %r1; shr.u32 %d, %r2, 16"},
      {"bfe.u32 %d, %r0, 0, 16", "bfe.u32 %d, %r0, 1, 16"},
      {"and.b32 %d, %r0, 0xffff", "and.b32 %d, %r0, 0x1ffff"},
      {"shl.b32 %r1, %r0, 16; shr.u32 %d, %r1, 16", "shl.b32 %d, %r0, 15"},
      {"prmt.b32 %d, 0, %r0, 0x0054", "prmt.b32 %d, %r0, 0, 0x4420"},
  };
  const char *load =
      ".local .align 4 .b8 two[2]; st.local.u16 [two], 0x102; ld.local.u32 %r0, [two]";
  Arena arena = {0};
  for (int i = 0; i < COUNT_OF(readers); i++) {
    uint64_t result = 0;
    Error err = {0};
    assert_true(run(arena_printf(&arena, "%s; %s", load, readers[i].low), 1, &result, &err));
    assert_int_equal(result, 0x102);
    assert_false(run(arena_printf(&arena, "%s; %s", load, readers[i].high), 1, &result, &err));
    assert_int_equal(err.kind, ERROR_STRAY_ACCESS);
  }
  arena_free(&arena);
}

static void test_cut_text_never_gives_a_whole_module(void **state) {
  (void)state;
  Arena arena = {0};
  char *text = arena_printf(&arena, kernel_format, "ret");
  for (char *end = strrchr(text, '}'); end > text; end--) {
    *end = '\0';
    const PtxModule *module = ptx_parse(text, &arena, &(Error){0});
    assert_true(!module || !module->functions.count || !module->functions.items[0]->has_body);
  }
  arena_free(&arena);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_integers),
      cmocka_unit_test(test_bits),
      cmocka_unit_test(test_floats),
      cmocka_unit_test(test_conversions),
      cmocka_unit_test(test_conversions_for_tensor_cores),
      cmocka_unit_test(test_predicates_and_branches),
      cmocka_unit_test(test_memory_and_calls),
      cmocka_unit_test(test_shuffles_and_barriers),
      cmocka_unit_test(test_refusals_name_their_cause),
      cmocka_unit_test(test_only_the_bytes_that_are_read_count),
      cmocka_unit_test(test_cut_text_never_gives_a_whole_module),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
