"""The prover's own argument for an inequality, where no chain in the claim's notation is found."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial, reduce
from itertools import pairwise

from derive.algebra.normal import signs
from derive.algebra.normal.function_atoms import Application
from derive.algebra.normal.poly import Atom, GiveUp
from derive.algebra.written import is_square
from derive.calculus.declared_rules import chain_rule
from derive.core import build
from derive.core.declared import derivative_name
from derive.core.steps import Link, Phrase, Step, enumerated, listed
from derive.core.substitute import replaced
from derive.core.tree import Node
from derive.core.unparse import unparse
from derive.explain.proofs.bounding.workbench import Workbench
from derive.explain.proofs.case_text import case_text
from derive.prove.bounding import reshaping
from derive.prove.bounding.evident_signs import against_zero
from derive.prove.bounding.form_steps import quadratic_form, towards_squares
from derive.prove.bounding.proof_phrases import merged
from derive.prove.setting import Setting
from derive.prove.trusted.facts import Fact
from derive.syntax.assertions import asserted, sentence

DECLARED = "by the sign of each factor"
_PLAIN = ("We have",)
_IMAGES = {"square": "squares", "exp": "exponentials", "log": "logarithms"}
# The rules whose result is its premises put together in one formula.
_ASSEMBLED = ("signs", "square", "product", "total", "restated", "summed", "theorem", "form", "known form")


def _above_zero(fact: Fact, rule: Phrase = ()) -> Link:
    return Link(">" if fact.is_strict else ">=", build.ZERO, rule)


def _rules_in(fact: Fact) -> list[str]:
    names = {"signs": "the signs of the parts", "square": "squares", "cases": "cases", "summed": "sums term by term"}
    names |= {"mean value": "the mean value theorem", "monotone": "monotony", "discriminant": "the discriminant"}
    own = fact.details[0] if fact.rule == "theorem" else names.get(fact.rule)
    return [name for premise in fact.premises for name in _rules_in(premise)] + [own] * (own is not None)  # type: ignore[list-item]


def _rewriting(start: Node, result: Node) -> str:
    """What was done to bring a formula to this form."""
    if any(result.contains(op) and not start.contains(op) for op in ("eigenvalues", "eigenvectors")):
        return "the spectral theorem"
    before = set(map(unparse, filter(is_square, start.walk())))
    squares = [part for part in result.walk() if is_square(part) and part.args[0].args and unparse(part) not in before]
    if result.op in ("mul", "div", "pow") and not result.contains("fold", "norm", "matmul"):
        return "factorise"
    if result.contains("compare") or not squares:
        return "rewrite"
    if result.contains("fold", "norm", "matmul"):
        return "collect into squares"
    return "complete the square" if any(square.args[0].op in ("add", "sub") for square in squares) else "rewrite"


def _times(a: Node, b: Node) -> Node:
    return build.div(b, a.args[1]) if a.op == "div" and a.args[0] is build.ONE else build.mul(a, b)


class FactWriter:
    """Writes the steps that show a `Fact`: that a polynomial is positive, or not negative."""

    def __init__(self, setting: Setting) -> None:
        self.setting, self.writer = setting, setting.writer
        self._steps: list[Step] = []
        self._bench = Workbench(setting)
        self._whole: Fact | None = None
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
            rest = () if caption == _PLAIN else (": ", first, *caption[1:])
            caption = ("If ", *listed(self._cases, " and "), *rest)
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
            first = start or self.writer.scalar(fact.poly)
            while fact.rule == "restated":
                fact = fact.premises[0]
            if fact.rule not in _ASSEMBLED:
                reason, has_caption = self._argue(fact), bool(caption) and not start
                if has_caption and first.op != "number":
                    self._add(Step(caption, first, (_above_zero(fact, (reason,)),)))
                elif first.op != "number" and not (self._cases and fact.rule == "cases"):
                    self._add(sentence("So ", asserted("compared", self._comparison(fact, start)), f" ({reason})."))
                return
            reasons: list[Phrase] = []
            self._whole = fact
            last = self._formula(fact, reasons)
            lines = [(first, "")]
            if start and self._bench.unfolded(start).contains("matrix"):
                lines.append((self.writer.scalar(fact.poly), "multiply out"))
            lines.append((last, _rewriting(first, last)))
            links = [Link("=", b, (why,)) for (a, _), (b, why) in pairwise(lines) if unparse(a) != unparse(b)]
            if links and (used := self._equations_in(fact, first, last)):
                links[-1] = links[-1]._replace(rule=(*links[-1].rule, ", with ", *used))
            links += [_above_zero(fact, merged(reasons))] * (last is not build.ZERO)
            if links and first.op != "number":
                self._add(Step(caption or _PLAIN, first, tuple(links)))

    def _equations_in(self, fact: Fact, first: Node, last: Node) -> Phrase:
        """The assumed equations that the step from the first line to the last may rest on."""
        ctx = self.setting.ctx
        with suppress(GiveUp):
            if not (first.reads_locals or last.reads_locals or self._cases):
                return self._bench.equations_for(first, last)
            if ctx.scope.relations and ctx.settle(fact.poly) != fact.poly:
                return listed([(known,) for known in self._bench.assumed() if known.relation == "="])
        return ()

    def _comparison(self, fact: Fact, start: Node | None = None) -> Node:
        if start:
            sides = start.args if start.op == "sub" else (start, build.ZERO)
            return build.compare(">" if fact.is_strict else ">=", *sides)
        return case_text(self.writer, fact.poly, signs.POSITIVE if fact.is_strict else signs.NONNEGATIVE)

    def _formula(self, fact: Fact, reasons: list[Phrase]) -> Node:
        """The fact's polynomial in a form that shows its sign. The reasons for that are appended to `reasons`."""
        writer = self.writer
        match fact.rule:
            case "signs":
                node = writer.factored(fact.poly) if self._is_product(fact) else writer.scalar(fact.poly)
                reasons.append(() if fact.poly.is_number else self._sign_reason(fact, node))
                return node
            case "square":
                reasons.append(("a square is not negative",))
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
                if len(indices) == 1 and (length := self._squared_length(node, *indices[0])):
                    return length
                for variable, index in reversed(indices):
                    node = build.fold("sum", variable, build.span(build.ONE, writer.scalar(index.arg)), node)
                return node
            case "theorem":
                for premise in (premise for premise in fact.premises if premise.rule != "signs"):
                    self._show(premise)
                if fact.details[1:] and isinstance(fact.details[1], Application):
                    return self._of_declared(fact, reasons)
                reasons.append((fact.details[0], ": ", self._comparison(fact)))
                return writer.scalar(fact.poly)
            case "known form":
                matrix, parts = fact.details
                blocks = [writer.matrix(part, settled=True) for part in parts]
                kind = "definite" if self.setting.reader.semidefinite[matrix] else "semidefinite"
                reasons.append((matrix, f" is positive {kind}"))
                return quadratic_form(matrix, build.make("vcat", *blocks) if len(blocks) > 1 else blocks[0])
            case "form":
                m, v = (writer.matrix(part, settled=True) for part in fact.details)
                form = quadratic_form(m, v)
                links = towards_squares(self._bench, form) if fact.premises[0].rule == "signs" else []
                if link := against_zero(self._bench, shown := links[-1].node if links else form, ">="):
                    reasons.append(link.rule)
                    return shown
                self._show(fact.premises[0], caption=("The quadratic form of ", m, " is never negative"))
                reasons.append((m, " is positive semidefinite"))
                return form
        self._show(fact)
        reasons.append(("as shown above",))
        return writer.scalar(fact.poly)

    def _of_declared(self, fact: Fact, reasons: list[Phrase]) -> Node:
        """A bound on a declared function, with the gap above a tangent kept as f(y) − f(x) − ∇f(x)ᵀ(y − x)."""
        ctx, (words, first, *rest) = self.setting.ctx, fact.details
        name = build.local(derivative_name(first.function, ctx.signatures[first.function], first.by))
        if not rest:
            reasons.append((name, words.removeprefix("the function"), ", so ", self._comparison(fact)))
            return self.writer.scalar(fact.poly)
        if rest[2:]:
            middle, a, b = (self.writer.scalar(point.value(ctx)) for point in (first, *rest[:2]))
            weights = map(self.writer.factored, (rest[2], 1 - rest[2]))
            chord = build.add(*map(reshaping.product, weights, (a, b)))
            why = " is convex, so it lies below" if rest[3] > 0 else " is concave, so it lies above"
            reasons.append((name, f"{why} its chord between ", a, " and ", b))
            return build.sub(*(chord, middle)[:: rest[3]])
        start, end = (self.writer.scalar(point.value(ctx)) for point in (first, rest[0]))
        steps = {a: build.sub(b, a) for a, b in zip(start.args, end.args)}
        rise = chain_rule(self.setting.sheet, start, steps.get)
        if not rise or len(steps) < len(start.args):
            raise GiveUp
        why = f" is {'strictly ' * fact.is_strict}" + (
            "convex, so it lies above" if rest[1] > 0 else "concave, so it lies below"
        )
        reasons.append((name, f"{why} its tangent at ", *listed(list(zip(start.args)))))
        return build.sub(build.sub(end, start), rise) if rest[1] > 0 else build.sub(build.add(start, rise), end)

    def _squared_length(self, term: Node, variable: Node, index: Atom) -> Node | None:
        """The sum of the term as a multiple of a squared norm, where the claim is written in vectors."""
        parts = reshaping.factors(term)
        moving = [part for part in (*parts.above, *parts.below) if variable in part.free]
        has_sums = any(tree.contains("fold", "reduce") for tree in self.setting.parts)
        if has_sums or len(moving) != 1 or not is_square(moving[0]) or moving[0] in parts.below:
            return None
        vector = self.writer.array(self._bench.value(moving[0].args[0]), (index, None))
        if vector.contains("fold") or not self._bench.uses_notation_of(vector, *self.setting.parts):
            return None
        return parts.without(parts.above.index(moving[0])).scaling(reshaping.squared(reshaping.magnitude(vector)))

    def _is_product(self, fact: Fact) -> bool:
        return not all(signs.holds(self.setting.ctx, part, signs.NONNEGATIVE) for part in fact.poly.parts())

    def _sign_reason(self, fact: Fact, node: Node) -> Phrase:
        """What shows the sign of the fact's polynomial, which is written as `node`."""
        known = signs.instances(self.setting.ctx, fact.poly)
        reasons = [own.reason for own in known if own.reason and set(own.poly.terms) & set(fact.poly.terms) - {()}]
        with suppress(GiveUp):
            link = against_zero(self._bench, node, ">" if fact.is_strict else ">=")
            if (
                link
                and link.rule
                and not (len(link.rule) == 1 and set(reasons) - {signs.ASSUMED, "where it is defined"})
            ):
                return link.rule
        return (next(iter(reasons), "in this case" if self._cases else self._by_declaration(fact)),)

    def _by_declaration(self, fact: Fact) -> str | Node:
        """The comparison itself, unless it is all that the step says."""
        return self._comparison(fact) if fact is not self._whole else DECLARED

    def _each_case(self, fact: Fact) -> None:
        """Where the lines for < and for > are the same, they are printed once, for ≠."""

        shown, first = list[Step](), 0
        for (gap, sign), premise in zip(fact.details, fact.premises):
            count, supposed = len(self._steps), case_text(self.writer, gap, sign)
            with self._supposing(supposed, (supposed,)):
                self._show(premise)
            if sign not in (signs.NEGATIVE, signs.POSITIVE):
                continue
            widen = partial(replaced, old=supposed, new=case_text(self.writer, gap, signs.NONZERO))
            own = [s.with_nodes(widen)._replace(supposes=tuple(map(widen, s.supposes))) for s in self._steps[count:]]
            if own and own == shown:
                self._steps[first : first + len(own)], self._steps[count:] = own, []
            shown, first = own, count

    def _argue(self, fact: Fact) -> str:
        """Adds the steps that lead to a fact, and returns the reason to print beside its conclusion."""
        writer = self.writer
        match fact.rule:
            case "cases":
                self._each_case(fact)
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
