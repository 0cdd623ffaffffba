// A source file's declarations: types, and the helpers that its kernels turn out to need.
#include <string.h>

#include "engine/codegen/render/writer.h"

typedef struct {
  const char *name, *calls[2], *text;
} Helper;

#define REINTERPRET(name, from, to)                             \
  {                                                             \
    name, {0},                                                  \
        to " " name "(" from " x) { union { " from " from; " to \
           " to; } u; u.from = x; return u.to; }\n"             \
  }

static const Helper helpers[] = {
    REINTERPRET("f32_from_bits", "u32", "f32"),
    REINTERPRET("f64_from_bits", "u64", "f64"),
    REINTERPRET("f32_bits", "f32", "u32"),
    REINTERPRET("f64_bits", "f64", "u64"),
    {"bf16_widen", {"f32_from_bits"}, "f32 bf16_widen(u32 h) { return f32_from_bits(h << 16); }\n"},
    // These two take a format of `m` fraction and `e` exponent bits. The first needs e < 8.
    {"narrow_widen",
     {"f32_from_bits", "f32_bits"},
     "f32 narrow_widen(u32 h, i32 m, i32 e) {\n"
     "  u32 sign = h >> (m + e) << 31, rest = h & ((1 << (m + e)) - 1), exponent = rest >> m;\n"
     "  u32 rebias = 128 - (1 << (e - 1));\n"
     "  f32 least = f32_from_bits((rebias + 1 - m) << 23);\n"
     "  u32 offset = (exponent + 1) >> e ? rebias << 24 : rebias << 23;\n"
     "  u32 bits = exponent ? (rest << (23 - m)) + offset : f32_bits((f32)(i32)rest * least);\n"
     "  return f32_from_bits(bits | sign);\n"
     "}\n"},
    {"narrow_round",
     {"f64_bits"},
     "u32 narrow_round(f64 x, i32 m, i32 e) {\n"
     "  u64 bits = f64_bits(x), rest = bits << 1 >> 1, one = 1;\n"
     "  u32 sign = (u32)(bits >> 63) << (m + e), infinity = ((1 << e) - 1) << m;\n"
     "  if (rest > (u64)0x7ff << 52) return infinity | 1 << (m - 1);\n"
     "  i32 exponent = (i32)(rest >> 52) - 1024 + (1 << (e - 1));\n"
     "  i32 shift = 52 - m + (exponent < 1 ? 1 - exponent : 0);\n"
     "  if (shift > 54) return sign;\n"
     "  u64 digits = (rest & ((one << 52) - 1)) | one << 52;\n"
     "  digits = (digits + (one << (shift - 1)) - 1 + (digits >> shift & 1)) >> shift;\n"
     "  u32 size = (u32)digits + (exponent < 1 ? 0 : (exponent - 1) << m);\n"
     "  return sign | (size < infinity ? size : infinity);\n"
     "}\n"},
    // Folds the bits that a double would lose into one, so that rounding to a half rounds once.
    {"u64_sticky",
     {0},
     "f64 u64_sticky(u64 x) {\n"
     "  return x >> 53 ? (f64)(i64)(x >> 11 | ((x & 2047) != 0)) * 2048.0 : (f64)(i64)x;\n"
     "}\n"},
    {"i64_sticky",
     {"u64_sticky"},
     "f64 i64_sticky(i64 x) { return x < 0 ? -u64_sticky(0 - (u64)x) : u64_sticky(x); }\n"},
    {"u64_to_f32",
     {0},
     "f32 u64_to_f32(u64 x) { return x >> 63 ? (f32)(i64)(x >> 1 | (x & 1)) * 2.0f : (f32)(i64)x; "
     "}\n"},
    {"u64_to_f64",
     {0},
     "f64 u64_to_f64(u64 x) { return x >> 63 ? (f64)(i64)(x >> 1 | (x & 1)) * 2.0 : (f64)(i64)x; "
     "}\n"},
    {"f64_to_i64",
     {0},
     "i64 f64_to_i64(f64 x) { return x >= -9223372036854775808.0 && x < 9223372036854775808.0 ? "
     "(i64)x : 0; }\n"},
    {"f64_to_u64",
     {0},
     "u64 f64_to_u64(f64 x) {\n"
     "  if (!(x >= 1.0 && x < 18446744073709551616.0)) return 0;\n"
     "  return x < 9223372036854775808.0 ? (u64)(i64)x : (u64)(i64)(x / 2.0) << 1;\n"
     "}\n"},
    {"u64_div", {0}, "u64 u64_div(u64 a, u64 b) { return b ? a / b : 0; }\n"},
    {"i64_cdiv",
     {0},
     "i64 i64_cdiv(i64 a, i64 b) { return b == -1 ? (i64)(0 - (u64)a) : b ? a / b : 0; }\n"},
    {"i64_div",
     {"i64_cdiv"},
     "i64 i64_div(i64 a, i64 b) {\n"
     "  i64 q = i64_cdiv(a, b);\n"
     "  return q - (b && (u64)q * (u64)b != (u64)a && (a < 0) != (b < 0));\n"
     "}\n"},
};

Source source_new(Arena *arena, Dialect dialect) {
  Source source = {.dialect = dialect, .declarations.arena = arena, .kernels.arena = arena};
  text_puts(
      &source.declarations,
      dialect.style
          ? dialect.style->prelude
          : "typedef signed char i8; typedef short i16; typedef int i32; typedef long long i64;\n"
            "typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32;\n"
            "typedef unsigned long long u64; typedef float f32; typedef double f64;\n");
  if (dialect.is_cuda) text_puts(&source.declarations, cuda_prelude);
  text_puts(&source.kernels, "");
  return source;
}

bool source_introduces(Source *source, const char *name) {
  for (int i = 0; i < source->declared.count; i++)
    if (strcmp(source->declared.items[i], name) == 0) return false;
  LIST_PUSH(source->declarations.arena, &source->declared, name);
  return true;
}

const char *source_helper(Source *source, const char *name) {
  if (!source_introduces(source, name)) return name;
  for (const Helper *helper = helpers; helper < helpers + COUNT_OF(helpers); helper++) {
    if (strcmp(helper->name, name) != 0) continue;
    for (int i = 0; i < COUNT_OF(helper->calls) && helper->calls[i]; i++)
      source_helper(source, helper->calls[i]);
    const Dialect *dialect = &source->dialect;
    const char *qualifier = dialect->is_cuda ? "static __device__" : "static";
    form_write(&source->declarations, "$0 $1",
               (const char *[]){dialect->style ? dialect->style->helper : qualifier, helper->text});
    return name;
  }
  UNREACHABLE("there is no helper named %s", name);
}

const char *source_text(const Source *source) {
  const Text *first = &source->declarations, *second = &source->kernels;
  char *text = arena_alloc_unset(second->arena, first->length + second->length + 1, 1);
  memcpy(mempcpy(text, first->chars, first->length), second->chars, second->length + 1);
  return text;
}
