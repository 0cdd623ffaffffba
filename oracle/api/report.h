// A verdict as its readers get it: text, JSON, and what showed a failure.
#pragma once

#include "oracle/api/oracle.h"
#include "oracle/checks/probe_report.h"
#include "oracle/records/json.h"
#include "oracle/verdict/judgement.h"

struct AssayReport {
  Arena arena;
  Verdict verdict;
  double resolution;
  Text text;
  const char *json;
  LIST(AssayTensor) inputs;
  AssayTensor result, wrong; // they have no name unless some element was wrong
};

typedef bool ReportWork(const void *context, AssayReport *report, Error *err);

// Has `work` fill a new report. NULL, with the thread's error set, when that fails.
AssayReport *report_make(ReportWork *work, const void *context);

// The first line, from the keys `verdict` and `message`; and all the JSON.
void report_begin(AssayReport *report, const Outcome *outcome, const json_t *object);
void report_add_witness(AssayReport *report, const AssayOracle *oracle, const Witness *witness);

static inline void release_scoped_AssayReport(AssayReport *report) { arena_free(&report->arena); }

// These fill a zeroed report. `judgement` has its answers, and is left with the results.
bool report_on_judgement(AssayReport *report, const AssayOracle *oracle, Judgement *judgement,
                         Error *err);
void report_on_probes(AssayReport *report, const AssayOracle *oracle, const ProbeReport *probes);
