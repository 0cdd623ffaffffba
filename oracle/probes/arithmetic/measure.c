// Packs the experiments into runs, and reads their results.
#include <string.h>

#include "oracle/probes/arithmetic/rig.h"

// Of all the operands of all the runs.
#define MOST_MEASURED_ELEMENTS 0x1p30

bool arithmetic_has_role(const Prober *prober, const GraphNode *node, SumRole role) {
  SumOperands of;
  if (role_is_approximate(role)) return node->op == GRAPH_ATTENTION;
  return sum_operands_of(&prober->routes, node, &of) &&
         (role == ROLE_PRODUCTS ? of.count == 2 : node->op == GRAPH_SUM) && of.depth > 1;
}

static int run_length(const Rig *rig, const ExperimentList *all, int first) {
  int count = 0;
  while (count < rig->slots && first + count < all->count &&
         experiments_may_share_a_run(&all->items[first + count], &all->items[first]))
    count++;
  return count;
}

static bool is_affordable(const Rig *rig, const ExperimentList *all, int most_runs) {
  double runs = 0, elements = 0;
  for (int first = 0; first < all->count; first += run_length(rig, all, first)) runs++;
  for (int i = 0; i < rig->operand_count; i++)
    elements += (double)tensor_type_elements(&rig->lines[i].type);
  return runs > 0 && runs <= most_runs && runs * elements <= MOST_MEASURED_ELEMENTS;
}

// NULL when the operands cannot be had.
static InputSet inputs_for(Prober *prober, const Rig *rig, const Experiment *experiments, int count,
                           Arena *arena) {
  Demands demands = demands_new(&prober->routes, arena);
  double *operands[COUNT_OF(rig->values)] = {0};
  for (int i = 0; i < rig->operand_count; i++)
    operands[i] = ARENA_NEW(arena, double, tensor_type_elements(&rig->lines[i].type));
  for (int slot = 0; slot < count; slot++) rig_place(rig, slot, &experiments[slot], operands);
  for (int i = 0; i < rig->operand_count; i++) demand(&demands, rig->values[i], operands[i]);
  demand_passage(&demands, rig->node->result, &(DType){0});
  return demands.is_unmet ? NULL : prober_collect(prober, &demands);
}

static Arithmetic heading_of(const Prober *prober, const Rig *rig) {
  SumRole role = rig->limits.role;
  Arithmetic out = {.op = rig->node->op, .role = role, .operand_count = 1 + (role != ROLE_TERMS)};
  ValueId origin = prober_origin(prober, rig->node->result);
  if (origin != NO_VALUE)
    snprintf(out.name, sizeof out.name, "%s", prober->graph->main.values.items[origin].name);
  for (int i = 0; i < out.operand_count; i++) out.dtypes[i] = rig->lines[i].type.dtype;
  SumOperands of;
  out.terms = sum_operands_of(&prober->routes, rig->node, &of) ? of.depth * of.taps
              : role == ROLE_SCORES                            ? rig->attention.width
                                                               : rig->attention.keys;
  return out;
}

bool arithmetic_measure(Prober *prober, const GraphNode *node, SumRole role, int most_runs,
                        SetRunner *run, void *context, Arithmetic *out) {
  SCOPED(Arena) arena = {0};
  const Routes *routes = &prober->routes;
  Demands passage = demands_new(&prober->routes, &arena);
  DType narrowest;
  ValueId output = demand_passage(&passage, node->result, &narrowest);
  Rig rig;
  if (output == NO_VALUE || !rig_new(routes, node, role, narrowest, &arena, &rig)) return false;
  int position = 0;
  while (routes->graph->main.outputs.items[position] != output) position++;
  TensorType type = reference_type(routes->reference, output);
  ExperimentList all = experiments_design(&rig.limits, &arena);
  if (!is_affordable(&rig, &all, most_runs)) return false;

  bool has_all = true;
  for (int first = 0, count, runs = 1; first < all.count; first += count, runs++) {
    SCOPED(Arena) scratch = {0};
    count = run_length(&rig, &all, first);
    InputSet inputs = inputs_for(prober, &rig, all.items + first, count, &scratch);
    const char *name = arena_printf(&scratch, "%s-%d-%s-%d", graph_op_info[node->op].name,
                                    node->result, sum_role_name(role), runs);
    const Tensor *outputs = NULL;
    if (!inputs || !run(context, name, inputs, &scratch, &outputs)) return false;
    has_all &= outputs && tensor_type_equal(&outputs[position].type, &type);
    if (!has_all) continue;
    Tensor result = passage_undo(&prober->routes, node->result, &outputs[position], &scratch);
    for (int slot = 0; slot < count; slot++) {
      Experiment *experiment = &all.items[first + slot];
      experiment->observed = rig_read(&rig, slot, experiment, &result);
    }
  }
  *out = heading_of(prober, &rig);
  if (has_all) experiments_explain(&rig.limits, &all, out);
  return has_all;
}
