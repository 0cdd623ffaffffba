// First contents for inputs, such as a network's weights.
#include <math.h>

#include "engine/api/program.h"
#include "engine/lower/trace/threefry.h"

typedef struct {
  AssayProgram *p;
  const char *name;
  AssayInitialiser initialiser;
  uint64_t seed;
} Filling;

static double fan_in(const TensorType *type) {
  if (type->rank == 0) return 1;
  return (double)(type->rank <= 2 ? type->shape[0] : tensor_type_elements(type) / type->shape[0]);
}

// The bits of the dtype's nearest value. A whole dtype is only given 0 and 1.
static uint64_t bits_of(DType dtype, double value) {
  return dtype_info[dtype].kind == KIND_FLOAT ? float_encode(dtype, float_round(dtype, value))
                                              : (uint64_t)value;
}

static double element_at(const Filling *f, const TensorType *type, int64_t index) {
  if (f->initialiser <= ASSAY_ONES) return f->initialiser == ASSAY_ONES;
  double bound = f->initialiser == ASSAY_SCALED_UNIFORM
                     ? 1 / sqrt((double)tensor_type_elements(type))
                     : sqrt(6 / fan_in(type));
  double within_one = ldexp((double)(threefry_draw(f->seed, index) >> 11), -52) - 1;
  return within_one * bound;
}

static bool fill(void *context, Error *err) {
  const Filling *f = context;
  int position;
  TensorType type;
  if ((unsigned)f->initialiser > ASSAY_FAN_IN_UNIFORM)
    return error_set(err, ERROR_INVALID, "there is no initialiser number %d", f->initialiser);
  if (!runner_find_input(f->p, f->name, &position, err) ||
      !runner_type(f->p, f->p->inputs.items[position], &type, err))
    return false;
  if (f->initialiser > ASSAY_ONES && dtype_info[type.dtype].kind != KIND_FLOAT)
    return error_set(err, ERROR_INVALID, "a uniform initialiser needs floats, but '%s' is %s",
                     f->name, dtype_name(type.dtype));
  if (type.dtype == DT_F8E8M0 && f->initialiser != ASSAY_ONES)
    return error_set(err, ERROR_INVALID, "'%s' is f8e8m0, which has no zero and no sign", f->name);
  Tensor tensor = tensor_new(&f->p->scratch, &type);
  int64_t count = tensor_type_elements(&type);
  for (int64_t i = 0; i < count; i++)
    tensor_set_bits(&tensor, i, bits_of(type.dtype, element_at(f, &type, i)));
  runner_set(f->p, position, tensor.data, count);
  return true;
}

AssayStatus assay_initialise(AssayProgram *p, const char *name, AssayInitialiser initialiser,
                             uint64_t seed) {
  return runner_step(p, fill, &(Filling){p, name, initialiser, seed});
}
