// Times the reference from a parsed graph to its output's enclosure, on small and on large tensors.
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#include "engine/graph/text.h"
#include "oracle/reference/interface/reference.h"

static const char small_graph[] =
    "x = input(f32, [8, 8], seed=1)\n w = input(f32, [8, 8], seed=2)\n"
    "a = matmul(x, w)\n b = add(a, x)\n c = relu(b)\n d = mul(c, w)\n e = sub(d, 0.5)\n"
    "f = exp(e)\n g = permute(f, [1, 0])\n h = sum(g, [1], true)\n i = div(f, h)\n"
    "j = lt(i, x)\n k = where(j, i, w)\n y = cast(k, f16)\n";

static const char large_chain[] =
    "x = input(f32, [67108864], seed=1)\n"
    "a = mul(x, 3)\n b = abs(a)\n c = add(b, 1)\n d = sqrt(c)\n e = sub(d, x)\n"
    "f = maximum(e, 0.75)\n g = mul(f, x)\n h = add(g, 2)\n i = recip(h)\n y = neg(i)\n";

static const char large_sum[] = "x = input(f32, [67108864], seed=1)\n y = sum(x)\n";

static const char softmax[] = "x = input(f32, [4096, 4096], seed=1)\n y = softmax(x)\n";

static const char attention[] =
    "q = input(bf16, [1, 4096, 64], seed=1)\n k = input(bf16, [1, 4096, 64], seed=2)\n"
    "v = input(bf16, [1, 4096, 64], seed=3)\n y = attention(q, k, v)\n";

// With a factor of 100, a twentieth of the convolution's input overflows.
#define CONVOLUTION(factor)                                                            \
  "x = input(f32, [1, 64, 56, 56], seed=1)\n w = input(f32, [64, 64, 3, 3], seed=2)\n" \
  "a = mul(x, " factor ")\n e = exp(a)\n y = conv2d(e, w, padding=[1, 1])\n"

static double seconds_to_enclose(const char *text, Profile profile, int repeats) {
  Error err;
  Graph *graph = graph_parse(text, strlen(text), NULL, &err);
  CHECK(graph, "%s", err.message);
  clock_t start = clock();
  for (int i = 0; i < repeats; i++) {
    Reference *reference = reference_new(graph, &profile);
    CHECK(reference, "out of memory");
    CHECK(reference_advance(reference, &err) &&
              reference_enclose(reference, graph->main.outputs.items[0], &err),
          "%s", err.message);
    reference_free(reference);
  }
  double seconds = (double)(clock() - start) / CLOCKS_PER_SEC / repeats;
  graph_free(graph);
  return seconds;
}

int main(void) {
  printf("12 ops on 64 elements: %.0f us strict, %.0f us fast\n",
         seconds_to_enclose(small_graph, profile_strict(), 5000) * 1e6,
         seconds_to_enclose(small_graph, profile_fast(), 5000) * 1e6);
  printf("sum of 2^26 f32: %.1f s\n", seconds_to_enclose(large_sum, profile_strict(), 1));
  printf("softmax of 4096 x 4096 f32: %.1f s\n", seconds_to_enclose(softmax, profile_strict(), 1));
  printf("one head of attention, 4096 queries and keys: %.1f s\n",
         seconds_to_enclose(attention, profile_strict(), 1));
  double finite = seconds_to_enclose(CONVOLUTION("1"), profile_strict(), 3);
  printf("convolution: %.2f s, and %.1f times that if its input may be infinite\n", finite,
         seconds_to_enclose(CONVOLUTION("100"), profile_strict(), 3) / finite);
  double seconds = seconds_to_enclose(large_chain, profile_strict(), 1);
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  printf("10 elementwise ops on 2^26 f32: %.1f s, %ld MB at the peak\n", seconds,
         usage.ru_maxrss >> 10);
  return 0;
}
