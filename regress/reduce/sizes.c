// Bisects long dimensions, and finds the size from which each fails.
#include "regress/reduce/dimensions.h"
#include "regress/reduce/reducer.h"

// A list of optimisations, or a block, may allow only every so many sizes.
enum { MOST_INVALID_SIZES = 64 };

static bool try_size(Reducer *reducer, Dimension *dimension, int64_t size) {
  Editor *editor = &reducer->editor;
  if (!reducer_try_draft(reducer, dimension_resize(editor, dimension, size))) return false;
  dimension->size = size;
  return true;
}

// Bisects by taking off powers of two, from the largest down to `least_step`. The size keeps its
// low bits for as long as it can, so a failure that needs a partial tile, or a whole one, stays.
static bool descend(Reducer *reducer, Dimension *dimension, int64_t least_step) {
  bool changed = false;
  for (int64_t step = MAX_ELEMENTS; step >= least_step; step /= 2)
    if (step < dimension->size) changed |= try_size(reducer, dimension, dimension->size - step);
  return changed;
}

// Most dimensions have nothing to do with the failure, and a small size is the cheapest to try.
static bool cut_short(Reducer *reducer, Dimension *dimension) {
  static const int64_t short_sizes[] = {1, 2, 17, LONGEST_SHORT_AXIS}; // 17 has a tile and a tail
  for (int i = 0; i < COUNT_OF(short_sizes); i++)
    if (try_size(reducer, dimension, short_sizes[i])) return true;
  return false;
}

static bool cut_roughly(Reducer *reducer, Dimension *dimension) {
  bool changed = false;
  while (dimension->size > LONGEST_SHORT_AXIS && descend(reducer, dimension, dimension->size / 4))
    changed = true;
  return changed;
}

// Tries the next smaller size that is valid. If that does not fail, it is the threshold.
static bool step_down(Reducer *reducer, Dimension *dimension) {
  Reduction *r = reducer->reduction;
  int64_t below = dimension->size;
  do {
    if (!reducer_may_go_on(reducer) || --below < 1 || dimension->size - below > MOST_INVALID_SIZES)
      return false;
    if (try_size(reducer, dimension, below)) return true;
  } while (reducer->refusal == VERDICT_INVALID);
  if (reducer->refusal == VERDICT_FAIL) return false; // in another way

  Threshold threshold = dimension_describe(&reducer->editor, dimension, r->arena);
  threshold.below = threshold.fails_from - (dimension->size - below);
  threshold.verdict = reducer->refusal;
  threshold.has_verdict = !r->test;
  LIST_PUSH(r->arena, &r->thresholds, threshold);
  return false;
}

static bool cut_exactly(Reducer *reducer, Dimension *dimension) {
  if (descend(reducer, dimension, 1)) return true;
  reducer->is_thorough = true; // what is said to pass must pass every check
  bool changed = step_down(reducer, dimension);
  reducer->is_thorough = false;
  return changed;
}

static bool cut_each(Reducer *reducer, bool (*cut)(Reducer *reducer, Dimension *dimension)) {
  bool changed = false;
  for (int i = 0; reducer_may_go_on(reducer); i++) {
    SCOPED(Arena) arena = {0};
    Dimensions dimensions = dimensions_find(&reducer->editor, &arena);
    if (i >= dimensions.count) break;
    changed |= cut(reducer, &dimensions.items[i]);
    i -= dimensions.items[i].size <= LONGEST_SHORT_AXIS; // it has left the list
  }
  return changed;
}

bool shrink_long_axes(Reducer *reducer) {
  bool changed = cut_each(reducer, cut_short);
  return cut_each(reducer, cut_roughly) || changed;
}

// Any change clears the thresholds, so those of the last pass all hold for the final graph.
bool find_thresholds(Reducer *reducer) {
  bool changed = false;
  for (;; changed = true) {
    reducer->reduction->thresholds.count = 0;
    if (!cut_each(reducer, cut_exactly)) return changed;
  }
}
