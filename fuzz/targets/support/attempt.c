#include "engine/compiler/stages.h"
#include "fuzz/targets/support/target.h"

Failure *attempt_fail(Attempt *attempt, CheckKind check, const char *cause) {
  attempt->outcome.verdict = VERDICT_FAIL;
  failure_start(&attempt->outcome.failure, check, fuzz_target.name, cause);
  return &attempt->outcome.failure;
}

void attempt_error(Attempt *attempt, const Error *err) {
  attempt->outcome.verdict = VERDICT_UNSUPPORTED;
  attempt->outcome.error = *err;
  if (err->kind == ERROR_UNSUPPORTED || err->kind == ERROR_UNAVAILABLE ||
      err->kind == ERROR_NO_MEMORY)
    return;
  CheckKind check = err->kind == ERROR_MALFORMED ? CHECK_SPEC
                    : err->kind == ERROR_INVALID ? CHECK_VALIDITY
                                                 : CHECK_MEMORY;
  failure_explain(attempt_fail(attempt, check, err->message), "%s", err->message);
}

Program *attempt_compile(Attempt *attempt, const CompileOptions *options, int last_stage) {
  if (!attempt->specimen.reference) {
    attempt->outcome.verdict = VERDICT_INVALID;
    return NULL;
  }
  const Backend *backend = subject_backend(attempt->subject);
  Program *program = NULL;
  Error err;
  if (backend)
    program = program_compile_through(attempt->specimen.graph, backend, options, last_stage, &err);
  else
    error_set(&err, ERROR_UNSUPPORTED, "the target %s needs a backend of the engine, not %s",
              fuzz_target.name, attempt->subject->name);
  if (!program) attempt_error(attempt, &err);
  return program;
}
