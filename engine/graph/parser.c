// Moving through the tokens, and saying what was wrong with one.
#include "engine/graph/parser.h"

void parser_advance(Parser *p) {
  int quotes = p->token.kind == TOKEN_STRING ? 2 : 0;
  p->previous_end = (SourcePos){p->token.pos.line, p->token.pos.column + p->token.length + quotes};
  p->token = p->following;
  p->following = lexer_next(&p->lexer);
}

static bool is_symbol(const Token *token, char symbol) {
  return token->kind == TOKEN_SYMBOL && *token->text == symbol;
}

bool parser_at(const Parser *p, char symbol) { return is_symbol(&p->token, symbol); }

bool parser_at_label(const Parser *p) {
  return p->token.kind == TOKEN_NAME && is_symbol(&p->following, '=');
}

bool parser_accept(Parser *p, char symbol) {
  if (!parser_at(p, symbol)) return false;
  parser_advance(p);
  return true;
}

bool parser_require(Parser *p, char symbol) {
  return parser_accept(p, symbol) || parser_expected(p, arena_printf(&p->scratch, "'%c'", symbol));
}

bool parser_expected(Parser *p, const char *what) {
  const Token *found = &p->token;
  switch (found->kind) {
  case TOKEN_BAD: *p->err = p->lexer.problem; return false;
  case TOKEN_END: return error_at(p->err, p->previous_end, "expected %s, but the file ends", what);
  case TOKEN_NEWLINE: return error_at(p->err, found->pos, "expected %s, but the line ends", what);
  case TOKEN_STRING: return error_at(p->err, found->pos, "expected %s, not a string", what);
  case TOKEN_NAME:
  case TOKEN_LITERAL:
  case TOKEN_SYMBOL: break;
  }
  return error_at(p->err, found->pos, "expected %s, not '%.*s'", what, TOKEN_TEXT(found));
}

bool parser_end_item(Parser *p, char closing) {
  if (parser_accept(p, ',') || parser_at(p, closing)) return true;
  // An open bracket joins lines, so what is missing belongs at the end of the earlier one.
  if (p->token.kind != TOKEN_BAD && p->token.pos.line > p->previous_end.line)
    return error_at(p->err, p->previous_end, "expected ',' or '%c', but the line ends", closing);
  return parser_expected(p, arena_printf(&p->scratch, "',' or '%c'", closing));
}
