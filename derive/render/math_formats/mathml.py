"""A layout tree as MathML Core, which browsers set with no script."""

from __future__ import annotations

import unicodedata
from contextlib import suppress
from html import escape

from derive.render.characters import printable
from derive.render.layout.boxes import Accent, Array, Box, Fence, Fraction, Glyph, Root, Row, Scaled, Scripts
from derive.render.layout.rows import edge, is_kind

_SPACES = {"\u2009": 0.17, " ": 0.33, "\u2003": 1}
_SPACING = {"binary": (0.22, 0.22), "relation": (0.28, 0.28), "comma": (0, 0.17), "large": (0.1, 0.17)}
_MARKS = {"hat": "ˆ", "tilde": "˜", "bar": "‾", "dot": "˙", "ddot": "¨", "vec": "\u20d7"}
_ALPHABETS = {"bold": "BOLD", "double": "DOUBLE-STRUCK", "script": "SCRIPT", "sans": "SANS-SERIF", "mono": "MONOSPACE"}
_ALIGNMENTS = {"l": "left", "r": "right"}


def mathml(box: Box, displayed: bool = False) -> str:
    style = ' displaystyle="true"' if displayed else ""
    return f"<math{style}>{_format(box)}</math>"


def _format(box: Box, small: bool = False) -> str:
    """One element. In a script (`small`), operators have no space around them."""
    match box:
        case Glyph():
            return _glyph(box, small)
        case Row():
            return _row(box, small)
        case Scripts():
            return _scripts(box, small)
        case Fence():
            return _fence(_format(box.body, small), box.open, box.close, box.body.is_tall or not box.open)
        case Fraction():
            style = ' displaystyle="false"' if box.compact else ""
            return f"<mfrac{style}>{_format(box.top, small)}{_format(box.bottom, small)}</mfrac>"
        case Root():
            body = _format(box.body, small)
            return f"<mroot>{body}{_format(box.index, True)}</mroot>" if box.index else f"<msqrt>{body}</msqrt>"
        case Accent():
            mark = f'<mo stretchy="{str(box.is_wide).lower()}">{_MARKS[box.mark]}</mo>'
            return f'<mover accent="true">{_format(box.body, small)}{mark}</mover>'
        case Array():
            return _array(box, small)
    assert isinstance(box, Scaled)
    return f'<mstyle mathsize="{box.factor:.0%}">{_format(box.body, small)}</mstyle>'


def _gap(ems: float) -> str:
    return f'<mspace width="{ems}em"></mspace>'


def _row(row: Row, small: bool) -> str:
    parts = []
    for before, item in zip((None, *row.items), row.items):
        # An operator's name is spaced from a factor before it, and from an operand that has no brackets.
        follows_factor = before is not None and is_kind(before, "times") and is_kind(edge(item, 0), "function")
        is_operand = isinstance(before, Glyph | Scripts) and is_kind(edge(before, 0), "function")
        if follows_factor or is_operand and not isinstance(item, Fence):
            parts.append(_gap(0.17))
        parts.append(_format(item, small))
    return f"<mrow>{''.join(parts)}</mrow>"


def _glyph(glyph: Glyph, small: bool) -> str:
    kind = glyph.kind
    text = escape(printable("".join(_in_font(character, glyph.font) for character in glyph.text)))
    if kind in ("space", "times"):
        return _gap(_SPACES[glyph.text]) if glyph.text else '<mo lspace="0" rspace="0">&#x2062;</mo>'
    if kind in ("open", "close"):
        return f'<mo stretchy="true" symmetric="true" minsize="{2.4 if glyph.font else 1.2}em">{text}</mo>'
    if kind in _SPACING:
        before, after = (0, 0) if small else _SPACING[kind]
        fixed = "" if kind == "large" else ' stretchy="false"'
        return f'<mo lspace="{before}em" rspace="{after}em"{fixed}>{text}</mo>'
    if kind == "number":
        return f"<mn>{text}</mn>"
    if kind == "text":
        return f"<mtext>{text}</mtext>"
    is_italic = kind == "letter" and not (glyph.text.isupper() and not glyph.text.isascii())
    return f"<mi>{text}</mi>" if is_italic or len(glyph.text) > 1 else f'<mi mathvariant="normal">{text}</mi>'


def _in_font(character: str, font: str) -> str:
    """MathML Core has no font attributes: each alphabet has characters of its own."""
    if font not in _ALPHABETS:
        return character
    name = unicodedata.name(character, "").removeprefix("LATIN ").removeprefix("GREEK ").replace("LETTER ", "")
    for prefix in ("MATHEMATICAL ", ""):
        with suppress(KeyError):
            return unicodedata.lookup(f"{prefix}{_ALPHABETS[font]} {name}")
    return character


def _scripts(box: Scripts, small: bool) -> str:
    base = _format(box.base, small)
    scripts = "".join(_format(script, True) for script in (box.sub, box.sup) if script)
    under, over = ("under", "over") if box.limits else ("sub", "sup")
    tag = "m" + under * bool(box.sub) + over * bool(box.sup)
    return f"<{tag}>{base}{scripts}</{tag}>"


def _fence(body: str, opening: str, closing: str, grows: bool) -> str:
    attributes = 'lspace="0" rspace="0" ' + ('stretchy="true" symmetric="true"' if grows else 'stretchy="false"')
    left, right = (f"<mo {attributes}>{bracket}</mo>" if bracket else "" for bracket in (opening, closing))
    return f"<mrow>{left}{body}{right}</mrow>"


def _array(array: Array, small: bool) -> str:
    def cell(column: int, box: Box) -> str:
        # Styles are inline, so that a formula looks the same in a page that is not ours.
        before, after = (0.5 if column else 0.1), (0.5 if column < len(array.column_widths) - 1 else 0.1)
        style = f"padding:{0 if small else 0.15 + array.gap / 4:g}em {after}em;padding-left:{before}em"
        if side := _ALIGNMENTS.get(array.align):
            style += f";text-align:{side};text-align:-webkit-{side};text-align:-moz-{side}"
        if column and column == array.bar:
            style += ";border-left:1px solid"
        return f'<mtd style="{style}">{_format(box, small)}</mtd>'

    rows = "".join(f"<mtr>{''.join(cell(at, box) for at, box in enumerate(row))}</mtr>" for row in array.rows)
    is_tall = not small and any(box.is_tall for row in array.rows for box in row)
    table = f'<mtable displaystyle="{str(is_tall).lower()}">{rows}</mtable>'
    return _fence(table, array.open, array.close, True)
