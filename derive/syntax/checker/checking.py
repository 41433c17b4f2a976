"""The traversal that checks an expression, and what it knows on the way."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from derive.core import limits
from derive.core.errors import Place, TooLarge
from derive.core.operations import SUBSTITUTIONS
from derive.core.tree import Node, Shape
from derive.syntax.checker.name_table import Names
from derive.syntax.checker.sizes import Sizes
from derive.syntax.parse_tree import Syntax

if TYPE_CHECKING:
    from derive.syntax.tables.table import Tables

Rule = Callable[["Context", Syntax], Node]


@dataclass
class Shared:
    """What all the expressions of one sheet share."""

    rules: Mapping[str, Rule]
    is_built_in: Callable[[str], bool]
    names: Names
    tables: Tables
    notation: Mapping[str, str]
    row_gradients: bool
    # Every expression of the sheet as it was typed, and those after `assume`.
    roots: Sequence[Syntax] = ()
    assumed: Sequence[Syntax] = ()
    # The names that are drawn, or declared to be random.
    random_names: frozenset[str] = frozenset()
    places: dict[Node, Place] = field(default_factory=dict)
    # The body of a defined function, for each list of parameter shapes that it is called with.
    bodies: dict[tuple, Node] = field(default_factory=dict)
    has_categories: bool = False
    depth: int = 0
    count: int = 0


@dataclass(frozen=True)
class Context:
    """What is in scope at one point of an expression. `check` turns syntax into a node there."""

    shared: Shared
    locals: Mapping[str, Node] = field(default_factory=dict)
    # The range of each index that is certainly within it here, outermost first.
    ranges: Mapping[Node, Node] = field(default_factory=dict)
    # The parameters and indices that hold truth values.
    masks: frozenset[Node] = frozenset()
    # Names to which an enclosing `at` gives another kind of shape, such as a vector for a scalar; and,
    # as locals, the unknowns that hide their own results.
    reshaped: tuple[Node, ...] = ()
    # Inside a function that is written in the language but built in, the sheet's own names hide nothing.
    in_library: bool = False
    # The shape that the value should have, which settles whether [1 2 3] is a row.
    expected: Shape | None = None

    @property
    def table(self) -> Names:
        return self.shared.names

    @property
    def sizes(self) -> Sizes:
        return self.shared.names.sizes

    def check(self, syntax: Syntax, expected: Shape | None = None) -> Node:
        shared = self.shared
        shared.depth += 1
        shared.count += 1
        if shared.depth > limits.EXPRESSION_DEPTH:
            raise TooLarge(f"operations are nested too deeply; the limit is {limits.EXPRESSION_DEPTH}", syntax.place)
        if shared.count > limits.EXPRESSION_NODES:
            raise TooLarge(f"the sheet has too many operations; the limit is {limits.EXPRESSION_NODES:,}", syntax.place)
        measured = shared.names.measured
        first_measure = len(measured)
        try:
            context = self if expected == self.expected else replace(self, expected=expected)
            node = shared.rules[syntax.kind](context, syntax)
        finally:
            shared.depth -= 1
        if len(measured) > first_measure:
            shared.names.scope_measures(node, first_measure)
        if node.op in SUBSTITUTIONS:
            shared.names.growth.limit(node, syntax.place)
        known = shared.places.get(node)
        if known is None or known.file != shared.names.file:
            shared.places[node] = syntax.place
        return node

    def scalar(self, syntax: Syntax, role: str, hint: str = "") -> Node:
        return self.sizes.scalar(self.check(syntax), role, syntax.place, hint)

    def ends(self, ends: Sequence[Syntax]) -> list[Node]:
        return [self.scalar(end, "the end of a range") for end in ends]

    def binding(self, *variables: Node) -> Context:
        """The context with these locals in scope."""
        inner = self.changing(*variables).with_masks(*variables, are_masks=False)
        return replace(inner, locals={**self.locals, **{variable.name: variable for variable in variables}})

    def with_masks(self, *variables: Node, are_masks: bool = True) -> Context:
        return replace(self, masks=self.masks.union(variables) if are_masks else self.masks.difference(variables))

    def changing(self, *variables: Node) -> Context:
        """The context once the variables have other values: the index ranges are dropped if that affects any."""
        is_stale = any(
            variable.op == "name" or variable is index or variable in source.free
            for variable in variables
            for index, source in self.ranges.items()
        )
        return replace(self, ranges={}) if is_stale else self

    def without(self, hidden: Collection[str]) -> Context:
        return replace(self, locals={name: node for name, node in self.locals.items() if name not in hidden})

    def read(self, syntax: Syntax) -> Syntax:
        """The syntax itself, or the parse of its LaTeX."""
        if syntax.kind != "latex":
            return syntax
        from derive.syntax.latex.latex_reader import read_latex

        return read_latex(syntax.text, syntax.place, self)

    def names(self) -> Collection[str]:
        """The names that have values here: symbols, sizes, definitions, and indices and parameters in scope."""
        table = self.table
        return dict.fromkeys([*self.locals, *filter(table.has_value, [*table.entries, *table.size_places])])

    def functions(self) -> Mapping[str, int]:
        """The sheet's own functions, defined or declared, with the number of arguments that each takes."""
        return {name: count for name in self.table.entries if (count := self.table.arity(name)) is not None}

    def reads(self, name: str) -> Collection[str]:
        """Every name that a definition depends on, at any remove."""
        table = self.table
        if name in self.locals or name not in table.entries or not table.has_value(name):
            return ()
        read = table.names_read(table.node(name, table.entries[name].place))
        return dict.fromkeys(other.name for other in read if other.name != name)
