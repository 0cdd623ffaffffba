// Splits graph text into tokens. A line ends a statement unless a bracket is open.
#pragma once

#include "engine/graph/graph.h"

enum { MAX_NAME_BYTES = 200 }; // a name, with ".npy", must be able to name a file

typedef enum {
  TOKEN_END,
  TOKEN_NEWLINE,
  TOKEN_NAME,
  TOKEN_LITERAL,
  TOKEN_STRING, // its text has no quotes
  TOKEN_SYMBOL, // one of ( ) [ ] { } , =
  TOKEN_BAD,    // the lexer's `problem` says why
} TokenKind;

typedef struct {
  TokenKind kind;
  SourcePos pos;
  const char *text;
  int length;
  Literal literal;
} Token;

typedef struct {
  const char *next, *end;
  SourcePos pos;
  int open_brackets;
  Arena *scratch;
  Error problem;
} Lexer;

void lexer_start(Lexer *lexer, const char *text, size_t length, Arena *scratch);
// The comment lines before the first statement, without their `# `; or NULL. Call it first.
const char *lexer_opening_comment(Lexer *lexer, Arena *arena);
// Once it has given TOKEN_BAD, it gives nothing else.
Token lexer_next(Lexer *lexer);

bool token_is_word(const Token *token, const char *word); // in any letter case
