// A blame in words.
#include <inttypes.h>
#include <string.h>

#include "engine/base/text.h"
#include "engine/rules/pattern.h"
#include "regress/blame/blame.h"

const char *blame_rule(const Blame *blame) {
  if (blame->port.rule) return blame->port.rule;
  bool is_guilty = blame->firing.number && !blame->escape.op[0];
  return is_guilty ? rule_at(blame->firing.rule)->rule->name : NULL;
}

bool blame_is_exact(const Blame *blame) {
  return blame->firing.number || blame->escape.op[0] || blame->optimisation || blame->port.symptom;
}

const char *blame_cause(const Blame *blame, Arena *arena) {
  if (blame->escape.op[0]) return arena_printf(arena, "the value range of %s", blame->escape.op);
  if (blame_rule(blame)) return arena_printf(arena, "rule %s", blame_rule(blame));
  if (blame->optimisation)
    return arena_printf(arena, "optimisation %.*s", (int)strcspn(blame->optimisation, ":"),
                        blame->optimisation);
  if (blame->port.cure_is_one_pass) return arena_printf(arena, "switch %s", blame->port.cure);
  if (blame->port.symptom) return arena_printf(arena, "%s", blame->port.symptom);
  return arena_printf(arena, "stage %s", blame->stage);
}

// The label stands beside the first line, and the others are indented to match.
static void add_field(Text *text, const char *label, const char *lines) {
  for (; lines && *lines; label = "") {
    int length = (int)strcspn(lines, "\n");
    text_printf(text, "%-9s %.*s\n", label, length, lines);
    lines += length + (lines[length] != '\0');
  }
}

static void add_fuel(Text *text, int64_t firing) {
  add_field(text, "firing",
            arena_printf(text->arena,
                         "%" PRId64 ": right with --fuel %" PRId64 ", wrong with --fuel %" PRId64,
                         firing, firing - 1, firing));
}

static void add_firing(Text *text, const Blame *blame, bool is_whole) {
  const FiringReport *firing = &blame->firing;
  const Rule *rule = rule_at(firing->rule)->rule;
  add_field(
      text, blame_rule(blame) ? "rule" : "misled",
      arena_printf(text->arena, "%s at %s:%d\n%s", rule->name, rule->file, rule->line, rule->text));
  if (firing->within) add_field(text, "within", firing->within);
  add_fuel(text, firing->number);
  if (is_whole) add_field(text, "before", firing->before);
  if (is_whole) add_field(text, "after", firing->after);
  add_field(text, "ranges", firing->ranges);
  if (blame->ranges_hold && firing->ranges[0])
    add_field(text, "", "all of these hold for every value that the program computes");
}

static void add_port(Text *text, const PortBlame *port, bool is_whole) {
  add_field(text, "layer", port->layer);
  if (port->file) add_field(text, "at", arena_printf(text->arena, "%s:%d", port->file, port->line));
  if (port->firing) add_fuel(text, port->firing);
  if (is_whole) add_field(text, "before", port->before);
  if (is_whole) add_field(text, "after", port->after);
  if (port->cure)
    add_field(text, "switch",
              arena_printf(text->arena, "right with --disable-rule %s", port->cure));
}

// `detail` is NULL for the whole text, and else what the evidence need not repeat.
static const char *fields_of(const Blame *blame, const char *detail, Arena *arena) {
  Text text = {.arena = arena};
  text_puts(&text, "");
  if (!detail) add_field(&text, "cause", blame_cause(blame, arena));
  if (!detail || !blame->port.symptom)
    add_field(&text, "stage",
              blame->shows_after
                  ? arena_printf(arena, "%s; it shows after %s", blame->stage, blame->shows_after)
                  : blame->stage);
  add_field(&text, "range", blame->escape.text);
  if (blame->optimisation)
    add_field(&text, "action",
              arena_printf(arena, "%s on kernel %d", blame->optimisation, blame->kernel));
  if (blame->firing.number) add_firing(&text, blame, !detail);
  add_port(&text, &blame->port, !detail);
  if (!detail || strcmp(blame->evidence, detail) != 0)
    add_field(&text, "evidence", blame->evidence);
  add_field(&text, "traceback", blame->port.traceback);
  add_field(&text, "unjudged", blame->unjudged);
  return text.chars;
}

const char *blame_text(const Blame *blame, Arena *arena) { return fields_of(blame, NULL, arena); }

const char *blame_notes(const Blame *blame, const Failure *failure, Arena *arena) {
  return fields_of(blame, failure->detail, arena);
}
