#include "engine/graph/npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "engine/graph/float_format.h"
#include "engine/os/file.h"

static const char MAGIC[] = "\x93NUMPY";
static const char KIND_LETTERS[] = {
    [KIND_BOOL] = 'b', [KIND_SIGNED] = 'i', [KIND_UNSIGNED] = 'u', [KIND_FLOAT] = 'f'};
enum { MAGIC_BYTES = 6, VERSION_BYTES = 2, HEADER_ALIGNMENT = 64 };
enum { HOST_ORDER = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>' };

typedef struct {
  TensorType type;
  bool swapped, fortran_order, is_untyped;
} Header;

// The header is a Python dictionary literal.
typedef struct {
  const char *next, *end;
} HeaderReader;

static bool accept(HeaderReader *in, const char *text) {
  while (in->next < in->end && isspace((unsigned char)*in->next)) in->next++;
  size_t length = strlen(text);
  if ((size_t)(in->end - in->next) < length || memcmp(in->next, text, length) != 0) return false;
  in->next += length;
  return true;
}

typedef struct {
  char text[32];
} Word;

static bool read_quoted(HeaderReader *in, Word *out) {
  if (!accept(in, "'") && !accept(in, "\"")) return false;
  char quote = in->next[-1];
  *out = (Word){0};
  for (int length = 0; in->next < in->end && length < COUNT_OF(out->text); length++) {
    char c = *in->next++;
    if (c == quote) return true;
    out->text[length] = c >= ' ' && c <= '~' ? c : '?';
  }
  return false;
}

static bool malformed(Error *err, const char *what) {
  return error_set(err, ERROR_INVALID, "malformed .npy header: %s", what);
}

bool npy_widens(DType dtype) { return dtype == DT_BF16; }

// NumPy saves a dtype of ml_dtypes as raw bytes, except that float8_e5m2 counts as a float.
static Word type_code(DType dtype) {
  const DTypeInfo *info = &dtype_info[dtype];
  bool is_raw = dtype == DT_BF16 || (info->storage_bits && dtype != DT_F8E5M2);
  return (Word){{is_raw ? 'V' : KIND_LETTERS[info->kind], (char)('0' + info->bytes)}};
}

static bool read_descr(HeaderReader *in, Header *header, Error *err) {
  Word descr;
  if (accept(in, "[")) return error_set(err, ERROR_INVALID, "structured dtypes are not supported");
  if (!read_quoted(in, &descr)) return malformed(err, "'descr' is not a dtype");
  const char *code = descr.text;
  header->swapped = (*code == '<' || *code == '>') && *code != HOST_ORDER;
  if (*code && strchr("<>=|", *code)) code++;
  header->is_untyped = strcmp(code, "V1") == 0;
  for (header->type.dtype = 0; (int)header->type.dtype < DTYPE_COUNT; header->type.dtype++)
    if (strcmp(code, type_code(header->type.dtype).text) == 0) return true;
  return error_set(err, ERROR_INVALID,
                   "dtype '%s' is not supported: use bool, an integer or a float of up to 64 bits",
                   descr.text);
}

static bool read_order(HeaderReader *in, Header *header, Error *err) {
  header->fortran_order = accept(in, "True");
  return header->fortran_order || accept(in, "False") ||
         malformed(err, "'fortran_order' is neither True nor False");
}

static bool read_size(HeaderReader *in, int64_t *size) {
  accept(in, "");
  const char *start = in->next;
  for (*size = 0; in->next < in->end && isdigit((unsigned char)*in->next); in->next++)
    if (*size <= MAX_ELEMENTS) *size = *size * 10 + (*in->next - '0');
  bool any = in->next > start;
  accept(in, "L"); // as Python 2 wrote it
  return any;
}

bool tensor_type_is_storable(const TensorType *type, Error *err) {
  double span = 1;
  for (int axis = 0; axis < type->rank; axis++) span *= fmax((double)type->shape[axis], 1);
  return (span <= (double)MAX_ELEMENTS && tensor_type_elements(type) <= MAX_STORED_ELEMENTS) ||
         error_set(err, ERROR_INVALID, "the shape is past the limit of %" PRId64 " elements",
                   MAX_STORED_ELEMENTS);
}

static bool read_shape(HeaderReader *in, Header *header, Error *err) {
  TensorType *type = &header->type;
  if (!accept(in, "(")) return malformed(err, "'shape' is not a tuple");
  for (bool more = true; !accept(in, ")"); more = accept(in, ",")) {
    int64_t size;
    if (!more || !read_size(in, &size)) return malformed(err, "'shape' is not a tuple of sizes");
    if (type->rank == MAX_RANK)
      return error_set(err, ERROR_INVALID, "the rank is past the limit of %d", MAX_RANK);
    type->shape[type->rank++] = size;
  }
  return tensor_type_is_storable(type, err);
}

static bool read_header(HeaderReader *in, Header *header, Error *err) {
  static const struct {
    const char *key;
    bool (*read)(HeaderReader *, Header *, Error *);
  } fields[] = {{"descr", read_descr}, {"fortran_order", read_order}, {"shape", read_shape}};
  bool seen[COUNT_OF(fields)] = {0};
  if (!accept(in, "{")) return malformed(err, "it is not a dictionary");
  for (bool more = true; !accept(in, "}"); more = accept(in, ",")) {
    Word key;
    if (!more || !read_quoted(in, &key) || !accept(in, ":"))
      return malformed(err, "expected a key and a colon");
    int i = 0;
    while (i < COUNT_OF(fields) && strcmp(fields[i].key, key.text) != 0) i++;
    if (i == COUNT_OF(fields) || seen[i])
      return error_set(err, ERROR_INVALID, "malformed .npy header: unexpected key '%s'", key.text);
    seen[i] = true;
    if (!fields[i].read(in, header, err)) return false;
  }
  for (int i = 0; i < COUNT_OF(fields); i++)
    if (!seen[i])
      return error_set(err, ERROR_INVALID, "malformed .npy header: no '%s'", fields[i].key);
  return true;
}

// Leaves `file` at the data, and `header` around the dictionary.
static bool find_header(HeaderReader *file, HeaderReader *header, Error *err) {
  const unsigned char *bytes = (const unsigned char *)file->next;
  size_t length = file->end - file->next, start = MAGIC_BYTES + VERSION_BYTES;
  if (length >= 2 && memcmp(bytes, "PK", 2) == 0)
    return error_set(err, ERROR_INVALID,
                     "this is a zip archive: name an array in it as FILE.npz:KEY");
  if (length < start || memcmp(bytes, MAGIC, MAGIC_BYTES) != 0)
    return error_set(err, ERROR_INVALID, "not an .npy file: it does not start with \\x93NUMPY");
  int major = bytes[MAGIC_BYTES], minor = bytes[MAGIC_BYTES + 1];
  if (major < 1 || major > 3 || minor != 0)
    return error_set(err, ERROR_INVALID, ".npy version %d.%d is not supported", major, minor);
  size_t field = major == 1 ? 2 : 4, header_bytes = 0;
  for (size_t i = 0; i < field && start + i < length; i++)
    header_bytes |= (size_t)bytes[start + i] << 8 * i;
  start += field;
  if (length < start + header_bytes)
    return error_set(err, ERROR_INVALID, "the file is truncated inside its header");
  *header = (HeaderReader){file->next + start, file->next + start + header_bytes};
  file->next = header->end;
  return true;
}

// In Fortran order the first axis varies fastest.
static void transpose_from_fortran(const char *from, Tensor *to) {
  const TensorType *type = &to->type;
  int width = dtype_info[type->dtype].bytes;
  int64_t stride[MAX_RANK] = {0}, index[MAX_RANK] = {0}, elements = 1, source = 0;
  for (int axis = 0; axis < type->rank; elements *= type->shape[axis++]) stride[axis] = elements;
  for (int64_t i = 0; i < elements; i++) {
    memcpy((char *)to->data + i * width, from + source * width, width);
    for (int axis = type->rank - 1; axis >= 0; axis--) {
      source += stride[axis];
      if (++index[axis] < type->shape[axis]) break;
      source -= stride[axis] * type->shape[axis];
      index[axis] = 0;
    }
  }
}

static void normalise_elements(Tensor *tensor, bool swapped) {
  bool is_bool = tensor->type.dtype == DT_BOOL;
  if (!swapped && !is_bool) return;
  int spare_bits = 64 - 8 * dtype_info[tensor->type.dtype].bytes;
  for (int64_t i = 0, count = tensor_type_elements(&tensor->type); i < count; i++) {
    uint64_t bits = tensor_bits(tensor, i);
    tensor_set_bits(tensor, i, is_bool ? bits != 0 : __builtin_bswap64(bits) >> spare_bits);
  }
}

typedef struct {
  HeaderReader file;
  Arena *arena;
  Tensor *out;
} Loading;

static bool load(void *context, Error *err) {
  Loading *loading = context;
  HeaderReader *file = &loading->file, text = {0};
  Header header = {0};
  if (!find_header(file, &text, err) || !read_header(&text, &header, err)) return false;
  size_t needed = tensor_type_bytes(&header.type), present = file->end - file->next;
  if (present != needed)
    return error_set(err, ERROR_INVALID, "the file is %s: %s needs %zu bytes of data, not %zu",
                     present < needed ? "truncated" : "too long",
                     tensor_type_text(&header.type).text, needed, present);
  *loading->out = tensor_new(loading->arena, &header.type);
  if (header.fortran_order)
    transpose_from_fortran(file->next, loading->out);
  else
    memcpy(loading->out->data, file->next, needed);
  normalise_elements(loading->out, header.swapped);
  loading->out->is_untyped = header.is_untyped;
  return true;
}

bool npy_parse(const void *bytes, size_t length, Arena *arena, Tensor *out, Error *err) {
  Loading loading = {{bytes, (const char *)bytes + length}, arena, out};
  return arena_try(load, &loading, err);
}

bool npy_read(const char *path, Arena *arena, Tensor *out, Error *err) {
  SCOPED(FileContents) file = {0};
  if (!file_read_whole(path, MAX_NPY_BYTES, &file, err)) return false;
  return npy_parse(file.bytes, file.length, arena, out, err) || error_prefix(err, "%s", path);
}

size_t tensor_archive_length(const char *path) {
  for (const char *dot = path; (dot = strchr(dot, '.')); dot++) {
    size_t length = strcspn(dot, ":");
    if ((length == strlen(".npz") && !strncasecmp(dot, ".npz", length)) ||
        (length == strlen(".safetensors") && !strncasecmp(dot, ".safetensors", length)))
      return dot + length - path;
  }
  return 0;
}

static void add_header(Text *out, const TensorType *type) {
  const DTypeInfo *info = &dtype_info[npy_widens(type->dtype) ? DT_F32 : type->dtype];
  char text[320];
  int length = sprintf(text, "{'descr': '%c%c%d', 'fortran_order': False, 'shape': (",
                       info->bytes == 1 ? '|' : HOST_ORDER,
                       info->storage_bits ? 'V' : KIND_LETTERS[info->kind], info->bytes);
  for (int axis = 0; axis < type->rank; axis++)
    length += sprintf(text + length, "%s%" PRId64, axis ? ", " : "", type->shape[axis]);
  length += sprintf(text + length, "%s), }", type->rank == 1 ? "," : "");
  int prefix = MAGIC_BYTES + VERSION_BYTES + 2;
  int padded = (prefix + length) / HEADER_ALIGNMENT * HEADER_ALIGNMENT + HEADER_ALIGNMENT - prefix;
  text_printf(out, "%s%c%c%c%c%-*s\n", MAGIC, 1, 0, padded & 0xff, padded >> 8, padded - 1, text);
}

Text npy_encode(const Tensor *tensor, Arena *arena) {
  Text out = {.arena = arena};
  add_header(&out, &tensor->type);
  if (!npy_widens(tensor->type.dtype)) {
    text_append(&out, tensor->data, tensor_type_bytes(&tensor->type));
    return out;
  }
  for (int64_t i = 0, count = tensor_type_elements(&tensor->type); i < count; i++) {
    float widened = (float)float_decode(tensor->type.dtype, tensor_bits(tensor, i));
    text_append(&out, (const char *)&widened, sizeof widened);
  }
  return out;
}

// The pattern of `dtype` that has the same value as an element of a wider dtype of its kind.
static bool narrow_element(const Tensor *tensor, int64_t index, DType dtype, uint64_t *bits,
                           double *value) {
  *bits = tensor_bits(tensor, index);
  if (dtype_info[dtype].kind != KIND_FLOAT) {
    int values = 1 << dtype_info[dtype].storage_bits,
        least = dtype_info[dtype].kind == KIND_SIGNED ? -values / 2 : 0;
    *value = least ? (int8_t)*bits : (double)*bits;
    *bits &= values - 1;
    return *value >= least && *value < least + values;
  }
  *value = float_decode(DT_F32, *bits);
  if (isnan(*value) ? float_layouts[dtype].top == TOP_FINITE : float_round(dtype, *value) != *value)
    return false;
  *bits = float_encode(dtype, *value);
  return true;
}

static bool narrow(Tensor *tensor, DType dtype, Arena *arena, Error *err) {
  TensorType type = tensor->type;
  type.dtype = dtype;
  Tensor narrowed = tensor_new(arena, &type);
  for (int64_t i = 0, count = tensor_type_elements(&type); i < count; i++) {
    uint64_t bits = tensor_bits(tensor, i) & ((1 << dtype_info[dtype].storage_bits) - 1);
    double value;
    if (!tensor->is_untyped && !narrow_element(tensor, i, dtype, &bits, &value))
      return error_set(err, ERROR_INVALID, "element %" PRId64 " is %.9g, which is not a %s value",
                       i, value, dtype_info[dtype].name);
    tensor_set_bits(&narrowed, i, bits);
  }
  *tensor = narrowed;
  return true;
}

// The dtype of NumPy's own in which the values of one that it lacks may be saved.
static DType stand_in_for(DType dtype) {
  if (!npy_widens(dtype) && !dtype_is_storage(dtype)) return dtype;
  DTypeKind kind = dtype_info[dtype].kind;
  return kind == KIND_FLOAT ? DT_F32 : kind == KIND_SIGNED ? DT_I8 : DT_U8;
}

bool npy_may_hold(const Tensor *tensor, DType dtype) {
  if (tensor->is_untyped) return dtype_is_storage(dtype);
  return tensor->type.dtype == dtype || tensor->type.dtype == stand_in_for(dtype);
}

bool npy_take_as(Tensor *tensor, DType dtype, Arena *arena, Error *err) {
  if (tensor->type.dtype == dtype && !tensor->is_untyped) return true;
  if (npy_may_hold(tensor, dtype)) return narrow(tensor, dtype, arena, err);
  const char *stand_in = dtype_info[stand_in_for(dtype)].numpy_name;
  return error_set(err, ERROR_INVALID, "the dtype is %s%s%s, but the data is %s",
                   dtype_info[dtype].name,
                   stand_in_for(dtype) == dtype ? "" : ", which may be stored as ",
                   stand_in_for(dtype) == dtype ? "" : stand_in,
                   tensor->is_untyped ? "a float8, float4 or int4 of ml_dtypes"
                                      : tensor_type_text(&tensor->type).text);
}
