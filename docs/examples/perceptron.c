// Trains a two-layer perceptron on XOR. Each run is one step of gradient descent, and the assigned
// weights stay in the program.
#include <stdio.h>

#include "assay/assay.h"

static AssayValue *dense(AssayGraph *g, AssayValue *x, AssayValue *weights, AssayValue *bias) {
  return assay_binary(g, "add", assay_binary(g, "matmul", x, weights), bias);
}

static AssayProgram *compile_step(void) {
  AssayGraph *g = assay_graph_new();
  AssayValue *x = assay_input(g, "x", ASSAY_F32, "[4, 2]");
  AssayValue *target = assay_input(g, "target", ASSAY_F32, "[4, 1]");
  AssayValue *learnt[4];
  learnt[0] = assay_input(g, "w1", ASSAY_F32, "[2, 16]");
  learnt[1] = assay_input(g, "b1", ASSAY_F32, "[16]");
  learnt[2] = assay_input(g, "w2", ASSAY_F32, "[16, 1]");
  learnt[3] = assay_input(g, "b2", ASSAY_F32, "[1]");

  AssayValue *hidden = assay_unary(g, "relu", dense(g, x, learnt[0], learnt[1]), NULL);
  AssayValue *error = assay_binary(g, "sub", dense(g, hidden, learnt[2], learnt[3]), target);
  AssayValue *loss = assay_unary(g, "mean", assay_binary(g, "mul", error, error), NULL);
  assay_output(g, assay_name(g, loss, "loss"));
  for (int i = 0; i < 4; i++) {
    AssayValue *gradient = assay_binary(g, "grad", loss, learnt[i]);
    AssayValue *step = assay_binary(g, "mul", gradient, assay_float(g, 0.05));
    assay_binary(g, "assign", learnt[i], assay_binary(g, "sub", learnt[i], step));
  }
  AssayProgram *program = assay_compile(g, "cpu-quick", NULL);
  assay_graph_free(g);
  return program;
}

static AssayStatus train(AssayProgram *p) {
  if (assay_set_input(p, "x", ASSAY_F32, (float[]){0, 0, 0, 1, 1, 0, 1, 1}, 8) ||
      assay_set_input(p, "target", ASSAY_F32, (float[]){0, 1, 1, 0}, 4) ||
      assay_initialise(p, "w1", ASSAY_FAN_IN_UNIFORM, 1) ||
      assay_initialise(p, "b1", ASSAY_ZEROS, 0) ||
      assay_initialise(p, "w2", ASSAY_SCALED_UNIFORM, 2) ||
      assay_initialise(p, "b2", ASSAY_ZEROS, 0))
    return assay_error();
  for (int step = 0; step <= 400; step++) {
    float loss;
    if (assay_run(p) || assay_get(p, "loss", ASSAY_F32, &loss, 1)) return assay_error();
    if (step % 100 == 0) printf("step %d: loss %f\n", step, loss);
  }
  return ASSAY_OK;
}

int main(void) {
  AssayProgram *program = compile_step();
  AssayStatus status = train(program);
  if (status != ASSAY_OK) fprintf(stderr, "%s\n", assay_error_message());
  assay_program_free(program);
  return status != ASSAY_OK;
}
