// What every form of a report says about it as a whole.
#pragma once

#include "fuzz/report/causes.h"

// A list of sentences in the report.
typedef struct {
  const char *key, *heading, *verdict;
} ReportNote;

enum { REPORT_NOTES = 5 };
extern const ReportNote report_notes[REPORT_NOTES];

const char *report_headline(const json_t *report, Arena *arena);
const char *report_grounds(const json_t *report,
                           Arena *arena); // what the verdict is worth, or rests on
const char *report_counts(const json_t *report, Arena *arena);
bool report_is_of_ports(const json_t *report); // and of nothing of the engine's

bool finding_is_news(const json_t *finding); // it is new or back
const char *finding_subject(const json_t *finding, Arena *arena);
const char *first_seen_text(const json_t *finding);

const char *text_of(const json_t *string); // empty for anything else
const char *whole_text(const json_t *object, const char *key, Arena *arena);
const char *decided_share_text(const json_t *counts, Arena *arena);
