"""Limits of the powers of a matrix of numbers, such as a Markov chain's."""

from __future__ import annotations

import sympy

from derive.algebra.properties.degree import degree, named
from derive.calculus.integrals.circumstances import Stuck
from derive.calculus.integrals.scalar_letters import Letters
from derive.calculus.integrals.written_lines import Working
from derive.core import build
from derive.core.steps import Link, Step
from derive.core.substitute import replaced
from derive.core.tree import Node

_MOST_ENTRIES = 64


def settle_powers(work: Working, letters: Letters, node: Node, power: Node) -> None:
    """Aᵏ = P + (A − P)ᵏ, where P projects on the eigenvalue 1. The second term must tend to 0."""
    (k, body, point), a, mark = node.args, power.args[0], build.local("~power", power.shape)
    typed, rest = letters.circumstances.opened(a, with_givens=True), replaced(body, power, mark)
    is_turned = typed.op == "transpose"
    typed = typed.args[0] if is_turned else typed
    is_polynomial = k not in rest.free and degree(rest, named(mark.name)) <= 2
    if point is not build.INF or not is_polynomial or typed.op != "matrix" or len(typed.args) > _MOST_ENTRIES:
        raise Stuck
    matrix = sympy.Matrix(typed.columns, typed.columns, [letters.read(entry) for entry in typed.args])
    if not all(entry.is_Rational for entry in matrix):
        raise Stuck
    matrix = matrix.T if is_turned else matrix
    right, left = (sympy.Matrix.hstack(*(m - m**0).nullspace()) for m in (matrix, matrix.T))
    projection = right * (left.T * right).inv() * left.T if right else 0 * matrix
    if not _dies_out(matrix - projection):
        raise Stuck
    limit = build.matrix([letters.visit(entry) for entry in projection], typed.columns)
    if a.free:
        letters.circumstances.ask(build.compare("=", a, build.transpose(typed) if is_turned else typed), False)
    if right:
        caption = ("The projection on the eigenspace of the eigenvalue 1, along the other eigenvalues', satisfies",)
        links = Link("=", build.times(limit, a)), Link("=", limit)
        work.substeps.append(Step(caption, build.times(a, limit), links))
    work.then(replaced(body, power, limit), "each eigenvalue other than 1 is less than 1 in size, and so dies out")


def _dies_out(matrix: sympy.Matrix) -> bool:
    """Whether its powers tend to 0: the Schur–Cohn test that every eigenvalue is inside the unit circle."""
    c = matrix.charpoly().all_coeffs()
    while c[1:] and abs(c[-1]) < abs(c[0]):
        c = [own - c[-1] / c[0] * mirrored for own, mirrored in zip(c[:-1], c[::-1])]
    return not c[1:]
