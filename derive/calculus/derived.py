"""A sheet with its derivatives taken, and with the choice made between each given and the formula it stands beside."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from derive.algebra.simplify.final_form import assumed_values, final_form, without_jumps
from derive.algebra.simplify.shortening import multiplied_out, without_inverses
from derive.calculus.guards import Guards, guard
from derive.calculus.lowering import Lowering
from derive.calculus.working.by_entries import typical_entry
from derive.calculus.working.derivation import derivation
from derive.calculus.working.partials import from_entries
from derive.calculus.working.rewriting import along_a_line
from derive.calculus.working.usual_forms import usual
from derive.core import build, substitute
from derive.core.caching import cached_method
from derive.core.dependencies import Dependencies, Reads, rebound_names
from derive.core.errors import SheetError
from derive.core.operations import APPLICATIONS, DERIVATIVES, ITERATIONS, LIMITING, SOLVED
from derive.core.programme import is_identity
from derive.core.sheet import Sheet
from derive.core.steps import Step
from derive.core.tree import HAS_VALUE, Node

if TYPE_CHECKING:
    from derive.algebra.simplify import Simplifier
    from derive.calculus.integrals.closing import Closed, Integrals


class Derived:
    """Takes a sheet's derivatives on demand, and caches them."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self._lowering = Lowering(sheet)
        self._guards = Guards(self._lowering)
        self._used: dict[str, bool] = {}
        self._checked: set[Node] = set()
        self._values = Dependencies(self._meaning)

    def with_givens(self, values: Mapping[str, Node]) -> Derived:
        """As `Sheet.with_givens`, keeping the derivatives already taken."""
        changed = Derived(self.sheet.with_givens(values))
        definitions = self.sheet.definitions
        are_constant = all(
            _is_constant(definitions[name].given) and _is_constant(value) for name, value in values.items()
        )
        if are_constant and not self._lowering.has_features:
            changed._lowering, changed._used, changed._checked = self._lowering, self._used, self._checked
            changed._values, changed._guards, changed.reads = self._values, self._guards, self.reads
        return changed

    def lower(self, node: Node) -> Node:
        """The node with no diff, grad, jacobian, hessian or features left, in the sheet's own names."""
        self._check(node)
        return self._lowering.lower(node)

    def guarded(self, node: Node) -> Node:
        """As `lower`, for evaluation: a derivative has no value where its function has none. See `guards`."""
        self._check(node)
        return self._guards.guarded(node)

    @cached_method
    def guarded_meaning(self, name: str) -> Node | None:
        typed = self.typed(name)
        guards = map(self.guarded, self.sheet.query_guards.get(name, ()))
        return guard(HAS_VALUE, self.guarded(typed), guards) if typed else None

    def formula(self, name: str) -> Node | None:
        """The lowered formula, whether or not a given stands in for it."""
        definition = self.sheet.definitions.get(name)
        return self.lower(definition.formula) if definition and definition.formula else None

    def meaning(self, name: str) -> Node | None:
        """What evaluation uses: the given if it is used, else the formula; None for a free symbol."""
        typed = self.typed(name)
        return self.lower(typed) if typed else None

    def unfold(self, node: Node, keep: Collection[str] = ()) -> Node:
        """The lowered node with its names (but `keep`), calls and ats all put in."""
        return substitute.unfold(self.lower(node), lambda name: None if name in keep else self.meaning(name))

    @cached_property
    def integrals(self) -> Integrals:
        from derive.calculus.integrals.closing import Integrals

        return Integrals(self._lowering, self.meaning)

    def has_integral(self, node: Node) -> bool:
        """Whether the node reads an integral, an infinite sum or a limit."""
        return any(part.op in LIMITING for part in self.parts(self.lower(node)))

    def in_closed_form(self, node: Node) -> Closed | None:
        """A formula that reads integrals, with all names put in, once each has a closed form and no search is left."""
        if not self.has_integral(node) or (whole := self.unfold(node)).contains(*SOLVED, *ITERATIONS):
            return None
        closed = self.integrals.closed(whole)
        return closed._replace(formula=self.integrals.neat(closed.formula)) if closed.is_finished else None

    @property
    def tidy(self) -> Simplifier:
        return self._lowering.tidy

    def tidied(self, node: Node) -> Node:
        """A lowered formula, as short as the declarations allow. It may have a value in more places."""
        return self._lowering.canceller.visit(node)

    def final_form(self, node: Node) -> Node:
        return usual(self._lowering.tidy, final_form(self._lowering.tidy, node))

    def multiplied_out(self, node: Node) -> Node | None:
        return multiplied_out(self._lowering.tidy, node)

    def cancels_inverse(self, node: Node) -> bool:
        """Whether a matrix stands beside its inverse, or will once a bracket is multiplied out."""
        return without_inverses(line := self.multiplied_out(node) or node) is not line

    def without_jumps(self, node: Node) -> Node:
        return without_jumps(self._lowering.tidy, node)

    def assumptions_in(self, node: Node) -> list[Node]:
        """The assumed equations that `final_form` uses."""
        known = assumed_values(self._lowering.tidy)
        return [
            build.compare("!=", *part.args) if part.relation == "=" else build.compare("=", part, known[part])
            for part in node.walk()
            if part in known
        ]

    def depends_on(self, node: Node) -> tuple[str, ...]:
        """Every name that the node's value reads, through meanings, dependencies first."""
        return tuple(self._values.of(self.lower(node)))

    def pinned(self, node: Node) -> set[str]:
        """The names for whose present values alone the node's queries were worked out."""
        guards = [guard for name in self.depends_on(node) for guard in self.sheet.query_guards.get(name, ())]
        return {name for guard in guards if guard.args[-1].op == "logic" for name in self.depends_on(guard)}

    def query_conditions(self, node: Node, by_formula: Mapping[Node, tuple[Node, ...]]) -> list[Node]:
        """What the symbols must satisfy for the formulas of the node's queries to hold."""
        formulas = filter(None, map(self.typed, self.depends_on(node) if by_formula else ()))
        return [self.tidied(self.unfold(test)) for formula in formulas for test in by_formula.get(formula, ())]

    def parts(self, *nodes: Node) -> Iterator[Node]:
        """Each node of these trees, and then of the meanings of the names that they read."""
        meanings = [self.meaning(name) for node in nodes for name in self.depends_on(node)]
        return (part for tree in (*nodes, *meanings) if tree for part in tree.walk())

    def has_derivative(self, node: Node) -> bool:
        """Whether the node, or a definition that it reads, was typed with one."""
        trees = [node, *filter(None, map(self.typed, self._typed_reads.of(node)))]
        return any(tree.contains(*DERIVATIVES) for tree in trees)

    def free_symbols(self, node: Node) -> list[str]:
        """The names with no value that the node reads as it was typed, though they may cancel."""
        return [name for name in self._typed_reads.of(node) if self.typed(name) is None]

    @cached_property
    def reads(self) -> Reads:
        """What each guarded tree reads. All the evaluators and generated functions of the sheet share it."""
        return Reads(self.guarded_meaning)

    @cached_property
    def _typed_reads(self) -> Dependencies:
        return Dependencies(self.typed)

    def derivation(self, node: Node) -> tuple[Step, ...]:
        """For a derivative node: the chain rule, a step for each name on the way, ending in the node itself."""
        self._check(node)
        return derivation(self._lowering, node)

    def derivation_from_entries(self, node: Node, variable: Node, function: Node) -> tuple[Step, ...]:
        return from_entries(self._lowering, node, variable, function)

    def coefficient_steps(self, search: Node) -> tuple[Step, ...]:
        """For a `solve` with `for all`, what its sides come to; none for any other node."""
        typed = self._lowering.equations.get(search, search)
        return self._lowering.matched(typed).steps if is_identity(typed) else ()

    def typical_entry(self, node: Node) -> Step | None:
        return typical_entry(self._lowering, node)

    def derivation_along_a_line(self, node: Node) -> tuple[Step, ...]:
        return along_a_line(self._lowering, node, self.derivation(node))

    def differentiated(self, node: Node) -> tuple[Node, ...]:
        """The lowered expressions that the node differentiates, through definitions but outside any binder."""
        typed = self._lowering.equations.get(node, node)
        pending = list(typed.args[1:]) if typed.op in ("solve", "solutions") else [typed]
        seen, found = set(pending), []
        for part in pending:
            if part.op in DERIVATIVES:
                found.append(self._lowering.lower(part.args[0]))
            meaning = self.typed(part.name) if part.op == "name" else None
            inner = [meaning] if meaning else [arg for arg, bound in zip(part.args, part.scopes()) if bound == ()]
            pending += [arg for arg in dict.fromkeys(inner) if arg not in seen]
            seen.update(inner)
        return tuple(found)

    @cached_property
    def used_givens(self) -> tuple[str, ...]:
        """The names with both a formula and a given, whose formula the other givens do not determine."""
        return tuple(name for name in self._doubly_defined if self._is_used(name))

    @cached_property
    def compared_givens(self) -> tuple[str, ...]:
        """The names with both a formula and a given, whose value follows from the other givens."""
        return tuple(name for name in self._doubly_defined if not self._is_used(name))

    @cached_property
    def _doubly_defined(self) -> list[str]:
        return [name for name, entry in self.sheet.definitions.items() if entry.formula and entry.given]

    def formula_of(self, node: Node) -> Node:
        """What a defined name is typed as; any other node itself."""
        return (self.typed(node.name) if node.op == "name" else None) or node

    def typed(self, name: str) -> Node | None:
        """The name's formula or given, whichever is used, with its derivatives not yet taken."""
        if name in self.sheet.broken:
            raise self.sheet.broken[name]
        definition = self.sheet.definitions.get(name)
        if definition is None:
            return None
        if definition.formula and definition.given:
            return definition.given if self._is_used(name) else definition.formula
        return definition.formula or definition.given

    def _meaning(self, name: str) -> Node | None:
        typed = self.typed(name)
        return self._lowering.lower(typed) if typed else None

    def _is_used(self, name: str) -> bool:
        if name not in self._used:
            formula = self.sheet.definitions[name].formula
            assert formula is not None
            self._used[name] = not self._is_determined(self._lowering.lower(formula))
        return self._used[name]

    def _is_determined(self, node: Node) -> bool:
        meanings = [node, *map(self._meaning, self._values.of(node))]
        return all(meaning and not meaning.contains(*APPLICATIONS) for meaning in meanings)

    def _check(self, node: Node) -> None:
        """Refuses a change to something that a used given depends on: the given could not follow it."""
        if not self._doubly_defined or node in self._checked:
            return
        for part in node.walk():
            if rebound_names(part):
                self._check_change(part)
            elif part.op in DERIVATIVES:
                # Taking the derivative opens the ats of these formulas, so evaluation would never meet them.
                for name in self._lowering.dependencies.of(self._lowering.lower(part.args[0])):
                    definition = self.sheet.definitions.get(name)
                    if definition and definition.formula and not definition.given:
                        self._check(definition.formula)
        self._checked.add(node)

    def _check_change(self, binder: Node) -> None:
        names = rebound_names(binder)
        changed = names[: binder.typed_count] if binder.op == "at" else names
        for body, bound in zip(binder.args, binder.scopes()):
            if not bound or all(variable.op != "name" for variable in bound):
                continue
            read = self._values.of(self._lowering.lower(body), frozenset(names))
            for given in (name for name in self._doubly_defined if name in read and self._is_used(name)):
                sources = self._lowering.dependencies.of(self.sheet.node(given))
                culprit = next((name for name in changed if name in sources), None)
                if culprit:
                    raise SheetError(
                        f"{binder.op} changes {culprit}, but {given} depends on {culprit} and is given, so it cannot "
                        f"follow; give what {given} is computed from in place of {given}",
                        node=binder,
                    )


def _is_constant(value: Node | None) -> bool:
    return value is not None and not value.free
