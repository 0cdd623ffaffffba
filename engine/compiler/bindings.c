// The values of vars and the contents of inputs, and the sizes that follow from them.
#include "engine/compiler/stages.h"
#include "engine/lower/trace/inputs.h"
#include "engine/uop/size.h"

typedef struct {
  const Program *program;
  Arena *arena;
  Bindings *out;
} Reading;

static bool read_bindings(void *context, Error *err) {
  const Reading *r = context;
  const Graph *graph = r->program->graph;
  Bindings *out = r->out;
  *out = (Bindings){ARENA_NEW(r->arena, int64_t, graph->main.values.count),
                    ARENA_NEW(r->arena, Tensor, graph->main.values.count)};
  LIST_EACH (const GraphNode, node, graph->main.nodes)
    if (node->op == GRAPH_VAR) out->vars[node->result] = node->var.value;
  if (!vars_check(graph, &r->program->tensors, out->vars, err)) return false;
  LIST_EACH (const GraphNode, node, graph->main.nodes) {
    if (node->op != GRAPH_INPUT) continue;
    TensorType type = program_value_type(r->program, out, node->result);
    if (!input_contents(node, &type, r->arena, &out->inputs[node->result], err)) return false;
  }
  return expects_check(graph, &r->program->tensors, out->vars, err);
}

bool program_bindings(const Program *program, Arena *arena, Bindings *out, Error *err) {
  return arena_try(read_bindings, &(Reading){program, arena, out}, err);
}

TensorType program_value_type(const Program *program, const Bindings *bindings, ValueId value) {
  return tensor_type_at(&program->tensors, value, bindings->vars);
}

int64_t *step_vars(const Plan *plan, const Step *step, const int64_t *vars, Arena *arena) {
  int count = plan->kernels.items[step->kernel].var_count;
  int64_t *own = ARENA_NEW(arena, int64_t, count);
  for (int slot = 0; slot < count; slot++) own[slot] = size_value(step->vars[slot], vars);
  return own;
}

int64_t buffer_bytes(const PlanBuffer *buffer, const int64_t *vars) {
  return (int64_t)wide_min((Wide)size_value(buffer->elements, vars) * dtype_bytes(buffer->dtype),
                           INT64_MAX);
}
