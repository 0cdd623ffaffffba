#include "regress/builds/releases.h"

#include <ctype.h>
#include <string.h>

#include "engine/os/folder.h"

static bool run_pip(const Releases *r, const char *const *words, ProcessResult *out, Error *err) {
  TextList all = {0};
  words_add(&all, WORDS(r->python, "-m", "pip", "--disable-pip-version-check"), r->arena);
  words_add(&all, words, r->arena);
  LIST_PUSH(r->arena, &all, NULL);
  return process_run(&(Command){all.items, .interrupt = r->interrupt}, r->arena, out, err);
}

static const char *last_line(const char *text) {
  return strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;
}

// pip gives them newest first, after this label.
static bool list_releases(const Releases *r, TextList *out, Error *err) {
  static const char label[] = "Available versions: ";
  if (!isalnum((unsigned char)*r->package) || strpbrk(r->package, " /=<>@;"))
    return error_set(err, ERROR_INVALID, "'%s' is not the name of a package", r->package);
  ProcessResult said;
  if (!run_pip(r, WORDS("index", "versions", r->package), &said, err)) return false;
  const char *line = strstr(said.output, label);
  if (!line)
    return error_set(err, ERROR_UNAVAILABLE, "pip lists no release of %s: %s", r->package,
                     last_line(said.errors));
  line += strlen(label);
  char *rest = arena_printf(r->arena, "%.*s", (int)strcspn(line, "\n"), line);
  for (const char *version; (version = strsep(&rest, ", "));)
    if (*version) LIST_PUSH(r->arena, out, version);
  return true;
}

static bool find_release(const Releases *r, const TextList *all, const char *version, int *place,
                         Error *err) {
  for (*place = 0; *place < all->count; ++*place)
    if (!version || strcmp(all->items[*place], version + (*version == 'v')) == 0) return true;
  return error_set(err, ERROR_INVALID, "%s has no release %s; its latest is %s", r->package,
                   version, all->count ? all->items[0] : "not listed");
}

bool releases_between(const Releases *r, const char *old, const char *new, TextList *out,
                      Error *err) {
  TextList all = {0};
  int first, last;
  if (!list_releases(r, &all, err) || !find_release(r, &all, old, &first, err) ||
      !find_release(r, &all, new, &last, err))
    return false;
  for (int i = all.count - 1; i >= 0; i--)
    if (i <= first && i >= last) LIST_PUSH(r->arena, out, all.items[i]);
  return first > last || error_set(err, ERROR_INVALID, "release %s is not older than %s", old,
                                   new ? new : "the latest");
}

// A release's requirements come with it, since they may be pinned to it, as jaxlib is to jax.
const char *release_install(const Releases *r, const char *version, const char **problem,
                            Error *err) {
  const char *folder = arena_printf(r->arena, "%s/release", r->scratch);
  scratch_folder_remove(folder);
  ProcessResult said;
  if (!run_pip(r,
               WORDS("install", "--quiet", "--no-compile", "--target", folder,
                     arena_printf(r->arena, "%s==%s", r->package, version)),
               &said, err))
    return NULL;
  *problem = said.status ? arena_printf(r->arena, "it does not install: %s", last_line(said.errors))
                         : NULL;
  return folder;
}
