// Usage: emulators FOLDER
// Runs each measured inner product through an mma on both emulators, and compares the bits.
#include <string.h>
#include <unistd.h>

#include "oracle/tensors/tensor_file.h"
#include "tests/cuda/mma_kernel.h"

typedef struct {
  const char *name;
  MmaFormat format;
  bool is_optional;
} DataSet;

static const DataSet data_sets[] = {{"f16", MMA_F16, false},
                                    {"bf16", MMA_BF16, false},
                                    {"tf32", MMA_TF32, false},
                                    {"f8e4m3", MMA_E4M3, false},
                                    {"f8e5m2", MMA_E5M2, true}};

// The kernel indexes its input with an int.
enum { MOST_MEASUREMENTS = 1 << 20 };

// The chip gave d[i] for the sum over k of a[i, k] * b[i, k], plus c[i].
typedef struct {
  Tensor a, b, c, d;
  int count, depth;
} Measurements;

static bool read_array(const char *path, const char *key, int rank, Arena *arena, Tensor *out,
                       Error *err) {
  if (!tensor_file_read(arena_printf(arena, "%s:%s", path, key), arena, out, err)) return false;
  return (out->type.dtype == DT_F32 && out->type.rank == rank) ||
         error_set(err, ERROR_INVALID, "%s: '%s' is %s, but must be f32 of rank %d", path, key,
                   tensor_type_text(&out->type).text, rank);
}

static bool read_measurements(const char *path, MmaFormat format, Arena *arena, Measurements *m,
                              Error *err) {
  if (!read_array(path, "a", 2, arena, &m->a, err) ||
      !read_array(path, "b", 2, arena, &m->b, err) ||
      !read_array(path, "c", 1, arena, &m->c, err) || !read_array(path, "d", 1, arena, &m->d, err))
    return false;
  int64_t count = m->a.type.shape[0], depth = m->a.type.shape[1];
  if (!tensor_type_equal(&m->a.type, &m->b.type) || m->c.type.shape[0] != count ||
      m->d.type.shape[0] != count)
    return error_set(err, ERROR_INVALID, "%s: the shapes of its arrays do not agree", path);
  if (count < 1 || count > MOST_MEASUREMENTS || depth > mma_formats[format].products)
    return error_set(err, ERROR_INVALID, "%s: it must have 1 to %d rows of at most %d products",
                     path, MOST_MEASUREMENTS, mma_formats[format].products);
  m->count = (int)count, m->depth = (int)depth;
  return true;
}

static float f32_at(const Tensor *tensor, int index) {
  return ((const float *)tensor->data)[index];
}

// Each measurement has a tile to itself. Between them they use every element of the result.
static int row_of(int i) { return i % MMA_ROWS; }
static int column_of(int i) { return i / MMA_ROWS % MMA_COLUMNS; }

static bool encode(MmaFormat format, float value, uint32_t *out, Error *err) {
  *out = mma_encode_saturating(format, value);
  return mma_decode(format, *out).value == value ||
         error_set(err, ERROR_INVALID, "the operand %a is not a finite %s", value,
                   mma_formats[format].name);
}

static MmaInput *lay_out(const Measurements *m, MmaFormat format, Arena *arena, Error *err) {
  MmaInput *inputs = ARENA_NEW(arena, MmaInput, m->count);
  for (int i = 0; i < m->count; i++) {
    inputs[i].c[row_of(i)][column_of(i)] = f32_at(&m->c, i);
    for (int k = 0; k < m->depth; k++)
      if (!encode(format, f32_at(&m->a, i * m->depth + k), &inputs[i].a[row_of(i)][k], err) ||
          !encode(format, f32_at(&m->b, i * m->depth + k), &inputs[i].b[column_of(i)][k], err))
        return NULL;
  }
  return inputs;
}

static int count_matches(const Measurements *m, const MmaOutput *outputs) {
  int matches = 0;
  for (int i = 0; i < m->count; i++) {
    float got = outputs[i].d[row_of(i)][column_of(i)];
    uint32_t bits;
    memcpy(&bits, &got, sizeof bits);
    if (bits == tensor_bits(&m->d, i))
      matches++;
    else if (matches == i)
      printf("The first to differ is row %d: %a, but the chip gave %a\n", i, got, f32_at(&m->d, i));
  }
  return matches;
}

static bool compare(const char *folder, const DataSet *set, Arena *arena, bool *all_match,
                    Error *err) {
  const char *path = arena_printf(arena, "%s/%s.npz", folder, set->name);
  if (set->is_optional && access(path, F_OK) != 0) return true;
  Measurements m = {0};
  if (!read_measurements(path, set->format, arena, &m, err)) return false;
  MmaInput *inputs = lay_out(&m, set->format, arena, err);
  if (!inputs) return error_prefix(err, "%s", path);
  for (Emulator emulator = 0; emulator < EMULATOR_COUNT; emulator++) {
    const MmaOutput *outputs =
        mma_kernel_run(emulator, set->format, set->format, inputs, m.count, arena, err);
    if (!outputs) return error_prefix(err, "%s", emulator_names[emulator]);
    int matches = count_matches(&m, outputs);
    printf("%-6s on %s: %d of %d match bit for bit\n", set->name, emulator_names[emulator], matches,
           m.count);
    *all_match &= matches == m.count;
  }
  return true;
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s FOLDER\n", argv[0]);
    return 2;
  }
  bool ok = true, all_match = true;
  Error err;
  for (int i = 0; ok && i < COUNT_OF(data_sets); i++) {
    Arena arena = {0};
    ok = compare(argv[1], &data_sets[i], &arena, &all_match, &err);
    arena_free(&arena);
  }
  if (!ok) fprintf(stderr, "error: %s\n", err.message);
  return !ok ? 2 : !all_match;
}
