// Compiles a repro up to one stage, evaluates what that leaves, and judges the result.
#pragma once

#include "regress/repro/repro.h"

enum { MOST_RELIED_NODES = 1024 };

// Structural hashes of nodes, by which they can be recognised in another compilation.
typedef struct {
  uint64_t prints[MOST_RELIED_NODES];
  int count;
} NodeFingerprints;

typedef struct {
  int64_t number; // 0 when there is none
  int rule;       // for rule_at
  // A correct rewrite may be what first makes the result of an earlier, wrong one reachable. The
  // report then describes the wrong one, and this names the correct rule. Else NULL.
  const char *within;
  char before[512], after[512];
  char ranges[1024];        // a line for each whole number or bool that the rule could inspect
  NodeFingerprints matched; // the node that it rewrote, and those under it
} FiringReport;

// A value outside the range that was inferred for its node.
typedef struct {
  char op[32]; // empty when there is none
  char text[512];
} RangeViolation;

typedef enum { STAGE_IS_RIGHT, STAGE_IS_WRONG, STAGE_IS_UNKNOWN } StageVerdict;

typedef struct {
  StageVerdict verdict;
  char evidence[2048]; // lines: what is wrong, or why that is not known
  int64_t firings;
  FiringReport last;     // the firing that used up the fuel
  RangeViolation escape; // the first
} StageResult;

// Runs in a child process. With `among`, an escape counts only at one of those nodes.
void stage_run(const Repro *repro, int stage, const NodeFingerprints *among, StageResult *out);

// Whether the backend's buffers give back what is put in them, at the sizes that the program uses.
void stage_run_memory(const Repro *repro, StageResult *out);

// The source that the backend is given; empty when there is none.
const char *stage_source(const Repro *repro, Arena *arena);
