// A plugin's buffers, with poison in the new ones and a guard after each.
#include <stdlib.h>
#include <string.h>

#include "oracle/subjects/plugin/plugin.h"

enum { GUARD = 64, GUARD_BYTE = 0xC7, POISON_BYTE = 0xA5, CHUNK = 1 << 16 };

typedef struct {
  const AssayPlugin *calls;
  void *handle;
  size_t bytes;
} Buffer;

static Buffer *own(const DeviceBuffer *buffer) { return (Buffer *)buffer; }
void *plugin_buffer(const DeviceBuffer *buffer) { return own(buffer)->handle; }

static bool put(const Buffer *to, size_t offset, const void *from, size_t bytes, Error *err) {
  AssayMessage why = {""};
  return !bytes || plugin_succeeded(to->calls->write(to->handle, offset, from, bytes, &why), &why,
                                    ERROR_DEVICE_FAULT, err);
}

static bool get(const Buffer *from, size_t offset, void *to, size_t bytes, Error *err) {
  AssayMessage why = {""};
  return !bytes || plugin_succeeded(from->calls->read(from->handle, offset, to, bytes, &why), &why,
                                    ERROR_DEVICE_FAULT, err);
}

static size_t chunk_at(size_t offset, size_t end) {
  return end - offset < CHUNK ? end - offset : CHUNK;
}

static bool fill(const Buffer *buffer, size_t offset, size_t end, int byte, Error *err) {
  unsigned char bytes[CHUNK];
  memset(bytes, byte, chunk_at(offset, end));
  for (; offset < end; offset += CHUNK)
    if (!put(buffer, offset, bytes, chunk_at(offset, end), err)) return false;
  return true;
}

static bool discard(DeviceBuffer *buffer, Error *err) {
  return fill(own(buffer), 0, own(buffer)->bytes, POISON_BYTE, err);
}

static void release(DeviceBuffer *buffer) {
  own(buffer)->calls->release(own(buffer)->handle);
  free(buffer);
}

DeviceBuffer *plugin_allocate(Plugin *plugin, size_t bytes, Error *err) {
  AssayMessage why = {""};
  void *handle = NULL;
  if (!plugin_start(plugin, err) ||
      !plugin_succeeded(plugin->calls->allocate(bytes + GUARD, &handle, &why), &why,
                        ERROR_DEVICE_FAULT, err))
    return NULL;
  Buffer *buffer = malloc(sizeof *buffer);
  CHECK(buffer, "out of memory");
  *buffer = (Buffer){plugin->calls, handle, bytes};
  if (fill(buffer, bytes, bytes + GUARD, GUARD_BYTE, err) && discard((DeviceBuffer *)buffer, err))
    return (DeviceBuffer *)buffer;
  release((DeviceBuffer *)buffer);
  return NULL;
}

static bool upload(DeviceBuffer *to, const void *from, Error *err) {
  return put(own(to), 0, from, own(to)->bytes, err);
}

static bool download(void *to, const DeviceBuffer *from, Error *err) {
  return get(own(from), 0, to, own(from)->bytes, err);
}

static bool copy(DeviceBuffer *to, const DeviceBuffer *from, Error *err) {
  unsigned char bytes[CHUNK];
  for (size_t offset = 0, end = own(from)->bytes; offset < end; offset += CHUNK)
    if (!get(own(from), offset, bytes, chunk_at(offset, end), err) ||
        !put(own(to), offset, bytes, chunk_at(offset, end), err))
      return false;
  return true;
}

static bool check_guards(const DeviceBuffer *buffer, Error *err) {
  unsigned char guard[GUARD] = {0};
  if (!get(own(buffer), own(buffer)->bytes, guard, GUARD, err)) return false;
  return (*guard == GUARD_BYTE && memcmp(guard, guard + 1, GUARD - 1) == 0) ||
         error_set(err, ERROR_STRAY_ACCESS,
                   "an out-of-bounds store past the end of a buffer of %zu bytes",
                   own(buffer)->bytes);
}

const Memory plugin_memory = {NULL, release, discard, upload, download, copy, check_guards};
