// Plans which nodes a value needs, refuses what is too large, and computes the rest in order.
#include "oracle/reference/walk/walk.h"

// Of one plan.
#define MAX_STEPS (INT64_C(1) << 33)
#define MAX_HELD_ELEMENTS (INT64_C(1) << 30)
// Of one operand that a primitive reads through, and of one row that it holds.
#define MAX_READ_ELEMENTS (INT64_C(1) << 30)
#define MAX_ROW (INT64_C(1) << 24)

typedef LIST(const FlatNode *) NodeList;

void walk_free(Walk *walk) {
  arena_free(&walk->arena);
  arena_free(&walk->scratch);
  arena_free(&walk->plan);
}

void walk_resize(Walk *walk) {
  int count = walk->program->nodes.count;
  while (walk->slots.count < count) LIST_PUSH(&walk->arena, &walk->slots, (WalkSlot){0});
  walk->slots.count = count;
  if (walk->stored_below > count) walk->stored_below = count;
}

void walk_restart(Walk *walk, const FlatNode *node, const Tensor *loaded) {
  for (; walk->stored_below > node->id; walk->stored_below--)
    if (!flat_is_source(walk->program->nodes.items[walk->stored_below - 1]))
      walk->slots.items[walk->stored_below - 1].stored = NULL;
  walk->slots.items[node->id] = (WalkSlot){.loaded = loaded};
}

bool walk_can_afford(const FlatNode *node, int64_t steps, int64_t limit, Error *err) {
  return steps <= limit ||
         error_set(err, ERROR_UNSUPPORTED, "computing %s is too much work for the reference",
                   tensor_type_text(&node->type).text);
}

static void note_second_reader(Walk *walk, const FlatNode *node) {
  while (node->prim == PRIM_VIEW && !node->view) node = node->operands[0];
  WalkSlot *slot = &walk->slots.items[node->id];
  if (walk->reuses_blocks && node->lazy && node->prim == PRIM_MAP && node->cost > 1 &&
      !slot->recent)
    slot->recent = ARENA_NEW(&walk->arena, RecentBlock, 1);
}

// The nodes that `root` needs and that are not stored yet, operands first.
static NodeList plan(Walk *walk, const FlatNode *root) {
  typedef struct {
    const FlatNode *node;
    int next;
  } Visit;
  LIST(Visit) stack = {0};
  NodeList order = {0};
  walk->plans++;
  LIST_PUSH(&walk->plan, &stack, (Visit){root, 0});
  while (stack.count) {
    Visit *top = &stack.items[stack.count - 1];
    bool reads_nothing = top->node->elements == 0 || walk->slots.items[top->node->id].loaded;
    if (reads_nothing || top->next == top->node->operand_count) {
      LIST_PUSH(&walk->plan, &order, top->node);
      stack.count--;
      continue;
    }
    const FlatNode *operand = top->node->operands[top->next++];
    WalkSlot *slot = &walk->slots.items[operand->id];
    if (slot->planned == walk->plans) note_second_reader(walk, operand);
    if (slot->stored || slot->planned == walk->plans) continue;
    slot->planned = walk->plans;
    LIST_PUSH(&walk->plan, &stack, (Visit){operand, 0});
  }
  return order;
}

static bool gets_stored(const Walk *walk, const FlatNode *node, const FlatNode *root) {
  return !node->lazy || node == root || walk->slots.items[node->id].loaded;
}

// A gather reads only some elements of its first operand, so that one is left out.
static int first_operand_read_through(const FlatNode *node) {
  return flat_is_pointwise(node) || node->elements == 0 ? node->operand_count
                                                        : node->prim == PRIM_GATHER;
}

double walk_steps(const FlatNode *node) {
  double steps = (double)node->elements * node->cost;
  for (int i = first_operand_read_through(node); i < node->operand_count; i++) {
    const FlatNode *operand = node->operands[i];
    steps += (double)operand->elements * (operand->lazy ? operand->cost : 1);
  }
  return steps;
}

static bool check_reads(const FlatNode *node, Error *err) {
  bool holds_rows = flat_access(node) == READS_WHOLE_ROW && node->elements;
  if (holds_rows && !walk_can_afford(node, node->length, MAX_ROW, err)) return false;
  for (int i = first_operand_read_through(node); i < node->operand_count; i++)
    if (!walk_can_afford(node, node->operands[i]->elements, MAX_READ_ELEMENTS, err)) return false;
  return true;
}

static bool check_plan(const Walk *walk, const NodeList *order, const FlatNode *root, Error *err) {
  int64_t steps = 0, held = 0;
  for (int i = 0; i < order->count; i++) {
    const FlatNode *node = order->items[i];
    if (!walk_can_afford(root, node->elements, INT64_MAX / MAX_RANK, err)) return false;
    if (!gets_stored(walk, node, root) || walk->slots.items[node->id].loaded) continue;
    if (!walk_can_afford(node, node->elements, MAX_STORED_ELEMENTS, err)) return false;
    if (!check_reads(node, err)) return false;
    if (flat_products(node) > 0 && node->elements && !walk->domain->affords_matmul(walk, node, err))
      return false;
    steps += (int64_t)walk_steps(node);
    held += node->elements;
  }
  if (walk->step_limit && !walk_can_afford(root, steps, walk->step_limit, err)) return false;
  return walk_can_afford(root, steps, MAX_STEPS, err) &&
         walk_can_afford(root, held, MAX_HELD_ELEMENTS, err);
}

static void overwrite(Walk *walk, const FlatNode *node, Stored *out) {
  // For each element of the buffer, 1 + the position of the value that lands on it.
  int32_t *writers = ARENA_NEW(&walk->scratch, int32_t, node->elements);
  Cursor cursor;
  cursor_open(&cursor, walk, node->operands[1]);
  for (int32_t i = 0; i < node->operands[1]->elements; i++) {
    uint64_t position = 0;
    CHECK(walk->domain->pack(DT_I64, cursor_next(&cursor), &position), "a position is not exact");
    writers[position] = i + 1;
  }
  cursor_open(&cursor, walk, node->operands[0]);
  for (int64_t i = 0; i < node->elements; i++) {
    Cell cell = *cursor_next(&cursor);
    if (writers[i]) cell = walk_read_one(walk, node->operands[2], writers[i] - 1);
    walk_write(walk, out, &cell, 1);
  }
}

static const void *plain_contents(Walk *walk, const FlatNode *node) {
  const Tensor *loaded = walk->slots.items[node->id].loaded;
  if (loaded) return loaded->data;
  if (node->prim == PRIM_DATA) return node->data;
  if (node->prim != PRIM_DRAW) return NULL;
  Tensor draws = tensor_new(&walk->arena, &node->type);
  for (int64_t i = 0; i < node->elements; i++)
    tensor_set_bits(&draws, i, walk_source_bits(node, i));
  return draws.data;
}

static bool store(Walk *walk, const FlatNode *node, Error *err) {
  Stored *stored = stored_new(walk, node, plain_contents(walk, node));
  if (!flat_is_pointwise(node) && stored->written < node->elements) {
    bool ok = true;
    if (node->prim == PRIM_OVERWRITE)
      overwrite(walk, node, stored);
    else
      ok = walk->domain->whole(walk, node, stored, err);
    arena_free(&walk->scratch);
    if (!ok) return false;
    CHECK(stored->written == node->elements, "primitive %d left elements unwritten", node->prim);
  }
  while (stored->written < node->elements) {
    Cell block[BLOCK];
    Positions run = {NULL, stored->written, block_length(node->elements - stored->written)};
    walk_produce(walk, node, run, block);
    walk_write(walk, stored, block, run.count);
  }
  walk->slots.items[node->id].stored = stored;
  if (node->id >= walk->stored_below) walk->stored_below = node->id + 1;
  return true;
}

const Stored *walk_compute(Walk *walk, const FlatNode *node, Error *err) {
  walk_resize(walk);
  if (walk->slots.items[node->id].stored) return walk->slots.items[node->id].stored;
  NodeList order = plan(walk, node);
  bool ok = check_plan(walk, &order, node, err);
  for (int i = 0; ok && i < order.count; i++)
    if (gets_stored(walk, order.items[i], node)) ok = store(walk, order.items[i], err);
  arena_free(&walk->plan);
  return ok ? walk->slots.items[node->id].stored : NULL;
}
