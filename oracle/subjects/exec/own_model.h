// The ONNX model that the user gave. A port may run that file in place of our export of its graph,
// since a runtime's fault often lies in an operator that the export would spell otherwise.
#pragma once

#include "oracle/onnx/common/onnx.h"
#include "oracle/subjects/exec/channel.h"

// Remembers that `graph` was just imported from `path` with these options, which received `names`
// and `required`. A process remembers only the latest model.
bool own_model_remember(const char *path, const Graph *graph, const OnnxOptions *options,
                        Error *err);

// Whether it is that graph with the same inputs. Its outputs and the values of its vars may differ.
bool own_model_matches(const Graph *graph);
// Whether the model has a tensor for this value of such a graph.
bool own_model_names(ValueId value);

// Adds "own_model" to the header, and the model's bytes to `model`, followed by the outputs that it
// lacks. False, with nothing added, when an output of the matching graph has no tensor.
bool own_model_add(const Graph *graph, json_t *header, Text *model);
