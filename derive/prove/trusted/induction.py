"""Proofs by induction, on a size or on the number of steps of an iteration."""

from __future__ import annotations

from collections.abc import Callable

from derive.algebra.normal import rebuild, signs, zero
from derive.algebra.normal.poly import Poly
from derive.algebra.properties import conditions, existence
from derive.core import build
from derive.core.substitute import replaced, substitute
from derive.core.tree import Node
from derive.prove.setting import Setting
from derive.prove.trusted.facts import Prove, prove_checked
from derive.prove.trusted.proof import Proof, sealed

_OF_ENTRIES = frozenset({"positive", "nonnegative", "integer"})


def _least_value(setting: Setting, count: Node) -> int | None:
    """The value from which induction on `count` can start; None if some fact about it may fail at a later value."""
    properties = setting.reader.properties(count)
    if "integer" not in properties or not count.is_scalar:
        return None
    sized = [variable for part in setting.parts for variable in part.free if count in variable.shape.atoms]
    if any(setting.reader.properties(variable) - _OF_ENTRIES for variable in sized):
        return None
    starts = [start for name, start in (("positive", 1), ("nonnegative", 0)) if name in properties]
    for known in [*setting.assumptions, *[node for need in setting.needs for node in (need.test, *need.loops)]]:
        if any(variable is count or count in variable.shape.atoms for variable in known.free):
            start = _lower_bound(known, count) if known in setting.assumptions else None
            if start is None:
                return None
            starts.append(start)
    return max(starts, default=None)


def _lower_bound(condition: Node, count: Node) -> int | None:
    if condition.op != "compare" or condition.relation in ("=", "!="):
        return None
    larger, smaller = condition.args if ">" in condition.relation else condition.args[::-1]
    bound = conditions.constant(smaller)
    if larger is not count or bound is None or bound.denominator != 1:
        return None
    return int(bound) + ("=" not in condition.relation)


def on_size(setting: Setting, size: Node, prove: Prove) -> Proof | None:
    """Induction on a size: the claim holds at its least value, and at n + 1 if it holds at n."""
    ctx, start = setting.ctx, _least_value(setting, size)
    if setting.kind != "chain" or setting.relation == "!=" or start is None:
        return None
    # The claim must have a value at each size on the way.
    if not all(existence.is_evident(setting.reader, need) for need in existence.requirements(setting.parts)):
        return None
    n, gap = setting.reader.atom(size), setting.difference(*setting.parts)
    if setting.reader.stand_ins or any(p.mentions(n) for m in ctx.scope.relations for p in m.entries()):
        return None
    if size in {atom for side in (gap.rows, gap.cols) for atom in map(ctx.variables.get, side.atoms)}:
        return None
    p = gap.at(ctx.position(gap.rows), ctx.position(gap.cols)) * (-1 if "<" in setting.relation else 1)
    # What an inverse or a declared function does at one size says nothing of the next.
    opaque = ("inv", "pinv", "det", "derived", "applied")
    holders = [atom for own in p.atoms for atom in own.support if atom.kind in opaque]
    if any(n in atom.support and (atom.name != "matpow" or atom.args[2].mentions(n)) for atom in holders):
        return None
    first, following = (rebuild.substitute(ctx, p, {n: value}) for value in (Poly.of(start), n.poly + 1))
    if setting.relation == "=":
        if not zero.vanishes(ctx, first):
            return None
        with zero.supposing(ctx, (p, signs.NIL)):
            holds = zero.vanishes(ctx, following)
        return sealed(setting, "induction", size, start) if holds or zero.vanishes(ctx, following - p) else None
    is_strict = "=" not in setting.relation
    if not (base := prove_checked(ctx, prove, first, is_strict)):
        return None
    with ctx.case():
        signs.learn(ctx, p, signs.POSITIVE if is_strict else signs.NONNEGATIVE, (), "the induction hypothesis")
        step = prove_checked(ctx, prove, following, is_strict)
    return sealed(setting, "induction", size, start, base, step) if step else None


def on_steps(setting: Setting, side: int, in_entries: Callable[[Node], Node]) -> Proof | None:
    """Induction on T: an iteration of T steps equals a formula in T that is right at the start and after each step."""
    loop, formula = setting.parts[side], setting.parts[1 - side]
    if loop.op in ("add", "sub") and loop.args[0].op == "iterate":
        loop, formula = loop.args[0], build.make("add" if loop.op == "sub" else "sub", formula, loop.args[1])
    if setting.relation != "=" or loop.op != "iterate" or len(loop.states) != 1 or len(loop.loops) != 1:
        return None
    (variable, state, update), (index, source, condition) = loop.states[0], loop.loops[0]
    if source.op != "span" or source.args[0] is not build.ONE or condition is not build.ALWAYS:
        return None
    count = source.args[1]
    sized = [free for free in (*loop.free, *formula.free) if count in free.shape.atoms]
    if count.op != "name" or formula.shape != loop.shape:
        return None
    if sized or count in state.free or count in update.free:
        return _on_first_steps(setting, loop, formula, in_entries(formula))
    start, following = _least_value(setting, count), build.add(count, build.ONE)
    if start not in (0, 1):
        return None
    first = substitute(update, {variable: state, index: build.ONE}) if start else state
    pairs = [
        (first, substitute(formula, {count: build.number(start)})),
        (substitute(update, {variable: formula, index: following}), substitute(formula, {count: following})),
    ]
    holds = all(conditions.is_evident(setting.reader, need) for need in conditions.requirements([a for a, _ in pairs]))
    holds = holds and all(setting.difference(*pair).is_zero() for pair in pairs)
    return sealed(setting, "steps", count, *pairs) if holds else None


def _on_first_steps(setting: Setting, loop: Node, formula: Node, proposed: Node) -> Proof | None:
    """Where the data have T entries, T stays, and the induction is on the first k steps of the proposed formula."""
    ((variable, state, update),), ((index, source, _),) = loop.states, loop.loops
    ctx, reader, count, whole = setting.ctx, setting.reader, source.args[1], frozenset({"integer", "positive"})
    k = setting.writer.variable(ctx.atom("symbol", name="k steps", properties=whole))
    reader.declared[k] = whole
    general, following = replaced(proposed, count, k), build.add(k, build.ONE)
    pairs = [
        (substitute(update, {variable: state, index: build.ONE}), substitute(general, {k: build.ONE})),
        (substitute(update, {variable: general, index: following}), substitute(general, {k: following})),
    ]

    def holds(a: Node, b: Node) -> bool:
        needs = [*conditions.requirements([a, b]), *existence.requirements([a, b])]
        return all(existence.is_evident(reader, need) for need in needs) and setting.difference(a, b).is_zero()

    if not signs.holds(ctx, reader.scalar(count), signs.POSITIVE):
        return None
    if not holds(*pairs[0]) or not holds(substitute(general, {k: count}), formula):
        return None
    with ctx.case():
        signs.learn(ctx, reader.scalar(build.sub(count, following)), signs.NONNEGATIVE)
        return sealed(setting, "steps", k, *pairs) if holds(*pairs[1]) else None
