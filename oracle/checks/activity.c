#include "oracle/checks/activity.h"

#include <string.h>

static void copy_text(char *to, size_t size, const char *text) {
  size_t length = strnlen(text, size - 1);
  memcpy(to, text, length);
  to[length] = '\0';
}

void activity_enter(Activity *activity, ActivityPhase phase, const char *backend,
                    const char *circumstance) {
  if (!activity) return;
  activity->phase = phase;
  copy_text(activity->backend, sizeof activity->backend, backend);
  copy_text(activity->circumstance, sizeof activity->circumstance, circumstance);
  activity->steps++;
}
