#include "fuzz/cli/print.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const char *plural(int64_t count) { return count == 1 ? "" : "s"; }

void print_failure(const char *file, const Failure *failure, const char *command) {
  printf("FAIL %s: %s on %s: %s\n", file, check_kind_name(failure->check), failure->backend,
         failure->cause);
  for (const char *line = failure->detail; *line;) {
    int length = (int)strcspn(line, "\n");
    printf("  %.*s\n", length, line);
    line += length + (line[length] != '\0');
  }
  if (failure->first_wrong[0])
    printf("  first wrong value: %s (%s)\n", failure->first_wrong, failure->site);
  if (command) printf("  repeat: %s\n", command);
}

void print_decided(const char *what, const ElementCounts *counts) {
  if (counts->elements == 0) return;
  double percent = 100.0 / (double)counts->elements;
  printf("%" PRId64 " %s%s, %.1f%% decided: %.1f%% finite and not constant, %.1f%% constant, "
         "%.1f%% NaN, %.1f%% infinite\n",
         counts->elements, what, plural(counts->elements), counts_decided(counts) * percent,
         counts->live * percent, counts->constant * percent, counts->nan * percent,
         counts->infinite * percent);
}

void print_checks(const Tally *tally) {
  printf("estimates %" PRId64 " (%" PRId64 " exact), restarts %" PRId64 ", rebindings %" PRId64
         ", variants %" PRId64 ", skipped %" PRId64 "\n",
         tally->estimates, tally->exact_estimates, tally->restarts, tally->rebindings,
         tally->variants, tally->skipped);
}
