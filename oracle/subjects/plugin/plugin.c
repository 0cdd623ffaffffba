#include "oracle/subjects/plugin/plugin.h"

#include <dlfcn.h>
#include <string.h>

#include "engine/backends/cuda/source/source.h"
#include "oracle/isolation/isolated_call.h"
#include "oracle/subjects/builtin/builtin.h"
#include "oracle/subjects/exec/port.h"

_Static_assert(ASSAY_LACKS_EXP2 == (int)DECOMPOSE_EXP2 && ASSAY_LACKS_INT64 == (int)DECOMPOSE_INT64,
               "the bits are the same");

enum { MOST_PLUGINS = 4 };

// A library stays loaded for the life of the process.
static Plugin plugins[MOST_PLUGINS];
static int plugin_count;
static Arena names;

bool plugin_succeeded(AssayStatus status, AssayMessage *why, ErrorKind otherwise, Error *err) {
  if (status == ASSAY_OK) return true;
  why->text[sizeof why->text - 1] = '\0';
  ErrorKind kind = status == ASSAY_UNSUPPORTED    ? ERROR_UNSUPPORTED
                   : status == ASSAY_NO_MEMORY    ? ERROR_NO_MEMORY
                   : status == ASSAY_STRAY_ACCESS ? ERROR_STRAY_ACCESS
                                                  : otherwise;
  return error_set(err, kind, "%s",
                   *why->text ? why->text : "the plugin failed, and gave no reason");
}

bool plugin_start(Plugin *plugin, Error *err) {
  if (plugin->is_started) return true;
  AssayMessage why = {""};
  AssayDevice *device = memset(&plugin->device, 0, sizeof plugin->device);
  plugin->is_started =
      plugin_succeeded(plugin->calls->describe(device, &why), &why, ERROR_UNAVAILABLE, err);
  device->name[sizeof device->name - 1] = device->profile[sizeof device->profile - 1] = '\0';
  return plugin->is_started;
}

static bool describe(const Plugin *plugin, Target *target) {
  const AssayDevice *device = &plugin->device;
  bool has_grid = device->group_threads > 0;
  *target = (Target){.most_local_threads = (int)wide_min(device->group_threads, CUDA_MOST_THREADS),
                     .most_shared_bytes =
                         (int64_t)wide_min(device->shared_bytes, CUDA_MOST_SHARED_BYTES / 2),
                     .rewards_tuning = has_grid,
                     .lacks = device->lacks,
                     .has_grid = has_grid,
                     .image_dtypes = (device->image_side ? DTYPE_BIT(DT_F32) : 0) |
                                     (device->has_half_images ? DTYPE_BIT(DT_F16) : 0),
                     .most_image_side = device->image_side,
                     .owner = plugin};
  return true;
}

// These two calls of a backend carry nothing that would tell one plugin from another.
#define SLOT(i)                                                             \
  static bool describe_##i(Target *target, Error *err) {                    \
    (void)err;                                                              \
    return describe(&plugins[i], target);                                   \
  }                                                                         \
  static DeviceBuffer *allocate_##i(int device, size_t bytes, Error *err) { \
    (void)device;                                                           \
    return plugin_allocate(&plugins[i], bytes, err);                        \
  }
SLOT(0)
SLOT(1)
SLOT(2)
SLOT(3)

static const struct {
  bool (*describe)(Target *target, Error *err);
  DeviceBuffer *(*allocate)(int device, size_t bytes, Error *err);
} slots[MOST_PLUGINS] = {{describe_0, allocate_0},
                         {describe_1, allocate_1},
                         {describe_2, allocate_2},
                         {describe_3, allocate_3}};

static bool load(Plugin *plugin, const char *path, Error *err) {
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  const AssayPlugin *calls = plugin->calls = library ? dlsym(library, "assay_plugin") : NULL;
  if (!calls) return error_set(err, ERROR_UNAVAILABLE, "%s", dlerror());
  if (calls->version != ASSAY_PLUGIN_VERSION)
    return error_set(err, ERROR_UNAVAILABLE, "it has version %d of the interface, and Assay %d",
                     calls->version, ASSAY_PLUGIN_VERSION);
  return (calls->describe && calls->allocate && calls->release && calls->write && calls->read &&
          calls->compile && calls->unload && calls->launch) ||
         error_set(err, ERROR_UNAVAILABLE, "one of its functions is NULL");
}

static bool has_whole_style(const Plugin *plugin, Error *err) {
  const AssayStyle *style = plugin->calls->style;
  if (!style) return true;
  const char *missing = NULL;
  if (plugin->device.image_side && !(style->buffer && style->image && style->read_image))
    missing = "buffer, image and read_image";
  if (plugin->device.group_threads &&
      !(style->group_id && style->thread_id && style->shared && style->barrier))
    missing = "group_id, thread_id, shared and barrier";
  if (!(style->prelude && style->kernel && style->helper)) missing = "prelude, kernel and helper";
  return !missing || error_set(err, ERROR_UNAVAILABLE, "its style needs %s", missing);
}

typedef struct {
  Plugin plugin;
  Error err;
} Startup;

static void try_plugin(const void *path, void *result, Activity *activity) {
  Startup *startup = result;
  activity_enter(activity, PHASE_LOADING, "", "");
  if (load(&startup->plugin, path, &startup->err) && plugin_start(&startup->plugin, &startup->err))
    has_whole_style(&startup->plugin, &startup->err);
}

// A driver's threads do not survive a fork, so only children start the device.
static bool describe_in_child(const char *path, AssayDevice *device, Error *err) {
  Startup startup = {0};
  Outcome outcome;
  double timeout = port_start_seconds();
  isolated_call_run(&(IsolatedCall){try_plugin, path, &startup, sizeof startup, .timeout = timeout},
                    &outcome);
  *device = startup.plugin.device;
  *err = outcome.verdict == VERDICT_PASS ? startup.err : outcome.error;
  if (outcome.verdict != VERDICT_FAIL) return err->kind == ERROR_NONE;
  if (outcome.failure.code == CAUSE_NO_PROGRESS)
    return error_set(err, ERROR_UNAVAILABLE, "it did not start in %g seconds", timeout);
  if (outcome.failure.code == CAUSE_NO_ANSWER)
    return error_set(err, ERROR_UNAVAILABLE, "it ended the process as it started");
  return error_set(err, ERROR_UNAVAILABLE, "it crashed as it started: %s", outcome.failure.cause);
}

static Profile plugin_profile(const Subject *subject, MathMode math) {
  Profile profile = subject_plugin(subject)->profile;
  if (math == MATH_FAST) profile.freedoms |= profile_fast().freedoms;
  return profile;
}

static bool add_plugin(const char *name, const char *path, Error *err) {
  if (plugin_count == MOST_PLUGINS)
    return error_set(err, ERROR_UNAVAILABLE, "one command takes at most %d plugins", MOST_PLUGINS);
  Plugin *plugin = &plugins[plugin_count];
  *plugin = (Plugin){arena_printf(&names, "%s", name), .memory = plugin_memory,
                     .backend = plugin_kernels};
  // Without a slash, dlopen would search the system's folders and not this one.
  path = arena_printf(&names, "%s%s", strchr(path, '/') ? "" : "./", path);
  if (!describe_in_child(path, &plugin->device, err) || !load(plugin, path, err) ||
      !profile_of_port(plugin->device.profile, &plugin->profile, err))
    return false;
  plugin->memory.allocate = slots[plugin_count].allocate;
  plugin->backend.describe = slots[plugin_count].describe;
  plugin->backend.name = plugin->name;
  plugin->backend.memory = &plugin->memory;
  if (!plugin->calls->style) plugin->backend.render = NULL;
  plugin_count++;
  return true;
}

bool plugin_find(const char *name, const char *path, Subject *out, Error *err) {
  int slot = 0;
  while (slot < plugin_count && strcmp(plugins[slot].name, name) != 0) slot++;
  if (slot == plugin_count && !add_plugin(name, path, err)) {
    err->kind = ERROR_UNAVAILABLE;
    return error_prefix(err, "backend '%s' cannot run", name);
  }
  *out = subject_of_backend(plugins[slot].name, &plugins[slot].backend);
  out->profile = plugin_profile;
  out->is_port = true;
  return true;
}

Plugin *subject_plugin(const Subject *subject) {
  for (int slot = 0; slot < plugin_count; slot++)
    if (subject->context == &plugins[slot].backend) return &plugins[slot];
  return NULL;
}
