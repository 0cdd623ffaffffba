// Drops the statements that no output needs, and turns ONNX's names into the graph's.
#include <string.h>

#include "engine/graph/build.h"
#include "oracle/onnx/import/core/importer.h"

typedef struct {
  Importer *im;
  NameTable taken;
  const char **names;
} Namer;

// A value never takes the name that the model has for another.
static bool is_free_for(const Namer *namer, const char *name, ValueId value) {
  int length = (int)strlen(name);
  const char *own = namer->im->facts.items[value].name;
  return names_find(&namer->taken, name, length) == NAME_ABSENT &&
         ((own && strcmp(own, name) == 0) ||
          names_find(&namer->im->scope.names, name, length) == NAME_ABSENT);
}

static void choose_name(Namer *namer, ValueId value) {
  Importer *im = namer->im;
  if (namer->names[value]) return;
  const char *own = im->facts.items[value].name;
  const char *name =
      own ? onnx_graph_name(own, &im->arena) : arena_printf(&im->arena, "v%d", value);
  while (!is_free_for(namer, name, value)) name = arena_printf(&im->arena, "%s_%d", name, value);
  names_add(&namer->taken, name, (int)strlen(name), value, &im->arena);
  namer->names[value] = name;
}

void finish_graph(Importer *im, const ValueList *inputs) {
  GraphBlock old = im->graph->main, *main = &im->graph->main;
  Namer namer = {im, .names = ARENA_NEW(&im->arena, const char *, old.values.count)};
  bool *is_live = ARENA_NEW(&im->arena, bool, old.nodes.count);
  // Inputs and outputs, which the user names, have the first pick.
  for (int i = 0; i < inputs->count + old.outputs.count; i++) {
    ValueId value = i < inputs->count ? inputs->items[i] : old.outputs.items[i - inputs->count];
    choose_name(&namer, value);
    is_live[old.values.items[value].producer] = true;
  }
  for (int i = old.nodes.count - 1; i >= 0; i--) {
    ValueList reads =
        is_live[i] ? graph_node_reads(&old.nodes.items[i], &im->arena) : (ValueList){0};
    LIST_EACH (const ValueId, read, reads) is_live[old.values.items[*read].producer] = true;
  }

  ValueId *map = ARENA_NEW(&im->arena, ValueId, old.values.count);
  *main = (GraphBlock){0};
  for (int i = 0; i < old.nodes.count; i++) {
    GraphNode node = old.nodes.items[i];
    if (!is_live[i]) continue;
    for (int j = 0; j < node.result_count; j++) {
      choose_name(&namer, node.result + j);
      map[node.result + j] = main->values.count + j;
      im->facts.items[map[node.result + j]] = im->facts.items[node.result + j];
    }
    graph_node_remap(&node, map);
    node.is_external = node.op == GRAPH_INPUT;
    graph_append(im->graph, main, &node, namer.names + node.result);
  }
  LIST_EACH (const ValueId, output, old.outputs)
    LIST_PUSH(&im->graph->arena, &main->outputs, map[*output]);
  LIST_EACH (const OnnxName, own, im->listed_names)
    if (im->options->names)
      LIST_PUSH(
          &im->graph->arena, im->options->names,
          (OnnxName){arena_printf(&im->graph->arena, "%s", own->name),
                     is_live[old.values.items[own->value].producer] ? map[own->value] : NO_VALUE});
}
