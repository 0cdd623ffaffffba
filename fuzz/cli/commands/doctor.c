// assay doctor: says which backends and tools work here, and how to get the others.
#include <string.h>

#include "engine/os/self.h"
#include "fuzz/cli/commands/commands.h"
#include "fuzz/nightly/available.h"
#include "fuzz/records/documents.h"
#include "oracle/subjects/exec/shipped.h"

static bool probe_targets(const char *engine, Arena *arena, Error *err) {
  return engine_is_available(engine, "graph", arena, err);
}
static bool probe_data(const char *name, Arena *arena, Error *err) {
  return data_path(name, arena, err) != NULL;
}

#define FULL_INSTALL "pip cannot install it: use Assay's .deb, or `make install`"

static const struct {
  const char *name;
  bool (*probe)(const char *name, Arena *arena, Error *err);
  bool is_required;
  const char *remedy;       // NULL for a shipped port
  const char *wheel_remedy; // where that differs
} items[] = {
    {"ref", backend_is_available, true, .remedy = "reinstall Assay"},
    {"interp", backend_is_available, true, .remedy = "reinstall Assay"},
    {"cpu-quick", backend_is_available, true, .remedy = "apt install tcc libc6-dev"},
    {"cpu", backend_is_available, false, .remedy = "apt install clang libomp-dev libsleef-dev",
     "apt install clang libomp-dev libsleef-dev; the wheel has no clang"},
    {"cuda-emu", backend_is_available, false, .remedy = "apt install tcc libc6-dev"},
    {"cuda-ptx", backend_is_available, false, .remedy = "install NVRTC, of the CUDA toolkit"},
    {"cuda", backend_is_available, false,
     .remedy = "it needs an NVIDIA GPU with its driver, and NVRTC"},
    {"opencl", backend_is_available, false,
     .remedy = "apt install pocl-opencl-icd; in a checkout, make ports",
     "apt install pocl-opencl-icd, and use the wheel of `make wheel`"},
    {"tinygrad", backend_is_available, false, .remedy = NULL},
    {"onnxruntime", backend_is_available, false, .remedy = NULL},
    {"torch", backend_is_available, false, .remedy = NULL},
    {"inductor", backend_is_available, false, .remedy = NULL},
    {"jax", backend_is_available, false, .remedy = NULL},
    {"openvino", backend_is_available, false, .remedy = NULL},
    {"iree", backend_is_available, false, .remedy = NULL},
    {"ggml", backend_is_available, false, .remedy = NULL},
    {"cases", probe_data, true, .remedy = "name Assay's assay-data folder in ASSAY_DATA"},
    {"libfuzzer", probe_targets, false, .remedy = "make libfuzzer", FULL_INSTALL},
    {"afl", probe_targets, false, .remedy = "apt install afl++; in a checkout, make afl",
     FULL_INSTALL},
    {"git", program_is_available, false, .remedy = "apt install git, for bisect and diff"},
    {"sbatch", program_is_available, false, .remedy = "apt install slurm-client, for --slurm"}};

static const char *remedy_for(int item, Arena *arena) {
  if (!items[item].remedy) return port_install_command(items[item].name, arena);
  return items[item].wheel_remedy && self_installation() == INSTALLED_BY_PIP
             ? items[item].wheel_remedy
             : items[item].remedy;
}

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
    const char *remedy = works ? NULL : remedy_for(i, &cli->arena);
    json_t *entry =
        json_pack("{ss sb ss*}", "name", items[i].name, "works", works, "remedy", remedy);
    if (!works) json_add_text(entry, "reason", err.message);
    json_array_append_new(
        json_object_get(result, items[i].probe == backend_is_available ? "backends" : "tools"),
        entry);
    if (!works && items[i].is_required) status = STATUS_UNAVAILABLE;
    if (!cli->json) printf("%-8s %s\n", works ? "ok" : "missing", items[i].name);
    if (!cli->json && !works)
      printf("         %.*s\n         to get it: %s\n", (int)strcspn(err.message, "\n"),
             err.message, remedy);
  }
  if (cli->json) json_print(json_incref(result));
  return status;
}
