"""Refuses a model that is no distribution, with its line and its cause."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import combinations, islice

from derive.core import build
from derive.core.errors import SheetError, TooLarge, Undefined, Unsettled
from derive.core.names import scratch
from derive.core.queries import whole
from derive.core.substitute import substitute
from derive.core.tree import Node, reachable
from derive.core.unparse import brief, unparse
from derive.exact.numbers.rounding import Precision
from derive.probability.checks.stated_densities import check_density
from derive.probability.finite.entries_read import NotFinite
from derive.probability.finite.finite_queries import page_of
from derive.probability.finite.network import equations
from derive.probability.finite.specialising import numeral, specialised
from derive.probability.inference import Inference
from derive.probability.model.common_formulas import are_disjoint, with_positions
from derive.probability.model.stated_laws import Law
from derive.probability.model.variables import Model, Variable, drawn_twice, in_order
from derive.probability.moments.model_view import Facts

_MOST_TRIALS = 300
_MOST_DENSITIES = 8
# Where a parent with endless values is tried: so far along its interval, or so far from its one end or from 0.
_SHARES = [Fraction(text) for text in ("0.37", "0.013", "0.987", "1e-9", "0.999999999")]
_DISTANCES = [Fraction(text) for text in ("0.37", "1.37", "0.013", "13.7", "1e-9", "137")]


def check_model(work: Inference) -> None:
    model = work.model
    with suppress(TooLarge):
        if _has_structure(model):
            model = work.unrolled
    _check_graph(work, model)
    checker = _Parameters(work)
    for variable in work.model.variables.values():
        if variable.law.node.name == "Density" and not check_density(work, variable):
            checker.try_density(variable)
    for test, cause, line in work.tables.requirements():
        work.require(work.lowered(test), f"{unparse(line.law)}: {cause}", line.place)
    for variable in model.variables.values():
        if variable.node in work.tables.rows:
            continue
        if variable.law.family:
            work.typed.located(variable.place, checker.check, variable)


def _has_structure(model: Model) -> bool:
    """Whether the steps of some loop differ in what they read, another line draws the same name, or it starts late."""
    names = [whole(node) for node in model.variables]
    looped = [variable for variable in model.variables.values() if variable.loops]
    starts_late = any(source.args[0] is not build.ONE for own in looped for _, source in own.loops)
    return starts_late or any(names.count(whole(own.node)) > 1 or model.parents(own) for own in looped)


def _check_graph(work: Inference, model: Model) -> None:
    """No entry is drawn twice, each one that a law or a query names is drawn, and there is no cycle."""
    open_ended = {whole(node) for node, variable in model.variables.items() if variable.loops}
    ends = [source.args for variable in model.variables.values() for _, source in variable.loops]
    # Loops of unknown length are tried on their first steps, and are not blamed for the entries past those.
    if ends and all(first.is_integer for first, _ in ends) and _has_structure(model):
        with suppress(TooLarge):
            last = max(int(first.value) for first, _ in ends) + 1
            model = Model(
                model.variables.values(), lambda end: work.whole_number(end) if end.is_integer else last
            ).unrolled()
    drawn = {name: parts for name, parts in model.by_name.items() if all(_is_numbered(own.node) for own in parts)}
    for parts in drawn.values():
        kinds = {tuple(pick is build.ALL for pick in own.node.args[1:]) for own in parts}
        for a, b in combinations(parts, 2) if len(kinds) > 1 else ():
            if not are_disjoint(a.node, b.node):
                raise drawn_twice(a, b)
    laws = [(variable.law.node, variable.place) for variable in model.variables.values()]

    def read(part: Node) -> Sequence[Node]:
        """A whole vector is each of its entries."""
        if part in drawn and part not in open_ended and part.shape.is_column and part not in model.variables:
            return [build.index(part, build.number(k + 1)) for k in range(work.whole_number(build.rows(part)) or 0)]
        return part.args[1:] if part.op == "index" and whole(part) in drawn else part.args

    asked = [(node, place) for node, place in work.typed.places.items() if node.op in ("index", "query")]
    for node, place in (*laws, *asked):
        for part in reachable([node], read):
            if part.op == "index" and whole(part) in drawn and _is_numbered(part) and part not in model.variables:
                is_past = whole(part) in open_ended and any(pick.value > 1 for pick in part.args[1:])
                if not is_past and all(are_disjoint(part, own.node) for own in drawn[whole(part)]):
                    raise SheetError(f"{unparse(part)} is never drawn: no '~' line gives it a distribution", place)

    def is_certain(variable: Variable) -> bool:
        """Whether the entries that it reads are known."""
        read = [part for part in variable.law.node.walk() if part.op == "index" and whole(part) in drawn]
        return not variable.loops and all(part in model.variables or whole(part) in model.variables for part in read)

    in_order({variable: model.parents(variable) for variable in model.variables.values() if is_certain(variable)})


def _is_numbered(node: Node) -> bool:
    return all(pick.is_integer or pick is build.ALL for pick in node.args[1:])


class _Parameters:
    """Tests each law's parameters, for each value of its loops' indices and of its parents."""

    def __init__(self, work: Inference) -> None:
        self.work = work
        self._passed: set[Node] = set()

    def check(self, variable: Variable) -> None:
        stated = variable.law.node
        # Its declaration has been checked, and as an assumed equation, symmetry would slow every formula.
        declared = self.work.sheet.properties(stated.args[-1].name) if stated.name == "MultivariateNormal" else set()
        if stated in self._passed or declared & {"positive definite", "positive semidefinite"}:
            return
        for test, cause in variable.law.requirements():
            if not self.work.is_random(test):
                steps = self.work.model.steps(variable) if test.reads_locals else [{}]
                for step in steps:
                    self._test(variable, substitute(test, step), cause, step)
        if self.work.is_random(variable.law.node):
            try:
                self._finite_cases(variable)
            except (NotFinite, TooLarge):
                self._trials(variable)
        self._passed.add(variable.law.node)

    def try_density(self, variable: Variable) -> None:
        """A `Density` that reads parents or an index, at a few of their values."""
        t = build.name(scratch("draw"))
        stated = substitute(variable.law.node, {variable.node: t})
        laws = dict.fromkeys(
            with_positions(substitute(stated, step)) for step in [*self.work.model.steps(variable)] or [{}]
        )
        cases = (specialised(law, point) for law in laws for point in self._points(law, {}))
        for own in islice(cases, _MOST_DENSITIES):
            if own is not stated and not own.reads_locals and not self.work.is_random(own):
                with suppress(Unsettled):
                    check_density(self.work, variable._replace(law=Law(own, t)))

    def _finite_cases(self, variable: Variable) -> None:
        page = page_of(self.work)
        if variable.loops:
            raise NotFinite
        law = page.law(variable.node)
        for case in page.cases(page.operands(law)):
            if (own := specialised(law, case)) not in self._passed:
                try:
                    for test, cause in Law(own, variable.node).requirements():
                        self._test(variable, test, cause, case)
                    self._passed.add(own)
                except Undefined:
                    # The third ball from an urn has no distribution after two draws that can't both be.
                    if type(weight := page.weight(equations(case))) is not Node and not weight:
                        continue
                    if type(weight) is not Node or not self.work.evaluator.truth(
                        build.compare("=", weight, build.ZERO)
                    ):
                        raise

    def _trials(self, variable: Variable) -> None:
        """Tries values that the parents can take. It finds a range that is too wide, but proves nothing."""
        for test, cause in variable.law.requirements():
            if self.work.is_random(test):
                for point in islice(self._points(test, {}), _MOST_TRIALS):
                    found = build.rebuild(test, [specialised(side, point) for side in test.args])
                    if not found.reads_locals and not self.work.derived.free_symbols(found):
                        self._test(variable, found, cause, point)

    def _points(self, node: Node, point: dict[Node, Node]) -> Iterator[dict[Node, Node]]:
        """Values for the variables in the node, and for those that their ranges depend on."""
        model, rest = self.work.model, specialised(node, point)
        looped = {whole(own): variable for own, variable in model.variables.items() if variable.loops}

        def drawn(part: Node) -> Variable | None:
            is_one = part.op == "index" and whole(part) in looped and part.shape == looped[whole(part)].node.shape
            return model.variables.get(part) or (looped[whole(part)] if is_one else None)

        parent = next(filter(drawn, reachable([rest], lambda part: () if drawn(part) else part.args)), None)
        if parent is None or not (variable := drawn(parent)):
            yield point
        elif len(point) < _MOST_TRIALS and variable.law.node.name not in ("Any", "Empirical", "Dirichlet"):
            law = variable.law
            ends = [law.values] if law.values else [end or build.INF for end in law.support]
            reads_itself = any(whole(part) is whole(parent) for end in ends for part in end.walk())
            for known in () if reads_itself else self._points(build.make("vcat", *ends), point):
                for value in self._values(law, parent, [specialised(end, known) for end in ends]):
                    yield from self._points(node, known | {parent: value})

    def _values(self, law: Law, parent: Node, ends: list[Node]) -> list[Node]:
        if any(end.reads_locals or self.work.is_random(end) for end in ends):
            return []
        if law.values:
            return [build.entry(ends[0], k, 0) for k in range(self.work.whole_number(build.rows(ends[0])) or 0)]
        low, high = (None if end is build.INF else end for end in ends)
        if law.is_discrete and low:
            count = self.work.whole_number(build.sub(high, low)) if high else 2
            steps = [*range(min(count or 0, _MOST_TRIALS) + 1), *[137] * (not high)]
            return [specialised(build.add(low, build.number(step)), {}) for step in steps]
        if low and high:
            found = [build.add(low, build.mul(numeral(share, True), build.sub(high, low))) for share in _SHARES]
        else:
            signs = [1] * (not high) + [-1] * (not low)
            found = [
                build.add(low or high or build.ZERO, numeral(sign * gap, True)) for gap in _DISTANCES for sign in signs
            ]
        if parent.is_scalar:
            return [specialised(value, {}) for value in found]
        spread = build.compare("!=", build.make("det", law.node.args[1]), build.ZERO)
        ones = build.make("ones", build.rows(parent), build.cols(parent))
        is_spread = not spread.reads_locals and self.work.evaluator.truth(spread)
        return [build.mul(specialised(value, {}), ones) for value in found] if is_spread else []

    def _test(self, variable: Variable, test: Node, cause: str, case: Mapping[Node, Node]) -> None:
        """Raises if the givens fail it. Otherwise it is kept, for variants."""
        work = self.work
        if test in work.failures or specialised(test, {}) is build.ONE:
            return
        said = f"{unparse(variable.node)} ~ {brief(variable.law.node, 70)}: {cause}"
        where = " and ".join(f"{brief(part)} = {brief(value)}" for part, value in case.items())
        try:
            truth = work.evaluator.truth(test)
        except (Unsettled, TooLarge):
            return
        except Undefined as error:
            raise Undefined(f"{said.removesuffix(cause)}{f'where {where}, ' * bool(case)}{error.message}") from None
        if truth is False:
            detail = self._detail(test)
            but = " ".join(filter(None, [f"where {where}" * bool(case), detail or "it fails" * bool(case)]))
            raise Undefined(f"{said}, but {but}" if but else said, variable.place)
        # A declaration may say that it is a whole number already.
        if test.free and not (
            test.args[1:] and test.args[1].function == "floor" and Facts(work).provisos().holds(test)
        ):
            work.require(test, said + f", also where {where}" * bool(case), variable.place)

    def _detail(self, test: Node) -> str:
        """The number that is wrong."""
        side = test.args[0] if test.op == "compare" else test
        if side.op == "eigenvalues" or (test.relation in (">", ">=") and not side.is_scalar):
            words, side = (
                "it has the eigenvalue" if side.op == "eigenvalues" else "one is",
                build.make("reduce", side, kind="min"),
            )
        elif side.is_scalar and test.relation != "<":
            words = "they add up to" if side.op == "reduce" and test.relation == "=" else "it is"
        else:
            return "it is not symmetric" if test.relation == "=" else ""
        with suppress(SheetError):
            if digits := self.work.evaluator.value(side).decimal(Precision(12, significant=True)):
                return f"{words} {float(digits[0]):.12g}"
        return ""
