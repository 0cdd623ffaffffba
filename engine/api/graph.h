// A graph that is being built.
#pragma once

#include "assay/graph.h"
#include "engine/api/base.h"
#include "engine/graph/parser.h"

struct AssayGraph {
  Graph *graph;     // its arena holds the values too
  const char *path; // of the file that it was read from, or NULL
  Parser parser;    // knows the names, and which block is open
  Error failure;    // the first
};

struct AssayValue {
  const GraphBlock *block; // for a literal, the main program
  Operand operand;
};

// One step of building, unless the graph has failed. A failure of the step stays with the graph.
AssayStatus builder_step(AssayGraph *graph, ApiWork *work, void *context);

// The rest are for use inside a step.

NameTable *builder_names(AssayGraph *graph); // of the open block
// Checks that `name` is one that graph text could hold, and is not in `taken`.
bool builder_check_name(AssayGraph *graph, const char *name, const NameTable *taken, Error *err);
AssayValue *builder_value(AssayGraph *graph, ValueId value); // of the open block
bool builder_operand(const AssayGraph *graph, const AssayValue *value, Operand *out, Error *err);
// The same, for a value that may not be a literal.
bool builder_value_id(const AssayGraph *graph, const AssayValue *value, ValueId *out, Error *err);

// Gives `node` its operands and arguments, and appends it. `name` is for its first result, or NULL.
AssayValue *builder_append(AssayGraph *graph, GraphNode *node, AssayValue *const *operands,
                           int count, const char *arguments, const char *name, Error *err);
// Appends an input, or for GRAPH_CONST a tensor of zeros.
AssayValue *builder_declare(AssayGraph *graph, GraphOp op, const char *name, AssayDType dtype,
                            const char *shape, Error *err);
AssayValue *builder_var(AssayGraph *graph, const char *name, int64_t min, int64_t max,
                        int64_t value, Error *err);
// Checks that the graph is whole, and infers its outputs when none is marked.
bool builder_finish(AssayGraph *graph, Error *err);
