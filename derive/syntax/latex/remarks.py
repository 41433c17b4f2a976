"""Tells the words that only explain or number a step from those that could change what it says."""

from __future__ import annotations

import re
from collections.abc import Collection

# (3), (2.1), (A.4), (*)
LABEL = re.compile(r"\(((?:[A-Z]\.)?[1-9][0-9]*(?:\.[0-9]+)*|\*+|†)\)")
_MATHEMATICS = re.compile(r"[=<>≤≥≠∈+^]|\\(?!eqref|ref|cite|emph|text)[A-Za-z]|\$|(?<![\w.])[-−]?\s*[0-9]+\s*[-−*/]")
_WORD = re.compile(r"(?<![\w'’.])[^\W\d]\w*(?!\w|\.\w)")
_DEFINED = re.compile(r"\bdef(inition|n|n?\.)? of \w+", re.IGNORECASE)
_CONDITION = re.compile(
    r"\b(if|iff|for|when|whenever|where|with|provided|assum\w*|suppos\w*|given|unless|except|otherwise|else|only|at|"
    r"subject|s\.t|such|up to|mod|modulo|plus|minus|times|over|and|or|not|const\w*|approx\w*|false|wrong)\b"
)
_PROPERTY = re.compile(
    r"\b(\w*symmetric|\w*definite|\w*singular|\w*negative|\w*zero|positive|invertible|ortho\w+|diagonal|full|psd|"
    r"convex|concave|integer|small|large)\b"
)
_REASON = re.compile(
    r"^\W*(by|from|using|use|since|because|as|via|see|expand\w*|simplif\w*|substitut\w*|rearrang\w*|collect\w*|"
    r"cancel\w*|factor\w*|completing)\b|\b(rule|def|definition|law|identity|theorem|lemma|inequality|linearity|"
    r"symmetry|algebra|(distribut|associat|commutat)ivity|cauchy|jensen)\b"
)


def is_remark(text: str, is_aside: bool, symbols: Collection[str] = ()) -> bool:
    """Whether the text can be left out: it gives a reason, or it is an aside that sets no condition, and it names
    none of the symbols, nor any letter among its words, except as in "definition of L".

    An aside stands in brackets, in a tag, or over or under a part of the formula.
    """
    words = _WORD.findall(_DEFINED.sub("", text))
    if any(word in symbols or (len(word) == 1 < len(words) and word != "a") for word in words):
        return False
    text = re.sub(r"^\W*(by )?the ", "", text.lower())
    if _MATHEMATICS.search(text):
        return False
    if reason := _REASON.search(text):
        # "The chain rule for vectors" sets no condition, but "by symmetry, if A is square" does.
        return all(
            found.start() > reason.start() and found[0] in ("for", "and", "with", "over")
            for found in _CONDITION.finditer(text)
        )
    return is_aside and not _CONDITION.search(text) and not _PROPERTY.search(text)
