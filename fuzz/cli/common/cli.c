// Hands a Usage to argp, and reports errors.
#include "fuzz/cli/common/cli.h"

#include <argp.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/names.h"
#include "fuzz/records/documents.h"

enum { KEY_HELP = 'h', KEY_JSON = 256, KEY_FIRST_FLAG };

typedef struct {
  Cli *cli;
  LIST(Flag) flags;
  Error *err;
} FlagParser;

bool flag_text(Cli *cli, const Flag *flag, const char *text, Error *err) {
  (void)cli;
  *(const char **)flag->target = text;
  return *text || error_set(err, ERROR_INVALID, "the value is empty");
}

bool flag_set_bits(Cli *cli, const Flag *flag, const char *text, const char *const *names,
                   int count, const char *noun, Error *err) {
  char *rest = arena_printf(&cli->arena, "%s", text);
  for (const char *name; (name = strsep(&rest, ","));) {
    int position = 0;
    while (position < count && strcmp(name, names[position]) != 0) position++;
    if (position == count)
      return error_set(err, ERROR_INVALID, "there is no %s called '%s'; see --help", noun, name);
    *(unsigned *)flag->target |= 1u << position;
  }
  return true;
}

bool flag_switch(Cli *cli, const Flag *flag, const char *text, Error *err) {
  (void)cli, (void)text, (void)err;
  return *(bool *)flag->target = true;
}

bool flag_on_or_off(Cli *cli, const Flag *flag, const char *text, Error *err) {
  (void)cli;
  *(bool *)flag->target = strcmp(text, "on") == 0;
  return *(bool *)flag->target || strcmp(text, "off") == 0 ||
         error_set(err, ERROR_INVALID, "'%s' is neither on nor off", text);
}

bool flag_toggle(Cli *cli, const Flag *flag, const char *text, Error *err) {
  bool is_on;
  if (!flag_on_or_off(cli, &(Flag){.target = &is_on}, text, err)) return false;
  *(Toggle *)flag->target = is_on ? TOGGLE_ON : TOGGLE_OFF;
  return true;
}

bool flag_list(Cli *cli, const Flag *flag, const char *text, Error *err) {
  (void)err;
  LIST_PUSH(&cli->arena, (TextList *)flag->target, text);
  return true;
}

bool flag_number(Cli *cli, const Flag *flag, const char *text, Error *err) {
  (void)cli;
  return number_parse(text, flag->least, flag->most, flag->target, err);
}

bool flag_duration(Cli *cli, const Flag *flag, const char *text, Error *err) {
  (void)cli;
  static const struct {
    const char *name;
    double seconds;
  } units[] = {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}};
  char *unit;
  double count = strtod(text, &unit);
  for (int i = 0; count > 0 && isfinite(count) && i < COUNT_OF(units); i++) {
    if (strcasecmp(unit, units[i].name) != 0) continue;
    *(double *)flag->target = count * units[i].seconds;
    return true;
  }
  return error_set(err, ERROR_INVALID, "'%s' is not a duration such as 90s, 10m or 8h", text);
}

// `least` holds which setting it is. Lists of backends and of rules add up when repeated.
static bool flag_setting(Cli *cli, const Flag *flag, const char *text, Error *err) {
  Settings *settings = flag->target;
  Setting setting = (Setting)flag->least;
  const char *earlier = setting == SETTING_BACKEND        ? settings->backends
                        : setting == SETTING_DISABLE_RULE ? settings->compile.disabled_rules
                                                          : NULL;
  if (earlier && settings->given[setting]) text = arena_printf(&cli->arena, "%s,%s", earlier, text);
  return settings_set(settings, setting, text, err);
}

const Flag *joined_flags(Cli *cli, const Flag *first, const Flag *second) {
  LIST(Flag) flags = {0};
  for (; first && first->name; first++) LIST_PUSH(&cli->arena, &flags, *first);
  for (; second->name; second++) LIST_PUSH(&cli->arena, &flags, *second);
  LIST_PUSH(&cli->arena, &flags, (Flag){0});
  return flags.items;
}

static void add_flags(FlagParser *parser, const Flag *flags) {
  for (; flags && flags->name; flags++) LIST_PUSH(&parser->cli->arena, &parser->flags, *flags);
}

static void gather_flags(FlagParser *parser, const Usage *usage) {
  add_flags(parser, usage->flags);
  if (usage->has_summary)
    LIST_PUSH(&parser->cli->arena, &parser->flags,
              (Flag){"verbose", NULL, "Print all the counts", flag_switch,
                     .target = &parser->cli->verbose});
  for (Setting setting = 0; usage->settings && setting < SETTING_COUNT; setting++) {
    const SettingInfo *info = &setting_info[setting];
    if (usage->settings_left_out >> setting & 1) continue;
    LIST_PUSH(&parser->cli->arena, &parser->flags,
              (Flag){info->name, info->argument, info->help, flag_setting, usage->settings,
                     .least = setting});
  }
  if (usage->bindings)
    add_flags(parser,
              (Flag[]){{"var", "NAME=N", "Bind a var", flag_list, .target = &usage->bindings->vars},
                       {"input", "NAME=FILE",
                        "Bind an input to FILE.npy, FILE.npz:KEY or FILE.safetensors:KEY",
                        flag_list, .target = &usage->bindings->inputs},
                       {0}});
  if (usage->generate) add_flags(parser, generator_flags(parser->cli, usage->generate));
}

// argp takes any prefix of a flag for the flag. A script should not depend on that, nor a typing
// mistake go unnoticed.
static bool check_spelling(FlagParser *parser, const struct argp_option *options) {
  Cli *cli = parser->cli;
  for (int i = 1; i < cli->argc && strcmp(cli->argv[i], "--") != 0; i++) {
    const char *word = cli->argv[i];
    if (word[0] != '-' || !word[1] || strcmp(word, "-h") == 0) continue;
    int length = (int)strcspn(word, "=");
    Suggestion suggestion = {.word = word, .length = length};
    const struct argp_option *option = options;
    for (; option->name; option++) {
      const char *spelling = arena_printf(&cli->arena, "--%s", option->name);
      if (strncmp(word, spelling, length) == 0 && !spelling[length]) break;
      suggestion_offer(&suggestion, spelling);
    }
    if (!option->name)
      return error_set(parser->err, ERROR_INVALID, "unknown option '%.*s'%s", length, word,
                       suggestion_text(&suggestion, &cli->arena));
    if (!option->arg && word[length])
      return error_set(parser->err, ERROR_INVALID, "--%s takes no value", option->name);
    if (option->arg && !word[length] && ++i == cli->argc)
      return error_set(parser->err, ERROR_INVALID, "%s needs a value: %s", word, option->arg);
  }
  return true;
}

static error_t take_argument(int key, char *text, struct argp_state *state) {
  FlagParser *parser = state->input;
  Cli *cli = parser->cli;
  if (key == KEY_HELP) {
    argp_help(state->root_argp, stdout, ARGP_HELP_STD_HELP, cli->name);
    exit(STATUS_OK);
  }
  if (key == KEY_JSON) return 0; // main has seen it
  if (key == ARGP_KEY_ARG) {
    LIST_PUSH(&cli->arena, &cli->paths, text);
    return 0;
  }
  if (key < KEY_FIRST_FLAG || key >= KEY_FIRST_FLAG + parser->flags.count) return ARGP_ERR_UNKNOWN;
  const Flag *flag = &parser->flags.items[key - KEY_FIRST_FLAG];
  if (text) LIST_PUSH(&cli->arena, &cli->given, (GivenFlag){flag, text});
  if (flag->parse(cli, flag, text, parser->err)) return 0;
  error_prefix(parser->err, "--%s", flag->name);
  return EINVAL;
}

bool cli_parse(Cli *cli, const Usage *usage, Error *err) {
  FlagParser parser = {.cli = cli, .err = err};
  gather_flags(&parser, usage);
  int count = parser.flags.count;
  struct argp_option *options = ARENA_NEW(&cli->arena, struct argp_option, count + 3);
  for (int i = 0; i < count; i++) {
    const Flag *flag = &parser.flags.items[i];
    options[i] =
        (struct argp_option){flag->name, KEY_FIRST_FLAG + i, flag->argument, .doc = flag->help};
  }
  options[count] = (struct argp_option){"json", KEY_JSON, .doc = "Print one JSON object"};
  options[count + 1] = (struct argp_option){"help", KEY_HELP, .doc = "Print this", .group = -1};
  struct argp argp = {
      options, take_argument, usage->paths,
      .doc = arena_printf(&cli->arena, "%s.\v%s", cli->summary, usage->notes ? usage->notes : "")};

  error_set(err, ERROR_INVALID, "bad arguments");
  if (!check_spelling(&parser, options) ||
      argp_parse(&argp, cli->argc, cli->argv, ARGP_SILENT | ARGP_IN_ORDER, NULL, &parser) != 0)
    return false;
  if (cli->paths.count < usage->min_paths)
    return error_set(err, ERROR_INVALID, "missing %s; see '%s --help'", usage->paths, cli->name);
  if (cli->paths.count > usage->max_paths)
    return error_set(err, ERROR_INVALID, "unexpected argument '%s'",
                     cli->paths.items[usage->max_paths]);
  return !usage->generate || generator_flags_settle(usage->generate, err);
}

const char *cli_error_text(Cli *cli, const char *file, const Error *err) {
  if (file && err->pos.line > 0)
    file = arena_printf(&cli->arena, "%s:%d:%d", file, err->pos.line, err->pos.column);
  return arena_printf(&cli->arena, "%s: error: %s", file ? file : cli->name, err->message);
}

Status status_of_error(const Error *err) {
  switch (err->kind) {
  case ERROR_INVALID: return STATUS_USAGE;
  case ERROR_MALFORMED:
  case ERROR_DEVICE_FAULT:
  case ERROR_STRAY_ACCESS: return STATUS_FINDING;
  case ERROR_UNSUPPORTED:
  case ERROR_UNAVAILABLE:
  case ERROR_NO_MEMORY: return STATUS_UNAVAILABLE;
  case ERROR_INTERNAL:
  case ERROR_NONE: break;
  }
  UNREACHABLE("a command failed without an error");
}

Status status_of_verdict(Verdict verdict) {
  switch (verdict) {
  case VERDICT_PASS: return STATUS_OK;
  case VERDICT_FAIL: return STATUS_FINDING;
  case VERDICT_INVALID: return STATUS_USAGE;
  case VERDICT_INCONCLUSIVE:
  case VERDICT_UNSUPPORTED: break;
  }
  return STATUS_UNAVAILABLE;
}

Status cli_fail(Cli *cli, const char *file, const Error *err) {
  fprintf(stderr, "%s\n", cli_error_text(cli, file, err));
  if (cli->json) {
    json_t *object = json_object();
    json_add_error(object, file, err);
    json_print(object);
  }
  return status_of_error(err);
}
