// The scheduler and its checks, on thread bodies written in C.
#include <string.h>

#include "engine/backends/cuda/emulator/fibers.h"
#include "tests/support/graphs.h"

enum { THREADS = 64, BLOCKS = 3, CELLS = THREADS * BLOCKS };

typedef void Body(Fiber *self, ThreadPlace place, void *context);

typedef struct {
  uint32_t cells[CELLS];
  HostBuffer buffer;
  Error err;
} Run;

static Grid grid_over(Run *run, uint32_t threads, Body *body) {
  *run = (Run){.buffer = {(unsigned char *)run->cells, sizeof run->cells, NULL}};
  return (Grid){{BLOCKS, 1, threads}, &run->buffer, 1, THREADS * sizeof(uint32_t), body, run};
}

static bool run_all_orders(Run *run, uint32_t threads, Body *body) {
  Arena arena = {0};
  Grid grid = grid_over(run, threads, body);
  bool ok = grid_run(&grid, &arena, &run->err);
  arena_free(&arena);
  return ok;
}

static bool run_in_order(Run *run, ThreadOrder order, Body *body) {
  Arena arena = {0};
  Grid grid = grid_over(run, THREADS, body);
  bool ok = grid_run_in_order(&grid, order, &arena, &run->err);
  arena_free(&arena);
  return ok;
}

static void assert_finds(Body *body, uint32_t threads, ErrorKind kind, const char *text) {
  Run run;
  assert_false(run_all_orders(&run, threads, body));
  assert_int_equal(run.err.kind, kind);
  if (!strstr(run.err.message, text)) fail_msg("'%s' lacks '%s'", run.err.message, text);
}

static uint32_t *shared(Fiber *self, int64_t index, bool stores) {
  return fiber_shared(self, 4 * index, 4, stores);
}
static uint32_t *global(Fiber *self, int64_t index, bool stores) {
  return fiber_global(self, 0, 4 * index, 4, stores);
}
static uint32_t number_of(ThreadPlace place) { return place.block_x * THREADS + place.thread; }

#define BODY(name) \
  static void name(Fiber *self, ThreadPlace place, __attribute__((unused)) void *context)

BODY(reverses_each_block) {
  *shared(self, place.thread, true) = number_of(place);
  fiber_barrier(self, 1);
  uint32_t value = *shared(self, THREADS - 1 - place.thread, false);
  *global(self, number_of(place), true) = value;
}

static void test_threads_meet_at_a_barrier(void **state) {
  (void)state;
  Run run;
  assert_true(run_all_orders(&run, THREADS, reverses_each_block));
  for (int i = 0; i < CELLS; i++) assert_int_equal(run.cells[i], i ^ (THREADS - 1));
}

// Cell 0 counts the turns; the thread that has each one leaves its number.
BODY(takes_a_ticket) {
  uint32_t ticket = (*global(self, 0, false))++;
  if (ticket) *global(self, ticket, true) = number_of(place);
}

static void test_the_orders_differ_and_each_runs_every_thread(void **state) {
  (void)state;
  Run forward, reverse, seeded;
  assert_true(run_in_order(&forward, ORDER_FORWARD, takes_a_ticket));
  assert_true(run_in_order(&reverse, ORDER_REVERSE, takes_a_ticket));
  assert_true(run_in_order(&seeded, ORDER_SEEDED, takes_a_ticket));
  bool has_run[CELLS] = {0};
  int in_place = 0;
  for (uint32_t i = 1; i < CELLS; i++) {
    assert_int_equal(forward.cells[i], i);
    assert_int_equal(reverse.cells[i], CELLS - 1 - i);
    assert_false(has_run[seeded.cells[i]]);
    has_run[seeded.cells[i]] = true;
    in_place += seeded.cells[i] % THREADS == i % THREADS;
  }
  assert_int_equal(seeded.cells[0], CELLS);
  assert_in_range(in_place, 0, CELLS / 4);
}

// Forward order alone would give this the right answer.
BODY(reads_the_thread_before) {
  *shared(self, place.thread, true) = 1;
  if (place.thread) (void)shared(self, place.thread - 1, false);
}

BODY(overwrites_what_another_read) {
  if (!place.thread) *shared(self, 0, true) = 1;
  fiber_barrier(self, 1);
  (void)shared(self, 0, false);
  if (place.thread == THREADS - 1) *shared(self, 0, true) = 2;
}

BODY(stores_to_overlapping_bytes) {
  if (place.thread < 2) (void)fiber_shared(self, 2 * place.thread, 4 >> place.thread, true);
}

BODY(trusts_a_shuffle_as_a_barrier) {
  *shared(self, place.thread, true) = 1;
  fiber_shuffle(self, 1, 0, 0);
  (void)shared(self, place.thread ^ 1, false);
}

static void test_shared_races(void **state) {
  (void)state;
  assert_finds(reads_the_thread_before, THREADS, ERROR_STRAY_ACCESS,
               "a load at byte 0 with no barrier since the store by thread 0, in thread 1");
  assert_finds(overwrites_what_another_read, THREADS, ERROR_STRAY_ACCESS,
               "a store at byte 0 with no barrier since the load");
  assert_finds(stores_to_overlapping_bytes, THREADS, ERROR_STRAY_ACCESS, "a store at byte 2");
  assert_finds(trusts_a_shuffle_as_a_barrier, THREADS, ERROR_STRAY_ACCESS, "race in shared");
}

BODY(reads_what_the_last_block_left) {
  if (!place.block_x) *shared(self, place.thread, true) = 1;
  (void)shared(self, place.thread, false);
}

static void test_each_block_starts_with_unwritten_shared_memory(void **state) {
  (void)state;
  assert_finds(reads_what_the_last_block_left, THREADS, ERROR_STRAY_ACCESS,
               "unwritten memory: a load at byte 0 of shared memory, in thread 0 of block (1, 0)");
}

BODY(all_store_their_own_number) { *global(self, 0, true) = number_of(place); }
BODY(all_store_the_same) { *global(self, 0, true) = 7 + place.block_y; }

BODY(shifts_in_place) {
  uint32_t next = *global(self, (number_of(place) + 1) % CELLS, false);
  *global(self, number_of(place), true) = next + 1;
}

BODY(increments_in_place) {
  uint32_t own = *global(self, number_of(place), false);
  *global(self, number_of(place), true) = own + 1;
}

static void test_global_memory_must_not_depend_on_the_order(void **state) {
  (void)state;
  assert_finds(all_store_their_own_number, THREADS, ERROR_STRAY_ACCESS, "forward and reverse");
  assert_finds(shifts_in_place, THREADS, ERROR_STRAY_ACCESS, "race in global memory");
  Run run;
  assert_true(run_all_orders(&run, THREADS, all_store_the_same));
  assert_true(run_all_orders(&run, THREADS, increments_in_place));
  for (int i = 0; i < CELLS; i++) assert_int_equal(run.cells[i], 1);
}

BODY(stores_one_too_far) { (void)global(self, number_of(place) + 1, true); }
BODY(loads_before_shared) { (void)shared(self, (int64_t)place.thread - 1, false); }
BODY(loads_a_misaligned_pair) { (void)fiber_global(self, 0, 4 * place.thread, 8, false); }

BODY(walks_off_by_address) {
  uintptr_t cells = (uintptr_t)((Run *)context)->cells;
  (void)fiber_global_at(self, cells + 4 * (number_of(place) + 1), 4, false);
}

static void test_stray_accesses(void **state) {
  (void)state;
  assert_finds(stores_one_too_far, THREADS, ERROR_STRAY_ACCESS,
               "out of bounds: a store of 4 bytes at byte 768");
  assert_finds(loads_before_shared, THREADS, ERROR_STRAY_ACCESS, "at byte -4 of shared");
  assert_finds(loads_a_misaligned_pair, THREADS, ERROR_STRAY_ACCESS, "misaligned");
  assert_finds(walks_off_by_address, THREADS, ERROR_STRAY_ACCESS,
               "outside every buffer, in thread 63 of block (2, 0)");
}

BODY(one_skips_the_barrier) {
  if (place.thread != 5) fiber_barrier(self, 1);
}
BODY(waits_at_two_barriers) { fiber_barrier(self, 1 + (int)place.thread % 2); }
BODY(one_skips_the_shuffle) {
  if (place.thread != 5) fiber_shuffle(self, 1, 0, 0);
}
BODY(shuffles_in_two_places) { fiber_shuffle(self, 1 + (int)place.thread % 2, 0, 0); }

BODY(sums_each_warp) {
  uint32_t sum = place.thread;
  for (int mask = WARP_LANES / 2; mask; mask /= 2)
    sum += fiber_shuffle(self, 1, sum, (int)(place.thread % WARP_LANES) ^ mask);
  *global(self, number_of(place), true) = sum;
}

static void test_divergence(void **state) {
  (void)state;
  assert_finds(one_skips_the_barrier, THREADS, ERROR_MALFORMED, "thread 5 has ended");
  assert_finds(waits_at_two_barriers, THREADS, ERROR_MALFORMED,
               "thread 1 waits for its block at site 2");
  assert_finds(one_skips_the_shuffle, THREADS, ERROR_MALFORMED, "waits for its warp");
  assert_finds(shuffles_in_two_places, THREADS, ERROR_MALFORMED, "divergent warp");
  assert_finds(sums_each_warp, 40, ERROR_MALFORMED, "which the warp does not have");
}

static void test_shuffles_stay_within_their_warp(void **state) {
  (void)state;
  for (ThreadOrder order = ORDER_FORWARD; order <= ORDER_SEEDED; order++) {
    Run run;
    assert_true(run_in_order(&run, order, sums_each_warp));
    for (int i = 0; i < CELLS; i++) assert_int_equal(run.cells[i], i % THREADS < 32 ? 496 : 1520);
  }
}

// 2^24 + 3 lies between two floats, and nearer the upper.
BODY(adds_three_to_two_to_the_24) {
  enum { F16_ONE = 0x3c00, F16_THREE = 0x4200 };
  bool holds_first_term = place.thread % 4 == 0;
  float c[4] = {0x1p24f};
  fiber_mma(self, 1, MMA_F16, MMA_F16, (uint32_t[4]){holds_first_term ? F16_THREE : 0},
            (uint32_t[2]){F16_ONE}, c);
  *global(self, number_of(place), true) = (uint32_t)c[0];
}

static void test_tensor_cores_truncate(void **state) {
  (void)state;
  Run run;
  assert_true(run_all_orders(&run, THREADS, adds_three_to_two_to_the_24));
  for (int i = 0; i < CELLS; i++) assert_int_equal(run.cells[i], (1 << 24) + 2);
  assert_finds(adds_three_to_two_to_the_24, 48, ERROR_MALFORMED, "fewer than 32 lanes");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_threads_meet_at_a_barrier),
      cmocka_unit_test(test_the_orders_differ_and_each_runs_every_thread),
      cmocka_unit_test(test_shared_races),
      cmocka_unit_test(test_each_block_starts_with_unwritten_shared_memory),
      cmocka_unit_test(test_global_memory_must_not_depend_on_the_order),
      cmocka_unit_test(test_stray_accesses),
      cmocka_unit_test(test_divergence),
      cmocka_unit_test(test_shuffles_stay_within_their_warp),
      cmocka_unit_test(test_tensor_cores_truncate),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
