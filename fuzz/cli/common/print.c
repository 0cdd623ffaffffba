#include "fuzz/cli/common/print.h"

#include <inttypes.h>
#include <stdio.h>

#include "engine/os/shell.h"

void print_failure(const char *file, const Failure *failure, const char *command) {
  SCOPED(Arena) arena = {0};
  fputs(failure_text(file, failure, command, &arena), stdout);
}

void print_report(const Cli *cli, const AssayReport *report) {
  if (cli->json)
    puts(assay_report_json(report));
  else
    fputs(assay_report_text(report), stdout);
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
         ", variants %" PRId64 ", probes %" PRId64 ", skipped %" PRId64 "\n",
         tally->estimates, tally->exact_estimates, tally->restarts, tally->rebindings,
         tally->variants, tally->probes, tally->skipped);
}

void print_packed(Cli *cli, const char *folder, const PackCounts *counts, json_t *json) {
  json_auto_t *object = json;
  json_add_count(object, "packed", counts->cases);
  json_add_count(object, "stale", counts->stale);
  if (counts->stale)
    fprintf(stderr, "%s: note: %d output%s of an earlier pack will not count until written again\n",
            folder, counts->stale, plural(counts->stale));
  if (cli->json)
    json_print(json_incref(object));
  else
    printf("Packed %d case%s in %s. Put each one's outputs in its outputs/NAME.npy, and run\n"
           "  %s --returned %s\n",
           counts->cases, plural(counts->cases), folder, cli->name,
           shell_quote(folder, &cli->arena));
}
