// The choices that a failure may depend on, as text: flags on a command line, and `option` lines in
// the comment that opens a finding.
#pragma once

#include "oracle/checks/check.h"
#include "oracle/subjects/registry/registry.h"

#define SETTINGS(X) /* name, spelling, argument, help */                                    \
  X(BACKEND, "backend", "A,B", "Where to run: ref, interp, cpu-quick, cpu, cuda-emu...")    \
  X(PROFILE, "profile", "FILE", "Judge under this profile: a file, strict or fast")         \
  X(RESOLUTION, "resolution", "SHARE", "A pass needs an error this large to show (10%)")    \
  X(PROBES, "probes", "on|off", "Also run on inputs that are derived from the graph's ops") \
  COMPILE_OPTIONS(X)

typedef enum {
#define X(name, ...) SETTING_##name,
  SETTINGS(X)
#undef X
      SETTING_COUNT
} Setting;

typedef struct {
  const char *name, *argument, *help;
} SettingInfo;

extern const SettingInfo setting_info[SETTING_COUNT];

// The strings belong to whoever set them.
typedef struct {
  const char *backends, *profile;
  CompileOptions compile;
  double resolution;
  bool probes;
  bool given[SETTING_COUNT];
} Settings;

Settings settings_default(void);
bool settings_set(Settings *settings, Setting setting, const char *text, Error *err);

const char *setting_text(const Settings *settings, Setting setting, Arena *arena);
// The given settings as flags, each after a space and quoted for a shell.
const char *settings_flags(const Settings *settings, Arena *arena);

// Loads the profile, and makes options that leave out the costly checks.
bool settings_check_options(const Settings *settings, Arena *arena, CheckOptions *options,
                            Error *err);
// The same, and finds the subjects.
bool settings_resolve(const Settings *settings, Arena *arena, SubjectList *subjects,
                      CheckOptions *options, Error *err);

// The settings under which `failure` shows again.
Settings settings_to_repeat(const Settings *settings, const Failure *failure);
