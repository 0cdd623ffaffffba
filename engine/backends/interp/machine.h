// The interpreter's state, which its control flow and its memory accesses share.
#pragma once

#include "engine/backends/interp/code.h"

typedef struct {
  unsigned char *data;
  int64_t elements;
  int copies;       // of each element, side by side: one for each iteration of a block, or just one
  bool *written;    // for each byte
  uint8_t *touched; // for each element of a global buffer: bit 0 once loaded, bit 1 once stored
} Storage;

typedef struct {
  Scalar *registers;
  Storage *storage; // by instruction
  int next;
  int64_t local_id; // what is left of it for the local ranges to come; -1 outside a work group
} Thread;

typedef struct {
  const Launch *launch;
  Code code;
  int iterations; // that run together now
  Counts counts;
  Thread *group; // kept from one work group to the next
  int64_t group_size;
  Error *err;
} Interpreter;

// Those of the current block in which the instruction has to be carried out.
static inline int iterations_of(const Interpreter *m, const Decoded *d) {
  return d->result.step ? m->iterations : 1;
}

static inline Scalar *register_at(const Thread *t, Registers registers, int64_t lane,
                                  int iteration) {
  return t->registers + registers.first + lane * registers.lane_step + iteration * registers.step;
}

static inline Scalar *operand_at(const Interpreter *m, const Thread *t, const Decoded *d,
                                 int source, int64_t lane, int iteration) {
  return register_at(t, code_source(&m->code, d, source)->result, lane, iteration);
}

Storage storage_new(const Interpreter *m, const Decoded *buffer);
void storage_set_written(const Storage *storage, const Decoded *buffer, bool is_written);
// Checks, counts and carries out a load or a store.
bool storage_access(Interpreter *m, const Thread *t, const Decoded *d);
