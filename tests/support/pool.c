#include "tests/support/pool.h"

int pool_test_open(void **state) {
  static Pool pool;
  pool = (Pool){0};
  pool_init(&pool);
  *state = &pool;
  return 0;
}

int pool_test_close(void **state) {
  pool_free(*state);
  return 0;
}
