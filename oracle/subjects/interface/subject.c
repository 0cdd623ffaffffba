#include "oracle/subjects/interface/subject.h"

#include "oracle/subjects/interface/vocabulary.h"

bool subject_prepare(const Subject *subject, const Graph *graph, const CompileOptions *options,
                     Prepared *out, Error *err) {
  *out = (Prepared){0};
  if (!vocabulary_covers(subject, graph, err)) return false;
  *out = (Prepared){.subject = subject, .graph = graph};
  if (!subject->prepare || subject->prepare(out, options, err)) return true;
  subject_release(out);
  return false;
}

bool subject_load(Prepared *batch, int count, Error *err) {
  CHECK(count <= MAX_BATCH, "a batch of %d graphs", count);
  Prepared *held[MAX_BATCH];
  int held_count = 0;
  for (int i = 0; i < count; i++)
    if (batch[i].subject) held[held_count++] = &batch[i];
  if (held_count == 0 || !held[0]->subject->load) return true;
  return held[0]->subject->load(held, held_count, err);
}

bool subject_bind(Prepared *prepared, Arena *arena, Error *err) {
  return !prepared->subject->bind || prepared->subject->bind(prepared, arena, err);
}

void subject_release(Prepared *prepared) {
  if (prepared->subject && prepared->subject->release) prepared->subject->release(prepared);
  *prepared = (Prepared){0};
}
