// Judges tensors that were computed anywhere else against a graph's enclosures.
#pragma once

#include "oracle/verdict/outcome.h"
#include "oracle/verdict/witness.h"

// One value of the graph, as it was given.
typedef struct {
  ValueId value;
  const char *name, *source; // for messages
  Tensor got;

  int64_t elements, outside;
  Resolution resolution;
  bool has_failed;
  Failure failure;
} Answer;

typedef struct {
  const Graph *graph;
  const Profile *profile;
  double resolution;    // the coarsest that passes
  bool is_partial;      // outputs are meant to be missing
  LIST(Answer) answers; // each of another value
  Witness *witness;     // or NULL

  ValueList unjudged; // outputs
  ValueId first_wrong;
  Outcome outcome; // its `failure` is unused, since each answer has its own
} Judgement;

// False when the value has an answer already.
bool judgement_add(Judgement *judgement, const Answer *answer, Arena *arena, Error *err);
// False when the graph is invalid or too much work.
bool judgement_run(Judgement *judgement, Arena *arena, Error *err);
