// Puts kernels in order. Tensors run in the order that they were made, except that the readers of a
// buffer go ahead of an assign to it; one that cannot gets a copy of the old version.
#include <stdlib.h>

#include "engine/schedule/kernels.h"
#include "engine/uop/size.h"

typedef struct Task Task;

// What it takes to produce one stored tensor, or all the results of a call.
struct Task {
  const UOp *node;
  KernelList kernels;
  UOpList reads; // stored tensors
  LIST(Task *) readers;
  bool is_output, done;
  int buffer;   // where its value is now
  int *results; // a call's buffers
  int first_buffer, steps_done;
};

typedef struct {
  Pool *pool;
  Plan *whole;     // owns the kernels
  Plan *functions; // each is scheduled once, however often it is called
  VectorUnit vectors;
  NodeMap kernel_of_root;
} Scheduler;

typedef struct {
  Scheduler *scheduler;
  Pool *pool;
  Plan *plan;
  Fusion fusion;
  NodeMap tasks;
} OrderBlock;

static Task *task_of(const OrderBlock *block, const UOp *node) {
  return (Task *)node_map_get(&block->tasks, fusion_storage(&block->fusion, node));
}

static int add_buffer(OrderBlock *block, DType dtype, const UOp *elements, int device) {
  LIST_PUSH(
      &block->pool->arena, &block->plan->buffers,
      (PlanBuffer){.dtype = dtype, .elements = elements, .device = device, .input = NOT_AN_INPUT});
  return block->plan->buffers.count - 1;
}

static int add_copy(OrderBlock *block, int from, int device) {
  PlanBuffer source = block->plan->buffers.items[from];
  int buffers[2] = {add_buffer(block, source.dtype, source.elements, device), from};
  Arena *arena = &block->pool->arena;
  LIST_PUSH(arena, &block->plan->steps,
            (Step){.kind = STEP_COPY,
                   .buffers = arena_copy(arena, buffers, 2, sizeof *buffers),
                   .buffer_count = 2});
  return buffers[0];
}

static int on_device(OrderBlock *block, const UOp *tensor, int device) {
  int buffer = task_of(block, tensor)->buffer;
  return block->plan->buffers.items[buffer].device == device ? buffer
                                                             : add_copy(block, buffer, device);
}

// A buffer or a var may be read on the way and then drop out, so equal roots can differ in these.
static bool takes_the_same(const Kernel *a, const Kernel *b) {
  return a->buffer_count == b->buffer_count && a->var_count == b->var_count;
}

static int kernel_number(Scheduler *scheduler, Kernel kernel) {
  const int *known = node_map_get(&scheduler->kernel_of_root, kernel.root);
  if (known && takes_the_same(&scheduler->whole->kernels.items[*known], &kernel)) return *known;
  int number = scheduler->whole->kernels.count;
  LIST_PUSH(&scheduler->pool->arena, &scheduler->whole->kernels, kernel);
  node_map_put(&scheduler->kernel_of_root, kernel.root,
               arena_copy(&scheduler->pool->scratch, &number, 1, sizeof number));
  return number;
}

static void add_launch(OrderBlock *block, const RangedKernel *ranged, int output) {
  Arena *arena = &block->pool->arena;
  Step step = {STEP_LAUNCH, kernel_number(block->scheduler, ranged->kernel),
               ARENA_NEW(arena, int, ranged->kernel.buffer_count), ranged->kernel.buffer_count,
               arena_copy(arena, ranged->vars.items, ranged->vars.count, sizeof(const UOp *))};
  step.buffers[0] = output;
  for (int i = 0; i < ranged->reads.count; i++)
    step.buffers[1 + i] =
        on_device(block, ranged->reads.items[i], block->plan->buffers.items[output].device);
  LIST_PUSH(arena, &block->plan->steps, step);
}

// Replays the function's steps on the caller's buffers and vars. Its own buffers are new each time.
static void add_call(OrderBlock *block, Task *task) {
  Pool *pool = block->pool;
  const UOp *call = task->node;
  const Plan *function = &block->scheduler->functions[call->arg.i];
  NodeMap vars = {.arena = &pool->scratch};
  for (int first = task->reads.count, i = first; i < call->count; i++)
    node_map_put(&vars, uop_make(pool, OP_VAR, DT_VOID, i - first, call->src[i]->src, 2),
                 call->src[i]);

  int *buffers = ARENA_NEW(&pool->scratch, int, function->buffers.count);
  for (int i = 0; i < function->buffers.count; i++) {
    PlanBuffer own = function->buffers.items[i];
    buffers[i] = own.input != NOT_AN_INPUT
                     ? on_device(block, call->src[own.input], 0)
                     : add_buffer(block, own.dtype,
                                  size_canonical(pool, uop_substitute(pool, own.elements, &vars)),
                                  own.device);
  }
  for (int i = 0; i < function->steps.count; i++) {
    Step own = function->steps.items[i], step = own;
    int var_count =
        own.kind == STEP_LAUNCH ? block->scheduler->whole->kernels.items[own.kernel].var_count : 0;
    step.buffers = ARENA_NEW(&pool->arena, int, own.buffer_count);
    step.vars = ARENA_NEW(&pool->arena, const UOp *, var_count);
    for (int slot = 0; slot < own.buffer_count; slot++)
      step.buffers[slot] = buffers[own.buffers[slot]];
    for (int slot = 0; slot < var_count; slot++)
      step.vars[slot] = uop_substitute(pool, own.vars[slot], &vars);
    LIST_PUSH(&pool->arena, &block->plan->steps, step);
  }
  task->results = ARENA_NEW(&pool->scratch, int, function->outputs.count);
  for (int i = 0; i < function->outputs.count; i++)
    task->results[i] = buffers[function->outputs.items[i]];
}

static void run_task(OrderBlock *block, Task *task);

static bool is_ready(const OrderBlock *block, const Task *task) {
  for (int i = 0; i < task->reads.count; i++)
    if (!task_of(block, task->reads.items[i])->done) return false;
  return task->node->op != OP_ASSIGN;
}

static int add_assign(OrderBlock *block, const Task *task) {
  Task *old = task_of(block, task->node->src[0]);
  int buffer = old->buffer;
  bool outlives = old->is_output;
  for (int i = 0; i < old->readers.count; i++) {
    Task *reader = old->readers.items[i];
    if (!reader->done && is_ready(block, reader)) run_task(block, reader);
    outlives |= !reader->done;
  }
  if (outlives) old->buffer = add_copy(block, buffer, 0);
  LIST_EACH (const RangedKernel, kernel, task->kernels) add_launch(block, kernel, buffer);
  return buffer;
}

static void run_task(OrderBlock *block, Task *task) {
  const UOp *node = task->node;
  if (node->op == OP_CALL) {
    add_call(block, task);
  } else if (node->op == OP_RESULT) {
    task->buffer = task_of(block, node->src[0])->results[node->arg.i];
  } else if (node->op == OP_ASSIGN) {
    task->buffer = add_assign(block, task);
  } else if (node->op == OP_COPY) {
    task->buffer = add_copy(block, task_of(block, node->src[0])->buffer, (int)node->arg.i);
  } else {
    task->buffer = add_buffer(block, node->dtype, shape_elements(block->pool, node->shape),
                              fusion_device(&block->fusion, node));
    if (node->op == OP_INPUT) block->plan->buffers.items[task->buffer].input = (int)node->arg.i;
    LIST_EACH (const RangedKernel, kernel, task->kernels) add_launch(block, kernel, task->buffer);
  }
  task->done = true;
  task->first_buffer = task->buffer;
  task->steps_done = block->plan->steps.count;
}

// Makes the task of a tensor that something needs, and notes that it needs others in turn.
static void prepare_task(OrderBlock *block, Task *task) {
  const UOp *node = task->node;
  Arena *arena = &block->pool->scratch;
  if (node->op == OP_CALL || node->op == OP_COPY || node->op == OP_RESULT) {
    for (int i = 0; i < node->count; i++)
      if (task_of(block, node->src[i]) && node->src[i]->dtype != DT_INDEX)
        LIST_PUSH(arena, &task->reads, node->src[i]);
  } else if (node->op != OP_INPUT) {
    task->kernels = kernels_for(block->pool, &block->fusion, block->scheduler->vectors, node);
    LIST_EACH (const RangedKernel, kernel, task->kernels)
      for (int i = 0; i < kernel->reads.count; i++)
        LIST_PUSH(arena, &task->reads, kernel->reads.items[i]);
  }
  for (int i = 0; i < task->reads.count; i++)
    LIST_PUSH(arena, &task_of(block, task->reads.items[i])->readers, task);
}

static int by_id(const void *a, const void *b) {
  return (*(const UOp *const *)a)->id < (*(const UOp *const *)b)->id ? -1 : 1;
}

static OrderBlock schedule_block(Scheduler *scheduler, const UOp *sink, Plan *plan) {
  Pool *pool = scheduler->pool;
  OrderBlock block = {scheduler, pool, plan, fusion_decide(pool, sink), {.arena = &pool->scratch}};
  UOpList stored = block.fusion.stored;
  if (stored.count > 1) qsort(stored.items, stored.count, sizeof *stored.items, by_id);
  Task *tasks = ARENA_NEW(&pool->scratch, Task, stored.count);
  for (int i = 0; i < stored.count; i++) {
    tasks[i].node = stored.items[i];
    node_map_put(&block.tasks, stored.items[i], &tasks[i]);
  }
  for (int i = 0; i < sink->arg.i; i++) task_of(&block, sink->src[i])->is_output = true;

  // A tensor that is reached only through an empty one has no reader, and is dead.
  bool *is_live = ARENA_NEW(&pool->scratch, bool, stored.count);
  for (int i = stored.count - 1; i >= 0; i--) {
    Op op = tasks[i].node->op;
    is_live[i] = tasks[i].is_output || tasks[i].readers.count || op == OP_ASSIGN || op == OP_INPUT;
    if (is_live[i]) prepare_task(&block, &tasks[i]);
  }
  for (int i = 0; i < stored.count; i++)
    if (tasks[i].node->op == OP_INPUT) run_task(&block, &tasks[i]);
  for (int i = 0; i < stored.count; i++)
    if (is_live[i] && !tasks[i].done) run_task(&block, &tasks[i]);
  for (int i = 0; i < sink->arg.i; i++)
    LIST_PUSH(&pool->arena, &plan->outputs, task_of(&block, sink->src[i])->buffer);
  return block;
}

// A result that were an argument's own buffer would change with a later assign to that.
static const UOp *with_own_results(Pool *pool, const UOp *body) {
  for (int i = 0; i < body->count; i++) {
    const UOp *base = body->src[i];
    while (base->op == OP_RESHAPE || base->op == OP_CONTIGUOUS) base = base->src[0];
    if (base->op == OP_INPUT)
      body = uop_with_source(pool, body, i, uop_unary(pool, OP_ROUNDED, body->src[i]));
  }
  return body;
}

static int by_steps_done(const void *a, const void *b) {
  return ((const Checkpoint *)a)->steps_done - ((const Checkpoint *)b)->steps_done;
}

void plan_schedule(Pool *pool, const TensorProgram *program, VectorUnit vectors, Plan *out) {
  *out = (Plan){0};
  Scheduler scheduler = {pool,
                         out,
                         ARENA_NEW(&pool->scratch, Plan, program->functions.count),
                         vectors,
                         {.arena = &pool->scratch}};
  for (int i = 0; i < program->functions.count; i++)
    schedule_block(&scheduler, with_own_results(pool, program->functions.items[i]),
                   &scheduler.functions[i]);
  OrderBlock main = schedule_block(&scheduler, program->main, out);

  for (ValueId value = 0; value < program->value_count; value++) {
    const Task *task = program->values[value] ? task_of(&main, program->values[value]) : NULL;
    if (task && task->done && task->node->op != OP_INPUT)
      LIST_PUSH(&pool->arena, &out->checkpoints,
                (Checkpoint){value, task->first_buffer, task->steps_done});
  }
  if (out->checkpoints.count > 1)
    qsort(out->checkpoints.items, out->checkpoints.count, sizeof(Checkpoint), by_steps_done);
}
