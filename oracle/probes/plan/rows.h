// What the probes for rows and for norms share.
#pragma once

#include "oracle/probes/plan/recipes.h"

typedef struct {
  const Recipe *recipe;
  ValueId value;
  Lines lines;
  Grid grid;
} Rows;

// The value, in the rows that the recipe's statement reads. False when no route sets its floats.
bool rows_open(const Recipe *recipe, ValueId value, Rows *out);
// Demands `entry`, in as many rounds as give that many rows. Its context starts with the rows.
void rows_demand(const Rows *rows, LineEntry *entry, int variations);

double rows_noise(const Rows *rows, int64_t line, int64_t k); // a multiple of 1/2, up to 2, not 0
LineEntry rows_outlier;
