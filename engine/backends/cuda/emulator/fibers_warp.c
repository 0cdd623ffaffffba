// The instructions in which the lanes of a warp exchange registers, as the PTX ISA defines them.
// This is the model of the chip: it must not use the layout tables that generate code for it.
#include "engine/backends/cuda/emulator/block.h"

typedef struct {
  uint32_t value, result;
  int source_lane;
  bool is_answered;
} Shuffle;

static void exchange(Fiber *lanes, int count) {
  for (int lane = 0; lane < count; lane++) {
    Shuffle *own = lanes[lane].offer;
    own->is_answered = own->source_lane >= 0 && own->source_lane < count;
    if (own->is_answered) own->result = ((Shuffle *)lanes[own->source_lane].offer)->value;
  }
}

uint32_t fiber_shuffle(Fiber *self, int site, uint32_t value, int source_lane) {
  Shuffle shuffle = {.value = value, .source_lane = source_lane};
  fiber_meet_warp(self, site, &shuffle, exchange);
  if (!shuffle.is_answered)
    fiber_fail(self, ERROR_MALFORMED, "a shuffle reads lane %d, which the warp does not have",
               source_lane);
  return shuffle.result;
}

typedef struct {
  MmaFormat a_format, b_format;
  const uint32_t *a, *b;
  float *c;
} Fragments;

// In every format, a row of A or a column of B fills eight registers, with the first element
// lowest.
static void unpack(MmaFormat format, uint32_t bits, MmaOperand *line, int position) {
  int width = mma_formats[format].bits, count = 32 / width;
  for (int i = 0; i < count; i++)
    line[position * count + i] = mma_decode(format, bits >> i * width);
}

static void multiply(Fiber *lanes, int count) {
  MmaOperand a[MMA_ROWS][MMA_MOST_PRODUCTS], b[MMA_COLUMNS][MMA_MOST_PRODUCTS];
  for (int lane = 0; lane < count; lane++) {
    const Fragments *f = lanes[lane].offer;
    int group = lane / 4, member = lane % 4;
    for (int i = 0; i < 4; i++)
      unpack(f->a_format, f->a[i], a[group + i % 2 * 8], member + i / 2 * 4);
    for (int i = 0; i < 2; i++) unpack(f->b_format, f->b[i], b[group], member + i * 4);
  }
  for (int lane = 0; lane < count; lane++) {
    const Fragments *f = lanes[lane].offer;
    for (int i = 0; i < 4; i++)
      f->c[i] = mma_dot(f->a_format, a[lane / 4 + i / 2 * 8], b[lane % 4 * 2 + i % 2], f->c[i]);
  }
}

void fiber_mma(Fiber *self, int site, MmaFormat a_format, MmaFormat b_format, const uint32_t a[4],
               const uint32_t b[2], float c[4]) {
  if ((self->thread | (WARP_LANES - 1)) >= self->run->grid->shape.threads)
    fiber_fail(self, ERROR_MALFORMED, "an mma in a warp that has fewer than %d lanes", WARP_LANES);
  fiber_meet_warp(self, site, &(Fragments){a_format, b_format, a, b, c}, multiply);
}
