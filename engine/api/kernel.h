// A kernel that is being written. Each block is a GROUP of its buffers, loads and statements, which
// the linearizer keeps in order. Every access goes through an AFTER with the number of the
// statements and block edges before it, so two loads are one node only when nothing lies between.
#pragma once

#include "assay/kernel.h"
#include "engine/api/program.h"

enum { MAX_BLOCK_DEPTH = 64 };

typedef struct Block Block;

struct Block {
  Block *parent;
  int depth;
  const UOp *control; // a RANGE, or the condition of an if; NULL at the top
  bool is_range, is_closed;
  UOpList items;
};

struct AssayKernel {
  AssayGraph *signature; // declares the vars and the global buffers, and keeps the first failure
  Pool pool;
  WrittenKernel written;
  Block top, *open;
  int64_t epoch;
  int range_count, own_buffer_count;
  int64_t register_bytes;
};

struct AssayUOp {
  const AssayKernel *kernel;
  const UOp *node;
  const Block *block; // the innermost that it needs
};

// The arguments of one public function, of which `write` reads those that it needs.
typedef struct Writing {
  // Gets the nodes of the sources. It returns any node for a statement, and NULL on an error.
  const UOp *(*write)(AssayKernel *k, struct Writing *w, const UOp *const *src, Error *err);
  AssayUOp *const *sources;
  int count;
  const char *name, *shape;
  AssayDType dtype;
  int64_t numbers[3];
  double real;
  HostFunction host;
  const Block *block; // the result's: the sources' innermost, unless `write` changes it
} Writing;

AssayUOp *kernel_write(AssayKernel *kernel, Writing writing);
AssayStatus kernel_write_statement(AssayKernel *kernel, Writing writing);

// The node, or NULL with the spec's message when it is malformed.
const UOp *kernel_checked(AssayKernel *kernel, const UOp *node, Error *err);
// Sets the error and returns NULL.
const UOp *kernel_refuse(Error *err, ErrorKind kind, const char *format, ...) PRINTF_LIKE(3);
// Puts a buffer, a load or a statement next in the open block.
const UOp *kernel_append(AssayKernel *kernel, const UOp *node, Error *err);
const UOp *kernel_own_buffer(AssayKernel *kernel, Space space, DType dtype, int64_t elements,
                             Error *err);
const UOp *block_group(AssayKernel *kernel, const Block *block);
