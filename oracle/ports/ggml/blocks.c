// Quantised weights. A graph decodes the fields of the blocks with its own ops, as
// docs/writing-a-port.md shows. Where a product's weights are decoded so, ggml gets those fields
// packed into its blocks.
#include <string.h>

#include "oracle/ports/ggml/builder.h"

enum { BLOCK = 32, SUB_BLOCKS = 8, SUPER_BLOCK = BLOCK * SUB_BLOCKS };

// The layouts of ggml-common.h, which ggml does not install.
typedef struct {
  ggml_fp16_t scale;
  int8_t quants[BLOCK];
} BlockQ8_0;

typedef struct {
  ggml_fp16_t scale;
  uint8_t quants[BLOCK / 2];
} BlockQ4_0;

typedef struct {
  ggml_fp16_t scale, minimum;
  uint8_t factors[12]; // of the scale and of the minimum, in 6 bits each for each sub-block
  uint8_t quants[SUPER_BLOCK / 2];
} BlockQ4_K;

// Whether `v` scales known integers of that dtype to f32 in blocks along that axis.
static bool is_dequantised(const Value *v, DType quants, int axis, int64_t block, int zero) {
  if (!value_is(v, "dequantize") || v->dtype != F32) return false;
  const Value *given = v->operand_count > 2 ? v->operands[2] : NULL;
  return (given ? value_is(given, "const") && given->literal == zero : !zero) &&
         v->operands[0]->dtype == quants && value_is_known(v->operands[0]) &&
         integer_argument(v, "axis") == axis && integer_argument(v, "block") == block &&
         v->shape[axis] % block == 0;
}

static bool has_f16_scales(const Value *v) {
  return v->operands[1]->dtype == F16 && value_is_known(v->operands[1]);
}

static int quant(const Value *v, int64_t index) {
  return (int)value_element(v->operands[0], index);
}

static ggml_fp16_t scale(const Value *v, int64_t block) {
  return ggml_fp32_to_fp16((float)value_element(v->operands[1], block));
}

// Each of these returns NULL unless `w` is in its format.

static void *pack_q8_0(Builder *b, const Value *w) {
  if (!is_dequantised(w, I8, 1, BLOCK, 0) || !has_f16_scales(w)) return NULL;
  BlockQ8_0 *blocks = allocate(b->memory, w->elements / BLOCK, sizeof *blocks);
  for (int64_t i = 0; i < w->elements / BLOCK; i++) {
    blocks[i].scale = scale(w, i);
    for (int j = 0; j < BLOCK; j++) blocks[i].quants[j] = (int8_t)quant(w, i * BLOCK + j);
  }
  return blocks;
}

// The first `count` elements go into the low halves of as many bytes, and the next into the high.
static void pack_nibbles(const Value *w, int64_t first, int count, uint8_t *bytes) {
  for (int i = 0; i < count; i++) bytes[i] = quant(w, first + i) | quant(w, first + count + i) << 4;
}

static void *pack_q4_0(Builder *b, const Value *w) {
  if (!is_dequantised(w, U4, 1, BLOCK, 8) || !has_f16_scales(w)) return NULL;
  BlockQ4_0 *blocks = allocate(b->memory, w->elements / BLOCK, sizeof *blocks);
  for (int64_t i = 0; i < w->elements / BLOCK; i++) {
    blocks[i].scale = scale(w, i);
    pack_nibbles(w, i * BLOCK, BLOCK / 2, blocks[i].quants);
  }
  return blocks;
}

// Whether `v` has a 6-bit factor for each sub-block of `steps`, times an f16 for each super-block.
static bool has_factors_for(const Value *v, const Value *steps) {
  bool has = is_dequantised(v, U8, 1, SUB_BLOCKS, 0) && has_f16_scales(v) && v->rank == 3 &&
             v->shape[0] == steps->shape[0] && v->shape[1] == steps->shape[1] && v->shape[2] == 1;
  for (int64_t i = 0; has && i < v->elements; i++) has = quant(v, i) < 64;
  return has;
}

static void *pack_q4_k(Builder *b, const Value *w) {
  if (!value_is(w, "reshape") || !value_is(w->operands[0], "sub")) return NULL;
  const Value *steps = w->operands[0]->operands[0], *minima = w->operands[0]->operands[1];
  if (steps->rank != 3 || !is_dequantised(steps, U4, 2, BLOCK, 0) ||
      steps->shape[0] != w->shape[0] || !has_factors_for(steps->operands[1], steps) ||
      !has_factors_for(minima, steps))
    return NULL;
  const Value *scales = steps->operands[1];
  BlockQ4_K *blocks = allocate(b->memory, w->elements / SUPER_BLOCK, sizeof *blocks);
  for (int64_t i = 0; i < w->elements / SUPER_BLOCK; i++) {
    BlockQ4_K *block = &blocks[i];
    block->scale = scale(scales, i);
    block->minimum = scale(minima, i);
    // Four sub-blocks have whole factors, whose spare bits are the top ones of the other four's.
    for (int j = 0; j < 4; j++) {
      int64_t whole = i * SUB_BLOCKS + j, split = whole + 4;
      block->factors[j] = quant(scales, whole) | quant(scales, split) >> 4 << 6;
      block->factors[j + 4] = quant(minima, whole) | quant(minima, split) >> 4 << 6;
      block->factors[j + 8] = (quant(scales, split) & 15) | (quant(minima, split) & 15) << 4;
      pack_nibbles(steps, i * SUPER_BLOCK + j * 2 * BLOCK, BLOCK, block->quants + j * BLOCK);
    }
  }
  return blocks;
}

static const struct {
  enum ggml_type type;
  size_t bytes;
  void *(*pack)(Builder *b, const Value *w);
} FORMATS[] = {{GGML_TYPE_Q8_0, sizeof(BlockQ8_0), pack_q8_0},
               {GGML_TYPE_Q4_0, sizeof(BlockQ4_0), pack_q4_0},
               {GGML_TYPE_Q4_K, sizeof(BlockQ4_K), pack_q4_k}};

Tensor *build_block_product(Builder *b, const Value *v) {
  const Value *right = v->operands[1];
  if (v->operands[0]->dtype != F32 || !value_is(right, "permute") || right->rank != 2 ||
      !right->elements || integer_at(argument(right, "axes"), 0) != 1)
    return NULL;
  const Value *w = right->operands[0];
  for (int i = 0; i < COUNT_OF(FORMATS); i++) {
    const void *blocks = FORMATS[i].pack(b, w);
    if (!blocks) continue;
    GGML_ASSERT(ggml_type_size(FORMATS[i].type) == FORMATS[i].bytes);
    Tensor *x = f32_operand(b, v, 0);
    if (!b->uses[USES_REPACKING])
      return product_of_rows(b, leaf(b, FORMATS[i].type, shape_of(w), blocks), x);
    Tensor *weights = new_tensor(b, FORMATS[i].type, shape_of(w));
    Tensor *product = product_of_rows(b, weights, x);
    write_contents(b, weights, blocks);
    write_line(b, "session_repack(&s, %s, %s_data);", product->name, weights->name);
    session_repack(b->session, product, blocks);
    return product;
  }
  return NULL;
}

// ggml has no cast from bytes, so they are widened as they are loaded.
static Tensor *widened(Builder *b, const Value *v, int index, Shape shape) {
  const Value *x = v->operands[index];
  if (x->dtype < I32 && !value_is_known(x)) decline(b, "dequantize of computed bytes");
  Tensor *t = x->dtype < I32 ? leaf_of_known(b, GGML_TYPE_F32, x) : f32_operand(b, v, index);
  return x->elements == 1 ? t : reshaped(b, t, shape);
}

// Anywhere else it is a subtraction and a product, which broadcast over each block.
Tensor *build_dequantize(Builder *b, const Value *v) {
  Shape whole = shape_of(v), each = whole;
  if (v->operands[1]->rank) {
    int axis = (int)integer_argument(v, "axis");
    int64_t length = v->shape[axis], block = integer_argument(v, "block");
    int64_t inner = value_span(v, axis + 1, v->rank), outer = value_span(v, 0, axis);
    if (block > length) block = length;
    if (block && length % block) decline(b, "a short last block");
    whole =
        block ? (Shape){{inner, block, length / block, outer}} : (Shape){{inner, 1, length, outer}};
    each = block ? (Shape){{inner, 1, length / block, outer}} : (Shape){{1, 1, length, 1}};
  }
  Tensor *x = with_whole_rows(b, widened(b, v, 0, whole));
  if (v->operand_count > 2) {
    Tensor *zero = widened(b, v, 2, each);
    x = CALL(ggml_sub, x, zero);
  }
  Tensor *scales = widened(b, v, 1, each);
  return CALL(ggml_mul, x, scales);
}
