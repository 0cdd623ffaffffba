// The C compiler behind `cpu`: $ASSAY_CLANG, else clang on the PATH. It targets the host's widest
// vectors, or those that $ASSAY_VECTORS names: avx512, avx2 or portable.
#pragma once

#include "engine/codegen/render/render.h"

bool clang_describe(Target *target, Error *err);

// All that decides the code besides the source: the compiler and its flags.
const char *clang_identity(const Target *target, Arena *arena);

// `source_path` and `log_path` are overwritten.
bool clang_build_library(const Source *source, const char *source_path, const char *log_path,
                         const char *library_path, Error *err);
