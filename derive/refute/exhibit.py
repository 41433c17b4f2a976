"""Sets out a counterexample: as values that a sheet can read back, and as steps that a person can check."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from derive.calculus.derived import Derived
from derive.core import build
from derive.core.errors import SheetError, Undefined
from derive.core.names import is_typed
from derive.core.operations import DERIVATIVES, SEARCHES
from derive.core.sheet import Claim
from derive.core.steps import Assertion, Link, Step, listed
from derive.core.substitute import substitute
from derive.core.tree import Node, Shape, Size
from derive.core.unparse import unparse
from derive.exact.numbers.rounding import Precision
from derive.exact.numbers.value import Value
from derive.refute.goals import Relation, Separation, unused_name
from derive.refute.points import Grid
from derive.refute.stand_ins import is_coefficient, written_out
from derive.refute.trials import Counterexample
from derive.syntax.assertions import asserted, sentence

_FIGURES = Precision(5, significant=True)
_MOST_NAMED_VALUES = 6
_LONGEST_EXACT = 40
_LONGEST_ARITHMETIC = 110


class Exhibit:
    def __init__(self, derived: Derived, claim: Claim, counterexample: Counterexample) -> None:
        self.derived = derived
        self.claim = claim
        self.trials, self.point, self.failure = counterexample
        self.parts = self.trials.goal.parts
        self.scene = self.trials.scene(self.point)

    @cached_property
    def values(self) -> dict[str, Node]:
        """Each `key = value` is a line of a sheet."""
        chosen = (*self._sizes, *self._choices, *self._direction)
        # A root with no closed form is written with a variable, which a sheet must have, whatever its value.
        roots = [part for _, value in chosen for part in value.walk() if part.op == "solutions"]
        return {root.args[0].name: build.ZERO for root in roots} | {unparse(name): value for name, value in chosen}

    @property
    def _sizes(self) -> list[tuple[Node, Node]]:
        # The length of a kernel's vectors shows in the points, and may have a name that the user never typed.
        hidden = self.claim.parts[0].shape.atoms if self.claim.kind == "kernel" else ()
        sized = {atom for unknown in self.trials.unknowns if not unknown.is_layout for atom in unknown.node.shape.atoms}
        sizes = {build.name(name): size for name, size in self.point.sizes.items() if is_typed(name)}
        return [(name, build.number(size)) for name, size in sizes.items() if name in sized or name not in hidden]

    @cached_property
    def _choices(self) -> list[tuple[Node, Node]]:
        sheet, grids = self.derived.sheet, self.point.grids
        chosen = [(node, grids[node.name].node()) for node, *_ in self.trials.unknowns if not is_coefficient(node.name)]
        coefficients = {name: grid.fractions or [] for name, grid in grids.items() if is_coefficient(name)}
        functions = []
        for name in dict.fromkeys(key.partition("#")[0] for key in coefficients):
            signature = sheet.signatures[name]
            declared = (*signature.parameters, signature.result)
            shapes = [self.trials.dimensions(shape, self.point.sizes) for shape in declared]
            functions.append(written_out(name, signature, shapes, coefficients, [*sheet.symbols, *sheet.definitions]))
        return [*functions, *chosen]

    @cached_property
    def _direction(self) -> list[tuple[Node, Node]]:
        if not self.failure.direction:
            return []
        value = Grid(len(self.failure.direction), 1, self.failure.direction).node()
        name = unused_name(self.derived, "c" if self.claim.kind == "kernel" else "v")
        return [(build.name(name, value.shape), value)]

    def steps(self) -> Iterator[Step]:
        short = [pair for pair in (*self._sizes, *self._choices) if _is_short(pair[1]) and pair[0] is not self._points]
        if short:
            yield sentence("Take ", *listed([(asserted("valued", *pair),) for pair in short]), ".")
        for name, value in (pair for pair in self._choices if pair not in short):
            if name is self._points and value.op in ("matrix", "number") and _is_short(value):
                width = value.columns or 1
                points = [build.scalar_or_matrix((value.args or (value,))[k::width]) for k in range(width)]
                yield Step((f"Take the point{'s' * (width > 1)} ", *listed([(point,) for point in points]), "."))
            else:
                yield Step(("The points, as columns" if name is self._points else "Take",), name, (Link("=", value),))
        yield from self._named_values()
        endings = {
            "shape": self._shape,
            "value": self._value,
            "asymmetric": self._asymmetric,
            "negative": self._negative,
            "singular": self._singular,
            "hole": self._undefined,
            "outside": self._outside,
            "inseparable": self._inseparable,
        }
        yield from endings[self.failure.kind]()

    def _named_values(self) -> Iterator[Step]:
        """The definitions on the way to the two sides, so that each can be checked from the one before."""
        if self.claim.kind not in ("chain", "psd", "pd", "symmetric"):
            return
        read = dict.fromkeys(name for part in self.parts for name in self.derived.depends_on(part))
        nodes = [self.derived.sheet.node(name) for name in read if self.derived.formula(name) is not None]
        shown = [node for node in nodes if node not in self.parts and not self.derived.sheet.is_size(node.name)]
        known: list[tuple[Assertion]] = []
        for node in shown[-_MOST_NAMED_VALUES:]:
            with suppress(SheetError):
                links = _value_links(self.scene.value(node))[-1:]
                for link in (link for link in links if _is_short(link.node)):
                    known.append((asserted("valued" if link.relation == "=" else "rounded", node, link.node),))
        if known and self.values:
            yield sentence("This gives ", *listed(known), ".")

    @property
    def _points(self) -> Node | None:
        return self._choices[-1][0] if self.claim.kind == "kernel" else None

    def _evaluated(self, caption: str, node: Node, value: Value | None = None) -> Step:
        links = []
        if node.op in DERIVATIVES:
            links.append(Link("=", self.derived.lower(node)))
        links += self._arithmetic(links[-1].node if links else node)
        links += _value_links(value or self.scene.value(node))
        distinct = {unparse(link.node): link for link in links if unparse(link.node) != unparse(node)}
        return Step((caption,), node, tuple(distinct.values()))

    def _arithmetic(self, node: Node) -> list[Link]:
        """The formula with the numbers put in, if that is short. Where there are none to choose, the working has it."""
        known = dict((*self._sizes, *self._choices, *self._direction))

        def put_in(part: Node) -> Node:
            if part.op == "call" and not part.is_built_in:
                return put_in(substitute(part.args[0], dict(part.bindings)))
            if part.op == "at":
                changed = {variable.name for variable, _ in part.bindings}
                return put_in(substitute(self.derived.unfold(part.args[0], changed), dict(part.bindings)))
            if part in known:
                return known[part]
            if part.op in ("name", "index", "rows", "cols"):
                return _value_links(self.scene.value(part))[0].node
            if part.op == "transpose" and (inner := put_in(part.args[0])).op in ("matrix", "number"):
                return _value_links(self.scene.value(build.transpose(inner)))[0].node
            return build.rebuild(part, list(map(put_in, part.args)))

        if not known or node.contains("fold", "apply", "iterate", "eigenvalues", *DERIVATIVES, *SEARCHES):
            return []
        with suppress(SheetError, IndexError):
            line = put_in(node)
            is_plain = not line.free and not line.contains("solutions") and len(unparse(line)) <= _LONGEST_ARITHMETIC
            if is_plain and self.scene.holds(build.compare("=", line, node)):
                return [Link("=", line)]
        return []

    def _sides(self) -> Iterator[Step]:
        steps = [self._evaluated("", side) for side in self._as_stated]
        captions = _SIDE_CAPTIONS.get(self.claim.kind, ("Then" if self.values else "Here", "whereas"))
        if self.claim.kind == "chain":
            # With nothing to choose, the working has the arithmetic and the last sentence has the values.
            steps = [step for step in steps if step.links and (self.values or not all(x.is_scalar for x in self.parts))]
        yield from (step._replace(caption=(words,)) for step, words in zip(steps, captions) if step.links)

    @cached_property
    def _as_stated(self) -> tuple[Node, ...]:
        """The parts, in terms of the function that the sheet says is concave or is maximised, and not of minus it."""
        if not self.claim.is_negated:
            return self.parts
        objective = self.claim.parts[-2]

        def stated(part: Node) -> Node:
            if part is objective:
                return part.args[0]
            count = 2 if part.op == "add" else 1
            return build.rebuild(part, [*map(stated, part.args[:count]), *part.args[count:]])

        return tuple(map(stated, self.parts))

    def _shape(self) -> Iterator[Step]:
        yield from self._sides()
        left, right = (
            asserted("shape", part, build.number(value.rows), build.number(value.cols))
            for part, value in zip(self.parts, map(self.scene.value, self.parts))
        )
        yield sentence("The left side ", left, ", but the right side ", right, ".")

    def _value(self) -> Iterator[Step]:
        yield from self._sides()
        goal, position = self.trials.goal, self.failure.position
        assert isinstance(goal, Relation)
        values = [self.scene.value(part) for part in self.parts]
        wide = max(values, key=lambda value: len(value.cells))
        if goal.relation == "!=":
            yield sentence(asserted("equal sides", *self.parts), ".")
            return
        left, right = (value.entries()[position if len(value.cells) > 1 else 0] for value in values)
        sign = left.compare(right)
        if sign and left.numerals(_FIGURES) is right.numerals(_FIGURES):
            yield self._evaluated("Their difference", build.sub(*self.parts))
        if self.claim.kind in _CONCLUSIONS:
            kind, ending = _CONCLUSIONS[self.claim.kind][self.claim.is_negated]
            yield sentence(asserted(kind, *self._as_stated), ending)
        elif len(wide.cells) > 1:
            place = [build.number(count + 1) for count in divmod(position, wide.cols)][: min(wide.cols, 2)]
            kind = "fails in a row" if wide.cols == 1 else "fails in an entry"
            ending = (": they differ." if goal.relation == "=" else ".") if sign else ": they are equal."
            yield sentence(asserted(kind, build.compare(goal.relation, *self.parts), *place), ending)
        else:
            found = "!=" if goal.relation == "=" else "<=>"[(sign or 0) + 1]
            yield self._contrast(found, values)

    def _contrast(self, relation: str, values: list[Value]) -> Step:
        """So a = 0 ≠ 1 = b."""
        numbers = [next(iter(_value_links(value)), Link("≈", side)) for value, side in zip(values, self.parts)]
        left, right = self.parts
        links = [Link(relation, right)]
        if all(number.relation == "=" for number in numbers) and not self.values:
            lines = [numbers[0], Link(relation, numbers[1].node), Link("=", right)]
            befores = [left, *[line.node for line in lines]]
            links = [new for old, new in zip(befores, lines) if new is lines[1] or unparse(old) != unparse(new.node)]
        if len(links) > 1:
            return Step(("The statement fails, as",), left, tuple(links))
        ending = " for these values, and the statement is false." if self.values else "."
        return sentence("So ", asserted("compared", build.compare(relation, left, right)), ending)

    def _matrix(self) -> tuple[Node, Value, list[Step]]:
        """The matrix's name, its value, and the step that shows it unless the report has it as a given."""
        matrix, value = self.parts[0], self.scene.value(self.parts[0])
        if self.claim.kind != "kernel":
            is_plain = matrix.op == "matrix" or (matrix.op == "name" and self.derived.formula(matrix.name) is None)
            return matrix, value, [] if is_plain else [self._evaluated("The matrix", matrix)]
        side = Size(value.rows)
        name = build.name(unused_name(self.derived, "K"), Shape(side, side))
        return name, value, [Step(("The Gram matrix",), name, tuple(_value_links(value)))]

    def _asymmetric(self) -> Iterator[Step]:
        _, value, shown = self._matrix()
        yield from shown
        place = [build.number(count + 1) for count in divmod(self.failure.position, value.cols)]
        yield sentence(asserted("unmirrored", self.parts[0], *place), ", so the matrix is not symmetric.")

    def _negative(self) -> Iterator[Step]:
        matrix, entries, shown = self._matrix()
        ((name, direction),) = self._direction
        yield from shown
        value = self.scene.value(_quadratic_form(self.parts[0], direction))
        form = _quadratic_form(matrix, name)
        exact = [link.node for link in _value_links(entries)[:1] if link.relation == "=" and _is_short(link.node)]
        links = [link for node in exact for link in self._arithmetic(_quadratic_form(node, direction))] + _value_links(
            value
        )
        yield Step(("With ", name, " = ", direction), form, (*links, Link("<", build.ZERO)))
        ending = ", and the function is not a kernel." if self.claim.kind == "kernel" else "."
        yield Step(("So ", matrix, f" is not positive {'semi' * (self.claim.kind != 'pd')}definite{ending}"))

    def _singular(self) -> Iterator[Step]:
        matrix, _, shown = self._matrix()
        yield from shown
        is_singular = asserted("valued", build.make("det", matrix), build.ZERO)
        yield sentence("As ", is_singular, ", one eigenvalue is 0, so ", matrix, " is not positive definite.")

    def _undefined(self) -> Iterator[Step]:
        yield self._evaluated("At one point", self.parts[0])
        try:
            list(self.scene.value(self.parts[1]).cells)
        except Undefined as error:
            yield sentence("But ", asserted("no value", self.parts[1]), f": {error.message}.")
        hint = " may take. A declaration or an assumption can narrow them."
        yield Step(("Convexity speaks of every value that ", self.claim.parts[1], hint))

    def _inseparable(self) -> Iterator[Step]:
        assert isinstance(self.trials.goal, Separation)
        yield from self.trials.goal.certificate(self.scene).steps

    def _outside(self) -> Iterator[Step]:
        yield self._evaluated("The claimed point", self.parts[0])
        variable, lacks = self.claim.parts[2], self.failure.lacks
        if isinstance(lacks, str):
            yield sentence(asserted("lacks", self.parts[0], variable, build.words(lacks)), ".")
        else:
            yield sentence(asserted("breaks", build.at(lacks, {variable: self.parts[0]}), lacks), ".")


_SIDE_CAPTIONS = {
    "convex": ("At the midpoint", "The mean of the ends"),
    "minimizes": ("At the claimed point", "At the other point"),
}
_CONCLUSIONS = {
    "convex": (("above its chord", ", so it is not convex."), ("below its chord", ", so it is not concave.")),
    "minimizes": (
        ("beaten", ", so the claimed one is no minimiser."),
        ("topped", ", so the claimed one is no maximiser."),
    ),
}


def _quadratic_form(matrix: Node, vector: Node) -> Node:
    return build.times(build.times(build.transpose(vector), matrix), vector)


def _is_short(value: Node) -> bool:
    """Whether it fits in a sentence."""
    return len(unparse(value)) <= _LONGEST_EXACT and (value.op != "matrix" or len(value.args) <= 9)


def _value_links(value: Value) -> list[Link]:
    """The exact value where it is short, and its digits where it is no simple fraction."""
    fractions = value.fractions()
    if fractions and all(max(abs(x.numerator), x.denominator) < 10**7 for x in fractions):
        return [Link("=", Grid(value.rows, value.cols, tuple(fractions)).node())]
    exact = value.exact() if len(value.cells) <= 16 else None
    entries = () if exact is None else exact.args if exact.op == "matrix" else (exact,)
    is_short = all(len(unparse(entry)) <= _LONGEST_EXACT // value.cols for entry in entries)
    links = [Link("=", exact)] if exact and is_short else []
    is_whole = links and all(entry.is_integer for entry in entries)
    return links if is_whole or not (rounded := value.numerals(_FIGURES)) else [*links, Link("≈", rounded)]
