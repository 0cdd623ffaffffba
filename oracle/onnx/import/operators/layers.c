// Matrix products and losses.
#include "oracle/onnx/import/core/importer.h"
#include "oracle/reference/numbers/encoding.h"

static Val matmul(Importer *im) { return OP(MATMUL, input(im, 0), input(im, 1)); }

static Val scaled(Importer *im, Val x, Val factor) {
  return factor.literal.value == 1 ? x : OP(MUL, x, factor);
}

static Val gemm(Importer *im) {
  Val a = input(im, 0), b = input(im, 1);
  int rank = rank_of(im, a);
  REQUIRE((im->opset < 29 ? rank == 2 : rank > 0) && rank_of(im, b) == 2,
          "its inputs are not matrices");
  if (int_attribute(im, "transA", 0) && rank > 1) {
    int64_t order[MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
      order[axis] = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
    a = with_axes(im, GRAPH_PERMUTE, a, order, rank);
  }
  if (int_attribute(im, "transB", 0)) b = PERMUTE(b, 1, 0);
  Val alpha = float_attribute(im, "alpha", 1), beta = float_attribute(im, "beta", 1);
  DType own = dtype_of(im, a);
  REQUIRE(dtype_of(im, b) == own, "its inputs 0 and 1 differ in dtype");
  // A product of halves may overflow where a fraction of it does not.
  bool widens = alpha.literal.value != 1 || beta.literal.value != 1;
  DType inner = widens ? inner_dtype(own) : own;
  a = cast(im, a, inner);
  Val y = scaled(im, OP(MATMUL, a, cast(im, b, inner)), alpha);
  if (!has_input(im, 2)) return cast(im, y, own);
  Val c = input(im, 2);
  REQUIRE(rank_of(im, c) <= rank, "its addend has a higher rank than its product");
  REQUIRE(dtype_of(im, c) == own, "its inputs 0 and 2 differ in dtype");
  // As in BLAS, a beta of 0 keeps even a NaN in C from the result.
  if (beta.literal.value != 0) y = OP(ADD, y, scaled(im, cast(im, c, inner), beta));
  return cast(im, y, own);
}

static Val loss_of(Importer *im, Val logs) {
  enum { MEAN, SUM, NONE };
  const Onnx__AttributeProto *ignored = ATTRIBUTE("ignore_index", INT);
  Val labels = cast(im, input(im, 1), DT_I64);
  Val counts =
      ignored ? OP(NE, labels, number(ignored->i)) : full(im, DT_BOOL, 1, shape_of(im, labels));
  labels = OP(WHERE, counts, labels, number(0));
  Val weights = has_input(im, 2)
                    ? OP(WHERE, counts, OP(GATHER, widened_input(im, 2), labels), number(0))
                    : cast(im, counts, dtype_of(im, logs));
  REQUIRE(rank_of(im, labels) > 0 && rank_of(im, labels) + 1 == rank_of(im, logs),
          "its labels do not fit its input");
  Val picked = squeeze(im, gather_elements(im, logs, unsqueeze(im, labels, 1, 1), 1), 1);
  // An ignored label has the loss 0 in ONNX's text, and -0 in its function. This is either zero.
  Val zero = OP(MAXIMUM, full(im, dtype_of(im, logs), 0, (Shape){0}), number(-0.0));
  Val loss = OP(WHERE, counts, OP(MUL, OP(NEG, picked), weights), zero);
  int reduction = choice_attribute(im, "reduction", "mean sum none");
  if (reduction != NONE) loss = OP(SUM, loss);
  return reduction == MEAN ? OP(DIV, loss, OP(SUM, weights)) : loss;
}

static Val likelihood_loss(Importer *im) { return loss_of(im, input(im, 0)); }

static Val cross_entropy(Importer *im) {
  Val logs = ALONG(LOG_SOFTMAX, 1, input(im, 0));
  narrowed_output(im, 1, logs);
  return loss_of(im, logs);
}

const Operator layer_operators[] = {
    {"MatMul", .convert = matmul},
    {"Gemm", .convert = gemm, .is_formula = true},
    {"NegativeLogLikelihoodLoss", .convert = likelihood_loss, .widens = true},
    {"SoftmaxCrossEntropyLoss", .convert = cross_entropy, .widens = true},
    {0}};
