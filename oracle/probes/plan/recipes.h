// A recipe demands the operands that one kind of probe needs for one statement. It does nothing for
// a statement or a kind that is not its own.
#pragma once

#include <math.h>

#include "oracle/probes/inputs/operands.h"
#include "oracle/probes/plan/probes.h"

typedef struct {
  Demands *demands;
  const GraphNode *node;
  const Profile *profile;
  ProbeId probe;
  uint64_t seed;
} Recipe;

void recipe_for_sums(const Recipe *recipe);
void recipe_for_rows(const Recipe *recipe); // softmax, extremes and products
void recipe_for_norms(const Recipe *recipe);
void recipe_for_attention(const Recipe *recipe);
void recipe_for_functions(const Recipe *recipe);
void recipe_for_inputs(const Recipe *recipe);
void recipe_for_integers(const Recipe *recipe);
void recipe_for_layers(const Recipe *recipe); // of the whole graph, and not one statement
// The gradient that a backward pass starts from. It only joins the demands of earlier statements.
void recipe_for_cotangents(const Recipe *recipe);

// Demands `entry` for each element of the value, if a route leads back from it.
void recipe_demand(const Recipe *recipe, ValueId value, const Lines *lines, LineEntry *entry,
                   const void *context);
// Keeps a bias from swamping small results.
void recipe_clear_passage(const Recipe *recipe);

// Whether this round is needed to give `lines` lines a round `variations` different ones.
static inline bool recipe_has_round(const Recipe *recipe, int64_t lines, int variations) {
  return recipe->probe.round * lines < variations;
}

static inline double sign_from(uint64_t word) { return word & 1 ? -1 : 1; }

// An odd integer with exactly this many bits, of either sign.
static inline double odd_from(uint64_t word, int bits) {
  uint64_t top = UINT64_C(1) << (bits - 1);
  return sign_from(word) * (double)(top | (word >> 8 & (top - 1)) | 1);
}
