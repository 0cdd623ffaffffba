// The findings of several campaigns or nights, as JSON, and which of them have one cause.
#pragma once

#include "fuzz/records/documents.h"

typedef struct {
  json_t *owners;    // for each alias, its finding
  json_t *patterned; // the wrong results of ports, which their patterns may join too
  json_t *errors;    // what ports raised
} CauseIndex;

CauseIndex cause_index_new(void);
void release_scoped_CauseIndex(CauseIndex *index);
void cause_index_add(CauseIndex *index, json_t *finding);
// The owner that shares an alias with the finding, or else a pattern or an error; or NULL.
json_t *cause_index_find(const CauseIndex *index, const json_t *finding);
json_t *cause_index_find_by_alias(const CauseIndex *index, const json_t *finding);

// `owner` gains the aliases and the patterns of `other`.
void cause_inherit(json_t *owner, const json_t *other);
// The same, with its hits and backends. The smallest graph stands for both.
void cause_absorb(json_t *owner, json_t *other);
void cause_add_backend(json_t *owner, const json_t *finding);
const char *cause_title(const json_t *finding);
