#include "oracle/checks/onnx_data_set.h"

#include <math.h>

#include "oracle/onnx/common/message.h"
#include "oracle/reference/interface/accept.h"
#include "oracle/verdict/compare.h"

#define RELATIVE_TOLERANCE 1e-3
#define RELATIVE_TOLERANCE_OF_BF16 0x1p-6
#define ABSOLUTE_TOLERANCE 1e-7

static bool are_close(DType dtype, uint64_t ours, uint64_t stored) {
  if (dtype_info[dtype].kind != KIND_FLOAT) return ours == stored;
  double got = element_to_double(dtype, ours), want = element_to_double(dtype, stored);
  double relative = dtype == DT_BF16 ? RELATIVE_TOLERANCE_OF_BF16 : RELATIVE_TOLERANCE;
  return isfinite(want) ? fabs(got - want) <= ABSOLUTE_TOLERANCE + relative * fabs(want)
                        : got == want || (isnan(got) && isnan(want));
}

// An integer has no tolerance, but it may come from a float that was rounded otherwise, as when a
// quotient falls just short of a tie. Then its enclosure holds both.
static bool is_other_rounding(Reference *reference, ValueId value, const Tensor *stored,
                              int64_t at) {
  if (dtype_info[stored->type.dtype].kind == KIND_FLOAT) return false;
  const Enclosed *want = reference_enclose(reference, value, &(Error){0});
  return want && enclosed_class(want, at) != ELEMENT_UNSPECIFIED &&
         enclosed_admits(want, at, tensor_bits(stored, at));
}

static bool agree(Reference *reference, ValueId value, const char *name, const Tensor *ours,
                  const Tensor *stored, const char *path, Failure *failure) {
  if (!tensor_type_equal(&ours->type, &stored->type)) {
    compare_explain_type(failure, "ref", name, &stored->type, &ours->type);
    return false;
  }
  DType dtype = ours->type.dtype;
  for (int64_t i = 0; i < tensor_type_elements(&ours->type); i++) {
    if (are_close(dtype, tensor_bits(ours, i), tensor_bits(stored, i))) continue;
    if (is_other_rounding(reference, value, stored, i)) continue;
    failure_start(failure, CHECK_EXPECT, "ref", CAUSE_OUTSIDE_TOLERANCE, NULL);
    failure_explain(failure, "%s%s is %s, and %s has %s", name,
                    compare_position(&ours->type, i).text,
                    element_text(dtype, tensor_bits(ours, i)).text, path,
                    element_text(dtype, tensor_bits(stored, i)).text);
    return false;
  }
  return true;
}

void onnx_check_data_set(const Graph *graph, const char *data_set, Outcome *out) {
  *out = (Outcome){0};
  SCOPED(Arena) arena = {0};
  Profile profile = profile_strict();
  SCOPED(Reference) *reference = reference_accept(graph, &profile, &out->error);
  bool is_read = reference != NULL;
  for (int i = 0; is_read && out->verdict == VERDICT_PASS && i < graph->main.outputs.count; i++) {
    ValueId value = graph->main.outputs.items[i];
    const char *path = arena_printf(&arena, "%s/output_%d.pb", data_set, i);
    const Tensor *ours = reference_evaluate(reference, value, &out->error);
    Tensor stored;
    is_read = ours && onnx_tensor_read(path, ours->type.dtype, &arena, &stored, &out->error);
    if (is_read && !agree(reference, value, graph->main.values.items[value].name, ours, &stored,
                          path, &out->failure))
      out->verdict = VERDICT_FAIL;
  }
  if (!is_read)
    out->verdict = out->error.kind == ERROR_INVALID ? VERDICT_INVALID : VERDICT_UNSUPPORTED;
}
