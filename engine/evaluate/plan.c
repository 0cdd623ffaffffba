// Carries out a plan's steps in its own allocations, so that a wrong memory plan shows too.
#include <string.h>

#include "engine/evaluate/evaluation.h"

typedef struct {
  Evaluation *e;
  const Plan *plan;
  Bytes *memory; // by allocation
  int *tenants;  // by allocation: the buffer that lives in it now
} Heap;

Bytes bytes_new(Arena *arena, int64_t size) {
  return (Bytes){arena_alloc(arena, size, 1), ARENA_NEW(arena, bool, size), size};
}

static Bytes *memory_of(Heap *heap, int index) {
  const PlanBuffer *buffer = &heap->plan->buffers.items[index];
  Bytes *memory = &heap->memory[buffer->allocation];
  if (!memory->bytes)
    *memory = bytes_new(&heap->e->own, buffer_bytes(buffer, heap->e->bindings->vars));
  else if (heap->tenants[buffer->allocation] != index)
    memset(memory->written, false, memory->size);
  heap->tenants[buffer->allocation] = index;
  return memory;
}

static bool sizes_agree(Evaluation *e, int64_t a, int64_t b) {
  if (a != b && !e->failed)
    e->failed = !error_set(e->err, ERROR_STRAY_ACCESS, "a buffer has the wrong size");
  return a == b;
}

static void launch(const Heap *heap, const Step *step, Bytes *const *buffers) {
  Evaluation *e = heap->e;
  const Kernel *kernel = &heap->plan->kernels.items[step->kernel];
  if (kernel->buffer_count == step->buffer_count)
    evaluate_kernel(e, kernel->root, buffers,
                    step_vars(heap->plan, step, e->bindings->vars, &e->scratch));
  else
    e->failed = !error_set(e->err, ERROR_MALFORMED, "it takes %d buffers, but is launched with %d",
                           kernel->buffer_count, step->buffer_count);
  if (e->failed) error_prefix(e->err, "kernel %d", step->kernel);
}

static void run_step(Heap *heap, const Step *step) {
  Evaluation *e = heap->e;
  Bytes **buffers = ARENA_NEW(&e->scratch, Bytes *, step->buffer_count);
  for (int slot = 0; slot < step->buffer_count; slot++)
    buffers[slot] = memory_of(heap, step->buffers[slot]);
  if (step->kind == STEP_LAUNCH) {
    launch(heap, step, buffers);
  } else if (sizes_agree(e, buffers[0]->size, buffers[1]->size)) {
    memmove(buffers[0]->bytes, buffers[1]->bytes, buffers[0]->size);
    memmove(buffers[0]->written, buffers[1]->written, buffers[0]->size);
  }
  arena_free(&e->scratch);
}

static void read_back(Heap *heap, int buffer, Tensor *out) {
  Evaluation *e = heap->e;
  int64_t size = (int64_t)tensor_type_bytes(&out->type);
  if (!size || e->failed) return;
  const Bytes *memory = memory_of(heap, buffer);
  if (!sizes_agree(e, memory->size, size)) return;
  memcpy(out->data, memory->bytes, size);
  if (memchr(memory->written, false, size))
    e->failed = !error_set(e->err, ERROR_STRAY_ACCESS, "part of a result was never written");
}

void evaluate_plan(Evaluation *e) {
  const Plan *plan = &e->program->plan;
  Heap heap = {e, plan, ARENA_NEW(&e->own, Bytes, plan->allocations.count),
               ARENA_NEW(&e->own, int, plan->allocations.count)};
  for (int i = 0; i < plan->buffers.count; i++) {
    if (plan->buffers.items[i].input == NOT_AN_INPUT) continue;
    const Tensor *input = &e->bindings->inputs[plan->buffers.items[i].input];
    Bytes *memory = memory_of(&heap, i);
    if (!sizes_agree(e, memory->size, (int64_t)tensor_type_bytes(&input->type))) return;
    if (memory->size) memcpy(memory->bytes, input->data, memory->size);
    memset(memory->written, true, memory->size);
  }
  for (int s = 0; s < plan->steps.count && !e->failed; s++) run_step(&heap, &plan->steps.items[s]);

  for (int i = 0; i < plan->outputs.count; i++)
    read_back(&heap, plan->outputs.items[i], &e->out->outputs[i]);
  for (int i = 0; i < plan->buffers.count; i++) {
    ValueId input = plan->buffers.items[i].input;
    if (input == NOT_AN_INPUT) continue;
    e->out->inputs[input] = tensor_new(e->results, &e->bindings->inputs[input].type);
    read_back(&heap, i, &e->out->inputs[input]);
  }
}
