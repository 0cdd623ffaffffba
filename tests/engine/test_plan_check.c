// Each condition on a plan can fail, and the interpreter sees what such a plan would do.
#include <string.h>

#include "tests/support/compiled.h"

// Three launches, each of which reads what the one before wrote.
static int compile_chain(void **state) {
  AssayProgram *p = compiled("x = input(f32, [4], seed=1)\n a = sin(x)\n b = contiguous(a)\n"
                             "c = neg(b)\n d = contiguous(c)\n y = exp2(d)",
                             "interp", NULL);
  *state = p;
  return p->program->plan.steps.count != 3 ||
         !plan_check(&p->program->pool, &p->program->plan, &(Error){0});
}

static int free_chain(void **state) {
  assay_program_free(*state);
  return 0;
}

static Plan *plan_of(void **state) { return &((AssayProgram *)*state)->program->plan; }

static PlanBuffer *written_by(void **state, int step) {
  return &plan_of(state)->buffers.items[plan_of(state)->steps.items[step].buffers[0]];
}

static void breaks(void **state, const char *cause) {
  Error err;
  assert_false(plan_check(&((AssayProgram *)*state)->program->pool, plan_of(state), &err));
  assert_int_equal(err.kind, ERROR_MALFORMED);
  if (!strstr(err.message, cause)) fail_msg("expected '%s' in: %s", cause, err.message);
}

static void a_buffer_is_written_before_it_is_read(void **state) {
  plan_of(state)->steps.items[0] = plan_of(state)->steps.items[1];
  breaks(state, "unwritten or overwritten");
  assert_refused(assay_run(*state), ASSAY_STRAY_ACCESS, "unwritten memory: a load at index 0");
}

static void an_output_is_written(void **state) {
  plan_of(state)->steps.count--;
  breaks(state, "unwritten or overwritten");
}

static void a_buffer_is_not_used_after_its_release(void **state) {
  plan_of(state)->allocations.items[written_by(state, 1)->allocation].last_step = 1;
  breaks(state, "after its release");
}

static void buffers_that_are_alive_together_share_no_memory(void **state) {
  written_by(state, 1)->allocation = written_by(state, 0)->allocation;
  breaks(state, "reads the memory that it writes");
}

static void a_launch_reads_from_its_own_device(void **state) {
  written_by(state, 1)->device = 1;
  breaks(state, "runs on device 1, but reads from device 0");
}

static void the_interpreter_sees_a_buffer_that_is_too_small(void **state) {
  written_by(state, 0)->elements = uop_index(&((AssayProgram *)*state)->program->pool, 3);
  assert_refused(assay_run(*state), ASSAY_STRAY_ACCESS, "out of bounds: a store at index 3");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_setup_teardown(a_buffer_is_written_before_it_is_read, compile_chain,
                                      free_chain),
      cmocka_unit_test_setup_teardown(an_output_is_written, compile_chain, free_chain),
      cmocka_unit_test_setup_teardown(a_buffer_is_not_used_after_its_release, compile_chain,
                                      free_chain),
      cmocka_unit_test_setup_teardown(buffers_that_are_alive_together_share_no_memory,
                                      compile_chain, free_chain),
      cmocka_unit_test_setup_teardown(a_launch_reads_from_its_own_device, compile_chain,
                                      free_chain),
      cmocka_unit_test_setup_teardown(the_interpreter_sees_a_buffer_that_is_too_small,
                                      compile_chain, free_chain),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
