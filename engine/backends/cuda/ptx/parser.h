// What the parsers of declarations and of instructions share: tokens, and the names in scope.
#pragma once

#include "engine/backends/cuda/ptx/module.h"

typedef struct {
  const char *name;
  int family;       // %r<5> declares the family %r0 to %r4; 0 for a single name
  PtxOperand value; // the register, or the variable's address
  PtxSpace space;   // IN_GENERIC for a register
} PtxSymbol;

typedef struct {
  const char *name;
  int position;
} PtxLabel;

typedef struct {
  Arena *arena;
  Error *err;
  PtxModule *module;
  const char *rest;
  int line;
  char token[256]; // a word or one mark; empty at the end of the text, and after an error
  bool failed;
  LIST(PtxSymbol) symbols; // the innermost last
  PtxFunction *function;
  uint32_t used_bytes;             // for the next instruction
  LIST(PtxLabel) labels, branches; // of that function
} PtxParser;

void ptx_advance(PtxParser *p);
bool ptx_at(const PtxParser *p, const char *token);
bool ptx_accept(PtxParser *p, const char *token);
void ptx_expect(PtxParser *p, const char *token);
const char *ptx_take(PtxParser *p); // a copy of the token
bool ptx_at_number(const PtxParser *p);
uint64_t ptx_take_number(PtxParser *p); // the bits, for a float
// Ends the parse, by making every later token empty. The first error is the one kept.
void ptx_fail(PtxParser *p, const char *expected);

void ptx_mark_unknown(PtxParser *p, const char *what);
void ptx_skip_statement(PtxParser *p);
PtxFunction *ptx_function_named(const PtxModule *module, const char *name); // or NULL

void ptx_parse_instruction(PtxParser *p); // or a label
void ptx_finish_function(PtxParser *p);
void ptx_find_used_bytes(PtxFunction *function, Arena *arena); // of each load
