// What has a place in a kernel's order: accesses, blocks, barriers and calls.
#include "engine/api/kernel.h"

_Static_assert((int)ASSAY_THREAD == RANGE_THREAD && (int)ASSAY_GLOBAL == RANGE_GLOBAL &&
                   (int)ASSAY_LOCAL == RANGE_LOCAL,
               "kinds of range convert by a cast");

static bool is_local(const Block *block) {
  return block->is_range && range_kind(block->control) == RANGE_LOCAL;
}

// A buffer that was made outside a parallel range would be one for all of its threads, which only
// a shared buffer and a work group may be.
static bool is_own(const AssayKernel *k, const AssayUOp *buffer, Error *err) {
  if (buffer->node->op != OP_BUFFER) return true;
  Space space = buffer_space(buffer->node);
  for (const Block *b = k->open; space != SPACE_GLOBAL && b != buffer->block; b = b->parent)
    if (b->is_range && range_is_parallel(b->control) && !(space == SPACE_SHARED && is_local(b)))
      return error_set(err, ERROR_MALFORMED,
                       "it must hold that a %s buffer is made inside the %s ranges that use it",
                       space == SPACE_SHARED ? "shared" : "register",
                       space == SPACE_SHARED ? "thread and global" : "thread, global and local");
  return true;
}

// A buffer as it is at this point of the kernel. Anything else is for the spec to judge.
static const UOp *as_of_now(AssayKernel *k, const UOp *buffer) {
  if (buffer->op != OP_BUFFER) return buffer;
  const UOp *src[1 + MAX_BLOCK_DEPTH] = {buffer};
  int count = 1;
  for (const Block *b = k->open; b; b = b->parent)
    if (b->is_range) src[count++] = b->control;
  return uop_make(&k->pool, OP_AFTER, DT_VOID, k->epoch, src, count);
}

static const UOp *write_load(AssayKernel *k, Writing *w, const UOp *const *src, Error *err) {
  Pool *pool = &k->pool;
  const UOp *zero = uop_const(pool, src[0]->dtype, (Scalar){0});
  if (w->numbers[0] != 1) zero = kernel_checked(k, UOP(pool, OP_SPLAT, w->numbers[0], zero), err);
  if (!zero || !is_own(k, w->sources[0], err)) return NULL;
  w->block = k->open;
  const UOp *gate = w->count > 2 ? src[2] : uop_bool(pool, true);
  return kernel_append(k, UOP(pool, OP_LOAD, 0, as_of_now(k, src[0]), src[1], zero, gate), err);
}

AssayUOp *assay_uop_load(AssayKernel *k, AssayUOp *buffer, AssayUOp *index, int lanes,
                         AssayUOp *gate) {
  return kernel_write(k, (Writing){write_load, (AssayUOp *[]){buffer, index, gate}, gate ? 3 : 2,
                                   .numbers = {lanes}});
}

static const UOp *write_store(AssayKernel *k, Writing *w, const UOp *const *src, Error *err) {
  if (!is_own(k, w->sources[0], err)) return NULL;
  const UOp *gate = w->count > 3 ? src[3] : NULL;
  return kernel_append(k, uop_store(&k->pool, as_of_now(k, src[0]), src[1], src[2], gate), err);
}

AssayStatus assay_uop_store(AssayKernel *k, AssayUOp *buffer, AssayUOp *index, AssayUOp *value,
                            AssayUOp *gate) {
  return kernel_write_statement(
      k, (Writing){write_store, (AssayUOp *[]){buffer, index, value, gate}, .count = gate ? 4 : 3});
}

// The statement that a block is.
static const UOp *block_node(AssayKernel *k, const Block *block) {
  return UOP(&k->pool, block->is_range ? OP_LOOP : OP_IF, 0, block_group(k, block), block->control);
}

static const UOp *open_block(AssayKernel *k, const UOp *control, bool is_range, Error *err) {
  if (k->open->depth == MAX_BLOCK_DEPTH)
    return kernel_refuse(err, ERROR_INVALID, "blocks nest past the limit of %d", MAX_BLOCK_DEPTH);
  Block block = {k->open, k->open->depth + 1, control, .is_range = is_range};
  k->open = arena_copy(&k->pool.arena, &block, 1, sizeof block);
  k->epoch++;
  return kernel_checked(k, block_node(k, k->open), err) ? control : NULL;
}

static const UOp *write_range(AssayKernel *k, Writing *w, const UOp *const *src, Error *err) {
  if ((uint64_t)w->numbers[0] > ASSAY_LOCAL)
    return kernel_refuse(err, ERROR_INVALID, "there is no kind of range number %d",
                         (int)w->numbers[0]);
  if (k->range_count == MAX_RANGES)
    return kernel_refuse(err, ERROR_INVALID, "the kernel is past the limit of %d ranges",
                         MAX_RANGES);
  const UOp *range = uop_range(&k->pool, k->range_count++, (RangeKind)w->numbers[0], src[0]);
  if (!kernel_checked(k, range, err) || !open_block(k, range, true, err)) return NULL;
  w->block = k->open;
  return range;
}

AssayUOp *assay_uop_range(AssayKernel *k, AssayRangeKind kind, AssayUOp *size) {
  return kernel_write(k, (Writing){write_range, &size, 1, .numbers = {kind}});
}

static const UOp *write_if(AssayKernel *k, Writing *w, const UOp *const *src, Error *err) {
  (void)w;
  return open_block(k, src[0], false, err);
}

AssayStatus assay_uop_if(AssayKernel *k, AssayUOp *condition) {
  return kernel_write_statement(k, (Writing){write_if, &condition, .count = 1});
}

// Nested local ranges are the axes of one work group, so nothing runs between them.
static bool is_whole_work_group(const Block *block) {
  for (int i = 0; is_local(block) && block->items.count > 1 && i < block->items.count; i++) {
    const UOp *item = block->items.items[i];
    if (item->op == OP_LOOP && range_kind(item->src[1]) == RANGE_LOCAL) return false;
  }
  return true;
}

static const UOp *write_end(AssayKernel *k, Writing *w, const UOp *const *src, Error *err) {
  (void)w, (void)src;
  Block *block = k->open;
  if (!block->parent || !is_whole_work_group(block))
    return kernel_refuse(err, ERROR_MALFORMED, "it must hold that %s",
                         block->parent ? "local ranges nest directly, with nothing between them"
                                       : "an end closes an open block");
  block->is_closed = true;
  k->open = block->parent;
  return kernel_append(k, block_node(k, block), err);
}

AssayStatus assay_uop_end(AssayKernel *k) {
  return kernel_write_statement(k, (Writing){.write = write_end});
}

static const UOp *write_barrier(AssayKernel *k, Writing *w, const UOp *const *src, Error *err) {
  (void)w, (void)src;
  return kernel_append(k, uop_make(&k->pool, OP_BARRIER, DT_VOID, k->epoch, NULL, 0), err);
}

AssayStatus assay_uop_barrier(AssayKernel *k) {
  return kernel_write_statement(k, (Writing){.write = write_barrier});
}

// A value has no address until it is in registers of its own.
static const UOp *spill(AssayKernel *k, const UOp *value, Error *err) {
  Pool *pool = &k->pool;
  if (value->dtype == DT_INDEX) value = uop_cast(pool, value, DT_I64);
  const UOp *registers = kernel_own_buffer(k, SPACE_REGISTER, value->dtype, value->lanes, err);
  if (!registers) return NULL;
  const UOp *store = uop_store(pool, as_of_now(k, registers), uop_index(pool, 0), value, NULL);
  return kernel_append(k, store, err) ? registers : NULL;
}

static const UOp *write_call(AssayKernel *k, Writing *w, const UOp *const *src, Error *err) {
  if (!w->host.function) return kernel_refuse(err, ERROR_INVALID, "the host function is NULL");
  if (w->count > MAX_HOST_ARGUMENTS)
    return kernel_refuse(err, ERROR_INVALID, "a host function takes at most %d arguments",
                         MAX_HOST_ARGUMENTS);
  const UOp *arguments[MAX_HOST_ARGUMENTS];
  for (int i = 0; i < w->count; i++) {
    const UOp *buffer = src[i]->op == OP_BUFFER ? src[i] : spill(k, src[i], err);
    if (!buffer || !is_own(k, w->sources[i], err)) return NULL;
    arguments[i] = as_of_now(k, buffer);
  }
  int slot = k->written.host_functions.count;
  LIST_PUSH(&k->pool.arena, &k->written.host_functions, w->host);
  return kernel_append(k, uop_make(&k->pool, OP_HOST_CALL, DT_VOID, slot, arguments, w->count),
                       err);
}

AssayStatus assay_uop_call(AssayKernel *k, AssayHostFunction *function, void *context,
                           AssayUOp *const *arguments, int count) {
  return kernel_write_statement(
      k, (Writing){write_call, arguments, count, .host = {function, context}});
}
