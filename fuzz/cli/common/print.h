// Results as text for people.
#pragma once

#include "fuzz/cli/common/cli.h"
#include "fuzz/records/counts.h"
#include "fuzz/records/pack.h"
#include "oracle/api/report.h"

// `command` repeats the failure, and may be NULL.
void print_failure(const char *file, const Failure *failure, const char *command);
void print_report(const Cli *cli, const AssayReport *report); // as text, or as JSON
void print_decided(const char *what, const ElementCounts *counts);
void print_checks(const Tally *tally);
// Says what was packed, and how to go on. It takes over `json`, which has the command's own keys.
void print_packed(Cli *cli, const char *folder, const PackCounts *counts, json_t *json);
