#include "fuzz/feedback/features.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

Feature *feature_named(FeatureTable *table, const char *name) {
  size_t length = strnlen(name, sizeof table->places->name - 1);
  while (length && (name[length] & 0xC0) == 0x80) length--; // JSON takes no half of a character
  uint64_t key = XXH3_64bits(name, length) | 1;
  for (uint64_t i = 0; i < MOST_FEATURES; i++) {
    Feature *feature = &table->places[((key >> 1) + i) % MOST_FEATURES];
    uint64_t found = 0;
    bool is_new = atomic_compare_exchange_strong(&feature->key, &found, key);
    if (is_new) snprintf(feature->name, sizeof feature->name, "%.*s", (int)length, name);
    if (is_new || found == key) return feature;
  }
  return NULL;
}

json_t *json_of_features(const FeatureTable *table) {
  json_t *hits = json_object();
  for (const Feature *feature = table->places; feature < table->places + MOST_FEATURES; feature++)
    if (feature->hits) json_object_set_new(hits, feature->name, json_integer(feature->hits));
  return hits;
}

void features_read(FeatureTable *table, json_t *hits) {
  const char *name;
  json_t *count;
  json_object_foreach (hits, name, count) {
    Feature *feature = feature_named(table, name);
    if (feature) feature->hits = json_integer_value(count);
  }
}
