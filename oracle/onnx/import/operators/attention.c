// Attention, with its caches, masks and windows.
#include <math.h>

#include "oracle/onnx/import/core/importer.h"

enum { Q, K, V, ATTN_MASK, PAST_KEY, PAST_VALUE, NONPAD_LENGTHS }; // the inputs
enum { SCALED, CAPPED, MASKED, PROBABILITIES };                    // what the last output shows

static const Val NO_MASK = {.value = NO_VALUE};
static bool is_mask(Val mask) { return mask.value != NO_VALUE; }

// As [batch, heads, length, width].
static Val by_head(Importer *im, int position, const char *count_name) {
  Val x = input(im, position);
  Shape own = shape_of(im, x);
  Size heads = fixed(int_attribute(im, count_name, 0));
  REQUIRE(own.rank == rank_of(im, input(im, Q)) &&
              (own.rank == 4 || (own.rank == 3 && heads.number > 0)),
          "it needs rank 4, or rank 3 and %s", count_name);
  if (own.rank == 4) return x;
  Shape split = {4, {own.at[0], own.at[1], heads, size_quotient(im, own.at[2], heads)}};
  return PERMUTE(reshape(im, x, split), 0, 2, 1, 3);
}

static Val after_cache(Importer *im, int cache, Val x) {
  if (!has_input(im, cache)) return x;
  Val past = input(im, cache);
  size_op(im, GRAPH_ADD, size_at(im, past, 2), size_at(im, x, 2)); // so that size_at finds it
  return ALONG(CONCAT, 2, past, x);
}

static Val hidden_unless(Importer *im, Val is_allowed, Val mask) {
  if (!is_mask(mask)) return is_allowed;
  return holds_floats(im, mask) ? OP(WHERE, is_allowed, mask, number(-INFINITY))
                                : OP(AND, is_allowed, mask);
}

// From opset 24, a mask that is too short hides the keys past its end.
static Val given_mask(Importer *im, Val q, Size keys) {
  if (!has_input(im, ATTN_MASK)) return NO_MASK;
  Val mask = input(im, ATTN_MASK);
  DType own = dtype_of(im, mask);
  if (own != DT_BOOL && own != dtype_of(im, q))
    mask = cast(im, mask, dtype_of(im, q) == DT_F64 ? DT_F64 : DT_F32);
  if (!rank_of(im, mask)) return unsqueeze(im, mask, 0, 1);
  Size length = size_at(im, mask, -1);
  if (im->opset < 24 || length.value != NO_VALUE || keys.value != NO_VALUE) return mask;
  REQUIRE(length.number <= keys.number, "its mask is longer than its keys");
  return pad_axis(im, mask, rank_of(im, mask) - 1, 0, keys.number - length.number,
                  own == DT_BOOL ? 0 : -INFINITY);
}

// Adds what the positions of a query and a key forbid. A query's position counts the keys that come
// before the first query.
static Val with_positions(Importer *im, Val mask, Size queries, Size keys, bool is_causal) {
  Val key = ramp(im, keys, 0), query = ramp(im, queries, 1);
  if (has_input(im, NONPAD_LENGTHS)) {
    REQUIRE(!has_input(im, PAST_KEY), "it has both a past and nonpad_kv_seqlen");
    Val lengths = unsqueeze(im, input(im, NONPAD_LENGTHS), 1, 3);
    mask = hidden_unless(im, OP(LT, key, lengths), mask);
    query = OP(ADD, query, OP(SUB, lengths, size_as_value(im, queries)));
  } else if (has_input(im, PAST_KEY)) {
    query = OP(ADD, query, size_as_value(im, size_at(im, input(im, PAST_KEY), 2)));
  }
  int64_t left = int_attribute(im, "left_window_size", -1);
  int64_t right = int_attribute(im, "right_window_size", -1);
  REQUIRE(left >= -1 && right >= -1, "the size of a window is below -1");
  if (is_causal) right = 0;
  Val ahead = OP(SUB, key, query);
  if (left >= 0) mask = hidden_unless(im, OP(GE, ahead, number(-left)), mask);
  return right >= 0 ? hidden_unless(im, OP(LE, ahead, number(right)), mask) : mask;
}

// ONNX gives zeros to a query that may attend to no key, where our op leaves it unspecified.
static Val attends_to_any(Importer *im, Val mask) {
  if (holds_floats(im, mask)) mask = OP(NE, mask, number(-INFINITY));
  Val flags = cast(im, mask, DT_U8);
  return cast(im, reduce(im, GRAPH_MAX, flags, 1u << (rank_of(im, mask) - 1), true), DT_BOOL);
}

static Val shown_scores(Importer *im, const GraphNode *node, Val q, Val k, Val mask,
                        int64_t stage) {
  DType own = dtype_of(im, q);
  Shape heads = shape_of(im, q), keys = shape_of(im, k);
  begin_formula(im);
  Size each = size_quotient(im, heads.at[1], keys.at[1]);
  k = expand(im, unsqueeze(im, widen(im, k), 2, 1),
             (Shape){5, {keys.at[0], keys.at[1], each, keys.at[2], keys.at[3]}});
  keys.at[1] = heads.at[1];
  Val scale =
      number(literal_is_given(node->scale) ? node->scale.value : 1 / sqrtl(fixed_at(im, q, 3)));
  Val y = OP(MUL, OP(MATMUL, widen(im, q), PERMUTE(reshape(im, k, keys), 0, 1, 3, 2)), scale);
  if (stage >= CAPPED && literal_is_given(node->softcap)) {
    Val cap = number(node->softcap.value);
    y = OP(MUL, OP(TANH, OP(DIV, y, cap)), cap);
  }
  if (stage >= MASKED && is_mask(mask))
    y = holds_floats(im, mask) ? OP(ADD, y, widen(im, mask)) : hidden_unless(im, mask, y);
  if (stage == PROBABILITIES) y = ALONG(SOFTMAX, 3, y);
  if (stage == PROBABILITIES && is_mask(mask))
    y = OP(WHERE, attends_to_any(im, mask), y, number(0));
  return cast(im, y, own);
}

static Val attend(Importer *im, GraphNode node, Val q, Val k, Val v, Val mask) {
  DType own = dtype_of(im, q), common = own;
  if (dtype_of(im, v) != own) {
    begin_formula(im);
    common = own == DT_F64 || dtype_of(im, v) == DT_F64 ? DT_F64 : DT_F32;
    if (is_mask(mask) && holds_floats(im, mask)) mask = cast(im, mask, common);
  }
  Val operands[] = {cast(im, q, common), cast(im, k, common), cast(im, v, common), mask};
  return cast(im, emit(im, node, operands, 3 + is_mask(mask)), own);
}

static Val attention(Importer *im) {
  REQUIRE(has_input(im, PAST_KEY) == has_input(im, PAST_VALUE), "it has only half of a past");
  Val q = by_head(im, Q, "q_num_heads");
  Val k = after_cache(im, PAST_KEY, by_head(im, K, "kv_num_heads"));
  Val v = after_cache(im, PAST_VALUE, by_head(im, V, "kv_num_heads"));
  output(im, 1, k);
  output(im, 2, v);
  GraphNode node = graph_node_defaults(GRAPH_ATTENTION);
  if (ATTRIBUTE("scale", FLOAT)) node.scale = float_attribute(im, "scale", 0).literal;
  Val cap = float_attribute(im, "softcap", 0);
  if (cap.literal.value > 0) node.softcap = cap.literal;
  ATTRIBUTE("softmax_precision", INT); // it does not change the function

  Size queries = size_at(im, q, 2), keys = size_at(im, k, 2);
  bool is_causal = int_attribute(im, "is_causal", 0);
  node.causal = is_causal && !has_input(im, PAST_KEY) && !has_input(im, NONPAD_LENGTHS);
  Val given = given_mask(im, q, keys);
  Val mask = with_positions(im, given, queries, keys, is_causal && !node.causal);
  Val whole_mask = with_positions(im, given, queries, keys, is_causal);
  Val y = attend(im, node, q, k, v, mask);
  if (is_mask(mask)) y = OP(WHERE, attends_to_any(im, whole_mask), y, number(0));
  if (rank_of(im, input(im, Q)) == 3) {
    Shape own = shape_of(im, y);
    y = reshape(im, PERMUTE(y, 0, 2, 1, 3),
                (Shape){3, {own.at[0], queries, size_op(im, GRAPH_MUL, own.at[1], own.at[3])}});
  }
  int64_t stage = int_attribute(im, "qk_matmul_output_mode", SCALED);
  REQUIRE(stage >= SCALED && stage <= PROBABILITIES, "qk_matmul_output_mode is not 0 to 3");
  if (has_output(im, 3)) output(im, 3, shown_scores(im, &node, q, k, whole_mask, stage));
  return y;
}

const Operator attention_operators[] = {{"Attention", .convert = attention}, {0}};
