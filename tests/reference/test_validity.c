// Each rule of docs/validity.md, on both sides of its boundary.
#include <string.h>

#include "tests/support/meaning.h"

static const char preamble[] =
    "func twice(v) {\n r = add(v, v)\n return r\n}\n"
    "x = input(f32, [2, 3], seed=1)\n i = input(i32, [2, 3], seed=2)\n b = input(bool, [3], "
    "seed=3)\n"
    "image = input(f32, [1, 4, 5, 5], seed=4)\n n = var(0, 8, 3)\n m = var(0, 8, 3)\n"
    "xn = const(f32, 1, [n])\n xm = const(f32, 1, [m])\n empty = const(f32, 1, [0, 2])\n";

typedef struct {
  const char *statements, *expected;
} Example;

static const Example valid[] = {
    {"y = add(1, 2)", "i32[]"},
    {"y = add(1, 2.0)", "f32[]"},
    {"y = and(true, false)", "bool[]"},
    {"y = add(i, 1e3)", "i32[2, 3]"},
    {"y = where(b, 1, x)", "f32[2, 3]"},
    {"y = const(u64, 18446744073709551615)", "u64[]"},
    {"y = const(f16, 1e9)", "f16[]"},
    {"y = lt(x, 0)", "bool[2, 3]"},
    {"y = expand(b, [4, 0, 3])", "bool[4, 0, 3]"},
    {"y = stack(x, x, axis=-1)", "f32[2, 3, 2]"},
    {"y = concat(xn, xm, xn)", "f32[9]"},
    {"y = sum(x, [])", "f32[2, 3]"},
    {"y = max(empty, [1], true)", "f32[0, 1]"},
    {"y = softmax(empty, 0)", "f32[0, 2]"},
    {"v = const(f32, 1, [3])\n y = matmul(x, v)", "f32[2]"},
    {"v = const(f32, 1, [7, 1, 3, 4])\n y = matmul(x, v)", "f32[7, 1, 2, 4]"},
    {"v, y = topk(x, 0)", "i64[2, 0]"},
    {"y = gather(x, i, 1)", "f32[2, 2, 3]"},
    {"y = scatter_add(x, 1, 2.5)", "f32[2, 3]"},
    {"w = const(f32, 1, [6, 2, 3, 1])\n y = conv2d(image, w, [2, 1], [1, 0], [2, 1], 2)",
     "f32[1, 6, 2, 5]"},
    {"y = attention(image, image, image, causal=true)", "f32[1, 4, 5, 5]"},
    {"k = const(f32, 1, [1, 2, 3, 5])\n y = attention(image, k, k, b)", "f32[1, 4, 5, 5]"},
    {"y = layer_norm(x, x, 0)", "f32[2, 3]"},
    {"y = logsumexp(x, [1], true)", "f32[2, 1]"},
    {"s = const(f32, 1, [2, 2])\n y = quantize(x, s, f4e2m1, block=2)", "f4e2m1[2, 3]"},
    {"w = const(f32, 1, [4, 3, 2, 2])\n y = conv_transpose2d(image, w, [2, 1], groups=2)",
     "f32[1, 6, 10, 6]"},
    {"y = maxpool2d(image, [2, 2], padding=[[1, 0], [0, 0]])", "f32[1, 4, 3, 2]"},
    {"y = slice(x, [[0, 2], [0, 3]], [1, -2])", "f32[2, 2]"},
    {"y = avgpool2d(image, [2, 2], padding=[1, 1])", "f32[1, 4, 3, 3]"},
    {"k = mul(n, m)\n v = const(f32, 1, [m, n])\n y = reshape(v, [k])", "f32[9]"},
    {"k = call(twice, n)\n u = concat(xn, xn)\n v = arange(f32, k)\n y = add(u, v)", "f32[6]"},
    {"k = sub(n, n)\n one = add(k, 1)\n v = const(f32, 1, [one])\n y = add(v, xm)", "f32[3]"},
    {"v = bitcast(x, i32)\n w = flip(v, [0])\n a = assign(w, 7)\n y = assign(a, x)", "f32[2, 3]"},
    {"a = assign(x, 1)\n s = sum(a)\n y = grad(s, a)", "f32[2, 3]"},
    {"s = sum(x)\n y = grad(s, i)", "i32[2, 3]"},
    {"y = randint(u64, [2], 0, 18446744073709551616, n)", "u64[2]"},
    {"y = multinomial(x, 9, true, 1)", "i64[2, 9]"},
    {"y = shard(x, 16, -2)", "f32[2, 3]"},
};

static const Example invalid[] = {
    {"y = add(x, i)", "add of f32[2, 3], i32[2, 3]: the dtypes f32 and i32 differ"},
    {"y = sqrt(i)", "it takes floats, not i32"},
    {"y = add(b, b)", "it takes floats or integers, not bool"},
    {"y = sum(b)", "it takes floats or integers"},
    {"y = shl(x, 1)", "it takes integers, not f32"},
    {"y = not(x)", "it takes integers or bool"},
    {"y = where(i, x, x)", "the condition must be bool"},
    {"y = bitcast(x, i16)", "another width"},
    {"y = bitcast(b, u8)", "not bool"},
    {"k = const(f32, 1, [1, 3, 3, 5])\n y = attention(image, k, k)", "heads of k do not divide"},
    {"y = attention(x, x, x, b)", "the mask does not broadcast"},
    {"y = attention(x, x, x, softcap=-1)", "softcap must be finite and at least 0"},
    {"y = rms_norm(image, x)", "the weight must have the shape"},
    {"y = rms_norm(x, x, eps=-1)", "eps is -1"},
    {"y = quantize(x, x, i8, block=2)", "the scale must be f32[2, 2]"},
    {"y = quantize(x, 0.5, f16)", "must be an integer or a storage dtype"},
    {"y = resize(xn, [4])", "must be literals"},
    {"y = take_along_axis(image, i)", "the indices need the same rank"},
    {"v = cast(b, u8)\n y = bitcast(v, bool)", "no bitcast to bool"},
    {"y = add(i, 0.5)", "0.5 is not a whole number that fits i32"},
    {"y = add(i, 2147483648)", "fits i32"},
    {"y = const(u8, -1)", "fits u8"},
    {"y = or(b, 2)", "is not 0 or 1"},
    {"y = add(x, empty)", "do not broadcast"},
    {"y = add(xn, xm)", "f32[symbolic 3], f32[symbolic 3]: the shapes do not broadcast"},
    {"k = var(3, 3, 3)\n v = const(f32, 1, [k])\n y = add(v, x)", "do not broadcast"},
    {"k = var(1, 1, 1)\n v = const(f32, 1, [k])\n y = add(v, x)", "do not broadcast"},
    {"k = neg(n)\n y = const(f32, 1, [k])", "k is not a size"},
    {"k = sub(n, 4)\n y = arange(i32, k)", "is negative"},
    {"k = mul(n, 9223372036854775807)\n y = arange(i32, k)", "overflows i64"},
    {"a = mul(n, n)\n c = mul(a, a)\n d = mul(c, c)\n e = mul(d, n)\n y = arange(i8, e)",
     "e is not a size"},
    {"y = var(2, 4, 5)", "min <= value <= max"},
    {"y = input(f32, [2], values=[1, 2, 3])", "3 values are given"},
    {"y = input(f32, [2])", "has no contents"},
    {"y = input(f32, [2], seed=1, offset=-1)", "the offset is -1"},
    {"y = input(f32, [2, 3], seed=1, strides=[1])", "one stride an axis"},
    {"y = input(f32, [2, 3], seed=1, strides=[0, 1])", "expand the input"},
    {"y = input(f32, [2, 3], seed=1, strides=[4, 2])", "the axes inside it span 5"},
    {"y = input(f32, [2], seed=1, strides=[-1])", "a stride is 0 to 2^28"},
    {"y = input(f32, [n], seed=1, strides=[2])", "a shape of numbers"},
    {"y = input(u8, [2], seed=1, strides=[134217728], offset=1)", "storage is past the limit"},
    {"y = neg(unbound)", "unbound has no contents"},
    {"y = input(u8, [268435457], seed=1)", "2^28"},
    {"y = const(u8, 1, [268435457])", "output y"},
    {"v = const(u8, 1, [0, 1048576, 1048577])\n y = sum(v)", "2^40"},
    {"y = pad(x, [[0, 9223372036854775807], [0, 0]])", "overflows i64"},
    {"y = reshape(x, [4, 2])", "another number of elements"},
    {"y = reshape(xn, [3])", "another number of elements"},
    {"y = permute(x, [0])", "1 axes are named"},
    {"y = flip(x, [1, -1])", "named twice"},
    {"y = expand(x, [3])", "does not broadcast to f32[3]"},
    {"y = pad(x, [[1, 1]])", "1 pairs are given"},
    {"y = pad(b, [[-1, 1]])", "is negative"},
    {"y = shrink(b, [[2, 4]])", "do not fit axis 0"},
    {"y = shrink(b, [[2, 1]])", "do not fit axis 0"},
    {"y = stack(xn, xm)", "does not match the first"},
    {"v = const(u8, 1, [1, 1, 1, 1, 1, 1, 1, 1])\n y = stack(v)", "rank is past the limit"},
    {"y = concat(x, empty)", "does not match the first"},
    {"y = sum(x, [2])", "axis 2 is out of range for rank 2"},
    {"y = cumsum(1.0, 0)", "out of range for rank 0"},
    {"y = min(empty)", "axis 0 is empty"},
    {"y = argmax(empty, 0)", "axis 0 is empty"},
    {"y = matmul(x, x)", "contracted sizes"},
    {"y = matmul(x, 2)", "rank 1 or more"},
    {"v = const(f32, 1, [3, 5, 1])\n y = matmul(image, v)", "batches do not broadcast"},
    {"v, y = topk(x, 4)", "k is 4"},
    {"y = gather(x, b)", "indices must be integers"},
    {"y = scatter_add(x, 0, x)", "do not broadcast to f32[3]"},
    {"y = conv2d(x, x)", "rank 4"},
    {"w = const(f32, 1, [2, 3, 1, 1])\n y = conv2d(image, w)", "channels do not match"},
    {"w = const(f32, 1, [3, 2, 1, 1])\n y = conv2d(image, w, groups=2)", "multiple of 2 groups"},
    {"w = const(f32, 1, [2, 4, n, 1])\n y = conv2d(image, w)", "must be a literal"},
    {"y = conv2d(image, image, dilation=[2, 1])", "a window of 9 does not fit"},
    {"y = maxpool2d(image, [2, 2], [0, 1])", "stride is 0"},
    {"y = maxpool2d(image, [2, 2], padding=[2, 0])", "not less than the kernel"},
    {"v = const(f32, 1, [1, 1, 0, 2])\n y = maxpool2d(v, [2, 2], padding=[1, 1])", "is empty"},
    {"v = const(f32, 1, [1, 1, n, 2])\n y = maxpool2d(v, [2, 2])", "needs stride 1"},
    {"v = neg(x)\n y = assign(v, 1)", "is not an input"},
    {"a = assign(x, 1)\n y = assign(x, 2)", "x is a superseded version; the newest is a"},
    {"y = assign(x, image)", "does not broadcast"},
    {"func f(v) {\n r = assign(v, 1)\n return r\n}\n y = call(f, x)", "inside a function"},
    {"func f(v) {\n r = var(0, 1, 1)\n return r\n}\n y = call(f, x)", "inside a function"},
    {"y = call(twice, b)", "not bool, in the call of twice on line 14"},
    {"y = grad(x, x)", "scalar float"},
    {"v = neg(x)\n a = assign(x, v)\n s = sum(a)\n y = grad(s, x)", "through an assign"},
    {"y = rand(i32, [2], 1)", "float dtype"},
    {"y = uniform(f16, [2], 1, 1.0001, 1)", "is not below high"},
    {"y = uniform(f16, [2], -60000, 60000, 1)", "must be finite"},
    {"y = normal(f32, [2], 0, -1, 1)", "std is -1"},
    {"y = randint(f32, [2], 0, 4, 1)", "integer dtype"},
    {"y = randint(i8, [2], 0, 4.0, 1)", "written as integers"},
    {"y = randint(i8, [2], 4, 4, 1)", "is not below high"},
    {"y = randint(i8, [2], 0, 129, 1)", "does not fit i8"},
    {"y = multinomial(image, 1, true, 1)", "rank 1 or 2"},
    {"y = multinomial(x, 4, false, 1)", "only 3 weights"},
    {"v = const(f32, 1, [5000])\n y = multinomial(v, 4097, false, 1)", "limit of 4096"},
    {"y = copy(x, 16)", "device 16"},
    {"y = shard(x, 0, 0)", "devices is 0"},
    {"y = neg(i)\n expect y = [1, 2]", "expect y: 2 values are given"},
    {"y = not(b)\n expect y = [1, 0, 3]", "is not 0 or 1"},
};

static void assert_refused(const char *text, const char *cause) {
  Graph *graph = parse_valid(text);
  Profile profile = profile_strict();
  Reference *reference = reference_new(graph, &profile);
  Error err = {0};
  if (reference_advance(reference, &err) || !strstr(err.message, cause))
    fail_msg("wanted '%s', got '%s'", cause, err.message);
  assert_int_equal(err.kind, ERROR_INVALID);
  assert_true(err.pos.line > 0);
  reference_free(reference);
  graph_free(graph);
}

static void valid_graphs_get_their_types(void **state) {
  (void)state;
  Arena arena = {0};
  for (int i = 0; i < COUNT_OF(valid); i++) {
    Meaning meaning =
        meaning_of(arena_printf(&arena, "%s%s", preamble, valid[i].statements), profile_strict());
    assert_string_equal(tensor_type_text(enclosed_type(meaning_enclose(meaning, "y"))).text,
                        valid[i].expected);
    meaning_free(meaning);
  }
  arena_free(&arena);
}

static void invalid_graphs_get_their_causes(void **state) {
  (void)state;
  Arena arena = {0};
  for (int i = 0; i < COUNT_OF(invalid); i++)
    assert_refused(arena_printf(&arena, "%s%s", preamble, invalid[i].statements),
                   invalid[i].expected);
  arena_free(&arena);
}

// Functions f1 to f`depth`, each of which calls the one before it once or twice.
static const char *nested_calls(Arena *arena, int depth, bool twice) {
  const char *text = "func f1(v) {\n r = neg(v)\n return r\n}\n";
  for (int i = 2; i <= depth; i++)
    text = arena_printf(arena, "%sfunc f%d(v) {\n r = call(f%d, v)\n%s return r\n}\n", text, i,
                        i - 1, twice ? arena_printf(arena, " s = call(f%d, r)\n", i - 1) : "");
  return arena_printf(arena, "%sy = call(f%d, 3)", text, depth);
}

static void calls_are_limited_in_depth_and_size(void **state) {
  (void)state;
  Arena arena = {0};
  Meaning deepest = meaning_of(nested_calls(&arena, MAX_CALL_DEPTH, false), profile_strict());
  assert_enclosures(deepest, "-3");
  meaning_free(deepest);
  assert_refused(nested_calls(&arena, MAX_CALL_DEPTH + 1, false),
                 "calls nest past the limit of 64");
  assert_refused(nested_calls(&arena, 60, true), "limit of 1000000 statements");
  arena_free(&arena);
}

static void a_retracted_statement_leaves_no_trace(void **state) {
  (void)state;
  Meaning meaning =
      meaning_of("x = input(i8, [1], values=[4])\n y = assign(x, 5)\n output x", profile_strict());
  assert_enclosures(meaning, "5");
  assert_int_equal(reference_final_version(meaning.reference, 0), 1);
  reference_retract(meaning.reference);
  assert_int_equal(reference_final_version(meaning.reference, 0), 0);

  Literal *written = &meaning.graph->main.nodes.items[1].operands.items[1].literal;
  Error err;
  written->value = 500;
  assert_false(reference_advance(meaning.reference, &err));
  written->value = 6;
  assert_true(reference_advance(meaning.reference, &err));
  assert_enclosures(meaning, "6");
  meaning_free(meaning);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(valid_graphs_get_their_types),
      cmocka_unit_test(invalid_graphs_get_their_causes),
      cmocka_unit_test(calls_are_limited_in_depth_and_size),
      cmocka_unit_test(a_retracted_statement_leaves_no_trace),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
