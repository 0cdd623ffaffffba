#include "oracle/reference/numbers/draw.h"

#include <math.h>

uint64_t draw_threefry(uint64_t key, uint64_t counter) {
  static const int rotations[8] = {13, 15, 26, 6, 17, 29, 16, 24};
  uint32_t keys[3] = {(uint32_t)key, (uint32_t)(key >> 32)};
  keys[2] = 0x1BD11BDA ^ keys[0] ^ keys[1];
  uint32_t a = (uint32_t)counter + keys[0], b = (uint32_t)(counter >> 32) + keys[1];
#pragma GCC unroll 20
  for (int round = 0; round < 20; round++) {
    int rotation = rotations[round % 8];
    a += b;
    b = (b << rotation | b >> (32 - rotation)) ^ a;
    if (round % 4 == 3) {
      uint32_t injection = round / 4 + 1;
      a += keys[injection % 3];
      b += keys[(injection + 1) % 3] + injection;
    }
  }
  return (uint64_t)b << 32 | a;
}

uint64_t draw_element(const Draw *draw, DType dtype, int64_t index) {
  uint64_t word = draw_threefry(draw->seed, draw->first + draw->step * (uint64_t)index);
  if (!is_float(dtype) && draw->kind == DRAW_RANGE)
    word = draw->low + (draw->span ? word % draw->span : word);
  if (!is_float(dtype)) return word & mask_of(dtype);
  const FloatFormat *format = &encoding_formats[dtype];
  // A scale is never negative, so it is one of the eight powers of two around 1.
  if (is_scale_format(format) && draw->kind == DRAW_INPUT)
    return encoding_encode(dtype, ldexp(1, (int)(word >> 61) - 4));
  double fraction = (double)(int64_t)(word >> (64 - format->precision)) * format->unit;
  if (draw->kind == DRAW_RANGE)
    return encoding_encode(
        dtype, encoding_nearest(dtype, fraction * (double)draw->span + (double)(int64_t)draw->low));
  return encoding_encode(dtype, draw->kind == DRAW_INPUT ? 2 * fraction - 1 : fraction);
}
