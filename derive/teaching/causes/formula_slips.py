"""One slip in one definition: as it is typed, as its derivatives come out, or in a function that it calls."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, islice

from derive.core import build
from derive.core.operations import DERIVATIVES
from derive.core.steps import Phrase
from derive.core.substitute import replaced, substitute, transform
from derive.core.tree import Node
from derive.core.unparse import unparse
from derive.refute.edits import Edit, conforms, edits
from derive.teaching.causes.confusions import confused_with
from derive.teaching.causes.route import Route, is_data
from derive.teaching.causes.slip import Slip
from derive.teaching.causes.update_slips import misordered_updates

_MOST_SLIPS = 1500
_MOST_IN_ONE_FORMULA = 300
# What it costs to prepare one slip, in operations.
_PREPARING = 40
# How likely each kind of edit is, against the others.
_LIKELIHOODS = {
    "sign": 3,
    "extra sign": 1.5,
    "factor": 3,
    "extra factor": 1,
    "term": 3,
    "transpose": 3,
    "order": 1,
    "power": 2,
    "inverse": 2,
    "function": 1.5,
    "alternative": 6,
    "name": 0.3,
}


def formula_slips(route: Route) -> list[Slip]:
    """Every slip in a formula on the route, with likelihoods relative to one another."""
    slips = chain(misordered_updates(route), _in_lowered(route), _in_typed(route), _in_functions(route))
    found = list(islice(slips, _MOST_SLIPS))
    route.budget.spend(_PREPARING * len(found))
    return found


def query_slips(route: Route) -> Iterator[Slip]:
    if route.sheet.as_typed:
        # A sheet with nothing random starts faster without that package.
        from derive.teaching.causes.probability_slips import probability_slips

        yield from probability_slips(route)


def _in_lowered(route: Route) -> Iterator[Slip]:
    for name, formula in route.computations():
        for edit in _variations(route, name, formula):
            yield _slip(route, edit, route.named(name), {name: edit.tree})


def _in_typed(route: Route) -> Iterator[Slip]:
    """Slips made before differentiating, which change the derivative too."""
    formulas = _typed_formulas(route)
    operands = [part.args[0] for formula in formulas.values() for part in formula.walk() if part.op in DERIVATIVES]
    differentiated = {name for operand in operands for name in route.typed_reads.of(operand)}
    for name, formula in formulas.items():
        inner = {part for node in formula.walk() if node.op in DERIVATIVES for part in node.args[0].walk()}
        for edit in _variations(route, name, formula) if inner or name in differentiated else ():
            if name in differentiated or edit.before in inner:
                yield _slip(route, edit, route.named(name), {name: edit.tree})._replace(rederives=True)


def _in_functions(route: Route) -> Iterator[Slip]:
    """Slips in the body of a user's function, made alike in every call of it."""
    formulas = _typed_formulas(route)
    calls = [part for tree in formulas.values() for part in tree.walk() if part.op == "call" and not part.is_built_in]
    bodies: dict[tuple[str, str], tuple[Edit, dict[Node, Node]]] = {}
    for function, body in dict.fromkeys((call.name, call.args[0]) for call in calls):
        for edit in islice(chain(_edits(body), _confusions(body)), _MOST_IN_ONE_FORMULA):
            if conforms(edit.tree, route.sheet) and route.sheet.may_match(edit.tree.shape, body.shape):
                bodies.setdefault((function, unparse(edit.tree)), (edit, {}))[1][body] = edit.tree
    for (function, _), (edit, changes) in bodies.items():
        changed = {name: _with_bodies(formula, function, changes) for name, formula in formulas.items()}
        changed = {name: formula for name, formula in changed.items() if formula is not formulas[name]}
        yield _slip(route, edit, build.name(function), changed)._replace(rederives=True, site=function)


def _slip(route: Route, edit: Edit, site: Node, formulas: dict[str, Node]) -> Slip:
    return route.slip("formula", _clause(edit, site), _LIKELIHOODS[edit.kind], formulas)._replace(edit=edit.kind)


def _with_bodies(formula: Node, function: str, bodies: dict[Node, Node]) -> Node:
    def rule(part: Node) -> Node:
        if part.op == "call" and part.name == function and part.args[0] in bodies:
            return build.rebuild(part, [bodies[part.args[0]], *part.args[1:]])
        return part

    return transform(formula, rule)


def _typed_formulas(route: Route) -> dict[str, Node]:
    found = {} if route.subject.op == "name" else {"": route.subject}
    for name in reversed(route.typed_reads.of(route.subject)):
        if (formula := route.sheet.formula_or_given(name)) and not is_data(formula) and not route.sheet.is_size(name):
            found[name] = formula
    return found


def _variations(route: Route, name: str, formula: Node) -> Iterator[Edit]:
    """The edits whose sizes conform. Only the subject may change shape, unless the stated value has another shape."""
    is_free = route.named(name) is route.subject or route.may_reshape
    candidates = chain(_edits(formula), _confusions(formula), _mistaken_names(route, name, formula))
    for edit in islice(candidates, _MOST_IN_ONE_FORMULA):
        if conforms(edit.tree, route.sheet) and (is_free or route.sheet.may_match(edit.tree.shape, formula.shape)):
            yield edit


def _edits(formula: Node) -> Iterator[Edit]:
    for edit in edits(formula):
        gains_factor = edit.kind == "factor" and edit.after not in edit.before.args
        gains_sign = edit.kind == "sign" and edit.before.op not in ("add", "sub", "neg") and not _has_minus(edit.before)
        yield edit._replace(kind=f"extra {edit.kind}") if gains_factor or gains_sign else edit


def _has_minus(term: Node) -> bool:
    return term.op == "neg" or (term.op in ("mul", "matmul", "div") and _has_minus(term.args[0]))


def _confusions(formula: Node) -> Iterator[Edit]:
    for part in formula.walk():
        if part is formula and part.op == "index" and part.is_scalar:
            continue  # Another entry is another quantity.
        for other in confused_with(part):
            yield Edit("function", part, other, replaced(formula, part, other))


def _mistaken_names(route: Route, name: str, formula: Node) -> Iterator[Edit]:
    """Another name of the same shape is used. One that the subject never reads is an alternative, like another loss."""
    read = route.typed_reads.of(route.subject)
    for used in (free for free in formula.free if free.op == "name" and not route.sheet.is_size(free.name)):
        for other in route.quantities:
            if other is used or other.is_scalar != used.is_scalar or not route.sheet.may_match(other.shape, used.shape):
                continue
            if name not in route.typed_reads.of(other) and name not in route.derived.depends_on(other):
                kind = "alternative" if used is formula and other.name not in read else "name"
                yield Edit(kind, used, other, substitute(formula, {used: other}))


def _clause(edit: Edit, site: Node) -> Phrase:
    before, after = edit.before, edit.after
    kept = after.args[0] if edit.kind == "term" and after not in before.args and after.op == "neg" else after
    if edit.kind in ("factor", "term") and kept in before.args and len(before.args) == 2:
        dropped = before.args[before.args[0] is kept]
        what = "division by" if before.op == "div" else edit.kind
        return ("the formula for ", site, f" drops the {what} ", dropped)
    if edit.kind == "transpose" and after in before.args:
        return ("the formula for ", site, " drops the transpose of ", after)
    note = " (a wrong sign)" if edit.kind.endswith("sign") else ""
    return ("the formula for ", site, " has ", after, " in place of ", before, note)
