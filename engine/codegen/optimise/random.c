// Random legal optimisations, for the fuzzer and as the moves of the search.
#include "engine/codegen/optimise/nest.h"
#include "engine/lower/threefry.h"

// More copies than this find nothing new, and slow the fuzzer down.
enum { ATTEMPTS_EACH = 6, MOST_RANDOM_COPIES = 32 };

static int64_t draw_amount(const Nest *nest, ActionKind kind, uint64_t bits) {
  static const int amounts[] = {0, 2, 2, 3, 4, 4, 5, 8, 16, 32};
  if (kind == ACTION_SWAP) return (int64_t)(bits % nest->axis_count);
  if (kind == ACTION_STAGE) return 1 + (int64_t)(bits % 3);
  return kind == ACTION_VECTOR ? 2 << bits % 4 : amounts[bits % COUNT_OF(amounts)];
}

// Few sizes are multiples of a random amount, so a refused action gets a second try after padding.
static bool apply_somehow(Nest *nest, Action action) {
  if (!nest_apply(nest, action)) return true;
  bool takes_size = action.kind != ACTION_SWAP && action.kind != ACTION_STAGE && action.amount;
  return takes_size && !nest_apply(nest, (Action){ACTION_PAD, action.axis, action.amount}) &&
         !nest_apply(nest, action);
}

void nest_apply_random(Nest *nest, uint64_t seed, int count) {
  int64_t most_copies = (int64_t)wide_max(MOST_RANDOM_COPIES, 2 * nest_copies(nest));
  for (int attempt = 0, attempts = count * ATTEMPTS_EACH;
       count && nest->axis_count && attempt < attempts; attempt++) {
    uint64_t bits = threefry_draw(seed, attempt);
    ActionKind kind = (ActionKind)((bits & 0xffff) % ACTION_KINDS);
    if (kind == ACTION_STAGE && count > 1) continue; // nothing could follow it
    Nest changed = *nest;
    Action action = {kind, (int)((bits >> 16 & 0xffff) % nest->axis_count),
                     draw_amount(nest, kind, bits >> 32)};
    if (!apply_somehow(&changed, action) || nest_copies(&changed) > most_copies) continue;
    *nest = changed;
    count--;
  }
}
