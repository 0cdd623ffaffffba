// The cosine windows of signal processing.
#include <math.h>

#include "oracle/onnx/import/core/importer.h"

// a - b cos(x) + c cos(2x), with x going once around the circle.
static Val cosine_window(Importer *im, Val a, Val b, Val c) {
  int64_t length = constant_integer(im, input(im, 0));
  REQUIRE(length >= 0, "its size is negative");
  int64_t period = int_attribute(im, "periodic", 1) ? length : length - 1;
  DType dtype = dtype_attribute(im, "output_datatype", DT_F32),
        wide = dtype == DT_F64 ? DT_F64 : DT_F32;
  begin_formula(im);
  Val x = OP(MUL, cast(im, ramp(im, fixed(length), 0), wide), number(2 * M_PI / (double)period));
  Val y = OP(SUB, a, OP(MUL, OP(COS, x), b));
  if (c.literal.value != 0) y = OP(ADD, y, OP(MUL, OP(COS, OP(ADD, x, x)), c));
  return cast(im, y, dtype);
}

static Val hann(Importer *im) { return cosine_window(im, number(0.5), number(0.5), number(0)); }
static Val blackman(Importer *im) {
  return cosine_window(im, number(0.42), number(0.5), number(0.08));
}

static Val hamming(Importer *im) {
  if (im->opset < 29) return cosine_window(im, number(25.0 / 46), number(21.0 / 46), number(0));
  return cosine_window(im, float_attribute(im, "alpha", 0.54f), float_attribute(im, "beta", 0.46f),
                       number(0));
}

const Operator signal_operators[] = {{"HannWindow", .convert = hann},
                                     {"HammingWindow", .convert = hamming},
                                     {"BlackmanWindow", .convert = blackman},
                                     {0}};
