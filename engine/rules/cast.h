#pragma once

#include "engine/uop/uop.h"

// Whether a CAST gives its operand's very value, for all that the operand can be.
bool cast_keeps_value(const UOp *cast);
