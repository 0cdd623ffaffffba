#include "oracle/variants/plain.h"

#include "engine/graph/build.h"
#include "oracle/reference/interface/accept.h"
#include "oracle/reference/numbers/encoding.h"
#include "oracle/reference/typing/typing.h"
#include "oracle/variants/variant.h"

bool plain_graph_new(const Graph *graph, PlainGraph *out, Error *err) {
  Profile profile = profile_strict();
  *out = (PlainGraph){0};
  SCOPED(Reference) *reference = reference_accept(graph, &profile, err);
  if (!reference) return false;
  out->graph = variant_make(VARIANT_INLINED, graph, reference).graph;
  if (!out->graph) out->graph = graph_clone(graph);
  if (!out->graph) return error_set(err, ERROR_NO_MEMORY, "out of memory");
  out->reference = reference_accept(out->graph, &profile, err);
  if (!out->reference) plain_graph_free(out);
  return out->reference != NULL;
}

void plain_graph_free(PlainGraph *plain) {
  reference_free(plain->reference);
  graph_free(plain->graph);
  *plain = (PlainGraph){0};
}

int64_t plain_size(const PlainGraph *plain, Size size) {
  if (size.value == NO_VALUE) return size.number;
  Error err;
  const Tensor *scalar = reference_evaluate(plain->reference, size.value, &err);
  CHECK(scalar, "%s", err.message);
  return (int64_t)tensor_bits(scalar, 0);
}

TensorType plain_operand_type(const PlainGraph *plain, const GraphNode *node, int operand) {
  const Operand *operands = node->operands.items;
  if (operands[operand].value != NO_VALUE)
    return reference_type(plain->reference, operands[operand].value);
  bool are_bools = true, has_float = false;
  for (int i = 0; i < node->operands.count; i++) {
    if (i != operand && (typing_is_alone(node->op, i) || typing_is_alone(node->op, operand)))
      continue;
    if (operands[i].value != NO_VALUE)
      return (TensorType){.dtype = reference_type(plain->reference, operands[i].value).dtype};
    are_bools &= operands[i].literal.kind == LITERAL_BOOL;
    has_float |= operands[i].literal.kind == LITERAL_FLOAT;
  }
  return (TensorType){.dtype = are_bools ? DT_BOOL : has_float ? DT_F32 : DT_I32};
}

PlainScalar plain_scalar(DType dtype, Literal literal) {
  PlainScalar scalar = {.dtype = dtype};
  CHECK(encoding_of_literal(dtype, literal, &scalar.bits), "a literal does not fit its dtype");
  return scalar;
}
