// Profile files.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/meaning.h"

static bool load_text(const char *text, Profile *out, Error *err) {
  char path[] = "/tmp/assay-profile-XXXXXX";
  FILE *file = fdopen(mkstemp(path), "w");
  assert_non_null(file);
  fputs(text, file);
  fclose(file);
  bool ok = profile_load(path, out, err);
  unlink(path);
  return ok;
}

static void a_file_changes_the_strict_profile(void **state) {
  (void)state;
  Profile loaded, expected = profile_fast();
  Error err;
  assert_true(load_text("assay-profile 1\nmath fast", &loaded, &err));
  assert_true(profile_equal(&loaded, &expected));

  expected = profile_strict();
  expected.freedoms = FREEDOM_REORDER | FREEDOM_MATMUL_TF32;
  memset(expected.dtypes, false, sizeof expected.dtypes);
  expected.dtypes[DT_F32] = expected.dtypes[DT_BOOL] = true;
  expected.ops[GRAPH_SORT] = false;
  assert_true(load_text(
      "\xEF\xBB\xBF# A chip.\r\nassay-profile 1\r\n\r\nfreedoms +matmul-tf32, -fuse-products,\r\n"
      "dtypes\tFloat32 bool # no more\r\nops all -sort\r\nbudget sin 2.5 1e-7",
      &loaded, &err));
  assert_false(profile_equal(&loaded, &expected));
  expected.budgets[GRAPH_SIN] = (Budget){2.5, 1e-7};
  assert_true(profile_equal(&loaded, &expected));
}

static void a_bad_file_gets_its_line_and_cause(void **state) {
  (void)state;
  static const char *const cases[][2] = {
      {"# nothing\n", "is empty"},
      {"dtypes f32", ":1: a profile starts with `assay-profile 1`"},
      {"assay-profile 2", "version 2 is not known"},
      {"assay-profile 1\ndtype f32", ":2: 'dtype' is not one of"},
      {"assay-profile 1\n\ndtypes f8", ":3: there is no dtype called 'f8'"},
      {"assay-profile 1\nfreedoms", "no freedom is listed"},
      {"assay-profile 1\nmath loose", "`math strict` or `math fast`"},
      {"assay-profile 1\nbudget add 1", "'add' is not a math function"},
      {"assay-profile 1\nbudget exp", "budget OP ULP"},
      {"assay-profile 1\nbudget exp -1", "not '-1'"},
      {"assay-profile 1\nbudget exp 1 0 0", "unexpected '0'"},
  };
  Profile profile;
  Error err;
  for (int i = 0; i < COUNT_OF(cases); i++) {
    assert_false(load_text(cases[i][0], &profile, &err));
    if (!strstr(err.message, cases[i][1]))
      fail_msg("wanted '%s', got '%s'", cases[i][1], err.message);
  }
  assert_false(profile_load("stricter", &profile, &err));
  assert_non_null(strstr(err.message, "not strict, fast or a readable file"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_file_changes_the_strict_profile),
      cmocka_unit_test(a_bad_file_gets_its_line_and_cause),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
