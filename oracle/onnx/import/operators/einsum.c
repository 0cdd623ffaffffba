// Einsum, as diagonals, sums and matrix products. The operands are contracted from left to right.
#include <string.h>

#include "oracle/onnx/import/core/importer.h"

// A label is a letter's position in ASCII order, or LETTERS plus an ellipsis axis's distance from
// the ellipsis's last axis.
enum { LETTERS = 52, LABELS = LETTERS + MAX_RANK };
typedef uint64_t LabelSet;

typedef struct {
  Val x;
  int rank, labels[MAX_RANK];
} Term;

static LabelSet only(int label) { return (LabelSet)1 << label; }

static LabelSet labels_of(const Term *term) {
  LabelSet set = 0;
  for (int axis = 0; axis < term->rank; axis++) set |= only(term->labels[axis]);
  return set;
}

static int axis_of(const Term *term, int label) {
  int axis = 0;
  while (term->labels[axis] != label) axis++;
  return axis;
}

static void push_label(Importer *im, Term *term, int label) {
  SUPPORT(term->rank < MAX_RANK, "it needs a rank past the limit of %d", MAX_RANK);
  term->labels[term->rank++] = label;
}

static void push_labels(Importer *im, Term *term, LabelSet set) {
  for (int label = 0; label < LABELS; label++)
    if (set & only(label)) push_label(im, term, label);
}

static void push_ellipsis(Importer *im, Term *term, int axes) {
  while (axes-- > 0) push_label(im, term, LETTERS + axes);
}

static Term parse_term(Importer *im, const char *text, int ellipsis_axes) {
  Term term = {0};
  const char *ellipsis = strstr(text, "...");
  for (const char *c = text; *c; c++)
    if (c == ellipsis) {
      push_ellipsis(im, &term, ellipsis_axes);
      c += 2;
    } else {
      bool is_upper = *c >= 'A' && *c <= 'Z';
      REQUIRE(is_upper || (*c >= 'a' && *c <= 'z'),
              "the term '%.80s' of its equation is not letters and one ellipsis", text);
      push_label(im, &term, is_upper ? *c - 'A' : *c - 'a' + LETTERS / 2);
    }
  return term;
}

static Term parse_operand(Importer *im, const char *text, int position) {
  Val x = widened_input(im, position);
  int rank = rank_of(im, x);
  bool has_ellipsis = strstr(text, "...");
  size_t letters = strlen(text) - (has_ellipsis ? 3 : 0);
  REQUIRE(has_ellipsis ? letters <= (size_t)rank : letters == (size_t)rank,
          "the term '%.80s' of its equation does not fit an input of rank %d", text, rank);
  Term term = parse_term(im, text, rank - (int)letters);
  term.x = x;
  return term;
}

static void drop_axis(Term *term, int axis) {
  for (term->rank--; axis < term->rank; axis++) term->labels[axis] = term->labels[axis + 1];
}

// Axis `second` moves next to axis `first`, and the two become one with a stride of n + 1.
static void take_diagonal(Importer *im, Term *term, int first, int second) {
  Size n = size_at(im, term->x, first);
  REQUIRE(sizes_are_same(n, size_at(im, term->x, second)), "the axes of a diagonal differ in size");
  int64_t order[MAX_RANK];
  Shape merged = {0};
  for (int axis = 0, count = 0; axis < term->rank; axis++) {
    if (axis == second) continue;
    order[count++] = axis;
    if (axis == first) order[count++] = second;
    shape_push(im, &merged,
               axis == first ? size_op(im, GRAPH_MUL, n, n) : size_at(im, term->x, axis));
  }
  Val x = reshape(im, with_axes(im, GRAPH_PERMUTE, term->x, order, term->rank), merged);
  term->x = ALONG(GATHER, first, x,
                  OP(MUL, ramp(im, n, 0), size_as_value(im, size_op(im, GRAPH_ADD, n, fixed(1)))));
  drop_axis(term, second);
}

static void take_diagonals(Importer *im, Term *term) {
  for (int axis = term->rank - 1; axis > 0; axis--)
    if (axis_of(term, term->labels[axis]) < axis)
      take_diagonal(im, term, axis_of(term, term->labels[axis]), axis);
}

// An axis of size 1 that broadcasts is dropped, so that each label has one size in every term.
static void settle_sizes(Importer *im, Term *terms, int count, Size sizes[LABELS]) {
  for (int label = 0; label < LABELS; label++) sizes[label] = fixed(1);
  for (Term *term = terms; term < terms + count; term++)
    for (int axis = 0; axis < term->rank; axis++) {
      Size own = size_at(im, term->x, axis), *known = &sizes[term->labels[axis]];
      if (size_is(*known, 1)) *known = own;
      REQUIRE(size_is(own, 1) || sizes_are_same(own, *known) ||
                  fixed_size(im, own) == fixed_size(im, *known),
              "one label of its equation has two sizes");
    }
  for (Term *term = terms; term < terms + count; term++)
    for (int axis = term->rank - 1; axis >= 0; axis--) {
      if (sizes_are_same(size_at(im, term->x, axis), sizes[term->labels[axis]])) continue;
      term->x = squeeze(im, term->x, axis);
      drop_axis(term, axis);
    }
}

static Term summed_to(Importer *im, Term term, LabelSet kept) {
  unsigned axes = 0;
  for (int axis = term.rank - 1; axis >= 0; axis--)
    if (!(kept & only(term.labels[axis]))) axes |= 1u << axis, drop_axis(&term, axis);
  if (axes) term.x = reduce(im, GRAPH_SUM, term.x, axes, false);
  return term;
}

static Val arranged_as(Importer *im, const Term *term, const Term *wanted) {
  int64_t order[MAX_RANK];
  bool moves = false;
  for (int axis = 0; axis < wanted->rank; axis++) {
    order[axis] = axis_of(term, wanted->labels[axis]);
    moves |= order[axis] != axis;
  }
  return moves ? with_axes(im, GRAPH_PERMUTE, term->x, order, wanted->rank) : term->x;
}

static Shape shape_for(const Term *term, const Size *sizes) {
  Shape shape = {.rank = term->rank};
  for (int axis = 0; axis < term->rank; axis++) shape.at[axis] = sizes[term->labels[axis]];
  return shape;
}

// Each of the three groups of labels becomes one axis.
static Val as_matrices(Importer *im, const Term *term, const LabelSet groups[3],
                       const Size *sizes) {
  Term order = {0};
  Shape shape = {0};
  for (int i = 0; i < 3; i++) {
    int first = order.rank;
    push_labels(im, &order, groups[i]);
    shape_push(im, &shape, size_product(im, shape_for(&order, sizes), first, order.rank));
  }
  return reshape(im, arranged_as(im, term, &order), shape);
}

static Term contract(Importer *im, Term a, Term b, LabelSet needed, const Size *sizes) {
  a = summed_to(im, a, needed | labels_of(&b));
  b = summed_to(im, b, needed | labels_of(&a));
  LabelSet shared = labels_of(&a) & labels_of(&b), batch = shared & needed,
           inner = shared & ~needed;
  LabelSet rows = labels_of(&a) & ~shared, columns = labels_of(&b) & ~shared;
  Val left = as_matrices(im, &a, (LabelSet[]){batch, rows, inner}, sizes);
  Val right = as_matrices(im, &b, (LabelSet[]){batch, inner, columns}, sizes);
  Term product = {0};
  push_labels(im, &product, batch);
  push_labels(im, &product, rows);
  push_labels(im, &product, columns);
  product.x =
      reshape(im, APPLY(inner ? GRAPH_MATMUL : GRAPH_MUL, left, right), shape_for(&product, sizes));
  return product;
}

// Without `text`, the output has the ellipsis and then the letters that occur once.
static Term parse_output(Importer *im, const char *text, const Term *terms, int count) {
  LabelSet seen = 0, repeated = 0;
  for (const Term *term = terms; term < terms + count; term++)
    for (int axis = 0; axis < term->rank; axis++) {
      repeated |= seen & only(term->labels[axis]);
      seen |= only(term->labels[axis]);
    }
  int ellipsis_axes = __builtin_popcountll(seen >> LETTERS);
  Term result = {0};
  if (text) {
    result = parse_term(im, text, ellipsis_axes);
  } else {
    push_ellipsis(im, &result, ellipsis_axes);
    push_labels(im, &result, seen & ~repeated & (only(LETTERS) - 1));
  }
  REQUIRE(__builtin_popcountll(labels_of(&result) & seen) == result.rank,
          "the output of its equation repeats a label, or has one that no input has");
  return result;
}

static char *equation_without_spaces(Importer *im) {
  const Onnx__AttributeProto *found = ATTRIBUTE("equation", STRING);
  REQUIRE(found, "it has no equation");
  char *text = ARENA_NEW(&im->arena, char, found->s.len + 1), *end = text;
  for (size_t i = 0; i < found->s.len; i++)
    if (found->s.data[i] != ' ') *end++ = (char)found->s.data[i];
  return text;
}

static Val einsum(Importer *im) {
  char *rest = equation_without_spaces(im), *arrow = strstr(rest, "->");
  if (arrow) *arrow = '\0';
  int count = (int)im->node->n_input, parsed = 0;
  Term *terms = ARENA_NEW(&im->arena, Term, count);
  for (; rest && parsed < count; parsed++)
    terms[parsed] = parse_operand(im, strsep(&rest, ","), parsed);
  REQUIRE(!rest && parsed == count, "its equation does not have one term for each of its %d inputs",
          count);
  Term result = parse_output(im, arrow ? arrow + 2 : NULL, terms, count);

  Size sizes[LABELS];
  for (int i = 0; i < count; i++) take_diagonals(im, &terms[i]);
  settle_sizes(im, terms, count, sizes);
  LabelSet *needed_after = ARENA_NEW(&im->arena, LabelSet, count);
  needed_after[count - 1] = labels_of(&result);
  for (int i = count - 1; i > 0; i--) needed_after[i - 1] = needed_after[i] | labels_of(&terms[i]);
  Term product = summed_to(im, terms[0], needed_after[0]);
  for (int i = 1; i < count; i++) product = contract(im, product, terms[i], needed_after[i], sizes);
  return arranged_as(im, &product, &result);
}

const Operator einsum_operators[] = {{"Einsum", .convert = einsum, .widens = true}, {0}};
