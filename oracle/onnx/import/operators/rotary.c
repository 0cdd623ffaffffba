// Rotary position embeddings: each pair of a head's channels is turned by an angle.
#include "oracle/onnx/import/core/importer.h"

// The cosines or sines of each token, with an axis of size 1 for the heads.
static Val per_token(Importer *im, int position, int64_t pairs, int head_axis) {
  Val cache = widened_input(im, position);
  if (has_input(im, 3)) {
    REQUIRE(rank_of(im, cache) == 2, "with position ids, its caches need rank 2");
    cache = OP(GATHER, cache, input(im, 3));
  }
  REQUIRE(rank_of(im, cache) == 3 && fixed_at(im, cache, 2) == pairs,
          "its caches do not give each token one angle for each rotated pair");
  return unsqueeze(im, cache, head_axis, 1);
}

static Val rotary_embedding(Importer *im) {
  Val x = input(im, 0);
  Shape own = shape_of(im, x);
  int64_t heads = int_attribute(im, "num_heads", 0);
  REQUIRE(own.rank == 4 || (own.rank == 3 && heads > 0),
          "it needs rank 4, or rank 3 and num_heads");
  if (own.rank == 3)
    x = reshape(
        im, x,
        (Shape){4,
                {own.at[0], own.at[1], fixed(heads), size_quotient(im, own.at[2], fixed(heads))}});
  int64_t width = fixed_at(im, x, 3), rotated = int_attribute(im, "rotary_embedding_dim", 0);
  if (!rotated) rotated = width;
  REQUIRE(rotated > 0 && rotated <= width && rotated % 2 == 0,
          "the rotated part of a head is odd, empty or larger than the head");
  int head_axis = own.rank == 4 ? 1 : 2, pair_axis = int_attribute(im, "interleaved", 0) ? 4 : 3;
  Val cosine = per_token(im, 1, rotated / 2, head_axis),
      sine = per_token(im, 2, rotated / 2, head_axis);

  Val part = rotated < width ? slice(im, x, 3, fixed(0), fixed(rotated)) : x;
  Shape paired = shape_of(im, part);
  paired.rank = 5;
  paired.at[3] = paired.at[4] = fixed(rotated / 2);
  paired.at[pair_axis] = fixed(2);
  Val pairs = reshape(im, part, paired), a = item_at(im, pairs, pair_axis, 0),
      b = item_at(im, pairs, pair_axis, 1);
  Val real = OP(SUB, OP(MUL, cosine, a), OP(MUL, sine, b));
  Val imaginary = OP(ADD, OP(MUL, sine, a), OP(MUL, cosine, b));
  Val y = reshape(im, ALONG(STACK, pair_axis, real, imaginary), shape_of(im, part));
  if (rotated < width) y = ALONG(CONCAT, 3, y, slice(im, x, 3, fixed(rotated), fixed(width)));
  return own.rank == 3 ? reshape(im, y, own) : y;
}

const Operator rotary_operators[] = {
    {"RotaryEmbedding", .convert = rotary_embedding, .widens = true}, {0}};
