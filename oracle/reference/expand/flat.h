// The flat program: a graph at one binding, with its calls, gradients and composite ops spelled out
// in a few primitives. Every evaluator walks this one form.
#pragma once

#include "oracle/reference/numbers/draw.h"
#include "oracle/reference/profile/profile.h"

typedef enum {
  // Sources.
  PRIM_DATA,
  PRIM_CONSTANT,
  PRIM_IOTA,
  PRIM_DRAW,
  // Moves.
  PRIM_VIEW,
  PRIM_PAD, // of operand 0 with the scalar operand 1
  PRIM_CONCAT,
  // `op` on operands of the result's shape. GRAPH_SUM is a sum of one term.
  PRIM_MAP,
  // These read operand 0 as `rows` runs of `length` elements.
  PRIM_REDUCE,      // `op` is sum, prod, max, min, or mean with the counts as operand 1
  PRIM_SCAN,        // `op` is cumsum, cumprod or cummax
  PRIM_ARG_EXTREME, // `op` is max or min
  PRIM_HITS,        // marks every extreme; `op` is max or min
  PRIM_SORT,
  PRIM_ARGSORT,
  PRIM_SOFTMAX, // `op` is softmax, log_softmax or logsumexp
  PRIM_MOMENT,  // the variance inside a layer_norm, or with `op` mean, the mean that comes with it
  // Operands are [batches, rows, length] and [batches, length, columns].
  PRIM_MATMUL,
  // Its operands are those of AttentionOperand, each with one axis of batches.
  PRIM_ATTENTION,
  // Operand 0 is [rows, length, columns], and operand 1 indexes its middle axis.
  PRIM_GATHER,
  PRIM_SCATTER_ADD,
  PRIM_SCATTER,
  // Operand 0, with operand 2 written at the flat positions in operand 1.
  PRIM_OVERWRITE,
} Prim;

typedef struct {
  int rank;
  int64_t offset, shape[MAX_RANK], strides[MAX_RANK];
} StridedView;

typedef struct {
  int rank;
  int64_t kernel[MAX_WINDOW_RANK], stride[MAX_WINDOW_RANK], dilation[MAX_WINDOW_RANK], groups;
  int64_t before[MAX_WINDOW_RANK], after[MAX_WINDOW_RANK]; // the padding
} Window;

// A mask is always there, and only a gradient has the last one, which is that of the result.
typedef enum { QUERIES, KEYS, VALUES_OF_KEYS, MASK, RESULT_GRADIENT } AttentionOperand;

typedef struct {
  double scale, softcap; // a softcap of 0 is none
  bool causal, has_mask;
  bool rounds_scores, rounds_softmax; // each of their steps, to the dtype of the values
  bool is_gradient;
  AttentionOperand by; // of a gradient
} Attention;

typedef struct FlatNode FlatNode;

// The graph op that produced a node. Differentiation looks only at this.
typedef struct {
  GraphOp op;
  int input_count; // 0 when no gradient passes
  FlatNode **inputs;
  int axis;
  unsigned axes;          // one bit for each axis
  const int64_t *numbers; // permute's order, or where pad's and shrink's inner box begins
  const Window *window;   // with GRAPH_GATHER, this is `unfold`
  FlatNode *positions;    // where sorted values came from
  FlatNode *named;        // the softmax that the graph names, when this one's adjoint depends on it
  bool is_adjoint;        // the backward pass made it, so the graph has no name for it
} Origin;

struct FlatNode {
  int id; // operands have lower ones
  Prim prim;
  GraphOp op;
  TensorType type;
  int64_t elements; // INT64_MAX when there are too many to count
  int operand_count;
  FlatNode **operands;

  // What an add reads in place of this node: the unrounded product, if FMA contraction may apply,
  // and otherwise the node itself.
  FlatNode *contractible;
  bool unrounded;      // its rounding may be left out, as in another node's `contractible`
  bool padding;        // a constant that a window may leave out
  bool undecided;      // a bool constant that may be either, and is true in an exact result
  bool saturates;      // a cast
  bool has_start;      // a sum or a matmul, whose last operand is what its accumulator starts from
  DType outer;         // the dtype of the fused op that this is a step of, or else its own
  DType factors[2];    // of a sum of products: the dtypes that they were widened from
  bool descending;     // a sort
  unsigned freedoms;   // beyond the profile's
  unsigned conditions; // a comparison that is enclosed as whether its operand may meet one of these
  int64_t block;       // of a dequantize's result: the elements that share its outermost scale

  // These two are for a formula. A statement in f16 or bf16 is computed in f32, and then narrowed.
  FlatNode *narrowed;
  // The share of its result, or of a sum's operands, by which a rounding to `outer` may move it.
  double slack;

  unsigned uniform_axes; // along which every element is alike
  bool lazy;             // computed where it is read, and not stored
  int cost;              // nodes visited to compute one element

  int64_t batches, rows, length, columns;
  union {
    const void *data;
    uint64_t bits;
    const Draw *draw;
    const Attention *attention;
    const StridedView *view; // NULL keeps the order
    const int64_t *starts;   // pad: of the operand, on each axis; concat: of each one, in a row
    int64_t repeat;          // a reduction counts each term this many times
  };
  Origin origin;
};

// What the nodes that are being appended are steps of.
typedef struct {
  unsigned freedoms; // none outside a fused op
  DType outer;
  bool is_inside_op; // and not only a statement of a formula
} FusedScope;

typedef struct {
  FusedScope scope;
  Arena arena;
  Profile profile;
  LIST(FlatNode *) nodes;
  bool has_symbolic_one; // some symbolic size is 1 at this binding
} FlatProgram;

// Larger values are not stored when they can be computed where they are read.
enum { FLAT_LARGE = 1 << 16 };

// Completes a copy of `model` and appends it. `operands` are copied too.
FlatNode *flat_append(FlatProgram *program, const FlatNode *model, FlatNode *const *operands,
                      int count);
// Records that `node` is the result of `op` on `inputs`, and returns it.
FlatNode *flat_derive(FlatProgram *program, FlatNode *node, GraphOp op, FlatNode *const *inputs,
                      int count);

double flat_products(const FlatNode *node); // the multiply-adds of a matmul or of attention
int64_t flat_times(int64_t a, int64_t b);   // of counts; stops at INT64_MAX
int64_t flat_span(const TensorType *type, int from, int until); // elements in those axes

typedef enum {
  READS_NOTHING,
  READS_ELEMENTS,  // each element is computed by itself, so it can be computed where it is read
  READS_STREAM,    // one pass over each row
  READS_WHOLE_ROW, // a row has to be held in memory
  READS_INDEXED,
} PrimAccess;

static inline PrimAccess flat_access(const FlatNode *node) {
  switch (node->prim) {
  case PRIM_DATA:
  case PRIM_CONSTANT:
  case PRIM_IOTA:
  case PRIM_DRAW: return READS_NOTHING;
  case PRIM_VIEW:
  case PRIM_PAD:
  case PRIM_CONCAT:
  case PRIM_MAP: return READS_ELEMENTS;
  case PRIM_REDUCE:
  case PRIM_SCAN: return READS_STREAM;
  case PRIM_ARG_EXTREME:
  case PRIM_HITS:
  case PRIM_SORT:
  case PRIM_ARGSORT:
  case PRIM_SOFTMAX:
  case PRIM_MOMENT:
  case PRIM_ATTENTION:
  case PRIM_MATMUL: return READS_WHOLE_ROW;
  case PRIM_GATHER:
  case PRIM_SCATTER_ADD:
  case PRIM_SCATTER:
  case PRIM_OVERWRITE: break;
  }
  return READS_INDEXED;
}

static inline bool flat_is_source(const FlatNode *node) {
  return flat_access(node) == READS_NOTHING;
}
static inline bool flat_is_pointwise(const FlatNode *node) {
  return flat_is_source(node) || flat_access(node) == READS_ELEMENTS;
}
static inline bool flat_is_fused_step(const FlatNode *node) {
  return node->freedoms & FREEDOM_OF_FORMULA;
}
// Whether the profile's tensor cores keep fewer bits of this sum.
static inline bool flat_sums_fp8(const FlatNode *node, unsigned freedoms) {
  return freedoms & FREEDOM_FP8_ACCUMULATOR && node->type.dtype != DT_F64 &&
         dtype_is_storage(node->factors[0]) && dtype_is_storage(node->factors[1]);
}
static inline bool has_axis(unsigned axes, int axis) { return axes >> axis & 1; }

#define NODES(...) ((FlatNode *[]){__VA_ARGS__})
