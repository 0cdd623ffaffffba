// assay report: merges campaigns into one page.
#include <limits.h>
#include <string.h>

#include "fuzz/campaign/files.h"
#include "fuzz/cli/campaigns.h"
#include "fuzz/cli/commands.h"

Status publish_report(Cli *cli, json_t *report, const char *stem) {
  Error err;
  Status status = json_text_is(report, "verdict", "pass")   ? STATUS_OK
                  : json_text_is(report, "verdict", "fail") ? STATUS_FINDING
                                                            : STATUS_UNAVAILABLE;
  if (!report_write(report, stem, &err)) {
    status = cli_fail(cli, NULL, &err);
  } else if (cli->json) {
    json_print(json_incref(report));
  } else {
    report_print(report);
    printf("The report is %s.html\n", stem);
  }
  json_decref(report);
  return status;
}

Status command_report(Cli *cli) {
  const char *out = NULL, *against = NULL;
  Flag flags[] = {
      {"out", "DIR", "Where report.html, .json and .xml go (the first DIR); or NAME.html",
       flag_text, .target = &out},
      {"against", "PATH", "An earlier report.json or campaign; what it holds is not new", flag_text,
       .target = &against},
      {0}};
  Usage usage = {"DIR...", 1, INT_MAX, .flags = flags,
                 .notes = "Exit 1 for a new finding; else 3 when a shard is missing or a campaign "
                          "has not finished."};
  Error err;
  if (!cli_parse(cli, &usage, &err)) return cli_fail(cli, NULL, &err);
  json_t *earlier = against ? report_read(against, &err) : NULL;
  json_t *report = earlier || !against ? report_new(&cli->paths, earlier, &err) : NULL;
  json_decref(earlier);
  if (!out) out = cli->paths.items[0];
  const char *suffix = strrchr(out, '.');
  if (report && suffix && strcmp(suffix, ".html") == 0)
    return publish_report(cli, report, arena_printf(&cli->arena, "%.*s", (int)(suffix - out), out));
  if (report && folder_make(out, &err))
    return publish_report(cli, report, arena_printf(&cli->arena, "%s/report", out));
  json_decref(report);
  return cli_fail(cli, NULL, &err);
}
