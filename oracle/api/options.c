#include "oracle/api/options.h"

#include <stdlib.h>
#include <string.h>

static bool take_profile(AssayOracle *oracle, const char *value, Error *err) {
  Profile profile;
  if (!(strchr(value, '\n') ? profile_parse(value, "the profile", &profile, err)
                            : profile_load(value, &profile, err)))
    return false;
  profile.is_formula = oracle->profile.is_formula;
  oracle->profile = profile;
  return true;
}

static bool take_resolution(AssayOracle *oracle, const char *value, Error *err) {
  return resolution_parse(value, &oracle->resolution, err);
}

static bool take_formula(AssayOracle *oracle, const char *value, Error *err) {
  return switch_parse(value, &oracle->profile.is_formula, err);
}

static bool take_partial(AssayOracle *oracle, const char *value, Error *err) {
  return switch_parse(value, &oracle->is_partial, err);
}

static bool take_constant(AssayOracle *oracle, const char *value, Error *err) {
  ValueId input = onnx_find_value(oracle->graph, &oracle->names, value, err);
  ValueList *parameters = &oracle->parameters;
  int kept = 0, count = parameters->count;
  LIST_EACH (const ValueId, parameter, *parameters)
    if (*parameter != input) parameters->items[kept++] = *parameter;
  parameters->count = kept;
  return kept < count || error_set(err, ERROR_INVALID, "'%s' is not among the inputs", value);
}

static bool take_fixed(AssayOracle *oracle, const char *value, Error *err) {
  char *end;
  long position = strtol(value, &end, 10);
  if (end == value || *end || position < 0 || position >= oracle->parameters.count)
    return error_set(err, ERROR_INVALID, "'%s' is not the position of an input", value);
  GraphBlock *main = &oracle->graph->main;
  main->nodes.items[main->values.items[oracle->parameters.items[position]].producer].is_fixed =
      true;
  return true;
}

static bool take_only(AssayOracle *oracle, const char *value, Error *err) {
  oracle->only_probe = value;
  return strcmp(value, GIVEN_INPUTS) == 0 || probe_named(value, &(ProbeId){0}) ||
         error_set(err, ERROR_INVALID, "there is no probe named '%s'", value);
}

static bool take_name(AssayOracle *oracle, const char *value, Error *err) {
  (void)err;
  oracle->style.file = value;
  return true;
}

static bool take_kernel(AssayOracle *oracle, const char *value, Error *err) {
  (void)err;
  oracle->style.kernel = value;
  return true;
}

static const struct {
  const char *name;
  bool (*take)(AssayOracle *oracle, const char *value, Error *err);
} known[] = {{"profile", take_profile},   {"resolution", take_resolution},
             {"formula", take_formula},   {"partial", take_partial},
             {"constant", take_constant}, {"fixed", take_fixed},
             {"only", take_only},         {"name", take_name},
             {"kernel", take_kernel}};

static bool take_option(AssayOracle *oracle, const char *option, Error *err) {
  char *name = arena_printf(&oracle->graph->arena, "%s", option), *equals = strchr(name, '=');
  if (!equals) return error_set(err, ERROR_INVALID, "option '%s' is not NAME=VALUE", name);
  *equals = '\0';
  for (int i = 0; i < COUNT_OF(known); i++)
    if (strcmp(name, known[i].name) == 0)
      return known[i].take(oracle, equals + 1, err) || error_prefix(err, "%s", name);
  return error_set(err, ERROR_INVALID, "there is no option '%s'", name);
}

bool oracle_take_options(AssayOracle *oracle, const char *const *options, Error *err) {
  for (; options && *options; options++)
    if (!take_option(oracle, *options, err)) return false;
  return true;
}
