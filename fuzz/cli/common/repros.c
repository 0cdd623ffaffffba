#include "fuzz/cli/common/repros.h"

#include <math.h>
#include <string.h>
#include <sys/time.h>

#include "engine/os/clock.h"
#include "fuzz/cli/common/load.h"
#include "oracle/reference/interface/accept.h"
#include "regress/builds/observe.h"
#include "regress/repro/default_backends.h"

static volatile sig_atomic_t interrupted;

static void note_interrupt(int signal) { interrupted = signal; }

Interrupt catch_interrupts(void) {
  sigaction(SIGINT, &(struct sigaction){.sa_handler = note_interrupt}, NULL);
  sigaction(SIGTERM, &(struct sigaction){.sa_handler = note_interrupt}, NULL);
  return &interrupted;
}

double interrupt_after(double seconds) {
  double deadline = monotonic_seconds() + seconds;
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = note_interrupt}, NULL);
  long microseconds = 1 + (long)(1e6 * fmin(seconds, INT32_MAX));
  setitimer(ITIMER_REAL,
            &(struct itimerval){.it_value = {microseconds / 1000000, microseconds % 1000000}},
            NULL);
  return deadline;
}

Status repro_load(Cli *cli, Usage usage, bool runs_here, Repro *out) {
  *out = (Repro){.settings = settings_default(), .timeout = 20};
  out->settings.backends = DEFAULT_BACKENDS;
  out->settings.compile.spec = SPEC_ROUND_TRIP;
  Flag own[] = {{"timeout", "T", "One step that takes this long has hung (20s)", flag_duration,
                 .target = &out->timeout},
                {0}};
  BindingFlags bindings = {0};
  if (!usage.paths) usage.paths = "FILE", usage.min_paths = usage.max_paths = 1;
  usage.flags = joined_flags(cli, usage.flags, own);
  usage.settings = &out->settings;
  usage.bindings = &bindings;
  Error err;
  if (!cli_parse(cli, &usage, &err)) return cli_fail(cli, NULL, &err);
  out->graph = load_graph(cli, cli->paths.items[0], &bindings, &out->settings, &err);
  if (!out->graph) return cli_fail(cli, cli->paths.items[0], &err);
  const char *note =
      runs_here ? settings_afford_graph(&out->settings, out->graph, out->timeout, &cli->arena)
                : NULL;
  if (note) fprintf(stderr, "%s: note: %s\n", cli->paths.items[0], note);
  return STATUS_OK;
}

bool repro_settle_elsewhere(Cli *cli, Repro *repro, Error *err) {
  Settings *settings = &repro->settings;
  if (!settings->given[SETTING_BACKEND]) settings->backends = settings_default().backends;
  // A port is a file of each build, so it cannot be found yet.
  Settings known = *settings;
  if (backend_is_port(known.backends)) known.backends = "ref";
  SubjectList subjects;
  CheckOptions options;
  if (!settings_resolve(&known, &cli->arena, &subjects, &options, err)) return false;
  if (subjects.count > 1)
    return error_set(err, ERROR_INVALID, "%s takes one backend, not %s", cli->name, known.backends);
  repro->profile = options.profile;
  Profile strict = profile_strict();
  SCOPED(Reference) *reference = reference_accept(repro->graph, &strict, err);
  return reference != NULL;
}

static bool flag_program(Cli *cli, const Flag *flag, const char *text, Error *err) {
  // It is removed before each build, so it must not be a file of the user's.
  const char *framed = arena_printf(&cli->arena, "/%s/", text);
  if (*text == '/' || strstr(framed, "/../"))
    return error_set(err, ERROR_INVALID, "'%s' is not a path inside the repository", text);
  return flag_text(cli, flag, text, err);
}

const char usual_build[] = "make -j\"$(nproc)\"";

const Flag *project_flags(Cli *cli, const Flag *flags, Project *project) {
  *project = (Project){".", usual_build, "build/assay", .caches = true};
  Flag own[] = {
      {"repo", "DIR", "The git repository (.)", flag_text, &project->repository,
       .roles = BISECT_FLAG},
      {"build", "COMMAND", "Builds a commit, at the top of its worktree (make)", flag_text,
       &project->build, .roles = BISECT_FLAG},
      {"program", "PATH", "What that makes, which takes `run FILE --out DIR` (build/assay)",
       flag_program, &project->program, .roles = BISECT_FLAG},
      {"cache", "on|off", "Keep each commit's program; off if it needs other built files (on)",
       flag_on_or_off, &project->caches, .roles = BISECT_FLAG},
      {0}};
  return joined_flags(cli, flags, own);
}

bool refuse_outcome(const Outcome *outcome, Error *err) {
  if (outcome->verdict == VERDICT_PASS)
    return error_set(err, ERROR_INVALID, "the graph does not fail: it passes every check");
  if (outcome->verdict == VERDICT_INCONCLUSIVE)
    return error_set(err, ERROR_INVALID,
                     "the graph does not fail: it is inconclusive, since %.900s",
                     outcome->error.message);
  *err = outcome->error;
  return false;
}
