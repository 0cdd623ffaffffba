// What the parts of the renderer share.
#pragma once

#include "engine/codegen/render/render.h"

typedef struct {
  Source *source;
  Arena *arena;
  Text *out;
  const LinearKernel *kernel;
  const char **names; // of each instruction's value
  int depth;
} Writer;

// Whether `name` is new to the source, in which case the caller declares it.
bool source_introduces(Source *source, const char *name);
// Declares one of the fixed helpers, and those that it calls, and returns its name.
const char *source_helper(Source *source, const char *name);

// Writes a form, in which $0 to $9 stand for the strings that follow it.
void form_write(Text *out, const char *form, const char *const *parts);
const char *form_text(Arena *arena, const char *form, const char *const *parts);
#define FORM(w, form, ...) form_text((w)->arena, form, (const char *[]){__VA_ARGS__})
// The same, as one indented line of the kernel.
void write_line(Writer *w, const char *form, const char *const *parts);
#define LINE(w, form, ...) write_line(w, form, (const char *[]){__VA_ARGS__})
const char *number_text(Arena *arena, const char *prefix, int64_t number);
static inline const char *digits(Writer *w, int64_t number) {
  return number_text(w->arena, "", number);
}

const char *scalar_type(DType dtype);
const char *constant_text(Writer *w, const UOp *constant);
// An ALU op on the operands with these names.
const char *scalar_expression(Writer *w, const UOp *node, const char *const *operands);

const char *vector_type(Writer *w, DType dtype, int lanes);
// Any instruction but a store that makes a vector or takes one apart.
const char *vector_expression(Writer *w, const UOp *node, const char *const *operands);
const char *vector_store(Writer *w, const UOp *store, const char *const *x);

// By slot; NULL for one that the kernel does not use.
const UOp **global_buffers(const LinearKernel *kernel, Arena *arena);

int64_t most_points(const LinearKernel *kernel, RangeKind kind, int end);
// `may_fold` is for a grid whose numbers pass 31 bits, and which may have work groups to spare.
void write_global_range(Writer *w, int position, const char *name, const char *size,
                        const char *group, bool may_fold);
void write_local_range(Writer *w, int position, const char *name, const char *size,
                       const char *thread);
bool ends_repeated_work_group(const LinearKernel *kernel, int end);

void styled_write_signature(Writer *w, const char *name);
// False for an instruction that a style writes as C does.
bool styled_write_instr(Writer *w, int position, const char *name, const char *const *operands);

extern const char cuda_prelude[];
void cuda_write_signature(Writer *w, const char *name);
// False for an instruction that CUDA writes as C does.
bool cuda_write_instr(Writer *w, int position, const char *name, const char *const *operands);
