#include "regress/bisect/bisect.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/os/folder.h"
#include "oracle/subjects/exec/shipped.h"
#include "regress/builds/releases.h"

enum { ONLY_SKIPPED_LEFT = 2 }; // an exit status of git bisect

typedef struct {
  const Repro *repro;
  const BisectOptions *options;
  Worktree worktree;
  Arena *arena;
  const Observation *baseline; // of the good end, once that is known
  const Failure *sought;       // that of the bad end, once that is known
  Releases releases;
  Bisection *bisection;
  Error *err;
} Bisector;

const char *mark_name(Mark mark, bool seeks_fix) {
  static const char *const names[][3] = {{"good", "bad", "skip"}, {"fixed", "broken", "skip"}};
  return names[seeks_fix][mark];
}

static Mark mark_of_old(const Bisector *b) { return b->options->seeks_fix ? MARK_BAD : MARK_GOOD; }
static Mark mark_of_new(const Bisector *b) { return b->options->seeks_fix ? MARK_GOOD : MARK_BAD; }
static const char *noun_of(const Bisector *b) { return b->options->package ? "release" : "commit"; }

// A wrong element may be a NaN at one commit and a number at the next.
static bool is_sought(const Bisector *b, const Failure *failure) {
  if (!b->sought || b->options->takes_any_failure) return true;
  if (failure_is_wrong_element(b->sought)) return failure_is_wrong_element(failure);
  return failure->check == b->sought->check &&
         (failure->check != CHECK_VALIDITY || strcmp(failure->cause, b->sought->cause) == 0);
}

static void settle(TestedCommit *step, Mark mark, const char *reason) {
  step->mark = mark;
  step->reason = reason;
}

static void judge_change(const Bisector *b, const Observation *seen, TestedCommit *step) {
  const Observation *baseline = b->baseline ? b->baseline : seen;
  const GraphBlock *main = &b->repro->graph->main;
  if (b->options->most_drift >= 0) {
    Drift drift = drift_between(baseline->outputs, seen->outputs, main->outputs.count);
    if (drift.distance > b->options->most_drift)
      settle(step, MARK_BAD,
             arena_printf(b->arena, "%s drifts by %.0f ULP",
                          main->values.items[main->outputs.items[drift.output]].name,
                          drift.distance));
  }
  for (Measure m = 0; m < MEASURE_COUNT; m++)
    if (b->options->measures >> m & 1 && seen->measures[m] > baseline->measures[m])
      settle(step, MARK_BAD,
             arena_printf(b->arena, "%s: %" PRId64 ", up from %" PRId64, measure_names[m],
                          seen->measures[m], baseline->measures[m]));
}

static void judge(const Bisector *b, const Observation *seen, TestedCommit *step) {
  const BisectOptions *options = b->options;
  const Outcome *outcome = &seen->outcome;
  bool compares = options->most_drift >= 0 || options->measures;
  bool has_all =
      (options->most_drift < 0 || seen->outputs) && (!options->measures || seen->has_measures);
  if (compares && has_all)
    judge_change(b, seen, step);
  else if (outcome->verdict == VERDICT_FAIL && !is_sought(b, &outcome->failure))
    settle(step, MARK_SKIP,
           arena_printf(b->arena, "it fails in another way: %s", outcome->failure.cause));
  else if (outcome->verdict == VERDICT_FAIL)
    settle(step, MARK_BAD, arena_printf(b->arena, "%s", outcome->failure.cause));
  else if (!verdict_is_clean(outcome->verdict)) // the bad end shows that this failure can be seen
    settle(step, MARK_SKIP, arena_printf(b->arena, "%s", outcome->error.message));
  else if (compares)
    settle(step, MARK_SKIP, "it gives nothing to compare");
}

// `location` receives where the build is.
static bool build_step(Bisector *b, TestedCommit *step, BuildLocation *location) {
  Worktree *worktree = &b->worktree;
  BuildResult built;
  *location =
      (BuildLocation){.scratch = worktree->scratch, .wants_outputs = b->options->most_drift >= 0};
  if (b->options->package) {
    step->title = b->options->package;
    location->imports = release_install(&b->releases, step->commit, &built.problem, b->err);
    if (built.problem) settle(step, MARK_SKIP, built.problem);
    return location->imports;
  }
  step->title = worktree_ask(
      worktree, WORDS("show", "--no-patch", "--no-show-signature", "--format=%s", step->commit),
      b->err);
  if (!step->title || !worktree_build(worktree, step->commit, &built, b->err)) return false;
  step->was_cached = built.was_cached;
  if (built.problem) settle(step, MARK_SKIP, built.problem);
  location->program = built.program;
  location->folder = location->imports = worktree->folder;
  return true;
}

static bool test_commit(Bisector *b, const char *commit, TestedCommit *step) {
  *step = (TestedCommit){commit, .reason = ""};
  BuildLocation location;
  if (!build_step(b, step, &location)) return false;
  for (int run = 0; run < b->options->runs && step->mark == MARK_GOOD; run++) {
    Observation *seen = ARENA_NEW(b->arena, Observation, 1);
    if (!interrupt_is_set(b->worktree.project.interrupt))
      observe(b->repro, &location, b->arena, seen);
    if (interrupt_is_set(b->worktree.project.interrupt))
      return error_set(b->err, ERROR_UNAVAILABLE, "interrupted");
    if (seen->is_of_another_copy) return *b->err = seen->outcome.error, false;
    judge(b, seen, step);
    if (!b->baseline) b->baseline = seen;
    if (!b->sought && step->mark == MARK_BAD && seen->outcome.verdict == VERDICT_FAIL)
      b->sought = &seen->outcome.failure;
  }
  LIST_PUSH(b->arena, &b->bisection->steps, *step);
  if (b->options->progress) b->options->progress(step, b->options->seeks_fix);
  return true;
}

static bool test_end(Bisector *b, const char *revision, const char *commit, Mark wanted) {
  TestedCommit step;
  if (!test_commit(b, commit, &step)) return false;
  if (step.mark == wanted) return true;
  const char *due = mark_name(wanted, b->options->seeks_fix),
             *found = mark_name(step.mark, b->options->seeks_fix);
  if (step.mark == MARK_SKIP)
    return error_set(b->err, ERROR_UNAVAILABLE, "the %s %s %s cannot be tested: %s", due,
                     noun_of(b), revision, step.reason);
  if (wanted == MARK_GOOD)
    return error_set(b->err, ERROR_INVALID, "the %s %s %s is %s too: %s", due, noun_of(b), revision,
                     found, step.reason);
  return error_set(b->err, ERROR_INVALID,
                   "the %s %s %s is %s; if it fails only sometimes, use --repeat", due, noun_of(b),
                   revision, found);
}

// The old end goes first, as it is the baseline for a drift or a cost.
static bool test_ends(Bisector *b, const char *old, const char *new) {
  return test_end(b, b->options->old, old, mark_of_old(b)) &&
         test_end(b, b->options->new, new, mark_of_new(b));
}

static void name_step(Bisector *b, const char *commit) {
  LIST_EACH (const TestedCommit, step, b->bisection->steps)
    if (strcmp(step->commit, commit) == 0) b->bisection->culprit = step;
}

static bool name_culprit(Bisector *b) {
  const char *commit = worktree_ask(&b->worktree, WORDS("rev-parse", "refs/bisect/bad"), b->err);
  if (commit) name_step(b, commit);
  return commit != NULL;
}

static bool name_candidates(Bisector *b) {
  const char *commits = worktree_ask(
      &b->worktree, WORDS("rev-list", "refs/bisect/bad", "--not", "--glob=refs/bisect/good-*"),
      b->err);
  char *rest = commits ? arena_printf(b->arena, "%s", commits) : NULL;
  for (const char *commit; (commit = strsep(&rest, "\n"));)
    LIST_PUSH(b->arena, &b->bisection->candidates, commit);
  return commits != NULL;
}

// A line that starts with a hash says so. The title of a commit, which git shows too, never does.
static bool announces_culprit(const char *output) {
  static const char words[] = " is the first bad commit";
  return strncmp(output + strspn(output, "0123456789abcdef"), words, strlen(words)) == 0;
}

// To git, the old end is good and the new one bad. It only chooses the commits. Checking them out
// is left to the build, which may have changed files.
static bool search(Bisector *b, const char *old, const char *new) {
  Worktree *worktree = &b->worktree;
  ProcessResult said;
  if (!worktree_git(worktree, WORDS("bisect", "start", "--no-checkout", new, old, "--"), &said,
                    b->err))
    return false;
  while (!announces_culprit(said.output)) {
    if (said.status == ONLY_SKIPPED_LEFT) return name_candidates(b);
    if (said.status != 0)
      return error_set(b->err, ERROR_INVALID, "git bisect cannot go on: %s",
                       *said.errors ? said.errors : said.output);
    const char *commit = worktree_ask(worktree, WORDS("rev-parse", "BISECT_HEAD"), b->err);
    TestedCommit step;
    if (!commit || !test_commit(b, commit, &step)) return false;
    const char *word = step.mark == MARK_SKIP        ? "skip"
                       : step.mark == mark_of_old(b) ? "good"
                                                     : "bad";
    if (!worktree_git(worktree, WORDS("bisect", word, commit), &said, b->err)) return false;
  }
  return name_culprit(b);
}

// Of the releases between the two ends that have not been skipped, the nearest to the middle; or
// -1.
static int next_release(const bool *is_skipped, int old, int new) {
  int best = -1;
  for (int i = old + 1; i < new; i++)
    if (!is_skipped[i] && (best < 0 || abs(2 * i - old - new) < abs(2 * best - old - new)))
      best = i;
  return best;
}

static bool bisect_releases(Bisector *b) {
  const BisectOptions *options = b->options;
  b->worktree.scratch = scratch_folder_new(b->arena, b->err);
  b->releases = (Releases){options->package, port_python(b->repro->settings.backends, b->arena),
                           b->worktree.scratch, options->project.interrupt, b->arena};
  TextList versions = {0};
  if (!b->worktree.scratch ||
      !releases_between(&b->releases, options->old, options->new, &versions, b->err) ||
      !test_ends(b, versions.items[0], versions.items[versions.count - 1]))
    return false;
  bool *is_skipped = ARENA_NEW(b->arena, bool, versions.count);
  int old = 0, new = versions.count - 1;
  for (int next; (next = next_release(is_skipped, old, new)) >= 0;) {
    TestedCommit step;
    if (!test_commit(b, versions.items[next], &step)) return false;
    is_skipped[next] = step.mark == MARK_SKIP;
    if (!is_skipped[next]) *(step.mark == mark_of_old(b) ? &old : &new) = next;
  }
  if (new == old + 1) name_step(b, versions.items[new]);
  for (int i = old + 1; new > old + 1 && i <= new; i++)
    LIST_PUSH(b->arena, &b->bisection->candidates, versions.items[i]);
  return true;
}

static bool bisect_commits(Bisector *b) {
  const BisectOptions *options = b->options;
  const char *old = project_resolve(&options->project, options->old, b->arena, b->err);
  const char *new = old ? project_resolve(&options->project, options->new, b->arena, b->err) : NULL;
  if (!new) return false;
  if (strcmp(old, new) == 0)
    return error_set(b->err, ERROR_INVALID, "--%s and --%s are the same commit",
                     mark_name(mark_of_old(b), options->seeks_fix),
                     mark_name(mark_of_new(b), options->seeks_fix));
  return worktree_open(&b->worktree, old, b->err) && test_ends(b, old, new) && search(b, old, new);
}

bool bisect_run(const Repro *repro, const BisectOptions *options, Arena *arena, Bisection *out,
                Error *err) {
  *out = (Bisection){0};
  Bisector b = {repro, options, {options->project, .arena = arena}, arena, .bisection = out, err};
  bool found = options->package ? bisect_releases(&b) : bisect_commits(&b);
  worktree_close(&b.worktree);
  return found;
}
