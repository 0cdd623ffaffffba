#include "fuzz/nightly/slurm.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fuzz/campaign/files.h"
#include "fuzz/campaign/reach.h"
#include "fuzz/report/merge.h"
#include "oracle/checks/settings.h"

// A task marks its own start and end, since Slurm's accounting may be switched off.
static const char *script_of(const JobArray *array, Arena *arena) {
  return arena_printf(arena,
                      "#!/bin/sh\nshard=%s%s/shard-$SLURM_ARRAY_TASK_ID\n"
                      "[ ! -e \"$shard.done\" ] || exit 0\n"
                      "exec >\"$shard.log\" 2>&1\n"
                      "%s --shard \"$SLURM_ARRAY_TASK_ID/%d\" --out \"$shard\"\n"
                      "[ $? -le 1 ] && : >\"$shard.done\"\n",
                      *array->folder == '/' ? "" : "./", shell_quote(array->folder, arena),
                      array->command, array->count);
}

static bool has_mark(const JobArray *array, int shard, const char *mark, Arena *arena) {
  return access(arena_printf(arena, "%s/shard-%d.%s", array->folder, shard, mark), F_OK) == 0;
}

static bool write_plan(const JobArray *array, const char *path, Arena *arena, Error *err) {
  json_t *plan = json_new_document(PLAN_FORMAT), *jobs = json_array();
  bool is_finished = true;
  for (int i = 0; i < array->count; i++) {
    bool is_done = has_mark(array, i, "done", arena), has_begun = has_mark(array, i, "log", arena);
    json_array_append_new(
        jobs, json_pack("{ss sb ss*}", "folder", arena_printf(arena, "shard-%d", i), "begun",
                        has_begun, "error",
                        has_begun && !is_done ? "the shard did not end well; its log is beside it"
                                              : NULL));
    is_finished &= is_done;
  }
  json_object_update_new(
      plan, json_pack("{ss sb so}", "command", array->name, "finished", is_finished, "jobs", jobs));
  json_add_text(plan, "identity", script_of(array, arena));
  bool is_written = json_write(path, plan, err);
  json_decref(plan);
  return is_written;
}

bool slurm_run(const JobArray *array, Arena *arena, Error *err) {
  const char *path = arena_printf(arena, "%s/" PLAN_FILE, array->folder);
  const char *script =
      arena_printf(arena, "%s%s/job.sh", *array->folder == '/' ? "" : "./", array->folder);
  if (!folder_claim(array->folder, err)) return false;
  json_t *earlier = json_read_document(path, PLAN_FORMAT, &(Error){0});
  if (json_is_true(json_object_get(earlier, "finished")) ||
      !json_text_is(earlier, "identity", script_of(array, arena))) {
    files_remove(array->folder, "shard-*.done");
    files_remove(array->folder, "shard-*.log");
  }
  json_decref(earlier);
  if (!write_plan(array, path, arena, err) || !file_replace(script, script_of(array, arena), err))
    return false;

  const char *name = arena_printf(arena, "assay-%d-%" PRId64, (int)getpid(), epoch_milliseconds());
  Ending ending;
  Command submit = {WORDS("sbatch", "--wait", "--parsable", "--output=/dev/null", "--job-name",
                          name, arena_printf(arena, "--array=0-%d", array->count - 1), script),
                    .interrupt = array->interrupt};
  bool has_run = process_run(&submit, arena, &ending, err);
  if (interrupt_is_set(array->interrupt))
    process_run(&(Command){.words = WORDS("scancel", "--name", name)}, arena, &ending, &(Error){0});
  if (has_run && !*ending.output)
    return error_set(err, ERROR_UNAVAILABLE, "Slurm did not take the job: %s", ending.errors);
  return write_plan(array, path, arena, err) && has_run;
}
