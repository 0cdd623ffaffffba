// The enclosures of one value, for a caller that compares or plots them itself.
#include <math.h>

#include "oracle/api/oracle.h"
#include "oracle/reference/interface/accept.h"

typedef struct {
  const AssayOracle *oracle;
  const char *name;
  AssayEnclosure *out;
  size_t count;
} Request;

static AssayEnclosure enclosure_at(const Enclosed *enclosed, int64_t index) {
  if (enclosed_class(enclosed, index) == ELEMENT_UNSPECIFIED)
    return (AssayEnclosure){-INFINITY, INFINITY, ASSAY_UNSPECIFIED};
  AssayEnclosure out = {0};
  if (!enclosed_bounds(enclosed, index, &out.low, &out.high)) out.low = out.high = NAN;
  static const double specials[] = {NAN, INFINITY, -INFINITY}; // in the order of the flags
  for (int i = 0; i < COUNT_OF(specials); i++)
    out.flags |= (unsigned)enclosed_may_be(enclosed, index, specials[i]) << i;
  return out;
}

static bool enclose(void *context, Error *err) {
  const Request *r = context;
  const AssayOracle *oracle = r->oracle;
  if (!api_require(r->name, "the name", err)) return false;
  ValueId value = onnx_find_value(oracle->graph, &oracle->names, r->name, err);
  if (value == NO_VALUE) return false;
  SCOPED(Reference) *reference = reference_accept(oracle->graph, &oracle->profile, err);
  if (!reference) return false;
  TensorType type = reference_type(reference, value);
  if ((size_t)tensor_type_elements(&type) != r->count)
    return error_set(err, ERROR_INVALID, "'%s' is %s, but there is room for %zu elements", r->name,
                     tensor_type_text(&type).text, r->count);
  if (r->count && !api_require(r->out, "the room for the enclosures", err)) return false;
  const Enclosed *enclosed = reference_enclose(reference, value, err);
  for (size_t i = 0; enclosed && i < r->count; i++) r->out[i] = enclosure_at(enclosed, (int64_t)i);
  return enclosed;
}

AssayStatus assay_enclose(const AssayOracle *oracle, const char *name, AssayEnclosure *out,
                          size_t count) {
  if (!oracle) return api_fail_null("the oracle");
  return api_try(enclose, &(Request){oracle, name, out, count}, NULL);
}
