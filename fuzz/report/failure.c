// One failure on a page: its graph as text and as a picture, and what is known of its cause.
#include <math.h>
#include <string.h>

#include "engine/graph/text.h"
#include "fuzz/report/markup.h"

enum { MOST_DRAWN = 60, BOX_WIDTH = 132, BOX_HEIGHT = 24, COLUMN = 146, ROW = 48, MARGIN = 2 };

typedef struct {
  int row, column;
} GridPosition;

// Each statement goes one row below the last that it reads.
static GridPosition *lay_out(const GraphBlock *block, Arena *arena, GridPosition *size) {
  GridPosition *places = ARENA_NEW(arena, GridPosition, block->nodes.count);
  int *filled = ARENA_NEW(arena, int, block->nodes.count);
  for (int i = 0; i < block->nodes.count; i++) {
    ValueList reads = graph_node_reads(&block->nodes.items[i], arena);
    LIST_EACH (ValueId, read, reads)
      places[i].row = (int)fmax(places[i].row, places[block->values.items[*read].producer].row + 1);
    places[i].column = filled[places[i].row]++;
    *size = (GridPosition){(int)fmax(size->row, places[i].row + 1),
                           (int)fmax(size->column, places[i].column + 1)};
  }
  return places;
}

// An edge that skips rows bows out, so that it is not lost behind the boxes between.
static void draw_edge(Text *out, GridPosition from, GridPosition to) {
  int x0 = from.column * COLUMN + BOX_WIDTH / 2, y0 = from.row * ROW + BOX_HEIGHT;
  int x1 = to.column * COLUMN + BOX_WIDTH / 2, y1 = to.row * ROW;
  int bow = to.row - from.row > 1 ? COLUMN * 3 / 4 : 0;
  text_printf(out, "<path d=\"M%d %dC%d %d %d %d %d %d\" fill=\"none\" stroke=\"gray\"/>", x0, y0,
              x0 + bow, y0 + 12, x1 + bow, y1 - 12, x1, y1);
}

static void draw_graph(Text *out, const GraphBlock *block, const char *wrong) {
  GridPosition size = {0}, *places = lay_out(block, out->arena, &size);
  int width = size.column * COLUMN + 2 * MARGIN + 8,
      height = (size.row - 1) * ROW + BOX_HEIGHT + 2 * MARGIN;
  text_printf(out,
              "<svg role=\"img\" aria-label=\"The graph\" width=\"%d\" viewBox=\"%d %d %d %d\">",
              width, -MARGIN, -MARGIN, width, height);
  for (int i = 0; i < block->nodes.count; i++) {
    ValueList reads = graph_node_reads(&block->nodes.items[i], out->arena);
    LIST_EACH (ValueId, read, reads)
      draw_edge(out, places[block->values.items[*read].producer], places[i]);
  }
  for (int i = 0; i < block->nodes.count; i++) {
    const GraphNode *node = &block->nodes.items[i];
    const char *name = block->values.items[node->result].name;
    int x = places[i].column * COLUMN, y = places[i].row * ROW;
    text_printf(
        out,
        "<g class=\"%s\"><rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" rx=\"5\" "
        "fill=\"Canvas\" stroke=\"currentColor\"/><text x=\"%d\" y=\"%d\" text-anchor=\"middle\">",
        strcmp(name, wrong) == 0 ? "fail" : "", x, y, BOX_WIDTH, BOX_HEIGHT, x + BOX_WIDTH / 2,
        y + 16);
    MARKUP(out, "$0</text></g>",
           arena_printf(out->arena, "%.5s %.11s", name, graph_op_info[node->op].name));
  }
  text_puts(out, "</svg>");
}

static void add_block(Text *out, const json_t *failure, const char *key, const char *heading) {
  if (*json_text_at(failure, key))
    MARKUP(out, "<div><h4>$0</h4><pre class=\"$1\">$2</pre></div>\n", heading, key,
           json_text_at(failure, key));
}

void page_failure(Text *out, const json_t *failure) {
  const char *text = json_text_at(failure, "graph");
  SCOPED(Graph) *graph = graph_parse(text, strlen(text), NULL, &(Error){0});
  text_puts(out, "<div class=\"pair\">");
  add_block(out, failure, "graph", "Graph");
  if (graph && graph->main.nodes.count && graph->main.nodes.count <= MOST_DRAWN) {
    text_puts(out, "<figure><h4>Picture, with the first wrong value in red</h4>");
    draw_graph(out, &graph->main, json_text_at(failure, "first_wrong"));
    text_puts(out, "</figure>");
  }
  text_puts(out, "</div>\n");
  JSON_EACH (threshold, json_object_get(failure, "thresholds"))
    MARKUP(out, "<p class=\"threshold\">It $0.</p>\n", json_text_at(threshold, "text"));
  add_block(out, failure, "detail", "What is wrong");
  text_puts(out, "<div class=\"pair\">");
  add_block(out, failure, "before", "Before the rewrite");
  add_block(out, failure, "after", "After it");
  text_puts(out, "</div>\n");
  add_block(out, failure, json_object_get(failure, "notes") ? "notes" : "blame", "Blame");
  add_block(out, failure, "commit", "First bad commit");
  add_block(out, failure, "fixed_by", "Fixed by");
  add_block(out, failure, "script", "Stand-alone script");
  add_block(out, failure, "script_problem", "There is no script");
  add_block(out, failure, "command", "Repeat with");
}
