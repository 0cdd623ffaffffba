// What a graph means: its validity, its types, and an enclosure of every legal result. Nothing here
// shares arithmetic or shape logic with the engine.
#pragma once

#include "oracle/reference/enclosure/enclosed.h"
#include "oracle/reference/profile/profile.h"
#include "oracle/reference/typing/extent.h"

typedef struct Reference Reference;

// The graph must outlive the reference, and the profile is copied. NULL when out of memory.
// ValueIds below are the main program's.
Reference *reference_new(const Graph *graph, const Profile *profile);
void reference_free(Reference *reference);
static inline void release_scoped_Reference(Reference **reference) { reference_free(*reference); }

// From now on an input needs no contents, and no value may be asked for.
void reference_use_only_for_types(Reference *reference);

// Types the nodes that it has not seen yet, at the graph's own bindings, and checks the outputs and
// the `expect` lines against the limits and types. ERROR_INVALID, with its place, leaves the
// reference as it was before the bad node. Values are computed only when asked for.
bool reference_advance(Reference *reference, Error *err);
// Forgets the last node that it accepted, so that a generator can try another.
void reference_retract(Reference *reference);

TensorType reference_type(const Reference *reference, ValueId value);
// Whether the size of `axis` is symbolic.
bool reference_axis_is_symbolic(const Reference *reference, ValueId value, int axis);
// The size of `axis`, and that which a value stands for, as polynomials in the vars.
Extent reference_axis_size(const Reference *reference, ValueId value, int axis);
Extent reference_size(const Reference *reference, ValueId size);
// Whether that size is the value `size`, at every binding.
bool reference_axis_has_size(const Reference *reference, ValueId value, int axis, ValueId size);

// Lowers the limit on the work that one value may take, counted roughly in operations on elements.
// 0 restores the usual limit.
void reference_limit_work(Reference *reference, int64_t steps);

// These fail with ERROR_UNSUPPORTED when the value is too large to compute, or ERROR_NO_MEMORY.
// What they return lives as long as the reference.
const Enclosed *reference_enclose(Reference *reference, ValueId value, Error *err);
// The `ref` backend: each op's exact result rounded once, and 0 where unspecified.
const Tensor *reference_evaluate(Reference *reference, ValueId value, Error *err);

// For each element, whether it is unspecified even when every op gives its exact result rounded
// once. Then the graph and its inputs are the cause, and not a profile or a wide bound.
const bool *reference_unspecified(Reference *reference, ValueId value, Error *err);

// Upper bounds on what it takes to compute the outputs, the assigns and the `expect` lines.
typedef struct {
  double steps;    // operations on elements
  double products; // multiply-adds in matmuls and convolutions
  double bytes;    // that the enclosures take
} ReferenceCost;

ReferenceCost reference_cost(const Reference *reference, Arena *scratch);

// The first use of an op that the profile lacks, as in "conv2d on i32"; or NULL.
const char *reference_lack(const Reference *reference);
// Whether some integer division so far may end the process, where the profile says that one can.
bool reference_may_trap(Reference *reference);
// Whether the profile's conventions may leave an element of the last statement unspecified.
bool reference_last_meets_convention(Reference *reference);

// The value that an input's buffer holds after the run: its last assign, or the input itself.
ValueId reference_final_version(const Reference *reference, ValueId input);

// An `expect` line's entries in the dtype and shape of its value. NULL when out of memory.
const Tensor *reference_expected(Reference *reference, const GraphExpect *expect);

// Takes `loaded` as the exact contents of `value` for all that is enclosed from now on. Call it in
// rising order of ValueId, after judging `value` itself; enclosures of later values are recomputed.
// `loaded` must outlive the reference.
void reference_restart(Reference *reference, ValueId value, const Tensor *loaded);
// The same for a value that was shown, but may not have been loaded: a product that feeds an add
// may still have skipped its rounding there.
void reference_restart_unless_fused(Reference *reference, ValueId value, const Tensor *shown);
// The same, where the profile may also have let the value's own rounding be skipped.
void reference_restart_unless_wider(Reference *reference, ValueId value, const Tensor *shown);
