// assay gpu: all that a real GPU can tell, in one report. Each step is a process of its own, so
// that one that faults or hangs costs the others nothing, and this one never starts CUDA.

#include "fuzz/bench/gpu.h"

#include <stdlib.h>

#include "engine/backends/cuda/device/driver.h"
#include "engine/os/process.h"
#include "fuzz/cli/commands/commands.h"
#include "fuzz/cli/common/step.h"
#include "fuzz/records/documents.h"

// With the default campaign these come to 7.5 minutes.
enum { CASES_SECONDS = 150, CAMPAIGN_SECONDS = 90, CAMPAIGN_GRACE = 40, BENCHMARK_SECONDS = 170 };
enum { MAX_SIZE = 8192, MAX_RUNS = 1000000000 };

typedef struct {
  const char *cases, *folder;
  double campaign_seconds;
  uint64_t seed, runs, jobs, size;
} GpuFlags;

// Whatever stands in for the driver without a GPU behind it has no multiprocessors.
static bool is_hardware(const GpuInfo *gpu) { return gpu->multiprocessors > 0; }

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

static Status worse(Status a, Status b) {
  return a == STATUS_FINDING || b == STATUS_FINDING ? STATUS_FINDING : a > b ? a : b;
}

// A step: its one argument is the size.
static Status run_benchmark(Cli *cli) {
  int64_t size = strtoll(cli->argv[1], NULL, 10);
  json_t *list = json_array(),
         *object = json_pack("{sI so}", "size", (json_int_t)size, "jobs", list);
  Status status = STATUS_OK;
  for (int job = 0; job < GPU_BENCHMARK_JOBS; job++) {
    GpuMeasurement m;
    Error err;
    if (!gpu_benchmark(job, size, &cli->arena, &m, &err)) {
      json_add_error(object, NULL, &err);
      status = worse(status, status_of_error(&err));
      break;
    }
    json_array_append_new(list, json_of_measurement(&m));
    if (m.ours.outside) status = STATUS_FINDING;
    if (m.no_baseline) status = worse(status, STATUS_UNAVAILABLE);
  }
  json_print(object);
  return status;
}

static void add_step(json_t *report, const char *key, Status (*command)(Cli *cli),
                     const char *const *words, double limit_seconds, Status *overall) {
  static const char *const outcomes[] = {"clean", "a finding", "bad input", "incomplete"};
  fprintf(stderr, "%s: ", key);
  Status status;
  json_t *object = step_run(command, words, limit_seconds, &status);
  const char *error = json_string_value(json_object_get(object, "error"));
  fprintf(stderr, "%s%s%s\n", outcomes[status], error ? ": " : "", error ? error : "");
  json_object_set_new(report, key, object);
  *overall = worse(*overall, status);
}

static Status add_steps(Cli *cli, const GpuFlags *flags, const GpuInfo *gpu, json_t *report) {
  Arena *arena = &cli->arena;
  Status status = STATUS_OK;
  add_step(report, "cases", command_check,
           WORDS("check", "--backend=cuda", "--timeout=30s", "--", flags->cases), CASES_SECONDS,
           &status);
  add_step(report, "campaign", command_fuzz,
           WORDS("fuzz", "--backend=cuda", "--out", flags->folder,
                 arena_printf(arena, "--time=%fs", flags->campaign_seconds),
                 arena_printf(arena, "--seed=%ju", (uintmax_t)flags->seed),
                 arena_printf(arena, "--runs=%d", (int)flags->runs),
                 arena_printf(arena, "--jobs=%d", (int)flags->jobs)),
           flags->campaign_seconds + CAMPAIGN_GRACE, &status);
  add_step(report, is_hardware(gpu) ? "benchmark" : "rehearsal", run_benchmark,
           WORDS("benchmark", arena_printf(arena, "%d", (int)flags->size)), BENCHMARK_SECONDS,
           &status);
  return status;
}

Status command_gpu(Cli *cli) {
  GpuFlags given = {"regress/cases",  "assay-out", CAMPAIGN_SECONDS,
                    .runs = MAX_RUNS, .jobs = 4,   .size = 4096};
  Flag flags[] = {
      {"cases", "PATH", "The graphs to check (regress/cases)", flag_text, .target = &given.cases},
      {"time", "T", "Of the campaign (90s)", flag_duration, .target = &given.campaign_seconds},
      {"runs", "N", "End the campaign sooner, after this many graphs", flag_number, &given.runs,
       .least = 1, .most = MAX_RUNS},
      {"seed", "N", "Of the campaign (0)", flag_number, &given.seed, .least = 0,
       .most = UINT64_MAX},
      {"jobs", "J", "Workers that share the GPU (4)", flag_number, &given.jobs, .least = 1,
       .most = 32},
      {"size", "N", "Of the benchmark's matrices (4096)", flag_number, &given.size, .least = 1,
       .most = MAX_SIZE},
      {"out", "DIR", "Write DIR/gpu-report.json and DIR/findings (assay-out)", flag_text,
       .target = &given.folder},
      {0}};
  Usage usage = {.flags = flags, .notes = "With the defaults it ends within 8 minutes."};
  Error err;
  GpuInfo gpu;
  if (!cli_parse(cli, &usage, &err) || !backend_find("cuda", &err) || !driver_probe(&gpu, &err))
    return cli_fail(cli, NULL, &err);
  const char *path = arena_printf(&cli->arena, "%s/gpu-report.json", given.folder);
  OutputFolder *folder = output_open(given.folder, &cli->arena, &err);
  if (!folder || !output_may_write(folder, path, &err)) return cli_fail(cli, NULL, &err);

  json_auto_t *report = json_pack("{sb si si}", "hardware", is_hardware(&gpu), "architecture",
                                  gpu.architecture, "driver_version", gpu.driver_version);
  json_add_text(report, "device", gpu.name);
  Status status = add_steps(cli, &given, &gpu, report);
  json_add_count(report, "exit_code", status);
  if (!json_write(folder, path, report, &err)) {
    fprintf(stderr, "%s\n", cli_error_text(cli, NULL, &err));
    status = worse(status, STATUS_UNAVAILABLE);
  } else if (!cli->json) {
    printf("%s%s: see %s\n", gpu.name, is_hardware(&gpu) ? "" : ", so this says nothing of any GPU",
           path);
  }
  if (cli->json) json_print(json_incref(report));
  return status;
}
