#include "engine/graph/file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

// Returns 0 or an errno. A pipe states no size, so the buffer doubles until the end is seen.
static int read_stream(FILE *file, size_t limit, FileContents *out) {
  struct stat status;
  if (fstat(fileno(file), &status)) return errno;
  if ((size_t)status.st_size > limit) return EFBIG;
  for (size_t capacity = status.st_size + BUFSIZ;; capacity *= 2) {
    if (capacity > limit) capacity = limit + 1;
    char *grown = realloc(out->bytes, capacity);
    if (!grown) return ENOMEM;
    out->bytes = grown;
    out->length += fread(out->bytes + out->length, 1, capacity - out->length, file);
    if (ferror(file)) return errno;
    if (out->length > limit) return EFBIG;
    if (out->length < capacity) return 0;
  }
}

bool file_read_whole(const char *path, size_t limit, FileContents *out, Error *err) {
  *out = (FileContents){0};
  FILE *file = fopen(path, "rb");
  int failure = file ? read_stream(file, limit, out) : errno;
  if (file) fclose(file);
  if (!failure) return true;
  free(out->bytes);
  *out = (FileContents){0};
  if (failure == EFBIG)
    return error_set(err, ERROR_INVALID, "%s is larger than the limit of %zu MiB", path,
                     limit >> 20);
  return error_set(err, failure == ENOMEM ? ERROR_NO_MEMORY : ERROR_INVALID, "cannot read %s: %s",
                   path, strerror(failure));
}
