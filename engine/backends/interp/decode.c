// Chooses the loop to block, and gives each value its registers.
#include "engine/backends/interp/code.h"
#include "engine/uop/size.h"

enum { WIDEST_BLOCK = 256 };

// The positions of a buffer's first and last access.
typedef struct {
  int first, last;
  bool is_loaded, is_stored;
} BufferUse;

typedef struct {
  const LinearKernel *kernel;
  const int64_t *vars;
  BufferUse *uses; // by position
  int best, width;
  double saved; // the dispatches that blocking the best loop saves
} Choice;

// False for a kernel that cannot be blocked at all. A blocked run that fails is repeated in order,
// so it must not change what the kernel reads.
static bool find_uses(Choice *c) {
  for (int i = 0; i < c->kernel->count; i++) {
    const Instr *instr = &c->kernel->instrs[i];
    if (instr->op == OP_HOST_CALL || instr_opens(instr, RANGE_LOCAL)) return false;
    if (instr->op != OP_LOAD && instr->op != OP_STORE) continue;
    BufferUse *use = &c->uses[instr->src[ACCESS_BUFFER]];
    if (!use->is_loaded && !use->is_stored) use->first = i;
    use->last = i;
    *(instr->op == OP_LOAD ? &use->is_loaded : &use->is_stored) = true;
    if (use->is_loaded && use->is_stored && buffer_space(buffer_of(instr->node)) == SPACE_GLOBAL)
      return false;
  }
  return !c->kernel->images;
}

static bool is_within(const Choice *c, int buffer, int loop) {
  return c->uses[buffer].first > loop && c->uses[buffer].last < c->kernel->instrs[loop].partner;
}

// All iterations must take the same branches, and what they store must be theirs alone.
static bool can_block(const Choice *c, int loop) {
  const Instr *range = &c->kernel->instrs[loop];
  for (const Instr *instr = range + 1; instr < c->kernel->instrs + range->partner; instr++) {
    const UOp *node = instr->node;
    if (instr->op == OP_IF &&
        (uop_depends_on(node->src[1], range->node) || uop_contains(node->src[1], OP_LOAD)))
      return false;
    Space space = instr->op == OP_STORE ? buffer_space(buffer_of(node)) : SPACE_GLOBAL;
    if (space == SPACE_SHARED ||
        (space == SPACE_REGISTER && !is_within(c, instr->src[ACCESS_BUFFER], loop)))
      return false;
  }
  return true;
}

// Weighs the loops between two positions, and returns the dispatches of one pass through them.
static double weigh_loops(Choice *c, int begin, int end, double passes) {
  double dispatches = 0;
  for (int i = begin; i < end; i++, dispatches++) {
    const Instr *instr = &c->kernel->instrs[i];
    if (instr->op != OP_RANGE) continue;
    int64_t size = (int64_t)wide_max(size_value(range_size(instr->node), c->vars), 0);
    int64_t blocks = size / WIDEST_BLOCK + (size % WIDEST_BLOCK > 0);
    double body = weigh_loops(c, i + 1, instr->partner + 1, passes * (double)size);
    double saved = passes * body * (double)(size - blocks);
    // An inner loop wins a tie, since its iterations touch neighbouring memory.
    if (saved > 1.01 * c->saved && can_block(c, i))
      c->best = i, c->width = (int)wide_min(size, WIDEST_BLOCK), c->saved = saved;
    dispatches += body * (double)size;
    i = instr->partner;
  }
  return dispatches;
}

static bool varies(const Choice *c, const Code *code, int position) {
  const Instr *instr = &c->kernel->instrs[position];
  if (c->best < 0 || position == c->best) return position == c->best;
  if (instr->op == OP_BUFFER)
    return buffer_space(instr->node) == SPACE_REGISTER && is_within(c, position, c->best);
  for (int s = 0; s < instr->count; s++)
    if (code->instrs[instr->src[s]].result.step) return true;
  return false;
}

Code code_decode(const Launch *launch, bool may_block) {
  const LinearKernel *kernel = launch->kernel;
  Choice c = {kernel, launch->vars, ARENA_NEW(launch->scratch, BufferUse, kernel->count),
              .best = -1, .width = 1};
  if (may_block && find_uses(&c)) weigh_loops(&c, 0, kernel->count, 1);
  Code code = {ARENA_NEW(launch->scratch, Decoded, kernel->count), 0, c.best, c.width};
  for (int i = 0; i < kernel->count; i++) {
    const Instr *instr = &kernel->instrs[i];
    const UOp *node = instr->node;
    int step = varies(&c, &code, i);
    Registers result = {code.register_count, step ? code.width : 1, step};
    DType from = op_is(instr->op, IS_ALU) ? uop_operand_dtype(node) : node->dtype;
    code.instrs[i] =
        (Decoded){instr->op, from, node->dtype, node->lanes, instr->flops, result, instr};
    if (node->dtype != DT_VOID && instr->op != OP_BUFFER && instr->op != OP_END)
      code.register_count += node->lanes * result.lane_step;
  }
  return code;
}
