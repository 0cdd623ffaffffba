#include "engine/rules/linear.h"

#include <string.h>

// Shared operands could make the walk exponential.
enum { MOST_VISITS = 8 * MOST_LINEAR_TERMS };

static bool is_modest(Wide number) { return -((Wide)1 << 61) < number && number < (Wide)1 << 61; }

static void add_atom(Linear *form, const UOp *atom, Wide scale) {
  scale += linear_take(form, atom);
  if (!scale) return;
  form->overflowed |= form->count == MOST_LINEAR_TERMS || !is_modest(scale);
  if (form->overflowed) return;
  int at = form->count++;
  for (; at > 0 && form->terms[at - 1].atom->id > atom->id; at--)
    form->terms[at] = form->terms[at - 1];
  form->terms[at] = (LinearTerm){atom, (int64_t)scale};
}

static void add_scaled(Linear *form, const UOp *index, Wide scale, int *visits) {
  form->overflowed |= ++*visits > MOST_VISITS || !is_modest(scale);
  if (form->overflowed) return;
  const UOp *const *src = index->src;
  if (index->op == OP_CONST) {
    Wide sum = form->constant + scale * index->arg.i;
    form->overflowed |= !is_modest(sum);
    form->constant = (int64_t)sum;
  } else if (index->op == OP_ADD || index->op == OP_SUB) {
    add_scaled(form, src[0], scale, visits);
    add_scaled(form, src[1], index->op == OP_ADD ? scale : -scale, visits);
  } else if (index->op == OP_NEG) {
    add_scaled(form, src[0], -scale, visits);
  } else if (index->op == OP_MUL && (uop_is_const(src[0]) || uop_is_const(src[1]))) {
    int constant = uop_is_const(src[1]);
    add_scaled(form, src[!constant], scale * src[constant]->arg.i, visits);
  } else {
    add_atom(form, index, scale);
  }
}

void linear_add(Linear *form, const UOp *index, int64_t scale) {
  add_scaled(form, index, scale, &(int){0});
}

Linear linear_of(const UOp *index) {
  Linear form;
  form.count = 0, form.overflowed = false, form.constant = 0;
  linear_add(&form, index, 1);
  return form;
}

int64_t linear_take(Linear *form, const UOp *atom) {
  for (int i = 0; i < form->count; i++) {
    if (form->terms[i].atom != atom) continue;
    int64_t coefficient = form->terms[i].coefficient;
    memmove(form->terms + i, form->terms + i + 1, (--form->count - i) * sizeof *form->terms);
    return coefficient;
  }
  return 0;
}

Interval linear_range(const Linear *form) {
  Interval sum = interval_point(form->constant);
  for (int i = 0; i < form->count; i++) {
    Interval term = interval_apply_exact(OP_MUL, form->terms[i].atom->range,
                                         interval_point(form->terms[i].coefficient));
    sum = interval_apply_exact(OP_ADD, sum, term);
  }
  return sum;
}

RangeSet linear_ranges(const Linear *form) {
  RangeSet ranges = 0;
  for (int i = 0; i < form->count; i++) ranges |= form->terms[i].atom->ranges;
  return ranges;
}

const UOp *linear_build(Pool *pool, const Linear *form) {
  if (form->overflowed) return NULL;
  const UOp *sum = NULL;
  for (int i = 0; i < form->count; i++) {
    LinearTerm t = form->terms[i];
    const UOp *term =
        t.coefficient == 1 ? t.atom : uop_binary_int(pool, OP_MUL, t.atom, t.coefficient);
    sum = sum ? uop_binary(pool, OP_ADD, sum, term) : term;
  }
  if (!sum) return uop_index(pool, form->constant);
  return form->constant ? uop_binary_int(pool, OP_ADD, sum, form->constant) : sum;
}
