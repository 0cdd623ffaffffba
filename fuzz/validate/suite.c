#include "fuzz/validate/suite.h"

#include <string.h>

#include "engine/graph/text.h"
#include "engine/os/file.h"
#include "engine/os/self.h"
#include "oracle/reference/interface/accept.h"
#include "oracle/subjects/exec/port.h"
#include "oracle/subjects/plugin/plugin.h"
#include "oracle/tensors/tensor_file.h"
#include "regress/repro/graph_files.h"
#include "regress/repro/repro.h"

enum { RANDOM_CHOICES = 8 };

const char *const rung_names[RUNG_COUNT] = {RUNGS(SPELLING)};

typedef struct {
  const SuiteOptions *options;
  const Subject *subject;
  Arena *arena;
  Suite *suite;
  Rung rung;
} Builder;

// A case that stands for one op or one dtype is chosen by that alone, whatever else it needs, such
// as indices or a condition.
static bool is_wanted(const Builder *b, const Graph *graph, const char *op, const char *dtype) {
  const Profile *wanted = b->options->wanted;
  // A cast is between two dtypes, so with a single one asked for it may go to any other.
  int dtypes = 0;
  for (int own = 0; own < DTYPE_COUNT; own++) dtypes += wanted->dtypes[own];
  bool is_cast_case = op && (strcmp(op, "cast") == 0 || strcmp(op, "bitcast") == 0) && dtypes > 1;
  Profile any = profile_strict();
  SCOPED(Reference) *reference = reference_accept(graph, &any, &(Error){0});
  bool is = reference != NULL;
  LIST_EACH (const GraphNode, node, graph->main.nodes) {
    if (!is || b->rung == RUNG_RANDOM) break; // the generator has followed the flags
    DType own = reference_type(reference, node->result).dtype;
    is = (wanted->ops[node->op] || (op && strcmp(op, graph_op_info[node->op].name) != 0)) &&
         (wanted->dtypes[own] || (dtype && !is_cast_case));
  }
  for (int own = 0; dtype && own < DTYPE_COUNT; own++)
    is = is && (wanted->dtypes[own] || strcmp(dtype, dtype_info[own].name) != 0);
  return is;
}

// A graph that is not valid, such as the square root of an integer, is no case.
static Case *add_case(Builder *b, const char *name, const char *op, const char *dtype,
                      const char *text) {
  SCOPED(Graph) *graph = text ? graph_parse(text, strlen(text), NULL, &(Error){0}) : NULL;
  if (text && !(graph && is_wanted(b, graph, b->rung == RUNG_FUSED ? NULL : op, dtype)))
    return NULL;
  LIST_PUSH(b->arena, b->suite,
            (Case){arena_printf(b->arena, "%s/%s%s%s", rung_names[b->rung], name, dtype ? "." : "",
                                dtype ? dtype : ""),
                   b->rung, dtype ? op : NULL, dtype, text,
                   .settings = b->options->planner->pinned});
  return &b->suite->items[b->suite->count - 1];
}

static void add_memory_tests(Builder *b) {
  for (int test = 0; memory_test_name(b->subject, test); test++)
    add_case(b, memory_test_name(b->subject, test), NULL, NULL, NULL)->memory_test = test;
}

static void add_edge_case(Builder *b, EdgeCase edges) {
  const char *op = graph_op_info[edges.op].name, *name = op;
  if (edges.flag) name = arena_printf(b->arena, "%s-%s", name, edges.flag);
  if (graph_op_is(edges.op, IS_CONVERSION))
    name = arena_printf(b->arena, "%s-to-%s", name, dtype_info[edges.target].name);
  if (edges.may_trap) name = arena_printf(b->arena, "%s-by-zero", name);
  add_case(b, name, op, dtype_info[edges.dtype].name, edge_graph(&edges, b->arena));
}

static void add_edge_cases(Builder *b, GraphOp op, DType dtype) {
  if (graph_op_is(op, IS_ELEMENTWISE | IS_ACTIVATION) &&
      (!dtype_is_storage(dtype) || op == GRAPH_WHERE))
    add_edge_case(b, (EdgeCase){op, .dtype = dtype});
  // A trap would hide the other quotients, so it has a case of its own.
  if (graph_op_is(op, IS_INTEGER_DIVISION) && !dtype_is_storage(dtype) &&
      !b->options->planner->generate.profile.division_traps)
    add_edge_case(b, (EdgeCase){op, dtype, .may_trap = true});
  if (op == GRAPH_GELU && !dtype_is_storage(dtype))
    add_edge_case(b, (EdgeCase){op, dtype, .flag = "approximate"});
  for (DType to = 0; graph_op_is(op, IS_CONVERSION) && (int)to < DTYPE_COUNT; to++) {
    if (to == dtype) continue;
    add_edge_case(b, (EdgeCase){op, dtype, .target = to});
    if (op == GRAPH_CAST && dtype != DT_BOOL && to != DT_BOOL)
      add_edge_case(b, (EdgeCase){op, dtype, to, .flag = "saturate"});
  }
}

static void add_single_ops(Builder *b) {
  for (int op = 0; op < GRAPH_OP_COUNT; op++) {
    if (!b->options->wanted->ops[op]) continue;
    const char *name = graph_op_info[op].name;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
      if (b->rung == RUNG_OPS)
        add_edge_cases(b, op, dtype);
      else if (op_may_have_budget(op) && dtype_info[dtype].kind == KIND_FLOAT &&
               !dtype_is_storage(dtype))
        add_case(b, name, name, dtype_info[dtype].name, accuracy_graph(op, dtype, b->arena));
    }
  }
}

static void add_arithmetic_cases(Builder *b) {
  static const DType dtypes[] = {DT_F32, DT_F16, DT_BF16};
  // A plugin's speed is not known, and it may be a simulator.
  bool is_slow = subject_plugin(b->subject) ||
                 b->subject->seconds_an_operation > COMPILED_SECONDS_AN_OPERATION;
  for (int op = 0; op < GRAPH_OP_COUNT; op++)
    for (int i = 0; i < 2 * COUNT_OF(dtypes); i++) {
      const char *name = graph_op_info[op].name;
      const char *text = arithmetic_graph(op, dtypes[i / 2], i % 2, is_slow, b->arena);
      Case *added =
          text ? add_case(b, arena_printf(b->arena, "%s-%s", name, i % 2 ? "large" : "small"), name,
                          dtype_info[dtypes[i / 2]].name, text)
               : NULL;
      if (added) added->settings.probes = added->settings.given[SETTING_PROBES] = true;
    }
}

static const char *filled(Arena *arena, const char *form, const char *dtype, int length) {
  Text text = {.arena = arena};
  for (; *form; form++) {
    if (*form != '$')
      text_append(&text, *form == ';' ? "\n" : form, 1);
    else if (*++form == 'T')
      text_puts(&text, dtype);
    else
      text_printf(&text, "%d", length);
    form += *form == ';'; // and its space
  }
  text_puts(&text, "\n");
  return text.chars;
}

static const char *op_named_by(const char *name) {
  size_t length = strcspn(name, "-");
  for (int op = 0; op < GRAPH_OP_COUNT; op++)
    if (!strncmp(name, graph_op_info[op].name, length) && !graph_op_info[op].name[length])
      return graph_op_info[op].name;
  return NULL;
}

static void add_in_every_dtype(Builder *b, const char *name, const char *form) {
  static const int lengths[] = {1, 7, 33, 257};
  bool varies = strstr(form, "$N");
  for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
    for (int i = 0; i < (varies ? COUNT_OF(lengths) : 1); i++)
      add_case(b, varies ? arena_printf(b->arena, "%s-of-%d", name, lengths[i]) : name,
               op_named_by(name), dtype_info[dtype].name,
               filled(b->arena, form, dtype_info[dtype].name, lengths[i]));
}

static void add_with(Builder *b, const char *name, const char *text, const char *options,
                     const char *label) {
  Case *added = add_case(b, arena_printf(b->arena, "%s-%s", name, label), NULL, NULL, text);
  if (added) settings_adopt(&added->settings, options, b->arena, &(Error){0});
}

static void add_under_each_choice(Builder *b, const char *name, const char *text) {
  const PortInfo *port = subject_port(b->subject);
  add_with(b, name, text, "", "default");
  for (int i = 0; port && i < port->switches.count; i++)
    add_with(b, name, text,
             arena_printf(b->arena, "option disable-rule=%s", port->switches.items[i]),
             arena_printf(b->arena, "switch-%d", i));
  for (int i = 0; port && i < port->modes.count; i++)
    add_with(b, name, text, arena_printf(b->arena, "option disable-rule=%s", port->modes.items[i]),
             arena_printf(b->arena, "mode-%d", i));
  if (!subject_backend(b->subject)) return;
  add_with(b, name, text, "option opt=none", "none");
  add_with(b, name, text, "option images=on", "images");
  add_with(b, name, text, "option threads=3", "threads");
  for (int seed = 0; seed < RANDOM_CHOICES; seed++)
    add_with(b, name, text, arena_printf(b->arena, "option opt=random\noption opt-seed=%d", seed),
             arena_printf(b->arena, "random-%d", seed));
}

static void add_ladder(Builder *b, const char *ladder) {
  char *rest = arena_printf(b->arena, "%s", ladder);
  for (char *form; (form = strsep(&rest, "\n"));) {
    const char *rung = strsep(&form, " "), *name = strsep(&form, ":");
    if (!form || strcmp(rung, rung_names[b->rung]) != 0) continue;
    if (b->rung == RUNG_OPTIMISATIONS)
      add_under_each_choice(b, name, filled(b->arena, form + 1, "", 0));
    else
      add_in_every_dtype(b, name, form + 1);
  }
}

static bool add_stored_cases(Builder *b, Error *err) {
  const char *root = data_path("cases", b->arena, err);
  TextList files = {0};
  if (!root || !graph_files_gather(root, b->arena, &files, err)) return false;
  LIST_EACH (const char *, path, files) {
    SCOPED(Graph) *graph = graph_load(*path, err);
    if (!graph) return error_prefix(err, "%s", *path);
    const char *name = *path + strlen(root) + 1;
    Case *added = add_case(b, arena_printf(b->arena, "%.*s", (int)strcspn(name, "."), name), NULL,
                           NULL, graph_text_with(graph, NULL, b->arena));
    bool is_valid = !added || !subject_backend(b->subject) ||
                    settings_adopt_graph(&added->settings, graph, b->arena, err);
    if (!is_valid) return error_prefix(err, "%s", *path);
  }
  return true;
}

static void add_random_graphs(Builder *b) {
  for (int i = 0; i < b->options->runs; i++) {
    CampaignPlan plan = plan_of_graph(b->options->planner, b->options->seed, i);
    SCOPED(Graph) *graph = plan_generate(b->options->planner, &plan, NULL);
    Case *added = add_case(b, arena_printf(b->arena, "%d", i), NULL, NULL,
                           graph_text_with(graph, NULL, b->arena));
    if (!added) continue;
    added->settings = plan.settings;
    added->is_large = plan.is_large;
  }
}

bool suite_build(const SuiteOptions *options, Arena *arena, Suite *out, Error *err) {
  const char *path = data_path("ladder.txt", arena, err);
  SCOPED(FileContents) file = {0};
  if (!path || !file_read_whole(path, 1 << 20, &file, err)) return false;
  const char *ladder = arena_printf(arena, "%.*s", (int)file.length, file.bytes);
  Builder b = {options, &options->planner->subjects.items[0], arena, .suite = out};
  for (b.rung = 0; b.rung < RUNG_COUNT; b.rung++) {
    if (!(options->rungs >> b.rung & 1)) continue;
    if (b.rung == RUNG_LAYOUTS && !options->planner->generate.draws_layouts) continue;
    if (b.rung == RUNG_COPIES) add_memory_tests(&b);
    if (b.rung == RUNG_OPS || b.rung == RUNG_ACCURACY) add_single_ops(&b);
    if (b.rung == RUNG_ARITHMETIC) add_arithmetic_cases(&b);
    if (b.rung == RUNG_RANDOM) add_random_graphs(&b);
    if (b.rung == RUNG_CASES && !add_stored_cases(&b, err)) return false;
    add_ladder(&b, ladder);
  }
  return out->count > 0 || error_set(err, ERROR_INVALID, "the flags leave no case to run");
}
