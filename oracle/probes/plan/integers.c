// The probe for products of bytes. Their sums are exact, so only large ones can show a narrow
// accumulator, a float one, or pairs that saturate at 16 bits.
#include "oracle/probes/plan/recipes.h"

typedef struct {
  uint64_t seed;
  int bits;
} Range;

// A line has one sign, so that nothing cancels. A quarter of it is the very end of the range.
static double extreme(const void *context, int64_t line, int64_t k) {
  const Range *range = context;
  uint64_t word = lines_draw(range->seed, line, k);
  double end = ldexp(1, range->bits);
  double size = word % 4 ? end - (double)((word >> 8) % (1U << range->bits >> 1 | 1)) : end;
  return line % 2 ? -size : size;
}

void recipe_for_integers(const Recipe *recipe) {
  enum { WIDEST = 8 };
  SumOperands of;
  if (recipe->probe.kind != PROBE_EXTREMES ||
      !any_sum_operands_of(recipe->demands->routes, recipe->node, &of) || of.count != 2 ||
      recipe->probe.round)
    return;
  for (int side = 0; side < of.count; side++)
    if (of.grids[side].is_integer && of.grids[side].precision <= WIDEST)
      recipe_demand(recipe, of.values[side], &of.lines[side], extreme,
                    &(Range){recipe->seed + side, of.grids[side].precision});
}
