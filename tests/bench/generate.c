// The CPU time that generating, mutating and parsing take, and how many mutants are valid.
#include <stdlib.h>
#include <time.h>

#include "engine/graph/text.h"
#include "fuzz/mutate/mutate.h"

enum { GRAPHS = 10000 };

static double cpu_seconds(void) { return (double)clock() / CLOCKS_PER_SEC; }

static void time_generation(const GenerateOptions *options) {
  double start = cpu_seconds();
  for (int seed = 0; seed < GRAPHS; seed++) {
    Reference *reference;
    Graph *graph = generate_graph(seed, options, &reference);
    Error err;
    for (int i = 0; i < graph->main.outputs.count; i++)
      CHECK(reference_enclose(reference, graph->main.outputs.items[i], &err), "%s", err.message);
    reference_free(reference);
    graph_free(graph);
  }
  printf("generate and enclose  %.0f us a graph\n", (cpu_seconds() - start) / GRAPHS * 1e6);
}

static void time_mutation(const GenerateOptions *options) {
  double seconds = 0;
  int valid = 0;
  for (int seed = 0; seed < GRAPHS; seed += 10) {
    Graph *graph = generate_graph(seed, options, NULL),
          *donor = generate_graph(seed + 1, options, NULL);
    for (int step = 0; step < 10; step++) {
      double start = cpu_seconds();
      Graph *mutant = step % 5 ? graph_mutate(graph, seed + step, options)
                               : graph_crossover(graph, donor, seed + step, options);
      seconds += cpu_seconds() - start;
      graph_free(graph);
      graph = mutant;
      Reference *reference = reference_new(graph, &options->profile);
      Error err;
      valid += reference_advance(reference, &err);
      reference_free(reference);
    }
    graph_free(graph);
    graph_free(donor);
  }
  printf("mutate or cross       %.0f us a graph, %d of %d valid\n", seconds / GRAPHS * 1e6, valid,
         GRAPHS);
}

static void time_parsing(int lines) {
  char *text;
  size_t length;
  FILE *out = open_memstream(&text, &length);
  fputs("v0 = arange(i32, 4)\n", out);
  for (int i = 1; i < lines; i++) fprintf(out, "v%d = add(v%d, 1)\n", i, i - 1);
  fclose(out);
  double start = cpu_seconds();
  Error err;
  Graph *graph = graph_parse(text, length, NULL, &err);
  CHECK(graph, "%s", err.message);
  printf("parse %-7d lines   %.2f s\n", lines, cpu_seconds() - start);
  graph_free(graph);
  free(text);
}

int main(void) {
  GenerateOptions options = generate_options_default();
  time_generation(&options);
  time_mutation(&options);
  time_parsing(MAX_NODES / 10);
  time_parsing(MAX_NODES);
  return 0;
}
