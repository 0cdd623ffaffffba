// Writing a campaign's files, so that a reader never sees half of one.
#pragma once

#include "engine/base/arena.h"
#include "engine/graph/graph.h"

bool folder_make(const char *path, Error *err); // and its parents
bool file_replace(const char *path, const char *text, Error *err);
bool file_replace_with_bytes(const char *path, const void *bytes, size_t size, Error *err);
bool file_replace_with_graph(const char *path, const Graph *graph, Error *err);
