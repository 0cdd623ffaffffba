// A cmocka test whose state is a Pool of its own.
#pragma once

#include "engine/uop/uop.h"
#include "tests/support/graphs.h"

int pool_test_open(void **state);
int pool_test_close(void **state);

#define POOL_TEST(test) cmocka_unit_test_setup_teardown(test, pool_test_open, pool_test_close)
