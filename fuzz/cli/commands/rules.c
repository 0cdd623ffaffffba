// assay rules: lists the rewrite rules, or proves them.
#include <dlfcn.h>
#include <string.h>

#include "engine/base/names.h"
#include "fuzz/cli/commands/commands.h"
#include "fuzz/cli/common/print.h"
#include "fuzz/cli/common/progress.h"
#include "fuzz/records/documents.h"
#include "oracle/proof/dtype_set.h"
#include "oracle/proof/proof.h"

typedef struct {
  bool proves;
  const char *tried, *dtypes, *math, *folder;
  uint64_t effort;
} Request;

typedef LIST(const ParsedRule *) RuleList;

typedef struct {
  int total, textual, verdicts[PROOF_VERDICT_COUNT];
  json_t *rows;
} RuleReport;

static const char *const verdict_names[] = {PROOF_VERDICTS(SPELLING)};

static bool is_named(const ParsedRule *rule, const char *name) {
  return strcmp(rule->rule->name, name) == 0 || strcmp(rule->table->name, name) == 0;
}

static bool choose_named(Cli *cli, RuleList *rules, Error *err) {
  bool *chosen = ARENA_NEW(&cli->arena, bool, rule_count());
  for (int n = 0; n < cli->paths.count; n++) {
    const char *name = cli->paths.items[n];
    Suggestion suggestion = {.word = name, .length = (int)strlen(name)};
    bool found = false;
    for (int i = 0; i < rule_count(); i++) {
      if (is_named(rule_at(i), name)) chosen[i] = found = true;
      suggestion_offer(&suggestion, rule_at(i)->rule->name);
      suggestion_offer(&suggestion, rule_at(i)->table->name);
    }
    if (!found)
      return error_set(err, ERROR_INVALID, "there is no rule or table named '%s'%s", name,
                       suggestion_text(&suggestion, &cli->arena));
  }
  for (int i = 0; i < rule_count(); i++)
    if (chosen[i] || !cli->paths.count) LIST_PUSH(&cli->arena, rules, rule_at(i));
  return true;
}

static bool choose_tried(Cli *cli, const Request *request, RuleList *rules, Error *err) {
  if (cli->paths.count) return error_set(err, ERROR_INVALID, "give either --try or names of rules");
  if (!request->dtypes)
    return error_set(err, ERROR_INVALID, "--try needs --dtypes, such as i32, integers or floats");
  Rule *rule = ARENA_NEW(&cli->arena, Rule, 1);
  RuleTable *table = ARENA_NEW(&cli->arena, RuleTable, 1);
  ParsedRule *parsed = ARENA_NEW(&cli->arena, ParsedRule, 1);
  *rule = (Rule){.name = "tried", .text = request->tried};
  *table = (RuleTable){.name = "tried",
                       .needs_fast_math = request->math && strcasecmp(request->math, "fast") == 0};
  if (request->math && !table->needs_fast_math && strcasecmp(request->math, "strict") != 0)
    return error_set(err, ERROR_INVALID, "--math: '%s' is neither strict nor fast", request->math);
  LIST_PUSH(&cli->arena, rules, parsed);
  return dtype_set_parse(&cli->arena, request->dtypes, &table->dtypes, err) &&
         rule_parse(&cli->arena, rule, table, parsed, err);
}

static bool choose(Cli *cli, const Request *request, RuleList *rules, Error *err) {
  if (request->tried) return choose_tried(cli, request, rules, err);
  if (request->dtypes || request->math)
    return error_set(err, ERROR_INVALID, "--dtypes and --math go with --try");
  if (request->folder && !request->proves)
    return error_set(err, ERROR_INVALID, "--out goes with --prove or --try");
  return choose_named(cli, rules, err);
}

static json_t *row_of(const ParsedRule *parsed, const Proof *proof) {
  const Rule *rule = parsed->rule;
  json_t *dtypes = json_array();
  for (DTypeSet left = parsed->dtypes; left; left &= left - 1)
    json_array_append_new(dtypes, json_string(dtype_name(__builtin_ctz(left))));
  json_t *row = json_pack("{ss ss ss so sb sb ss* so*}", "name", rule->name, "table",
                          parsed->table->name, "text", rule->text, "dtypes", dtypes, "textual",
                          !rule->build, "fast", parsed->table->needs_fast_math, "file", rule->file,
                          "line", rule->file ? json_integer(rule->line) : NULL);
  if (proof)
    json_object_update_new(row, json_pack("{ss ss ss*}", "verdict", verdict_names[proof->verdict],
                                          "detail", proof->detail, "counterexample",
                                          proof->counterexample));
  return row;
}

static void print_row(Cli *cli, const ParsedRule *parsed, const Proof *proof) {
  const Rule *rule = parsed->rule;
  if (!proof) {
    printf("%-24s %-9s %-26s %-20s %s%s\n", rule->name, parsed->table->name,
           arena_printf(&cli->arena, "%s:%d", rule->file, rule->line),
           dtype_set_text(&cli->arena, parsed->dtypes), rule->text, rule->build ? " -> (C)" : "");
    return;
  }
  printf("%-24s %-10s %s\n", rule->name, verdict_names[proof->verdict], proof->detail);
  if (proof->counterexample) printf("\n%s\n", proof->counterexample);
  fflush(stdout);
}

static bool keep_counterexample(Cli *cli, const char *folder, const char *name, const char *graph,
                                Error *err) {
  const char *path = arena_printf(&cli->arena, "%s/%s.graph", folder, name);
  OutputFolder *output = output_open(folder, &cli->arena, err);
  return output && output_write_text(output, path, graph, err);
}

static bool report_rule(Cli *cli, const Request *request, const ParsedRule *rule,
                        RuleReport *report, Error *err) {
  Proof proof = {0};
  report->total++;
  report->textual += !rule->rule->build;
  if (request->proves) {
    progress_say("proving %s", rule->rule->name);
    proof = rule_prove(&cli->arena, rule, (unsigned)request->effort);
    report->verdicts[proof.verdict]++;
  }
  if (cli->json)
    json_array_append_new(report->rows, row_of(rule, request->proves ? &proof : NULL));
  else
    print_row(cli, rule, request->proves ? &proof : NULL);
  return !request->folder || !proof.counterexample ||
         keep_counterexample(cli, request->folder, rule->rule->name, proof.counterexample, err);
}

static void print_totals(const Cli *cli, const Request *request, const RuleReport *report) {
  const int *counts = report->verdicts;
  if (cli->json) {
    json_t *object = json_pack("{si si}", "total", report->total, "textual", report->textual);
    for (int i = 0; i < PROOF_VERDICT_COUNT; i++)
      json_add_count(object, verdict_names[i], counts[i]);
    json_object_set(object, "rules", report->rows);
    json_print(object);
  } else if (!request->tried) {
    printf("%d rule%s, %d textual (%.1f%%)", report->total, plural(report->total), report->textual,
           100.0 * report->textual / report->total);
    if (request->proves)
      printf(": %d proved, %d tested, %d not proved, %d refuted", counts[PROOF_PROVED],
             counts[PROOF_TESTED], counts[PROOF_NOT_PROVED], counts[PROOF_REFUTED]);
    putchar('\n');
  }
}

Status command_rules(Cli *cli) {
  Request request = {.effort = DEFAULT_PROOF_EFFORT};
  Flag flags[] = {
      {"prove", NULL, "Prove each textual rule with Z3, and test the others", flag_switch,
       .target = &request.proves},
      {"try", "RULE", "Prove a rule of your own, such as 'x + 0 -> x'", flag_text,
       .target = &request.tried},
      {"dtypes", "A,B",
       "What --try claims: dtypes, index, or signed, unsigned, integers, indices, wholes, floats, "
       "numbers, all",
       flag_text, .target = &request.dtypes},
      {"math", "strict|fast", "With fast, --try takes floats as the reals (strict)", flag_text,
       .target = &request.math},
      {"effort", "N", "Z3's resource limit for each question (2000000)", flag_number,
       &request.effort, .least = 1, .most = UINT32_MAX},
      {"out", "DIR", "Write each counterexample as DIR/NAME.graph", flag_text,
       .target = &request.folder},
      {0}};
  Usage usage = {.paths = "[NAME...]",
                 .max_paths = INT32_MAX,
                 .notes = "A name is that of a rule or of a table. The exit code is 1 when a rule "
                          "is refuted or not proved.",
                 .flags = flags};
  Error err;
  RuleList rules = {0};
  bool ok = cli_parse(cli, &usage, &err) && choose(cli, &request, &rules, &err);
  request.proves |= request.tried != NULL;
  // The command of `make dist` leaves loading Z3 until here, so that it starts on an older host.
  if (ok && request.proves && !dlsym(RTLD_DEFAULT, "Z3_mk_context") &&
      !dlopen("libz3.so.4", RTLD_NOW | RTLD_GLOBAL))
    ok =
        error_set(&err, ERROR_UNAVAILABLE, "proofs need Z3, which cannot be loaded: %s", dlerror());
  RuleReport report = {.rows = json_array()};
  for (int i = 0; ok && i < rules.count; i++)
    ok = report_rule(cli, &request, rules.items[i], &report, &err);
  if (ok) print_totals(cli, &request, &report);
  json_decref(report.rows);
  if (!ok) return cli_fail(cli, NULL, &err);
  return report.verdicts[PROOF_NOT_PROVED] || report.verdicts[PROOF_REFUTED] ? STATUS_FINDING
                                                                             : STATUS_OK;
}
