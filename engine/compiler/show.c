// A program after any stage, for people.
#include "engine/compiler/stages.h"
#include "engine/lower/trace/inputs.h"
#include "engine/uop/print.h"
#include "engine/uop/size.h"

static void print_buffer(Program *p, int index, FILE *out) {
  const PlanBuffer *buffer = &p->plan.buffers.items[index];
  fprintf(out, "buffer %d: %s[%s] on device %d, allocation %d", index, dtype_name(buffer->dtype),
          size_text(&p->pool.scratch, buffer->elements, graph_var_name, p->graph), buffer->device,
          buffer->allocation);
  if (buffer->input != NOT_AN_INPUT)
    fprintf(out, ", input %s", graph_var_name(p->graph, buffer->input));
  for (int i = 0; i < p->plan.outputs.count; i++)
    if (p->plan.outputs.items[i] == index)
      fprintf(out, ", output %s", graph_var_name(p->graph, p->graph->main.outputs.items[i]));
  fputc('\n', out);
}

static void print_plan(Program *p, FILE *out) {
  const Plan *plan = &p->plan;
  for (int i = 0; i < plan->buffers.count; i++) print_buffer(p, i, out);
  LIST_EACH (const Step, step, plan->steps) {
    fprintf(out, "buffer %d = ", step->buffers[0]);
    if (step->kind == STEP_COPY)
      fputs("copy(", out);
    else
      fprintf(out, "kernel %d(", step->kernel);
    for (int slot = 1; slot < step->buffer_count; slot++)
      fprintf(out, "%sbuffer %d", slot > 1 ? ", " : "", step->buffers[slot]);
    for (int slot = 0;
         step->kind == STEP_LAUNCH && slot < plan->kernels.items[step->kernel].var_count; slot++)
      fprintf(out, "; n%d = %s", slot,
              size_text(&p->pool.scratch, step->vars[slot], graph_var_name, p->graph));
    fputs(")\n", out);
  }
  if (*p->opt_list) fprintf(out, "optimisations: %s\n", p->opt_list);
}

static bool print_source(Program *p, FILE *out, Error *err) {
  if (p->stages_done < stage_count)
    return error_set(err, ERROR_INVALID, "only the last stage, %s, has source",
                     stage_name(stage_count - 1));
  const Backend *backend = p->backend->render ? p->backend : &cpu_backend;
  const LinearKernel **kernels =
      ARENA_NEW(&p->pool.scratch, const LinearKernel *, p->plan.kernels.count);
  for (int i = 0; i < p->plan.kernels.count; i++) kernels[i] = &p->linear[i];
  fputs(backend->render(&p->target, kernels, p->plan.kernels.count, &p->pool.scratch), out);
  return true;
}

static void print_roots(Program *p, ShowFormat format, FILE *out) {
  Pool *pool = &p->pool;
  Level level = stages[p->stages_done - 1].level;
  UOpList roots = program_roots(p);
  if (format == SHOW_DOT)
    fputs("digraph program {\n", out);
  else if (level != LEVEL_TENSORS)
    print_plan(p, out);
  for (int i = 0; i < roots.count; i++) {
    const char *title = level != LEVEL_TENSORS ? arena_printf(&pool->scratch, "kernel %d", i)
                        : i + 1 < roots.count  ? arena_printf(&pool->scratch, "function %d", i)
                                               : "main";
    Text text = {.arena = &pool->scratch};
    if (format == SHOW_DOT) {
      text_printf(&text, "subgraph cluster%d {\n  label=\"%s\";\n", i, title);
      uop_print_dot(pool, roots.items[i], arena_printf(&pool->scratch, "n%d_", i), &text);
      text_puts(&text, "}\n");
    } else {
      text_printf(&text, "%s%s:\n", i || level != LEVEL_TENSORS ? "\n" : "", title);
      if (level == LEVEL_LINEAR)
        linear_print(pool, &p->linear[i], &text);
      else
        uop_print_listing(pool, roots.items[i], &text);
    }
    fputs(text.chars, out);
  }
  if (format == SHOW_DOT) fputs("}\n", out);
}

bool program_show(const Graph *graph, const Backend *backend, const CompileOptions *options,
                  const char *stage, ShowFormat format, FILE *out, Error *err) {
  int last;
  Program *program = stage_find(stage, &last, err)
                         ? program_compile_through(graph, backend, options, last, err)
                         : NULL;
  if (!program) return false;
  bool ok = format != SHOW_SOURCE || print_source(program, out, err);
  if (format != SHOW_SOURCE) print_roots(program, format, out);
  program_free(program);
  return ok;
}
