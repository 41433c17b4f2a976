"""A derivative: the chain rule first, and then the numbers in the formula that it gives."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from derive.algebra.simplify.as_written import is_rearranged, regrouped
from derive.algebra.simplify.final_form import sides
from derive.calculus.derived import Derived
from derive.calculus.working.partials import MOST_PARTIALS
from derive.calculus.working.rule_lines import chain_of
from derive.calculus.working.usual_forms import is_by_selectors
from derive.core import build
from derive.core.errors import SheetError
from derive.core.names import split_label
from derive.core.operations import APPLICATIONS, DERIVATIVES
from derive.core.steps import Link, Phrase, Step, listed
from derive.core.substitute import replaced, substitute, transform
from derive.core.tree import AT_POINT, DIFFERENTIAL, Node, reachable
from derive.exact.numbers.value import Formula
from derive.explain.worked.calculation import Task
from derive.explain.worked.formulas import has_givens, written_out
from derive.explain.worked.numerals import by_degree, is_printable, tree_size
from derive.explain.worked.quantity import Quantity
from derive.explain.worked.scope import Scope

if TYPE_CHECKING:
    from derive.explain.worked.planner import Planner

# A longer formula is left in terms of the derivatives before it, which then get numbers of their own.
_LONGEST_EXPANSION = 18
_LONGEST_POINT = 8
_LONGEST_ENTRY = 60
_KINKS = {"compare", "cases", "sort", "abs", "relu", "max", "min", "step", "sign", "floor", "ceil"}


def by_deriving(planner: Planner, task: Task, result: Quantity) -> None:
    derived, derivative = planner.derived, only_derivative(task.node)
    assert derivative is not None
    if task.node in planner.asked and isinstance(result.value, Formula) and (entry := derived.typical_entry(task.node)):
        return planner.conclude(task, entry.start, *entry.links)
    formula = derived.lower(task.node)
    if task.label.op == "name" and planner.formula(name := split_label(task.label.name)[0]) is task.node:
        formula = derived.formula(name) or formula
    formula = derived.without_jumps(formula)
    planner.prepare(formula, task.scope)
    earlier = planner.derivations.get(derivative)
    steps = (earlier,) if earlier and task.minor else derived.derivation(derivative)
    if task.scope is planner.root and (listed_steps := _from_entries(planner, derivative, steps)):
        *before, last = listed_steps
        # The table ends as the answer is written.
        if task.node is derivative and result.value.is_formula and (table := result.value.exact()):
            last = last._replace(links=(*last.links[:-1], last.links[-1]._replace(node=table)))
        steps, formula = (*before, last), replaced(task.node, derivative, last.links[-1].node)
    if steps and result.value.is_formula and _is_finished_by(planner, task, formula, steps[-1]):
        return _in_symbols(planner, task, result, steps)
    if steps and not result.value.is_formula:
        last, steps = steps[-1], tuple(_unexpanded(planner, task, step) for step in steps)
        if (steps[-1] != last or last is earlier) and last.start is derivative:
            formula = replaced(task.node, derivative, steps[-1].links[-1].node)
    if (x := derivative.args[1]).op == "name" and task.scope is planner.root:
        task = task._replace(point=_point(formula, x, planner.formula(x.name)))
    is_at_hand = planner.knows(formula, task.scope) or not planner.has_method(formula, task.scope)
    if steps and _joins_the_chain(planner, task, steps[-1]) and is_at_hand:
        planner.add_derivation(*steps[:-1])
        planner.derivations[derivative] = steps[-1]
        joined = task.then(formula)
        forms = (*joined.forms, *[link.node for link in steps[-1].links])
        return planner.plan_from(joined._replace(forms=forms, reasons=steps[-1].links), result)
    planner.add_derivation(*steps)
    is_stated = bool(steps and steps[-1].links) and (steps[-1].start, steps[-1].links[-1].node) == (task.label, formula)
    is_stated = is_stated and planner.ends_with(steps[-1]) and not planner.has_method(formula, task.scope)
    # Under new values, the derivative would only be said again with all those values written beside it.
    rest = task._replace(node=formula) if task.scope.changes(task.node) else task.then(formula)
    if task.point and not task.minor and (label := with_its_point(derived, task.label)) is not task.label:
        rest = rest._replace(label=label, forms=(), point=())
    return planner.plan_from(rest._replace(is_stated=is_stated), result)


def _from_entries(planner: Planner, node: Node, steps: tuple[Step, ...]) -> tuple[Step, ...]:
    """Partial derivatives in place of steps that would select entries, if the variable has only a few."""
    derived, (function, x) = planner.derived, node.args
    if node.op == "diff" or x.op != "name" or x.is_scalar or function.contains(*DERIVATIVES):
        return ()
    lines = [link.node for step in steps for link in step.links]
    is_picked = any(part.op == "index" and part.args[0].name == DIFFERENTIAL for line in lines for part in line.walk())
    if not is_picked and not any(is_by_selectors(line, stacks=not derived.meaning(x.name)) for line in lines):
        return ()
    # These have no slope at some points, which the steps at hand say.
    if any({part.op, part.function, part.kind} & _KINKS for part in derived.parts(derived.lower(function))):
        return ()
    with suppress(SheetError):
        point = planner.root.value(x)
        if isinstance(point, Formula) or not 1 < point.rows * point.cols <= MOST_PARTIALS:
            return ()
        entries = [build.entry(x, i, j) for i in range(point.rows) for j in range(point.cols)]
        letters = {build.name(f"{x.name} {place}"): entry for place, entry in enumerate(entries)}
        value = planner.root.value(build.at(function, {x: build.matrix(letters, point.cols)}))
        if isinstance(value, Formula) or value.rows * value.cols > MOST_PARTIALS**2:
            return ()
        cells = [value.entry(i, j).exact() for i in range(value.rows) for j in range(value.cols)]
        parts = [by_degree(substitute(cell, letters)) for cell in cells if cell and tree_size(cell) <= _LONGEST_ENTRY]
        if len(parts) == len(cells) and function.is_scalar == (len(parts) == 1):
            listing = build.scalar_or_matrix(parts, value.cols)
            return derived.derivation_from_entries(node, build.matrix(entries, point.cols), listing)
    return ()


def _point(formula: Node, variable: Node, value: Node | None) -> Phrase:
    """'at x = 2', which sets a general formula in x alone apart from its value."""
    is_short = value and not value.free and value.shape.is_column and tree_size(value) <= _LONGEST_POINT
    return ("at ", build.compare("=", variable, value)) if value and is_short and {*formula.free} == {variable} else ()


def with_its_point(derived: Derived, node: Node) -> Node:
    """∇f as ∇f(1, 1), where f is a function of x alone and x is a short list of numbers."""
    if node.op not in ("grad", "hessian") or any(arg.op != "name" for arg in node.args):
        return node
    formula, point = (derived.typed(arg.name) for arg in node.args)
    if not (formula and point and point.op == "matrix" and _point(formula, node.args[1], point)):
        return node
    pairs = [part for place, entry in enumerate(point.args) for part in (build.local(f"entry {place}"), entry)]
    return build.make("call", node, *pairs, name=AT_POINT)


def is_directional(planner: Planner, node: Node, scope: Scope) -> bool:
    """Whether an `at` is the derivative of an array's function along a line, in symbols."""
    body, derived = node.args[0], planner.derived
    if body.op != "diff" or len(node.bindings) != 1 or scope is not planner.root:
        return False
    if node.args[1] is not body.args[1] or node.args[2].op != "number" or node.args[2].value:
        return False
    names = [free for free in body.free if free.op == "name"]
    is_symbolic = not any(derived.meaning(name.name) for name in names) and not body.args[0].contains(*DERIVATIVES)
    return is_symbolic and not all(name.is_scalar for name in names) and bool(derived.derivation(body))


def by_direction(planner: Planner, task: Task, result: Quantity) -> None:
    derived, body = planner.derived, task.node.args[0]
    *before, last = derived.derivation_along_a_line(body)
    planner.add_derivation(*before, last)
    line = substitute(last.links[-1].node, dict(task.node.bindings))
    line = regrouped(transform(line, _without_zero))
    links = [Link("=", line, ("at ", build.compare("=", *task.node.bindings[0])))]
    links.append(Link("=", derived.final_form(result.value.exact() or line)))
    planner.conclude(task, task.label, *chain_of(task.label, links).links)


def _without_zero(node: Node) -> Node:
    """A + 0·H as A."""
    kept = [arg for arg in node.args if not (arg.op == "mul" and arg.args[0].op == "number" and not arg.args[0].value)]
    is_whole = len(kept) == 1 and kept[0].shape == node.shape
    return kept[0] if is_whole and (node.op == "add" or (node.op == "sub" and kept[0] is node.args[0])) else node


def derive_parts(planner: Planner, task: Task) -> None:
    """Shows the derivatives inside a formula of symbolic size, whose parts get no steps of their own."""
    parts = reachable([task.node], lambda part: () if None in part.scopes() or part.op in DERIVATIVES else part.args)
    for part in parts:
        if part.op in DERIVATIVES and task.scope.shown(part) is part and part not in planner.derivations:
            planner.add_derivation(*planner.derived.derivation(part))


def is_by_a_column(planner: Planner, task: Task) -> bool:
    """Whether the task is one column or row of a gradient, in symbols."""
    node = task.node
    if node.op != "index" or node.args[0].op != "grad" or node.is_scalar:
        return False
    places = [place for place in node.args[1:] if place is not build.ALL]
    is_one = len(places) == 1 and places[0].is_scalar and not node.args[0].shape.is_column
    return is_one and task.scope.shown(node) is node and not has_givens(planner.derived, node)


def by_the_column(planner: Planner, task: Task, result: Quantity) -> None:
    if task.caption and task.label is task.node:
        function, whole = task.node.args[0].args
        column = build.with_argument(task.node, 0, whole)
        task = task._replace(caption=("Gradient of ", function, " with respect to ", column))
    _in_symbols(planner, task, result, planner.derived.derivation(task.node))


def _cases(derived: Derived, node: Node) -> list[Step]:
    """A sentence for each side of the one kink in a function of a number, and one for the kink."""
    if node.op != "diff" or node.args[0].op == "diff" or not node.args[0].is_scalar or node.args[1].op != "name":
        return []
    function, x = node.args
    formula = (function.op == "name" and derived.formula(function.name)) or derived.lower(function)
    kinks = [part for part in formula.walk() if part.function in ("abs", "relu", "max", "min") and x in part.free]
    is_plain = all(part.is_scalar and part.op not in ("compare", "at", "call") for part in formula.walk())
    if len(kinks) != 1 or kinks[0].reads_locals or not is_plain:
        return []
    (kink,), steps, slopes = kinks, [], []
    a, b = kink.args if len(kink.args) == 2 else (kink.args[0], build.ZERO)
    a, b = (a, b) if x in a.free else (b, a)
    border = sides(a) if b is build.ZERO else (a, b)
    pieces = {"abs": (a, build.neg(a)), "min": (b, a)}.get(kink.function, (a, b))
    for relation, piece in zip("><", pieces):
        there = derived.tidied(replaced(formula, kink, piece))
        slopes.append(derived.lower(build.make("diff", there, x)))
        claims = build.compare("=", function, there), ", so ", build.compare("=", node, slopes[-1])
        steps.append(Step(("Where ", build.compare(relation, *border), ", we have ", *claims, ".")))
    changes = [derived.tidied(build.sub(*slopes)), derived.lower(build.make("diff", build.sub(a, b), x))]
    if all(not change.free and derived.tidied(change).value for change in changes):
        steps.append(
            Step(("The two slopes differ, so there is no derivative where ", build.compare("=", *border), "."))
        )
    return steps


def _is_finished_by(planner: Planner, task: Task, formula: Node, last: Step) -> bool:
    """Whether the derivation is the whole of the working, as no number is left to put in."""
    has_numbers = has_givens(planner.derived, formula)
    is_as_typed = task.scope.shown(task.node) is task.node is last.start
    has_method = planner.has_method(formula, task.scope) and formula.op not in APPLICATIONS
    return is_as_typed and not has_numbers and not has_method and bool(last.links)


def _in_symbols(planner: Planner, task: Task, result: Quantity, steps: tuple[Step, ...]) -> None:
    derived = planner.derived
    *before, last = _with_assumptions(derived, steps)
    planner.add_derivation(*before)
    if task.minor and task.label in planner.derivations:
        return
    *working, end = last.links[-1:] if task.node in planner.derivations else last.links
    if not before and (cases := _cases(derived, task.node)):
        planner.add_derivation(*cases)
        working, end = [], end._replace(rule=("the two cases together",))
    forms = [Link("=", form) for form in (*task.forms, task.node)]
    links = [*forms, *[link._replace(node=regrouped(link.node)) for link in working]]
    links.append(end._replace(node=derived.final_form(end.node)))
    unfolded = written_out(derived, end.node, result.value)
    if unfolded and task.node.args[0] not in end.node.free and not any(is_rearranged(unfolded, a.node) for a in links):
        links.append(Link("=", unfolded))
    planner.derivations[task.node] = last
    planner.conclude(task, task.label, *chain_of(task.label, [link for link in links if is_printable(link.node)]).links)


def _with_assumptions(derived: Derived, steps: tuple[Step, ...]) -> Iterator[Step]:
    """The steps with each assumed value put in, on a line of its own where it first comes up in a result."""
    used: list[Node] = []
    for step in steps:
        assumed = derived.assumptions_in(end := step.links[-1].node)
        if new := [(equation,) for equation in assumed if equation not in used]:
            used += assumed
            step = step._replace(links=(*step.links, Link("=", derived.final_form(end), ("since ", *listed(new)))))
        elif assumed and step.start:
            step = chain_of(step.start, [link._replace(node=derived.final_form(link.node)) for link in step.links])
        yield step


def _joins_the_chain(planner: Planner, task: Task, last: Step) -> bool:
    """Whether the derivation's last step can run straight on into the numbers, so that its result is written once."""
    is_new = last.start is task.node and task.node not in planner.derivations and not last.substeps
    is_as_typed = task.scope.shown(task.node) is task.node and not task.minor
    return (
        is_new
        and is_as_typed
        and not task.point
        and len(last.links) <= 2
        and all(link.relation == "=" for link in last.links)
    )


def only_derivative(node: Node) -> Node | None:
    """The derivative, if the node is one up to a sign, a numerical factor or a transpose."""
    while node.op in ("neg", "transpose", "only", "mul", "div"):
        parts = [arg for arg in node.args if arg.op != "number"]
        if len(parts) != 1:
            return None
        node = parts[0]
    return node if node.op in DERIVATIVES else None


def _unexpanded(planner: Planner, task: Task, step: Step) -> Step:
    """The step without its last line, if that only writes out at length the earlier derivatives of one objective."""
    if step.start is None or step.start.op not in DERIVATIVES or len(step.links) < 2:
        return step
    compact, expanded = (link.node for link in step.links[-2:])
    earlier = [part for part in compact.walk() if part.op in DERIVATIVES]
    is_backward = earlier and all(part.args[0] is step.start.args[0] and part.args[1].op == "name" for part in earlier)
    is_worth_it = tree_size(expanded) > _LONGEST_EXPANSION or all(planner.knows(part, task.scope) for part in earlier)
    if is_backward and is_worth_it and step.start not in earlier:
        return step._replace(links=step.links[:-1])
    return step
