"""Names as a mathematician writes them: eta, y_hat, w_star, W1_next, dE_dw5."""

from __future__ import annotations

import re
from functools import lru_cache

from derive.core.names import GREEK
from derive.render.layout.boxes import Accent, Box, Fraction, Glyph, Row, Scripts
from derive.render.layout.rows import listed
from derive.render.notation.precedence import ATOM, FRACTION, Form

_ACCENTS = ("hat", "tilde", "bar", "dot", "ddot")
_MARKS = {"star": "∗", "prime": "′"}
# The shapes that LaTeX gives to these two names.
_LETTERS = GREEK | {"phi": "ϕ", "epsilon": "ϵ", "ell": "ℓ"}
_SYMBOL = "|".join([*GREEK, "[A-Za-z]"])
_DERIVATIVE = re.compile(rf"d((?:{_SYMBOL})\d*)_d((?:{_SYMBOL})\d*)")
_GLUED = re.compile(rf"^({_SYMBOL})(hat|bar|tilde|star)(?=$|_)")
_IN_FULL = {"lam": "lambda", "eps": "epsilon"}
_SHORT = re.compile(r"^(lam|eps)(?![^\W\d_])")
_PARTS = re.compile(r"([^\W\d_]+)(\d*)((?:_[^\W_]+)*)")
# A longer first word is not a symbol with a subscript: learning_rate stays as it is.
_LONGEST_STEM = 4


@lru_cache(maxsize=1024)
def name_form(name: str) -> Form:
    if derivative := _DERIVATIVE.fullmatch(name):
        # An upright d keeps the name apart from a true derivative, which is written with ∂.
        top, bottom = (Row(Glyph("d", "word"), name_form(part).box) for part in derivative.groups())
        return Form(Fraction(top, bottom), FRACTION)
    parts = _PARTS.fullmatch(_spelt_out(name))
    if not parts:
        return verbatim(name)
    stem, digits, rest = parts.groups()
    endings = rest.split("_")[1:]
    subscripts = [part for part in (digits, *endings) if part and part not in _ACCENTS and part not in _MARKS]
    # log_p is no logarithm to the base p.
    is_word = len(stem) > _LONGEST_STEM or stem in ("log", "ln", "exp", "sin", "cos", "tan", "max", "min")
    if is_word and stem not in GREEK and len(subscripts) > bool(digits):
        return verbatim(name)
    base: Box = _piece(stem)
    for ending in endings:
        base = Accent(base, ending) if ending in _ACCENTS else base
    marks = [Glyph(_MARKS[ending]) for ending in endings if ending in _MARKS]
    if not subscripts and not marks:
        return Form(base)
    sub = listed([_piece(part) for part in subscripts]) if subscripts else None
    return Form(Scripts(base, sub, Row(*marks) if marks else None), ATOM)


def _spelt_out(name: str) -> str:
    """y_hat for yhat, and lambda for lam."""
    name = _GLUED.sub(r"\1_\2", name)
    return _SHORT.sub(lambda stem: _IN_FULL[stem[0]], name)


def verbatim(name: str) -> Form:
    return Form(Glyph(name, "word"))


def numbered_letter(name: str) -> str:
    """The w of w1 or w_1; '' for any other kind of name."""
    numbered = re.fullmatch(r"([A-Za-z])_?\d+", name)
    return numbered[1] if numbered else ""


def appearance(name: str) -> tuple[str, ...]:
    """A key that is equal for names that would print alike, such as w1 and w_1."""
    parts = _PARTS.fullmatch(_spelt_out(name))
    if not parts:
        return (name,)
    endings = [part for part in (parts[2], *parts[3].split("_")) if part]
    return (parts[1], *sorted(endings, key=lambda ending: (ending in _ACCENTS, ending in _MARKS)))


def _piece(text: str) -> Glyph:
    if text.isdecimal():
        return Glyph(text, "number")
    # An omicron would pass for an o.
    if text in _LETTERS and text != "omicron":
        return Glyph(_LETTERS[text], "letter")
    return Glyph(text, "letter" if len(text) == 1 and text.isascii() else "word")
