// A schedule: kernels, the buffers between them, and the order of launches and copies.
#pragma once

#include "engine/lower/trace/lower.h"

// Its buffers and vars are numbered from 0, so all launches of one structure share one kernel.
typedef struct {
  const UOp *root;
  int buffer_count, var_count;
} Kernel;

enum { NO_BUFFER = -1, NOT_AN_INPUT = -1 };

typedef struct {
  DType dtype;
  const UOp *elements;
  int device;
  int input;      // its ValueId, its position among a function's parameters, or NOT_AN_INPUT
  int allocation; // from plan_memory
} PlanBuffer;

typedef enum { STEP_LAUNCH, STEP_COPY } StepKind;

typedef struct {
  StepKind kind;
  int kernel;
  int *buffers; // the first is written, and the others are read
  int buffer_count;
  const UOp **vars; // the program's size for each of the kernel's vars
} Step;

// Memory that one buffer after another lives in, from the start of one step to the end of another.
typedef struct {
  int buffer; // the first to live in it
  int first_step, last_step;
} Allocation;

// Once `steps_done` steps have run, `buffer` holds the graph's `value`.
typedef struct {
  ValueId value;
  int buffer, steps_done;
} Checkpoint;

typedef struct {
  LIST(Kernel) kernels;
  LIST(PlanBuffer) buffers;
  LIST(Step) steps;
  LIST(int) outputs;
  LIST(Checkpoint) checkpoints; // in order of steps_done
  LIST(Allocation) allocations; // in order of first_step
} Plan;

// The vector registers that attention is tiled for. With 0 bytes it takes one query at a time.
typedef struct {
  int bytes, registers;
} VectorUnit;

void plan_schedule(Pool *pool, const TensorProgram *program, VectorUnit vectors, Plan *out);

// Inputs live from step -1, and they and the outputs until one past the last step.
void plan_memory(Pool *pool, Plan *plan);

// Every buffer is written before it is read, on its own device, and no two that are alive together
// share an allocation.
bool plan_check(Pool *pool, const Plan *plan, Error *err);
