#include "oracle/subjects/exec/formulas.h"

#include "engine/graph/signature.h"

// Null for a literal size.
static json_t *json_of_formula(Extent size) {
  json_t *terms = size.polynomial ? json_array() : json_null();
  SizeTerm term;
  for (int i = 0; extent_term(size, i, &term); i++) {
    json_t *factors = json_pack("[I]", (json_int_t)term.coefficient);
    for (int j = 0; j < term.degree; j++)
      json_array_append_new(factors, json_integer(term.vars[j]));
    json_array_append_new(terms, factors);
  }
  return terms;
}

// Takes over `list`, and keeps it only if it has a formula.
static void add_list(json_t *formulas, const char *key, json_t *list) {
  for (size_t i = 0; i < json_array_size(list); i++)
    if (!json_is_null(json_array_get(list, i))) json_object_set(formulas, key, list);
  json_decref(list);
}

void formulas_add(json_t *statement, const PlainGraph *plain, const GraphNode *node) {
  if (node->op == GRAPH_VAR)
    json_object_set_new(statement, "var",
                        json_pack("[II]", (json_int_t)node->var.min, (json_int_t)node->var.max));
  json_auto_t *formulas = json_object();
  json_t *shape = json_array();
  for (int axis = 0; axis < reference_type(plain->reference, node->result).rank; axis++)
    json_array_append_new(
        shape, json_of_formula(reference_axis_size(plain->reference, node->result, axis)));
  add_list(formulas, "shape", shape);
  Signature signature = signature_of(node->op);
  for (int i = 0; i < signature.count; i++) {
    if (signature.items[i].kind != ARGUMENT_BOUNDS) continue;
    const SizeList *sizes = argument_field(&signature.items[i], node);
    json_t *bounds = json_array();
    LIST_EACH (const Size, size, *sizes)
      json_array_append_new(bounds,
                            size->value == NO_VALUE
                                ? json_null()
                                : json_of_formula(reference_size(plain->reference, size->value)));
    add_list(formulas, "bounds", bounds);
  }
  if (json_object_size(formulas)) json_object_set(statement, "formulas", formulas);
}
