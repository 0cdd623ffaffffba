#include "oracle/onnx/common/operators.h"

#include <stddef.h>

const char *onnx_operator_of(GraphOp op) {
  switch (op) {
  case GRAPH_RECIP: return "Reciprocal";
  case GRAPH_SQRT: return "Sqrt";
  case GRAPH_SIN: return "Sin";
  case GRAPH_FLOOR: return "Floor";
  case GRAPH_CEIL: return "Ceil";
  case GRAPH_ROUND: return "Round";
  case GRAPH_EXP: return "Exp";
  case GRAPH_LOG: return "Log";
  case GRAPH_COS: return "Cos";
  case GRAPH_TANH: return "Tanh";
  case GRAPH_ERF: return "Erf";
  case GRAPH_ATAN: return "Atan";
  case GRAPH_TAN: return "Tan";
  case GRAPH_SINH: return "Sinh";
  case GRAPH_COSH: return "Cosh";
  case GRAPH_ASIN: return "Asin";
  case GRAPH_ACOS: return "Acos";
  case GRAPH_ASINH: return "Asinh";
  case GRAPH_ACOSH: return "Acosh";
  case GRAPH_ATANH: return "Atanh";
  case GRAPH_SIGMOID: return "Sigmoid";
  case GRAPH_DIV: return "Div";
  case GRAPH_POW: return "Pow";
  case GRAPH_NEG: return "Neg";
  case GRAPH_ABS: return "Abs";
  case GRAPH_RELU: return "Relu";
  case GRAPH_SIGN: return "Sign";
  case GRAPH_ADD: return "Add";
  case GRAPH_SUB: return "Sub";
  case GRAPH_MUL: return "Mul";
  case GRAPH_MAXIMUM: return "Max";
  case GRAPH_MINIMUM: return "Min";
  case GRAPH_AND: return "And";
  case GRAPH_OR: return "Or";
  case GRAPH_XOR: return "Xor";
  case GRAPH_NOT: return "Not";
  case GRAPH_LT: return "Less";
  case GRAPH_LE: return "LessOrEqual";
  case GRAPH_GT: return "Greater";
  case GRAPH_GE: return "GreaterOrEqual";
  case GRAPH_EQ: return "Equal";
  case GRAPH_WHERE: return "Where";
  case GRAPH_RSQRT:
  case GRAPH_EXPM1:
  case GRAPH_LOG1P:
  case GRAPH_ERFC:
  case GRAPH_ATAN2:
  case GRAPH_COPYSIGN:
  case GRAPH_FMOD:
  case GRAPH_EXP2:
  case GRAPH_LOG2:
  case GRAPH_TRUNC:
  case GRAPH_MULACC:
  case GRAPH_NE:
  case ANY_OF(INTEGER_OPS):
  case ANY_OF(SOURCE_OPS):
  case ANY_OF(CONVERSION_OPS):
  case ANY_OF(TENSOR_OPS): break;
  }
  return NULL;
}
