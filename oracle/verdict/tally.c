#include "oracle/verdict/tally.h"

static void elements_add(ElementCounts *sum, const ElementCounts *part) {
  sum->elements += part->elements;
  sum->unspecified += part->unspecified;
  sum->nan += part->nan;
  sum->infinite += part->infinite;
  sum->constant += part->constant;
  sum->live += part->live;
}

void tally_elements(Tally *tally, const Enclosed *enclosed) {
  const TensorType *type = enclosed_type(enclosed);
  ElementCounts counts = {.elements = tensor_type_elements(type)};
  int64_t *finite = enclosed_is_constant(enclosed) ? &counts.constant : &counts.live;
  for (int64_t i = 0; i < counts.elements; i++) {
    switch (enclosed_class(enclosed, i)) {
    case ELEMENT_DECIDED_FINITE: ++*finite; break;
    case ELEMENT_DECIDED_NAN: counts.nan++; break;
    case ELEMENT_DECIDED_INFINITE: counts.infinite++; break;
    case ELEMENT_UNSPECIFIED: counts.unspecified++; break;
    case ELEMENT_UNDECIDED: break;
    }
  }
  elements_add(&tally->all, &counts);
  if (dtype_info[type->dtype].kind == KIND_FLOAT) elements_add(&tally->floats, &counts);
}

void tally_add_work(Tally *sum, const Tally *part) {
  sum->estimates += part->estimates;
  sum->exact_estimates += part->exact_estimates;
  sum->restarts += part->restarts;
  sum->rebindings += part->rebindings;
  sum->variants += part->variants;
  sum->probes += part->probes;
  sum->skipped += part->skipped;
}

void tally_add(Tally *sum, const Tally *part) {
  elements_add(&sum->all, &part->all);
  elements_add(&sum->floats, &part->floats);
  tally_add_work(sum, part);
}

int64_t counts_decided(const ElementCounts *counts) {
  return counts->nan + counts->infinite + counts->constant + counts->live;
}
