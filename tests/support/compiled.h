// A graph whose values are known to be right, and what the compiler made of it.
#pragma once

#include "engine/api/program.h"
#include "tests/support/programs.h"

// Puts the graph through every check on `interp` and `cpu-quick`, and then compiles it for the
// first. Both use the options.
AssayProgram *judged(const char *text, const char *const *options);

int64_t launches_of(AssayProgram *program);
// How many instructions of the op its kernels have.
int instructions_of(const AssayProgram *program, Op op);
