#include "oracle/subjects/exec/description.h"

#include <math.h>
#include <string.h>

#include "oracle/reference/profile/condition.h"
#include "oracle/subjects/exec/wire.h"
#include "oracle/subjects/interface/subject.h"

enum { MOST_INPUT_SETS = 64 };

static double number_within(const json_t *object, const char *key, double least, double most) {
  return fmax(least, fmin(json_number_value(json_object_get(object, key)), most));
}

static bool is_word(const char *name) { return name && *name && !strpbrk(name, ", \n"); }

static bool read_names(const json_t *reply, const char *key, Arena *arena, TextList *out,
                       Error *err) {
  const json_t *names = json_object_get(reply, key);
  for (size_t i = 0; i < json_array_size(names); i++) {
    const char *name = json_string_value(json_array_get(names, i));
    if (!is_word(name))
      return error_set(err, ERROR_UNAVAILABLE, "name %zu of its %s is not one word", i, key);
    LIST_PUSH(arena, out, arena_printf(arena, "%s", name));
  }
  return true;
}

static bool read_layers(const json_t *reply, Arena *arena, PortInfo *info, Error *err) {
  const json_t *layers = json_object_get(reply, "layers");
  for (size_t i = 0; i < json_array_size(layers); i++) {
    const char *name = json_string_value(json_array_get(json_array_get(layers, i), 0)),
               *bypass = json_string_value(json_array_get(json_array_get(layers, i), 1));
    if (!name || (bypass && !is_word(bypass)))
      return error_set(err, ERROR_UNAVAILABLE, "layer %zu is not a name and a switch", i);
    LIST_PUSH(arena, &info->layers,
              (PortLayer){arena_printf(arena, "%s", name),
                          bypass ? arena_printf(arena, "%s", bypass) : NULL});
  }
  return true;
}

// It goes into one line of a comment.
static const char *subject_line(const json_t *reply, const char *title, Arena *arena) {
  const char *commit = wire_text(reply, "commit"), *device = wire_text(reply, "device");
  char *line = arena_printf(arena, "%s%s%.12s%s%s", title, *commit ? " at " : "", commit,
                            *device ? " on " : "", device);
  for (char *c = line; *c; c++)
    if (*c < ' ' || *c > '~') *c = '?';
  return line;
}

bool description_read(const json_t *reply, Arena *arena, PortInfo *info, Error *err) {
  if (json_object_get(reply, "error"))
    return error_set(err, ERROR_UNAVAILABLE, "%s", wire_text(reply, "error"));
  json_int_t protocol = json_integer_value(json_object_get(reply, "protocol"));
  if (protocol != PORT_PROTOCOL)
    return error_set(err, ERROR_UNAVAILABLE, "it speaks version %lld of the protocol, and Assay %d",
                     protocol, PORT_PROTOCOL);
  if (info->title) return true;
  const char *title =
      arena_printf(arena, "%s %s", wire_text(reply, "name"), wire_text(reply, "version"));
  bool has_fuel = json_is_true(json_object_get(reply, "fuel"));
  *info = (PortInfo){title,
                     subject_line(reply, title, arena),
                     arena_printf(arena, "%s", wire_text(reply, "location")),
                     profile_strict(),
                     .has_fuel = has_fuel || strcmp(wire_text(reply, "fuel"), "blame") == 0,
                     .is_right_with_any_fuel = has_fuel,
                     .takes_onnx = strcmp(wire_text(reply, "takes"), "onnx") == 0,
                     .takes_own_models = json_is_true(json_object_get(reply, "own_models")),
                     .gives_feedback = json_is_true(json_object_get(reply, "feedback")),
                     .batch = (int)number_within(reply, "batch", 0, MAX_PORT_BATCH),
                     .input_sets = (int)number_within(reply, "input_sets", 1, MOST_INPUT_SETS),
                     .compile_seconds = number_within(reply, "compile_seconds", 0, 1e6)};
  if (!read_names(reply, "switches", arena, &info->switches, err) ||
      !read_names(reply, "modes", arena, &info->modes, err) ||
      !read_names(reply, "passes", arena, &info->passes, err) ||
      !read_layers(reply, arena, info, err) ||
      !profile_of_port(wire_text(reply, "profile"), &info->profile, err))
    return false;
  info->assumes_no_nan = info->profile.unspecified[GRAPH_MAX][DT_F32] & CONDITION_NAN;
  info->takes_layouts = !(info->profile.missing_forms & OP_FORM_LAYOUTS);
  return true;
}

TextList description_switches(const PortInfo *info, Arena *arena) {
  TextList all = {0};
  const TextList *lists[] = {&info->switches, &info->modes, &info->passes};
  for (int i = 0; i < COUNT_OF(lists); i++)
    LIST_EACH (const char *const, name, *lists[i]) text_list_add_once(arena, &all, *name);
  LIST_EACH (const PortLayer, layer, info->layers)
    if (layer->bypass) text_list_add_once(arena, &all, layer->bypass);
  return all;
}
