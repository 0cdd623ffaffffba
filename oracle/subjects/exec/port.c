#include "oracle/subjects/exec/port.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/os/self.h"
#include "oracle/onnx/common/onnx.h"
#include "oracle/subjects/exec/own_model.h"

// A compiler's caches grow without end, so its process is replaced now and then.
enum { MOST_EXCHANGES = 2000, USUAL_START_SECONDS = 180 };

typedef struct {
  const char *name, *command;
  PortInfo info;
  Channel channel;
  PortBatch batch;
  bool is_lent;
  PortRun *first_run; // in shared memory
} Port;

// Ports live as long as the process, like the libraries that it loads.
static struct {
  Arena arena;
  LIST(Port *) list;
  void (*watcher)(const char *feature);
} ports;

void port_watch_features(void (*watcher)(const char *feature)) { ports.watcher = watcher; }

static bool read_batch_size(const PortInfo *info, int *size, Error *err) {
  const char *given = environment_setting("ASSAY_PORT_BATCH");
  char *end = NULL;
  long most = given ? strtol(given, &end, 10) : MAX_PORT_BATCH;
  *size = info->batch ? (int)(most < info->batch ? most : info->batch) : 1;
  return (most >= 1 && !(end && *end)) ||
         error_set(err, ERROR_INVALID, "ASSAY_PORT_BATCH is '%s', not a number from 1 up", given);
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
      description_read(reply.header, &ports.arena, &port->info, err);
  json_decref(reply.header);
  if (started) return true;
  channel_close(&port->channel);
  err->kind = ERROR_UNAVAILABLE;
  return error_prefix(err, "backend '%s' cannot run", port->name);
}

static bool make_ready(Port *port, int64_t most_exchanges, Error *err) {
  pid_t opener = port->channel.port.opener;
  bool is_ours = opener == getpid(), is_borrowed = port->is_lent && opener == getppid();
  bool is_usable = channel_is_idle(&port->channel) &&
                   (is_borrowed || (is_ours && channel_exchanges(&port->channel) < most_exchanges));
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
  TextList all = rest ? description_switches(&port->info, arena) : (TextList){0};
  for (const char *name; (name = strsep(&rest, ", "));) {
    bool is_offered = !*name;
    const char *offered = "";
    LIST_EACH (const char *const, known, all) {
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

static bool runs_own_model(const Port *port, const Graph *graph) {
  return port->info.takes_onnx && port->info.takes_own_models && own_model_matches(graph);
}

bool port_runs_own_model(const Subject *subject, const Graph *graph) {
  return subject_port(subject) && runs_own_model(port_of(subject), graph);
}

static bool add_model(const Port *port, const Graph *graph, json_t *header, Text *model,
                      Error *err) {
  return (runs_own_model(port, graph) && own_model_add(graph, header, model)) ||
         onnx_export(graph, port->info.assumes_no_nan, model, err);
}

// `model` receives the last part of the payload, for a port that takes ONNX.
static bool add_graph(const Port *port, const Graph *graph, Message *request, Text *model,
                      Error *err) {
  PlainGraph plain;
  *model = (Text){.arena = request->payload.arena};
  bool is_added = plain_graph_new(graph, &plain, err) &&
                  wire_add_graph(request, &plain, port->info.takes_layouts, err) &&
                  (!port->info.takes_onnx || add_model(port, graph, request->header, model, err));
  plain_graph_free(&plain);
  if (is_added && model->length) text_append(&request->payload, model->chars, model->length);
  return is_added;
}

// Sorts out the replies that are refusals. The caller releases both headers.
static bool ask(Port *port, Message request, Message *reply, Error *err) {
  if (!make_ready(port, MOST_EXCHANGES, err)) return false;
  json_incref(request.header);
  if (!channel_exchange(&port->channel, request, 0, request.payload.arena, reply, err))
    return false;
  if (json_object_get(reply->header, "unsupported"))
    return error_set(err, ERROR_UNSUPPORTED, "%s: %s", port->name,
                     wire_text(reply->header, "unsupported"));
  return !json_object_get(reply->header, "error") ||
         error_set(err, ERROR_INVALID, "%s", wire_text(reply->header, "error"));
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
    PortRun *run = port->first_run;
    const json_t *rewrite = json_object_get(header, "rewrite");
    run->is_set = true;
    run->firings = json_integer_value(json_object_get(header, "firings"));
    run->line = (int)json_integer_value(json_object_get(rewrite, "line"));
#define KEEP(object, key) snprintf(run->key, sizeof run->key, "%s", wire_text(object, #key))
    KEEP(header, last_rewrite);
    KEEP(header, traceback);
    KEEP(rewrite, file);
    KEEP(rewrite, before);
    KEEP(rewrite, after);
#undef KEEP
  }
  const json_t *features = json_object_get(header, "features");
  for (size_t i = 0; ports.watcher && i < json_array_size(features); i++) {
    const json_t *feature = json_array_get(features, i);
    char number[24];
    snprintf(number, sizeof number, "%lld", json_integer_value(feature));
    ports.watcher(json_is_string(feature) ? json_string_value(feature) : number);
  }
}

static bool port_run(Prepared *prepared, RunOptions options, Arena *arena, RunResult *out,
                     Error *err) {
  (void)options;
  Port *port = port_of(prepared->subject);
  json_auto_t *header = json_copy(prepared->state);
  Message request = {header, {.arena = arena}}, reply = {0};
  Text model;
  *out = (RunResult){0};
  if (!add_graph(port, prepared->graph, &request, &model, err)) return false;
  uint64_t hash = port->info.batch ? batch_hash(header, &model) : 0;
  if (port->batch.is_collecting) {
    batch_collect(&port->batch, hash, &request);
    return error_set(err, ERROR_UNSUPPORTED, "the graph waits for its batch");
  }
  if (port->info.batch) batch_name_program(&port->batch, hash, header);
  bool ran =
      ask(port, request, &reply, err) &&
      wire_read_outputs(&reply, prepared->graph->main.outputs.count, arena, &out->outputs, err);
  note_run(port, reply.header);
  json_decref(reply.header);
  return ran;
}

static void port_release(Prepared *prepared) { json_decref(prepared->state); }

PortBatch *port_batch(const Subject *subject) {
  return subject_port(subject) && subject->batch > 1 ? &port_of(subject)->batch : NULL;
}

typedef struct {
  const Subject *subject;
  Activity *activity;
} BatchJob;

static bool send_batch(void *context, Message request) {
  const BatchJob *job = context;
  Port *port = port_of(job->subject);
  size_t count = json_array_size(json_object_get(request.header, "graphs"));
  activity_enter(job->activity, PHASE_LOADING, port->name, "");
  activity_allow(job->activity, (double)count * port->info.compile_seconds, 0);
  Message reply = {0};
  bool is_compiled = ask(port, request, &reply, &(Error){0});
  json_decref(request.header);
  json_decref(reply.header);
  return is_compiled;
}

static void port_compile_batch(const Subject *subject, Activity *activity) {
  Port *port = port_of(subject);
  // A process that is nearly due to be replaced would take the batch with it.
  make_ready(port, MOST_EXCHANGES * 3 / 4, &(Error){0});
  batch_compile(&port->batch, send_batch, &(BatchJob){subject, activity});
}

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
  int batch;
  if (!read_batch_size(&port->info, &batch, err)) return false;
  *out = (Subject){.name = port->name,
                   .context = port,
                   .batch = batch,
                   .is_port = true,
                   .seconds_an_operation = COMPILED_SECONDS_AN_OPERATION,
                   .profile = port_profile,
                   .prepare = port_prepare,
                   .bind = port_bind,
                   .run = port_run,
                   .release = port_release,
                   .compile_batch = port_compile_batch};
  return true;
}

// It names no function of this file, which would link the code that forks into the shared library.
const PortInfo *subject_port(const Subject *subject) {
  return subject->compile_batch ? &port_of(subject)->info : NULL;
}

// If it cannot start, the child finds that out for itself.
void port_lend(const Subject *subject) {
  if (!subject_port(subject)) return;
  port_of(subject)->is_lent = make_ready(port_of(subject), MOST_EXCHANGES, &(Error){0});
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

bool port_script(const Subject *subject, const Graph *graph, const CompileOptions *options,
                 const WrongElement *wrong, double seconds, Arena *arena, PortScript *out,
                 Error *err) {
  json_auto_t *header =
      json_pack("{ss s{si sI sf} ss* sb sf}", "request", "script", "wrong", "output", wrong->output,
                "index", (json_int_t)wrong->index, "slack", wrong->slack, "right", wrong->right,
                "is_error", wrong->is_error, "seconds", seconds);
  Port *port = port_of(subject);
  Message request = {header, {.arena = arena}}, reply = {0};
  bool is_written = add_options(header, port, options, arena, err) &&
                    add_graph(port, graph, &request, &(Text){0}, err) &&
                    ask(port, request, &reply, err);
  const json_t *fails = json_object_get(reply.header, "fails");
  *out =
      (PortScript){arena_printf(arena, "%s", wire_text(reply.header, "script")),
                   arena_printf(arena, "%s", wire_text(reply.header, "language")),
                   fails ? arena_printf(arena, "%s", wire_text(reply.header, "output")) : NULL,
                   json_is_true(fails), json_is_true(json_object_get(reply.header, "timed_out"))};
  json_decref(reply.header);
  return is_written;
}
