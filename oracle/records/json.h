// Results as JSON. NaN, infinities and integers past 2^53 are strings.
#pragma once

#include <jansson.h>

#include "oracle/verdict/outcome.h"

void json_add_text(json_t *object, const char *key, const char *text);
void json_append_text(json_t *array, const char *text);
void json_add_count(json_t *object, const char *key, uint64_t count);
void json_add_ratio(json_t *object, const char *key, double part, double whole); // 0 of nothing
void json_add_real(json_t *object, const char *key, double number);
void json_add_to(json_t *object, const char *key,
                 double amount); // to a count, which may be missing
void json_add_resolution(json_t *object, const Resolution *resolution);
// Names the value at which the bound blew up, if that made the verdict inconclusive.
void json_add_blowup(json_t *object, const Graph *graph, const Outcome *outcome);
void json_add_error(json_t *object, const char *file, const Error *err);
void json_add_failure(json_t *object, const Failure *failure, const char *command);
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
