// UOps: one IR from tensors to loops. Nodes are immutable and interned, so equal pointers mean
// equal nodes, and a node's id is greater than those of its sources.
#pragma once

#include "engine/uop/interval.h"

typedef struct UOp UOp;

// One bit for each range number of a kernel.
typedef uint64_t RangeSet;
enum { MAX_RANGES = 64 };

// What passes remember of a node. It is no part of the node's identity, and may change.
typedef struct {
  uint64_t walk;    // the last one that reached it
  bool is_verified; // it and all below it meet their own conditions in the spec
} NodeNotes;

struct UOp {
  Op op;
  DType dtype;
  int lanes;
  int count;
  Scalar arg;
  uint32_t id, hash;

  // All derived from the above.
  const UOp *shape; // a SHAPE; that of a scalar has no sources
  RangeSet ranges;  // those it depends on and does not close itself
  Interval range;   // of every element or lane
  OpSet ops_below;  // its own op and those of all its sources, transitively
  bool addresses;   // an index, or a gate made of indices alone

  NodeNotes notes;

  const UOp *src[];
};

static inline NodeNotes *uop_notes(const UOp *node) { return (NodeNotes *)&node->notes; }

typedef LIST(const UOp *) UOpList;

enum { SMALL_INDICES = 64 };

typedef struct {
  Arena arena;   // the nodes, and all that lives as long
  Arena scratch; // one pass's working memory; whoever drives the passes empties it
  const UOp **table;
  uint32_t table_size, node_count;
  uint64_t walks;
  const UOp *scalar_shape, *small_indices[SMALL_INDICES]; // the second are NULL until they are made
  bool checks_nodes;     // run the spec on every node as it is made
  const UOp *malformed;  // the first that failed it
  bool size_too_complex; // a size's polynomial overflowed, and 0 stands in for it
} Pool;

// Starts a zeroed pool.
void pool_init(Pool *pool);
void pool_free(Pool *pool);

// `dtype` counts only for ops that have OWN_DTYPE.
const UOp *uop_make(Pool *pool, Op op, DType dtype, int64_t arg, const UOp *const *src, int count);
// The same node over other sources.
const UOp *uop_rebuild(Pool *pool, const UOp *node, const UOp *const *src);
const UOp *uop_with_source(Pool *pool, const UOp *node, int position, const UOp *source);

#define UOP(pool, op, arg, ...)                                  \
  uop_make(pool, op, DT_VOID, arg, (const UOp *[]){__VA_ARGS__}, \
           COUNT_OF(((const UOp *[]){__VA_ARGS__})))

const UOp *uop_const(Pool *pool, DType dtype, Scalar value);
const UOp *uop_int(Pool *pool, DType dtype, int64_t value); // wrapped or rounded to the dtype
const UOp *uop_float(Pool *pool, DType dtype, double value);
const UOp *uop_index(Pool *pool, int64_t value);
const UOp *uop_bool(Pool *pool, bool value);
const UOp *uop_var(Pool *pool, int64_t slot, int64_t min, int64_t max);
const UOp *uop_unary(Pool *pool, Op op, const UOp *x);
const UOp *uop_binary(Pool *pool, Op op, const UOp *a, const UOp *b);
const UOp *uop_binary_int(Pool *pool, Op op, const UOp *a, int64_t b);
const UOp *uop_where(Pool *pool, const UOp *condition, const UOp *a, const UOp *b);
// These two return `x` itself when it has the dtype.
const UOp *uop_cast(Pool *pool, const UOp *x, DType dtype);
const UOp *uop_bitcast(Pool *pool, const UOp *x, DType dtype);

static inline bool uop_contains(const UOp *node, Op op) { return node->ops_below >> op & 1; }
static inline bool uop_is_const(const UOp *node) { return node->op == OP_CONST; }
static inline bool uop_is_int(const UOp *node, int64_t value) {
  return node->op == OP_CONST && !dtype_in(node->dtype, FLOATS) && node->arg.i == value;
}

static inline int uop_rank(const UOp *node) { return node->shape->count; }
static inline const UOp *uop_size(const UOp *node, int axis) { return node->shape->src[axis]; }

// A constant or a size: it has no elements of its own, and stands in a tensor op of any shape.
bool uop_is_uniform(const UOp *node);

// The dtype that an ALU op computes on: for a comparison or a cast, not that of its result.
static inline DType uop_operand_dtype(const UOp *node) { return node->src[node->count - 1]->dtype; }

// The fields of `arg`.
static inline int permute_source_axis(const UOp *node, int axis) {
  return node->arg.u >> 4 * axis & 15;
}
static inline int64_t reduce_arg(Op op, unsigned axes) { return op | (int64_t)axes << 8; }
static inline Op reduce_op(const UOp *node) { return (Op)(node->arg.u & 255); }
static inline unsigned reduce_axes(const UOp *node) { return (unsigned)(node->arg.u >> 8); }
// Of a SCATTER or a SCAN, whose mask has one axis.
static inline int reduce_axis(const UOp *node) { return __builtin_ctz(reduce_axes(node)); }
