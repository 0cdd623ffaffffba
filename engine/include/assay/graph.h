// Building a graph, from text or op by op. Ops, arguments and shapes are spelt as in graph files.
//
// A graph keeps its first failure, and every later call on it fails in the same way, so it is
// enough to check assay_compile. Dtypes and shapes are judged there too.
#pragma once

#include "assay/base.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct AssayGraph AssayGraph;
typedef struct AssayValue AssayValue; // lives as long as its graph

AssayGraph *assay_graph_new(void);
AssayGraph *assay_graph_parse(const char *text);
AssayGraph *assay_graph_read(const char *path);
void assay_graph_free(AssayGraph *graph); // takes NULL too

// The graph as a graph file. The text lasts as long as the graph.
const char *assay_graph_text(AssayGraph *graph);

// `shape` is as in "[n, 4]". This also gives a type to a name that parsed text left free.
AssayValue *assay_input(AssayGraph *graph, const char *name, AssayDType dtype, const char *shape);
AssayValue *assay_var(AssayGraph *graph, const char *name, int64_t min, int64_t max, int64_t value);

// Literals, which take the dtype of the operand beside them.
AssayValue *assay_bool(AssayGraph *graph, int value);
AssayValue *assay_int(AssayGraph *graph, int64_t value);
AssayValue *assay_uint(AssayGraph *graph, uint64_t value);
AssayValue *assay_float(AssayGraph *graph, double value);

// Any op but `call`. `arguments` is what follows the operands, as in "axes=[1], keepdims=true"; or
// NULL. Returns the first result.
AssayValue *assay_op(AssayGraph *graph, const char *op, AssayValue *const *operands, int count,
                     const char *arguments);
AssayValue *assay_unary(AssayGraph *graph, const char *op, AssayValue *x, const char *arguments);
AssayValue *assay_binary(AssayGraph *graph, const char *op, AssayValue *a, AssayValue *b);
// Another result of the op that gave `value`, counting from 0.
AssayValue *assay_result(AssayGraph *graph, AssayValue *value, int position);

// Names a value, for shapes and programs to refer to, and returns it.
AssayValue *assay_name(AssayGraph *graph, AssayValue *value, const char *name);
AssayValue *assay_find(AssayGraph *graph, const char *name);
// With no output marked, every value that nothing consumes is one.
AssayStatus assay_output(AssayGraph *graph, AssayValue *value);

// What is built between these two is the function's body. assay_find gives its parameters.
AssayStatus assay_function(AssayGraph *graph, const char *name, const char *const *parameters,
                           int count);
AssayStatus assay_return(AssayGraph *graph, AssayValue *const *results, int count);

// `list` has a place for each parameter and each result. The results are written, in order, to the
// strictly ascending `output_positions`, or to the last places when that is NULL; the other places
// hold the operands. `arguments` is as in "precompile=true", or NULL.
AssayStatus assay_call(AssayGraph *graph, const char *function, AssayValue **list, int count,
                       const int *output_positions, int output_count, const char *arguments);

#ifdef __cplusplus
}
#endif
