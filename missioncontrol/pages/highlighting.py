"""Syntax colours, as spans whose classes the style sheet knows."""

from functools import cache, lru_cache
from html import escape

from pygments.lexer import Lexer
from pygments.lexers import TextLexer, get_lexer_by_name, get_lexer_for_filename
from pygments.token import Token, _TokenType
from pygments.util import ClassNotFound

# Lexers take about a second for a megabyte, and some far longer on one long line.
MAX_CHARACTERS = 60_000
MAX_LINE = 1000

CLASSES = {
    Token.Comment: "t-comment",
    Token.Keyword: "t-keyword",
    Token.Operator.Word: "t-keyword",
    Token.String: "t-string",
    Token.Number: "t-constant",
    Token.Name.Builtin: "t-constant",
    Token.Name.Attribute: "t-constant",
    Token.Name.Function: "t-name",
    Token.Name.Class: "t-name",
    Token.Name.Decorator: "t-name",
    Token.Name.Tag: "t-name",
    Token.Generic.Heading: "t-name",
    Token.Generic.Inserted: "t-added",
    Token.Generic.Deleted: "t-keyword",
}


@lru_cache(maxsize=512)
def lexer_for_file(name: str) -> Lexer:
    try:
        return get_lexer_for_filename(name, stripnl=False)
    except ClassNotFound:
        return TextLexer(stripnl=False)


def highlight_code(code: str, language: str) -> str:
    try:
        lexer = get_lexer_by_name(language, stripnl=False) if language else TextLexer()
    except ClassNotFound:
        lexer = TextLexer()
    return "\n".join(highlight_lines(code.split("\n"), lexer))


def highlight_lines(lines: list[str], lexer: Lexer) -> list[str]:
    """HTML for each line, with no span crossing from one to the next."""
    text = "\n".join(lines) + "\n"
    if len(text) > MAX_CHARACTERS or any(len(line) > MAX_LINE for line in lines):
        return [escape(line) for line in lines]
    html = []
    for _, token, value in lexer.get_tokens_unprocessed(text):
        pieces = escape(value).split("\n")
        if name := _class_of(token):
            pieces = [f'<span class="{name}">{piece}</span>' if piece else "" for piece in pieces]
        html.append("\n".join(pieces))
    return "".join(html).split("\n")[: len(lines)]


@cache
def _class_of(token: _TokenType | None) -> str:
    return "" if token is None else CLASSES.get(token) or _class_of(token.parent)
