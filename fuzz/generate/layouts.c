// Gives the inputs of a finished graph layouts: offset, transposed, strided and broadcast.
#include "fuzz/generate/generator.h"
#include "oracle/reference/interface/accept.h"
#include "oracle/verdict/resolution.h"

// So that a large input does not take a multiple of its size to send.
enum { MOST_GAP_ELEMENTS = 1 << 22 };

static bool has_shape_of_numbers(const GraphNode *input) {
  LIST_EACH (const Size, size, input->shape)
    if (size->value != NO_VALUE) return false;
  return true;
}

// The axes from the innermost out: row-major, with two neighbours exchanged, or in any order.
static void draw_order(Rng *rng, int rank, int *order) {
  for (int i = 0; i < rank; i++) order[i] = rank - 1 - i;
  int exchanges = rank < 2 ? 0 : RNG_ONE_OF(rng, int, 0, 1, 1, rank);
  for (int i = 0; i < exchanges; i++) {
    int a = exchanges > 1 ? i : rng_chance(rng, 70) ? 0 : (int)rng_below(rng, rank - 1);
    int b = exchanges > 1 ? (int)rng_between(rng, i, rank - 1) : a + 1, moved = order[a];
    order[a] = order[b];
    order[b] = moved;
  }
}

// A stride for an axis around `span` elements: a multiple, a few more, or an aligned row pitch.
static int64_t draw_gap(Rng *rng, int64_t span) {
  int64_t unit = RNG_ONE_OF(rng, int64_t, 4, 8, 16);
  return RNG_ONE_OF(rng, int64_t, 2 * span, 3 * span, span + 1, span + 3, (span / unit + 1) * unit);
}

static void draw_strides(Rng *rng, GraphNode *input, Arena *arena) {
  int rank = input->shape.count, order[MAX_RANK];
  int64_t sizes[MAX_RANK], strides[MAX_RANK], elements = 1, span = 1;
  for (int axis = 0; axis < rank; axis++)
    elements *= sizes[axis] = at_least(input->shape.items[axis].number, 1);
  draw_order(rng, rank, order);
  int64_t most = at_most(elements + MOST_GAP_ELEMENTS, MAX_STORED_ELEMENTS - input->offset);
  int64_t outside = elements; // of this axis and those that follow
  bool is_row_major = true, has_gaps = rank == 1 || rng_chance(rng, 60);
  for (int i = 0; i < rank; i++) {
    int axis = order[i];
    int64_t stride = has_gaps && rng_chance(rng, 30 + 60 / rank) ? draw_gap(rng, span) : span;
    strides[axis] = stride * outside <= most ? stride : span;
    is_row_major &= axis == rank - 1 - i && strides[axis] == span;
    span = strides[axis] * sizes[axis];
    outside /= sizes[axis];
  }
  for (int axis = 0; !is_row_major && span <= most && axis < rank; axis++)
    LIST_PUSH(arena, &input->strides, strides[axis]);
}

// Keeps the elements whose index along `axis` is 0.
static void collapse_axis(GraphNode *input, int axis) {
  int64_t inner = 1, size = input->shape.items[axis].number;
  for (int i = axis + 1; i < input->shape.count; i++) inner *= input->shape.items[i].number;
  int kept = 0;
  for (int i = 0; i < input->values.count; i++)
    if (i / inner % size == 0) input->values.items[kept++] = input->values.items[i];
  input->values.count = kept;
  input->shape.items[axis].number = 1;
}

// A copy of the graph in which the input `x` has size 1 along `axis`, and is expanded again.
static Graph *with_broadcast(const Graph *graph, ValueId x, int axis) {
  Graph *copy = graph_clone(graph);
  if (!copy) return NULL;
  GraphBlock old = copy->main;
  copy->main = (GraphBlock){.outputs = old.outputs};
  ValueId *map = ARENA_NEW(&copy->arena, ValueId, old.values.count);
  LIST_EACH (GraphNode, node, old.nodes) {
    graph_node_remap(node, map);
    ValueId first = graph_append(copy, &copy->main, node, NULL);
    for (int i = 0; i < node->result_count; i++) map[node->result + i] = first + i;
    if (node->result != x) continue;
    GraphNode expand = graph_node_defaults(GRAPH_EXPAND);
    LIST_PUSH(&copy->arena, &expand.operands, named(first));
    LIST_EACH (const Size, size, node->shape) LIST_PUSH(&copy->arena, &expand.shape, *size);
    collapse_axis(&copy->main.nodes.items[copy->main.nodes.count - 1], axis);
    map[x] = graph_append(copy, &copy->main, &expand, NULL);
  }
  LIST_EACH (ValueId, output, copy->main.outputs) *output = map[*output];
  return copy;
}

// A broadcast changes values, which the generator had steered round traps, known failures and
// results too coarse to judge.
static bool is_still_useful(const Graph *graph, Reference *reference,
                            const GenerateOptions *options) {
  if (reference_lack(reference) || reference_may_trap(reference)) return false;
  for (int i = 0; i < graph->main.nodes.count; i++)
    if (patterns_match(&options->patterns, graph, reference, i) != NO_PATTERN) return false;
  ResolutionRule rule = {graph, reference, .limit = DEFAULT_RESOLUTION};
  LIST_EACH (const ValueId, output, graph->main.outputs) {
    const Enclosed *enclosed = reference_enclose(reference, *output, &(Error){0});
    if (!enclosed || resolution_measure(&rule, *output, enclosed).median > rule.limit) return false;
  }
  return true;
}

static Graph *try_broadcast(Rng *rng, Graph *graph, const GenerateOptions *options,
                            Reference **reference) {
  ValueId x = NO_VALUE;
  int axis = 0, seen = 0;
  LIST_EACH (const GraphNode, node, graph->main.nodes) {
    if (node->op != GRAPH_INPUT || node->source == INPUT_DATA || !has_shape_of_numbers(node))
      continue;
    for (int i = 0; i < node->shape.count; i++)
      if (node->shape.items[i].number > 1 && rng_below(rng, ++seen) == 0)
        x = node->result, axis = i;
  }
  Graph *changed = seen ? with_broadcast(graph, x, axis) : NULL;
  Reference *fresh = changed ? reference_accept(changed, &options->profile, &(Error){0}) : NULL;
  bool is_kept = fresh && is_still_useful(changed, fresh, options);
  if (is_kept && reference) {
    reference_free(*reference);
    *reference = fresh;
  } else {
    reference_free(fresh);
  }
  graph_free(is_kept ? graph : changed);
  return is_kept ? changed : graph;
}

Graph *gen_layouts(Graph *graph, uint64_t seed, const GenerateOptions *options,
                   Reference **reference) {
  Rng rng = rng_new(~seed); // not the stream that made the graph
  if (!graph || !options->draws_layouts || rng_chance(&rng, 50)) return graph;
  if (rng_chance(&rng, 30) && options->profile.ops[GRAPH_EXPAND] &&
      graph_live_ops(graph) < options->max_ops)
    graph = try_broadcast(&rng, graph, options, reference);
  LIST_EACH (GraphNode, node, graph->main.nodes) {
    if (node->op != GRAPH_INPUT) continue;
    // Most offsets break the alignment of every vector width, and some only of the wider ones.
    if (rng_chance(&rng, 40)) node->offset = RNG_ONE_OF(&rng, int64_t, 1, 1, 2, 3, 4, 7, 8, 33);
    if (rng_chance(&rng, 65) && has_shape_of_numbers(node)) draw_strides(&rng, node, &graph->arena);
  }
  return graph;
}
