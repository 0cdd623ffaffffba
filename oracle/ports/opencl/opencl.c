// OpenCL 1.2 as a kernel-level port. ASSAY_OPENCL_DEVICE picks a device by a part of its name.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <assay/plugin.h>

enum { MOST_PLATFORMS = 16, MOST_DEVICES = 16, MOST_FORMATS = 256 };

static struct {
  cl_device_id device;
  cl_context context;
  cl_command_queue queue;
} cl;

static const AssayStyle style = {
    .prelude = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"
               "#pragma OPENCL FP_CONTRACT OFF\n"
               "typedef char i8; typedef short i16; typedef int i32; typedef long i64;\n"
               "typedef uchar u8; typedef ushort u16; typedef uint u32; typedef ulong u64;\n"
               "typedef float f32; typedef double f64;\n"
               // In PoCL 3.1 these three are undefined for a NaN that is known when compiling,
               // and tanh gives 1 ULP less than 1 for an infinity.
               "#define MEND(name, value) \\\n"
               "  static f32 name##_f32(f32 x) { return isnan(x) ? x : (value); } \\\n"
               "  static f64 name##_f64(f64 x) { return isnan(x) ? x : (value); }\n"
               "MEND(exp, exp(x)) MEND(exp2, exp2(x)) MEND(tanh, isinf(x) ? sign(x) : tanh(x))\n"
               "#define MENDED(name, x) (sizeof(x) == 4 ? name##_f32(x) : name##_f64(x))\n"
               "#undef exp\n#define exp(x) MENDED(exp, x)\n"
               "#undef exp2\n#define exp2(x) MENDED(exp2, x)\n"
               "#undef tanh\n#define tanh(x) MENDED(tanh, x)\n"
               "#ifdef __IMAGE_SUPPORT__\n"
               "__constant sampler_t sampler =\n"
               "  CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;\n"
               "static f32 channel(float4 p, i32 c) { return c > 1 ? c > 2 ? p.w : p.z : c ? p.y : "
               "p.x; }\n"
               "#endif\n",
    .kernel = "__kernel void",
    .helper = "static",
    .buffer = "__global $0 *$1",
    .overloads_math = true,
    .group_id = "get_group_id(0)",
    .thread_id = "get_local_id(0)",
    .shared = "__local",
    .barrier = "barrier(CLK_LOCAL_MEM_FENCE);",
    .image = "__read_only image2d_t $1",
    .read_image = "channel(read_imagef($0, sampler, (int2)($1, $2)), $3)"};

static const char profile[] =
    "assay-profile 1\n"
    "ops +rsqrt +expm1 +log1p +tan +sinh +cosh +asin +acos +atan +asinh +acosh +atanh +erfc\n"
    "ops +atan2 +copysign +fmod +gelu +silu +softplus +log_softmax +logsumexp +rms_norm\n"
    "ops +layer_norm +attention +quantize +dequantize +resize +slice +dynamic_slice +scatter\n"
    "ops +take_along_axis +cumprod +cummax +conv1d +conv3d +conv_transpose1d +conv_transpose2d\n"
    "ops +conv_transpose3d +maxpool1d +maxpool3d +avgpool1d +avgpool3d\n"
    "dtypes +f8e4m3 +f8e5m2 +f8e8m0 +f4e2m1 +i4 +u4\n"
    "forms +saturate +matmul-dtype +uneven-padding +integer-pow\n"
    // The errors that OpenCL C allows a full profile. Sigmoid is an exp, a sum and a division.
    "budget all 3\nbudget sin 4\nbudget cos 4\nbudget tan 5\nbudget asin 4\nbudget acos 4\n"
    "budget atan 5\nbudget atan2 6\nbudget sinh 4\nbudget cosh 4\nbudget tanh 5\n"
    "budget asinh 4\nbudget acosh 4\nbudget atanh 5\nbudget log1p 2\nbudget pow 16\n"
    "budget erf 16\nbudget erfc 16\nbudget sigmoid 8\n";

static AssayStatus refuse(AssayMessage *why, const char *text) {
  snprintf(why->text, sizeof why->text, "%s", text);
  return ASSAY_UNAVAILABLE;
}

static AssayStatus outcome(cl_int code, const char *call, AssayMessage *why) {
  if (code == CL_SUCCESS) return ASSAY_OK;
  snprintf(why->text, sizeof why->text, "%s gave OpenCL error %d", call, code);
  bool is_memory = code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY ||
                   code == CL_INVALID_BUFFER_SIZE;
  return is_memory ? ASSAY_NO_MEMORY : ASSAY_UNAVAILABLE;
}

#define DEVICE_INFO(what, variable) \
  clGetDeviceInfo(cl.device, what, sizeof(variable), &(variable), NULL)

static bool choose_device(AssayDevice *device) {
  const char *wanted = getenv("ASSAY_OPENCL_DEVICE");
  cl_platform_id platforms[MOST_PLATFORMS];
  cl_uint platform_count = 0;
  clGetPlatformIDs(MOST_PLATFORMS, platforms, &platform_count);
  for (cl_uint p = 0; p < platform_count && p < MOST_PLATFORMS; p++) {
    cl_device_id devices[MOST_DEVICES];
    cl_uint count = 0;
    clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, MOST_DEVICES, devices, &count);
    for (cl_uint d = 0; d < count && d < MOST_DEVICES; d++) {
      cl.device = devices[d];
      DEVICE_INFO(CL_DEVICE_NAME, device->name);
      if (!wanted || strstr(device->name, wanted)) return true;
    }
  }
  return false;
}

static void describe_images(AssayDevice *device) {
  cl_bool has_images = CL_FALSE;
  size_t width = 0, height = 0;
  DEVICE_INFO(CL_DEVICE_IMAGE_SUPPORT, has_images);
  if (!has_images) return;
  DEVICE_INFO(CL_DEVICE_IMAGE2D_MAX_WIDTH, width);
  DEVICE_INFO(CL_DEVICE_IMAGE2D_MAX_HEIGHT, height);
  device->image_side = (int64_t)(width < height ? width : height);
  cl_image_format formats[MOST_FORMATS];
  cl_uint count = 0;
  clGetSupportedImageFormats(cl.context, CL_MEM_READ_ONLY, CL_MEM_OBJECT_IMAGE2D, MOST_FORMATS,
                             formats, &count);
  for (cl_uint i = 0; i < count && i < MOST_FORMATS; i++)
    device->has_half_images |= formats[i].image_channel_order == CL_RGBA &&
                               formats[i].image_channel_data_type == CL_HALF_FLOAT;
}

static AssayStatus describe(AssayDevice *device, AssayMessage *why) {
  // PoCL 3.1 vectorises the loop over 25 work items wrongly when they divide their number by 5.
  setenv("POCL_WORK_GROUP_METHOD", "loops", false);
  setenv("POCL_KERNEL_CACHE", "0", false); // a campaign's kernels would fill the disk
  if (!choose_device(device))
    return refuse(why, "no OpenCL device was found; pocl-opencl-icd provides one");
  cl_device_fp_config singles = 0, doubles = 0;
  DEVICE_INFO(CL_DEVICE_SINGLE_FP_CONFIG, singles);
  DEVICE_INFO(CL_DEVICE_DOUBLE_FP_CONFIG, doubles);
  if (!doubles || !(singles & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT))
    return refuse(why, "the device lacks doubles, or correctly rounded division");
  cl_int code;
  cl.context = clCreateContext(NULL, 1, &cl.device, NULL, NULL, &code);
  if (cl.context) cl.queue = clCreateCommandQueue(cl.context, cl.device, 0, &code);
  if (code != CL_SUCCESS) return outcome(code, "starting the device", why);

  size_t threads = 0;
  cl_ulong shared_bytes = 0;
  DEVICE_INFO(CL_DEVICE_MAX_WORK_GROUP_SIZE, threads);
  DEVICE_INFO(CL_DEVICE_LOCAL_MEM_SIZE, shared_bytes);
  device->group_threads = (int)threads;
  device->shared_bytes = (int64_t)shared_bytes;
  snprintf(device->profile, sizeof device->profile, "%s%s", profile,
           singles & CL_FP_DENORM ? "" : "freedoms +flush-subnormals\n");
  describe_images(device);
  return ASSAY_OK;
}

static AssayStatus allocate(size_t bytes, void **buffer, AssayMessage *why) {
  cl_int code;
  *buffer = clCreateBuffer(cl.context, CL_MEM_READ_WRITE, bytes, NULL, &code);
  return outcome(code, "clCreateBuffer", why);
}

static void release(void *buffer) { clReleaseMemObject(buffer); }

static AssayStatus write_buffer(void *buffer, size_t offset, const void *from, size_t bytes,
                                AssayMessage *why) {
  return outcome(
      clEnqueueWriteBuffer(cl.queue, buffer, CL_TRUE, offset, bytes, from, 0, NULL, NULL),
      "clEnqueueWriteBuffer", why);
}

static AssayStatus read_buffer(void *buffer, size_t offset, void *to, size_t bytes,
                               AssayMessage *why) {
  return outcome(clEnqueueReadBuffer(cl.queue, buffer, CL_TRUE, offset, bytes, to, 0, NULL, NULL),
                 "clEnqueueReadBuffer", why);
}

static AssayStatus explain_build(cl_program program, AssayMessage *why) {
  size_t size = 0;
  clGetProgramBuildInfo(program, cl.device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
  char *log = calloc(size + 1, 1);
  if (log) clGetProgramBuildInfo(program, cl.device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
  snprintf(why->text, sizeof why->text, "%s", log ? log : "");
  free(log);
  clReleaseProgram(program);
  return ASSAY_MALFORMED;
}

static AssayStatus compile(const char *source, const AssayLinearKernel *kernels, int count,
                           void **module, AssayMessage *why) {
  (void)kernels, (void)count;
  cl_int code;
  cl_program program = *module = clCreateProgramWithSource(cl.context, 1, &source, NULL, &code);
  if (!program) return outcome(code, "clCreateProgramWithSource", why);
  code = clBuildProgram(program, 1, &cl.device, "-w -cl-fp32-correctly-rounded-divide-sqrt", NULL,
                        NULL);
  return code == CL_SUCCESS ? ASSAY_OK : explain_build(program, why);
}

static void unload(void *module) { clReleaseProgram(module); }

// Kernels that share a buffer may want it in different shapes, so each launch gets its own image.
static cl_int make_image(cl_mem buffer, AssayImage shape, cl_mem *image) {
  cl_image_format format = {CL_RGBA, shape.is_half ? CL_HALF_FLOAT : CL_FLOAT};
  cl_image_desc description = {.image_type = CL_MEM_OBJECT_IMAGE2D,
                               .image_width = shape.width,
                               .image_height = shape.height};
  cl_int code;
  *image = clCreateImage(cl.context, CL_MEM_READ_ONLY, &format, &description, NULL, &code);
  if (!*image) return code;
  return clEnqueueCopyBufferToImage(cl.queue, buffer, *image, 0, (size_t[]){0, 0, 0},
                                    (size_t[]){shape.width, shape.height, 1}, 0, NULL, NULL);
}

static cl_int run(cl_kernel function, const AssayLaunch *launch, cl_mem *images) {
  const AssayLinearKernel *kernel = launch->kernel;
  cl_int code = CL_SUCCESS;
  for (int slot = 0; !code && slot < kernel->buffer_count; slot++) {
    cl_mem buffer = launch->buffers[slot];
    if (kernel->images[slot].width) code = make_image(buffer, kernel->images[slot], &images[slot]);
    if (!code)
      code = clSetKernelArg(function, slot, sizeof(cl_mem), images[slot] ? &images[slot] : &buffer);
  }
  for (int var = 0; !code && var < kernel->var_count; var++)
    code =
        clSetKernelArg(function, kernel->buffer_count + var, sizeof(cl_long), &launch->vars[var]);
  size_t threads = launch->threads, all = launch->groups * threads;
  if (!code)
    code = clEnqueueNDRangeKernel(cl.queue, function, 1, NULL, &all, &threads, 0, NULL, NULL);
  return code ? code : clFinish(cl.queue);
}

static AssayStatus launch_kernel(const AssayLaunch *launch, AssayMessage *why) {
  cl_int code;
  cl_kernel function = clCreateKernel(launch->module, launch->kernel->name, &code);
  if (!function) return outcome(code, "clCreateKernel", why);
  cl_mem *images = calloc(launch->kernel->buffer_count, sizeof(cl_mem));
  code = images ? run(function, launch, images) : CL_OUT_OF_HOST_MEMORY;
  for (int slot = 0; images && slot < launch->kernel->buffer_count; slot++)
    if (images[slot]) clReleaseMemObject(images[slot]);
  free(images);
  clReleaseKernel(function);
  return outcome(code, "launching a kernel", why);
}

const AssayPlugin assay_plugin = {
    ASSAY_PLUGIN_VERSION, &style,      describe, allocate, release,
    write_buffer,         read_buffer, compile,  unload,   launch_kernel};
