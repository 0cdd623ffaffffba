// Graphs and tensors as the messages of docs/ports.md.
#pragma once

#include "oracle/subjects/exec/channel.h"
#include "oracle/variants/plain.h"

enum { PORT_PROTOCOL = 1 };

// Adds "statements" and "outputs" to the header, and the inputs' contents to the payload. Without
// layouts, every input goes in row-major order.
bool wire_add_graph(Message *message, const PlainGraph *plain, bool with_layouts, Error *err);
// ERROR_DEVICE_FAULT unless the reply holds `count` whole tensors.
bool wire_read_outputs(const Message *reply, int count, Arena *arena, Tensor **out, Error *err);
