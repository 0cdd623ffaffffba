// A kernel that is wrong gets an error with its cause, and never an abort.
#include <string.h>

#include "engine/lower/trace/threefry.h"
#include "engine/uop/ops.h"
#include "tests/support/programs.h"
#include "tests/support/uops.h"

static AssayKernel *k;
static AssayUOp *x;

static void start(void) {
  k = assay_kernel_new();
  x = assay_kernel_input(k, "x", ASSAY_F32, "[8]");
}

// Even with the spec off, and whichever call was the one at fault.
static void finish(AssayStatus status, const char *cause) {
  assert_refused(!assay_kernel_compile(k, "interp", OPTIONS("spec=0")), status, cause);
  assay_kernel_free(k);
}

#define REFUSED(status, cause, ...) (start(), (void)(__VA_ARGS__), finish(status, cause))
#define MALFORMED(...) REFUSED(ASSAY_MALFORMED, __VA_ARGS__)
#define INVALID(...) REFUSED(ASSAY_INVALID, __VA_ARGS__)

static AssayUOp *range(AssayRangeKind kind) { return assay_uop_range(k, kind, INDEX(2)); }
static AssayUOp *vector(void) { return assay_uop_load(k, x, INDEX(0), 4, NULL); }
static AssayUOp *data_index(AssayDType through) {
  return assay_uop_cast(k, assay_uop_cast(k, LOAD(x, INDEX(0)), through), ASSAY_INDEX);
}

// A store, and the ends of this many blocks.
static int store_and_end(int blocks) {
  STORE(x, INDEX(0), F32(1));
  while (blocks--) assay_uop_end(k);
  return 0;
}

static void values_get_the_message_of_the_spec(void **state) {
  (void)state;
  MALFORMED("operands are values of one dtype", OP("add", F32(1), INDEX(1)));
  MALFORMED("operands are values of one dtype", OP("add", x, x));
  MALFORMED("the op takes this dtype", OP("sqrt", INDEX(4)));
  MALFORMED("one number of lanes", OP("add", vector(), F32(1)));
  MALFORMED("the condition is a bool", OP("where", F32(1), F32(1), F32(2)));
  MALFORMED("a constant fits its dtype", assay_uop_int(k, ASSAY_U8, 256));
  MALFORMED("a constant fits its dtype", assay_uop_float(k, ASSAY_I32, 0.5));
  MALFORMED("no float is cast to an index", assay_uop_cast(k, F32(1), ASSAY_INDEX));
  MALFORMED("a bitcast keeps the width", assay_uop_bitcast(k, F32(1), ASSAY_I64));
  MALFORMED("2 to 64 lanes", assay_uop_stack(k, (AssayUOp *[]){F32(1)}, 1));
  MALFORMED("a power of two", assay_uop_load(k, x, INDEX(0), 3, NULL));
  MALFORMED("scalars of one dtype", assay_uop_stack(k, (AssayUOp *[]){F32(1), INDEX(1)}, 2));
  MALFORMED("the lane exists", assay_uop_lane(k, vector(), 4));
  MALFORMED("the lane exists", assay_uop_lane(k, vector(), -1));
  MALFORMED("a var has constant bounds, in order", assay_kernel_var(k, "n", 3, 2, 2));
  MALFORMED("an index never wraps", OP("add", data_index(ASSAY_I64), INDEX(1)));
  MALFORMED("an index never wraps", data_index(ASSAY_U64));
}

static void statements_get_the_message_of_the_spec(void **state) {
  (void)state;
  MALFORMED("the first source is a buffer", LOAD(F32(1), INDEX(0)));
  MALFORMED("an index and a bool gate", LOAD(x, F32(0)));
  MALFORMED("an index and a bool gate", assay_uop_store(k, x, INDEX(0), F32(1), INDEX(1)));
  MALFORMED("the value has the buffer's dtype", STORE(x, INDEX(0), INDEX(1)));
  MALFORMED("own buffer has a constant size", assay_uop_registers(k, ASSAY_F32, 0));
  MALFORMED("depends on vars alone", assay_uop_range(k, ASSAY_SERIAL, data_index(ASSAY_I8)));
  MALFORMED("depends on vars alone", assay_uop_range(k, ASSAY_SERIAL, range(ASSAY_SERIAL)));
  MALFORMED("local or written-out range has a constant size",
            assay_uop_range(k, ASSAY_LOCAL, assay_kernel_var(k, "n", 1, 4, 2)));
  MALFORMED("a bool condition", assay_uop_if(k, F32(1)));
}

static void blocks_must_be_balanced_and_laid_out_for_backends(void **state) {
  (void)state;
  AssayUOp *kept;
  MALFORMED("every block is closed", range(ASSAY_SERIAL));
  MALFORMED("an end closes an open block", assay_uop_end(k));
  MALFORMED("still open", kept = OP("neg", range(ASSAY_SERIAL)), assay_uop_end(k), LOAD(x, kept));
  MALFORMED("a threaded range is the outermost", range(ASSAY_SERIAL), range(ASSAY_THREAD),
            store_and_end(2));
  MALFORMED("global ranges are the outermost", range(ASSAY_LOCAL), range(ASSAY_GLOBAL),
            store_and_end(2));
  MALFORMED("local ranges nest directly", range(ASSAY_LOCAL), range(ASSAY_SERIAL),
            range(ASSAY_LOCAL), store_and_end(3));
  MALFORMED("local ranges nest directly", range(ASSAY_LOCAL), store_and_end(0), range(ASSAY_LOCAL),
            store_and_end(2));
  MALFORMED("no barrier is under an if", assay_uop_if(k, OP("lt", range(ASSAY_LOCAL), INDEX(1))),
            assay_uop_barrier(k), store_and_end(2));
  MALFORMED("a register buffer is made inside", kept = assay_uop_registers(k, ASSAY_F32, 1),
            range(ASSAY_THREAD), STORE(kept, INDEX(0), F32(1)));
  MALFORMED("a shared buffer is made inside", kept = assay_uop_shared(k, ASSAY_F32, 1),
            range(ASSAY_GLOBAL), LOAD(kept, INDEX(0)));
}

static int open_blocks(int count, bool are_ranges) {
  for (int i = 0; i < count; i++) {
    if (are_ranges)
      range(ASSAY_SERIAL), assay_uop_end(k);
    else
      assay_uop_if(k, assay_uop_int(k, ASSAY_BOOL, 1));
  }
  return 0;
}

static void bad_arguments_and_limits_are_named(void **state) {
  (void)state;
  AssayKernel *other = assay_kernel_new();
  INVALID("another kernel", OP("neg", assay_uop_index(other, 1)));
  assert_refused(!assay_kernel_compile(other, "interp", NULL), ASSAY_INVALID,
                 "no input and no output");
  assay_kernel_free(other);
  INVALID("a source is NULL", OP("neg", NULL));
  INVALID("no arithmetic op named 'store'", OP("store", x));
  INVALID("add takes 2 sources, not 1", OP("add", F32(1)));
  INVALID("no dtype number 63", assay_uop_int(k, (AssayDType)63, 0));
  INVALID("no buffer holds indices", assay_uop_registers(k, ASSAY_INDEX, 1));
  INVALID("no kind of range number 4", range((AssayRangeKind)4));
  INVALID("the name 'x' is taken", assay_kernel_output(k, "x", ASSAY_F32, "[1]"));
  INVALID("not a number or a var", assay_kernel_output(k, "y", ASSAY_F32, "[x]"));
  INVALID("past the limit", assay_kernel_output(k, "y", ASSAY_F32, "[1000000, 1000000]"));
  INVALID("the host function is NULL", assay_uop_call(k, NULL, NULL, NULL, 0));
  INVALID("registers are past the limit", assay_uop_registers(k, ASSAY_F32, INT64_MAX));
  INVALID("limit of 64 ranges", open_blocks(65, true));
  INVALID("blocks nest past the limit of 64", open_blocks(65, false));
  REFUSED(ASSAY_UNSUPPORTED, "bytes of shared memory", assay_uop_shared(k, ASSAY_F64, INT64_MAX));
  REFUSED(ASSAY_UNSUPPORTED, "at most 1024 threads", range(ASSAY_LOCAL),
          assay_uop_range(k, ASSAY_LOCAL, INDEX(513)), store_and_end(2));
}

enum { MOST_MADE = 128 };

typedef struct {
  uint64_t seed, draws;
  AssayUOp *made[MOST_MADE];
  int count, open_blocks;
} Scribbler;

static int roll(Scribbler *s, int sides) {
  return (int)(threefry_draw(s->seed, s->draws++) % sides);
}

static void do_nothing(void *context, void *const *arguments) { (void)context, (void)arguments; }

// One call with any arguments. Returns whether it was accepted.
static bool scribble(Scribbler *s, uint64_t draws) {
  s->draws = draws;
  AssayUOp *a[3], *made = NULL;
  for (int i = 0; i < 3; i++) a[i] = s->made[roll(s, s->count)];
  AssayDType dtype = roll(s, 2) ? ASSAY_INDEX : roll(s, 2) ? ASSAY_F32 : (AssayDType)roll(s, 13);
  Op op = OP_NEG + roll(s, OP_MULACC - OP_NEG + 1);
  if (op_is(op, IS_LIBM_CALL)) op = OP_ADD; // backends may round these apart
  AssayUOp *gate = roll(s, 2) ? a[2] : NULL;
  switch (roll(s, 24)) {
  case 0: made = assay_uop_int(k, dtype, roll(s, 6) - 1); break;
  case 1: made = assay_uop_cast(k, a[0], dtype); break;
  case 2: made = assay_uop_bitcast(k, a[0], dtype); break;
  case 3: made = assay_uop_stack(k, a, 2); break;
  case 4: made = assay_uop_lane(k, a[0], roll(s, 2)); break;
  case 5: made = (roll(s, 2) ? assay_uop_registers : assay_uop_shared)(k, dtype, 4); break;
  case 6: s->open_blocks += !!(made = assay_uop_range(k, roll(s, 2) * roll(s, 4), a[0])); break;
  case 7: return assay_uop_if(k, a[0]) == ASSAY_OK && ++s->open_blocks;
  case 8: return assay_uop_end(k) == ASSAY_OK && s->open_blocks--;
  case 9:
    return (gate ? assay_uop_barrier(k) : assay_uop_call(k, do_nothing, NULL, a, 2)) == ASSAY_OK;
  case 10:
  case 11:
  case 12: made = assay_uop_load(k, s->made[roll(s, 2)], a[1], 1 + roll(s, 2), gate); break;
  case 13:
  case 14:
  case 15:
  case 16:
  case 17: return assay_uop_store(k, s->made[roll(s, 2)], a[1], a[0], gate) == ASSAY_OK;
  default: made = assay_uop(k, op_info[op].name, a, op_info[op].least_sources);
  }
  if (made) s->made[s->count++] = made;
  return made;
}

// Makes the calls that these draws stand for. Returns whether all were accepted.
static bool replay(Scribbler *s, const uint64_t *draws, int count) {
  assay_kernel_free(k);
  start();
  *s = (Scribbler){s->seed, .count = 4};
  s->made[0] = x;
  s->made[1] = assay_kernel_input(k, "w", ASSAY_F32, "[8]");
  s->made[2] = assay_kernel_var(k, "n", 0, 3, 2);
  s->made[3] = INDEX(1);
  for (int i = 0; i < count; i++)
    if (!scribble(s, draws[i])) return false;
  return true;
}

// The buffers after a run, or false when the kernel is refused or strays.
static bool run_scribble(const char *backend, const char *fuel, float after[16]) {
  AssayProgram *p = assay_kernel_compile(k, backend, OPTIONS("spec=4", fuel));
  for (int i = 0; i < 2; i++) assay_initialise(p, i ? "w" : "x", ASSAY_FAN_IN_UNIFORM, i);
  bool is_sound = p && assay_verify(p) == ASSAY_OK;
  if (p && !is_sound) assert_refused(true, ASSAY_STRAY_ACCESS, "");
  if (is_sound) assert_ok(assay_run(p));
  for (int i = 0; is_sound && i < 2; i++)
    assert_ok(assay_get(p, i ? "w" : "x", ASSAY_F32, after + 8 * i, 8));
  assay_program_free(p);
  return is_sound;
}

// What the builder accepts must mean the same with and without rewriting, and compiled.
static void any_sequence_of_calls_is_refused_or_runs_alike(void **state) {
  (void)state;
  enum { KERNELS = 150, CALLS = 30 };
  int compared = 0;
  k = NULL;
  for (Scribbler s = {0}; s.seed < KERNELS; s.seed++) {
    uint64_t draws[CALLS], next = 0;
    for (int count = 0; count < CALLS; count += replay(&s, draws, count + 1))
      draws[count] = next += 16;
    while (s.open_blocks--) assay_uop_end(k);
    float plain[16], rewritten[16];
    if (!run_scribble("interp", "fuel=0", plain)) continue;
    for (int backend = 0; backend < 2; backend++) {
      if (!run_scribble(host_backends[backend], "fuel=unlimited", rewritten)) {
        assert_int_equal(assay_error(), ASSAY_UNSUPPORTED);
        continue;
      }
      for (int i = 0; i < 16; i++)
        if (plain[i] != rewritten[i] && (plain[i] == plain[i] || rewritten[i] == rewritten[i]))
          fail_msg("seed %d, element %d: %a, then %a", (int)s.seed, i, plain[i], rewritten[i]);
      compared++;
    }
  }
  assay_kernel_free(k);
  assert_true(compared > KERNELS / 2);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(values_get_the_message_of_the_spec),
      cmocka_unit_test(statements_get_the_message_of_the_spec),
      cmocka_unit_test(blocks_must_be_balanced_and_laid_out_for_backends),
      cmocka_unit_test(bad_arguments_and_limits_are_named),
      cmocka_unit_test(any_sequence_of_calls_is_refused_or_runs_alike),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
