// A graph-level port as a subject: another process, which takes whole graphs over pipes.
#pragma once

#include "oracle/subjects/exec/batch.h"
#include "oracle/subjects/exec/description.h"
#include "oracle/subjects/exec/wire.h"
#include "oracle/subjects/interface/subject.h"

// Starts the shell command, unless a port of this name has been found before.
bool port_find(const char *name, const char *command, Subject *out, Error *err);
double port_start_seconds(void); // how long a port of either level may take to describe itself

const PortInfo *subject_port(const Subject *subject); // NULL for any other subject

// From now until port_take_back, the next child of this process talks to its port, and so need not
// wait for one to start. Both do nothing for any other subject.
void port_lend(const Subject *subject);
void port_take_back(const Subject *subject);

// Whether the subject runs this graph as the user's own model.
bool port_runs_own_model(const Subject *subject, const Graph *graph);

// NULL unless the subject is a port that compiles graphs together, and batching is on.
PortBatch *port_batch(const Subject *subject);

void ports_stop(void); // each starts again when it is next needed

// What the port said of the first run that it did while it was last lent.
typedef struct {
  bool is_set;
  int64_t firings; // that counted as fuel; 0 if it does not say
  char last_rewrite[160];
  char file[128], before[1024], after[1024]; // of that rewrite; any may be empty
  int line;
  char traceback[4096];
} PortRun;

PortRun port_first_run(const Subject *subject);

// `watcher` is told each coverage feature that a port reports. A number comes in decimal.
void port_watch_features(void (*watcher)(const char *feature));

// Element `index` of output `output` is wrong: it is more than `slack` from its exact value.
typedef struct {
  int output;
  int64_t index;
  double slack;
  const char *right; // one of them as text; NULL if the failure is no wrong value
  bool is_error;     // the subject raises, crashes or hangs
} WrongElement;

// A program that shows a failure without Assay.
typedef struct {
  const char *text, *language;
  const char *output; // the end of what it printed; NULL if the port does not run its scripts
  bool fails;         // as it should
  bool is_timed_out;
} PortScript;

// The port gives the script `seconds` to run.
bool port_script(const Subject *subject, const Graph *graph, const CompileOptions *options,
                 const WrongElement *wrong, double seconds, Arena *arena, PortScript *out,
                 Error *err);
