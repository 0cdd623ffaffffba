// Builds a stand-alone program against the ggml that this process has loaded, and runs it.
#pragma once

#include <jansson.h>

json_t *script_try(const char *text, const json_t *request); // gives the reply to that request
