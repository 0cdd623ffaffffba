// What went wrong with a graph, as plain data that can leave a child process. Code decides by the
// check, the phase and the cause code. The texts are for people, and for naming a finding.
#pragma once

#include "engine/base/error.h"

enum { SUBJECT_NAME_BYTES = 512 };

#define CHECK_KINDS(X)      /* name, spelling */                                    \
  X(SPEC, "spec")           /* a compiler stage is malformed */                     \
  X(VALIDITY, "validity")   /* one side accepts the graph and the other does not */ \
  X(SHAPE, "shape")         /* they disagree on a shape or a dtype */               \
  X(ESTIMATE, "estimate")   /* a counted cost is outside its estimate */            \
  X(MEMORY, "memory")       /* a stray access, or an input that changed */          \
  X(VALUE, "value")         /* an element is outside its enclosure */               \
  X(EXPECT, "expect")       /* the oracle does not admit an `expect` line */        \
  X(RESTART, "restart")     /* a kernel is wrong for the values that it loaded */   \
  X(REBINDING, "rebinding") /* an element is wrong at another binding */            \
  X(VARIANT, "variant")     /* an element is wrong in an equivalent graph */        \
  X(PROBE, "probe")         /* an element is wrong on inputs that Assay chose */    \
  X(CRASH, "crash")                                                                 \
  X(HANG, "hang")

typedef enum {
#define X(name, spelling) CHECK_##name,
  CHECK_KINDS(X)
#undef X
} CheckKind;

#define PHASES(X) /* name, what is running */ \
  X(GENERATING, "the generator")              \
  X(REFERENCE, "the reference")               \
  X(COMPILING, "the compiler")                \
  X(LOADING, "the backend's compiler")        \
  X(INTERPRETING, "the interpreter")          \
  X(RUNNING, "a kernel")

typedef enum {
#define X(name, place) PHASE_##name,
  PHASES(X)
#undef X
} Phase;

// A cause with no text of its own is described by a message, such as that of somebody's compiler.
#define CAUSES(X)         /* name, spelling, text */                                       \
  X(ERROR, "error", NULL) /* that the subject or the reference returned */                 \
  X(WRONG_BOOL, "wrong-bool", "wrong bool")                                                \
  X(WRONG_INTEGER, "wrong-integer", "wrong integer")                                       \
  X(WRONG_FLOAT, "wrong-float", "wrong float")                                             \
  X(WRONG_ZERO_SIGN, "wrong-zero-sign", "wrong sign of zero")                              \
  X(UNEXPECTED_NAN, "unexpected-nan", "unexpected NaN")                                    \
  X(MISSING_NAN, "missing-nan", "missing NaN")                                             \
  X(UNEXPECTED_INFINITY, "unexpected-infinity", "unexpected infinity")                     \
  X(MISSING_INFINITY, "missing-infinity", "missing infinity")                              \
  X(NOT_ROUNDED, "not-rounded", NULL)                                                      \
  X(WRONG_SHAPE, "wrong-shape", "wrong shape")                                             \
  X(WRONG_DTYPE, "wrong-dtype", "wrong dtype")                                             \
  X(INPUT_CHANGED, "input-changed", "an input changed")                                    \
  X(UNSPECIFIED, "unspecified", "unspecified element")                                     \
  X(OUTSIDE_TOLERANCE, "outside-tolerance", "a stored output is outside ONNX's tolerance") \
  X(WRONG_ESTIMATE, "wrong-estimate", NULL)                                                \
  X(TARGET_CHECK, "target-check", NULL) /* a fuzz target's own */                          \
  X(BROKEN_INVARIANT, "broken-invariant", NULL)                                            \
  X(SANITIZER, "sanitizer", NULL)                                                          \
  X(DIED, "died", NULL) /* by a signal, or with an exit status */                          \
  X(NO_ANSWER, "no-answer", "exit without an answer")                                      \
  X(TOO_MUCH_MEMORY, "too-much-memory", NULL)                                              \
  X(NO_PROGRESS, "no-progress", NULL)

typedef enum {
#define X(name, ...) CAUSE_##name,
  CAUSES(X)
#undef X
      CAUSE_COUNT
} CauseCode;

typedef struct {
  CheckKind check;
  CauseCode code;
  Phase phase; // of a process that crashed or hung
  char backend[SUBJECT_NAME_BYTES];
  char cause[160];      // the same for every element and size at which the fault shows
  char first_wrong[64]; // the name of the earliest value that is known to be wrong, or empty
  char site[32];        // that value's op and kind of dtype
  char probe[24];       // the probe that showed it, or empty
  char detail[2048];    // lines for a person, each with its newline
  char opt_list[1024];  // the optimisations that were drawn, when giving them repeats the failure
} Failure;

// "check:backend:cause". It stays the same while a failing graph is reduced.
typedef struct {
  char text[SUBJECT_NAME_BYTES + 192];
} FailureSignature;

const char *check_kind_name(CheckKind check);
const char *cause_code_name(CauseCode code);
const char *phase_place(Phase phase);
// In these phases Assay's own oracle is at work, so the subject is not to blame.
static inline bool phase_is_oracles(Phase phase) {
  return phase == PHASE_GENERATING || phase == PHASE_REFERENCE;
}

// `message` is NULL for a code with a text of its own. Otherwise the cause is its first line,
// without what changes from graph to graph: numbers, lists, quoted names and operands.
void failure_start(Failure *failure, CheckKind check, const char *backend, CauseCode code,
                   const char *message);
void failure_explain(Failure *failure, const char *format, ...) PRINTF_LIKE(2); // adds a line
FailureSignature failure_signature(const Failure *failure);
