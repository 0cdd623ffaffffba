#include "engine/lower/trace/frame.h"

#include "engine/uop/size.h"

Frame *frame_open(Pool *pool, FrameList *frames, Frame *caller, bool precompiled,
                  bool precompile_backward) {
  Frame *frame = ARENA_NEW(&pool->scratch, Frame, 1);
  *frame = (Frame){.caller = caller,
                   .home = precompiled || !caller ? frame : caller->home,
                   .number = frames->count,
                   .precompiled = precompiled,
                   .precompile_backward = precompile_backward,
                   .parameters.arena = &pool->scratch,
                   .results.arena = &pool->scratch};
  LIST_PUSH(&pool->scratch, frames, frame);
  return frame;
}

Frame *frame_close(Pool *pool, Frame *frame) {
  if (frame->precompiled)
    frame->call = uop_make(pool, OP_CALL, DT_VOID, frame->number, frame->arguments.items,
                           frame->arguments.count);
  return frame->caller;
}

bool frame_encloses(const Frame *outer, const Frame *inner) {
  while (inner && inner != outer) inner = inner->caller;
  return inner;
}

static const UOp *capture(Pool *pool, Frame *frame, const UOp *argument) {
  const UOp *parameter = node_map_get(&frame->parameters, argument);
  if (parameter) return parameter;
  parameter =
      uop_make(pool, OP_INPUT, argument->dtype, frame->arguments.count, &argument->shape, 1);
  LIST_PUSH(&pool->scratch, &frame->arguments, argument);
  node_map_put(&frame->parameters, argument, parameter);
  return parameter;
}

static const UOp *export(Pool *pool, Frame *frame, const UOp *node) {
  if (node->op == OP_INPUT) return frame->arguments.items[node->arg.i];
  const UOp *result = node_map_get(&frame->results, node);
  if (result) return result;
  result = uop_make(pool, OP_RESULT, node->dtype, frame->exports.count,
                    (const UOp *[]){frame->call, node->shape}, 2);
  LIST_PUSH(&pool->scratch, &frame->exports, node);
  node_map_put(&frame->results, node, result);
  return result;
}

// A view crosses a call as the tensor under it, so that a broadcast never gets a buffer.
static bool crosses_as_view(const UOp *node) {
  for (int depth = 0; depth < 8 && op_is(node->op, IS_VIEW) && node->op != OP_CONTIGUOUS; depth++) {
    if (node->op == OP_EXPAND || node->op == OP_WINDOW) return true;
    node = node->src[0];
  }
  return false;
}

const UOp *frame_import(Pool *pool, const UOp *node, Frame *from, Frame *to) {
  from = from->home, to = to->home;
  if (from == to || !uop_contains(node, OP_INPUT)) return node;
  if (crosses_as_view(node))
    return uop_with_source(pool, node, 0, frame_import(pool, node->src[0], from, to));
  if (!frame_encloses(from, to))
    return frame_import(pool, export(pool, from, node), from->caller, to);
  return capture(pool, to, frame_import(pool, node, from, to->caller));
}

typedef struct {
  int function;
  UOpList vars; // the caller's, in the order of the function's slots
} Link;

typedef struct {
  Pool *pool;
  Link *links; // by frame number
} Linker;

static const UOp *link_call(void *context, const UOp *node, const UOp *const *src) {
  Linker *linker = context;
  if (node->op != OP_CALL) return uop_rebuild(linker->pool, node, src);
  const Link *link = &linker->links[node->arg.i];
  UOpList all = {0};
  for (int i = 0; i < node->count + link->vars.count; i++)
    LIST_PUSH(&linker->pool->scratch, &all,
              i < node->count ? src[i] : link->vars.items[i - node->count]);
  return uop_make(linker->pool, OP_CALL, DT_VOID, link->function, all.items, all.count);
}

// Renaming vars reorders polynomials, and shapes compare by pointer.
static const UOp *rebuild_canonically(void *context, const UOp *node, const UOp *const *src) {
  const UOp *rebuilt = uop_rebuild(context, node, src);
  return uop_is_uniform(rebuilt) ? size_canonical(context, rebuilt) : rebuilt;
}

static const UOp *number_vars(Pool *pool, const UOp *body, UOpList vars) {
  if (!vars.count) return body;
  NodeMap done = {.arena = &pool->scratch};
  for (int slot = 0; slot < vars.count; slot++)
    node_map_put(&done, vars.items[slot],
                 uop_make(pool, OP_VAR, DT_VOID, slot, vars.items[slot]->src, 2));
  return uop_map(pool, body, &done, rebuild_canonically, pool);
}

void frames_link(Pool *pool, const FrameList *frames, TensorProgram *program) {
  if (!uop_contains(program->main, OP_CALL)) return;
  Linker linker = {pool, ARENA_NEW(&pool->scratch, Link, frames->count)};
  NodeMap linked = {.arena = &pool->scratch}, first_with_body = {.arena = &pool->scratch};
  for (int number = frames->count - 1; number > 0; number--) { // callees before their callers
    const UOpList *exports = &frames->items[number]->exports;
    if (!exports->count) continue;
    Link *link = &linker.links[number];
    const UOp *body =
        uop_make(pool, OP_SINK, DT_VOID, exports->count, exports->items, exports->count);
    body = uop_map(pool, body, &linked, link_call, &linker);
    link->vars = uop_find_all(pool, body, OP_VAR);
    body = number_vars(pool, body, link->vars);
    const Link *twin = node_map_get(&first_with_body, body);
    link->function = twin ? twin->function : program->functions.count;
    if (twin) continue;
    node_map_put(&first_with_body, body, link);
    LIST_PUSH(&pool->arena, &program->functions, body);
  }
  program->main = uop_map(pool, program->main, &linked, link_call, &linker);
  for (int value = 0; value < program->value_count; value++)
    program->values[value] = node_map_get(&linked, program->values[value]);
}
