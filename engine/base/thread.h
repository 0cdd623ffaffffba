// For the little state that threads share, and the caches that each keeps for itself.
#pragma once

#include <pthread.h>
#include <stdbool.h>

// A mutex that is released when arena_try's unwinding passes it. Locks are released in the reverse
// of the order that they were taken in.
typedef struct Lock {
  pthread_mutex_t mutex;
  struct Lock *outer; // the one that its holder took before
} Lock;

#define UNLOCKED \
  { PTHREAD_MUTEX_INITIALIZER, NULL }

void lock_take(Lock *lock);
void lock_release(Lock *lock);
const Lock *lock_innermost(void); // of this thread, or NULL
void locks_release_inside(const Lock *kept);

// Declare one `static _Thread_local`, with only its function given.
typedef struct ThreadCleanup {
  void (*run)(void);
  bool is_listed;
  struct ThreadCleanup *next;
} ThreadCleanup;

// Has it run once when this thread ends, however often this is called.
void thread_at_exit(ThreadCleanup *cleanup);
