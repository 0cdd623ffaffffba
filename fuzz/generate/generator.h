// A graph under construction, and the tools that moves build with.
//
// A move is one generation step, which adds a few statements on top of one value. It has no error
// handling: when the reference refuses a statement, or a limit or the profile forbids it,
// gen_abandon unwinds to the enclosing gen_attempt, which takes back all that the move added.
#pragma once

#include <setjmp.h>

#include "engine/graph/build.h"
#include "engine/graph/literal.h"
#include "fuzz/generate/generate.h"
#include "fuzz/generate/rng.h"

// Sets of dtypes, one bit for each DTypeKind. The storage dtypes are a kind of their own.
typedef enum {
  BOOLS = 1 << KIND_BOOL,
  INTEGERS = 1 << KIND_SIGNED | 1 << KIND_UNSIGNED,
  FLOATS = 1 << KIND_FLOAT,
  BITWISE = BOOLS | INTEGERS,
  NUMBERS = INTEGERS | FLOATS,
  ALL_KINDS = BOOLS | NUMBERS, // that have arithmetic
  STORAGE = 1 << (KIND_FLOAT + 1),
  MOVABLE = ALL_KINDS | STORAGE,
} Kinds;

// What the elements of a leaf are like.
typedef enum {
  DATA_FRIENDLY, // small multiples of 1/4, or small integers: every order of summing agrees
  DATA_DISTINCT, // such values, but all different, so that a wrong index shows
  DATA_ROUGH,    // random in every bit
  DATA_WIDE,     // random in every bit, and of very different magnitudes
  DATA_POSITIVE,
  DATA_NEGATIVE,
  DATA_NONZERO,
  DATA_TIED,    // a few values, zeros among them
  DATA_SPECIAL, // small values, with some at the edges of the dtype
  DATA_SWEEP,   // positive floats from any binade, subnormal ones included
} DataPattern;

// A shape. A symbolic axis has both the value that names it and its present number.
typedef struct {
  int rank;
  Size axes[MAX_RANK];
} GenShape;

// What the enclosures say of a value.
typedef struct {
  double low, high; // of the finite elements
  bool has_zero, constant;
  int finite_percent, undecided_percent; // the rest are NaN, infinite or unspecified
} ValueSummary;

typedef struct {
  TensorType type;
  int64_t elements;
  int uses;
  bool symbolic; // some axis is
  bool is_size;  // it can stand in a shape
  bool measured;
  ValueSummary summary;
} Facts;

// The work that a large graph may take. These seconds are estimates, and no clock is read.
typedef struct {
  SubjectCost cost;
  double aim;   // sizes are chosen to take about this long
  double limit; // a statement that would take the graph past this is refused
  bool was_exceeded;
} WorkBudget;

enum { PALETTE_SIZE = 3, MOST_MOVES = 192 };

typedef struct {
  Rng rng;
  const GenerateOptions *options;
  Graph *graph;
  Reference *reference;
  Arena scratch;
  LIST(Facts) facts; // by ValueId
  int ops;
  int64_t element_limit;
  int body_depth; // above 0, what is being built will become a function's body
  jmp_buf *attempt;
  int attempt_depth;
  bool is_large; // its inputs are seeded, and its work is limited by `budget` and not by sizes
  WorkBudget budget;

  // Choices that are drawn once for the whole graph.
  int weights[MOST_MOVES];
  DType palette[PALETTE_SIZE];
  DataPattern pattern;
  GenShape home; // most leaves that start a chain have this shape, so that chains can meet
  int64_t elements;
  bool wild; // NaN, infinities and unspecified results are not avoided
} Generator;

static inline int64_t below(Generator *g, int64_t count) { return rng_below(&g->rng, count); }
static inline int64_t between(Generator *g, int64_t low, int64_t high) {
  return rng_between(&g->rng, low, high);
}
static inline bool chance(Generator *g, int percent) { return rng_chance(&g->rng, percent); }
#define ONE_OF(g, type, ...) RNG_ONE_OF(&(g)->rng, type, __VA_ARGS__)
#define ONE_OP(g, ...) ONE_OF(g, GraphOp, __VA_ARGS__)
#define ONE_OP_OF(g, ops) ONE_OP(g, ops(OP_AND_COMMA))
#define BINARY_ARITHMETIC GRAPH_ADD, GRAPH_SUB, GRAPH_MUL, GRAPH_MAXIMUM, GRAPH_MINIMUM
#define SIMPLE_ARITHMETIC GRAPH_NEG, GRAPH_ABS, GRAPH_RELU, GRAPH_SIGN, BINARY_ARITHMETIC
#define FLOAT_ARITHMETIC FLOAT_OPS(OP_AND_COMMA) SIMPLE_ARITHMETIC
#define INTEGER_ARITHMETIC \
  NUMBER_OPS(OP_AND_COMMA) INTEGER_OPS(OP_AND_COMMA) BITWISE_OPS(OP_AND_COMMA)

static inline int64_t at_most(int64_t value, int64_t most) { return value < most ? value : most; }
static inline int64_t at_least(int64_t value, int64_t least) {
  return value > least ? value : least;
}
static inline bool is_among(DType dtype, Kinds kinds) {
  return dtype_is_storage(dtype) ? kinds & STORAGE : kinds >> dtype_info[dtype].kind & 1;
}
static inline int bits_of(DType dtype) {
  return dtype_is_storage(dtype) ? dtype_info[dtype].storage_bits : 8 * dtype_info[dtype].bytes;
}

static inline const Facts *facts_of(const Generator *g, ValueId x) { return &g->facts.items[x]; }
static inline DType dtype_of(const Generator *g, ValueId x) { return facts_of(g, x)->type.dtype; }
static inline int rank_of(const Generator *g, ValueId x) { return facts_of(g, x)->type.rank; }
static inline int64_t length_of(const Generator *g, ValueId x, int axis) {
  return facts_of(g, x)->type.shape[axis];
}
static inline const GraphNode *producer_of(const Generator *g, ValueId x) {
  return graph_producer(&g->graph->main, x);
}

static inline Operand named(ValueId value) { return (Operand){.value = value}; }
static inline Operand unnamed(Literal literal) { return (Operand){NO_VALUE, literal}; }
static inline Operand whole(long double value) { return unnamed(literal_integer(value)); }
static inline Operand real(long double value) { return unnamed(literal_float(value)); }
static inline Size fixed(int64_t number) { return (Size){NO_VALUE, number}; }

// generator.c: adding statements, and taking them back.

typedef struct {
  int nodes, functions, ops;
} Mark;

// Builds a graph with `build` and hands it over, as generate_graph does.
Graph *gen_run(uint64_t seed, const GenerateOptions *options, void (*build)(Generator *, void *),
               void *context, Reference **reference);
// Takes over a finished graph and its reference, and returns what stands for them once their inputs
// have layouts. Unless the options ask for layouts, that is the same graph.
Graph *gen_layouts(Graph *graph, uint64_t seed, const GenerateOptions *options,
                   Reference **reference);
bool gen_attempt(Generator *g, void (*work)(Generator *, void *), void *context);
_Noreturn void gen_abandon(Generator *g);
static inline void gen_require(Generator *g, bool condition) {
  if (!condition) gen_abandon(g);
}
Mark gen_mark(const Generator *g);
void gen_roll_back(Generator *g, Mark mark);
bool gen_allows_dtype_of(const Generator *g, const GraphNode *node);
ValueId gen_emit(Generator *g, const GraphNode *node);
bool gen_is_stored(const Generator *g, ValueId x); // within the limit on elements
ValueSummary gen_summary(Generator *g, ValueId x);
void gen_limit_work(Generator *g, ValueId x, int64_t reads); // where each element reads so many
void gen_mark_output(Generator *g, ValueId x);
void gen_mark_sinks(Generator *g); // makes outputs of the values that nothing uses

// budget.c: the work of a large graph.

double gen_expected_seconds(Generator *g); // of checking the graph as it is now
// How many elements fit the budget's aim and the limit on elements, when each takes the reference
// `steps`, and takes the subject `operations` more.
int64_t gen_room(const Generator *g, double steps, double operations);
int64_t gen_room_for_products(const Generator *g); // the multiply-adds that fit the aim

// statements.c: one statement each, with no choices.

GraphNode gen_node(Generator *g, GraphOp op, ValueId x); // x, unless NO_VALUE, is its first operand
void gen_add_operand(Generator *g, GraphNode *node, Operand operand);
void gen_add_size(Generator *g, SizeList *sizes, Size size);
GraphNode gen_source(Generator *g, GraphOp op, DType dtype, const GenShape *dims);
ValueId gen_unary(Generator *g, GraphOp op, ValueId x);
ValueId gen_binary(Generator *g, GraphOp op, ValueId x, Operand y);
ValueId gen_pair(Generator *g, GraphOp op, Operand x, Operand y);
ValueId gen_ternary(Generator *g, GraphOp op, Operand x, Operand y, Operand z);
ValueId gen_retype(Generator *g, GraphOp op, ValueId x, DType dtype);
ValueId gen_cast(Generator *g, ValueId x, DType dtype); // x itself when it has the dtype
ValueId gen_shaped(Generator *g, GraphOp op, ValueId x, const GenShape *dims);  // reshape or expand
ValueId gen_along(Generator *g, GraphOp op, ValueId x, int axis);               // an op with `axis`
ValueId gen_over(Generator *g, GraphOp op, ValueId x, int axis, bool keepdims); // one with `axes`
ValueId gen_swap_axes(Generator *g, ValueId x, int a, int b);
ValueId gen_slice(Generator *g, ValueId x, int axis, Size begin, Size end);
ValueId gen_pad(Generator *g, ValueId x, int axis, int64_t before, int64_t after, Literal fill);
ValueId gen_const(Generator *g, DType dtype, const GenShape *dims, Literal value);
ValueId gen_arange(Generator *g, DType dtype, Size length);

// dims.c: choosing shapes.

int64_t dims_elements(const GenShape *dims);
bool dims_are_symbolic(const GenShape *dims);
GenShape dims_of_type(const TensorType *type);
GenShape dims_with_axis(Generator *g, GenShape dims, int axis, Size size); // inserted before `axis`
GenShape gen_dims(Generator *g, ValueId x);
GenShape gen_fresh_dims(Generator *g);
GenShape gen_factored_dims(Generator *g, int64_t elements, int rank);
GenShape gen_broadcast_dims(Generator *g, GenShape dims); // ones that broadcast to `dims`
// A width or an offset, from 0 to `usual`; in a large graph often as much as the axis's `length`.
int64_t gen_amount(Generator *g, int64_t usual, int64_t length);
int gen_axis(Generator *g, ValueId x);
int gen_spell_axis(Generator *g, int axis, int rank); // sometimes from the end

// scalars.c and leaves.c: choosing data.

Literal gen_element(Generator *g, DType dtype, DataPattern pattern);
Literal gen_scalar(Generator *g, DType dtype); // one that rules are likely to look for
Literal gen_edge(Generator *g, DType dtype);
Literal gen_divisor(Generator *g, DType dtype);
LiteralList gen_elements(Generator *g, DType dtype, int64_t count, DataPattern pattern);
DType gen_dtype(Generator *g, Kinds kinds);
DataPattern gen_pattern(Generator *g);
ValueId gen_input(Generator *g, DType dtype, const GenShape *dims, DataPattern pattern);
ValueId gen_input_like(Generator *g, ValueId x, DataPattern pattern);
ValueId gen_input_between(Generator *g, DType dtype, const GenShape *dims, int64_t low,
                          int64_t high);
ValueId gen_ramp(Generator *g, DType dtype, const GenShape *dims);
ValueId gen_draws(Generator *g, GraphOp op, DType dtype, const GenShape *dims);
Size gen_seed(Generator *g);
ValueId gen_var(Generator *g, int64_t min, int64_t max);
ValueId gen_leaf(Generator *g, DType dtype, const GenShape *dims); // in any form

// operands.c: choosing among the values so far.

bool gen_is_lively(Generator *g, ValueId x);
ValueId gen_focus(Generator *g); // the value to build on
// A value, and a value or a literal, of this dtype that broadcasts with `x`.
ValueId gen_companion(Generator *g, ValueId x, DType dtype);
Operand gen_partner(Generator *g, ValueId x, DType dtype);
ValueId gen_conform(Generator *g, ValueId x, const TensorType *type); // by cast, crop and pad

// generate.c

void gen_choose_character(Generator *g);
// Marks the graph as large, and turns off the moves whose work its budget cannot see or afford.
void gen_make_large(Generator *g, WorkBudget budget);
// Makes one move on `x`, and abandons it if the result is dead or undecided.
ValueId gen_move(Generator *g, ValueId x);
// The same with rare moves as likely as common ones, for a pass that has a case for each op.
ValueId gen_any_move(Generator *g, ValueId x);
void gen_grow(Generator *g, int ops); // until the graph has that many
void gen_finish(Generator *g);        // grows it to the fewest ops allowed, and chooses its outputs
