#include "engine/uop/print.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/uop/kernel.h"
#include "engine/uop/walk.h"

static const char *wide_text(Arena *arena, Wide value) {
  return arena_printf(arena, "%s%" PRIu64, value < 0 ? "-" : "",
                      (uint64_t)(value < 0 ? -value : value));
}

const char *interval_text(Arena *arena, Interval range) {
  return arena_printf(arena, "[%s, %s]", wide_text(arena, range.lo), wide_text(arena, range.hi));
}

static const char *const_text(Arena *arena, const UOp *node) {
  if (node->dtype == DT_BOOL) return node->arg.u ? "true" : "false";
  if (!dtype_in(node->dtype, FLOATS)) return wide_text(arena, scalar_wide(node->dtype, node->arg));
  const char *text = arena_printf(arena, "%.*g", node->dtype == DT_F64 ? 17 : 9, node->arg.f);
  return strpbrk(text, ".en") ? text : arena_printf(arena, "%s.0", text);
}

static const char *axes_text(Arena *arena, const UOp *node, unsigned mask) {
  const char *text = "axes";
  for (int axis = 0; axis < uop_rank(node); axis++)
    if (mask >> axis & 1)
      text = arena_printf(arena, "%s %d", text,
                          node->op == OP_PERMUTE ? permute_source_axis(node, axis) : axis);
  return text;
}

const char *uop_arg_text(Arena *arena, const UOp *node) {
  static const char *const kinds[] = {RANGE_KINDS(SPELLING)};
  static const char *const spaces[] = {"global", "shared", "register", "?"};
  switch (node->op) {
  case OP_CONST: return const_text(arena, node);
  case OP_VAR: return arena_printf(arena, "n%" PRId64, node->arg.i);
  case OP_RANGE:
    return arena_printf(arena, "r%d %s", range_number(node),
                        kinds[range_kind(node) % COUNT_OF(kinds)]);
  case OP_BUFFER: return arena_printf(arena, "%s%d", spaces[buffer_space(node)], buffer_slot(node));
  case OP_PERMUTE: return axes_text(arena, node, ~0U);
  case OP_FLIP: return axes_text(arena, node, (unsigned)node->arg.u);
  case OP_REDUCE: return op_info[reduce_op(node) % OP_COUNT].name;
  case OP_SCATTER:
  case OP_SCAN:
  case OP_REDUCE_AXES:
    return arena_printf(arena, "%s over %s", op_info[reduce_op(node) % OP_COUNT].name,
                        axes_text(arena, node, reduce_axes(node)));
  default: return node->arg.i ? arena_printf(arena, "%" PRId64, node->arg.i) : "";
  }
}

const char *uop_text(Arena *arena, const UOp *node, int depth) {
  enum { MOST_SHOWN = 8 };
  if (node->op == OP_RANGE) return arena_printf(arena, "r%d", range_number(node));
  const char *arg = uop_arg_text(arena, node);
  if (node->op == OP_CONST || node->op == OP_VAR || node->op == OP_BUFFER) return arg;
  bool is_open_access = (node->op == OP_LOAD || node->op == OP_STORE) && !access_is_masked(node) &&
                        uop_is_int(node->src[ACCESS_GATE], 1);
  int count = is_open_access ? ACCESS_VALUE + (node->op == OP_STORE) : node->count;
  int shown = depth ? (int)wide_min(count, MOST_SHOWN) : 0;
  const char *text = op_info[node->op].name;
  if (node->dtype != DT_VOID && !node->addresses)
    text = arena_printf(arena, "%s.%s", text, dtype_name(node->dtype));
  text = arena_printf(arena, "%s(%s%s", text, arg, *arg ? "; " : "");
  for (int i = 0; i < shown; i++)
    text = arena_printf(arena, "%s%s%s", text, i ? ", " : "",
                        uop_text(arena, node->src[i], depth - 1));
  return arena_printf(arena, "%s%s)", text, shown == count ? "" : shown ? ", ..." : "...");
}

// What a reader wants to know and the parser derives.
static const char *remark(Arena *arena, const UOp *node) {
  const char *text = uop_arg_text(arena, node);
  if (node->lanes > 1) text = arena_printf(arena, "%s x%d", text, node->lanes);
  if (uop_rank(node)) text = arena_printf(arena, "%s %s", text, uop_text(arena, node->shape, 4));
  if (!uop_is_const(node) && !interval_within(interval_of_dtype(node->dtype), node->range))
    text = arena_printf(arena, "%s in %s", text, interval_text(arena, node->range));
  return text + (*text == ' ');
}

void uop_print_listing(Pool *pool, const UOp *root, Text *out) {
  UOpList nodes = uop_sorted(pool, root);
  for (int i = 0; i < nodes.count; i++) {
    const UOp *node = nodes.items[i];
    text_printf(out, "%%%u = %s.%s", node->id, op_info[node->op].name, dtype_name(node->dtype));
    for (int s = 0; s < node->count; s++) text_printf(out, " %%%u", node->src[s]->id);
    if (node->arg.u) text_printf(out, " =%#" PRIx64, node->arg.u);
    const char *note = remark(&pool->scratch, node);
    text_printf(out, "%s%s\n", *note ? "  # " : "", note);
  }
}

void uop_print_dot(Pool *pool, const UOp *root, const char *prefix, Text *out) {
  UOpList nodes = uop_sorted(pool, root);
  for (int i = 0; i < nodes.count; i++) {
    const UOp *node = nodes.items[i];
    if (node->op == OP_SHAPE) continue; // each tensor's label has its shape
    text_printf(out, "  %s%u [label=\"%s %s\\n%s\"];\n", prefix, node->id, op_info[node->op].name,
                dtype_name(node->dtype), remark(&pool->scratch, node));
    for (int s = 0; s < node->count; s++)
      if (node->src[s]->op != OP_SHAPE)
        text_printf(out, "  %s%u -> %s%u [label=%d];\n", prefix, node->src[s]->id, prefix, node->id,
                    s);
  }
}

static DType find_dtype(const char *name, size_t length) {
  int dtype = 0;
  while (dtype < UOP_DTYPE_COUNT &&
         (strncmp(dtype_name(dtype), name, length) != 0 || dtype_name(dtype)[length]))
    dtype++;
  return (DType)dtype;
}

// Returns the node of one line and enters it in `named`; NULL when the line is not one.
static const UOp *parse_line(Pool *pool, const char *line, NodeMap *named) {
  char *at;
  if (*line != '%') return NULL;
  uint64_t name = strtoull(line + 1, &at, 10);
  if (strncmp(at, " = ", 3) != 0) return NULL;
  size_t length = strcspn(at += 3, ".\n");
  Op op = op_find(at, length);
  if ((int)op == OP_COUNT || at[length] != '.') return NULL;
  at += length + 1;
  DType dtype = find_dtype(at, length = strcspn(at, " \n"));
  if ((int)dtype == UOP_DTYPE_COUNT) return NULL;

  UOpList src = {0};
  for (at += length; strncmp(at, " %", 2) == 0;) {
    const UOp *source = map_find(named, strtoull(at + 2, &at, 10));
    if (!source) return NULL;
    LIST_PUSH(&pool->scratch, &src, source);
  }
  uint64_t arg = strncmp(at, " =", 2) == 0 ? strtoull(at + 2, &at, 0) : 0;
  at += strspn(at, " ");
  if (!strchr("#\n", *at) || src.count < op_info[op].least_sources ||
      src.count > op_info[op].most_sources)
    return NULL;
  const UOp *node = uop_make(pool, op, dtype, (int64_t)arg, src.items, src.count);
  map_put(named, name, node);
  return node->dtype == dtype ? node : NULL;
}

const UOp *uop_parse_listing(Pool *pool, const char *text, Error *err) {
  NodeMap named = {.arena = &pool->scratch};
  for (int line = 1;; line++) {
    const UOp *node = parse_line(pool, text, &named);
    size_t length = strcspn(text, "\n");
    if (!node) {
      error_set(err, ERROR_MALFORMED, "line %d of the listing is not a node: %.*s", line,
                (int)length, text);
      return NULL;
    }
    text += length + (text[length] == '\n');
    if (!*text) return node;
  }
}
