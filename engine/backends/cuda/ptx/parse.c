// A module's directives, variables and functions.
#include <string.h>

#include "engine/backends/cuda/ptx/parser.h"

enum { MAX_REGISTERS = 1 << 22, MAX_SHARED_VARIABLES = 4000 };

static void declare_register(PtxParser *p, const char *name, int family, int first) {
  LIST_PUSH(p->arena, &p->symbols, (PtxSymbol){name, family, {first, 0}, IN_GENERIC});
}

static void declare_special_registers(PtxParser *p) {
  static const char *const vectors[] = {"tid", "ntid", "ctaid", "nctaid"};
  for (int i = 0; i < 3 * COUNT_OF(vectors); i++)
    declare_register(p, arena_printf(p->arena, "%%%s.%c", vectors[i / 3], 'x' + i % 3), 0,
                     REG_TID + i);
  declare_register(p, "%laneid", 0, REG_LANEID);
  declare_register(p, "_", 0, REG_SINK);
}

static void parse_registers(PtxParser *p) {
  ptx_take(p); // a register's type is not needed: each instruction states its own
  do {
    const char *name = ptx_take(p);
    uint64_t family = 0;
    if (ptx_accept(p, "<")) {
      family = ptx_take_number(p);
      ptx_expect(p, ">");
    }
    if (family >= MAX_REGISTERS || p->function->register_count >= MAX_REGISTERS) {
      ptx_fail(p, "fewer registers");
      return;
    }
    declare_register(p, name, (int)family, p->function->register_count);
    p->function->register_count += family ? (int)family : 1;
  } while (ptx_accept(p, ","));
  ptx_expect(p, ";");
}

static PtxSpace space_at(const PtxParser *p) {
  return p->token[0] == '.' ? ptx_space_named(p->token + 1) : IN_GENERIC;
}

// Takes what stands between a variable's space and its name. Gives the size of an element.
static size_t take_attributes(PtxParser *p, size_t *alignment) {
  size_t bytes = 0;
  while (p->token[0] == '.') {
    PtxType type = ptx_type_named(p->token + 1);
    if (type != PTX_NO_TYPE) bytes = ptx_bits(type) / 8;
    if (ptx_accept(p, ".align"))
      *alignment = ptx_take_number(p);
    else if (type != PTX_NO_TYPE || ptx_at(p, ".ptr") || space_at(p))
      ptx_advance(p);
    else
      ptx_fail(p, "a type");
  }
  if (!bytes) ptx_fail(p, "a type");
  return bytes;
}

static void take_contents(PtxParser *p, PtxVariable *variable, size_t element) {
  variable->contents = arena_alloc(p->arena, variable->bytes, 1);
  if (!ptx_accept(p, "=")) return;
  bool is_list = ptx_accept(p, "{");
  size_t filled = 0;
  do {
    uint64_t value = ptx_take_number(p);
    if (filled + element > variable->bytes) ptx_fail(p, "no more values");
    if (!p->failed) memcpy(variable->contents + filled, &value, element);
    filled += element;
  } while (ptx_accept(p, ","));
  if (is_list) ptx_expect(p, "}");
}

// Gives the variable's index in its space.
static int parse_variable(PtxParser *p) {
  PtxSpace space = space_at(p);
  PtxVariables *variables = &p->module->variables[space];
  bool is_private = space == IN_LOCAL || space == IN_PARAM;
  if (!space || (is_private && !p->function)) ptx_fail(p, "a variable");
  if (space == IN_SHARED && variables->count == MAX_SHARED_VARIABLES)
    ptx_fail(p, "fewer shared variables");
  ptx_advance(p);
  size_t alignment = 0, element = take_attributes(p, &alignment);
  PtxVariable variable = {ptx_take(p), element, alignment ? alignment : element,
                          .owner = p->function};
  while (ptx_accept(p, "[")) {
    if (__builtin_mul_overflow(variable.bytes, ptx_take_number(p), &variable.bytes) ||
        variable.bytes > (size_t)1 << (window_bits(space) - 1))
      ptx_fail(p, "a smaller array");
    ptx_expect(p, "]");
  }
  if (p->failed) return 0;
  if (is_private) {
    variable.offset = p->function->frame_bytes;
    p->function->frame_bytes += (variable.bytes + 15) & ~(size_t)15;
  } else if (space != IN_SHARED) {
    take_contents(p, &variable, element);
  }
  LIST_PUSH(p->arena, variables, variable);
  uint64_t address = (uint64_t)variables->count << window_bits(space);
  if (address > UINT32_MAX) ptx_fail(p, "fewer variables");
  if (space == IN_GLOBAL) address |= (uint64_t)space << SPACE_SHIFT;
  LIST_PUSH(p->arena, &p->symbols, (PtxSymbol){variable.name, 0, {REG_ZERO, address}, space});
  return variables->count - 1;
}

static void parse_parameters(PtxParser *p) {
  if (!ptx_accept(p, "(") || ptx_accept(p, ")")) return;
  do {
    if (!ptx_at(p, ".param")) ptx_fail(p, "'.param'");
    int variable = parse_variable(p);
    LIST_PUSH(p->arena, &p->function->parameters, variable);
  } while (ptx_accept(p, ","));
  ptx_expect(p, ")");
}

static void parse_statement(PtxParser *p) {
  if (ptx_accept(p, ".reg")) {
    parse_registers(p);
  } else if (space_at(p)) {
    parse_variable(p);
    ptx_expect(p, ";");
  } else if (ptx_accept(p, ".pragma")) {
    if (ptx_accept(p, "\"") && ptx_accept(p, "used_bytes_mask"))
      p->used_bytes = (uint32_t)ptx_take_number(p);
    ptx_skip_statement(p);
  } else {
    ptx_parse_instruction(p);
  }
}

static void parse_body(PtxParser *p) {
  LIST(int) scopes = {0}; // how many symbols there were at each open brace
  if (!ptx_at(p, "{")) ptx_fail(p, "'{'");
  do {
    if (ptx_accept(p, "{"))
      LIST_PUSH(p->arena, &scopes, p->symbols.count);
    else if (scopes.count && ptx_accept(p, "}"))
      p->symbols.count = scopes.items[--scopes.count];
    else
      parse_statement(p);
  } while (scopes.count && !p->failed);
  p->function->has_body = true;
  if (!p->failed) ptx_finish_function(p);
}

static void parse_tuning(PtxParser *p) {
  while (p->token[0] == '.') {
    bool limits_threads = ptx_at(p, ".maxntid") || ptx_at(p, ".reqntid");
    ptx_advance(p);
    uint64_t product = 1;
    for (bool more = ptx_at_number(p); more; more = ptx_accept(p, ","))
      product *= ptx_take_number(p);
    if (limits_threads) p->function->most_threads = (int64_t)product;
  }
}

// A definition takes the place of the declaration, which calls may already point to.
static void enter_function(PtxParser *p, const char *name) {
  PtxFunction *declared = ptx_function_named(p->module, name);
  p->function->name = name;
  if (!declared) {
    LIST_PUSH(p->arena, &p->module->functions, p->function);
    return;
  }
  if (declared->has_body) ptx_fail(p, "one definition of a function");
  *declared = *p->function;
  p->function = declared;
  for (int i = 0; !p->failed && i < declared->parameters.count; i++)
    p->module->variables[IN_PARAM].items[declared->parameters.items[i]].owner = declared;
}

static void parse_function(PtxParser *p, bool is_kernel) {
  int outer_symbols = p->symbols.count;
  p->function = ARENA_NEW(p->arena, PtxFunction, 1);
  *p->function = (PtxFunction){.is_kernel = is_kernel, .register_count = REG_FIRST_DECLARED};
  parse_parameters(p);
  p->function->result_count = p->function->parameters.count;
  enter_function(p, ptx_take(p));
  parse_parameters(p);
  parse_tuning(p);
  if (!ptx_accept(p, ";")) parse_body(p);
  p->function = NULL;
  p->symbols.count = outer_symbols;
}

static void parse_directive(PtxParser *p) {
  if (ptx_accept(p, ".visible") || ptx_accept(p, ".weak") || ptx_accept(p, ".extern")) return;
  if (ptx_accept(p, ".version") || ptx_accept(p, ".target")) {
    ptx_take(p);
  } else if (ptx_accept(p, ".address_size")) {
    ptx_expect(p, "64");
  } else if (ptx_accept(p, ".entry")) {
    parse_function(p, true);
  } else if (ptx_accept(p, ".func")) {
    parse_function(p, false);
  } else {
    parse_variable(p);
    ptx_expect(p, ";");
  }
}

const PtxModule *ptx_parse(const char *text, Arena *arena, Error *err) {
  PtxParser p = {arena, err, ARENA_NEW(arena, PtxModule, 1), text, .line = 1};
  declare_special_registers(&p);
  ptx_advance(&p);
  while (p.token[0]) parse_directive(&p);
  return p.failed ? NULL : p.module;
}

PtxFunction *ptx_function_named(const PtxModule *module, const char *name) {
  for (int i = 0; i < module->functions.count; i++)
    if (strcmp(module->functions.items[i]->name, name) == 0) return module->functions.items[i];
  return NULL;
}

const PtxFunction *ptx_find_kernel(const PtxModule *module, const char *name) {
  const PtxFunction *function = ptx_function_named(module, name);
  return function && function->is_kernel ? function : NULL;
}
