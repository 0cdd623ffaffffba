// A report carries every cause that was ever seen, and the counts of the nights before it.
#pragma once

#include "fuzz/report/causes.h"

// Gives each finding its status and its sightings, and lists the earlier ones that are not there.
// They count as fixed only if the run `is_whole`. `earlier` may be NULL.
void history_compare(json_t *report, const json_t *earlier, bool is_whole);
// Joins the causes that one commit brought or cured, and counts again.
void history_join_by_commit(json_t *report);
