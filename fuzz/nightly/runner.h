// What the steps of a night share. Each step runs this program again, as a command of its own.
#pragma once

#include "fuzz/nightly/nightly.h"

// Shares of the night.
#define MINIMISING_SHARE 0.08
#define BISECTING_SHARE 0.25

typedef struct {
  const Night *night;
  const char *folder; // never starts with a dash
  OutputFolder *output;
  json_t *plan;
  Arena *arena;
  Error *err;
  double deadline;
} Runner;

static inline bool is_set(const json_t *object, const char *key) {
  return json_is_true(json_object_get(object, key));
}

const char *runner_path(const Runner *r, const char *name); // in the night's folder
bool runner_save(const Runner *r);                          // the plan
// Returns the command's JSON, which has an "error" unless the command finished its work. NULL when
// it could not start, or was interrupted. `how` has all but the words and the interrupt.
json_t *runner_run(const Runner *r, TextList words, const TextList *more, Command how, int *status);
const char *runner_take_error(const Runner *r, json_t *reply); // or NULL; releases the reply
// For one of the last steps, after which this share of the night is still needed.
double runner_seconds_left(const Runner *r, double share_for_later);

bool night_minimise(const Runner *r);               // corpora.c
bool night_bisect(const Runner *r, json_t *report); // commits.c
