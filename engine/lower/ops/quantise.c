// quantize and dequantize, computed in f32, or in f64 where an operand or the result is.
#include <inttypes.h>

#include "engine/lower/trace/statement.h"

// NULL when it is invalid.
static const UOp *scale_shape(Statement *s, const Term *x, const Term *scale, int *axis) {
  int64_t block = s->node->count;
  if (block < 0 || block > MAX_STEP)
    return statement_invalid(s, "block must be 0 to 2^31, not %" PRId64, block);
  if (!term_rank(scale) && !block) return term_shape(scale);
  if (!statement_axis(s, s->node->axis, term_rank(x), axis)) return NULL;
  const UOp *size = term_size(x, *axis);
  if (!block) return dims_shape(s->pool, &(Dims){1, {size}});
  if (!uop_is_const(size)) return statement_invalid(s, "an axis of blocks cannot be symbolic");
  return shape_with_size(s->pool, term_shape(x), *axis,
                         uop_index(s->pool, (size->arg.i + block - 1) / block));
}

static Term *for_each_element(Statement *s, Term *parameter, const Term *x, int axis) {
  Pool *pool = s->pool;
  if (!term_rank(parameter)) return parameter;
  if (s->node->count) {
    const UOp *positions =
        view_positions(pool, dims_shape(pool, &(Dims){1, {term_size(x, axis)}}), 0);
    return term_take_line(
        s->t, parameter,
        uop_cast(pool, uop_binary_int(pool, OP_DIV, positions, s->node->count), DT_I64), axis);
  }
  Dims line = dims_filled(term_rank(x), uop_index(pool, 1));
  line.sizes[axis] = term_size(x, axis);
  return term_reshape_dims(s->t, parameter, &line);
}

Term *lower_quantisation(Statement *s) {
  Tracer *t = s->t;
  DType dtype = s->node->dtype;
  bool quantises = s->node->op == GRAPH_QUANTIZE;
  Term *in[3] = {0};
  for (int i = 0; i < 2 + (s->node->operands.count > 2); i++)
    if (!(in[i] = statement_operand(s, i, i == 0 && quantises ? FLOATS : NUMBERS | STORAGE_DTYPES)))
      return NULL;
  if (!dtype_in(dtype, quantises ? INTEGERS | STORAGE_DTYPES : FLOATS))
    return statement_invalid(s, "its result cannot be %s", dtype_name(dtype));
  if (dtype_info[term_graph_dtype(in[1])].kind != KIND_FLOAT)
    return statement_invalid(s, "the scale must be a float");
  int axis = 0;
  const UOp *shape = scale_shape(s, in[0], in[1], &axis);
  if (!shape) return NULL;
  if (term_shape(in[1]) != shape || (in[2] && term_rank(in[2]) && term_shape(in[2]) != shape))
    return statement_invalid(s, "the scale and the zero point need the shape %s",
                             statement_shape_text(s, shape));
  DType wide = (quantises ? term_dtype(in[0]) : dtype) == DT_F64 || term_dtype(in[1]) == DT_F64
                   ? DT_F64
                   : DT_F32;
  for (int i = 0; i < 3 && in[i]; i++) {
    in[i] = term_cast(t, in[i], wide);
    if (i) in[i] = for_each_element(s, in[i], in[0], axis);
  }
  if (!quantises)
    return term_cast(t, APPLY(t, MUL, in[2] ? APPLY(t, SUB, in[0], in[2]) : in[0], in[1]), dtype);
  Term *steps = APPLY(t, DIV, in[0], in[1]);
  if (dtype_info[dtype].kind != KIND_FLOAT) steps = APPLY(t, ROUND, steps);
  return term_convert(t, in[2] ? APPLY(t, ADD, steps, in[2]) : steps, dtype, true);
}
