// What the files of the exporter share.
#pragma once

#include <generated/onnx.pb-c.h>

#include "oracle/onnx/common/onnx.h"
#include "oracle/variants/plain.h"

// A value of the model, or a list of integers that an operator takes as an input.
typedef struct {
  char *name;
  DType dtype;
} OnnxValue;

typedef struct {
  PlainGraph plain;
  bool assumes_no_nan;
  Arena arena;
  LIST(Onnx__NodeProto *) nodes;
  LIST(Onnx__TensorProto *) initialisers;
  OnnxValue *wires; // by ValueId
  int opset;        // the oldest that has all that is used so far
  int made;         // numbers the names of the rest

  const GraphNode *node; // the current one
  TensorType result;
  const char *refusal; // why ONNX cannot say it
} Exporter;

// nodes.c
void need_opset(Exporter *ex, int opset);
// Few operators take a storage dtype, so its values travel in a wider one that holds them all.
DType carrier_of(DType dtype);
OnnxValue add_node(Exporter *ex, const char *type, DType dtype, const OnnxValue *inputs, int count);
#define WIRES(...) (OnnxValue[]){__VA_ARGS__}, COUNT_OF(((OnnxValue[]){__VA_ARGS__}))
#define TYPED(dtype, type, ...) add_node(ex, type, dtype, WIRES(__VA_ARGS__))
OnnxValue add_alike(Exporter *ex, const char *type, const OnnxValue *inputs,
                    int count); // in the last one's dtype
#define NODE(type, ...) add_alike(ex, type, WIRES(__VA_ARGS__))
// These add to the last node, and pass `made` through.
OnnxValue with_int(Exporter *ex, OnnxValue made, const char *name, int64_t value);
OnnxValue with_ints(Exporter *ex, OnnxValue made, const char *name, const int64_t *values,
                    int count);
OnnxValue with_float(Exporter *ex, OnnxValue made, const char *name, double value);
OnnxValue with_text(Exporter *ex, OnnxValue made, const char *name, const char *text);
OnnxValue second_output(Exporter *ex, DType dtype);
OnnxValue add_tensor(Exporter *ex, const Tensor *tensor);         // which must outlive the exporter
OnnxValue add_scalar(Exporter *ex, DType dtype, Literal literal); // in its carrier
OnnxValue add_number(Exporter *ex, DType dtype, long double value);
OnnxValue add_list(Exporter *ex, const int64_t *items, int count);
#define LIST_OF(...) add_list(ex, (int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})))
OnnxValue add_ramp(Exporter *ex, int64_t length);
OnnxValue add_comparison(Exporter *ex, const char *type, OnnxValue x, long double value);
OnnxValue add_expand(Exporter *ex, OnnxValue x, const TensorType *shape);
OnnxValue add_reshape(Exporter *ex, OnnxValue x, const int64_t *shape, int rank);
OnnxValue add_full(Exporter *ex, OnnxValue scalar);   // in the result's shape
OnnxValue operand(Exporter *ex, int position);        // in its carrier
OnnxValue stored_operand(Exporter *ex, int position); // in its own dtype
TensorType operand_type(const Exporter *ex, int position);

// casts.c
OnnxValue add_cast(Exporter *ex, OnnxValue x, DType dtype);

// elementwise.c: `y`, or else the NaN among the inputs that it is the extreme of.
OnnxValue keep_nans(Exporter *ex, OnnxValue y, const OnnxValue *inputs, int count);

// Each gives the first result of the current statement, which is then cast to its dtype.
OnnxValue export_conversion(Exporter *ex);
OnnxValue export_quantisation(Exporter *ex);
OnnxValue export_layer(Exporter *ex);
OnnxValue export_elementwise(Exporter *ex);
OnnxValue export_movement(Exporter *ex);
OnnxValue export_reduction(Exporter *ex);
