// Bad input and device trouble come back as an Error. A broken invariant aborts through CHECK,
// except in the shared library.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

#define PRINTF_LIKE(format_position) \
  __attribute__((format(printf, (format_position), (format_position) + 1)))
// In a variadic function: prints `format` and the arguments after it into a char array.
#define FORMAT_ARGUMENTS(array, format)                 \
  do {                                                  \
    va_list arguments;                                  \
    va_start(arguments, format);                        \
    vsnprintf(array, sizeof(array), format, arguments); \
    va_end(arguments);                                  \
  } while (0)

// For a list of the form LIST(X), whose rows start with a name and a spelling: the spellings, and
// the rows without their names, as initialisers.
#define SPELLING(name, ...) FIRST_ARGUMENT(__VA_ARGS__, ),
#define SPELLING_BY_BIT(name, spelling, bit) [bit] = (spelling),
#define WHOLE_ROW(name, ...) {__VA_ARGS__},
#define FIRST_ARGUMENT(first, ...) first
// How many rows such a list has.
#define COUNT_ROWS(list) (sizeof(const char[]){list(ONE_ROW)})
#define ONE_ROW(...) 0,
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

typedef enum {
  ERROR_NONE,
  ERROR_INVALID,      // the graph, a file, a binding or an option is wrong, or past a limit
  ERROR_UNSUPPORTED,  // valid, but this backend or the reference cannot do it
  ERROR_UNAVAILABLE,  // a backend or tool is missing or broke
  ERROR_NO_MEMORY,    // an allocation failed
  ERROR_MALFORMED,    // a compiler stage broke the spec, or its source did not compile
  ERROR_STRAY_ACCESS, // a kernel went out of bounds, or read memory that nothing wrote
  ERROR_DEVICE_FAULT, // a device failed at its work, and is lost to this process
  ERROR_INTERNAL,     // an invariant broke in the shared library, which may not abort
} ErrorKind;

// Both count from 1. Line 0 means that the error has no place in a file.
typedef struct {
  int line, column;
} SourcePos;

typedef struct {
  ErrorKind kind;
  SourcePos pos;
  char message[1024];
} Error;

// These return false, so that a failing function can return their result.
bool error_set(Error *err, ErrorKind kind, const char *format, ...) PRINTF_LIKE(3);
bool error_at(Error *err, SourcePos pos, const char *format, ...) PRINTF_LIKE(3); // ERROR_INVALID
bool error_prefix(Error *err, const char *format, ...) PRINTF_LIKE(2); // "prefix: message"

#define INVARIANT_LABEL "broken invariant: "
_Noreturn void invariant_failed(const char *file, int line, const char *format, ...) PRINTF_LIKE(3);

#define CHECK(condition, ...) ((condition) ? (void)0 : UNREACHABLE(__VA_ARGS__))
#define UNREACHABLE(...) invariant_failed(__FILE__, __LINE__, __VA_ARGS__)
