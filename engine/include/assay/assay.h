// The whole C API. docs/c-api.md is its manual.
#pragma once

#include "assay/graph.h"
#include "assay/kernel.h"
#include "assay/program.h"
