// Runs one graph on one of ggml's devices. Each stand-alone program starts with a copy of this
// file, so it runs the graph just as the port did.
#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <ggml.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct ggml_tensor Tensor;

enum { MOST_TENSORS = 4096 };

typedef struct {
  ggml_backend_t device, cpu; // the same when the device is the CPU
  struct ggml_context *ctx;
  struct ggml_cgraph *graph;
  ggml_backend_sched_t scheduler;
  ggml_backend_buffer_t buffers[MOST_TENSORS];
  int buffer_count;
} Session;

// False when there is no device of that name.
static inline bool session_open(Session *s, const char *device) {
  ggml_backend_load_all();
  s->device = s->cpu = ggml_backend_init_by_name(device, NULL);
  if (!s->device) return false;
  if (ggml_backend_dev_type(ggml_backend_get_device(s->device)) != GGML_BACKEND_DEVICE_TYPE_CPU)
    s->cpu = ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, NULL);
  return s->cpu != NULL;
}

static inline void *session_extension(ggml_backend_t backend, const char *name) {
  return ggml_backend_reg_get_proc_address(
      ggml_backend_dev_backend_reg(ggml_backend_get_device(backend)), name);
}

static inline void session_begin(Session *s, int threads) {
  ggml_backend_t backends[] = {s->device, s->cpu};
  for (int i = 0; i < 2; i++) {
    ggml_backend_set_n_threads_t set_threads =
        (ggml_backend_set_n_threads_t)session_extension(backends[i], "ggml_backend_set_n_threads");
    if (set_threads) set_threads(backends[i], threads);
  }
  size_t size =
      MOST_TENSORS * ggml_tensor_overhead() + ggml_graph_overhead_custom(MOST_TENSORS, false);
  s->ctx = ggml_init((struct ggml_init_params){.mem_size = size, .no_alloc = true});
  s->graph = ggml_new_graph_custom(s->ctx, MOST_TENSORS, false);
  s->scheduler = ggml_backend_sched_new(backends, NULL, s->device == s->cpu ? 1 : 2, MOST_TENSORS,
                                        false, true);
}

static inline void session_store(Session *s, Tensor *t, ggml_backend_buffer_type_t type,
                                 const void *bytes) {
  ggml_backend_buffer_t buffer =
      ggml_backend_buft_alloc_buffer(type, ggml_backend_buft_get_alloc_size(type, t));
  GGML_ASSERT(buffer != NULL);
  s->buffers[s->buffer_count++] = buffer;
  GGML_ASSERT(ggml_backend_tensor_alloc(buffer, t, ggml_backend_buffer_get_base(buffer)) ==
              GGML_STATUS_SUCCESS);
  ggml_backend_tensor_set(t, bytes, 0, ggml_nbytes(t));
}

static inline void session_upload(Session *s, Tensor *t, const void *bytes) {
  session_store(s, t, ggml_backend_get_default_buffer_type(s->device), bytes);
}

// Stores the weights of a product in the first of the device's extra buffer types that takes them.
// Such a buffer rearranges the blocks for kernels of its own.
static inline void session_repack(Session *s, Tensor *product, const void *bytes) {
  ggml_backend_dev_get_extra_bufts_t extra_types =
      (ggml_backend_dev_get_extra_bufts_t)session_extension(s->device,
                                                            "ggml_backend_dev_get_extra_bufts");
  ggml_backend_buffer_type_t *type =
      extra_types ? extra_types(ggml_backend_get_device(s->device)) : NULL;
  Tensor *weights = product->src[0];
  for (; type && *type; type++) {
    weights->buffer = ggml_backend_buft_alloc_buffer(*type, 0);
    bool takes_them = ggml_backend_supports_op(s->device, product);
    ggml_backend_buffer_free(weights->buffer);
    weights->buffer = NULL;
    if (takes_them) break;
  }
  session_store(s, weights, type && *type ? *type : ggml_backend_get_default_buffer_type(s->device),
                bytes);
}

static inline void session_output(Session *s, Tensor *t) {
  ggml_set_output(t);
  if (t->view_src) ggml_set_output(t->view_src);
  ggml_build_forward_expand(s->graph, t);
}

// No backend fuses away a node that is an output.
static inline void session_prevent_fusion(Session *s) {
  for (int i = 0; i < ggml_graph_n_nodes(s->graph); i++)
    ggml_set_output(ggml_graph_node(s->graph, i));
}

// Puts the nodes on the device, or returns one that it refuses. An accelerator such as BLAS is
// meant to leave most ops to the CPU, so it has to take only one.
static inline Tensor *session_place(Session *s) {
  bool is_accelerator =
      ggml_backend_dev_type(ggml_backend_get_device(s->device)) == GGML_BACKEND_DEVICE_TYPE_ACCEL;
  bool took_one = false;
  Tensor *refused = NULL;
  for (int i = 0; i < ggml_graph_n_nodes(s->graph); i++) {
    Tensor *node = ggml_graph_node(s->graph, i);
    if (node->view_src) continue;
    bool takes_it = ggml_backend_supports_op(s->device, node);
    if (takes_it) ggml_backend_sched_set_tensor_backend(s->scheduler, node, s->device);
    if (!takes_it && !refused) refused = node;
    took_one |= takes_it;
  }
  return is_accelerator && took_one ? NULL : refused;
}

static inline enum ggml_status session_compute(Session *s) {
  return ggml_graph_n_nodes(s->graph) ? ggml_backend_sched_graph_compute(s->scheduler, s->graph)
                                      : GGML_STATUS_SUCCESS;
}

static inline void session_end(Session *s) {
  ggml_backend_sched_free(s->scheduler);
  while (s->buffer_count) ggml_backend_buffer_free(s->buffers[--s->buffer_count]);
  ggml_free(s->ctx);
}

// Element `index` of an array of floats, or of integers of 8 or 32 bits.
static inline double number_at(enum ggml_type type, const void *array, int64_t index) {
  if (type == GGML_TYPE_F32) return ((const float *)array)[index];
  if (type == GGML_TYPE_F16) return ggml_fp16_to_fp32(((const ggml_fp16_t *)array)[index]);
  if (type == GGML_TYPE_BF16) return ggml_bf16_to_fp32(((const ggml_bf16_t *)array)[index]);
  return type == GGML_TYPE_I32 ? ((const int32_t *)array)[index] : ((const int8_t *)array)[index];
}
