"""A polynomial that the sheet builds about a point, as a Taylor polynomial is, kept in powers of x − a."""

from __future__ import annotations

from derive.algebra.simplify import Simplifier
from derive.algebra.simplify.rational_functions import RationalFunctions, TooBig, letters_in
from derive.algebra.simplify.terms import UNIT, Term, write
from derive.calculus.derived import Derived
from derive.core import build
from derive.core.steps import Link, Step
from derive.core.substitute import substitute, transform
from derive.core.tree import Node
from derive.explain.worked.numerals import entries_of, opposite, signed_sum, with_literals
from derive.explain.worked.scope import Labels, Scope
from derive.solve.evaluator import Evaluator


def expansion(derived: Derived, node: Node) -> Step | None:
    """The formula, then its coefficients put in, then its terms by rising degree. It may raise TooBig or SheetError."""
    formula = (node.op == "name" and derived.typed(node.name)) or node
    points = {pair for part in derived.parts(node) if part.op == "at" for pair in part.bindings}
    gaps = [part for part in formula.walk() if part.op == "sub" and part.args in points]
    gaps = [gap for gap in gaps if gap.args[0].is_scalar == gap.args[1].is_scalar]
    if not gaps or formula.op not in ("add", "sub") or not node.is_scalar:
        return None
    root, tidy = Scope(derived, Evaluator(derived), Labels()), Simplifier(derived.sheet)

    def exact(part: Node) -> Node:
        if (form := root.value(part).exact()) is None or not (form.is_scalar or form.op == "matrix"):
            raise TooBig
        return with_literals(form, root.in_decimals(node))

    def put_in(part: Node) -> Node:
        if part in gaps:
            entries = [_step(*pair) for pair in pairs[part]]
            return entries[0] if part.is_scalar else build.matrix(entries, root.value(part).cols)
        is_arithmetic = part.op in ("add", "sub", "mul", "matmul", "div", "pow", "neg", "transpose", "number")
        return build.rebuild(part, [put_in(arg) for arg in part.args]) if is_arithmetic else exact(part)

    pairs = {gap: list(zip(*(entries_of(exact(side)) for side in gap.args))) for gap in gaps}
    centre = dict(sorted((pair for own in pairs.values() for pair in own), key=lambda pair: pair[0].name))
    letters = [build.local(f"#{k}") for k in range(len(centre))]
    steps = {t: _step(*pair) for t, pair in zip(letters, centre.items())}
    shifted = {x: build.add(t, a) for t, (x, a) in zip(letters, centre.items())}
    moved = tidy.visit(transform(exact(line := put_in(formula)), lambda part: shifted.get(part, part)))
    functions = RationalFunctions(tidy, list(dict.fromkeys([*letters, *letters_in(tidy, moved)])), 12, 60)
    above, below = functions.fraction(moved)
    # A line is better known as y = 2x − 1.
    is_line = len(letters) == 1 and above.degrees()[0] < 2
    if is_line or not below.is_constant() or any(x.op not in ("name", "index") for x in centre):
        return None
    if any(part.reads_locals or gaps[0].args[0] in part.free for part in functions.letters[len(letters) :]):
        return None
    sizes: dict[Node, list[Term]] = {}
    for term in sorted(functions.terms(above / below), key=lambda term: sum(k for t, k in term.factors if t in steps)):
        power = write([UNIT._replace(factors=tuple(pair for pair in term.factors if pair[0] in steps))])
        rest = term._replace(factors=tuple(pair for pair in term.factors if pair[0] not in steps))
        sizes.setdefault(substitute(power, steps), []).append(rest)
    terms = []
    for power, parts in sizes.items():
        sign = -1 if parts[0].coefficient < 0 else 1
        size = write([part.scaled(sign) for part in parts])
        whole = size if power is build.ONE else power if size is build.ONE else build.mul(size, power)
        terms.append(whole if sign > 0 else build.neg(whole))
    lines = dict.fromkeys([node, formula, line, with_literals(signed_sum(terms or [moved]), root.in_decimals(node))])
    return Step((), node, tuple(Link("=", form) for form in lines)[1:])


def _step(x: Node, a: Node) -> Node:
    return x if a is build.ZERO else signed_sum([x, opposite(a)])
