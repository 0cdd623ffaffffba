#include "tests/cuda/mma_kernel.h"

#include "engine/backends/cuda/device/nvrtc.h"
#include "engine/backends/cuda/emulator/emu.h"
#include "engine/backends/cuda/ptx/emulator.h"

const char *const emulator_names[EMULATOR_COUNT] = {"cuda-emu", "cuda-ptx"};

// Where element i of a lane's fragment lies, shape by shape as in the PTX ISA. The emulators have
// one formula for all shapes, so each side checks the other.
typedef struct {
  const char *a_row, *a_column, *b_row;
} Layout;

static const Layout layouts[] = {
    [8] = {"group + (i == 0 || i == 2 ? 0 : 8)", "member + (i < 2 ? 0 : 4)",
           "member + (i == 0 ? 0 : 4)"},
    [16] = {"group + (i < 2 || (4 <= i && i < 6) ? 0 : 8)",
            "member * 2 + (i & 1) + (i < 4 ? 0 : 8)", "member * 2 + (i & 1) + (i < 2 ? 0 : 8)"},
    [32] = {"group + (i < 4 || (8 <= i && i < 12) ? 0 : 8)",
            "member * 4 + (i & 3) + (i < 8 ? 0 : 16)", "member * 4 + (i & 3) + (i < 4 ? 0 : 16)"},
};

// The shim of `cuda-emu` has macros of the same names.
static const char device_prelude[] =
    "#define KERNEL(threads) extern \"C\" __global__ void\n"
    "#define LOAD_GLOBAL(T, buffer, i) (*(const T *)((buffer) + (i)))\n"
    "#define STORE_GLOBAL(T, buffer, i, value) (*(T *)((buffer) + (i)) = (value))\n"
    "#define MIXED_MMA(A, B, a, b, c) \\\n"
    "  asm volatile(\"mma.sync.aligned.\" SHAPE \".row.col.f32.\" #A \".\" #B \".f32 \" \\\n"
    "    \"{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};\" \\\n"
    "    : \"+f\"(c.at[0]), \"+f\"(c.at[1]), \"+f\"(c.at[2]), \"+f\"(c.at[3]) \\\n"
    "    : \"r\"(a.at[0]), \"r\"(a.at[1]), \"r\"(a.at[2]), \"r\"(a.at[3]), \\\n"
    "      \"r\"(b.at[0]), \"r\"(b.at[1]))\n";

static const char body[] =
    "#define PUT(x, index) \\\n"
    "  x.at[i * BITS / 32] |= LOAD_GLOBAL(unsigned, in, index) << (i * BITS % 32)\n"
    "#define C_INDEX ((group + (i < 2 ? 0 : 8)) * 8 + member * 2 + (i & 1))\n"
    "KERNEL(32) k(unsigned *in, float *out) {\n"
    "  int group = threadIdx.x >> 2, member = threadIdx.x % 4;\n"
    "  int a_start = blockIdx.x * (24 * 32 + 128), b_start = a_start + 16 * 32;\n"
    "  int c_start = b_start + 8 * 32, d_start = blockIdx.x * 128;\n"
    "  struct { unsigned at[4]; } a, b;\n"
    "  struct { float at[4]; } c;\n"
    "  for (int i = 0; i < 4; i++) a.at[i] = b.at[i] = 0;\n"
    "  for (int i = 0; i < 128 / BITS; i++) PUT(a, a_start + (A_ROW) * 32 + (A_COLUMN));\n"
    "  for (int i = 0; i < 64 / BITS; i++) PUT(b, b_start + group * 32 + (B_ROW));\n"
    "  for (int i = 0; i < 4; i++) c.at[i] = LOAD_GLOBAL(float, in, c_start + C_INDEX);\n"
    "  MULTIPLY;\n"
    "  for (int i = 0; i < 4; i++) STORE_GLOBAL(float, out, d_start + C_INDEX, c.at[i]);\n"
    "}\n";

static const char *kernel_text(MmaFormat a, MmaFormat b, Arena *arena) {
  const MmaFormatInfo *info = &mma_formats[a];
  const Layout *layout = &layouts[info->products];
  return arena_printf(arena,
                      "#define SHAPE \"m16n8k%d\"\n#define BITS %d\n"
                      "#define A_ROW %s\n#define A_COLUMN %s\n#define B_ROW %s\n"
                      "#define MULTIPLY MIXED_MMA(%s, %s, a, b, c)\n%s",
                      info->products, info->bits, layout->a_row, layout->a_column, layout->b_row,
                      info->name, mma_formats[b].name, body);
}

static bool run_as_c(const char *text, LaunchShape shape, const HostBuffer buffers[2], Arena *arena,
                     Error *err) {
  text = arena_printf(arena, "%svoid enter0(long long *vars) { k((void *)0, (void *)1); }\n", text);
  void *handle;
  if (!emu_load(text, &(Source){0}, 1, arena, &handle, err)) return false;
  bool ok = emu_launch(&(EmuLaunch){handle, shape, NULL, buffers, 2, 0}, arena, err);
  tcc_unload(handle);
  return ok;
}

static bool run_as_ptx(const char *text, LaunchShape shape, HostBuffer buffers[2], Arena *arena,
                       Error *err) {
  Image ptx;
  if (!nvrtc_load((ImageKind){0}, err) ||
      !nvrtc_compile(arena_printf(arena, "%s%s", device_prelude, text),
                     (ImageKind){.architecture = 90}, arena, &ptx, err))
    return false;
  const PtxModule *module = ptx_parse(ptx.bytes, arena, err);
  void *arguments[] = {&buffers[0].data, &buffers[1].data};
  return module && ptx_launch(&(PtxLaunch){module, ptx_find_kernel(module, "k"), shape, arguments,
                                           buffers, 2},
                              arena, err);
}

const MmaOutput *mma_kernel_run(Emulator emulator, MmaFormat a, MmaFormat b, MmaInput *inputs,
                                int count, Arena *arena, Error *err) {
  MmaOutput *outputs = ARENA_NEW(arena, MmaOutput, count);
  HostBuffer buffers[] = {{(unsigned char *)inputs, count * sizeof *inputs, NULL},
                          {(unsigned char *)outputs, count * sizeof *outputs, NULL}};
  const char *text = kernel_text(a, b, arena);
  LaunchShape shape = {count, 1, WARP_LANES};
  bool ok = emulator == ON_CUDA_EMU ? run_as_c(text, shape, buffers, arena, err)
                                    : run_as_ptx(text, shape, buffers, arena, err);
  return ok ? outputs : NULL;
}
