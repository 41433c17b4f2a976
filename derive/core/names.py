"""Canonical names. A name that derive makes up holds a character that no typed name can, so the two never clash."""

from __future__ import annotations

import unicodedata
from collections.abc import Container, Iterable

_LOWER = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho"
_LOWER += " sigma tau upsilon phi chi psi omega"
_UPPER = "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
GREEK = dict(zip(_LOWER.split(), "αβγδεζηθικλμνξοπρστυφχψω")) | dict(zip(_UPPER.split(), "ΓΔΘΛΞΠΣΥΦΨΩ"))
_SPELT = {ord(letter): word for word, letter in GREEK.items()}
_ACCENTS = {0x302: "_hat", 0x303: "_tilde", 0x304: "_bar", 0x305: "_bar"}


def canonical(name: str) -> str:
    """The one spelling of a name: `η` is eta, `w₁` is w1 and `ŷ` is y_hat."""
    if name.isascii():
        return name
    parts = unicodedata.normalize("NFKD", name)
    # An accent marks a one-letter symbol; in a word it is spelling.
    if len(parts) > 1 and ord(parts[1]) in _ACCENTS and not parts[2:3].isalpha():
        parts = parts.translate(_ACCENTS)
    return unicodedata.normalize("NFC", parts).translate(_SPELT)


def is_typed(name: str) -> bool:
    """False of a name that derive made up, such as the size rows(X) of an undeclared given."""
    return name.isidentifier()


def is_stated(name: str) -> bool:
    """Whether it is typed, or stands for a query."""
    return is_typed(name) or name.endswith(" ")


def size_name(side: str, owner: str) -> str:
    """The name of the 'rows' or the 'cols' of an undeclared given."""
    return f"{side}({owner})"


def split_size(name: str) -> tuple[str, str]:
    """The side and the owner from which `size_name` made it; the owner of any other name is ''."""
    side, _, owner = name.partition("(")
    return (side, owner[:-1]) if side in ("rows", "cols") and owner.endswith(")") else (name, "")


def labelled(stem: str, label: str) -> str:
    """The name of another value of `stem` in a worked solution, such as z^next."""
    return f"{stem}^{label}"


def split_label(name: str) -> tuple[str, str]:
    """The stem and the label, which is '' if it has none."""
    stem, _, label = name.partition("^")
    return stem, label


def scratch(stem: str, suffix: int | str = "") -> str:
    """The name of a variable that a solver brings in."""
    return f"{stem}·{suffix}"


def is_scratch(name: str) -> bool:
    return "·" in name


def query_name(text: str, taken: Container[str]) -> str:
    """The name for the answer to a query is the query's own text, so that a message or a formula that quotes it reads
    well. Spaces at its end keep it apart from every other name."""
    name = text.replace("^", "**").replace("·", "*") + " "
    while name in taken:
        name += " "
    return name


def nearest(name: str, candidates: Iterable[str]) -> str | None:
    """The candidate that the name is most likely a typo for."""
    from difflib import get_close_matches

    plain = {other.lower().replace("_", ""): other for other in candidates if other != name and is_typed(other)}
    matches = get_close_matches(name.lower().replace("_", ""), plain, n=1, cutoff=0.6)
    return plain[matches[0]] if matches else None


def did_you_mean(name: str, candidates: Iterable[str]) -> str:
    """The end of a message that suggests the nearest candidate; '' if none is near."""
    similar = nearest(name, candidates)
    return f"; did you mean {similar}?" if similar else ""


def not_defined(name: str, candidates: Iterable[str]) -> str:
    return f"{name} is not defined{did_you_mean(name, candidates)}"
