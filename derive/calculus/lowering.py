"""Replaces each derivative in a tree by its formula. Givens play no part here: they go in afterwards."""

from __future__ import annotations

from functools import cache, cached_property
from typing import TYPE_CHECKING

from derive.algebra.simplify import Simplifier
from derive.algebra.simplify.as_written import summands
from derive.algebra.simplify.cancel import Canceller
from derive.algebra.simplify.rational_functions import is_sum
from derive.algebra.simplify.terms import Term, filled, in_polynomial_order
from derive.calculus.chain import ROOT, Chain, as_change, entry_count
from derive.calculus.lexical import Opener, base_variable, changing_names, expressions
from derive.calculus.parts import flattened
from derive.calculus.pullback import LISTED_ENTRIES, Pullback
from derive.core import build
from derive.core.assumed import refuse_unkept_assumptions
from derive.core.caching import cached_method
from derive.core.dependencies import Dependencies
from derive.core.errors import SheetError, TooLarge
from derive.core.operations import ALL_SEARCHES, DERIVATIVES, ITERATIONS
from derive.core.programme import is_identity
from derive.core.sheet import Sheet
from derive.core.substitute import substitute
from derive.core.tree import Node

if TYPE_CHECKING:
    from derive.calculus.coefficients import Matched

if TYPE_CHECKING:
    from derive.calculus.integrals.closing import Integrals

# Distinct operations in a second or higher derivative that is differentiated yet again.
MOST_REPEATED_NODES = 600
_MOST_ORDERED = 5


class Lowering:
    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self.dependencies = Dependencies(self.formula)
        self.opener = Opener(self.formula, self.dependencies)
        self.opened = Dependencies(self.opened_formula)
        # Each equation as it was typed, by its lowered form.
        self.equations: dict[Node, Node] = {}
        self.has_derived_integral = False
        self._chain = cache(lambda expression, variable: Chain(self, expression, variable))

    @cached_property
    def changing(self) -> frozenset[str]:
        return changing_names(self.sheet)

    @cached_property
    def has_features(self) -> bool:
        """Whether the sheet has a feature map, the one result that depends on givens, such as the kernel's degree."""
        return any(root.contains("features") for root in expressions(self.sheet))

    @cached_property
    def objectives(self) -> dict[Node, set[Node]]:
        """The scalars that the sheet differentiates, each with its variables."""
        found: dict[Node, set[Node]] = {}
        for part in (part for root in expressions(self.sheet) for part in root.walk()):
            if part.op in DERIVATIVES and part.args[0].is_scalar:
                found.setdefault(part.args[0], set()).add(part.args[1])
        return found

    @cached_property
    def asked(self) -> set[Node]:
        """The derivatives by a symbol that are themselves to be found or proved, and not pieces of a longer problem."""
        sheet = self.sheet
        roots = [*(find.node for find in sheet.finds), *(part for claim in sheet.claims for part in claim.parts)]
        meanings = [sheet.formula_or_given(root.name) or root if root.op == "name" else root for root in roots]
        found = [node.args[0] if node.op == "transpose" else node for node in meanings]
        found += [build.make("grad", *node.args) for node in found if node.op == "hessian"]
        return {node for node in found if node.op in DERIVATIVES and node.args[1].name not in sheet.definitions}

    @cached_property
    def tidy(self) -> Simplifier:
        return Simplifier(self.sheet, self.changing)

    @cached_property
    def integrals(self) -> Integrals:
        """Closed forms for what no derivative passes under. They use no given."""
        from derive.calculus.integrals.closing import Integrals

        return Integrals(self, self.formula).without_givens

    @cached_property
    def canceller(self) -> Canceller:
        return Canceller(self.tidy)

    @cached_property
    def named_derivatives(self) -> list[tuple[Node, Node, Node]]:
        """(name, multiple, derivative) for each name that is defined as a number times a derivative."""
        found = []
        for definition in self.sheet.definitions.values():
            if definition.formula and (derivative := scaled_derivative(definition.formula)):
                ((multiple, _, _),) = self.tidy.terms(definition.formula)
                found.append((definition.node, build.number(multiple), derivative))
        return found

    def formula(self, name: str) -> Node | None:
        typed = self.sheet.formula_or_given(name)
        return self.lower(typed) if typed else None

    def opened_formula(self, name: str) -> Node | None:
        formula = self.formula(name)
        return self.opener.visit(formula) if formula and formula.free else None

    @cached_method
    def lower(self, node: Node) -> Node:
        if not node.args:
            return node
        if node.op in DERIVATIVES:
            take = {"diff": self.derivative, "grad": self.gradient, "jacobian": self.jacobian, "hessian": self.hessian}
            expression, variable = map(self.lower, node.args)
            if not all(part.op == "diff" for part in (node, node.args[0])) or node.args[0].args[0].op != "diff":
                return take[node.op](expression, variable)
            if sum(1 for _ in expression.walk()) > MOST_REPEATED_NODES:
                raise TooLarge(
                    f"this derivative is too large: before its last order it has more than {MOST_REPEATED_NODES:,} "
                    "operations, which is the limit",
                    node=node,
                )
            return self.canceller.collected(self.derivative(expression, variable))
        if (opened := self.with_formulas_passed(node)) is not node:
            return self.lower(opened)
        if node.op in ALL_SEARCHES and self.sheet.assumptions:
            refuse_unkept_assumptions(self.sheet, node)
        if is_identity(node):
            self.equations[lowered := self.lower(self.matched(node).search)] = node
            return lowered
        lowered = build.rebuild(node, [self.lower(arg) for arg in node.args])
        if node.op in ("solve", "solutions") and lowered is not node:
            self.equations[lowered] = node
        if node.op in ITERATIONS:
            self._check_filters(lowered, node)
        if node.op == "features":
            from derive.calculus.features import feature_vector

            return feature_vector(self, lowered)
        return self.tidy.visit(lowered) if scaled_derivative(node) else lowered

    @cached_method
    def matched(self, search: Node) -> Matched:
        from derive.calculus.coefficients import matched

        return matched(self, search)

    def _check_filters(self, lowered: Node, typed: Node) -> None:
        """Refuses a filter that reads the iteration's state, as its steps are chosen before it starts."""
        conditions = [condition for _, _, condition in lowered.loops]
        read = {name for condition in conditions for name in self.dependencies.of(condition)}
        read |= {free.name for condition in conditions for free in condition.free}
        for name in (variable.name for variable, _, _ in lowered.states if variable.name in read):
            raise SheetError(
                f"the filter of this iteration depends on {name}, which could mean {name} at the start or at each "
                f"step. To test at each step, put the condition in the update, as in {name} = {name} + "
                "(condition)*change; to test the start, filter a list of the indices",
                node=typed,
            )

    def with_formulas_passed(self, node: Node) -> Node:
        passed = self._passed_formulas(node) if node.op == "call" else {}
        if not passed:
            return node
        kept = [part for pair in node.bindings if pair[0] not in passed for part in pair]
        body = substitute(node.args[0], passed)
        return build.rebuild(node, [body, *kept]) if kept else body

    def _passed_formulas(self, call: Node) -> dict[Node, Node]:
        """The arguments that a function differentiates, as `step(f) = w - grad(f, w)` does; they are inlined first."""
        passed = {}
        for derivative in call.args[0].walk():
            if derivative.op not in DERIVATIVES or (variable := base_variable(derivative.args[1])).op != "name":
                continue
            for parameter, argument in call.bindings:
                if parameter in derivative.args[0].free and variable.name in self.dependencies.of(self.lower(argument)):
                    if variable.name in self.dependencies.of(self.lower(derivative.args[0])):
                        raise SheetError(
                            f"{call.name} differentiates by {variable.name}, and its argument for {parameter.name} "
                            f"depends on {variable.name}: it could be held fixed or differentiated too. Write the "
                            "derivative outside the function",
                            node=call,
                        )
                    passed[parameter] = argument
        return passed

    def chain(self, expression: Node, variable: Node) -> Chain:
        return self._chain(expression, base_variable(variable))

    def gradient(self, objective: Node, variable: Node) -> Node:
        chain = self.chain(objective, variable)
        result = chain.namer.named(chain.adjoints[chain.variable.name])
        if not variable.is_variable:
            result = chain.namer.named(chain.cancelled(selected(result, variable)))
        # The terms come back in no order that a reader would know.
        if result.op == "matrix" or (result.is_scalar and not variable.is_variable):
            entries = result.args if result.op == "matrix" else [result]
            ordered = [self.tidy.write(in_polynomial_order(self.tidy.terms(entry))) for entry in entries]
            return build.rebuild(result, ordered) if result.op == "matrix" else ordered[0]
        return self._in_typed_order(chain, result) if is_sum(result) and variable.is_variable else result

    def _in_typed_order(self, chain: Chain, gradient: Node) -> Node:
        """The terms of a gradient, in the order of the terms of the objective that they come from."""
        parts = summands(chain.formulas.get(chain.expression.name, chain.formulas[ROOT]))
        if not 1 < len(parts) <= _MOST_ORDERED or not all(part.is_scalar for part in parts):
            return gradient
        keys = [{term.key for term in self.tidy.terms(self.gradient(part, chain.variable))} for part in parts]

        def place(term: Term) -> int:
            return next((position for position, own in enumerate(keys) if term.key in own), 0)

        return self.tidy.write(sorted(self.tidy.terms(gradient), key=place), gradient)

    def derivative(self, expression: Node, variable: Node) -> Node:
        """The derivative by a scalar."""
        if expression.is_scalar:
            return self.gradient(expression, variable)
        chain = self.chain(expression, variable)
        found = chain.forwards(self.direction(variable), as_change)
        return chain.namer.named(found.get(ROOT) or filled("zeros", expression))

    def direction(self, variable: Node) -> Node:
        """The derivative of the whole variable by the chosen entry of it."""
        whole = base_variable(variable)
        tangent = build.local("∂", whole.shape)
        back = Pullback(self.tidy, {tangent: whole})
        return back.assemble(tangent, back.shares(selected(tangent, variable), build.ONE)[tangent])

    def jacobian(self, vector: Node, variable: Node) -> Node:
        if variable.is_scalar:
            return self.tidy.visit(flattened(self.derivative(vector, variable)))
        if vector.is_scalar:
            return self.tidy.visit(build.transpose(flattened(self.gradient(vector, variable))))
        if entries := self.entry_by_entry(vector, variable):
            return self.lower(entries)
        chain = self.chain(vector, variable)
        found = chain.forwards(build.make("eye", entry_count(variable)), chain.as_jacobian)
        return chain.namer.named(found.get(ROOT) or build.make("zeros", entry_count(vector), entry_count(variable)))

    def entry_by_entry(self, vector: Node, variable: Node) -> Node | None:
        """The Jacobian of a short list by a short vector, as a table of partial derivatives."""
        width = self.tidy.settled(variable.shape.rows).fixed if variable.shape.is_column else None
        if vector.op != "matrix" or not width or width * len(vector.args) > LISTED_ENTRIES:
            return None
        entries = [build.index(variable, build.number(place + 1)) for place in range(width)]
        return build.matrix([build.make("diff", part, entry) for part in vector.args for entry in entries], width)

    def hessian(self, objective: Node, variable: Node) -> Node:
        table = self.jacobian(self.gradient(objective, variable), variable)
        return (
            build.rebuild(table, list(map(self.canceller.by_functions, table.args))) if table.op == "matrix" else table
        )


def selected(whole: Node, variable: Node) -> Node:
    """The same part of `whole` as the variable is of its name."""
    if variable.is_variable:
        return whole
    return build.rebuild(variable, [selected(whole, variable.args[0]), *variable.args[1:]])


def scaled_derivative(node: Node) -> Node | None:
    """The derivative that the node is a multiple of, by a number that is not 0."""
    match node.op, node.args:
        case "neg", (inner,):
            return scaled_derivative(inner)
        case "mul" | "div", (inner, factor) if factor.op == "number" and factor.value:
            return scaled_derivative(inner)
        case "mul", (factor, inner) if factor.op == "number" and factor.value:
            return scaled_derivative(inner)
    return node if node.op in DERIVATIVES else None
