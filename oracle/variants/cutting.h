// Ways to cut a graph into pieces, by making some of its intermediates outputs too. An output has
// to be stored, which can switch off the very fusion that is wrong, so no value is cut by all.
#pragma once

#include "oracle/reference/interface/reference.h"

#define CUTTINGS(X) /* name, the values that it cuts at */ \
  X(EVERY_OP, "every value")                               \
  X(ODD_DEPTHS, "every second value, from the first")      \
  X(EVEN_DEPTHS, "every second value, from the second")    \
  X(LAYERS, "the operands of matmuls, convolutions and attention")

typedef enum {
#define X(name, ...) CUTTING_##name,
  CUTTINGS(X)
#undef X
      CUTTING_KINDS
} CuttingKind;

const char *cutting_description(CuttingKind kind);

// By ValueId, the cuts and the graph's own outputs. Movement is never cut.
bool *cutting_make(CuttingKind kind, const Graph *graph, const Reference *reference, Arena *arena);
// Also cuts at every value, movement included, inside the piece that ends in `value`, and gives
// those, the latest first.
ValueList cutting_split_piece(bool *cuts, ValueId value, const Graph *graph,
                              const Reference *reference, Arena *arena);
// The graph with the cuts as its outputs, in rising order. It borrows from the graph.
Graph cutting_apply(const Graph *graph, const bool *cuts, Arena *arena);
