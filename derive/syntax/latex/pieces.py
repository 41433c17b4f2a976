"""Turns tokens into the pieces that carry meaning: no spacing or sizes, and one form of each sign."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import accumulate, takewhile
from typing import NamedTuple

from derive.core import limits
from derive.core.errors import Place, SheetError, TooLarge
from derive.core.names import canonical
from derive.syntax.latex import command_tables, remarks
from derive.syntax.latex.latex_tokens import Token, tokenize


class Piece(NamedTuple):
    """The kinds are letter, word (upright text or an operator's name), digit, bold (a digit), sign, command,
    group (braces), matrix (`text` is its environment) and scope (from \\left. to its bar). The last three have `parts`.

    A sign is its Unicode character. `side` is -1 on a bar that certainly opens and 1 on one that certainly closes.
    `style` holds the fonts of a letter or a word, and the command of a variant such as \\varphi.
    """

    kind: str
    text: str
    start: int
    end: int
    parts: tuple[Piece, ...] = ()
    side: int = 0
    style: frozenset[str] = frozenset()


# In ems. A space as wide as this parts two things, where a narrower one may stand in a product.
WIDE = 0.5
_WIDTHS = {r"\,": 0.17, r"\thinspace": 0.17, r"\:": 0.22, r"\>": 0.22, r"\;": 0.28, r"\!": -0.17}
_WIDTHS |= dict.fromkeys(("\\ ", "\\\n", "~", r"\text", r"\mbox"), 0.33)
_WIDTHS |= dict.fromkeys(("&", r"\quad", r"\qquad", r"\enspace", r"\hspace", r"\phantom"), 1)
_WIDTHS |= dict.fromkeys((r"\begin", r"\end", r"\(", r"\)", r"\[", r"\]", r"\tag"), 1)
_WIDTHS |= dict.fromkeys("\u2001\u2002\u2003\u3000", 1)


class Source(NamedTuple):
    text: str
    place: Place

    def locate(self, offset: int) -> Place:
        lines = self.text.count("\n", 0, offset)
        column = offset - self.text.rfind("\n", 0, offset) if lines else self.place.column + offset
        return Place(self.place.file, self.place.line + lines, column)

    def error(self, message: str, offset: int) -> SheetError:
        return SheetError(message, self.locate(offset))

    def between(self, before: Piece, after: Piece) -> str:
        """What was typed between two pieces, up to what prints inside their braces."""
        while before.kind == "group" and before.parts and self.text[before.start] == "{":
            before = before.parts[-1]
        while after.kind == "group" and after.parts:
            after = after.parts[0]
        return self.text[before.end : after.start]

    def space(self, before: Piece, after: Piece) -> float:
        """The width of the space that was put between two neighbours."""
        return sum(_WIDTHS.get(token.text, 0) for token in tokenize(self.between(before, after)))


CASES = ("cases", "dcases")
RELATIONS = {"=": "=", "≤": "<=", "≥": ">=", "<": "<", ">": ">", "≠": "!="}
SUBJECT_TO = "s.t."
OPENERS = {"(": ")", "[": "]", "{": "}", "⟨": "⟩", "⌊": "⌋", "⌈": "⌉"}
CLOSERS = frozenset(OPENERS.values())
_SAME = dict(zip("−–·•∗⋆∘÷∥′’ᵀ≡≜≔⩽⩾∧∨", [*"--⋅⋅**⊙/‖''⊤===≤≥", "and", "or"]))
_SIDES = {r"\lvert": -1, r"\lVert": -1, r"\rvert": 1, r"\rVert": 1}
_UPRIGHT = frozenset({"upright", "sans", "mono", "italic"})
_IGNORED = command_tables.SPACES | command_tables.STYLES | {r"\hline", r"\(", r"\)", r"\[", r"\]"}
_SWITCHES = {r"\bf": "bold", r"\cal": "script", r"\rm": "upright", r"\it": "italic"}
_VARIANTS = {command: command for command in command_tables.LETTERS if command.startswith((r"\var", r"\ell"))}
_VARIANTS |= {"ℓ": r"\ell", "ϑ": r"\vartheta", "ϱ": r"\varrho", "ϖ": r"\varpi"}
_UNICODE_FONTS = {"BOLD": "bold", "SCRIPT": "script", "DOUBLE-STRUCK": "double", "FRAKTUR": "fraktur"}
_DROPS_ARGUMENT = frozenset({r"\label", r"\color", r"\textcolor", r"\hspace", r"\phantom", r"\vphantom"})
_ANNOTATES = frozenset({r"\overset", r"\underset", r"\stackrel"})
_WRAPS = frozenset({r"\boxed", r"\underbrace", r"\overbrace", r"\mathop", r"\mathrel", r"\mathbin"})
_UNICODE_SCRIPTS = {"<super>": "^", "<sub>": "_"}
_WORD = re.compile(r"[^\W_][\w-]*")


def pieces(source: Source) -> list[Piece]:
    return _Cleaner(source).until("", 0)


class _Cleaner:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.tokens = [token for token in tokenize(source.text) if token.kind != "space"]
        self.position = 0
        self.depth = 0
        self.style: frozenset[str] = frozenset()

    def until(self, closer: str, start: int) -> list[Piece]:
        """The pieces up to `}` or `\\end`, or to the end of the text."""
        found: list[Piece] = []
        outside = self.style
        # Where each open \left stands among the pieces, and whether it is an invisible one.
        lefts: list[tuple[int, bool]] = []
        while self.position < len(self.tokens):
            token = self._take(start)
            if token.text == closer:
                self.style = outside
                return _ordered_scripts(found)
            if token.text in ("}", r"\end"):
                raise self.source.error(f"this {token.text} closes nothing", token.offset)
            read = self._read(token, found[-1].text if found else "")
            if token.text == r"\left":
                lefts.append((len(found), not read))
            elif token.text == r"\right" and lefts:
                left, is_invisible = lefts.pop()
                if is_invisible and found[left:] and [piece.text for piece in read] == ["|"] and self._sees("_", "^"):
                    inside = tuple(_ordered_scripts(found[left:]))
                    found[left:] = [Piece("scope", "", inside[0].start, token.offset, inside)]
            found += read
        if closer:
            raise self.source.error(f"this is never closed; a {closer} is missing", start)
        return _ordered_scripts(found)

    def _sees(self, *texts: str) -> bool:
        return self.position < len(self.tokens) and self.tokens[self.position].text in texts

    def _take(self, error_offset: int) -> Token:
        if self.position == len(self.tokens):
            raise self.source.error("the formula ends before this is complete", error_offset)
        self.position += 1
        return self.tokens[self.position - 1]

    def _accept(self, text: str) -> bool:
        found = self._sees(text)
        self.position += found
        return found

    def _end(self) -> int:
        last = self.tokens[self.position - 1]
        return last.offset + len(last.text)

    def _piece(self, kind: str, text: str, token: Token, parts: Sequence[Piece] = ()) -> Piece:
        return Piece(kind, text, token.offset, self._end(), tuple(parts), _SIDES.get(token.text, 0))

    def _letter(self, character: str, token: Token) -> Piece:
        described = unicodedata.name(character, "").split()
        fonts = {font for word, font in _UNICODE_FONTS.items() if word in described}
        own = {_VARIANTS[token.text]} if token.text in _VARIANTS else fonts
        return self._piece("letter", canonical(character), token)._replace(style=self.style | own)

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
            if self.source.text.startswith(r"{\rm", token.offset) and {part.kind for part in parts} == {"letter"}:
                return [self._piece("word", "".join(part.text for part in parts), token)]
            # Braces round one piece change nothing.
            if len(parts) == 1 and parts[0].text != ",":
                is_tight = parts[0].kind == "letter" and self._end() - token.offset == parts[0].end - parts[0].start + 2
                return [parts[0]._replace(start=token.offset, end=self._end()) if is_tight else _lone(parts[0])]
            return [self._piece("group", "{}", token, parts)]
        if text in _IGNORED:
            return []
        if _script_sign(text):
            return self._unicode_script(token)
        if text == ":" and self._accept("="):
            text = "="
        if text in "<>" and self._accept("="):
            text = "≤" if text == "<" else "≥"
        if token.kind == "letter":
            return [self._letter(text, token)]
        if token.kind == "digit":
            return [self._piece("digit", text, token)._replace(style=self.style)]
        return [self._piece("sign", _SAME.get(text, text), token)]

    def _unicode_script(self, token: Token) -> list[Piece]:
        level = _script_sign(token.text)
        run = "".join(takewhile(lambda character: _script_sign(character) == level, self.source.text[token.offset :]))
        self.position += len(run) - 1
        parts = []
        for offset, character in enumerate(run, token.offset):
            text = "⊤" if character == "ᵀ" else unicodedata.normalize("NFKC", character).replace("−", "-")
            kind = "digit" if text.isdigit() else "letter" if text.isalpha() else "sign"
            parts.append(Piece(kind, text, offset, offset + 1))
        sign = self._piece("sign", level, token)
        return [sign, parts[0] if len(parts) == 1 else self._piece("group", "{}", token, parts)]

    def _command(self, token: Token, previous: str) -> list[Piece]:
        text = token.text
        if text in _IGNORED:
            return []
        if text in command_tables.LETTERS:
            return [self._letter(command_tables.LETTERS[text], token)]
        if text in _SWITCHES:
            self.style |= {_SWITCHES[text]}
            return []
        if text in command_tables.CHARACTERS or text == r"\coloneqq":
            sign = command_tables.CHARACTERS.get(text, "=")
            return [self._piece("sign", _SAME.get(sign, sign), token)]
        if text in command_tables.SIZES:
            return self._sized(token)
        if text in command_tables.FUNCTIONS:
            return [self._piece("word", text[1:], token)]
        if text in command_tables.TEXT or text in command_tables.FONTS:
            return self._styled(token, previous)
        if text in _DROPS_ARGUMENT:
            self._accept("*")
            self._raw_argument(token)
            return []
        if text == r"\tag":
            self._accept("*")
            tag = self._raw_argument(token)
            if not re.fullmatch(r"[\w.-]+|\$\\(ast|star|dagger)\$", tag) and not remarks.is_remark(tag, is_aside=True):
                raise self._not_a_remark(token)
            return []
        if text in _ANNOTATES:
            return self._annotated(token)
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
        font = command_tables.FONTS.get(token.text, "operator" if token.text == r"\operatorname" else "text")
        is_text = token.text in command_tables.TEXT
        style = self.style | {font} | ({"bold"} if token.text == r"\textbf" else set())
        self._accept("*")
        if is_text or font in _UPRIGHT:
            mark = self.position
            raw = self._raw_argument(token)
            word = re.sub(r"\\[,;! ]|~", " " * (font == "text"), raw.replace(r"\_", "_")).strip()
            # Text is never read letter by letter, which would make a product of it.
            is_prose = is_text and ("\\" not in word or re.search(r"(?<![\\\w])[^\W\d]", word))
            if word and (is_prose or _WORD.fullmatch(word) or word == SUBJECT_TO):
                word = SUBJECT_TO if re.fullmatch(r"(s\. ?t\.?|subject to):?", word, re.IGNORECASE) else word
                return [self._piece("word", canonical(word), token)._replace(style=style)]
            self.position = mark
        outside, self.style = self.style, style
        parts = self._argument(token)
        self.style = outside
        if len(parts) == 1:
            return [_lone(parts[0])._replace(start=token.offset, end=self._end())]
        return [self._piece("group", "{}", token, parts)] if previous in ("^", "_") else parts

    def _annotated(self, token: Token) -> list[Piece]:
        note, marked = self._argument(token), self._argument(token)
        is_under = token.text == r"\underset"
        if marked and (marked[0].text in ("∑", "∏") or is_under and marked[-1].kind == "word"):
            sign = self._piece("sign", "_" if is_under else "^", token)
            return [*marked, sign, self._piece("group", "{}", token, note)]
        text = "".join(piece.text for piece in note)
        is_label = re.fullmatch(r"!|\?|Delta|\\triangle|def|\(([a-z]|[ivx]+|[0-9.]+|\*+)\)", text)
        if len(marked) != 1 or marked[0].text not in RELATIONS or not (is_label or len(text) > 1 and _is_aside(note)):
            raise self._not_a_remark(token)
        return marked

    def _wrapped(self, token: Token) -> list[Piece]:
        parts = self._argument(token)
        if token.text.endswith("brace") and self._accept("_" if token.text == r"\underbrace" else "^"):
            note = self._argument(token)
            if not (_is_aside(note) or len(note) == 1 and note[0].kind == "letter"):
                raise self._not_a_remark(token)
        is_formula = token.text == r"\boxed" and len(split(parts, *RELATIONS)) > 1
        is_whole = len(parts) == 1 or is_formula or token.text == r"\mathop"
        return parts if is_whole else [self._piece("group", "{}", token, parts)]

    def _not_a_remark(self, token: Token) -> SheetError:
        message = f"the note of this {token.text} could be a remark or a part of the formula"
        return self.source.error(f"{message}; delete it, or state it on a line of its own", token.offset)

    def _environment(self, token: Token) -> list[Piece]:
        name = self._raw_argument(token).strip()
        if name.rstrip("*") not in command_tables.MATRICES and name not in (*command_tables.ALIGNMENTS, *CASES):
            raise self.source.error(f"the environment {name} can't be read", token.offset)
        if name == "array":
            self._raw_argument(token)
        is_placed = name in ("aligned", "gathered") and self.source.text.startswith(("[t]", "[c]", "[b]"), self._end())
        if (is_placed or name.endswith("matrix*")) and self._accept("["):
            self._take(token.offset)
            self._accept("]")
        parts = self.until(r"\end", token.offset)
        if (closed := self._raw_argument(token).strip()) != name:
            raise self.source.error(f"this {name} is ended as {closed}", token.offset)
        return parts if name in command_tables.ALIGNMENTS else [self._piece("matrix", name.rstrip("*"), token, parts)]


def _script_sign(character: str) -> str:
    """^ for a character such as ², _ for one such as ₂, and otherwise nothing."""
    return _UNICODE_SCRIPTS.get(unicodedata.decomposition(character).partition(" ")[0], "")


def _lone(piece: Piece) -> Piece:
    """A piece that is alone in its braces or font. A bold digit is then a vector of ones or zeros, or an indicator."""
    return piece._replace(kind="bold") if piece.kind == "digit" and piece.style & {"bold", "double"} else piece


def _is_aside(note: Sequence[Piece]) -> bool:
    is_text = all(piece.kind == "word" for piece in note)
    return is_text and remarks.is_remark(" ".join(piece.text for piece in note), is_aside=True)


def fonts(piece: Piece) -> frozenset[str]:
    """The fonts that distinguish a letter from the same letter elsewhere. Upright and italic type don't."""
    return piece.style - {"upright", "italic", "text", "operator"}


def contents(piece: Piece) -> tuple[Piece, ...]:
    """What stands in an argument or a script, with or without braces."""
    return piece.parts if piece.kind == "group" else (piece,)


def stacked(found: Sequence[Piece]) -> Sequence[Piece]:
    """The lines of a \\substack, with their line breaks; any other pieces as they are."""
    return contents(found[1]) if len(found) == 2 and found[0].text == r"\substack" else found


def comparison_key(found: Sequence[Piece], with_fonts: bool = False) -> tuple[object, ...]:
    """A key that is equal for the same pieces, wherever they stand."""
    return tuple((piece.text, with_fonts and fonts(piece), comparison_key(piece.parts, with_fonts)) for piece in found)


def depths(found: Sequence[Piece]) -> Iterator[int]:
    """How many brackets are open after each piece."""
    return accumulate((piece.text in OPENERS) - (piece.text in CLOSERS) for piece in found)


def split(found: Sequence[Piece], *separators: str) -> list[list[Piece]]:
    """The stretches between the separators that stand outside all brackets."""
    stretches: list[list[Piece]] = [[]]
    for piece, depth in zip(found, depths(found)):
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
            is_empty = sign.kind == "group" and not sign.parts
            ordered += [] if is_empty and script and script[0].text in ("^", "'", "+", "-", "=") else [sign]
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
