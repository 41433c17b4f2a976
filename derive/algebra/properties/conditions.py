"""What must hold for an expression to have a value, and taking that, and a sheet's assumptions, as facts."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import NamedTuple

from derive.algebra.normal import folds, inverses, matrices, reduction, signs, zero
from derive.algebra.normal.context import Context
from derive.algebra.normal.poly import ONE, ZERO, Atom, GiveUp, Poly
from derive.algebra.normal.translate import Locals, Translator
from derive.algebra.properties.sign import constant, sign
from derive.algebra.sign_sets import declared
from derive.core import build
from derive.core.by_cases import HARMLESS, has_join, made_total, negation
from derive.core.declared import properties_of
from derive.core.functions import FUNCTIONS
from derive.core.operations import APPLICATIONS
from derive.core.tree import NEGATED, Node
from derive.syntax.record_formulas import formula

_MOST_SPLITS = 4


class Requirement(NamedTuple):
    """A comparison that holds in every entry, at each iteration of the loops around it, outermost first."""

    test: Node
    loops: tuple[Node, ...] = ()

    @property
    def inverted(self) -> Node | None:
        """The matrix, where this says that one is invertible."""
        subject = self.test.args[0]
        return subject.args[0] if subject.op == "det" and self.test.relation == "!=" else None

    def over_loops(self) -> Node:
        """The test, as a product over each loop whose index it reads."""
        test = _plainly(self.test)
        for loop in reversed(self.loops):
            index, source, _, condition = loop.args
            if index in test.free:
                test = build.fold("prod", index, source, test, condition)
        return test


def _plainly(test: Node) -> Node:
    """What a branch needs, as "the case is not taken, or the test holds"."""
    subject = test.args[0]
    if subject.op != "cases" or not subject.is_scalar or HARMLESS not in subject.args[1:]:
        return test
    condition, then, otherwise = subject.args[:3]
    spared, needed = (negation(condition), then) if otherwise is HARMLESS else (condition, otherwise)
    return build.make("logic", spared, _plainly(build.with_argument(test, 0, needed)), kind="or")


def requirements(nodes: Iterable[Node], tests: Callable[[Node], Iterable[Node]] | None = None) -> list[Requirement]:
    """What unfolded trees need to have values, inner ones first. `tests` replaces the usual needs of a node."""
    found: dict[Requirement, None] = {}
    seen: set[tuple[Node, tuple[Node, ...]]] = set()

    def visit(node: Node, around: tuple[Node, ...]) -> None:
        if (node, around) in seen:
            return
        seen.add((node, around))
        if node.op == "fold":
            variable, source, body, condition = node.args
            visit(source, around)
            visit(condition, (*around, build.fold("sum", variable, source, build.ONE)))
            visit(body, (*around, build.fold("sum", variable, source, build.ONE, condition)))
        elif node.op == "cases":
            for arg in made_total(node).args[:4]:
                visit(arg, around)
        elif None not in node.scopes():
            # `and` and `or` stop early, so only their first operand need have a value.
            for arg in node.args[:1] if node.op == "logic" else node.args:
                visit(arg, around)
        found.update(dict.fromkeys(Requirement(test, around) for test in (tests or needs_of)(node)))

    for node in nodes:
        visit(node, ())
    return list(found)


def needs_of(node: Node) -> Iterator[Node]:
    def test(subject: Node, relation: str) -> Node:
        return build.compare(relation, subject, build.ZERO)

    match node.op, node.args:
        case "div", (_, below):
            yield test(below, "!=")
        case "pow", (base, exponent) if (value := constant(exponent)) is not None:
            if value.denominator != 1:
                yield test(base, ">=" if value > 0 else ">")
            elif value < 0:
                yield test(base, "!=")
        case "map", (argument,):
            record = FUNCTIONS[node.function]
            if record.domain.low:
                yield build.compare(">=" if record.domain.has_low else ">", argument, formula(record.domain.low))
            if record.domain.high:
                yield build.compare("<=" if record.domain.has_high else "<", argument, formula(record.domain.high))
            if record.last_pole is not None:
                # The recurrence needs this much as a fact. `existence` asks for the rest.
                yield build.compare("!=", argument, build.number(record.last_pole))
            elif record.regular:
                yield formula(record.regular, x=argument)
        case "cases", _ if has_join(node):
            yield test(node.args[3], "!=")
        case "inv", (matrix,) if matrix.op == "kron" and all(a.shape.rows == a.shape.cols for a in matrix.args):
            yield from (need for factor in matrix.args for need in needs_of(build.make("inv", factor)))
        case "inv", (matrix,):
            yield test(matrix if matrix.is_scalar else build.make("det", matrix), "!=")
        case "matpow", (matrix, exponent) if (constant(exponent) or 0) < 0:
            yield test(build.make("det", matrix), "!=")
        case "index", (whole, *picks):
            for pick, size in zip(picks, (build.rows(whole), build.cols(whole))):
                if pick is not build.ALL and not (pick is build.ONE and size.op in ("name", "number")):
                    yield build.compare(">=", pick, build.ONE)
                    yield build.compare("<=", pick, size)


class Instance(NamedTuple):
    poly: Poly
    allowed: int
    indices: tuple[Atom, ...]
    is_filtered: bool


def instances(reader: Translator, requirement: Requirement) -> Iterator[Instance]:
    """The requirement as the signs that polynomials may have, for all values of some indices."""
    test = requirement.test
    for known, indices, is_filtered in _iterations(reader, requirement.loops, {}, (), False):
        m = reader.matrix(build.sub(*test.args), known)
        for i, j in product(matrices.positions(reader.ctx, m.rows), matrices.positions(reader.ctx, m.cols)):
            p = reduction.settle(reader.ctx, m.at(i, j))
            yield Instance(p, signs.OF_RELATION[test.relation], (*indices, *i.indices, *j.indices), is_filtered)


def _iterations(
    reader: Translator, around: tuple[Node, ...], known: Locals, indices: tuple[Atom, ...], is_filtered: bool
) -> Iterator[tuple[Locals, tuple[Atom, ...], bool]]:
    if not around:
        yield known, indices, is_filtered
        return
    ctx, loop_range = reader.ctx, folds.range_of(reader, around[0], known)
    for k in matrices.positions(ctx, loop_range.size):
        if taken := loop_range.taken(loop_range.value(k)):
            inner = {**known, around[0].args[0]: loop_range.value(k)}
            yield from _iterations(reader, around[1:], inner, (*indices, *k.indices), is_filtered or taken != ONE)


def is_evident(reader: Translator, requirement: Requirement) -> bool:
    """Whether the facts in force imply the requirement."""
    if _is_evident_by_form(reader, requirement):
        return True
    return all(signs.holds(reader.ctx, found.poly, found.allowed) for found in instances(reader, requirement))


def _is_evident_by_form(reader: Translator, requirement: Requirement) -> bool:
    subject, bound = requirement.test.args
    if subject.op == "cases":
        return all(_holds_in_each_case(reader.ctx, *found[:2]) for found in instances(reader, requirement))
    if requirement.inverted and not subject.reads_locals:
        return inverses.is_definite(reader.matrix(requirement.inverted))
    return bound is build.ZERO and not form_sign(reader, subject) & ~signs.OF_RELATION[requirement.test.relation]


def _holds_in_each_case(ctx: Context, p: Poly, allowed: int, splits: int = _MOST_SPLITS) -> bool:
    if signs.holds(ctx, p, allowed):
        return True
    kink = next(iter([*p.nested(*zero.INDICATORS), *zero.kinks(p)]), None)
    for case in zero.cases(ctx, kink) if kink and splits else ():
        with zero.supposing(ctx, case):
            if not zero.is_impossible(ctx) and not _holds_in_each_case(
                ctx, zero.restricted(ctx, p), allowed, splits - 1
            ):
                return False
    return bool(kink and splits)


def form_sign(reader: Translator, node: Node) -> int:
    """The signs that the entries can have, as far as the way the tree is written shows."""
    done = reader.ctx.scope.memory.setdefault("forms", {})

    def leaf(part: Node) -> int | None:
        if part.op in APPLICATIONS:
            return declared(properties_of(reader.sheet, part))
        return declared(reader.properties(part)) if part.is_variable else None

    return sign(node, leaf, done)


def take(reader: Translator, wanted: Iterable[Requirement]) -> list[Requirement]:
    """Takes the requirements as facts, and returns those that were not already implied."""
    ctx, new = reader.ctx, []
    for requirement in wanted:
        unproved = [found for found in instances(reader, requirement) if not signs.holds(ctx, *found[:2])]
        is_evident = bool(unproved) and _is_evident_by_form(reader, requirement)
        for p, allowed, indices, is_filtered in unproved:
            if not is_filtered and not signs.sign(ctx, p) & allowed:
                raise GiveUp
            unused = [index for index in indices if index not in p.indices]
            # A requirement that may never be reached says nothing, and the rewrites that it allows are unsafe.
            is_reached = is_evident or all(not is_filtered and signs.holds(ctx, i.arg, signs.POSITIVE) for i in unused)
            if not is_reached:
                raise GiveUp
            if not requirement.inverted and requirement.test.args[1] is build.ZERO:
                allowed &= form_sign(reader, requirement.test.args[0])
            if is_evident or not is_filtered:
                signs.learn(ctx, p, allowed, p.indices, "" if is_evident else "where it is defined")
        if unproved:
            ctx.scope.memory.clear()
            new += [] if is_evident else [requirement]
    return new


def conjuncts(node: Node, is_negated: bool = False) -> Iterator[Node]:
    """Conditions that all hold when the node does."""
    if node.op == "logic" and node.kind == "not":
        yield from conjuncts(node.args[0], not is_negated)
    elif node.op == "logic" and node.kind == ("or" if is_negated else "and"):
        for arg in node.args:
            yield from conjuncts(arg, is_negated)
    elif node.op == "compare" and is_negated and (node.is_scalar or node.relation == "="):
        yield build.as_a_whole(build.compare(NEGATED[node.relation], *node.args))
    else:
        yield build.make("logic", node, kind="not") if is_negated else node


def _disjuncts(node: Node) -> list[Node]:
    is_choice = (node.op, node.kind) == ("logic", "or")
    return [part for arg in node.args for part in _disjuncts(arg)] if is_choice else [node]


def assume(reader: Translator, condition: Node) -> None:
    """Takes a comparison, or a choice between comparisons, as a fact. Any other condition is left unused."""
    ctx = reader.ctx
    if condition.op == "logic" and condition.kind == "or":
        tests = _disjuncts(condition)
        if all(test.op == "compare" and test.is_scalar for test in tests):
            cases = [(reader.scalar(build.sub(*test.args)), signs.OF_RELATION[test.relation]) for test in tests]
            ctx.scope.choices.append(cases)
    elif condition.op == "compare" and condition.relation == "=":
        for each in filter(None, (of_each_entry(build.compare(way, *condition.args)) for way in ("<=", ">="))):
            assume(reader, each)
        _assume_equal(reader, *condition.args)
    elif condition.op == "compare":
        if bound := of_each_entry(condition):
            assume(reader, bound)
        for found in instances(reader, Requirement(condition)):
            signs.learn(ctx, found.poly, found.allowed, found.indices, signs.ASSUMED)
        ctx.scope.memory.clear()


def _assume_equal(reader: Translator, left: Node, right: Node) -> None:
    """Equal vectors have equal lengths, which is taken too if it then speaks of no matrix: λ² = 1 from Qv = λv."""
    ctx, gap = reader.ctx, ZERO
    if left.shape == right.shape and left.shape.is_column and "matmul" in (left.op, right.op) and not left.is_scalar:
        gap = reduction.settle(ctx, reader.matrix(left).squared_norm() - reader.matrix(right).squared_norm())
    reduction.assume_null(reader.matrix(build.sub(left, right)))
    gap = reduction.settle(ctx, gap)
    if gap and all(atom.args[1] == ONE for atom in gap.nested("letter")):
        reduction.assume_zero(ctx, gap)


def of_each_entry(condition: Node) -> Node | None:
    """A > c from min(A) > c, with its mirror images, and A = 0 from ‖A‖ ≤ 0."""
    if condition.relation == "<=" and condition.args[0].op == "norm" and condition.args[1] is build.ZERO:
        return build.compare("=", condition.args[0].args[0], build.ZERO)
    if condition.relation == "!=" or not condition.is_scalar:
        return None
    extremes = ("min", "max") if ">" in condition.relation else ("max", "min")
    sides = [
        side.args[0] if (side.op, side.kind) == ("reduce", extreme) else side
        for side, extreme in zip(condition.args, extremes)
    ]
    return build.compare(condition.relation, *sides) if sides[0].is_scalar != sides[1].is_scalar else None


def establish(reader: Translator, trees: Sequence[Node], assumptions: Sequence[Node]) -> list[Requirement]:
    """Takes the assumptions and the conditions of the trees as facts; returns the conditions that were not implied."""
    ordered = sorted(assumptions, key=lambda condition: condition.relation == "=")

    for condition in ordered:
        try:
            take(reader, requirements([condition]))
            assume(reader, condition)
        except GiveUp:
            # An assumption that cannot be read is only left unused.
            reader.ctx.spend()

    for power in dict.fromkeys(part for tree in trees for part in tree.walk() if part.op == "pow"):
        # A power of what is positive can be written as an exponential.
        if constant(power.args[1]) is None and form_sign(reader, power.args[0]) == signs.POSITIVE:
            with suppress(GiveUp):
                take(reader, [Requirement(build.compare(">", power.args[0], build.ZERO))])
    roots = [part for tree in trees for part in tree.walk() if part.function == "sqrt" and not part.reads_locals]
    for total in (part for root in roots for part in root.walk() if part.kind == "sum" and not part.reads_locals):
        # Multiplied out, a sum of squares no longer shows its sign.
        if form_sign(reader, total) == signs.NONNEGATIVE:
            with suppress(GiveUp):
                take(reader, [Requirement(build.compare(">=", total, build.ZERO))])
    needs = take(reader, requirements(trees))
    # What is known to be invertible changes how a determinant is written, so those facts are taken in that form too.
    if sum(need.inverted is not None for need in needs) > 1:
        take(reader, [need for need in needs if need.inverted])
    return needs
