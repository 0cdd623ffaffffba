// Results as JSON. NaN, infinities and integers past 2^53 are strings.
#pragma once

#include <jansson.h>

#include "engine/os/output.h"
#include "fuzz/records/formats.h"
#include "oracle/verdict/outcome.h"
#include "regress/reduce/threshold.h"

void json_add_text(json_t *object, const char *key, const char *text);
void json_add_count(json_t *object, const char *key, uint64_t count);
void json_add_ratio(json_t *object, const char *key, double part, double whole); // 0 of nothing
void json_add_real(json_t *object, const char *key, double number);
void json_add_to(json_t *object, const char *key,
                 double amount); // to a count, which may be missing
void json_add_resolution(json_t *object, const Resolution *resolution);
void json_add_error(json_t *object, const char *file, const Error *err);
void json_add_failure(json_t *object, const Failure *failure, const char *command);
void json_add_thresholds(json_t *object, const Thresholds *thresholds);
void json_add_tally(json_t *object, const Tally *tally);
void json_add_tensor(json_t *object, const Tensor *tensor);

// Reading: what is missing or of another type is empty, or 0.
const char *json_text_at(const json_t *object, const char *key);
double json_number_at(const json_t *object, const char *key);
bool json_text_is(const json_t *object, const char *key, const char *text);

#define JSON_EACH(item, array)                                                         \
  for (size_t item##_index = 0; item##_index < json_array_size(array); item##_index++) \
    /* NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration */                    \
    for (json_t *item = json_array_get(array, item##_index); item; (item) = NULL)

// A stored object says which format it has, and in which version.
json_t *json_new_document(const char *format);
json_t *json_read_document(const char *path, const char *format, Error *err);
// The same for a record that the command means to bring up to date, and so is none of its inputs.
json_t *json_read_record(const char *path, const char *format, Error *err);
bool json_write(OutputFolder *folder, const char *path, const json_t *object, Error *err);

void json_print(json_t *object); // and releases it
