#include "oracle/subjects/exec/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "oracle/checks/child.h"

enum { MAX_HEADER_BYTES = 16 << 20, KEPT_LOG_BYTES = 700, SHOWN_NOISE_BYTES = 80 };
#define MAX_PAYLOAD_BYTES (INT64_C(1) << 32)

// In shared memory, since a child that borrows the channel cannot wait for its process.
struct ChannelState {
  _Atomic bool owes_reply, has_ended;
  int status;
  int64_t exchanges;
};

static double seconds_waited;
double channel_seconds_waited(void) { return seconds_waited; }

static void end_group(int signal_number) {
  (void)signal_number;
  kill(0, SIGKILL);
}

// The keeper holds the pipes open too, so the status is there by the time that they close.
static _Noreturn void keep(const Channel *channel, const char *command, int input, int output) {
  setpgid(0, 0);
  signal(SIGTERM, end_group);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (getppid() != channel->opener) _exit(1);
  dup2(input, STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  if (!getenv("ASSAY_PORT_STDERR")) dup2(channel->log, STDERR_FILENO);
  closefrom(STDERR_FILENO + 1);
  pid_t pid = fork();
  if (pid == 0) {
    execl("/bin/sh", "sh", "-c", command, NULL);
    _exit(127);
  }
  while (waitpid(pid, &channel->state->status, 0) < 0 && errno == EINTR) continue;
  channel->state->has_ended = true;
  end_group(0);
  _exit(0);
}

bool channel_open(Channel *channel, const char *command, Error *err) {
  int requests[2] = {-1, -1}, replies[2] = {-1, -1};
  *channel = (Channel){.opener = getpid(), .log = memfd_create("assay-port-log", MFD_CLOEXEC)};
  channel->state =
      mmap(NULL, sizeof *channel->state, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  bool is_ready = channel->state != MAP_FAILED && fcntl(channel->log, F_SETFL, O_APPEND) == 0 &&
                  pipe2(requests, O_CLOEXEC) == 0 && pipe2(replies, O_CLOEXEC) == 0;
  channel->keeper = is_ready ? fork() : -1;
  if (channel->keeper == 0) keep(channel, command, requests[0], replies[1]);
  if (channel->keeper < 0)
    error_set(err, ERROR_UNAVAILABLE, "cannot start a process: %s", strerror(errno));
  else
    setpgid(channel->keeper, channel->keeper);
  close(requests[0]);
  close(replies[1]);
  channel->requests = requests[1];
  channel->replies = replies[0];
  if (channel->keeper > 0) return true;
  channel_close(channel);
  return false;
}

void channel_close(Channel *channel) {
  if (!channel->keeper) return;
  if (channel->keeper > 0 && channel->opener == getpid()) {
    kill(-channel->keeper, SIGKILL);
    while (waitpid(channel->keeper, NULL, 0) < 0 && errno == EINTR) continue;
  }
  close(channel->requests);
  close(channel->replies);
  close(channel->log);
  munmap(channel->state, sizeof *channel->state);
  *channel = (Channel){0};
}

bool channel_is_idle(const Channel *channel) {
  return channel->keeper && !channel->state->owes_reply && !channel->state->has_ended;
}

int64_t channel_exchanges(const Channel *channel) { return channel->state->exchanges; }

// A process that has gone shows when its reply is read.
static void send_bytes(const Channel *channel, const char *bytes, size_t size) {
  void (*previous)(int) = signal(SIGPIPE, SIG_IGN);
  for (size_t sent = 0; sent < size;) {
    ssize_t count = write(channel->requests, bytes + sent, size - sent);
    if (count < 0 && errno != EINTR) break;
    if (count > 0) sent += count;
  }
  signal(SIGPIPE, previous);
}

static bool explain_ending(const Channel *channel, int status, bool is_midway, Error *err) {
  char log[KEPT_LOG_BYTES + 1], ending[64];
  off_t from = lseek(channel->log, 0, SEEK_END) - KEPT_LOG_BYTES;
  ssize_t length = pread(channel->log, log, KEPT_LOG_BYTES, from < 0 ? 0 : from);
  while (length > 0 && log[length - 1] == '\n') length--;
  log[length < 0 ? 0 : length] = '\0';
  if (WIFSIGNALED(status))
    snprintf(ending, sizeof ending, "%s", strsignal(WTERMSIG(status)));
  else
    snprintf(ending, sizeof ending, "exit status %d", WEXITSTATUS(status));
  return error_set(err, ERROR_DEVICE_FAULT, "the port ended %s: %s%s%s",
                   is_midway ? "in the middle of its reply" : "without a reply", ending,
                   *log ? "\n" : "", log);
}

static bool receive_more(const Channel *channel, double timeout, Text *received, Error *err) {
  struct pollfd replies = {.fd = channel->replies, .events = POLLIN};
  if (timeout > 0 && poll(&replies, 1, (int)(timeout * 1e3)) == 0)
    return error_set(err, ERROR_DEVICE_FAULT, "the port gave no reply in %g seconds", timeout);
  char bytes[1 << 16];
  ssize_t count = read(channel->replies, bytes, sizeof bytes);
  if (count > 0) text_append(received, bytes, count);
  if (count > 0 || (count < 0 && errno == EINTR)) return true;
  int status = channel->state->has_ended ? channel->state->status : W_EXITCODE(0, SIGKILL);
  return explain_ending(channel, status, received->length > 0, err);
}

static bool refuse_noise(const char *bytes, size_t size, Error *err) {
  return error_set(err, ERROR_DEVICE_FAULT,
                   "the port wrote noise on standard output, which is only for replies\n%.*s",
                   size < SHOWN_NOISE_BYTES ? (int)size : SHOWN_NOISE_BYTES, bytes);
}

static bool receive(const Channel *channel, double timeout, Arena *arena, Message *reply,
                    Error *err) {
  Text received = {.arena = arena};
  const char *newline = NULL;
  while (!newline) {
    size_t searched = received.length;
    if (!receive_more(channel, timeout, &received, err)) return false;
    if (received.length == searched) continue;
    if (received.chars[0] != '{' || received.length > MAX_HEADER_BYTES)
      return refuse_noise(received.chars, received.length, err);
    newline = memchr(received.chars + searched, '\n', received.length - searched);
  }
  size_t start = newline + 1 - received.chars;
  reply->header = json_loadb(received.chars, start, 0, NULL);
  json_int_t size = json_integer_value(json_object_get(reply->header, "bytes"));
  if (!reply->header || size < 0 || size > MAX_PAYLOAD_BYTES)
    return refuse_noise(received.chars, start - 1, err);
  size_t end = start + size;
  while (received.length < end)
    if (!receive_more(channel, timeout, &received, err)) return false;
  reply->payload = (Text){.chars = received.chars + start, .length = size};
  return received.length == end || refuse_noise(received.chars + end, received.length - end, err);
}

bool channel_exchange(Channel *channel, Message request, double timeout, Arena *arena,
                      Message *reply, Error *err) {
  json_object_set_new(request.header, "bytes", json_integer((json_int_t)request.payload.length));
  char *line = json_dumps(request.header, JSON_COMPACT);
  json_decref(request.header);
  *reply = (Message){0};
  if (!line) return error_set(err, ERROR_NO_MEMORY, "out of memory");
  if (channel->state->exchanges++ > 0) CHECK(ftruncate(channel->log, 0) == 0, "a memory file");

  channel->state->owes_reply = true;
  double started = monotonic_seconds();
  send_bytes(channel, line, strlen(line));
  free(line);
  send_bytes(channel, "\n", 1);
  send_bytes(channel, request.payload.chars, request.payload.length);
  bool received = receive(channel, timeout, arena, reply, err);
  seconds_waited += monotonic_seconds() - started;
  channel->state->owes_reply = !received;
  int signal_number = (int)json_integer_value(json_object_get(reply->header, "signal"));
  return received &&
         (!signal_number || explain_ending(channel, W_EXITCODE(0, signal_number), false, err));
}
