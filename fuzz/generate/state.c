// The move that assigns: through views and bitcasts, over what it reads, and more than once.
#include "fuzz/generate/moves.h"

// The newest version of an input, which earlier statements have often read; or NO_VALUE.
static ValueId existing_buffer(Generator *g) {
  ValueId chosen = NO_VALUE;
  int seen = 0;
  for (ValueId x = 0; x < g->facts.count; x++)
    if (producer_of(g, x)->op == GRAPH_INPUT && below(g, ++seen) == 0) chosen = x;
  return chosen == NO_VALUE ? chosen : reference_final_version(g->reference, chosen);
}

// Writes x into a window of a new input, as a cache is updated.
static ValueId store_in_new_buffer(Generator *g, ValueId x) {
  GenShape dims = gen_dims(g, x);
  int axis = dims.rank && !facts_of(g, x)->symbolic && chance(g, 70) ? gen_axis(g, x) : -1;
  int64_t spare = 1 + gen_amount(g, 2, axis < 0 ? 0 : length_of(g, x, axis)),
          begin = between(g, 0, spare);
  if (axis >= 0) dims.axes[axis].number += spare;
  ValueId view = gen_input(g, dtype_of(g, x), &dims, gen_pattern(g));
  if (axis >= 0 && chance(g, 75)) {
    view = gen_slice(g, view, axis, fixed(begin), fixed(begin + length_of(g, x, axis)));
  } else if (axis >= 0) {
    ValueId offset = gen_var(g, 0, spare);
    ValueId end = gen_binary(g, GRAPH_ADD, offset, whole(length_of(g, x, axis)));
    view = gen_slice(g, view, axis, (Size){offset, 0}, (Size){end, 0});
  }
  if (dims.rank && chance(g, 30)) view = move_flip(g, GRAPH_FLIP, view);
  return gen_binary(g, GRAPH_ASSIGN, view, named(x));
}

// Copies one window of a buffer over another that overlaps it.
static ValueId shift_in_place(Generator *g, ValueId buffer) {
  int axis = gen_axis(g, buffer);
  int64_t length = length_of(g, buffer, axis), step = between(g, 1, 2);
  ValueId head = gen_slice(g, buffer, axis, fixed(0), fixed(length - step));
  ValueId tail = gen_slice(g, buffer, axis, fixed(step), fixed(length));
  return chance(g, 50) ? gen_binary(g, GRAPH_ASSIGN, head, named(tail))
                       : gen_binary(g, GRAPH_ASSIGN, tail, named(head));
}

static Operand new_contents(Generator *g, ValueId view, ValueId x) {
  TensorType type = facts_of(g, view)->type;
  switch (below(g, 12)) {
  case 0: return unnamed(gen_scalar(g, type.dtype));
  case 1: return named(view);
  case 2:
  case 3: return named(move_flip(g, GRAPH_FLIP, view));
  case 4: return named(gen_conform(g, move_permute(g, GRAPH_PERMUTE, view), &type));
  case 5:
  case 6: return named(move_where(g, GRAPH_WHERE, view));
  case 7: return named(gen_over(g, GRAPH_SUM, view, gen_axis(g, view), true));
  case 8:
  case 9: return named(gen_conform(g, x, &type));
  default: return named(move_binary(g, type.dtype == DT_BOOL ? GRAPH_XOR : GRAPH_ADD, view));
  }
}

static ValueId overwrite(Generator *g, ValueId buffer, ValueId x) {
  ValueId view = buffer;
  for (int views = ONE_OF(g, int, 0, 0, 1, 1, 1, 2, 3); views > 0; views--)
    view = chance(g, 20) ? move_bitcast(g, GRAPH_BITCAST, view) : gen_view(g, view);
  if (chance(g, 20)) return shift_in_place(g, view);
  return gen_binary(g, GRAPH_ASSIGN, view, new_contents(g, view, x));
}

ValueId move_assign(Generator *g, GraphOp op, ValueId x) {
  (void)op;
  gen_require(g, !g->body_depth);
  ValueId before = chance(g, 75) ? existing_buffer(g) : NO_VALUE;
  ValueId after = before == NO_VALUE ? store_in_new_buffer(g, x) : overwrite(g, before, x);
  if (chance(g, 25)) after = overwrite(g, after, x);
  if (before == NO_VALUE || chance(g, 70)) return after;
  // The old contents are read after the write, so they have to be saved.
  return gen_binary(g, dtype_of(g, after) == DT_BOOL ? GRAPH_XOR : GRAPH_SUB, after, named(before));
}

// A value that could share an input's memory is made, and then the input is overwritten.
ValueId motif_alias(Generator *g, GraphOp op, ValueId x) {
  gen_require(g, g->body_depth == 0);
  ValueId buffer = gen_input_like(g, x, DATA_DISTINCT);
  Mark start = gen_mark(g);
  ValueId alias = chance(g, 50) ? gen_view(g, buffer) : move_reshape(g, GRAPH_RESHAPE, buffer);
  if (chance(g, 40))
    alias =
        chance(g, 60) ? gen_unary(g, GRAPH_CONTIGUOUS, alias) : move_device(g, GRAPH_COPY, alias);
  if (chance(g, 60)) alias = gen_outline(g, start, alias);
  gen_binary(g, op, buffer, named(x));
  return alias;
}
