"""A proof of a claim, and the rules that make one from what the normal form and the facts establish."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from derive.algebra.normal import differentiation, inverses, matrices, rebuild, signs, zero
from derive.algebra.normal.poly import ONE, Poly
from derive.algebra.properties.conditions import Requirement, requirements
from derive.algebra.properties.convex_claims import Convexity
from derive.algebra.properties.definiteness import Definiteness
from derive.algebra.properties.justifications import Argument, Oracle
from derive.core import build
from derive.core.substitute import substitute
from derive.core.tree import Node
from derive.prove.premises import conditions_of
from derive.prove.setting import Setting
from derive.prove.trusted.facts import SEAL, Fact, Prove, prove_all, prove_checked


@dataclass(frozen=True, eq=False)
class Proof:
    seal: object
    setting: Setting
    rule: str
    # What the rule established on the way, for the printed proof.
    details: tuple = ()

    def __post_init__(self) -> None:
        if self.seal is not SEAL:
            raise TypeError("only the rules of the core make proofs")

    @cached_property
    def conditions(self) -> tuple[Node, ...]:
        return () if self.rule == "value" else conditions_of(self.setting)

    @property
    def givens(self) -> tuple[str, ...]:
        return self.setting.givens


def sealed(setting: Setting, rule: str, *details: object) -> Proof:
    return Proof(SEAL, setting, rule, details)


def _oracle(setting: Setting, prove: Prove) -> Oracle:
    def ask(p: Poly) -> Argument | None:
        fact = prove_checked(setting.ctx, prove, p, False)
        return None if fact is None else (fact,)

    return ask


def identity(setting: Setting) -> Proof | None:
    gap = setting.difference(*setting.parts)
    return sealed(setting, "identity") if setting.relation == "=" and gap.is_zero() else None


def inequality(setting: Setting, prove: Prove) -> Proof | None:
    """Proves the relation entry by entry: = as two inequalities, and ≠ as a strict inequality either way."""
    gap = setting.difference(*setting.parts)
    ctx = setting.ctx
    if setting.relation == "!=" and not all(signs.holds(ctx, size, signs.POSITIVE) for size in (gap.rows, gap.cols)):
        return None
    sides = {"<": [-1], "<=": [-1], ">": [1], ">=": [1], "=": [1, -1], "!=": [1]}[setting.relation]
    is_strict = setting.relation in ("<", ">", "!=")
    facts: list[tuple[int, Fact]] = []
    for side in sides:
        found = prove_all(ctx, prove, (gap * Poly.of(side)).entries(), is_strict)
        if found is None and setting.relation == "!=":
            side, found = -1, prove_all(ctx, prove, (gap * -ONE).entries(), True)
        if found is None:
            return None
        facts += [(side, fact) for fact in found]
    return sealed(setting, "inequality", *facts)


def apart(setting: Setting, prove: Prove) -> Proof | None:
    """Two arrays differ if the squares of their differences add up to more than zero."""
    if setting.relation != "!=":
        return None
    fact = prove_checked(setting.ctx, prove, setting.difference(*setting.parts).squared_norm(), True)
    return sealed(setting, "apart", fact) if fact else None


def by_product(setting: Setting, side: int) -> Proof | None:
    """inv(M) = N, because MN is the identity."""
    inverse, other = setting.parts[side], setting.parts[1 - side]
    if setting.relation != "=" or inverse.op != "inv" or inverse.shape != other.shape or inverse.is_scalar:
        return None
    m, n = setting.reader.matrix(inverse.args[0]), setting.reader.matrix(other)
    return sealed(setting, "product", side) if (m @ n - matrices.identity(setting.ctx, m.rows)).is_zero() else None


def by_multiplying(setting: Setting, inverse: Node) -> Proof | None:
    """a = b, because Ma = Mb for a matrix M that the claim inverts."""
    if setting.relation != "=" or inverse.op != "inv" or inverse.reads_locals:
        return None
    need = Requirement(build.compare("!=", build.make("det", *inverse.args), build.ZERO))
    m, gap = setting.reader.matrix(inverse.args[0]), setting.difference(*setting.parts)
    holds = need in requirements(setting.parts) and m.cols == gap.rows and (m @ gap).is_zero()
    return sealed(setting, "multiplied", inverse) if holds else None


def by_penrose(setting: Setting, side: int) -> Proof | None:
    """pinv(M) = N, because only one matrix meets the Penrose equations."""
    inverse, other = setting.parts[side], setting.parts[1 - side]
    if setting.relation != "=" or inverse.op != "pinv" or inverse.shape != other.shape:
        return None
    m, n = setting.reader.matrix(inverse.args[0]), setting.reader.matrix(other)
    left, right = m @ n, n @ m
    holds = left.is_symmetric() and right.is_symmetric() and (left @ m - m).is_zero() and (right @ n - n).is_zero()
    return sealed(setting, "penrose", side) if holds else None


def by_length(setting: Setting) -> Proof | None:
    """Two matrices are equal if the squares of their differences add up to zero."""
    gap = setting.difference(*setting.parts)
    holds = setting.relation == "=" and zero.vanishes(setting.ctx, gap.squared_norm())
    return sealed(setting, "length") if holds else None


def symmetric(setting: Setting) -> Proof | None:
    holds = setting.kind == "symmetric" and setting.reader.matrix(setting.parts[0]).is_symmetric()
    return sealed(setting, "symmetric") if holds else None


def by_closure(setting: Setting, prove: Prove) -> Proof | None:
    """psd, kernel and convex, by the closure rules."""
    oracle, parts = _oracle(setting, prove), setting.parts
    argument = None
    if setting.kind == "convex":
        argument = Convexity(setting.reader, parts[1], oracle).of(parts[0])
    elif setting.kind == "psd":
        argument = Definiteness(setting.reader, oracle).matrix(parts[0])
    elif setting.kind == "kernel":
        argument = Definiteness(setting.reader, oracle).kernel(parts[2], parts[0], parts[1])
    return None if argument is None else sealed(setting, "argument", *argument)


def definite(setting: Setting, prove: Prove) -> Proof | None:
    """pd, by the operations that keep a matrix so, or as one that is semidefinite and invertible."""
    ctx, reader = setting.ctx, setting.reader
    rules = Definiteness(reader, _oracle(setting, prove))

    def is_positive(node: Node) -> bool:
        return prove_all(ctx, prove, reader.matrix(node).entries(), True) is not None

    def holds(node: Node) -> bool:
        if node.is_scalar:
            return is_positive(node)
        args, spectrum = node.args, build.make("eigenvalues", node)
        if node.op in ("kron", "matroot") and all(arg.shape.rows == arg.shape.cols and holds(arg) for arg in args):
            return True
        if inverses.is_definite(reader.matrix(node)) or (spectrum in reader.stand_ins and is_positive(spectrum)):
            return True
        if node.op in ("inv", "transpose", "matpow") and holds(args[0]):
            return True
        for a, b in (args, args[::-1]) if node.op in ("add", "mul") else ():
            if node.op == "mul" and b.is_scalar and is_positive(b) and holds(a):
                return True
            if node.op == "add" and not a.is_scalar and holds(a) and rules.matrix(b) is not None:
                return True
        if inverses.is_invertible(reader.matrix(node)) and rules.matrix(node) is not None:
            return True
        return definite_excess(setting, node) is not None

    return sealed(setting, "definite") if setting.kind == "pd" and holds(setting.parts[0]) else None


def by_positive_form(setting: Setting, prove: Prove) -> Proof | None:
    """pd, as hᵀMh > 0 for every h that is not zero."""
    ctx, m = setting.ctx, setting.reader.matrix(setting.parts[0])
    if setting.kind != "pd" or not m.is_symmetric():
        return None
    h = matrices.view(ctx, matrices.arbitrary(ctx, m.rows))
    with zero.supposing(ctx, (h.squared_norm(), signs.POSITIVE)):
        fact = prove_checked(ctx, prove, (h.transposed @ m @ h).at(), True)
    return sealed(setting, "positive form", h, fact) if fact else None


def definite_excess(setting: Setting, matrix: Node) -> Node | None:
    """An assumed A − B that makes A = (A − B) + B the sum of a definite matrix and a semidefinite one."""
    for assumed, is_strict in filter(None, (build.definite_matrix(c.node) for c in setting.sheet.assumptions)):
        whole = setting.unfolded(assumed)
        if whole.op == "sub" and whole.args[0] is matrix and not whole.args[1].is_scalar:
            rest = setting.reader.matrix(whole.args[1])
            if inverses.is_definite(rest) or (is_strict and inverses.is_semidefinite(rest)):
                return whole
    return None


def leading_minors(matrix: Node, side: int) -> list[Node]:
    """The determinants of the top left corners."""

    def corner(size: int) -> Node:
        if matrix.op == "matrix":
            return build.scalar_or_matrix([matrix.args[i * side + j] for i in range(size) for j in range(size)], size)
        first = build.span(build.ONE, build.number(size)) if size > 1 else build.ONE
        return build.index(matrix, first, first) if size < side else matrix

    return [build.make("det", corner(size)) if size > 1 else corner(size) for size in range(1, side + 1)]


def by_minors(setting: Setting, prove: Prove) -> Proof | None:
    """Sylvester's criterion: a symmetric matrix whose leading minors are positive is definite."""
    matrix = setting.parts[0]
    side = matrix.shape.rows.fixed
    if setting.kind != "pd" or not side or not setting.reader.matrix(matrix).is_symmetric():
        return None
    facts = prove_all(setting.ctx, prove, map(setting.reader.scalar, leading_minors(matrix, side)), True)
    return sealed(setting, "minors", *facts) if facts else None


def _is_allowed(setting: Setting, prove: Prove) -> bool:
    """Whether the point of a `minimizes` claim is one that the variable may take."""
    reader, (point, _, variable) = setting.reader, setting.parts
    value = reader.matrix(point)
    for name in reader.properties(variable):
        if name in ("positive", "nonnegative"):
            holds = prove_all(setting.ctx, prove, value.entries(), name == "positive") is not None
        elif name == "integer":
            holds = all(map(signs.is_integer, value.entries()))
        else:
            holds = name == "symmetric" and value.is_symmetric()
        if not holds:
            return False
    for condition in setting.assumptions:
        if variable in condition.free:
            if condition.op != "compare" or condition.relation == "!=":
                return False
            gap = reader.matrix(substitute(build.sub(*condition.args), {variable: point}))
            gap = gap * -ONE if "<" in condition.relation else gap
            if condition.relation == "=":
                holds = gap.is_zero()
            else:
                holds = bool(prove_all(setting.ctx, prove, gap.entries(), "=" not in condition.relation))
            if not holds:
                return False
    return True


def least_by_comparison(setting: Setting, prove: Prove) -> Proof | None:
    point, objective, variable = setting.parts
    if setting.kind != "minimizes" or not _is_allowed(setting, prove):
        return None
    gap = setting.reader.scalar(build.sub(objective, substitute(objective, {variable: point})))
    fact = prove_checked(setting.ctx, prove, gap, False)
    return sealed(setting, "least", fact) if fact else None


def least_by_convexity(setting: Setting, prove: Prove) -> Proof | None:
    """A convex function is least where its gradient is zero."""
    ctx, reader, (point, objective, variable) = setting.ctx, setting.reader, setting.parts
    if setting.kind != "minimizes" or not setting.is_defined_throughout or not _is_allowed(setting, prove):
        return None
    letter, value = reader.atom(variable), reader.matrix(point)
    direction = ONE if variable.is_scalar else matrices.view(ctx, matrices.arbitrary(ctx, value.rows, value.cols))
    rate = differentiation.derivative(ctx, reader.scalar(objective), letter, direction)
    there = value.at() if variable.is_scalar else matrices.table(value).poly
    if not zero.vanishes(ctx, rebuild.substitute(ctx, rate, {letter: there})):
        return None
    argument = Convexity(reader, variable, _oracle(setting, prove)).of(objective)
    return None if argument is None else sealed(setting, "stationary", *argument)
