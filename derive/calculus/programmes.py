"""Rewrites a programme as a plainer one: with no definition in the way, with no kinks, or in one stacked unknown."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Sequence
from functools import reduce
from itertools import accumulate, count
from typing import NamedTuple

from derive.algebra.properties.sign import sign
from derive.algebra.sign_sets import side
from derive.calculus.parts import flattened
from derive.core import build
from derive.core.build import ONE, ZERO
from derive.core.dependencies import Dependencies, Meaning, parts_reached, rebound_names
from derive.core.errors import SheetError
from derive.core.names import scratch
from derive.core.operations import SPREADING
from derive.core.programme import SCALAR_DOMAINS, Programme
from derive.core.substitute import fresh_local, fresh_name, substitute, unfold
from derive.core.tree import SINGLE, Node, Shape, Size

# 1 for what is a maximum of its pieces, and -1 for a minimum.
_KINKS = {"abs": 1, "relu": 1, "max": 1, "min": -1}


def gap(constraint: Node) -> Node:
    """What the constraint keeps at zero, or below it."""
    left, right = constraint.args[:: -1 if ">" in constraint.relation else 1]
    return left if right is ZERO else build.neg(right) if left is ZERO else build.sub(left, right)


def is_constraint(condition: Node) -> bool:
    """Whether it can have multipliers. Any other condition can only be tested once the optimum is known."""
    is_whole = condition.op == "compare" and condition is SCALAR_DOMAINS["integer"](condition.args[1])
    return (
        condition.op == "compare"
        and condition.relation != "!="
        and not (is_whole or condition.args[0].op == "eigenvalues")
    )


def minimised(programme: Programme) -> Node:
    objective = programme.objective
    return _without_minus(objective) or build.neg(objective) if programme.goal == "argmax" else objective


def _without_minus(node: Node) -> Node | None:
    if node.op in ("mul", "matmul", "div") and (first := _without_minus(node.args[0])):
        return build.with_argument(node, 0, first)
    return node.args[0] if node.op == "neg" else None


def equations(programme: Programme) -> list[Node]:
    """What `solve` must make zero: the equations, and those among its constraints."""
    more = [part for part in programme.implied if is_constraint(part) and part.relation == "="]
    return [gap(equation) for equation in (*programme.stated, *more)]


def column(parts: Sequence[Node]) -> Node:
    """The entries of all the parts, in order."""
    if all(part.is_scalar for part in parts):
        return build.scalar_or_matrix(parts)
    return build.make("vcat", *map(flattened, parts)) if parts[1:] else flattened(parts[0])


def shared_domain(programme: Programme) -> str | None:
    """The declaration, such as 'positive', that all the unknowns have, if they must keep to nothing else."""
    made = {word: {make(unknown) for unknown in programme.unknowns} for word, make in SCALAR_DOMAINS.items()}
    words = [word for word in made if made[word] <= set(programme.implied)]
    is_all = set(programme.implied) == {condition for word in words for condition in made[word]}
    return " ".join(words) if is_all and not {"positive", "nonnegative"} <= set(words) else None


def opened(programme: Programme, meaning: Meaning) -> Programme:
    """The programme with each definition put in that follows its unknowns, or anything else that it rebinds."""
    whole, reads = programme.result(0), Dependencies(meaning)
    rebound = {name for part in parts_reached(whole, meaning) for name in rebound_names(part)}

    def affected(name: str) -> Node | None:
        formula = meaning(name)
        return None if formula is None or rebound.isdisjoint(reads.of(formula)) else formula

    def put_in(node: Node) -> Node:
        return unfold(node, affected, {unknown: unknown for unknown in programme.unknowns})

    stated, implied = (tuple(map(put_in, parts)) for parts in (programme.stated, programme.implied))
    return programme._replace(objective=put_in(programme.objective), stated=stated, implied=implied)


class Stack:
    """One vector that holds the entries of several unknowns. The trees `beside` it must not capture it."""

    def __init__(self, unknowns: Sequence[Node], *beside: Node) -> None:
        sizes = [build.entry_count(unknown.shape) for unknown in unknowns]
        if any(size.unknown for size in sizes):
            raise SheetError("the sizes in this search depend on the data; declare them")
        self.unknowns = unknowns
        self._starts = list(accumulate(sizes, Size.plus, initial=Size(0)))
        self.vector = fresh_local(scratch("z"), *beside, shape=Shape(self._starts[-1], SINGLE))

    def part(self, whole: Node, position: int) -> Node:
        """The entries of a vector like this one that belong to an unknown, in its shape."""
        shape, start = self.unknowns[position].shape, self._starts[position]
        if shape == whole.shape:
            return whole
        first, last = build.size_node(start.plus(SINGLE)), build.size_node(self._starts[position + 1])
        if shape.is_column or shape.is_row:
            entries = build.index(whole, first if shape.is_column and shape.is_row else build.span(first, last))
            return entries if shape.is_column else build.transpose(entries)
        i, j, (rows, cols) = fresh_local("i", whole), fresh_local("j", whole), map(build.size_node, shape)
        place = build.add(build.add(build.size_node(start), build.mul(build.sub(i, ONE), cols)), j)
        row = build.fold("hcat", j, build.span(ONE, cols), build.index(whole, place))
        return build.fold("vcat", i, build.span(ONE, rows), row)

    def put(self, node: Node) -> Node:
        """An opened tree as a function of the vector."""
        return substitute(node, {unknown: self.part(self.vector, k) for k, unknown in enumerate(self.unknowns)})


class Lifting:
    """Makes each maximum that is to be small a new unknown, which is no less than any of its pieces.

    `side_of` says whether the entries of a constant are all at least 0 (1), all at most 0 (-1), or neither (0).
    """

    def __init__(self, programme: Programme, side_of: Callable[[Node], int], taken: Container[str]) -> None:
        self._unknowns, self._side_of, self._taken = programme.unknowns, side_of, taken
        # The new unknown for each kink.
        self.letters: dict[Node, Node] = {}
        self._bounds: list[Node] = []
        objective = self._lifted(programme.objective, -1 if programme.goal == "argmax" else 1)
        stated, implied = (tuple(map(self._constraint, parts)) for parts in (programme.stated, programme.implied))
        unknowns = (*programme.unknowns, *self.letters.values())
        self.programme = Programme(programme.goal, unknowns, objective, stated, (*implied, *self._bounds))

    def _varies(self, node: Node) -> bool:
        return any(unknown in node.free for unknown in self._unknowns)

    def _has_kink(self, node: Node) -> bool:
        return any((part.function or part.kind) in _KINKS and self._varies(part) for part in node.walk())

    def _constraint(self, node: Node) -> Node:
        if not is_constraint(node) or node.relation == "=":
            return node
        want = 1 if "<" in node.relation else -1
        return build.rebuild(node, [self._lifted(node.args[0], want), self._lifted(node.args[1], -want)])

    def _lifted(self, node: Node, want: int) -> Node:
        """`want` is 1 where the node is to be small, -1 where it is to be large, and 0 where that is not known."""
        if not want or not self._has_kink(node):
            return node
        if node.op == "fold":
            listed = self._listed(node)
            return node if listed is node or (lifted := self._lifted(listed, want)) is listed else lifted
        if _KINKS.get(node.function or node.kind) == want and not node.shape.unknown:
            return self.letters.get(node) or self._bounded(node, want)
        wants = self._wants(node, want)
        return build.rebuild(node, list(map(self._lifted, node.args, wants))) if wants else node

    def _wants(self, node: Node, want: int) -> list[int]:
        """The same for each operand of an operation that is monotone in them; else nothing."""
        match node.op, node.args:
            case "add" | "transpose" | "only" | "vcat" | "hcat" | "matrix", parts:
                return [want] * len(parts)
            case "reduce", _ if node.kind == "sum":
                return [want]
            case "sub" | "neg", parts:
                return [want, -want][-len(parts) :]
            case "mul" | "matmul" | "div", (_, factor) if not self._varies(factor):
                return [want * self._side_of(factor), 0]
            case "mul" | "matmul", (factor, _) if not self._varies(factor):
                return [0, want * self._side_of(factor)]
            case "pow", (base, power) if power.op == "number" and power.value >= 1 and want > 0:
                is_smooth = base.function == "abs" and power.value > 1
                return [] if is_smooth or side(sign(base, lambda _: None)) != 1 else [want, 0]
        return []

    def _bounded(self, kink: Node, want: int) -> Node:
        first = kink.args[0]
        pieces = {"abs": (first, build.neg(first)), "relu": (first, ZERO)}.get(kink.function, kink.args)
        pieces = tuple(self._lifted(piece, want) for piece in sorted(pieces, key=lambda piece: piece is ZERO))
        name, used = "xi" if ZERO in pieces else "t", {part.name for part in (*self._unknowns, *self.letters.values())}
        while name in self._taken or name in used:
            used.add(name)
            name = fresh_name(name, used)
        letter = self.letters[kink] = build.local(name, kink.shape)
        self._bounds += [build.compare(">=" if want > 0 else "<=", letter, piece) for piece in pieces]
        return letter

    def _listed(self, fold: Node) -> Node:
        """A sum of kinks as the sum of the kink of a list, which one vector can stand for."""
        loops, body = [], fold
        while body.op == "fold" and body.kind == fold.kind and body.args[3] is build.ALWAYS:
            loops.append(body.args[:2])
            body = body.args[2]
        indices = {index for index, _ in loops}

        def listed(part: Node) -> Node:
            if indices.isdisjoint(part.free):
                return part
            if part.op in SPREADING and self._has_kink(part):
                return build.rebuild(part, list(map(listed, part.args)))
            return reduce(lambda inner, loop: build.fold("vcat", loop[0], loop[1], inner), reversed(loops), part)

        if not body.is_scalar or indices.isdisjoint(body.free) or fold.kind in ("prod", "hcat"):
            return fold
        return listed(body) if fold.kind == "vcat" else build.make("reduce", listed(body), kind=fold.kind)


def presumably_lifted(programme: Programme) -> Programme:
    """As `Lifting`, without the values. That a factor of unknown sign is not negative becomes a constraint."""
    presumed = []

    def side_of(factor: Node) -> int:
        if not (known := side(sign(factor, lambda _: None))):
            presumed.append(build.compare(">=", factor, ZERO))
        return known or 1

    lifting = Lifting(programme, side_of, {part.name for part in programme.result(0).walk() if part.is_variable})
    lifted = lifting.programme
    return lifted._replace(implied=(*lifted.implied, *dict.fromkeys(presumed))) if lifting.letters else programme


class Lagrangian:
    """The objective to be minimised, plus each constraint's gap times its multipliers.

    With `names`, it is for print: the multipliers of several scalar constraints are then entries of one vector.
    """

    def __init__(self, programme: Programme, names: Iterator[str] | None = None) -> None:
        self.programme, self.constraints = programme, self.constraints_of(programme)
        shapes, whole = [constraint.shape for constraint in self.constraints], programme.result(0)
        if names and len(shapes) > 1 and all(constraint.is_scalar for constraint in self.constraints):
            self.letters = [build.local(next(names), Shape(Size(len(shapes)), SINGLE))]
            weights = [build.entry(self.letters[0], place, 0) for place in range(len(shapes))]
        else:
            names = names or (fresh_local(scratch("multiplier", place), whole).name for place in count())
            self.letters = weights = [build.local(name, shape) for shape, name in zip(shapes, names)]
        self.pairs = list(zip(weights, self.constraints))
        self.inequalities = [pair for pair in self.pairs if pair[1].relation != "="]
        self.function = minimised(programme)
        for weight, constraint in self.pairs:
            is_negated = gap(constraint).op == "neg"
            term = _inner_product(weight, gap(constraint).args[0] if is_negated else gap(constraint))
            self.function = (build.sub if is_negated else build.add)(self.function, term)

    @staticmethod
    def constraints_of(programme: Programme) -> tuple[Node, ...]:
        """Those with multipliers. An implied one needs none if it is strict, or if it reads no unknown."""
        weak = [part for part in programme.implied if is_constraint(part) and "=" in part.relation]
        return (*programme.stated, *[part for part in weak if not set(programme.unknowns).isdisjoint(part.free)])

    def solution(self) -> list[Node]:
        """The searches that give each unknown and each of the `letters`."""
        rest = tuple(part for part in self.programme.implied if part not in self.constraints)
        programme = self.programme._replace(stated=self.constraints, implied=rest)
        found = [programme.result(position) for position in range(len(programme.unknowns))]
        if not self.letters:
            return found
        every = programme._replace(goal="argmin", objective=minimised(programme)).multipliers()
        return found + [Stack(self.letters).part(every, position) for position in range(len(self.letters))]


def _inner_product(a: Node, b: Node) -> Node:
    if a.shape.is_column:
        return build.mul(a, b) if a.is_scalar else build.times(build.transpose(a), b)
    return build.total(build.mul(a, b))


class System(NamedTuple):
    """`zero` vanishes where the vector is `root`. `result` is the part of the vector that was asked for."""

    vector: Node
    zero: Node
    root: Node
    result: Node


def defining_system(node: Node, gradient: Callable[[Node, Node], Node], *beside: Node) -> System:
    """An opened programme's equations, or its stationarity and complementary slackness.

    Their Jacobian is singular where the active set is about to change, or where the multipliers are not unique.
    """
    typed = Programme.of(node)
    if node.goal == "solutions" or not all(map(is_constraint, typed.implied)):
        what = "solutions" if node.goal == "solutions" else "a search that keeps to more than =, <= and <"
        raise SheetError(f"no derivative can be taken through {what}", node=node)
    if node.goal == "solve":
        unknowns, letters, zeros = typed.unknowns, [], equations(typed)
        values = [typed.result(position) for position in range(len(unknowns))]
    else:
        lagrangian = Lagrangian(presumably_lifted(typed))
        unknowns, letters, values = lagrangian.programme.unknowns, lagrangian.letters, lagrangian.solution()
        zeros = [gradient(lagrangian.function, unknown) for unknown in unknowns]
        zeros += [gap(c) if c.relation == "=" else build.mul(weight, gap(c)) for weight, c in lagrangian.pairs]
    stack = Stack([*unknowns, *letters], node, *beside)
    result = column(letters[: len(typed.stated)]) if node.goal == "multipliers" else unknowns[node.position]
    return System(stack.vector, stack.put(column(zeros)), column(values), stack.put(result))
