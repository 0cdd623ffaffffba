// What a port says of itself, in its reply to `describe`.
#pragma once

#include <jansson.h>

#include "engine/base/text.h"
#include "oracle/reference/profile/profile.h"

// A part of the subject, and the switch that leaves out both it and the layers before it.
typedef struct {
  const char *name;
  const char *bypass; // NULL for the last, which is what remains
} PortLayer;

typedef struct {
  const char *title;    // its name and version
  const char *subject;  // that, with its commit and its device
  const char *location; // of the subject's files; or empty
  Profile profile;
  // --disable-rule takes all of these. A switch turns a pass off, and a mode is another way of
  // using the subject. Campaigns draw both. Only blame turns off the `passes` and the layers, which
  // the subject may not be able to do without.
  TextList switches, modes, passes;
  LIST(PortLayer) layers;
  bool has_fuel;
  bool is_right_with_any_fuel; // so a campaign may draw it
  bool takes_onnx, takes_layouts;
  bool takes_own_models;  // see own_model.h
  bool gives_feedback;    // its features are worth steering a campaign by
  bool assumes_no_nan;    // in extremes and orders, so that its models need no nodes for one
  int batch;              // how many graphs it compiles at once; 0 if it keeps no programs
  int input_sets;         // that a campaign runs each graph on
  double compile_seconds; // that a graph adds to the time limit
} PortInfo;

// ERROR_UNAVAILABLE for an error or another protocol. An `info` that has a title stays as it is.
bool description_read(const json_t *reply, Arena *arena, PortInfo *info, Error *err);
TextList description_switches(const PortInfo *info, Arena *arena); // all that --disable-rule takes
