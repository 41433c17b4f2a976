"""A layout tree as LaTeX mathematics, for pdflatex or for the dialects of the web and of Matplotlib."""

from __future__ import annotations

import re
from collections.abc import Iterable

from derive.render.characters import latex_text, math_command, printable
from derive.render.layout.boxes import Accent, Array, Binomial, Box, Fence, Fraction, Glyph, Root, Row, Scaled, Scripts
from derive.render.layout.rows import edge, first_visible, is_kind, join_text_runs
from derive.syntax.latex import command_tables

_OPENING = {"|": r"\lvert", "‖": r"\lVert", "": "."}
_CLOSING = {"|": r"\rvert", "‖": r"\rVert", "": "."}
_SPACES = {"": "", "\u2009": r"\,", " ": r"\ ", "\u2003": r"\quad"}
_FONTS = {"bold": r"\mathbf", "sans": r"\mathsf", "mono": r"\mathtt", "script": r"\mathcal", "double": r"\mathbb"}
_WIDE_ACCENTS = {"hat": r"\widehat", "tilde": r"\widetilde", "bar": r"\overline"}
_MATRICES = {"[]": "bmatrix", "()": "pmatrix", "||": "vmatrix"}
# amsmath's matrices take no more columns than this.
_MATRIX_COLUMNS = 10
_ENDS_IN_COMMAND = re.compile(r"\\[A-Za-z]+$")


def _join(parts: Iterable[str]) -> str:
    result: list[str] = []
    for part in parts:
        if part:
            needs_space = result and part[0].isalnum() and _ENDS_IN_COMMAND.search(result[-1][-24:])
            result.append(f" {part}" if needs_space else part)
    return "".join(result)


class Latex:
    """For pdflatex, with amsmath, amssymb, mathtools and graphicx."""

    def format(self, box: Box) -> str:
        # A line that begins with an operator needs something before it to be spaced as one.
        return ("{}" if is_kind(first_visible(box), "binary") else "") + self.box(box).strip(" ").replace("  ", " ")

    def box(self, box: Box) -> str:
        match box:
            case Glyph():
                return self.glyph(box)
            case Row():
                return _join(map(self.box, join_text_runs(box.items)))
            case Scripts():
                return self.scripts(box)
            case Fence():
                return self.fence(self.format(box.body), box.open, box.close, box.body.is_tall)
            case Fraction():
                return self.fraction(box)
            case Root():
                return r"\sqrt" + (f"[{{{self.format(box.index)}}}]" if box.index else "") + self.group(box.body)
            case Accent():
                is_wide = box.is_wide and box.mark in _WIDE_ACCENTS
                return (_WIDE_ACCENTS[box.mark] if is_wide else f"\\{box.mark}") + self.group(box.body)
            case Binomial():
                return r"\binom" + "".join(self.group(cell) for (cell,) in box.rows)
            case Array():
                return self.array(box)
        assert isinstance(box, Scaled)
        return self.scaled(box)

    def group(self, box: Box) -> str:
        return f"{{{self.format(box)}}}"

    def text(self, text: str) -> str:
        return rf"\text{{{latex_text(text)}}}"

    def character(self, character: str) -> str:
        return math_command(character) or self.text(character)

    def characters(self, text: str) -> str:
        if text.isascii() and text.replace(".", "").isalnum():
            return text
        return _join(_SPACES.get(character) or self.character(character) for character in text)

    def glyph(self, glyph: Glyph) -> str:
        text, kind = glyph.text, glyph.kind
        if kind in ("space", "times"):
            return r"\text{ }" if text == " " else _SPACES[text]
        if kind == "text":
            return self.text(text)
        if kind == "function":
            return self.function(text)
        if kind in ("open", "close"):
            size = (r"\bigg" if glyph.font else r"\big") + ("l" if kind == "open" else "r")
            return size + self.delimiter(text, _OPENING if kind == "open" else _CLOSING)
        if kind == "word":
            return rf"\mathrm{{{self.characters(text)}}}" if text.isascii() and text.isidentifier() else self.text(text)
        latex = self.characters(text)
        if glyph.font:
            return self.in_font(latex, glyph.font)
        if kind == "symbol" and text in ":×⊙":
            return f"{{{latex}}}"
        return {"binary": f" {latex} ", "relation": f" {latex} ", "comma": f"{latex} "}.get(kind, latex)

    def in_font(self, latex: str, font: str) -> str:
        if font == "bold" and latex.startswith("\\"):
            return rf"\boldsymbol{{{latex}}}"
        # These two alphabets have only capitals; any other character would come out as a stray symbol.
        if font in ("script", "double") and not (latex.isupper() and latex.isalpha()):
            font = "bold"
        return f"{_FONTS[font]}{{{latex}}}" if font in _FONTS else latex

    def function(self, name: str, limits: bool = False) -> str:
        return f"\\{name}" if f"\\{name}" in command_tables.FUNCTIONS else self.operator_name(name, limits)

    def operator_name(self, name: str, limits: bool) -> str:
        return rf"\operatorname{'*' * limits}{{{self.characters(name)}}}"

    def scripts(self, box: Scripts) -> str:
        base = box.base
        if box.limits and box.sub and isinstance(base, Array):
            return rf"\underset{self.group(box.sub)}{self.group(base)}"
        if isinstance(base, Glyph) and base.kind == "function":
            latex = self.function(base.text, box.limits)
        elif isinstance(base, Fence) and not base.open:
            latex = self.fence(self.format(base.body), "", base.close, True)
        else:
            latex = self.box(base).strip(" ")
            if isinstance(edge(base, -1), Scripts) or not base.width or latex.endswith(("'", r"\circ}", r"\quad", ",")):
                latex = f"{{{latex}}}"
        if box.sub:
            latex += "_" + self.script(box.sub)
        if box.sup:
            raised = self.script(box.sup)
            latex += "'" if raised == r"{\prime}" else f"^{raised}"
        return latex

    def script(self, box: Box) -> str:
        if isinstance(box, Array) and not (box.open or box.close) and len(box.rows[0]) == 1:
            return r"{\substack{" + r" \\ ".join(self.cell(cell, False) for (cell,) in box.rows) + "}}"
        return self.group(box)

    def fraction(self, box: Fraction) -> str:
        def part(inner: Box) -> str:
            # A fraction of fractions would be too small to read.
            is_whole = isinstance(inner, Fraction) and not inner.compact
            return rf"{{\displaystyle {self.format(inner)}}}" if is_whole else self.group(inner)

        return (r"\tfrac" if box.compact else r"\frac") + part(box.top) + part(box.bottom)

    def delimiter(self, character: str, table: dict[str, str]) -> str:
        return table.get(character) or self.character(character)

    def fence(self, body: str, opening: str, closing: str, grows: bool) -> str:
        left, right = self.delimiter(opening, _OPENING), self.delimiter(closing, _CLOSING)
        if grows or not (opening and closing):
            left, right = rf"\left{left}", rf"\right{right}"
        return _join([left, body, right])

    def cell(self, cell: Box, displayed: bool = True) -> str:
        latex = self.format(cell)
        if displayed and cell.is_tall and not isinstance(cell, Array):
            return rf"\displaystyle {latex}"
        # After the end of a row, these would be taken for its options.
        return f"{{{latex}}}" if latex.startswith(("[", "*")) else latex

    def array(self, array: Array) -> str:
        row_end = rf" \\[{array.gap:g}em] " if array.gap else r" \\ "
        body = row_end.join(" & ".join(map(self.cell, row)) for row in array.rows)
        count = len(array.column_widths)
        if (array.open, array.close, count) == ("{", "", 2):
            return rf"\begin{{cases}} {body} \end{{cases}}"
        name = _MATRICES.get(array.open + array.close)
        if name and not array.bar and count <= _MATRIX_COLUMNS and array.align != "l":
            return self.matrix(name, body, array)
        columns = array.align * array.bar + "|" * bool(array.bar) + array.align * (count - array.bar)
        latex = rf"\begin{{array}}{{{self.columns(columns)}}} {body} \end{{array}}"
        return self.fence(latex, array.open, array.close, True) if array.open or array.close else latex

    def columns(self, columns: str) -> str:
        return f"@{{}}{columns}@{{}}"

    def matrix(self, name: str, body: str, array: Array) -> str:
        is_ragged = any(cell.width != width for row in array.rows for cell, width in zip(row, array.column_widths))
        if array.align == "r" and is_ragged:
            return rf"\begin{{{name}*}}[r] {body} \end{{{name}*}}"
        return rf"\begin{{{name}}} {body} \end{{{name}}}"

    def scaled(self, box: Scaled) -> str:
        return rf"\scalebox{{{box.factor:.3f}}}{{$\displaystyle {self.format(box.body)}$}}"


class WebLatex(Latex):
    """For MathJax and KaTeX, as GitHub, Moodle and Canvas run them. It holds no <, >, | or backtick."""

    _SAFE = {"<": r"\lt", ">": r"\gt", "|": r"\vert", "`": r"\text{‵}", '"': r"\text{”}"}

    def text(self, text: str) -> str:
        # Inside \text they disagree about escapes, so special characters are set as mathematics.
        parts = re.split(r"""([\\{}$%#&_^~<>|`"])""", printable(text))
        return _join(
            self.character(part) if position % 2 else rf"\text{{{part}}}" for position, part in enumerate(parts) if part
        )

    def character(self, character: str) -> str:
        return self._SAFE.get(character) or super().character(character)

    def operator_name(self, name: str, limits: bool) -> str:
        # GitHub refuses \operatorname.
        return rf"\mathop{{\mathrm{{{self.characters(name)}}}}}" + ("" if limits else r"\nolimits")

    def columns(self, columns: str) -> str:
        return columns

    def matrix(self, name: str, body: str, array: Array) -> str:
        return rf"\begin{{{name}}} {body} \end{{{name}}}"

    def scaled(self, box: Scaled) -> str:
        return self.box(box.body)


class Mathtext(WebLatex):
    """For Matplotlib, which has no environments."""

    _SAFE = {"`": r"\text{‵}", '"': r"\text{”}", "&": r"\text{&}", "≤": r"\leq", "≥": r"\geq", "≠": r"\neq"}

    def function(self, name: str, limits: bool = False) -> str:
        return rf"\mathrm{{{self.characters(name)}}}"

    def fraction(self, box: Fraction) -> str:
        return r"\frac" + self.group(box.top) + self.group(box.bottom)

    def delimiter(self, character: str, table: dict[str, str]) -> str:
        return self.character(character) if character else "."

    def script(self, box: Box) -> str:
        return self.group(box)

    def array(self, array: Array) -> str:
        body = r";\ ".join(r",\ ".join(map(self.format, row)) for row in array.rows)
        return self.fence(body, array.open, array.close, False) if array.open or array.close else body
