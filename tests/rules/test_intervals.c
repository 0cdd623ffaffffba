// A value range must hold every result of its op, as scalar_apply gives them.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "engine/uop/interval.h"
#include "oracle/proof/value.h"

static const DType bytes[] = {DT_BOOL, DT_I8, DT_U8};

static Interval result_of(Op op, DType from, DType to, const Wide *points) {
  Scalar operands[3];
  for (int i = 0; i < COUNT_OF(operands); i++) operands[i].u = (uint64_t)points[i];
  return interval_point(scalar_wide(to, scalar_apply(op, from, to, operands)));
}

static void assert_holds(Op op, DType from, DType to, const Interval *operands, Interval results) {
  Interval inferred = interval_apply(op, from, to, operands);
  if (interval_within(results, inferred) && interval_within(inferred, interval_of_dtype(to)))
    return;
  fail_msg("%s from %s to %s of [%Lg, %Lg] and [%Lg, %Lg] is inferred to be [%Lg, %Lg]",
           op_info[op].name, dtype_name(from), dtype_name(to), (long double)operands[0].lo,
           (long double)operands[0].hi, (long double)operands[1].lo, (long double)operands[1].hi,
           (long double)inferred.lo, (long double)inferred.hi);
}

// Every interval of operand `swept`, against all values of the other operand's interval.
static void sweep(Op op, DType from, DType to, int swept, Interval other) {
  Interval all = interval_of_dtype(from), results[256], operands[2];
  Wide points[3] = {0};
  for (points[swept] = all.lo; points[swept] <= all.hi; points[swept]++) {
    Interval *result = &results[points[swept] - all.lo];
    for (points[!swept] = other.lo; points[!swept] <= other.hi; points[!swept]++) {
      Interval one = result_of(op, from, to, points);
      *result = points[!swept] == other.lo ? one : interval_hull(*result, one);
    }
  }
  operands[!swept] = other;
  for (Wide lo = all.lo; lo <= all.hi; lo++) {
    Interval hull = results[lo - all.lo];
    for (Wide hi = lo; hi <= all.hi; hi++) {
      hull = interval_hull(hull, results[hi - all.lo]);
      operands[swept] = (Interval){lo, hi};
      assert_holds(op, from, to, operands, hull);
    }
  }
}

static bool takes(Op op, DType dtype, int operands) {
  return op_is(op, IS_ALU) && op_info[op].least_sources == operands &&
         dtype_in(dtype, op_info[op].dtypes & (WHOLES | BOOLS));
}

static bool can_give(Op op, DType from, DType to) {
  if (!op_is(op, OWN_DTYPE)) return to == (op_is(op, COMPARES) ? DT_BOOL : from);
  return takes(op, to, 1) && (op == OP_CAST || dtype_bytes(from) == dtype_bytes(to));
}

static void unary_ops_and_casts_on_every_8_bit_interval(void **state) {
  (void)state;
  for (int op = 0; op < OP_COUNT; op++)
    for (int i = 0; i < COUNT_OF(bytes); i++)
      for (int to = 0; to < UOP_DTYPE_COUNT; to++)
        if (takes(op, bytes[i], 1) && can_give(op, bytes[i], to))
          sweep(op, bytes[i], to, 0, interval_point(0));
}

static void binary_ops_on_every_pair_of_8_bit_values(void **state) {
  (void)state;
  for (int op = 0; op < OP_COUNT; op++) {
    for (int i = 0; i < COUNT_OF(bytes); i++) {
      Interval all = interval_of_dtype(bytes[i]);
      DType to = op_is(op, COMPARES) ? DT_BOOL : bytes[i];
      for (Wide a = all.lo; takes(op, bytes[i], 2) && a <= all.hi; a++)
        for (Wide b = all.lo; b <= all.hi; b++)
          assert_holds(op, bytes[i], to, (Interval[]){{a, a}, {b, b}},
                       result_of(op, bytes[i], to, (Wide[]){a, b, 0}));
    }
  }
}

// Both sides in full would be 10^9 pairs an op and dtype.
static void binary_ops_on_every_8_bit_interval_of_either_operand(void **state) {
  (void)state;
  static const int ends[] = {-128, -3, -1, 0, 1, 5, 8, 127, 255};
  for (int op = 0; op < OP_COUNT; op++) {
    for (int i = 0; i < COUNT_OF(bytes); i++) {
      for (int lo = 0; takes(op, bytes[i], 2) && lo < COUNT_OF(ends); lo++) {
        for (int hi = lo; hi < COUNT_OF(ends); hi++) {
          Interval other = {ends[lo], ends[hi]};
          if (!interval_within(other, interval_of_dtype(bytes[i]))) continue;
          for (int swept = 0; swept < 2; swept++)
            sweep(op, bytes[i], op_is(op, COMPARES) ? DT_BOOL : bytes[i], swept, other);
        }
      }
    }
  }
}

static uint64_t next_random(uint64_t *seed) {
  *seed = *seed * 6364136223846793005U + 1442695040888963407U;
  return *seed >> 33;
}

// One value of each operand, in an interval that reaches to other edges or ends at the value.
static void sample(Op op, DType from, DType to, const Values *edges, uint64_t *seed) {
  Interval operands[3] = {0};
  Wide points[3] = {0};
  Value values[3];
  for (int i = 0; i < op_info[op].least_sources; i++) {
    bool is_condition = op == OP_WHERE && i == 0;
    for (int end = 0, ends = 1 + (int)(next_random(seed) % 3); end < ends; end++) {
      Wide edge =
          is_condition ? next_random(seed) & 1 : edges->items[next_random(seed) % edges->count].i;
      if (end == 0) values[i].i = points[i] = edge, operands[i] = interval_point(edge);
      operands[i] = interval_hull(operands[i], interval_point(edge));
    }
  }
  // Arithmetic on indices never overflows, and only one that fits is cast to 32 bits.
  Effects effects = {0};
  Value result = value_apply(op, from, to, values, &effects);
  if (!effects.overflowed && (to != DT_INDEX32 || op != OP_CAST || result.i == points[0]))
    assert_holds(op, from, to, operands, result_of(op, from, to, points));
}

static void every_op_at_the_edges_of_every_dtype(void **state) {
  (void)state;
  Arena arena = {0};
  uint64_t seed = 1;
  for (int from = 0; from < UOP_DTYPE_COUNT; from++) {
    if (!dtype_in(from, VALUES)) continue;
    Values edges = value_edges(&arena, from);
    for (int op = 0; op < OP_COUNT; op++)
      for (int to = 0; takes(op, from, op_info[op].least_sources) && to < UOP_DTYPE_COUNT; to++)
        for (int i = 0; can_give(op, from, to) && i < 10000; i++)
          sample(op, from, to, &edges, &seed);
  }
  arena_free(&arena);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(unary_ops_and_casts_on_every_8_bit_interval),
      cmocka_unit_test(binary_ops_on_every_pair_of_8_bit_values),
      cmocka_unit_test(binary_ops_on_every_8_bit_interval_of_either_operand),
      cmocka_unit_test(every_op_at_the_edges_of_every_dtype),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
