// The words and marks of PTX. Dots are part of a word, so an opcode is one token.
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "engine/backends/cuda/ptx/parser.h"

static void skip_blanks(PtxParser *p) {
  for (const char *end = p->rest;; p->rest++) {
    if (p->rest >= end && p->rest[0] == '/' && p->rest[1] == '/') end = strchrnul(p->rest, '\n');
    if (p->rest >= end && p->rest[0] == '/' && p->rest[1] == '*') {
      end = strstr(p->rest + 2, "*/");
      end = end ? end + 2 : strchr(p->rest, '\0');
    }
    if (p->rest >= end && !isspace((unsigned char)*p->rest)) return;
    p->line += *p->rest == '\n';
  }
}

static size_t word_length(const char *text) {
  size_t length = 0;
  for (char c; (c = text[length]); length++) {
    if (c == ':' && text[length + 1] == ':')
      length++;
    else if (!isalnum((unsigned char)c) && c != '_' && c != '$' && c != '%' && c != '.')
      break;
  }
  return length;
}

void ptx_advance(PtxParser *p) {
  if (p->failed) return;
  skip_blanks(p);
  size_t length = word_length(p->rest);
  if (!length) length = *p->rest != '\0';
  if (length >= sizeof p->token) {
    ptx_fail(p, "a shorter name");
    return;
  }
  memcpy(p->token, p->rest, length);
  p->token[length] = '\0';
  p->rest += length;
}

void ptx_fail(PtxParser *p, const char *expected) {
  if (!p->failed)
    error_set(p->err, ERROR_UNSUPPORTED, "line %d of the PTX: expected %s, but found '%s'", p->line,
              expected, p->token);
  p->failed = true;
  p->token[0] = '\0';
}

bool ptx_at(const PtxParser *p, const char *token) {
  return p->token[0] == token[0] && strcmp(p->token, token) == 0;
}

bool ptx_accept(PtxParser *p, const char *token) {
  if (!ptx_at(p, token)) return false;
  ptx_advance(p);
  return true;
}

void ptx_expect(PtxParser *p, const char *token) {
  if (!ptx_accept(p, token)) ptx_fail(p, arena_printf(p->arena, "'%s'", token));
}

const char *ptx_take(PtxParser *p) {
  if (!word_length(p->token)) ptx_fail(p, "a name");
  const char *word = arena_copy(p->arena, p->token, strlen(p->token) + 1, 1);
  ptx_advance(p);
  return word;
}

bool ptx_at_number(const PtxParser *p) {
  return isdigit((unsigned char)p->token[0]) || ptx_at(p, "-");
}

uint64_t ptx_take_number(PtxParser *p) {
  bool is_negative = ptx_accept(p, "-");
  bool is_float = p->token[0] == '0' && p->token[1] && strchr("fFdD", p->token[1]);
  char *end;
  uint64_t value = is_float ? strtoull(p->token + 2, &end, 16) : strtoull(p->token, &end, 0);
  if (end == p->token || end[*end == 'U'] || (is_float && is_negative)) ptx_fail(p, "a number");
  ptx_advance(p);
  return is_negative ? -value : value;
}

void ptx_skip_statement(PtxParser *p) {
  while (p->token[0] && !ptx_at(p, ";")) ptx_advance(p);
  ptx_expect(p, ";");
}

void ptx_mark_unknown(PtxParser *p, const char *what) {
  if (!p->function->unknown) p->function->unknown = what;
}
