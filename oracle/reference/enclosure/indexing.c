// `gather` and the scatters on enclosures. An undecided index may be any in its interval.
#include "oracle/reference/enclosure/enclose.h"

#define MAX_INDEXED_READS (INT64_C(1) << 28)

// Indices before the negative ones are wrapped. None, when it may be out of range.
typedef struct {
  int64_t first, count;
} Candidates;

static int64_t candidate(const FlatNode *node, Candidates candidates, int64_t i) {
  int64_t index = candidates.first + i;
  return index < 0 ? index + node->length : index;
}

static Candidates *read_indices(Walk *walk, const FlatNode *node, int64_t *total, Error *err) {
  const FlatNode *indices = node->operands[1];
  if (!walk_can_afford(node, indices->elements, MAX_INDEXED_READS, err)) return NULL;
  Candidates *all = ARENA_NEW(&walk->scratch, Candidates, indices->elements);
  Cursor cursor;
  cursor_open(&cursor, walk, indices);
  *total = 0;
  for (int64_t i = 0; i < indices->elements && *total <= MAX_INDEXED_READS; i++) {
    Enclosure index = cursor_next(&cursor)->set;
    Integer low = integer_of(indices->type.dtype, index.low);
    Integer high = integer_of(indices->type.dtype, index.high);
    if (index.flags & IS_UNSPECIFIED || low < -node->length || high >= node->length) continue;
    int64_t count = (int64_t)(high - low + 1);
    all[i] = (Candidates){(int64_t)low, count < node->length ? count : node->length};
    *total += all[i].count;
  }
  int64_t reads = flat_times(*total, flat_times(node->rows, node->columns));
  return walk_can_afford(node, reads, MAX_INDEXED_READS, err) ? all : NULL;
}

static Cell either_cell(const Walk *walk, const FlatNode *node, const Cell *a, Cell b) {
  if (walk->keeps_spread) b.spread = spread_either(a, &b);
  b.set = enclosure_hull(node->type.dtype, a->set, b.set);
  return b;
}

static Cell gather_one(Walk *walk, const FlatNode *node, int64_t row, Candidates candidates,
                       int64_t column) {
  Cell out = {.set = enclosure_of_flags(IS_UNSPECIFIED)};
  for (int64_t i = 0; i < candidates.count; i++) {
    int64_t line = row * node->length + candidate(node, candidates, i);
    Cell cell = walk_read_one(walk, node->operands[0], line * node->columns + column);
    out = i ? either_cell(walk, node, &out, cell) : cell;
  }
  return out;
}

bool enclose_gather(Walk *walk, const FlatNode *node, Stored *out, Error *err) {
  int64_t total;
  const Candidates *indices = read_indices(walk, node, &total, err);
  if (!indices) return false;
  for (int64_t row = 0; row < node->rows; row++)
    for (int64_t i = 0; i < node->operands[1]->elements; i++)
      for (int64_t column = 0; column < node->columns; column++)
        enclose_write(walk, out, gather_one(walk, node, row, indices[i], column));
  return true;
}

// For each index along the axis, a chain of the updates that may land on it, in order.
typedef struct {
  int32_t update, next; // `next` counts from 1, and 0 ends the chain
} Link;

typedef struct {
  Walk *walk;
  const FlatNode *node;
  const Candidates *indices;
  int32_t *heads;
  Link *links;
  Accumulator accumulator;
} Scatter;

// The updates are added to the element one by one, or summed and rounded first.
static Cell scatter_one(const Scatter *scatter, const Cell *start, int64_t row, int64_t index,
                        int64_t column) {
  const FlatNode *node = scatter->node;
  DType dtype = node->type.dtype;
  Sum updates = sum_start(scatter->walk, dtype, &scatter->accumulator), all = updates;
  sum_add(&all, start);
  for (int32_t at = scatter->heads[index]; at; at = scatter->links[at - 1].next) {
    int32_t update = scatter->links[at - 1].update;
    int64_t line = row * node->operands[1]->elements + update;
    Cell term = walk_read_one(scatter->walk, node->operands[2], line * node->columns + column);
    if (scatter->indices[update].count > 1) {
      term.set =
          enclosure_hull(dtype, term.set, is_float(dtype) ? enclosure_of(0) : enclosure_of_bits(0));
      term.spread.slack = 0;
    }
    sum_add(&updates, &term);
    sum_add(&all, &term);
  }
  Cell out = sum_result(&all, 1);
  if (!is_float(dtype) || !scatter->heads[index] || out.set.flags & IS_UNSPECIFIED) return out;
  Enclosure added =
      enclosure_add(&scatter->accumulator.result, start->set, sum_result(&updates, 1).set);
  out.set = with_either_zero(enclosure_join(out.set, added));
  return out;
}

// The element is any one of the updates that may land on it, or its old value if none is sure to.
static Cell overwrite_one(const Scatter *scatter, const Cell *start, int64_t row, int64_t index,
                          int64_t column) {
  const FlatNode *node = scatter->node;
  Cell out = *start;
  bool is_sure = false;
  for (int32_t at = scatter->heads[index]; at; at = scatter->links[at - 1].next)
    is_sure |= scatter->indices[scatter->links[at - 1].update].count == 1;
  for (int32_t at = scatter->heads[index]; at; at = scatter->links[at - 1].next) {
    int64_t line = row * node->operands[1]->elements + scatter->links[at - 1].update;
    Cell update = walk_read_one(scatter->walk, node->operands[2], line * node->columns + column);
    out = is_sure && at == scatter->heads[index] ? update
                                                 : either_cell(scatter->walk, node, &out, update);
  }
  return out;
}

bool enclose_scatter(Walk *walk, const FlatNode *node, Stored *out, Error *err) {
  int64_t total;
  Scatter scatter = {walk, node, read_indices(walk, node, &total, err), .heads = NULL};
  if (!scatter.indices) return false;
  scatter.heads = ARENA_NEW(&walk->scratch, int32_t, node->length);
  scatter.links = ARENA_NEW(&walk->scratch, Link, total);
  scatter.accumulator = enclose_accumulator(walk, node);
  bool in_range = true;
  for (int32_t update = (int32_t)node->operands[1]->elements, used = 0; update-- > 0;) {
    in_range &= scatter.indices[update].count > 0;
    for (int64_t i = 0; i < scatter.indices[update].count; i++) {
      int32_t *head = &scatter.heads[candidate(node, scatter.indices[update], i)];
      scatter.links[used++] = (Link){update, *head};
      *head = used;
    }
  }
  Cursor start;
  cursor_open(&start, walk, node->operands[0]);
  for (int64_t line = 0; line < node->rows * node->length; line++)
    for (int64_t column = 0; column < node->columns; column++) {
      Cell cell = {.set = enclosure_of_flags(IS_UNSPECIFIED)};
      if (in_range)
        cell = (node->prim == PRIM_SCATTER ? overwrite_one : scatter_one)(
            &scatter, cursor_next(&start), line / node->length, line % node->length, column);
      enclose_write(walk, out, cell);
    }
  return true;
}
