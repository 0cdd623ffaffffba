// Reading and writing .npy files, and inputs that come from them.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/graph/npy.h"
#include "engine/os/file.h"
#include "tests/support/graphs.h"

static Arena arena;
static char folder[] = "/tmp/assay-npy-XXXXXX", *npy_path, *graph_path;

static int make_folder(void **state) {
  (void)state;
  if (!mkdtemp(folder)) return 1;
  npy_path = arena_printf(&arena, "%s/w.npy", folder);
  graph_path = arena_printf(&arena, "%s/g.graph", folder);
  return 0;
}

static int remove_folder(void **state) {
  (void)state;
  unlink(npy_path);
  unlink(graph_path);
  arena_free(&arena);
  return rmdir(folder);
}

static bool parse(int version, const char *header, const char *data, size_t bytes, Tensor *out,
                  Error *err) {
  char file[512] = "\x93NUMPY";
  size_t start = version == 1 ? 10 : 12, length = strlen(header);
  file[6] = (char)version;
  file[8] = (char)length;
  sprintf(file + start, "%s", header);
  memcpy(file + start + length, data, bytes);
  return npy_parse(file, start + length + bytes, &arena, out, err);
}

static void every_order_and_version_gives_the_same_tensor(void **state) {
  (void)state;
  static const char *const FORMS[][2] = {
      {"{'descr': '<i2', 'fortran_order': False, 'shape': (2, 3), }  \n",
       "\1\0\2\0\3\0\4\0\5\0\6\0"},
      {"{'descr': '>i2', 'fortran_order': False, 'shape': (2L, 3L)}", "\0\1\0\2\0\3\0\4\0\5\0\6"},
      {"{\"shape\":(2,3,),\"fortran_order\":True,\"descr\":\">i2\"}", "\0\1\0\4\0\2\0\5\0\3\0\6"},
  };
  for (int version = 1; version <= 3; version++)
    for (int form = 0; form < COUNT_OF(FORMS); form++) {
      Tensor tensor;
      Error err;
      assert_true(parse(version, FORMS[form][0], FORMS[form][1], 12, &tensor, &err));
      assert_string_equal(tensor_type_text(&tensor.type).text, "i16[2, 3]");
      for (int i = 0; i < 6; i++) assert_int_equal(tensor_bits(&tensor, i), i + 1);
    }
}

static void fortran_order_holds_at_rank_three(void **state) {
  (void)state;
  Tensor tensor;
  Error err;
  assert_true(parse(1, "{'descr': '|u1', 'fortran_order': True, 'shape': (2, 3, 2)}",
                    "agciekbhdjfl", 12, &tensor, &err));
  assert_memory_equal(tensor.data, "abcdefghijkl", 12);
  assert_true(
      parse(1, "{'descr': '|b1', 'fortran_order': True, 'shape': ()}", "\7", 1, &tensor, &err));
  assert_int_equal(tensor_bits(&tensor, 0), 1);
}

static void bad_files_name_their_cause(void **state) {
  (void)state;
  static const char *const CASES[][2] = {
      {"{'descr': '<f4', 'fortran_order': False, 'shape': (2,)}",
       "truncated: f32[2] needs 8 bytes"},
      {"{'descr': '<f2', 'fortran_order': False, 'shape': (1,)}", "too long"},
      {"{'descr': '<c8', 'fortran_order': False, 'shape': (1,)}", "dtype '<c8' is not supported"},
      {"{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': (1,)}", "structured"},
      {"{'descr': '<f4', 'shape': (1,)}", "no 'fortran_order'"},
      {"{'descr': '<f4', 'fortran_order': 0, 'shape': (1,)}", "neither True nor False"},
      {"{'shape': (1,), 'shape': (1,)}", "unexpected key 'shape'"},
      {"{'shape': (-1,)}", "not a tuple of sizes"},
      {"{'shape': (1,1,1,1,1,1,1,1,1)}", "rank is past the limit"},
      {"{'shape': (99999999999999999999999, 4294967296)}", "past the limit of 268435456"},
      {"{'descr': '<f4'", "expected a key"},
  };
  Tensor tensor;
  Error err;
  for (int i = 0; i < COUNT_OF(CASES); i++) {
    assert_false(parse(1, CASES[i][0], "data", 4, &tensor, &err));
    if (!strstr(err.message, CASES[i][1])) fail_msg("%s gave: %s", CASES[i][0], err.message);
  }
  assert_false(parse(4, "{}", "", 0, &tensor, &err));
  assert_non_null(strstr(err.message, "version 4.0"));
  assert_false(npy_parse("\x93NUMPY\1\0\xff", 9, &arena, &tensor, &err));
  assert_non_null(strstr(err.message, "inside its header"));
  assert_false(npy_parse("1,2,3", 5, &arena, &tensor, &err));
  assert_non_null(strstr(err.message, "not an .npy file"));
  assert_false(npy_read("missing.npy", &arena, &tensor, &err));
  assert_string_equal(err.message, "cannot read missing.npy: No such file or directory");
}

static bool npy_write(const char *path, const Tensor *tensor, Error *err) {
  Text bytes = npy_encode(tensor, &arena);
  return file_replace(path, bytes.chars, bytes.length, err);
}

static void every_dtype_is_written_and_read_back(void **state) {
  (void)state;
  static const TensorType SHAPES[] = {
      {.rank = 0}, {.rank = 1, .shape = {3}}, {.rank = 2, .shape = {0, 2}}};
  for (int i = 0; i < DTYPE_COUNT * COUNT_OF(SHAPES); i++) {
    TensorType type = SHAPES[i / DTYPE_COUNT];
    type.dtype = i % DTYPE_COUNT;
    Tensor tensor = tensor_new(&arena, &type), back = {0};
    int bits = type.dtype == DT_BOOL ? 1 : dtype_info[type.dtype].storage_bits;
    for (int64_t e = 0; e < tensor_type_elements(&type); e++)
      tensor_set_bits(&tensor, e,
                      (0x8123456789abcdef + e) & (bits ? (1U << bits) - 1 : UINT64_MAX));
    Error err;
    assert_true(npy_write(npy_path, &tensor, &err) && npy_read(npy_path, &arena, &back, &err) &&
                npy_take_as(&back, type.dtype, &arena, &err));
    assert_true(tensor_type_equal(&type, &back.type));
    assert_memory_equal(tensor.data, back.data, tensor_type_bytes(&type));
  }
}

static void the_header_is_the_one_numpy_writes(void **state) {
  (void)state;
  Error err;
  FileContents file = {0};
  assert_true(npy_write(npy_path, &(Tensor){.type = {DT_U8, 1, {2}}, .data = "ab"}, &err) &&
              file_read_whole(npy_path, 1000, &file, &err));
  const char start[] =
      "\x93NUMPY\1\0\x76\0{'descr': '|u1', 'fortran_order': False, 'shape': (2,), } ";
  assert_int_equal(file.length, 130);
  assert_memory_equal(file.bytes, start, sizeof start - 1);
  assert_memory_equal(file.bytes + 126, " \nab", 4);
  free(file.bytes);
  assert_false(file_read_whole(npy_path, 129, &file, &err));
  assert_false(npy_write(folder, &(Tensor){.type = {DT_U8, 1, {2}}, .data = "ab"}, &err));
}

static Graph *read_input(const char *dtype, float second, Error *err) {
  assert_true(npy_write(npy_path,
                        &(Tensor){.type = {DT_F32, 1, {2}}, .data = (float[]){1.5f, second}}, err));
  FILE *file = fopen(graph_path, "w");
  fprintf(file, "\nw = input(%s, [2], file=\"w.npy\")\n", dtype);
  fclose(file);
  return graph_read(graph_path, err);
}

static void file_inputs_are_found_beside_the_graph(void **state) {
  (void)state;
  Error err;
  Graph *graph = read_input("f32", 0.1f, &err);
  assert_prints(graph, "w = input(f32, [2], values=[1.5, 0.1])\n");
  graph_free(graph);
  graph = read_input("bf16", -0.0f, &err);
  assert_prints(graph, "w = input(bf16, [2], values=[1.5, -0.0])\n");
  graph_free(graph);
  assert_null(read_input("bf16", 0.1f, &err));
  assert_non_null(strstr(err.message, "element 1 is 0.100000001, which is not a bf16 value"));
  assert_null(read_input("f64", 1, &err));
  assert_non_null(strstr(err.message, "w.npy: the dtype is f64, but the data is f32[2]"));
  assert_int_equal(err.pos.line, 2);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_order_and_version_gives_the_same_tensor),
      cmocka_unit_test(fortran_order_holds_at_rank_three),
      cmocka_unit_test(bad_files_name_their_cause),
      cmocka_unit_test(every_dtype_is_written_and_read_back),
      cmocka_unit_test(the_header_is_the_one_numpy_writes),
      cmocka_unit_test(file_inputs_are_found_beside_the_graph),
  };
  return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
