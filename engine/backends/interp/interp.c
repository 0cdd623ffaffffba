// Executes linear kernels, checks what they do and counts it. The threads of a work group run one
// after another, from barrier to barrier.
#include <string.h>

#include "engine/backends/common/host.h"
#include "engine/backends/cuda/source/source.h"
#include "engine/backends/interp/machine.h"
#include "engine/uop/print.h"

// A thread of a work group shares all but its registers with `parent`.
static Thread new_thread(Interpreter *m, const Thread *parent) {
  int count = m->launch->kernel->count;
  Arena *arena = m->launch->scratch;
  Thread t = {ARENA_NEW(arena, Scalar, m->code.register_count), ARENA_NEW(arena, Storage, count), 0,
              -1};
  for (int i = 0; i < count; i++) {
    const Decoded *d = &m->code.instrs[i];
    if (d->op != OP_BUFFER) continue;
    bool is_shared = parent && buffer_space(d->instr->node) != SPACE_REGISTER;
    t.storage[i] = is_shared ? parent->storage[i] : storage_new(m, d);
  }
  return t;
}

// What the function touches cannot be seen, so all of each buffer counts as written afterwards.
static void call_host(const Interpreter *m, Thread *t, const Decoded *call) {
  void *addresses[MAX_HOST_ARGUMENTS];
  for (int i = 0; i < call->instr->count; i++) {
    const Storage *storage = &t->storage[call->instr->src[i]];
    addresses[i] = storage->data;
    storage_set_written(storage, code_source(&m->code, call, i), true);
  }
  const HostFunction *host = &m->launch->host_functions[call->instr->node->arg.i];
  host->function(host->context, addresses);
}

static bool check_range(Interpreter *m, const Thread *t, const Decoded *d) {
  const UOp *node = d->instr->node;
  if (d->op == OP_END || d->op == OP_BUFFER || !dtype_in(d->to, WHOLES | BOOLS)) return true;
  for (int n = 0; n < d->lanes * iterations_of(m, d); n++) {
    Interval value =
        interval_point(scalar_wide(d->to, *register_at(t, d->result, n % d->lanes, n / d->lanes)));
    if (interval_within(value, node->range)) continue;
    Arena *arena = m->launch->scratch;
    return error_set(m->err, ERROR_MALFORMED,
                     "a value of %s left its inferred range: %s is not in %s, at %s",
                     op_info[d->op].name, interval_text(arena, value),
                     interval_text(arena, node->range), uop_text(arena, node, 3));
  }
  return true;
}

static bool run_thread(Interpreter *m, Thread *t, int end);

static void shuffle(Interpreter *m, int64_t size, const Decoded *d) {
  for (int64_t id = 0; id < size; id++)
    *register_at(&m->group[id], d->result, 0, 0) =
        *operand_at(m, &m->group[id ^ d->instr->node->arg.i], d, 0, 0, 0);
}

static void multiply_tiles(const Interpreter *m, const Thread *warp, const Decoded *d) {
  WarpOperands operands;
  for (int lane = 0; lane < WARP_LANES; lane++) {
    operands.a[lane] = operand_at(m, &warp[lane], d, 0, 0, 0);
    operands.b[lane] = operand_at(m, &warp[lane], d, 1, 0, 0);
  }
  for (int lane = 0; lane < WARP_LANES; lane++)
    for (int i = 0; i < d->lanes; i++)
      *register_at(&warp[lane], d->result, i, 0) =
          tensor_core_add_products(m->launch->target->tensor_core, &operands, lane, i,
                                   *operand_at(m, &warp[lane], d, 2, i, 0));
}

// Carries out the instruction at which all the threads have stopped.
static void meet(Interpreter *m, int64_t size, const Decoded *d) {
  if (d->op == OP_SHUFFLE) shuffle(m, size, d);
  for (int64_t first = 0; d->op == OP_WMMA && first < size; first += WARP_LANES)
    multiply_tiles(m, m->group + first, d);
}

static bool run_work_group(Interpreter *m, const Thread *parent, int begin) {
  const Decoded *code = m->code.instrs;
  int end = code[begin].instr->partner;
  int64_t size = 1;
  for (const Decoded *d = code + begin; d < code + end; d++) {
    const UOp *node = d->instr->node;
    if (instr_opens(d->instr, RANGE_LOCAL)) size *= range_size(node)->arg.i;
    if (d->op == OP_BUFFER && buffer_space(node) == SPACE_SHARED)
      storage_set_written(&parent->storage[d - code], d, false);
  }
  if (!m->group || m->group_size < size) {
    m->group = ARENA_NEW(m->launch->scratch, Thread, m->group_size = size);
    for (int64_t id = 0; id < size; id++) m->group[id] = new_thread(m, parent);
  }
  for (int64_t id = 0; id < size; id++) {
    memcpy(m->group[id].registers, parent->registers, m->code.register_count * sizeof(Scalar));
    m->group[id].next = begin, m->group[id].local_id = id;
  }
  while (m->group[0].next < end) {
    for (int64_t id = 0; id < size; id++) {
      if (!run_thread(m, &m->group[id], end)) return false;
      if (m->group[id].next != m->group[0].next)
        return error_set(m->err, ERROR_MALFORMED,
                         "the threads of a work group stop at different barriers");
    }
    meet(m, size, &code[m->group[0].next - 1]);
  }
  return true;
}

// An iteration that read what an earlier one left in a private buffer now finds it unwritten.
static void start_block(Interpreter *m, Thread *t, const Decoded *range, int64_t first,
                        int64_t size) {
  m->iterations = (int)wide_min(size - first, m->code.width);
  for (int i = 0; i < m->iterations; i++) register_at(t, range->result, 0, i)->i = first + i;
  for (int i = 0; i < range->instr->partner; i++)
    if (t->storage[i].copies > 1) storage_set_written(&t->storage[i], &m->code.instrs[i], false);
}

// Goes to the loop's iteration `first`, or past its end.
static void iterate(Interpreter *m, Thread *t, const Decoded *range, int64_t first) {
  int64_t size = operand_at(m, t, range, 0, 0, 0)->i;
  t->next = (first < size ? (int)(range - m->code.instrs) : range->instr->partner) + 1;
  if (range->result.step && first < size)
    start_block(m, t, range, first, size);
  else if (range->result.step)
    m->iterations = 1;
  else
    register_at(t, range->result, 0, 0)->i = first;
}

static bool enter_local_range(Interpreter *m, Thread *t, const Decoded *d) {
  Scalar *counter = register_at(t, d->result, 0, 0);
  int64_t size = operand_at(m, t, d, 0, 0, 0)->i;
  if (t->local_id >= 0) {
    counter->i = t->local_id % size;
    t->local_id /= size;
    return true;
  }
  counter->i = 0;
  t->next = d->instr->partner + 1;
  return run_work_group(m, t, (int)(d - m->code.instrs));
}

// For the instructions that make vectors and take them apart.
static void move_lanes(const Interpreter *m, const Thread *t, const Decoded *d) {
  int64_t source_lane = d->op == OP_LANE ? d->instr->node->arg.i : 0;
  for (int lane = 0; lane < d->lanes; lane++)
    for (int i = 0; i < iterations_of(m, d); i++)
      *register_at(t, d->result, lane, i) =
          *operand_at(m, t, d, d->op == OP_LANES ? lane : 0, source_lane, i);
}

// Until `end`, or in a work group until just past a barrier, a shuffle or a wmma.
static bool run_thread(Interpreter *m, Thread *t, int end) {
  while (t->next < end) {
    const Decoded *d = &m->code.instrs[t->next++];
    const UOp *node = d->instr->node;
    m->counts.flops += (int64_t)d->flops * m->iterations;
    switch (d->op) {
    case OP_CONST: t->registers[d->result.first] = node->arg; break;
    case OP_VAR: t->registers[d->result.first].i = m->launch->vars[node->arg.i]; break;
    case OP_BUFFER:
      if (buffer_space(node) == SPACE_REGISTER ||
          (buffer_space(node) == SPACE_SHARED && t->local_id < 0))
        storage_set_written(&t->storage[d - m->code.instrs], d, false);
      break;
    case OP_RANGE:
      if (range_kind(node) != RANGE_LOCAL)
        iterate(m, t, d, 0);
      else if (!enter_local_range(m, t, d))
        return false;
      break;
    case OP_IF:
      if (!operand_at(m, t, d, 0, 0, 0)->u) t->next = d->instr->partner + 1;
      break;
    case OP_END: {
      const Decoded *opener = &m->code.instrs[d->instr->partner];
      if (opener->op == OP_RANGE && range_kind(node) != RANGE_LOCAL)
        iterate(m, t, opener, t->registers[opener->result.first].i + iterations_of(m, opener));
      break;
    }
    case OP_SHUFFLE:
    case OP_WMMA:
    case OP_BARRIER:
      if (t->local_id >= 0) return true;
      break;
    case OP_LOAD:
    case OP_STORE:
      if (!storage_access(m, t, d)) return false;
      break;
    case OP_HOST_CALL: call_host(m, t, d); break;
    case OP_LANE:
    case OP_LANES:
    case OP_SPLAT: move_lanes(m, t, d); break;
    default: code_compute(&m->code, d, t->registers, iterations_of(m, d));
    }
    if (m->launch->checks_ranges && !check_range(m, t, d)) return false;
  }
  return true;
}

// Blocks change the order of events. So a blocked run that meets any trouble is repeated in the
// kernel's own order, and that run decides.
static bool run_kernel(const Launch *launch, bool may_block, Error *err) {
  Interpreter m = {launch, code_decode(launch, may_block), 1, *launch->counts, .err = err};
  Thread main = new_thread(&m, NULL);
  bool ok = run_thread(&m, &main, launch->kernel->count);
  if (!ok && m.code.blocked >= 0) return run_kernel(launch, false, err);
  *launch->counts = m.counts;
  return ok;
}

static bool launch_kernel(const Launch *launch, Error *err) {
  return run_kernel(launch, true, err);
}

// It can do all that any target can, so that every optimisation is fuzzed on it.
static bool describe(Target *target, Error *err) {
  (void)err;
  *target = (Target){.vector_bytes = 64,
                     .vector_registers = 32,
                     .has_threads = true,
                     .calls_host = true,
                     .most_local_threads = 1024,
                     .most_shared_bytes = 512 << 10,
                     .moves_narrow_vectors = true,
                     .has_warps = true,
                     .image_dtypes = DTYPE_BIT(DT_F32) | DTYPE_BIT(DT_F16),
                     .most_image_side = 8192,
                     .tensor_core = &cuda_tensor_core};
  return true;
}

const Backend interp_backend = {.name = "interp",
                                .counts = true,
                                .memory = &tracked_host_memory,
                                .describe = describe,
                                .launch = launch_kernel};
