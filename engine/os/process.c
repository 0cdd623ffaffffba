#include "engine/os/process.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/os/clock.h"
#include "engine/os/file.h"
#include "engine/os/path.h"

enum { KEPT_BYTES = 64 << 10, FIRST_PAUSE_US = 200, LONGEST_PAUSE_US = 20000 };

const char *process_find(const char *name, Arena *arena) {
  if (strchr(name, '/')) return access(name, X_OK) == 0 ? name : NULL;
  char *rest = arena_printf(arena, "%s", getenv("PATH") ? getenv("PATH") : "/bin:/usr/bin");
  for (const char *folder; (folder = strsep(&rest, ":"));) {
    const char *path = arena_printf(arena, "%s/%s", *folder ? folder : ".", name);
    if (access(path, X_OK) == 0 && !path_is_folder(path)) return path;
  }
  return NULL;
}

void words_add(TextList *list, const char *const *words, Arena *arena) {
  for (; *words; words++) LIST_PUSH(arena, list, *words);
}

static bool leads_a_group(const Command *command) {
  return command->interrupt || command->timeout > 0;
}

// Returns an errno.
static int spawn(const Command *command, int output, int errors, pid_t *pid) {
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
  if (command->folder) posix_spawn_file_actions_addchdir_np(&actions, command->folder);
  if (leads_a_group(command)) posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  int problem = posix_spawnp(pid, command->words[0], &actions, &attributes,
                             (char *const *)command->words, environ);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  return problem;
}

// Leaves it unreaped, so that its group's id cannot pass to another process.
static bool has_ended(pid_t pid) {
  siginfo_t info = {0};
  return waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid == pid;
}

bool process_become(const char *const *words, Error *err) {
  execvp(words[0], (char *const *)words);
  return error_set(err, ERROR_UNAVAILABLE, "cannot run %s: %s", words[0], strerror(errno));
}

pid_t process_fork(int death_signal) {
  pid_t parent = getpid(), pid = fork();
  if (pid != 0) return pid;
  signal(SIGTERM, SIG_DFL); // the parent's handler would swallow it
  prctl(PR_SET_PDEATHSIG, death_signal);
  if (getppid() != parent) _exit(1);
  return 0;
}

static void end_group(int signal_number) {
  (void)signal_number;
  kill(0, SIGKILL);
}

void process_end_group_with_parent(void) { signal(SIGTERM, end_group); }

int process_wait(pid_t pid) {
  int status = 0;
  while (waitpid(pid, &status, 0) < 0 && errno == EINTR) continue;
  return status;
}

ProcessResult process_result(int wait_status) {
  return (ProcessResult){WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : -1,
                         WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0, .output = "",
                         .errors = ""};
}

// Starts a process that waits in the group, and ends the group if this one is killed outright.
static pid_t start_guard(pid_t group) {
  pid_t guard = process_fork(SIGTERM);
  if (guard != 0) return guard;
  closefrom(0);
  if (setpgid(0, group) != 0) _exit(0);
  process_end_group_with_parent();
  for (;;) pause();
}

static ProcessResult await_end(const Command *command, pid_t pid) {
  (void)command;
  return process_result(process_wait(pid));
}

static ProcessResult await_group(const Command *command, pid_t pid) {
  bool timed_out = false;
  pid_t guard = start_guard(pid);
  double deadline = monotonic_seconds() + command->timeout;
  for (int pause = FIRST_PAUSE_US; !has_ended(pid) && !interrupt_is_set(command->interrupt);
       pause += pause < LONGEST_PAUSE_US ? pause / 8 : 0) {
    timed_out = command->timeout > 0 && monotonic_seconds() > deadline;
    if (timed_out) break;
    if (command->while_waiting) command->while_waiting(command->context);
    usleep(pause);
  }
  kill(-pid, SIGKILL);
  if (guard > 0 && kill(guard, SIGKILL) == 0) process_wait(guard);
  ProcessResult result = process_result(process_wait(pid));
  result.timed_out = timed_out;
  return result;
}

static bool run(const Command *command, ProcessResult (*await)(const Command *, pid_t),
                Arena *arena, ProcessResult *out, Error *err) {
  *out = (ProcessResult){.status = -1};
  int output = memfd_create("assay-output", MFD_CLOEXEC);
  int errors = memfd_create("assay-errors", MFD_CLOEXEC);
  pid_t pid = 0;
  int problem = output < 0 || errors < 0 ? EMFILE : spawn(command, output, errors, &pid);
  if (!problem) *out = await(command, pid);
  out->output = file_tail(output, INT32_MAX, arena);
  out->errors = file_tail(errors, KEPT_BYTES, arena);
  close(output);
  close(errors);
  if (problem)
    return error_set(err, ERROR_UNAVAILABLE, "cannot run %s: %s", command->words[0],
                     strerror(problem));
  return !interrupt_is_set(command->interrupt) || error_set(err, ERROR_UNAVAILABLE, "interrupted");
}

bool process_run(const Command *command, Arena *arena, ProcessResult *out, Error *err) {
  return run(command, leads_a_group(command) ? await_group : await_end, arena, out, err);
}

bool process_spawn(const char *const *words, Arena *arena, ProcessResult *out, Error *err) {
  return run(&(Command){.words = words}, await_end, arena, out, err);
}
