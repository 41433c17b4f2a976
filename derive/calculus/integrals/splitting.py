"""Splits an integral at the kinks and poles of its integrand, and takes apart what cannot be integrated."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import sympy
from sympy import S

from derive.algebra.sign_sets import NEGATIVE, NIL, POSITIVE, side
from derive.calculus.integrals.circumstances import Fork, Stuck
from derive.calculus.integrals.integrating import integral
from derive.calculus.integrals.scalar_letters import ARITHMETIC, Letters
from derive.calculus.integrals.stretches import Stretch
from derive.calculus.integrals.textbook_form import neat
from derive.calculus.integrals.written_lines import Working, added, monomials
from derive.core import build
from derive.core.build import ONE, ZERO
from derive.core.steps import listed
from derive.core.substitute import replaced, transform
from derive.core.tree import RELATIONS, Node, reachable

_MOST_PIECES = 12
_CALLS = 100_000
# What a function is where the difference of its arguments is positive, and where that is negative.
_BRANCHES: dict[str, Callable[..., tuple[Node, Node]]] = {
    "abs": lambda a: (a, build.neg(a)),
    "sign": lambda _: (ONE, build.number(-1)),
    "step": lambda _: (ONE, ZERO),
    "relu": lambda a: (a, ZERO),
    "max": lambda a, b: (a, b),
    "min": lambda a, b: (b, a),
}


def stretch(letters: Letters, variable: Node, low: Any, high: Any, op: str = "integral") -> Stretch:
    is_positive = not (letters.sign(low) | letters.sign(high)) & NEGATIVE
    facts = {"positive": True} if is_positive and op == "integral" else {}
    return Stretch(letters, letters.variable(variable, **facts), low, high, op)


def first_kink(body: Node, variable: Node) -> tuple[Node, Node, tuple[Node, Node]] | None:
    """An innermost part with a kink or a jump, the gap that is 0 there, and what it is on either side."""

    def inside(part: Node) -> tuple[Node, ...]:
        is_open = part.op in (*ARITHMETIC, "map", "compare", "logic", "cases") and part.is_scalar
        return tuple(arg for arg in part.args if variable in arg.free) if is_open else ()

    for part in sorted(reachable([body], inside), key=lambda part: part.depth):
        if inside(part) and part.function == "sqrt" and part.args[0].op == "pow" and part.args[0].args[1] is build.TWO:
            return part, part.args[0].args[0], _BRANCHES["abs"](part.args[0].args[0])
        if inside(part) and (part.op == "compare" or part.function in _BRANCHES):
            gap = build.sub(*part.args) if part.args[1:] else part.args[0]
            if part.op == "map":
                return part, gap, _BRANCHES[part.function](*part.args)
            above, below = (build.number(int(RELATIONS[part.relation](sign, 0))) for sign in (1, -1))
            return part, gap, (above, below)
    return None


def on_one_side(on: Stretch, body: Node) -> tuple[Node, Any]:
    """The body without the kinks that the stretch keeps clear of, and the gap of one that it may not, if any."""
    variable = on.letters.visit(on.x)
    while kink := first_kink(body, variable):
        part, gap, branches = kink
        g = on.letters.read(gap, on.x)
        if (
            not side(found := on.sign(g))
            or found & NIL
            and not (g.has(on.x) and on.is_analytic(g) and g.is_polynomial(on.x))
        ):
            return body, g
        body = transform(replaced(body, part, branches[found & NEGATIVE]), partial(_decided, on))
    return body, None


def _decided(on: Stretch, node: Node) -> Node:
    if node.op == "compare" and node.is_scalar and on.letters.visit(on.x) not in node.free:
        signs = on.letters.sign(on.letters.read(build.sub(*node.args)))
        truths = {
            RELATIONS[node.relation](k, 0) for k, sign in ((1, POSITIVE), (0, NIL), (-1, NEGATIVE)) if signs & sign
        }
        return build.number(int(truths.pop())) if len(truths) == 1 else node
    if node.op == "cases" and node.args[0].op == "number":
        return node.args[1 if node.args[0].value else 2]
    if node.op != "logic" or any(arg.op != "number" for arg in node.args):
        return node
    held = [bool(arg.value) for arg in node.args]
    return build.number(int(all(held) if node.kind == "and" else any(held) == (node.kind == "or")))


def _pieces(on: Stretch, body: Node, count: list[int]) -> Iterator[tuple[Stretch, Any]]:
    letters, variable = on.letters, on.letters.visit(on.x)
    body, kink = on_one_side(on, body)
    if kink is None:
        f = letters.read(body, on.x)
        needs = [] if f.has(*letters.opaque) else list(on.needs(f))
        gaps = [part for part, signs in needs if on.sign(part) & ~signs]
    for gap in gaps if kink is None else [kink]:
        for root in _roots(letters, on.in_logarithms(gap), on.x):
            margins = [letters.sign(margin) for margin in (root - on.low, on.high - root)]
            if not all(margin & POSITIVE for margin in margins):
                continue
            if not any(margin & NEGATIVE for margin in margins):
                count[0] += 1
                if count[0] > _MOST_PIECES:
                    raise Stuck
                for ends in ((on.low, root), (root, on.high)):
                    yield from _pieces(stretch(letters, variable, *ends), body, count)
                return
            if kink is not None:
                margin = root - (on.low if margins[0] & NEGATIVE else on.high)
                raise Fork(letters.visit(-margin if margin.could_extract_minus_sign() else margin), is_continuous=True)
    if kink is not None:
        raise Stuck
    for part, signs in needs:
        if on.sign(part) & ~signs:
            _keep_positive(on, part, is_needed=signs == POSITIVE)
    yield on, f


def _keep_positive(on: Stretch, g: Any, is_needed: bool) -> None:
    """Asks for the symbols to be such that g is positive throughout, where its least value is plain."""
    end = {POSITIVE: on.low, NEGATIVE: on.high}.get(on.sign(g.diff(on.x)))
    least = S.Zero if end is None else g.subs(on.x, end)
    if least.free_symbols and not least.has(S.Infinity, S.NegativeInfinity, S.ComplexInfinity):
        on.letters.require(least, is_needed=is_needed)


def _roots(letters: Letters, gap: Any, x: Any) -> list[Any]:
    """Proposals only: the sign between them is shown apart."""
    if gap.is_polynomial(x) and not (slope := gap.diff(x)).has(x) and slope != 0:
        return [sympy.expand(x - gap / slope)] if letters.side(slope) else []
    plain = sympy.Dummy(real=True)
    found = (
        letters.budget.run(_CALLS, lambda: sympy.solve(gap.subs(x, plain), plain, simplify=False, check=False)) or []
    )
    return [root for root in found if root.is_extended_real and root.is_finite]


def in_pieces(work: Working, letters: Letters, node: Node, close: Callable[[Node], Node]) -> Any:
    """The value of an integral of a scalar by a scalar. `close` takes the integrals of a formula, as far as it can."""
    variable, body = node.args[:2]
    low, high = map(letters.read, node.args[2:])
    if low == high:
        return S.Zero
    if not letters.sign(high - low) & POSITIVE:
        turned = build.make("integral", variable, body, *node.args[:1:-1])
        own = Working()
        value = in_pieces(own, letters, turned, close)
        for link in own.links:
            work.then(build.neg(link.node), *link.rule)
        work.substeps += own.substeps
        return -value
    whole = stretch(letters, variable, low, high)
    is_plain = not first_kink(body, variable) and (
        (f := letters.read(body, whole.x)).has(*letters.opaque) or whole.is_analytic(f)
    )
    if not is_plain and letters.sign(high - low) & NEGATIVE:
        letters.require(high - low, is_needed=False)
    found = list(_pieces(whole, body, [0]))
    pieces = [(on, f) for on, f in found if f != 0]
    points = [(letters.visit(on.low),) for on, _ in found[1:]]
    line = added([on.shown(f) for on, f in pieces])
    if points or first_kink(body, variable):
        work.then(line, *(("split at ", *listed(points)) if points else ("between these limits",)))
    if len(pieces) == 1:
        return _of_piece(work, *pieces[0], close)
    values = []
    for on, f in pieces:
        own = Working()
        values.append(neat(_of_piece(own, on, f, close)))
        own.then(letters.visit(values[-1]))
        work.substeps.append(own.step(on.shown(f)))
    work.then(added([letters.visit(value) for value in values]), "from above")
    return sympy.Add(*values)


def _of_piece(work: Working, on: Stretch, f: Any, close: Callable[[Node], Node]) -> Any:
    if not f.has(*on.letters.opaque):
        with work.attempt(on):
            return integral(work, on, f)
    return by_linearity(work, on, f, close)


def by_linearity(work: Working, on: Stretch, f: Any, close: Callable[[Node], Node]) -> Any:
    """f as multiples of integrals that stay. Terms in known functions are not parted, as each alone may diverge."""
    letters, x = on.letters, on.x
    known, terms = S.Zero, []
    for kernel, polynomial in on.by_kernels(f).items():
        if kernel.has(*letters.opaque) and polynomial.is_polynomial(x):
            constant, own = monomials(on, polynomial)
            terms += [(constant * coefficient, x**k * kernel) for (k,), coefficient in own]
        else:
            known += polynomial * kernel
    if not terms:
        constant, rest = f.as_independent(x, as_Add=False)
        work.then(on.shown(f))
        return constant * letters.read(on.shown(rest))
    terms += [(S.One, known)] * (known != 0)
    parts = [_inside_sums(on.shown(term), letters, term) for _, term in terms]
    values = [part if part is on.shown(f) else close(part) for part in parts]
    for line, reason in ((parts, "linearity"), (values, "from above")):
        work.then(added([on.scaled(c, part) for (c, _), part in zip(terms, line)]), reason)
    return sympy.Add(*[c * letters.read(value) for (c, _), value in zip(terms, values)])


def _inside_sums(node: Node, letters: Letters, term: Any) -> Node:
    """∫ g Σ h as Σ ∫ g h, for a finite sum."""
    for factor in sympy.Mul.make_args(term):
        loop = letters.visit(factor)
        if (loop.op, loop.kind) == ("fold", "sum"):
            index, source, body, condition = loop.args
            if index not in node.free and node.args[0] not in (*source.free, *condition.free):
                inner = build.with_argument(
                    node, 1, build.mul(letters.visit(term / factor), body) if term != factor else body
                )
                return build.with_argument(loop, 2, inner)
    return node
