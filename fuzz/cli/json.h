// Results as JSON. NaN, infinities and integers past 2^53 are strings.
#pragma once

#include <jansson.h>

#include "oracle/checks/outcome.h"

void json_add_text(json_t *object, const char *key, const char *text);
void json_add_count(json_t *object, const char *key, uint64_t count);
void json_add_ratio(json_t *object, const char *key, double part, double whole); // 0 of nothing
void json_add_error(json_t *object, const char *file, const Error *err);
void json_add_failure(json_t *object, const Failure *failure, const char *command);
void json_add_tally(json_t *object, const Tally *tally);
void json_add_tensor(json_t *object, const Tensor *tensor);

void json_print(json_t *object); // and releases it
