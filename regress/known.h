// Expected failures: bugs that are known and not yet fixed, each with a case. See docs/known.md.
#pragma once

#include "oracle/subjects/hazards.h"
#include "regress/suspect.h"

typedef struct {
  const char *name, *path;
  const char *backend; // that the case names; or NULL
} Known;

// A zeroed one is empty. A pattern's owner is its case's place in the list.
typedef struct {
  LIST(Known) cases;
  Hazards hazards;
} KnownList;

// `names` are folders of cases, or the names of lists that come with Assay, separated by commas.
bool known_load(const char *names, Arena *arena, KnownList *list, Error *err);

// The case whose pattern the graph contains, or NULL.
const Known *known_match(const KnownList *list, const Graph *graph);

// Checks the case with the settings that it stores, apart from those that are given.
void known_replay(const Known *known, const Settings *settings, double timeout, Outcome *out);
