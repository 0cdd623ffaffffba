#include "fuzz/guided/support/client.h"

#include <string.h>

bool client_succeeds(Attempt *attempt, AssayStatus status) {
  static const ErrorKind kinds[] = {
      [ASSAY_INVALID] = ERROR_INVALID,         [ASSAY_UNSUPPORTED] = ERROR_UNSUPPORTED,
      [ASSAY_UNAVAILABLE] = ERROR_UNAVAILABLE, [ASSAY_NO_MEMORY] = ERROR_NO_MEMORY,
      [ASSAY_MALFORMED] = ERROR_MALFORMED,     [ASSAY_STRAY_ACCESS] = ERROR_STRAY_ACCESS,
  };
  if (status == ASSAY_OK) return true;
  Error err;
  error_set(&err, kinds[status], "%s", assay_error_message());
  attempt_error(attempt, &err);
  return false;
}

bool client_gets(Attempt *attempt, const void *result) {
  return client_succeeds(attempt, result ? ASSAY_OK : assay_error());
}

const char *const *client_options(Attempt *attempt) {
  Settings settings = attempt->planned.plan.settings;
  settings.given[SETTING_BACKEND] = settings.given[SETTING_PROFILE] = false;
  settings.given[SETTING_RESOLUTION] = settings.given[SETTING_PROBES] = false;
  char *lines = arena_printf(&attempt->arena, "%s", settings_lines(&settings, &attempt->arena));
  const char **options = ARENA_NEW(&attempt->arena, const char *, SETTING_COUNT + 1);
  for (int i = 0; *lines; i++) options[i] = strsep(&lines, "\n") + strlen("option ");
  return options;
}
