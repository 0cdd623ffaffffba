// The IR verifier: a table of named conditions that each node has to meet.
#pragma once

#include "engine/uop/walk.h"

// The first condition that the node breaks, or NULL.
const char *spec_violation(const UOp *node);

// Checks that `root` is a whole program of the given FORM_*. A node that has passed before is
// not checked again.
bool spec_check(Pool *pool, const UOp *root, unsigned form, Error *err);

// Checks what only arithmetic can tell: that each node's sizes add up with those of its sources,
// and that its value range is not empty and fits its dtype.
bool spec_check_inference(Pool *pool, const UOp *root, Error *err);

// Sets ERROR_MALFORMED, with the node as text.
bool spec_error(Pool *pool, const UOp *node, const char *condition, Error *err);
