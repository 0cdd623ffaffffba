// Evaluates a flat program on demand. The walk orders the work, stores values and moves elements
// about; a domain says what an element is and does all the arithmetic.
#pragma once

#include "oracle/reference/expand/flat.h"
#include "oracle/reference/numbers/cell.h"

enum { BLOCK = 64 }; // elements computed at a time

// At most BLOCK flat positions: those in `at`, or else a run from `start`.
typedef struct {
  const int64_t *at;
  int64_t start;
  int count;
} Positions;

typedef struct Walk Walk;

// A large value is kept as plain bits until some element needs more.
typedef struct {
  const FlatNode *node;
  Tensor packed;
  char *cells;     // NULL while the value is packed
  int64_t written; // values are written in order
} Stored;

typedef struct {
  void (*unpack)(const Walk *walk, const FlatNode *node, const uint64_t *bits, int count,
                 Cell *out);
  bool (*pack)(DType dtype, const Cell *cell,
               uint64_t *bits); // false when that would lose something
  void (*map)(Walk *walk, const FlatNode *node, Positions positions, Cell *out);
  // Computes a primitive that reads whole rows, and writes it with walk_write.
  bool (*whole)(Walk *walk, const FlatNode *node, Stored *out, Error *err);
  // Asked before anything is computed, so that too much work is refused at once.
  bool (*affords_matmul)(const Walk *walk, const FlatNode *node, Error *err);
} Domain;

// The block that was last computed of a value that is not stored.
typedef struct {
  int plan;
  Positions positions;
  Cell cells[BLOCK];
} RecentBlock;

typedef struct {
  Stored *stored;
  RecentBlock *recent;  // where one plan reads an elementwise result more than once; or NULL
  const Tensor *loaded; // by a restart
  bool may_be_wider;    // what was loaded is a rounding of what was used
  int planned;          // the last plan that reached this node
} WalkSlot;

struct Walk {
  const FlatProgram *program;
  const Domain *domain;
  void *context; // the domain's own
  bool keeps_spread;
  bool reuses_blocks; // its domain gives the same for each reading of an element
  int64_t step_limit; // of one plan, when it is lower than the usual one; else 0
  Arena arena;
  Arena scratch; // emptied after each primitive
  Arena plan;
  LIST(WalkSlot) slots;
  int plans, stored_below; // no node from this id on is stored
};

void walk_free(Walk *walk);
// Follows the program after it has grown or shrunk.
void walk_resize(Walk *walk);
void walk_restart(Walk *walk, const FlatNode *node, const Tensor *loaded);
const Stored *walk_compute(Walk *walk, const FlatNode *node, Error *err);

double walk_steps(const FlatNode *node); // operations on elements that storing it takes

// For domains. The nodes read must be operands of the one being computed, or operands of theirs.
void walk_read(Walk *walk, const FlatNode *node, Positions positions, Cell *out);
void walk_read_run(Walk *walk, const FlatNode *node, int64_t start, int64_t count, Cell *out);
Cell walk_read_one(Walk *walk, const FlatNode *node, int64_t position);
void walk_write(Walk *walk, Stored *stored, const Cell *cells, int64_t count);
// False, with ERROR_UNSUPPORTED, when `steps` is past `limit`.
bool walk_can_afford(const FlatNode *node, int64_t steps, int64_t limit, Error *err);

// Reads a node from first element to last.
typedef struct {
  Walk *walk;
  const FlatNode *node;
  int64_t position;
  Cell block[BLOCK];
} Cursor;

static inline void cursor_open(Cursor *cursor, Walk *walk, const FlatNode *node) {
  cursor->walk = walk;
  cursor->node = node;
  cursor->position = 0;
}

static inline int block_length(int64_t remaining) {
  return remaining < BLOCK ? (int)remaining : BLOCK;
}

static inline const Cell *cursor_next(Cursor *cursor) {
  int64_t at = cursor->position++;
  if (at % BLOCK == 0) {
    Positions run = {NULL, at, block_length(cursor->node->elements - at)};
    walk_read(cursor->walk, cursor->node, run, cursor->block);
  }
  return &cursor->block[at % BLOCK];
}

static inline int64_t position_at(Positions positions, int i) {
  return positions.at ? positions.at[i] : positions.start + i;
}

static inline size_t walk_cell_bytes(const Walk *walk) {
  return walk->keeps_spread ? sizeof(Cell) : sizeof(Enclosure);
}

// As arena_alloc, for arrays that may be large enough for page faults to matter.
void *walk_alloc(Arena *arena, size_t count, size_t size);
// The node's elements as plain bits, when that is how they are stored; else NULL.
const Tensor *walk_packed(const Walk *walk, const FlatNode *node);

// For the walk's own files.
Stored *stored_new(Walk *walk, const FlatNode *node, const void *bits);
void stored_read(const Walk *walk, const Stored *stored, Positions positions, Cell *out);
uint64_t walk_source_bits(const FlatNode *node, int64_t position);
void walk_produce(Walk *walk, const FlatNode *node, Positions positions, Cell *out);
