// If, Loop and Scan. A graph has no control flow, so conditions have to be constants, and loops are
// unrolled.
#include "oracle/onnx/import/core/importer.h"

enum { MOST_ITERATIONS = 4096 };

static const Onnx__GraphProto *subgraph(Importer *im, const char *name) {
  const Onnx__AttributeProto *found = ATTRIBUTE(name, GRAPH);
  REQUIRE(found && found->g, "it has no %s", name);
  return found->g;
}

static bool holds(Importer *im, Val condition) {
  REQUIRE(dtype_of(im, condition) == DT_BOOL, "its condition is not a bool");
  unsigned depends = im->facts.items[condition.value].depends;
  SUPPORT(!(depends & ON_SEED),
          "its condition is not a constant; give the inputs that it depends on with --input");
  if (!depends) return constant_integer(im, condition);
  SizeList folded = constant_sizes(im, condition);
  REQUIRE(folded.count == 1, "its condition has %d elements", folded.count);
  return fixed_size(im, folded.items[0]);
}

static Val give_outputs(Importer *im, ValList results) {
  REQUIRE(results.count && (size_t)results.count >= im->node->n_output,
          "its subgraph gives %d of its %zu outputs", results.count, im->node->n_output);
  for (int i = 1; i < results.count; i++) output(im, i, results.items[i]);
  return results.items[0];
}

static Val branch(Importer *im) {
  const Onnx__GraphProto *then = subgraph(im, "then_branch"),
                         *otherwise = subgraph(im, "else_branch");
  return give_outputs(
      im, inline_subgraph(im, holds(im, input(im, 0)) ? then : otherwise, (ValList){0}));
}

// What an unrolled loop carries from one iteration to the next, and what it collects from each.
typedef struct {
  const Onnx__GraphProto *body;
  ValList state;
  ValList *collected;
  int collections;
} Unrolling;

static Unrolling start_unrolling(Importer *im, ValList state) {
  Unrolling u = {.body = subgraph(im, "body"), .state = state};
  u.collections = (int)u.body->n_output - state.count;
  REQUIRE(u.collections >= 0, "its body has too few outputs");
  u.collected = ARENA_NEW(&im->arena, ValList, u.collections);
  return u;
}

// The body takes `before`, then the state, then `after`.
static void iterate(Importer *im, Unrolling *u, int64_t iteration, ValList before, ValList after) {
  SUPPORT(iteration < MOST_ITERATIONS, "it runs for more than the limit of %d iterations",
          MOST_ITERATIONS);
  LIST_EACH (const Val, x, u->state) LIST_PUSH(&im->arena, &before, *x);
  LIST_EACH (const Val, x, after) LIST_PUSH(&im->arena, &before, *x);
  ValList results = inline_subgraph(im, u->body, before);
  for (int i = 0; i < u->state.count; i++) u->state.items[i] = results.items[i];
  for (int i = 0; i < u->collections; i++)
    LIST_PUSH(&im->arena, &u->collected[i], results.items[u->state.count + i]);
}

static Val stacked(Importer *im, ValList parts, int64_t axis) {
  SUPPORT(parts.count, "it never runs, so its scan outputs have no shape");
  return along(im, GRAPH_STACK, axis, parts.items, parts.count);
}

// The condition is the first of the state.
static Val loop(Importer *im) {
  bool has_count = has_input(im, 0), has_condition = has_input(im, 1);
  REQUIRE(has_count || has_condition, "it has no trip count and no condition, so it never ends");
  int64_t count = has_count ? constant_integer(im, input(im, 0)) : INT64_MAX;
  ValList state = {0}, results = {0};
  LIST_PUSH(&im->arena, &state, has_condition ? input(im, 1) : full(im, DT_BOOL, 1, (Shape){0}));
  for (int i = 2; i < (int)im->node->n_input; i++) LIST_PUSH(&im->arena, &state, input(im, i));
  Unrolling u = start_unrolling(im, state);
  for (int64_t i = 0; i < count && (!has_condition || holds(im, u.state.items[0])); i++) {
    ValList counter = {0};
    LIST_PUSH(&im->arena, &counter, full(im, DT_I64, i, (Shape){0}));
    iterate(im, &u, i, counter, (ValList){0});
  }
  for (int i = 1; i < u.state.count; i++) LIST_PUSH(&im->arena, &results, u.state.items[i]);
  for (int i = 0; i < u.collections; i++)
    LIST_PUSH(&im->arena, &results, stacked(im, u.collected[i], 0));
  return give_outputs(im, results);
}

// One number for each scanned tensor, or zeros.
static const int64_t *per_tensor(Importer *im, const char *name, int count) {
  IntList list = ints_attribute(im, name);
  REQUIRE(!list.count || list.count == count, "the attribute %s needs %d entries", name, count);
  return list.count ? list.items : ARENA_NEW(&im->arena, int64_t, count);
}

static Val scan(Importer *im) {
  SUPPORT(im->opset >= 9, "the batched Scan of opset 8 is not supported");
  int count = (int)int_attribute(im, "num_scan_inputs", 0);
  REQUIRE(count > 0 && (size_t)count <= im->node->n_input,
          "num_scan_inputs does not fit its inputs");
  int first = (int)im->node->n_input - count;
  const int64_t *axes = per_tensor(im, "scan_input_axes", count),
                *reversed = per_tensor(im, "scan_input_directions", count);
  ValList state = {0};
  for (int i = 0; i < first; i++) LIST_PUSH(&im->arena, &state, input(im, i));
  Unrolling u = start_unrolling(im, state);
  int64_t length = fixed_at(im, input(im, first), (int)axes[0]);
  for (int i = 1; i < count; i++)
    REQUIRE(fixed_at(im, input(im, first + i), (int)axes[i]) == length,
            "its scanned inputs differ in length");
  for (int64_t t = 0; t < length; t++) {
    ValList items = {0};
    for (int i = 0; i < count; i++) {
      Val x = input(im, first + i);
      LIST_PUSH(
          &im->arena, &items,
          item_at(im, x, axis_in(im, axes[i], rank_of(im, x)), reversed[i] ? length - 1 - t : t));
    }
    iterate(im, &u, t, (ValList){0}, items);
  }
  axes = per_tensor(im, "scan_output_axes", u.collections);
  reversed = per_tensor(im, "scan_output_directions", u.collections);
  for (int i = 0; i < u.collections; i++) {
    Val y = stacked(im, u.collected[i], axes[i]);
    LIST_PUSH(&im->arena, &u.state, reversed[i] ? flip(im, y, axes[i]) : y);
  }
  return give_outputs(im, u.state);
}

const Operator control_operators[] = {
    {"If", .convert = branch}, {"Loop", .convert = loop}, {"Scan", .convert = scan}, {0}};
