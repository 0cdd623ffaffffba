#include "fuzz/campaign/libfuzzer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/graph/build.h"
#include "fuzz/campaign/files.h"

enum { SEED_GRAPHS = 64 };

// Holds the board's file, the pipe and the number of the desk.
static const char variable[] = "ASSAY_CAMPAIGN";

bool libfuzzer_prepare(Board *board, const Planner *planner, const char *folder, Error *err) {
  Arena arena = {0};
  board->generate = planner->generate;
  int length = snprintf(board->settings, sizeof board->settings, "%s",
                        settings_lines(&planner->pinned, &arena));
  bool ready = length < (int)sizeof board->settings
                   ? folder_make(arena_printf(&arena, "%s/corpus", folder), err)
                   : error_set(err, ERROR_INVALID, "the options take more than %zu bytes",
                               sizeof board->settings);
  arena_free(&arena);
  return ready;
}

static void seed_corpus(Worker *worker, const char *corpus, Arena *arena) {
  for (int i = 0; i < SEED_GRAPHS; i++) {
    activity_enter(&worker->desk->activity, PHASE_GENERATING, "", "");
    CampaignPlan plan = plan_draw(worker->planner, plan_seed(worker->board->seed, i));
    const char *path = arena_printf(arena, "%s/%016" PRIx64 ".graph", corpus, plan.seed);
    if (access(path, F_OK) == 0) continue;
    Graph *graph = plan_generate(worker->planner, &plan, NULL);
    Error err;
    bool written = file_replace_with_graph(path, graph, &err);
    CHECK(written, "%s", err.message);
    graph_free(graph);
  }
}

void libfuzzer_exec(Worker *worker, int board_file, const char *target, const char *folder) {
  Arena arena = {0};
  Board *board = worker->board;
  char *corpus = arena_printf(&arena, "%s%s/corpus", *folder == '-' ? "./" : "", folder);
  seed_corpus(worker, corpus, &arena);

  int desk = (int)(worker->desk - board->desks);
  fcntl(board_file, F_SETFD, 0);
  fcntl(worker->reports, F_SETFD, 0);
  setenv(variable, arena_printf(&arena, "%d %d %d", board_file, worker->reports, desk), true);
  setenv("OPENBLAS_NUM_THREADS", "1", true);
  // A restarted worker must not mutate its way to the same crash. Seed 0 would mean the clock.
  uint64_t seed = plan_seed(board->seed, (int64_t)board->deadly_count << 16 | desk) % INT32_MAX + 1;
  execl(target, target, arena_printf(&arena, "-seed=%" PRIu64, seed),
        arena_printf(&arena, "-max_len=%d", MAX_INPUT_BYTES), "-len_control=0", "-verbosity=0",
        "-print_funcs=0", "-timeout=0", "-exact_artifact_path=/dev/null", corpus, (char *)NULL);
  UNREACHABLE("cannot start %s: %s", target, strerror(errno));
}

bool libfuzzer_join(Worker *worker) {
  char *numbers = getenv(variable);
  if (!numbers) return false;
  int board_file = (int)strtol(numbers, &numbers, 10);
  worker->reports = (int)strtol(numbers, &numbers, 10);
  fcntl(worker->reports, F_SETFD, FD_CLOEXEC);
  size_t size = (size_t)lseek(board_file, 0, SEEK_END);
  worker->board = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, board_file, 0);
  CHECK(worker->board != MAP_FAILED, "cannot join the campaign: %s", strerror(errno));
  worker->desk = &worker->board->desks[strtol(numbers, NULL, 10)];
  close(board_file);
  return true;
}
