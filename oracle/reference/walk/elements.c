// Storing elements, and reading them from stores, sources and moves.
#include <sys/mman.h>

#include "oracle/reference/walk/walk.h"

enum { MAX_UNPACKED = 4096 }; // smaller values are not worth packing

void *walk_alloc(Arena *arena, size_t count, size_t size) {
  const size_t huge_page = 2 << 20;
  char *items = arena_alloc(arena, count, size);
  size_t skipped = -(uintptr_t)items % huge_page;
  if (count * size >= 2 * huge_page)
    madvise(items + skipped, (count * size - skipped) / huge_page * huge_page, MADV_HUGEPAGE);
  return items;
}

const Tensor *walk_packed(const Walk *walk, const FlatNode *node) {
  const Stored *stored = walk->slots.items[node->id].stored;
  return stored && !stored->cells ? &stored->packed : NULL;
}

static inline void copy_cell(const Walk *walk, void *to, const void *from) {
  if (walk->keeps_spread)
    memcpy(to, from, sizeof(Cell));
  else
    memcpy(to, from, sizeof(Enclosure));
}

void stored_read(const Walk *walk, const Stored *stored, Positions positions, Cell *out) {
  if (stored->cells) {
    size_t bytes = walk_cell_bytes(walk);
    for (int i = 0; i < positions.count; i++)
      copy_cell(walk, &out[i], stored->cells + position_at(positions, i) * bytes);
    return;
  }
  uint64_t bits[BLOCK];
  for (int i = 0; i < positions.count; i++)
    bits[i] = tensor_bits(&stored->packed, position_at(positions, i));
  walk->domain->unpack(walk, stored->node, bits, positions.count, out);
}

static void unpack_written(Walk *walk, Stored *stored) {
  size_t bytes = walk_cell_bytes(walk);
  char *cells = walk_alloc(&walk->arena, stored->node->elements, bytes);
  for (int64_t start = 0; start < stored->written; start += BLOCK) {
    Cell block[BLOCK];
    Positions run = {NULL, start, block_length(stored->written - start)};
    stored_read(walk, stored, run, block);
    for (int i = 0; i < run.count; i++) copy_cell(walk, cells + (start + i) * bytes, &block[i]);
  }
  stored->cells = cells;
}

Stored *stored_new(Walk *walk, const FlatNode *node, const void *bits) {
  Stored *stored = ARENA_NEW(&walk->arena, Stored, 1);
  *stored = (Stored){
      node, {.type = node->type, .data = (void *)bits}, .written = bits ? node->elements : 0};
  if (node->elements <= MAX_UNPACKED)
    unpack_written(walk, stored);
  else if (!bits)
    stored->packed.data = walk_alloc(&walk->arena, tensor_type_bytes(&node->type), 1);
  return stored;
}

void walk_write(Walk *walk, Stored *stored, const Cell *cells, int64_t count) {
  size_t bytes = walk_cell_bytes(walk);
  for (int64_t i = 0; i < count; i++, stored->written++) {
    if (!stored->cells) {
      uint64_t bits;
      bool is_plain = !walk->keeps_spread || cells[i].spread.terms == 0;
      if (is_plain && walk->domain->pack(stored->packed.type.dtype, &cells[i], &bits)) {
        tensor_set_bits(&stored->packed, stored->written, bits);
        continue;
      }
      unpack_written(walk, stored);
    }
    copy_cell(walk, stored->cells + stored->written * bytes, &cells[i]);
  }
}

uint64_t walk_source_bits(const FlatNode *node, int64_t position) {
  switch (node->prim) {
  case PRIM_DATA:
    return tensor_bits(&(Tensor){.type = node->type, .data = (void *)node->data}, position);
  case PRIM_CONSTANT: return node->bits;
  case PRIM_IOTA: return (uint64_t)position;
  default: return draw_element(node->draw, node->type.dtype, position);
  }
}

static void repeat_first(const Walk *walk, Cell *cells, int count) {
  for (int i = 1; i < count; i++) copy_cell(walk, &cells[i], cells);
}

static void produce_source(const Walk *walk, const FlatNode *node, Positions positions, Cell *out) {
  if (node->prim == PRIM_CONSTANT) {
    walk->domain->unpack(walk, node, &node->bits, 1, out);
    repeat_first(walk, out, positions.count);
    return;
  }
  uint64_t bits[BLOCK];
  for (int i = 0; i < positions.count; i++)
    bits[i] = walk_source_bits(node, position_at(positions, i));
  walk->domain->unpack(walk, node, bits, positions.count, out);
}

static void produce_view(Walk *walk, const FlatNode *node, Positions positions, Cell *out) {
  const StridedView *view = node->view;
  if (!view) {
    walk_read(walk, node->operands[0], positions, out);
    return;
  }
  int last = view->rank - 1;
  if (last == 0 && view->strides[0] == 0) {
    walk_read(walk, node->operands[0], (Positions){NULL, view->offset, 1}, out);
    repeat_first(walk, out, positions.count);
    return;
  }
  int64_t sources[BLOCK], left_in_row = 0, source = 0;
  for (int i = 0; i < positions.count; i++, left_in_row--, source += view->strides[last]) {
    if (positions.at || left_in_row == 0) {
      int64_t rest = position_at(positions, i);
      left_in_row = view->shape[last] - rest % view->shape[last];
      source = view->offset;
      for (int axis = last; axis > 0; rest /= view->shape[axis--])
        source += rest % view->shape[axis] * view->strides[axis];
      source += rest * view->strides[0];
    }
    sources[i] = source;
  }
  walk_read(walk, node->operands[0], (Positions){sources, 0, positions.count}, out);
}

// Which operand of a pad or a concat holds an element, and where.
typedef struct {
  int operand;
  int64_t position;
} ElementPlace;

static ElementPlace place_in_pad(const FlatNode *node, int64_t position) {
  const TensorType *inner = &node->operands[0]->type;
  int64_t source = 0, stride = 1;
  for (int axis = inner->rank - 1; axis >= 0; axis--) {
    int64_t coordinate = position % node->type.shape[axis] - node->starts[axis];
    if (coordinate < 0 || coordinate >= inner->shape[axis]) return (ElementPlace){1, 0};
    source += coordinate * stride;
    stride *= inner->shape[axis];
    position /= node->type.shape[axis];
  }
  return (ElementPlace){0, source};
}

static ElementPlace place_in_concat(const FlatNode *node, int64_t position) {
  const int64_t *starts = node->starts;
  int64_t row = position / starts[node->operand_count];
  int64_t column = position % starts[node->operand_count];
  int first = 0;
  for (int past = node->operand_count; past - first > 1;) {
    int middle = (first + past) / 2;
    if (starts[middle] <= column)
      first = middle;
    else
      past = middle;
  }
  return (ElementPlace){first, row * (starts[first + 1] - starts[first]) + column - starts[first]};
}

static void produce_pieces(Walk *walk, const FlatNode *node, Positions positions, Cell *out) {
  int operands[BLOCK];
  int64_t sources[BLOCK];
  for (int i = 0; i < positions.count; i++) {
    int64_t position = position_at(positions, i);
    ElementPlace place =
        node->prim == PRIM_PAD ? place_in_pad(node, position) : place_in_concat(node, position);
    operands[i] = place.operand;
    sources[i] = place.position;
  }
  for (int start = 0, end = 0; start < positions.count; start = end) {
    while (end < positions.count && operands[end] == operands[start]) end++;
    walk_read(walk, node->operands[operands[start]], (Positions){sources + start, 0, end - start},
              out + start);
  }
}

void walk_produce(Walk *walk, const FlatNode *node, Positions positions, Cell *out) {
  if (flat_is_source(node))
    produce_source(walk, node, positions, out);
  else if (node->prim == PRIM_VIEW)
    produce_view(walk, node, positions, out);
  else if (node->prim == PRIM_MAP)
    walk->domain->map(walk, node, positions, out);
  else
    produce_pieces(walk, node, positions, out);
}

static void read_recent(Walk *walk, const FlatNode *node, RecentBlock *recent, Positions run,
                        Cell *out) {
  if (recent->plan != walk->plans || recent->positions.start != run.start ||
      recent->positions.count != run.count) {
    walk_produce(walk, node, run, recent->cells);
    recent->plan = walk->plans, recent->positions = run;
  }
  for (int i = 0; i < run.count; i++) copy_cell(walk, &out[i], &recent->cells[i]);
}

void walk_read(Walk *walk, const FlatNode *node, Positions positions, Cell *out) {
  const WalkSlot *slot = &walk->slots.items[node->id];
  if (slot->stored)
    stored_read(walk, slot->stored, positions, out);
  else if (slot->recent && !positions.at)
    read_recent(walk, node, slot->recent, positions, out);
  else
    walk_produce(walk, node, positions, out);
}

void walk_read_run(Walk *walk, const FlatNode *node, int64_t start, int64_t count, Cell *out) {
  for (int64_t done = 0; done < count; done += BLOCK)
    walk_read(walk, node, (Positions){NULL, start + done, block_length(count - done)}, out + done);
}

Cell walk_read_one(Walk *walk, const FlatNode *node, int64_t position) {
  Cell cell = {0};
  walk_read(walk, node, (Positions){NULL, position, 1}, &cell);
  return cell;
}
