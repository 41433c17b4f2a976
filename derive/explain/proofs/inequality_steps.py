"""The steps that show an inequality."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce

from derive.algebra.normal import factoring, signs
from derive.algebra.normal.poly import GiveUp, Poly
from derive.algebra.normal.readback import Writer
from derive.core import build
from derive.core.steps import Link, Phrase, Step, listed
from derive.core.tree import Node
from derive.explain.phrases import enumerated
from derive.prove.setting import Setting
from derive.prove.trusted.facts import Fact
from derive.syntax.assertions import asserted, sentence

_RELATIONS = {allowed: relation for relation, allowed in signs.OF_RELATION.items()}
_FLIPPED = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}
_PLAINLY = {True: "every factor is positive", False: "no part of it is negative"}
_IMAGES = {"square": "squares", "exp": "exponentials", "log": "logarithms"}
# The rules whose result is its premises put together in one formula.
_ASSEMBLED = ("signs", "square", "product", "total", "restated", "summed", "theorem", "form")


def case_text(writer: Writer, subject: Poly, allowed: int) -> Node:
    """A case, in which `subject` has one of the `allowed` signs, as a comparison with no minus on either side."""
    relation = _RELATIONS[allowed]
    plus = Poly.total(part for part in subject.parts() if part.lead > 0)
    if plus.is_number:
        return build.compare(_FLIPPED.get(relation, relation), writer.scalar(plus - subject), writer.scalar(plus))
    return build.compare(relation, writer.scalar(plus), writer.scalar(plus - subject))


def _above_zero(fact: Fact, rule: Phrase = ()) -> Link:
    return Link(">" if fact.is_strict else ">=", build.ZERO, rule)


def _rules_in(fact: Fact) -> list[str]:
    names = {"signs": "the signs of the parts", "square": "squares", "cases": "cases", "summed": "sums term by term"}
    names |= {"mean value": "the mean value theorem", "monotone": "monotony", "discriminant": "the discriminant"}
    own = fact.details[0] if fact.rule == "theorem" else names.get(fact.rule)
    return [name for premise in fact.premises for name in _rules_in(premise)] + [own] * (own is not None)  # type: ignore[list-item]


def _times(a: Node, b: Node) -> Node:
    return build.div(b, a.args[1]) if a.op == "div" and a.args[0] is build.ONE else build.mul(a, b)


class FactWriter:
    """Writes the steps that show a `Fact`: that a polynomial is positive, or not negative."""

    def __init__(self, setting: Setting) -> None:
        self.setting, self.writer = setting, setting.writer
        self._steps: list[Step] = []
        # The conditions in force, each with the words that head each step, if it is a case.
        self._supposed: list[tuple[Node, Phrase]] = []

    def steps(self, fact: Fact, start: Node | None = None, caption: Phrase = ()) -> list[Step]:
        """The last step starts from `start`, which is equal to the fact's polynomial."""
        self._steps = []
        try:
            self._show(fact, start, caption)
        except GiveUp:
            rule = enumerated(_rules_in(fact))
            if start is None:
                return [Step(("That is never negative, by ", *rule, "."))]
            return [Step(caption, start, (_above_zero(fact, rule),))]
        return self._steps

    @property
    def _cases(self) -> list[Phrase]:
        return [words for _, words in self._supposed if words]

    def _add(self, step: Step) -> None:
        caption = step.caption
        if self._cases:
            first = caption[0][:1].lower() + caption[0][1:] if isinstance(caption[0], str) else caption[0]
            caption = ("If ", *listed(self._cases, " and "), ": ", first, *caption[1:])
        self._steps.append(step._replace(caption=caption, supposes=tuple(node for node, _ in self._supposed)))

    @contextmanager
    def _supposing(self, condition: Node, words: Phrase = ()) -> Iterator[None]:
        self._supposed.append((condition, words))
        try:
            yield
        finally:
            self._supposed.pop()

    def _show(self, fact: Fact, start: Node | None = None, caption: Phrase = ()) -> None:
        with self.setting.writing(fact.scope):
            lines = [start or self.writer.scalar(fact.poly)]
            while fact.rule == "restated":
                fact = fact.premises[0]
            reasons: list[str] = []
            if fact.rule in _ASSEMBLED:
                lines.append(self._formula(fact, reasons))
            else:
                lines.append(self.writer.scalar(fact.poly))
                reasons.append(self._argue(fact))
            links = [Link("=", lines[1])] * (lines[1] is not lines[0])
            if lines[-1] is not build.ZERO:
                links.append(_above_zero(fact, enumerated(filter(None, reasons)) or (_PLAINLY[fact.is_strict],)))
            if links and lines[0].op != "number" and not (self._cases and fact.rule == "cases" and not caption):
                self._add(Step(caption or ("Check the sign",), lines[0], tuple(links)))

    def _formula(self, fact: Fact, reasons: list[str]) -> Node:
        """The fact's polynomial in a form that shows its sign. The reasons for that are appended to `reasons`."""
        writer = self.writer
        match fact.rule:
            case "signs":
                if not fact.poly.is_number:
                    reasons.append(self._sign_reason(fact))
                return writer.factored(fact.poly) if self._is_product(fact) else writer.scalar(fact.poly)
            case "square":
                reasons.append("a square is not negative")
                return build.power(writer.scalar(fact.details[0]), build.TWO)
            case "restated":
                return self._formula(fact.premises[0], reasons)
            case "product" | "total":
                unit, join = (build.ONE, _times) if fact.rule == "product" else (build.ZERO, build.add)
                parts = [node for premise in fact.premises if (node := self._formula(premise, reasons)) is not unit]
                return reduce(join, parts) if parts else unit
            case "summed":
                indices = [(writer.local(index), index) for index in fact.details]
                node = self._formula(fact.premises[0], reasons)
                for variable, index in reversed(indices):
                    node = build.fold("sum", variable, build.span(build.ONE, writer.scalar(index.arg)), node)
                return node
            case "theorem":
                reasons.append(fact.details[0])
                return writer.scalar(fact.poly)
            case "form":
                m, v = (writer.matrix(part, settled=True) for part in fact.details)
                self._show(fact.premises[0], caption=("The quadratic form of ", m, " is never negative"))
                reasons.append("that quadratic form")
                return build.times(build.times(build.transpose(v), m), v)
        self._show(fact)
        reasons.append("as shown above")
        return writer.scalar(fact.poly)

    def _is_product(self, fact: Fact) -> bool:
        return not all(signs.holds(self.setting.ctx, part, signs.NONNEGATIVE) for part in fact.poly.parts())

    def _sign_reason(self, fact: Fact) -> str:
        """The fact in force that gives the sign, or '' if it can be read from the formula."""
        known = signs.instances(self.setting.ctx, fact.poly)
        reasons = (own.reason for own in known if own.reason and set(own.poly.terms) & set(fact.poly.terms) - {()})
        return next(reasons, "" if self._is_plainly_nonnegative(fact.poly) else "the signs and ranges of its parts")

    def _is_plainly_nonnegative(self, p: Poly) -> bool:
        """Whether the polynomial is made of sums and products of nonnegative terms."""
        ctx = self.setting.ctx

        def by_terms(part: Poly) -> bool:
            powers = (signs.of_term(ctx, (pair,)) for term in part.terms for pair in term)
            return min(part.terms.values()) > 0 and not any(sign & signs.NEGATIVE for sign in powers)

        if by_terms(p):
            return True
        coefficient, factors = factoring.factor(ctx, p)
        return coefficient > 0 and all(k % 2 == 0 or by_terms(part) for part, k in factors.items())

    def _argue(self, fact: Fact) -> str:
        """Adds the steps that lead to a fact, and returns the reason to print beside its conclusion."""
        writer = self.writer
        match fact.rule:
            case "cases":
                for case, premise in zip(fact.details, fact.premises):
                    supposed = case_text(writer, *case)
                    with self._supposing(supposed, (supposed,)):
                        self._show(premise)
                return "in each case"
            case "monotone":
                function, a, b = fact.details
                sides = [writer.scalar(side) for side in (a, b)]
                for premise in fact.premises[:-1]:
                    if premise.rule != "signs":
                        self._show(premise)
                self._show(fact.premises[-1], caption=(f"Compare the {_IMAGES[function]} of ", *enumerated(sides)))
                return f"their {_IMAGES[function]} are in that order"
            case "discriminant":
                names = ("The leading coefficient", "The constant term", "The discriminant, negated")
                for premise, name in zip(fact.premises, names):
                    self._show(premise, caption=(f"{name}, as a quadratic in ", writer.scalar(fact.details[0])))
                return "a quadratic that never crosses zero"
            case "maximum":
                greatest, best = writer.scalar(fact.details[0].poly), writer.scalar(fact.details[1])
                with self._supposing(build.compare("=", best, greatest), (best, " is the maximum ", greatest)):
                    self._show(fact.premises[0])
                return "the maximum is one of the values"
        variable, start, t, side = fact.details
        x, first, between = (writer.scalar(p) for p in (variable.poly, start, t.poly))
        if fact.premises[0].poly.is_number:
            values = map(writer.scalar, (fact.poly, fact.premises[0].poly))
            # It is about another point than the cases are.
            self._steps.append(sentence(asserted("value at", x, first, *values), "."))
        self._show(fact.premises[0], caption=("The value where ", x, " is ", first))
        rate = ("The slope" if side > 0 else "Minus the slope", " at any ", between, " between ", first, " and ", x)
        is_between = build.compare(">", build.mul(build.sub(between, first), build.sub(x, between)), build.ZERO)
        with self._supposing(is_between):
            self._show(fact.premises[1], caption=rate)
        return "the mean value theorem"
