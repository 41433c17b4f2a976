r"""Refuses prose that types out a value which varies, as a variant's paper would then contradict itself.

Words are not parsed, so a number counts as such a value unless something shows it to be another: it numbers the
question, it is given to a fixed name, or it stands in the sheet's own formulas, as the 2 of `\frac{1}{2}` may.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from math import isclose
from typing import NamedTuple

from derive.calculus.derived import Derived
from derive.core.errors import Place, SheetError
from derive.core.names import canonical
from derive.core.tree import Node
from derive.solve.evaluator import Evaluator

_WORDS = "zero one two three four five six seven eight nine ten eleven twelve"
_DECIMAL = r"(?:\d{1,30}(?:(?:\.|\{,\})\d{1,30})?|\.\d{1,30})"
_NUMBER = re.compile(
    rf"""\{{\{{ \s*\w+\s* \}}\}} | _\{{[^{{}}]*\}} | _\d+
    | \\[dt]?frac \s* (?: \{{(?P<above>\d{{1,30}})\}} | (?P<top>\d) )
                  \s* (?: \{{(?P<below>[1-9]\d{{0,30}})\}} | (?P<bottom>[1-9]) )
    | (?<![\w.]) (?: (?: (?P<factor>{_DECIMAL}) \s* (?:\\times|\\cdot|[×·]) \s* )? 10\^ \{{? (?P<power>-?\d{{1,3}}) \}}?
                   | (?P<plain> {_DECIMAL} (?:e[-+]?\d{{1,2}})? )
                     (?: /(?P<divisor>[1-9]\d{{0,30}}) | \s?\\?(?P<percent>%) )? )
    | \b (?P<word>{_WORDS.replace(" ", "|")}) \b""",
    re.VERBOSE,
)
_LABEL = re.compile(
    r"(\b(question|problem|exercise|part|task|quiz|test|exam|homework|hw|assignment|sheet|week|lecture|chapter|section"
    r"|figure|table|equation|page|row|column|layer|step|version|variant)\.?|#|§)\s*$",
    re.IGNORECASE,
)
_UNIT = re.compile(r"\s*(marks?|pts|decimal|places|significant|figures|digits|minutes)\b|st\b|nd\b|rd\b|th\b|-?D\b")
# A name, perhaps with an index, that the number after it is given to.
_NAMED = re.compile(
    r"(?<![\w\\])(?P<name>\\?[^\W\d][\w{}\\^*]*)(\[[\d, :]*\])?[\s$]*(\\\))?\s*"
    r"(:?=|≈|\\approx|\bis\b|\bequals\b|\bequal to\b|\bof\b|\bto\b|\bbe\b)"
    r"([\s$(\[−-]|\\[(,; ]|\\left|\\begin\{\w+\})*$"
)
_CONTINUES = re.compile(r"\s*([-+*/^(]|\\(?![)\],; \\]|end|right|q?quad|text))|[^\W\d]")
_MATHEMATICS = re.compile(r"\$+[^$]*\$+|\\[(\[].*?\\[)\]]")
_BETWEEN_ENTRIES = re.compile(r"([\s,;&$\[\]()\\−-]|and)*")
_CONTEXT_LENGTH = 60


class _ProseNumber(NamedTuple):
    """A number in the prose, without its sign."""

    match: re.Match[str]
    value: float
    # How far from it lies a value that rounds to it.
    slack: float

    def matches(self, value: float) -> bool:
        return isclose(self.value, abs(value), rel_tol=1e-12, abs_tol=self.slack)


def refuse_typed_values(derived: Derived, varied: Mapping[str, list[Node]], place: Place) -> None:
    """`varied` holds, for each given that varies, the typed entries that a draw may replace."""
    sheet = derived.sheet
    texts = [(text, place) for text in (sheet.title, *sheet.prose)] + [*sheet.comments]
    for entries in (sheet.definitions, sheet.functions):
        texts += [(entry.caption, entry.place) for entry in entries.values() if not entry.model]
    texts += [(plot.caption, plot.place) for plot in sheet.plots]
    found = [(text, numbers, where) for text, where in texts if (numbers := list(_numbers(text)))]
    if not found:
        return
    values = _Values(derived, varied)
    for text, numbers, where in found:
        for number, following in zip(numbers, [*numbers[1:], None]):
            if name := values.stated_by(number, following):
                start, end = number.match.span()
                excerpt = text[max(start - 25, 0) : end + 10].strip()
                hint = f"write {{{{{name}}}}} in a title, text or plot line" if name in varied else "leave it out"
                message = f'the {number.match[0]} in "{excerpt}" may be the value of {name}, which varies; {hint}'
                raise SheetError(f"{message}. If it is another number, name it and quote that name", where)


def _numbers(text: str) -> Iterator[_ProseNumber]:
    for match in _NUMBER.finditer(text):
        digits, slack = (match["factor"] or match["plain"] or "").replace("{,}", "."), 0.0
        if match["word"]:
            value = float(_WORDS.split().index(match["word"]))
        elif above := match["above"] or match["top"]:
            value = int(above) / int(match["below"] or match["bottom"])
        elif match["power"]:
            value = float(f"{digits or 1}e{match['power']}")
        elif digits:
            scale = 100 if match["percent"] else int(match["divisor"] or 1)
            value, (_, figures, exponent) = float(digits) / scale, Decimal(digits).as_tuple()
            # One figure would match too much by chance.
            slack = 10.0 ** int(exponent) / 2 / scale if int(exponent) < 0 and len(figures) > 1 else 0
        else:
            continue
        before = text[max(match.start() - _CONTEXT_LENGTH, 0) : match.start()]
        if not (_LABEL.search(before) and value.is_integer() or _UNIT.match(text, match.end())):
            yield _ProseNumber(match, value, slack)


def _name_key(name: str) -> str:
    r"""The same for `w_1`, `w1` and `\mathbf{w}_{1}`, and for `y_hat` and `\hat{y}`."""
    name = re.sub(r"\\(hat|tilde|bar)\{?(\\?\w+)\}?", r"\2\1", canonical(name).replace("*", "star"))
    return re.sub(r"\\(math[a-z]+|text[a-z]*|boldsymbol|bm|vec|var)|[\W_]", "", name)


class _Values:
    """The sheet's numbers as typed: those that a variant changes, and those that it keeps."""

    def __init__(self, derived: Derived, varied: Mapping[str, list[Node]]) -> None:
        sheet, self._evaluator = derived.sheet, Evaluator(derived)
        self.varied = varied
        asked = [*(find.node for find in sheet.finds), *(part for claim in sheet.claims for part in claim.parts)]
        asked += [part for plot in sheet.plots for layer in plot.layers for part in layer.parts]
        read = dict.fromkeys(name for node in asked for name in derived.depends_on(node) if name in sheet.definitions)
        results = {name: sheet.node(name) for name in read} | {find.label: find.node for find in sheet.finds}
        self.varying = {name: [x for entry in entries for x in self._floats(entry)] for name, entries in varied.items()}
        for name, node in results.items():
            if name not in varied and not varied.keys().isdisjoint(derived.depends_on(node)):
                self.varying[name] = self._floats(node)
        self.names = {
            _name_key(form): name for name in sheet.definitions for form in (name, sheet.notation.get(name, name))
        }
        trees = [sheet.definitions[name].formula for name in read]
        parts = [part for tree in (*asked, *trees) if tree for part in tree.walk()]
        constants = {abs(Fraction(part.value)) for part in parts if part.op == "number"}
        self.fixed = {0.0, 1.0} | {float(x) for c in constants if 1e-300 < c < 1e300 for x in (c, 1 / c)}
        for name in (name for name in sheet.definitions if sheet.is_size(name)):
            self.fixed.update(self._floats(sheet.node(name)))
        self.counts = {free.name for part in parts if part.op == "span" for free in part.free}

    def _floats(self, node: Node) -> list[float]:
        # What has no value with the typed numbers can't have been typed out.
        with suppress(SheetError):
            value = self._evaluator.value(node)
            return [] if value.is_formula else value.floats()
        return []

    def _assigned_name(self, number: _ProseNumber) -> str | None:
        text, start = number.match.string, number.match.start()
        named = _NAMED.search(text[max(start - _CONTEXT_LENGTH, 0) : start])
        if not named or _CONTINUES.match(text, number.match.end()):
            return None
        key = _name_key(named["name"])
        return self.names.get(key) or self.names.get(key.rstrip("0123456789"))

    def stated_by(self, number: _ProseNumber, following: _ProseNumber | None) -> str | None:
        """The name of a value that varies, and that the number may be."""
        match, text = number.match, number.match.string
        candidates = [name for name, values in self.varying.items() if any(map(number.matches, values))]
        if name := self._assigned_name(number):
            is_scalar_given = name in self.varied and self._is_scalar(name)
            return name if name in candidates or is_scalar_given else None
        spans = (
            formula[0] for formula in _MATHEMATICS.finditer(text) if formula.start() <= match.start() < formula.end()
        )
        in_formula = any(re.search(r"(?<![\\a-zA-Z])[a-zA-Z](?![a-z])|[=<>]|\\in\b", span) for span in spans)
        is_fixed = any(map(number.matches, self.fixed))
        is_listed = following and _BETWEEN_ENTRIES.fullmatch(text, match.end(), following.match.start())
        for name in candidates:
            if match["word"]:
                is_stated = name in self.counts
            elif name not in self.varied:
                is_stated = not is_fixed and (number.slack > 0 or self._is_scalar(name))
            elif following and is_listed and any(map(following.matches, self.varying[name])):
                is_stated = not {number.value, following.value} <= {0, 1}
            else:
                is_stated = not is_fixed or (self._is_scalar(name) and not in_formula)
            if is_stated:
                return name
        return None

    def _is_scalar(self, name: str) -> bool:
        return len(self.varying[name]) == 1
