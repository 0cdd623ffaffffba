// The text form of a graph. Printing and parsing again gives the same graph, bit for bit.
#pragma once

#include <stdio.h>

#include "engine/graph/build.h"

// Both return NULL on an error. `file=` arguments are read relative to `folder`, and are refused
// when it is NULL.
Graph *graph_parse(const char *text, size_t length, const char *folder, Error *err);
Graph *graph_read(const char *path, Error *err);

void graph_print(const Graph *graph, FILE *out);
