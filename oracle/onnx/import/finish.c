// Drops the statements that no output needs, and turns ONNX's names into the graph's.
#include <ctype.h>
#include <string.h>

#include "engine/graph/build.h"
#include "oracle/onnx/import/importer.h"

enum { MOST_NAME_BYTES = 200 }; // it may become a file's

const char *onnx_graph_name(const char *name, Arena *arena) {
  size_t length = strlen(name += strspn(name, "/"));
  if (length > MOST_NAME_BYTES) name += length - MOST_NAME_BYTES;
  bool needs_prefix = !*name || isdigit((unsigned char)*name) || literal_parse(name, &(Literal){0});
  char *word = arena_printf(arena, "%s%s", needs_prefix ? "_" : "", name);
  for (char *c = word; *c; c++)
    if (!isalnum((unsigned char)*c)) *c = '_';
  return word;
}

typedef struct {
  Importer *im;
  NameTable taken;
  const char **names;
} Namer;

static void choose_name(Namer *namer, ValueId value) {
  Importer *im = namer->im;
  if (namer->names[value]) return;
  const char *own = im->facts.items[value].name;
  const char *name =
      own ? onnx_graph_name(own, &im->arena) : arena_printf(&im->arena, "v%d", value);
  while (names_find(&namer->taken, name, (int)strlen(name)) != NAME_ABSENT)
    name = arena_printf(&im->arena, "%s_%d", name, value);
  names_add(&namer->taken, name, (int)strlen(name), value, &im->arena);
  namer->names[value] = name;
}

void finish_graph(Importer *im, const ValueList *inputs) {
  GraphBlock old = im->graph->main, *main = &im->graph->main;
  Namer namer = {im, .names = ARENA_NEW(&im->arena, const char *, old.values.count)};
  bool *is_live = ARENA_NEW(&im->arena, bool, old.nodes.count);
  // What the user names has the first pick, and a name that needs no change comes before all.
  for (int pass = 0; pass < 2; pass++)
    for (int i = 0; i < inputs->count + old.outputs.count; i++) {
      ValueId value = i < inputs->count ? inputs->items[i] : old.outputs.items[i - inputs->count];
      const char *name = im->facts.items[value].name;
      if (pass || strcmp(name, onnx_graph_name(name, &im->arena)) == 0) choose_name(&namer, value);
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
    }
    graph_node_remap(&node, map);
    graph_append(im->graph, main, &node, namer.names + node.result);
  }
  LIST_EACH (const ValueId, output, old.outputs)
    LIST_PUSH(&im->graph->arena, &main->outputs, map[*output]);
}
