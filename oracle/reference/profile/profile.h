// What a subject can do, and the freedoms that it takes. The enclosures follow from this alone.
#pragma once

#include "engine/graph/graph.h"

#define FREEDOMS(X)                    /* name, spelling, bit */                             \
  X(REORDER, "reorder", 0)             /* reductions combine in any order */                 \
  X(FUSE_PRODUCTS, "fuse-products", 1) /* a product may skip its rounding */                 \
  X(REASSOCIATE, "reassociate", 2)     /* and distribute, float add and mul */               \
  X(RECIPROCAL, "reciprocal", 3)       /* x / y as x * (1 / y) */                            \
  X(WIDE_INTERMEDIATES, "wide-intermediates", 4)                                             \
  X(FLUSH_SUBNORMALS, "flush-subnormals", 5)                                                 \
  X(ANY_ZERO_SIGN, "any-zero-sign", 6)                                                       \
  X(FINITE_ONLY, "finite-only", 7) /* anything, where a NaN or infinity is involved */       \
  X(NARROW_ACCUMULATOR, "narrow-accumulator", 8)                                             \
  X(TRUNCATING_ACCUMULATOR, "truncating-accumulator", 9)                                     \
  X(MATMUL_TF32, "matmul-tf32", 10)                                                          \
  X(MATMUL_BF16, "matmul-bf16", 11)                                                          \
  X(ROUND_TOWARD_ZERO, "round-toward-zero", 12)                                              \
  X(TENSOR_CORES, "tensor-cores", 13) /* a sum in an f32 accumulator may truncate */         \
  X(STEPWISE, "stepwise", 14)         /* a fused op may round every step to its own dtype */ \
  X(NARROW_PRODUCTS, "narrow-products", 15)                                                  \
  X(NARROW_PROBABILITIES, "narrow-probabilities", 16)                                        \
  X(FP8_ACCUMULATOR, "fp8-accumulator", 17) /* a sum of 8-bit products keeps 14 bits */      \
  X(INEXACT_SUMS, "inexact-sums", 18)       /* even where every partial sum would fit */     \
  X(SATURATING_CASTS, "saturating-casts", 19)                                                \
  X(QUANTISED_ACTIVATIONS, "quantised-activations", 20) /* beside weights in blocks */       \
  X(GELU_TABLE, "gelu-table", 21)

enum {
#define X(name, spelling, bit) FREEDOM_##name = 1 << (bit),
  FREEDOMS(X)
#undef X
};

enum {
  FREEDOM_COUNT = COUNT_ROWS(FREEDOMS),
  FREEDOMS_OF_EXACT_SUMS = FREEDOM_REORDER | FREEDOM_FUSE_PRODUCTS,
  FREEDOMS_STRICT = FREEDOMS_OF_EXACT_SUMS | FREEDOM_NARROW_PROBABILITIES,
  // Under these a value may be kept at any precision, so bounds round outward.
  FREEDOMS_UNROUNDED = FREEDOM_WIDE_INTERMEDIATES | FREEDOM_REASSOCIATE,
  // No profile has this one. It marks a step inside a fused op, which other formulas may stand for.
  FREEDOM_OF_FORMULA = 1 << 30,
  FREEDOMS_FUSED =
      FREEDOM_OF_FORMULA | FREEDOMS_OF_EXACT_SUMS | FREEDOM_WIDE_INTERMEDIATES | FREEDOM_RECIPROCAL,
};

// Uses of an op that version 1 of the port protocol does not have, though it has the op.
#define FORMS(X) /* name, spelling, bit */ \
  X(SATURATE, "saturate", 0)               \
  X(MATMUL_DTYPE, "matmul-dtype", 1)       \
  X(UNEVEN_PADDING, "uneven-padding", 2)   \
  X(INTEGER_POW, "integer-pow", 3)         \
  X(LAYOUTS, "layouts", 4) /* a subject that lacks this one gets row-major inputs */

enum {
#define X(name, spelling, bit) OP_FORM_##name = 1 << (bit),
  FORMS(X)
#undef X
};

// Division and square roots have none unless a profile gives them one.
static inline bool op_may_have_budget(GraphOp op) {
  return graph_op_is(op, IS_MATH_FUNCTION) || op == GRAPH_SQRT || op == GRAPH_DIV ||
         op == GRAPH_RECIP;
}

// A math function's result lies within `ulp` of the exact one, plus `absolute`.
typedef struct {
  double ulp, absolute;
} Budget;

typedef struct {
  bool dtypes[DTYPE_COUNT];
  bool ops[GRAPH_OP_COUNT];
  Budget budgets[GRAPH_OP_COUNT];
  unsigned freedoms;
  unsigned missing_forms;
  bool is_formula;                // see typing/formula.c; no profile file can say this
  bool division_traps;            // an integer division that is unspecified may end the process
  int64_t most_elements;          // of any value, stored or not
  uint32_t lacks[GRAPH_OP_COUNT]; // one bit for each dtype
  uint8_t unspecified[GRAPH_OP_COUNT][DTYPE_COUNT]; // its conventions: one bit for each condition
} Profile;

// Every dtype and op, with a budget of 5 ULP.
Profile profile_strict(void);
Profile profile_fast(void);

bool profile_is_built_in(const char *name);
// `name` is that of a built-in profile, or the path of a profile file.
bool profile_load(const char *name, Profile *out, Error *err);
// The same for a file's text. Errors call it `name`.
bool profile_parse(const char *text, const char *name, Profile *out, Error *err);
// A port's own profile, which may be empty. It starts from the ops and dtypes that version 1 of the
// protocol and of the plugin interface have, so a port gets a newer one only by naming it.
bool profile_of_port(const char *text, Profile *out, Error *err);
const char *profile_text(const Profile *profile, Arena *arena); // which reads back as the same

const char *freedom_name(unsigned freedom);
const char *form_name(unsigned form);
bool profile_equal(const Profile *a, const Profile *b);
bool profile_has_same_conventions(const Profile *a, const Profile *b);
// Keeps what both can do and both specify. Budgets and freedoms stay as they are.
void profile_narrow(Profile *profile, const Profile *other);
