#include "oracle/proof/dtype_set.h"

#include <string.h>

#include "engine/base/names.h"
#include "engine/base/text.h"

// A family comes before those that it contains.
static const struct {
  const char *name;
  DTypeSet dtypes;
} families[] = {
    {"all", VALUES},    {"numbers", NUMBERS},   {"wholes", WHOLES},   {"integers", INTEGERS},
    {"signed", SIGNED}, {"unsigned", UNSIGNED}, {"indices", INDICES}, {"floats", FLOATS},
};

const char *dtype_set_text(Arena *arena, DTypeSet dtypes) {
  Text text = {.arena = arena};
  for (int i = 0; i < COUNT_OF(families); i++) {
    if (families[i].dtypes & ~dtypes) continue;
    text_printf(&text, ",%s", families[i].name);
    dtypes &= ~families[i].dtypes;
  }
  for (; dtypes; dtypes &= dtypes - 1) text_printf(&text, ",%s", dtype_name(__builtin_ctz(dtypes)));
  return text.length ? text.chars + 1 : "";
}

static DTypeSet named(const char *word, Suggestion *suggestion) {
  for (int i = 0; i < COUNT_OF(families); i++) {
    if (strcasecmp(word, families[i].name) == 0) return families[i].dtypes;
    suggestion_offer(suggestion, families[i].name);
  }
  for (int dtype = 0; dtype < UOP_DTYPE_COUNT; dtype++) {
    if (!dtype_in(dtype, VALUES)) continue;
    if (strcasecmp(word, dtype_name(dtype)) == 0 ||
        (dtype < DTYPE_COUNT && strcasecmp(word, dtype_info[dtype].numpy_name) == 0))
      return DTYPE_BIT(dtype);
    suggestion_offer(suggestion, dtype_name(dtype));
  }
  return 0;
}

bool dtype_set_parse(Arena *arena, const char *text, DTypeSet *out, Error *err) {
  *out = 0;
  char *rest = arena_printf(arena, "%s", text);
  for (char *word; (word = strsep(&rest, ", "));) {
    if (!*word) continue;
    Suggestion suggestion = {.word = word, .length = (int)strlen(word)};
    DTypeSet dtypes = named(word, &suggestion);
    if (!dtypes)
      return error_set(err, ERROR_INVALID, "unknown dtype '%s'%s", word,
                       suggestion_text(&suggestion, arena));
    *out |= dtypes;
  }
  return *out || error_set(err, ERROR_INVALID, "no dtype is named");
}
