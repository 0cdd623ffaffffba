#include "oracle/reference/typing/extent.h"

#include <stdlib.h>

#include "oracle/reference/numbers/encoding.h"

typedef struct {
  Integer coefficient;
  long double monomial;           // the variables' product, exact whenever it fits i64
  int variables[MAX_SIZE_DEGREE]; // ids from 1, falling, then zeros
} ExtentTerm;

// Terms are distinct, not zero, and sorted by their variables.
struct SizePolynomial {
  int count;
  const ExtentTerm *terms;
};

static int compare_terms(const void *a, const void *b) {
  const ExtentTerm *x = a, *y = b;
  return memcmp(x->variables, y->variables, sizeof x->variables);
}

static SizePolynomial expanded(Extent extent, ExtentTerm *room) {
  if (extent.polynomial) return *extent.polynomial;
  *room = (ExtentTerm){.coefficient = extent.value, .monomial = 1};
  return (SizePolynomial){extent.value != 0, room};
}

static Extent evaluated(Arena *arena, const ExtentTerm *terms, int count) {
  if (count == 0) return extent_literal(0);
  if (count == 1 && !terms[0].variables[0]) return extent_literal((int64_t)terms[0].coefficient);
  SizePolynomial *polynomial = ARENA_NEW(arena, SizePolynomial, 1);
  *polynomial = (SizePolynomial){count, arena_copy(arena, terms, count, sizeof *terms)};
  Extent extent = {.polynomial = polynomial};
  for (int i = 0; i < count && !extent.overflows; i++) {
    int64_t term;
    extent.overflows =
        terms[i].monomial >= 0x1p63L ||
        __builtin_mul_overflow((int64_t)terms[i].coefficient, (int64_t)terms[i].monomial, &term) ||
        __builtin_add_overflow(extent.value, term, &extent.value);
  }
  return extent;
}

Extent extent_variable(Arena *arena, int id, int64_t value) {
  return evaluated(arena, &(ExtentTerm){1, value, {id + 1}}, 1);
}

bool extent_equal(Extent a, Extent b) {
  if (!a.polynomial || !b.polynomial) return a.polynomial == b.polynomial && a.value == b.value;
  if (a.polynomial->count != b.polynomial->count) return false;
  for (int i = 0; i < a.polynomial->count; i++) {
    const ExtentTerm *x = &a.polynomial->terms[i], *y = &b.polynomial->terms[i];
    if (x->coefficient != y->coefficient || compare_terms(x, y) != 0) return false;
  }
  return true;
}

static int degree_of(const ExtentTerm *term) {
  int degree = 0;
  while (degree < MAX_SIZE_DEGREE && term->variables[degree]) degree++;
  return degree;
}

static bool multiply_terms(const ExtentTerm *a, const ExtentTerm *b, ExtentTerm *out) {
  int left = degree_of(a), right = degree_of(b);
  if (left + right > MAX_SIZE_DEGREE) return false;
  *out = (ExtentTerm){a->coefficient * b->coefficient, a->monomial * b->monomial, {0}};
  for (int i = 0, j = 0; i + j < left + right;) {
    int *next = &out->variables[i + j];
    bool from_a = j == right || (i < left && a->variables[i] > b->variables[j]);
    *next = from_a ? a->variables[i++] : b->variables[j++];
  }
  return true;
}

static bool collect_like_terms(Arena *arena, ExtentTerm *terms, int count, Extent *out) {
  qsort(terms, count, sizeof *terms, compare_terms);
  int kept = 0;
  for (int i = 0; i < count;) {
    ExtentTerm sum = terms[i++];
    for (; i < count && compare_terms(&sum, &terms[i]) == 0; i++)
      if (__builtin_add_overflow(sum.coefficient, terms[i].coefficient, &sum.coefficient))
        return false;
    if (sum.coefficient < INT64_MIN || sum.coefficient > INT64_MAX) return false;
    if (sum.coefficient) terms[kept++] = sum;
  }
  if (kept > MAX_SIZE_TERMS) return false;
  *out = evaluated(arena, terms, kept);
  return true;
}

// Its terms take many kilobytes of stack, which literals should not pay for.
__attribute__((noinline)) static bool combine_polynomials(Arena *arena, GraphOp op, Extent a,
                                                          Extent b, Extent *out) {
  ExtentTerm room[2], terms[MAX_SIZE_TERMS * MAX_SIZE_TERMS];
  SizePolynomial x = expanded(a, &room[0]), y = expanded(b, &room[1]);
  int count = 0;
  if (op == GRAPH_MUL) {
    for (int i = 0; i < x.count; i++)
      for (int j = 0; j < y.count; j++)
        if (!multiply_terms(&x.terms[i], &y.terms[j], &terms[count++])) return false;
  } else {
    for (int i = 0; i < x.count; i++) terms[count++] = x.terms[i];
    for (int j = 0; j < y.count; j++) {
      terms[count] = y.terms[j];
      terms[count++].coefficient *= op == GRAPH_SUB ? -1 : 1;
    }
  }
  return collect_like_terms(arena, terms, count, out);
}

bool extent_combine(Arena *arena, GraphOp op, Extent a, Extent b, Extent *out) {
  if (a.polynomial || b.polynomial) return combine_polynomials(arena, op, a, b, out);
  Integer x = a.value, y = b.value,
          result = op == GRAPH_MUL   ? x * y
                   : op == GRAPH_ADD ? x + y
                                     : x - y;
  if (result < INT64_MIN || result > INT64_MAX) return false;
  *out = extent_literal((int64_t)result);
  return true;
}

bool extent_term(Extent extent, int index, SizeTerm *out) {
  if (!extent.polynomial || index >= extent.polynomial->count) return false;
  const ExtentTerm *term = &extent.polynomial->terms[index];
  *out = (SizeTerm){(int64_t)term->coefficient, .degree = degree_of(term)};
  for (int i = 0; i < out->degree; i++) out->vars[i] = term->variables[i] - 1;
  return true;
}
