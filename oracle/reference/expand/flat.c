#include "oracle/reference/expand/flat.h"

// Bounds both the recursion of a lazy read and the work that it repeats.
enum { MAX_LAZY_COST = 64 };

int64_t flat_times(int64_t a, int64_t b) {
  int64_t product;
  return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

int64_t flat_span(const TensorType *type, int from, int until) {
  int64_t elements = 1;
  for (int axis = from; axis < until; axis++) elements = flat_times(elements, type->shape[axis]);
  return elements;
}

static void decide_storage(FlatNode *node) {
  node->cost = 1;
  for (int i = 0; i < node->operand_count; i++) {
    int cost = node->operands[i]->lazy ? node->operands[i]->cost : 0;
    if (node->prim != PRIM_CONCAT)
      node->cost += cost;
    else if (cost >= node->cost)
      node->cost = cost + 1;
  }
  bool is_free = node->prim == PRIM_VIEW || node->prim == PRIM_CONSTANT || node->prim == PRIM_IOTA;
  bool is_input = node->prim == PRIM_DATA || node->op == GRAPH_INPUT;
  bool is_large = flat_is_pointwise(node) && node->elements > FLAT_LARGE;
  node->lazy = (is_free || (is_large && !is_input)) && node->cost <= MAX_LAZY_COST;
}

static bool is_product(const FlatProgram *program, const FlatNode *node) {
  // A mean may end by multiplying with a reciprocal.
  if (node->prim == PRIM_REDUCE) return node->op == GRAPH_PROD || node->op == GRAPH_MEAN;
  if (node->prim != PRIM_MAP) return node->op == GRAPH_CUMPROD;
  return node->op == GRAPH_MUL ||
         (node->op == GRAPH_DIV && program->profile.freedoms & FREEDOM_RECIPROCAL);
}

static bool passes_products(const FlatNode *node) {
  if (node->prim == PRIM_MAP)
    return node->op == GRAPH_NEG || node->op == GRAPH_WHERE || node->op == GRAPH_SUM;
  return node->prim == PRIM_VIEW || node->prim == PRIM_PAD || node->prim == PRIM_CONCAT;
}

static bool adds_operand(const FlatNode *node, int operand) {
  if (node->prim == PRIM_MAP)
    return node->op == GRAPH_ADD || node->op == GRAPH_SUB ||
           (node->op == GRAPH_MULACC && operand == 2);
  if (node->prim == PRIM_REDUCE) return node->op == GRAPH_SUM || node->op == GRAPH_MEAN;
  return node->op == GRAPH_CUMSUM || node->prim == PRIM_SCATTER_ADD;
}

// The node that `node` only moves about. Of a join, that is its first part.
static const FlatNode *unmoved(const FlatNode *node) {
  enum { DEEPEST = 16 };
  for (int depth = 0;
       depth < DEEPEST && flat_access(node) == READS_ELEMENTS && node->prim != PRIM_MAP; depth++)
    node = node->operands[0];
  return node;
}

// Compilers find the narrow factors under a widening cast, and give those to a tensor core.
static DType widened_from(const FlatNode *factor) {
  factor = unmoved(factor);
  bool widens = factor->prim == PRIM_MAP && factor->op == GRAPH_CAST &&
                is_float(factor->operands[0]->type.dtype) &&
                width_of(factor->operands[0]->type.dtype) < width_of(factor->type.dtype);
  return widens ? widened_from(factor->operands[0]) : factor->type.dtype;
}

static void find_factors(FlatNode *node) {
  const FlatNode *product =
      node->prim == PRIM_REDUCE && node->op == GRAPH_SUM ? unmoved(node->operands[0]) : node;
  bool multiplies =
      product->prim == PRIM_MATMUL || (product->prim == PRIM_MAP && product->op == GRAPH_MUL);
  for (int i = 0; i < 2; i++)
    node->factors[i] = multiplies ? widened_from(product->operands[i]) : node->outer;
}

static FlatNode *append(FlatProgram *program, const FlatNode *model, FlatNode *const *operands,
                        int count, bool loose_operands) {
  FlatNode *node = arena_alloc(&program->arena, 1, sizeof *node + count * sizeof *operands);
  *node = *model;
  node->id = program->nodes.count;
  node->elements = flat_span(&node->type, 0, node->type.rank);
  node->operand_count = count;
  node->operands = (FlatNode **)(node + 1);
  for (int i = 0; i < count; i++)
    node->operands[i] =
        loose_operands || adds_operand(node, i) ? operands[i]->contractible : operands[i];
  node->freedoms |= program->scope.freedoms;
  bool is_widened = program->scope.freedoms && node->type.dtype == DT_F32 &&
                    is_narrow_float(program->scope.outer);
  node->outer = is_widened ? program->scope.outer : node->type.dtype;
  if (program->profile.freedoms & (FREEDOM_TENSOR_CORES | FREEDOM_FP8_ACCUMULATOR))
    find_factors(node);
  node->contractible = node;
  node->origin = (Origin){0};
  decide_storage(node);
  LIST_PUSH(&program->arena, &program->nodes, node);
  return node;
}

FlatNode *flat_append(FlatProgram *program, const FlatNode *model, FlatNode *const *operands,
                      int count) {
  FlatNode *node = append(program, model, operands, count, false);
  // Where every rounding is open anyway, a product needs no second form.
  unsigned relevant = FREEDOM_FUSE_PRODUCTS | FREEDOM_WIDE_INTERMEDIATES | FREEDOM_REASSOCIATE;
  if (!is_float(node->type.dtype)) return node;
  if (((program->profile.freedoms | node->freedoms) & relevant) != FREEDOM_FUSE_PRODUCTS)
    return node;

  if (is_product(program, node)) {
    node->contractible = append(program, model, operands, count, false);
    node->contractible->unrounded = true;
  } else if (passes_products(node)) {
    for (int i = 0; i < count && node->contractible == node; i++)
      if (operands[i]->contractible != operands[i])
        node->contractible = append(program, model, operands, count, true);
  }
  return node;
}

FlatNode *flat_derive(FlatProgram *program, FlatNode *node, GraphOp op, FlatNode *const *inputs,
                      int count) {
  node->origin = (Origin){.op = op, .input_count = count};
  node->origin.inputs = arena_copy(&program->arena, inputs, count, sizeof *inputs);
  return node;
}

double flat_products(const FlatNode *node) {
  if (node->prim == PRIM_MATMUL) return (double)node->elements * (double)node->length;
  if (node->prim != PRIM_ATTENTION) return 0;
  double pairs = (double)node->batches * (double)node->rows * (double)node->length;
  return pairs * (double)(node->operands[QUERIES]->type.shape[2] + node->columns) *
         (node->attention->is_gradient ? 3 : 1);
}
