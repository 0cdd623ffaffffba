// The ways to make a graph simpler. A move proposes edited copies (drafts) one after another. It
// returns true as soon as one is accepted, because the graph that it was editing has then been
// replaced.
#pragma once

#include "regress/reduce/draft.h"

typedef struct Editor Editor;

struct Editor {
  Graph *graph;         // the simplest so far
  Reference *reference; // of that graph; NULL when it has no types
  // Frees the draft. Takes it if it is valid and simpler, and still fails.
  bool (*offer)(Editor *editor, Graph *draft);
  unsigned missing_dtypes; // one bit for each that the subject lacks, and that is not worth a run
};

Graph *editor_draft(const Editor *editor);
// Whether some value has more than MOST_SMALL_ELEMENTS.
bool editor_is_large(const Editor *editor);
// Whether an input of this type may have its values written out. Making them plainer takes many
// runs, so in a large graph only a short list is made.
bool editor_may_list(const Editor *editor, const TensorType *type);
// Whether a move at this place can ask the reference for types and values.
static inline bool editor_knows(const Editor *editor, Place place) {
  return editor->reference && place.block == MAIN_BLOCK;
}

// An element as the shortest literal that gives it.
Literal literal_of_element(const Tensor *tensor, int64_t index);
// Makes `input` list the tensor's elements.
void input_list_values(GraphNode *input, const Tensor *tensor, Arena *arena);
// Gives `input` seeded contents, over its dtype's usual range.
void input_seed(GraphNode *input, int seed);
// Gives an input whose shape has shrunk the elements at the start, or the end, of each old axis. A
// seeded one that may not be listed keeps its seed instead.
void input_crop(const Editor *editor, Graph *draft, GraphNode *input, bool keeps_end);
// A literal that can stand for the value, as an operand of the statement at this place.
Literal editor_first_element(const Editor *editor, Place place, ValueId value);

enum { SMALLER_SIZES = 5 };
// Candidates for a size, the smallest first. 0 for one that would be no smaller.
int64_t smaller_size(int64_t size, int choice);

// structure.c
bool move_drop_expects(Editor *editor);
bool move_single_out(Editor *editor);
bool move_drop_outputs(Editor *editor);
bool move_freeze(Editor *editor, Place place);
bool move_bypass(Editor *editor, Place place);
bool move_simplify_operands(Editor *editor, Place place);

// functions.c
bool move_inline_calls(Editor *editor);
bool move_trim_functions(Editor *editor);

// shapes.c
bool move_fix_sizes(Editor *editor);
bool move_shrink_like_axes(Editor *editor);
bool move_drop_axes(Editor *editor);
bool move_shrink_own_axes(Editor *editor, Place place);

// ties.c
bool move_shrink_tied_axes(Editor *editor, Place place);

// values.c
bool move_seed_large_input(Editor *editor, Place place);
bool move_usual_dtypes(Editor *editor);
bool move_usual_dtype(Editor *editor, Place place);
bool move_simplify_input(Editor *editor, Place place);
bool move_simplify_arguments(Editor *editor, Place place);
