// assay doctor: says which backends and tools work here, and how to get the others.
#include <string.h>

#include "engine/os/self.h"
#include "fuzz/cli/commands/commands.h"
#include "fuzz/nightly/available.h"
#include "fuzz/records/json.h"

static bool probe_targets(const char *engine, Arena *arena, Error *err) {
  return engine_is_available(engine, "graph", arena, err);
}
static bool probe_data(const char *name, Arena *arena, Error *err) {
  return data_path(name, arena, err) != NULL;
}

static const struct {
  const char *name;
  bool (*probe)(const char *name, Arena *arena, Error *err);
  bool is_required;
  const char *remedy;
} items[] = {
    {"ref", backend_is_available, true, "reinstall Assay"},
    {"interp", backend_is_available, true, "reinstall Assay"},
    {"cpu-quick", backend_is_available, true, "apt install tcc libc6-dev"},
    {"cpu", backend_is_available, false, "apt install clang libomp-dev libsleef-dev"},
    {"cuda-emu", backend_is_available, false, "apt install tcc libc6-dev"},
    {"cuda-ptx", backend_is_available, false, "install NVRTC, of the CUDA toolkit"},
    {"cuda", backend_is_available, false, "it needs an NVIDIA GPU with its driver, and NVRTC"},
    {"opencl", backend_is_available, false,
     "apt install pocl-opencl-icd; in a checkout, make ports"},
    {"tinygrad", backend_is_available, false,
     "pip install tinygrad numpy ml_dtypes, and name that Python in ASSAY_PYTHON"},
    {"onnxruntime", backend_is_available, false,
     "pip install onnxruntime ml_dtypes, and name that Python in ASSAY_PYTHON"},
    {"cases", probe_data, true, "name Assay's assay-data folder in ASSAY_DATA"},
    {"libfuzzer", probe_targets, false, "make libfuzzer"},
    {"afl", probe_targets, false, "apt install afl++; in a checkout, make afl"},
    {"git", program_is_available, false, "apt install git, for bisect and diff"},
    {"sbatch", program_is_available, false, "apt install slurm-client, for --slurm"}};

Status command_doctor(Cli *cli) {
  Error err;
  if (!cli_parse(
          cli,
          &(Usage){.notes = "Exit 3 only when something that every campaign needs is missing."},
          &err))
    return cli_fail(cli, NULL, &err);
  json_auto_t *result = json_pack("{ss s[] s[]}", "version", ASSAY_VERSION, "backends", "tools");
  Status status = STATUS_OK;
  for (int i = 0; i < COUNT_OF(items); i++) {
    bool works = items[i].probe(items[i].name, &cli->arena, &err);
    json_t *entry = json_pack("{ss sb ss*}", "name", items[i].name, "works", works, "remedy",
                              works ? NULL : items[i].remedy);
    if (!works) json_add_text(entry, "reason", err.message);
    json_array_append_new(
        json_object_get(result, items[i].probe == backend_is_available ? "backends" : "tools"),
        entry);
    if (!works && items[i].is_required) status = STATUS_UNAVAILABLE;
    if (!cli->json) printf("%-8s %s\n", works ? "ok" : "missing", items[i].name);
    if (!cli->json && !works)
      printf("         %.*s\n         to get it: %s\n", (int)strcspn(err.message, "\n"),
             err.message, items[i].remedy);
  }
  if (cli->json) json_print(json_incref(result));
  return status;
}
