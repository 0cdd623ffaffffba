// The worst error of each decomposed function against MPFR. Fails past the engine's budget.
#include "tests/support/decomposed.h"

enum { SAMPLES = 1000000, BUDGET = 3 };

int main(void) {
  static const Op ops[] = {OP_EXP2, OP_LOG2, OP_SIN, OP_POW};
  Route route = {"cpu", DECOMPOSE_EXP2 | DECOMPOSE_LOG2 | DECOMPOSE_SIN | DECOMPOSE_POW,
                 MATH_STRICT};
  bool is_within_budget = true;
  for (int i = 0; i < COUNT_OF(ops); i++) {
    for (DType dtype = DT_F16; dtype <= DT_F64; dtype++) {
      WorstError worst = decomposed_worst_error(route, ops[i], dtype, SAMPLES);
      printf("%-4s %-4s %.3f ULP at %a", op_info[ops[i]].name, dtype_name(dtype), worst.ulps,
             worst.x);
      if (ops[i] == OP_POW) printf(", %a", worst.y);
      printf("\n");
      is_within_budget &= worst.ulps <= BUDGET;
    }
  }
  return !is_within_budget;
}
