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
  expected.freedoms = FREEDOM_REORDER | FREEDOM_NARROW_PROBABILITIES | FREEDOM_MATMUL_TF32;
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
      {"assay-profile 1\nforms +wide", "there is no form called 'wide'"},
      {"assay-profile 1\ntraps overflow", "traps division"},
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
  assert_non_null(strstr(err.message, "not strict, fast, tf32, a100, h100 or a readable file"));
}

static Profile parsed(const char *text) {
  Profile profile;
  Error err;
  if (!profile_parse(text, "profile", &profile, &err)) fail_msg("%s", err.message);
  return profile;
}

static void a_written_profile_reads_back(void **state) {
  (void)state;
  Arena arena = {0};
  Profile first =
      parsed("assay-profile 1\nmath fast\ndtypes -bf16\nops -sort\nbudget sin 2.5 1e-7\n"
             "traps division\nforms -saturate\nbudget div 2\nlacks matmul integers\nunspecified "
             "nan overflow max add f32 i8");
  Profile second = parsed(profile_text(&first, &arena));
  assert_true(profile_equal(&first, &second));
  second.lacks[GRAPH_MATMUL] = 0;
  assert_false(profile_equal(&first, &second));
  arena_free(&arena);
}

static void a_convention_frees_only_the_elements_that_meet_it(void **state) {
  (void)state;
  static const char *const cases[][3] = {
      {"nan maximum", "x = input(f32, [2], values=[nan, 3])\ny = maximum(x, 1)",
       "unspecified; 3.0"},
      {"nan maximum f16", "x = input(f32, [2], values=[nan, 3])\ny = maximum(x, 1)", "nan; 3.0"},
      {"overflow add", "x = input(i8, [2], values=[126, 127])\ny = add(x, 1)", "127; unspecified"},
      {"negative sum", "x = input(i8, [2, 2], values=[1, 2, 3, -1])\ny = sum(x, [1])",
       "3; unspecified"},
  };
  Arena arena = {0};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    Meaning meaning = meaning_of(
        cases[i][1], parsed(arena_printf(&arena, "assay-profile 1\nunspecified %s", cases[i][0])));
    assert_enclosures(meaning, cases[i][2]);
    meaning_free(meaning);
  }
  arena_free(&arena);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_file_changes_the_strict_profile),
      cmocka_unit_test(a_written_profile_reads_back),
      cmocka_unit_test(a_convention_frees_only_the_elements_that_meet_it),
      cmocka_unit_test(a_bad_file_gets_its_line_and_cause),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
