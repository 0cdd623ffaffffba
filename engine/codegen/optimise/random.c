// Random legal optimisations, for the fuzzer and as the moves of the search.
#include "engine/codegen/optimise/nest.h"
#include "engine/lower/trace/threefry.h"
#include "engine/uop/walk.h"

// More copies than this find nothing new, and slow the fuzzer down. So do many copies of a long
// body, which are therefore rare.
enum { ATTEMPTS_EACH = 6, MOST_RANDOM_COPIES = 32, USUAL_NODES = 512, LONG_ONE_IN = 8 };

static int64_t copies_allowed(const Nest *nest, uint64_t seed) {
  if (threefry_draw(~seed, 2) % LONG_ONE_IN == 0) return MOST_RANDOM_COPIES;
  int fitting = USUAL_NODES / uop_sorted(nest->pool, nest->store).count;
  return (int64_t)wide_min(wide_max(fitting, 2), MOST_RANDOM_COPIES);
}

static int64_t draw_amount(const Nest *nest, ActionKind kind, uint64_t bits) {
  static const int amounts[] = {0, 2, 2, 3, 4, 4, 5, 8, 16, 32};
  if (kind == ACTION_TILE && bits % 4 == 0) return 1;
  if (kind == ACTION_SHUFFLE) return 2 << bits % WARP_BITS;
  if (kind == ACTION_SWAP || kind == ACTION_TENSOR) return (int64_t)(bits % nest->axis_count);
  if (kind == ACTION_STAGE) return 1 + (int64_t)(bits % 3);
  return kind == ACTION_VECTOR ? 2 << bits % 4 : amounts[bits % COUNT_OF(amounts)];
}

// Few sizes are multiples of a random amount, so a refused action gets a second try after padding.
static bool apply_somehow(Nest *nest, Action action) {
  if (!nest_apply(nest, action)) return true;
  bool takes_size = action.kind != ACTION_SWAP && action.kind != ACTION_STAGE &&
                    action.kind != ACTION_TENSOR && action.amount;
  return takes_size && !nest_apply(nest, (Action){ACTION_PAD, action.axis, action.amount}) &&
         !nest_apply(nest, action);
}

// Few kernels and axes suit tensor cores, so every pair is tried.
static void try_tensor_cores(Nest *nest, uint64_t bits) {
  int loops = nest->loop_count, pairs = loops * loops;
  for (int i = 0; i < pairs && !nest->lanes; i++) {
    int pair = (int)((bits + i) % pairs);
    nest_apply(nest, (Action){ACTION_TENSOR, range_number(nest->loops[pair / loops]),
                              range_number(nest->loops[pair % loops])});
  }
}

// A tile needs a work group and must come last, which chance alone would seldom arrange.
static void try_tile(Nest *nest, uint64_t bits) {
  const UOp *reduce = nest_only_reduction(nest);
  if (!reduce || !nest->loop_count) return;
  Nest changed = *nest;
  if (nest_extent(nest, RANGE_LOCAL) == 1)
    apply_somehow(&changed,
                  (Action){ACTION_LOCAL, range_number(nest->loops[bits % nest->loop_count]),
                           draw_amount(nest, ACTION_LOCAL, bits >> 8)});
  if (apply_somehow(&changed,
                    (Action){ACTION_TILE,
                             range_number(reduce->src[1 + (bits >> 16) % (reduce->count - 1)]),
                             draw_amount(nest, ACTION_TILE, bits >> 24)}))
    *nest = changed;
}

static void apply_any(Nest *nest, uint64_t seed, int count) {
  int64_t most_copies = (int64_t)wide_max(copies_allowed(nest, seed), 2 * nest_copies(nest));
  for (int attempt = 0, attempts = count * ATTEMPTS_EACH;
       count && nest->axis_count && attempt < attempts; attempt++) {
    uint64_t bits = threefry_draw(seed, attempt);
    ActionKind kind = (ActionKind)((bits & 0xffff) % ACTION_KINDS);
    if ((kind == ACTION_STAGE || kind == ACTION_TILE) && count > 1)
      continue; // nothing could follow it
    Nest changed = *nest;
    Action action = {kind, (int)((bits >> 16 & 0xffff) % nest->axis_count),
                     draw_amount(nest, kind, bits >> 32)};
    if (!apply_somehow(&changed, action) || nest_copies(&changed) > most_copies) continue;
    *nest = changed;
    count--;
  }
}

void nest_apply_random(Nest *nest, uint64_t seed, int count) {
  uint64_t bits = threefry_draw(~seed, 0);
  bool has_reduction = count && uop_contains(nest->store, OP_REDUCE);
  if (has_reduction && nest->target->tensor_core && bits % 4) try_tensor_cores(nest, bits >> 8);
  apply_any(nest, seed, count);
  if (has_reduction && nest->target->most_local_threads && (bits >> 2) % 3 == 0)
    try_tile(nest, bits >> 16);
}

// Chance alone would seldom put the lanes along neighbouring elements, or end with a packed
// operand.
void nest_apply_random_for_cpu(Nest *nest, uint64_t seed, int count, int threads) {
  uint64_t bits = threefry_draw(~seed, 1);
  const UOp *reduce = nest_only_reduction(nest), *along = NULL;
  if (nest->loop_count) along = nest->loops[nest->loop_count - 1];
  if (reduce && (!along || bits & 1)) along = reduce->src[reduce->count - 1];
  if (along && bits >> 1 & 7)
    apply_somehow(nest, (Action){ACTION_VECTOR, range_number(along), 2 << (bits >> 4) % 4});
  if (threads > 1 && nest->loop_count)
    nest_apply(nest, (Action){ACTION_THREAD, range_number(nest->loops[0]), 0});
  nest_apply_random(nest, seed, count - 1);
  if (nest->loop_count && (bits >> 8) % 4 == 0)
    nest_apply(nest, (Action){ACTION_STAGE, range_number(nest->loops[0]),
                              draw_amount(nest, ACTION_STAGE, bits >> 16)});
}
