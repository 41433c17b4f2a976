"""Parses the LaTeX that users type, in prose and in `show` lines, into a layout tree.

Only what is listed here has a meaning. Anything else, such as \\input, is printed as the text that it is.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress

from derive.render.characters import COMMANDS, kind_of
from derive.render.layout.boxes import Accent, Array, Binomial, Box, Fence, Fraction, Glyph, Root, Row, Scripts
from derive.render.layout.rows import MINUS_SIGN, QUAD, SPACE, THIN, edge, is_kind, words
from derive.render.notation.precedence import ATOM, FRACTION, PRODUCT, SUM, Form, negative_form
from derive.syntax.latex import command_tables
from derive.syntax.latex.latex_tokens import Token, tokenize

# A formula that is longer, or nests deeper, is printed as it was typed.
_LONGEST, _DEEPEST = 4000, 12
_END = Token("end", "", -1)
_CHARACTERS = command_tables.CHARACTERS | {command: character for character, command in COMMANDS.items()}
_CHARACTERS |= {f"\\{character}": character for character in "%$#&_"} | {"\\colon": ":", "\\mid": "∣"}
_ASCII_SIGNS = {"-": "−", "*": "∗", "·": "⋅"}
_GAPS = {"\\quad": QUAD, "\\qquad": Row(QUAD, QUAD), "\\,": THIN, "\\thinspace": THIN, "\\!": Row()}
_PAIRS = {"(": ")", "[": "]", "{": "}", "⟨": "⟩", "⌊": "⌋", "⌈": "⌉", "‖": "‖", "|": "|"}
_DELIMITERS = {*_PAIRS, *_PAIRS.values()}
_ENVIRONMENTS = {name: (*pair,) or ("", "") for name, pair in command_tables.MATRICES.items()}
_ENVIRONMENTS |= dict.fromkeys(command_tables.ALIGNMENTS, ("", "")) | {"cases": ("{", ""), "Vmatrix": ("‖", "‖")}
_FUNCTIONS = command_tables.FUNCTIONS | {"\\Pr", "\\dim", "\\ker", "\\deg", "\\gcd", "\\argmin", "\\argmax", "\\tr"}
_WITH_LIMITS = ("∑", "∏", "max", "min", "lim", "sup", "inf", "argmin", "argmax")
QUOTE = re.compile(r"\{\{\s*(\w+)\s*\}\}")


class _TooDeep(Exception):
    pass


def parse_math(text: str, quotes: Mapping[str, Form]) -> Box:
    """The layout of typed LaTeX; it never fails. `quotes` holds what each {{name}} stands for."""
    with suppress(_TooDeep):
        if len(text) <= _LONGEST:
            return _Parser(text, quotes).row(())
    return words(text)


def parse_shown_form(text: str) -> Form | None:
    """The notation of a `show` line, with how tightly it binds; None if it is blank."""
    box = parse_math(text.strip().strip("$"), {})
    if not isinstance(box, Row):
        return Form(box, FRACTION if isinstance(box, Fraction) else ATOM)
    if not box.items:
        return None
    if any(is_kind(item, "binary", "relation", "comma") for item in box.items):
        return Form(box, SUM)
    is_applied = len(box.items) == 2 and isinstance(box.items[1], Fence)
    return negative_form(box) if edge(box, 0) is MINUS_SIGN else Form(box, ATOM if is_applied else PRODUCT)


class _Parser:
    def __init__(self, text: str, quotes: Mapping[str, Form]) -> None:
        self.text, self.quotes = text, quotes
        self.tokens = [*tokenize(text), _END]
        self.position = self.depth = 0
        self.font = ""

    def peek(self) -> Token:
        while self.tokens[self.position].kind == "space":
            self.position += 1
        return self.tokens[self.position]

    def take(self) -> Token:
        token = self.peek()
        self.position += token is not _END
        return token

    def skip(self, text: str) -> bool:
        return self.peek().text == text and bool(self.take())

    @contextmanager
    def deeper(self) -> Iterator[None]:
        self.depth += 1
        if self.depth > _DEEPEST:
            raise _TooDeep
        yield
        self.depth -= 1

    def row(self, stops: tuple[str, ...]) -> Box:
        items: list[Box] = []
        # Where each bracket that is still open stands among the items.
        opened: list[int] = []
        while (token := self.peek()) is not _END and token.text not in stops:
            if token.text in ("^", "_", "'"):
                self._script(items, bool(opened) and opened[-1] == len(items) - 1)
            elif (item := self.atom(whole_number=True)) is not None:
                self._append(items, opened, item)
        return items[0] if len(items) == 1 else Row(*items)

    def _append(self, items: list[Box], opened: list[int], item: Box) -> None:
        text = item.text if isinstance(item, Glyph) and item.kind in ("symbol", "binary") else ""
        opening = items[opened[-1]] if opened else None
        if isinstance(opening, Glyph) and text == _PAIRS[opening.text]:
            start = opened.pop()
            items[start:] = [Fence(Row(*items[start + 1 :]), opening.text, text)]
            return
        begins = not items or opened[-1:] == [len(items) - 1] or is_kind(items[-1], "binary", "relation", "comma")
        if text in _PAIRS and len(opened) < _DEEPEST - self.depth:
            opened.append(len(items))
        elif begins and is_kind(item, "binary"):
            item = MINUS_SIGN if text == "−" else Glyph(text)
        items.append(item)

    def _script(self, items: list[Box], follows_bracket: bool) -> None:
        sign = self.take().text
        script = Glyph("′") if sign == "'" else self.argument()
        base = items.pop() if items and not follows_bracket else Row()
        sub, sup = (script, None) if sign == "_" else (None, script)
        if isinstance(base, Scripts):
            # A second script of a kind, which LaTeX would refuse, goes beside the first.
            sub, sup = (Row(*_items(a), b) if a and b else a or b for a, b in ((base.sub, sub), (base.sup, sup)))
            base = base.base
        items.append(Scripts(base, sub, sup, isinstance(base, Glyph) and base.text in _WITH_LIMITS))

    def argument(self) -> Box:
        # A group counts its own depth.
        with nullcontext() if self.peek().text == "{" else self.deeper():
            return self.atom(whole_number=False) or Row()

    def atom(self, whole_number: bool) -> Box | None:
        token = self.take()
        if token is _END:
            return None
        if token.text == "{":
            return self._quote(token) or self._row_until("}")
        if token.kind == "digit":
            return self._number(token) if whole_number else Glyph(token.text, "number", self.font)
        if token.kind == "command":
            return self._command(token.text)
        return SPACE if token.text == "~" else self._character(_ASCII_SIGNS.get(token.text, token.text))

    def _row_until(self, end: str) -> Box:
        with self.deeper():
            box = self.row((end,))
        self.take()
        return box

    def _advance_to(self, offset: int) -> None:
        while 0 <= self.tokens[self.position].offset < offset:
            self.position += 1

    def _quote(self, token: Token) -> Box | None:
        quote = QUOTE.match(self.text, token.offset)
        if not quote or quote[1] not in self.quotes:
            return None
        start = self.position - 1
        self._advance_to(quote.end())
        before = next(
            (other for other in reversed(self.tokens[max(start - 8, 0) : start]) if other.kind != "space"), _END
        )
        sign = _CHARACTERS.get(before.text, before.text)
        form = self.quotes[quote[1]]
        if self.peek().text == "^":
            return form.operand(ATOM).box
        is_first = before is _END or sign in "{([^_&" or kind_of(sign) in ("relation", "comma")
        return form.box if is_first else form.operand(PRODUCT).box

    def _number(self, first: Token) -> Box:
        digits = re.compile(r"[0-9]+(\.[0-9]+)?").match(self.text, first.offset)
        assert digits
        self._advance_to(digits.end())
        return Glyph(digits[0], "number", self.font)

    def _character(self, character: str) -> Box:
        kind = kind_of(character)
        if kind == "letter" and self.font == "upright":
            return Glyph(character, "word")
        return Glyph(character, kind, self.font if kind == "letter" and self.font != "italic" else "")

    def _command(self, command: str) -> Box | None:
        if command in _CHARACTERS:
            return self._character(_CHARACTERS[command])
        if command in _FUNCTIONS:
            return Glyph(command[1:], "function")
        if command in command_tables.SPACES or command == "\\\\":
            return _GAPS.get(command, SPACE)
        if command == "\\left":
            return self._fence()
        if command in command_tables.STYLES or command in command_tables.SIZES:
            return None
        if command in command_tables.FRACTIONS:
            return Fraction(self.argument(), self.argument(), command == "\\tfrac")
        if command in ("\\binom", "\\dbinom", "\\tbinom"):
            return Binomial([[self.argument()], [self.argument()]], "(", ")")
        if command in ("\\R", "\\N", "\\Z", "\\E"):
            return Glyph(command[1], "letter", "double")
        if command == "\\coloneqq":
            return Glyph(":=", "relation")
        if command == "\\sqrt":
            index = self._row_until("]") if self.skip("[") else None
            return Root(self.argument(), index)
        if command in command_tables.ACCENTS:
            return Accent(self.argument(), command_tables.ACCENTS[command])
        if command in command_tables.FONTS:
            return self._in_font(command_tables.FONTS[command])
        if command == "\\operatorname":
            self.skip("*")
            return Glyph(self._raw_argument().replace("\\,", "\u2009"), "function")
        if command in command_tables.TEXT:
            return words(self._raw_argument())
        if command == "\\begin":
            return self._environment()
        return words(command + (f"{{{self._raw_argument()}}}" if self.peek().text == "{" else " "))

    def _in_font(self, font: str) -> Box:
        before, self.font = self.font, font
        box = self.argument()
        self.font = before
        letters = [item.text for item in _items(box) if isinstance(item, Glyph) and item.kind == "word"]
        return Glyph("".join(letters), "word") if letters and len(letters) == len(_items(box)) else box

    def _raw_argument(self) -> str:
        if not self.skip("{"):
            return self.take().text
        parts, depth = [], 1
        while (token := self.tokens[self.position]) is not _END:
            self.position += 1
            depth += (token.text == "{") - (token.text == "}")
            if not depth:
                break
            parts.append(token.text[1] if re.fullmatch(r"\\[%$#&_{} ]", token.text) else token.text)
        return "".join(parts)

    def _delimiter(self) -> str:
        text = self.peek().text
        character = _CHARACTERS.get(text, text)
        if character in _DELIMITERS or character == ".":
            self.take()
        return character if character in _DELIMITERS else ""

    def _fence(self) -> Box:
        opening = self._delimiter()
        body = self._row_until("\\right")
        closing = self._delimiter()
        if isinstance(body, Array) and not (body.open or body.close):
            return Array(body.rows, opening, closing, body.align, body.bar)
        return Fence(body, opening, closing)

    def _environment(self) -> Box:
        name = self._raw_argument()
        brackets = _ENVIRONMENTS.get(name) or _ENVIRONMENTS.get(name.rstrip("*"))
        if not brackets:
            return words(f"\\begin{{{name}}}")
        bar = max(self._raw_argument().replace(" ", "").find("|"), 0) if name == "array" else 0
        rows: list[list[Box]] = [[]]
        stop = "&"
        while stop in ("&", "\\\\"):
            if stop != "&" and self.peek().text != "\\end":
                rows.append([])
            with self.deeper():
                cell = self.row(("&", "\\\\", "\\end"))
            if cell.width or stop == "&" or not rows[-1]:
                rows[-1].append(cell)
            stop = self.take().text
        self._raw_argument()
        width = max(map(len, rows))
        if width * len(rows) > 4 * len(self.tokens):
            # Padding ragged rows could make a short text very large.
            rows, width = [[Row(*row)] for row in rows], 1
        padded = [row + [Row()] * (width - len(row)) for row in rows]
        align = "c" if name.rstrip("*") in command_tables.MATRICES else "l"
        return Array(padded, brackets[0], brackets[1], align, bar if bar < width else 0)


def _items(box: Box) -> tuple[Box, ...]:
    return box.items if isinstance(box, Row) else (box,)
