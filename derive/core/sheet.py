"""A sheet once it is read: its names, with checked shapes, and what it asks."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from derive.core import build
from derive.core.dependencies import parts_reached
from derive.core.errors import BrokenAssumption, Place, SheetError, Undefined
from derive.core.names import not_defined
from derive.core.queries import Draw, whole
from derive.core.tree import Node, Shape, Size
from derive.core.unparse import brief

if TYPE_CHECKING:
    import numpy

    from derive.core.document import Grid
    from derive.core.steps import Step

_Result = TypeVar("_Result")
_WITH_FORMULAS = ("definitions", "functions", "finds", "checks", "claims", "assumptions", "requirements", "plots")


class Table(Protocol):
    """Numbers from a file, or from an array that a program passed in."""

    rows: int
    cols: int

    def cells(self) -> list[str]:
        """The numbers exactly as typed, row by row, in a form that `Decimal` reads."""

    def floats(self) -> numpy.ndarray:
        """The nearest doubles, as a matrix."""


class Symbol(NamedTuple):
    """What is declared of a name. It may have a definition too, whose value must then fit.

    Each size is a symbol. A given with no declaration gets sizes of its own, named like 'rows(X)', so that formulas
    hold for any size. A size that the givens bind has a definition like any other name.
    """

    node: Node
    place: Place
    # positive, nonnegative, integer (all of each entry), symmetric, invertible, positive definite,
    # positive semidefinite, orthogonal, diagonal, full row rank, full column rank
    properties: frozenset[str] = frozenset()
    is_size: bool = False


class Definition(NamedTuple):
    """A name's formula, its given value, or both where a problem gives what a model defines."""

    node: Node
    place: Place
    formula: Node | None = None
    given: Node | None = None
    given_place: Place | None = None
    caption: str = ""
    # The model that the formula came from; '' for the sheet's own.
    model: str = ""


class Function(NamedTuple):
    """A defined function as it prints. Each `call` node holds its own copy of the body, checked for its shapes."""

    name: str
    place: Place
    # The parameters and the body of its first call; empty if nothing calls it.
    parameters: tuple[Node, ...] = ()
    body: Node | None = None
    caption: str = ""
    model: str = ""


class Signature(NamedTuple):
    """A declared function. It is smooth, and nothing is known of it but its `core.declared.PROPERTIES`."""

    parameters: tuple[Shape, ...]
    result: Shape
    place: Place
    properties: frozenset[str] = frozenset()
    # Whether a trial takes a function whose integrals have closed forms, and one that dies away, so that they converge.
    is_integrated: bool = False
    decays: bool = False

    @property
    def is_entrywise(self) -> bool:
        return all(shape.is_scalar for shape in (*self.parameters, self.result))


class Replacement(NamedTuple):
    name: str
    model: str
    place: Place
    # The model's own definition, as it is typed there.
    original: str


class Find(NamedTuple):
    label: str
    node: Node
    place: Place
    # What a `rows(…)` or `cols(…)` measures, since the node is the size alone.
    measured: Node | None = None


class Check(NamedTuple):
    """`subject = stated`, or `subject in stated..upper`. The two sides may differ in shape."""

    label: str
    subject: Node
    stated: Node
    place: Place
    upper: Node | None = None
    places: int | None = None
    figures: int | None = None


class Claim(NamedTuple):
    """A `prove` or `disprove` line. The kinds, and their parts:

    chain       the sides, which may differ in shape; `relations` stand between them
    psd, pd, symmetric   (matrix,)
    convex      (objective, variable), or with `groups` of several variables
    minimizes   (point, objective, variable)
    kernel      (u, v, k(u, v)), where u and v are locals whose length is a number or a size of the sheet
    separable   (points as rows, labels)
    independent (a query of that kind,)
    """

    kind: str
    parts: tuple[Node, ...]
    place: Place
    relations: tuple[str, ...] = ()
    expects_proof: bool = True
    from_latex: bool = False
    # Whether the sheet says `concave` or `maximizes`, so that the objective is minus the function that it names.
    is_negated: bool = False
    # The matrix and the adjective, where a chain stands for `invertible(A)` or `diagonalizable(A)`.
    predicate: tuple[Node, str] | None = None
    # Where the sides are `rows(A)` and `cols(B)`: each word with its matrix, since the parts are the sizes alone.
    measured: tuple[tuple[str, Node], ...] = ()
    # Whether it speaks of an unknown distribution, or of independence. It is then decided on `Sheet.as_typed`.
    is_general: bool = False


class Condition(NamedTuple):
    """An `assume` or a `require`: it holds when every entry of the node is non-zero."""

    node: Node
    place: Place


class Vary(NamedTuple):
    """`vary w in low..high by step` or `vary w in [choices]`. The target is a given's name, or an entry of it."""

    target: Node
    place: Place
    choices: tuple[Node, ...] = ()
    low: Node | None = None
    high: Node | None = None
    step: Node | None = None


class Vertex(NamedTuple):
    """A variable in the figure of a network."""

    # None for the dots that stand for some steps of a chain.
    label: Node | None
    parents: tuple[int, ...]
    # The index and the range of each plate that it lies in.
    plates: tuple[Node, ...]
    is_observed: bool
    # In a chain, its name and its position.
    step: tuple[str, int] | None


class Layer(NamedTuple):
    """One thing drawn: a formula in the coordinates of the plot's ranges, or data."""

    kind: str
    parts: tuple[Node, ...]
    label: Node
    place: Place
    vertices: tuple[Vertex, ...] = ()


class Plot(NamedTuple):
    layers: tuple[Layer, ...]
    # (label, coordinate, low, high); a coordinate is a local.
    ranges: tuple[tuple[Node, Node, Node, Node], ...]
    place: Place
    caption: str = ""


class Remark(NamedTuple):
    message: str
    place: Place


@dataclass(frozen=True, eq=False)
class Sheet:
    file: str
    title: str = ""
    # From `digits: 2` or `figures: 2`: the count, and whether it is of significant figures.
    precision: tuple[int, bool] | None = None
    # Paragraphs. `$…$` in them is mathematics, and `{{name}}` quotes a given.
    prose: tuple[str, ...] = ()
    # The `answer:` lines: prose that belongs to the solution, and to no paper.
    comments: tuple[Remark, ...] = ()
    models: tuple[str, ...] = ()
    symbols: Mapping[str, Symbol] = field(default_factory=dict)
    definitions: Mapping[str, Definition] = field(default_factory=dict)
    functions: Mapping[str, Function] = field(default_factory=dict)
    signatures: Mapping[str, Signature] = field(default_factory=dict)
    tables: Mapping[str, Table] = field(default_factory=dict)
    # The files that `use` and `read` opened.
    inputs: tuple[Path, ...] = ()
    replacements: tuple[Replacement, ...] = ()
    finds: tuple[Find, ...] = ()
    checks: tuple[Check, ...] = ()
    claims: tuple[Claim, ...] = ()
    assumptions: tuple[Condition, ...] = ()
    varies: tuple[Vary, ...] = ()
    requirements: tuple[Condition, ...] = ()
    plots: tuple[Plot, ...] = ()
    # `show w_next as $w_{k+1}$`: the LaTeX for a name or a function, as the user typed it.
    notation: Mapping[str, str] = field(default_factory=dict)
    # `show gradients as rows`: a gradient by a vector is printed as a 1-form.
    row_gradients: bool = False
    warnings: tuple[Remark, ...] = ()
    # Definitions of a model that the problem's replacements have broken, and that it does not need.
    broken: Mapping[str, SheetError] = field(default_factory=dict)
    places: Mapping[Node, Place] = field(default_factory=dict)
    draws: tuple[Draw, ...] = ()
    # The sheet before its queries were answered, so that others can be asked.
    as_typed: Sheet | None = None
    # The rest come from answering the queries. What each name that was made for that prints as, such as P(x = 1):
    labels: Mapping[str, Node] = field(default_factory=dict)
    # What the working says before such a name's own step.
    query_steps: Mapping[str, tuple[Step, ...]] = field(default_factory=dict)
    # The names whose values the working quotes with no step, each with the names that are worked before it.
    quoted: Mapping[str, tuple[Node, ...]] = field(default_factory=dict)
    # The table with which the working of such a name's formula starts. The names in its cells print as their values.
    query_tables: Mapping[Node, Grid] = field(default_factory=dict)
    # What must have a value for such a name's formula to hold, also under `at` and in generated code.
    query_guards: Mapping[str, tuple[Node, ...]] = field(default_factory=dict)
    # What the symbols must satisfy for a formula to answer its query, as a ≥ 1 for the mode of a Gamma distribution.
    query_conditions: Mapping[Node, tuple[Node, ...]] = field(default_factory=dict)
    # The error, in the model's terms, where a formula has no value or an assumption that the model implies is broken.
    failures: Mapping[Node, str] = field(default_factory=dict)
    # What is assumed of unknown distributions.
    random_assumptions: tuple[Node, ...] = ()

    @property
    def is_random(self) -> bool:
        """Whether it has a random variable or a query."""
        is_declared = any("random" in symbol.properties for symbol in self.symbols.values())
        return bool(self.draws) or is_declared or any(node.op == "query" for node in self.places)

    def mapped(self, change: Callable[[Node], Node]) -> Sheet:
        """The sheet with `change` applied to each of its formulas. A changed one keeps its place."""
        places = dict(self.places)

        def inside(item: Any) -> Any:
            if isinstance(item, Node):
                if item in places:
                    places.setdefault(change(item), places[item])
                return change(item)
            if isinstance(item, dict):
                return {key: inside(value) for key, value in item.items()}
            return getattr(item, "_make", tuple)(map(inside, item)) if isinstance(item, tuple) else item

        changed = {name: inside(getattr(self, name)) for name in _WITH_FORMULAS}
        return replace(self, places=places, **changed)

    def behind_queries(self, names: Iterable[str]) -> set[str]:
        """What the queries among the names read through the model. Their answers may have it built in as numbers."""
        typed, laws = self.as_typed or self, dict[str, list[Node]]()
        for targets, law, loops, _ in self.draws:
            for target in targets:
                laws.setdefault(whole(target).name, []).extend([law, *[source for _, source in loops]])

        def meaning(name: str) -> Node | None:
            return Node("roots", tuple(laws[name])) if name in laws else typed.formula_or_given(name)

        asked = Node("roots", tuple(self.labels[name] for name in names if name in self.labels))
        return {part.name for part in parts_reached(asked, meaning) if part.op == "name"}

    def node(self, name: str) -> Node:
        if name in self.broken:
            raise self.broken[name]
        entry = self.definitions.get(name) or self.symbols.get(name)
        if entry is None:
            raise SheetError(not_defined(name, [*self.definitions, *self.symbols]))
        return entry.node

    def law_of(self, node: Node) -> Node | None:
        """The named distribution that the node stands for. Its value is that law's parameters."""
        while self.labels and node.op == "name" and node.name in self.definitions:
            if (label := self.labels.get(node.name)) and label.op == "law":
                return label
            node = self.definitions[node.name].formula or build.ZERO
        return None

    def properties(self, name: str) -> frozenset[str]:
        return self.symbols[name].properties if name in self.symbols else frozenset()

    def is_size(self, name: str) -> bool:
        return name in self.symbols and self.symbols[name].is_size

    def bound_size(self, size: Size) -> int | None:
        """The size that the givens make it, outside any `at`; None if they leave it open."""
        return resolve_size(size, self.definitions).fixed

    def may_match(self, first: Iterable[Size], second: Iterable[Size]) -> bool:
        """Whether the sides can be equal. Two sizes that are symbols differ, since each stands for every size."""
        for gap in (resolve_size(a.plus(b, -1), self.definitions) for a, b in zip(first, second) if a != b):
            is_open = (atom.op == "name" and atom.name not in self.definitions for atom, _ in gap.terms)
            if not gap.unknown and gap.fixed != 0 and all(is_open):
                return False
        return True

    def with_givens(self, values: Mapping[str, Node]) -> Sheet:
        """The same sheet with other values, of the same sizes, for some givens."""
        changed = {name: self.definitions[name]._replace(given=value) for name, value in values.items()}
        typed = self.as_typed and self.as_typed.with_givens(values)
        return replace(self, definitions={**self.definitions, **changed}, as_typed=typed)

    def with_formula(self, name: str, formula: Node) -> Sheet:
        """The same sheet with another formula, of the same shape, for a name."""
        return replace(self, definitions={**self.definitions, name: self.definitions[name]._replace(formula=formula)})

    def locate(self, error: SheetError, fallback: Place) -> SheetError:
        """The error, given a place if it has none. A place in the user's own file is preferred to one in a model."""
        if error.node and error.node in self.failures and isinstance(error, Undefined | BrokenAssumption):
            error.message = self.failures[error.node]
        if error.node and error.node.name in self.labels and re.match("the (sum|integral) diverges", error.message):
            error.message = f"{error.node.name} does not exist, as {error.message}"
        if self.labels:
            shown = {name: brief(label, 60) for name, label in self.labels.items() if name in error.message}
            error.message = re.sub(r"\w+", lambda word: shown.get(word[0], word[0]), error.message)
        if error.place is None:
            place = self.places.get(error.node) if error.node else None
            error.place = place if place and place.file == self.file else fallback
        return error

    def formula_or_given(self, name: str) -> Node | None:
        """The name's formula as typed, or its given if it has none; None for a free symbol."""
        definition = self.definitions.get(name)
        return (definition.formula or definition.given) if definition else None

    def located(self, place: Place, job: Callable[..., _Result], *arguments: object) -> _Result:
        """The result of `job(*arguments)`. Its errors are located, with `place` as the fallback."""
        try:
            return job(*arguments)
        except SheetError as error:
            raise self.locate(error, place) from None


def resolve_size(size: Size, definitions: Mapping[str, Definition]) -> Size:
    """The size with defined names replaced by their values, as far as whole-number arithmetic goes."""

    def resolve(atom: Node) -> Node:
        if atom.op == "name" and (definition := definitions.get(atom.name)):
            value = definition.given or definition.formula
            inner = resolve_size(build.to_size(value), definitions) if value and value.is_scalar else None
            return atom if inner is None or inner.unknown else build.size_node(inner)
        if build.is_of_sizes(atom):
            sizes = [resolve_size(build.to_size(arg), definitions) for arg in atom.args]
            return build.rebuild(atom, [build.size_node(size) for size in sizes])
        return atom

    return build.mapped_size(size, resolve) if size.terms else size
