"""Completing the square: the proof that a quadratic in x is (x − m)ᵀP(x − m) and a constant."""

from __future__ import annotations

from contextlib import suppress
from itertools import pairwise, starmap

from derive.algebra.written import Product, added, collected, factors, key, product, product_of, terms
from derive.core import build
from derive.core.steps import Link, Phrase, Step
from derive.core.substitute import transform
from derive.core.tree import Node
from derive.explain.proofs.identity_steps import between
from derive.explain.proofs.rewriting.aim import Checker
from derive.explain.proofs.rewriting.matrix_laws import flipped_chain, squared_norm
from derive.explain.proofs.rewriting.scalar_laws import expanded_terms
from derive.prove.bounding.proof_phrases import PROOF, definitions_of
from derive.prove.setting import Setting


def completing_the_square(setting: Setting, left: Node, right: Node) -> list[Step]:
    for whole, completed in ((left, right), (right, left)) if left.is_scalar else ():
        parts = terms(completed)
        for square in parts if len(parts) > 1 else ():
            bracket, weight = _as_square(square)
            if not bracket or (x := bracket.args[0]).op != "name" or x.name in setting.sheet.definitions:
                continue
            rest = added([part for part in parts if part is not square], whole)
            if all(x not in setting.unfolded(part).free for part in (bracket.args[1], weight, rest)):
                with suppress(OverflowError):
                    if steps := _completed(setting, whole, completed, square.node(), weight, bracket, rest):
                        return steps
    return []


def _as_square(term: Product) -> tuple[Node | None, Node]:
    """b and P, of Pb² or bᵀPb, where b is a sum or a difference."""
    for base, k in term.merged().scalars:
        scale = term._replace(scalars=term.merged().without(base).scalars)
        bracket, middle = base.args[0] if base.op == "norm" else base, []
        if base.op == "matmul" and k == 1:
            first, *middle, bracket = factors(base)
            k = 2 * (first is build.flipped(bracket))
        if k == 2 and bracket.op in ("add", "sub") and bracket.args[0].shape == bracket.args[1].shape:
            unit = [] if bracket.is_scalar or middle else [build.make("eye", build.rows(bracket))]
            return (bracket if bracket.shape.is_column or bracket.is_scalar else None), scale.times(
                product_of([*middle, *unit])
            ).node()
    return None, build.ONE


def _coefficient(term: Product, x: Node, symmetric: list[Node]) -> tuple[int, Product]:
    """The degree of a term in x, with c of c, b of xᵀb or Q of xᵀQx. The degree is 3 for any other term."""
    moving = [base for base, k in term.scalars if x in base.free for _ in range(k if k > 0 else 3)]
    scale = term.constant_in(x)
    if x.is_scalar or not moving:
        return len(moving) if set(moving) <= {x} else 3, scale
    own = [factors(base) for base in moving]
    own = [each if each[0] is build.flipped(x) else flipped_chain(each, symmetric) for each in own]
    inner = [*own[0], *flipped_chain(own[1], symmetric)] if len(own) == 2 else own[0]
    degree = 1 + (inner[-1] is x)
    inner = inner[1 : len(inner) + 1 - degree] or [build.make("eye", build.rows(x))]
    is_plain = len(own) <= degree and own[0][0] is build.flipped(x) and all(x not in matrix.free for matrix in inner)
    return (degree, scale.times(product_of(inner))) if is_plain else (3, scale)


def _completed(
    setting: Setting, whole: Node, completed: Node, square: Node, weight: Node, bracket: Node, rest: Node
) -> list[Step]:
    x, shift = bracket.args
    centre = shift if bracket.op == "sub" else build.neg(shift)
    fixed = [name for name in setting.may_be_opaque if x not in setting.unfolded(setting.sheet.node(name)).free]
    opened, checker = setting.unfolded(whole, keep=fixed), Checker(setting)
    # With no name for the centre, multiplying out the square is the plainer proof.
    if opened.contains("fold", "reduce") or not (rest.op == "at" or any(name.name in fixed for name in shift.free)):
        return []
    symmetric = [name for name in opened.free if not name.is_scalar and checker.are_equal(name, build.transpose(name))]
    expanded = expanded_terms(transform(opened, lambda part: squared_norm(part) or part))
    found = [_coefficient(term, x, symmetric) for term in expanded]
    groups = [collected(part for degree, part in found if degree == wanted) for wanted in range(3)]
    if any(degree > 2 for degree, _ in found) or not (groups[1] and groups[2]):
        return []
    # The linear term is written with the sign that it has in the square.
    twice = -2 if bracket.op == "sub" else 2
    q = added(groups[2], weight)
    b = added([part.scaled(product(build.number(twice)).raised(-1).number) for part in groups[1]], x)
    pull = product_of([weight, shift]).merged(cancels=True).node()

    def quadratic(q: Node, b: Node) -> Node:
        first, second = product_of([build.flipped(x), q, x]), product_of([build.flipped(x), b]).scaled(twice)
        return added([first, second, *groups[0]], whole)

    def by_definitions(node: Node) -> Phrase:
        names = sorted((name for name in node.free if name.name in fixed), key=lambda name: name.name)
        return definitions_of(names) if names else ("rearrange",)

    if not (checker.confirms(q, weight) and checker.confirms(b, pull)):
        return []
    constant = added([*groups[0], product_of([build.flipped(shift), pull]).scaled(-1)], whole)
    is_value = rest.op == "at" and rest.args[0] is whole
    last: Phrase = ("at ", build.compare("=", x, centre), " the square is 0, which leaves the constant")
    lines: list[tuple[Node, Phrase]] = [
        (opened, ("the definition of ", whole) if whole.op == "name" else ("the definitions",)),
        (added(expanded, whole), ("multiply out",)),
        (quadratic(q, b), ("collect the terms in ", x)),
        (quadratic(weight, b), by_definitions(weight)),
        (quadratic(weight, pull), by_definitions(shift)),
        (added([product(square), *terms(constant)], whole), ("complete the square",)),
        (completed, last if is_value else ("the constant, as below",)),
    ]
    before = [whole, *[node for node, _ in lines]]
    links = [Link("=", node, rule) for (node, rule), old in zip(lines, before) if key(node) != key(old)]
    if not links or not all(starmap(checker.confirms, pairwise(before))):
        return []
    steps = [Step(PROOF, whole, (*links[:-1], links[-1]._replace(node=completed)))]
    if is_value or key(constant) == key(rest):
        return steps
    return [*steps, *between(setting, constant, rest, ("The constant is",))]
