// One curve over time, as SVG.
#include <math.h>

#include "fuzz/report/markup.h"
#include "fuzz/report/merge.h"

enum { LEFT = 56, TOP = 10, WIDTH = 400, HEIGHT = 120, BOTTOM = 22 };

static double entry(const json_t *row, size_t column) {
  return json_number_value(json_array_get(row, column));
}

// The least number past `value` that halves to a round one.
static double round_ceiling(double value) {
  double unit = pow(10, floor(log10(fmax(value, 10)))) / 5;
  return fmax(ceil(value / unit), 1) * unit;
}

void page_plot(Text *out, const char *title, const json_t *points, int column) {
  double seconds = 1e-3, top = 0;
  JSON_EACH (row, points)
    seconds = fmax(seconds, entry(row, 0)), top = fmax(top, entry(row, column));
  top = round_ceiling(top);
  MARKUP(out, "<figure><h4>$0</h4><svg class=\"plot\" role=\"img\" aria-label=\"$0\"", title);
  text_printf(out, " viewBox=\"%d %d %d %d\">", -LEFT, -TOP, LEFT + WIDTH + 2,
              TOP + HEIGHT + BOTTOM);
  double unit = seconds > 7200 ? 3600 : seconds > 120 ? 60 : 1;
  for (int i = 0; i <= 2; i++) {
    int y = HEIGHT - HEIGHT * i / 2;
    text_printf(out,
                "<path d=\"M0 %dH%d\" stroke=\"#8886\"/><text x=\"-6\" y=\"%d\" "
                "text-anchor=\"end\">%g</text>",
                y, WIDTH, y + 4, top * i / 2);
    text_printf(out, "<text x=\"%d\" y=\"%d\" text-anchor=\"%s\">%.3g %s</text>", WIDTH * i / 2,
                HEIGHT + BOTTOM - 5,
                i == 0   ? "start"
                : i == 1 ? "middle"
                         : "end",
                seconds / unit * i / 2,
                unit > 60  ? "h"
                : unit > 1 ? "min"
                           : "s");
  }
  text_puts(out, "<polyline fill=\"none\" stroke=\"#2f81f7\" stroke-width=\"2\" "
                 "stroke-linejoin=\"round\" points=\"");
  JSON_EACH (row, points)
    text_printf(out, "%.1f,%.1f ", entry(row, 0) / seconds * WIDTH,
                HEIGHT * (1 - entry(row, column) / top));
  text_puts(out, "\"/></svg></figure>\n");
}
