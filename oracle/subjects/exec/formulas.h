// The formulas of a statement's symbolic sizes, for a port whose subject has such sizes.
#pragma once

#include <jansson.h>

#include "oracle/variants/plain.h"

// Adds the keys "var" and "formulas" of docs/writing-a-port.md, where they apply.
void formulas_add(json_t *statement, const PlainGraph *plain, const GraphNode *node);
