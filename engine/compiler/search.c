// Beam search over optimisation lists, by timing. Each candidate program tries one neighbour for
// every kernel at once, so a round costs one batch compile however many kernels there are.
#include <math.h>
#include <string.h>

#include "engine/codegen/optimise/nest.h"
#include "engine/compiler/stages.h"
#include "engine/lower/trace/threefry.h"

enum { BEAM_WIDTH = 3, ROUNDS = 4, CANDIDATES = 12, TIMED_RUNS = 3, DRAWS_FOR_A_NEW_ONE = 16 };

// One run is enough to rule out a candidate that is this much slower than the best.
#define HOPELESS 2.0

typedef struct {
  ActionList actions;
  double seconds;
} Timed;

typedef struct {
  Nest start;
  bool is_open;
  Timed best[BEAM_WIDTH]; // the fastest first
  int count;
  LIST(const char *) tried;
} Beam;

typedef struct {
  Program *program;
  int kernel_count;
  Beam *beams;
  Arena *arena;
  Arena run;
  Bindings bindings;
  Program *candidates[CANDIDATES];
  uint64_t draws;
  const char *winner;
} Search;

// Drops an action, or halves or doubles its amount, or adds one. What no longer applies is left
// out.
static ActionList neighbour_of(const Beam *beam, const ActionList *parent, uint64_t bits) {
  enum { DROP, HALVE, DOUBLE, ADD, MOVES };
  int move = parent->count ? (int)(bits % MOVES) : ADD,
      changed = parent->count ? (int)((bits >> 8) % parent->count) : 0;
  Nest nest = beam->start;
  for (int i = 0; i < parent->count; i++) {
    Action action = parent->items[i];
    if (i == changed && move == ADD) nest_apply_random(&nest, bits, (int)(bits >> 63));
    if (i == changed && move == DROP) continue;
    if (i == changed && move != ADD)
      action.amount = move == HALVE ? action.amount / 2 : action.amount * 2;
    nest_apply(&nest, action);
  }
  if (move == ADD) nest_apply_random(&nest, bits, !(bits >> 63) || !parent->count);
  return nest.applied;
}

static bool is_untried(Search *s, Beam *beam, const ActionList *actions) {
  const char *text = actions_text(s->arena, actions, 1);
  for (int i = 0; i < beam->tried.count; i++)
    if (strcmp(beam->tried.items[i], text) == 0) return false;
  LIST_PUSH(s->arena, &beam->tried, text);
  return true;
}

static ActionList propose(Search *s, Beam *beam, int candidate) {
  if (!beam->is_open) return (ActionList){0};
  if (!beam->count) {
    Nest tuned = beam->start;
    nest_tune(&tuned, s->program->options.threads);
    is_untried(s, beam, &tuned.applied);
    return tuned.applied;
  }
  for (int draw = 0; draw < DRAWS_FOR_A_NEW_ONE; draw++) {
    uint64_t bits = threefry_draw(s->program->options.opt_seed, s->draws++);
    ActionList actions = neighbour_of(beam, &beam->best[candidate % beam->count].actions, bits);
    if (is_untried(s, beam, &actions)) return actions;
  }
  return beam->best[0].actions;
}

static void admit(Beam *beam, Timed timed) {
  if (beam->count < BEAM_WIDTH) beam->best[beam->count++].seconds = INFINITY;
  for (int i = 0; i < beam->count; i++) {
    if (timed.seconds >= beam->best[i].seconds) continue;
    Timed displaced = beam->best[i];
    beam->best[i] = timed, timed = displaced;
  }
}

static Program *compile_candidate(Search *s, const char *list, Error *err) {
  const Program *p = s->program;
  CompileOptions options = p->options;
  options.opt = OPT_LIST, options.opt_list = list, options.observer = NULL;
  Program *candidate = program_compile(p->graph, p->backend, &options, err);
  if (!candidate) error_prefix(err, "the candidate %s", list);
  return candidate;
}

static bool time_candidate(Search *s, Program *candidate, const ActionList *lists, Error *err) {
  double *least = ARENA_NEW(s->arena, double, s->kernel_count);
  for (int run = 0; run < TIMED_RUNS; run++) {
    RunResult result;
    if (!program_run(candidate, &s->bindings, (RunOptions){0}, &s->run, &result, err))
      return error_prefix(err, "the candidate %s", program_opt_list(candidate));
    bool has_hope = false;
    for (int k = 0; k < s->kernel_count; k++) {
      least[k] = run ? fmin(least[k], result.seconds_by_kernel[k]) : result.seconds_by_kernel[k];
      has_hope |= !s->beams[k].count || least[k] < HOPELESS * s->beams[k].best[0].seconds;
    }
    arena_free(&s->run);
    if (!has_hope) break;
  }
  for (int k = 0; k < s->kernel_count; k++) admit(&s->beams[k], (Timed){lists[k], least[k]});
  return true;
}

static void free_candidates(Search *s) {
  for (int i = 0; i < CANDIDATES; i++) program_free(s->candidates[i]), s->candidates[i] = NULL;
}

static bool run_round(Search *s, int count, Error *err) {
  ActionList *lists[CANDIDATES];
  for (int i = 0; i < count; i++) {
    lists[i] = ARENA_NEW(s->arena, ActionList, s->kernel_count);
    for (int k = 0; k < s->kernel_count; k++) lists[i][k] = propose(s, &s->beams[k], i);
    s->candidates[i] = compile_candidate(s, actions_text(s->arena, lists[i], s->kernel_count), err);
    if (!s->candidates[i]) return false;
  }
  if (!programs_load(s->candidates, count, err)) return false;
  for (int i = 0; i < count; i++)
    if (!time_candidate(s, s->candidates[i], lists[i], err)) return false;
  free_candidates(s);
  return true;
}

static bool search(void *context, Error *err) {
  Search *s = context;
  Program *p = s->program;
  s->beams = ARENA_NEW(s->arena, Beam, s->kernel_count);
  for (int k = 0; k < s->kernel_count; k++)
    s->beams[k].is_open =
        nest_open(&p->pool, &p->target, p->plan.kernels.items[k].root, &s->beams[k].start);
  if (!program_bindings(p, s->arena, &s->bindings, err)) return false;
  for (int round = 0; round <= ROUNDS; round++)
    if (!run_round(s, round ? CANDIDATES : 1, err)) return false;

  ActionList *winners = ARENA_NEW(s->arena, ActionList, s->kernel_count);
  for (int k = 0; k < s->kernel_count; k++) winners[k] = s->beams[k].best[0].actions;
  s->winner = actions_text(&p->pool.arena, winners, s->kernel_count);
  if (!p->options.accepts) return true;
  // A wrong winner is a fault of the compiler's. Falling back to the runner-up would hide it.
  s->candidates[0] = compile_candidate(s, s->winner, err);
  return s->candidates[0] && (p->options.accepts(p->options.judge, s->candidates[0], err) ||
                              error_prefix(err, "the search's winner, %s", s->winner));
}

const char *program_search(Program *program, Error *err) {
  Search s = {program, program->plan.kernels.count, .arena = &program->pool.scratch};
  bool ok = arena_try(search, &s, err);
  free_candidates(&s);
  arena_free(&s.run);
  return ok ? s.winner : NULL;
}
