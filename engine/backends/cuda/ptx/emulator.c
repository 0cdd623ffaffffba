// The interpreter's loop. A thread's registers and locals live on its fiber's stack.
#include "engine/backends/cuda/ptx/emulator.h"

#include <string.h>

#include "engine/backends/cuda/ptx/thread.h"

enum { MAX_NESTING = 8, FRAME_ROOM = FIBER_STACK_BYTES - FIBER_STACK_RESERVE };

static size_t frame_words(const PtxFunction *function) {
  return function->register_count + function->frame_bytes / sizeof(uint64_t);
}

static PtxFrame frame_open(const PtxFunction *function, uint64_t *words, const PtxFrame *caller) {
  memset(words, PTX_POISON_BYTE, frame_words(function) * sizeof *words);
  if (caller) memcpy(words, caller->registers, REG_FIRST_DECLARED * sizeof *words);
  return (PtxFrame){function, words, (unsigned char *)(words + function->register_count), caller};
}

static const PtxVariable *parameter(const PtxThread *thread, const PtxFunction *function, int i) {
  return &thread->module->variables[IN_PARAM].items[function->parameters.items[i]];
}

static void execute(PtxThread *thread, const PtxFrame *frame);

static void pass_parameter(const PtxThread *thread, const PtxFrame *inner, const PtxInstr *call,
                           int i) {
  const PtxVariable *own = parameter(thread, inner->function, i);
  uint64_t address = ptx_read(inner->caller, call->operands[i]);
  bool is_result = i < inner->function->result_count;
  for (size_t byte = 0; byte < own->bytes; byte++) {
    unsigned char *ours = inner->bytes + own->offset + byte;
    unsigned char *theirs =
        ptx_access(thread, inner->caller, IN_PARAM, address + byte, 1, is_result);
    *(is_result ? theirs : ours) = *(is_result ? ours : theirs);
  }
}

static void call(PtxThread *thread, const PtxFrame *frame, const PtxInstr *instr) {
  const PtxFunction *callee = instr->callee;
  uint64_t words[frame_words(callee)];
  PtxFrame inner = frame_open(callee, words, frame);
  for (int i = callee->result_count; i < instr->count; i++)
    pass_parameter(thread, &inner, instr, i);
  execute(thread, &inner);
  for (int i = 0; i < callee->result_count; i++) pass_parameter(thread, &inner, instr, i);
}

// A move may join several registers, or split one. The first part is the lowest.
static void move(const PtxFrame *frame, const PtxInstr *instr) {
  int parts = instr->count - instr->results, bits = ptx_bits(instr->type);
  uint64_t whole = 0;
  for (int i = 0; i < parts; i++) {
    uint64_t part = ptx_read(frame, instr->operands[instr->results + i]);
    whole |= (part & UINT64_MAX >> (64 - bits / parts)) << i * bits / parts;
  }
  for (int i = 0; i < instr->results; i++)
    frame->registers[instr->operands[i].reg] = whole >> i * bits / instr->results;
}

static uint64_t compute(PtxThread *thread, const PtxFrame *frame, const PtxInstr *instr) {
  uint64_t source[4] = {0};
  for (int i = 1; i < instr->count; i++) source[i - 1] = ptx_read(frame, instr->operands[i]);
  switch (instr->op) {
  case PTX_SETP: return ptx_compare(instr, source[0], source[1]);
  case PTX_SELP: return source[2] & 1 ? source[0] : source[1];
  case PTX_CVT: return ptx_convert(instr, source);
  case PTX_CVTA: return ptx_convert_address(instr, source[0]);
  default:
    return ptx_is_float(instr->type) ? ptx_float(instr, source)
                                     : ptx_integer(instr, source, &thread->carry);
  }
}

static void execute(PtxThread *thread, const PtxFrame *frame) {
  const PtxInstr *instrs = frame->function->instrs.items;
  for (int next = 0; next < frame->function->instrs.count;) {
    const PtxInstr *instr = &instrs[next++];
    if (!(ptx_read(frame, instr->guard) & 1)) continue;
    switch (instr->op) {
    case PTX_MOV: move(frame, instr); break;
    case PTX_LD:
    case PTX_LDU: ptx_load(thread, frame, instr); break;
    case PTX_ST: ptx_store(thread, frame, instr); break;
    case PTX_BRA: next = instr->target; break;
    case PTX_CALL: call(thread, frame, instr); break;
    case PTX_RET: return;
    case PTX_TRAP: fiber_fail(thread->fiber, ERROR_MALFORMED, "the kernel trapped");
    case PTX_BAR:
    case PTX_BARRIER: fiber_barrier(thread->fiber, instr->line); break;
    case PTX_SHFL: ptx_shuffle(thread, frame, instr); break;
    case PTX_MMA: ptx_mma(thread, frame, instr); break;
    default: frame->registers[instr->operands[0].reg] = compute(thread, frame, instr);
    }
  }
}

typedef struct {
  const PtxLaunch *launch;
  const size_t *shared_offsets;
} GridJob;

static void run_thread(Fiber *self, ThreadPlace place, void *context) {
  const GridJob *job = context;
  const PtxLaunch *launch = job->launch;
  PtxThread thread = {launch->module, job->shared_offsets, self, .carry = false};
  uint64_t words[frame_words(launch->kernel)];
  PtxFrame frame = frame_open(launch->kernel, words, NULL);
  const uint64_t special[REG_FIRST_DECLARED] = {[REG_TID] = place.thread,
                                                [REG_NTID] = launch->shape.threads,
                                                1,
                                                1,
                                                [REG_CTAID] = place.block_x,
                                                place.block_y,
                                                [REG_NCTAID] = launch->shape.grid_x,
                                                launch->shape.grid_y,
                                                1,
                                                [REG_LANEID] = place.thread % WARP_LANES};
  memcpy(words, special, sizeof special);
  for (int i = 0; i < launch->kernel->parameters.count; i++) {
    const PtxVariable *own = parameter(&thread, launch->kernel, i);
    memcpy(frame.bytes + own->offset, launch->arguments[i], own->bytes);
  }
  execute(&thread, &frame);
}

static bool is_supported(const PtxFunction *function, int depth, size_t stack, Error *err) {
  if (function->unknown)
    return error_set(err, ERROR_UNSUPPORTED, "the PTX emulator does not know %s",
                     function->unknown);
  stack += frame_words(function) * sizeof(uint64_t);
  const char *trouble = !function->has_body               ? "is external"
                        : depth > MAX_NESTING             ? "is called too deeply"
                        : depth && function->shared.count ? "names shared memory, but is no kernel"
                        : stack > FRAME_ROOM              ? "has too many registers and locals"
                                                          : NULL;
  if (trouble)
    return error_set(err, ERROR_UNSUPPORTED, "the PTX emulator cannot run %s, which %s",
                     function->name, trouble);
  for (int i = 0; i < function->instrs.count; i++) {
    const PtxFunction *callee = function->instrs.items[i].callee;
    if (callee && !is_supported(callee, depth + 1, stack, err)) return false;
  }
  return true;
}

// A variable that the kernel does not name gets SIZE_MAX.
static const size_t *lay_out_shared(const PtxLaunch *launch, Arena *scratch, size_t *total) {
  const PtxVariables *variables = &launch->module->variables[IN_SHARED];
  size_t *offsets = ARENA_NEW(scratch, size_t, variables->count);
  for (int i = 0; i < variables->count; i++) offsets[i] = SIZE_MAX;
  for (int i = 0; i < launch->kernel->shared.count; i++) {
    int variable = launch->kernel->shared.items[i];
    offsets[variable] = *total;
    *total += (variables->items[variable].bytes + 15) & ~(size_t)15;
  }
  return offsets;
}

bool ptx_launch(const PtxLaunch *launch, Arena *scratch, Error *err) {
  const PtxFunction *kernel = launch->kernel;
  if (!is_supported(kernel, 0, 0, err)) return false;
  if (kernel->most_threads && launch->shape.threads > kernel->most_threads)
    return error_set(err, ERROR_MALFORMED, "a block has more threads than its kernel allows");
  GridJob job = {.launch = launch};
  Grid grid = {launch->shape, launch->buffers, launch->buffer_count, 0, run_thread, &job};
  job.shared_offsets = lay_out_shared(launch, scratch, &grid.shared_bytes);
  return grid_run(&grid, scratch, err);
}
