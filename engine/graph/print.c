// Prints a graph in one canonical form, which leaves out arguments that are at their defaults.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/graph/literal.h"
#include "engine/graph/signature.h"
#include "engine/graph/text.h"

enum { VALUES_A_LINE = 16 };

typedef struct {
  const Graph *graph;
  const GraphBlock *block;
  FILE *out;
} Printer;

static void print_name(const Printer *p, ValueId value) {
  fputs(p->block->values.items[value].name, p->out);
}

static void separate(const Printer *p, int index) {
  if (index) fputs(", ", p->out);
}

static void print_name_run(const Printer *p, ValueId first, int count) {
  for (int i = 0; i < count; i++) separate(p, i), print_name(p, first + i);
}

static void print_size(const Printer *p, Size size) {
  if (size.value == NO_VALUE)
    fprintf(p->out, "%" PRId64, size.number);
  else
    print_name(p, size.value);
}

static void print_sizes(const Printer *p, const Size *sizes, int count) {
  fputc('[', p->out);
  for (int i = 0; i < count; i++) separate(p, i), print_size(p, sizes[i]);
  fputc(']', p->out);
}

static void print_pairs(const Printer *p, const SizeList *sizes) {
  fputc('[', p->out);
  for (int i = 0; i < sizes->count; i += 2) separate(p, i), print_sizes(p, &sizes->items[i], 2);
  fputc(']', p->out);
}

static void print_integers(const Printer *p, const int64_t *integers, int count) {
  fputc('[', p->out);
  for (int i = 0; i < count; i++) fprintf(p->out, "%s%" PRId64, i ? ", " : "", integers[i]);
  fputc(']', p->out);
}

static void print_padding(const Printer *p, const GraphNode *node) {
  fputc('[', p->out);
  for (int axis = 0; axis < graph_window_rank(node->op); axis++) {
    separate(p, axis);
    if (window_pads_evenly(node))
      fprintf(p->out, "%" PRId64, node->padding[axis][0]);
    else
      print_integers(p, node->padding[axis], 2);
  }
  fputc(']', p->out);
}

// Prints the elements of `data`, or `values` when that is NULL.
static void print_values(const Printer *p, const LiteralList *values, const Tensor *data) {
  int64_t count = data ? tensor_type_elements(&data->type) : values->count;
  fputc('[', p->out);
  for (int64_t i = 0; i < count; i++) {
    if (i) fputc(',', p->out);
    if (count > VALUES_A_LINE && i % VALUES_A_LINE == 0)
      fputs("\n    ", p->out);
    else if (i)
      fputc(' ', p->out);
    if (data)
      literal_print_element(data, i, p->out);
    else
      literal_print(values->items[i], p->out);
  }
  fputc(']', p->out);
}

static void print_argument(const Printer *p, const Argument *argument, const GraphNode *node) {
  const void *field = argument_field(argument, node);
  switch (argument->kind) {
  case ARGUMENT_DTYPE: fputs(dtype_info[node->dtype].name, p->out); break;
  case ARGUMENT_INTEGER: fprintf(p->out, "%" PRId64, *(const int64_t *)field); break;
  case ARGUMENT_FLAG: fputs(*(const bool *)field ? "true" : "false", p->out); break;
  case ARGUMENT_LITERAL: literal_print(*(const Literal *)field, p->out); break;
  case ARGUMENT_WORD: fputs(argument->words[*(const int *)field], p->out); break;
  case ARGUMENT_SPATIAL: print_integers(p, field, graph_window_rank(node->op)); break;
  case ARGUMENT_PADDING: print_padding(p, node); break;
  case ARGUMENT_SHAPE: print_sizes(p, node->shape.items, node->shape.count); break;
  case ARGUMENT_LENGTH: print_size(p, node->shape.items[0]); break;
  case ARGUMENT_WIDTHS:
  case ARGUMENT_BOUNDS: print_pairs(p, &node->bounds); break;
  case ARGUMENT_STEPS:
  case ARGUMENT_AXES: print_integers(p, node->axes.items, node->axes.count); break;
  case ARGUMENT_STRIDES: print_integers(p, node->strides.items, node->strides.count); break;
  case ARGUMENT_SEED:
    if (node->seed.value == NO_VALUE)
      fprintf(p->out, "%" PRIu64, (uint64_t)node->seed.number);
    else
      print_name(p, node->seed.value);
    break;
  case ARGUMENT_VALUES:
    print_values(p, &node->values, node->source == INPUT_DATA ? &node->data : NULL);
    break;
  case ARGUMENT_FILE: fprintf(p->out, "\"%s\"", node->file); break;
  }
}

// Whether the parser would give an optional argument this value by itself.
static bool may_leave_out(const Argument *argument, const GraphNode *node) {
  GraphNode defaults = graph_node_defaults(node->op);
  if (graph_op_is(node->op, IS_POOL)) memcpy(defaults.stride, node->kernel, sizeof defaults.stride);
  const void *field = argument_field(argument, node), *usual = argument_field(argument, &defaults);
  switch (argument->kind) {
  case ARGUMENT_INTEGER: {
    // With no `axis=`, a last literal operand of stack or concat could be read as the axis.
    bool variadic = graph_op_info[node->op].operands == ANY_COUNT;
    return !variadic && *(const int64_t *)field == *(const int64_t *)usual;
  }
  case ARGUMENT_FLAG: return *(const bool *)field == *(const bool *)usual;
  case ARGUMENT_LITERAL:
    return (node->op == GRAPH_INPUT && !input_has_range(node)) ||
           (node->op == GRAPH_ATTENTION && !literal_is_given(*(const Literal *)field)) ||
           literal_equal(*(const Literal *)field, *(const Literal *)usual);
  case ARGUMENT_WORD: return *(const int *)field == *(const int *)usual;
  case ARGUMENT_SPATIAL:
    return !memcmp(field, usual, graph_window_rank(node->op) * sizeof *node->stride);
  case ARGUMENT_PADDING:
    return !memcmp(field, usual, graph_window_rank(node->op) * sizeof *node->padding);
  case ARGUMENT_STEPS: return node->axes.count == 0;
  case ARGUMENT_STRIDES: return node->strides.count == 0;
  case ARGUMENT_DTYPE: return !node->has_dtype;
  case ARGUMENT_SHAPE: return node->shape.count == 0;
  case ARGUMENT_AXES: return node->all_axes;
  case ARGUMENT_SEED: return node->source != INPUT_SEED;
  case ARGUMENT_VALUES: return node->source != INPUT_VALUES && node->source != INPUT_DATA;
  case ARGUMENT_FILE: return node->source != INPUT_UNBOUND || !node->file;
  case ARGUMENT_LENGTH:
  case ARGUMENT_WIDTHS:
  case ARGUMENT_BOUNDS: break;
  }
  return false;
}

static void print_arguments(const Printer *p, const GraphNode *node, int items) {
  Signature signature = signature_of(node->op);
  for (int i = 0; i < signature.count; i++) {
    const Argument *argument = &signature.items[i];
    if (argument->optional && may_leave_out(argument, node)) continue;
    separate(p, items++);
    if (argument->labelled || argument->optional) fprintf(p->out, "%s=", argument->name);
    print_argument(p, argument, node);
  }
}

void graph_print_arguments(const GraphBlock *block, const GraphNode *node, FILE *out) {
  print_arguments(&(Printer){.block = block, .out = out}, node, 0);
}

static void print_node(const Printer *p, const GraphNode *node) {
  if (node->op == GRAPH_INPUT && node->source == INPUT_FREE) return;
  if (p->block->name) fputs("  ", p->out);
  print_name_run(p, node->result, node->result_count);
  fprintf(p->out, " = %s(", graph_op_info[node->op].name);
  int items = 0;
  if (node->op == GRAPH_CALL)
    items++, fputs(p->graph->functions.items[node->function]->name, p->out);
  for (int i = 0; i < node->operands.count; i++) {
    const Operand *operand = &node->operands.items[i];
    separate(p, items++);
    if (operand->value == NO_VALUE)
      literal_print(operand->literal, p->out);
    else
      print_name(p, operand->value);
  }
  print_arguments(p, node, items);
  fputs(")\n", p->out);
}

static void print_block(const Printer *p, const char *keyword) {
  const GraphBlock *block = p->block;
  for (int i = 0; i < block->nodes.count; i++) print_node(p, &block->nodes.items[i]);
  if (block->outputs_inferred || !block->outputs.count) return;
  fputs(keyword, p->out);
  for (int i = 0; i < block->outputs.count; i++)
    separate(p, i), print_name(p, block->outputs.items[i]);
  fputc('\n', p->out);
}

// Every line gets its `#`, so that no comment can become a statement.
static void print_comment(const char *comment, FILE *out) {
  for (const char *line = comment;; line++) {
    int length = (int)strcspn(line, "\r\n");
    fprintf(out, "#%s%.*s\n", length ? " " : "", length, line);
    line += length;
    if (!*line) return;
  }
}

void graph_print(const Graph *graph, FILE *out) {
  if (graph->comment) print_comment(graph->comment, out);
  for (int i = 0; i < graph->functions.count; i++) {
    Printer body = {graph, graph->functions.items[i], out};
    fprintf(out, "func %s(", body.block->name);
    print_name_run(&body, 0, body.block->parameter_count);
    fputs(") {\n", out);
    print_block(&body, "  return ");
    fputs("}\n", out);
  }
  Printer program = {graph, &graph->main, out};
  print_block(&program, "output ");
  for (int i = 0; i < graph->expects.count; i++) {
    const GraphExpect *expect = &graph->expects.items[i];
    fprintf(out, "expect %s = ", graph->main.values.items[expect->value].name);
    print_values(&program, &expect->values, NULL);
    fputc('\n', out);
  }
}

char *graph_to_text(const Graph *graph) {
  char *text = NULL;
  size_t length;
  FILE *out = open_memstream(&text, &length);
  if (!out) return NULL;
  graph_print(graph, out);
  bool written = !ferror(out);
  if (fclose(out) == 0 && written) return text;
  free(text);
  return NULL;
}
