#include "oracle/subjects/exec/port.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/os/self.h"
#include "engine/os/shell.h"
#include "oracle/onnx/common/onnx.h"
#include "oracle/reference/profile/condition.h"

// A compiler's caches grow without end, so its process is replaced now and then.
enum { MOST_EXCHANGES = 2000, USUAL_START_SECONDS = 60 };

typedef struct {
  const char *name, *command;
  PortInfo info;
  Channel channel;
  bool is_lent;
  PortRun *first_run; // in shared memory
} Port;

// Ports live as long as the process, like the libraries that it loads.
static struct {
  Arena arena;
  LIST(Port *) list;
  void (*watcher)(uint64_t feature);
} ports;

void port_watch_features(void (*watcher)(uint64_t feature)) { ports.watcher = watcher; }

static const char *text_at(const json_t *object, const char *key) {
  const char *text = json_string_value(json_object_get(object, key));
  return text ? text : "";
}

static bool read_description(const json_t *header, PortInfo *info, Error *err) {
  if (json_object_get(header, "error"))
    return error_set(err, ERROR_UNAVAILABLE, "%s", text_at(header, "error"));
  json_int_t protocol = json_integer_value(json_object_get(header, "protocol"));
  if (protocol != PORT_PROTOCOL)
    return error_set(err, ERROR_UNAVAILABLE, "it speaks version %lld of the protocol, and Assay %d",
                     protocol, PORT_PROTOCOL);
  if (info->title) return true;
  *info = (PortInfo){
      arena_printf(&ports.arena, "%s %s", text_at(header, "name"), text_at(header, "version")),
      profile_strict(), .has_fuel = json_is_true(json_object_get(header, "fuel")),
      .takes_onnx = strcmp(text_at(header, "takes"), "onnx") == 0};
  const json_t *switches = json_object_get(header, "switches");
  for (size_t i = 0; i < json_array_size(switches); i++) {
    const char *name = json_string_value(json_array_get(switches, i));
    if (!name || !*name || strpbrk(name, ", \n"))
      return error_set(err, ERROR_UNAVAILABLE, "the name of switch %zu is not one word", i);
    LIST_PUSH(&ports.arena, &info->switches, arena_printf(&ports.arena, "%s", name));
  }
  if (!profile_of_port(text_at(header, "profile"), &info->profile, err)) return false;
  info->assumes_no_nan = info->profile.unspecified[GRAPH_MAX][DT_F32] & CONDITION_NAN;
  info->takes_layouts = !(info->profile.missing_forms & OP_FORM_LAYOUTS);
  return true;
}

double port_start_seconds(void) {
  const char *given = getenv("ASSAY_PORT_START_SECONDS");
  double seconds = given ? strtod(given, NULL) : 0;
  return seconds > 0 && seconds < 1e6 ? seconds : USUAL_START_SECONDS;
}

static bool start(Port *port, Error *err) {
  SCOPED(Arena) arena = {0};
  Message reply = {0};
  channel_close(&port->channel);
  bool started =
      channel_open(&port->channel, port->command, err) &&
      channel_exchange(
          &port->channel,
          (Message){.header = json_pack("{ss si sb}", "request", "describe", "protocol",
                                        PORT_PROTOCOL, "wants_profile", !port->info.title)},
          port_start_seconds(), &arena, &reply, err) &&
      read_description(reply.header, &port->info, err);
  json_decref(reply.header);
  if (started) return true;
  channel_close(&port->channel);
  err->kind = ERROR_UNAVAILABLE;
  return error_prefix(err, "backend '%s' cannot run", port->name);
}

static bool make_ready(Port *port, Error *err) {
  pid_t opener = port->channel.port.opener;
  bool is_ours = opener == getpid(), is_borrowed = port->is_lent && opener == getppid();
  bool is_usable = channel_is_idle(&port->channel) &&
                   (is_borrowed || (is_ours && channel_exchanges(&port->channel) < MOST_EXCHANGES));
  return is_usable || start(port, err);
}

static Port *port_of(const Subject *subject) { return (Port *)subject->context; }

static Profile port_profile(const Subject *subject, MathMode math) {
  Profile profile = port_of(subject)->info.profile;
  if (math == MATH_FAST) profile.freedoms |= profile_fast().freedoms;
  return profile;
}

static bool add_options(json_t *header, const Port *port, const CompileOptions *options,
                        Arena *arena, Error *err) {
  json_t *switches = json_array();
  json_object_set_new(header, "switches", switches);
  if (port->info.has_fuel && options->fuel != UNLIMITED_FUEL)
    json_object_set_new(header, "fuel", json_integer(options->fuel));
  char *rest = options->disabled_rules ? arena_printf(arena, "%s", options->disabled_rules) : NULL;
  for (const char *name; (name = strsep(&rest, ", "));) {
    bool is_offered = !*name;
    const char *offered = "";
    LIST_EACH (const char *const, known, port->info.switches) {
      is_offered |= strcmp(name, *known) == 0;
      offered = arena_printf(arena, "%s %s", offered, *known);
    }
    if (!is_offered)
      return error_set(err, ERROR_INVALID, "%s has no switch '%s'; it has%s", port->name, name,
                       *offered ? offered : " none");
    if (*name) json_array_append_new(switches, json_string(name));
  }
  return true;
}

// Adds the graph to `header`, which it releases, and sorts out the replies that are refusals.
static bool ask(Port *port, json_t *header, const Graph *graph, Arena *arena, Message *reply,
                Error *err) {
  Message request = {header, {.arena = arena}};
  PlainGraph plain;
  *reply = (Message){0};
  bool is_ready = plain_graph_new(graph, &plain, err) &&
                  wire_add_graph(&request, &plain, port->info.takes_layouts, err) &&
                  (!port->info.takes_onnx ||
                   onnx_export(graph, port->info.assumes_no_nan, &request.payload, err)) &&
                  make_ready(port, err);
  plain_graph_free(&plain);
  if (!is_ready) json_decref(header);
  if (!is_ready || !channel_exchange(&port->channel, request, 0, arena, reply, err)) return false;
  if (json_object_get(reply->header, "unsupported"))
    return error_set(err, ERROR_UNSUPPORTED, "%s: %s", port->name,
                     text_at(reply->header, "unsupported"));
  return !json_object_get(reply->header, "error") ||
         error_set(err, ERROR_INVALID, "%s", text_at(reply->header, "error"));
}

static bool port_prepare(Prepared *prepared, const CompileOptions *options, Error *err) {
  SCOPED(Arena) arena = {0};
  prepared->state = json_pack("{ss}", "request", "run");
  return add_options(prepared->state, port_of(prepared->subject), options, &arena, err);
}

// Each run sends the graph as it is then.
static bool port_bind(Prepared *prepared, Arena *arena, Error *err) {
  (void)prepared, (void)arena, (void)err;
  return true;
}

static void note_run(const Port *port, const json_t *header) {
  if (port->is_lent && !port->first_run->is_set) {
    port->first_run->is_set = true;
    snprintf(port->first_run->last_rewrite, sizeof port->first_run->last_rewrite, "%s",
             text_at(header, "last_rewrite"));
  }
  const json_t *features = json_object_get(header, "features");
  for (size_t i = 0; ports.watcher && i < json_array_size(features); i++)
    ports.watcher(json_integer_value(json_array_get(features, i)));
}

static bool port_run(Prepared *prepared, RunOptions options, Arena *arena, RunResult *out,
                     Error *err) {
  (void)options;
  Port *port = port_of(prepared->subject);
  Message reply;
  *out = (RunResult){0};
  bool ran =
      ask(port, json_copy(prepared->state), prepared->graph, arena, &reply, err) &&
      wire_read_outputs(&reply, prepared->graph->main.outputs.count, arena, &out->outputs, err);
  note_run(port, reply.header);
  json_decref(reply.header);
  return ran;
}

static void port_release(Prepared *prepared) { json_decref(prepared->state); }

bool port_find(const char *name, const char *command, Subject *out, Error *err) {
  Port *port = NULL;
  LIST_EACH (Port *, found, ports.list)
    if (strcmp((*found)->name, name) == 0) port = *found;
  if (!port) {
    port = ARENA_NEW(&ports.arena, Port, 1);
    port->name = arena_printf(&ports.arena, "%s", name);
    port->command = arena_printf(&ports.arena, "%s", command);
    if (!start(port, err)) return false;
    port->first_run =
        mmap(NULL, sizeof(PortRun), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (port->first_run == MAP_FAILED) return error_set(err, ERROR_NO_MEMORY, "out of memory");
    LIST_PUSH(&ports.arena, &ports.list, port);
  }
  *out = (Subject){.name = port->name,
                   .context = port,
                   .batch = 1,
                   .is_port = true,
                   .seconds_an_operation = COMPILED_SECONDS_AN_OPERATION,
                   .profile = port_profile,
                   .prepare = port_prepare,
                   .bind = port_bind,
                   .run = port_run,
                   .release = port_release};
  return true;
}

static const char *port_python(Arena *arena) {
  const char *python = getenv("ASSAY_PYTHON");
  if (!python || !*python) python = data_path("venv/bin/python", arena, &(Error){0});
  return python ? python : "python3";
}

bool port_is_shipped(const char *name) {
  return strcmp(name, "tinygrad") == 0 || strcmp(name, "onnxruntime") == 0;
}

bool port_find_shipped(const char *name, Arena *arena, Subject *out, Error *err) {
  const char *file = data_path(arena_printf(arena, "ports/%s_port.py", name), arena, err);
  if (!file) return false;
  const char *command = arena_printf(arena, "exec %s -B %s", shell_quote(port_python(arena), arena),
                                     shell_quote(file, arena));
  if (port_find(name, command, out, err)) return true;
  Error cause = *err;
  return error_set(err, ERROR_UNAVAILABLE,
                   "%s\nSet ASSAY_PYTHON to a Python that has %s and NumPy, or run `make ports`.",
                   cause.message, name);
}

const PortInfo *subject_port(const Subject *subject) {
  return subject->prepare == port_prepare ? &port_of(subject)->info : NULL;
}

// If it cannot start, the child finds that out for itself.
void port_lend(const Subject *subject) {
  if (!subject_port(subject)) return;
  port_of(subject)->is_lent = make_ready(port_of(subject), &(Error){0});
  *port_of(subject)->first_run = (PortRun){0};
}

void port_take_back(const Subject *subject) {
  if (!subject_port(subject)) return;
  Port *port = port_of(subject);
  port->is_lent = false;
  if (!channel_is_idle(&port->channel)) channel_close(&port->channel);
}

void ports_stop(void) {
  LIST_EACH (Port *, port, ports.list) channel_close(&(*port)->channel);
}

PortRun port_first_run(const Subject *subject) { return *port_of(subject)->first_run; }

const char *port_script(const Subject *subject, const Graph *graph, const CompileOptions *options,
                        int output, int64_t index, double slack, Arena *arena, Error *err) {
  json_auto_t *header = json_pack("{ss s{si sI sf}}", "request", "script", "wrong", "output",
                                  output, "index", (json_int_t)index, "slack", slack);
  Message reply = {0};
  bool is_written = add_options(header, port_of(subject), options, arena, err) &&
                    ask(port_of(subject), json_incref(header), graph, arena, &reply, err);
  const char *script =
      is_written ? arena_printf(arena, "%s", text_at(reply.header, "script")) : NULL;
  json_decref(reply.header);
  return script;
}
