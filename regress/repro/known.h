// Expected failures: bugs that are known and not yet fixed, each with a case. See docs/known.md.
#pragma once

#include "oracle/patterns/avoid.h"
#include "regress/repro/repro.h"

typedef struct {
  const char *name, *path;
} Known;

// A zeroed one is empty. A pattern's owner is its case's place in the list.
typedef struct {
  LIST(Known) cases;
  AvoidPatterns patterns;
} KnownList;

// `names` are folders of cases, or the names of lists that come with Assay, separated by commas.
bool known_load(const char *names, Arena *arena, KnownList *list, Error *err);
// The first case whose pattern the graph holds, in a function or not; or NULL.
const Known *known_match(const KnownList *list, const Graph *graph);
