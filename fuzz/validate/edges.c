// One elementwise op, on every combination of the values where implementations go wrong.
#include <math.h>

#include "fuzz/validate/suite.h"
#include "oracle/reference/numbers/encoding.h"

enum { EDGES_FOR_THREE = 7 };

typedef struct {
  Arena *arena;
  LIST(uint64_t) bits;
} Edges;

static void add_bits(Edges *edges, uint64_t bits) { LIST_PUSH(edges->arena, &edges->bits, bits); }

static void add_float(Edges *edges, DType dtype, double value) {
  add_bits(edges, encoding_encode(dtype, encoding_nearest(dtype, value)));
}

static void add_float_edges(DType dtype, Edges *edges) {
  const FloatFormat *format = &encoding_formats[dtype];
  const double values[] = {0,
                           -1,
                           3,
                           __builtin_nan(""),
                           __builtin_inf(),
                           format->largest,
                           format->least,
                           -0.0,
                           1,
                           0.5,
                           -0.5,
                           1.5,
                           2.5,
                           -2.5,
                           2,
                           0.1,
                           -7.75,
                           100,
                           255.5,
                           -129,
                           65519,
                           2147483648.0,
                           1 + 2 * format->unit,
                           1 / format->unit - 1,
                           format->least_normal,
                           -format->least,
                           -format->largest,
                           -__builtin_inf()};
  for (int i = 0; i < COUNT_OF(values); i++) add_float(edges, dtype, values[i]);
}

static void add_integer_edges(DType dtype, Edges *edges) {
  Integer top = largest_of(dtype);
  const Integer values[] = {
      0, 1,   -1,   top, least_of(dtype),     3,       -7,          2,       -2,
      7, 100, -128, 255, width_of(dtype) - 1, top - 1, top / 2 + 1, top / 3, 16777217};
  int count = dtype == DT_BOOL ? 2 : COUNT_OF(values);
  for (int i = 0; i < count; i++) add_bits(edges, (uint64_t)values[i] & mask_of(dtype));
}

// Every pattern of a storage dtype, in an order whose first few are unlike each other.
static void add_every_pattern(DType dtype, Edges *edges) {
  enum { ODD_STEP = 37 };
  for (uint64_t i = 0; i <= mask_of(dtype); i++) add_bits(edges, i * ODD_STEP & mask_of(dtype));
}

// Where formulas switch to another, where they cancel, and where their exponentials overflow in
// f16, f32 and f64.
static void add_activation_edges(DType dtype, Edges *edges) {
  static const double magnitudes[] = {1e-4, 0.75, 4,  5.5, 9,   11.5, 14,  17,  19.875, 20,   20.25,
                                      38,   88,   89, 104, 300, 709,  712, 748, 1e13,   1e110};
  for (int i = 0; i < COUNT_OF(magnitudes); i++) {
    add_float(edges, dtype, magnitudes[i]);
    add_float(edges, dtype, -magnitudes[i]);
  }
}

// The number itself, as nearly as the dtype has it, and its neighbour on each side.
static void add_with_neighbours(Edges *edges, DType dtype, double value) {
  if (!is_float(dtype)) {
    if (value < (double)least_of(dtype) || value > (double)largest_of(dtype) || fabs(value) < 1)
      return;
    for (int step = -1; step <= 1; step++)
      add_bits(edges, (uint64_t)((Integer)value + step) & mask_of(dtype));
    return;
  }
  double nearest = encoding_nearest(dtype, value);
  if (!isfinite(nearest) || nearest == 0) return;
  for (int step = -1; step <= 1; step++) add_bits(edges, encoding_encode(dtype, nearest) + step);
}

// A cast to a storage dtype has few results, so it is tried wherever its result changes: around
// each tie of a float, the last of which is where it overflows, and around each whole number.
static void add_rounding_edges(DType dtype, DType target, Edges *edges) {
  const FloatFormat *format = &encoding_formats[target];
  for (uint64_t bits = 0; bits <= mask_of(target); bits++) {
    double value = element_to_double(target, bits);
    if (!isfinite(value)) continue;
    if (!is_float(target)) {
      add_with_neighbours(edges, dtype, value + copysign(1, value));
      continue;
    }
    double half_step = ldexp(format->unit, ilogb(fmax(fabs(value), format->least_normal)));
    add_with_neighbours(edges, dtype, value + copysign(half_step, value));
  }
}

static Edges edges_of(const EdgeCase *this, DType dtype, Arena *arena) {
  Edges edges = {.arena = arena};
  if (dtype_is_storage(dtype)) {
    add_every_pattern(dtype, &edges);
    return edges;
  }
  (is_float(dtype) ? add_float_edges : add_integer_edges)(dtype, &edges);
  if (graph_op_is(this->op, IS_ACTIVATION) && is_float(dtype)) add_activation_edges(dtype, &edges);
  if (this->op != GRAPH_CAST || dtype == DT_BOOL) return edges;
  if (dtype_is_storage(this->target)) {
    add_rounding_edges(dtype, this->target, &edges);
  } else if (this->flag && is_float(this->target)) {
    add_with_neighbours(&edges, dtype, encoding_formats[this->target].largest);
  } else if (this->flag) {
    add_with_neighbours(&edges, dtype, (double)least_of(this->target));
    add_with_neighbours(&edges, dtype, (double)largest_of(this->target));
  }
  return edges;
}

static bool would_trap(DType dtype, uint64_t dividend, uint64_t divisor) {
  return divisor == 0 || (is_signed(dtype) && integer_of(dtype, dividend) == least_of(dtype) &&
                          integer_of(dtype, divisor) == -1);
}

const char *edge_graph(const EdgeCase *this, Arena *arena) {
  GraphOp op = this->op;
  int operands = graph_op_info[op].operands, total = 1;
  CHECK(operands <= 3, "%s is not elementwise", graph_op_info[op].name);
  SCOPED(Arena) scratch = {0};
  Edges edges[3];
  DType dtypes[3] = {op == GRAPH_WHERE ? DT_BOOL : this->dtype, this->dtype, this->dtype};
  for (int i = 0; i < operands; i++) {
    edges[i] = edges_of(this, dtypes[i], &scratch);
    if (operands == 3 && edges[i].bits.count > EDGES_FOR_THREE)
      edges[i].bits.count = EDGES_FOR_THREE;
    total *= edges[i].bits.count;
  }
  bool avoids_traps = !this->may_trap && graph_op_is(op, IS_INTEGER_DIVISION);
  Text text = {.arena = arena};
  for (int i = 0, period = 1; i < operands; period *= edges[i++].bits.count) {
    text_printf(&text, "%c = input(%s, [%d], values=[", 'a' + i, dtype_info[dtypes[i]].name, total);
    for (int at = 0; at < total; at++) {
      uint64_t bits = edges[i].bits.items[at / period % edges[i].bits.count];
      if (avoids_traps && i == 1 && would_trap(dtypes[i], edges[0].bits.items[at % period], bits))
        bits = 1;
      text_printf(&text, "%s%s", at ? ", " : "", element_text(dtypes[i], bits).text);
    }
    text_puts(&text, "])\n");
  }
  text_printf(&text, "y = %s(%.*s", graph_op_info[op].name, 3 * operands - 2, "a, b, c");
  if (graph_op_is(op, IS_CONVERSION)) text_printf(&text, ", %s", dtype_info[this->target].name);
  if (this->flag) text_printf(&text, ", %s=true", this->flag);
  text_puts(&text, ")\n");
  return text.chars;
}
