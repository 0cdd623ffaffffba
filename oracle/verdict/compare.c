#include "oracle/verdict/compare.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "engine/base/text.h"

enum { LISTED_ELEMENTS = 4, MAP_ROWS = 8, MAP_COLUMNS = 64 };

static bool is_outside(const Enclosed *want, const Tensor *got, int64_t index) {
  return !enclosed_admits(want, index, tensor_bits(got, index));
}

int64_t compare_count_outside(const Enclosed *want, const Tensor *got) {
  int64_t outside = 0, count = tensor_type_elements(&got->type);
  for (int64_t i = 0; i < count; i++) outside += is_outside(want, got, i);
  return outside;
}

TypeText compare_position(const TensorType *type, int64_t index) {
  TypeText position = {""};
  if (type->rank == 0) return position;
  TensorType at = *type;
  for (int axis = type->rank - 1; axis >= 0; axis--) {
    at.shape[axis] = index % type->shape[axis];
    index /= type->shape[axis];
  }
  TypeText typed = tensor_type_text(&at);
  snprintf(position.text, sizeof position.text, "%s", strchr(typed.text, '['));
  return position;
}

static CauseCode kind_of_error(const Enclosed *want, const Tensor *got, int64_t index) {
  const DTypeInfo *info = &dtype_info[got->type.dtype];
  if (info->kind == KIND_BOOL) return CAUSE_WRONG_BOOL;
  if (info->kind != KIND_FLOAT) return CAUSE_WRONG_INTEGER;
  uint64_t bits = tensor_bits(got, index), sign = UINT64_C(1) << (8 * info->bytes - 1);
  double value = element_to_double(got->type.dtype, bits);
  if (isnan(value)) return CAUSE_UNEXPECTED_NAN;
  if (enclosed_class(want, index) == ELEMENT_DECIDED_NAN) return CAUSE_MISSING_NAN;
  if (isinf(value)) return CAUSE_UNEXPECTED_INFINITY;
  if (enclosed_class(want, index) == ELEMENT_DECIDED_INFINITE) return CAUSE_MISSING_INFINITY;
  if (value == 0 && enclosed_admits(want, index, bits ^ sign)) return CAUSE_WRONG_ZERO_SIGN;
  return CAUSE_WRONG_FLOAT;
}

static void explain_element(Failure *failure, const char *name, const Enclosed *want,
                            const Tensor *got, int64_t index) {
  uint64_t bits = tensor_bits(got, index);
  double distance = enclosed_distance(want, index, bits);
  bool is_float = dtype_info[got->type.dtype].kind == KIND_FLOAT;
  char how_far[64] = "";
  if (distance > 0 && isfinite(distance))
    snprintf(how_far, sizeof how_far, ", %.4g%s outside", distance, is_float ? " ULP" : "");
  failure_explain(
      failure, "  %s%s: got %s, enclosure %s%s", name, compare_position(&got->type, index).text,
      element_text(got->type.dtype, bits).text, enclosed_text(want, index).text, how_far);
}

// In a tensor that the map cannot show whole: the box that holds the wrong elements, and the worst.
static void explain_extent(Failure *failure, const char *name, const Enclosed *want,
                           const Tensor *got, int64_t first) {
  const TensorType *type = &got->type;
  int64_t least[MAX_RANK], most[MAX_RANK] = {0}, farthest = first;
  memcpy(least, type->shape, sizeof least);
  double longest = 0;
  for (int64_t i = first, count = tensor_type_elements(type); i < count; i++) {
    if (!is_outside(want, got, i)) continue;
    double distance = enclosed_distance(want, i, tensor_bits(got, i));
    if (distance > longest) longest = distance, farthest = i;
    for (int64_t axis = type->rank - 1, rest = i; axis >= 0; rest /= type->shape[axis--]) {
      int64_t at = rest % type->shape[axis];
      least[axis] = at < least[axis] ? at : least[axis];
      most[axis] = at > most[axis] ? at : most[axis];
    }
  }
  SCOPED(Arena) arena = {0};
  Text box = {.arena = &arena};
  for (int axis = 0; axis < type->rank; axis++) {
    text_printf(&box, "%s%" PRId64, axis ? ", " : "", least[axis]);
    if (most[axis] > least[axis]) text_printf(&box, ":%" PRId64, most[axis] + 1);
  }
  failure_explain(failure, "all lie within %s[%s], and the farthest out is", name, box.chars);
  explain_element(failure, name, want, got, farthest);
}

// Rows run along the last axis. The window is the one that holds the first wrong element.
static void draw_map(Failure *failure, const Enclosed *want, const Tensor *got, int64_t first) {
  int64_t width = got->type.shape[got->type.rank - 1];
  int64_t height = tensor_type_elements(&got->type) / width;
  int64_t top = first / width / MAP_ROWS * MAP_ROWS;
  int64_t left = first % width / MAP_COLUMNS * MAP_COLUMNS;
  failure_explain(failure, "map from %s, X where wrong:",
                  compare_position(&got->type, top * width + left).text);
  for (int64_t row = top; row < height && row < top + MAP_ROWS; row++) {
    char cells[MAP_COLUMNS + 1] = "";
    for (int column = 0; column < MAP_COLUMNS && left + column < width; column++)
      cells[column] = is_outside(want, got, row * width + left + column) ? 'X' : '.';
    failure_explain(failure, "  %s", cells);
  }
}

void compare_explain(Failure *failure, CheckKind check, const char *backend, const char *name,
                     const Enclosed *want, const Tensor *got) {
  int64_t count = tensor_type_elements(&got->type), first = 0;
  while (!is_outside(want, got, first)) first++;
  failure_start(failure, check, backend, kind_of_error(want, got, first), NULL);
  int64_t outside = compare_count_outside(want, got);
  failure_explain(failure, "%s: %s has %" PRId64 " of %" PRId64 " elements outside the enclosure",
                  name, tensor_type_text(&got->type).text, outside, count);
  int listed = 0;
  for (int64_t i = first; i < count && listed < LISTED_ELEMENTS; i++) {
    if (!is_outside(want, got, i)) continue;
    explain_element(failure, name, want, got, i);
    listed++;
  }
  if (outside > LISTED_ELEMENTS && count > (int64_t)MAP_ROWS * MAP_COLUMNS)
    explain_extent(failure, name, want, got, first);
  if (count > 1) draw_map(failure, want, got, first);
}

void compare_explain_type(Failure *failure, const char *backend, const char *name,
                          const TensorType *want, const TensorType *got) {
  failure_start(failure, CHECK_SHAPE, backend,
                want->dtype == got->dtype ? CAUSE_WRONG_SHAPE : CAUSE_WRONG_DTYPE, NULL);
  failure_explain(failure, "%s is %s, but the reference has %s", name, tensor_type_text(got).text,
                  tensor_type_text(want).text);
}
