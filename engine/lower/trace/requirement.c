#include <inttypes.h>

#include "engine/lower/trace/lower.h"
#include "engine/uop/size.h"

// Unless it is spared, an empty axis counts as 1, so that no stride overflows either.
static bool count_elements(const Requirement *requirement, const int64_t *vars, int64_t *elements) {
  const UOp *shape = requirement->amount;
  *elements = 1;
  for (int axis = 0; axis < shape->count; axis++) {
    int64_t size;
    if (!size_evaluate(shape->src[axis], vars, &size) ||
        __builtin_mul_overflow(*elements, size ? size : !requirement->spares_empty, elements))
      return false;
  }
  return true;
}

bool requirement_check(const Requirement *requirement, const int64_t *vars, Error *err) {
  int64_t amount, bound;
  bool fits = requirement->amount->op == OP_SHAPE
                  ? count_elements(requirement, vars, &amount)
                  : size_evaluate(requirement->amount, vars, &amount);
  if (!fits || !size_evaluate(requirement->bound, vars, &bound))
    return error_at(err, requirement->pos, "%s (a size overflows i64)", requirement->cause);
  return amount <= bound || error_at(err, requirement->pos, "%s (%" PRId64 " > %" PRId64 ")",
                                     requirement->cause, amount, bound);
}
