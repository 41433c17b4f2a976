"""A solved sheet: its answers, and the verdicts on its checks, givens and claims."""

from __future__ import annotations

from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from math import inf
from typing import TYPE_CHECKING, Any

from derive.algebra.simplify.final_form import jump_conditions
from derive.answers.checks import Checker, Conflict, Outcome
from derive.answers.found import Answer, has_work_left, open_iteration
from derive.answers.taylor_forms import taylor_form
from derive.calculus.derived import Derived
from derive.core import build
from derive.core.errors import BrokenAssumption, Place, TooLarge, Undefined, Unsettled
from derive.core.host_state import guarded_class
from derive.core.names import canonical
from derive.core.operations import ALL_SEARCHES, POINT_SEARCHES, REBINDERS
from derive.core.programme import is_identity
from derive.core.sheet import Check, Remark
from derive.core.tree import Node
from derive.core.unparse import unparse
from derive.exact.numbers.rounding import Precision
from derive.exact.numbers.value import Formula, Value
from derive.explain.worked.formulas import from_assumptions, ignores_assumptions
from derive.solve.evaluator import Evaluator

if TYPE_CHECKING:
    from derive.calculus.integrals.closing import Closed
    from derive.core.document import Report
    from derive.prove.verdicts import Verdict
    from derive.teaching.causes.diagnosis import Cause


_EXACT_SIDE = 12
UNCERTIFIED = "computed in floating point with NumPy: the digits are not certified"


@guarded_class
class Solution:
    """Values are found at once, so a bad sheet raises here. Proofs, causes and steps wait until they are wanted."""

    def __init__(
        self, derived: Derived, precision: Precision | None = None, use_numpy: bool = False, detail: str = "normal"
    ) -> None:
        self.derived = derived
        self.sheet = sheet = derived.sheet
        self.precision = precision or Precision(*sheet.precision or ())
        self.asks_for_digits = bool(precision or sheet.precision)
        self.use_numpy = use_numpy
        # How much working its reports show: brief, normal or full.
        self.detail = detail
        self.evaluator = Evaluator(derived)
        self._floats: dict[Node, Value] = {}
        self._checker = Checker(self.evaluator, self.value_of, floating=use_numpy)
        sheet.located(Place(self.sheet.file, 1), self.evaluator.check_declarations, use_numpy)
        for condition, place in self.sheet.assumptions:
            sheet.located(place, self._check_assumption, condition)
        for search in filter(is_identity, sheet.places):
            sheet.located(sheet.places[search], self._check_identity, search)
        self.answers = [sheet.located(find.place, self._answer, find.label, find.node) for find in sheet.finds]
        self.checks = [sheet.located(check.place, self._checker.outcome, check) for check in sheet.checks]
        # The givens that the other givens determine, each compared with the value that they imply.
        self.comparisons = [self._compare(name) for name in derived.compared_givens]
        self.conflicts = [
            Conflict(outcome.check.label, outcome.check.place, outcome)
            for outcome in self.comparisons
            if outcome.verdict == "wrong"
        ]

    def __getitem__(self, name: str) -> Answer:
        for answer in self.answers:
            if answer.name == name:
                return answer
        node = self.sheet.node(canonical(name))
        entry = self.sheet.definitions.get(node.name) or self.sheet.symbols[node.name]
        return self.sheet.located(entry.place, self._answer, node.name, node)

    @cached_property
    def verdicts(self) -> list[Verdict]:
        if not self.sheet.claims:
            return []
        from derive.answers.closed_claims import decided
        from derive.prove.verdicts import share_lemmas

        verdicts = [self.sheet.located(claim.place, decided, self.evaluator, claim) for claim in self.sheet.claims]
        share_lemmas(verdicts)
        return verdicts

    @cached_property
    def causes(self) -> list[Cause | None]:
        """For each check, the slip that reproduces its stated value. The search is exact, so NumPy runs go without."""
        if self.use_numpy or all(outcome.verdict != "wrong" for outcome in self.checks):
            return [None] * len(self.checks)
        from derive.teaching.causes.diagnosis import find_causes

        return find_causes(self)

    @property
    def warnings(self) -> tuple[Remark, ...]:
        return self.sheet.warnings

    @property
    def status(self) -> int:
        """1 if something is refuted, wrong or in conflict, else 3 if something is undecided or unfinished, else 0."""
        verdicts = [outcome.verdict for outcome in (*self.checks, *self.comparisons)]
        verdicts += ["undecided" for answer in self.answers if not answer.finished]
        for verdict in self.verdicts:
            unwanted = "refuted" if verdict.claim.expects_proof else "proved"
            verdicts.append("wrong" if verdict.verdict == unwanted else verdict.verdict)
        return 1 if "wrong" in verdicts else 3 if "undecided" in verdicts else 0

    def value_of(self, node: Node) -> Value:
        """The value of an expression in the sheet's names: exact, or NumPy's if `use_numpy`."""
        if not self.use_numpy or not node.contains("name", "table"):
            return self.evaluator.value(node)
        if node not in self._floats:
            self._floats[node] = self._exactly_if_delicate(node) or _numpy_value(self.derived, node)
        return self._floats[node]

    def _exactly_if_delicate(self, node: Node) -> Value | None:
        """Floating point can't be sure of a search or a kink, so the exact route takes them where they are small."""
        derived = self.derived
        trees = [derived.lower(node), *map(derived.meaning, derived.depends_on(node))]
        parts = [part for tree in trees if tree for part in tree.walk()]
        if None in trees or not any(
            part.op in ALL_SEARCHES or part.function == "step" or part.op == "cases" for part in parts
        ):
            return None
        for part in parts:
            # Only a range has a length that no other part bounds.
            unknown = inf if part.op == "span" else 0
            if any((self.sheet.bound_size(size) or unknown) > _EXACT_SIDE for size in part.shape):
                return None
        with suppress(Unsettled, TooLarge):
            value = self.evaluator.value(node)
            return value if value.decimal(self.precision) is not None else None
        return None

    def report(self, kind: str = "solve") -> Report:
        """The kinds are solve (the worked solution), verify, key and paper (the question alone)."""
        from derive.explain.report import write_report

        return write_report(self, kind)

    def record(self) -> dict[str, Any]:
        """What `--json` prints."""
        record: dict[str, Any] = {
            "file": self.sheet.file,
            "answers": [answer.record() for answer in self.answers],
            "claims": [_claim_record(verdict) for verdict in self.verdicts],
            "checks": [_check_record(outcome, cause) for outcome, cause in zip(self.checks, self.causes)],
            "conflicts": [{"line": conflict.place.line, "name": conflict.name} for conflict in self.conflicts],
            "error": None,
        }
        warnings = [{"line": warning.place.line, "message": warning.message} for warning in self.warnings]
        if self.use_numpy:
            record["certified"] = False
            warnings.append({"line": 1, "message": UNCERTIFIED})
        return record | ({"warnings": warnings} if warnings else {})

    def _check_assumption(self, condition: Node) -> None:
        """Raises if the givens break the assumption. An assumption about symbols is left to the claims."""
        derived = self.derived
        # Probabilities that add up to 1 seldom do in floating point.
        is_floating = self.use_numpy and condition not in self.sheet.failures
        if is_floating and all(map(derived.meaning, derived.depends_on(condition))):
            is_broken = not all(self.value_of(condition).cells)
        else:
            is_broken = self.evaluator.truth(condition) is False
        if is_broken:
            raise BrokenAssumption(
                f"the givens break the assumption {unparse(condition)}",
                node=condition if condition in self.sheet.failures else None,
            )

    def _answer(self, name: str, node: Node) -> Answer:
        value = self.value_of(node)
        if law := self.sheet.law_of(node):
            answer = Answer(name, node, value, self.precision, self.sheet)
            answer.certified = not self.use_numpy
            answer.law = law, [self._answer(name, parameter) for parameter in law.args]
            return answer
        if step := from_assumptions(self.derived, node, value):
            answer = Answer(name, node, self.evaluator.value(step.links[-1].node), self.precision, self.sheet)
            answer.is_deduced = True
            return answer
        if isinstance(value, Formula) and value.node.op == "solutions":
            value = self.evaluator.listed_solutions(node) or value
        typed = self.derived.formula_of(node)
        if typed.op in ("rank", "nullspace") and value.is_formula and (found := self.evaluator.derivations.of(typed)):
            self._spot_check(node, found.answers[0], ())
            value = self.evaluator.value(found.answers[0])
        conditions: tuple[Node, ...] = ()
        polynomial = taylor_form(self.evaluator, typed) if value.is_formula else None
        if polynomial and not polynomial.formula.contains("matrix"):
            self._spot_check(node, polynomial.formula, ())
            value = Formula(polynomial.formula, self.sheet)
        elif value.is_formula and (stated := self._in_closed_form(node)):
            conditions = tuple(test for test in stated.conditions if not self.evaluator.truth(test))
            self._spot_check(node, stated.formula, conditions)
            value = self._as_value(stated.formula)
        if has_work_left(value) and (closed := self.evaluator.derivations.closed_form(node, False)):
            self._spot_check(node, closed.formula, closed.conditions)
            value = self._as_value(closed.formula)
            conditions = closed.conditions
        if not self.use_numpy and (form := open_iteration(value)):
            from derive.prove.recurrences import without_iterations

            solved, needs = without_iterations(self.derived, form)
            if solved is not form:
                value, conditions = self.evaluator.value(solved), (*conditions, *needs)
                self._spot_check(node, solved, conditions)
        if not value.is_formula and self.derived.free_symbols(node) and self.derived.has_derivative(node):
            conditions += self._jumps(node)
        if value.is_formula and self.sheet.assumptions and (form := value.exact()):
            self._require_value(form)
        if value.is_formula:
            conditions += tuple(self.derived.query_conditions(node, self.sheet.query_conditions))
        answer = Answer(name, node, value, self.precision, self.sheet, not self.use_numpy, conditions)
        answer.ignores_assumptions = typed.op not in ALL_SEARCHES and ignores_assumptions(self.derived, node, value)
        if not self.use_numpy:
            _ = answer.digits  # A digit that cannot be settled is reported now, with the line that asks for it.
        return answer

    def _as_value(self, formula: Node) -> Value:
        has_entries = formula.contains("matrix", "table") or not formula.free
        return self.evaluator.value(formula) if has_entries else Formula(formula, self.sheet)

    def _require_value(self, form: Node) -> None:
        """Raises if the assumed values leave a formula with none, as a sum of 0 does its logarithm."""
        if (used := self.derived.assumptions_in(form)) and not form.contains("cases", "fold"):
            try:
                for part in self.derived.final_form(form).walk():
                    if part.op in ("map", "div", "pow") and not (part.args[-1].free or part.reads_locals):
                        self.evaluator.value(build.div(build.ONE, part.args[1]) if part.op == "div" else part)
            except Undefined as error:
                raise Undefined(f"as {unparse(used[0])} is assumed, this has no value: {error.message}") from None

    def _in_closed_form(self, node: Node) -> Closed | None:
        stated = self.derived.in_closed_form(node)
        return stated if stated and False not in map(self.evaluator.truth, stated.conditions) else None

    def _jumps(self, node: Node) -> tuple[Node, ...]:
        """Where a derivative that comes to a number holds: that of sign(x) is 0 only where x ≠ 0."""
        derived = self.derived
        formula = (derived.meaning(node.name) if node.op == "name" else None) or derived.lower(node)
        # Under a rebinding a name means something else, but a search over a local rebinds no name.
        binders = [part for part in formula.walk() if part.op in REBINDERS]
        is_plain = all(part.op in POINT_SEARCHES and part.args[0].op == "local" for part in binders)
        tests = jump_conditions(self.sheet, formula) if is_plain else []
        return tuple(
            test for test in tests if test.is_scalar and not test.reads_locals and self.evaluator.truth(test) is None
        )

    def _spot_check(self, node: Node, formula: Node, conditions: tuple[Node, ...]) -> None:
        from derive.answers.spot_check import spot_check

        spot_check(self.derived, node, formula, conditions)

    def _check_identity(self, search: Node) -> None:
        from derive.answers.spot_check import check_identity

        if not search.position and not search.reads_locals:
            check_identity(self.derived, search)

    def _compare(self, name: str) -> Outcome:
        definition = self.sheet.definitions[name]
        assert definition.given is not None
        check = Check(name, definition.node, definition.given, definition.given_place or definition.place)
        return self.sheet.located(check.place, self._checker.outcome, check)


def _numpy_value(derived: Derived, node: Node) -> Value:
    import numpy

    from derive.codegen.generated import numeric_value

    array = numeric_value(derived, node)
    if not numpy.isfinite(array).all():
        raise Undefined(f"{unparse(node)} is not finite in floating point; solve without --numpy to see why", node=node)
    # The shortest decimal that names the float: 0.125 and 0.35 then round as the ties that they stand for.
    return Value.of([[Fraction(repr(entry)) for entry in row] for row in array.astype(float).tolist()])


def _claim_record(verdict: Verdict) -> dict[str, Any]:
    point = verdict.counterexample
    return {
        "line": verdict.claim.place.line,
        "verdict": verdict.verdict,
        "link": verdict.link,
        "confirmed": verdict.confirmed > 0,
        "counterexample": None if point is None else {name: unparse(node) for name, node in point.items()},
    }


def _check_record(outcome: Outcome, cause: Cause | None) -> dict[str, Any]:
    return {
        "line": outcome.check.place.line,
        "verdict": outcome.verdict,
        "cause": cause and {"kind": cause.kind, "message": cause.message},
    }
