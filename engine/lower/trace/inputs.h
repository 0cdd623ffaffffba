// The engine's own reading of what a graph states: literals, vars and the contents of inputs.
#pragma once

#include "engine/lower/trace/lower.h"

// False when the dtype has no such value.
bool literal_convert(const Literal *literal, DType dtype, Scalar *out);

// A VarNamer over a Graph.
const char *graph_var_name(const void *graph, int64_t slot);

// Checks the vars, indexed by ValueId, against their bounds and the program's requirements.
bool vars_check(const Graph *graph, const TensorProgram *program, const int64_t *vars, Error *err);

TensorType tensor_type_at(const TensorProgram *program, ValueId value, const int64_t *vars);

// Checks that the `expect` lines have the types of their values.
bool expects_check(const Graph *graph, const TensorProgram *program, const int64_t *vars,
                   Error *err);

// The contents that an input's statement gives it.
bool input_contents(const GraphNode *input, const TensorType *type, Arena *arena, Tensor *out,
                    Error *err);
bool input_range_is_valid(const GraphNode *input);
