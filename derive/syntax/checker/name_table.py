"""What each name of a sheet means. A definition is checked when it is first needed, so the order is free."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager

from derive.core import build
from derive.core.dependencies import Dependencies
from derive.core.errors import Place, SheetError
from derive.core.names import size_name
from derive.core.operations import APPLICATIONS, LIMITING
from derive.core.sheet import Definition, Function, Signature, Symbol
from derive.core.tree import SCALAR, SINGLE, Node, Shape, Size
from derive.syntax.assembly import Assembly, Entry, size_names
from derive.syntax.checker.growth import Growth
from derive.syntax.checker.sizes import Sizes, formula_of, solve_for
from derive.syntax.parse_tree import Syntax
from derive.syntax.statements import SQUARE_PROPERTIES, Declare, Define

SIZE_PROPERTIES = frozenset({"integer", "positive"})


class Names:
    """The symbol table of a sheet, filled in as names are checked."""

    def __init__(self, assembly: Assembly, file: str, check: Callable[[Syntax, Shape | None], Node]) -> None:
        self.entries = entries = assembly.entries
        self.file = file
        self.check = check
        self.symbols: dict[str, Symbol] = {}
        self.definitions: dict[str, Definition] = {}
        self.functions: dict[str, Function] = {}
        self.signatures: dict[str, Signature] = {}
        self.sizes = Sizes(self.symbols, self.definitions, assembly.assigned())
        self.nodes: dict[str, Node] = {}
        self.growth = Growth(self.definitions)
        self.open: dict[str, Place] = {}
        # What has been measured in the expression that is being checked, and in each definition and function body.
        self.measured: list[Node] = []
        self.measures: dict[object, list[Node]] = {}
        self.size_places = {
            name: entry.declaration.place
            for entry in entries.values()
            if entry.declaration
            for name in size_names(entry.declaration)
        }
        for name, place in self.size_places.items():
            if name not in entries:
                self.add_size(name, place)

    def add_size(self, name: str, place: Place) -> Size:
        self.nodes[name] = build.name(name)
        self.symbols[name] = Symbol(self.nodes[name], place, SIZE_PROPERTIES, is_size=True)
        return build.to_size(self.nodes[name])

    def arity(self, name: str) -> int | None:
        """The number of arguments of the sheet's function of that name; None if there is no such function."""
        entry = self.entries.get(name)
        statement = entry and (entry.definition or entry.declaration)
        return None if not statement or statement.parameters is None else len(statement.parameters)

    def has_value(self, name: str) -> bool:
        return name in self.nodes or (name in self.entries and self.arity(name) is None)

    def formula(self, node: Node) -> Node | None:
        return formula_of(node, self.definitions)

    def model_of(self, place: Place) -> str:
        """The model in which a place lies; '' for the sheet itself."""
        return "" if place.file == self.file else place.file

    @contextmanager
    def opening(self, name: str, place: Place) -> Iterator[None]:
        """Marks a name as being checked, so that a cycle of definitions is reported."""
        entry = self.entries[name]
        if entry.clash:
            raise SheetError(entry.clash, place)
        if name in self.open:
            cycle = list(self.open)[list(self.open).index(name) :]
            where = next((self.open[key] for key in cycle if self.open[key].file == self.file), place)
            is_update = sum(self.open[key].file == self.file for key in cycle) == 1
            hint = "; use iterate for an update, or give the new value a name of its own" if is_update else ""
            raise SheetError(f"{name} depends on itself, in the cycle {' → '.join([*cycle, name])}{hint}", where)
        self.open[name] = entry.place
        try:
            yield
        finally:
            del self.open[name]

    def node(self, name: str, place: Place) -> Node:
        """The name's node. Its statements are checked on first use, which is at `place`."""
        if name not in self.nodes:
            with self.opening(name, place), self.measuring(name):
                self.nodes[name] = self._check_entry(name, self.entries[name])
        return self.nodes[name]

    def signature(self, declaration: Declare) -> Signature:
        if declaration.name not in self.signatures:
            parameters = tuple(self.shape(sizes) for sizes in declaration.parameters or ())
            result = self.shape(declaration.sizes)
            self.signatures[declaration.name] = Signature(parameters, result, declaration.place, declaration.properties)
        return self.signatures[declaration.name]

    def bind_sizes(self) -> None:
        """Checks first the values that bind size names, so that every formula is checked against them.

        A value for a declared name is data, and binds before a value for a name that has a formula too.
        """

        def priority(entry: Entry) -> tuple[bool, bool, int]:
            sizes = entry.declaration.sizes if entry.declaration else ()
            has_call = any(part.kind == "call" for size in sizes for part in size.walk())
            return entry.given is not None, has_call, entry.place.line

        binding = [
            (name, entry)
            for name, entry in self.entries.items()
            if self.has_value(name) and entry.definition and (entry.declaration or entry.given)
        ]
        for name, entry in sorted(binding, key=lambda item: priority(item[1])):
            self.node(name, entry.place)

    def _check_entry(self, name: str, entry: Entry) -> Node:
        declaration = entry.declaration if entry.declaration and entry.declaration.parameters is None else None
        declared = self._declare(declaration) if declaration else None
        node = self._define(entry.definition, entry.given, declared) if entry.definition else declared
        assert node
        if name in self.size_places:
            if not node.is_scalar:
                raise SheetError(f"{name} is used as a size, but {self.sizes.describe(node)}", self.size_places[name])
            self.symbols[name] = Symbol(node, entry.statements()[0].place, SIZE_PROPERTIES, is_size=True)
        return node

    def shape(self, sizes: tuple[Syntax, ...]) -> Shape:
        checked = [self.sizes.scalar(self.check(size, None), "a size", size.place) for size in sizes]
        for syntax, node in zip(sizes, checked):
            fixed = self.sizes.resolve(build.to_size(node)).fixed
            if (node.op == "number" and fixed is None) or (fixed is not None and fixed < 1):
                raise SheetError("a size is a whole number from 1 up", syntax.place)
        return Shape(*[*map(build.to_size, checked), SINGLE, SINGLE][:2])

    def _declare(self, declaration: Declare) -> Node:
        node = build.name(declaration.name, self.shape(declaration.sizes))
        for quality in sorted(declaration.properties.intersection(SQUARE_PROPERTIES)):
            self.sizes.square(node, f"'{quality}'", declaration.place)
        self.symbols[declaration.name] = Symbol(node, declaration.place, declaration.properties)
        return node

    def _define(self, statement: Define, stated: Define | None, declared: Node | None) -> Node:
        name, place = statement.name, statement.place
        value = self.check(statement.body, declared.shape if declared else None)
        self.growth.limit(value, place)
        is_bare = not value.free and not value.contains(*APPLICATIONS, *LIMITING)
        if declared:
            if not self._bind(declared.shape, value, place):
                raise self._misfit(declared, value, place)
            node = declared
        else:
            node = self._with_own_sizes(name, value, place) if is_bare else build.name(name, value.shape)
        definition = Definition(node, place, caption=statement.caption, model=self.model_of(place))
        definition = _with_value(definition, value, is_given=is_bare)
        if stated:
            given = self.check(stated.body, node.shape)
            if not self._bind(node.shape, given, stated.place):
                raise self._misfit(node, given, stated.place)
            definition = definition._replace(formula=value, given=given, given_place=stated.place)
        self.definitions[name] = definition
        return node

    def _with_own_sizes(self, name: str, value: Node, place: Place) -> Node:
        """The name of an undeclared given. Its sizes are names too, so that `at` and `lambdify` can change them."""
        sizes = []
        for axis, size in zip(("rows", "cols"), value.shape):
            if size.fixed in (None, 1):
                sizes.append(size)
            else:
                sizes.append(self.add_size(size_name(axis, name), place))
                self._set_size(size_name(axis, name), build.size_node(size), place)
        node = build.name(name, Shape(*sizes))
        if node.shape != SCALAR:
            self.symbols[name] = Symbol(node, place)
        return node

    def _set_size(self, name: str, value: Node, place: Place) -> None:
        self.definitions[name] = _with_value(Definition(self.symbols[name].node, place), value, value.op == "number")

    def _bind(self, shape: Shape, value: Node, place: Place) -> bool:
        """Binds the open size names of a shape so that the value fits it. False if it can't fit."""
        for wanted, actual, measure in zip(shape, value.shape, (build.rows, build.cols)):
            gap = self.sizes.gap(wanted, actual)
            wanted = wanted if any(self.sizes.is_open(atom) for atom, _ in wanted.terms) else self.sizes.resolve(wanted)
            atoms = [atom for atom, _ in wanted.terms if self.sizes.is_open(atom)]
            free = {variable for atom, _ in self.sizes.resolve(actual).terms for variable in atom.free}
            if gap.fixed == 0 or len(atoms) != 1 or atoms[0] in free:
                if not self.sizes.may_match(wanted, actual) and len(atoms) < 2:
                    return False
                continue
            solution = solve_for(atoms[0], wanted, Size(0, ((measure(value), 1),)) if actual.unknown else actual)
            if solution is None or (solution.op == "number" and solution.value < 0):
                return False
            self._set_size(atoms[0].name, solution, place)
        return True

    def _misfit(self, node: Node, value: Node, place: Place) -> SheetError:
        sizes = self.sizes
        wanted = "a scalar" if node.is_scalar else sizes.shape_text(node.shape)
        found = "a scalar" if value.is_scalar else sizes.shape_text(value.shape)
        message = f"the shape of {node.name} must be {wanted}, but this is {found}"
        declaration = self.entries[node.name].declaration
        if declaration:
            model = self.model_of(declaration.place)
            message += f" ({model or 'the sheet'} declares {node.name} : {declaration.typed})"
        bound = [self.definitions[atom.name].place for atom in node.shape.atoms if atom.name in self.definitions]
        if lines := sorted({other.line for other in bound if other.file == self.file and other != place}):
            message += f"; the size comes from line {' and '.join(map(str, lines))}"
        if sizes.fit(node.shape, value.shape.transposed):
            message += "; did you mean its transpose?"
        return SheetError(message, place)

    def measure(self, size: Node, measured: Node) -> Node:
        """Records that `size` was taken from `measured`, and returns it. `length(y)` becomes `n`, which hides y."""
        self.measured.append(Node("measure", (size, measured)))
        return size

    def scope_measures(self, node: Node, first: int) -> None:
        """Puts the measures that were taken inside a node under the variables that it binds."""
        if bound := [arg for arg, scope in zip(node.args, node.scopes()) if scope is None]:
            self.measured[first:] = [_hiding(Node("roots", tuple(self.measured[first:])), bound)]

    @contextmanager
    def measuring(self, key: object) -> Iterator[None]:
        """Keeps the measures of a definition or a function's body apart from those of what first needed it."""
        first = len(self.measured)
        yield
        self.measures[key] = self.measured[first:]
        del self.measured[first:]

    def names_read(self, node: Node) -> list[Node]:
        """The names that the node reads, through definitions."""
        return [variable for variable in self.variables_read(node) if variable.op == "name"]

    def variables_read(
        self,
        node: Node,
        hidden: Collection[Node] = (),
        counts: Callable[[Node], bool] | None = None,
        whole: bool = False,
    ) -> list[Node]:
        """The names and free locals that the node reads, through definitions, other than `hidden`.

        `counts` picks out sizes; a variable from which such a size was taken is then read too. With `whole`, a variable
        is left out if only chosen rows or columns of it are read along each side that has such a size.
        """

        def meaning(name: str) -> Node | None:
            formula = self.definitions[name].formula if name in self.definitions else None
            return formula and Node("roots", (formula, *self.measures.get(name, ())))

        def narrowed(part: Node) -> Sequence[Node] | None:
            if part.op == "measure" and not (counts and counts(part.args[0])):
                return ()
            if whole and counts and part.op == "index" and part.args[0].is_variable and not self.formula(part.args[0]):
                sides = [side for side, pick in zip(part.args[0].shape, part.args[1:]) if pick is build.ALL]
                if not any(counts(atom) for side in sides for atom, _ in side.terms):
                    return part.args[1:]
            return None

        return list(Dependencies(meaning, narrowed).variables(_hiding(node, hidden)))


def _with_value(entry: Definition, value: Node, is_given: bool) -> Definition:
    return entry._replace(given=value, given_place=entry.place) if is_given else entry._replace(formula=value)


def _hiding(node: Node, variables: Iterable[Node]) -> Node:
    """The node with the variables bound around it, for asking what else it reads."""
    return Node("at", (node, *[part for variable in variables for part in (variable, build.ZERO)]))
