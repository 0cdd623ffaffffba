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

static Scalar element_at(const Filling *f, const TensorType *type, int64_t index) {
  DType dtype = type->dtype;
  if (f->initialiser <= ASSAY_ONES) {
    bool is_one = f->initialiser == ASSAY_ONES;
    return dtype_in(dtype, FLOATS) ? scalar_round(dtype, is_one) : scalar_wrap(dtype, is_one);
  }
  double bound = f->initialiser == ASSAY_SCALED_UNIFORM
                     ? 1 / sqrt((double)tensor_type_elements(type))
                     : sqrt(6 / fan_in(type));
  double within_one = ldexp((double)(threefry_draw(f->seed, index) >> 11), -52) - 1;
  return scalar_round(dtype, within_one * bound);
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
  if (f->initialiser > ASSAY_ONES && !dtype_in(type.dtype, FLOATS))
    return error_set(err, ERROR_INVALID, "a uniform initialiser needs floats, but '%s' is %s",
                     f->name, dtype_name(type.dtype));
  Tensor tensor = tensor_new(&f->p->scratch, &type);
  int64_t count = tensor_type_elements(&type);
  for (int64_t i = 0; i < count; i++)
    scalar_store(type.dtype, tensor.data, i, element_at(f, &type, i));
  runner_set(f->p, position, tensor.data, count);
  return true;
}

AssayStatus assay_initialise(AssayProgram *p, const char *name, AssayInitialiser initialiser,
                             uint64_t seed) {
  return runner_step(p, fill, &(Filling){p, name, initialiser, seed});
}
