// RNN, GRU and LSTM, unrolled over their sequence.
#include <string.h>
#include <strings.h>

#include "oracle/onnx/import/core/importer.h"

enum { MOST_TIME_STEPS = 4096, MOST_ACTIVATIONS = 3 };
enum { X, W, R, B, SEQUENCE_LENS, INITIAL_H, INITIAL_C, PEEPHOLES }; // the inputs
enum { FORWARD, REVERSE, BIDIRECTIONAL };

#define ACTIVATIONS(X) /* name, spelling, how many of alpha and beta it takes, their defaults */ \
  X(RELU, "Relu", 0, 0, 0)                                                                       \
  X(TANH, "Tanh", 0, 0, 0)                                                                       \
  X(SIGMOID, "Sigmoid", 0, 0, 0)                                                                 \
  X(AFFINE, "Affine", 2, 1, 0)                                                                   \
  X(LEAKY_RELU, "LeakyRelu", 1, 0.01f, 0)                                                        \
  X(THRESHOLDED_RELU, "ThresholdedRelu", 1, 1, 0)                                                \
  X(SCALED_TANH, "ScaledTanh", 2, 1, 1)                                                          \
  X(HARD_SIGMOID, "HardSigmoid", 2, 0.2f, 0.5f)                                                  \
  X(ELU, "Elu", 1, 1, 0)                                                                         \
  X(SOFTSIGN, "Softsign", 0, 0, 0)                                                               \
  X(SOFTPLUS, "Softplus", 0, 0, 0)

#define KIND(name, ...) name,
typedef enum { ACTIVATIONS(KIND) } ActivationKind;
#undef KIND

typedef struct {
  const char *name;
  ActivationKind kind;
  int parameters;
  float alpha, beta;
} Activation;

#define ROW(kind, spelling, ...) {spelling, kind, __VA_ARGS__},
static const Activation known_activations[] = {ACTIVATIONS(ROW)};
#undef ROW

// One direction of a layer.
typedef struct {
  int64_t hidden;
  Activation activations[MOST_ACTIVATIONS];
  Val weights, bias; // of the recurrence: [hidden, gates * hidden] and [gates * hidden]
  Val peepholes;
} Cell;

typedef struct {
  Val h, c;
} State;

typedef struct {
  int gates, activations, states;
  ActivationKind usual[MOST_ACTIVATIONS];
  // `x` is the input's share of every gate, with its bias.
  State (*step)(Importer *im, const Cell *cell, Val x, State before);
} CellKind;

static Val activate(Importer *im, Activation activation, Val x) {
  Val alpha = number(activation.alpha), beta = number(activation.beta);
  switch (activation.kind) {
  case RELU: return OP(RELU, x);
  case TANH: return OP(TANH, x);
  case SIGMOID: return OP(SIGMOID, x);
  case AFFINE: return OP(ADD, OP(MUL, x, alpha), beta);
  case LEAKY_RELU: return leaky_relu_of(im, x, alpha);
  case THRESHOLDED_RELU: return OP(WHERE, OP(GE, x, alpha), x, number(0));
  case SCALED_TANH: return OP(MUL, OP(TANH, OP(MUL, x, beta)), alpha);
  case HARD_SIGMOID: return hard_sigmoid_of(im, x, alpha, beta);
  case ELU: return elu_of(im, x, alpha);
  case SOFTSIGN: return softsign_of(im, x);
  case SOFTPLUS: return OP(SOFTPLUS, x);
  }
  UNREACHABLE("activation %d", activation.kind);
}

static Val open_gate(Importer *im, const Cell *cell, int activation, Val x) {
  const Onnx__AttributeProto *clip = ATTRIBUTE("clip", FLOAT);
  return activate(im, cell->activations[activation], clip ? clamp(im, x, -clip->f, clip->f) : x);
}

// The columns of `count` gates, from the `first`.
static Val gates_of(Importer *im, const Cell *cell, Val x, int first, int count) {
  return slice(im, x, rank_of(im, x) - 1, fixed(first * cell->hidden),
               fixed((first + count) * cell->hidden));
}

static Val recurrence(Importer *im, const Cell *cell, Val h, int first, int count) {
  Val y = OP(MATMUL, h, gates_of(im, cell, cell->weights, first, count));
  return has_input(im, B) ? OP(ADD, y, gates_of(im, cell, cell->bias, first, count)) : y;
}

static State rnn_step(Importer *im, const Cell *cell, Val x, State before) {
  return (State){.h = open_gate(im, cell, 0, OP(ADD, x, recurrence(im, cell, before.h, 0, 1)))};
}

static State gru_step(Importer *im, const Cell *cell, Val x, State before) {
  enum { UPDATE, RESET, CANDIDATE };
  Val shares = gates_of(im, cell, x, UPDATE, 2);
  Val gates = open_gate(im, cell, 0, OP(ADD, shares, recurrence(im, cell, before.h, UPDATE, 2)));
  Val update = gates_of(im, cell, gates, UPDATE, 1), reset = gates_of(im, cell, gates, RESET, 1);
  Val memory = int_attribute(im, "linear_before_reset", 0)
                   ? OP(MUL, reset, recurrence(im, cell, before.h, CANDIDATE, 1))
                   : recurrence(im, cell, OP(MUL, reset, before.h), CANDIDATE, 1);
  Val candidate = open_gate(im, cell, 1, OP(ADD, gates_of(im, cell, x, CANDIDATE, 1), memory));
  Val fresh = OP(MUL, OP(SUB, number(1), update), candidate);
  return (State){.h = OP(ADD, fresh, OP(MUL, update, before.h))};
}

static Val peeping_gate(Importer *im, const Cell *cell, Val sums, int gate, Val c) {
  Val x = gates_of(im, cell, sums, gate, 1);
  if (has_input(im, PEEPHOLES))
    x = OP(ADD, x, OP(MUL, gates_of(im, cell, cell->peepholes, gate, 1), c));
  return open_gate(im, cell, 0, x);
}

// As in ONNX Runtime, `clip` bounds the inputs of the gates, and not the cell's state.
static State lstm_step(Importer *im, const Cell *cell, Val x, State before) {
  enum { INPUT, OUTPUT, FORGET, CANDIDATE };
  Val sums = OP(ADD, x, recurrence(im, cell, before.h, 0, 4));
  Val admit = peeping_gate(im, cell, sums, INPUT, before.c);
  Val keep = int_attribute(im, "input_forget", 0) ? OP(SUB, number(1), admit)
                                                  : peeping_gate(im, cell, sums, FORGET, before.c);
  Val fresh = OP(MUL, admit, open_gate(im, cell, 1, gates_of(im, cell, sums, CANDIDATE, 1)));
  Val c = OP(ADD, OP(MUL, keep, before.c), fresh), show = peeping_gate(im, cell, sums, OUTPUT, c);
  return (State){OP(MUL, show, activate(im, cell->activations[2], c)), c};
}

static Activation activation_named(Importer *im, ProtobufCBinaryData name) {
  const char *text = name.len ? arena_printf(&im->arena, "%.*s", (int)name.len, name.data) : "";
  for (int i = 0; i < COUNT_OF(known_activations); i++)
    if (strcasecmp(known_activations[i].name, text) == 0) return known_activations[i];
  refuse(im, ERROR_UNSUPPORTED, "the activation '%s' is not supported", text);
}

// Only the activations that take an alpha or a beta use one up.
static void read_activations(Importer *im, const CellKind *kind, Cell *cells, int directions) {
  const Onnx__AttributeProto *names = ATTRIBUTE("activations", STRINGS),
                             *alphas = ATTRIBUTE("activation_alpha", FLOATS),
                             *betas = ATTRIBUTE("activation_beta", FLOATS);
  int count = directions * kind->activations;
  REQUIRE(!names || names->n_strings >= (size_t)count, "it needs %d activations", count);
  size_t alpha = 0, beta = 0;
  for (int i = 0; i < count; i++) {
    Activation *own = &cells[i / kind->activations].activations[i % kind->activations];
    *own = names ? activation_named(im, names->strings[i])
                 : known_activations[kind->usual[i % kind->activations]];
    if (own->parameters > 0 && alphas && alpha < alphas->n_floats)
      own->alpha = alphas->floats[alpha++];
    if (own->parameters > 1 && betas && beta < betas->n_floats) own->beta = betas->floats[beta++];
  }
}

static Val shaped_input(Importer *im, int position, Shape wanted) {
  Val x = position == SEQUENCE_LENS ? input(im, position) : widened_input(im, position);
  bool fits = rank_of(im, x) == wanted.rank;
  for (int axis = 0; fits && axis < wanted.rank; axis++) {
    Size own = size_at(im, x, axis);
    fits = sizes_are_same(own, wanted.at[axis]) ||
           fixed_size(im, own) == fixed_size(im, wanted.at[axis]);
  }
  REQUIRE(fits, "the shape of its input %d, '%s', does not fit the layer", position,
          im->node->input[position]);
  return x;
}

typedef struct {
  const CellKind *kind;
  Val x; // [time, batch, features]
  Size batch, directions;
  int64_t steps, hidden;
  int layout; // 1 puts the batch first
} Layer;

static Val initial_state(Importer *im, const Layer *layer, int position, int direction) {
  Size hidden = fixed(layer->hidden);
  if (!has_input(im, position))
    return full(im, dtype_of(im, layer->x), 0, (Shape){2, {layer->batch, hidden}});
  Shape shape = {3, {layer->batch, layer->batch, hidden}};
  shape.at[layer->layout] = layer->directions;
  return item_at(im, shaped_input(im, position, shape), layer->layout, direction);
}

// Fills in the cell, and gives the input's share of the gates at every time.
static Val read_weights(Importer *im, const Layer *layer, int direction, Cell *cell) {
  int gates = layer->kind->gates;
  Size both = layer->directions, rows = fixed(gates * layer->hidden);
  Val w = shaped_input(im, W, (Shape){3, {both, rows, size_at(im, layer->x, 2)}});
  Val r = shaped_input(im, R, (Shape){3, {both, rows, fixed(layer->hidden)}});
  cell->hidden = layer->hidden;
  cell->weights = PERMUTE(item_at(im, r, 0, direction), 1, 0);
  if (layer->kind->states == 2 && has_input(im, PEEPHOLES))
    cell->peepholes =
        item_at(im, shaped_input(im, PEEPHOLES, (Shape){2, {both, fixed(3 * layer->hidden)}}), 0,
                direction);
  Val shares = OP(MATMUL, layer->x, PERMUTE(item_at(im, w, 0, direction), 1, 0));
  if (!has_input(im, B)) return shares;
  Val biases =
      item_at(im, shaped_input(im, B, (Shape){2, {both, fixed(2 * rows.number)}}), 0, direction);
  cell->bias = gates_of(im, cell, biases, gates, gates);
  return OP(ADD, shares, gates_of(im, cell, biases, 0, gates));
}

// Takes `x` for the sequences that reach time `t`, and `otherwise` for the shorter ones.
static Val if_reached(Importer *im, const Layer *layer, int64_t t, Val x, Val otherwise) {
  if (!has_input(im, SEQUENCE_LENS)) return x;
  Val lengths = shaped_input(im, SEQUENCE_LENS, (Shape){1, {layer->batch}});
  return OP(WHERE, OP(GT, unsqueeze(im, lengths, 1, 1), number(t)), x, otherwise);
}

// Gives every hidden state. A sequence keeps its state through its padding, so going backward it
// starts at its own end. As in ONNX Runtime, the last state of an empty one is zero.
static Val run_direction(Importer *im, const Layer *layer, int direction, bool is_backward,
                         Cell *cell, State *last) {
  bool has_c = layer->kind->states == 2;
  Val shares = read_weights(im, layer, direction, cell),
      *all = ARENA_NEW(&im->arena, Val, layer->steps);
  State state = {.h = initial_state(im, layer, INITIAL_H, direction)};
  if (has_c) state.c = initial_state(im, layer, INITIAL_C, direction);
  for (int64_t i = 0; i < layer->steps; i++) {
    int64_t t = is_backward ? layer->steps - 1 - i : i;
    State next = layer->kind->step(im, cell, item_at(im, shares, 0, t), state);
    all[t] = if_reached(im, layer, t, next.h, number(0));
    state.h = if_reached(im, layer, t, next.h, state.h);
    if (has_c) state.c = if_reached(im, layer, t, next.c, state.c);
  }
  last->h = if_reached(im, layer, 0, state.h, number(0));
  if (has_c) last->c = if_reached(im, layer, 0, state.c, number(0));
  return along(im, GRAPH_STACK, layer->layout, all, (int)layer->steps);
}

static Val unroll(Importer *im, const CellKind *kind) {
  Layer layer = {.kind = kind, .x = input(im, X), .layout = int_attribute(im, "layout", 0) != 0};
  REQUIRE(rank_of(im, layer.x) == 3 && rank_of(im, input(im, R)) == 3,
          "its input and its weights need rank 3");
  if (layer.layout) layer.x = PERMUTE(layer.x, 1, 0, 2);
  int direction = choice_attribute(im, "direction", "forward reverse bidirectional"),
      directions = direction == BIDIRECTIONAL ? 2 : 1;
  layer.directions = fixed(directions);
  layer.steps = fixed_at(im, layer.x, 0);
  layer.batch = size_at(im, layer.x, 1);
  layer.hidden = int_attribute(im, "hidden_size", fixed_at(im, input(im, R), 2));
  SUPPORT(layer.steps > 0 && layer.steps <= MOST_TIME_STEPS,
          "its sequence is empty, or longer than the limit of %d steps", MOST_TIME_STEPS);
  REQUIRE(float_attribute(im, "clip", 0).literal.value >= 0, "its clip is negative");
  if (im->opset < 7) ATTRIBUTE("output_sequence", INT); // it only makes the first output optional

  Cell cells[2] = {0};
  Val all[2], last_h[2], last_c[2];
  read_activations(im, kind, cells, directions);
  for (int i = 0; i < directions; i++) {
    State last = {0};
    all[i] = run_direction(im, &layer, i, i || direction == REVERSE, &cells[i], &last);
    last_h[i] = last.h;
    last_c[i] = last.c;
  }
  for (int i = 1; i <= kind->states; i++)
    narrowed_output(im, i,
                    along(im, GRAPH_STACK, layer.layout, i == 1 ? last_h : last_c, directions));
  return along(im, GRAPH_STACK, 1 + layer.layout, all, directions);
}

static Val rnn(Importer *im) {
  return unroll(im, &(CellKind){.gates = 1, .activations = 1, .states = 1, {TANH}, rnn_step});
}
static Val gru(Importer *im) {
  return unroll(im,
                &(CellKind){.gates = 3, .activations = 2, .states = 1, {SIGMOID, TANH}, gru_step});
}
static Val lstm(Importer *im) {
  return unroll(
      im, &(CellKind){.gates = 4, .activations = 3, .states = 2, {SIGMOID, TANH, TANH}, lstm_step});
}

const Operator recurrent_operators[] = {{"RNN", .convert = rnn, .widens = true},
                                        {"GRU", .convert = gru, .widens = true},
                                        {"LSTM", .convert = lstm, .widens = true},
                                        {0}};
