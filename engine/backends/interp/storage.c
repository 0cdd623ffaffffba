// Buffers in the interpreter. Each access is checked against its buffer's bounds and against what
// was written, and is counted.
#include <inttypes.h>
#include <string.h>

#include "engine/backends/common/host.h"
#include "engine/backends/interp/machine.h"
#include "engine/codegen/linear/images.h"
#include "engine/uop/print.h"

#define INLINE static inline __attribute__((always_inline))

Storage storage_new(const Interpreter *m, const Decoded *buffer) {
  Arena *arena = m->launch->scratch;
  const UOp *node = buffer->instr->node;
  if (buffer_space(node) == SPACE_GLOBAL) {
    const HostBuffer *host = host_buffer(m->launch->buffers[buffer_slot(node)]);
    int64_t elements = (int64_t)host->bytes / dtype_bytes(node->dtype);
    return (Storage){host->data, elements, 1, host->written, ARENA_NEW(arena, uint8_t, elements)};
  }
  int copies = buffer->result.lane_step;
  size_t bytes = node->src[0]->arg.u * dtype_bytes(node->dtype);
  return (Storage){arena_alloc(arena, bytes, copies), node->src[0]->arg.i, copies,
                   arena_alloc(arena, bytes, copies), NULL};
}

void storage_set_written(const Storage *storage, const Decoded *buffer, bool is_written) {
  memset(storage->written, is_written,
         storage->elements * storage->copies * dtype_bytes(buffer->to));
}

static bool stray(Interpreter *m, const Decoded *d, int64_t elements, int64_t index,
                  const char *what) {
  return error_set(m->err, ERROR_STRAY_ACCESS,
                   "%s: a %s at index %" PRId64 " of %s, which has %" PRId64 " elements", what,
                   op_info[d->op].name, index,
                   uop_arg_text(m->launch->scratch, buffer_of(d->instr->node)), elements);
}

static Scalar value_at(const Interpreter *m, const Thread *t, int position) {
  return t->registers[m->code.instrs[position].result.first];
}

static int64_t coordinate_value(const Interpreter *m, const Thread *t, const IndexForm *form) {
  int64_t sum = form->constant;
  for (int i = 0; i < form->count; i++)
    sum += form->terms[i].factor * value_at(m, t, form->terms[i].position).i;
  return sum;
}

// Whether the load takes place, and at which index. An image's edges stand in for gates.
static bool locate_pixel(const Interpreter *m, const Thread *t, const Decoded *d,
                         const ImageLoad *load, uint64_t *index) {
  for (int i = 0; i < load->clause_count; i++)
    if (!value_at(m, t, load->clauses[i]).u) return false;
  ImageShape shape = image_shape(m->launch->kernel, d->instr->node);
  int64_t length = shape.width * IMAGE_CHANNELS;
  int64_t row = coordinate_value(m, t, &load->row), column = coordinate_value(m, t, &load->column);
  *index = (uint64_t)row * length + column;
  return row >= 0 && row < shape.height && column >= 0 && column < length;
}

// One instruction's accesses to one buffer.
typedef struct {
  Storage storage;
  bool checks_order;            // iterations run out of order, so no element may get two values
  int64_t moved, first_touched; // elements
} Access;

// Returns what is wrong with the access, or NULL.
INLINE const char *move(Access *a, DType dtype, bool stores, int64_t index, int copy,
                        Scalar *value) {
  const Storage *s = &a->storage;
  if ((uint64_t)index >= (uint64_t)s->elements) return "out of bounds";
  int bytes = dtype_bytes(dtype);
  int64_t at = index * s->copies + copy;
  if (stores) {
    uint64_t before = 0;
    bool is_repeat = a->checks_order && s->touched[index] >> stores;
    if (is_repeat) memcpy(&before, s->data + at * bytes, bytes);
    if (dtype == DT_F32)
      ((float *)s->data)[at] = (float)value->f;
    else
      scalar_store(dtype, s->data, at, *value);
    if (is_repeat && memcmp(&before, s->data + at * bytes, bytes) != 0) return "a second value";
    memset(s->written + at * bytes, true, bytes);
  } else {
    if (!s->written[at * bytes]) return "unwritten memory";
    *value =
        dtype == DT_F32 ? (Scalar){.f = ((float *)s->data)[at]} : scalar_load(dtype, s->data, at);
  }
  a->moved++;
  if (s->touched && !(s->touched[index] >> stores & 1)) {
    s->touched[index] |= 1 << stores;
    a->first_touched++;
  }
  return NULL;
}

// A scalar with no gate, which most accesses are.
INLINE bool move_scalars(Interpreter *m, const Thread *t, const Decoded *d, Access *access,
                         DType dtype, bool stores) {
  Access a = *access; // a copy, which the stores below cannot alias
  Registers indices = code_source(&m->code, d, ACCESS_INDEX)->result,
            values = (stores ? code_source(&m->code, d, ACCESS_VALUE) : d)->result;
  Scalar *index = register_at(t, indices, 0, 0), *value = register_at(t, values, 0, 0);
  int copy_step = a.storage.copies > 1;
  for (int i = 0, count = iterations_of(m, d); i < count; i++) {
    const char *fault = move(&a, dtype, stores, index->i, i * copy_step, value);
    if (fault) return stray(m, d, a.storage.elements, index->i, fault);
    index += indices.step, value += values.step;
  }
  *access = a;
  return true;
}

// An f32 accumulator, whose copies lie side by side and can be checked at once. False leaves the
// access to the general way, which also names what is wrong with it.
static bool move_accumulator(const Interpreter *m, const Thread *t, const Decoded *d, Access *a) {
  const Storage *s = &a->storage;
  bool stores = d->op == OP_STORE;
  Registers indices = code_source(&m->code, d, ACCESS_INDEX)->result,
            values = (stores ? code_source(&m->code, d, ACCESS_VALUE) : d)->result;
  uint64_t index = register_at(t, indices, 0, 0)->u;
  if (s->copies == 1 || indices.step || !values.step || index >= (uint64_t)s->elements)
    return false;
  size_t count = iterations_of(m, d);
  float *data = (float *)s->data + index * s->copies;
  void *written = s->written + index * s->copies * sizeof *data;
  Scalar *value = register_at(t, values, 0, 0);
  if (stores) {
    for (size_t i = 0; i < count; i++) data[i] = (float)value[i].f;
    memset(written, true, count * sizeof *data);
  } else {
    if (memchr(written, false, count * sizeof *data)) return false;
    for (size_t i = 0; i < count; i++) value[i].f = data[i];
  }
  a->moved += (int64_t)count;
  return true;
}

static bool move_lanes(Interpreter *m, const Thread *t, const Decoded *d, Access *a, int i) {
  const Decoded *given = code_source(&m->code, d, ACCESS_VALUE);
  bool stores = d->op == OP_STORE;
  int64_t first = 0, end = given->lanes;
  for (int lane = 0; !stores && lane < end; lane++)
    *register_at(t, d->result, lane, i) = *register_at(t, given->result, lane, i);
  const ImagePlan *images = m->launch->kernel->images;
  const ImageLoad *pixel = images ? images->loads[d - m->code.instrs] : NULL;
  uint64_t start = operand_at(m, t, d, ACCESS_INDEX, 0, i)->u;
  if (!(pixel ? locate_pixel(m, t, d, pixel, &start) : operand_at(m, t, d, ACCESS_GATE, 0, i)->u))
    return true;
  if (d->instr->count > ACCESS_END_LANE) {
    first = (int64_t)wide_max(first, operand_at(m, t, d, ACCESS_FIRST_LANE, 0, i)->i);
    end = (int64_t)wide_min(end, operand_at(m, t, d, ACCESS_END_LANE, 0, i)->i);
  }
  for (int64_t lane = first; lane < end; lane++) {
    int64_t index = (int64_t)(start + lane);
    const char *fault = move(a, given->to, stores, index, a->storage.copies > 1 ? i : 0,
                             register_at(t, (stores ? given : d)->result, lane, i));
    if (fault) return stray(m, d, a->storage.elements, index, fault);
  }
  return true;
}

static bool move_all(Interpreter *m, const Thread *t, const Decoded *d, Access *a) {
  const Decoded *value = code_source(&m->code, d, ACCESS_VALUE);
  bool stores = d->op == OP_STORE;
  if (value->lanes == 1 && uop_is_int(d->instr->node->src[ACCESS_GATE], 1) &&
      !m->launch->kernel->images) {
    if (value->to != DT_F32) return move_scalars(m, t, d, a, value->to, stores);
    if (move_accumulator(m, t, d, a)) return true;
    return stores ? move_scalars(m, t, d, a, DT_F32, true)
                  : move_scalars(m, t, d, a, DT_F32, false);
  }
  for (int i = 0; i < iterations_of(m, d); i++)
    if (!move_lanes(m, t, d, a, i)) return false;
  return true;
}

bool storage_access(Interpreter *m, const Thread *t, const Decoded *d) {
  const Decoded *buffer = code_source(&m->code, d, ACCESS_BUFFER);
  const Storage *storage = &t->storage[d->instr->src[ACCESS_BUFFER]];
  Access a = {*storage, .checks_order = m->code.blocked >= 0 && storage->touched};
  if (!move_all(m, t, d, &a)) return false;
  int64_t bytes = dtype_bytes(buffer->to);
  if (buffer_space(buffer->instr->node) != SPACE_REGISTER)
    m->counts.traffic += a.moved * bytes * (d->result.step ? 1 : m->iterations);
  m->counts.footprint += a.first_touched * bytes;
  return true;
}
