#include "fuzz/campaign/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/graph/text.h"
#include "oracle/onnx/onnx.h"

static bool cannot(Error *err, const char *verb, const char *path) {
  bool is_full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
  return error_set(err, is_full ? ERROR_UNAVAILABLE : ERROR_INVALID, "cannot %s %s: %s", verb, path,
                   strerror(errno));
}

bool folder_make(const char *path, Error *err) {
  char part[PATH_MAX];
  size_t length = strlen(path);
  errno = ENAMETOOLONG;
  if (length >= sizeof part) return cannot(err, "make the folder", path);
  for (size_t end = 1; end <= length; end++) {
    if (path[end] != '/' && path[end] != '\0') continue;
    snprintf(part, sizeof part, "%.*s", (int)end, path);
    if (mkdir(part, 0777) != 0 && errno != EEXIST) return cannot(err, "make the folder", part);
  }
  struct stat status;
  errno = ENOTDIR;
  if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode) || access(path, W_OK) != 0)
    return cannot(err, "write in the folder", path);
  return true;
}

// This kind of lock ends with the process, and its children do not inherit it.
bool folder_claim(const char *folder, Error *err) {
  char path[PATH_MAX + 8];
  snprintf(path, sizeof path, "%s/.lock", folder);
  if (!folder_make(folder, err)) return false;
  int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  if (file < 0) return cannot(err, "write", path);
  if (lockf(file, F_TLOCK, 0) != 0 && (errno == EAGAIN || errno == EACCES))
    return error_set(err, ERROR_INVALID, "another campaign is running in %s", folder);
  files_remove(folder, "*.part");
  return true;
}

TextList files_matching(const char *folder, const char *pattern, Arena *arena) {
  TextList paths = {0};
  struct dirent **entries = NULL;
  int count = scandir(folder, &entries, NULL, versionsort);
  for (int i = 0; i < count; i++) {
    if (fnmatch(pattern, entries[i]->d_name, FNM_PERIOD) == 0)
      LIST_PUSH(arena, &paths, arena_printf(arena, "%s/%s", folder, entries[i]->d_name));
    free(entries[i]);
  }
  free(entries);
  return paths;
}

void files_remove(const char *folder, const char *pattern) {
  Arena arena = {0};
  TextList paths = files_matching(folder, pattern, &arena);
  LIST_EACH (const char *, path, paths) unlink(*path);
  arena_free(&arena);
}

bool file_replace(const char *path, const char *text, Error *err) {
  return file_replace_with_bytes(path, text, strlen(text), err);
}

bool file_replace_with_bytes(const char *path, const void *bytes, size_t size, Error *err) {
  char draft[PATH_MAX + 32];
  snprintf(draft, sizeof draft, "%s.%d.part", path, (int)getpid());
  FILE *out = fopen(draft, "we");
  if (!out) return cannot(err, "write", path);
  bool written = fwrite(bytes, 1, size, out) == size;
  if (fclose(out) == 0 && written && rename(draft, path) == 0) return true;
  cannot(err, "write", path);
  unlink(draft);
  return false;
}

bool file_replace_with_graph(const char *path, const Graph *graph, Error *err) {
  char *text = graph_to_text(graph);
  bool written =
      text ? file_replace(path, text, err) : error_set(err, ERROR_NO_MEMORY, "out of memory");
  free(text);
  return written;
}

bool file_replace_with_model(const char *path, const Graph *graph, bool assumes_no_nan,
                             Error *err) {
  Arena arena = {0};
  Text model = {.arena = &arena};
  bool written = onnx_export(graph, assumes_no_nan, &model, err) &&
                 file_replace_with_bytes(path, model.chars, model.length, err);
  arena_free(&arena);
  return written;
}
