// Every subcommand. To add one, add a line here and a file that defines command_NAME.
#pragma once

#include "fuzz/cli/common/cli.h"

#define COMMANDS(X) /* name, summary */                              \
  X(run, "Run a graph and print its outputs")                        \
  X(check, "Put graph files and folders through every check")        \
  X(judge, "Judge outputs that were computed anywhere else")         \
  X(probe, "Run a graph on inputs that show its arithmetic")         \
  X(show, "Print the program after any stage of the compiler")       \
  X(stats, "Show estimated costs beside counted ones")               \
  X(bench, "Measure the cpu backend beside OpenBLAS and plain C")    \
  X(reduce, "Shrink a failing graph")                                \
  X(blame, "Name the stage, rule or optimisation at fault")          \
  X(bisect, "Name the commit at fault")                              \
  X(diff, "List the graphs that two builds treat differently")       \
  X(keep, "File a finding as a regression case")                     \
  X(script, "Write a port's failure as a stand-alone program")       \
  X(validate, "Find out what a port gets right, and how accurately") \
  X(import, "Turn an ONNX model into a graph file")                  \
  X(export, "Turn a graph into an ONNX model")                       \
  X(rules, "List the rewrite rules, or prove them")                  \
  X(gen, "Write random graphs")                                      \
  X(minimise, "Shrink a corpus without losing coverage")             \
  X(gpu, "Check and measure the cuda backend on a real GPU")         \
  X(fuzz, "Check random graphs, and keep each distinct finding")     \
  X(nightly, "Do a whole night's work, and write one page about it") \
  X(report, "Merge campaigns into a page, JSON and JUnit XML")       \
  X(expect, "Turn a night's findings into expected failures")        \
  X(doctor, "Say which backends and tools work here")

#define X(name, summary) Status command_##name(Cli *cli);
COMMANDS(X)
#undef X
