#include "fuzz/feedback/novelty.h"

#include <xxhash.h>

#include "engine/compiler/stages.h"

enum { FEATURE_BITS = 4096, FEATURE_WORDS = FEATURE_BITS / 64, ONE_PART_IN = 16 };
// In instructions: what a function costs the compiler by itself.
enum { COST_OF_A_KERNEL = 20 };

typedef struct {
  uint64_t features[FEATURE_WORDS];
  int64_t cost;
} CodeShape;

static void add_feature(CodeShape *shape, const int64_t *key, size_t bytes) {
  uint64_t bit = XXH3_64bits(key, bytes) % FEATURE_BITS;
  shape->features[bit / 64] |= UINT64_C(1) << bit % 64;
}

// A scalar has one feature. A vector has a second, for its width and the op that feeds it.
static void add_instr(CodeShape *shape, const LinearKernel *kernel, const Instr *instr) {
  const UOp *node = instr->node;
  bool is_access = instr->op == OP_LOAD || instr->op == OP_STORE;
  const UOp *value = is_access ? node->src[ACCESS_VALUE] : node;
  int64_t kind = instr->op == OP_RANGE ? range_kind(node) : 0;
  if (is_access) kind = 2 * buffer_space(buffer_of(node)) + access_is_masked(node);
  const Instr *last = instr->count ? &kernel->instrs[instr->src[instr->count - 1]] : instr;
  int64_t key[] = {instr->op, value->dtype, kind, value->lanes > 1, value->lanes, last->op};
  add_feature(shape, key, 4 * sizeof *key);
  if (value->lanes > 1) add_feature(shape, key, sizeof key);
  shape->cost += 1 + value->lanes / 4;
}

static CodeShape shape_of(const Program *program) {
  CodeShape shape = {0};
  for (int k = 0; k < program->plan.kernels.count; k++) {
    const LinearKernel *kernel = &program->linear[k];
    shape.cost += COST_OF_A_KERNEL;
    for (int i = 0; i < kernel->count; i++) add_instr(&shape, kernel, &kernel->instrs[i]);
  }
  return shape;
}

static double worth_of(const CodeShape *shape, const CodeShape *marked) {
  int added = 0;
  for (int i = 0; i < FEATURE_WORDS; i++)
    added += __builtin_popcountll(shape->features[i] & ~marked->features[i]);
  return added / ((double)shape->cost + 1);
}

void novelty_choose(const Program *const *programs, int count, bool *is_novel) {
  SCOPED(Arena) arena = {0};
  CodeShape *shapes = ARENA_NEW(&arena, CodeShape, count), marked = {0};
  int64_t total = 0;
  int next = -1;
  for (int i = count - 1; i >= 0; i--) {
    is_novel[i] = false;
    if (programs[i]) shapes[i] = shape_of(programs[i]), next = i;
    total += shapes[i].cost;
  }
  while (next >= 0) {
    is_novel[next] = true;
    marked.cost += shapes[next].cost;
    for (int i = 0; i < FEATURE_WORDS; i++) marked.features[i] |= shapes[next].features[i];
    double best = 0;
    next = -1;
    for (int i = 0; marked.cost * ONE_PART_IN < total && i < count; i++) {
      double worth = worth_of(&shapes[i], &marked);
      if (worth > best) best = worth, next = i;
    }
  }
}
