// What a pass is worth: how small an error in a value would have put it outside its enclosures.
// docs/checks.md has the definition.
#pragma once

#include "oracle/reference/interface/reference.h"

#define DEFAULT_RESOLUTION 0.1

typedef enum {
  BLOWUP_OWN_ERROR,   // the op's operands are exact, and its own bound is too wide
  BLOWUP_ACCUMULATED, // it magnifies the uncertainty of its operands
  BLOWUP_NOT_FINITE,  // it may or may not give an infinity or a NaN
  BLOWUP_UNSPECIFIED, // the graph and its inputs leave it unspecified
  BLOWUP_LEFT_OPEN,   // only the profile or a wide bound does
  BLOWUP_CUTS_DIFFER, // the pieces were right, but gave another result than the uncut run
} BlowupCause;

// The first statement on the way to a value whose enclosures are too wide.
typedef struct {
  ValueId value;
  BlowupCause cause;
  double before, after; // the resolution of its operands, and its own
} Blowup;

// Plain data, so that it can leave a child process.
typedef struct {
  double median; // over the elements that need not be zero; infinite when half are blind
  int64_t blind;
  int64_t measured;
  int64_t resolved; // elements that are neither blind nor bound to be zero
  int64_t excused;  // unspecified elements that were left out
  Blowup blowup;    // when the median is past the limit
} Resolution;

typedef struct {
  const Graph *graph;
  Reference *reference;
  double limit;
  // A run also tests for traps, so it may leave out what the graph's own text makes unspecified.
  bool excuses_unspecified;
  bool has_probes; // they have been tried, so an explanation does not suggest them
} ResolutionRule;

// `enclosed` holds the enclosures of `value`.
Resolution resolution_measure(const ResolutionRule *rule, ValueId value, const Enclosed *enclosed);
// The resolution of several values together: the worst median, and all their blind elements.
void resolution_combine(Resolution *all, const Resolution *one);

// `pieces` has, by ValueId, the resolution of each value that was judged from the values before it,
// and zeros for the others. Gives each of `values` the resolution of the worst piece on the way to
// it, where that is better than its own in `outputs`.
void resolution_take_pieces(const Graph *graph, const Resolution *pieces, const ValueList *values,
                            Resolution *outputs);

// Says where the bound of `value` blew up, and what would help.
void resolution_explain(const ResolutionRule *rule, ValueId value, const Resolution *resolution,
                        bool takes_intermediates, Error *out);

typedef struct {
  char text[32];
} PercentText;

PercentText percent_text(double share);                           // "0.4%", rounded up; or "inf"
bool resolution_parse(const char *text, double *out, Error *err); // "5%" or "0.05"
