"""The differential of a value by cases, and of a sorted list.

Where two pieces meet, there is a derivative if they agree to first order. Unless algebra shows that they always do, the
derivative keeps the gap that is zero at the join and the difference of the pieces, and the evaluator tests them.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache, reduce
from typing import TYPE_CHECKING

from derive.algebra.properties.degree import degree
from derive.algebra.simplify.final_form import is_reached
from derive.algebra.simplify.terms import filled, is_jump, jump
from derive.calculus.parts import added, attains, flattened
from derive.core import build
from derive.core.build import ONE, ZERO
from derive.core.by_cases import cases, has_join, is_partial, tests_in
from derive.core.functions import FUNCTIONS, Smoothness
from derive.core.operations import OPS, SPREADING, Linear
from derive.core.substitute import fresh_local, substitute, transform
from derive.core.tree import Node

if TYPE_CHECKING:
    from derive.calculus.differential import Differential
    from derive.calculus.lowering import Lowering

_STEPS = 3_000


def of_cases(d: Differential, node: Node, _: Node) -> Node | None:
    condition, then, otherwise = node.args[:3]
    sides = [side for test in tests_in(condition) for side in (test.args if test.relation else [test])]
    tested = list(dict.fromkeys(leaf for side in sides for leaf in _leaves(d, side)))
    first, second = _leaves(d, then, True), _leaves(d, otherwise, True)
    leaves = list(dict.fromkeys([*tested, *first, *second]))

    def is_plain(leaf: Node) -> bool:
        is_needed = leaf in tested or (leaf in first and leaf in second)
        return leaf.is_variable or (leaf.op == "index" and leaf.args[0].is_variable and is_needed)

    def is_unseen(leaf: Node) -> bool:
        return any(x in d.tangents and x not in then.free and x not in otherwise.free for x in leaf.free)

    is_entrywise = node.is_scalar or not condition.is_scalar
    if is_entrywise and (form := _sole_form(d, node)):
        terms = _by_leaves(d, node, [form])
    elif not condition.is_scalar or (node.is_scalar and all(map(is_plain, leaves))):
        terms = _by_leaves(d, node, leaves)
    else:
        # The changes stay inside the branches, as they may have no value outside.
        changes = d.of(then), d.of(otherwise)
        terms = [_joined(d, node, *[change or ZERO for change in changes]) if any(changes) else None]
        # The join must be tested on the way back to each name, also to one that only the condition reads.
        terms += [_times_change(d, _joined(d, node, ZERO, ZERO), leaf) for leaf in tested if is_unseen(leaf)]
    # A side of a comparison that jumps itself can change the case without a gap of zero.
    return added([*terms, *[_times_change(d, jump(ONE), leaf) for leaf in tested if _may_jump(d.lowering, leaf)]])


def _varies(d: Differential, node: Node) -> bool:
    return any(variable in d.tangents for variable in node.free)


def _times_change(d: Differential, zero: Node, node: Node) -> Node | None:
    change = d.of(node)
    return change and build.mul(zero, change if change.is_scalar or change.shape == zero.shape else build.total(change))


def _leaves(d: Differential, node: Node, opens_jumps: bool = False) -> list[Node]:
    """The largest varying parts that are not arithmetic entry by entry."""
    if not _varies(d, node):
        return []
    if node.op not in SPREADING or not (opens_jumps or _is_continuous(node)):
        return [node]
    return list(dict.fromkeys(leaf for arg in node.args for leaf in _leaves(d, arg, opens_jumps)))


def _is_continuous(node: Node) -> bool:
    """Whether the operation itself is, where it has a value."""
    if node.op == "map":
        return FUNCTIONS[node.function].smoothness is not Smoothness.JUMPING
    if node.op == "fold":
        return node.args[3] is build.ALWAYS
    is_smooth = node.op in ("pow", "norm", "inv", "det", "matpow", "sort", "call", "at", "apply", "span", "eye", "ones")
    return is_smooth or not node.args or OPS[node.op].linear is not Linear.NONE


def _may_jump(lowering: Lowering, node: Node) -> bool:
    formulas = filter(None, map(lowering.formula, lowering.dependencies.of(node)))
    return not all(_is_continuous(part) for tree in (node, *formulas) for part in tree.walk())


def _with_letters(node: Node, letters: dict[Node, Node]) -> Node:
    @cache
    def visit(part: Node) -> Node:
        is_open = part.op in SPREADING and part not in letters
        return build.rebuild(part, [visit(arg) for arg in part.args]) if is_open else letters.get(part, part)

    return visit(node)


def _sole_form(d: Differential, node: Node) -> Node | None:
    """The affine part of the condition, such as a residual or a margin, through which alone the cases vary."""

    def known(part: Node) -> int | None:
        return 1 if part in d.tangents else None if _varies(d, part) else 0

    forms = (part for part in node.args[0].walk() if degree(part, known) == 1)
    return next((form for form in forms if not _varies(d, _with_letters(node, {form: ONE}))), None)


def _by_leaves(d: Differential, node: Node, leaves: Sequence[Node]) -> list[Node | None]:
    """For each leaf, its change times the derivative of each entry by that entry of the leaf."""
    letters: dict[Node, Node] = {}
    for leaf in leaves:
        letters[leaf] = fresh_local("∂u", node, *letters.values(), shape=leaf.shape)
    plain, terms = _with_letters(node, letters), []
    for leaf, letter in letters.items():
        own = type(d)(d.lowering, {letter: filled("ones", letter)})
        slope = _joined(own, plain, *[d.lowering.tidy.visit(own.of(branch) or ZERO) for branch in plain.args[1:3]])
        terms.append(d.scaled(substitute(slope, dict(zip(letters.values(), letters))), leaf))
    return terms


def _joined(d: Differential, node: Node, a: Node, b: Node) -> Node:
    """The cases with the derivatives a and b as their pieces."""
    condition, then, otherwise, *join = node.args
    tests = [test for test in tests_in(condition) if test.relation and _varies(d, test)]
    mismatch = build.sub(then, otherwise)
    gaps = [d.lowering.tidy.visit(build.sub(*test.args)) for test in tests]
    gaps = [gap for gap in gaps if not _vanish_with(d.lowering, gap, (mismatch, build.sub(a, b)))]
    if not gaps and not join:
        # Otherwise a branch is read at the join too, which may be outside its case and on its kink.
        a, b = _without_kinks(d.lowering, cases(condition, a, b)).args[1:]
    if not node.is_scalar and all(part.is_scalar for part in (condition, a, b)):
        a = build.mul(a, filled("ones", node))
    if not gaps and not join:
        return cases(condition, a, b)
    return cases(condition, a, b, reduce(build.mul, dict.fromkeys([*join[:1], *gaps])), *join[1:], mismatch)


def _without_kinks(lowering: Lowering, node: Node) -> Node:
    """The cases with the slope of |u| as sgn(u), if no case holds the kink that stands in it."""
    steps = [part for part in node.walk() if part.function == "step"]
    is_clear = steps and not any(is_jump(part) or has_join(part) for part in node.walk())
    if not is_clear or any(is_reached(lowering.tidy, node, step, uses_givens=False) for step in steps):
        return node
    return cases(node.args[0], *[_by_signs(lowering, branch) for branch in node.args[1:]])


def _by_signs(lowering: Lowering, branch: Node) -> Node:
    def restated(part: Node) -> Node:
        if part.function != "step":
            return part
        is_negated = part.args[0].op == "neg"
        sign = build.entrywise("sign", part.args[0].args[0] if is_negated else part.args[0])
        return build.div((build.sub if is_negated else build.add)(ONE, sign), build.TWO)

    return lowering.tidy.visit(transform(branch, restated))


def _vanish_with(lowering: Lowering, gap: Node, differences: Sequence[Node]) -> bool:
    """Whether the prover's normal form shows that the differences have values, and are zero, wherever the gap is."""
    from derive.algebra.normal import matrices, signs, zero
    from derive.algebra.normal.normaliser import Normaliser
    from derive.algebra.normal.poly import GiveUp
    from derive.algebra.normal.translate import Translator
    from derive.algebra.properties import conditions

    def with_any_slope(part: Node) -> Node:
        """At its own kink, the derivative of abs or relu counts as an unknown number."""
        if part.function != "step":
            return part
        slope = slopes.setdefault(part, build.local(f"∂slope{len(slopes)}", part.shape))
        return cases(build.compare("=", part.args[0], ZERO), slope, build.compare(">", part.args[0], ZERO))

    def _needs(part: Node) -> Iterable[Node]:
        if part.op == "pow" and is_partial(part):
            return [build.compare(">", part.args[0], ZERO)]
        return () if part.op == "index" else conditions.needs_of(part)

    slopes: dict[Node, Node] = {}
    parts = [transform(part, with_any_slope) for part in differences]
    if any(is_jump(inner) or has_join(inner) for part in parts for inner in part.walk()):
        return False
    ctx = Normaliser(steps=_STEPS)
    reader = Translator(lowering.sheet, ctx)
    names = [name for part in (gap, *parts) for name in part.free if not lowering.sheet.is_size(name.name)]
    reader.declared.update((name, frozenset()) for name in names if name.name in lowering.changing)
    with suppress(GiveUp):
        lead = reader.matrix(next((part for part in (gap, *parts) if not part.is_scalar), gap))
        place = [matrices.positions(ctx, side) for side in (lead.rows, lead.cols)]
        if any(len(each) != 1 for each in place):
            return False
        i, j = place[0][0], place[1][0]
        at_join, *entries = [reader.scalar(x) if x.is_scalar else reader.matrix(x).at(i, j) for x in (gap, *parts)]
        # An index out of range spoils the function itself, and not only its derivative.
        needs = conditions.requirements(parts, _needs)

        def vanish(case: zero.Case, is_at_join: bool = False) -> bool:
            with zero.supposing(ctx, case):
                if zero.is_impossible(ctx):
                    return True
                if not is_at_join:
                    return on_each_side()
                found = [one for need in needs for one in conditions.instances(reader, need)]
                has_values = all(signs.holds(ctx, zero.restricted(ctx, one.poly), one.allowed) for one in found)
                return has_values and all(zero.vanishes(ctx, zero.restricted(ctx, entry)) for entry in entries)

        def on_each_side() -> bool:
            """|u| = c is solved as u = c and as u = −c."""
            ctx.spend()
            kink = next(iter(zero.kinks(rest := zero.restricted(ctx, at_join))), None)
            return all(map(vanish, zero.cases(ctx, kink))) if kink else vanish((rest, signs.NIL), True)

        return on_each_side()
    return False


def of_sorted(d: Differential, node: Node, out: Node) -> Node | None:
    """Each place takes the change of the entry that stands there. There is none where two entries tie."""
    change = d.of(node.args[0])
    if change is None or node.is_scalar:
        return change
    vector, ordered, count = flattened(node.args[0]), flattened(out), build.rows(flattened(node))
    k = fresh_local("k", node, change, out)
    is_there = attains(vector, build.index(ordered, k))
    entry = build.times(build.transpose(is_there), flattened(change))
    moved = build.fold("vcat" if node.shape.is_column else "hcat", k, build.span(ONE, count), entry)
    ends = build.span(build.TWO, count), build.span(ONE, build.sub(count, ONE))
    ties = build.total(jump(build.sub(*[build.index(ordered, places) for places in ends])))
    return build.add(moved, build.mul(ties, change))
