// Conversions between dtypes.
#include <math.h>

#include "oracle/onnx/import/core/importer.h"
#include "oracle/reference/numbers/encoding.h"

enum { UP, DOWN, NEAREST };

// Our cast gives the nearest power of two. The other directions are one step from that at most.
static Val to_scale(Importer *im, Val x, int direction, bool saturates) {
  if (direction == NEAREST && saturates) return cast_saturating(im, x, DT_F8E8M0);
  x = holds_floats(im, x) ? widen(im, x) : cast(im, x, DT_F64);
  Val y = cast(im, cast_saturating(im, x, DT_F8E8M0), dtype_of(im, x));
  if (direction == UP) y = OP(WHERE, OP(LT, y, x), OP(MUL, y, number(2)), y);
  if (direction == DOWN) y = OP(WHERE, OP(GT, y, x), OP(MUL, y, number(0.5)), y);
  if (!saturates) {
    const FloatFormat *format = &encoding_formats[DT_F8E8M0];
    Val is_large_enough = OP(GE, x, number(format->least));
    y = OP(WHERE, OP(AND, is_large_enough, OP(LE, x, number(format->largest))), y, number(NAN));
  }
  return cast_saturating(im, y, DT_F8E8M0);
}

// Both attributes are only for floats of 8 bits.
static Val convert(Importer *im) {
  REQUIRE(has_input(im, 1) || ATTRIBUTE("to", INT), "it names no dtype");
  Val x = input(im, 0);
  DType to = has_input(im, 1) ? dtype_of(im, input(im, 1)) : dtype_attribute(im, "to", DT_F32);
  bool saturates = int_attribute(im, "saturate", 1);
  int direction = choice_attribute(im, "round_mode", "up down nearest");
  if (to == DT_F8E8M0) return to_scale(im, x, direction, saturates);
  return saturates && is_float(to) && width_of(to) == 8 ? cast_saturating(im, x, to)
                                                        : cast(im, x, to);
}

static Val reinterpret(Importer *im) {
  REQUIRE(ATTRIBUTE("to", INT), "it names no dtype");
  Val x = input(im, 0);
  GraphNode node = graph_node_defaults(GRAPH_BITCAST);
  node.dtype = dtype_attribute(im, "to", DT_F32);
  if (dtype_of(im, x) == DT_BOOL) x = cast(im, x, DT_U8);
  SUPPORT(node.dtype != DT_BOOL, "most bytes are no bool");
  return emit(im, node, &x, 1);
}

const Operator cast_operators[] = {{"Cast", .convert = convert},
                                   {"CastLike", .convert = convert},
                                   {"BitCast", .convert = reinterpret},
                                   {0}};
