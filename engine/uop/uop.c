#include "engine/uop/uop.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "engine/uop/derive.h"
#include "engine/uop/spec.h"

enum { FEW_SOURCES = 8 };

void pool_init(Pool *pool) {
  pool->table_size = 1024;
  pool->table = ARENA_NEW(&pool->arena, const UOp *, pool->table_size);
  pool->scalar_shape = uop_make(pool, OP_SHAPE, DT_VOID, 0, NULL, 0);
}

void pool_free(Pool *pool) {
  arena_free(&pool->arena);
  arena_free(&pool->scratch);
}

// Most nodes take one call, with a key of fixed size.
static uint32_t hash_node(Op op, DType dtype, int64_t arg, const UOp *const *src, int count) {
  enum { AT_ONCE = 5 };
  uint64_t hash = (uint64_t)arg;
  for (int first = 0; !first || first < count; first += AT_ONCE) {
    uint32_t key[3 + AT_ONCE] = {(uint32_t)hash, (uint32_t)(hash >> 32), op | dtype << 8};
    for (int i = 0; i < AT_ONCE && first + i < count; i++) key[3 + i] = src[first + i]->id;
    hash = XXH3_64bits(key, sizeof key);
  }
  return (uint32_t)hash;
}

static void grow_table(Pool *pool) {
  uint32_t size = 4 * pool->table_size;
  const UOp **table = ARENA_NEW(&pool->arena, const UOp *, size);
  for (uint32_t i = 0; i < pool->table_size; i++) {
    if (!pool->table[i]) continue;
    uint32_t slot = pool->table[i]->hash & (size - 1);
    while (table[slot]) slot = (slot + 1) & (size - 1);
    table[slot] = pool->table[i];
  }
  pool->table = table;
  pool->table_size = size;
}

static bool has_sources(const UOp *node, const UOp *const *src) {
  for (int i = 0; i < node->count; i++)
    if (node->src[i] != src[i]) return false;
  return true;
}

// Where the node is, or the empty slot where it belongs.
static inline const UOp **find_slot(Pool *pool, uint32_t hash, Op op, DType dtype, int64_t arg,
                                    const UOp *const *src, int count) {
  for (uint32_t slot = hash;; slot++) {
    const UOp **entry = &pool->table[slot & (pool->table_size - 1)], *node = *entry;
    if (!node || (node->hash == hash && node->op == op && node->dtype == dtype &&
                  node->arg.i == arg && node->count == count && has_sources(node, src)))
      return entry;
  }
}

const UOp *uop_make(Pool *pool, Op op, DType dtype, int64_t arg, const UOp *const *src, int count) {
  CHECK(op_info[op].least_sources <= count && count <= op_info[op].most_sources,
        "%s with %d sources", op_info[op].name, count);
  if (!op_is(op, OWN_DTYPE)) dtype = derive_dtype(op, src);
  uint32_t hash = hash_node(op, dtype, arg, src, count);
  const UOp *known = *find_slot(pool, hash, op, dtype, arg, src, count);
  if (known) return known;

  UOp *node = arena_alloc_unset(&pool->arena, 1, sizeof(UOp) + count * sizeof *src);
  *node = (UOp){.op = op, .dtype = dtype, .count = count, .arg.i = arg, .hash = hash};
  for (int i = 0; i < count; i++) node->src[i] = src[i];
  derive_properties(pool, node); // may intern a shape, so the slot is looked up again
  node->id = ++pool->node_count;
  if (2 * pool->node_count > pool->table_size) grow_table(pool);
  *find_slot(pool, hash, op, dtype, arg, src, count) = node;
  if (pool->checks_nodes && !pool->malformed && spec_violation(node)) pool->malformed = node;
  return node;
}

const UOp *uop_rebuild(Pool *pool, const UOp *node, const UOp *const *src) {
  if (has_sources(node, src)) return node;
  return uop_make(pool, node->op, node->dtype, node->arg.i, src, node->count);
}

const UOp *uop_with_source(Pool *pool, const UOp *node, int position, const UOp *source) {
  const UOp *few[FEW_SOURCES];
  const UOp **src =
      node->count <= FEW_SOURCES ? few : ARENA_NEW(&pool->scratch, const UOp *, node->count);
  memcpy(src, node->src, node->count * sizeof *src);
  src[position] = source;
  return uop_rebuild(pool, node, src);
}

const UOp *uop_const(Pool *pool, DType dtype, Scalar value) {
  return uop_make(pool, OP_CONST, dtype, value.i, NULL, 0);
}

const UOp *uop_int(Pool *pool, DType dtype, int64_t value) {
  bool is_float = dtype_in(dtype, FLOATS);
  return uop_const(pool, dtype, is_float ? scalar_round(dtype, value) : scalar_wrap(dtype, value));
}

const UOp *uop_float(Pool *pool, DType dtype, double value) {
  return uop_const(pool, dtype, scalar_round(dtype, value));
}

const UOp *uop_index(Pool *pool, int64_t value) {
  const UOp **known = value >= 0 && value < SMALL_INDICES ? &pool->small_indices[value] : NULL;
  if (known && *known) return *known;
  const UOp *index = uop_const(pool, DT_INDEX, (Scalar){.i = value});
  if (known) *known = index;
  return index;
}

const UOp *uop_bool(Pool *pool, bool value) {
  return uop_const(pool, DT_BOOL, (Scalar){.u = value});
}

const UOp *uop_var(Pool *pool, int64_t slot, int64_t min, int64_t max) {
  const UOp *least = uop_index(pool, min);
  return UOP(pool, OP_VAR, slot, least, uop_index(pool, max));
}

const UOp *uop_unary(Pool *pool, Op op, const UOp *x) { return UOP(pool, op, 0, x); }

const UOp *uop_binary(Pool *pool, Op op, const UOp *a, const UOp *b) {
  return UOP(pool, op, 0, a, b);
}

const UOp *uop_binary_int(Pool *pool, Op op, const UOp *a, int64_t b) {
  return uop_binary(pool, op, a, uop_int(pool, a->dtype, b));
}

const UOp *uop_where(Pool *pool, const UOp *condition, const UOp *a, const UOp *b) {
  return UOP(pool, OP_WHERE, 0, condition, a, b);
}

const UOp *uop_cast(Pool *pool, const UOp *x, DType dtype) {
  return x->dtype == dtype ? x : uop_make(pool, OP_CAST, dtype, 0, &x, 1);
}

const UOp *uop_bitcast(Pool *pool, const UOp *x, DType dtype) {
  return x->dtype == dtype ? x : uop_make(pool, OP_BITCAST, dtype, 0, &x, 1);
}

bool uop_is_uniform(const UOp *node) {
  const OpSet of_sizes = OP_BIT(OP_CONST) | OP_BIT(OP_VAR) | OP_BIT(OP_ADD) | OP_BIT(OP_MUL);
  return node->op == OP_CONST || (node->dtype == DT_INDEX && !(node->ops_below & ~of_sizes));
}
