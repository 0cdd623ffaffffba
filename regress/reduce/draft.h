// Editing a copy of a graph. An edit may leave dead statements behind, and add new ones at the end
// of a block: finishing the draft puts that right.
#pragma once

#include "oracle/reference/interface/reference.h"

enum { MAIN_BLOCK = -1 };

// A statement, in the main program or in the function of that index.
typedef struct {
  int block, node;
} Place;

GraphBlock *draft_block(const Graph *graph, int block);
GraphNode *draft_node(const Graph *graph, Place place);

// Everything that read `old` reads `new` instead, outputs too.
void draft_redirect(Graph *draft, GraphBlock *block, ValueId old, ValueId new);
// Appends a statement with one result, which takes the place and the name of `old`.
void draft_replace(Graph *draft, ValueId old, const GraphNode *node);
// An assign runs even when nothing reads it. This one no longer does.
void draft_disarm(GraphNode *node);

// A graph of the statements that the outputs, assigns and `expect` lines need, in order. Arguments
// that a change of shape has invalidated are repaired where the fix is obvious. Frees the draft.
// `*reference` has accepted the result, or is NULL when that is invalid. Given no `reference`,
// nothing is typed or mended.
Graph *draft_finish(Graph *draft, Reference **reference);
// A reference for the graph as it stands, which does little work for any one value; or NULL.
Reference *draft_accept(Graph *graph);
// The same after mending it in place, so that its values keep their numbers. `*accepted` is how
// many statements come before the first invalid one.
Reference *draft_type(Graph *draft, int *accepted);

#define LIST_REMOVE(list, position, length)                                         \
  ((list)->count -= (length),                                                       \
   (void)memmove((list)->items + (position), (list)->items + (position) + (length), \
                 ((list)->count - (position)) * sizeof *(list)->items))
