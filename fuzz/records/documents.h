// The JSON that the commands store and print.
#pragma once

#include "engine/os/output.h"
#include "fuzz/records/formats.h"
#include "oracle/records/json.h"
#include "regress/reduce/threshold.h"

// A stored object says which format it has, and in which version.
json_t *json_new_document(const char *format);
json_t *json_read_document(const char *path, const char *format, Error *err);
// The same for a record that the command means to bring up to date, and so is none of its inputs.
json_t *json_read_record(const char *path, const char *format, Error *err);
bool json_write(OutputFolder *folder, const char *path, const json_t *object, Error *err);

void json_print(json_t *object); // and releases it
void json_add_thresholds(json_t *object, const Thresholds *thresholds);
