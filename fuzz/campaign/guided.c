#include "fuzz/campaign/guided.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/graph/build.h"
#include "engine/os/folder.h"
#include "engine/os/path.h"
#include "engine/os/process.h"
#include "engine/os/self.h"
#include "engine/os/usage.h"
#include "fuzz/campaign/corpus.h"
#include "fuzz/campaign/join.h"
#include "oracle/isolation/watchdog.h"
#include "regress/repro/repro.h"

enum { SEED_GRAPHS = 64 };

bool guided_find(const char *engine, const char *target, Arena *arena, GuidedEngine *out,
                 Error *err) {
  *out = (GuidedEngine){target_find(target, err), .is_afl = strcmp(engine, "afl") == 0};
  if (!out->target) return false;
  if (strcmp(engine, "builtin") == 0)
    return strcmp(target, "graph") == 0 ||
           error_set(err, ERROR_INVALID, "the target %s needs --engine libfuzzer or afl", target);
  if (!out->is_afl && strcmp(engine, "libfuzzer") != 0)
    return error_set(err, ERROR_INVALID,
                     "unknown engine '%s'; there are builtin, libfuzzer and afl", engine);
  if (self_installation() == INSTALLED_BY_PIP)
    return error_set(err, ERROR_UNAVAILABLE,
                     "the wheel has no fuzz targets for %s; they come with the .deb and with "
                     "`make install`",
                     engine);
  out->program = arena_printf(arena, "%s/%s/%s", dirname((char *)self_path(arena)), engine, target);
  return access(out->program, X_OK) == 0 ||
         error_set(err, ERROR_UNAVAILABLE, "%s is not built; run `make %s`", out->program, engine);
}

const char *corpus_folder(const TargetInfo *target, const char *parent, Arena *arena) {
  const char *corpus = arena_printf(arena, "%s/corpus", path_as_argument(parent, arena));
  return target->takes_graphs ? corpus : arena_printf(arena, "%s-%s", corpus, target->name);
}

static bool copy_seeds(const char *from, const char *to, Arena *arena, Error *err) {
  TextList seeds = folder_list(from, "*", arena);
  LIST_EACH (const char *const, seed, seeds)
    if (!corpus_add_file(to, *seed, err)) return false;
  return seeds.count || error_set(err, ERROR_UNAVAILABLE, "there are no seeds in %s", from);
}

static const char *afl_folder(const GuidedEngine *engine, int job, Arena *arena) {
  return arena_printf(arena, "afl/%s-%d", engine->target->name, job);
}

bool guided_prepare(const GuidedEngine *engine, SharedState *state, const Planner *planner,
                    OutputFolder *folder, int jobs, Error *err) {
  SCOPED(Arena) arena = {0};
  state->generate = planner->generate;
  int length = snprintf(state->settings, sizeof state->settings, "%s",
                        settings_lines(&planner->pinned, &arena));
  const char *corpus = engine->corpus;
  bool ready = (length < (int)sizeof state->settings ||
                error_set(err, ERROR_INVALID, "the options take more than %zu bytes",
                          sizeof state->settings)) &&
               folder_make(corpus, err) &&

               (engine->target->takes_graphs ||
                copy_seeds(arena_printf(&arena, "%s.seeds", engine->program), corpus, &arena, err));
  for (int job = 0; ready && engine->is_afl && job < jobs; job++)
    ready = output_reserve(folder, output_path(folder, afl_folder(engine, job, &arena)), err);
  return ready;
}

static void generate_seeds(Worker *worker, const char *corpus, Arena *arena) {
  for (int i = 0; i < SEED_GRAPHS; i++) {
    activity_enter(&worker->slot->activity, PHASE_GENERATING, "", "");
    CampaignPlan plan = plan_draw(
        worker->planner, plan_seed(worker->state->seed, shard_graph_number(worker->state, i)));
    SCOPED(Graph) *graph = plan_generate(worker->planner, &plan, NULL);
    const char *text = graph_text_with(graph, NULL, arena);
    Error err;
    bool written = corpus_add(corpus, text, strlen(text), ".graph", &err);
    CHECK(written, "%s", err.message);
  }
}

typedef struct {
  const GuidedEngine *engine;
  const char *corpus, *dictionary, *seed;
  Arena arena;
} Start;

// The entropic schedule is linear in the rare features for each one that an input has, and a
// compiler gives so many that it would take more than half the time.
static _Noreturn void become_libfuzzer(Start *start) {
  const char *program = start->engine->program;
  Arena *arena = &start->arena;
  Error err;
  process_become(WORDS(program, arena_printf(arena, "-seed=%s", start->seed),
                       arena_printf(arena, "-dict=%s", start->dictionary),
                       arena_printf(arena, "-max_len=%d", MAX_INPUT_BYTES),
                       start->engine->target->takes_graphs ? "-len_control=0" : "-len_control=100",
                       "-verbosity=0", "-entropic=0", "-print_funcs=0", "-timeout=0",
                       "-exact_artifact_path=/dev/null", start->corpus),
                 &err);
  UNREACHABLE("%s", err.message);
}

// The first three spare the user from changing the system's settings. The target's own output is
// kept because it names the cause of a crash.
static void configure_afl(Start *start) {
  static const char *const switches[] = {
      "AFL_SKIP_CPUFREQ", "AFL_NO_AFFINITY", "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES",
      "AFL_NO_UI",        "AFL_FAST_CAL",    "AFL_DEBUG_CHILD",
      "AFL_AUTORESUME"};
  for (int i = 0; i < COUNT_OF(switches); i++) setenv(switches[i], "1", true);
  // AFL++ insists on the first two, and a leak at exit belongs to no input.
  setenv("ASAN_OPTIONS", "abort_on_error=1:symbolize=0:detect_leaks=0", true);
  if (!start->engine->target->takes_graphs) return;
  const char *program = start->engine->program;
  int folder_length = (int)(strrchr(program, '/') - program);
  setenv("AFL_CUSTOM_MUTATOR_LIBRARY",
         arena_printf(&start->arena, "%.*s/mutator.so", folder_length, program), true);
  setenv("AFL_CUSTOM_MUTATOR_ONLY", "1", true);
  setenv("AFL_DISABLE_TRIM", "1", true);
  setenv("ASSAY_TARGET", start->engine->target->name, true);
}

// Hangs are the campaign's to notice, so AFL++ gets a limit that it never reaches.
static _Noreturn void become_afl(Start *start, const char *out) {

  configure_afl(start);
  const char *log = arena_printf(&start->arena, "%s/afl.log", out);
  dup2(open(log, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666), STDOUT_FILENO);
  Error err;
  process_become(WORDS("afl-fuzz", "-i", start->corpus, "-o", out, "-s", start->seed, "-x",
                       start->dictionary, "-G", arena_printf(&start->arena, "%d", MAX_INPUT_BYTES),
                       "-t", "86400000", "--", start->engine->program),
                 &err);
  UNREACHABLE("%s; it is in the package afl++", err.message);
}

static bool is_over(const Worker *worker) {
  const SharedState *state = worker->state;
  return state->stop || state->claimed >= state->runs || worker->slot->must_restart;
}

// AFL++ outlives a crash of its target. This process ends as the target did, so that the campaign
// sees what it would see of libFuzzer.
static _Noreturn void watch_afl(Start *start, const Worker *worker, const char *out) {
  WorkerSlot *slot = worker->slot;
  usage_adopt_orphans(true); // so that the target's CPU time is counted
  pid_t afl = process_fork(SIGKILL);
  CHECK(afl >= 0, "cannot start a process: %s", strerror(errno));
  if (afl == 0) become_afl(start, out);
  bool was_stopped = false;
  while (waitpid(afl, NULL, WNOHANG) == 0) {
    if (!was_stopped && (slot->has_died || (is_over(worker) && !slot->has_input)))
      was_stopped = kill(afl, SIGINT) == 0;
    usleep(WATCHDOG_POLL_MS * 1000);
  }
  while (wait(NULL) > 0) continue;
  // While AFL++ reads the corpus, it gives up on a target that leaves because the time is over.
  was_stopped |= is_over(worker) && !slot->has_input;
  if (!was_stopped && !slot->has_input) {
    fprintf(stderr, "afl-fuzz gave up; see %s/afl.log\n", out);
    slot->input_size = 0; // the last input is not to blame
  }
  _exit(!was_stopped || slot->has_died);
}

void guided_run(const GuidedEngine *engine, Worker *worker, int state_file, const char *folder) {
  Start start = {engine, .arena = {0}};
  Arena *arena = &start.arena;
  const SharedState *state = worker->state;
  int job = (int)(worker->slot - state->slots);
  start.corpus = engine->corpus;
  start.dictionary = arena_printf(arena, "%s.dict", engine->program);
  // A restarted worker must not mutate its way to the same crash. Seed 0 would mean the clock.
  uint64_t seed = plan_seed(plan_seed(state->seed, shard_graph_number(state, state->claimed)),
                            (int64_t)state->fatal_count << 16 | job) %
                      INT32_MAX +
                  1;
  start.seed = arena_printf(arena, "%" PRIu64, seed);
  if (engine->target->takes_graphs) generate_seeds(worker, start.corpus, arena);

  worker->slot->has_input = worker->slot->has_died = false;
  campaign_invite(worker, state_file);
  setenv("OPENBLAS_NUM_THREADS", "1", true);
  if (!engine->is_afl) become_libfuzzer(&start);
  watch_afl(&start, worker, arena_printf(arena, "%s/%s", folder, afl_folder(engine, job, arena)));
}
