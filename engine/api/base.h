// What the parts of the C API share: reporting failures, and checking the arguments of callers.
#pragma once

#include "assay/base.h"
#include "engine/api/host.h"
#include "engine/uop/dtype.h"

// Makes `err` the thread's latest failure. `path` names the file that its position is in, or is
// NULL.
AssayStatus api_fail(const Error *err, const char *path);
// Reports a NULL handle. If an earlier failure returned that NULL, its message is kept.
AssayStatus api_fail_null(const char *what);

// Runs `work` in api_guard, and reports its failure.
AssayStatus api_try(ApiWork *work, void *context, const char *path);

// The handle of `size` zeroed bytes, or NULL with the failure reported.
void *api_new_handle(size_t size);

bool api_require(const void *pointer, const char *what, Error *err);
// A list of `count` items may be NULL only when it is empty.
bool api_require_list(const void *items, int count, const char *what, Error *err);

// `allowed` is STORABLE or VALUES.
bool api_dtype(AssayDType given, DTypeSet allowed, DType *out, Error *err);

// One argument list that holds outputs and inputs.
typedef struct {
  int count;
  const int *output_positions; // NULL puts the outputs last
  int output_count;
} ArgumentLayout;

// Gives the places of the inputs and then those of the outputs, or NULL on an error.
int *api_argument_places(ArgumentLayout layout, int inputs, int outputs, Arena *arena, Error *err);
