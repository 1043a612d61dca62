"""Readies a batch's tokens for the parser, where a token's meaning depends on others."""

from __future__ import annotations

from airflow_provider_dts.tsql.syntax.tokens import LABEL, Token, TokenKind

TABLE_VARIABLE = "#@"
"""Starts the name of the #temporary table that stands for a table variable."""


def marked(tokens: list[Token]) -> list[Token]:
    """Put a word before each label, as other statements have, and make table variables #temporary tables."""
    tables = {
        token.text.lower()
        for place, token in enumerate(tokens)
        if token.kind is TokenKind.VARIABLE
        and tokens[place + 1 + (tokens[place + 1].word == "AS")].word == "TABLE"
    }
    result = list(tokens)
    for place, token in enumerate(tokens):
        if tables and token.kind is TokenKind.VARIABLE and token.text.lower() in tables:
            result[place] = Token(TokenKind.QUOTED, f"#{token.text}", token.line)
        elif token.text == ":" == token.word and (name := tokens[place - 1]).kind is TokenKind.WORD:
            result[place - 1 : place + 1] = Token(TokenKind.KEYWORD, LABEL, name.line), name
    return result


def with_quoted_text(tokens: list[Token], quotes_names: bool, *, follows_set: bool) -> list[Token]:
    """Make strings of what is in double quotes while QUOTED_IDENTIFIER is off. Its SET acts as it is read."""
    result, is_being_set = list(tokens), False
    for place, token in enumerate(tokens):
        if not quotes_names and token.kind is TokenKind.QUOTED and token.written.endswith('"'):
            result[place] = token._replace(kind=TokenKind.STRING)
        elif token.kind is TokenKind.WORD and follows_set and token.word == "QUOTED_IDENTIFIER":
            is_being_set = tokens[place - 1].word in ("SET", ",")
        elif is_being_set and token.word in ("ON", "OFF"):
            quotes_names, is_being_set = token.word == "ON", False
    return result
