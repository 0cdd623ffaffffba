#include "engine/schedule/ranges.h"

#include <string.h>
#include <xxhash.h>

#include "engine/rules/linear.h"
#include "engine/uop/kernel.h"
#include "engine/uop/size.h"

typedef struct {
  Position position;
  int rank;
  uint32_t id;
} KnownPosition;

typedef struct {
  const UOp *value;
  // A product that only movement has touched, so an add or a sum may skip its rounding. This is
  // settled here, since after simplification `x * 1` or a sum of one term would look the same.
  bool is_open_product;
} Element;

static const UOp *number_var(void *context, const UOp *node, const UOp *const *src) {
  Builder *b = context;
  if (node->op != OP_VAR) return uop_rebuild(b->pool, node, src);
  LIST_PUSH(&b->pool->scratch, &b->out.vars, node);
  return uop_make(b->pool, OP_VAR, DT_VOID, b->out.vars.count - 1, src, 2);
}

// A size of the program, in the kernel's own vars.
static const UOp *own_size(Builder *b, const UOp *size) {
  return uop_is_const(size) ? size : uop_map(b->pool, size, &b->sizes, number_var, b);
}

static const UOp *size_at(Builder *b, const UOp *tensor, int axis) {
  return own_size(b, uop_size(tensor, axis));
}

static const KnownPosition *know(Builder *b, const Position *position, int rank) {
  size_t bytes = (1 + rank) * sizeof position->gate;
  for (uint64_t key = XXH3_64bits(position, bytes);; key++) {
    const KnownPosition *known = map_find(&b->positions, key);
    if (known && known->rank == rank && memcmp(&known->position, position, bytes) == 0)
      return known;
    if (known) continue;
    known = arena_copy(&b->pool->scratch, &(KnownPosition){*position, rank, b->positions.count}, 1,
                       sizeof *known);
    map_put(&b->positions, key, known);
    return known;
  }
}

static const UOp *flatten(Builder *b, const UOp *tensor, const Position *p, int first, int end) {
  const UOp *flat = b->zero, *stride = uop_index(b->pool, 1);
  for (int axis = end - 1; axis >= first; axis--) {
    if (uop_is_int(uop_size(tensor, axis), 1)) continue;
    flat = index_add(b->pool, index_mul(b->pool, p->at[axis], stride), flat);
    if (axis > first) stride = index_mul(b->pool, stride, size_at(b, tensor, axis));
  }
  return flat;
}

static void unflatten(Builder *b, const UOp *flat, const UOp *tensor, Position *p, int first,
                      int end) {
  for (; first < end && uop_is_int(uop_size(tensor, first), 1); first++) p->at[first] = b->zero;
  for (int axis = end - 1; axis > first; axis--) {
    const UOp *size = size_at(b, tensor, axis);
    p->at[axis] = uop_is_int(size, 1) ? b->zero : uop_binary(b->pool, OP_MOD, flat, size);
    if (!uop_is_int(size, 1)) flat = uop_binary(b->pool, OP_DIV, flat, size);
  }
  if (first < end) p->at[first] = flat;
}

// Axes are regrouped only between points where both shapes have the same elements before them.
static void through_reshape(Builder *b, const UOp *node, const Position *from, Position *to) {
  const UOp *x = node->src[0], *before[MAX_UOP_RANK + 1] = {uop_index(b->pool, 1)},
            *own = before[0];
  for (int axis = 0; axis < uop_rank(x); axis++)
    before[axis + 1] = size_mul(b->pool, before[axis], uop_size(x, axis));
  int first = 0, first_of_x = 0;
  for (int end = 1; end < uop_rank(node); end++) {
    own = size_mul(b->pool, own, uop_size(node, end - 1));
    int end_of_x = first_of_x;
    while (end_of_x <= uop_rank(x) && before[end_of_x] != own) end_of_x++;
    if (end_of_x > uop_rank(x)) continue;
    unflatten(b, flatten(b, node, from, first, end), x, to, first_of_x, end_of_x);
    first = end, first_of_x = end_of_x;
  }
  unflatten(b, flatten(b, node, from, first, uop_rank(node)), x, to, first_of_x, uop_rank(x));
}

static Position through_view(Builder *b, const UOp *node, const Position *from) {
  Pool *pool = b->pool;
  const UOp *x = node->src[0];
  Position to = *from;
  if (node->op == OP_RESHAPE) through_reshape(b, node, from, &to);
  for (int axis = 0; axis < uop_rank(x); axis++) {
    const UOp *at = from->at[axis];
    if (node->op == OP_PERMUTE) to.at[permute_source_axis(node, axis)] = at;
    if (node->op == OP_EXPAND && uop_is_int(uop_size(x, axis), 1)) to.at[axis] = b->zero;
    if (node->op == OP_SHRINK)
      to.at[axis] = index_add(pool, at, own_size(b, node->src[2]->src[axis]));
    if (node->op == OP_FLIP && node->arg.u >> axis & 1)
      to.at[axis] =
          uop_binary(pool, OP_SUB, own_size(b, size_add_int(pool, uop_size(x, axis), -1)), at);
    if (node->op == OP_WINDOW && node->arg.i == axis) {
      const UOp *start = index_mul(pool, at, node->src[2]);
      to.at[axis] = index_add(pool, start, index_mul(pool, from->at[uop_rank(x)], node->src[3]));
    }
  }
  return to;
}

static const UOp *buffer_for(Builder *b, const UOp *tensor, int slot) {
  return uop_buffer(b->pool, SPACE_GLOBAL, slot, tensor->dtype,
                    own_size(b, shape_elements(b->pool, tensor->shape)));
}

static const UOp *load(Builder *b, const UOp *tensor, const Position *p) {
  const UOp *buffer = node_map_get(&b->buffers, tensor);
  if (!buffer) {
    LIST_PUSH(&b->pool->scratch, &b->out.reads, tensor);
    node_map_put(&b->buffers, tensor, buffer = buffer_for(b, tensor, b->out.reads.count));
  }
  return uop_load(b->pool, buffer, flatten(b, tensor, p, 0, uop_rank(tensor)), p->gate);
}

static Element element_at(Builder *b, const UOp *node, const Position *p);

static Element elementwise(Builder *b, const UOp *node, const Position *p) {
  const UOp *src[3] = {0};
  int open = -1;
  for (int i = 0; i < node->count; i++) {
    Element operand = element_at(b, node->src[i], p);
    src[i] = operand.value;
    if (operand.is_open_product) open = i;
  }
  if (node->op == OP_ADD && open >= 0)
    return (Element){UOP(b->pool, OP_MULACC, 0, src[open]->src[0], src[open]->src[1], src[!open]),
                     false};
  bool opens = node->op == OP_MUL && dtype_in(node->dtype, op_info[OP_PRODUCT].dtypes) &&
               fusion_has_one_user(b->fusion, node);
  return (Element){uop_rebuild(b->pool, node, src), opens};
}

// Moves one axis of `p` into a part that spans [begin, begin + size) of the whole, and returns
// whether it lies inside.
static const UOp *enter_part(Builder *b, Position *p, int axis, const UOp *begin, const UOp *size,
                             const UOp *whole) {
  Pool *pool = b->pool;
  const UOp *inside = uop_bool(pool, true), *end = size_add(pool, begin, size), *at = p->at[axis];
  if (!uop_is_int(begin, 0)) {
    inside = uop_binary(pool, OP_LE, own_size(b, begin), at);
    p->at[axis] = uop_binary(pool, OP_SUB, at, own_size(b, begin));
  }
  return end == whole ? inside
                      : gate_and(pool, inside, uop_binary(pool, OP_LT, at, own_size(b, end)));
}

static const UOp *padded(Builder *b, const UOp *node, Position p) {
  const UOp *x = node->src[0], *inside = uop_bool(b->pool, true);
  if (shape_is_empty(x->shape)) return node->src[3];
  for (int axis = 0; axis < uop_rank(x); axis++)
    inside = gate_and(
        b->pool, inside,
        enter_part(b, &p, axis, node->src[2]->src[axis], uop_size(x, axis), uop_size(node, axis)));
  p.gate = gate_and(b->pool, p.gate, inside);
  return uop_where(b->pool, inside, element_at(b, x, &p).value, node->src[3]);
}

static const UOp *joined(Builder *b, const UOp *node, const Position *whole) {
  Pool *pool = b->pool;
  int axis = (int)node->arg.i;
  const UOp *value = NULL, *begin = b->zero;
  for (int i = 0; i < node->count; i++) {
    const UOp *part = node->src[i],
              *size = node->op == OP_STACK ? uop_index(pool, 1) : uop_size(part, axis);
    if (uop_is_int(size, 0)) continue;
    Position p = *whole;
    const UOp *inside = enter_part(b, &p, axis, begin, size, uop_size(node, axis));
    p.gate = gate_and(pool, p.gate, inside);
    if (node->op == OP_STACK)
      memmove(p.at + axis, p.at + axis + 1, (uop_rank(part) - axis) * sizeof *p.at);
    const UOp *own = element_at(b, part, &p).value;
    value = value ? uop_where(pool, inside, own, value) : own;
    begin = size_add(pool, begin, size);
  }
  return value;
}

// A position out of range gives an unspecified value, but never a stray access.
static const UOp *gathered(Builder *b, const UOp *node, Position p) {
  Pool *pool = b->pool;
  const UOp *x = node->src[0], *size = size_at(b, x, (int)node->arg.i),
            *index = element_at(b, node->src[1], &p).value;
  index = uop_binary(pool, OP_MIN, index, uop_binary_int(pool, OP_ADD, size, -1));
  p.at[node->arg.i] = uop_binary(pool, OP_MAX, index, b->zero);
  if (size->range.lo < 1) p.gate = gate_and(pool, p.gate, uop_binary(pool, OP_LT, b->zero, size));
  return element_at(b, x, &p).value;
}

// Gives each of the axes a new range, unless its size is 1, and returns how many there are.
static int open_ranges(Builder *b, const UOp *tensor, unsigned axes, Position *p,
                       const UOp **ranges) {
  int count = 0;
  for (int axis = 0; axis < uop_rank(tensor); axis++) {
    if (!(axes >> axis & 1)) continue;
    p->at[axis] = b->zero;
    if (!uop_is_int(uop_size(tensor, axis), 1))
      p->at[axis] = ranges[count++] =
          uop_range(b->pool, b->range_count++, RANGE_SERIAL, size_at(b, tensor, axis));
  }
  return count;
}

static const UOp *reduced(Builder *b, const UOp *node, Position p) {
  Op op = reduce_op(node);
  const UOp *x = node->src[0], *ranges[MAX_UOP_RANK];
  if (shape_is_empty(x->shape))
    return uop_const(b->pool, node->dtype, scalar_identity(op, node->dtype));
  int count = open_ranges(b, x, reduce_axes(node), &p, ranges);
  Element term = element_at(b, x, &p);
  if (op == OP_ADD && term.is_open_product)
    term.value = uop_binary(b->pool, OP_PRODUCT, term.value->src[0], term.value->src[1]);
  return uop_reduce(b->pool, op, term.value, ranges, count);
}

static const UOp *computed(Builder *b, const UOp *node, const Position *p) {
  switch (node->op) {
  case OP_IOTA: return flatten(b, node, p, 0, uop_rank(node));
  case OP_PAD: return padded(b, node, *p);
  case OP_STACK:
  case OP_CONCAT: return joined(b, node, p);
  case OP_GATHER: return gathered(b, node, *p);
  case OP_REDUCE_AXES: return reduced(b, node, *p);
  default: UNREACHABLE("%s inside a kernel", op_info[node->op].name);
  }
}

static bool is_loaded(const Builder *b, const UOp *node) {
  return node != b->root && fusion_stores(b->fusion, node);
}

static Element element_at(Builder *b, const UOp *node, const Position *p) {
  Position moved;
  bool stays_open = true;
  for (; op_is(node->op, IS_VIEW) && !is_loaded(b, node) && !shape_is_empty(node->shape);
       node = node->src[0]) {
    moved = through_view(b, node, p), p = &moved;
    stays_open &= node->op != OP_ROUNDED && node->op != OP_WINDOW && node->op != OP_EXPAND &&
                  fusion_has_one_user(b->fusion, node);
  }
  if (uop_is_uniform(node)) return (Element){own_size(b, node), false};
  if (shape_is_empty(node->shape))
    return (Element){uop_int(b->pool, node->dtype, 0), false}; // only behind a shut gate

  uint64_t key = node->id | (uint64_t)know(b, p, uop_rank(node))->id << 32;
  const Element *known = map_find(&b->elements, key);
  if (!known) {
    Element element = is_loaded(b, node)        ? (Element){load(b, node, p), false}
                      : op_is(node->op, IS_ALU) ? elementwise(b, node, p)
                                                : (Element){computed(b, node, p), false};
    map_put(&b->elements, key, known = arena_copy(&b->pool->scratch, &element, 1, sizeof element));
  }
  return (Element){known->value, known->is_open_product && stays_open};
}

// No rule has run yet, so views that undo each other leave an index that only looks different.
static bool is_same_place(const UOp *load, const UOp *store) {
  if (load->src[ACCESS_INDEX] == store->src[ACCESS_INDEX]) return true;
  Linear distance = linear_of(load->src[ACCESS_INDEX]);
  linear_add(&distance, store->src[ACCESS_INDEX], -1);
  return !distance.overflowed && !distance.count && !distance.constant;
}

static const UOp *read_in_place(Builder *b, const UOp *store) {
  const UOp *old = node_map_get(&b->buffers, b->root->src[0]);
  if (!old) return store;
  UOpList loads = uop_find_all(b->pool, store, OP_LOAD);
  for (int i = 0; i < loads.count; i++)
    if (buffer_of(loads.items[i]) == old && !is_same_place(loads.items[i], store)) return store;
  // The last buffer moves into the slot that this frees.
  NodeMap moves = {.arena = &b->pool->scratch};
  const UOp *last = b->out.reads.items[--b->out.reads.count];
  b->out.reads.items[buffer_slot(old) - 1] = last;
  node_map_put(&moves, node_map_get(&b->buffers, last), buffer_for(b, last, buffer_slot(old)));
  node_map_put(&moves, old, buffer_of(store));
  return uop_substitute(b->pool, store, &moves);
}

Builder builder_new(Pool *pool, const Fusion *fusion, const UOp *root) {
  NodeMap empty = {.arena = &pool->scratch};
  return (Builder){pool,
                   fusion,
                   root,
                   uop_index(pool, 0),
                   .positions = empty,
                   .elements = empty,
                   .buffers = empty,
                   .sizes = empty};
}

const UOp *builder_size(Builder *b, const UOp *tensor, int axis) {
  return size_at(b, tensor, axis);
}

const UOp *builder_range(Builder *b, RangeKind kind, const UOp *size) {
  return uop_is_int(size, 1) ? b->zero : uop_range(b->pool, b->range_count++, kind, size);
}

Position builder_open(Builder *b, const UOp *tensor, unsigned axes, UOpList *ranges) {
  Position p = {.gate = uop_bool(b->pool, true)};
  const UOp *opened[MAX_UOP_RANK];
  int count = open_ranges(b, tensor, axes, &p, opened);
  for (int i = 0; i < count; i++) LIST_PUSH(&b->pool->scratch, ranges, opened[i]);
  return p;
}

const UOp *builder_element(Builder *b, const UOp *tensor, const Position *p) {
  return element_at(b, tensor, p).value;
}

const UOp *builder_output(Builder *b) { return buffer_for(b, b->root, 0); }

const UOp *builder_output_index(Builder *b, const Position *p) {
  return flatten(b, b->root, p, 0, uop_rank(b->root));
}

RangedKernel builder_to_kernel(Builder *b, const UOp *body, const UOpList *ranges) {
  b->out.kernel = (Kernel){uop_loops(b->pool, body, ranges->items, ranges->count),
                           1 + b->out.reads.count, b->out.vars.count};
  return b->out;
}

RangedKernel kernel_of_elements(Builder *b) {
  const UOp *root = b->root;
  bool assigns = root->op == OP_ASSIGN;
  const UOp *values = assigns ? root->src[2] : root;
  if (shape_is_empty(values->shape)) return b->out;

  UOpList ranges = {0};
  Position p = builder_open(b, values, ~0U, &ranges);
  const UOp *index = assigns ? builder_element(b, root->src[1], &p) : builder_output_index(b, &p);
  const UOp *value = builder_element(b, values, &p);
  const UOp *store = uop_store(b->pool, builder_output(b), index, value, NULL);
  return builder_to_kernel(b, assigns ? read_in_place(b, store) : store, &ranges);
}
