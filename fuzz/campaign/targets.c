#include "fuzz/campaign/targets.h"

#include <stdio.h>
#include <string.h>

static const TargetInfo targets[] = {
    {"graph", true, 32, NULL},
    {"shape", true, 2, NULL},
    {"spec", true, 32, "option spec=4\n"},
    {"estimates", true, 32, NULL},
    {"kernel", true, 32, "option opt=random\n"},
    {"api", true, 32, NULL},
    {.name = "written"},
    {.name = "symbolic"},
    {.name = "rules"},
    {.name = "parse"},
};

const TargetInfo *target_at(int position) {
  return position < COUNT_OF(targets) ? &targets[position] : NULL;
}

const TargetInfo *target_find(const char *name, Error *err) {
  char known[256] = "";
  for (int i = 0, used = 0; i < COUNT_OF(targets); i++) {
    if (strcmp(targets[i].name, name) == 0) return &targets[i];
    used += snprintf(known + used, sizeof known - used, "%s%s", i ? ", " : "", targets[i].name);
  }
  error_set(err, ERROR_INVALID, "unknown target '%s'; there are %s", name, known);
  return NULL;
}
