// The boundary between a public call and the program that makes it, the host.
#pragma once

#include "engine/base/error.h"

typedef bool ApiWork(void *context, Error *err);

// Runs `work` as arena_try does, in the C locale and the default floating-point environment. The
// calling thread then gets its own back, with its exception flags as they were.
bool api_guard(ApiWork *work, void *context, Error *err);

// Inside such work, these two go round a call back into the host. It runs with the host's settings,
// and whatever it changes in them is kept.
void api_leave_library(void);
void api_enter_library(void);

// Abandons the work. The public call fails with `cause`, even if code on the way out ignores
// errors.
_Noreturn void api_abandon(const Error *cause);
