// The reference's types for a graph that is still being built, so that a tracer needs no rules.
#include <stdlib.h>

#include "engine/api/graph.h"
#include "oracle/api/tensors.h"
#include "oracle/reference/interface/reference.h"

struct AssayTyper {
  AssayGraph *builder;
  Reference *reference;
};

static bool start(void *context, Error *err) {
  AssayTyper *typer = context;
  Profile profile = profile_strict();
  typer->reference = reference_new(typer->builder->graph, &profile);
  if (typer->reference) reference_use_only_for_types(typer->reference);
  return typer->reference || error_set(err, ERROR_NO_MEMORY, "out of memory");
}

AssayTyper *assay_typer_new(AssayGraph *graph) {
  if (!graph) return api_fail_null("the graph"), NULL;
  AssayTyper *typer = api_new_handle(sizeof *typer);
  if (!typer) return NULL;
  typer->builder = graph;
  if (api_try(start, typer, NULL) == ASSAY_OK) return typer;
  assay_typer_free(typer);
  return NULL;
}

void assay_typer_free(AssayTyper *typer) {
  if (typer) reference_free(typer->reference);
  free(typer);
}

typedef struct {
  AssayTyper *typer;
  AssayValue *value;
  AssayTensor *type;
} Request;

static bool find_type(void *context, Error *err) {
  const Request *r = context;
  const AssayGraph *builder = r->typer->builder;
  ValueId value;
  if (!api_require(r->type, "the type", err) || !builder_value_id(builder, r->value, &value, err))
    return false;
  if (builder->parser.block->name)
    return error_set(err, ERROR_INVALID, "a value in a function has no type until it is called");
  if (!reference_advance(r->typer->reference, err)) return false;
  *r->type = api_tensor_out(builder->graph->main.values.items[value].name,
                            &(Tensor){.type = reference_type(r->typer->reference, value)});
  return true;
}

AssayStatus assay_typer_type(AssayTyper *typer, AssayValue *value, AssayTensor *type) {
  if (!typer) return api_fail_null("the typer");
  return builder_step(typer->builder, find_type, &(Request){typer, value, type});
}
