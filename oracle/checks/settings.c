#include "oracle/checks/settings.h"

#include <string.h>

#include "engine/os/shell.h"

const SettingInfo setting_info[SETTING_COUNT] = {SETTINGS(WHOLE_ROW)};

Settings settings_default(void) {
  return (Settings){.backends = "cpu-quick",
                    .compile = compile_options_default(),
                    .resolution = DEFAULT_RESOLUTION};
}

bool settings_set(Settings *settings, Setting setting, const char *text, Error *err) {
  settings->given[setting] = true;
  // A setting takes one line of a finding.
  if (strpbrk(text, "\r\n")) return error_set(err, ERROR_INVALID, "the value has a line break");
  if (setting == SETTING_RESOLUTION) return resolution_parse(text, &settings->resolution, err);
  if (setting == SETTING_PROBES) return switch_parse(text, &settings->probes, err);
  if (setting != SETTING_BACKEND && setting != SETTING_PROFILE)
    return compile_option_set(&settings->compile, setting_info[setting].name, text, err);
  *(setting == SETTING_BACKEND ? &settings->backends : &settings->profile) = text;
  return true;
}

const char *setting_text(const Settings *settings, Setting setting, Arena *arena) {
  if (setting == SETTING_BACKEND) return settings->backends;
  if (setting == SETTING_PROFILE) return settings->profile;
  if (setting == SETTING_RESOLUTION) return arena_printf(arena, "%.15g", settings->resolution);
  if (setting == SETTING_PROBES) return settings->probes ? "on" : "off";
  return compile_option_text(&settings->compile, setting_info[setting].name, arena);
}

const char *settings_flags(const Settings *settings, Arena *arena) {
  const char *text = "";
  for (Setting setting = 0; setting < SETTING_COUNT; setting++)
    if (settings->given[setting])
      text = arena_printf(arena, "%s --%s %s", text, setting_info[setting].name,
                          shell_quote(setting_text(settings, setting, arena), arena));
  return text;
}

bool settings_check_options(const Settings *settings, Arena *arena, CheckOptions *options,
                            Error *err) {
  *options = (CheckOptions){
      .compile = settings->compile, .resolution = settings->resolution, .probes = settings->probes};
  if (settings->profile) {
    Profile *profile = ARENA_NEW(arena, Profile, 1);
    if (!profile_load(settings->profile, profile, err)) return false;
    if (settings->compile.tensor_cores && !(profile->freedoms & FREEDOM_TENSOR_CORES))
      return error_set(err, ERROR_INVALID,
                       "--tensor-cores is on, but the profile '%s' lacks the freedom tensor-cores",
                       settings->profile);
    options->profile = profile;
  }
  return true;
}

bool settings_resolve(const Settings *settings, Arena *arena, SubjectList *subjects,
                      CheckOptions *options, Error *err) {
  return settings_check_options(settings, arena, options, err) &&
         subjects_find(settings->backends, arena, subjects, err);
}

Settings settings_to_repeat(const Settings *settings, const Failure *failure) {
  Settings repeat = *settings;
  // The oracle's own failures show under the profile of the subjects that were running.
  if (strcmp(failure->backend, "ref") != 0) repeat.backends = failure->backend;
  repeat.given[SETTING_BACKEND] = true;
  if (failure->opt_list[0]) {
    repeat.compile.opt = OPT_LIST;
    repeat.compile.opt_list = failure->opt_list;
    repeat.given[SETTING_OPT_SEED] = false;
  }
  return repeat;
}
