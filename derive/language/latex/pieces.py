"""Turns tokens into the pieces that carry meaning: no spacing, sizes or fonts, and one spelling of each sign."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from derive.language import limits
from derive.language.errors import Place, SheetError, TooLarge
from derive.language.latex import symbols
from derive.language.latex.tokens import Token, tokenize
from derive.language.names import canonical


class Piece(NamedTuple):
    """The kinds are letter, word (upright text or an operator's name), digit, bold (a digit), sign, command,
    group (braces) and matrix (`text` is its environment). Groups and matrices have `parts`.

    A sign is its Unicode character. `side` is -1 on a bar that certainly opens and 1 on one that certainly closes.
    """

    kind: str
    text: str
    start: int
    end: int
    parts: tuple[Piece, ...] = ()
    side: int = 0


class Source(NamedTuple):
    text: str
    place: Place

    def locate(self, offset: int) -> Place:
        lines = self.text.count("\n", 0, offset)
        column = offset - self.text.rfind("\n", 0, offset) if lines else self.place.column + offset
        return Place(self.place.file, self.place.line + lines, column)

    def error(self, message: str, offset: int) -> SheetError:
        return SheetError(message, self.locate(offset))


OPENERS = {"(": ")", "[": "]", "{": "}", "⟨": "⟩", "⌊": "⌋", "⌈": "⌉"}
CLOSERS = frozenset(OPENERS.values())
_SAME = dict(zip("−–·•∗⋆∘÷∥′’ᵀ≡≜≔⩽⩾∧∨", [*"--⋅⋅**⊙/‖''⊤===≤≥", "and", "or"]))
_SIDES = {r"\lvert": -1, r"\lVert": -1, r"\rvert": 1, r"\rVert": 1}
_UPRIGHT = frozenset({"upright", "sans", "mono", "italic"})
_IGNORED = symbols.SPACES | symbols.STYLES | {r"\bf", r"\rm", r"\it", r"\cal", r"\hline", r"\(", r"\)", r"\[", r"\]"}
_DROPS_ARGUMENT = frozenset({r"\label", r"\tag", r"\color", r"\textcolor", r"\hspace", r"\phantom", r"\vphantom"})
_ANNOTATES = frozenset({r"\overset", r"\underset", r"\stackrel"})
_WRAPS = frozenset({r"\boxed", r"\underbrace", r"\overbrace", r"\mathop", r"\mathrel", r"\mathbin"})
_SUPERSCRIPTS = re.compile("[⁰¹²³⁴⁵⁶⁷⁸⁹⁻ᵀ]+|[₀-₉ᵢⱼₖₙ]+")
_WORD = re.compile(r"[^\W_][\w-]*")


def pieces(source: Source) -> list[Piece]:
    return _Cleaner(source).until("", 0)


class _Cleaner:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.tokens = [token for token in tokenize(source.text) if token.kind != "space"]
        self.position = 0
        self.depth = 0

    def until(self, closer: str, start: int) -> list[Piece]:
        """The pieces up to `}` or `\\end`, or to the end of the text."""
        found: list[Piece] = []
        while self.position < len(self.tokens):
            token = self._take(start)
            if token.text == closer:
                return _ordered_scripts(found)
            if token.text in ("}", r"\end"):
                raise self.source.error(f"this {token.text} closes nothing", token.offset)
            found += self._read(token, found[-1].text if found else "")
        if closer:
            raise self.source.error(f"this is never closed; a {closer} is missing", start)
        return _ordered_scripts(found)

    def _take(self, asker: int) -> Token:
        if self.position == len(self.tokens):
            raise self.source.error("the formula ends before this is complete", asker)
        self.position += 1
        return self.tokens[self.position - 1]

    def _accept(self, text: str) -> bool:
        found = self.position < len(self.tokens) and self.tokens[self.position].text == text
        self.position += found
        return found

    def _end(self) -> int:
        last = self.tokens[self.position - 1]
        return last.offset + len(last.text)

    def _piece(self, kind: str, text: str, token: Token, parts: Sequence[Piece] = ()) -> Piece:
        return Piece(kind, text, token.offset, self._end(), tuple(parts), _SIDES.get(token.text, 0))

    def _raw_argument(self, token: Token) -> str:
        first = self._take(token.offset)
        depth = int(first.text == "{")
        while depth:
            text = self._take(first.offset).text
            depth += (text == "{") - (text == "}")
        return self.source.text[first.offset + 1 : self._end() - 1] if first.text == "{" else first.text

    def _argument(self, token: Token) -> list[Piece]:
        found = self._read(self._take(token.offset), "")
        return list(found[0].parts) if len(found) == 1 and found[0].kind == "group" else found

    def _read(self, token: Token, previous: str) -> list[Piece]:
        self.depth += 1
        if self.depth > limits.BRACKET_DEPTH:
            message = f"the formula is nested more than {limits.BRACKET_DEPTH} deep"
            raise TooLarge(message, self.source.locate(token.offset))
        found = self._command(token, previous) if token.kind == "command" else self._character(token)
        self.depth -= 1
        return found

    def _character(self, token: Token) -> list[Piece]:
        text = token.text
        if text == "{":
            parts = self.until("}", token.offset)
            # Braces round one piece change nothing.
            if len(parts) == 1 and parts[0].text != ",":
                return [
                    parts[0]._replace(start=token.offset, end=self._end()) if parts[0].kind == "letter" else parts[0]
                ]
            return [self._piece("group", "{}", token, parts)]
        if text in _IGNORED:
            return []
        if script := _SUPERSCRIPTS.match(self.source.text, token.offset):
            return self._unicode_script(token, script.group())
        if text == ":" and self._accept("="):
            text = "="
        if text in "<>" and self._accept("="):
            text = "≤" if text == "<" else "≥"
        if token.kind == "letter":
            return [self._piece("letter", canonical(text), token)]
        return [self._piece("digit" if token.kind == "digit" else "sign", _SAME.get(text, text), token)]

    def _unicode_script(self, token: Token, run: str) -> list[Piece]:
        self.position += len(run) - 1
        parts = []
        for offset, character in enumerate(run, token.offset):
            text = "⊤" if character == "ᵀ" else unicodedata.normalize("NFKC", character).replace("−", "-")
            parts.append(
                Piece("digit" if text.isdigit() else "letter" if text.isalpha() else "sign", text, offset, offset + 1)
            )
        sign = self._piece("sign", "_" if "SUBSCRIPT" in unicodedata.name(run[0]) else "^", token)
        return [sign, parts[0] if len(parts) == 1 else self._piece("group", "{}", token, parts)]

    def _command(self, token: Token, previous: str) -> list[Piece]:
        text = token.text
        if text in _IGNORED:
            return []
        if text in symbols.LETTERS:
            return [self._piece("letter", canonical(symbols.LETTERS[text]), token)]
        if text in symbols.CHARACTERS or text == r"\coloneqq":
            sign = symbols.CHARACTERS.get(text, "=")
            return [self._piece("sign", _SAME.get(sign, sign), token)]
        if text in symbols.SIZES:
            return self._sized(token)
        if text in symbols.FUNCTIONS:
            return [self._piece("word", text[1:], token)]
        if text in symbols.TEXT or text in symbols.FONTS:
            return self._styled(token, previous)
        if text in _DROPS_ARGUMENT:
            self._accept("*")
            self._raw_argument(token)
            return []
        if text in _ANNOTATES:
            note = self._argument(token)
            marked = self._argument(token)
            is_limit = text == r"\underset" and marked and marked[-1].kind == "word"
            return (
                [*marked, self._piece("sign", "_", token), self._piece("group", "{}", token, note)]
                if is_limit
                else marked
            )
        if text in _WRAPS:
            return self._wrapped(token)
        if text == r"\begin":
            return self._environment(token)
        if text == "\\\\":
            self._row_spacing()
        return [self._piece("command", text, token)]

    def _row_spacing(self) -> None:
        if spacing := re.compile(r"\*?\[-?[0-9.]+ ?[a-z]{2}\]").match(self.source.text, self._end()):
            self.position += len(spacing.group().replace(" ", ""))

    def _sized(self, token: Token) -> list[Piece]:
        if self._accept("."):
            return []
        side = -1 if token.text == r"\left" or token.text.endswith("l") else 0
        side += token.text == r"\right" or token.text.endswith("r")
        found = self._read(self._take(token.offset), "")
        angle = {"<": "⟨", ">": "⟩"}
        return [piece._replace(text=angle.get(piece.text, piece.text), side=side or piece.side) for piece in found]

    def _styled(self, token: Token, previous: str) -> list[Piece]:
        font = symbols.FONTS.get(token.text, "text")
        self._accept("*")
        if font == "text" or font in _UPRIGHT:
            mark = self.position
            raw = self._raw_argument(token)
            word = re.sub(r"\\[,;! ]", "", raw.replace(r"\_", "_")).strip()
            if word and (font == "text" and "\\" not in word or _WORD.fullmatch(word)):
                return [self._piece("word", canonical(word), token)]
            self.position = mark
        parts = self._argument(token)
        if len(parts) == 1:
            kind = "bold" if parts[0].kind == "digit" else parts[0].kind
            return [parts[0]._replace(kind=kind, start=token.offset, end=self._end())]
        return [self._piece("group", "{}", token, parts)] if previous in ("^", "_") else parts

    def _wrapped(self, token: Token) -> list[Piece]:
        parts = self._argument(token)
        if token.text.endswith("brace") and (self._accept("_") or self._accept("^")):
            self._raw_argument(token)
        is_whole = len(parts) == 1 or token.text in (r"\boxed", r"\mathop")
        return parts if is_whole else [self._piece("group", "{}", token, parts)]

    def _environment(self, token: Token) -> list[Piece]:
        name = self._raw_argument(token).strip()
        if name.rstrip("*") not in symbols.MATRICES and name not in symbols.ALIGNMENTS:
            mend = "; write it with \\max, \\min or an indicator such as \\mathbf{1}[x > 0]" if name == "cases" else ""
            raise self.source.error(f"the environment {name} can't be read{mend}", token.offset)
        if name == "array":
            self._raw_argument(token)
        if name.endswith("matrix*") and self._accept("["):
            self._take(token.offset)
            self._accept("]")
        parts = self.until(r"\end", token.offset)
        if (closed := self._raw_argument(token).strip()) != name:
            raise self.source.error(f"this {name} is ended as {closed}", token.offset)
        return parts if name in symbols.ALIGNMENTS else [self._piece("matrix", name.rstrip("*"), token, parts)]


def contents(piece: Piece) -> tuple[Piece, ...]:
    """What stands in an argument or a script, with or without braces."""
    return piece.parts if piece.kind == "group" else (piece,)


def stacked(found: Sequence[Piece]) -> Sequence[Piece]:
    """The lines of a \\substack, with their line breaks; any other pieces as they are."""
    return contents(found[1]) if len(found) == 2 and found[0].text == r"\substack" else found


def spelling(found: Sequence[Piece]) -> tuple[object, ...]:
    """Equal for pieces that say the same, wherever they stand."""
    return tuple((piece.text, spelling(piece.parts)) for piece in found)


def split(found: Sequence[Piece], *separators: str) -> list[list[Piece]]:
    """The stretches between the separators that stand outside all brackets."""
    stretches: list[list[Piece]] = [[]]
    depth = 0
    for piece in found:
        depth += (piece.text in OPENERS) - (piece.text in CLOSERS)
        if depth <= 0 and piece.text in separators:
            stretches.append([])
        else:
            stretches[-1].append(piece)
    return stretches


def _ordered_scripts(found: list[Piece]) -> list[Piece]:
    """A subscript goes before the primes and the superscript beside it, as they print alike in either order."""
    ordered: list[Piece] = []
    position = 0
    while position < len(found):
        sign, script = found[position], found[position + 1 : position + 2]
        if sign.text not in ("_", "^") or not script:
            is_filler = (
                sign.kind == "group" and not sign.parts and script and script[0].text in ("^", "'", "+", "-", "=")
            )
            ordered += [] if is_filler else [sign]
            position += 1
            continue
        position += 2
        if sign.text == "^":
            raised = _raised(sign, script[0])
            if position + 1 < len(found) and found[position].text == "_":
                raised[:0] = found[position : position + 2]
                position += 2
            ordered += raised
        else:
            spot = len(ordered)
            while spot and ordered[spot - 1].text == "'":
                spot -= 1
            ordered[spot:spot] = [sign, *script]
    return ordered


def _raised(sign: Piece, script: Piece) -> list[Piece]:
    """`^{*T}` and `^{(i)T}` are two superscripts, and `^\\prime` is a prime."""
    parts = contents(script)
    if parts and all(part.text == "'" for part in parts):
        return list(parts)
    is_marked = len(parts) > 1 and (len(parts) == 2 and parts[0].text == "*" or parts[-2].text in (")", "]"))
    if is_marked and parts[0].text in ("*", "(", "[") and (parts[-1].text in ("T", "⊤") or parts[0].text == "*"):
        return [sign, parts[0] if len(parts) == 2 else script._replace(parts=parts[:-1]), sign, parts[-1]]
    return [sign, script]
