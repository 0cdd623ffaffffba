// The ggml port: answers the requests of docs/writing-a-port.md. Its argument is the folder of the
// ports.
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "oracle/ports/ggml/builder.h"
#include "oracle/ports/ggml/trial.h"

// An odd number, so that rows divide among the threads unevenly.
enum { PROTOCOL = 1, THREADS = 3 };

static const char *const switch_names[] = {
#define X(name, spelling) spelling,
    SWITCHES(X)
#undef X
};

typedef struct {
  const char *folder, *device;
  Session session;
  bool is_open;
} Port;

static json_t *error_reply(json_t *text) { return json_pack("{so}", "error", text); }

// Appends a file from the folder of the ports.
static bool copy_file(const Port *port, const char *name, FILE *out) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%s", port->folder, name);
  FILE *file = fopen(path, "r");
  if (!file) return false;
  for (int c; (c = getc(file)) != EOF;) putc(c, out);
  fclose(file);
  return true;
}

static json_t *missing_device(const Port *port) {
  char names[512] = "";
  for (size_t i = 0; i < ggml_backend_dev_count(); i++)
    snprintf(names + strlen(names), sizeof names - strlen(names), " %s",
             ggml_backend_dev_name(ggml_backend_dev_get(i)));
  return error_reply(json_sprintf("ASSAY_GGML_DEVICE is '%s', but this ggml's devices are:%s",
                                  port->device, names));
}

static json_t *describe(const Port *port) {
  ggml_backend_dev_t device = ggml_backend_get_device(port->session.device);
  char *profile;
  size_t size;
  FILE *text = open_memstream(&profile, &size);
  bool is_read = copy_file(port, "ggml.profile", text);
  if (is_read && strcmp(ggml_backend_reg_name(ggml_backend_dev_backend_reg(device)), "Vulkan") == 0)
    is_read = copy_file(port, "ggml-vulkan.profile", text);
  fclose(text);
  json_t *switches = json_array();
  for (int i = 0; i < SWITCH_COUNT; i++)
    json_array_append_new(switches, json_string(switch_names[i]));
  json_t *reply =
      json_pack("{si ss ss ss ss ss so}", "protocol", PROTOCOL, "name", "ggml", "version",
                ggml_version(), "commit", ggml_commit(), "device", ggml_backend_dev_name(device),
                "profile", profile, "switches", switches);
  free(profile);
  if (!is_read)
    json_object_set_new(reply, "error", json_sprintf("%s has no profile of ggml", port->folder));
  return reply;
}

// Builds and places the whole graph. False, with a reason, when it is unsupported.
static bool build(Builder *b, const Graph *graph) {
  if (setjmp(b->declined)) return false;
  bool has_elements = false;
  for (int i = 0; i < graph->output_count; i++) has_elements |= graph->outputs[i]->elements > 0;
  for (int i = 0; i < graph->output_count; i++) {
    Value *output = graph->outputs[i];
    if (!output->elements && has_elements) continue;
    output->tensor = dense(b, tensor_of(b, output));
    write_line(b, "session_output(&s, %s);", output->tensor->name);
    session_output(b->session, output->tensor);
  }
  if (!b->uses[USES_FUSION]) {
    write_line(b, "session_prevent_fusion(&s);");
    session_prevent_fusion(b->session);
  }
  const Tensor *refused = session_place(b->session);
  if (refused)
    decline(b, "%s refuses %s of %s", ggml_backend_name(b->session->device), ggml_op_desc(refused),
            ggml_type_name(refused->src[0] ? refused->src[0]->type : refused->type));
  return true;
}

// A feature is a kernel: an op, its first operand's type, and how that operand is stored.
static json_t *features_of(const Session *session) {
  json_t *features = json_array();
  for (int i = 0; i < ggml_graph_n_nodes(session->graph); i++) {
    const Tensor *node = ggml_graph_node(session->graph, i), *x = node->src[0];
    if (!x || node->view_src) continue;
    const char *storage = x->extra ? " repacked" : ggml_is_contiguous(x) ? "" : " strided";
    json_array_append_new(
        features, json_sprintf("%s %s%s", ggml_op_desc(node), ggml_type_name(x->type), storage));
  }
  return features;
}

static json_t *run(Builder *b, const Graph *graph, FILE *payload) {
  if (!build(b, graph)) return NULL;
  enum ggml_status status = session_compute(b->session);
  if (status != GGML_STATUS_SUCCESS) return error_reply(json_string(ggml_status_to_string(status)));
  json_t *outputs = json_array();
  for (int i = 0; i < graph->output_count; i++) {
    const Value *v = graph->outputs[i];
    json_t *shape = json_array();
    for (int axis = 0; axis < v->rank; axis++)
      json_array_append_new(shape, json_integer(v->shape[axis]));
    json_array_append_new(outputs,
                          json_pack("{ss so}", "dtype", dtype_names[v->dtype], "shape", shape));
    if (!v->elements) continue;
    size_t size = ggml_nbytes(v->tensor);
    void *bytes = allocate(b->memory, 1, size);
    ggml_backend_tensor_get(v->tensor, bytes, 0, size);
    fwrite(bytes, 1, size, payload);
  }
  return json_pack("{so so}", "outputs", outputs, "features", features_of(b->session));
}

static void write_comparison(Builder *b, const Graph *graph, const json_t *request) {
  const json_t *wrong = json_object_get(request, "wrong");
  const char *right = json_string_value(json_object_get(request, "right"));
  if (!right) return write_line(b, "return 0; // The fault was an error, a crash or a hang.");
  const char *t =
      graph->outputs[json_integer_value(json_object_get(wrong, "output"))]->tensor->name;
  int64_t index = json_integer_value(json_object_get(wrong, "index"));
  write_line(b, "void *result = malloc(ggml_nbytes(%s));", t);
  write_line(b, "ggml_backend_tensor_get(%s, result, 0, ggml_nbytes(%s));", t, t);
  write_line(b, "double got = number_at(%s->type, result, %" PRId64 ");", t, index);
  write_line(b, "double right = strtod(\"%s\", NULL), slack = %.17g;", right,
             json_number_value(json_object_get(wrong, "slack")));
  write_line(b, "printf(\"element %" PRId64 " is %%.9g, and should be %%.9g\\n\", got, right);",
             index);
  write_line(b, "if (isnan(right)) return !isnan(got);");
  write_line(b, "if (got == right) return slack == 0 && !signbit(got) != !signbit(right);");
  write_line(b, "return !(fabs(got - right) <= slack);");
}

static json_t *script(const Port *port, Builder *b, const Graph *graph, const json_t *request) {
  char *text;
  size_t size;
  b->source = open_memstream(&text, &size);
  fprintf(
      b->source,
      "// ggml %s. This exits with 1 if the result is wrong. To build it:\n"
      "//   cc bug.c -I$GGML/include -L$GGML/lib -Wl,-rpath,$GGML/lib -lggml -lggml-base -lm\n\n",
      ggml_version());
  bool is_read = copy_file(port, "ggml/session.h", b->source);
  fputs("\nint main(void) {\n", b->source);
  write_line(b, "static Session s;");
  write_line(b, "GGML_ASSERT(session_open(&s, \"%s\"));", port->device);
  write_line(b, "session_begin(&s, %d);", b->uses[USES_THREADS] ? THREADS : 1);
  bool is_built = build(b, graph);
  write_line(b, "GGML_ASSERT(session_place(&s) == NULL);");
  write_line(b, "GGML_ASSERT(session_compute(&s) == GGML_STATUS_SUCCESS);");
  if (is_built) write_comparison(b, graph, request);
  fputs("}\n", b->source);
  fclose(b->source);
  json_t *reply = !is_read   ? error_reply(json_sprintf("%s has no ggml/session.h", port->folder))
                  : is_built ? script_try(text, request)
                             : NULL;
  free(text);
  return reply;
}

static json_t *answer(Port *port, const json_t *request, const char *bytes, struct obstack *memory,
                      FILE *payload) {
  if (!port->is_open) return missing_device(port);
  const char *kind = json_string_value(json_object_get(request, "request"));
  if (strcmp(kind, "describe") == 0) return describe(port);
  Graph graph;
  if (!graph_read(request, bytes, memory, &graph))
    return json_pack("{ss}", "unsupported", "a dtype or an op that its profile does not have");
  Builder b = {.session = &port->session, .memory = memory};
  const json_t *off = json_object_get(request, "switches");
  for (int i = 0; i < SWITCH_COUNT; i++) {
    b.uses[i] = true;
    for (size_t j = 0; j < json_array_size(off); j++)
      b.uses[i] &= strcmp(json_string_value(json_array_get(off, j)), switch_names[i]) != 0;
  }
  session_begin(b.session, b.uses[USES_THREADS] ? THREADS : 1);
  json_t *reply =
      strcmp(kind, "script") == 0 ? script(port, &b, &graph, request) : run(&b, &graph, payload);
  session_end(b.session);
  return reply ? reply : json_pack("{ss}", "unsupported", b.reason);
}

// False when the request is cut short.
static bool serve(Port *port, const json_t *request, FILE *replies) {
  struct obstack memory;
  obstack_init(&memory);
  size_t size = json_integer_value(json_object_get(request, "bytes"));
  char *inputs = allocate(&memory, 1, size), *bytes;
  bool is_whole = fread(inputs, 1, size, stdin) == size;
  if (is_whole) {
    FILE *payload = open_memstream(&bytes, &size);
    json_t *reply = answer(port, request, inputs, &memory, payload);
    fclose(payload);
    json_object_set_new(reply, "bytes", json_integer((json_int_t)size));
    json_dumpf(reply, replies, JSON_COMPACT);
    putc('\n', replies);
    fwrite(bytes, 1, size, replies);
    fflush(replies);
    json_decref(reply);
    free(bytes);
  }
  obstack_free(&memory, NULL);
  return is_whole;
}

int main(int argc, char **argv) {
  if (argc != 2) return fprintf(stderr, "usage: %s FOLDER-OF-THE-PORTS\n", argv[0]), 2;
  // What ggml prints goes to standard error, where it cannot spoil a reply.
  FILE *replies = fdopen(dup(STDOUT_FILENO), "w");
  dup2(STDERR_FILENO, STDOUT_FILENO);
  // On an assertion ggml would start a debugger.
  setenv("GGML_NO_BACKTRACE", "1", false);
  static Port port;
  const char *device = getenv("ASSAY_GGML_DEVICE");
  port.folder = argv[1];
  port.device = device && *device ? device : "CPU";
  port.is_open = session_open(&port.session, port.device);
  char *line = NULL;
  for (size_t capacity = 0; getline(&line, &capacity, stdin) > 0;) {
    json_auto_t *request = json_loads(line, 0, NULL);
    if (!json_is_string(json_object_get(request, "request")) || !serve(&port, request, replies))
      return fputs("the ggml port got something that is no request\n", stderr), 2;
  }
  free(line);
  return 0;
}
