// The graph of a request, as plain data.
#pragma once

#include <jansson.h>
#include <obstack.h>

#include "oracle/ports/ggml/session.h"

#define obstack_chunk_alloc malloc
#define obstack_chunk_free free
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

enum { MAX_RANK = 8 };

typedef enum { BOOL, I8, U8, U4, I32, F16, BF16, F32, OTHER_DTYPE } DType;

extern const char *const dtype_names[OTHER_DTYPE];
extern const enum ggml_type ggml_types[OTHER_DTYPE]; // which hold them

// The result of a statement. A literal operand is a `const` of rank 0.
typedef struct Value Value;
struct Value {
  const char *op;
  DType dtype;
  int rank;
  int64_t shape[MAX_RANK], elements;
  const json_t *arguments, *layout;
  Value **operands;
  int operand_count;
  const void *contents; // of an input
  double literal;       // of a const
  Tensor *tensor;       // once it is built
};

typedef struct {
  Value **outputs;
  int output_count;
} Graph;

// False when a value has a dtype that the profile does not name.
bool graph_read(const json_t *request, const char *payload, struct obstack *memory, Graph *out);

void *allocate(struct obstack *memory, int64_t count, size_t size); // zeroed

bool value_is(const Value *v, const char *op);
bool value_is_float(const Value *v);
int64_t value_span(const Value *v, int from, int until); // the elements in those axes
int64_t value_stored_elements(const Value *input);       // with the gaps of its layout

// Whether its elements are known before anything runs, as those of a model's file are.
bool value_is_known(const Value *v);
double value_element(const Value *known, int64_t index);

const json_t *argument(const Value *v, const char *name);
int64_t integer_argument(const Value *v, const char *name);
float float_argument(const Value *v, const char *name);
int64_t integer_at(const json_t *list, int index);
