// The generator's source of choices: SplitMix64, the same on every machine.
//
// C leaves the order of a call's arguments open, and gcc and clang differ. So that a seed means one
// graph, no two arguments of one call, or operands of one operator, may both roll the dice.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  uint64_t state;
} Dice;

static inline uint64_t dice_bits(Dice *dice) {
  uint64_t z = dice->state += UINT64_C(0x9e3779b97f4a7c15);
  z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
  z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
  return z ^ z >> 31;
}

// Scrambled first, so that neighbouring seeds share no stretch of choices.
static inline Dice dice_new(uint64_t seed) { return (Dice){dice_bits(&(Dice){seed})}; }

// From 0 to count - 1, and 0 when there is nothing to choose from.
static inline int64_t dice_below(Dice *dice, int64_t count) {
  return count > 0 ? (int64_t)((unsigned __int128)dice_bits(dice) * (uint64_t)count >> 64) : 0;
}

static inline int64_t dice_between(Dice *dice, int64_t low, int64_t high) {
  return low + dice_below(dice, high - low + 1);
}

static inline bool dice_chance(Dice *dice, int percent) { return dice_below(dice, 100) < percent; }

// An index drawn in proportion to its weight; -1 when all weights are 0.
static inline int dice_weighted(Dice *dice, const int *weights, int count) {
  int total = 0;
  for (int i = 0; i < count; i++) total += weights[i];
  int left = (int)dice_below(dice, total);
  for (int i = 0; i < count; i++)
    if ((left -= weights[i]) < 0) return i;
  return -1;
}

#define DICE_ONE_OF(dice, type, ...) \
  ((const type[]){                   \
      __VA_ARGS__}[dice_below(dice, sizeof((const type[]){__VA_ARGS__}) / sizeof(type))])
