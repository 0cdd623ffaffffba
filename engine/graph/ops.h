// Every op of the graph format, declared once, in the list of its class.
#pragma once

#include "engine/base/error.h"

enum { ANY_COUNT = -1 };

enum {
  IS_ELEMENTWISE = 1 << 0,   // its operands broadcast, and it maps each element by itself
  IS_MATH_FUNCTION = 1 << 1, // it may be wrong by a budget of some ULP
  IS_STEP_FUNCTION = 1 << 2, // it is piecewise constant, so no gradient passes
  IS_INTEGER_DIVISION = 1 << 3,
  IS_BITWISE = 1 << 4,
  IS_COMPARISON = 1 << 5,
  IS_CONVERSION = 1 << 6,
  IS_MOVEMENT = 1 << 7,
  IS_REDUCTION = 1 << 8,
  IS_POOL = 1 << 9,
  READS_ROWS = 1 << 10, // an element of the result depends on a whole row or window
  IS_CONVOLUTION = 1 << 11,
  IS_TRANSPOSED = 1 << 12,
  IS_FUSED = 1 << 13, // it is judged as one function, whose inner arithmetic is at least f32
  IS_ACTIVATION = 1 << 14,
  IS_INDEXED = 1 << 15,     // its second operand holds indices
  TAKES_ONE_MORE = 1 << 16, // an optional operand may follow the others
};

// A row is: name, spelling, operands, results, properties, signature.
//
// The signature names the arguments that follow the operands, for the parser and the printer. One
// that ends in `?` may be left out, and then has the default that graph_node_defaults gives it.
#define SOURCE_OPS(X)                                                                       \
  X(INPUT, "input", 0, 1, 0, "dtype shape values? seed? file? low? high? strides? offset?") \
  X(CONST, "const", 0, 1, 0, "dtype value shape?")                                          \
  X(ARANGE, "arange", 0, 1, 0, "dtype n")                                                   \
  X(VAR, "var", 0, 1, 0, "min max value")

#define MATH_OPS(X)                                              \
  X(EXP2, "exp2", 1, 1, IS_ELEMENTWISE | IS_MATH_FUNCTION, "")   \
  X(LOG2, "log2", 1, 1, IS_ELEMENTWISE | IS_MATH_FUNCTION, "")   \
  X(SIN, "sin", 1, 1, IS_ELEMENTWISE | IS_MATH_FUNCTION, "")     \
  X(POW, "pow", 2, 1, IS_ELEMENTWISE | IS_MATH_FUNCTION, "")     \
  X(EXP, "exp", 1, 1, IS_ELEMENTWISE | IS_MATH_FUNCTION, "")     \
  X(LOG, "log", 1, 1, IS_ELEMENTWISE | IS_MATH_FUNCTION, "")     \
  X(COS, "cos", 1, 1, IS_ELEMENTWISE | IS_MATH_FUNCTION, "")     \
  X(TANH, "tanh", 1, 1, IS_ELEMENTWISE | IS_MATH_FUNCTION, "")   \
  X(ERF, "erf", 1, 1, IS_ELEMENTWISE | IS_MATH_FUNCTION, "")     \
  X(ATAN, "atan", 1, 1, IS_ELEMENTWISE | IS_MATH_FUNCTION, "")   \
  X(RSQRT, "rsqrt", 1, 1, IS_ELEMENTWISE | IS_MATH_FUNCTION, "") \
  X(EXPM1, "expm1", 1, 1, IS_ELEMENTWISE | IS_MATH_FUNCTION, "") \
  X(LOG1P, "log1p", 1, 1, IS_ELEMENTWISE | IS_MATH_FUNCTION, "") \
  X(TAN, "tan", 1, 1, IS_ELEMENTWISE | IS_MATH_FUNCTION, "")     \
  X(SINH, "sinh", 1, 1, IS_ELEMENTWISE | IS_MATH_FUNCTION, "")   \
  X(COSH, "cosh", 1, 1, IS_ELEMENTWISE | IS_MATH_FUNCTION, "")   \
  X(ASIN, "asin", 1, 1, IS_ELEMENTWISE | IS_MATH_FUNCTION, "")   \
  X(ACOS, "acos", 1, 1, IS_ELEMENTWISE | IS_MATH_FUNCTION, "")   \
  X(ASINH, "asinh", 1, 1, IS_ELEMENTWISE | IS_MATH_FUNCTION, "") \
  X(ACOSH, "acosh", 1, 1, IS_ELEMENTWISE | IS_MATH_FUNCTION, "") \
  X(ATANH, "atanh", 1, 1, IS_ELEMENTWISE | IS_MATH_FUNCTION, "") \
  X(ERFC, "erfc", 1, 1, IS_ELEMENTWISE | IS_MATH_FUNCTION, "")   \
  X(ATAN2, "atan2", 2, 1, IS_ELEMENTWISE | IS_MATH_FUNCTION, "") \
  X(SIGMOID, "sigmoid", 1, 1, IS_ELEMENTWISE | IS_MATH_FUNCTION, "")

#define ROUNDING_OPS(X)                                          \
  X(TRUNC, "trunc", 1, 1, IS_ELEMENTWISE | IS_STEP_FUNCTION, "") \
  X(FLOOR, "floor", 1, 1, IS_ELEMENTWISE | IS_STEP_FUNCTION, "") \
  X(CEIL, "ceil", 1, 1, IS_ELEMENTWISE | IS_STEP_FUNCTION, "")   \
  X(ROUND, "round", 1, 1, IS_ELEMENTWISE | IS_STEP_FUNCTION, "")

#define FLOAT_OPS(X)                                \
  X(RECIP, "recip", 1, 1, IS_ELEMENTWISE, "")       \
  X(SQRT, "sqrt", 1, 1, IS_ELEMENTWISE, "")         \
  X(DIV, "div", 2, 1, IS_ELEMENTWISE, "")           \
  X(COPYSIGN, "copysign", 2, 1, IS_ELEMENTWISE, "") \
  X(FMOD, "fmod", 2, 1, IS_ELEMENTWISE, "")         \
  MATH_OPS(X)                                       \
  ROUNDING_OPS(X)

#define NUMBER_OPS(X)                                          \
  X(NEG, "neg", 1, 1, IS_ELEMENTWISE, "")                      \
  X(ABS, "abs", 1, 1, IS_ELEMENTWISE, "")                      \
  X(RELU, "relu", 1, 1, IS_ELEMENTWISE, "")                    \
  X(SIGN, "sign", 1, 1, IS_ELEMENTWISE | IS_STEP_FUNCTION, "") \
  X(ADD, "add", 2, 1, IS_ELEMENTWISE, "")                      \
  X(SUB, "sub", 2, 1, IS_ELEMENTWISE, "")                      \
  X(MUL, "mul", 2, 1, IS_ELEMENTWISE, "")                      \
  X(MAXIMUM, "maximum", 2, 1, IS_ELEMENTWISE, "")              \
  X(MINIMUM, "minimum", 2, 1, IS_ELEMENTWISE, "")              \
  X(MULACC, "mulacc", 3, 1, IS_ELEMENTWISE, "")

#define DIVISION_OPS(X)                                                   \
  X(CDIV, "cdiv", 2, 1, IS_ELEMENTWISE | IS_INTEGER_DIVISION, "")         \
  X(CMOD, "cmod", 2, 1, IS_ELEMENTWISE | IS_INTEGER_DIVISION, "")         \
  X(FLOORDIV, "floordiv", 2, 1, IS_ELEMENTWISE | IS_INTEGER_DIVISION, "") \
  X(FLOORMOD, "floormod", 2, 1, IS_ELEMENTWISE | IS_INTEGER_DIVISION, "")

#define INTEGER_OPS(X)                    \
  DIVISION_OPS(X)                         \
  X(SHL, "shl", 2, 1, IS_ELEMENTWISE, "") \
  X(SHR, "shr", 2, 1, IS_ELEMENTWISE, "")

#define BITWISE_OPS(X)                                 \
  X(AND, "and", 2, 1, IS_ELEMENTWISE | IS_BITWISE, "") \
  X(OR, "or", 2, 1, IS_ELEMENTWISE | IS_BITWISE, "")   \
  X(XOR, "xor", 2, 1, IS_ELEMENTWISE | IS_BITWISE, "") \
  X(NOT, "not", 1, 1, IS_ELEMENTWISE | IS_BITWISE, "")

#define COMPARISON_OPS(X)                               \
  X(LT, "lt", 2, 1, IS_ELEMENTWISE | IS_COMPARISON, "") \
  X(LE, "le", 2, 1, IS_ELEMENTWISE | IS_COMPARISON, "") \
  X(GT, "gt", 2, 1, IS_ELEMENTWISE | IS_COMPARISON, "") \
  X(GE, "ge", 2, 1, IS_ELEMENTWISE | IS_COMPARISON, "") \
  X(EQ, "eq", 2, 1, IS_ELEMENTWISE | IS_COMPARISON, "") \
  X(NE, "ne", 2, 1, IS_ELEMENTWISE | IS_COMPARISON, "")

#define SELECTION_OPS(X) X(WHERE, "where", 3, 1, IS_ELEMENTWISE, "")

#define ELEMENTWISE_OPS(X) \
  FLOAT_OPS(X)             \
  NUMBER_OPS(X)            \
  INTEGER_OPS(X)           \
  BITWISE_OPS(X)           \
  COMPARISON_OPS(X)        \
  SELECTION_OPS(X)

#define CONVERSION_OPS(X)                                 \
  X(CAST, "cast", 1, 1, IS_CONVERSION, "dtype saturate?") \
  X(BITCAST, "bitcast", 1, 1, IS_CONVERSION, "dtype")

#define MOVEMENT_OPS(X)                             \
  X(RESHAPE, "reshape", 1, 1, IS_MOVEMENT, "shape") \
  X(PERMUTE, "permute", 1, 1, IS_MOVEMENT, "axes")  \
  X(EXPAND, "expand", 1, 1, IS_MOVEMENT, "shape")   \
  X(FLIP, "flip", 1, 1, IS_MOVEMENT, "axes")        \
  X(PAD, "pad", 1, 1, IS_MOVEMENT, "widths value?") \
  X(SHRINK, "shrink", 1, 1, IS_MOVEMENT, "bounds")  \
  X(SLICE, "slice", 1, 1, IS_MOVEMENT, "bounds steps?")

#define JOIN_OPS(X)                           \
  X(STACK, "stack", ANY_COUNT, 1, 0, "axis?") \
  X(CONCAT, "concat", ANY_COUNT, 1, 0, "axis?")

#define REDUCTION_OPS(X)                                              \
  X(SUM, "sum", 1, 1, IS_REDUCTION | READS_ROWS, "axes? keepdims?")   \
  X(PROD, "prod", 1, 1, IS_REDUCTION | READS_ROWS, "axes? keepdims?") \
  X(MAX, "max", 1, 1, IS_REDUCTION | READS_ROWS, "axes? keepdims?")   \
  X(MIN, "min", 1, 1, IS_REDUCTION | READS_ROWS, "axes? keepdims?")   \
  X(MEAN, "mean", 1, 1, IS_REDUCTION | READS_ROWS | IS_FUSED, "axes? keepdims?")

#define SCAN_OPS(X)                               \
  X(CUMSUM, "cumsum", 1, 1, READS_ROWS, "axis")   \
  X(CUMPROD, "cumprod", 1, 1, READS_ROWS, "axis") \
  X(CUMMAX, "cummax", 1, 1, READS_ROWS, "axis")

#define ACTIVATION_OPS(X)                                         \
  X(GELU, "gelu", 1, 1, IS_FUSED | IS_ACTIVATION, "approximate?") \
  X(SILU, "silu", 1, 1, IS_FUSED | IS_ACTIVATION, "")             \
  X(SOFTPLUS, "softplus", 1, 1, IS_FUSED | IS_ACTIVATION, "")

#define SOFTMAX_OPS(X)                                                \
  X(SOFTMAX, "softmax", 1, 1, IS_FUSED | READS_ROWS, "axis?")         \
  X(LOG_SOFTMAX, "log_softmax", 1, 1, IS_FUSED | READS_ROWS, "axis?") \
  X(LOGSUMEXP, "logsumexp", 1, 1, IS_FUSED | READS_ROWS, "axes? keepdims?")

#define NORM_OPS(X)                                            \
  X(RMS_NORM, "rms_norm", 2, 1, IS_FUSED | READS_ROWS, "eps?") \
  X(LAYER_NORM, "layer_norm", 3, 1, IS_FUSED | READS_ROWS, "eps?")

#define QUANTISATION_OPS(X)                                                      \
  X(QUANTIZE, "quantize", 2, 1, IS_FUSED | TAKES_ONE_MORE, "dtype axis? block?") \
  X(DEQUANTIZE, "dequantize", 2, 1, IS_FUSED | TAKES_ONE_MORE, "dtype axis? block?")

// The layers of a model, for which frameworks have kernels of their own.
#define LAYER_OPS(X)                                                      \
  ACTIVATION_OPS(X)                                                       \
  SOFTMAX_OPS(X)                                                          \
  NORM_OPS(X)                                                             \
  X(ATTENTION, "attention", 3, 1, IS_FUSED | READS_ROWS | TAKES_ONE_MORE, \
    "causal? scale? softcap?")                                            \
  QUANTISATION_OPS(X)                                                     \
  X(RESIZE, "resize", 1, 1, IS_FUSED | READS_ROWS, "shape mode? coordinates?")

#define ORDER_OPS(X)                                    \
  X(ARGMAX, "argmax", 1, 1, READS_ROWS, "axis")         \
  X(ARGMIN, "argmin", 1, 1, READS_ROWS, "axis")         \
  X(SORT, "sort", 1, 1, READS_ROWS, "axis descending?") \
  X(TOPK, "topk", 1, 2, READS_ROWS, "k axis?")

#define INDEXING_OPS(X)                                                         \
  X(GATHER, "gather", 2, 1, IS_INDEXED | READS_ROWS, "axis?")                   \
  X(SCATTER_ADD, "scatter_add", 3, 1, IS_INDEXED | READS_ROWS, "axis?")         \
  X(SCATTER, "scatter", 3, 1, IS_INDEXED | READS_ROWS, "axis?")                 \
  X(TAKE_ALONG_AXIS, "take_along_axis", 2, 1, IS_INDEXED | READS_ROWS, "axis?") \
  X(DYNAMIC_SLICE, "dynamic_slice", 2, 1, IS_INDEXED | READS_ROWS, "shape")

// Each op over windows comes in three forms, for one, two and three spatial axes.
#define IN_EVERY_RANK(X, name, spelling, ...) \
  X(name##1D, spelling "1d", __VA_ARGS__)     \
  X(name##2D, spelling "2d", __VA_ARGS__)     \
  X(name##3D, spelling "3d", __VA_ARGS__)

#define CONVOLUTION_OPS(X)                                          \
  IN_EVERY_RANK(X, CONV, "conv", 2, 1, IS_CONVOLUTION | READS_ROWS, \
                "stride? padding? dilation? groups?")               \
  IN_EVERY_RANK(X, CONV_TRANSPOSE, "conv_transpose", 2, 1,          \
                IS_CONVOLUTION | IS_TRANSPOSED | READS_ROWS,        \
                "stride? padding? dilation? groups? output_padding?")

#define MAXPOOL_OPS(X) \
  IN_EVERY_RANK(X, MAXPOOL, "maxpool", 1, 1, IS_POOL | READS_ROWS, "kernel stride? padding?")
#define AVGPOOL_OPS(X)                                                        \
  IN_EVERY_RANK(X, AVGPOOL, "avgpool", 1, 1, IS_POOL | IS_FUSED | READS_ROWS, \
                "kernel stride? padding?")
#define POOL_OPS(X) MAXPOOL_OPS(X) AVGPOOL_OPS(X)
#define WINDOW_OPS(X) CONVOLUTION_OPS(X) POOL_OPS(X)

#define RANDOM_OPS(X)                                         \
  X(RAND, "rand", 0, 1, 0, "dtype shape seed")                \
  X(UNIFORM, "uniform", 0, 1, 0, "dtype shape low high seed") \
  X(NORMAL, "normal", 0, 1, 0, "dtype shape mean std seed")   \
  X(RANDINT, "randint", 0, 1, 0, "dtype shape low high seed")

// These leave the value as it is.
#define IDENTITY_OPS(X)                                      \
  X(CONTIGUOUS, "contiguous", 1, 1, 0, "")                   \
  X(DETACH, "detach", 1, 1, 0, "")                           \
  X(CONTIGUOUS_BACKWARD, "contiguous_backward", 1, 1, 0, "") \
  X(COPY, "copy", 1, 1, 0, "device")                         \
  X(SHARD, "shard", 1, 1, 0, "devices axis")

// All that does not work element by element.
#define TENSOR_OPS(X)                                                                 \
  MOVEMENT_OPS(X)                                                                     \
  JOIN_OPS(X)                                                                         \
  REDUCTION_OPS(X)                                                                    \
  X(MATMUL, "matmul", 2, 1, READS_ROWS, "dtype?")                                     \
  SCAN_OPS(X)                                                                         \
  LAYER_OPS(X)                                                                        \
  ORDER_OPS(X)                                                                        \
  INDEXING_OPS(X)                                                                     \
  WINDOW_OPS(X)                                                                       \
  X(ASSIGN, "assign", 2, 1, 0, "")                                                    \
  X(CALL, "call", ANY_COUNT, ANY_COUNT, 0, "precompile? precompile_backward? fused?") \
  X(GRAD, "grad", 2, 1, 0, "")                                                        \
  RANDOM_OPS(X)                                                                       \
  X(MULTINOMIAL, "multinomial", 1, 1, 0, "n replacement seed")                        \
  IDENTITY_OPS(X)

// For the switches over arithmetic. Each of these has to be one run of the list below.
#define NOT_ARITHMETIC_OPS(X) COMPARISON_OPS(X) SELECTION_OPS(X) CONVERSION_OPS(X) TENSOR_OPS(X)
#define NOT_FLOAT_ARITHMETIC_OPS(X) INTEGER_OPS(X) BITWISE_OPS(X) NOT_ARITHMETIC_OPS(X)

#define GRAPH_OPS(X) SOURCE_OPS(X) ELEMENTWISE_OPS(X) CONVERSION_OPS(X) TENSOR_OPS(X)

typedef enum {
#define X(name, ...) GRAPH_##name,
  GRAPH_OPS(X)
#undef X
} GraphOp;

enum { GRAPH_OP_COUNT = COUNT_ROWS(GRAPH_OPS) };

// `case ANY_OF(MATH_OPS):` stands for a whole list. A switch that uses it needs no `default`, so
// the compiler points at the switch when a new op has to be treated by itself there.
#define ANY_OF(ops) \
  FIRST_OF(ops(OP_AND_COMMA))...(FIRST_OF(ops(OP_AND_COMMA)) + (int)COUNT_ROWS(ops) - 1)
#define OP_AND_COMMA(name, ...) GRAPH_##name,
#define FIRST_OF(...) (FIRST_ARGUMENT(__VA_ARGS__))

typedef struct {
  const char *name;
  int operands, results;
  unsigned properties;
  const char *signature;
} GraphOpInfo;

extern const GraphOpInfo graph_op_info[GRAPH_OP_COUNT];

// Whether it has any of these properties.
static inline bool graph_op_is(GraphOp op, unsigned properties) {
  return graph_op_info[op].properties & properties;
}

enum { MAX_WINDOW_RANK = 3 };

// The number of spatial axes of a convolution or a pool.
static inline int graph_window_rank(GraphOp op) {
  return (int)(op - GRAPH_CONV1D) % MAX_WINDOW_RANK + 1;
}

// The form of the same convolution or pool for another number of spatial axes.
static inline GraphOp graph_window_op(GraphOp op, int rank) {
  return op - graph_window_rank(op) + rank;
}

static inline bool graph_op_takes(GraphOp op, int operands) {
  int least = graph_op_info[op].operands;
  return operands == least || (operands == least + 1 && graph_op_is(op, TAKES_ONE_MORE));
}
