// assay bench: the speed of `cpu` beside OpenBLAS, the memory's bandwidth and plain C.
#include "fuzz/bench/bench.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/os/process.h"
#include "engine/os/self.h"
#include "fuzz/cli/commands/commands.h"
#include "fuzz/records/documents.h"

static const struct {
  const char *name;
  bool (*run)(const Bench *bench, Error *err);
} groups[] = {{"matmul", bench_matmul}, {"memory", bench_memory}, {"layers", bench_layers}};

// OpenBLAS reads these as it loads, and either can hold it to a slower kernel than the machine's
// best.
static bool restart_without_overrides(Cli *cli, Error *err) {
  if (!getenv("OPENBLAS_CORETYPE") && !getenv("OPENBLAS_L2_SIZE")) return true;
  unsetenv("OPENBLAS_CORETYPE");
  unsetenv("OPENBLAS_L2_SIZE");
  const char **words = ARENA_NEW(&cli->arena, const char *, cli->argc + 2);
  words[0] = self_path(&cli->arena);
  memcpy(words + 1, cli->argv, cli->argc * sizeof *words);
  return process_become(words, err);
}

static json_t *to_json(const Measurement *m) {
  json_t *row =
      json_pack("{ss sI si sf ss sf sf sf ss}", "name", m->name, "n", (json_int_t)m->n, "threads",
                m->threads, "ratio", m->baseline_seconds / m->seconds, "baseline", m->baseline,
                "seconds", m->seconds, "baseline_seconds", m->baseline_seconds, "compile_seconds",
                m->compile_seconds, "opt", m->opt_list);
  json_add_ratio(row, m->moves_bytes ? "gigabytes_per_second" : "gigaflops", m->work / 1e9,
                 m->seconds);
  if (!m->rows) return row;
  json_object_set_new(
      row, "shape",
      json_pack("[III]", (json_int_t)m->rows, (json_int_t)m->inner, (json_int_t)m->n));
  json_add_text(row, "blas_core", bench_blas_core());
  return row;
}

static void print_row(Cli *cli, const Measurement *m) {
  const char *job = m->rows ? arena_printf(&cli->arena, "%s %" PRId64 "x%" PRId64 "x%" PRId64,
                                           m->name, m->rows, m->inner, m->n)
                            : m->name;
  printf("%-22s %7d %8.1f %-7s %-17s %8.1f %6.2f %7.2f s\n", job, m->threads,
         m->work / m->seconds / 1e9, m->moves_bytes ? "GB/s" : "GFLOP/s", m->baseline,
         m->work / m->baseline_seconds / 1e9, m->baseline_seconds / m->seconds, m->compile_seconds);
  fflush(stdout);
}

static bool choose_groups(const Cli *cli, bool *chosen, Error *err) {
  for (int g = 0; g < COUNT_OF(groups); g++) chosen[g] = !cli->paths.count;
  for (int i = 0; i < cli->paths.count; i++) {
    int g = 0;
    while (g < COUNT_OF(groups) && strcmp(groups[g].name, cli->paths.items[i]) != 0) g++;
    if (g == COUNT_OF(groups))
      return error_set(err, ERROR_INVALID,
                       "there is no benchmark named '%s'; they are matmul, memory and layers",
                       cli->paths.items[i]);
    chosen[g] = true;
  }
  return true;
}

static bool flag_sizes(Cli *cli, const Flag *flag, const char *text, Error *err) {
  (void)cli;
  *(bool *)flag->target = strcmp(text, "tiny") == 0;
  return *(bool *)flag->target || strcmp(text, "full") == 0 ||
         error_set(err, ERROR_INVALID, "'%s' is neither full nor tiny", text);
}

Status command_bench(Cli *cli) {
  Settings settings = settings_default();
  Bench bench = {.arena = &cli->arena};
  const Flag flags[] = {{"sizes", "SIZES",
                         "full (the default), or tiny, which only shows that it all runs",
                         flag_sizes, .target = &bench.is_quick},
                        {0}};
  Usage usage = {
      .paths = "[matmul] [memory] [layers]",
      .max_paths = COUNT_OF(groups),
      .flags = flags,
      .settings = &settings,
      .settings_left_out = ~(1U << SETTING_MATH | 1U << SETTING_OPT | 1U << SETTING_OPT_SEED),
      .notes = "A ratio above 1 means that `cpu` is the faster. The oracle judges every result."};
  bool chosen[COUNT_OF(groups)];
  Error err;
  if (!restart_without_overrides(cli, &err) || !cli_parse(cli, &usage, &err) ||
      !choose_groups(cli, chosen, &err))
    return cli_fail(cli, NULL, &err);
  bench.options = settings.compile;

  if (!cli->json)
    printf("OpenBLAS runs its %s kernel.\n%-22s %7s %8s %-7s %-17s %8s %6s %9s\n",
           bench_blas_core(), "", "threads", "cpu", "", "beside", "", "ratio", "compile");
  json_auto_t *object = json_object();
  for (int g = 0; g < COUNT_OF(groups); g++) {
    Measurements measured = {0};
    bench.out = &measured;
    if (!chosen[g]) continue;
    if (!groups[g].run(&bench, &err)) return cli_fail(cli, NULL, &err);
    json_t *rows = json_array();
    json_object_set_new(object, groups[g].name, rows);
    LIST_EACH (const Measurement, m, measured) {
      json_array_append_new(rows, to_json(m));
      if (!cli->json) print_row(cli, m);
    }
  }
  if (cli->json) json_print(json_incref(object));
  return STATUS_OK;
}
