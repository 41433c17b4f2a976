"""Whether a formula in the sheet's own names is worth stating again, with its definitions put in."""

from __future__ import annotations

from contextlib import suppress

from derive.algebra.simplify.as_written import is_rearranged
from derive.algebra.simplify.rational_functions import TooBig
from derive.calculus.derived import Derived
from derive.core.errors import SheetError
from derive.core.idioms import split_and
from derive.core.operations import ALL_SEARCHES, APPLICATIONS, FACTORS, ITERATIONS, LIMITING, SPECTRAL
from derive.core.steps import Link, Step
from derive.core.substitute import unfold
from derive.core.tree import Node, reachable
from derive.exact.numbers.value import Formula, Value
from derive.explain.worked.expansions import expansion
from derive.explain.worked.numerals import tree_size

# With symbolic sizes, putting in every definition soon makes a formula harder to read.
_LONGEST_UNFOLDED = 16
_LONGEST_WRITTEN_OUT = 150
_WITH_METHODS = {
    *ALL_SEARCHES,
    *ITERATIONS,
    *SPECTRAL,
    *FACTORS,
    *LIMITING,
    "matrix",
    "table",
    "rank",
    "nullspace",
    "features",
    "at",
}


def has_givens(derived: Derived, node: Node) -> bool:
    definitions = [derived.sheet.definitions.get(name) for name in derived.depends_on(node)]
    return any(definition and definition.given for definition in definitions)


def simplified(derived: Derived, node: Node, value: Value) -> Step | None:
    """The chain that simplifies plain algebra in symbols. All else has a method of its own."""
    with suppress(SheetError, TooBig):
        if value.is_formula and (step := expansion(derived, node)):
            return step
    if value.is_formula and (step := _with_entropies_named(derived, node)):
        return step
    if (
        not value.is_formula
        or derived.has_derivative(node)
        or any(part.op in _WITH_METHODS for part in derived.parts(node))
    ):
        return None
    from derive.explain.worked.simplifying import simplification

    return simplification(derived, node, derived.final_form(value.exact() or derived.unfold(node)))


def _with_entropies_named(derived: Derived, node: Node) -> Step | None:
    """A family's entropy that is a sum with no closed form is stated once, and then goes by its name."""
    sheet = derived.sheet
    entropies = [name for name in derived.depends_on(node) if sheet.labels.get(name, node).name == "entropy"]
    kept = [name for name in entropies if _has_factorials(derived.meaning(name) or node)]
    if not kept or has_givens(derived, node) or derived.has_derivative(node):
        return None
    own = (node.op == "name" and derived.meaning(node.name)) or node
    line = unfold(own, lambda name: None if name in kept else derived.meaning(name))
    if node.name in kept or own.name in kept:
        return Step((), node, (Link("=", derived.formula_of(node if node.name in kept else own)),))
    if not node.is_scalar or line.contains(*_WITH_METHODS) or any(part.op == "at" for part in derived.parts(node)):
        return None
    lines = dict.fromkeys([own, derived.final_form(derived.tidied(line))])
    return Step((), node, tuple(Link("=", each) for each in lines if each is not node)) if len(lines) > 1 else None


def _has_factorials(node: Node) -> bool:
    return node.contains("fold", "series") and any(part.function in ("binomial", "factorial") for part in node.walk())


def from_assumptions(derived: Derived, node: Node, value: Value) -> Step | None:
    """The working of a scalar that the assumed equations fix, or that an optimum on listed data does."""
    is_search = derived.formula_of(node).op in ALL_SEARCHES
    if (
        not value.is_formula
        or not node.is_scalar
        or (is_search and not (node.op == "name" and _assumes_equations(derived)))
    ):
        return None
    parts = set(derived.parts(node))
    is_fitted = any(part.op in ALL_SEARCHES for part in parts) and any(part.kind == "vcat" for part in parts)
    if not (is_fitted or _assumes_equations(derived)) or derived.has_derivative(node):
        return None
    from derive.explain.worked.deductions import deduced

    return deduced(derived, node, simplified(derived, node, value))


def ignores_assumptions(derived: Derived, node: Node, value: Value) -> bool:
    if not (value.is_formula and node.is_scalar and _assumes_equations(derived)):
        return False
    from derive.explain.worked.deductions import leaves_assumptions_unused

    return leaves_assumptions_unused(derived, node, simplified(derived, node, value))


def _assumes_equations(derived: Derived) -> bool:
    return any(part.relation == "=" for each in derived.sheet.assumptions for part in split_and(each.node))


def _has_exponential(node: Node) -> bool:
    parts = reachable([node], lambda part: () if part.op == "call" else part.args)
    return any(part.function == "exp" for part in parts)


def written_out(derived: Derived, own: Node, value: Value) -> Node | None:
    """The value's formula in symbols alone, if that says more than `own` does or says it more shortly."""
    form = value.exact()
    if form is None or is_rearranged(form := derived.final_form(form), own := derived.final_form(own)):
        return None
    if form.contains(*APPLICATIONS) and not has_givens(derived, own):
        return None  # One layer inside another is harder to read than their names.
    is_array = isinstance(value, Formula) or not form.is_scalar
    if is_array and _has_exponential(form) and not _has_exponential(own) and form.contains("div"):
        return None  # A sigmoid or a softmax is better known by its name.
    if tree_size(form) > tree_size(own) + _LONGEST_UNFOLDED // 2 and any(p.function == "sigmoid" for p in form.walk()):
        return None  # y(1 - y) is not improved by writing out each y.
    limit = _LONGEST_UNFOLDED if isinstance(value, Formula) else _LONGEST_WRITTEN_OUT
    size = tree_size(form, limit)
    is_open = any(derived.meaning(free.name) for free in own.free if free.op == "name")
    is_open = is_open or not {part.op for part in own.walk() if not part.is_scalar or None in part.scopes()} <= {
        part.op for part in form.walk()
    }
    return form if size <= limit and (is_open or size < tree_size(own)) else None
