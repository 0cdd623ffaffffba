#include "engine/api/base.h"

#include <stdio.h>
#include <stdlib.h>

#define X(name, ...) \
  _Static_assert((int)ASSAY_##name == (int)DT_##name, "dtypes convert by a cast");
DTYPES(X)
#undef X

static _Thread_local AssayStatus latest_status;
static _Thread_local char latest_message[2048];

AssayStatus assay_error(void) { return latest_status; }
const char *assay_error_message(void) { return latest_message; }

static AssayStatus status_of(ErrorKind kind) {
  switch (kind) {
  case ERROR_INVALID: return ASSAY_INVALID;
  case ERROR_UNSUPPORTED: return ASSAY_UNSUPPORTED;
  case ERROR_UNAVAILABLE:
  case ERROR_DEVICE_FAULT: return ASSAY_UNAVAILABLE;
  case ERROR_NO_MEMORY: return ASSAY_NO_MEMORY;
  case ERROR_MALFORMED: return ASSAY_MALFORMED;
  case ERROR_STRAY_ACCESS: return ASSAY_STRAY_ACCESS;
  case ERROR_INTERNAL:
  case ERROR_NONE: break;
  }
  return ASSAY_INTERNAL;
}

AssayStatus api_fail(const Error *err, const char *path) {
  char place[900] = "";
  // A statement that was built op by op has a number, and no column.
  if (err->pos.column)
    snprintf(place, sizeof place, "%.850s%s%d:%d: ", path ? path : "", path ? ":" : "",
             err->pos.line, err->pos.column);
  else if (err->pos.line)
    snprintf(place, sizeof place, "statement %d: ", err->pos.line);
  snprintf(latest_message, sizeof latest_message, "%s%s", place, err->message);
  return latest_status = status_of(err->kind);
}

AssayStatus api_fail_null(const char *what) {
  if (latest_status != ASSAY_OK) return latest_status;
  Error err;
  api_require(NULL, what, &err);
  return api_fail(&err, NULL);
}

AssayStatus api_try(ApiWork *work, void *context, const char *path) {
  Error err;
  return api_guard(work, context, &err) ? ASSAY_OK : api_fail(&err, path);
}

void *api_new_handle(size_t size) {
  void *handle = calloc(1, size);
  if (!handle) api_fail(&(Error){ERROR_NO_MEMORY, .message = "out of memory"}, NULL);
  return handle;
}

bool api_require(const void *pointer, const char *what, Error *err) {
  return pointer || error_set(err, ERROR_INVALID, "%s is NULL", what);
}

bool api_require_list(const void *items, int count, const char *what, Error *err) {
  if (count < 0) return error_set(err, ERROR_INVALID, "%s has a length of %d", what, count);
  return !count || api_require(items, what, err);
}

bool api_dtype(AssayDType given, DTypeSet allowed, DType *out, Error *err) {
  if (given != ASSAY_INDEX && (unsigned)given >= DTYPE_COUNT)
    return error_set(err, ERROR_INVALID, "there is no dtype number %d", given);
  *out = given == ASSAY_INDEX ? DT_INDEX : (DType)given;
  return dtype_in(*out, allowed) ||
         error_set(err, ERROR_INVALID,
                   *out == DT_INDEX ? "no buffer holds indices"
                                    : "a kernel holds a storage dtype as the u8 of its bits");
}

static bool check_positions(ArgumentLayout layout, Error *err) {
  for (int i = 0; layout.output_positions && i < layout.output_count; i++) {
    int position = layout.output_positions[i];
    if (position < 0 || position >= layout.count)
      return error_set(err, ERROR_INVALID, "output position %d is outside a list of %d", position,
                       layout.count);
    if (i && position <= layout.output_positions[i - 1])
      return error_set(err, ERROR_INVALID, "output positions must ascend, but %d follows %d",
                       position, layout.output_positions[i - 1]);
  }
  return true;
}

int *api_argument_places(ArgumentLayout layout, int inputs, int outputs, Arena *arena, Error *err) {
  if (layout.count != inputs + outputs || layout.output_count != outputs) {
    error_set(err, ERROR_INVALID,
              "it needs a list of %d with %d for outputs, not a list of %d with %d for outputs",
              inputs + outputs, outputs, layout.count, layout.output_count);
    return NULL;
  }
  if (!check_positions(layout, err)) return NULL;
  int *places = ARENA_NEW(arena, int, layout.count);
  for (int place = 0, input = 0, output = 0; place < layout.count; place++) {
    bool is_output = layout.output_positions
                         ? output < outputs && layout.output_positions[output] == place
                         : place >= inputs;
    places[is_output ? inputs + output++ : input++] = place;
  }
  return places;
}
