// Probes two matmuls that are written in C. The second cuts its operands to tf32.
#include "assay/oracle.h"

#include <stdio.h>
#include <string.h>

enum { ROWS = 8, DEPTH = 4096, COLUMNS = 8 };

static float masked(float x, uint32_t mask) {
  uint32_t bits;
  memcpy(&bits, &x, sizeof bits);
  bits &= mask;
  memcpy(&x, &bits, sizeof x);
  return x;
}

static int matmul(const AssayCall *call) {
  uint32_t mask = *(const uint32_t *)call->context;
  const float *a = call->inputs[0].data, *b = call->inputs[1].data;
  float *y = call->outputs[0].data;
  for (int i = 0; i < ROWS; i++)
    for (int j = 0; j < COLUMNS; j++) {
      float sum = 0;
      for (int k = 0; k < DEPTH; k++)
        sum += masked(a[i * DEPTH + k], mask) * masked(b[k * COLUMNS + j], mask);
      y[i * COLUMNS + j] = sum;
    }
  return 0;
}

static AssayVerdict probe(const AssayOracle *oracle, uint32_t mask) {
  AssayReport *report = assay_probe(oracle, matmul, &mask); // reports any earlier failure
  fputs(report ? assay_report_text(report) : assay_error_message(), report ? stdout : stderr);
  AssayVerdict verdict = assay_report_verdict(report);
  assay_report_free(report);
  return verdict;
}

int main(void) {
  AssayGraph *graph = assay_graph_parse("a = input(f32, [8, 4096])\n"
                                        "b = input(f32, [4096, 8])\n"
                                        "y = matmul(a, b)\n");
  AssayOracle *oracle = assay_oracle_new(graph, NULL, 0, NULL);
  assay_graph_free(graph);
  int is_as_expected =
      probe(oracle, 0xffffffff) == ASSAY_PASS && probe(oracle, 0xffffe000) == ASSAY_FAIL;
  assay_oracle_free(oracle);
  return !is_as_expected;
}
