// Finds inputs that give an operand the contents that a probe wants it to have. A route leads back
// from the operand through movement, casts, and sums and products whose other operand can be made
// neutral.
#pragma once

#include "oracle/reference/interface/reference.h"

// By ValueId, the contents of the inputs. One with NULL data keeps its own.
typedef Tensor *InputSet;

// The numbers that can travel a route.
typedef struct {
  int precision;   // in bits; 0 when the route leads to no input
  int least, most; // the exponents of the least and the greatest normal power of two
  bool is_integer;
} Grid;

Grid grid_of(DType dtype);
bool grid_holds(Grid grid, double value);
// The nearest exponent to this one that the grid has.
static inline int grid_clamp(Grid grid, int exponent) {
  return exponent < grid.least ? grid.least : exponent > grid.most ? grid.most : exponent;
}

// What is known of a graph with no calls, for as long as sets are made for it.
typedef struct {
  const Graph *graph;
  Reference *reference;
  Arena *arena;
  Grid *grids;             // by ValueId
  const int64_t **sources; // by ValueId, once it is needed: where a movement finds each element
  IntList *consumers;
} Routes;

Routes routes_new(const Graph *graph, Reference *reference, Arena *arena);

// Whether the value is only there to be differentiated, so that no kernel computes it.
bool routes_is_loss(const Routes *routes, ValueId value);

// One set in the making. The first demand for an element holds.
typedef struct {
  Routes *routes;
  Arena *arena;
  double **wanted; // by the ValueId of an input; NaN for an element that is still free
  // In place of 0 and 1, the other operands on a route get small integers, so that they count too.
  bool varies_others;
  bool is_unmet; // some operand will not get exactly what was demanded
} Demands;

Demands demands_new(Routes *routes, Arena *arena);
// `wanted` has every element of `value`, with NaN where any will do.
void demand(Demands *demands, ValueId value, const double *wanted);
void demand_all(Demands *demands, ValueId value, double number);

// Makes the biases and scales after `value` neutral. Gives the output that then holds the same
// elements, or NO_VALUE; and in `narrowest`, the dtype with the fewest bits on the way.
ValueId demand_passage(Demands *demands, ValueId value, DType *narrowest);
// That output's elements, in the order that they have in `value`.
Tensor passage_undo(Routes *routes, ValueId value, const Tensor *output, Arena *arena);

// NULL when nothing was demanded.
InputSet demands_inputs(const Demands *demands);
