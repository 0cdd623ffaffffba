// ONNX models to graphs and back. docs/onnx.md lists what each direction covers.
#pragma once

#include "engine/base/text.h"
#include "engine/graph/graph.h"

#define MAX_ONNX_BYTES ((size_t)1 << 31) // protobuf's own limit

typedef struct {
  const char *name; // ONNX's, or the graph's spelling of it; NULL for the input at this position
  Tensor contents;  // of an input
  int64_t size;     // of a dimension
} OnnxBinding;

typedef LIST(OnnxBinding) OnnxBindings;

// A model's own name for a tensor.
typedef struct {
  const char *name;
  ValueId value; // NO_VALUE when no output needs it, so that the graph does not have it
} OnnxName;

typedef LIST(OnnxName) OnnxNames;

// An input with no contents gets a seed, and a dimension with no size becomes a var.
typedef struct {
  OnnxBindings inputs, dimensions;
  const char *data_set; // a folder of input_N.pb; or NULL
  bool needs_contents;  // of every input
  OnnxNames *names;     // receives them all, in the graph's arena; or NULL
  TextList *required;   // likewise receives the names of the inputs that have no default
} OnnxOptions;

// ERROR_INVALID for a broken model, ERROR_UNSUPPORTED for one that a graph cannot say. External
// data is read from inside `folder`, and refused when that is NULL.
Graph *onnx_import(const void *bytes, size_t size, const char *folder, const OnnxOptions *options,
                   Error *err);
Graph *onnx_read(const char *path, const OnnxOptions *options, Error *err);

// The value that a user means by `name`: the model's own name, else the graph's, else another
// spelling. `names` is empty for a graph file, which may still be an imported model. NO_VALUE, with
// an error, when there is none or the spelling could mean two tensors.
ValueId onnx_find_value(const Graph *graph, const OnnxNames *names, const char *name, Error *err);

bool onnx_is_model_path(const char *path);
const char *onnx_graph_name(const char *name, Arena *arena); // "layer/0" is "layer_0"

// ONNX does not say what its extremes and orders do with a NaN, so extra nodes propagate it, unless
// `assumes_no_nan`. An input's contents become its default. ERROR_UNSUPPORTED names the op.
bool onnx_export(const Graph *graph, bool assumes_no_nan, Text *out, Error *err);
