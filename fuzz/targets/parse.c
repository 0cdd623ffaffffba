// Any bytes, given to every reader. A reader that refuses must say why. What it accepts must
// survive being written and read again, where there is a writer. An input that no reader accepts
// counts as invalid.
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/backends/cuda/ptx/module.h"
#include "engine/codegen/optimise/action.h"
#include "engine/graph/npy.h"
#include "engine/graph/text.h"
#include "engine/rules/pattern.h"
#include "engine/uop/print.h"
#include "fuzz/guided/support/target.h"
#include "oracle/onnx/common/onnx.h"
#include "oracle/proof/dtype_set.h"
#include "oracle/tensors/tensor_file.h"

enum { KERNELS = 8 };

// Returns true, since it is only of what a reader has accepted that anything is required.
static bool require(Attempt *attempt, bool holds, const char *property) {
  if (!holds)
    failure_explain(attempt_fail(attempt, CHECK_VALIDITY, property), "it must hold that %s",
                    property);
  return true;
}

// The path of a file in memory that now holds these bytes.
static const char *scratch_file(Arena *arena, const char *bytes, size_t size) {
  static int file = -1;
  if (file < 0) file = memfd_create("assay-input", MFD_CLOEXEC);
  bool written =
      file >= 0 && ftruncate(file, 0) == 0 && pwrite(file, bytes, size, 0) == (ssize_t)size;
  CHECK(written, "cannot write a file in memory: %s", strerror(errno));
  return arena_printf(arena, "/proc/self/fd/%d", file);
}

static const char *with_crlf(Arena *arena, const char *text) {
  Text out = {.arena = arena};
  text_puts(&out, "");
  for (const char *c = text; *c; c++) {
    if (*c == '\n' && (c == text || c[-1] != '\r')) text_puts(&out, "\r");
    text_append(&out, c, 1);
  }
  return out.chars;
}

// NULL when the text is refused.
static const char *reprint_graph(Arena *arena, const char *text, size_t size, Error *err) {
  SCOPED(Graph) *graph = graph_parse(text, size, NULL, err);
  char *printed = graph ? graph_to_text(graph) : NULL;
  const char *copy = printed ? arena_printf(arena, "%s", printed) : NULL;
  free(printed);
  return copy;
}

static bool graph_prints_as(Arena *arena, const char *text, const char *expected) {
  const char *printed = reprint_graph(arena, text, strlen(text), &(Error){0});
  return printed && strcmp(printed, expected) == 0;
}

static bool read_graph(Attempt *attempt, Error *err) {
  Arena *arena = &attempt->arena;
  const char *printed = reprint_graph(arena, attempt->text, attempt->size, err);
  return printed &&
         require(attempt, graph_prints_as(arena, with_crlf(arena, printed), printed),
                 "CRLF changes no graph") &&
         require(attempt, graph_prints_as(arena, printed, printed),
                 "a printed graph reads back as itself");
}

static bool require_round_trip(Attempt *attempt, Tensor first, Error *err) {
  Arena *arena = &attempt->arena;
  Tensor second;
  Text written = npy_encode(&first, arena);
  bool same = npy_parse(written.chars, written.length, arena, &second, err) &&
              npy_take_as(&second, first.type.dtype, arena, err) &&
              tensor_type_equal(&first.type, &second.type) &&
              memcmp(first.data, second.data, tensor_type_bytes(&first.type)) == 0;
  return require(attempt, same, "a tensor that is written as .npy reads back as itself");
}

static bool read_npy(Attempt *attempt, Error *err) {
  Tensor tensor;
  return npy_parse(attempt->text, attempt->size, &attempt->arena, &tensor, err) &&
         require_round_trip(attempt, tensor, err);
}

// The seeds of both kinds of archive hold a tensor called "x".
static bool read_npz(Attempt *attempt, Error *err) {
  Tensor tensor;
  return npz_parse(attempt->text, attempt->size, "x", &attempt->arena, &tensor, err) &&
         require_round_trip(attempt, tensor, err);
}

static bool read_safetensors(Attempt *attempt, Error *err) {
  Tensor tensor;
  return safetensors_parse(attempt->text, attempt->size, "x", &attempt->arena, &tensor, err) &&
         require_round_trip(attempt, tensor, err);
}

static bool read_profile(Attempt *attempt, Error *err) {
  Arena *arena = &attempt->arena;
  Profile profile;
  if (!profile_load(scratch_file(arena, attempt->text, attempt->size), &profile, err)) return false;
  for (int op = 0; op < GRAPH_OP_COUNT; op++) {
    Budget budget = profile.budgets[op];
    require(attempt,
            isfinite(budget.ulp) && isfinite(budget.absolute) && budget.ulp >= 0 &&
                budget.absolute >= 0,
            "a budget is finite and not negative");
  }
  return true;
}

static const char *reprint_actions(Arena *arena, const char *text, Error *err) {
  ActionList lists[KERNELS] = {0};
  return actions_parse(text, arena, lists, KERNELS, err) ? actions_text(arena, lists, KERNELS)
                                                         : NULL;
}

static bool read_actions(Attempt *attempt, Error *err) {
  const char *printed = reprint_actions(&attempt->arena, attempt->text, err);
  if (!printed) return false;
  const char *again = reprint_actions(&attempt->arena, printed, err);
  return require(attempt, again && strcmp(printed, again) == 0,
                 "a printed list of optimisations reads back as itself");
}

static bool read_listing(Attempt *attempt, Error *err) {
  Pool pool = {0};
  pool_init(&pool);
  const UOp *root = uop_parse_listing(&pool, attempt->text, err);
  if (root) {
    Text listing = {.arena = &attempt->arena};
    uop_print_listing(&pool, root, &listing);
    require(attempt, uop_parse_listing(&pool, listing.chars, err) == root,
            "a printed listing reads back as itself");
  }
  pool_free(&pool);
  return root;
}

static bool read_ptx(Attempt *attempt, Error *err) {
  const PtxModule *module = ptx_parse(attempt->text, &attempt->arena, err);
  if (!module) return false;
  LIST_EACH (PtxFunction *const, function, module->functions)
    if ((*function)->is_kernel && (*function)->has_body)
      require(attempt, ptx_find_kernel(module, (*function)->name),
              "each kernel of a PTX module can be found");
  for (int space = 0; space < SPACE_COUNT; space++)
    LIST_EACH (const PtxVariable, variable, module->variables[space])
      require(attempt, offset_at(space, variable->bytes) == variable->bytes,
              "a PTX variable fits its window");
  return true;
}

static bool read_rule(Attempt *attempt, Error *err) {
  Rule rule = {.name = "input", .text = attempt->text};
  ParsedRule parsed;
  return rule_parse(&attempt->arena, &rule, &ring_table, &parsed, err) &&
         require(attempt,
                 !((pattern_letters(parsed.replacement) | pattern_letters(parsed.guard)) &
                   ~pattern_letters(parsed.pattern)),
                 "the pattern of a rule binds all its letters");
}

static bool read_dtype_set(Attempt *attempt, Error *err) {
  DTypeSet set = 0;
  return dtype_set_parse(&attempt->arena, attempt->text, &set, err) &&
         require(attempt, !(set & ~VALUES), "a set of dtypes holds those of values");
}

// Other lines are passed over, so a text with no option in it is not counted as read.
static bool read_options(Attempt *attempt, Error *err) {
  Arena *arena = &attempt->arena;
  Settings first = settings_default(), second = first;
  if (!settings_adopt(&first, attempt->text, arena, err)) return false;
  const char *lines = settings_lines(&first, arena);
  if (!*lines) return error_set(err, ERROR_INVALID, "no reader accepts the input");
  return require(attempt,
                 settings_adopt(&second, lines, arena, err) &&
                     strcmp(lines, settings_lines(&second, arena)) == 0,
                 "stored options read back as themselves");
}

static bool read_onnx(Attempt *attempt, Error *err) {
  SCOPED(Graph) *graph = onnx_import(attempt->text, attempt->size, NULL, &(OnnxOptions){0}, err);
  if (!graph) return false;
  char *printed = graph_to_text(graph);
  require(attempt, printed && graph_prints_as(&attempt->arena, printed, printed),
          "an imported graph reads back as itself");
  free(printed);
  return true;
}

static void check(Attempt *attempt) {
  static bool (*const readers[])(Attempt *, Error *) = {
      read_graph, read_npy,       read_profile, read_actions, read_listing, read_ptx,
      read_rule,  read_dtype_set, read_options, read_onnx,    read_npz,     read_safetensors};
  bool accepted = false;
  Error *err = &attempt->outcome.error;
  for (int i = 0; i < COUNT_OF(readers); i++) {
    *err = (Error){0};
    if (readers[i](attempt, err))
      accepted = true;
    else
      require(attempt, err->kind != ERROR_NONE && err->message[0], "a refusal says why");
  }
  if (!accepted && attempt->outcome.verdict == VERDICT_PASS)
    attempt->outcome.verdict = VERDICT_INVALID;
}

const FuzzTarget fuzz_target = {"parse", .check = check};
