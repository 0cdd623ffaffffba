// A kernel's pure values: constants, arithmetic and vectors.
#include <string.h>

#include "engine/api/kernel.h"
#include "engine/graph/literal.h"
#include "engine/lower/trace/inputs.h"

static const UOp *constant(AssayKernel *k, AssayDType given, Literal literal, Error *err) {
  DType dtype;
  Scalar value;
  if (!api_dtype(given, VALUES, &dtype, err)) return NULL;
  if (literal_convert(&literal, dtype, &value)) return uop_const(&k->pool, dtype, value);
  return kernel_refuse(err, ERROR_MALFORMED,
                       "it must hold that a constant fits its dtype, but %.20Lg is no %s",
                       literal.value, dtype_name(dtype));
}

static const UOp *write_int(AssayKernel *k, Writing *w, const UOp *const *src, Error *err) {
  (void)src;
  int64_t bits = w->numbers[0];
  return constant(k, w->dtype,
                  w->dtype == ASSAY_U64 ? literal_integer((uint64_t)bits) : literal_integer(bits),
                  err);
}

static const UOp *write_float(AssayKernel *k, Writing *w, const UOp *const *src, Error *err) {
  (void)src;
  return constant(k, w->dtype, literal_float(w->real), err);
}

AssayUOp *assay_uop_int(AssayKernel *k, AssayDType dtype, int64_t value) {
  return kernel_write(k, (Writing){write_int, .dtype = dtype, .numbers = {value}});
}

AssayUOp *assay_uop_index(AssayKernel *k, int64_t value) {
  return assay_uop_int(k, ASSAY_INDEX, value);
}

AssayUOp *assay_uop_float(AssayKernel *k, AssayDType dtype, double value) {
  return kernel_write(k, (Writing){write_float, .dtype = dtype, .real = value});
}

// The rules and the value ranges count on an index never wrapping.
static bool may_overflow(const UOp *node) {
  if (node->op == OP_WHERE || node->dtype != DT_INDEX) return false;
  Interval a = node->src[0]->range, b = node->src[node->count > 1]->range, exact = a;
  if ((node->op == OP_SHL || node->op == OP_SHR) && !interval_within(b, (Interval){0, 63}))
    return true;
  if (node->op != OP_CAST)
    exact = interval_apply_exact(node->op == OP_MULACC ? OP_MUL : node->op, a, b);
  Interval all = interval_of_dtype(DT_INDEX);
  if (node->op == OP_MULACC && interval_within(exact, all))
    exact = interval_apply_exact(OP_ADD, exact, node->src[2]->range);
  return !interval_within(exact, all);
}

static const UOp *arithmetic(AssayKernel *k, Op op, DType dtype, const UOp *const *src, int count,
                             Error *err) {
  const UOp *node = kernel_checked(k, uop_make(&k->pool, op, dtype, 0, src, count), err);
  if (node && node->lanes > 1 && node->dtype == DT_INDEX)
    return kernel_refuse(err, ERROR_MALFORMED, "it must hold that no vector holds indices");
  if (!node || !may_overflow(node)) return node;
  return kernel_refuse(
      err, ERROR_MALFORMED,
      "it must hold that an index never wraps, but this %s may: bound its operands "
      "with min and max",
      op_info[op].name);
}

static const UOp *write_arithmetic(AssayKernel *k, Writing *w, const UOp *const *src, Error *err) {
  if (!api_require(w->name, "the op", err)) return NULL;
  Op op = op_find(w->name, strlen(w->name));
  if ((int)op == OP_COUNT || !op_is(op, IS_ALU) || !op_is(op, FORM_EXPANDED) ||
      op_is(op, OWN_DTYPE))
    return kernel_refuse(err, ERROR_INVALID, "there is no arithmetic op named '%s'", w->name);
  int wanted = op_info[op].least_sources;
  if (w->count != wanted)
    return kernel_refuse(err, ERROR_INVALID, "%s takes %d source%s, not %d", w->name, wanted,
                         wanted == 1 ? "" : "s", w->count);
  return arithmetic(k, op, DT_VOID, src, w->count, err);
}

AssayUOp *assay_uop(AssayKernel *k, const char *op, AssayUOp *const *sources, int count) {
  return kernel_write(k, (Writing){write_arithmetic, sources, count, .name = op});
}

AssayUOp *assay_uop_binary(AssayKernel *k, const char *op, AssayUOp *a, AssayUOp *b) {
  return assay_uop(k, op, (AssayUOp *[]){a, b}, 2);
}

static const UOp *write_conversion(AssayKernel *k, Writing *w, const UOp *const *src, Error *err) {
  DType dtype;
  if (!api_dtype(w->dtype, VALUES, &dtype, err)) return NULL;
  const UOp *converted = arithmetic(k, (Op)w->numbers[0], dtype, src, 1, err);
  return converted && dtype == src[0]->dtype ? src[0] : converted;
}

AssayUOp *assay_uop_cast(AssayKernel *k, AssayUOp *x, AssayDType dtype) {
  return kernel_write(k, (Writing){write_conversion, &x, 1, .dtype = dtype, .numbers = {OP_CAST}});
}

AssayUOp *assay_uop_bitcast(AssayKernel *k, AssayUOp *x, AssayDType dtype) {
  return kernel_write(k,
                      (Writing){write_conversion, &x, 1, .dtype = dtype, .numbers = {OP_BITCAST}});
}

static const UOp *write_stack(AssayKernel *k, Writing *w, const UOp *const *src, Error *err) {
  if (w->count < 2 || w->count > MAX_LANES)
    return kernel_refuse(err, ERROR_MALFORMED,
                         "it must hold that a vector has 2 to %d lanes, but this has %d", MAX_LANES,
                         w->count);
  return kernel_checked(k, uop_make(&k->pool, OP_LANES, DT_VOID, 0, src, w->count), err);
}

AssayUOp *assay_uop_stack(AssayKernel *k, AssayUOp *const *scalars, int count) {
  return kernel_write(k, (Writing){write_stack, scalars, .count = count});
}

static const UOp *write_lane(AssayKernel *k, Writing *w, const UOp *const *src, Error *err) {
  return kernel_checked(k, UOP(&k->pool, OP_LANE, w->numbers[0], src[0]), err);
}

AssayUOp *assay_uop_lane(AssayKernel *k, AssayUOp *vector, int lane) {
  return kernel_write(k, (Writing){write_lane, &vector, 1, .numbers = {lane}});
}
