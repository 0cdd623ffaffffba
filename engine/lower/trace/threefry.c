#include "engine/lower/trace/threefry.h"

enum { ROUNDS = 20, ROUNDS_PER_KEY = 4, KEY_PARITY = 0x1BD11BDA };
static const int rotations[8] = {13, 15, 26, 6, 17, 29, 16, 24};

uint64_t threefry_draw(uint64_t key, uint64_t counter) {
  uint32_t keys[3] = {(uint32_t)key, key >> 32, (uint32_t)key ^ key >> 32 ^ KEY_PARITY};
  uint32_t x = (uint32_t)counter + keys[0], y = (counter >> 32) + keys[1];
#pragma GCC unroll 20
  for (int round = 0; round < ROUNDS; round++) {
    x += y;
    y = (y << rotations[round % 8] | y >> (32 - rotations[round % 8])) ^ x;
    if ((round + 1) % ROUNDS_PER_KEY) continue;
    int injection = (round + 1) / ROUNDS_PER_KEY;
    x += keys[injection % 3];
    y += keys[(injection + 1) % 3] + injection;
  }
  return x | (uint64_t)y << 32;
}

static const UOp *word(Pool *pool, const UOp *pair, int which) {
  if (uop_is_const(pair)) return uop_int(pool, DT_U32, (int64_t)(pair->arg.u >> 32 * which));
  return uop_cast(pool, which ? uop_binary_int(pool, OP_SHR, pair, 32) : pair, DT_U32);
}

// With a constant key the schedule is worked out here, which spares the simplifier most of it.
static const UOp *combine(Pool *pool, Op op, const UOp *a, const UOp *b) {
  if (!uop_is_const(a) || !uop_is_const(b)) return uop_binary(pool, op, a, b);
  return uop_const(pool, DT_U32, scalar_apply(op, DT_U32, DT_U32, (Scalar[]){a->arg, b->arg}));
}

const UOp *threefry_build(Pool *pool, const UOp *key, const UOp *counter) {
  const UOp *keys[3] = {word(pool, key, 0)};
  keys[1] = word(pool, key, 1);
  keys[2] = combine(pool, OP_XOR, keys[0], keys[1]);
  keys[2] = combine(pool, OP_XOR, keys[2], uop_int(pool, DT_U32, KEY_PARITY));
  const UOp *x = uop_binary(pool, OP_ADD, word(pool, counter, 0), keys[0]);
  const UOp *y = uop_binary(pool, OP_ADD, word(pool, counter, 1), keys[1]);
  for (int round = 0; round < ROUNDS; round++) {
    x = uop_binary(pool, OP_ADD, x, y);
    const UOp *high = uop_binary_int(pool, OP_SHL, y, rotations[round % 8]);
    const UOp *low = uop_binary_int(pool, OP_SHR, y, 32 - rotations[round % 8]);
    y = uop_binary(pool, OP_XOR, uop_binary(pool, OP_OR, high, low), x);
    if ((round + 1) % ROUNDS_PER_KEY) continue;
    int injection = (round + 1) / ROUNDS_PER_KEY;
    x = uop_binary(pool, OP_ADD, x, keys[injection % 3]);
    y = uop_binary(
        pool, OP_ADD, y,
        combine(pool, OP_ADD, keys[(injection + 1) % 3], uop_int(pool, DT_U32, injection)));
  }
  const UOp *high = uop_binary_int(pool, OP_SHL, uop_cast(pool, y, DT_U64), 32);
  return uop_binary(pool, OP_OR, uop_cast(pool, x, DT_U64), high);
}
