// From a graph to tensor UOps. This is where the engine types a graph and decides if it is valid.
#pragma once

#include "engine/graph/graph.h"
#include "engine/uop/uop.h"

// What must hold of the vars at each binding. With a SHAPE as `amount`, it bounds the elements.
typedef struct {
  const UOp *amount, *bound;
  SourcePos pos;
  const char *cause;
  bool spares_empty; // a shape with an empty axis amounts to 0
} Requirement;

// A var's slot is its ValueId in the main program, and a position in a function.
typedef struct {
  const UOp *main;    // a SINK
  UOpList functions;  // SINKs; each calls earlier ones only, and no two are alike
  int value_count;    // of the graph's main program
  const UOp **typed;  // by ValueId: a node of that dtype and shape
  DType *dtypes;      // by ValueId; a node has u8 in place of a storage dtype
  const UOp **values; // by ValueId: the node that the users of the value read, or NULL
  LIST(Requirement) requirements;
} TensorProgram;

bool lower_graph(Pool *pool, const Graph *graph, TensorProgram *out, Error *err);

// Splits what follows from each `shard` among its devices, and leaves no SHARD behind.
void lower_shards(Pool *pool, TensorProgram *program);

bool requirement_check(const Requirement *requirement, const int64_t *vars, Error *err);
