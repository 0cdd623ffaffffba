// A pack takes cases to a machine that Assay cannot reach. It has a folder for each: case.graph,
// inputs/NAME.npy, and outputs/ for that machine to fill.
#pragma once

#include "fuzz/records/documents.h"
#include "oracle/reference/interface/reference.h"
#include "oracle/subjects/interface/subject.h"

typedef struct {
  int cases;
  int stale; // outputs that came back for an earlier pack, and count only once they are rewritten
} PackCounts;

typedef struct {
  OutputFolder *output;
  json_t *record;
  PackCounts counts;
} Pack;

// Call pack_close whether or not this succeeds.
bool pack_open(Pack *pack, const char *folder, const Profile *profile, Arena *arena, Error *err);
// Gives the case's entry in the list, to which the caller may add; or NULL.
json_t *pack_add(Pack *pack, const char *name, const Graph *graph, Reference *reference,
                 const char *text, Error *err);
// Writes the list of cases, if the pack is whole.
bool pack_close(Pack *pack, bool is_whole, Error *err);

// The list of a pack, and the profile that it was written for; or NULL.
json_t *pack_read(const char *folder, Profile *profile, Error *err);

typedef struct {
  const char *folder, *path; // the second is that of its graph
  const json_t *stale;
  Graph *graph;
} ReturnedCase;

bool returned_case_open(const char *root, const json_t *entry, Arena *arena, ReturnedCase *out,
                        Error *err);
void release_scoped_ReturnedCase(ReturnedCase *returned);
// The returned files as a subject, so that they are judged as any port is.
Subject returned_case_subject(const ReturnedCase *returned, const char *name);
