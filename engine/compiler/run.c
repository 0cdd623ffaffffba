// Loading a program's kernels, and carrying out its plan.
#include <string.h>

#include "engine/compiler/stages.h"
#include "engine/lower/trace/inputs.h"
#include "engine/os/clock.h"

// The programs that share one value of `skips_compiler_opt`, and so one run of the compiler.
typedef struct {
  Program *const *programs;
  int count;
  bool skips_compiler_opt;
  Arena scratch;
  void **handles;
  int kernel_count;
} Load;

static bool compile_kernels(void *context, Error *err) {
  Load *load = context;
  LIST(Program *) due = {0};
  LIST(void **) own = {0}; // room for each program's handles
  LIST(const LinearKernel *) kernels = {0};
  for (int i = 0; i < load->count; i++) {
    Program *p = load->programs[i];
    if (p->handles || p->target.skips_compiler_opt != load->skips_compiler_opt) continue;
    LIST_PUSH(&load->scratch, &due, p);
    LIST_PUSH(&load->scratch, &own, ARENA_NEW(&p->pool.arena, void *, p->plan.kernels.count));
    for (int k = 0; k < p->plan.kernels.count; k++)
      LIST_PUSH(&load->scratch, &kernels, &p->linear[k]);
  }
  if (!due.count) return true;
  load->handles = ARENA_NEW(&load->scratch, void *, kernels.count);
  load->kernel_count = kernels.count;
  const Program *first = due.items[0];
  if (kernels.count && !first->backend->compile(&first->target, kernels.items, kernels.count,
                                                &load->scratch, load->handles, err))
    return false;

  for (int i = 0, next = 0; i < due.count; i++) {
    Program *p = due.items[i];
    p->handles = memcpy(own.items[i], load->handles + next, p->plan.kernels.count * sizeof(void *));
    next += p->plan.kernels.count;
  }
  return true;
}

static bool load_alike(Program *const *programs, int count, bool skips_compiler_opt, Error *err) {
  Load load = {programs, count, .skips_compiler_opt = skips_compiler_opt};
  bool ok = arena_try(compile_kernels, &load, err);
  for (int i = 0; !ok && i < load.kernel_count; i++)
    if (load.handles[i]) programs[0]->backend->unload(load.handles[i]);
  arena_free(&load.scratch);
  return ok;
}

bool programs_load(Program *const *programs, int count, Error *err) {
  return !count || !programs[0]->backend->compile ||
         (load_alike(programs, count, false, err) && load_alike(programs, count, true, err));
}

void program_skip_compiler_opt(Program *program) {
  program->options.skips_compiler_opt = program->target.skips_compiler_opt = true;
}

typedef struct {
  Program *program;
  const Backend *backend;
  const Bindings *bindings;
  RunOptions options;
  Arena *arena;
  RunResult *out;
  Arena own, scratch;    // for the run, and for one launch
  DeviceBuffer **memory; // by allocation
  int *tenant;           // by allocation: the buffer that lives in it now
  int64_t live_bytes;
  int next_checkpoint;
  Counts counts;
} Run;

// The buffer's memory, allocated or taken over on its first use.
static DeviceBuffer *memory_of(Run *run, int index, Error *err) {
  const PlanBuffer *buffer = &run->program->plan.buffers.items[index];
  DeviceBuffer **memory = &run->memory[buffer->allocation];
  if (!*memory) {
    int64_t bytes = buffer_bytes(buffer, run->bindings->vars);
    *memory = run->backend->memory->allocate(buffer->device, bytes, err);
    run->live_bytes += *memory ? bytes : 0;
    if (run->live_bytes > run->out->cost.peak) run->out->cost.peak = run->live_bytes;
  } else if (run->tenant[buffer->allocation] != index &&
             !run->backend->memory->discard(*memory, err)) {
    return NULL;
  }
  run->tenant[buffer->allocation] = index;
  return *memory;
}

static bool download(Run *run, int buffer, ValueId value, Tensor *out, Error *err) {
  TensorType type = program_value_type(run->program, run->bindings, value);
  CHECK((int64_t)tensor_type_bytes(&type) ==
            buffer_bytes(&run->program->plan.buffers.items[buffer], run->bindings->vars),
        "the buffer of %s has the wrong size", graph_var_name(run->program->graph, value));
  *out = tensor_new(run->arena, &type);
  if (!tensor_type_bytes(&type)) return true;
  DeviceBuffer *memory = memory_of(run, buffer, err);
  return memory && run->backend->memory->download(out->data, memory, err);
}

static bool keep_intermediates(Run *run, int steps_done, Error *err) {
  const Plan *plan = &run->program->plan;
  for (; run->out->intermediates && run->next_checkpoint < plan->checkpoints.count;
       run->next_checkpoint++) {
    const Checkpoint *c = &plan->checkpoints.items[run->next_checkpoint];
    if (c->steps_done > steps_done) break;
    // A call's results are reported together, when one that nothing reads may be gone already.
    int allocation = plan->buffers.items[c->buffer].allocation;
    bool is_there =
        allocation != NO_BUFFER && run->memory[allocation] && run->tenant[allocation] == c->buffer;
    if (is_there && !download(run, c->buffer, c->value, &run->out->intermediates[c->value], err))
      return false;
  }
  return true;
}

static bool launch(Run *run, const Step *step, DeviceBuffer *const *buffers, Error *err) {
  const Program *p = run->program;
  double device_seconds = -1;
  Launch request = {&p->linear[step->kernel],
                    p->handles ? p->handles[step->kernel] : NULL,
                    buffers,
                    step_vars(&p->plan, step, run->bindings->vars, &run->scratch),
                    p->options.threads,
                    p->options.spec >= SPEC_INFERENCE,
                    &run->counts,
                    &run->scratch,
                    .device_seconds = &device_seconds,
                    .host_functions = p->host_functions,
                    .host_function_count = p->host_function_count,
                    .target = &p->target};
  double start = monotonic_seconds();
  bool ok = run->backend->launch(&request, err);
  double seconds = device_seconds >= 0 ? device_seconds : monotonic_seconds() - start;
  run->out->kernel_seconds += seconds;
  run->out->seconds_by_kernel[step->kernel] += seconds;
  for (int slot = 0; ok && slot < step->buffer_count; slot++)
    ok = run->backend->memory->check_guards(buffers[slot], err);
  return ok || error_prefix(err, "kernel %d", step->kernel);
}

static bool run_step(Run *run, int s, Error *err) {
  const Plan *plan = &run->program->plan;
  const Step *step = &plan->steps.items[s];
  DeviceBuffer **buffers = ARENA_NEW(&run->scratch, DeviceBuffer *, step->buffer_count);
  for (int slot = 0; slot < step->buffer_count; slot++) {
    buffers[slot] = memory_of(run, step->buffers[slot], err);
    if (!buffers[slot]) return false;
  }
  if (step->kind == STEP_COPY) {
    int64_t moved = 2 * buffer_bytes(&plan->buffers.items[step->buffers[0]], run->bindings->vars);
    run->counts.traffic += moved, run->counts.footprint += moved;
  }
  bool ok = step->kind == STEP_COPY ? run->backend->memory->copy(buffers[0], buffers[1], err)
                                    : launch(run, step, buffers, err);
  if (!ok || !keep_intermediates(run, s + 1, err)) return false;

  for (int slot = 0; slot < step->buffer_count; slot++) {
    const PlanBuffer *buffer = &plan->buffers.items[step->buffers[slot]];
    if (plan->allocations.items[buffer->allocation].last_step != s ||
        !run->memory[buffer->allocation])
      continue;
    run->backend->memory->release(run->memory[buffer->allocation]);
    run->memory[buffer->allocation] = NULL;
    run->live_bytes -= buffer_bytes(buffer, run->bindings->vars);
  }
  if (run->scratch.total > 1 << 20) arena_free(&run->scratch);
  return true;
}

static bool upload_inputs(Run *run, Error *err) {
  const Graph *graph = run->program->graph;
  LIST_EACH (const GraphNode, node, graph->main.nodes) {
    if (node->op != GRAPH_INPUT) continue;
    const Tensor *given = &run->bindings->inputs[node->result];
    TensorType type = program_value_type(run->program, run->bindings, node->result);
    if (!tensor_type_equal(&type, &given->type))
      return error_at(err, node->pos, "input: %s is %s, but was given %s",
                      graph_var_name(graph, node->result), tensor_type_text(&type).text,
                      tensor_type_text(&given->type).text);
    run->out->inputs[node->result] = *given; // stands for one that no kernel sees
  }
  const Plan *plan = &run->program->plan;
  for (int i = 0; i < plan->buffers.count; i++) {
    if (plan->buffers.items[i].input == NOT_AN_INPUT) continue;
    DeviceBuffer *memory = memory_of(run, i, err);
    if (!memory || !run->backend->memory->upload(
                       memory, run->bindings->inputs[plan->buffers.items[i].input].data, err))
      return false;
  }
  return true;
}

static bool run_plan(void *context, Error *err) {
  Run *run = context;
  const Plan *plan = &run->program->plan;
  const GraphBlock *main = &run->program->graph->main;
  RunResult *out = run->out;
  *out = (RunResult){.outputs = ARENA_NEW(run->arena, Tensor, main->outputs.count),
                     .inputs = ARENA_NEW(run->arena, Tensor, main->values.count)};
  out->seconds_by_kernel = ARENA_NEW(run->arena, double, plan->kernels.count);
  if (run->options.keep_intermediates)
    out->intermediates = ARENA_NEW(run->arena, Tensor, main->values.count);
  run->tenant = ARENA_NEW(&run->own, int, plan->allocations.count);
  run->memory = ARENA_NEW(&run->own, DeviceBuffer *, plan->allocations.count);
  if (!upload_inputs(run, err) || !keep_intermediates(run, 0, err)) return false;
  for (int s = 0; s < plan->steps.count; s++)
    if (!run_step(run, s, err)) return false;

  for (int i = 0; i < plan->outputs.count; i++)
    if (!download(run, plan->outputs.items[i], main->outputs.items[i], &out->outputs[i], err))
      return false;
  for (int i = 0; i < plan->buffers.count; i++) {
    ValueId input = plan->buffers.items[i].input;
    if (input != NOT_AN_INPUT && !download(run, i, input, &out->inputs[input], err)) return false;
  }
  out->counted = run->backend->counts;
  if (out->counted)
    out->cost =
        (Cost){run->counts.flops, run->counts.traffic, run->counts.footprint, out->cost.peak};
  return true;
}

bool program_run(Program *program, const Bindings *bindings, RunOptions options, Arena *arena,
                 RunResult *out, Error *err) {
  if (!vars_check(program->graph, &program->tensors, bindings->vars, err)) return false;
  if (!options.interpret && !programs_load(&program, 1, err)) return false;
  Run run = {program,        options.interpret ? &interp_backend : program->backend,
             bindings,       options,
             arena,          out,
             .live_bytes = 0};
  bool ok = arena_try(run_plan, &run, err);
  for (int i = 0; run.memory && i < program->plan.allocations.count; i++)
    if (run.memory[i]) run.backend->memory->release(run.memory[i]);
  arena_free(&run.own);
  arena_free(&run.scratch);
  return ok;
}
