// Campaign folders as one report. docs/nightly.md lists its keys.
#pragma once

#include "engine/base/text.h"
#include "fuzz/report/json.h"

#define REPORT_FORMAT "assay-report"
// What a nightly run or an array of shards meant to run, beside the folders of its parts.
#define PLAN_FORMAT "assay-plan"
#define PLAN_FILE "plan.json"

// `earlier` is a report, or NULL. A folder that does not hold what it should is listed as missing.
json_t *report_new(const TextList *folders, const json_t *earlier, Error *err);
// The same for one plan, which may be one shard of several and still be whole.
json_t *report_of_plan(const char *folder, const json_t *earlier, Error *err);
json_t *report_read(const char *path, Error *err); // report.json, or the folder that holds it

// present.c. Writes STEM.html, STEM.json and STEM.xml.
bool report_write(const json_t *report, const char *stem, Error *err);
void report_print(const json_t *report);

// series.c. Turns what the campaigns reached, and when, into the report's tables and curves.
typedef struct {
  json_t *rules, *cells, *timelines;
} Series;

void series_add(Series *series, const json_t *campaign);
void series_finish(Series *series, json_t *report);

// plot.c. `points` are rows whose first number is seconds.
void page_plot(Text *out, const char *title, const json_t *points, int column);
