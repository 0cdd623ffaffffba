// Running other programs, and the steps that every kind of child process shares.
#pragma once

#include <signal.h>

#include "engine/base/text.h"

// A flag that a signal handler sets, or NULL.
typedef const volatile sig_atomic_t *Interrupt;

static inline bool interrupt_is_set(Interrupt interrupt) { return interrupt && *interrupt; }

typedef struct {
  const char *const *words; // the program and its arguments, ended by NULL; no shell reads them
  const char *folder;       // where it runs; NULL for here
  double timeout;           // seconds; 0 for no limit
  // With an interrupt or a timeout the program leads a process group, which ends with it.
  Interrupt interrupt;
  void (*while_waiting)(void *context); // then called now and again; or NULL
  void *context;
} Command;

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef struct {
  int status; // its exit status; -1 when a signal ended it
  int signal;
  bool timed_out;
  const char *output; // all of it, without the last newline
  const char *errors; // the end of it, likewise
} ProcessResult;

// Where a program is: `name` itself if it has a slash, else the first match on the PATH; or NULL.
const char *process_find(const char *name, Arena *arena);
void words_add(TextList *list, const char *const *words, Arena *arena); // up to their NULL

// False when it could not start, or was interrupted.
bool process_run(const Command *command, Arena *arena, ProcessResult *out, Error *err);
// The same with no timeout and no interrupt, for the shared library: it has no path to fork.
bool process_spawn(const char *const *words, Arena *arena, ProcessResult *out, Error *err);
// Replaces this process with the program. It returns only with an error.
bool process_become(const char *const *words, Error *err);

// As fork, but the child gets `death_signal` when this process ends.
pid_t process_fork(int death_signal);
// In a child forked with SIGTERM: makes that signal end the child's whole process group.
void process_end_group_with_parent(void);
int process_wait(pid_t pid); // returns its wait status
ProcessResult process_result(int wait_status);
