"""Equations of ranks, by null spaces."""

from __future__ import annotations

from derive.algebra.written import factors, key, product_of
from derive.core import build
from derive.core.steps import Link, Phrase, Step
from derive.core.substitute import fresh_name
from derive.core.tree import Node
from derive.explain.proofs.rewriting.aim import Checker
from derive.prove.setting import Setting


def by_null_spaces(setting: Setting, left: Node, right: Node) -> list[Step]:
    for rank, other in ((left, right), (right, left)):
        if rank.op == "rank" and (found := _argument(setting, rank.args[0], other)):
            *steps, words = found
            return [*steps, Step((*words.caption, ":"), left, (Link("=", right),))]
    return []


def _argument(setting: Setting, named: Node, other: Node) -> list[Step]:
    """The chains that the argument needs, and last its words."""
    checker, sheet = Checker(setting), setting.sheet
    matrix = (setting.derived.meaning(named.name) if named.op == "name" else None) or named
    v = build.local(
        fresh_name("v", {*sheet.symbols, *sheet.definitions}), build.make("ones", build.cols(named), build.ONE).shape
    )
    image = build.times(named, v)
    vanishes = build.compare("=", image, build.ZERO)

    def is_invertible(block: Node) -> bool:
        is_square = block.shape.rows == block.shape.cols
        if is_square and block.op in ("inv", "transpose", "matmul") and all(map(is_invertible, block.args)):
            return True
        return is_square and checker.keeps_a_value(block, build.make("inv", block))

    if other.op == "rank":
        (inner,) = other.args
        if inner.shape == matrix.shape and is_invertible(inner) and is_invertible(matrix):
            size = build.rows(named)
            rule = ("An invertible ", size, " × ", size, " matrix has rank ", size)
            return [Step((*rule, ". Both ", named, " and ", inner, " are invertible, so"))]
        own, chain = build.times(inner, v) if inner.shape.cols == v.shape.rows else None, factors(matrix)
        if not own:
            return []
        kills = build.compare("=", own, build.ZERO)
        same = ". So the two have the same null space, and by rank–nullity"
        if key(matrix) == key(build.times(build.flipped(inner), inner)):
            square = build.power(build.make("norm", own), build.TWO)
            links = (
                Link("=", build.times(build.flipped(own), own), ("the transpose of a product",)),
                Link("=", square, ("vᵀv = ‖v‖²",)),
            )
            first = Step(("For any vector ", v, ":"), product_of([build.flipped(v), named, v]).node(), links)
            return [first, Step(("So ", vanishes, " gives ", kills, ", and the converse is plain", same))]
        if matrix.op == "matmul" and chain[0] is inner and all(map(is_invertible, chain[1:])):
            rest = product_of(chain[1:]).node()
            return [
                Step(("As ", rest, " is invertible, ", named, " and ", inner, " have the same column space, and so"))
            ]
        if len(chain) == 2 and chain[1] is inner and is_invertible(chain[0]):
            return [Step(("As ", chain[0], " is invertible, ", vanishes, " just when ", kills, same))]
        return []
    if key(other) != key(build.cols(named)):
        return []
    full: Phrase = (build.compare("=", v, build.ZERO), ". So the columns of ", named, " are independent, and")
    if is_invertible(matrix):
        return [Step(("As ", named, " is invertible, ", vanishes, " only for ", *full))]
    for block in filter(is_invertible, matrix.args if matrix.op == "vcat" else ()):
        parts = [product_of([each, v]).node() for each in matrix.args]
        first = Step(("For any vector ", v, ":"), image, (Link("=", build.make("vcat", *parts), ("block by block",)),))
        part = build.compare("=", parts[matrix.args.index(block)], build.ZERO)
        return [first, Step(("If ", vanishes, ", then ", part, ", and as ", block, " is invertible, ", *full))]
    return []
