// The features that a campaign's ports have reported. Workers add to it in shared memory.
#pragma once

#include <jansson.h>
#include <stdatomic.h>
#include <stdint.h>

enum { MOST_FEATURES = 4096 };

typedef struct {
  _Atomic uint64_t key; // 0 in a free place
  _Atomic int64_t hits; // runs that reported it
  char name[96];
} Feature;

typedef struct {
  Feature places[MOST_FEATURES];
} FeatureTable;

// Finds or adds the feature; NULL when the table is full. A longer name is cut.
Feature *feature_named(FeatureTable *table, const char *name);

json_t *json_of_features(const FeatureTable *table); // the hits by name
void features_read(FeatureTable *table, json_t *hits);
