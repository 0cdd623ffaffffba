#include "fuzz/campaign/join.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// Holds the board's file, the pipe and the number of the desk.
static const char variable[] = "ASSAY_CAMPAIGN";

void campaign_invite(const Worker *worker, int board_file) {
  char numbers[64];
  snprintf(numbers, sizeof numbers, "%d %d %d", board_file, worker->reports,
           (int)(worker->desk - worker->board->desks));
  fcntl(board_file, F_SETFD, 0);
  fcntl(worker->reports, F_SETFD, 0);
  setenv(variable, numbers, true);
}

bool campaign_join(Worker *worker) {
  char *numbers = getenv(variable);
  if (!numbers) return false;
  int board_file = (int)strtol(numbers, &numbers, 10);
  worker->reports = (int)strtol(numbers, &numbers, 10);
  size_t size = (size_t)lseek(board_file, 0, SEEK_END);
  worker->board = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, board_file, 0);
  CHECK(worker->board != MAP_FAILED, "cannot join the campaign: %s", strerror(errno));
  worker->desk = &worker->board->desks[strtol(numbers, NULL, 10)];
  return true;
}
