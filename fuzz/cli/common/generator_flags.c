// The flags that narrow the generator, which every command that generates graphs shares.
#include <string.h>

#include "engine/base/names.h"
#include "fuzz/cli/common/cli.h"

enum { MOST_OPS = 10000 };

// Marks each of the names in `text`, and no other.
static bool choose(Cli *cli, const char *text, const char *const *names, int count, bool *chosen,
                   Error *err) {
  memset(chosen, 0, count * sizeof *chosen);
  char *rest = arena_printf(&cli->arena, "%s", text);
  for (char *word; (word = strsep(&rest, ","));) {
    word += strspn(word, " ");
    Suggestion suggestion = {.word = word, .length = (int)strlen(word)};
    int i = 0;
    for (; i < count && strcasecmp(word, names[i]) != 0; i++)
      suggestion_offer(&suggestion, names[i]);
    if (i == count)
      return error_set(err, ERROR_INVALID, "unknown name '%s'%s", word,
                       suggestion_text(&suggestion, &cli->arena));
    chosen[i] = true;
  }
  return true;
}

static bool flag_ops(Cli *cli, const Flag *flag, const char *text, Error *err) {
  const char *names[GRAPH_OP_COUNT];
  for (int op = 0; op < GRAPH_OP_COUNT; op++) names[op] = graph_op_info[op].name;
  bool *ops = flag->target;
  if (!choose(cli, text, names, GRAPH_OP_COUNT, ops, err)) return false;
  ops[GRAPH_INPUT] = true; // a graph starts somewhere
  return true;
}

static bool flag_dtypes(Cli *cli, const Flag *flag, const char *text, Error *err) {
  const char *names[2 * DTYPE_COUNT];
  bool chosen[2 * DTYPE_COUNT], *dtypes = flag->target;
  for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
    names[dtype] = dtype_info[dtype].name;
    names[DTYPE_COUNT + dtype] = dtype_info[dtype].numpy_name;
  }
  if (!choose(cli, text, names, COUNT_OF(names), chosen, err)) return false;
  for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
    dtypes[dtype] = chosen[dtype] || chosen[DTYPE_COUNT + dtype];
  return true;
}

static bool flag_op_count(Cli *cli, const Flag *flag, const char *text, Error *err) {
  (void)cli;
  uint64_t count;
  if (!number_parse(text, 1, MOST_OPS, &count, err)) return false;
  *(int *)flag->target = (int)count;
  return true;
}

static bool flag_known(Cli *cli, const Flag *flag, const char *text, Error *err) {
  if (!known_load(text, &cli->arena, &cli->known, err)) return false;
  *(AvoidPatterns *)flag->target = cli->known.patterns;
  return true;
}

static bool flag_sizes(Cli *cli, const Flag *flag, const char *text, Error *err) {
  (void)cli;
  for (Sizes sizes = 0; sizes < SIZES_COUNT; sizes++) {
    if (strcmp(text, sizes_names[sizes]) != 0) continue;
    *(Sizes *)flag->target = sizes;
    return true;
  }
  return error_set(err, ERROR_INVALID, "expected small, large or mixed, not '%s'", text);
}

const Flag *generator_flags(Cli *cli, GenerateOptions *options) {
  *options = generate_options_default();
  // These stand for "not given".
  options->max_elements = options->typical_elements = options->min_ops = options->max_ops = 0;
  options->sizes = SIZES_COUNT;
  Flag flags[] = {
      {"sizes", "WHICH", "small, large, or mixed: large graphs for a third of the time (mixed)",
       flag_sizes, .target = &options->sizes},
      {"ops", "A,B", "Generate only these ops, and inputs", flag_ops,
       .target = options->profile.ops},
      {"dtypes", "A,B", "Generate only these dtypes", flag_dtypes,
       .target = options->profile.dtypes},
      {"known", "DIR",
       "Steer round the expected failures in DIR, or in a list that comes with Assay", flag_known,
       .target = &options->patterns},
      {"fusions", "on|off",
       "Draw the patterns that compilers fuse (on for a port that batches or gives feedback)",
       flag_toggle, .target = &options->fusions},
      {"min-ops", "N", "The fewest live ops of a graph", flag_op_count,
       .target = &options->min_ops},
      {"max-ops", "N", "The most live ops of a graph", flag_op_count, .target = &options->max_ops},
      {"max-elements", "N", "The most elements of a stored tensor", flag_number,
       &options->max_elements, .least = 1, .most = MAX_STORED_ELEMENTS},
      {"typical-elements", "N", "The size that the tensors of a small graph vary around",
       flag_number, &options->typical_elements, .least = 1, .most = MAX_STORED_ELEMENTS},
      {0}};
  return arena_copy(&cli->arena, flags, COUNT_OF(flags), sizeof(Flag));
}

// A bound that is not given gives way to the one that is.
static void settle_ops(int *least, int *most, int usual_least, int usual_most) {
  if (!*most) *most = *least > usual_most ? *least : usual_most;
  if (!*least) *least = *most < usual_least ? *most : usual_least;
}

bool generator_flags_settle(GenerateOptions *options, Error *err) {
  GenerateOptions usual = generate_options_default();
  // Whoever names a typical size expects it of every graph.
  if (options->sizes == SIZES_COUNT)
    options->sizes = options->typical_elements ? SIZES_SMALL : SIZES_MIXED;
  if (!options->typical_elements) options->typical_elements = usual.typical_elements;
  options->large.max_elements =
      options->max_elements ? options->max_elements : usual.large.max_elements;
  if (!options->max_elements) options->max_elements = usual.max_elements;
  options->large.min_ops = options->min_ops;
  options->large.max_ops = options->max_ops;
  settle_ops(&options->large.min_ops, &options->large.max_ops, usual.large.min_ops,
             usual.large.max_ops);
  settle_ops(&options->min_ops, &options->max_ops, usual.min_ops, usual.max_ops);
  return options->min_ops <= options->max_ops ||
         error_set(err, ERROR_INVALID, "--min-ops %d is more than --max-ops %d", options->min_ops,
                   options->max_ops);
}

void note_untested_ops(Cli *cli, const GenerateOptions *options, const bool *is_tested) {
  const bool *named = options->profile.ops;
  if (!memchr(named, false, GRAPH_OP_COUNT)) return;
  Text names = {.arena = &cli->arena};
  for (int op = 0; op < GRAPH_OP_COUNT; op++)
    if (named[op] && !is_tested[op] && op != GRAPH_INPUT)
      text_printf(&names, " %s", graph_op_info[op].name);
  if (names.length)
    fprintf(stderr, "%s: note: of --ops, these were not tested:%s\n", cli->name, names.chars);
}
