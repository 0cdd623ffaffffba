// The graphs that a port compiles together. A program is named by a hash of its request without the
// inputs' contents, so whatever runs that graph later finds it, on any inputs.
#pragma once

#include <stdint.h>

#include "oracle/subjects/exec/channel.h"

// The bookkeeping of one port, in one process. A zeroed one is empty.
typedef struct {
  bool is_collecting; // Runs are only noted, to be compiled together.
  bool is_bypassed;   // Each graph is compiled alone, to confirm a failure.
  int64_t runs;       // that have used a program from a batch

  Arena arena;
  LIST(Message) collected;
  uint64_t compiled[512]; // the hashes of the latest programs, as a ring
  int64_t compiled_count;
} PortBatch;

// `model` is the part of the payload that belongs to the program.
uint64_t batch_hash(const json_t *header, const Text *model);
// Adds "program" to the header of a request to run.
void batch_name_program(PortBatch *batch, uint64_t hash, json_t *header);
// Keeps a copy of the request, unless its program is already compiled or collected.
void batch_collect(PortBatch *batch, uint64_t hash, const Message *request);

// Sends a request to compile, releases its header, and says whether the port succeeded.
typedef bool BatchSender(void *context, Message request);
// Compiles the collected graphs. A batch that fails is halved, until the graph at fault is left to
// be compiled alone when it runs.
void batch_compile(PortBatch *batch, BatchSender *send, void *context);
