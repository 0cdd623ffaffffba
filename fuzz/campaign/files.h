// Writing a campaign's files, so that a reader never sees half of one.
#pragma once

#include "engine/base/text.h"
#include "engine/graph/graph.h"

bool folder_make(const char *path, Error *err); // and its parents
// Makes it, keeps other campaigns out until this process ends, and removes half-written files.
bool folder_claim(const char *folder, Error *err);
// The paths in a folder whose names match a shell pattern, in order.
TextList files_matching(const char *folder, const char *pattern, Arena *arena);
void files_remove(const char *folder, const char *pattern);
bool file_replace(const char *path, const char *text, Error *err);
bool file_replace_with_bytes(const char *path, const void *bytes, size_t size, Error *err);
bool file_replace_with_graph(const char *path, const Graph *graph, Error *err);
bool file_replace_with_model(const char *path, const Graph *graph, bool assumes_no_nan, Error *err);
