// Every move. Each builds on `x` and returns its result; those that serve several ops are told
// which.
#pragma once

#include "fuzz/generate/generator.h"

typedef ValueId Move(Generator *g, GraphOp op, ValueId x);

// elementwise.c
Move move_unary, move_math, move_binary, move_div, move_pow, move_mulacc, move_divide_integers,
    move_shift, move_compare, move_where, move_cast, move_bitcast, move_draws;
ValueId gen_positive(Generator *g, ValueId x); // a float made from `x` that is above 0
ValueId gen_tame(Generator *g, ValueId x);     // a float scaled to where `exp` is moderate

// movement.c
Move move_reshape, move_permute, move_expand, move_flip, move_pad, move_shrink, move_slice,
    move_join, move_device;
ValueId gen_view(Generator *g, ValueId x); // one movement that copies nothing

// reductions.c
Move move_reduce, move_matmul, move_scan, move_arg, move_sort, move_gather, move_take_along_axis,
    move_dynamic_slice, move_multinomial;

// The product of x and another operand, perhaps in a wider dtype. `on_left` is of the other.
ValueId gen_product(Generator *g, ValueId x, ValueId other, bool on_left);

// windows.c and layers.c
Move move_conv, move_pool, move_activation, move_norm, move_attention, move_quantize,
    move_dequantize, move_resize;

// A mask for attention, whose scores have this shape.
ValueId gen_attention_mask(Generator *g, DType dtype, GenShape scores);
void gen_attention_arguments(Generator *g, GraphNode *node);
// A window that fits x. A convolution's kernel is its weights' shape, and not an argument.
GraphNode gen_window(Generator *g, GraphOp op, ValueId x, int64_t *kernel);

// state.c, sizes.c, functions.c and gradients.c
Move move_assign, motif_alias, move_size, move_function, move_call_again, move_grad,
    motif_one_adjoint, motif_transposed_gradient;
// Moves the statements since `start` into a function, and calls it for `result`.
ValueId gen_outline(Generator *g, Mark start, ValueId result);
ValueId gen_loss(Generator *g, ValueId x); // a scalar

// motifs.c: the patterns behind bugs in real compilers
Move motif_division_chain, motif_narrow_then_widen, motif_past_32_bits, motif_huge_axis,
    motif_view_chain, motif_padding, motif_cast_chain, motif_two_depths, motif_constants,
    motif_twins, motif_bound, motif_masked_sum, motif_algebra;

// corners.c
Move motif_identity, motif_edges, motif_sweep, motif_dropped_operand, motif_long_axis;

// fusions.c
Move fusion_gelu, fusion_norm, fusion_attention, fusion_product, fusion_conv_norm, fusion_quantised;

// networks.c
Move motif_dense, motif_normalise, motif_softmax, motif_attention, motif_conv_block,
    motif_training_step;
