// The large tensors that a graph starts from.
#include "fuzz/large/moves.h"

// Compilers have their fast paths for f32 and the halves, so those come up most.
DType large_dtype(Generator *g, Kinds kinds) {
  DType usual = ONE_OF(g, DType, DT_F32, DT_F32, DT_F32, DT_F32, DT_F16, DT_BF16, DT_I32);
  bool is_allowed = is_among(usual, kinds) && g->options->profile.dtypes[usual];
  return is_allowed && chance(g, 65) ? usual : gen_dtype(g, kinds);
}

// Many floats of both signs cancel, until the bound of their sum is wider than the sum itself.
DataPattern large_pattern(Generator *g, DType dtype, int64_t terms) {
  if (dtype_info[dtype].kind == KIND_FLOAT && terms > 2048) return DATA_POSITIVE;
  return ONE_OF(g, DataPattern, DATA_FRIENDLY, DATA_FRIENDLY, DATA_DISTINCT, DATA_DISTINCT,
                DATA_POSITIVE, DATA_ROUGH);
}

static ValueId transposed(Generator *g, DType dtype, GenShape dims, DataPattern pattern) {
  int last = dims.rank - 1, other = chance(g, 70) ? last - 1 : (int)below(g, last);
  Size moved = dims.axes[last];
  dims.axes[last] = dims.axes[other];
  dims.axes[other] = moved;
  return gen_swap_axes(g, gen_input(g, dtype, &dims, pattern), other, last);
}

// Its rows start at odd addresses, and are further apart than they are long.
static ValueId cropped(Generator *g, DType dtype, GenShape dims, DataPattern pattern) {
  int last = dims.rank - 1;
  int64_t length = dims.axes[last].number, spare = ONE_OF(g, int, 1, 2, 3, 4, 8);
  int64_t begin = between(g, 0, spare);
  gen_require(g, length + spare <= LONGEST_AXIS);
  dims.axes[last].number += spare;
  return gen_slice(g, gen_input(g, dtype, &dims, pattern), last, fixed(begin),
                   fixed(begin + length));
}

ValueId large_operand(Generator *g, DType dtype, const GenShape *dims, DataPattern pattern) {
  const bool *ops = g->options->profile.ops;
  int64_t form = below(g, 100);
  if (form < 14 && dims->rank > 1 && ops[GRAPH_PERMUTE])
    return transposed(g, dtype, *dims, pattern);
  if (form >= 14 && form < 19 && !dims_are_symbolic(dims) && ops[GRAPH_SHRINK])
    return cropped(g, dtype, *dims, pattern);
  if (form >= 19 && form < 23 && ops[GRAPH_CAST])
    return gen_cast(g, gen_input(g, gen_dtype(g, MOVABLE), dims, DATA_FRIENDLY), dtype);
  ValueId x = gen_input(g, dtype, dims, pattern);
  if (form < 94 || !is_among(dtype, NUMBERS) || !ops[GRAPH_ADD]) return x;
  GenShape last = {1, {dims->axes[dims->rank - 1]}};
  return gen_binary(g, GRAPH_ADD, x, named(gen_input(g, dtype, &last, DATA_FRIENDLY)));
}
