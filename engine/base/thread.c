#include "engine/base/thread.h"

static _Thread_local Lock *innermost;

void lock_take(Lock *lock) {
  pthread_mutex_lock(&lock->mutex);
  lock->outer = innermost;
  innermost = lock;
}

void lock_release(Lock *lock) {
  innermost = lock->outer;
  pthread_mutex_unlock(&lock->mutex);
}

const Lock *lock_innermost(void) { return innermost; }

void locks_release_inside(const Lock *kept) {
  while (innermost != kept) lock_release(innermost);
}

static pthread_key_t cleanups;
static bool has_key;

static void run_cleanups(void *first) {
  for (ThreadCleanup *cleanup = first; cleanup; cleanup = cleanup->next) {
    cleanup->is_listed = false;
    cleanup->run();
  }
}

static void make_key(void) { has_key = pthread_key_create(&cleanups, run_cleanups) == 0; }

// If the process has run out of keys, the thread's caches outlive it.
void thread_at_exit(ThreadCleanup *cleanup) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (cleanup->is_listed) return;
  pthread_once(&once, make_key);
  if (!has_key) return;
  cleanup->next = pthread_getspecific(cleanups);
  cleanup->is_listed = pthread_setspecific(cleanups, cleanup) == 0;
}
