#include "oracle/subjects/interface/vocabulary.h"

#include "oracle/reference/interface/accept.h"

void vocabulary_narrow(const Subject *subject, Profile *profile) {
  if (!subject->is_port) return;
  static _Thread_local Profile first; // reading it takes longer than checking a small graph
  if (!first.most_elements)
    CHECK(profile_of_port("", &first, &(Error){0}), "version 1 has a valid profile");
  Profile own = subject->profile(subject, MATH_STRICT);
  for (int op = 0; op < GRAPH_OP_COUNT; op++) profile->ops[op] &= first.ops[op] || own.ops[op];
  for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
    profile->dtypes[dtype] &= first.dtypes[dtype] || own.dtypes[dtype];
  profile->missing_forms |= own.missing_forms;
}

// A dtype that is newer than version 1 can only come from a statement that names it.
static const char *unknown_in(const GraphBlock *block, const Profile *known) {
  LIST_EACH (const GraphNode, node, block->nodes) {
    if (!known->ops[node->op]) return graph_op_info[node->op].name;
    if (!known->dtypes[node->dtype]) return dtype_info[node->dtype].name;
  }
  return NULL;
}

bool vocabulary_covers(const Subject *subject, const Graph *graph, Error *err) {
  if (!subject->is_port) return true;
  Profile known = profile_strict();
  vocabulary_narrow(subject, &known);
  const char *unknown = unknown_in(&graph->main, &known);
  for (int i = 0; !unknown && i < graph->functions.count; i++)
    unknown = unknown_in(graph->functions.items[i], &known);
  // A form depends on dtypes. A graph that has none is invalid, which its subject will say.
  SCOPED(Reference) *reference =
      !unknown && known.missing_forms ? reference_accept(graph, &known, &(Error){0}) : NULL;
  if (reference) unknown = reference_lack(reference);
  return !unknown ||
         error_set(err, ERROR_UNSUPPORTED, "the profile of %s has no %s", subject->name, unknown);
}
