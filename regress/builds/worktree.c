#include "regress/builds/worktree.h"

#include <string.h>
#include <unistd.h>

#include "engine/backends/common/disk_cache.h"
#include "engine/os/folder.h"

enum { SHOWN_LOG_BYTES = 400 };

// Inside a hook these point git, and any build that calls it, at the user's own checkout.
#define WITHOUT_GIT_STATE \
  "env", "-u", "GIT_DIR", "-u", "GIT_WORK_TREE", "-u", "GIT_INDEX_FILE", "-u", "GIT_COMMON_DIR"

// Its messages are read, so they must be in English. The user's hooks are not for this worktree.
static bool run_git(const char *folder, const char *const *words, Arena *arena, ProcessResult *out,
                    Error *err) {
  enum { NOT_FOUND = 127 };
  const char *const *own =
      WORDS(WITHOUT_GIT_STATE, "LC_ALL=C", "git", "-c", "core.hooksPath=/dev/null", "-C", folder);
  TextList all = {0};
  words_add(&all, own, arena);
  words_add(&all, words, arena);
  LIST_PUSH(arena, &all, NULL);
  return process_run(&(Command){.words = all.items}, arena, out, err) &&
         (out->status != NOT_FOUND || error_set(err, ERROR_UNAVAILABLE, "git is not installed"));
}

const char *project_resolve(const Project *project, const char *revision, Arena *arena,
                            Error *err) {
  ProcessResult ending;
  const char *commit = arena_printf(arena, "%s^{commit}", revision);
  if (!run_git(project->repository,
               WORDS("rev-parse", "--quiet", "--verify", "--end-of-options", commit), arena,
               &ending, err))
    return NULL;
  if (ending.status == 0) return ending.output;
  error_set(err, ERROR_INVALID, "'%s' is not a commit of the repository at %s%s%s", revision,
            project->repository, *ending.errors ? ": " : "", ending.errors);
  return NULL;
}

bool worktree_git(Worktree *worktree, const char *const *words, ProcessResult *out, Error *err) {
  return run_git(worktree->folder ? worktree->folder : worktree->project.repository, words,
                 worktree->arena, out, err);
}

const char *worktree_ask(Worktree *worktree, const char *const *words, Error *err) {
  ProcessResult ending;
  if (!worktree_git(worktree, words, &ending, err)) return NULL;
  if (ending.status == 0) return ending.output;
  error_set(err, ERROR_UNAVAILABLE, "git %s failed: %s", words[0],
            *ending.errors ? ending.errors : ending.output);
  return NULL;
}

bool worktree_open(Worktree *worktree, const char *commit, Error *err) {
  worktree->scratch = scratch_folder_new(worktree->arena, err);
  if (!worktree->scratch) return false;
  const char *folder = arena_printf(worktree->arena, "%s/worktree", worktree->scratch);
  if (!worktree_ask(worktree, WORDS("worktree", "add", "--detach", folder, commit), err))
    return false;
  worktree->folder = folder;
  return true;
}

void worktree_close(Worktree *worktree) {
  const char *folder = worktree->folder;
  worktree->folder = NULL;
  if (folder) worktree_ask(worktree, WORDS("worktree", "remove", "--force", folder), &(Error){0});
  scratch_folder_remove(worktree->scratch);
  worktree->scratch = NULL;
}

static bool copy_program(const Worktree *worktree, const char *from, const char *to) {
  ProcessResult ending;
  return process_run(&(Command){.words = WORDS("install", "-D", "--", from, to)}, worktree->arena,
                     &ending, &(Error){0}) &&
         ending.status == 0;
}

// The cache only saves time, so a failure here is no error.
static void remember(const Worktree *worktree, const DiskCache *cache, const char *key,
                     const char *program) {
  Error ignored;
  const char *workfile = cache_workfile(cache, "", "", 0, &ignored);
  if (!workfile) return;
  if (copy_program(worktree, program, workfile)) cache_enter(cache, key, workfile, &ignored);
  unlink(workfile);
  cache_trim(cache, key);
}

static bool run_build(Worktree *worktree, BuildResult *out, Error *err) {
  const Project *project = &worktree->project;
  Command command = {WORDS(WITHOUT_GIT_STATE, "sh", "-c", project->build), worktree->folder,
                     .interrupt = project->interrupt};
  ProcessResult ending;
  if (!process_run(&command, worktree->arena, &ending, err)) return false;
  const char *log = *ending.errors ? ending.errors : ending.output;
  size_t length = strlen(log);
  if (ending.status != 0)
    out->problem = arena_printf(worktree->arena, "it does not build%s%s", length ? ": " : "",
                                log + (length > SHOWN_LOG_BYTES ? length - SHOWN_LOG_BYTES : 0));
  else if (out->program && access(out->program, X_OK) != 0)
    out->problem = arena_printf(worktree->arena, "its build makes no program %s", project->program);
  return true;
}

bool worktree_build(Worktree *worktree, const char *commit, BuildResult *out, Error *err) {
  const Project *project = &worktree->project;
  Arena *arena = worktree->arena;
  *out = (BuildResult){0};
  if (project->program) {
    out->program = arena_printf(arena, "%s/%s", worktree->folder, project->program);
    unlink(out->program); // another commit's must never stand in; the checkout restores a script
  }
  if (!worktree_ask(worktree, WORDS("checkout", "--quiet", "--force", "--detach", commit), err))
    return false;
  DiskCache cache;
  bool caches = project->caches && project->program && cache_open(arena, &cache, &(Error){0});
  if (!caches) return run_build(worktree, out, err);

  const char *key =
      cache_key(arena, commit, arena_printf(arena, "%s\n%s", project->program, project->build));
  out->was_cached =
      cache_holds(&cache, key) && copy_program(worktree, cache_path(&cache, key), out->program);
  if (out->was_cached) return true;
  if (!run_build(worktree, out, err)) return false;
  if (!out->problem) remember(worktree, &cache, key, out->program);
  return true;
}
