#include "fuzz/campaign/plan.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

#include "engine/backends/common/backend.h"
#include "oracle/reference/interface/accept.h"
#include "oracle/subjects/exec/port.h"

// One graph in this many gets each of the costly checks and unusual options.
enum {
  RESTARTS_ONE_IN = 16,
  REBINDING_ONE_IN = 4, // of those that have vars
  VARIANT_ONE_IN = 16,
  DEEP_SPEC_ONE_IN = 32,
  FAST_MATH_ONE_IN = 8,
  RANDOM_OPT_ONE_IN = 6,
  NO_OPT_ONE_IN = 16,
  DECOMPOSE_ONE_IN = 16,
  DECOMPOSE_FUNCTIONS_ONE_IN = 4, // often, since few graphs have a function for it to change
  FUEL_ONE_IN = 16,
  SWITCH_ONE_IN = 4,
  MODE_ONE_IN = 3,         // of the others
  TENSOR_CORES_ONE_IN = 8, // or two, with random optimisations
  IMAGES_ONE_IN = 8,
  THREADS_ONE_IN = 32,
  PROBES_ONE_IN = 16, // and every large graph
};
enum { STEERED_RANDOM_OPT_ONE_IN = 4, STEERED_THREADS_ONE_IN = 2, STEERED_RARER = 8 };
// A large graph is there to reach what depends on size: threads, tiles and tensor cores.
enum { LARGE_RANDOM_OPT_ONE_IN = 5, LARGE_TENSOR_CORES_ONE_IN = 2, LARGE_THREADS_ONE_IN = 2 };
// The interpreter and the probes would take most of a large graph's time. So the first gets only
// this many flops and bytes, and the second these seconds.
enum { USUALLY_INTERPRETED = 1 << 18, THOROUGHLY_INTERPRETED = 1 << 22, THOROUGH_ONE_IN = 12 };
#define USUAL_PROBE_SECONDS 0.02
#define THOROUGH_PROBE_SECONDS 0.3
enum { MOST_SAMPLED_FUEL = 256, MOST_SAMPLED_THREADS = 4, MOST_THREADS_WHEN_LARGE = 8 };

// Measured on one core, and rounded. Ports differ by a hundred times, and this is in the middle.
#define SMALL_GRAPH_SECONDS 7e-4 // apart from compiling its kernels
#define IN_PROCESS_SECONDS_A_KERNEL 1e-4
#define COMPILER_SECONDS_A_KERNEL 1e-2
#define STEERED_GRAPH_SECONDS 15e-3 // with its compile and its input sets
#define PORT_SECONDS_A_KERNEL 3e-2
#define UNTUNED_SECONDS_AN_OPERATION 1e-9
enum { KERNELS_A_GRAPH = 3 };

static double seconds_a_kernel(const Subject *subject) {
  if (subject_port(subject)) return PORT_SECONDS_A_KERNEL;
  return subject_loads_slowly(subject) ? COMPILER_SECONDS_A_KERNEL : IN_PROCESS_SECONDS_A_KERNEL;
}

// Large graphs take a third of the time when share * large = (1 - share) * small / 2.
static double large_share(const GenerateOptions *options, SubjectCost cost) {
  if (options->sizes != SIZES_MIXED) return options->sizes == SIZES_LARGE;
  if (!large_graphs_fit(options)) return 0;
  double small = SMALL_GRAPH_SECONDS + KERNELS_A_GRAPH * cost.seconds_a_kernel;
  double large = small + LARGE_GRAPH_MEAN_SECONDS;
  if (options->favours_rows) small = STEERED_GRAPH_SECONDS;
  return small / (small + 2 * large);
}

void planner_assume_any_subject(Planner *planner) {
  planner->cost = (SubjectCost){COMPILED_SECONDS_AN_OPERATION, IN_PROCESS_SECONDS_A_KERNEL, true};
  if (planner->generate.sizes == SIZES_MIXED && planner->large_share > 0)
    planner->large_share = 1.0 / 3;
}

static bool has_tensor_cores(const Subject *subject) {
  const Backend *backend = subject_backend(subject);
  Target target;
  return backend && backend->describe(&target, &(Error){0}) && target.tensor_core;
}

// An op that the user names is useless without the dtype of its indices or its condition.
static void add_helper_dtypes(Profile *wanted) {
  if (!memchr(wanted->ops, false, sizeof wanted->ops)) return;
  for (int op = 0; op < GRAPH_OP_COUNT; op++)
    if (graph_op_is(op, IS_COMPARISON) || op == GRAPH_WHERE)
      wanted->dtypes[DT_BOOL] |= wanted->ops[op];
  static const GraphOp indexing[] = {GRAPH_ARGMAX, GRAPH_ARGMIN,      GRAPH_TOPK,
                                     GRAPH_VAR,    GRAPH_MULTINOMIAL, INDEXING_OPS(OP_AND_COMMA)};
  for (int i = 0; i < COUNT_OF(indexing); i++) wanted->dtypes[DT_I64] |= wanted->ops[indexing[i]];
}

// A compile by clang or NVRTC is spent on what the quicker backends do not render.
static void steer(Planner *planner) {
  GenerateOptions *generate = &planner->generate;
  generate->favours_rows = generate->favours_packed_dtypes = true;
  LIST_EACH (const Subject, subject, planner->subjects) {
    generate->favours_rows &= subject->runs_a_compiler;
    generate->favours_packed_dtypes &= subject_backend(subject) == &cpu_backend;
  }
}

bool planner_init(Planner *planner, const Settings *pinned, const GenerateOptions *generate,
                  Arena *arena, Error *err) {
  *planner = (Planner){.pinned = *pinned, .generate = *generate};
  CheckOptions options;
  if (!settings_resolve(pinned, arena, &planner->subjects, &options, err)) return false;
  planner->profile = options.profile;
  Profile *shared = &planner->generate.profile;
  add_helper_dtypes(shared);
  for (int i = 0; i < planner->subjects.count; i++) {
    Profile profile = check_profile(&planner->subjects.items[i], &options);
    profile_narrow(shared, &profile);
    const PortInfo *port = subject_port(&planner->subjects.items[i]);
    planner->generate.draws_layouts |= port && !(profile.missing_forms & OP_FORM_LAYOUTS);
    if (!generate->fusions && port && (port->batch || port->gives_feedback))
      planner->generate.fusions = TOGGLE_ON;
    planner->has_tensor_cores |= has_tensor_cores(&planner->subjects.items[i]);
    planner->cost.seconds_an_operation += planner->subjects.items[i].seconds_an_operation;
    planner->cost.is_engine_alone &= subject_backend(&planner->subjects.items[i]) != NULL;
    planner->cost.seconds_a_kernel += seconds_a_kernel(&planner->subjects.items[i]);
  }
  steer(planner);
  planner->large_share = large_share(&planner->generate, planner->cost);
  // With no flag to blame, it is the subject that can do nothing.
  bool is_narrowed = planner->profile || memchr(generate->profile.dtypes, false, DTYPE_COUNT);
  bool has_dtype = false;
  for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) has_dtype |= shared->dtypes[dtype];
  return (has_dtype && shared->ops[GRAPH_INPUT]) ||
         error_set(err, is_narrowed ? ERROR_INVALID : ERROR_UNSUPPORTED,
                   "the profile and the flags leave no %s to make graphs of",
                   has_dtype ? "input" : "dtype");
}

uint64_t plan_seed(uint64_t campaign_seed, int64_t index) {
  return XXH3_64bits_withSeed(&index, sizeof index, campaign_seed);
}

// Each question has its own number, so that pinning one setting leaves the other draws as they are.
typedef struct {
  uint64_t seed;
  int64_t question;
} PlanRng;

static uint64_t roll(PlanRng *rng) { return plan_seed(rng->seed, rng->question++); }
static bool one_in(PlanRng *rng, int count) { return roll(rng) % count == 0; }

static bool samples(Settings *settings, Setting setting, bool drawn) {
  if (!drawn || settings->given[setting]) return false;
  settings->given[setting] = true;
  return true;
}

// These come first, so the usual draws only add to them.
static void draw_large_settings(PlanRng *rng, const Planner *planner, Settings *settings) {
  CompileOptions *compile = &settings->compile;
  uint64_t amount = roll(rng);
  if (samples(settings, SETTING_THREADS, one_in(rng, LARGE_THREADS_ONE_IN)))
    compile->threads = 2 + (int)(amount % (MOST_THREADS_WHEN_LARGE - 1));
  if (samples(settings, SETTING_OPT, one_in(rng, LARGE_RANDOM_OPT_ONE_IN)))
    compile->opt = OPT_RANDOM;
  if (samples(settings, SETTING_TENSOR_CORES,
              one_in(rng, LARGE_TENSOR_CORES_ONE_IN) && planner->has_tensor_cores &&
                  !settings->profile))
    compile->tensor_cores = true;
}

// For `cpu`. Its heuristic gives a small graph no threads, packing or tiles, so only random actions
// do.
static void draw_steered_settings(PlanRng *rng, Settings *settings) {
  CompileOptions *compile = &settings->compile;
  uint64_t amount = roll(rng);
  if (samples(settings, SETTING_OPT, one_in(rng, STEERED_RANDOM_OPT_ONE_IN)))
    compile->opt = OPT_RANDOM;
  if (samples(settings, SETTING_THREADS, one_in(rng, STEERED_THREADS_ONE_IN)))
    compile->threads = 2 + (int)(amount % (MOST_SAMPLED_THREADS - 1));
}

static void draw_settings(PlanRng *rng, const Planner *planner, Settings *settings) {
  enum {
#define X(name, ...) | DECOMPOSE_##name
    EVERY_DECOMPOSITION = 0 DECOMPOSITIONS(X)
#undef X
  };
  enum { FUNCTIONS = DECOMPOSE_EXP2 | DECOMPOSE_LOG2 | DECOMPOSE_SIN | DECOMPOSE_POW };
  CompileOptions *compile = &settings->compile;
  uint64_t amount = roll(rng);
  // A profile from the user says which freedoms there are, so fast math would go past it.
  if (samples(settings, SETTING_MATH, one_in(rng, FAST_MATH_ONE_IN) && !settings->profile))
    compile->math = MATH_FAST;
  if (samples(settings, SETTING_SPEC, one_in(rng, DEEP_SPEC_ONE_IN)))
    compile->spec = SPEC_NODES + amount % 3;
  if (samples(settings, SETTING_OPT, one_in(rng, RANDOM_OPT_ONE_IN))) compile->opt = OPT_RANDOM;
  if (samples(settings, SETTING_OPT, one_in(rng, NO_OPT_ONE_IN))) compile->opt = OPT_NONE;
  if (samples(settings, SETTING_OPT_SEED, compile->opt == OPT_RANDOM))
    compile->opt_seed = amount >> 32;
  // A decomposed kernel is long and has no vectors, so a steered campaign has few.
  int rarer = planner->generate.favours_rows ? STEERED_RARER : 1;
  if (samples(settings, SETTING_DECOMPOSE, one_in(rng, rarer * DECOMPOSE_ONE_IN)))
    compile->decompose = (amount >> 8) & EVERY_DECOMPOSITION;
  if (samples(settings, SETTING_FUEL, one_in(rng, FUEL_ONE_IN)))
    compile->fuel = (int64_t)((amount >> 16) % MOST_SAMPLED_FUEL);
  if (samples(settings, SETTING_THREADS, one_in(rng, THREADS_ONE_IN)))
    compile->threads = 2 + (int)((amount >> 24) % (MOST_SAMPLED_THREADS - 1));
  if (samples(settings, SETTING_TENSOR_CORES,
              one_in(rng, compile->opt == OPT_RANDOM ? 2 : TENSOR_CORES_ONE_IN) &&
                  planner->has_tensor_cores && !settings->profile))
    compile->tensor_cores = true;
  if (samples(settings, SETTING_DECOMPOSE,
              (amount >> 40) % (uint64_t)(rarer * DECOMPOSE_FUNCTIONS_ONE_IN) == 0 &&
                  !compile->tensor_cores))
    compile->decompose = (amount >> 8) & FUNCTIONS;
  if (samples(settings, SETTING_IMAGES, (amount >> 28) % IMAGES_ONE_IN == 0))
    compile->images = true;
  settings->given[SETTING_SPEC] = true; // `check` has another default
}

// Graphs can be compiled together only under the same settings. So for a port that batches, these
// bits of a seed decide them, and are the same throughout a batch.
#define BATCH_SEED_BITS UINT64_C(0xFFFF)

static int port_batch_size(const SubjectList *subjects) {
  const PortInfo *port = subject_port(&subjects->items[0]);
  return port ? port->batch : 0;
}

// Of the engine's options, a port takes only these, and only when it offers them.
static void draw_port_settings(PlanRng *rng, const SubjectList *subjects, Settings *settings) {
  const PortInfo *port = subject_port(&subjects->items[0]);
  PlanRng batch_rng = {.seed = rng->seed & BATCH_SEED_BITS};
  if (port->batch > 1) rng = &batch_rng;
  uint64_t amount = roll(rng);
  if (samples(settings, SETTING_FUEL, one_in(rng, FUEL_ONE_IN) && port->is_right_with_any_fuel))
    settings->compile.fuel = (int64_t)(amount % MOST_SAMPLED_FUEL);
  if (samples(settings, SETTING_DISABLE_RULE,
              one_in(rng, SWITCH_ONE_IN) && subjects->count == 1 && port->switches.count))
    settings->compile.disabled_rules = port->switches.items[(amount >> 32) % port->switches.count];
  if (samples(settings, SETTING_DISABLE_RULE,
              subjects->count == 1 && port->modes.count && one_in(rng, MODE_ONE_IN)))
    settings->compile.disabled_rules = port->modes.items[(amount >> 32) % port->modes.count];
}

static bool are_all_ports(const SubjectList *subjects) {
  for (int i = 0; i < subjects->count; i++)
    if (!subject_port(&subjects->items[i])) return false;
  return true;
}

void plan_limit_large_checks(CheckOptions *options, bool is_thorough) {
  options->most_interpreted = is_thorough ? THOROUGHLY_INTERPRETED : USUALLY_INTERPRETED;
  options->probe_sample_seconds = is_thorough ? THOROUGH_PROBE_SECONDS : USUAL_PROBE_SECONDS;
}

CampaignPlan plan_draw(const Planner *planner, uint64_t seed) {
  PlanRng rng = {.seed = seed};
  // Sizes have their own questions, so that a small graph is the same under any --sizes.
  PlanRng size_rng = {.seed = ~seed};
  bool is_large = (double)(roll(&size_rng) >> 11) * 0x1p-53 < planner->large_share;
  CampaignPlan plan = {seed, is_large, planner->pinned,
                       .options = {.profile = planner->profile,
                                   .resolution = planner->pinned.resolution,
                                   .longest_run = planner->longest_run}};
  if (samples(&plan.settings, SETTING_PROBES, one_in(&size_rng, PROBES_ONE_IN) || is_large))
    plan.settings.probes = true;
  plan.options.probes = plan.settings.probes;
  if (are_all_ports(&planner->subjects)) {
    draw_port_settings(&rng, &planner->subjects, &plan.settings);
  } else {
    if (is_large) draw_large_settings(&size_rng, planner, &plan.settings);
    if (!is_large && planner->generate.favours_packed_dtypes)
      draw_steered_settings(&size_rng, &plan.settings);
    draw_settings(&rng, planner, &plan.settings);
  }
  plan.options.compile = plan.settings.compile;
  if (is_large) plan_limit_large_checks(&plan.options, one_in(&size_rng, THOROUGH_ONE_IN));
  ExtraChecks *extras = &plan.options.extras;
  extras->restarts = one_in(&rng, RESTARTS_ONE_IN);
  extras->restarts_if_inconclusive = true;
  extras->rebinding = one_in(&rng, REBINDING_ONE_IN);
  if (one_in(&rng, VARIANT_ONE_IN)) extras->variants = 1u << roll(&rng) % VARIANT_KINDS;
  return plan;
}

CampaignPlan plan_of_graph(const Planner *planner, uint64_t campaign_seed, int64_t number) {
  uint64_t seed = plan_seed(campaign_seed, number);
  int batch = port_batch_size(&planner->subjects);
  if (batch > 1)
    seed = (seed & ~BATCH_SEED_BITS) | (plan_seed(campaign_seed, number / batch) & BATCH_SEED_BITS);
  return plan_draw(planner, seed);
}

// Without its heuristic, even the fastest backend runs plain loops that miss the cache.
static SubjectCost cost_under(const Planner *planner, const CompileOptions *compile) {
  SubjectCost cost = planner->cost;
  if (compile->opt != OPT_DEFAULT || compile->fuel != UNLIMITED_FUEL)
    cost.seconds_an_operation = fmax(cost.seconds_an_operation, UNTUNED_SECONDS_AN_OPERATION);
  return cost;
}

GenerateOptions plan_generate_options(const Planner *planner, const CampaignPlan *plan) {
  GenerateOptions options = planner->generate;
  if (plan->is_large) options.favours_rows = options.favours_packed_dtypes = false;
  Profile judged = check_profile(&planner->subjects.items[0], &plan->options);
  options.profile.freedoms = judged.freedoms;
  for (int op = 0; op < GRAPH_OP_COUNT; op++) options.profile.budgets[op] = judged.budgets[op];
  return options;
}

Graph *plan_generate(const Planner *planner, const CampaignPlan *plan, Reference **reference) {
  GenerateOptions options = plan_generate_options(planner, plan);
  Profile judged = check_profile(&planner->subjects.items[0], &plan->options);
  Graph *graph = plan->is_large
                     ? generate_large_graph(plan->seed, &options,
                                            cost_under(planner, &plan->options.compile), reference)
                     : generate_graph(plan->seed, &options, reference);
  CHECK(graph, "out of memory"); // planner_init has ruled out the other reason
  // Another subject's conventions must not excuse the first.
  if (reference && !profile_has_same_conventions(&options.profile, &judged)) {
    reference_free(*reference);
    *reference = reference_accept(graph, &judged, &(Error){0});
    CHECK(*reference, "out of memory");
  }
  return graph;
}
