#include "fuzz/report/causes.h"

#include <string.h>

#include "oracle/patterns/avoid.h"

CauseIndex cause_index_new(void) { return (CauseIndex){json_object(), json_array(), json_array()}; }

void release_scoped_CauseIndex(CauseIndex *index) {
  json_decref(index->owners);
  json_decref(index->patterned);
  json_decref(index->errors);
}

static bool holds(const json_t *list, const json_t *wanted) {
  JSON_EACH (item, list)
    if (item == wanted || (json_is_string(item) && json_equal(item, wanted))) return true;
  return false;
}

static bool is_patterned(const json_t *finding) {
  return json_object_get(finding, "patterns") && !json_text_is(finding, "check", "validity") &&
         !json_text_is(finding, "check", "crash") && !json_text_is(finding, "check", "hang");
}

static bool is_error(const json_t *finding) {
  return json_object_get(finding, "symptom") && json_text_is(finding, "check", "validity");
}

void cause_index_add(CauseIndex *index, json_t *finding) {
  JSON_EACH (alias, json_object_get(finding, "aliases"))
    if (json_is_string(alias) && !json_object_get(index->owners, json_string_value(alias)))
      json_object_set(index->owners, json_string_value(alias), finding);
  if (is_patterned(finding) && !holds(index->patterned, finding))
    json_array_append(index->patterned, finding);
  if (is_error(finding) && !holds(index->errors, finding))
    json_array_append(index->errors, finding);
}

static bool reduces_into(const json_t *finding, const json_t *other) {
  JSON_EACH (pattern, json_object_get(other, "patterns"))
    if (json_is_string(pattern) &&
        pattern_ends_graph(json_string_value(pattern), json_text_at(finding, "graph")))
      return true;
  return false;
}

// A rule may raise an error that the subject also reaches with no rule to blame.
static bool explains_error(const json_t *finding, const json_t *other) {
  return json_object_get(finding, "rule") && !json_object_get(other, "culprit") &&
         json_text_is(other, "backend", json_text_at(finding, "backend")) &&
         json_text_is(other, "symptom", json_text_at(finding, "symptom"));
}

json_t *cause_index_find_by_alias(const CauseIndex *index, const json_t *finding) {
  JSON_EACH (alias, json_object_get(finding, "aliases"))
    if (json_object_get(index->owners, json_string_value(alias)))
      return json_object_get(index->owners, json_string_value(alias));
  return NULL;
}

json_t *cause_index_find(const CauseIndex *index, const json_t *finding) {
  json_t *named = cause_index_find_by_alias(index, finding);
  if (named) return named;
  JSON_EACH (other, is_patterned(finding) ? index->patterned : NULL)
    if (json_text_is(other, "backend", json_text_at(finding, "backend")) &&
        !(json_object_get(other, "culprit") && json_object_get(finding, "culprit")) &&
        (reduces_into(finding, other) || reduces_into(other, finding)))
      return other;
  JSON_EACH (other, is_error(finding) ? index->errors : NULL)
    if (explains_error(finding, other) || explains_error(other, finding)) return other;
  return NULL;
}

static void add_once(json_t *owner, const char *key, json_t *item) {
  if (!json_object_get(owner, key)) json_object_set_new(owner, key, json_array());
  if (!holds(json_object_get(owner, key), item))
    json_array_append(json_object_get(owner, key), item);
}

void cause_inherit(json_t *owner, const json_t *other) {
  JSON_EACH (alias, json_object_get(other, "aliases")) add_once(owner, "aliases", alias);
  JSON_EACH (pattern, json_object_get(other, "patterns")) add_once(owner, "patterns", pattern);
}

void cause_add_backend(json_t *owner, const json_t *finding) {
  add_once(owner, "backends", json_object_get(finding, "backend"));
}

// It does not depend on the order of the folders. One that triage has not reached comes last.
static bool is_smaller(const json_t *a, const json_t *b) {
  const char *first = json_text_at(a, "graph"), *second = json_text_at(b, "graph");
  if (!json_object_get(a, "cause") != !json_object_get(b, "cause"))
    return json_object_get(a, "cause");
  if (json_number_at(a, "ops") != json_number_at(b, "ops"))
    return json_number_at(a, "ops") < json_number_at(b, "ops");
  return strlen(first) != strlen(second) ? strlen(first) < strlen(second)
                                         : strcmp(first, second) < 0;
}

void cause_absorb(json_t *owner, json_t *other) {
  cause_inherit(owner, other);
  cause_add_backend(owner, other);
  json_auto_t *rest = json_copy(other);
  static const char *const joined[] = {"aliases", "patterns", "backends", "hits"};
  for (int i = 0; i < COUNT_OF(joined); i++) json_object_del(rest, joined[i]);
  json_add_to(owner, "hits", json_number_at(other, "hits"));
  (is_smaller(other, owner) ? json_object_update : json_object_update_missing)(owner, rest);
}

const char *cause_title(const json_t *finding) {
  return json_text_at(finding, json_object_get(finding, "cause") ? "cause" : "signature");
}
