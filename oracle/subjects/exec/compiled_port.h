// Where the ggml port is. It is a C program that its user compiles against their own ggml.
#pragma once

#include "engine/base/arena.h"

#define COMPILED_PORT "ggml"

const char *compiled_port_command(Arena *arena, Error *err); // NULL when it has not been built
const char *compiled_port_install_command(Arena *arena);
