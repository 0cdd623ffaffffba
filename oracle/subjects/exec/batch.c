#include "oracle/subjects/exec/batch.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

uint64_t batch_hash(const json_t *header, const Text *model) {
  char *text = json_dumps(header, JSON_COMPACT);
  CHECK(text, "out of memory");
  uint64_t hash = XXH3_64bits(text, strlen(text));
  free(text);
  return XXH3_64bits_withSeed(model->chars, model->length, hash);
}

// The two names differ, so that a failure is not confirmed by the program that showed it.
static json_t *program_name(uint64_t hash, bool is_batched) {
  return json_sprintf("%s-%016" PRIx64, is_batched ? "batched" : "alone", hash);
}

static uint64_t hash_of(const Message *collected) {
  const char *name = json_string_value(json_object_get(collected->header, "program"));
  return strtoull(strchr(name, '-') + 1, NULL, 16);
}

static bool is_compiled(const PortBatch *batch, uint64_t hash) {
  for (int i = 0; i < COUNT_OF(batch->compiled) && i < batch->compiled_count; i++)
    if (batch->compiled[i] == hash) return true;
  return false;
}

void batch_name_program(PortBatch *batch, uint64_t hash, json_t *header) {
  bool is_batched = !batch->is_bypassed && is_compiled(batch, hash);
  batch->runs += is_batched;
  json_object_set_new(header, "program", program_name(hash, is_batched));
}

void batch_collect(PortBatch *batch, uint64_t hash, const Message *request) {
  if (is_compiled(batch, hash)) return;
  LIST_EACH (const Message, earlier, batch->collected)
    if (hash_of(earlier) == hash) return;
  Message copy = {json_copy(request->header), {.arena = &batch->arena}};
  json_object_del(copy.header, "request");
  json_object_set_new(copy.header, "program", program_name(hash, true));
  json_object_set_new(copy.header, "bytes", json_integer((json_int_t)request->payload.length));
  if (request->payload.length)
    text_append(&copy.payload, request->payload.chars, request->payload.length);
  LIST_PUSH(&batch->arena, &batch->collected, copy);
}

static bool send_together(const Message *graphs, int count, BatchSender *send, void *context) {
  SCOPED(Arena) arena = {0};
  json_t *list = json_array();
  Message request = {json_pack("{ss so}", "request", "compile", "graphs", list), {.arena = &arena}};
  for (int i = 0; i < count; i++) {
    json_array_append(list, graphs[i].header);
    if (graphs[i].payload.length)
      text_append(&request.payload, graphs[i].payload.chars, graphs[i].payload.length);
  }
  return send(context, request);
}

static void compile_range(PortBatch *batch, const Message *graphs, int count, BatchSender *send,
                          void *context) {
  if (count < 2) return;
  if (send_together(graphs, count, send, context)) {
    for (int i = 0; i < count; i++)
      batch->compiled[batch->compiled_count++ % COUNT_OF(batch->compiled)] = hash_of(&graphs[i]);
    return;
  }
  compile_range(batch, graphs, count / 2, send, context);
  compile_range(batch, graphs + count / 2, count - count / 2, send, context);
}

void batch_compile(PortBatch *batch, BatchSender *send, void *context) {
  batch->is_collecting = false;
  compile_range(batch, batch->collected.items, batch->collected.count, send, context);
  LIST_EACH (const Message, graph, batch->collected) json_decref(graph->header);
  arena_free(&batch->arena);
  memset(&batch->collected, 0, sizeof batch->collected);
}
