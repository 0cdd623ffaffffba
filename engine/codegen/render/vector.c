// Vector expressions, in clang's vector extension. A vector of bools is a mask of i32, -1 for true.
#include "engine/codegen/render/writer.h"

const char *vector_type(Writer *w, DType dtype, int lanes) {
  const char *element = dtype == DT_BOOL ? "i32" : scalar_type(dtype),
             *count = number_text(w->arena, "", lanes);
  const char *name = FORM(w, "$0x$1", element, count);
  if (source_introduces(w->source, name))
    form_write(&w->source->declarations,
               "typedef $1 $0 __attribute__((ext_vector_type($2)));\n"
               "typedef $0 $0_in_memory __attribute__((aligned(sizeof($1))));\n",
               (const char *[]){name, element, count});
  return name;
}

static const char *bits_type(Writer *w, DType dtype, int lanes) {
  return vector_type(w, dtype_bytes(dtype) == 8 ? DT_U64 : DT_U32, lanes);
}

// A helper for one vector type. In its text $0 is that type, $1 the element, $2 the lanes and $3
// `extra`.
static const char *helper(Writer *w, const UOp *vector, const char *stem, const char *text,
                          const char *extra) {
  const char *type = vector_type(w, vector->dtype, vector->lanes),
             *name = FORM(w, "$0_$1", type, stem);
  if (source_introduces(w->source, name)) {
    const char *parts[] = {type, scalar_type(vector->dtype),
                           number_text(w->arena, "", vector->lanes), extra};
    text_puts(&w->source->declarations, w->source->dialect.target->skips_compiler_opt
                                            ? "static "
                                            : "static inline __attribute__((always_inline)) ");
    form_write(&w->source->declarations, text, parts);
  }
  return name;
}

static int bytes_of(const UOp *vector) { return vector->lanes * dtype_bytes(vector->dtype); }

// The suffix of AVX-512's masked moves for this vector, or NULL when there are none.
static const char *masked_move(const Writer *w, const UOp *vector) {
  if (w->source->dialect.target->vector_bytes != 64 || !dtype_in(vector->dtype, FLOATS))
    return NULL;
  if (bytes_of(vector) != 64 && bytes_of(vector) != 32 && bytes_of(vector) != 16) return NULL;
  return FORM(w, "$0$1_mask", vector->dtype == DT_F32 ? "ps" : "pd",
              number_text(w->arena, "", 8 * bytes_of(vector)));
}

#define LANE_MASK                                                                                  \
  "first >= end || end <= 0 || first >= $2 ? 0 : (end >= $2 ? ~0u : (1u << end) - 1) & (first <= " \
  "0 ? ~0u : ~0u << first)"
#define EACH_LIVE_LANE "for (i64 i = first < 0 ? 0 : first; i < end && i < $2; i++)"

static const char *load(Writer *w, const UOp *node, const char *const *x) {
  const char *type = vector_type(w, node->dtype, node->lanes), *move = masked_move(w, node);
  if (!access_is_masked(node))
    return FORM(w, "*($0_in_memory *)($1 + $2)", type, x[ACCESS_BUFFER], x[ACCESS_INDEX]);
  const char *text = move ? "$0 $0_load(const $1 *p, i64 at, $0 v, i64 first, i64 end) {\n"
                            "  return __builtin_ia32_loadu$3((void *)(p + at), v, " LANE_MASK
                            ");\n}\n"
                          : "$0 $0_load(const $1 *p, i64 at, $0 v, i64 first, i64 end) {\n"
                            "  if (first <= 0 && end >= $2) return *($0_in_memory *)(p + at);\n"
                            "  " EACH_LIVE_LANE " v[i] = p[at + i];\n  return v;\n}\n";
  return FORM(w, "$0($1, $2, $3, $4, $5)", helper(w, node, "load", text, move), x[ACCESS_BUFFER],
              x[ACCESS_INDEX], x[ACCESS_VALUE], x[ACCESS_FIRST_LANE], x[ACCESS_END_LANE]);
}

const char *vector_store(Writer *w, const UOp *store, const char *const *x) {
  const UOp *value = store->src[ACCESS_VALUE];
  const char *type = vector_type(w, value->dtype, value->lanes), *move = masked_move(w, value);
  if (!access_is_masked(store))
    return FORM(w, "*($0_in_memory *)($1 + $2) = $3", type, x[ACCESS_BUFFER], x[ACCESS_INDEX],
                x[ACCESS_VALUE]);
  const char *text = move ? "void $0_store($1 *p, i64 at, $0 v, i64 first, i64 end) {\n"
                            "  __builtin_ia32_storeu$3((void *)(p + at), v, " LANE_MASK ");\n}\n"
                          : "void $0_store($1 *p, i64 at, $0 v, i64 first, i64 end) {\n"
                            "  if (first <= 0 && end >= $2) *($0_in_memory *)(p + at) = v;\n"
                            "  else " EACH_LIVE_LANE " p[at + i] = v[i];\n}\n";
  return FORM(w, "$0($1, $2, $3, $4, $5)", helper(w, value, "store", text, move), x[ACCESS_BUFFER],
              x[ACCESS_INDEX], x[ACCESS_VALUE], x[ACCESS_FIRST_LANE], x[ACCESS_END_LANE]);
}

static const char *lanes_from(Writer *w, const UOp *node, const char *const *lanes) {
  Text text = {.arena = w->arena};
  form_write(&text, node->dtype == DT_BOOL ? "-($0){" : "($0){",
             (const char *[]){vector_type(w, node->dtype, node->lanes)});
  for (int lane = 0; lane < node->lanes; lane++)
    form_write(&text, lane ? ", $0" : "$0", &lanes[lane]);
  text_puts(&text, "}");
  return text.chars;
}

static const char *lane_by_lane(Writer *w, const UOp *node, const char *const *x) {
  const char *lanes[MAX_LANES], *operands[3];
  for (int lane = 0; lane < node->lanes; lane++) {
    for (int i = 0; i < node->count; i++)
      operands[i] = FORM(w, node->src[i]->dtype == DT_BOOL ? "($0[$1] & 1)" : "$0[$1]", x[i],
                         number_text(w->arena, "", lane));
    lanes[lane] =
        FORM(w, "($0)($1)", scalar_type(node->dtype), scalar_expression(w, node, operands));
  }
  return lanes_from(w, node, lanes);
}

// In f64, SLEEF's exp and pow give infinity for the last millionth below the largest number.
static bool sleef_covers(const UOp *node) {
  bool overflows_early = node->dtype == DT_F64 && (node->op == OP_EXP || node->op == OP_POW);
  return !op_is(node->op, NO_SLEEF) && !overflows_early;
}

static const char *math_call(Writer *w, const UOp *node, const char *const *x) {
  if (!sleef_covers(node) || bytes_of(node) < 16 ||
      bytes_of(node) > w->source->dialect.target->vector_bytes)
    return lane_by_lane(w, node, x);
  const char *type = vector_type(w, node->dtype, node->lanes),
             *list = node->count == 1 ? "$0" : "$0, $1";
  const char *name = FORM(w, "Sleef_$0$1_u10", op_info[node->op].name,
                          number_text(w->arena, node->dtype == DT_F32 ? "f" : "d", node->lanes));
  if (source_introduces(w->source, name))
    form_write(&w->source->declarations, "__attribute__((const)) $0 $1($2);\n",
               (const char *[]){type, name, FORM(w, list, type, type)});
  w->source->uses_sleef = true;
  return FORM(w, "$0($1)", name, form_text(w->arena, list, x));
}

// Whether a vector of this op and dtype has an expression of its own below.
static bool is_native(const UOp *node) {
  DType from = uop_operand_dtype(node);
  if (from == DT_BOOL)
    return node->op == OP_AND || node->op == OP_OR || node->op == OP_XOR || node->op == OP_NOT;
  if (node->op == OP_CAST &&
      (dtype_bytes(node->dtype) < 4 || (dtype_in(from, FLOATS) && !dtype_in(node->dtype, FLOATS))))
    return false;
  return dtype_bytes(from) >= 4;
}

static const char *alu(Writer *w, const UOp *node, const char *const *operands) {
  static const char *const symbols[OP_COUNT] = {
      [OP_ADD] = "+", [OP_SUB] = "-", [OP_MUL] = "*", [OP_AND] = "&", [OP_OR] = "|",
      [OP_XOR] = "^", [OP_LT] = "<",  [OP_LE] = "<=", [OP_EQ] = "==", [OP_NE] = "!=",
      [OP_MAX] = ">", [OP_MIN] = "<", [OP_NEG] = "-", [OP_NOT] = "~"};
  DType from = uop_operand_dtype(node);
  bool is_float = dtype_in(from, FLOATS);
  const char *type = vector_type(w, node->dtype, node->lanes),
             *bits = bits_type(w, from, node->lanes);
  // $3 is the result's type, and $4 the one to compute in, where wrapping is defined.
  const char *x[] = {operands[0],
                     operands[node->count > 1],
                     operands[node->count - 1],
                     type,
                     is_float ? type : bits,
                     symbols[node->op],
                     bits,
                     number_text(w->arena, "", dtype_bits(from) - 1)};
  if (op_is(node->op, IS_LIBM_CALL)) return math_call(w, node, x);
  const char *form = NULL;
  switch (node->op) {
  case OP_NEG:
  case OP_NOT: form = "($3)$5($4)$0"; break;
  case OP_ADD:
  case OP_SUB:
  case OP_MUL:
  case OP_AND:
  case OP_OR:
  case OP_XOR: form = "($3)(($4)$0 $5 ($4)$1)"; break;
  case OP_LT:
  case OP_LE:
  case OP_EQ:
  case OP_NE: form = "__builtin_convertvector($0 $5 $1, $3)"; break;
  case OP_MAX:
  case OP_MIN: form = is_float ? "($0 $5 $1) | ($0 != $0) ? $0 : $1" : "$0 $5 $1 ? $0 : $1"; break;
  case OP_WHERE:
    x[3] = vector_type(w, dtype_bytes(from) == 8 ? DT_I64 : DT_I32, node->lanes);
    form = "__builtin_convertvector($0, $3) ? $1 : $2";
    break;
  case OP_SHL: form = "($3)(($4)$0 << (($4)$1 & $7))"; break;
  case OP_SHR: form = "$0 >> ($1 & $7)"; break;
  case OP_CAST: form = "__builtin_convertvector($0, $3)"; break;
  case OP_BITCAST: form = "($3)$0"; break;
  case OP_DIV: form = is_float ? "$0 / $1" : NULL; break;
  case OP_ABS: form = is_float ? "($3)(($6)$0 << 1 >> 1)" : NULL; break;
  case OP_MULACC:
    if (is_float)
      x[5] = helper(
          w, node, "fma",
          "$0 $0_fma($0 a, $0 b, $0 c) {\n#pragma clang fp contract(on)\n  return a * b + c;\n}\n",
          NULL);
    form = is_float ? "$5($0, $1, $2)" : "($3)(($4)$0 * ($4)$1 + ($4)$2)";
    break;
  default: break;
  }
  return form ? form_text(w->arena, form, x) : lane_by_lane(w, node, x);
}

const char *vector_expression(Writer *w, const UOp *node, const char *const *operands) {
  bool is_mask = node->dtype == DT_BOOL;
  switch (node->op) {
  case OP_LANE:
    return FORM(w, is_mask ? "$0[$1] & 1" : "$0[$1]", operands[0],
                number_text(w->arena, "", node->arg.i));
  case OP_SPLAT:
    return FORM(w, is_mask ? "-($0)(i32)$1" : "($0)$1", vector_type(w, node->dtype, node->lanes),
                operands[0]);
  case OP_LANES: return lanes_from(w, node, operands);
  case OP_LOAD: return load(w, node, operands);
  default: return is_native(node) ? alu(w, node, operands) : lane_by_lane(w, node, operands);
  }
}
