#include "fuzz/cli/common/gpu_steps.h"

#include <stdlib.h>
#include <string.h>

#include "engine/os/process.h"
#include "fuzz/bench/cublas.h"
#include "fuzz/bench/gpu.h"
#include "fuzz/records/documents.h"
#include "oracle/api/tensors.h"

static json_t *json_of_measurement(const GpuMeasurement *m) {
  const char *unit = m->is_matmul ? "gflop_per_second" : "gb_per_second";
  double ours = m->work / m->ours.seconds * 1e-9;
  json_t *object =
      json_pack("{ss ss sI sI sf}", "name", m->name, "opt", m->opt_list, "elements",
                (json_int_t)m->elements, "outside", (json_int_t)m->ours.outside, "aim", m->aim);
  json_object_set_new(object, unit, json_real(ours));
  json_t *baseline = json_pack("{ss}", "name", m->baseline);
  json_object_set_new(object, "baseline", baseline);
  if (m->no_baseline) {
    json_add_text(baseline, "error", m->no_baseline);
    return object;
  }
  double theirs = m->baseline_work / m->theirs.seconds * 1e-9;
  json_object_set_new(baseline, unit, json_real(theirs));
  if (m->is_matmul) json_add_count(baseline, "outside", m->theirs.outside);
  json_add_ratio(object, "ratio", ours, theirs);
  return object;
}

Status gpu_step_benchmark(Cli *cli) {
  GpuMeasurement m;
  Error err;
  if (!gpu_benchmark((int)strtol(cli->argv[1], NULL, 10), strtoll(cli->argv[2], NULL, 10),
                     &cli->arena, &m, &err))
    return cli_fail(cli, NULL, &err);
  json_print(json_of_measurement(&m));
  return m.ours.outside ? STATUS_FINDING : m.no_baseline ? STATUS_UNAVAILABLE : STATUS_OK;
}

typedef struct {
  bool allows_tf32;
  Error trouble;
} CublasKernel;

static int run_cublas(const AssayCall *call) {
  CublasKernel *kernel = call->context;
  Tensor a, b, product;
  Error *err = &kernel->trouble;
  return !(api_tensor_in(&call->inputs[0], &a, err) && api_tensor_in(&call->inputs[1], &b, err) &&
           api_tensor_in(call->outputs, &product, err) &&
           cublas_time_matmul(&(CublasMatmul){&a, &b, &product, kernel->allows_tf32}, 1,
                              &(double){0}, err));
}

Status gpu_step_probe_cublas(Cli *cli) {
  CublasKernel kernel = {.allows_tf32 = strcmp(cli->argv[2], "tf32") == 0};
  AssayOracle *oracle = assay_oracle_read(
      cli->argv[1], NULL, 0,
      WORDS("kernel=cuBLAS", kernel.allows_tf32 ? "profile=h100" : "profile=strict"));
  AssayReport *report = oracle ? assay_probe(oracle, run_cublas, &kernel) : NULL;
  bool has_report = report;
  if (has_report)
    puts(assay_report_json(report));
  else if (!kernel.trouble.kind)
    error_set(&kernel.trouble, ERROR_UNAVAILABLE, "%s", assay_error_message());
  assay_report_free(report);
  assay_oracle_free(oracle);
  return has_report ? STATUS_OK : cli_fail(cli, NULL, &kernel.trouble);
}
