// Which programs of a batch have the most varied code for their length.
#pragma once

#include "engine/compiler/program.h"

// Marks the first program, so that any kind has a chance. Then it marks those that add the most
// features to the marked ones, until a fixed share of all the code is marked. NULLs are passed
// over.
void novelty_choose(const Program *const *programs, int count, bool *is_novel);
