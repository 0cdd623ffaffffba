// What the campaigns of a report reached and how fast, on one axis of time.
#include <math.h>
#include <time.h>

#include "fuzz/report/merge.h"

enum { POINTS = 100 };

// A time is 0 for never, and negative where something has failed.
static void keep_earliest(json_t *sum, json_t *part) {
  const char *name;
  json_t *time;
  json_object_foreach (part, name, time) {
    double own = json_number_at(sum, name), seen = json_number_value(time);
    double first = own && seen ? fmin(fabs(own), fabs(seen)) : fabs(own + seen);
    if (own < 0 || seen < 0) first = -first;
    if (first != own || !own) json_object_set_new(sum, name, json_integer((json_int_t)first));
  }
}

void series_add(Series *series, const json_t *campaign) {
  keep_earliest(series->rules, json_object_get(campaign, "rules"));
  const char *op;
  json_t *row;
  json_object_foreach (json_object_get(campaign, "cells"), op, row) {
    if (!json_object_get(series->cells, op)) json_object_set_new(series->cells, op, json_object());
    keep_earliest(json_object_get(series->cells, op), row);
  }
  json_array_append(series->timelines, json_object_get(campaign, "timeline"));
}

typedef struct {
  double start, step; // milliseconds
  double graphs[POINTS], bytes[POINTS], rules[POINTS], cells[POINTS];
} Curves;

static double entry(const json_t *row, size_t column) {
  return json_number_value(json_array_get(row, column));
}
static int bucket(const Curves *c, double time) {
  return (int)fmin(fmax((fabs(time) - c->start) / c->step, 0), POINTS - 1);
}

// The graphs between two samples are spread evenly over the time between them.
static void add_timeline(Curves *c, const json_t *timeline) {
  for (size_t i = 1; i < json_array_size(timeline); i++) {
    const json_t *before = json_array_get(timeline, i - 1), *after = json_array_get(timeline, i);
    double from = entry(before, 0), to = fmax(entry(after, 0), from + 1),
           graphs = fmax(entry(after, 1) - entry(before, 1), 0);
    for (int at = bucket(c, from); graphs > 0 && at <= bucket(c, to); at++) {
      double overlap =
          fmin(to, c->start + (at + 1) * c->step) - fmax(from, c->start + at * c->step);
      c->graphs[at] += graphs * fmax(overlap, 0) / (to - from);
      c->bytes[at] = fmax(c->bytes[at], entry(after, 2));
    }
  }
}

static void add_tables(Series *series, Curves *c, json_t *report) {
  json_t *idle = json_array(), *table = json_object(), *time, *row;
  const char *name, *op;
  json_object_foreach (series->rules, name, time) {
    if (json_number_value(time))
      c->rules[bucket(c, json_number_value(time))]++;
    else
      json_array_append_new(idle, json_string(name));
  }
  json_object_foreach (series->cells, op, row) {
    json_t *verdicts = json_object();
    json_object_foreach (row, name, time) {
      c->cells[bucket(c, json_number_value(time))]++;
      json_add_text(verdicts, name, json_number_value(time) < 0 ? "fail" : "pass");
    }
    json_object_set_new(table, op, verdicts);
  }
  json_add_count(report, "rules", json_object_size(series->rules));
  json_add_count(report, "rules_fired", json_object_size(series->rules) - json_array_size(idle));
  json_object_set_new(report, "rules_not_fired", idle);
  json_object_set_new(report, "table", table);
}

void series_finish(Series *series, json_t *report) {
  Curves c = {.start = INFINITY};
  double end = 0, rules = 0, cells = 0;
  JSON_EACH (timeline, series->timelines)
    JSON_EACH (sample, timeline)
      c.start = fmin(c.start, entry(sample, 0)), end = fmax(end, entry(sample, 0));
  time_t ended = (time_t)(end / 1e3);
  char date[32];
  strftime(date, sizeof date, "%Y-%m-%d %H:%M", gmtime_r(&ended, &(struct tm){0}));
  json_add_text(report, "date", end ? date : "");
  c.step = fmax(end - c.start, 1) / POINTS;
  JSON_EACH (timeline, series->timelines) add_timeline(&c, timeline);
  add_tables(series, &c, report);
  json_t *curve = json_array();
  for (int at = 0; at < POINTS; at++)
    json_array_append_new(curve, json_pack("[fffff]", (at + 1) * c.step / 1e3,
                                           round(c.graphs[at] / c.step * 1e3), rules += c.rules[at],
                                           cells += c.cells[at], round(c.bytes[at] / 1e6)));
  json_object_set_new(report, "timeline", curve);
  json_decref(series->rules);
  json_decref(series->cells);
  json_decref(series->timelines);
}
