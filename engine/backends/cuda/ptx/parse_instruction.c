// Instructions and labels, with every name resolved to a register, an address or a position.
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "engine/backends/cuda/ptx/parser.h"

typedef LIST(PtxOperand) Operands;

// Which member of the symbol's family `name` is, or -1.
static int member_of(const PtxSymbol *symbol, const char *name) {
  if (!symbol->family) return strcmp(symbol->name, name) == 0 ? 0 : -1;
  size_t length = strlen(symbol->name);
  if (strncmp(symbol->name, name, length) != 0 || !isdigit((unsigned char)name[length])) return -1;
  char *end;
  long member = strtol(name + length, &end, 10);
  return !*end && member < symbol->family ? (int)member : -1;
}

static void note_shared(PtxParser *p, int variable) {
  for (int i = 0; i < p->function->shared.count; i++)
    if (p->function->shared.items[i] == variable) return;
  LIST_PUSH(p->arena, &p->function->shared, variable);
}

static PtxOperand take_name(PtxParser *p) {
  for (int i = p->symbols.count - 1; i >= 0; i--) {
    const PtxSymbol *symbol = &p->symbols.items[i];
    int member = member_of(symbol, p->token);
    if (member < 0) continue;
    if (symbol->space == IN_SHARED)
      note_shared(p, (int)variable_at(IN_SHARED, symbol->value.constant));
    ptx_advance(p);
    return (PtxOperand){symbol->value.reg + member, symbol->value.constant};
  }
  ptx_mark_unknown(p, ptx_take(p));
  return (PtxOperand){REG_SINK, 0};
}

static PtxOperand take_value(PtxParser *p) {
  bool is_negated = ptx_accept(p, "!");
  PtxOperand value = ptx_at_number(p) ? (PtxOperand){REG_ZERO, ptx_take_number(p)} : take_name(p);
  if (ptx_accept(p, "+")) value.constant += ptx_take_number(p);
  value.constant += is_negated;
  return value;
}

static void take_values(PtxParser *p, Operands *out, const char *separator) {
  do LIST_PUSH(p->arena, out, take_value(p));
  while (ptx_accept(p, separator));
}

static void take_operand(PtxParser *p, Operands *out) {
  const char *closing = ptx_accept(p, "{")   ? "}"
                        : ptx_accept(p, "[") ? "]"
                        : ptx_accept(p, "(") ? ")"
                                             : NULL;
  if (!ptx_at(p, ")")) take_values(p, out, closing ? "," : "|");
  if (closing) ptx_expect(p, closing);
}

static void take_call(PtxParser *p, PtxInstr *instr, Operands *out) {
  if (ptx_at(p, "(")) {
    take_operand(p, out);
    ptx_expect(p, ",");
  }
  const PtxFunction *callee = ptx_function_named(p->module, ptx_take(p));
  int results = out->count;
  if (ptx_accept(p, ",")) take_operand(p, out);
  if (callee && callee->result_count == results && callee->parameters.count == out->count)
    instr->callee = callee;
}

static void take_operands(PtxParser *p, PtxInstr *instr) {
  Operands operands = {0};
  if (instr->op == PTX_BRA) {
    LIST_PUSH(p->arena, &p->branches, (PtxLabel){ptx_take(p), p->function->instrs.count});
  } else if (instr->op == PTX_CALL) {
    take_call(p, instr, &operands);
  } else if (!ptx_at(p, ";")) {
    take_operand(p, &operands);
    if (instr->op != PTX_ST && instr->type != PTX_NO_TYPE) instr->results = operands.count;
    while (ptx_accept(p, ",")) take_operand(p, &operands);
  }
  instr->operands = operands.items;
  instr->count = operands.count;
}

static bool writes_only_registers(const PtxInstr *instr) {
  for (int i = 0; i < instr->results && i < instr->count; i++)
    if (instr->operands[i].reg == REG_ZERO) return false;
  return true;
}

void ptx_parse_instruction(PtxParser *p) {
  PtxInstr instr = {.guard = {REG_ZERO, 1}, .line = p->line};
  if (ptx_accept(p, "@")) instr.guard = take_value(p);
  const char *word = ptx_take(p);
  if (ptx_accept(p, ":")) {
    LIST_PUSH(p->arena, &p->labels, (PtxLabel){word, p->function->instrs.count});
    return;
  }
  instr.used_bytes = p->used_bytes;
  p->used_bytes = 0;
  bool is_known = ptx_decode(word, &instr);
  if (is_known) take_operands(p, &instr);
  if (!is_known || !ptx_at(p, ";") || !ptx_operands_fit(&instr) || !writes_only_registers(&instr))
    ptx_mark_unknown(p, word);
  ptx_skip_statement(p);
  LIST_PUSH(p->arena, &p->function->instrs, instr);
}

static void resolve_branches(PtxParser *p) {
  for (int i = 0; i < p->branches.count; i++) {
    const PtxLabel *branch = &p->branches.items[i];
    int matches = 0;
    for (int j = 0; j < p->labels.count; j++) {
      if (strcmp(p->labels.items[j].name, branch->name) != 0) continue;
      p->function->instrs.items[branch->position].target = p->labels.items[j].position;
      matches++;
    }
    if (matches != 1) ptx_mark_unknown(p, branch->name);
  }
  p->branches.count = p->labels.count = 0;
}

void ptx_finish_function(PtxParser *p) {
  resolve_branches(p);
  if (!p->function->unknown) ptx_find_used_bytes(p->function, p->arena);
}
