#include "regress/graph_files.h"

#include <fts.h>
#include <string.h>
#include <unistd.h>

#include "oracle/onnx/onnx.h"

static int compare_names(const FTSENT **a, const FTSENT **b) {
  return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool is_test_case(const FTSENT *entry, Arena *arena) {
  return entry->fts_info == FTS_D &&
         access(arena_printf(arena, "%s/model.onnx", entry->fts_path), F_OK) == 0 &&
         access(arena_printf(arena, "%s/test_data_set_0", entry->fts_path), F_OK) == 0;
}

static bool gather(const char *root, bool with_models, Arena *arena, TextList *files, Error *err) {
  int before = files->count;
  FTS *walk = fts_open((char *[]){(char *)root, NULL}, FTS_LOGICAL | FTS_NOCHDIR, compare_names);
  if (!walk) return error_set(err, ERROR_INVALID, "cannot read '%s'", root);
  for (FTSENT *entry; (entry = fts_read(walk));) {
    const char *suffix = strrchr(entry->fts_name, '.');
    int kind = entry->fts_info;
    bool named = entry->fts_level == FTS_ROOTLEVEL;
    if (!named && entry->fts_name[0] == '.') {
      fts_set(walk, entry, FTS_SKIP);
    } else if (with_models && is_test_case(entry, arena)) {
      fts_set(walk, entry, FTS_SKIP);
      LIST_PUSH(arena, files, arena_printf(arena, "%s", entry->fts_path));
    } else if (kind != FTS_D && kind != FTS_DP && kind != FTS_DC &&
               (named || kind == FTS_DNR || (with_models && onnx_is_model_path(entry->fts_name)) ||
                (suffix && strcasecmp(suffix, ".graph") == 0))) {
      LIST_PUSH(arena, files, arena_printf(arena, "%s", entry->fts_path));
    }
  }
  fts_close(walk);
  return files->count > before ||
         error_set(err, ERROR_INVALID, "there is no .graph file in %s", root);
}

bool graph_files_gather(const char *root, Arena *arena, TextList *files, Error *err) {
  return gather(root, false, arena, files, err);
}

bool graph_and_model_files_gather(const char *root, Arena *arena, TextList *files, Error *err) {
  return gather(root, true, arena, files, err);
}
