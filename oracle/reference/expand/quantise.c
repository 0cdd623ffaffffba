// quantize and dequantize, spelled out in primitives.
#include "oracle/reference/expand/compose.h"

// A scale or a zero point, in a shape that broadcasts to `whole`.
static FlatNode *spread_out(FlatProgram *p, FlatNode *parameter, const TensorType *whole, int axis,
                            int64_t block) {
  if (parameter->type.rank == 0) return parameter;
  if (block)
    return compose_gather(p, parameter,
                          WITH(FLOORDIV, compose_iota(p, SHAPE(whole->shape[axis])), block), axis);
  TensorType line = parameter->type;
  while (line.rank < whole->rank - axis) line.shape[line.rank++] = 1;
  return compose_reshape(p, parameter, &line);
}

FlatNode *compose_quantisation(FlatProgram *p, GraphOp op, FlatNode *const *operands, DType dtype,
                               int axis, int64_t block) {
  DType outer = op == GRAPH_QUANTIZE ? operands[0]->type.dtype : dtype;
  DType inner = outer == DT_F64 || operands[1]->type.dtype == DT_F64 ? DT_F64 : DT_F32;
  FlatNode *in[3] = {0};
  for (int i = 0; i < 3 && operands[i]; i++) in[i] = compose_widen(p, operands[i], inner);
  FusedScope around = compose_enter(p, outer);
  // No rearranging is allowed for, so a quotient that is exactly a tie must still go to even.
  if (op == GRAPH_QUANTIZE && !around.freedoms) p->scope.freedoms &= ~FREEDOM_OF_FORMULA;
  for (int i = 1; i < 3 && in[i]; i++) in[i] = spread_out(p, in[i], &in[0]->type, axis, block);
  if (op == GRAPH_DEQUANTIZE) {
    FlatNode *steps = in[2] ? BINARY(SUB, in[0], in[2]) : in[0];
    return compose_leave(p, around, BINARY(MUL, steps, in[1]), dtype);
  }
  FlatNode *steps = BINARY(DIV, in[0], in[1]);
  if (!is_float(dtype)) steps = UNARY(ROUND, steps);
  if (in[2]) steps = BINARY(ADD, steps, in[2]);
  p->scope = around;
  return compose_saturating_cast(p, steps, dtype);
}
