#include "oracle/records/arithmetic.h"

static json_t *json_of_bits(Width width) {
  return width.bits ? json_integer(width.bits) : json_null();
}

json_t *json_of_freedoms(unsigned freedoms) {
  json_t *names = json_array();
  for (; freedoms; freedoms &= freedoms - 1)
    json_array_append_new(names, json_string(freedom_name(freedoms & -freedoms)));
  return names;
}

json_t *json_of_arithmetic(const Arithmetic *sum) {
  SCOPED(Arena) arena = {0};
  json_t *dtypes = json_array(), *operands = json_array(), *words = json_array();
  for (int side = 0; side < sum->operand_count; side++) {
    json_array_append_new(dtypes, json_string(dtype_info[sum->dtypes[side]].name));
    json_array_append_new(operands, json_of_bits(sum->operands[side]));
  }
  TextList lines = arithmetic_words(sum, &arena);
  LIST_EACH (const char *const, line, lines) json_array_append_new(words, json_string(*line));
  bool is_beyond = false;
  unsigned freedoms = arithmetic_freedoms(sum, &is_beyond);
  return json_pack(
      "{ss ss ss ss so sI sb so so sb so sb ss sb so so sb}", "title",
      arithmetic_title(sum, &arena), "name", sum->name, "op", graph_op_info[sum->op].name, "sum",
      sum_role_name(sum->role), "dtypes", dtypes, "terms", (json_int_t)sum->terms, "alone",
      sum->is_alone, "operand_bits", operands, "product_bits", json_of_bits(sum->product),
      "exact_products", sum->has_exact_products, "accumulator_bits", json_of_bits(sum->accumulator),
      "at_least", sum->may_keep_more, "rounding", rounding_seen_name(sum->accumulator.rounding),
      "approximate", sum->is_approximate, "words", words, "freedoms", json_of_freedoms(freedoms),
      "beyond_any_profile", is_beyond);
}

const char *arithmetic_text(const json_t *sum, Arena *arena) {
  Text text = {.arena = arena};
  text_printf(&text, "%s:\n", json_text_at(sum, "title"));
  JSON_EACH (line, json_object_get(sum, "words"))
    text_printf(&text, "  %s\n", json_string_value(line));
  return text.chars;
}
