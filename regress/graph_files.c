#include "regress/graph_files.h"

#include <fts.h>
#include <string.h>

static int compare_names(const FTSENT **a, const FTSENT **b) {
  return strcmp((*a)->fts_name, (*b)->fts_name);
}

bool graph_files_gather(const char *root, Arena *arena, TextList *files, Error *err) {
  int before = files->count;
  FTS *walk = fts_open((char *[]){(char *)root, NULL}, FTS_LOGICAL | FTS_NOCHDIR, compare_names);
  if (!walk) return error_set(err, ERROR_INVALID, "cannot read '%s'", root);
  for (FTSENT *entry; (entry = fts_read(walk));) {
    const char *suffix = strrchr(entry->fts_name, '.');
    int kind = entry->fts_info;
    bool named = entry->fts_level == FTS_ROOTLEVEL;
    if (!named && entry->fts_name[0] == '.') {
      fts_set(walk, entry, FTS_SKIP);
    } else if (kind != FTS_D && kind != FTS_DP && kind != FTS_DC &&
               (named || kind == FTS_DNR || (suffix && strcasecmp(suffix, ".graph") == 0))) {
      LIST_PUSH(arena, files, arena_printf(arena, "%s", entry->fts_path));
    }
  }
  fts_close(walk);
  return files->count > before ||
         error_set(err, ERROR_INVALID, "there is no .graph file in %s", root);
}
