// Reads the right side of a statement: the op, its operands, and the arguments of its signature.
#include <string.h>

#include "engine/graph/npy.h"
#include "engine/graph/parser.h"
#include "engine/graph/signature.h"
#include "engine/os/path.h"

static const char *const SPATIAL_AXES[] = {NULL, "[length]", "[height, width]",
                                           "[depth, height, width]"};

static bool at_integer(const Parser *p) {
  return p->token.kind == TOKEN_LITERAL && p->token.literal.kind == LITERAL_INTEGER;
}

static bool parse_integer(Parser *p, int64_t *out) {
  if (!at_integer(p)) return parser_expected(p, "an integer");
  long double value = p->token.literal.value;
  if (value < INT64_MIN || value > INT64_MAX)
    return error_at(p->err, p->token.pos, "%.*s does not fit i64", TOKEN_TEXT(&p->token));
  *out = (int64_t)value;
  parser_advance(p);
  return true;
}

static bool parse_literal(Parser *p, Literal *out) {
  if (p->token.kind != TOKEN_LITERAL) return parser_expected(p, "a number, true or false");
  *out = p->token.literal;
  parser_advance(p);
  return true;
}

static bool parse_flag(Parser *p, bool *out) {
  const Literal *literal = &p->token.literal;
  if (p->token.kind != TOKEN_LITERAL || literal->kind == LITERAL_FLOAT ||
      (literal->value != 0 && literal->value != 1))
    return parser_expected(p, "true or false");
  *out = literal->value != 0;
  parser_advance(p);
  return true;
}

static bool at_dtype(const Parser *p, DType *out) {
  for (*out = 0; (int)*out < DTYPE_COUNT; ++*out)
    if (token_is_word(&p->token, dtype_info[*out].name) ||
        token_is_word(&p->token, dtype_info[*out].numpy_name))
      return true;
  return false;
}

static bool parse_dtype(Parser *p, DType *out) {
  if (p->token.kind != TOKEN_NAME) return parser_expected(p, "a dtype such as f32");
  Suggestion near = {.word = p->token.text, .length = p->token.length};
  if (at_dtype(p, out)) return parser_advance(p), true;
  for (int i = 0; i < DTYPE_COUNT; i++) { // from f32, which wins a tie
    const DTypeInfo *info = &dtype_info[(DT_F32 + i) % DTYPE_COUNT];
    suggestion_offer(&near, info->name);
    suggestion_offer(&near, info->numpy_name);
  }
  return error_at(p->err, p->token.pos, "unknown dtype '%.*s'%s", TOKEN_TEXT(&p->token),
                  suggestion_text(&near, &p->scratch));
}

static bool parse_size(Parser *p, bool may_be_named, SizeList *sizes) {
  Size size = {.value = NO_VALUE};
  bool named = may_be_named && p->token.kind == TOKEN_NAME;
  if (!(named ? parse_use(p, &size.value) : parse_integer(p, &size.number))) return false;
  LIST_PUSH(&p->graph->arena, sizes, size);
  return true;
}

// Returns the bracket that closes the list, or 0 when none opens here. Tuples are lists too.
static char open_list(Parser *p) {
  return parser_accept(p, '[') ? ']' : parser_accept(p, '(') ? ')' : 0;
}

static bool past_rank_limit(Parser *p) {
  return error_at(p->err, p->token.pos, "the rank is past the limit of %d", MAX_RANK);
}

// A list of at most one entry an axis, or a single entry with no brackets.
static bool parse_sizes(Parser *p, bool may_be_named, SizeList *sizes) {
  char closing = open_list(p);
  if (!closing) return parse_size(p, may_be_named, sizes);
  for (int count = 0; !parser_accept(p, closing); count++) {
    if (count == MAX_RANK) return past_rank_limit(p);
    if (!parse_size(p, may_be_named, sizes) || !parser_end_item(p, closing)) return false;
  }
  return true;
}

static bool parse_pairs(Parser *p, bool may_be_named, SizeList *sizes) {
  char closing = open_list(p);
  if (!closing) return parser_expected(p, "a list of pairs such as [[0, 2], [1, 3]]");
  while (!parser_accept(p, closing)) {
    SourcePos pos = p->token.pos;
    int before = sizes->count;
    if (before == 2 * MAX_RANK) return past_rank_limit(p);
    if (!parse_sizes(p, may_be_named, sizes)) return false;
    if (sizes->count != before + 2)
      return error_at(p->err, pos, "each axis takes one pair, as in [[0, 2], [1, 3]]");
    if (!parser_end_item(p, closing)) return false;
  }
  return true;
}

static bool parse_integers(Parser *p, IntList *out) {
  SizeList sizes = {0};
  if (!parse_sizes(p, false, &sizes)) return false;
  for (int i = 0; i < sizes.count; i++) LIST_PUSH(&p->graph->arena, out, sizes.items[i].number);
  return true;
}

static bool parse_axes(Parser *p, bool may_be_all, GraphNode *node) {
  node->all_axes = may_be_all && token_is_word(&p->token, "all");
  if (node->all_axes) {
    parser_advance(p);
    return true;
  }
  return parse_integers(p, &node->axes);
}

// One number stands for every spatial axis.
static bool parse_spatial(Parser *p, int rank, int64_t *numbers) {
  SourcePos pos = p->token.pos;
  bool is_shared = at_integer(p);
  SizeList sizes = {0};
  if (!parse_sizes(p, false, &sizes)) return false;
  if (!is_shared && sizes.count != rank)
    return error_at(p->err, pos, "expected %s", SPATIAL_AXES[rank]);
  for (int i = 0; i < rank; i++) numbers[i] = sizes.items[is_shared ? 0 : i].number;
  return true;
}

// An axis has one width for both of its ends, or a pair.
static bool parse_padding(Parser *p, int rank, int64_t (*padding)[2]) {
  SourcePos pos = p->token.pos;
  bool has_pairs = p->following.kind == TOKEN_SYMBOL && strchr("[(", *p->following.text);
  int64_t widths[MAX_WINDOW_RANK] = {0};
  SizeList pairs = {0};
  if (!(has_pairs ? parse_pairs(p, false, &pairs) : parse_spatial(p, rank, widths))) return false;
  if (has_pairs && pairs.count != 2 * rank)
    return error_at(p->err, pos, "expected one pair for each of %s", SPATIAL_AXES[rank]);
  for (int i = 0; i < 2 * rank; i++)
    padding[i / 2][i % 2] = has_pairs ? pairs.items[i].number : widths[i / 2];
  return true;
}

// Quotes around the word change nothing.
static bool parse_word(Parser *p, const char *const *words, int *out) {
  Token word = p->token;
  if (word.kind == TOKEN_STRING) word.kind = TOKEN_NAME;
  const char *known = "one of";
  for (*out = 0; words[*out]; ++*out) {
    if (token_is_word(&word, words[*out])) return parser_advance(p), true;
    known = arena_printf(&p->scratch, "%s%s %s", known, *out ? "," : "", words[*out]);
  }
  return parser_expected(p, known);
}

static bool parse_seed(Parser *p, bool may_be_named, Size *seed) {
  if (may_be_named && p->token.kind == TOKEN_NAME) return parse_use(p, &seed->value);
  if (!at_integer(p) || p->token.literal.value < 0 || p->token.literal.value > UINT64_MAX)
    return parser_expected(p, "an integer from 0 to 2^64 - 1");
  seed->number = (int64_t)(uint64_t)p->token.literal.value;
  parser_advance(p);
  return true;
}

static bool parse_file_name(Parser *p, const char **file) {
  if (p->token.kind != TOKEN_STRING) return parser_expected(p, "a file name in quotes");
  *file = arena_printf(&p->graph->arena, "%.*s", TOKEN_TEXT(&p->token));
  parser_advance(p);
  return true;
}

bool parse_values(Parser *p, LiteralList *values) {
  char closing[MAX_RANK];
  int depth = 0;
  do {
    if (parser_at(p, '[') || parser_at(p, '(')) {
      if (depth == MAX_RANK)
        return error_at(p->err, p->token.pos, "lists nest past the limit of %d", MAX_RANK);
      closing[depth++] = open_list(p);
      continue;
    }
    Literal literal;
    if (depth && parser_accept(p, closing[depth - 1]))
      depth--;
    else if (parse_literal(p, &literal))
      LIST_PUSH(&p->graph->arena, values, literal);
    else
      return false;
    if (depth && !parser_end_item(p, closing[depth - 1])) return false;
  } while (depth);
  return true;
}

static bool parse_argument(Parser *p, const Argument *argument, GraphNode *node) {
  void *field = argument_field(argument, node);
  switch (argument->kind) {
  case ARGUMENT_DTYPE: node->has_dtype = argument->optional; return parse_dtype(p, field);
  case ARGUMENT_INTEGER: return parse_integer(p, field);
  case ARGUMENT_FLAG: return parse_flag(p, field);
  case ARGUMENT_LITERAL: return parse_literal(p, field);
  case ARGUMENT_WORD: return parse_word(p, argument->words, field);
  case ARGUMENT_SPATIAL: return parse_spatial(p, graph_window_rank(node->op), field);
  case ARGUMENT_PADDING: return parse_padding(p, graph_window_rank(node->op), field);
  case ARGUMENT_STEPS:
  case ARGUMENT_STRIDES: return parse_integers(p, field);
  case ARGUMENT_SHAPE: return parse_sizes(p, true, field);
  case ARGUMENT_LENGTH: return parse_size(p, true, field);
  case ARGUMENT_WIDTHS: return parse_pairs(p, false, field);
  case ARGUMENT_BOUNDS: return parse_pairs(p, true, field);
  case ARGUMENT_AXES: return parse_axes(p, argument->optional, node);
  case ARGUMENT_SEED: return parse_seed(p, node->op != GRAPH_INPUT, field);
  case ARGUMENT_VALUES: return parse_values(p, field);
  case ARGUMENT_FILE: return parse_file_name(p, field);
  }
  UNREACHABLE("unknown kind of argument");
}

// Reads `name =` and returns that argument's position, or -1.
static int parse_label(Parser *p, const Signature *signature) {
  Suggestion near = {.word = p->token.text, .length = p->token.length};
  for (int i = 0; i < signature->count; i++)
    if (token_is_word(&p->token, signature->items[i].name)) {
      parser_advance(p);
      parser_advance(p);
      return i;
    }
  const char *known = signature->count ? "; it takes" : "; it takes operands only";
  for (int i = 0; i < signature->count; i++) {
    suggestion_offer(&near, signature->items[i].name);
    known = arena_printf(&p->scratch, "%s%s %s", known, i ? "," : "", signature->items[i].name);
  }
  error_at(p->err, p->token.pos, "unknown argument '%.*s'%s", TOKEN_TEXT(&p->token),
           near.best ? suggestion_text(&near, &p->scratch) : known);
  return -1;
}

// Notes that an input's contents come from this argument, if they do.
static bool note_source(Parser *p, SourcePos pos, ArgumentKind kind, GraphNode *node) {
  InputSource source = kind == ARGUMENT_VALUES ? INPUT_VALUES
                       : kind == ARGUMENT_SEED ? INPUT_SEED
                       : kind == ARGUMENT_FILE ? INPUT_DATA
                                               : INPUT_UNBOUND;
  if (node->op != GRAPH_INPUT || source == INPUT_UNBOUND) return true;
  if (node->source != INPUT_UNBOUND)
    return error_at(p->err, pos, "give only one of values, seed and file");
  node->source = source;
  return true;
}

// Fills in the one default that depends on another argument, and names what is missing.
static bool finish_arguments(Parser *p, const Signature *signature, const bool *given,
                             GraphNode *node) {
  for (int i = 0; i < signature->count; i++) {
    const Argument *argument = &signature->items[i];
    if (given[i] && node->op == GRAPH_INPUT && argument->kind == ARGUMENT_LITERAL &&
        !input_has_range(node))
      return error_at(p->err, p->token.pos,
                      "'%s' is a number, and goes with seed=", argument->name);
    if (given[i] && node->op == GRAPH_ATTENTION && argument->kind == ARGUMENT_LITERAL &&
        !literal_is_given(*(const Literal *)argument_field(argument, node)))
      return error_at(p->err, p->token.pos, "'%s' is a number", argument->name);
    if (given[i]) continue;
    if (!argument->optional)
      return error_at(p->err, p->token.pos, "the argument '%s' is missing", argument->name);
    if (graph_op_is(node->op, IS_POOL) && argument_field(argument, node) == node->stride)
      memcpy(node->stride, node->kernel, sizeof node->stride);
  }
  return true;
}

static bool parse_arguments(Parser *p, GraphNode *node) {
  Signature signature = signature_of(node->op);
  bool given[MAX_ARGUMENTS] = {0};
  for (int position = 0; !parser_at(p, ')'); position++) {
    SourcePos pos = p->token.pos;
    if (p->token.kind == TOKEN_END || p->token.kind == TOKEN_BAD) return parser_expected(p, "')'");
    if (parser_at_label(p)) {
      if ((position = parse_label(p, &signature)) < 0) return false;
    } else if (position >= signature.count) {
      return error_at(p->err, pos, "too many arguments");
    }
    const Argument *argument = &signature.items[position];
    if (given[position]) return error_at(p->err, pos, "'%s' is given twice", argument->name);
    given[position] = true;
    if (!note_source(p, pos, argument->kind, node)) return false;
    if (!parse_argument(p, argument, node)) return error_prefix(p->err, "%s", argument->name);
    if (!parser_end_item(p, ')')) return false;
  }
  return finish_arguments(p, &signature, given, node);
}

static bool parse_operand(Parser *p, GraphNode *node) {
  Operand operand = {.value = NO_VALUE};
  if (p->token.kind != TOKEN_NAME && p->token.kind != TOKEN_LITERAL)
    return parser_expected(p, "a name or a scalar literal");
  Token first = p->token;
  if (first.kind == TOKEN_LITERAL ? !parse_literal(p, &operand.literal)
                                  : !parse_use(p, &operand.value))
    return false;
  if (first.kind == TOKEN_NAME && parser_at(p, '('))
    return error_at(p->err, first.pos, "calls do not nest: give %.*s(...) a line of its own",
                    TOKEN_TEXT(&first));
  LIST_PUSH(&p->graph->arena, &node->operands, operand);
  return parser_end_item(p, ')');
}

// In stack(a, b, 1) and concat(a, b, 1), a last integer that follows names alone is the axis.
static void take_positional_axis(Parser *p, GraphNode *node) {
  OperandList *operands = &node->operands;
  if (operands->count < 2 || !parser_at(p, ')')) return;
  for (int i = 0; i < operands->count - 1; i++)
    if (operands->items[i].value == NO_VALUE) return;
  const Operand *last = &operands->items[operands->count - 1];
  long double axis = last->literal.value;
  if (last->value != NO_VALUE || last->literal.kind != LITERAL_INTEGER) return;
  if (axis < -MAX_RANK || axis >= MAX_RANK) return;
  node->axis = (int64_t)axis;
  operands->count--;
}

static bool at_operand(const Parser *p) { return !parser_at(p, ')') && !parser_at_label(p); }

// The argument that could stand there instead is a flag or a dtype.
static bool at_optional_operand(const Parser *p) {
  if (!at_operand(p)) return false;
  if (p->token.kind == TOKEN_LITERAL) return p->token.literal.kind != LITERAL_BOOL;
  return !at_dtype(p, &(DType){0});
}

static bool parse_operands(Parser *p, GraphNode *node) {
  int wanted = graph_op_info[node->op].operands;
  bool has_arguments = *graph_op_info[node->op].signature;
  while (at_operand(p) && !(has_arguments && node->operands.count == wanted))
    if (!parse_operand(p, node)) return false;
  if (graph_op_is(node->op, TAKES_ONE_MORE) && at_optional_operand(p) && !parse_operand(p, node))
    return false;
  if (wanted == ANY_COUNT) {
    take_positional_axis(p, node);
    return node->operands.count || error_at(p->err, node->pos, "it needs at least one operand");
  }
  return graph_op_takes(node->op, node->operands.count) ||
         error_at(p->err, node->pos, "it takes %d operand%s, not %d", wanted,
                  wanted == 1 ? "" : "s", node->operands.count);
}

static bool parse_callee(Parser *p, GraphNode *node) {
  const Token *name = &p->token;
  if (name->kind != TOKEN_NAME) return parser_expected(p, "a function's name");
  node->function = names_find(&p->function_names, name->text, name->length);
  if (node->function == NAME_ABSENT) {
    Suggestion near = {.word = name->text, .length = name->length};
    for (int i = 0; i < p->function_names.count; i++)
      suggestion_offer(&near, p->graph->functions.items[i]->name);
    return error_at(p->err, name->pos, "no function '%.*s' is defined before this %s%s",
                    TOKEN_TEXT(name), p->block->name ? "one" : "line",
                    suggestion_text(&near, &p->scratch));
  }
  parser_advance(p);
  return parser_end_item(p, ')');
}

static bool parse_call_operands(Parser *p, GraphNode *node) {
  if (!parse_callee(p, node)) return false;
  const GraphBlock *function = p->graph->functions.items[node->function];
  int wanted = function->parameter_count;
  node->result_count = function->outputs.count;
  while (at_operand(p)) {
    bool at_flag = p->token.kind == TOKEN_LITERAL && p->token.literal.kind == LITERAL_BOOL;
    if (at_flag && node->operands.count == wanted) break;
    if (!parse_operand(p, node)) return false;
  }
  return node->operands.count == wanted ||
         error_at(p->err, node->pos, "'%s' takes %d operand%s, not %d", function->name, wanted,
                  wanted == 1 ? "" : "s", node->operands.count);
}

// A graph from a stranger must not read the user's other files, whose contents it could print.
static bool check_file_is_near(Parser *p, const char *path) {
  int length = (int)tensor_archive_length(path);
  const char *file = length ? arena_printf(&p->scratch, "%.*s", length, path) : path;
  bool is_missing = !path_resolved(file, &p->scratch); // which the reader reports
  return p->reads_any_file || is_missing || path_is_inside(file, p->folder) ||
         path_is_inside(file, ".") ||
         error_set(p->err, ERROR_INVALID,
                   "%s is outside the graph's folder and the working folder; leave file= out, and "
                   "bind the input with --input",
                   file);
}

static bool load_file(Parser *p, GraphNode *node) {
  if (!p->folder) return error_at(p->err, node->pos, "file= is not allowed here");
  const char *path = path_from(p->folder, node->file, &p->scratch);
  Arena *arena = &p->graph->arena;
  node->is_external = true;
  bool ok =
      check_file_is_near(p, path) && p->read_tensor(path, arena, &node->data, p->err) &&
      (npy_take_as(&node->data, node->dtype, arena, p->err) || error_prefix(p->err, "%s", path));
  if (!ok) p->err->pos = node->pos;
  return ok;
}

static bool refuse_op(Parser *p) {
  const Token *name = &p->token;
  if (names_find(&p->function_names, name->text, name->length) != NAME_ABSENT)
    return error_at(p->err, name->pos, "'%.*s' is a function: write call(%.*s, ...)",
                    TOKEN_TEXT(name), TOKEN_TEXT(name));
  Suggestion near = {.word = name->text, .length = name->length};
  for (int op = 0; op < GRAPH_OP_COUNT; op++) suggestion_offer(&near, graph_op_info[op].name);
  return error_at(p->err, name->pos, "unknown op '%.*s'%s", TOKEN_TEXT(name),
                  suggestion_text(&near, &p->scratch));
}

bool parse_operation(Parser *p, GraphNode *node) {
  if (p->token.kind != TOKEN_NAME) return parser_expected(p, "an op, as in add(x, 1)");
  int op = 0;
  while (op < GRAPH_OP_COUNT && !token_is_word(&p->token, graph_op_info[op].name)) op++;
  if (op == GRAPH_OP_COUNT) return refuse_op(p);
  *node = graph_node_defaults(op);
  node->pos = p->token.pos;
  int operands = graph_op_info[op].operands; // a list would start with room for eight
  if (operands > 0)
    node->operands = (OperandList){ARENA_NEW(&p->graph->arena, Operand, operands), 0, operands};
  if (op == GRAPH_INPUT) node->source = INPUT_UNBOUND;
  parser_advance(p);
  bool ok = parser_require(p, '(') &&
            (op == GRAPH_CALL ? parse_call_operands(p, node) : parse_operands(p, node)) &&
            parse_arguments(p, node) && parser_require(p, ')') &&
            (!node->file || load_file(p, node));
  return ok || error_prefix(p->err, "%s", graph_op_info[op].name);
}

bool parse_arguments_alone(Parser *p, const char *text, GraphNode *node) {
  const char *bracketed = arena_printf(&p->scratch, "(%s\n)", text);
  lexer_start(&p->lexer, bracketed, strlen(bracketed), &p->scratch);
  parser_advance(p);
  parser_advance(p);
  return parser_require(p, '(') && parse_arguments(p, node) && parser_require(p, ')') &&
         (p->token.kind == TOKEN_END || parser_expected(p, "the end of the arguments")) &&
         (!node->file || load_file(p, node));
}
