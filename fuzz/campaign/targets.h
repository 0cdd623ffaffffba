// What a campaign has to know of each target. The targets themselves are programs of their own,
// from fuzz/targets.
#pragma once

#include "engine/base/error.h"

typedef struct {
  const char *name;
  bool takes_graphs;       // its inputs are graph text, mutated by structure
  int nearly_valid_one_in; // of its mutants
  const char *options;     // `option` lines, which hold unless a flag says otherwise
} TargetInfo;

const TargetInfo *target_at(int position); // NULL past the last
const TargetInfo *target_find(const char *name, Error *err);
