// A graph-level port as a subject: another process, which takes whole graphs over pipes.
#pragma once

#include "oracle/subjects/exec/wire.h"
#include "oracle/subjects/interface/subject.h"

// What a port says of itself.
typedef struct {
  const char *title; // its name and version
  Profile profile;
  TextList switches; // each turns a pass off, when --disable-rule names it
  bool has_fuel, takes_onnx, takes_layouts;
  bool assumes_no_nan; // in extremes and orders, so that its models need no nodes for one
} PortInfo;

// Starts the shell command, unless a port of this name has been found before.
bool port_find(const char *name, const char *command, Subject *out, Error *err);
// The Python ports that come with Assay.
bool port_is_shipped(const char *name);
bool port_find_shipped(const char *name, Arena *arena, Subject *out, Error *err);
double port_start_seconds(void); // how long a port of either level may take to describe itself

const PortInfo *subject_port(const Subject *subject); // NULL for any other subject

// From now until port_take_back, the next child of this process talks to its port, and so need not
// wait for one to start. Both do nothing for any other subject.
void port_lend(const Subject *subject);
void port_take_back(const Subject *subject);

void ports_stop(void); // each starts again when it is next needed

// What the port said of the first run that it did while it was last lent.
typedef struct {
  bool is_set;
  char last_rewrite[96];
} PortRun;

PortRun port_first_run(const Subject *subject);

// `watcher` is told each coverage feature that a port reports.
void port_watch_features(void (*watcher)(uint64_t feature));

// A program that shows, without Assay, that element `index` of output `output` is wrong. The right
// values lie within `slack` of each other.
const char *port_script(const Subject *subject, const Graph *graph, const CompileOptions *options,
                        int output, int64_t index, double slack, Arena *arena, Error *err);
