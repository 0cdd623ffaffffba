// The arithmetic of an H100's tensor cores, as Khattak and Mikaitis model it in "Accurate Models of
// NVIDIA Tensor Cores". The PTX ISA leaves this open. `make h100` holds it to their measurements.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// A block is the products that are summed in one step, which here is all those of an instruction.
// A term keeps `term_bits` below the block's exponent, and the sum `result_bits` below its own.
// The fp8 rows were measured through wgmma: docs/cuda.md says how the chip's own mma.sync differs.
#define MMA_FORMATS(X) /* name, spelling, bits in a register, exponent bits, fraction bits, */ \
  /* whether it has infinities, products a block, term bits, result bits */                    \
  X(F16, "f16", 16, 5, 10, true, 16, 25, 23)                                                   \
  X(BF16, "bf16", 16, 8, 7, true, 16, 25, 23)                                                  \
  X(TF32, "tf32", 32, 8, 10, true, 8, 25, 23)                                                  \
  X(E4M3, "e4m3", 8, 4, 3, false, 32, 13, 13)                                                  \
  X(E5M2, "e5m2", 8, 5, 2, true, 32, 13, 13)

typedef enum {
#define X(name, ...) MMA_##name,
  MMA_FORMATS(X)
#undef X
      MMA_FORMAT_COUNT
} MmaFormat;

enum { MMA_ROWS = 16, MMA_COLUMNS = 8, MMA_MOST_PRODUCTS = 32 };

typedef struct {
  const char *name;
  int bits, exponent_bits, fraction_bits;
  bool has_infinity; // if not, the greatest exponent holds numbers, and only all ones is a NaN
  int products, term_bits, result_bits;
} MmaFormatInfo;

extern const MmaFormatInfo mma_formats[MMA_FORMAT_COUNT];

MmaFormat mma_format_named(const char *name); // MMA_FORMAT_COUNT for any other word

// Whether one instruction can take A in one format and B in the other. False if either is unknown.
bool mma_formats_mix(MmaFormat a, MmaFormat b);

typedef struct {
  double value;
  int exponent; // as stored, so a subnormal has the least normal one; a zero's is far below all
} MmaOperand;

// Reads the low bits of a register. Of a tf32's 32, the lowest 13 are ignored.
MmaOperand mma_decode(MmaFormat format, uint32_t bits);
// Rounds to nearest even. Whatever is too large gives the largest finite number, as .satfinite
// does.
uint32_t mma_encode_saturating(MmaFormat format, double value);

// One element of A B + C, from a block of operands on each side. `format` is that of either side.
float mma_dot(MmaFormat format, const MmaOperand *row, const MmaOperand *column, float accumulator);
