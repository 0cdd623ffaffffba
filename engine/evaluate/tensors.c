// Tensor UOps, one element at a time and only those that are asked for, so that a view of a huge
// broadcast costs nothing.
#include <string.h>

#include "engine/evaluate/evaluation.h"
#include "engine/uop/size.h"

enum { MOST_REMEMBERED = 1 << 22 };

// The main program, or one call of a function.
typedef struct CallFrame {
  Evaluation *e;
  struct CallFrame *caller;
  const UOp *call;
  const int64_t *vars;
  NodeMap known; // a KnownElement for each tensor, and a CallFrame for each CALL
} CallFrame;

typedef struct {
  int64_t at[MAX_UOP_RANK];
} Position;

typedef struct {
  int rank;
  Position sizes;
  int64_t elements;
  Scalar *values; // NULL when they are not remembered
  bool *has;
} KnownElement;

static int64_t size_in(const CallFrame *f, const UOp *size) { return size_value(size, f->vars); }

// The first element that is asked for settles all the others.
static bool is_made_whole(const UOp *node) {
  return node->op == OP_ASSIGN || node->op == OP_SCATTER || node->op == OP_SCAN ||
         node->op == OP_MERGE || node->op == OP_ATTENTION;
}

static KnownElement *known_of(CallFrame *f, const UOp *node) {
  KnownElement *known = (KnownElement *)node_map_get(&f->known, node);
  if (known) return known;
  known = ARENA_NEW(&f->e->own, KnownElement, 1);
  *known = (KnownElement){.rank = uop_rank(node), .elements = 1};
  for (int axis = 0; axis < known->rank; axis++) {
    known->sizes.at[axis] = size_in(f, uop_size(node, axis));
    known->elements = (int64_t)wide_min((Wide)known->elements * known->sizes.at[axis], INT64_MAX);
  }
  if (is_made_whole(node) || (!op_is(node->op, IS_VIEW) && known->elements <= MOST_REMEMBERED)) {
    known->values = ARENA_NEW(&f->e->own, Scalar, known->elements);
    known->has = ARENA_NEW(&f->e->own, bool, known->elements);
  }
  node_map_put(&f->known, node, known);
  return known;
}

static Position position_of(const KnownElement *known, int64_t flat) {
  Position p = {{0}};
  for (int axis = known->rank - 1; axis >= 0 && known->sizes.at[axis]; axis--) {
    p.at[axis] = flat % known->sizes.at[axis];
    flat /= known->sizes.at[axis];
  }
  return p;
}

static Scalar element(CallFrame *f, const UOp *node, int64_t flat);

static Scalar element_at(CallFrame *f, const UOp *node, const Position *p) {
  const KnownElement *known = known_of(f, node);
  int64_t flat = 0;
  for (int axis = 0; axis < known->rank; axis++) {
    if (p->at[axis] < 0 || p->at[axis] >= known->sizes.at[axis]) return element(f, node, -1);
    flat = flat * known->sizes.at[axis] + p->at[axis];
  }
  return element(f, node, flat);
}

static Scalar viewed(CallFrame *f, const UOp *node, Position from) {
  const UOp *x = node->src[0];
  const KnownElement *source = known_of(f, x);
  Position to = from;
  for (int axis = 0; axis < source->rank; axis++) {
    int64_t at = from.at[axis], size = source->sizes.at[axis];
    if (node->op == OP_PERMUTE) to.at[permute_source_axis(node, axis)] = at;
    if (node->op == OP_EXPAND && size == 1) to.at[axis] = 0;
    if (node->op == OP_FLIP && node->arg.u >> axis & 1) to.at[axis] = size - 1 - at;
    if (node->op == OP_SHRINK) to.at[axis] += size_in(f, node->src[2]->src[axis]);
    if (node->op == OP_WINDOW && node->arg.i == axis)
      to.at[axis] =
          at * size_in(f, node->src[2]) + from.at[source->rank] * size_in(f, node->src[3]);
  }
  return element_at(f, x, &to);
}

static Scalar padded(CallFrame *f, const UOp *node, Position p) {
  const KnownElement *source = known_of(f, node->src[0]);
  for (int axis = 0; axis < source->rank; axis++) {
    p.at[axis] -= size_in(f, node->src[2]->src[axis]);
    if (p.at[axis] < 0 || p.at[axis] >= source->sizes.at[axis]) return element(f, node->src[3], 0);
  }
  return element_at(f, node->src[0], &p);
}

static Scalar joined(CallFrame *f, const UOp *node, Position p) {
  int axis = (int)node->arg.i, part = 0;
  if (node->op == OP_STACK) {
    part = (int)p.at[axis];
    memmove(p.at + axis, p.at + axis + 1, (MAX_UOP_RANK - 1 - axis) * sizeof *p.at);
  } else {
    for (; p.at[axis] >= known_of(f, node->src[part])->sizes.at[axis]; part++)
      p.at[axis] -= known_of(f, node->src[part])->sizes.at[axis];
  }
  return element_at(f, node->src[part], &p);
}

// A position out of range gives an unspecified value.
static Scalar gathered(CallFrame *f, const UOp *node, Position p) {
  int axis = (int)node->arg.i;
  p.at[axis] = element_at(f, node->src[1], &p).i;
  bool inside = 0 <= p.at[axis] && p.at[axis] < known_of(f, node->src[0])->sizes.at[axis];
  return inside ? element_at(f, node->src[0], &p) : (Scalar){0};
}

static Scalar reduced(CallFrame *f, const UOp *node, Position p) {
  const KnownElement *source = known_of(f, node->src[0]);
  Scalar pair[3] = {scalar_identity(reduce_op(node), node->dtype)};
  for (int axis = 0; source->elements && axis >= 0 && !f->e->failed;) {
    pair[1] = element_at(f, node->src[0], &p);
    pair[0] = scalar_apply(reduce_op(node), node->dtype, node->dtype, pair);
    for (axis = source->rank - 1; axis >= 0; axis--) {
      if (!(reduce_axes(node) >> axis & 1)) continue;
      if (++p.at[axis] < source->sizes.at[axis]) break;
      p.at[axis] = 0;
    }
  }
  return pair[0];
}

static void assign(CallFrame *f, const UOp *node, KnownElement *known) {
  for (int64_t i = 0; i < known->elements; i++) known->values[i] = element(f, node->src[0], i);
  for (int64_t i = 0; i < known_of(f, node->src[1])->elements && !f->e->failed; i++) {
    int64_t target = element(f, node->src[1], i).i;
    if (target < 0 || target >= known->elements)
      element(f, node, -1);
    else
      known->values[target] = element(f, node->src[2], i);
  }
}

static Elements all_elements(CallFrame *f, const UOp *node) {
  const KnownElement *known = known_of(f, node);
  Scalar *values = ARENA_NEW(&f->e->own, Scalar, known->elements);
  for (int64_t i = 0; i < known->elements && !f->e->failed; i++) values[i] = element(f, node, i);
  return (Elements){known->sizes.at, known->elements, values};
}

static Scalar made_whole(CallFrame *f, const UOp *node, int64_t flat) {
  KnownElement *known = known_of(f, node);
  if (node->op == OP_ASSIGN) {
    assign(f, node, known);
  } else {
    Elements *sources = ARENA_NEW(&f->e->own, Elements, node->count);
    for (int i = 0; i < node->count; i++)
      if (node->src[i]->op != OP_SHAPE) sources[i] = all_elements(f, node->src[i]);
    if (!f->e->failed)
      evaluate_in_order(node, sources, (Elements){known->sizes.at, known->elements, known->values},
                        &f->e->own);
  }
  memset(known->has, true, known->elements);
  return known->values[flat];
}

static CallFrame *frame_of_call(CallFrame *f, const UOp *call) {
  CallFrame *callee = (CallFrame *)node_map_get(&f->known, call);
  if (callee) return callee;
  int64_t *vars = ARENA_NEW(&f->e->own, int64_t, call->count);
  for (int i = 0, slot = 0; i < call->count; i++)
    if (call->src[i]->dtype == DT_INDEX) vars[slot++] = size_in(f, call->src[i]);
  callee = ARENA_NEW(&f->e->own, CallFrame, 1);
  *callee = (CallFrame){f->e, f, call, vars, {.arena = &f->e->own}};
  node_map_put(&f->known, call, callee);
  return callee;
}

static Scalar elementwise(CallFrame *f, const UOp *node, int64_t flat) {
  Scalar operands[3] = {{0}};
  for (int i = 0; i < node->count; i++) operands[i] = element(f, node->src[i], flat);
  return evaluation_apply(f->e, node, operands);
}

static Scalar computed(CallFrame *f, const UOp *node, const KnownElement *known, int64_t flat) {
  if (op_is(node->op, IS_ALU)) return elementwise(f, node, flat);
  if (is_made_whole(node)) return made_whole(f, node, flat);
  switch (node->op) {
  case OP_VAR: return (Scalar){.i = f->vars[node->arg.i]};
  case OP_IOTA: return (Scalar){.i = flat};
  case OP_INPUT:
    return f->caller ? element(f->caller, f->call->src[node->arg.i], flat)
                     : scalar_load(node->dtype, f->e->bindings->inputs[node->arg.i].data, flat);
  case OP_RESULT: {
    const UOp *body = f->e->program->tensors.functions.items[node->src[0]->arg.i];
    return element(frame_of_call(f, node->src[0]), body->src[node->arg.i], flat);
  }
  case OP_RESHAPE:
  case OP_CONTIGUOUS:
  case OP_ROUNDED:
  case OP_COPY:
  case OP_SHARD: return element(f, node->src[0], flat);
  case OP_EXPAND:
  case OP_PERMUTE:
  case OP_FLIP:
  case OP_SHRINK:
  case OP_WINDOW: return viewed(f, node, position_of(known, flat));
  case OP_PAD: return padded(f, node, position_of(known, flat));
  case OP_STACK:
  case OP_CONCAT: return joined(f, node, position_of(known, flat));
  case OP_GATHER: return gathered(f, node, position_of(known, flat));
  case OP_REDUCE_AXES: return reduced(f, node, position_of(known, flat));
  default:
    f->e->failed = !error_set(f->e->err, ERROR_UNSUPPORTED,
                              "a tensor made by %s cannot be evaluated", op_info[node->op].name);
    return (Scalar){0};
  }
}

// A scalar stands in a tensor of any shape, so every position of it is its one element.
static Scalar element(CallFrame *f, const UOp *node, int64_t flat) {
  if (uop_is_const(node)) return node->arg;
  KnownElement *known = known_of(f, node);
  if (!known->rank) flat = 0;
  if (!f->e->failed && (flat < 0 || flat >= known->elements))
    f->e->failed = !error_set(f->e->err, ERROR_STRAY_ACCESS, "out of bounds: an element of %s",
                              op_info[node->op].name);
  if (!evaluation_descend(f->e, 1)) return (Scalar){0};
  Scalar value =
      known->has && known->has[flat] ? known->values[flat] : computed(f, node, known, flat);
  if (known->has) known->has[flat] = true, known->values[flat] = value;
  f->e->depth--;
  return value;
}

static void fill(CallFrame *f, const UOp *node, Tensor *out) {
  for (int64_t i = 0; i < tensor_type_elements(&out->type) && !f->e->failed; i++)
    scalar_store(out->type.dtype, out->data, i, element(f, node, i));
}

void evaluate_tensors(Evaluation *e) {
  CallFrame main = {e, .vars = e->bindings->vars, .known.arena = &e->own};
  const UOp *sink = e->program->tensors.main;
  for (int i = 0; i < sink->arg.i; i++) fill(&main, sink->src[i], &e->out->outputs[i]);

  // A later version of a buffer has a greater id.
  const UOp **last = ARENA_NEW(&e->own, const UOp *, e->program->tensors.value_count);
  for (int i = (int)sink->arg.i; i < sink->count; i++) {
    const UOp *version = sink->src[i], *input = version;
    while (input->op == OP_ASSIGN) input = input->src[0];
    if (input->op == OP_INPUT && (!last[input->arg.i] || last[input->arg.i]->id < version->id))
      last[input->arg.i] = version;
  }
  for (ValueId input = 0; input < e->program->tensors.value_count; input++) {
    if (!last[input]) continue;
    e->out->inputs[input] = tensor_new(e->results, &e->bindings->inputs[input].type);
    fill(&main, last[input], &e->out->inputs[input]);
  }
}
