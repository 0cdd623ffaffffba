// Moves that aim at where a compiler changes its mind: identities that hold for most values, the
// ends of a dtype, and axes long enough for another algorithm.
#include "fuzz/generate/moves.h"

static ValueId edges_like(Generator *g, ValueId x) {
  GenShape dims = gen_dims(g, x);
  gen_require(g, !dims_are_symbolic(&dims) && dims_elements(&dims) <= g->options->max_elements);
  GraphNode node = gen_source(g, GRAPH_INPUT, dtype_of(g, x), &dims);
  node.source = INPUT_VALUES;
  node.values =
      gen_elements(g, node.dtype, dims_elements(&dims), chance(g, 50) ? DATA_DISTINCT : DATA_TIED);
  LIST_EACH (Literal, value, node.values)
    if (chance(g, 50)) *value = gen_edge(g, node.dtype);
  return gen_emit(g, &node);
}

// So few that the same one often stands in two places, which is what most identities need.
typedef struct {
  ValueId x, y;
  Literal constant;
} Letters;

static Operand letter(Generator *g, const Letters *letters, bool may_be_constant) {
  if (may_be_constant && chance(g, 25)) return unnamed(letters->constant);
  return named(chance(g, 55) ? letters->x : letters->y);
}

static Operand expression(Generator *g, const Letters *letters, int depth, bool may_be_constant);

static ValueId comparison(Generator *g, const Letters *letters, int depth) {
  Operand left = expression(g, letters, depth, false);
  Operand right = letter(g, letters, true);
  return gen_pair(g, ONE_OP_OF(g, COMPARISON_OPS), left, right);
}

static Operand expression(Generator *g, const Letters *letters, int depth, bool may_be_constant) {
  if (depth == 0) return letter(g, letters, may_be_constant);
  DType dtype = dtype_of(g, letters->x);
  int64_t form = below(g, 100);
  if (form < 30) {
    ValueId test = comparison(g, letters, 0);
    Operand yes = expression(g, letters, (int)below(g, depth), false);
    return named(gen_ternary(g, GRAPH_WHERE, named(test), yes, letter(g, letters, true)));
  }
  Operand left = expression(g, letters, depth - 1, false);
  bool is_whole = is_among(dtype, INTEGERS);
  if (form < 40)
    return named(gen_unary(g, is_whole && chance(g, 50) ? GRAPH_NOT : GRAPH_NEG, left.value));
  if (form < 60 && is_whole) {
    for (int shifts = (int)between(g, 1, 2); shifts > 0; shifts--) {
      GraphOp op = ONE_OP(g, GRAPH_SHL, GRAPH_SHR);
      left = named(gen_binary(g, op, left.value, whole(below(g, bits_of(dtype)))));
    }
    return left;
  }
  GraphOp op = chance(g, 70) ? ONE_OP(g, BINARY_ARITHMETIC)
               : is_whole    ? ONE_OP(g, GRAPH_AND, GRAPH_OR, GRAPH_XOR)
                             : GRAPH_DIV;
  Operand right = expression(g, letters, (int)below(g, depth), true);
  return named(chance(g, 70) ? gen_pair(g, op, left, right) : gen_pair(g, op, right, left));
}

ValueId motif_identity(Generator *g, GraphOp op, ValueId x) {
  (void)op;
  Letters letters = {chance(g, 50) ? edges_like(g, x) : x, x, gen_scalar(g, dtype_of(g, x))};
  if (letters.x == x && chance(g, 60)) letters.y = edges_like(g, x);
  if (chance(g, 25)) { // a choice between the two things that are compared
    ValueId other = letters.x == x ? letters.y : x;
    ValueId test = gen_binary(g, ONE_OP_OF(g, COMPARISON_OPS), letters.x, named(other));
    return chance(g, 50) ? gen_ternary(g, GRAPH_WHERE, named(test), named(letters.x), named(other))
                         : gen_ternary(g, GRAPH_WHERE, named(test), named(other), named(letters.x));
  }
  if (chance(g, 70)) return expression(g, &letters, (int)between(g, 1, 2), false).value;
  ValueId test = comparison(g, &letters, (int)below(g, 2));
  return gen_ternary(g, GRAPH_WHERE, named(test), named(x), unnamed(letters.constant));
}

// One op on the ends of its dtype, and often its gradient there.
ValueId motif_edges(Generator *g, GraphOp op, ValueId x) {
  ValueId edges = edges_like(g, x), y;
  // An op of two operands has many more corners than an op of one.
  op = chance(g, 50) ? ONE_OP(g, FLOAT_ARITHMETIC)
                     : ONE_OP(g, GRAPH_ADD, GRAPH_SUB, GRAPH_MUL, GRAPH_DIV, GRAPH_POW,
                              GRAPH_MAXIMUM, GRAPH_MINIMUM);
  if (graph_op_info[op].operands == 1)
    y = gen_unary(g, op, edges);
  else if (chance(g, 30))
    y = gen_binary(g, op, edges, unnamed(gen_scalar(g, dtype_of(g, x))));
  else
    y = gen_binary(g, op, edges, named(edges_like(g, x)));
  return chance(g, 40) ? gen_binary(g, GRAPH_GRAD, gen_unary(g, GRAPH_SUM, y), named(edges)) : y;
}

// A function reduces its argument in a different way at each end of the exponent's range.
ValueId motif_sweep(Generator *g, GraphOp op, ValueId x) {
  x = gen_input_like(g, x, DATA_SWEEP);
  if (chance(g, 25)) x = gen_unary(g, GRAPH_NEG, x);
  op = ONE_OP_OF(g, FLOAT_OPS);
  return graph_op_info[op].operands == 1 ? gen_unary(g, op, x) : move_binary(g, op, x);
}

// Two ways to one value, of which one reads a tensor that turns out not to matter.
ValueId motif_dropped_operand(Generator *g, GraphOp op, ValueId x) {
  (void)op;
  GenShape dims = gen_dims(g, x);
  DType dtype = dtype_of(g, x);
  Literal fill = gen_scalar(g, dtype);
  ValueId same = gen_const(g, dtype, &dims, fill);
  ValueId detour = chance(g, 60) ? move_gather(g, GRAPH_GATHER, same)
                                 : gen_ternary(g, GRAPH_WHERE, named(gen_companion(g, x, DT_BOOL)),
                                               named(same), named(same));
  dims = gen_dims(g, detour);
  ValueId direct = gen_unary(g, GRAPH_CONTIGUOUS, gen_const(g, dtype, &dims, fill));
  detour = gen_unary(g, GRAPH_CONTIGUOUS, detour);
  ValueId mask = gen_input(g, DT_BOOL, &dims, DATA_FRIENDLY);
  ValueId either = gen_ternary(g, GRAPH_WHERE, named(mask), named(direct), named(detour));
  return gen_binary(g, dtype == DT_BOOL ? GRAPH_XOR : GRAPH_ADD, either,
                    named(gen_companion(g, either, dtype)));
}

// Scans and sorts go by blocks once an axis is long, and the last block is seldom full.
ValueId motif_long_axis(Generator *g, GraphOp op, ValueId x) {
  int64_t length = ONE_OF(g, int64_t, 128, 128, 192, 256) + between(g, -1, 3);
  x = gen_input(g, dtype_of(g, x), &(GenShape){1, {fixed(length)}}, gen_pattern(g));
  op = ONE_OP(g, GRAPH_CUMSUM, GRAPH_CUMSUM, GRAPH_CUMMAX, GRAPH_CUMPROD, GRAPH_SORT, GRAPH_TOPK,
              GRAPH_ARGMAX, GRAPH_ARGMIN);
  GraphNode node = gen_node(g, op, x);
  node.axis = 0;
  if (op == GRAPH_SORT) node.descending = chance(g, 40);
  if (op == GRAPH_TOPK) node.count = between(g, 1, length);
  return gen_emit(g, &node);
}
