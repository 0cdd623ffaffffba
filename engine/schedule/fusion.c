#include "engine/schedule/fusion.h"

#include "engine/uop/size.h"

enum {
  MOST_DEPTH = 160,       // of the ops in one kernel, which bounds recursion and compile time
  MOST_REDUCED_AXES = 16, // in one kernel
  MOST_COPIES = 4,        // of one op in all kernels together
  CHEAP_WORK = 8,         // ops that are worth recomputing rather than storing
  MOST_TESTED_PARTS = 4,  // of a join that is fused, where each element tests every part
  SATURATED = 1024,
};

// One copy of a node: the kernel that it is in, and the views on the way down to it.
typedef struct {
  const UOp *kernel;
  uint64_t path;
} UseSite;

typedef struct {
  // From the sources.
  int work; // ops above the nearest loads and reductions
  int device;
  const UOp *storage;
  // From the users.
  UseSite places[MOST_COPIES];
  int place_count, more_places, users, depth;
  int repeats; // how often views above may read one element
  bool in_reduction, gated, stored;
  int reduced_axes; // of the kernel whose root this is
} Use;

static Use *use_of(const Fusion *fusion, const UOp *node) {
  return (Use *)node_map_get(&fusion->uses, node);
}

bool fusion_stores(const Fusion *fusion, const UOp *node) {
  const Use *use = use_of(fusion, node);
  return use && use->stored;
}

bool fusion_has_one_user(const Fusion *fusion, const UOp *node) {
  return use_of(fusion, node)->users == 1;
}
int fusion_device(const Fusion *fusion, const UOp *node) { return use_of(fusion, node)->device; }

static bool is_reshape(const UOp *node) {
  return node->op == OP_RESHAPE || node->op == OP_CONTIGUOUS;
}

const UOp *fusion_storage(const Fusion *fusion, const UOp *node) {
  const Use *use = use_of(fusion, node);
  return use ? use->storage : node;
}

static int saturate(Wide count) { return (int)wide_min(count, SATURATED); }

static bool always_has_buffer(const UOp *node) {
  Op op = node->op;
  return op == OP_INPUT || op == OP_RESULT || op == OP_CALL || op == OP_COPY || op == OP_ASSIGN;
}

static bool is_tensor(const UOp *node) { return node->op != OP_SHAPE && !uop_is_uniform(node); }

static bool is_too_large(const UOp *node) { return shape_is_too_large(node->shape); }

static bool runs_in_order(const UOp *node) {
  Op op = node->op;
  return op == OP_SCATTER || op == OP_SCAN || op == OP_MERGE || op == OP_ATTENTION;
}

bool fusion_stores_by_part(const UOp *node) {
  return (node->op == OP_CONCAT || node->op == OP_STACK) && node->count > MOST_TESTED_PARTS &&
         dtype_in(node->dtype, STORABLE) && !is_too_large(node);
}

static bool has_own_kernels(const UOp *node) {
  return runs_in_order(node) || fusion_stores_by_part(node);
}

static void describe_from_sources(Fusion *fusion, const UOp *node, Use *use) {
  for (int i = 0; i < node->count && !always_has_buffer(node); i++) {
    const Use *source = use_of(fusion, node->src[i]);
    use->work = saturate(use->work + source->work);
    use->device = (int)wide_max(use->device, source->device);
  }
  use->work += !op_is(node->op, IS_VIEW) && node->op != OP_IOTA;
  if (!is_tensor(node) || always_has_buffer(node) || node->op == OP_REDUCE_AXES ||
      node->op == OP_CONTIGUOUS || has_own_kernels(node))
    use->work = 0;
  use->storage = is_reshape(node) ? fusion_storage(fusion, node->src[0]) : node;
  if (node->op == OP_COPY) use->device = (int)node->arg.i;
}

static bool is_contraction(const UOp *node) {
  return node->op == OP_REDUCE_AXES && node->src[0]->op == OP_MUL;
}

static bool exceeds_reduced_axes(Fusion *fusion, const UOp *node, const Use *use) {
  bool exceeds = use->more_places;
  for (int i = 0; i < use->place_count; i++) {
    int *axes = &use_of(fusion, use->places[i].kernel)->reduced_axes;
    *axes += __builtin_popcount(reduce_axes(node));
    exceeds |= *axes > MOST_REDUCED_AXES;
  }
  return exceeds;
}

static bool deserves_buffer(Fusion *fusion, const UOp *node, const Use *use) {
  if (!dtype_in(node->dtype, STORABLE)) return false;
  int copies = use->place_count + use->more_places;
  if (node->op == OP_REDUCE_AXES) {
    bool is_wasteful =
        copies > 1 || use->repeats > 1 || use->gated || (use->in_reduction && is_contraction(node));
    if (is_wasteful && !is_too_large(node)) return true;
    return use->depth > MOST_DEPTH || exceeds_reduced_axes(fusion, node, use);
  }
  bool is_view = op_is(node->op, IS_VIEW), is_cheap = use->work <= CHEAP_WORK;
  if (is_too_large(node)) return !is_view && (copies >= SATURATED || use->depth > 8 * MOST_DEPTH);
  if (use->depth > MOST_DEPTH) return true;
  if (is_view || (is_cheap && !uop_contains(node, OP_INPUT))) return false;
  return copies > MOST_COPIES || (use->in_reduction && use->repeats >= 4) ||
         (!is_cheap && (copies > 1 || use->repeats >= 16));
}

static int repeats_of(const UOp *node, int source) {
  if (node->op == OP_WINDOW) return saturate(uop_size(node, uop_rank(node) - 1)->range.hi);
  if (node->op == OP_GATHER && source == 0) return 2; // it depends on the data
  if (node->op == OP_ATTENTION && (source == ATTEND_K || source == ATTEND_V)) return SATURATED;
  int repeats = 1;
  for (int axis = 0; node->op == OP_EXPAND && axis < uop_rank(node); axis++)
    if (uop_size(node, axis) != uop_size(node->src[0], axis))
      repeats = saturate(repeats * wide_max(uop_size(node, axis)->range.hi, 1));
  return repeats;
}

static void add_place(Use *use, UseSite place) {
  for (int i = 0; i < use->place_count; i++)
    if (use->places[i].kernel == place.kernel && use->places[i].path == place.path) return;
  if (use->place_count < MOST_COPIES)
    use->places[use->place_count++] = place;
  else
    use->more_places = saturate(use->more_places + 1);
}

static void pass_down(const UOp *node, const Use *above, int source, Use *below) {
  Op op = node->op;
  bool keeps_position = op_is(op, IS_ALU) || op == OP_ROUNDED || op == OP_CONTIGUOUS;
  for (int i = 0; i < above->place_count; i++) {
    UseSite place = above->places[i];
    // A collision only makes two copies look like one.
    if (!keeps_position) place.path = place.path * 1000003 + node->id * UINT64_C(64) + source;
    add_place(below, place);
  }
  below->more_places = saturate(below->more_places + above->more_places);
  below->users++;
  below->depth = (int)wide_max(below->depth, above->depth + 1);
  below->repeats = saturate(wide_max(below->repeats, above->repeats * repeats_of(node, source)));
  below->in_reduction |=
      above->in_reduction || op == OP_REDUCE_AXES || (op == OP_ATTENTION && source != ATTEND_MASK);
  bool tests_parts = (op == OP_STACK || op == OP_CONCAT) && !fusion_stores_by_part(node);
  below->gated |= above->gated || op == OP_PAD || tests_parts || runs_in_order(node);
}

static void visit(Fusion *fusion, const UOp *node, Use *use) {
  bool wants_buffers = node->op == OP_SINK || node->op == OP_CALL || node->op == OP_COPY ||
                       (node->op == OP_CONTIGUOUS && !is_too_large(node));
  for (int i = 0; wants_buffers && i < node->count; i++)
    if (dtype_in(node->src[i]->dtype, STORABLE))
      use_of(fusion, fusion_storage(fusion, node->src[i]))->stored = true;
  if (node->op == OP_SINK || !is_tensor(node)) return;

  use->stored |= always_has_buffer(node) || has_own_kernels(node) ||
                 (!use->stored && !is_reshape(node) && deserves_buffer(fusion, node, use));
  if (use->stored)
    *use = (Use){.device = use->device,
                 .storage = node,
                 .places = {{node, 0}},
                 .place_count = 1,
                 .repeats = 1,
                 .stored = true};
  for (int i = 0; i < node->count; i++) pass_down(node, use, i, use_of(fusion, node->src[i]));
}

Fusion fusion_decide(Pool *pool, const UOp *sink) {
  Fusion fusion = {.uses.arena = &pool->scratch};
  UOpList order = uop_sorted(pool, sink);
  Use *uses = ARENA_NEW(&pool->scratch, Use, order.count);
  for (int i = 0; i < order.count; i++) {
    node_map_put(&fusion.uses, order.items[i], &uses[i]);
    describe_from_sources(&fusion, order.items[i], &uses[i]);
  }
  for (int i = order.count - 1; i >= 0; i--) visit(&fusion, order.items[i], &uses[i]);
  for (int i = 0; i < order.count; i++)
    if (uses[i].stored) LIST_PUSH(&pool->scratch, &fusion.stored, order.items[i]);
  return fusion;
}
