// Reads the graph that a command names, with its bindings and the settings that it stores.
#pragma once

#include "fuzz/cli/common/cli.h"

// Settings that the flags have not given come from the graph's opening comment.
Graph *load_graph(Cli *cli, const char *path, const BindingFlags *bindings, Settings *settings,
                  Error *err);

// The bindings as flags, each after a space and quoted for a shell.
const char *binding_flags_text(Cli *cli, const BindingFlags *bindings);

// Splits the NAME=VALUE of `flag`.
bool split_pair(Cli *cli, const char *flag, const char *pair, const char **name, const char **value,
                Error *err);

bool find_one_subject(Cli *cli, const Settings *settings, Subject *out, Error *err);

// What a command does with one graph on one subject.
typedef struct {
  const char *path;
  Graph *graph;
  Subject subject;
  CompileOptions options;
  void *context; // the command's own flags
} Job;

// Parses the arguments, with `usage` given settings and bindings, and does `work`.
Status run_job(Cli *cli, Usage usage, bool (*work)(Cli *cli, const Job *job, Error *err),
               void *context);

// The backend, for a command that looks inside the engine.
const Backend *job_backend(const Job *job, Error *err);
