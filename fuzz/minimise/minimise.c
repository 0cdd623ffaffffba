#include "fuzz/minimise/minimise.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "engine/os/file.h"
#include "engine/os/folder.h"
#include "engine/os/path.h"
#include "engine/uop/walk.h"
#include "fuzz/campaign/corpus.h"
#include "fuzz/campaign/worker.h"

typedef struct {
  const char *name, *path, *bytes;
  size_t size;
  uint64_t key; // of the bytes
} Input;

typedef LIST(Input) Inputs;

typedef struct {
  const MinimiseOptions *options;
  Arena arena;
  const char *kept, *failing; // scratch folders, which libFuzzer fills
  const char *offered;        // and one with each input of the other folders once
  NodeMap settled;            // the contents that need no new file in the corpus
  Error *err;
} Merge;

// A file that is too large to be an input is passed over, and so left alone.
static bool read_inputs(Merge *merge, const char *folder, Inputs *out) {
  Arena *arena = &merge->arena;
  *out = (Inputs){0};
  if (access(arena_printf(arena, "%s/.", folder), R_OK) != 0)
    return file_error(merge->err, "read", folder);
  TextList paths = folder_list(folder, "*", arena);
  bool read = true;
  for (int i = 0; read && i < paths.count; i++) {
    const char *path = paths.items[i];
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > MAX_INPUT_BYTES)
      continue;
    FileContents file;
    read = file_read_whole(path, MAX_INPUT_BYTES, &file, merge->err);
    if (read)
      LIST_PUSH(arena, out,
                (Input){strrchr(path, '/') + 1, path, arena_copy(arena, file.bytes, file.length, 1),
                        file.length, XXH3_64bits(file.bytes, file.length)});
    free(file.bytes);
  }

  return read;
}

static bool is_named_by_hash(const Input *input) {
  return corpus_owns(input->path, input->bytes, input->size);
}

static void settle(Merge *merge, const Input *input) {
  map_put(&merge->settled, input->key, input);
}

static bool keep_in_advance(Merge *merge, const Input *input) {
  settle(merge, input);
  const char *path = arena_printf(&merge->arena, "%s/%u", merge->kept, merge->settled.count);
  return file_replace(path, input->bytes, input->size, merge->err);
}

static bool run(Merge *merge, const char *const *words) {
  ProcessResult ending;
  Command command = {words, .interrupt = merge->options->interrupt};
  if (!process_run(&command, &merge->arena, &ending, merge->err)) return false;
  const char *last_line = strrchr(ending.errors, '\n');
  return ending.status == 0 || error_set(merge->err, ERROR_UNAVAILABLE, "%s broke: %s", words[0],
                                         last_line ? last_line + 1 : ending.errors);
}

static bool merge_with(Merge *merge, const char *program) {
  const MinimiseOptions *options = merge->options;
  Arena *arena = &merge->arena;
  const char *artifacts = arena_printf(arena, "-artifact_prefix=%s/", merge->failing);
  const char *const *words =
      WORDS(program, "-set_cover_merge=1", "-detect_leaks=0", artifacts,
            arena_printf(arena, "-use_counters=%d", !options->ignores_counts),
            arena_printf(arena, "-max_len=%d", MAX_INPUT_BYTES),
            arena_printf(arena, "-timeout=%.0f", ceil(fmin(options->timeout, INT32_MAX))),
            merge->kept, path_as_argument(options->folder, arena), merge->offered,
            options->ignores_findings ? "--ignore-findings" : NULL);
  // A merge ends well even when the target dies on every input, so it has to pass one first.
  return run(merge, WORDS(program, "-runs=0", artifacts)) && run(merge, words);
}

// Every queue of AFL++ starts as a copy of the corpus, and libFuzzer would run each copy.
static bool offer_sources(Merge *merge, const Inputs *own) {
  NodeMap seen = {.arena = &merge->arena};
  LIST_EACH (const Input, input, *own) map_put(&seen, input->key, input);
  for (const char *const *source = merge->options->sources; source && *source; source++) {
    Inputs inputs;
    if (!read_inputs(merge, *source, &inputs)) return false;
    LIST_EACH (const Input, input, inputs) {
      if (map_find(&seen, input->key)) continue;
      map_put(&seen, input->key, input);
      const char *path = arena_printf(&merge->arena, "%s/%u", merge->offered, seen.count);
      if (!file_replace(path, input->bytes, input->size, merge->err)) return false;
    }
  }
  return true;
}

static bool choose(Merge *merge, const Inputs *own) {
  const MinimiseOptions *options = merge->options;
  Inputs base = {0};
  if (!offer_sources(merge, own)) return false;
  if (options->base && !read_inputs(merge, options->base, &base)) return false;
  LIST_EACH (const Input, input, base)
    if (!keep_in_advance(merge, input)) return false;
  LIST_EACH (const Input, input, *own)
    if (!is_named_by_hash(input) && !keep_in_advance(merge, input)) return false;
  for (const char *const *program = options->programs; *program; program++)
    if (!merge_with(merge, *program)) return false;
  return true;
}

// New files come before old ones go, so that stopping in between loses nothing.
static bool replace_corpus(Merge *merge, const Inputs *own, MinimiseResult *out) {
  Arena *arena = &merge->arena;
  Inputs kept, failing;
  if (!read_inputs(merge, merge->kept, &kept) || !read_inputs(merge, merge->failing, &failing))
    return false;
  NodeMap wanted = {.arena = arena};
  LIST_EACH (const Input, input, failing) {
    if (strncmp(input->name, "slow-unit", strlen("slow-unit")) != 0)
      map_put(&wanted, input->key, input);
  }
  out->failing = wanted.count;
  LIST_EACH (const Input, input, kept) map_put(&wanted, input->key, input);

  Inputs surplus = {0};
  LIST_EACH (const Input, input, *own) {
    bool is_needed = map_find(&wanted, input->key) && !map_find(&merge->settled, input->key);
    if (is_needed) settle(merge, input);
    if (!is_needed && is_named_by_hash(input)) LIST_PUSH(arena, &surplus, *input);
  }
  LIST_EACH (const Input, input, kept)
    if (!map_find(&merge->settled, input->key) &&
        !corpus_add(merge->options->folder, input->bytes, input->size, "", merge->err))
      return false;
  LIST_EACH (const Input, input, surplus)
    if (unlink(input->path) != 0)
      return error_set(merge->err, ERROR_INVALID, "cannot remove %s: %s", input->path,
                       strerror(errno));
  return true;
}

static bool minimise(Merge *merge, MinimiseResult *out) {
  const MinimiseOptions *options = merge->options;
  Inputs before, after;
  if (!folder_make(merge->kept, merge->err) || !folder_make(merge->failing, merge->err) ||
      !folder_make(merge->offered, merge->err) || !folder_make(options->folder, merge->err) ||
      !read_inputs(merge, options->folder, &before) || !choose(merge, &before) ||
      !replace_corpus(merge, &before, out) || !read_inputs(merge, options->folder, &after))
    return false;
  out->before = before.count;
  out->after = after.count;
  LIST_EACH (const Input, input, after) out->bytes += (int64_t)input->size;
  return true;
}

bool corpus_minimise(const MinimiseOptions *options, MinimiseResult *out, Error *err) {
  *out = (MinimiseResult){0};
  Merge merge = {options, .settled.arena = &merge.arena, .err = err};
  const char *scratch = scratch_folder_new(&merge.arena, err);
  if (scratch) {
    merge.kept = arena_printf(&merge.arena, "%s/kept", scratch);
    merge.offered = arena_printf(&merge.arena, "%s/offered", scratch);
    merge.failing = arena_printf(&merge.arena, "%s/failing", scratch);
  }
  bool done = scratch && minimise(&merge, out);
  scratch_folder_remove(scratch);
  arena_free(&merge.arena);
  return done;
}
