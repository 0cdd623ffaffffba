// Shape computations, folded: to numbers where they can be, and else to sizes over the graph's
// vars.
#include <math.h>

#include "engine/graph/build.h"
#include "oracle/onnx/import/core/importer.h"
#include "oracle/reference/numbers/encoding.h"

enum { MOST_CONSTANT_ELEMENTS = 1 << 16, MOST_STEPS = 4096, MOST_FACTORS = 2 * MAX_SIZE_DEGREE };

static GraphNode producer(const Importer *im, ValueId value) {
  return *graph_producer(&im->graph->main, value);
}

static int64_t count_of(const Importer *im, Val x) {
  if (x.value == NO_VALUE) return 1;
  TensorType type = reference_type(im->reference, x.value);
  return tensor_type_elements(&type);
}

static _Noreturn void refuse_unknown(Importer *im, ValueId value) {
  unsigned cause = im->facts.items[value].depends & ON_SEED ? ON_SEED : ON_VAR;
  while (producer(im, value).op != (cause == ON_SEED ? GRAPH_INPUT : GRAPH_VAR)) {
    GraphNode node = producer(im, value);
    ValueList reads = graph_node_reads(&node, &im->arena);
    LIST_EACH (const ValueId, read, reads)
      if (im->facts.items[*read].depends & cause) value = *read;
  }
  const char *name = im->facts.items[value].name;
  if (cause == ON_SEED)
    refuse(im, ERROR_UNSUPPORTED,
           "a shape or an axis depends on the contents of '%s'; give them with --input", name);
  refuse(im, ERROR_UNSUPPORTED,
         "it needs the dimension '%s' as a number; give that with --var or --input", name);
}

Numbers constant_numbers(Importer *im, Val x) {
  Numbers numbers = {0};
  if (x.value == NO_VALUE) {
    LIST_PUSH(&im->arena, &numbers, x.literal.value);
    return numbers;
  }
  if (im->facts.items[x.value].depends) refuse_unknown(im, x.value);
  SUPPORT(count_of(im, x) <= MOST_CONSTANT_ELEMENTS, "a list of sizes or axes is too long");
  const Tensor *tensor = reference_evaluate(im->reference, x.value, im->err);
  if (!tensor) give_up(im);
  DType dtype = tensor->type.dtype;
  for (int64_t i = 0; i < count_of(im, x); i++)
    LIST_PUSH(&im->arena, &numbers,
              is_float(dtype) ? encoding_decode(dtype, tensor_bits(tensor, i))
                              : (long double)integer_of(dtype, tensor_bits(tensor, i)));
  return numbers;
}

IntList constant_integers(Importer *im, Val x) {
  IntList list = {0};
  Numbers numbers = constant_numbers(im, x);
  LIST_EACH (const long double, item, numbers)
    LIST_PUSH(&im->arena, &list, (int64_t)fminl(fmaxl(*item, -2 * MAX_ELEMENTS), 2 * MAX_ELEMENTS));
  return list;
}

int64_t constant_integer(Importer *im, Val x) {
  IntList list = constant_integers(im, x);
  REQUIRE(list.count == 1, "an input has %d elements, and not one", list.count);
  return list.items[0];
}

int64_t fixed_size(Importer *im, Size size) {
  if (size.value != NO_VALUE) refuse_unknown(im, size.value);
  return size.number;
}

Size size_at(Importer *im, Val x, int axis) {
  axis = axis_in(im, axis, rank_of(im, x));
  if (!reference_axis_is_symbolic(im->reference, x.value, axis))
    return fixed(reference_type(im->reference, x.value).shape[axis]);
  LIST_EACH (const ValueId, size, im->sizes)
    if (reference_axis_has_size(im->reference, x.value, axis, *size)) return (Size){.value = *size};
  refuse_unknown(im, im->sizes.items[0]);
}

int64_t fixed_at(Importer *im, Val x, int axis) { return fixed_size(im, size_at(im, x, axis)); }

Shape shape_of(Importer *im, Val x) {
  Shape shape = {.rank = rank_of(im, x)};
  for (int axis = 0; axis < shape.rank; axis++) shape.at[axis] = size_at(im, x, axis);
  return shape;
}

static Val operand_of(Size size) { return (Val){size.value, literal_integer(size.number)}; }
static Size size_of(Val x) {
  return (Size){x.value, x.value == NO_VALUE ? (int64_t)x.literal.value : 0};
}

Val size_as_value(Importer *im, Size size) {
  return size.value == NO_VALUE ? full(im, DT_I64, size.number, (Shape){0}) : operand_of(size);
}

static ValueFacts range_of(const Importer *im, Size size) {
  return size.value == NO_VALUE
             ? (ValueFacts){.least = (double)size.number, .most = (double)size.number}
             : im->facts.items[size.value];
}

// A sum, a difference and a product all have their extremes at the ends of their operands' ranges.
static void bound_size(ValueFacts *result, GraphOp op, ValueFacts a, ValueFacts b) {
  result->least = INFINITY;
  result->most = -INFINITY;
  for (int corner = 0; corner < 4; corner++) {
    double x = corner & 1 ? a.most : a.least, y = corner & 2 ? b.most : b.least;
    double end = op == GRAPH_MUL ? x * y : op == GRAPH_ADD ? x + y : x - y;
    result->least = fmin(result->least, end);
    result->most = fmax(result->most, end);
  }
}

bool size_is_at_most(Importer *im, Size size, int64_t limit, bool may_narrow) {
  ValueFacts range = range_of(im, size);
  if (range.most <= (double)limit) return true;
  if (!may_narrow || range.least >= (double)limit || producer(im, size.value).op != GRAPH_VAR)
    return false;
  GraphBlock *main = &im->graph->main;
  main->nodes.items[main->values.items[size.value].producer].var.max = limit;
  im->facts.items[size.value].most = (double)limit;
  return true;
}

Size size_op(Importer *im, GraphOp op, Size a, Size b) {
  if (a.value == NO_VALUE && b.value == NO_VALUE) {
    Integer first = a.number, result = op == GRAPH_MUL   ? first * b.number
                                       : op == GRAPH_ADD ? first + b.number
                                                         : first - b.number;
    REQUIRE(result > INT64_MIN / 2 && result < INT64_MAX / 2, "a size overflows");
    return fixed((int64_t)result);
  }
  if (size_is(b, op == GRAPH_MUL)) return a;
  if (op != GRAPH_SUB && size_is(a, op == GRAPH_MUL)) return b;
  LIST_EACH (const ValueId, size, im->sizes) {
    GraphNode node = producer(im, *size);
    if (node.op == op && sizes_are_same(size_of(node.operands.items[0]), a) &&
        sizes_are_same(size_of(node.operands.items[1]), b))
      return (Size){.value = *size};
  }
  Val result = APPLY(op, operand_of(a), operand_of(b));
  im->facts.items[result.value].formula = 0; // later nodes share it
  bound_size(&im->facts.items[result.value], op, range_of(im, a), range_of(im, b));
  LIST_PUSH(&im->arena, &im->sizes, result.value);
  return size_of(result);
}

Size size_product(Importer *im, Shape shape, int first, int end) {
  Size product = fixed(1);
  for (int axis = first; axis < end; axis++)
    product = size_op(im, GRAPH_MUL, product, shape.at[axis]);
  return product;
}

typedef struct {
  Size number;
  ValueList symbols;
} Factors;

static void factor(Importer *im, Size size, Factors *out) {
  if (size.value == NO_VALUE) {
    out->number = size_op(im, GRAPH_MUL, out->number, size);
  } else if (producer(im, size.value).op == GRAPH_MUL && out->symbols.count < MOST_FACTORS) {
    for (int i = 1; i >= 0; i--)
      factor(im, size_of(producer(im, size.value).operands.items[i]), out);
  } else {
    LIST_PUSH(&im->arena, &out->symbols, size.value);
  }
}

// It must be exact at every binding.
Size size_quotient(Importer *im, Size a, Size b) {
  Factors top = {.number = fixed(1)}, bottom = top;
  factor(im, a, &top);
  factor(im, b, &bottom);
  LIST_EACH (const ValueId, symbol, bottom.symbols) {
    int at = 0;
    while (at < top.symbols.count && top.symbols.items[at] != *symbol) at++;
    if (at == top.symbols.count) refuse_unknown(im, *symbol);
    top.symbols.items[at] = top.symbols.items[--top.symbols.count];
  }
  bool divides = bottom.number.number && top.number.number % bottom.number.number == 0;
  if (!divides && top.symbols.count) refuse_unknown(im, a.value);
  REQUIRE(divides, "the sizes do not divide");
  Size quotient = fixed(top.number.number / bottom.number.number);
  LIST_EACH (const ValueId, symbol, top.symbols)
    quotient = size_op(im, GRAPH_MUL, quotient, (Size){.value = *symbol});
  return quotient;
}

static int64_t integer_at(Importer *im, Val x, int64_t index) {
  IntList list = constant_integers(im, x);
  REQUIRE(index >= 0 && index < list.count, "an index into a shape is out of range");
  return list.items[index];
}

// Follows one element of a list back through what moved it.
static Size element(Importer *im, Val x, int64_t index, int *steps) {
  if (count_of(im, x) == 1) index = 0;
  REQUIRE(index >= 0 && index < count_of(im, x), "an index into a shape is out of range");
  if (x.value == NO_VALUE || !im->facts.items[x.value].depends)
    return fixed(integer_at(im, x, index));
  GraphNode node = producer(im, x.value);
  const Val *in = node.operands.items;
  bool is_list = rank_of(im, x) <= 1 && !holds_floats(im, x);
  for (int i = 0; i < node.operands.count; i++)
    is_list &= in[i].value == NO_VALUE || rank_of(im, in[i]) <= 1;
  if (!is_list || ++*steps > MOST_STEPS || node.shape.count > 1 ||
      (node.shape.count && node.shape.items[0].value != NO_VALUE))
    refuse_unknown(im, x.value);
  GraphOp op = node.op;
  if (op == GRAPH_VAR) return size_of(x);
  if (op == GRAPH_RESHAPE || op == GRAPH_EXPAND || (op == GRAPH_CAST && width_of(node.dtype) >= 32))
    return element(im, in[0], index, steps);
  if (op == GRAPH_SHRINK && node.bounds.count && fixed_at(im, x, 0) > 0)
    return element(im, in[0], index + fixed_size(im, node.bounds.items[0]), steps);
  if (op == GRAPH_SLICE) {
    int64_t step = node.axes.items[0];
    int64_t first = fixed_size(im, node.bounds.items[step < 0]) - (step < 0);
    return element(im, in[0], first + index * step, steps);
  }
  if (op == GRAPH_GATHER) {
    int64_t at = integer_at(im, in[1], index);
    return element(im, in[0], at < 0 ? at + fixed_at(im, in[0], 0) : at, steps);
  }
  for (int i = 0; op == GRAPH_STACK || op == GRAPH_CONCAT; i++) {
    int64_t length = op == GRAPH_STACK ? 1 : fixed_at(im, in[i], 0);
    if (index < length) return element(im, in[i], index, steps);
    index -= length;
  }
  if (op == GRAPH_WHERE)
    return element(im, in[fixed_size(im, element(im, in[0], index, steps)) ? 1 : 2], index, steps);
  if (op != GRAPH_ADD && op != GRAPH_SUB && op != GRAPH_MUL && op != GRAPH_CDIV && op != GRAPH_EQ)
    refuse_unknown(im, x.value);
  Size a = element(im, in[0], index, steps), b = element(im, in[1], index, steps);
  if (op == GRAPH_CDIV) return size_quotient(im, a, b);
  if (op != GRAPH_EQ) return size_op(im, op, a, b);
  // Exporters ask whether a dimension is -1.
  if (a.value != NO_VALUE && producer(im, a.value).op == GRAPH_VAR && fixed_size(im, b) < 0)
    return fixed(0);
  return fixed(fixed_size(im, a) == fixed_size(im, b));
}

SizeList constant_sizes(Importer *im, Val x) {
  SUPPORT(count_of(im, x) <= 2 * MAX_RANK, "it needs a rank past the limit of %d", MAX_RANK);
  SizeList sizes = {0};
  for (int i = 0; i < count_of(im, x); i++) {
    Size size = element(im, x, i, &(int){0});
    LIST_PUSH(&im->arena, &sizes, size);
  }
  return sizes;
}

Shape constant_shape(Importer *im, Val x) {
  Shape shape = {0};
  SizeList sizes = constant_sizes(im, x);
  LIST_EACH (const Size, size, sizes) shape_push(im, &shape, *size);
  return shape;
}
