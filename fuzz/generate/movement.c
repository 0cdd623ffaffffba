// Moves that rearrange elements, or move them between devices.
#include "fuzz/generate/moves.h"

// Merges two neighbouring axes. When either is symbolic, the product gets a statement.
static GenShape merge_axes(Generator *g, GenShape dims) {
  int axis = (int)below(g, dims.rank - 1);
  Size a = dims.axes[axis], b = dims.axes[axis + 1];
  Size *merged = &dims.axes[axis];
  merged->number = a.number * b.number;
  if (a.value != NO_VALUE || b.value != NO_VALUE)
    merged->value = gen_pair(g, GRAPH_MUL, a.value == NO_VALUE ? whole(a.number) : named(a.value),
                             b.value == NO_VALUE ? whole(b.number) : named(b.value));
  for (int i = axis + 2; i < dims.rank; i++) dims.axes[i - 1] = dims.axes[i];
  dims.rank--;
  return dims;
}

static GenShape split_axis(Generator *g, GenShape dims, int axis) {
  if (dims.axes[axis].value != NO_VALUE) return dims_with_axis(g, dims, axis, fixed(1));
  GenShape halves = gen_factored_dims(g, dims.axes[axis].number, 2);
  dims.axes[axis] = halves.axes[1];
  return dims_with_axis(g, dims, axis, halves.axes[0]);
}

static GenShape with_unit_axis(Generator *g, GenShape dims) {
  return dims_with_axis(g, dims, (int)below(g, dims.rank + 1), fixed(1));
}

ValueId move_reshape(Generator *g, GraphOp op, ValueId x) {
  GenShape dims = gen_dims(g, x);
  int64_t form = below(g, facts_of(g, x)->symbolic ? 55 : 100);
  if (form < 25 && dims.rank > 1)
    dims = merge_axes(g, dims);
  else if (form < 45 && dims.rank)
    dims = split_axis(g, dims, gen_axis(g, x));
  else if (form < 55)
    dims = with_unit_axis(g, dims);
  else
    dims =
        gen_factored_dims(g, dims_elements(&dims), (int)between(g, dims_elements(&dims) != 1, 4));
  return gen_shaped(g, op, x, &dims);
}

ValueId move_permute(Generator *g, GraphOp op, ValueId x) {
  if (rank_of(g, x) < 2 && chance(g, 90)) {
    GenShape dims = gen_dims(g, x);
    dims = split_axis(g, dims, gen_axis(g, x));
    x = gen_shaped(g, GRAPH_RESHAPE, x, &dims);
  }
  int rank = rank_of(g, x), order[MAX_RANK] = {0};
  if (rank == 2 && chance(g, 80)) return gen_swap_axes(g, x, 0, 1);
  for (int axis = 0; axis < rank; axis++) {
    int place = (int)below(g, axis + 1);
    order[axis] = order[place];
    order[place] = axis;
  }
  GraphNode node = gen_node(g, op, x);
  for (int axis = 0; axis < rank; axis++)
    LIST_PUSH(&g->graph->arena, &node.axes, gen_spell_axis(g, order[axis], rank));
  return gen_emit(g, &node);
}

ValueId move_expand(Generator *g, GraphOp op, ValueId x) {
  GenShape dims = gen_dims(g, x);
  if (dims.rank && chance(g, 35)) {
    dims = with_unit_axis(g, dims);
    x = gen_shaped(g, GRAPH_RESHAPE, x, &dims);
  }
  int64_t before = dims_elements(&dims);
  int64_t times = chance(g, 2) ? 0 : at_least(g->elements / at_least(before, 1), between(g, 2, 3));
  int unit = -1;
  for (int axis = 0; axis < dims.rank; axis++)
    if (dims.axes[axis].number == 1 && (unit < 0 || chance(g, 50))) unit = axis;
  if (unit < 0)
    dims = dims_with_axis(g, dims, 0, fixed(times));
  else
    dims.axes[unit] = fixed(times);
  return gen_shaped(g, op, x, &dims);
}

ValueId move_flip(Generator *g, GraphOp op, ValueId x) {
  int rank = rank_of(g, x), surely = chance(g, 97) ? gen_axis(g, x) : -1;
  GraphNode node = gen_node(g, op, x);
  for (int axis = 0; axis < rank; axis++)
    if (axis == surely || chance(g, 30))
      LIST_PUSH(&g->graph->arena, &node.axes, gen_spell_axis(g, axis, rank));
  return gen_emit(g, &node);
}

ValueId move_pad(Generator *g, GraphOp op, ValueId x) {
  int surely = gen_axis(g, x);
  GraphNode node = gen_node(g, op, x);
  for (int axis = 0; axis < rank_of(g, x); axis++) {
    int most = axis == surely ? 3 : chance(g, 25);
    for (int side = 0; side < 2; side++)
      gen_add_size(g, &node.bounds, fixed(gen_amount(g, most, length_of(g, x, axis))));
  }
  if (chance(g, 50)) node.value = gen_scalar(g, dtype_of(g, x));
  return gen_emit(g, &node);
}

static GraphNode choose_bounds(Generator *g, GraphOp op, ValueId x) {
  int surely = gen_axis(g, x);
  GenShape dims = gen_dims(g, x);
  GraphNode node = gen_node(g, op, x);
  for (int axis = 0; axis < dims.rank; axis++) {
    Size begin = fixed(0), end = dims.axes[axis];
    if (axis == surely || chance(g, 20)) {
      int64_t fewest = chance(g, 3) ? 0 : chance(g, 12) ? 1 : (end.number + 1) / 2;
      int64_t kept = at_most(between(g, fewest, fewest ? end.number - 1 : 0), end.number);
      begin.number = between(g, 0, end.number - kept);
      if (end.value == NO_VALUE || chance(g, 50)) end = fixed(begin.number + kept);
    }
    gen_add_size(g, &node.bounds, begin);
    gen_add_size(g, &node.bounds, end);
  }
  return node;
}

ValueId move_shrink(Generator *g, GraphOp op, ValueId x) {
  GraphNode node = choose_bounds(g, op, x);
  return gen_emit(g, &node);
}

ValueId move_slice(Generator *g, GraphOp op, ValueId x) {
  GraphNode node = choose_bounds(g, op, x);
  for (int axis = 0; axis < rank_of(g, x); axis++) {
    int64_t step =
        reference_axis_is_symbolic(g->reference, x, axis) ? 1 : ONE_OF(g, int, 1, 1, 1, 2, 2, 3);
    LIST_PUSH(&g->graph->arena, &node.axes, chance(g, 40) ? -step : step);
  }
  return gen_emit(g, &node);
}

// `free_axis`, unless negative, is the one along which it may differ from x.
static Operand next_piece(Generator *g, ValueId x, int free_axis) {
  DType dtype = dtype_of(g, x);
  if (!rank_of(g, x) && chance(g, 30)) return unnamed(gen_scalar(g, dtype));
  for (ValueId y = g->facts.count - 1; y >= 0 && y > x - 16; y--)
    if (tensor_type_equal(&facts_of(g, x)->type, &facts_of(g, y)->type) &&
        chance(g, x == y ? 12 : 50))
      return named(y);
  GenShape dims = gen_dims(g, x);
  if (free_axis >= 0 && chance(g, 75))
    dims.axes[free_axis] = fixed(gen_amount(g, 3, dims.axes[free_axis].number));
  return named(gen_leaf(g, dtype, &dims));
}

ValueId move_join(Generator *g, GraphOp op, ValueId x) {
  int rank = rank_of(g, x) + (op == GRAPH_STACK);
  gen_require(g, rank > 0);
  int axis = (int)below(g, rank), pieces = ONE_OF(g, int, 1, 2, 2, 2, 2, 2, 2, 3, 3, 4, 5, 6);
  int own_place = (int)below(g, pieces);
  GraphNode node = gen_node(g, op, NO_VALUE);
  for (int i = 0; i < pieces; i++)
    gen_add_operand(g, &node,
                    i == own_place ? named(x) : next_piece(g, x, op == GRAPH_CONCAT ? axis : -1));
  node.axis = gen_spell_axis(g, axis, rank);
  return gen_emit(g, &node);
}

ValueId move_device(Generator *g, GraphOp op, ValueId x) {
  GraphNode node = gen_node(g, op, x);
  if (op == GRAPH_COPY) {
    node.device = chance(g, 95) ? below(g, 3) : MAX_DEVICES - 1;
    return gen_emit(g, &node);
  }
  int axis = gen_axis(g, x);
  node.axis = gen_spell_axis(g, axis, rank_of(g, x));
  node.count = ONE_OF(g, int, 1, 2, 2, 2, 3, 3, 4);
  ValueId sharded = gen_emit(g, &node);
  if (chance(g, 40)) return gen_any_move(g, sharded);
  if (dtype_of(g, x) == DT_BOOL || chance(g, 30)) return sharded;
  if (chance(g, 50)) sharded = move_binary(g, GRAPH_MUL, sharded);
  GraphOp all_reduce = ONE_OP(g, GRAPH_SUM, GRAPH_SUM, GRAPH_MAX, GRAPH_MIN, GRAPH_PROD);
  return gen_over(g, all_reduce, sharded, axis - rank_of(g, x), chance(g, 50));
}

ValueId gen_view(Generator *g, ValueId x) {
  switch (rank_of(g, x) ? below(g, 4) : 0) {
  case 0: return move_reshape(g, GRAPH_RESHAPE, x);
  case 1: return move_permute(g, GRAPH_PERMUTE, x);
  case 2: return move_flip(g, GRAPH_FLIP, x);
  default: return move_shrink(g, GRAPH_SHRINK, x);
  }
}
