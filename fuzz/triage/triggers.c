#include "fuzz/triage/triggers.h"

#include "oracle/patterns/avoid.h"

static const Trigger triggers[] = {
    {"an overflow of 8 or 16 bits", "i8|i16|u8|u16:overflow"},
    {"an overflow of 8 or 16 bits", "sub:u8|u16"}, // which is often a sum that wraps
    {"an overflow of 32 or 64 bits", "i32|i64|u32|u64:overflow"},
    {"a subnormal or infinite fp8", "f8e4m3|f8e5m2:subnormal|infinity"},
    {"a NaN in a maximum or minimum",
     "maximum|minimum|relu|max|min|cummax|maxpool1d|maxpool2d|maxpool3d(nan)"},
    {"a NaN in a comparison", "lt|le|gt|ge(nan)"},
};

const Trigger *trigger_of(const Graph *reduced) {
  SCOPED(Arena) arena = {0};
  AvoidPatterns *patterns = ARENA_NEW(&arena, AvoidPatterns, 1);
  for (int i = 0; i < COUNT_OF(triggers); i++)
    CHECK(patterns_add(patterns, triggers[i].pattern, i, &(Error){0}), "a trigger does not parse");
  int found = patterns_match_graph(patterns, reduced);
  return found == NO_PATTERN ? NULL : &triggers[found];
}
