// assay gpu: all that a real GPU can tell, in one report. Each step is a process of its own, so
// that one that faults or hangs costs the others nothing, and this one never starts CUDA.

#include "fuzz/bench/gpu.h"

#include "engine/backends/cuda/device/driver.h"
#include "engine/os/clock.h"
#include "engine/os/process.h"
#include "fuzz/cli/commands/commands.h"
#include "fuzz/cli/common/gpu_steps.h"
#include "fuzz/cli/common/step.h"
#include "fuzz/records/documents.h"

// A step also has what the earlier ones left over. All of them come to 9 minutes.
enum { CASES_SECONDS = 90, JOB_SECONDS = 28, PROBE_SECONDS = 15, VALIDATE_SECONDS = 130 };
enum { CAMPAIGN_SECONDS = 90, CAMPAIGN_GRACE = 30 };
enum { MAX_SIZE = 8192, MAX_RUNS = 1000000000, MOST_PROBED_ROWS = 256 };

typedef struct {
  const char *cases, *folder, *rungs;
  double campaign_seconds, step_seconds;
  uint64_t seed, runs, jobs, size;
  unsigned parts; // a bit for each that is asked for

  Arena *arena;
  GpuInfo gpu;
  OutputFolder *output;
  json_t *report;
  double deadline;
  Status status;
} GpuCheck;

// Whatever stands in for the driver without a GPU behind it has no multiprocessors.
static bool is_hardware(const GpuInfo *gpu) { return gpu->multiprocessors > 0; }

static Status worse(Status a, Status b) {
  return a == STATUS_FINDING || b == STATUS_FINDING ? STATUS_FINDING : a > b ? a : b;
}

static const char *report_path(const GpuCheck *check) {
  return output_path(check->output, "gpu-report.json");
}

static void note_trouble(GpuCheck *check, const Error *err) {
  fprintf(stderr, "%s\n", err->message);
  check->status = worse(check->status, STATUS_UNAVAILABLE);
}

// Until the end, the report on disk says that the check is incomplete.
static void save_report(GpuCheck *check, bool is_complete) {
  Error err;
  json_add_count(check->report, "exit_code",
                 worse(check->status, is_complete ? STATUS_OK : STATUS_UNAVAILABLE));
  if (!json_write(check->output, report_path(check), check->report, &err))
    note_trouble(check, &err);
}

// The report is saved first, so that whatever ends this process costs only this step.
static json_t *run_step(GpuCheck *check, const char *title, Status (*command)(Cli *cli),
                        const char *const *words, double seconds) {
  static const char *const outcomes[] = {"clean", "a finding", "bad input", "incomplete"};
  save_report(check, false);
  fprintf(stderr, "%s: ", title);
  check->deadline += seconds;
  Status status;
  json_t *object = step_run(command, words,
                            check->step_seconds > 0 ? check->step_seconds
                                                    : check->deadline - monotonic_seconds(),
                            &status);
  const char *error = json_string_value(json_object_get(object, "error"));
  fprintf(stderr, "%s%s%s\n", outcomes[status], error ? ": " : "", error ? error : "");
  check->status = worse(check->status, status);
  return object;
}

static const char *flag_with(const GpuCheck *check, const char *name, uint64_t number) {
  return arena_printf(check->arena, "--%s=%ju", name, (uintmax_t)number);
}

static void check_cases(GpuCheck *check) {
  json_object_set_new(
      check->report, "cases",
      run_step(check, "cases", command_check,
               WORDS("check", "--backend=cuda", "--timeout=30s", "--", check->cases),
               CASES_SECONDS));
}

static void run_campaign(GpuCheck *check) {
  json_object_set_new(
      check->report, "campaign",
      run_step(check, "campaign", command_fuzz,
               WORDS("fuzz", "--backend=cuda", "--out", check->folder,
                     arena_printf(check->arena, "--time=%fs", check->campaign_seconds),
                     flag_with(check, "seed", check->seed),
                     flag_with(check, "runs", check->runs ? check->runs : MAX_RUNS),
                     flag_with(check, "jobs", check->jobs)),
               check->campaign_seconds + CAMPAIGN_GRACE));
}

static void run_benchmark(GpuCheck *check) {
  double start = monotonic_seconds();
  json_t *jobs = json_array(),
         *benchmark = json_pack("{sI so}", "size", (json_int_t)check->size, "jobs", jobs);
  json_object_set_new(check->report, is_hardware(&check->gpu) ? "benchmark" : "rehearsal",
                      benchmark);
  Status status = STATUS_OK;
  for (int job = 0; job < GPU_BENCHMARK_JOBS; job++) {
    json_t *measured = run_step(check, gpu_benchmark_name(job), gpu_step_benchmark,
                                WORDS("benchmark", arena_printf(check->arena, "%d", job),
                                      arena_printf(check->arena, "%d", (int)check->size)),
                                JOB_SECONDS);
    json_add_text(measured, "name", gpu_benchmark_name(job));
    json_array_append_new(jobs, measured);
    status = worse(status, (Status)json_integer_value(json_object_get(measured, "exit_code")));
    json_add_count(benchmark, "exit_code", status);
    json_object_set_new(benchmark, "seconds", json_real(monotonic_seconds() - start));
  }
}

// The file stays, so that the lines that repeat a probe work.
static const char *write_matmul(GpuCheck *check, const char *dtype) {
  int inner = (int)check->size, rows = inner < MOST_PROBED_ROWS ? inner : MOST_PROBED_ROWS;
  const char *path =
      output_path(check->output, arena_printf(check->arena, "matmul-%s.graph", dtype));
  const char *text = arena_printf(
      check->arena,
      "a = input(%s, [%d, %d], seed=1)\nb = input(%s, [%d, %d], seed=2)\ny = matmul(a, b)\n", dtype,
      rows, inner, dtype, inner, rows);
  Error err;
  return output_write_text(check->output, path, text, &err) ? path
                                                            : (note_trouble(check, &err), NULL);
}

static void run_probes(GpuCheck *check) {
  const char *f32 = write_matmul(check, "f32"), *f16 = write_matmul(check, "f16");
  const struct {
    const char *key;
    Status (*command)(Cli *cli);
    const char *const *words;
  } probes[] = {
      {"cuda_f32", command_probe, WORDS("probe", "--backend=cuda", "--", f32)},
      {"cuda_f16", command_probe, WORDS("probe", "--backend=cuda", "--tensor-cores=on", "--", f16)},
      {"cublas_f32", gpu_step_probe_cublas, WORDS("probe", f32, "f32")},
      {"cublas_tf32", gpu_step_probe_cublas, WORDS("probe", f32, "tf32")}};
  json_t *all = json_object();
  json_object_set_new(check->report, "probes", all);
  for (int i = 0; f32 && f16 && i < COUNT_OF(probes); i++)
    json_object_set_new(all, probes[i].key,
                        run_step(check, arena_printf(check->arena, "probe of %s", probes[i].key),
                                 probes[i].command, probes[i].words, PROBE_SECONDS));
}

static void run_validate(GpuCheck *check) {
  const char *words[7] = {
      "validate", "--backend=cuda", "--reduce-time=20s",
      arena_printf(check->arena, "--out=%s", output_path(check->output, "validate"))};
  int count = 4;
  if (check->rungs) words[count++] = arena_printf(check->arena, "--rungs=%s", check->rungs);
  words[count] = flag_with(check, "seed", check->seed);
  json_t *results = run_step(check, "validate", command_validate, words, VALIDATE_SECONDS);
  json_object_del(results, "cases"); // there are thousands, and validate.json has them
  json_object_set_new(check->report, "validate", results);
}

static const struct {
  const char *name;
  void (*run)(GpuCheck *check);
} parts[] = {{"cases", check_cases},
             {"campaign", run_campaign},
             {"benchmark", run_benchmark},
             {"probes", run_probes},
             {"validate", run_validate}};

static bool flag_parts(Cli *cli, const Flag *flag, const char *text, Error *err) {
  const char *names[COUNT_OF(parts)];
  for (int i = 0; i < COUNT_OF(parts); i++) names[i] = parts[i].name;
  return flag_set_bits(cli, flag, text, names, COUNT_OF(parts), "part", err);
}

Status command_gpu(Cli *cli) {
  GpuCheck check = {"regress/cases", "assay-out",  .campaign_seconds = CAMPAIGN_SECONDS,
                    .jobs = 4,       .size = 4096, .arena = &cli->arena};
  Flag flags[] = {
      {"only", "A,B", "Only these of cases, campaign, benchmark, probes and validate", flag_parts,
       .target = &check.parts},
      {"cases", "PATH", "The graphs to check (regress/cases)", flag_text, .target = &check.cases},
      {"time", "T", "Of the campaign (90s)", flag_duration, .target = &check.campaign_seconds},
      {"runs", "N", "End the campaign sooner, after this many graphs", flag_number, &check.runs,
       .least = 1, .most = MAX_RUNS},
      {"seed", "N", "Of the random graphs (0)", flag_number, &check.seed, .least = 0,
       .most = UINT64_MAX},
      {"jobs", "J", "Workers that share the GPU (4)", flag_number, &check.jobs, .least = 1,
       .most = 32},
      {"size", "N", "Of the benchmark's matrices, and of the probed sums (4096)", flag_number,
       &check.size, .least = 1, .most = MAX_SIZE},
      {"rungs", "A,B", "Only these rungs of validate", flag_text, .target = &check.rungs},
      {"timeout", "T", "The limit of every step, in place of its own", flag_duration,
       .target = &check.step_seconds},
      {"out", "DIR", "Write DIR/gpu-report.json and DIR/findings (assay-out)", flag_text,
       .target = &check.folder},
      {0}};
  Usage usage = {.flags = flags, .notes = "With the defaults it ends within 9 minutes."};
  Error err;
  const GpuInfo *gpu = &check.gpu;
  if (!cli_parse(cli, &usage, &err) || !backend_find("cuda", &err) ||
      !driver_probe(&check.gpu, &err) ||
      !(check.output = output_open(check.folder, &cli->arena, &err)) ||
      !output_may_write(check.output, report_path(&check), &err))
    return cli_fail(cli, NULL, &err);

  json_auto_t *report = check.report =
      json_pack("{sb si si}", "hardware", is_hardware(gpu), "architecture", gpu->architecture,
                "driver_version", gpu->driver_version);
  json_add_text(report, "device", gpu->name);
  check.deadline = monotonic_seconds();
  for (int i = 0; i < COUNT_OF(parts); i++)
    if (!check.parts || check.parts >> i & 1) parts[i].run(&check);
  save_report(&check, true);
  if (cli->json)
    json_print(json_incref(report));
  else
    printf("%s%s: see %s\n", gpu->name, is_hardware(gpu) ? "" : ", so this says nothing of any GPU",
           report_path(&check));
  return check.status;
}
