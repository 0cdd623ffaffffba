#include "engine/graph/signature.h"

#include <string.h>

enum { ANY_OP = -1 };
#define BARE(spelling, type, field) \
  { .name = (spelling), .kind = ARGUMENT_##type, .offset = offsetof(GraphNode, field) }
#define LABELLED(spelling, type, field) \
  { (spelling), ARGUMENT_##type, offsetof(GraphNode, field), .labelled = true }

#define WORD(spelling, field, choices) \
  { (spelling), ARGUMENT_WORD, offsetof(GraphNode, field), .labelled = true, .words = (choices) }

static const char *const MODES[] = {"nearest", "linear", "cubic", NULL};
static const char *const COORDINATES[] = {"half_pixel", "align_corners", "asymmetric", NULL};

// The first entry that fits is taken, so an op's own meaning of a name comes before the usual one.
static const struct {
  int op;
  Argument argument;
} ARGUMENTS[] = {
    {GRAPH_VAR, BARE("min", INTEGER, var.min)},
    {GRAPH_VAR, BARE("max", INTEGER, var.max)},
    {GRAPH_VAR, BARE("value", INTEGER, var.value)},
    {GRAPH_ARANGE, BARE("n", LENGTH, shape)},
    {ANY_OP, BARE("dtype", DTYPE, dtype)},
    {ANY_OP, BARE("shape", SHAPE, shape)},
    {ANY_OP, BARE("axes", AXES, axes)},
    {ANY_OP, BARE("value", LITERAL, value)},
    {ANY_OP, BARE("widths", WIDTHS, bounds)},
    {ANY_OP, BARE("bounds", BOUNDS, bounds)},
    {ANY_OP, BARE("k", INTEGER, count)},
    {ANY_OP, BARE("n", INTEGER, count)},
    {ANY_OP, BARE("low", LITERAL, low)},
    {ANY_OP, BARE("high", LITERAL, high)},
    {ANY_OP, BARE("mean", LITERAL, mean)},
    {ANY_OP, BARE("std", LITERAL, std)},
    {ANY_OP, BARE("kernel", SPATIAL, kernel)},
    {ANY_OP, LABELLED("axis", INTEGER, axis)},
    {ANY_OP, LABELLED("values", VALUES, values)},
    {ANY_OP, LABELLED("seed", SEED, seed)},
    {ANY_OP, LABELLED("file", FILE, file)},
    {ANY_OP, LABELLED("keepdims", FLAG, keepdims)},
    {ANY_OP, LABELLED("descending", FLAG, descending)},
    {ANY_OP, LABELLED("replacement", FLAG, replacement)},
    {ANY_OP, LABELLED("precompile", FLAG, precompile)},
    {ANY_OP, LABELLED("precompile_backward", FLAG, precompile_backward)},
    {ANY_OP, LABELLED("stride", SPATIAL, stride)},
    {ANY_OP, LABELLED("padding", PADDING, padding)},
    {ANY_OP, LABELLED("dilation", SPATIAL, dilation)},
    {ANY_OP, LABELLED("output_padding", SPATIAL, output_padding)},
    {ANY_OP, LABELLED("fused", FLAG, fused)},
    {ANY_OP, LABELLED("saturate", FLAG, saturate)},
    {ANY_OP, LABELLED("approximate", FLAG, approximate)},
    {ANY_OP, LABELLED("causal", FLAG, causal)},
    {ANY_OP, LABELLED("scale", LITERAL, scale)},
    {ANY_OP, LABELLED("softcap", LITERAL, softcap)},
    {ANY_OP, LABELLED("eps", LITERAL, eps)},
    {ANY_OP, LABELLED("block", INTEGER, count)},
    {ANY_OP, LABELLED("steps", STEPS, axes)},
    {ANY_OP, LABELLED("strides", STRIDES, strides)},
    {ANY_OP, LABELLED("offset", INTEGER, offset)},
    {ANY_OP, WORD("mode", mode, MODES)},
    {ANY_OP, WORD("coordinates", coordinates, COORDINATES)},
    {ANY_OP, LABELLED("groups", INTEGER, groups)},
    {ANY_OP, LABELLED("device", INTEGER, device)},
    {ANY_OP, LABELLED("devices", INTEGER, count)},
};

static Argument find_argument(GraphOp op, const char *name, size_t length) {
  for (int i = 0; i < COUNT_OF(ARGUMENTS); i++) {
    const Argument *argument = &ARGUMENTS[i].argument;
    if ((ARGUMENTS[i].op == ANY_OP || ARGUMENTS[i].op == (int)op) && *argument->name == *name &&
        strncmp(argument->name, name, length) == 0 && !argument->name[length])
      return *argument;
  }
  UNREACHABLE("%s has an argument with no field: %s", graph_op_info[op].name, name);
}

Signature signature_of(GraphOp op) {
  Signature signature = {0};
  for (const char *word = graph_op_info[op].signature; *word; word += strspn(word, "? ")) {
    CHECK(signature.count < MAX_ARGUMENTS, "%s has too many arguments", graph_op_info[op].name);
    size_t length = strcspn(word, "? ");
    Argument *argument = &signature.items[signature.count++];
    *argument = find_argument(op, word, length);
    word += length;
    argument->optional = *word == '?';
  }
  return signature;
}
