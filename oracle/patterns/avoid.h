// Patterns of statements that a subject is known to get wrong, as docs/known.md describes them.
// They are plain data, so that they can go to another process.
#pragma once

#include "oracle/reference/interface/reference.h"
#include "oracle/reference/profile/condition.h"

enum { MAX_PATTERN_TERMS = 1024, NO_PATTERN = -1 };

// Besides the conditions that its elements meet.
enum {
  FACT_CONSTANT = 1 << CONDITION_COUNT,
  FACT_EMPTY = FACT_CONSTANT << 1,
  FACT_SCALAR = FACT_CONSTANT << 2,
  FACT_SYMBOLIC = FACT_CONSTANT << 3,
  FACT_UNSPECIFIED = FACT_CONSTANT << 4,
  FACT_STRIDED = FACT_CONSTANT << 5,
  FACT_SINGLE = FACT_CONSTANT << 6,
  FACTS_OF_ELEMENTS = FACT_CONSTANT - 1,
};

// What one value must be like. An empty set asks nothing.
typedef struct {
  uint64_t ops[3];
  uint32_t dtypes;
  uint16_t facts[2]; // it has one of each set
  uint16_t size;     // in terms: itself, and those for its operands, which follow it
  int16_t owner;
  bool or_upstream;
} PatternTerm;

// A zeroed one is empty.
typedef struct {
  int count;
  PatternTerm terms[MAX_PATTERN_TERMS];
} AvoidPatterns;

bool patterns_add(AvoidPatterns *patterns, const char *pattern, int owner, Error *err);
// The owner of the first pattern that a statement of the main program matches, or NO_PATTERN. The
// reference must have accepted the statement.
int patterns_match(const AvoidPatterns *patterns, const Graph *graph, Reference *reference,
                   int statement);
// The same for any statement, and for a graph with no reference yet.
int patterns_match_graph(const AvoidPatterns *patterns, const Graph *graph);
// Whether the last statement of the graph with this text matches. False if either does not parse.
bool pattern_ends_graph(const char *pattern, const char *graph_text);
// A pattern that the last statement of a small graph matches, and few unlike it do.
const char *pattern_describe(const Graph *graph, Reference *reference, Arena *arena);
