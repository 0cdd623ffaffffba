#include "oracle/probes/arithmetic/rig.h"

#include <math.h>
#include <sys/param.h>

// Neighbouring terms start at a multiple of this, so that they lie in one block of any kernel.
enum { TERM_STRIDE = 4, MOST_SLOTS = 1024 };
// Results stay among the normal numbers of f16, which a kernel may use inside whatever its dtype.
enum { LEAST_EXPONENT = -14 };

// Where the experiment's term lies among `depth`, in its nth range of k.
static int64_t term_place(const Experiment *experiment, int term, int64_t nth, int64_t depth) {
  return experiment->is_spread ? nth + term * (depth / MOST_TERMS) : nth * TERM_STRIDE + term;
}

static int64_t ranges_in(int64_t depth) { return depth < TERM_STRIDE ? 1 : depth / TERM_STRIDE; }

// Only the middle tap is used, so each position of the operand meets one position of the result.
static void list_window_lines(const Routes *routes, Rig *rig, int64_t taps, Arena *arena) {
  const GraphNode *node = rig->node;
  const TensorType *x = &rig->lines[0].type, *w = &rig->lines[1].type;
  TensorType y = reference_type(routes->reference, node->result);
  bool is_transposed = graph_op_is(node->op, IS_TRANSPOSED);
  const TensorType *strided = is_transposed ? x : &y, *dense = is_transposed ? &y : x;
  int64_t tap = 0, places = 1, image = 1;
  for (int axis = 2; axis < y.rank; axis++) {
    tap = tap * w->shape[axis] + w->shape[axis] / 2;
    places *= strided->shape[axis], image *= y.shape[axis];
  }
  for (int64_t place = 0; place < places && rig->rows.count < MOST_SLOTS; place++) {
    int64_t met = 0, stride = 1, rest = place;
    bool is_inside = true;
    for (int axis = y.rank - 1; axis >= 2; axis--) {
      int64_t at = rest % strided->shape[axis] * node->stride[axis - 2] -
                   node->padding[axis - 2][0] + w->shape[axis] / 2 * node->dilation[axis - 2];
      is_inside &= at >= 0 && at < dense->shape[axis];
      met += is_inside ? at * stride : 0;
      rest /= strided->shape[axis], stride *= dense->shape[axis];
    }
    if (is_inside)
      LIST_PUSH(arena, &rig->rows, is_transposed ? (RigLine){place, met} : (RigLine){met, place});
  }
  for (int64_t channel = 0; channel < MIN(y.shape[1] / node->groups, MOST_SLOTS); channel++)
    LIST_PUSH(arena, &rig->columns, (RigLine){channel * taps + tap, channel * image});
}

static void list_matrix_lines(Rig *rig, Arena *arena) {
  const TensorType *a = &rig->lines[0].type, *b = &rig->lines[1].type;
  bool multiplies = rig->operand_count == 2;
  int64_t rows = !multiplies ? rig->lines[0].count : a->rank > 1 ? a->shape[a->rank - 2] : 1;
  int64_t columns = multiplies && b->rank > 1 ? b->shape[b->rank - 1] : 1;
  for (int64_t i = 0; i < MIN(rows, MOST_SLOTS); i++)
    LIST_PUSH(arena, &rig->rows, (RigLine){i, i * columns});
  for (int64_t i = 0; i < MIN(columns, MOST_SLOTS); i++)
    LIST_PUSH(arena, &rig->columns, (RigLine){i, i});
}

static void fit_sum(const Routes *routes, Rig *rig, Arena *arena) {
  SumOperands of;
  if (!sum_operands_of(routes, rig->node, &of)) return;
  rig->operand_count = of.count;
  ExperimentLimits *limits = &rig->limits;
  int least = 0;
  for (int i = 0; i < of.count; i++) {
    rig->values[i] = of.values[i], rig->lines[i] = of.lines[i], limits->grids[i] = of.grids[i];
    least += of.grids[i].least;
  }
  limits->depth = of.depth;
  limits->exponent = MAX(MAX(least, limits->result.least), LEAST_EXPONENT);
  if (graph_op_is(rig->node->op, IS_CONVOLUTION))
    list_window_lines(routes, rig, of.taps, arena);
  else
    list_matrix_lines(rig, arena);
  int64_t diagonal = of.count == 1 ? rig->rows.count : MIN(rig->rows.count, rig->columns.count);
  int64_t apart = MIN((int64_t)rig->rows.count * rig->columns.count, ranges_in(of.depth));
  rig->is_diagonal = diagonal >= apart;
  rig->slots = (int)MIN(rig->is_diagonal ? diagonal : apart, MOST_SLOTS);
}

// Experiments use the last queries, and the keys that all of those may see.
static int64_t keys_seen(const Rig *rig, int64_t from_last) {
  const AttentionOperands *of = &rig->attention;
  return rig->node->causal ? MIN(of->keys, of->queries - from_last) : of->keys;
}

static void fit_attention(const Routes *routes, Rig *rig) {
  const AttentionOperands *of = &rig->attention;
  rig->attention = attention_operands_of(routes, rig->node);
  rig->operand_count = COUNT_OF(of->values);
  for (int i = 0; i < rig->operand_count; i++)
    rig->values[i] = of->values[i], rig->lines[i] = of->lines[i];
  if (rig->node->operands.count > rig->operand_count || !isnormal(of->scale) || !of->queries)
    return;
  ExperimentLimits *limits = &rig->limits;
  int64_t slots = MIN(rig->node->causal ? of->queries / 2 : of->queries, of->columns);
  int64_t keys = keys_seen(rig, slots);
  if (limits->role == ROLE_SCORES) {
    limits->grids[0] = routes->grids[of->values[0]],
    limits->grids[1] = routes->grids[of->values[1]];
    limits->depth = of->width;
    limits->exponent = ilogb(0.5 / of->scale);
    slots = MIN(MIN(slots, keys - 1), ranges_in(of->width));
  } else {
    limits->grids[0] = grid_of(inner_dtype(of->lines[0].type.dtype));
    limits->grids[1] = routes->grids[of->values[2]];
    limits->depth = keys;
    // The result is divided by the number of keys, and has to keep a few bits.
    limits->exponent = MAX(limits->result.least - 4 + ilogb((double)of->keys), LEAST_EXPONENT);
    slots = MIN(MIN(slots, of->width), ranges_in(keys));
  }
  int64_t heads = of->lines[0].count / of->queries;
  rig->slots_a_head = (int)MIN(slots, MOST_SLOTS);
  rig->slots = (int)MIN(slots * (heads == of->lines[1].count / of->keys ? heads : 1), MOST_SLOTS);
}

bool rig_new(const Routes *routes, const GraphNode *node, SumRole role, DType result, Arena *arena,
             Rig *out) {
  *out = (Rig){node, .limits = {.role = role, .result = grid_of(result)}};
  if (role_is_approximate(role))
    fit_attention(routes, out);
  else
    fit_sum(routes, out, arena);
  bool fits = out->slots > 0;
  for (int i = 0; i < out->operand_count; i++)
    fits &=
        routes->grids[out->values[i]].precision > 1 && !routes->grids[out->values[i]].is_integer;
  return fits;
}

static const RigLine *row_of(const Rig *rig, int slot) {
  return &rig->rows.items[slot % rig->rows.count];
}

static const RigLine *column_of(const Rig *rig, int slot) {
  return &rig->columns.items[rig->is_diagonal ? slot % rig->columns.count : slot / rig->rows.count];
}

static int64_t query_of(const Rig *rig, int slot) {
  return (slot / rig->slots_a_head + 1) * rig->attention.queries - 1 - slot % rig->slots_a_head;
}

static void place_in_attention(const Rig *rig, int slot, const Experiment *experiment,
                               double *const *operands) {
  const AttentionOperands *of = &rig->attention;
  int64_t nth = slot % rig->slots_a_head, first_key = slot / rig->slots_a_head * of->keys;
  double *query = operands[0] + query_of(rig, slot) * of->width;
  for (int i = 0; i < experiment->count; i++) {
    const double *factors = experiment->factors[i];
    int64_t k = term_place(experiment, i, nth, rig->limits.depth);
    if (rig->limits.role == ROLE_SCORES) {
      // One key has the experiment as its score, and one column selects that key.
      query[k] = factors[0];
      operands[1][(first_key + nth) * of->width + k] = factors[1];
      operands[2][(first_key + nth) * of->columns + nth] = 1;
    } else {
      // Each term has a key whose weight is its first factor. All the others weigh 1.
      query[nth] = 1;
      operands[1][(first_key + k) * of->width + nth] = log(factors[0]) / of->scale;
      operands[2][(first_key + k) * of->columns + nth] = factors[1];
    }
  }
}

void rig_place(const Rig *rig, int slot, const Experiment *experiment, double *const *operands) {
  if (role_is_approximate(rig->limits.role)) {
    place_in_attention(rig, slot, experiment, operands);
    return;
  }
  int64_t lines[] = {row_of(rig, slot)->line, column_of(rig, slot)->line};
  for (int i = 0; i < experiment->count; i++) {
    int64_t k = term_place(experiment, i, rig->is_diagonal ? 0 : slot, rig->limits.depth);
    for (int side = 0; side < COUNT_OF(lines) && side < rig->operand_count; side++)
      operands[side][lines_position(&rig->lines[side], lines[side], k)] =
          experiment->factors[i][side];
  }
}

static double element(const Tensor *tensor, int64_t position) {
  return element_to_double(tensor->type.dtype, tensor_bits(tensor, position));
}

double rig_read(const Rig *rig, int slot, const Experiment *experiment, const Tensor *result) {
  if (!role_is_approximate(rig->limits.role))
    return element(result, row_of(rig, slot)->offset + column_of(rig, slot)->offset);
  int64_t nth = slot % rig->slots_a_head;
  double got = element(result, query_of(rig, slot) * rig->attention.columns + nth);
  double total = (double)keys_seen(rig, nth);
  if (rig->limits.role == ROLE_VALUES) {
    for (int i = 0; i < experiment->count; i++) total += experiment->factors[i][0] - 1;
    return got * total;
  }
  double score = log(got * (total - 1) / (1 - got));
  double cap = literal_is_given(rig->node->softcap) ? (double)rig->node->softcap.value : 0;
  return (cap > 0 ? cap * atanh(score / cap) : score) / rig->attention.scale;
}
