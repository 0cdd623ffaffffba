// A libFuzzer target as a campaign's worker. It inherits the board and the pipe, so its counts,
// findings, crashes and hangs are handled as the built-in engine's are.
#pragma once

#include "fuzz/campaign/worker.h"

// In the campaign: puts on the board what the target cannot inherit, and makes the corpus folder.
bool libfuzzer_prepare(Board *board, const Planner *planner, const char *folder, Error *err);

// In a new worker: seeds the corpus and becomes the target.
_Noreturn void libfuzzer_exec(Worker *worker, int board_file, const char *target,
                              const char *folder);

// In the target: false when no campaign started it.
bool libfuzzer_join(Worker *worker);
