"""Sets out a counterexample: as values that a sheet can read back, and as steps that a person can check."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property

from derive.calculus.derived import Derived
from derive.core import build
from derive.core.errors import SheetError
from derive.core.idioms import variables_of
from derive.core.names import is_typed
from derive.core.operations import ALL_SEARCHES, APPLICATIONS, DERIVATIVES
from derive.core.sheet import Claim
from derive.core.steps import Assertion, Link, Phrase, Step, listed
from derive.core.substitute import fresh_local, substitute, transform
from derive.core.tree import Node
from derive.core.unparse import unparse
from derive.exact.numbers.value import Value
from derive.refute.failure_steps import CONCLUSIONS, ENDINGS
from derive.refute.goals import unused_name
from derive.refute.hypotheses import hypotheses
from derive.refute.points import Grid
from derive.refute.shown_values import fits_a_sentence, links_to_value, under_caption
from derive.refute.stand_ins import is_coefficient, written_out
from derive.refute.trials import Counterexample
from derive.syntax.assertions import asserted, sentence

_CONSTANTS = ("eye", "zeros", "ones")
_MOST_NAMED_VALUES = 6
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
        chosen = (*self._sizes, *self._choices, *self.direction)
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
            functions.append(written_out(self.trials.derived.sheet, name, shapes, coefficients))
        return [*functions, *chosen]

    @cached_property
    def direction(self) -> list[tuple[Node, Node]]:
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
        pairs = [pair for pair in (*self._sizes, *self._choices) if pair[0].name in names or pair[0].op != "name"]
        plain = [(name, transform(value, self._without_lone_index)) for name, value in pairs]
        return [(_with_arguments_of(value, name), value) for name, value in plain]

    def _without_lone_index(self, node: Node) -> Node:
        """t for t₁, where that is its only entry."""
        if node.op != "index" or node.args[0].op != "local":
            return node
        is_lone = tuple(self.trials.dimensions(node.args[0].shape, self.point.sizes)) == (1, 1)
        return build.local(node.args[0].name) if is_lone else node

    def steps(self, work: Work | None = None) -> Iterator[Step]:
        """`work` gives the steps to the value of each of some nodes, where it can."""
        is_compared = self.claim.kind in CONCLUSIONS and self.failure.kind == "value"
        if is_compared and self.objective.op != "name":
            yield Step(("Write",), self._function_at(*variables_of(self.claim.parts[-1])), (Link("=", self.objective),))
        short = [pair for pair in self.chosen if fits_a_sentence(pair[1]) and pair[0] is not self._points]
        if short:
            yield sentence("Take ", *listed([(asserted("valued", *pair),) for pair in short]), ".")
        for name, value in (pair for pair in self.chosen if pair not in short):
            if name is self._points and (points := self.kernel_points):
                yield Step((f"Take the point{'s' * (len(points) > 1)} ", *listed([(point,) for point in points]), "."))
            else:
                yield Step(("The points, as columns" if name is self._points else "Take",), name, (Link("=", value),))
        tests = list(hypotheses(self.trials, self.point, dict(self.chosen)))
        sides = [side for _, test in tests for side in test.args]
        sides += self.as_stated if self.claim.kind not in ("kernel", "separable") else ()
        sides = [
            side for side in dict.fromkeys(sides) if side.free and side.op not in _CONSTANTS and side not in dict(short)
        ]
        self._worked = dict(zip(sides, work(self, sides) if work else [[] for _ in sides]))
        for caption, test in tests:
            yield from self._checked(caption, test)
        if not any(self._worked.values()):
            yield from self._named_values()
        yield from ENDINGS[self.failure.kind](self)

    def _checked(self, caption: Phrase, test: Node) -> Iterator[Step]:
        left, right = test.args
        steps = [step for side in test.args if side in self._worked for step in self.working(side)]
        if steps and steps[-1].start is left and test.relation != "=":
            steps[-1] = steps[-1]._replace(links=(*steps[-1].links, Link(test.relation, right)))
        yield from under_caption(caption, steps)

    def working(self, node: Node) -> list[Step]:
        """The steps to the node's value; only its last line, if they have been given."""
        steps, self._worked[node] = self._worked.get(node), []
        return steps or [step for step in [self.evaluated("", node)] if step.links]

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
                links = links_to_value(self.scene.value(node))[-1:]
                for link in (link for link in links if fits_a_sentence(link.node)):
                    known.append((asserted("valued" if link.relation == "=" else "rounded", node, link.node),))
        if known and self.values:
            yield sentence("This gives ", *listed(known), ".")

    @property
    def _points(self) -> Node | None:
        return self._choices[-1][0] if self.claim.kind == "kernel" else None

    @property
    def kernel_points(self) -> list[Node]:
        """A kernel's points, if they are few and short."""
        value = self._choices[-1][1]
        width = (value.columns or 1) if value.op in ("matrix", "number") and fits_a_sentence(value) else 0
        return [build.scalar_or_matrix((value.args or (value,))[k::width]) for k in range(width)]

    def evaluated(self, caption: str, node: Node, value: Value | None = None) -> Step:
        links = []
        if node.op in DERIVATIVES:
            links.append(Link("=", self.derived.lower(node)))
        links += self.with_numbers(links[-1].node if links else node)
        links += links_to_value(value or self.scene.value(node))
        distinct = {unparse(link.node): link for link in links if unparse(link.node) != unparse(node)}
        return Step((caption,) if caption else (), node, tuple(distinct.values()))

    def with_numbers(self, node: Node) -> list[Link]:
        """The formula with the numbers put in, if that is short. Where there are none to choose, the working has it."""
        known = dict((*self._sizes, *self._choices, *self.direction))

        def put_in(part: Node) -> Node:
            if part.op == "call" and not part.is_built_in:
                return put_in(substitute(part.args[0], dict(part.bindings)))
            if part.op == "cases" and part.args[0].is_scalar and part.is_scalar:
                return put_in(part.args[1 if self.scene.holds(part.args[0]) else 2])
            if part.op == "at":
                changed = {variable.name for variable, _ in part.bindings}
                return put_in(substitute(self.derived.unfold(part.args[0], changed), dict(part.bindings)))
            if part in known:
                return known[part]
            if part.op in ("name", "index", "rows", "cols"):
                return links_to_value(self.scene.value(part))[0].node
            if part.op == "transpose" and (inner := put_in(part.args[0])).op in ("matrix", "number"):
                return links_to_value(self.scene.value(build.transpose(inner)))[0].node
            return build.rebuild(part, list(map(put_in, part.args)))

        if not known or node.contains("fold", *APPLICATIONS, "iterate", "eigenvalues", *DERIVATIVES, *ALL_SEARCHES):
            return []
        with suppress(SheetError, IndexError):
            line = put_in(node)
            is_plain = not line.free and not line.contains("solutions") and len(unparse(line)) <= _LONGEST_ARITHMETIC
            if is_plain and self.scene.holds(build.compare("=", line, node)):
                return [Link("=", line)]
        return []

    @cached_property
    def as_stated(self) -> tuple[Node, ...]:
        """The parts with f(a) for f at a, where f is the function that the sheet names, and not minus it."""
        if self.claim.kind not in CONCLUSIONS:
            return self.parts
        objective, x = self.claim.parts[-2:]

        def stated(part: Node) -> Node:
            if part is objective or part.op == "at":
                return self._function_at(*([x] if part is objective else part.args[2::2]))
            count = 2 if part.op == "add" else 1
            return build.rebuild(part, [*map(stated, part.args[:count]), *part.args[count:]])

        first, second = self.parts
        return first if self.failure.kind == "outside" else stated(first), stated(second)

    @property
    def objective(self) -> Node:
        return self.claim.parts[-2].args[0] if self.claim.is_negated else self.claim.parts[-2]

    def _function_at(self, *points: Node) -> Node:
        f, xs, derived = self.objective, variables_of(self.claim.parts[-1]), self.derived
        if f in xs:
            return f if points == xs else build.at(f, dict(zip(xs, points)))
        moving = {x.name for x in xs}
        fixed = {
            name for name in derived.depends_on(f) if moving.isdisjoint(derived.depends_on(derived.sheet.node(name)))
        }
        formula = derived.unfold(f, moving | fixed)
        parameters = {x: fresh_local(x.name, formula, shape=x.shape) for x in xs}
        name = f.name if f.op == "name" else unused_name(derived, "h" if "f" in derived.sheet.signatures else "f")
        pairs = [node for pair in zip(parameters.values(), points) for node in pair]
        return build.make("call", substitute(formula, parameters), *pairs, name=name)


def _with_arguments_of(formula: Node, label: Node) -> Node:
    """f(t), where t is the very letter that its formula has, which may have become a number."""
    letters = {free.name: free for free in formula.free}
    return build.rebuild(label, [letters.get(arg.name, arg) for arg in label.args])
