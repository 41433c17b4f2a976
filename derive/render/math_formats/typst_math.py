"""A layout tree as Typst mathematics. Users' text only ever stands inside string literals."""

from __future__ import annotations

import re
from itertools import groupby, pairwise

from derive.render.characters import has_latex_glyph, printable
from derive.render.layout.boxes import Accent, Array, Box, Fence, Fraction, Glyph, Root, Row, Scaled, Scripts
from derive.render.layout.rows import first_visible, is_kind, join_text_runs

# Wraps characters for which there may be no font.
MAYBE_NO_GLYPH = "derive-unsure"
_SPACES = {"": "", "\u2009": "thin", " ": "space", "\u2003": 'class("normal", #box(width: 1em))'}
_FONTS = {"bold": "bold(upright({}))", "sans": "sans({})", "mono": "mono({})", "script": "cal({})", "double": "bb({})"}
_MARKS = {"hat": "hat", "tilde": "tilde", "bar": "macron", "dot": "dot", "ddot": "dot.double", "vec": "arrow"}
_ALIGNMENTS = {"l": "left", "c": "center", "r": "right"}
_CLASSES = {"symbol": "normal", "binary": "binary", "relation": "relation", "open": "opening", "close": "closing"}
# Typst gives these the class that they need.
_DEFAULT_CLASS = {"symbol": "∂∇′⋯…⋮⋱", "binary": "+−⋅×", "relation": "=≈<>≤≥≠→←∈"}
_TEXT = re.compile(r'#box|(op|upright)\("')
_NOTHING = '""'


def string(text: str) -> str:
    return '"' + printable(text).replace("\\", "\\\\").replace('"', '\\"') + '"'


def typst_text(text: str) -> str:
    runs = groupby(printable(text), key=lambda character: has_latex_glyph(character) or character == "\u200b")
    return "".join(
        f"#{string(''.join(run))}" if has_glyph else f"#{MAYBE_NO_GLYPH}({string(''.join(run))})"
        for has_glyph, run in runs
    )


def typst(box: Box) -> str:
    # A line that begins with an operator needs something before it to be spaced as one.
    start = 'class("normal", #box())' if is_kind(first_visible(box), "binary", "relation") else ""
    return _join([start, _format(box)]) or _NOTHING


def _format(box: Box) -> str:
    match box:
        case Glyph():
            return _glyph(box)
        case Row():
            return _join([_format(item) for item in join_text_runs(box.items)])
        case Scripts():
            return _scripts(box)
        case Fence():
            return _fence(box)
        case Fraction():
            source = f"frac({typst(box.top)}, {typst(box.bottom)})"
            return f"inline({source})" if box.compact else source
        case Root():
            return f"root({typst(box.index)}, {typst(box.body)})" if box.index else f"sqrt({typst(box.body)})"
        case Accent():
            if box.mark == "bar" and box.is_wide:
                return f"overline({typst(box.body)})"
            return f"accent({typst(box.body)}, {_MARKS[box.mark]})"
        case Array():
            return _array(box)
    assert isinstance(box, Scaled)
    return f"#text(size: {box.factor:.3f}em, $display({typst(box.body)})$)"


def _join(parts: list[str]) -> str:
    """Typst prints a space of the source that stands beside text, so there an empty comment separates them."""
    parts = [part for part in parts if part]
    gaps = ["/**/" if _TEXT.search(first + second) else " " for first, second in pairwise(parts)]
    return "".join(part + gap for part, gap in zip(parts, [*gaps, ""]))


def _escaped(character: str) -> str:
    return character if character.isalnum() else f"\\{character}"


def _glyph(glyph: Glyph) -> str:
    text, kind = glyph.text, glyph.kind
    if kind in ("space", "times") or not text:
        return _SPACES[text]
    if kind == "text" or kind in ("word", "function") and not all(map(has_latex_glyph, text)):
        return f'class("normal", #box[{typst_text(text)}])'
    if kind in ("word", "function"):
        return f"op({string(text)})" if kind == "function" else f"upright({string(text)})"
    source = text if kind == "number" else " ".join(map(_escaped, text))
    if kind in ("open", "close"):
        return f'class("{_CLASSES[kind]}", stretch({source}, size: #{2.4 if glyph.font else 1.2}em))'
    if kind in _CLASSES and text not in _DEFAULT_CLASS[kind]:
        return f'class("{_CLASSES[kind]}", {source})'
    return _FONTS.get(glyph.font, "{}").format(source)


def _scripts(box: Scripts) -> str:
    base = _format(box.base) or _NOTHING
    scripts = "".join(f", {side}: {_script(script)}" for side, script in (("b", box.sub), ("t", box.sup)) if script)
    if box.limits and isinstance(box.base, Array):
        base = f"limits({base})"
    elif box.limits and isinstance(box.base, Glyph) and box.base.kind == "function":
        base = f"limits({base}, inline: #false)"
    else:
        base = base if box.limits else f"scripts({base})"
    return f"attach({base}{scripts})"


def _fence(box: Fence) -> str:
    left, right = (_escaped(bracket) if bracket else "" for bracket in (box.open, box.close))
    if box.body.is_tall or not box.open:
        return f"lr({_join([left or 'zws', typst(box.body), right or 'zws'])})"
    return _join([f'class("opening", {left})', _format(box.body), f'class("closing", {right or "zws"})'])


def _script(box: Box) -> str:
    if isinstance(box, Array) and not (box.open or box.close):
        return _array(box, "script")
    return _format(box) or _NOTHING


def _array(array: Array, size: str = "") -> str:
    def cell(box: Box) -> str:
        return f"{size or ('display' if box.is_tall else 'inline')}({typst(box)})"

    delimiters = ", ".join(string(bracket) if bracket else "none" for bracket in (array.open, array.close))
    options = f"delim: #({delimiters}), align: #{_ALIGNMENTS[array.align]}, column-gap: #0.9em"
    options += f", row-gap: #{0.2 + min(array.gap, 0.55):g}em" + (f", augment: #{array.bar}" if array.bar else "")
    return f"mat({options}, {' '.join(', '.join(map(cell, row)) + ';' for row in array.rows)})"
