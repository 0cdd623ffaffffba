// What the files of the importer share. The reference types each statement as it is made, and
// computes the constants. Every function here either succeeds or leaves through `refuse`.
#pragma once

#include <setjmp.h>

#include "engine/base/names.h"
#include "engine/graph/literal.h"
#include "oracle/onnx/common/message.h"
#include "oracle/onnx/common/onnx.h"
#include "oracle/reference/interface/reference.h"

typedef Operand Val;

enum { ON_VAR = 1, ON_SEED = 2 }; // what keeps a value from being a constant

typedef struct {
  unsigned depends;
  const char *name;   // ONNX's, or NULL
  double least, most; // of a symbolic size, over every binding
  int formula;        // the one that it is a step of, counted from 1; or 0
  bool rounds;        // computing it may round a float
} ValueFacts;

// The names that a subgraph sees beside its own.
typedef struct Scope {
  NameTable names;
  const struct Scope *outer;
} Scope;

typedef struct Call Call; // of a function that the model defines

typedef struct {
  const char *folder;
  const OnnxOptions *options;
  int64_t opset;
  Graph *graph;
  Reference *reference;
  Arena arena;
  LIST(ValueFacts) facts;
  ValueList sizes;        // the symbolic ones
  Scope scope;            // ONNX's names of values
  OnnxNames listed_names; // those of the main graph, in order

  const Onnx__ModelProto *model;
  NameTable functions;
  const Call *call;                     // the innermost, or NULL
  int depth;                            // of subgraphs and calls
  int64_t inlined;                      // how much of them has been converted, in steps
  size_t inlined_bytes, bytes_at_entry; // of the finished bodies, and in use before the open ones
  const char *outer_place;              // the node of the main graph that is being inlined

  const char *place;           // for errors
  const Onnx__NodeProto *node; // the current one
  GraphOp op;                  // from its row in a table
  bool *attributes_read, *inputs_read;
  ValueId widened;   // what stands for its first input, or NO_VALUE
  int formula;       // the one that new statements are steps of, or 0
  TextList formulas; // the operator of each
  jmp_buf exit;
  Error *err;

  int64_t visits; // to statements, by fit_draws
} Importer;

_Noreturn void refuse(Importer *im, ErrorKind kind, const char *format, ...) PRINTF_LIKE(3);
_Noreturn void give_up(Importer *im); // `err` is set
#define REQUIRE(condition, ...) ((condition) ? (void)0 : refuse(im, ERROR_INVALID, __VA_ARGS__))
#define SUPPORT(condition, ...) ((condition) ? (void)0 : refuse(im, ERROR_UNSUPPORTED, __VA_ARGS__))

// Each table ends with a row that has no name.
typedef struct {
  const char *name;
  Val (*convert)(Importer *im); // gives the first output
  GraphOp op;
  // On floats it takes several steps, which are judged together as one function.
  bool is_formula;
  // It is a formula, and a first input of a narrow float is computed on in f32, with the first
  // output rounded once.
  bool widens;
} Operator;

Val import_same_op(Importer *im); // for an operator that is `im->op` on its inputs

extern const Operator elementwise_operators[], activation_operators[], shape_operators[],
    index_operators[], reduce_operators[], window_operators[], layer_operators[],
    control_operators[], einsum_operators[], recurrent_operators[], resize_operators[],
    rotary_operators[], sampling_operators[], selection_operators[], signal_operators[],
    attention_operators[], cast_operators[], norm_operators[], quantised_operators[];

// node.c: the current node. An attribute or input that its converter never reads is refused as
// unsupported.
const Operator *find_operator(Importer *im, size_t position, const Onnx__NodeProto *node);
void convert_node(Importer *im, const Operator *operator);
// The statements from here to the end of the node are one formula. A converter may clear
// `im->formula` for statements that must stay exact. If it then restores it, those statements must
// not have read a step.
void begin_formula(Importer *im);
void name_value(Importer *im, const char *name, Val x);
Val named_value(Importer *im, const char *name);
bool has_input(const Importer *im, int position);
Val input(Importer *im, int position);
// For an operator that widens: its first input as given, another input in f32, and another output
// in the node's own dtype.
Val unwidened_input(Importer *im);
Val widened_input(Importer *im, int position);
void narrowed_output(Importer *im, int position, Val x);
bool has_output(const Importer *im, int position);
void output(Importer *im, int position, Val x);
const Onnx__AttributeProto *attribute(Importer *im, const char *name, int type); // or NULL
#define ATTRIBUTE(name, type) attribute(im, name, ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##type)
int64_t int_attribute(Importer *im, const char *name, int64_t usual);
Val float_attribute(Importer *im, const char *name, float usual);
IntList ints_attribute(Importer *im, const char *name); // empty when it is absent
DType dtype_attribute(Importer *im, const char *name, DType usual);
// The position of its text among `choices`, which spaces separate. The first is the default.
int choice_attribute(Importer *im, const char *name, const char *choices);
// What early opsets give as an attribute, and later ones as an input.
IntList attribute_or_input(Importer *im, const char *name, int position);
int axis_in(Importer *im, int64_t axis, int rank); // counted from the start

// bodies.c: subgraphs and functions, which are inlined.
typedef LIST(Val) ValList;
// The version of the default domain among `imports`, or else `usual`.
int64_t opset_among(Importer *im, Onnx__OperatorSetIdProto *const *imports, size_t count,
                    int64_t usual);
void index_functions(Importer *im);
const Operator *find_function(Importer *im, const Onnx__NodeProto *node); // or NULL
ValList inline_subgraph(Importer *im, const Onnx__GraphProto *graph, ValList arguments);

// emit.c: statements.
typedef struct {
  int rank;
  Size at[MAX_RANK];
} Shape;

static inline Val number(long double value) { return (Val){NO_VALUE, literal_float(value)}; }
static inline Size fixed(int64_t size) { return (Size){NO_VALUE, size}; }
static inline bool size_is(Size size, int64_t n) {
  return size.value == NO_VALUE && size.number == n;
}
static inline bool sizes_are_same(Size a, Size b) {
  return a.value == b.value && a.number == b.number;
}

Val emit(Importer *im, GraphNode node, const Val *operands, int count);
#define OPERANDS(...) (Val[]){__VA_ARGS__}, COUNT_OF(((Val[]){__VA_ARGS__}))
#define APPLY(op, ...) emit(im, graph_node_defaults(op), OPERANDS(__VA_ARGS__))
#define OP(name, ...) APPLY(GRAPH_##name, __VA_ARGS__)
Val along(Importer *im, GraphOp op, int64_t axis, const Val *operands, int count);
#define ALONG(name, axis, ...) along(im, GRAPH_##name, axis, OPERANDS(__VA_ARGS__))

int rank_of(const Importer *im, Val x);
DType dtype_of(const Importer *im, Val x);
bool holds_floats(const Importer *im, Val x);
Val stored(Importer *im, Tensor tensor); // whose data is in the graph's arena
Val decoded(Importer *im, const Onnx__TensorProto *proto);
Val integers(Importer *im, const int64_t *items, int count);
Val floats(Importer *im, DType dtype, const double *items, int count);
Val full(Importer *im, DType dtype, long double value, Shape shape);
Val ramp(Importer *im, Size length, int axes_after); // i64[length, 1, ...]
Val cast(Importer *im, Val x, DType dtype);
Val cast_saturating(Importer *im, Val x, DType dtype);
Val widen(Importer *im, Val x); // a narrow float to f32
Val clamp(Importer *im, Val x, long double least, long double most);
Val reshape(Importer *im, Val x, Shape shape);
Val expand(Importer *im, Val x, Shape shape);
Val unsqueeze(Importer *im, Val x, int axis, int count);
Val squeeze(Importer *im, Val x, int axis);
Val flatten(Importer *im, Val x, int axis); // to a matrix
Val with_axes(Importer *im, GraphOp op, Val x, const int64_t *axes, int count);
#define PERMUTE(x, ...) \
  with_axes(im, GRAPH_PERMUTE, x, (int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})))
Val flip(Importer *im, Val x, int64_t axis);
Val slice(Importer *im, Val x, int axis, Size begin, Size end);
// A negative step starts from the last element before `end`.
Val strided_slice(Importer *im, Val x, int axis, Size begin, Size end, int64_t step);
Val item_at(Importer *im, Val x, int axis, int64_t index);                 // without that axis
Val pad(Importer *im, Val x, const int64_t widths[][2], long double fill); // a negative width crops
Val pad_axis(Importer *im, Val x, int axis, int64_t before, int64_t after, long double fill);
Val reduce(Importer *im, GraphOp op, Val x, unsigned axes, bool keeps); // one bit for each axis
static inline unsigned axes_from(int first, int rank) { return (1u << rank) - (1u << first); }
long double lowest_of(DType dtype);
void shape_push(Importer *im, Shape *shape, Size size);

// sizes.c: what is computed while importing.
typedef LIST(long double) Numbers;
Numbers constant_numbers(Importer *im, Val x);
IntList constant_integers(Importer *im, Val x); // clamped to just past any valid size
int64_t constant_integer(Importer *im, Val x);
SizeList constant_sizes(Importer *im, Val x);
Shape constant_shape(Importer *im, Val x);
Size size_at(Importer *im, Val x, int axis);
int64_t fixed_at(Importer *im, Val x, int axis);
int64_t fixed_size(Importer *im, Size size);
Shape shape_of(Importer *im, Val x);
Size size_op(Importer *im, GraphOp op, Size a, Size b); // GRAPH_ADD, SUB or MUL
Size size_product(Importer *im, Shape shape, int first, int end);
Size size_quotient(Importer *im, Size a, Size b);
// Whether the size is at most `limit` at every binding. If `may_narrow`, a var is made so.
bool size_is_at_most(Importer *im, Size size, int64_t limit, bool may_narrow);
Val size_as_value(Importer *im, Size size);

// What operators share.
Val leaky_relu_of(Importer *im, Val x, Val alpha);
Val elu_of(Importer *im, Val x, Val alpha);
Val hard_sigmoid_of(Importer *im, Val x, Val alpha, Val beta);
Val softsign_of(Importer *im, Val x);
Val is_not_nan(Importer *im, Val x);
Val gather_elements(Importer *im, Val x, Val indices, int axis);
Val convolve(Importer *im, Val x, Val weights); // by the attributes of the current node
// Keys's cubic kernel at a distance of up to 1, or else of 1 to 2.
Val cubic_weight(Importer *im, Val distance, long double a, bool is_near);
Val tent_weight(Importer *im, Val offset);
Val is_tap_read(Importer *im, Val weights); // the first and last of the last axis are spares

// finish.c: drops what only shapes needed, and names the rest. The facts follow their values.
void finish_graph(Importer *im, const ValueList *inputs);

// draws.c: narrows the seeded inputs of the finished graph.
void fit_draws(Importer *im);

// formulas.c: turns the formulas of the finished graph into fused calls.
void fuse_formulas(Importer *im);
