// Campaign folders as one report. docs/nightly.md lists its keys.
#pragma once

#include "engine/base/text.h"
#include "fuzz/records/documents.h"

// `earlier` is a report, or NULL. A folder that does not hold what it should is listed as missing.
json_t *report_new(const TextList *folders, const json_t *earlier, Error *err);
// The same for one plan, which may be one shard of several and still be whole.
json_t *report_of_plan(const char *folder, const json_t *earlier, Error *err);
json_t *report_read(const char *path, Error *err); // report.json, or the folder that holds it

// Refuses a plan whose jobs lie outside its folder.
json_t *plan_read(const char *path, Error *err);

// present.c. The files of a report: STEM.html, STEM.json, STEM.xml and STEM-summary.md.
typedef struct {
  OutputFolder *folder;
  const char *stem;
  bool is_page_named; // by --out, so that it may replace any file
} ReportFiles;

bool report_may_write(const ReportFiles *files, Error *err);
bool report_write(const json_t *report, const ReportFiles *files, Error *err);
void report_print(const json_t *report, bool is_verbose);

const char *report_page(const json_t *report, Arena *arena); // page.c

// series.c. Turns what the campaigns reached, and when, into the report's tables and curves.
typedef struct {
  json_t *rules, *cells, *timelines;
} Series;

void series_add(Series *series, const json_t *campaign);
void series_finish(Series *series, json_t *report);

// plot.c. `points` are rows whose first number is seconds.
void page_plot(Text *out, const char *title, const json_t *points, int column);
