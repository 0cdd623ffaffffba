// Every stage of a valid graph must pass the spec, and evaluate to right values, as blame assumes.
// The same stage, with one node broken in a known way, must not pass the spec.
#include "engine/uop/spec.h"

#include "engine/compiler/stages.h"
#include "engine/evaluate/evaluate.h"
#include "engine/uop/kernel.h"
#include "engine/uop/print.h"
#include "fuzz/guided/support/target.h"

enum { NODES_TRIED = 16 };

static const UOp *zero_of_another_dtype(Pool *pool, const UOp *node) {
  return uop_int(pool, node->dtype == DT_I16 ? DT_I32 : DT_I16, 0);
}

static const UOp *with_arg(Pool *pool, const UOp *node, int64_t arg) {
  return uop_make(pool, node->op, node->dtype, arg, node->src, node->count);
}

static bool is_access(const UOp *node) { return node->op == OP_LOAD || node->op == OP_STORE; }

// Each gives NULL for a node that it cannot break.

static const UOp *mix_dtypes(Pool *pool, const UOp *node) {
  if (is_access(node))
    return uop_with_source(pool, node, ACCESS_VALUE, zero_of_another_dtype(pool, node->src[0]));
  if (!op_is(node->op, IS_ALU) || node->count < 2) return NULL;
  int last = node->count - 1;
  return uop_with_source(pool, node, last, zero_of_another_dtype(pool, node->src[last]));
}

static const UOp *gate_by_number(Pool *pool, const UOp *node) {
  int position = is_access(node)        ? ACCESS_GATE
                 : node->op == OP_WHERE ? 0
                 : node->op == OP_IF    ? 1
                                        : -1;
  return position < 0 ? NULL : uop_with_source(pool, node, position, uop_int(pool, DT_I32, 1));
}

static const UOp *index_by_float(Pool *pool, const UOp *node) {
  if (!is_access(node) && node->op != OP_GATHER) return NULL;
  return uop_with_source(pool, node, 1, uop_float(pool, DT_F32, 0));
}

static const UOp *access_no_buffer(Pool *pool, const UOp *node) {
  if (!is_access(node)) return NULL;
  return uop_with_source(pool, node, ACCESS_BUFFER, uop_int(pool, node->src[0]->dtype, 0));
}

static const UOp *overflow_constant(Pool *pool, const UOp *node) {
  if (!uop_is_const(node) || !dtype_in(node->dtype, INTEGERS) || dtype_bits(node->dtype) == 64)
    return NULL;
  return with_arg(pool, node, node->arg.i + (INT64_C(1) << dtype_bits(node->dtype)));
}

static const UOp *name_missing_axis(Pool *pool, const UOp *node) {
  if (node->op == OP_FLIP) return with_arg(pool, node, node->arg.i | INT64_C(1) << uop_rank(node));
  if (node->op == OP_GATHER || node->op == OP_CONCAT) return with_arg(pool, node, uop_rank(node));
  if (node->op != OP_REDUCE_AXES) return NULL;
  return with_arg(pool, node, reduce_arg(reduce_op(node), 1U << uop_rank(node)));
}

static const UOp *repeat_axis(Pool *pool, const UOp *node) {
  return node->op == OP_PERMUTE && uop_rank(node) > 1 ? with_arg(pool, node, 0) : NULL;
}

static const UOp *reduce_by_subtraction(Pool *pool, const UOp *node) {
  if (node->op != OP_REDUCE && node->op != OP_REDUCE_AXES) return NULL;
  return with_arg(pool, node, reduce_arg(OP_SUB, reduce_axes(node)));
}

static const UOp *root_of_integer(Pool *pool, const UOp *node) {
  bool is_integer = op_is(node->op, IS_ALU) && dtype_in(node->dtype, INTEGERS);
  return is_integer ? uop_unary(pool, OP_SQRT, node) : NULL;
}

static const UOp *take_missing_lane(Pool *pool, const UOp *node) {
  return node->op == OP_LANE ? with_arg(pool, node, node->src[0]->lanes) : NULL;
}

static const UOp *leave_range_open(Pool *pool, const UOp *node) {
  if (!is_access(node)) return NULL;
  const UOp *unclosed = uop_range(pool, MAX_RANGES - 1, RANGE_SERIAL, uop_index(pool, 2));
  return uop_with_source(pool, node, ACCESS_INDEX, unclosed);
}

static const UOp *keep_tensor_op(Pool *pool, const UOp *node) {
  return node->op == OP_LOAD && node->lanes == 1 ? UOP(pool, OP_CONTIGUOUS, 0, node) : NULL;
}

#define BREAKAGE(function) \
  { #function, function }
static const struct {
  const char *name;
  const UOp *(*apply)(Pool *pool, const UOp *node);
} breakages[] = {
    BREAKAGE(mix_dtypes),        BREAKAGE(gate_by_number),        BREAKAGE(index_by_float),
    BREAKAGE(access_no_buffer),  BREAKAGE(overflow_constant),     BREAKAGE(name_missing_axis),
    BREAKAGE(repeat_axis),       BREAKAGE(reduce_by_subtraction), BREAKAGE(root_of_integer),
    BREAKAGE(take_missing_lane), BREAKAGE(leave_range_open),      BREAKAGE(keep_tensor_op),
};

static bool passes(Pool *pool, const UOp *root, Level level, Error *err) {
  unsigned form = level == LEVEL_TENSORS  ? FORM_TENSOR
                  : level == LEVEL_RANGED ? FORM_RANGED
                                          : FORM_EXPANDED;
  return spec_check(pool, root, form, err);
}

static void break_nodes(Attempt *attempt, Pool *pool, const UOp *root, const Stage *stage) {
  Error err;
  if (!passes(pool, root, stage->level, &err)) {
    attempt_error(attempt, &err);
    return;
  }
  UOpList nodes = uop_sorted(pool, root);
  for (int tried = 0; tried < NODES_TRIED; tried++) {
    const UOp *node = nodes.items[rng_below(&attempt->rng, nodes.count)];
    for (int i = 0; i < COUNT_OF(breakages); i++) {
      const UOp *broken = breakages[i].apply(pool, node);
      if (!broken || !passes(pool, uop_replace(pool, root, node, broken), stage->level, &err))
        continue;
      const char *cause = arena_printf(&attempt->arena, "the spec accepts %s", breakages[i].name);
      failure_explain(attempt_fail(attempt, CHECK_SPEC, cause), "%s after stage %s: %s", cause,
                      stage->name, uop_text(&attempt->arena, broken, 2));
      return;
    }
  }
}

static void refuse_escape(void *context, const UOp *node, Wide value) {
  Attempt *attempt = context;
  if (attempt->outcome.verdict != VERDICT_PASS) return;
  const char *cause = arena_printf(&attempt->arena, "%s leaves its range", op_info[node->op].name);
  failure_explain(attempt_fail(attempt, CHECK_SPEC, cause), "%s comes to %.0Lf",
                  uop_text(&attempt->arena, node, 2), (long double)value);
}

static void evaluate(Attempt *attempt, Program *program, const Stage *stage) {
  const GraphBlock *main = &attempt->planned.graph->main;
  Bindings bindings;
  RunResult result;
  Error err;
  bool evaluated = program_bindings(program, &attempt->arena, &bindings, &err) &&
                   program_evaluate(program, &bindings, &(RangeWatch){refuse_escape, attempt},
                                    &attempt->arena, &result, &err);
  if (!evaluated && attempt->outcome.verdict == VERDICT_PASS) attempt_error(attempt, &err);
  for (int i = 0; evaluated && i < main->outputs.count && attempt->outcome.verdict == VERDICT_PASS;
       i++)
    attempt_judge(attempt, main->outputs.items[i], &result.outputs[i]);
  if (attempt->outcome.verdict == VERDICT_FAIL)
    failure_explain(&attempt->outcome.failure, "after stage %s", stage->name);
}

static void check(Attempt *attempt) {
  int stage = (int)rng_below(&attempt->rng, stage_count);
  Program *program = attempt_compile(attempt, &attempt->planned.plan.options.compile, stage);
  if (!program) return;
  UOpList roots = program_roots(program);
  if (roots.count > 0)
    break_nodes(attempt, &program->pool, roots.items[rng_below(&attempt->rng, roots.count)],
                &stages[stage]);
  if (attempt->outcome.verdict == VERDICT_PASS) evaluate(attempt, program, &stages[stage]);
  program_free(program);
}

const FuzzTarget fuzz_target = {"spec", .check = check};
