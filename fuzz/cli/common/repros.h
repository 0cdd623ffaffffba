// What the commands that trace one failure share: their arguments, and stopping on a signal.
#pragma once

#include "fuzz/cli/common/cli.h"
#include "regress/builds/worktree.h"
#include "regress/repro/repro.h"

// Parses the arguments, with `usage` given settings, bindings and --timeout, and loads the first
// path. The defaults are those of `check`. `runs_here` is false when another build is to run the
// graph. The caller frees it. Reports an error itself.
Status repro_load(Cli *cli, Usage usage, bool runs_here, Repro *out);

// For a repro that another build will run: settles on one backend and the profile, and refuses an
// invalid graph.
bool repro_settle_elsewhere(Cli *cli, Repro *repro, Error *err);

// `flags`, followed by --repo, --build, --program and --cache. Gives `project` its defaults.
const Flag *project_flags(Cli *cli, const Flag *flags, Project *project);

// Turns an outcome that is not a failure into the error that says so. Returns false.
bool refuse_outcome(const Outcome *outcome, Error *err);

// From here on, SIGINT and SIGTERM only set the flag.
Interrupt catch_interrupts(void);
double interrupt_after(double seconds); // sets that flag then too, and gives the deadline
extern const char usual_build[];        // without --build
