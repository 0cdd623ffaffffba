// The arithmetic that a subject was seen to use, as JSON and as text.
#pragma once

#include "oracle/probes/arithmetic/arithmetic.h"
#include "oracle/records/json.h"

json_t *json_of_arithmetic(const Arithmetic *sum);
json_t *json_of_freedoms(unsigned freedoms); // their names
// Its title and its words, from the JSON.
const char *arithmetic_text(const json_t *sum, Arena *arena);
