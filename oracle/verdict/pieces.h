// Judges a graph piece by piece, each piece from the values that a subject showed for the ones
// before it. End to end, the enclosures of a deep graph grow until they decide nothing.
//
// A value that was shown need not be the one that was used, because fusion recomputes. So a result
// is wrong only if it is also outside what recomputed operands could give. The one assumption is
// that a subject which shows a long sum does not compute it a second time in another order.
#pragma once

#include "oracle/verdict/resolution.h"

typedef struct {
  const Profile *profile;
  ResolutionRule rule;     // its reference has restarted from all that is shown
  const Tensor **shown;    // by ValueId, so far
  Resolution *resolutions; // by ValueId, of the pieces so far
  Reference *recomputing;  // for the last piece that needed one
} Pieces;

typedef struct {
  const Enclosed *as_shown; // from the operands as they were shown
  const Enclosed *binding;  // the same, or wider where recomputing has to be allowed for
  bool is_disputed;         // the result is outside the first, and inside the second
} PieceBounds;

// The rule's own reference is not used.
bool pieces_start(Pieces *pieces, const ResolutionRule *rule, const Profile *profile, Arena *arena,
                  Error *err);
void release_scoped_Pieces(Pieces *pieces);

// Call these in rising order of ValueId. `got` has the value's type and must outlive the pieces.
// The bounds last until the next call.
bool pieces_enclose(Pieces *pieces, ValueId value, const Tensor *got, PieceBounds *out, Error *err);
void pieces_restart(Pieces *pieces, ValueId value, const Tensor *got);
