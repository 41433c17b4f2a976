"""Cuts a sheet into statements, and statements into tokens."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from derive.core import limits
from derive.core.errors import Place, SheetError, TooLarge
from derive.core.names import canonical


class Token(NamedTuple):
    # number, name, string, latex, power (a superscript), prose, sign (all punctuation) or end
    kind: str
    text: str
    place: Place
    start: int
    stop: int
    # What stands between it and the token before: '', ' ' or '\n'.
    gap: str = ""
    # Of an opening bracket: whether a `for` stands directly inside it.
    holds_for: bool = False


# One character for one, so that columns stay true.
_PASTED = str.maketrans(
    dict.fromkeys("−–‐‑﹣", "-")
    | dict.fromkeys("×∗", "*")
    | dict.fromkeys("⋅∙•", "·")
    | dict.fromkeys("’′‘´ᵀ⊤", "'")
    | dict.fromkeys("“”„", '"')
    | dict.fromkeys("\u200b\u200c\u200d\u2060\ufeff", " ")
    | {"∼": "~", "∣": "|", "÷": "/", "≈": "="}
)
_SYNONYMS = {"**": "^", ".**": ".^", "==": "=", ":=": "=", "~=": "!=", "≠": "!=", "≤": "<=", "≥": ">=", "⊙": ".*"}
_SYNONYMS |= {"@": "*", ".'": "'", ".T": "'", "→": "->", "∈": "in", "&&": "and", "||": "or"}
_KEYWORDS = frozenset({"for", "in", "if", "and", "or", "not"})
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_TOKEN = re.compile(
    rf"""(?P<gap>[^\S\n]*(?:\#[^\n]*)?)(?:
    (?P<number>(?:[0-9]+\.(?![.*/^'])[0-9]*|[0-9]+|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
  | (?P<power>⁻?[{_SUPERSCRIPTS}]+)
  | (?:np\.(?=array\b))?(?P<name>[^\W\d](?:[^\W{_SUPERSCRIPTS}]|[\u0300-\u036f])*)
  | (?P<sign>\.\*\*|\.\.\.?|\.[*/^']|\.T\b|\*\*|->|&&|\|\||[<>=!~:]=|[-+*/^'=<>,;:()\[\]|~·≠≤≥⊙@→∈])
  | (?P<newline>\n|\Z)
  | "(?P<string>[^"\n]*)"
  | (?P<latex>\$\$[^$]*\$\$|\$[^$]*\$|\\\[.*?\\\]|\\\(.*?\\\)
      | \\begin\{{(?P<environment>[a-z*]+)\}}.*?\\end\{{(?P=environment)\}})
  | (?P<other>.))""",
    re.VERBOSE | re.DOTALL,
)
# `digits : integer` is a declaration, and `digits: 2` a precision.
_PROSE = re.compile(
    r"[^\S\n]*(title|text|answer|(?:digits|figures)(?=[^\S\n]*:[^\S\n]*[-+.\d]))[^\S\n]*:([^\n]*)\n?", re.IGNORECASE
)
# `answer : real` is a declaration in a sheet that has such a name.
_DECLARES_ANSWER = re.compile(r"\s*answer\s*:[\s(]*(real|positive|nonnegative|integer|vector|matrix)\b", re.IGNORECASE)
_USES_ANSWER = re.compile(r'^(?![^\S\n]*(title|text|answer)[^\S\n]*:)[^#"\n]*\banswer\b', re.IGNORECASE | re.MULTILINE)
_CLOSERS = {"(": ")", "[": "]"}
_STRAY = {
    '"': "this quotation mark is never closed",
    "$": "this $ is never closed",
    "%": "% has no meaning here; a comment starts with #, and a percentage is a division by 100",
    "{": "braces have no meaning here; use ( ) to group and [ ] for lists, or put LaTeX between $ signs",
    "\\": "a backslash has no meaning here; put LaTeX between $ signs, and write A\\b as inv(A)*b or pinv(A)*b",
    "‖": "bars have no meaning here; write norm(x)",
    "!": "write factorial(n) for n!, and != for 'is not equal to'",
    "√": "write sqrt(x) for a root",
    "†": "write pinv(A) for the pseudo-inverse",
    "&": "write 'and' between conditions",
    ".": "a dot has no meaning here; the entry-by-entry signs are .*, ./ and .^, and functions have plain names",
}


def statements(text: str, file: str) -> Iterator[list[Token]]:
    """The tokens of each statement, closed by an `end` token. Lines of the text end in a line feed alone."""
    plain = text if text.isascii() else text.translate(_PASTED)
    position, line, line_start = 0, 1, 0
    tokens: list[Token] = []
    # By their positions among the tokens.
    open_brackets: list[int] = []
    after_break = False
    has_name_answer = "answer" in plain.lower() and _USES_ANSWER.search(plain)
    while position <= len(text):
        prose = None if tokens else _PROSE.match(plain, position)
        if prose and not (has_name_answer and _DECLARES_ANSWER.match(prose[0])):
            place = Place(file, line, prose.start(1) - line_start + 1)
            words = text[prose.start(2) : prose.end(2)].strip()
            yield [Token("prose", prose[1].lower(), place, 0, 0), Token("string", words, place, 0, 0)]
            position = line_start = prose.end()
            line += 1
            continue
        match = _TOKEN.match(plain, position)
        assert match and match.lastgroup
        kind, start, position = match.lastgroup, match.end("gap"), match.end()
        place = Place(file, line, start - line_start + 1)
        if kind == "newline":
            if open_brackets and start == len(text):
                opener = tokens[open_brackets[-1]]
                raise SheetError(f"this {opener.text} is never closed", opener.place)
            if tokens and not open_brackets:
                yield [*tokens, Token("end", "", place, start, start)]
                tokens = []
            position = line_start = start + 1
            line, after_break = line + 1, True
            continue
        gap = "\n" if after_break else " " if match["gap"] else ""
        token = _token(kind, (text if kind in ("string", "latex") else plain)[slice(*match.span(kind))], place)
        tokens.append(Token(*token, start, position, gap))
        after_break = False
        if tokens[-1].kind == "sign":
            _track_brackets(tokens, open_brackets)
        elif kind == "latex" and (breaks := text.count("\n", start, position)):
            line, line_start = line + breaks, text.rindex("\n", start, position) + 1


def _token(kind: str, text: str, place: Place) -> tuple[str, str, Place]:
    match kind:
        case "sign":
            if text == "...":
                raise SheetError("three dots leave entries out; type them all, or a range as 1..n", place)
            return kind, _SYNONYMS.get(text, text), place
        case "name":
            name = canonical(text)
            if not name.isidentifier():
                raise SheetError(f"{text} is not a name; names are letters, digits and _", place)
            return "sign" if name in _KEYWORDS else kind, name, place
        case "power":
            return kind, unicodedata.normalize("NFKC", text).replace("−", "-"), place
        case "latex":
            fence = 0 if text.startswith("\\begin") else 1 if text[0] == "$" and text[1] != "$" else 2
            return kind, text[fence : len(text) - fence], place._replace(column=place.column + fence)
        case "other":
            described = text if text.isprintable() else f"U+{ord(text):04X}"
            raise SheetError(_STRAY.get(text, f"the character {described} has no meaning here"), place)
    return kind, text, place


def _track_brackets(tokens: list[Token], open_brackets: list[int]) -> None:
    token = tokens[-1]
    if token.text == "for" and open_brackets:
        tokens[open_brackets[-1]] = tokens[open_brackets[-1]]._replace(holds_for=True)
    elif token.text in _CLOSERS:
        open_brackets.append(len(tokens) - 1)
        if len(open_brackets) > limits.BRACKET_DEPTH:
            raise TooLarge(f"brackets are nested too deeply; the limit is {limits.BRACKET_DEPTH}", token.place)
    elif token.text in ")]":
        if not open_brackets:
            raise SheetError(f"this {token.text} closes no bracket", token.place)
        opener = tokens[open_brackets.pop()]
        if _CLOSERS[opener.text] != token.text:
            where = f"line {opener.place.line}, column {opener.place.column}"
            raise SheetError(f"this {token.text} meets the open bracket {opener.text} of {where}", token.place)
