#include "regress/repro/repro.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/text.h"
#include "engine/graph/text.h"

CheckOptions repro_check_options(const Repro *repro) {
  return (CheckOptions){repro->settings.compile,
                        repro->profile,
                        repro->extras,
                        .resolution = repro->settings.resolution,
                        .longest_run = fmax(DEFAULT_LONGEST_RUN, repro->timeout),
                        .deadline = repro->deadline,
                        .probes = repro->settings.probes,
                        .only_probe = repro->only_probe,
                        .most_interpreted = repro->skips_interpreter};
}

void repro_check(const Repro *repro, Outcome *out) {
  CheckOptions options = repro_check_options(repro);
  check_graph_isolated(repro->graph, &repro->subject, &options, repro->timeout, out);
}

static void keep_to_subject(Repro *repro, const Failure *failure, Arena *arena) {
  const Failure *lasting = arena_copy(arena, failure, 1, sizeof *failure);
  repro->settings = settings_to_repeat(&repro->settings, lasting);
  repro->settings.backends = repro->subject.name;
}

bool repro_open(Repro *repro, Arena *arena, Outcome *out, Error *err) {
  SubjectList subjects;
  CheckOptions options;
  if (!settings_resolve(&repro->settings, arena, &subjects, &options, err)) return false;
  repro->profile = options.profile;
  *out = (Outcome){0};
  for (int costly = 0; costly <= 1; costly++) {
    repro->extras = costly ? ALL_EXTRAS : (ExtraChecks){0};
    for (int i = 0; i < subjects.count; i++) {
      repro->subject = subjects.items[i];
      Outcome outcome;
      repro_check(repro, &outcome);
      if (outcome.verdict > out->verdict) *out = outcome;
      if (outcome.verdict != VERDICT_FAIL) continue;
      keep_to_subject(repro, &out->failure, arena);
      return true;
    }
  }
  return true;
}

bool repro_is_plain(const Repro *repro) {
  return !repro->extras.restarts && !repro->extras.rebinding && !repro->extras.variants;
}

Profile repro_profile(const Repro *repro) {
  CheckOptions options = repro_check_options(repro);
  return check_profile(&repro->subject, &options);
}

Graph *repro_probe_graph(const Repro *repro, const Failure *failure) {
  if (!failure->probe[0]) return NULL;
  Profile profile = repro_profile(repro);
  return probe_graph(repro->graph, &profile, failure->probe);
}

static CheckKind plain_check(CheckKind check) {
  bool is_value = check == CHECK_RESTART || check == CHECK_REBINDING || check == CHECK_VARIANT ||
                  check == CHECK_PROBE;
  return is_value ? CHECK_VALUE : check;
}

bool failure_is_wrong_element(const Failure *failure) {
  return plain_check(failure->check) == CHECK_VALUE;
}

bool failure_is_same(const Failure *a, const Failure *b) {
  return plain_check(a->check) == plain_check(b->check) && strcmp(a->backend, b->backend) == 0 &&
         strcmp(a->cause, b->cause) == 0;
}

// What a backend said stays a comment, whatever bytes are in it.
static void add_comment(Text *text, const char *indent, const char *lines) {
  while (*lines) {
    text_printf(text, "# %s", indent);
    for (; *lines && *lines != '\n'; lines++)
      text_append(text, *lines >= ' ' && *lines <= '~' ? lines : "?", 1);
    text_puts(text, "\n");
    lines += *lines == '\n';
  }
}

const char *finding_text(const Failure *failure, const Settings *settings, const char *notes,
                         const char *graph_text, Arena *arena) {
  Text text = {.arena = arena};
  Settings repeat = settings_to_repeat(settings, failure);
  Settings anchored = settings_anchored(&repeat, arena);
  add_comment(&text, "finding ", failure_signature(failure).text);
  add_comment(&text, "", notes);
  char *options = arena_printf(arena, "%s", settings_lines(&anchored, arena));
  for (const char *line; *(line = strsep(&options, "\n"));) text_printf(&text, "# %s\n", line);
  add_comment(&text, "  ", failure->detail);
  add_comment(&text, "first wrong value: ", failure->first_wrong);
  text_puts(&text, graph_text);
  return text.chars;
}

const char *graph_text_with(const Graph *graph, const char *comment, Arena *arena) {
  Graph shown = *graph;
  shown.comment = comment && *comment ? comment : NULL;
  char *own = graph_to_text(&shown);
  CHECK(own, "out of memory");
  const char *text = arena_copy(arena, own, strlen(own) + 1, 1);
  free(own);
  return text;
}
