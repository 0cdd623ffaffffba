// A PTX module, parsed into the form that the emulator runs.
#pragma once

#include "engine/backends/cuda/ptx/instruction.h"
#include "engine/base/arena.h"

// Every function starts with these registers. Each of the four vectors takes three: x, y and z.
enum {
  REG_ZERO,
  REG_SINK,
  REG_TID,
  REG_NTID = REG_TID + 3,
  REG_CTAID = REG_NTID + 3,
  REG_NCTAID = REG_CTAID + 3,
  REG_LANEID = REG_NCTAID + 3,
  REG_FIRST_DECLARED
};

// Variable i of a space lies at (i + 1) << window_bits, so an address says which variable it is
// meant for, and a stray one lands in no other. A generic address, and any address of a global
// variable, also has its space above SPACE_SHIFT. With none there, it points into a buffer.
enum { SPACE_SHIFT = 56 };

// An address has 32 bits. Parameters are small, and every call in a module declares some.
static inline int window_bits(PtxSpace space) { return space == IN_PARAM ? 13 : 20; }
static inline uint64_t variable_at(PtxSpace space, uint64_t address) {
  return (address >> window_bits(space)) - 1;
}
static inline uint64_t offset_at(PtxSpace space, uint64_t address) {
  return address % (1 << window_bits(space));
}

typedef struct {
  const char *name;
  size_t bytes, alignment;
  const PtxFunction *owner; // NULL at the top of the module
  size_t offset;            // of a local or a parameter, in its owner's frame
  unsigned char *contents;  // of a global or a constant
} PtxVariable;

typedef LIST(PtxVariable) PtxVariables;

struct PtxFunction {
  const char *name;
  bool is_kernel, has_body;
  const char *unknown; // the first thing in it that the emulator does not know, or NULL
  LIST(PtxInstr) instrs;
  LIST(int) parameters; // variables of the param space: its results, then its arguments
  int result_count;
  LIST(int) shared; // the variables of the shared space that it names
  int register_count;
  size_t frame_bytes;
  int64_t most_threads; // of a block; 0 when it states no limit
};

typedef struct {
  LIST(PtxFunction *) functions;
  PtxVariables variables[SPACE_COUNT];
} PtxModule;

// Text that cannot be read as PTX is ERROR_UNSUPPORTED, with its line. An unknown instruction is no
// error here, so that it costs only the kernels that hold it.
const PtxModule *ptx_parse(const char *text, Arena *arena, Error *err);

const PtxFunction *ptx_find_kernel(const PtxModule *module, const char *name); // or NULL
