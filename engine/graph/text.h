// The text form of a graph. Printing and parsing again gives the same graph, bit for bit.
#pragma once

#include <stdio.h>

#include "engine/graph/build.h"

enum { MAX_TEXT_BYTES = 1 << 30 };

// Both return NULL on an error. `file=` arguments are read relative to `folder`, and are refused
// when it is NULL.
Graph *graph_parse(const char *text, size_t length, const char *folder, Error *err);
Graph *graph_read(const char *path, Error *err);

// Data from a file or a binding is printed as `values`, so the text means the same in any folder.
// Only an input that has a file and no contents is printed with `file=`.
void graph_print(const Graph *graph, FILE *out);
char *graph_to_text(const Graph *graph); // the caller frees it; NULL when out of memory
// What follows a statement's operands.
void graph_print_arguments(const GraphBlock *block, const GraphNode *node, FILE *out);
