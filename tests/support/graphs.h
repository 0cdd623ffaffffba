// Assertions about graphs and their text. Include it in place of cmocka.h.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "engine/graph/text.h"

Graph *parse_valid(const char *text); // fails the test on an error

// Compares every field but places in the file, without the printer's table of arguments.
void assert_same_graph(const Graph *a, const Graph *b);
void assert_round_trip(const Graph *graph);
void assert_prints(const Graph *graph, const char *expected);
