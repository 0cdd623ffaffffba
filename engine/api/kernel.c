// A kernel's handle, its vars and its buffers.
#include "engine/api/kernel.h"

#include <stdlib.h>

#include "engine/uop/size.h"
#include "engine/uop/spec.h"

// Compiled kernels keep their registers on the stack.
enum { MAX_REGISTER_BYTES = 256 << 10 };

static bool start(void *context, Error *err) {
  (void)err;
  AssayKernel *k = context;
  pool_init(&k->pool);
  k->open = &k->top;
  return true;
}

AssayKernel *assay_kernel_new(void) {
  AssayKernel *k = api_new_handle(sizeof *k);
  if (k) k->signature = assay_graph_new();
  if (k && k->signature && builder_step(k->signature, start, k) == ASSAY_OK) return k;
  assay_kernel_free(k);
  return NULL;
}

void assay_kernel_free(AssayKernel *k) {
  if (!k) return;
  assay_graph_free(k->signature);
  pool_free(&k->pool);
  free(k);
}

const UOp *kernel_refuse(Error *err, ErrorKind kind, const char *format, ...) {
  *err = (Error){.kind = kind};
  FORMAT_ARGUMENTS(err->message, format);
  return NULL;
}

const UOp *kernel_checked(AssayKernel *k, const UOp *node, Error *err) {
  const char *broken = spec_violation(node);
  return !broken || spec_error(&k->pool, node, broken, err) ? node : NULL;
}

const UOp *kernel_append(AssayKernel *k, const UOp *node, Error *err) {
  if (!node || !kernel_checked(k, node, err)) return NULL;
  LIST_PUSH(&k->pool.arena, &k->open->items, node);
  k->epoch += op_is(node->op, IS_STATEMENT);
  return node;
}

const UOp *block_group(AssayKernel *k, const Block *block) {
  return uop_make(&k->pool, OP_GROUP, DT_VOID, 0, block->items.items, block->items.count);
}

typedef struct {
  AssayKernel *k;
  Writing writing;
  AssayUOp *made;
} WriteStep;

static bool check_source(const AssayKernel *k, const AssayUOp *source, Error *err) {
  if (!api_require(source, "a source", err)) return false;
  if (source->kernel != k)
    return error_set(err, ERROR_INVALID, "a source belongs to another kernel");
  return !source->block->is_closed ||
         error_set(err, ERROR_MALFORMED,
                   "it must hold that a source is defined in a block that is still open, but this "
                   "%s is not",
                   op_info[source->node->op].name);
}

static bool write_step(void *context, Error *err) {
  WriteStep *step = context;
  AssayKernel *k = step->k;
  Writing *w = &step->writing;
  if (!api_require_list(w->sources, w->count, "the list of sources", err)) return false;
  if (k->pool.node_count > MAX_NODES)
    return error_set(err, ERROR_INVALID, "the kernel is past the limit of %d nodes", MAX_NODES);
  const UOp **src = ARENA_NEW(&k->pool.scratch, const UOp *, w->count);
  w->block = &k->top;
  for (int i = 0; i < w->count; i++) {
    if (!check_source(k, w->sources[i], err)) return false;
    src[i] = w->sources[i]->node;
    if (w->sources[i]->block->depth > w->block->depth) w->block = w->sources[i]->block;
  }
  const UOp *node = w->write(k, w, src, err);
  if (node)
    step->made = arena_copy(&k->pool.arena, &(AssayUOp){k, node, w->block}, 1, sizeof(AssayUOp));
  return node;
}

AssayUOp *kernel_write(AssayKernel *k, Writing writing) {
  if (!k) {
    api_fail_null("the kernel");
    return NULL;
  }
  WriteStep step = {k, writing, NULL};
  builder_step(k->signature, write_step, &step);
  arena_free(&k->pool.scratch);
  return step.made;
}

AssayStatus kernel_write_statement(AssayKernel *k, Writing writing) {
  return kernel_write(k, writing) ? ASSAY_OK : assay_error();
}

static const GraphNode *declaration(const AssayKernel *k, ValueId value) {
  return graph_producer(&k->signature->graph->main, value);
}

static const UOp *var_node(AssayKernel *k, ValueId value) {
  const GraphNode *node = declaration(k, value);
  return uop_var(&k->pool, position_in(&k->written.vars, value), node->var.min, node->var.max);
}

static const UOp *write_var(AssayKernel *k, Writing *w, const UOp *const *src, Error *err) {
  (void)src;
  int64_t min = w->numbers[0], max = w->numbers[1], value = w->numbers[2];
  const AssayValue *var = builder_var(k->signature, w->name, min, max, value, err);
  if (!var) return NULL;
  LIST_PUSH(&k->pool.arena, &k->written.vars, var->operand.value);
  return kernel_checked(k, var_node(k, var->operand.value), err);
}

AssayUOp *assay_kernel_var(AssayKernel *k, const char *name, int64_t min, int64_t max,
                           int64_t value) {
  return kernel_write(k, (Writing){write_var, .name = name, .numbers = {min, max, value}});
}

static const UOp *write_global(AssayKernel *k, Writing *w, const UOp *const *src, Error *err) {
  (void)src;
  Pool *pool = &k->pool;
  DType dtype;
  if (!api_dtype(w->dtype, STORABLE, &dtype, err)) return NULL;
  const AssayValue *declared =
      builder_declare(k->signature, (GraphOp)w->numbers[0], w->name, w->dtype, w->shape, err);
  if (!declared) return NULL;
  const GraphNode *node = declaration(k, declared->operand.value);
  const UOp *elements = uop_index(pool, 1);
  LIST_EACH (const Size, size, node->shape) {
    bool is_number = size->value == NO_VALUE;
    if (!is_number && declaration(k, size->value)->op != GRAPH_VAR)
      return kernel_refuse(err, ERROR_INVALID, "a size of '%s' is not a number or a var", w->name);
    elements = size_mul(pool, elements,
                        is_number ? uop_index(pool, size->number) : var_node(k, size->value));
  }
  Graph *graph = k->signature->graph;
  if (node->op != GRAPH_INPUT) LIST_PUSH(&graph->arena, &graph->main.outputs, node->result);
  LIST_PUSH(&pool->arena, &k->written.buffers, node->result);
  return uop_buffer(pool, SPACE_GLOBAL, k->written.buffers.count - 1, node->dtype, elements);
}

static AssayUOp *declare_global(AssayKernel *k, GraphOp op, const char *name, AssayDType dtype,
                                const char *shape) {
  return kernel_write(
      k, (Writing){write_global, .name = name, .shape = shape, .dtype = dtype, .numbers = {op}});
}

AssayUOp *assay_kernel_input(AssayKernel *k, const char *name, AssayDType dtype,
                             const char *shape) {
  return declare_global(k, GRAPH_INPUT, name, dtype, shape);
}

AssayUOp *assay_kernel_output(AssayKernel *k, const char *name, AssayDType dtype,
                              const char *shape) {
  return declare_global(k, GRAPH_CONST, name, dtype, shape);
}

const UOp *kernel_own_buffer(AssayKernel *k, Space space, DType dtype, int64_t elements,
                             Error *err) {
  if (space == SPACE_REGISTER && elements > 0) {
    if (elements > (MAX_REGISTER_BYTES - k->register_bytes) / dtype_bytes(dtype))
      return kernel_refuse(err, ERROR_INVALID, "the registers are past the limit of %d KiB",
                           MAX_REGISTER_BYTES >> 10);
    k->register_bytes += elements * dtype_bytes(dtype);
  }
  const UOp *size = uop_index(&k->pool, elements);
  return kernel_append(k, uop_buffer(&k->pool, space, k->own_buffer_count++, dtype, size), err);
}

static const UOp *write_own_buffer(AssayKernel *k, Writing *w, const UOp *const *src, Error *err) {
  (void)src;
  DType dtype;
  if (!api_dtype(w->dtype, STORABLE, &dtype, err)) return NULL;
  w->block = k->open;
  return kernel_own_buffer(k, (Space)w->numbers[0], dtype, w->numbers[1], err);
}

AssayUOp *assay_uop_registers(AssayKernel *k, AssayDType dtype, int64_t elements) {
  return kernel_write(
      k, (Writing){write_own_buffer, .dtype = dtype, .numbers = {SPACE_REGISTER, elements}});
}

AssayUOp *assay_uop_shared(AssayKernel *k, AssayDType dtype, int64_t elements) {
  return kernel_write(
      k, (Writing){write_own_buffer, .dtype = dtype, .numbers = {SPACE_SHARED, elements}});
}

static const UOp *write_root(AssayKernel *k, Writing *w, const UOp *const *src, Error *err) {
  (void)w, (void)src;
  if (k->open != &k->top)
    return kernel_refuse(err, ERROR_MALFORMED,
                         "it must hold that every block is closed, but %d %s open", k->open->depth,
                         k->open->depth == 1 ? "is" : "are");
  if (!k->written.buffers.count)
    return kernel_refuse(err, ERROR_INVALID, "the kernel has no input and no output");
  return k->written.root = block_group(k, &k->top);
}

AssayProgram *assay_kernel_compile(AssayKernel *k, const char *backend,
                                   const char *const *options) {
  return kernel_write(k, (Writing){.write = write_root})
             ? runner_compile(k->signature, &k->written, backend, options)
             : NULL;
}
