// A kernel's function: its signature, its blocks and its statements.
#include "engine/codegen/render/writer.h"

static const char *type_of(Writer *w, const UOp *node) {
  return node->lanes > 1 ? vector_type(w, node->dtype, node->lanes) : scalar_type(node->dtype);
}

static void write_load(Writer *w, const UOp *node, const char *name, const char *const *x) {
  const char *loaded =
      node->lanes > 1 ? vector_expression(w, node, x) : form_text(w->arena, "$0[$1]", x);
  if (uop_is_int(node->src[ACCESS_GATE], 1))
    LINE(w, "$0 $1 = $2;", type_of(w, node), name, loaded);
  else
    LINE(w, "$0 $1 = $4; if ($3) $1 = $2;", type_of(w, node), name, loaded, x[ACCESS_GATE],
         x[ACCESS_VALUE]);
}

static void write_store(Writer *w, const UOp *node, const char *const *x) {
  const char *store = node->src[ACCESS_VALUE]->lanes > 1 ? vector_store(w, node, x)
                                                         : form_text(w->arena, "$0[$1] = $2", x);
  LINE(w, uop_is_int(node->src[ACCESS_GATE], 1) ? "$0;" : "if ($1) $0;", store, x[ACCESS_GATE]);
}

static void write_range(Writer *w, const UOp *range, const char *name, const char *size) {
  if (range_kind(range) == RANGE_THREAD && w->source->dialect.is_optimised) {
    LINE(w, "#pragma omp parallel for num_threads(threads) schedule(static)", NULL);
    w->source->uses_threads = true;
  }
  LINE(w, "for ($0 $1 = 0; $1 < $2; $1++) {", scalar_type(range->dtype), name, size);
}

static void write_own_buffer(Writer *w, const UOp *buffer, const char *name) {
  const Dialect *dialect = &w->source->dialect;
  // A host function may read a pair of words as the 64-bit integer that they emulate.
  const char *aligned = dialect->is_cuda || dialect->style ? "" : " __attribute__((aligned(8)))";
  LINE(w, "$0 $1[$2]$3;", scalar_type(buffer->dtype), name,
       number_text(w->arena, "", buffer->src[0]->arg.i),
       dialect->is_optimised ? " __attribute__((aligned(64)))" : aligned);
}

static void write_host_call(Writer *w, const UOp *call, const char *name, const char *const *x) {
  LINE(w, "void *$0[$1];", name, number_text(w->arena, "", MAX_HOST_ARGUMENTS));
  for (int i = 0; i < call->count; i++)
    LINE(w, "$0[$1] = $2;", name, number_text(w->arena, "", i), x[i]);
  int64_t word = w->kernel->var_count + 2 * call->arg.i;
  LINE(w, "((void (*)(void *, void *const *))vars[$0])((void *)vars[$1], $2);",
       number_text(w->arena, "", word), number_text(w->arena, "", word + 1), name);
}

// Returns how later instructions refer to its value.
static const char *write_instr(Writer *w, int position) {
  const Instr *instr = &w->kernel->instrs[position];
  const UOp *node = instr->node;
  if (instr->op == OP_CONST && dtype_in(node->dtype, INDICES | BOOLS))
    return constant_text(w, node);
  if (instr->op == OP_BUFFER && buffer_space(node) == SPACE_GLOBAL)
    return number_text(w->arena, "b", buffer_slot(node));

  const char *x[MAX_LANES];
  for (int s = instr->count; s <= ACCESS_END_LANE; s++) x[s] = NULL;
  for (int s = 0; s < instr->count; s++) x[s] = w->names[instr->src[s]];
  const char *name = number_text(w->arena, instr->op == OP_RANGE ? "r" : "t", position),
             *value = NULL;
  w->depth -= instr->op == OP_END;
  if ((w->source->dialect.is_cuda && cuda_write_instr(w, position, name, x)) ||
      (w->source->dialect.style && styled_write_instr(w, position, name, x))) {
    w->depth += instr->op == OP_RANGE;
    return name;
  }
  switch (instr->op) {
  case OP_RANGE: write_range(w, node, name, x[0]); break;
  case OP_IF: LINE(w, "if ($0) {", x[0]); break;
  case OP_END: LINE(w, "}", NULL); break;
  case OP_BUFFER: write_own_buffer(w, node, name); break;
  case OP_LOAD: write_load(w, node, name, x); break;
  case OP_STORE: write_store(w, node, x); break;
  case OP_HOST_CALL: write_host_call(w, node, name, x); break;
  case OP_BARRIER: break; // a CPU thread's shared memory is its own
  case OP_CONST: value = constant_text(w, node); break;
  case OP_VAR: value = FORM(w, "vars[$0]", number_text(w->arena, "", node->arg.i)); break;
  default:
    value = (node->lanes > 1 || instr->op == OP_LANE ? vector_expression
                                                     : scalar_expression)(w, node, x);
  }
  if (value) LINE(w, "$0 $1 = $2;", type_of(w, node), name, value);
  w->depth += instr->op == OP_RANGE || instr->op == OP_IF;
  return name;
}

const UOp **global_buffers(const LinearKernel *kernel, Arena *arena) {
  const UOp **buffers = ARENA_NEW(arena, const UOp *, kernel->buffer_count);
  for (const Instr *instr = kernel->instrs; instr < kernel->instrs + kernel->count; instr++)
    if (instr->op == OP_BUFFER && buffer_space(instr->node) == SPACE_GLOBAL)
      buffers[buffer_slot(instr->node)] = instr->node;
  return buffers;
}

static void write_buffers(Writer *w, const char *form) {
  for (const Instr *instr = w->kernel->instrs; instr < w->kernel->instrs + w->kernel->count;
       instr++)
    if (instr->op == OP_BUFFER && buffer_space(instr->node) == SPACE_GLOBAL)
      form_write(w->out, form,
                 (const char *[]){scalar_type(instr->node->dtype),
                                  number_text(w->arena, "", buffer_slot(instr->node))});
}

static void write_body(Writer *w) {
  for (int i = 0; i < w->kernel->count; i++) w->names[i] = write_instr(w, i);
  text_puts(w->out, "}\n");
}

void source_add_kernel(Source *source, const LinearKernel *kernel, const char *name) {
  Arena *arena = source->kernels.arena;
  Writer w = {
      source, arena, &source->kernels, kernel, ARENA_NEW(arena, const char *, kernel->count), 1};
  if (source->dialect.is_cuda || source->dialect.style) {
    (source->dialect.is_cuda ? cuda_write_signature : styled_write_signature)(&w, name);
    write_body(&w);
    return;
  }
  const char *entry =
      FORM(&w, "void $0(void *const *buffers, const i64 *vars, i32 threads) {\n", name);
  // clang heeds restrict on parameters only.
  bool restricts = source->dialect.is_optimised && !source->dialect.target->skips_compiler_opt;
  form_write(w.out, restricts ? "static inline void $0_body(" : "$1",
             (const char *[]){name, entry});
  write_buffers(&w, restricts ? "$0 *restrict b$1, " : "  $0 *b$1 = buffers[$1];\n");
  if (restricts) text_puts(w.out, "const i64 *vars, i32 threads) {\n");
  write_body(&w);
  if (!restricts) return;
  form_write(w.out, "$1  $0_body(", (const char *[]){name, entry});
  write_buffers(&w, "buffers[$1], ");
  text_puts(w.out, "vars, threads);\n}\n");
}
