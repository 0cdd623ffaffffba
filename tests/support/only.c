// Linked into every cmocka suite, so that ONLY=PREFIX runs the tests whose names start so.
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/graphs.h"

__attribute__((constructor)) static void choose_tests(void) {
  static char pattern[256];
  const char *prefix = getenv("ONLY");
  snprintf(pattern, sizeof pattern, "%s*", prefix ? prefix : "");
  cmocka_set_test_filter(pattern);
}
