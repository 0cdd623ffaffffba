// assay blame: names the stage, rule, value range or optimisation that makes a graph fail.
#include "regress/blame/blame.h"

#include "engine/graph/build.h"
#include "engine/rules/pattern.h"
#include "fuzz/cli/commands/commands.h"
#include "fuzz/cli/common/repros.h"
#include "fuzz/records/documents.h"
#include "regress/reduce/reduce.h"

static void add_text_or_null(json_t *object, const char *key, const char *text) {
  if (text && *text)
    json_add_text(object, key, text);
  else
    json_object_set_new(object, key, json_null());
}

static void add_firing(json_t *object, const Blame *blame) {
  const FiringReport *firing = &blame->firing;
  int64_t number = blame->port.firing ? blame->port.firing : firing->number;
  json_object_set_new(object, "firing", number ? json_integer(number) : json_null());
  if (blame->port.file) {
    json_add_text(object, "rule_file", blame->port.file);
    json_add_count(object, "rule_line", blame->port.line);
  }
  if (blame->port.before) json_add_text(object, "before", blame->port.before);
  if (blame->port.after) json_add_text(object, "after", blame->port.after);
  if (!firing->number) return;
  const Rule *rule = rule_at(firing->rule)->rule;
  add_text_or_null(object, "misled_rule", blame_rule(blame) ? NULL : rule->name);
  add_text_or_null(object, "within", firing->within);
  json_add_text(object, "rule_file", rule->file);
  json_add_count(object, "rule_line", rule->line);
  json_add_text(object, "before", firing->before);
  json_add_text(object, "after", firing->after);
  json_add_text(object, "ranges", firing->ranges);
}

static json_t *json_of_blame(Cli *cli, const Blame *blame) {
  json_t *object = json_object();
  add_text_or_null(object, "cause", blame->stage ? blame_cause(blame, &cli->arena) : NULL);
  add_text_or_null(object, "stage", blame->stage);
  add_text_or_null(object, "rule", blame_rule(blame));
  add_firing(object, blame);
  add_text_or_null(object, "switch", blame->port.cure);
  add_text_or_null(object, "layer", blame->port.layer);
  add_text_or_null(object, "traceback", blame->port.traceback);
  add_text_or_null(object, "range_op", blame->escape.op);
  add_text_or_null(object, "range", blame->escape.text);
  add_text_or_null(object, "shows_after", blame->shows_after);
  add_text_or_null(object, "optimisation", blame->optimisation);
  if (blame->optimisation) json_add_count(object, "kernel", blame->kernel);
  add_text_or_null(object, "evidence", blame->evidence);
  add_text_or_null(object, "unjudged", blame->unjudged);
  add_text_or_null(object, "source", blame->source);
  return object;
}

static Status report_no_failure(Cli *cli, const Outcome *outcome) {
  const char *verdict = verdict_name(outcome->verdict);
  if (cli->json) {
    json_t *object = json_of_blame(cli, &(Blame){0});
    json_add_text(object, "verdict", verdict);
    json_print(object);
  } else {
    printf("%s %s: the graph does not fail, so there is nothing to blame\n", verdict,
           cli->paths.items[0]);
    if (outcome->verdict == VERDICT_INCONCLUSIVE) printf("  but %s\n", outcome->error.message);
  }
  return status_of_verdict(outcome->verdict);
}

// `graph` is the text of the one that was blamed in the file's place, and `obstacle` says why. Or
// both are NULL.
static void report(Cli *cli, const Failure *failure, const Blame *blame, const char *obstacle,
                   const char *graph) {
  if (cli->json) {
    json_t *object = json_of_blame(cli, blame);
    json_add_text(object, "verdict", verdict_name(VERDICT_FAIL));
    json_add_text(object, "signature", failure_signature(failure).text);
    add_text_or_null(object, "graph", graph);
    json_print(object);
    return;
  }
  printf("FAIL %s: %s\n", cli->paths.items[0], failure_signature(failure).text);
  if (graph) printf("%s, so this reduced form is blamed:\n%s\n", obstacle, graph);
  fputs(blame_text(blame, &cli->arena), stdout);
  if (blame->source) printf("\n%s", blame->source);
}

static Status blame(Cli *cli, Reduction *reduction) {
  Repro *repro = &reduction->repro;
  Outcome outcome;
  Error err;
  if (!repro_open(repro, &cli->arena, &outcome, &err)) return cli_fail(cli, NULL, &err);
  if (verdict_is_clean(outcome.verdict)) return report_no_failure(cli, &outcome);
  if (outcome.verdict != VERDICT_FAIL) return cli_fail(cli, cli->paths.items[0], &outcome.error);

  reduction->failure = outcome.failure;
  const char *obstacle = !repro_is_plain(repro) ? "It does not fail as written"
                         : reduction_precedes_blame(reduction)
                             ? "It is too large to evaluate stage by stage"
                             : NULL;
  if (obstacle && !reduction_run(reduction, &err)) return cli_fail(cli, NULL, &err);
  Blame found;
  blame_find(repro, &reduction->failure, &cli->arena, &found);
  report(cli, &reduction->failure, &found, obstacle,
         obstacle ? reduction_text(reduction, &cli->arena) : NULL);
  return STATUS_FINDING;
}

Status command_blame(Cli *cli) {
  Reduction reduction = {.attempts = 1, .is_for_blame = true, .arena = &cli->arena};
  Usage usage = {.notes = "The graph is checked as `assay check` would, and the first backend that "
                          "fails is examined. Exits 1 when it fails, and 0 when it does not."};
  Status status = repro_load(cli, usage, true, &reduction.repro);
  if (status == STATUS_OK) status = blame(cli, &reduction);
  graph_free(reduction.repro.graph);
  return status;
}
