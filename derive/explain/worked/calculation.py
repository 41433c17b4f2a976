"""One step of the working: name = formula = numbers put in = exact ≈ rounded."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from derive.algebra.simplify.as_written import is_rearranged, regrouped
from derive.algebra.simplify.final_form import jump_conditions, where
from derive.core import build, detail
from derive.core.errors import SheetError
from derive.core.idioms import extreme_position, extreme_sought
from derive.core.operations import ALL_SEARCHES, DERIVATIVES
from derive.core.steps import Link, Phrase, Step
from derive.core.substitute import with_parts
from derive.core.tree import Node
from derive.exact.numbers.value import Formula
from derive.explain.worked.lines import Demand, Line, Slots, presented, tidied_algebra
from derive.explain.worked.numerals import (
    by_degree,
    entries_of,
    fractions_in,
    has_logarithm,
    is_plain,
    is_printable,
    is_surd,
    laid_out,
    literal,
    rational,
    signed_sum,
    signed_terms,
    tree_size,
    wieldy_number,
    with_common_root,
    with_literals,
    without_dots,
    without_units,
)
from derive.explain.worked.quantity import Quantity
from derive.explain.worked.scope import Scope
from derive.solve.evaluator import Evaluator

_FORMULA_SIZE = 150
_CONDENSED_ENTRIES = 4
_OBVIOUS_SIZE = 7
_UNFOLDED_SIZE = 16
_CANCELLED_SIZE = 60


class Task(NamedTuple):
    """A quantity to be worked out: `label` = `node`. A `minor` task is printed as a sub-step of the next step."""

    label: Node
    node: Node
    scope: Scope
    caption: Phrase = ()
    minor: bool = False
    # Equal expressions that lead from the label to the node.
    forms: tuple[Node, ...] = ()
    # The line above has just given the formula.
    is_stated: bool = False
    # The reasons for some of the forms, and for the first line with numbers in it.
    reasons: tuple[Link, ...] = ()
    point: Phrase = ()

    def then(self, node: Node, scope: Scope | None = None) -> Task:
        """The same task, carried on with an equal expression."""
        return self._replace(node=node, scope=scope or self.scope, forms=(*self.forms, self.scope.shown(self.node)))


class Chain:
    """The links of a step, built up without repeating a line."""

    def __init__(self, start: Node) -> None:
        self.start = start
        self.links: list[Link] = []
        self.seen = {with_literals(start, False)}

    @property
    def last(self) -> Node:
        return self.links[-1].node if self.links else self.start

    def has(self, node: Node) -> bool:
        """Whether the line is in the chain already. 1/2 prints the same as one number and as a quotient."""
        return with_literals(node, False) in self.seen

    def add(self, equal: bool, node: Node, rule: Phrase = ()) -> None:
        if not self.has(node):
            self.seen.add(with_literals(node, False))
            self.links.append(Link("=" if equal else "≈", node, rule))


class Calculation:
    """A planned step. `templates` are printed with numbers in their slots; `recipe` decides the inputs' digits."""

    def __init__(
        self, task: Task, result: Quantity, slots: Slots, templates: Sequence[Node] = (), recipe: Node | None = None
    ) -> None:
        self.task = task
        self.result = result
        self.slots = slots
        self.templates = templates
        self.recipe = recipe
        self.minor = task.minor
        self.asked = False
        inputs = slots.inputs([*templates, *([recipe] if recipe else [])])
        rounded = [quantity for quantity in inputs if not quantity.stays_exact]
        # Where all is short, √2·√8 = 4 is better than 1.4142·2.8284 ≈ 4.
        # A determinant cancels digits, so it too is better taken from closed forms.
        is_determinant = any(template.op == "det" for template in templates)
        self.exactly = all(quantity.shows_closed_form for quantity in rounded) and (
            not rounded or is_determinant or result.is_short_rational or all(map(_has_only_roots, [*rounded, result]))
        )
        if any(template.contains("compare") and not template.contains("fold") for template in templates):
            self.exactly = self.exactly and all(map(_has_only_roots, rounded))  # Sizes are seen from decimals.
        for quantity in rounded:
            quantity.is_quoted_exactly |= self.exactly
            quantity.is_quoted_rounded |= not self.exactly
        self.demand = None
        if recipe and not self.exactly and not result.value.is_formula and (written := without_dots(recipe)):
            self.demand = Demand(written, result)
        if self.exactly and result.value.rows:
            result.shows_closed_form = result.has_closed_form

    def step(self) -> Step:
        task = self.task
        chain, results = Chain(task.label), task.scope.labels.results
        for form in (*task.forms, task.scope.shown(task.node)):
            # An entry of a point that is written out is left to the line with the numbers put in.
            # So is one of a point with a subscript, as (x₀)₁ is hard to read.
            picked = [part.args[0] for part in form.walk() if part.op == "index"] if task.scope.bound else []
            picks = any(p.op == "matrix" or (p.name[-1:].isdigit() and p not in task.node.free) for p in picked)
            if task.is_stated or (picks and self.templates):
                chain.seen.add(with_literals(form, False))
            elif is_printable(form):
                reason = next((link.rule for link in task.reasons if link.node is form), ())
                chain.add(True, with_parts(form, results) if results else form, reason)
        general = len(chain.links)
        # The digits of a value on the way may be past the limits, though those of the answer are not.
        with suppress(SheetError):
            line = self._add_substituted(chain)
            (self._add_formula if self.result.value.is_formula else self._add_value)(chain, line)
        if task.point and chain.links[general:] and not chain.links[general].rule:
            chain.links[general] = chain.links[general]._replace(rule=task.point)
        return Step(task.caption, chain.start, tuple(chain.links))

    def _add_substituted(self, chain: Chain) -> Line | None:
        """Adds the lines with the numbers put in, and returns the last."""
        if self.demand and not self.demand.met:
            return None
        last = None
        for template in self.templates:
            line = self.slots.fill(template, self.exactly)
            # A formula in exact numbers is not reached through rounded ones.
            is_mixed = self.result.value.is_formula and not line.exact and not self.result.decimals
            # Only the recipe's inputs are given enough digits for the result to follow.
            others = set(self.slots.inputs([template])) - set(self.slots.inputs([self.recipe or template]))
            is_too_rough = self.demand and not line.exact and not all(other.stays_exact for other in others)
            if _is_finished(line.node) or is_mixed or is_too_rough:
                continue
            if not chain.has(line.node) or any(part.function == "sigmoid" for part in line.node.walk()):
                node = presented(line.node)
                chain.add(line.exact or (last is not None and not last.exact), tidied_algebra(node) if last else node)
            last = line
        if last and last.exact and not self.result.value.is_formula:
            shorter = _condensed(last.node, self.slots.evaluator, self.result.decimals)
            is_obvious = tree_size(last.node) <= _OBVIOUS_SIZE and self.result.stays_exact
            has_terms = last.node.op in ("add", "sub") and all(arg.op in ("pow", "map") for arg in last.node.args)
            is_obvious = is_obvious and not has_terms
            is_obvious = is_obvious or 5 * tree_size(shorter) > 4 * tree_size(last.node)
            is_obvious = is_obvious or (self.result.stays_exact and shorter.op == "matrix" and shorter.contains("map"))
            if not is_obvious and not _is_finished(shorter):
                chain.add(True, presented(shorter))
        return last

    def _add_formula(self, chain: Chain, line: Line | None) -> None:
        """Ends the chain with the result in symbols, if that is short."""
        derived = self.task.scope.derived
        form = self.result.value.exact() if self.templates or self.asked else None
        # With symbolic sizes, putting in every definition only makes a formula harder to read.
        limit = _UNFOLDED_SIZE if isinstance(self.result.value, Formula) else _FORMULA_SIZE
        if form and isinstance(self.result.value, Formula) and not self.task.scope.bound:
            self._add_cancellation(chain, form)
        if (
            form is not None
            and tree_size(derived.final_form(form), limit) <= limit
            and not form.contains(*ALL_SEARCHES)
        ):
            form = with_literals(form, self.result.decimals)
            if not is_rearranged(derived.final_form(form), derived.without_jumps(chain.last)):
                chain.add(line is None or line.exact, form)
        links, chain.links, chain.seen = chain.links, [], {chain.start}
        for link in links:
            is_result = link.node is form and link is links[-1]
            stated = by_degree(derived.final_form(link.node)) if is_result else derived.without_jumps(link.node)
            chain.add(link.relation == "=", stated, link.rule or where(jump_conditions(derived.sheet, link.node)))

    def _add_cancellation(self, chain: Chain, form: Node) -> None:
        """Where an inverse or a term cancels, shows the line in which it does."""
        derived = self.task.scope.derived
        unfolded, stated = derived.unfold(self.task.node), derived.final_form(form)
        is_cancelled = derived.cancels_inverse(unfolded) and tree_size(stated) < tree_size(unfolded)
        if is_cancelled and tree_size(unfolded) <= _CANCELLED_SIZE and not unfolded.contains(*ALL_SEARCHES):
            opened = derived.multiplied_out(form)
            chain.add(True, regrouped(form if opened else unfolded))
            if opened:
                chain.add(True, opened, ("multiply out",))
            is_cyclic = any(part.op == "tr" and part.contains("inv") for part in unfolded.walk())
            chain.add(True, stated, ("the trace is cyclic; " * is_cyclic + "a matrix and its inverse cancel",))
        elif self.task.node.op in ("add", "sub") and self.task.node.contains(*DERIVATIVES):
            terms = [derived.final_form(derived.tidied(derived.lower(term))) for term in self.task.node.args]
            if tree_size(stated) < sum(map(tree_size, terms)) <= _UNFOLDED_SIZE:
                chain.add(True, build.rebuild(self.task.node, terms))

    def _add_value(self, chain: Chain, line: Line | None) -> None:
        """Ends the chain with the exact result, the rounded one, or both."""
        result = self.result
        follows = line is None or line.exact
        if result.stays_exact or result.shows_closed_form:
            exact = result.exact_form()
            is_equal = follows or self._equals(line, exact)
            # An irrational number is often at its simplest as the numbers were put in.
            is_wanted = is_plain(exact) or result.is_quoted_exactly or not line or not follows
            is_simple = is_surd(exact, result.decimals)
            is_angle = any(part.function in ("sin", "cos") for part in exact.walk())  # sin 89° is no better as cos 1°.
            if is_wanted or is_simple or (tree_size(exact) < tree_size(chain.last) and not is_angle):
                stated = with_common_root(exact)
                if not is_equal and exact.is_scalar and not result.is_unrounded(0, 0):
                    chain.add(False, result.rounded(0, 0), ("with no rounding, it is ", presented(stated)))
                    return
                if not _is_same_multiple(stated, chain.last):
                    chain.add(is_equal, presented(stated), () if is_equal else ("exactly so, with no rounding",))
            if is_simple and not exact.is_scalar and not result.is_quoted_rounded:
                return
            # The box has the decimals of a matrix of fractions.
            if result.stays_exact and not (self.asked and exact.is_scalar and _has_fractions(exact)):
                return
            if self.minor and not result.is_quoted_rounded and not self.asked:
                return
            follows, line = True, None
        rounded = laid_out(*result.size, result.rounded)
        is_exact = all(result.is_unrounded(*cell) for cell in result.cells) if follows else self._equals(line, rounded)
        chain.add(is_exact, rounded)

    def _equals(self, line: Line | None, result: Node) -> bool:
        if line is None or line.node.contains("dots") or result.contains("dots"):
            return False
        exact = self.slots.evaluator.value(line.node).fractions()
        return exact is not None and exact == self.slots.evaluator.value(result).fractions()


def _is_finished(line: Node) -> bool:
    """Whether the line has no arithmetic left to do, as 2/7 has none."""
    return all(entry.op == "dots" or literal(entry) for entry in entries_of(line))


def _is_same_multiple(product: Node, quotient: Node) -> bool:
    """Whether they are (1/a)v and v/a, which print alike."""
    return quotient.op == "div" and product.args == (build.div(build.ONE, quotient.args[1]), quotient.args[0])


def _has_fractions(node: Node) -> bool:
    return any(number.denominator != 1 for number in fractions_in(node))


def _has_only_roots(quantity: Quantity) -> bool:
    """Whether the quantity has a short closed form with no function but square roots, as a unit vector has."""
    forms = [quantity.exact(i, j) for i, j in quantity.cells]
    functions = {part.function for form in forms if form for part in form.walk() if part.op == "map"}
    return all(forms) and functions <= {"sqrt"} and not quantity.decimals


def _condensed(line: Node, evaluator: Evaluator, decimals: bool) -> Node:
    """The line with its inner arithmetic done, as a hand would do it before the last operation."""
    best = extreme_sought(line)
    if line.contains("dots") or (line.contains("fold") and not best):
        return line

    def evaluated(node: Node) -> Node | None:
        if node.op == "number":
            return node
        try:
            exact = rational(evaluator.value(node)) if node.is_scalar else None
        except SheetError:
            return None
        return None if exact is None else wieldy_number(exact, decimals)

    def evaluated_alike(node: Node) -> Node | None:
        """Beside logarithms that stay, log₂(1/4) stays too."""
        number = evaluated(node)
        return None if number and number.value and has_logarithm(node) else number

    if line.is_scalar and has_logarithm(line) and not best and not evaluated(line):
        return _last_operation(line, evaluated_alike)
    if best:
        return extreme_position(best.kind, build.matrix([evaluated(entry) or entry for entry in best.args[0].args]))
    if line.op != "matrix":
        return _last_operation(line, evaluated) if line.is_scalar else line
    if len(line.args) > detail.shown(_CONDENSED_ENTRIES * line.contains("map"), detail.FULL_ENTRIES):
        return line
    return build.rebuild(line, [evaluated(entry) or _last_operation(entry, evaluated) for entry in line.args])


def _last_operation(node: Node, evaluated: Callable[[Node], Node | None]) -> Node:
    """The scalar with all but its outermost operation evaluated, where the values are short."""

    def inner(part: Node) -> Node:
        return evaluated(part) or without_units(build.rebuild(part, [inner(arg) for arg in part.args]))

    if node.op in ("add", "sub"):
        terms = signed_terms(node)
        if all(term.op == "number" for term, _ in terms):
            return node
        done = [
            inner(term) if positive else evaluated(build.neg(term)) or build.neg(inner(term))
            for term, positive in terms
            if positive or evaluated(term) is not build.ZERO
        ]
        kept = [term for term in done if term is not build.ZERO] or [build.ZERO]
        return signed_sum(done if kept != [build.ZERO] and all(term.op == "number" for term in done) else kept)
    if all(part.op in ("mul", "neg", "number") for part in node.walk()):
        return node
    open_parts = [arg for arg in node.args if arg.op != "number"]
    if node.op in ("div", "mul", "neg") and len(open_parts) == 1 and open_parts[0].op in ("add", "sub", "pow"):
        deeper = _last_operation(open_parts[0], evaluated)
        if deeper is not open_parts[0]:
            shorter = build.rebuild(node, [deeper if arg is open_parts[0] else arg for arg in node.args])
            return without_units(shorter) if deeper is build.ZERO else shorter
    return without_units(build.rebuild(node, [inner(arg) for arg in node.args]))
