// Anything that runs a graph: the reference, an engine backend, or somebody else's compiler.
#pragma once

#include "engine/compiler/program.h"
#include "oracle/isolation/activity.h"
#include "oracle/reference/profile/profile.h"

typedef struct Subject Subject;

// A graph that a subject has compiled. A zeroed one holds nothing, and may be released.
typedef struct {
  const Subject *subject;
  const Graph *graph; // must outlive this
  void *state;        // the subject's own
  // Only the engine fills these. Without them, the checks that look inside a compiler do not apply.
  Program *program;
  Bindings bindings;
} Prepared;

struct Subject {
  const char *name;
  const void *context;
  int batch;                   // how many graphs are worth loading at once
  bool interprets;             // every run is bounds-checked and counted
  bool runs_a_compiler;        // clang or NVRTC, which costs far more than all the checks
  bool is_port;                // of either level; see vocabulary.h
  bool runs_one_graph;         // it is a kernel, and can be asked for no part or variant
  bool has_fixed_outputs;      // besides, it ran elsewhere, and can be given no other inputs
  double seconds_an_operation; // roughly, for a large graph; see oracle/checks/work.h
  double seconds_a_meeting;    // of an emulated thread with others, at a shuffle or a barrier; or 0

  Profile (*profile)(const Subject *subject, MathMode math);
  // A subject leaves NULL any of the following that it has no use for, except `run`.
  bool (*prepare)(Prepared *prepared, const CompileOptions *options, Error *err);
  // Does the slow part of compiling, for several graphs at once.
  bool (*load)(Prepared *const *batch, int count, Error *err);
  // Takes the vars and inputs that the graph states now, for the runs that follow.
  bool (*bind)(Prepared *prepared, Arena *arena, Error *err);
  // Only `outputs` is required. A subject leaves NULL what it cannot tell.
  bool (*run)(Prepared *prepared, RunOptions options, Arena *arena, RunResult *out, Error *err);
  void (*release)(Prepared *prepared);
  // Every graph-level port has this, and nothing else does. It compiles what port_batch has
  // collected. An error is dropped: the graph's own run meets it again.
  void (*compile_batch)(const Subject *subject, Activity *activity);
};

#define INTERPRETER_SECONDS_AN_OPERATION 4e-8
#define COMPILED_SECONDS_AN_OPERATION 1e-10 // also assumed of a subject that is not ours

enum { MAX_SUBJECTS = 8, MAX_BATCH = 128, MAX_PORT_BATCH = 32 };

// Whether each load starts a compiler that takes tens of milliseconds.
static inline bool subject_loads_slowly(const Subject *subject) {
  return subject->batch >= MAX_PORT_BATCH;
}

// On failure `out` holds nothing.
bool subject_prepare(const Subject *subject, const Graph *graph, const CompileOptions *options,
                     Prepared *out, Error *err);
// Loads up to MAX_BATCH graphs of one subject, passing over those that hold nothing.
bool subject_load(Prepared *batch, int count, Error *err);
bool subject_bind(Prepared *prepared, Arena *arena, Error *err);
void subject_release(Prepared *prepared);
