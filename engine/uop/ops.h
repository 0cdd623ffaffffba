// Every UOp, declared once. A comment gives the sources, then what `arg` holds.
#pragma once

#include "engine/uop/dtype.h"

// The forms that a program takes on its way down, and so where an op may appear.
enum {
  FORM_TENSOR = 1 << 0,   // whole tensors
  FORM_RANGED = 1 << 1,   // kernels whose reductions are still expressions
  FORM_EXPANDED = 1 << 2, // kernels with accumulators and vectors
  FORM_KERNEL = FORM_RANGED | FORM_EXPANDED,
  FORM_ANY = FORM_TENSOR | FORM_KERNEL,

  IS_ALU = 1 << 3, // a pure function of one element of each source
  ALU = IS_ALU | FORM_ANY,
  COMMUTES = 1 << 4,
  COMPARES = 1 << 5,
  IS_VIEW = 1 << 6, // each element is one element of the first source
  VIEW = IS_VIEW | FORM_TENSOR,
  IS_STATEMENT = 1 << 7,
  OWN_DTYPE = 1 << 8,    // the dtype is given, not derived
  IS_LIBM_CALL = 1 << 9, // its result is only as exact as the math library makes it
  NO_SLEEF = 1 << 10, // its vectors go lane by lane: some of SLEEF's cover only part of the range
};

enum { MANY = INT32_MAX };

// The math functions of one operand. Each is also a graph op of the same name, and the last column
// names it in the C library and in MPFR. The lowering, the backends and the prover all read this.
#define LIBM_OPS(X)                                                     \
  X(EXP2, "exp2", 1, 1, FLOATS, ALU | IS_LIBM_CALL, exp2)               \
  X(LOG2, "log2", 1, 1, FLOATS, ALU | IS_LIBM_CALL, log2)               \
  X(SIN, "sin", 1, 1, FLOATS, ALU | IS_LIBM_CALL, sin)                  \
  X(COS, "cos", 1, 1, FLOATS, ALU | IS_LIBM_CALL, cos)                  \
  X(EXP, "exp", 1, 1, FLOATS, ALU | IS_LIBM_CALL, exp)                  \
  X(LOG, "log", 1, 1, FLOATS, ALU | IS_LIBM_CALL, log)                  \
  X(TANH, "tanh", 1, 1, FLOATS, ALU | IS_LIBM_CALL, tanh)               \
  X(ERF, "erf", 1, 1, FLOATS, ALU | IS_LIBM_CALL, erf)                  \
  X(ATAN, "atan", 1, 1, FLOATS, ALU | IS_LIBM_CALL, atan)               \
  X(EXPM1, "expm1", 1, 1, FLOATS, ALU | IS_LIBM_CALL | NO_SLEEF, expm1) \
  X(LOG1P, "log1p", 1, 1, FLOATS, ALU | IS_LIBM_CALL | NO_SLEEF, log1p) \
  X(TAN, "tan", 1, 1, FLOATS, ALU | IS_LIBM_CALL | NO_SLEEF, tan)       \
  X(SINH, "sinh", 1, 1, FLOATS, ALU | IS_LIBM_CALL | NO_SLEEF, sinh)    \
  X(COSH, "cosh", 1, 1, FLOATS, ALU | IS_LIBM_CALL | NO_SLEEF, cosh)    \
  X(ASIN, "asin", 1, 1, FLOATS, ALU | IS_LIBM_CALL | NO_SLEEF, asin)    \
  X(ACOS, "acos", 1, 1, FLOATS, ALU | IS_LIBM_CALL | NO_SLEEF, acos)    \
  X(ASINH, "asinh", 1, 1, FLOATS, ALU | IS_LIBM_CALL | NO_SLEEF, asinh) \
  X(ACOSH, "acosh", 1, 1, FLOATS, ALU | IS_LIBM_CALL | NO_SLEEF, acosh) \
  X(ATANH, "atanh", 1, 1, FLOATS, ALU | IS_LIBM_CALL | NO_SLEEF, atanh) \
  X(ERFC, "erfc", 1, 1, FLOATS, ALU | IS_LIBM_CALL | NO_SLEEF, erfc)

#define OPS(X) /* name, spelling, least and most sources, operand dtypes, properties */            \
  X(CONST, "const", 0, 0, VALUES, FORM_ANY | OWN_DTYPE) /* the Scalar */                           \
  X(VAR, "var", 2, 2, INDICES, FORM_ANY)                /* min, max; slot */                       \
  X(NEG, "neg", 1, 1, NUMBERS, ALU)                                                                \
  X(ABS, "abs", 1, 1, NUMBERS, ALU)                                                                \
  X(NOT, "not", 1, 1, BOOLS | INTEGERS, ALU)                                                       \
  X(SQRT, "sqrt", 1, 1, FLOATS, ALU)                                                               \
  LIBM_OPS(X)                                                                                      \
  X(TRUNC, "trunc", 1, 1, FLOATS, ALU)                                                             \
  X(FLOOR, "floor", 1, 1, FLOATS, ALU)                                                             \
  X(CEIL, "ceil", 1, 1, FLOATS, ALU)                                                               \
  X(ROUND, "round", 1, 1, FLOATS, ALU)                                                             \
  X(CAST, "cast", 1, 1, VALUES, ALU | OWN_DTYPE)                                                   \
  X(BITCAST, "bitcast", 1, 1, INTEGERS | FLOATS, ALU | OWN_DTYPE)                                  \
  X(ADD, "add", 2, 2, NUMBERS, ALU | COMMUTES)                                                     \
  X(SUB, "sub", 2, 2, NUMBERS, ALU)                                                                \
  X(MUL, "mul", 2, 2, NUMBERS, ALU | COMMUTES)                                                     \
  X(DIV, "div", 2, 2, NUMBERS, ALU) /* whole numbers round down */                                 \
  X(MOD, "mod", 2, 2, WHOLES, ALU)                                                                 \
  X(CDIV, "cdiv", 2, 2, WHOLES, ALU) /* toward zero */                                             \
  X(CMOD, "cmod", 2, 2, WHOLES, ALU)                                                               \
  X(MAX, "max", 2, 2, NUMBERS, ALU | COMMUTES)                                                     \
  X(MIN, "min", 2, 2, NUMBERS, ALU | COMMUTES)                                                     \
  X(POW, "pow", 2, 2, FLOATS, ALU | IS_LIBM_CALL)                                                  \
  X(ATAN2, "atan2", 2, 2, FLOATS, ALU | IS_LIBM_CALL | NO_SLEEF)                                   \
  X(FMOD, "fmod", 2, 2, FLOATS, ALU | IS_LIBM_CALL | NO_SLEEF)                                     \
  X(SHL, "shl", 2, 2, WHOLES, ALU)                                                                 \
  X(SHR, "shr", 2, 2, WHOLES, ALU)                                                                 \
  X(AND, "and", 2, 2, BOOLS | WHOLES, ALU | COMMUTES)                                              \
  X(OR, "or", 2, 2, BOOLS | INTEGERS, ALU | COMMUTES)                                              \
  X(XOR, "xor", 2, 2, BOOLS | INTEGERS, ALU | COMMUTES)                                            \
  X(LT, "lt", 2, 2, VALUES, ALU | COMPARES)                                                        \
  X(LE, "le", 2, 2, VALUES, ALU | COMPARES)                                                        \
  X(EQ, "eq", 2, 2, VALUES, ALU | COMPARES | COMMUTES)                                             \
  X(NE, "ne", 2, 2, VALUES, ALU | COMPARES | COMMUTES)                                             \
  X(WHERE, "where", 3, 3, VALUES, ALU)                                                             \
  X(MULACC, "mulacc", 3, 3, NUMBERS & ~NARROW_FLOATS, ALU) /* rounds once */                       \
  /* A mul whose rounding the sum that holds it may skip. */                                       \
  X(PRODUCT, "product", 2, 2, FLOATS & ~NARROW_FLOATS, IS_ALU | FORM_RANGED | COMMUTES)            \
  X(SHAPE, "shape", 0, MAX_UOP_RANK, INDICES, FORM_TENSOR)   /* canonical sizes */                 \
  X(INPUT, "input", 1, 1, STORABLE, FORM_TENSOR | OWN_DTYPE) /* shape; ValueId or parameter */     \
  X(IOTA, "iota", 1, 1, INDICES, FORM_TENSOR | OWN_DTYPE)    /* shape: row-major positions */      \
  X(RESHAPE, "reshape", 2, 2, VALUES, VIEW)                  /* x, shape */                        \
  X(EXPAND, "expand", 2, 2, VALUES, VIEW)                    /* x, shape of the same rank */       \
  X(PERMUTE, "permute", 1, 1, VALUES, VIEW)                  /* x; source axes, four bits each */  \
  X(FLIP, "flip", 1, 1, VALUES, VIEW)                        /* x; axis mask */                    \
  X(SHRINK, "shrink", 3, 3, VALUES, VIEW)                    /* x, shape, begins */                \
  X(WINDOW, "window", 4, 4, VALUES, VIEW) /* x, shape ending in taps, stride, dilation; axis */    \
  X(CONTIGUOUS, "contiguous", 1, 1, STORABLE, VIEW) /* x, which gets a buffer */                   \
  X(ROUNDED, "rounded", 1, 1, VALUES, VIEW)         /* x, which no later add may fuse with */      \
  X(PAD, "pad", 4, 4, VALUES, FORM_TENSOR)          /* x, shape, leading widths, fill */           \
  X(STACK, "stack", 1, MANY, VALUES, FORM_TENSOR)   /* parts; axis */                              \
  X(CONCAT, "concat", 1, MANY, VALUES, FORM_TENSOR) /* parts; axis */                              \
  X(GATHER, "gather", 2, 2, VALUES, FORM_TENSOR)    /* x, positions along the axis; axis */        \
  X(REDUCE_AXES, "reduce_axes", 1, 1, NUMBERS & ~INDICES, FORM_TENSOR) /* x; op and axis mask */   \
  /* These four go through an axis in order, so each has a kernel of its own. */                   \
  X(SCATTER, "scatter", 3, 3, NUMBERS & ~INDICES,                                                  \
    FORM_TENSOR)                                         /* x, shape, positions; op, axis mask */  \
  X(SCAN, "scan", 1, 1, NUMBERS & ~INDICES, FORM_TENSOR) /* x; op and axis mask */                 \
  X(MERGE, "merge", 4, 4, INTEGERS, FORM_TENSOR) /* order, keys, run, how many to keep; axis */    \
  X(ATTENTION, "attention", 6, 6, FLOATS, FORM_TENSOR) /* see ATTEND_Q; whether it is causal */    \
  X(ASSIGN, "assign", 3, 3, STORABLE, FORM_TENSOR)     /* old version, flat positions, values */   \
  X(COPY, "copy", 1, 1, STORABLE, FORM_TENSOR)         /* x; device */                             \
  X(SHARD, "shard", 2, 2, STORABLE, FORM_TENSOR)       /* x, devices; axis */                      \
  X(CALL, "call", 0, MANY, VALUES, FORM_TENSOR | IS_STATEMENT)   /* tensors, sizes; function */    \
  X(RESULT, "result", 2, 2, STORABLE, FORM_TENSOR | OWN_DTYPE)   /* call, shape; position */       \
  X(SINK, "sink", 0, MANY, STORABLE, FORM_TENSOR | IS_STATEMENT) /* outputs, assigns; outputs */   \
  X(RANGE, "range", 1, 1, INDICES, FORM_KERNEL)                  /* size; number and RangeKind */  \
  X(BUFFER, "buffer", 1, 1, STORABLE, FORM_KERNEL | OWN_DTYPE)   /* elements; slot and Space */    \
  X(AFTER, "after", 1, MANY, STORABLE, FORM_KERNEL) /* buffer, what to await; any number */        \
  /* A vector access may end with two more sources: its first live lane, and one past its last. */ \
  X(LOAD, "load", 4, 6, STORABLE, FORM_KERNEL) /* buffer, index, value when gated off, gate */     \
  X(STORE, "store", 4, 6, STORABLE, FORM_KERNEL | IS_STATEMENT) /* buffer, index, value, gate */   \
  X(REDUCE, "reduce", 2, MANY, NUMBERS, FORM_RANGED) /* term, ranges from the outermost; op */     \
  X(LOOP, "loop", 2, MANY, 0, FORM_KERNEL | IS_STATEMENT)   /* body, range, statements before */   \
  X(IF, "if", 2, 2, 0, FORM_KERNEL | IS_STATEMENT)          /* body, condition */                  \
  X(GROUP, "group", 0, MANY, 0, FORM_KERNEL | IS_STATEMENT) /* statements, values, buffers */      \
  X(BARRIER, "barrier", 0, MANY, 0, FORM_KERNEL | IS_STATEMENT) /* statements and ranges */        \
  X(HOST_CALL, "host_call", 0, MAX_HOST_ARGUMENTS, 0,                                              \
    FORM_KERNEL | IS_STATEMENT)                          /* buffers; slot */                       \
  X(LANES, "lanes", 2, MAX_LANES, STORABLE, FORM_KERNEL) /* scalars */                             \
  X(SPLAT, "splat", 1, 1, STORABLE, FORM_EXPANDED)       /* scalar; lanes */                       \
  X(LANE, "lane", 1, 1, STORABLE, FORM_EXPANDED)         /* vector; lane */                        \
  /* In these three, all the lanes of a warp take part. */                                         \
  X(SHUFFLE, "shuffle", 2, 2, STORABLE, FORM_KERNEL)       /* x as at range ^ mask, range; mask */ \
  X(WMMA, "wmma", 3, 3, FLOATS, FORM_EXPANDED | OWN_DTYPE) /* fragments of A B + C; K */           \
  /* One element of this lane's fragment of A B. A sum of these becomes a chain of wmmas. */       \
  X(TILE_PRODUCT, "tile_product", 3, 3, FLOATS, FORM_RANGED | OWN_DTYPE) /* A, B, range; K */      \
  X(END, "end", 0, 0, 0, IS_STATEMENT) /* closes a range or an if, in linear programs only */

// All have the same batch axes. The mask is a bool or a bias for each score, or else the constant
// true. The last two are constants, and a softcap of 0 is none.
enum { ATTEND_Q, ATTEND_K, ATTEND_V, ATTEND_MASK, ATTEND_SCALE, ATTEND_SOFTCAP };

enum { MAX_UOP_RANK = 16, MAX_LANES = 64, MAX_HOST_ARGUMENTS = 16 };
// A warp is this many threads of a work group in a row; the outermost local range runs fastest.
enum { WARP_BITS = 5, WARP_LANES = 1 << WARP_BITS };

typedef enum {
#define X(name, ...) OP_##name,
  OPS(X)
#undef X
} Op;

enum { OP_COUNT = COUNT_ROWS(OPS) };

typedef struct {
  const char *name;
  int least_sources, most_sources;
  DTypeSet dtypes;
  unsigned properties;
  double (*function)(double); // for LIBM_OPS
} OpInfo;

extern const OpInfo op_info[OP_COUNT];

static inline bool op_is(Op op, unsigned properties) { return op_info[op].properties & properties; }

// OP_COUNT when there is none of that name.
Op op_find(const char *name, size_t length);

typedef unsigned __int128 OpSet;
#define OP_BIT(op) ((OpSet)1 << (op))
_Static_assert(OP_COUNT <= 128, "an OpSet has a bit for each op");
