// Reading a whole file, or a pipe, into memory.
#pragma once

#include "engine/base/arena.h"

typedef struct {
  char *bytes; // the caller frees them
  size_t length;
} FileContents;

// Refuses more than `limit` bytes. An error names the path.
bool file_read_whole(const char *path, size_t limit, FileContents *out, Error *err);
