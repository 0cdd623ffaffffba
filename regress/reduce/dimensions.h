// A dimension is a set of stated sizes that have to stay equal, such as the K of both operands of a
// matmul. The reference's typing shows which they are, so no op needs a rule here.
#pragma once

#include "regress/reduce/moves.h"
#include "regress/reduce/threshold.h"

// Shorter axes are left to the other moves, and a threshold among them would say little.
enum { LONGEST_SHORT_AXIS = 32 };

typedef enum { STATED_IN_SHAPE, STATED_AS_PADDING, STATED_AS_VAR, STATED_AS_GROUPS } StatedAs;

typedef struct {
  int node;
  StatedAs as;
  int entry; // of the shape, or of the widths
} StatedSize;

typedef LIST(StatedSize) StatedSizes;

typedef struct {
  int64_t size;
  StatedSizes stated; // the first is the earliest in the graph
  unsigned *axes;     // by ValueId: a bit for each axis whose size follows
} Dimension;

typedef LIST(Dimension) Dimensions;

// Those that are longer than LONGEST_SHORT_AXIS, in the order of the graph. They stay good when a
// resized draft replaces it, so there are none while finishing a draft would drop a statement.
Dimensions dimensions_find(const Editor *editor, Arena *arena);
// A draft in which the dimension has a smaller size, and indices along it stay in range.
Graph *dimension_resize(const Editor *editor, const Dimension *dimension, int64_t size);

// A threshold at the dimension's present size, with nothing filled in for the size below.
Threshold dimension_describe(const Editor *editor, const Dimension *dimension, Arena *arena);

// A negative axis counts from the end. False for a literal, and for an axis that the value lacks.
bool dimension_has_axis(const Editor *editor, const Dimension *dimension, ValueId value,
                        int64_t axis);
