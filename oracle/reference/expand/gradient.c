// The reverse sweep of docs/gradients.md.
#include "oracle/reference/expand/compose.h"

typedef struct {
  bool active;
  LIST(FlatNode *) contributions;
} Swept;

static bool is_differentiable(const FlatNode *node) {
  return is_float(node->type.dtype) && !dtype_is_storage(node->type.dtype);
}

static bool has_adjoint(const FlatNode *node) {
  GraphOp op = node->origin.op;
  return is_differentiable(node) && !graph_op_is(op, IS_STEP_FUNCTION) && op != GRAPH_BITCAST;
}

// `swept` starts at x.
static bool is_active(const Swept *swept, const FlatNode *x, const FlatNode *node) {
  return is_differentiable(node) && node->id >= x->id && swept[node->id - x->id].active;
}

static bool keeps_order(const int64_t *order, int rank) {
  for (int axis = 0; axis < rank; axis++)
    if (order[axis] != axis) return false;
  return true;
}

// Such a node is its operand, so what is contributed to the two may be added in any order.
static bool is_idle_adjoint(const FlatNode *node) {
  const Origin *origin = &node->origin;
  if (!origin->is_adjoint || !tensor_type_equal(&node->type, &origin->inputs[0]->type))
    return false;
  switch (origin->op) {
  case GRAPH_RESHAPE:
  case GRAPH_EXPAND:
  case GRAPH_PAD:
  case GRAPH_SHRINK:
  case GRAPH_CAST: return true;
  case GRAPH_FLIP: return !origin->axes;
  case GRAPH_PERMUTE: return keeps_order(origin->numbers, node->type.rank);
  default: return false;
  }
}

static void contribute(FlatProgram *p, Swept *swept, const FlatNode *x, FlatNode *y, FlatNode *g) {
  int first = p->nodes.count;
  for (int k = 0; k < y->origin.input_count; k++) {
    const FlatNode *input = y->origin.inputs[k];
    if (!is_active(swept, x, input)) continue;
    FlatNode *contribution = compose_adjoint(p, y, g, k);
    LIST_PUSH(&p->arena, &swept[input->id - x->id].contributions, contribution);
  }
  for (int id = first; id < p->nodes.count; id++) p->nodes.items[id]->origin.is_adjoint = true;
}

static FlatNode *sweep(FlatProgram *p, FlatNode *loss, FlatNode *x) {
  if (loss->id < x->id) return compose_constant(p, &x->type, 0);
  int last = loss->id - x->id;
  FusedScope around = p->scope;
  Swept *swept = ARENA_NEW(&p->arena, Swept, last + 1);
  swept[0].active = true;
  for (int i = 1; i <= last; i++) {
    const FlatNode *node = p->nodes.items[x->id + i];
    for (int k = 0; k < node->origin.input_count; k++)
      swept[i].active |= has_adjoint(node) && is_active(swept, x, node->origin.inputs[k]);
  }

  if (swept[last].active)
    LIST_PUSH(&p->arena, &swept[last].contributions, compose_number(p, loss->type.dtype, 1));
  for (int i = last; i >= 0; i--) {
    if (!swept[i].contributions.count) continue;
    FlatNode *y = p->nodes.items[x->id + i];
    // The adjoint of a fused op's step is such a step too.
    p->scope = flat_is_fused_step(y) ? (FusedScope){FREEDOMS_FUSED, .outer = y->outer} : around;
    if (y != x && is_idle_adjoint(y)) {
      LIST_EACH (FlatNode *const, part, swept[i].contributions) contribute(p, swept, x, y, *part);
      continue;
    }
    FlatNode *g = compose_add_all(p, swept[i].contributions.items, swept[i].contributions.count);
    if (y == x) return compose_identity(p, g);
    if (y->origin.op == GRAPH_ASSIGN) return NULL;
    contribute(p, swept, x, y, g);
  }
  return compose_constant(p, &x->type, 0);
}

FlatNode *compose_gradient(FlatProgram *p, FlatNode *loss, FlatNode *x) {
  FusedScope around = p->scope;
  FlatNode *gradient = sweep(p, loss, x);
  p->scope = around;
  return gradient;
}
