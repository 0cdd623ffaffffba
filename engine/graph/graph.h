// The user's graph as plain data, in static single assignment. It holds no inferred dtype or shape
// and keeps literals unconverted: the engine and the reference each type and round them themselves.
//
// Whoever builds a graph keeps its structure sound: operand and result counts fit the op, a value
// is produced before it is used, a call names an earlier function, and `bounds` holds whole pairs.
// Everything else (dtypes, shapes, axes, ranges of arguments) may be wrong, and the engine and the
// reference each validate it.
#pragma once

#include "engine/graph/ops.h"
#include "engine/graph/tensor.h"

enum {
  MAX_NODES = 1000000, // also with every call replaced by its body
  MAX_CALL_DEPTH = 64,
  MAX_DEVICES = 16,
  MAX_SIZE_TERMS = 64, // of a size's polynomial
  MAX_SIZE_DEGREE = 8,
  MAX_DISTINCT_DRAWS = 4096, // of a multinomial without replacement
  MAX_FLOAT_RANGE = 32768,   // either end of the range of a seeded float input
};
#define MAX_STEP (INT64_C(1) << 31)            // of a slice; and any argument of a window
#define MAX_RESIZED (INT64_C(1) << 24)         // either size of an axis that `resize` changes
#define MAX_ELEMENTS (INT64_C(1) << 40)        // of any value, counting an empty axis as 1
#define MAX_STORED_ELEMENTS (INT64_C(1) << 28) // of an input or an output

typedef enum { LITERAL_BOOL, LITERAL_INTEGER, LITERAL_FLOAT } LiteralKind;

// A long double holds every 64-bit integer. A number that it cannot hold is rounded to odd and
// marked inexact, so that one more rounding, to any dtype, equals rounding the written number.
typedef struct {
  long double value;
  LiteralKind kind;
  bool inexact;
} Literal;

// Values are numbered from 0 within their block, parameters first.
typedef int32_t ValueId;
enum { NO_VALUE = -1 };

typedef struct {
  ValueId value; // NO_VALUE for a literal
  Literal literal;
} Operand;

typedef struct {
  ValueId value; // NO_VALUE for a number
  int64_t number;
} Size;

typedef LIST(Operand) OperandList;
typedef LIST(Literal) LiteralList;
typedef LIST(Size) SizeList;
typedef LIST(int64_t) IntList;
typedef LIST(ValueId) ValueList;

typedef enum {
  INPUT_FREE,    // a name that nothing produces: no dtype or shape until it is bound
  INPUT_UNBOUND, // declared with no contents
  INPUT_VALUES,
  INPUT_SEED,
  INPUT_DATA, // read from a file, or bound; `data` has the input's dtype, but maybe not its shape
} InputSource;

typedef enum { RESIZE_NEAREST, RESIZE_LINEAR, RESIZE_CUBIC } ResizeMode;
typedef enum { RESIZE_HALF_PIXEL, RESIZE_ALIGN_CORNERS, RESIZE_ASYMMETRIC } ResizeCoordinates;

// One statement. An op uses the fields that its signature names, and the others stay at defaults.
typedef struct {
  GraphOp op;
  SourcePos pos;
  OperandList operands;
  ValueId result; // the first; a node's results are numbered consecutively
  int result_count;

  SizeList shape;  // arange's `n` is its only entry
  SizeList bounds; // pairs, one per axis: pad's widths (numbers only), shrink's bounds
  IntList axes;    // and slice's `steps`
  int64_t axis;
  DType dtype;
  bool all_axes;  // a reduction that names no axes
  bool has_dtype; // a matmul that names its result's
  bool keepdims, descending, replacement, precompile, precompile_backward, fused;
  bool saturate, approximate, causal;
  // No text says these. The reading of a formula sets them, for what its written form may do.
  bool rounds_scores, rounds_softmax; // attention, at each step, to `dtype`
  bool is_running;                    // a mean, which may be Welford's
  int mode, coordinates;              // a ResizeMode and a ResizeCoordinates
  Literal value;                      // const, pad
  Literal low, high;                  // uniform, randint, and a seeded input that has a range
  union {
    Literal mean, eps, scale;
  };
  union {
    Literal std, softcap;
  };
  Size seed;     // the number's 64 bits are unsigned
  int64_t count; // topk's `k`, multinomial's `n`, shard's `devices`, quantize's `block`
  int64_t device, groups;
  int64_t kernel[MAX_WINDOW_RANK], stride[MAX_WINDOW_RANK], dilation[MAX_WINDOW_RANK];
  int64_t padding[MAX_WINDOW_RANK][2], output_padding[MAX_WINDOW_RANK]; // before and after
  struct {
    int64_t min, max, value;
  } var;
  int function; // a call's index into Graph.functions

  InputSource source;
  bool is_external; // the graph's own text does not give the contents
  bool is_fixed;    // no probe may change them
  LiteralList values;
  const char *file; // as written, or NULL
  Tensor data;
  // An input's layout, in elements. With no strides it is row-major. It changes no value.
  IntList strides;
  int64_t offset;
} GraphNode;

typedef struct {
  const char *name;
  int producer; // a node's index, or -1 for a parameter
} GraphValue;

// The main program, or a function's body.
typedef struct {
  const char *name; // NULL for the main program
  SourcePos pos;
  int parameter_count;
  LIST(GraphValue) values;
  LIST(GraphNode) nodes;
  ValueList outputs; // what `output` marks or `return` gives; a function may repeat a value
  bool outputs_inferred;
  int64_t fresh_offset; // keeps generated names from clashing with given ones
} GraphBlock;

typedef struct {
  ValueId value; // of the main program
  LiteralList values;
  SourcePos pos;
} GraphExpect;

typedef struct {
  Arena arena;         // owns everything here
  const char *comment; // the comment lines that open the file, without their `# `; or NULL
  const char *folder;  // of the file that it was read from; or NULL
  LIST(GraphBlock *) functions;
  GraphBlock main;
  LIST(GraphExpect) expects;
} Graph;

// A node of `op` with no operands and every argument at its default.
GraphNode graph_node_defaults(GraphOp op);
// An optional argument that has no number as its default holds a bool until it is given.
static inline bool literal_is_given(Literal literal) { return literal.kind != LITERAL_BOOL; }

// Whether a seeded input gives `low` or `high`.
static inline bool input_has_range(const GraphNode *node) {
  return node->source == INPUT_SEED &&
         (literal_is_given(node->low) || literal_is_given(node->high));
}

static inline bool input_has_layout(const GraphNode *node) {
  return node->strides.count || node->offset;
}

static inline bool window_pads_evenly(const GraphNode *node) {
  for (int axis = 0; axis < graph_window_rank(node->op); axis++)
    if (node->padding[axis][0] != node->padding[axis][1]) return false;
  return true;
}
