// The smallest useful port: Assay renders plain C, and the host's compiler stands in for a
// vendor's.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <assay/plugin.h>

static const AssayStyle style = {
    .prelude = "#include <math.h>\n"
               "typedef signed char i8; typedef short i16; typedef int i32; typedef long i64;\n"
               "typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32;\n"
               "typedef unsigned long u64; typedef float f32; typedef double f64;\n",
    .kernel = "void",
    .helper = "static"};

// Assay builds all of these from the usual instructions and the functions of math.h.
static const char profile[] =
    "assay-profile 1\n"
    "ops +rsqrt +expm1 +log1p +tan +sinh +cosh +asin +acos +atan +asinh +acosh +atanh +erfc\n"
    "ops +atan2 +copysign +fmod +gelu +silu +softplus +log_softmax +logsumexp +rms_norm\n"
    "ops +layer_norm +attention +quantize +dequantize +resize +slice +dynamic_slice +scatter\n"
    "ops +take_along_axis +cumprod +cummax +conv1d +conv3d +conv_transpose1d +conv_transpose2d\n"
    "ops +conv_transpose3d +maxpool1d +maxpool3d +avgpool1d +avgpool3d\n"
    "dtypes +f8e4m3 +f8e5m2 +f8e8m0 +f4e2m1 +i4 +u4\n"
    "forms +saturate +matmul-dtype +uneven-padding +integer-pow\n"
    "budget erfc 6\n";

static AssayStatus describe(AssayDevice *device, AssayMessage *why) {
  (void)why;
  snprintf(device->name, sizeof device->name, "a minimal port");
  snprintf(device->profile, sizeof device->profile, "%s", profile);
  return ASSAY_OK;
}

static AssayStatus allocate(size_t bytes, void **buffer, AssayMessage *why) {
  *buffer = malloc(bytes);
  if (*buffer) return ASSAY_OK;
  snprintf(why->text, sizeof why->text, "no room for %zu bytes", bytes);
  return ASSAY_NO_MEMORY;
}

static AssayStatus write_buffer(void *buffer, size_t offset, const void *from, size_t bytes,
                                AssayMessage *why) {
  (void)why;
  memcpy((char *)buffer + offset, from, bytes);
  return ASSAY_OK;
}

static AssayStatus read_buffer(void *buffer, size_t offset, void *to, size_t bytes,
                               AssayMessage *why) {
  (void)why;
  memcpy(to, (char *)buffer + offset, bytes);
  return ASSAY_OK;
}

static AssayStatus compile(const char *source, const AssayLinearKernel *kernels, int count,
                           void **module, AssayMessage *why) {
  (void)kernels, (void)count;
  char path[] = "/tmp/port-XXXXXX", command[128];
  close(mkstemp(path));
  snprintf(command, sizeof command, "tcc -shared -o %s -", path);
  FILE *compiler = popen(command, "w");
  if (compiler) fputs(source, compiler);
  *module = compiler && pclose(compiler) == 0 ? dlopen(path, RTLD_NOW) : NULL;
  unlink(path);
  if (*module) return ASSAY_OK;
  snprintf(why->text, sizeof why->text, "`%s` failed", command);
  return ASSAY_MALFORMED;
}

static void unload(void *module) { dlclose(module); }

static AssayStatus launch(const AssayLaunch *launch, AssayMessage *why) {
  (void)why;
  void (*kernel)(void *const *buffers, const int64_t *vars);
  *(void **)&kernel = dlsym(launch->module, launch->kernel->name);
  kernel(launch->buffers, launch->vars);
  return ASSAY_OK;
}

const AssayPlugin assay_plugin = {ASSAY_PLUGIN_VERSION, &style,      describe, allocate, free,
                                  write_buffer,         read_buffer, compile,  unload,   launch};
