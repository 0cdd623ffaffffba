// The built-in profiles, and comparing and combining profiles.
#include "oracle/reference/profile/profile.h"

#include <string.h>

Profile profile_strict(void) {
  Profile profile = {.freedoms = FREEDOMS_STRICT, .most_elements = MAX_ELEMENTS};
  memset(profile.dtypes, true, sizeof profile.dtypes);
  memset(profile.ops, true, sizeof profile.ops);
  for (int op = 0; op < GRAPH_OP_COUNT; op++)
    profile.budgets[op].ulp = graph_op_is(op, IS_MATH_FUNCTION) ? 5 : 0;
  return profile;
}

Profile profile_fast(void) {
  Profile profile = profile_strict();
  profile.freedoms |= FREEDOM_REASSOCIATE | FREEDOM_RECIPROCAL | FREEDOM_WIDE_INTERMEDIATES |
                      FREEDOM_FLUSH_SUBNORMALS | FREEDOM_ANY_ZERO_SIGN | FREEDOM_FINITE_ONLY;
  return profile;
}

bool profile_equal(const Profile *a, const Profile *b) {
  for (int op = 0; op < GRAPH_OP_COUNT; op++)
    if (a->budgets[op].ulp != b->budgets[op].ulp ||
        a->budgets[op].absolute != b->budgets[op].absolute)
      return false;
  return a->freedoms == b->freedoms && a->missing_forms == b->missing_forms &&
         a->most_elements == b->most_elements &&
         memcmp(a->dtypes, b->dtypes, sizeof a->dtypes) == 0 &&
         memcmp(a->ops, b->ops, sizeof a->ops) == 0 &&
         memcmp(a->lacks, b->lacks, sizeof a->lacks) == 0 && profile_has_same_conventions(a, b);
}

bool profile_has_same_conventions(const Profile *a, const Profile *b) {
  return a->division_traps == b->division_traps &&
         memcmp(a->unspecified, b->unspecified, sizeof a->unspecified) == 0;
}

void profile_narrow(Profile *profile, const Profile *other) {
  if (other->most_elements < profile->most_elements) profile->most_elements = other->most_elements;
  profile->missing_forms |= other->missing_forms;
  profile->division_traps |= other->division_traps;
  for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) profile->dtypes[dtype] &= other->dtypes[dtype];
  for (int op = 0; op < GRAPH_OP_COUNT; op++) {
    profile->ops[op] &= other->ops[op];
    profile->lacks[op] |= other->lacks[op];
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
      profile->unspecified[op][dtype] |= other->unspecified[op][dtype];
  }
}
