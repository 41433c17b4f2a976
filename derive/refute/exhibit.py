"""Sets out a counterexample: as values that a sheet can read back, and as steps that a person can check."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property

from derive.calculus.derived import Derived
from derive.core import build
from derive.core.errors import SheetError, Undefined
from derive.core.names import is_typed
from derive.core.operations import DERIVATIVES, SEARCHES
from derive.core.sheet import Claim
from derive.core.steps import Assertion, Link, Phrase, Step, listed
from derive.core.substitute import fresh_local, substitute
from derive.core.tree import Node, Shape, Size
from derive.core.unparse import unparse
from derive.exact.numbers.rounding import Precision
from derive.exact.numbers.value import Value
from derive.refute.goals import Relation, Separation, unused_name
from derive.refute.hypotheses import hypotheses
from derive.refute.points import Grid
from derive.refute.stand_ins import is_coefficient, written_out
from derive.refute.trials import Counterexample
from derive.syntax.assertions import asserted, sentence

_CONSTANTS = ("eye", "zeros", "ones")
_FIGURES = Precision(5, significant=True)
_MOST_NAMED_VALUES = 6
_LONGEST_EXACT = 40
_LONGEST_ARITHMETIC = 110
Work = Callable[["Exhibit", list[Node]], list[list[Step]]]


class Exhibit:
    def __init__(self, derived: Derived, claim: Claim, counterexample: Counterexample) -> None:
        self.derived = derived
        self.claim = claim
        self.trials, self.point, self.failure = counterexample
        self.parts = self.trials.goal.parts
        self.scene = self.trials.scene(self.point)
        self._worked: dict[Node, list[Step]] = {}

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

    @property
    def givens(self) -> list[tuple[Node, Node]]:
        return [*((build.name(name), build.number(size)) for name, size in self.point.sizes.items()), *self._choices]

    @cached_property
    def chosen(self) -> list[tuple[Node, Node]]:
        """The values that bear on the claim. The rest only meet assumptions that were made for other claims."""
        names = self.trials.bearing[0]
        return [pair for pair in (*self._sizes, *self._choices) if pair[0].name in names or pair[0].op != "name"]

    def steps(self, work: Work | None = None) -> Iterator[Step]:
        """`work` gives the steps to the value of each of some nodes, where it can."""
        is_compared = self.claim.kind in _CONCLUSIONS and self.failure.kind == "value"
        if is_compared and self._objective.op != "name" and not self.derived.sheet.signatures:
            yield Step(("Write",), self._function_at(self.claim.parts[-1]), (Link("=", self._objective),))
        short = [pair for pair in self.chosen if _is_short(pair[1]) and pair[0] is not self._points]
        if short:
            yield sentence("Take ", *listed([(asserted("valued", *pair),) for pair in short]), ".")
        for name, value in (pair for pair in self.chosen if pair not in short):
            if name is self._points and (points := self._columns):
                yield Step((f"Take the point{'s' * (len(points) > 1)} ", *listed([(point,) for point in points]), "."))
            else:
                yield Step(("The points, as columns" if name is self._points else "Take",), name, (Link("=", value),))
        tests = list(hypotheses(self.trials, self.point, dict(self.chosen)))
        sides = [side for _, test in tests for side in test.args]
        sides += self._as_stated if self.claim.kind not in ("kernel", "separable") else ()
        sides = [
            side for side in dict.fromkeys(sides) if side.free and side.op not in _CONSTANTS and side not in dict(short)
        ]
        self._worked = dict(zip(sides, work(self, sides) if work else [[] for _ in sides]))
        for caption, test in tests:
            yield from self._checked(caption, test)
        if not any(self._worked.values()):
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

    def _checked(self, caption: Phrase, test: Node) -> Iterator[Step]:
        left, right = test.args
        steps = [step for side in test.args if side in self._worked for step in self._working(side)]
        if steps and steps[-1].start is left and test.relation != "=":
            steps[-1] = steps[-1]._replace(links=(*steps[-1].links, Link(test.relation, right)))
        yield from _under(caption, steps)

    def _working(self, node: Node) -> list[Step]:
        """The steps to the node's value; only its last line, if they have been given."""
        steps, self._worked[node] = self._worked.get(node), []
        return steps or [step for step in [self._evaluated("", node)] if step.links]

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

    @property
    def _columns(self) -> list[Node]:
        """A kernel's points, if they are few and short."""
        value = self._choices[-1][1]
        width = (value.columns or 1) if value.op in ("matrix", "number") and _is_short(value) else 0
        return [build.scalar_or_matrix((value.args or (value,))[k::width]) for k in range(width)]

    def _evaluated(self, caption: str, node: Node, value: Value | None = None) -> Step:
        links = []
        if node.op in DERIVATIVES:
            links.append(Link("=", self.derived.lower(node)))
        links += self._arithmetic(links[-1].node if links else node)
        links += _value_links(value or self.scene.value(node))
        distinct = {unparse(link.node): link for link in links if unparse(link.node) != unparse(node)}
        return Step((caption,) if caption else (), node, tuple(distinct.values()))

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
        # With nothing to choose, the working has the arithmetic and the last sentence has the values.
        if self.values or self.claim.kind != "chain" or not all(part.is_scalar for part in self.parts):
            steps = [
                step
                for side in self._as_stated
                if side not in dict(self.chosen) and side.op != "zeros"
                for step in self._working(side)
            ]
            yield from _under(("Then" if self.values else "Here",), steps)

    @cached_property
    def _as_stated(self) -> tuple[Node, ...]:
        """The parts with f(a) for f at a, where f is the function that the sheet names, and not minus it."""
        if self.claim.kind not in _CONCLUSIONS:
            return self.parts
        objective, x = self.claim.parts[-2:]

        def stated(part: Node) -> Node:
            if part is objective or part.op == "at":
                return self._function_at(x if part is objective else part.bindings[0][1])
            count = 2 if part.op == "add" else 1
            return build.rebuild(part, [*map(stated, part.args[:count]), *part.args[count:]])

        first, second = self.parts
        return first if self.failure.kind == "outside" else stated(first), stated(second)

    @property
    def _objective(self) -> Node:
        return self.claim.parts[-2].args[0] if self.claim.is_negated else self.claim.parts[-2]

    def _function_at(self, point: Node) -> Node:
        f, x, sheet = self._objective, self.claim.parts[-1], self.derived.sheet
        if f is x or sheet.signatures:
            return f if point is x else build.at(f, {x: point})
        fixed = {name for name in self.derived.depends_on(f) if x.name not in self.derived.depends_on(sheet.node(name))}
        formula = self.derived.unfold(f, {x.name, *fixed})
        parameter = fresh_local(x.name, formula, shape=x.shape)
        name = f.name if f.op == "name" else unused_name(self.derived, "f")
        return build.make("call", substitute(formula, {x: parameter}), parameter, point, name=name)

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
        found = "!=" if goal.relation == "=" else "<=>"[(sign or 0) + 1]
        if sign and left.numerals(_FIGURES) is right.numerals(_FIGURES):
            yield self._evaluated("Their difference", build.sub(*self.parts))
        if self.claim.kind in _CONCLUSIONS:
            kind, ending = _CONCLUSIONS[self.claim.kind][self.claim.is_negated]
            subject = self._objective if self.claim.kind == "convex" else self.claim.parts[0]
            yield self._contrast("<" if self.claim.is_negated else ">")
            yield sentence(asserted(kind, *self._as_stated), ", so ", subject, ending)
        elif len(wide.cells) > 1:
            place = [build.number(count + 1) for count in divmod(position, wide.cols)][: min(wide.cols, 2)]
            kind = "fails in a row" if wide.cols == 1 else "fails in an entry"
            ending = (": they differ." if goal.relation == "=" else ".") if sign else ": they are equal."
            said: list[str | Assertion] = [ending]
            numbers = [link.node for entry in (left, right) for link in _value_links(entry)[:1] if link.relation == "="]
            if sign and numbers[1:]:
                said = [": ", asserted("compared", build.compare(found, *numbers)), "."]
            yield sentence(asserted(kind, build.compare(goal.relation, *self.parts), *place), *said)
        else:
            yield self._contrast(found)
            if (
                self.parts[0].op == "rank"
                and (sign or 0) < 0
                and self.scene.holds(build.compare("=", self.parts[1], build.cols(self.parts[0].args[0])))
            ):
                yield Step(("So the columns of ", self.parts[0].args[0], " are linearly dependent."))

    def _contrast(self, relation: str) -> Step:
        """So a = 0 ≠ 1 = b."""
        left, right = self._as_stated
        numbers = [next(iter(_value_links(self.scene.value(side))), Link("≈", side)) for side in (left, right)]
        if any(number.relation != "=" for number in numbers):
            return sentence("So ", asserted("compared", build.compare(relation, left, right)), ".")
        # The working above has fractions, unless it started from decimals.
        if not any(part.digits for tree in (left, right, *dict(self.chosen).values()) for part in tree.walk()):
            numbers = [Link("=", build.number(link.node.value)) if link.node.digits else link for link in numbers]
        lines = [numbers[0], Link(relation, numbers[1].node), Link("=", right)]
        befores = [left, *[line.node for line in lines]]
        links = [new for old, new in zip(befores, lines) if new is lines[1] or unparse(old) != unparse(new.node)]
        return Step(("Comparing the two",), left, tuple(links))

    def _matrix(self) -> tuple[Node, Value, list[Step]]:
        """The matrix's name, its value, and the step that shows it unless the report has it as a given."""
        matrix, value = self.parts[0], self.scene.value(self.parts[0])
        if self.claim.kind != "kernel":
            is_plain = matrix.op == "matrix" or (matrix.op == "name" and self.derived.formula(matrix.name) is None)
            return (
                matrix,
                value,
                [] if is_plain else _under(("Then" if self.values else "Here",), self._working(matrix)),
            )
        side = Size(value.rows)
        name = build.name(unused_name(self.derived, "K"), Shape(side, side))
        u, v, kernel = self.claim.parts
        links, points = _value_links(value), self._columns
        if 1 < len(points) <= 3 and kernel.op == "call":
            entries = [substitute(kernel, {u: first, v: second}) for first in points for second in points]
            links.insert(0, Link("=", build.matrix(entries, len(points))))
        return name, value, [Step(("The Gram matrix",), name, tuple(links))]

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


_CONCLUSIONS = {
    "convex": (("above its chord", " is not convex."), ("below its chord", " is not concave.")),
    "minimizes": (
        ("beaten", " is not a minimiser."),
        ("topped", " is not a maximiser."),
    ),
}


def _under(caption: Phrase, steps: list[Step]) -> list[Step]:
    if steps and steps[0].caption:
        return [Step((*caption, ":")), *steps]
    return [*(first._replace(caption=caption) for first in steps[:1]), *steps[1:]]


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
    is_short = all(len(unparse(entry)) <= _LONGEST_EXACT // (value.cols or 1) for entry in entries)
    links = [Link("=", exact)] if exact and is_short else []
    is_whole = links and all(entry.is_integer for entry in entries)
    return links if is_whole or not (rounded := value.numerals(_FIGURES)) else [*links, Link("≈", rounded)]
