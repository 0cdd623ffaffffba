// The arithmetic that a subject was seen to use, as JSON and as text.
#pragma once

#include "fuzz/records/json.h"
#include "oracle/probes/arithmetic/arithmetic.h"

json_t *json_of_arithmetic(const Arithmetic *sum);
json_t *json_of_freedoms(unsigned freedoms); // their names
// Its title and its words, from the JSON.
void print_arithmetic(const json_t *sum);
