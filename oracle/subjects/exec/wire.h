// Graphs and tensors as the messages of docs/writing-a-port.md.
#pragma once

#include "oracle/subjects/exec/channel.h"
#include "oracle/variants/plain.h"

enum { PORT_PROTOCOL = 1 };

static inline const char *wire_text(const json_t *object, const char *key) {
  const char *text = json_string_value(json_object_get(object, key));
  return text ? text : "";
}

// Adds "statements" and "outputs" to the header, and the inputs' contents to the payload. Without
// layouts, every input goes in row-major order.
bool wire_add_graph(Message *message, const PlainGraph *plain, bool with_layouts, Error *err);
// ERROR_DEVICE_FAULT unless the reply holds `count` whole tensors.
bool wire_read_outputs(const Message *reply, int count, Arena *arena, Tensor **out, Error *err);
