"""The best covariance of a Gaussian: a·log det Σ + tr(Σ⁻¹S) is least, among positive definite Σ, at S/a."""

from __future__ import annotations

from derive.algebra.simplify.log_expansion import LogExpander
from derive.algebra.simplify.terms import atom, filled, write
from derive.core import build
from derive.core.names import scratch
from derive.core.steps import Link
from derive.core.substitute import with_parts
from derive.core.tree import Node
from derive.solve.by_hand.matrix_equations import is_definite
from derive.solve.by_hand.plain_conditions import require
from derive.solve.by_hand.provisos import Stuck
from derive.solve.by_hand.rearranging import Algebra, over
from derive.solve.by_hand.scalar_equations import Line
from derive.solve.by_hand.textbook_order import in_order
from derive.solve.by_hand.write_up import Derivation, WriteUp
from derive.solve.outcomes import WORDINGS
from derive.syntax.record_formulas import formula


def best_covariance(work: WriteUp, objective: Node, takes_logarithm: bool) -> Derivation:
    """The unknown may also be the inverse of the covariance."""
    algebra, provisos, unknown, words = work.algebra, work.provisos, work.unknown, WORDINGS[work.search.op]
    label, determinant = work.search.args[1], build.make("det", unknown)
    is_covariance = build.make("inv", unknown) in objective.walk()
    inverse = build.make("inv", unknown)
    precision = inverse if is_covariance else unknown
    provisos.know(build.compare(">", determinant, build.ZERO))
    if takes_logarithm:
        label, objective = (build.entrywise("log", part) for part in (label, objective))
        work.say("The logarithm is increasing, so work with ", label, " instead.")
    expander = LogExpander(algebra.tidy, algebra.varies)
    objective = expander.expanded(objective)
    if not all(map(provisos.holds, expander.positive)):
        raise Stuck
    weight, scatter = _coefficients(work, objective, precision, determinant)
    weight = weight if is_covariance else algebra.tidy.visit(build.neg(weight))
    require(algebra, build.mul(build.number(words.sign), weight), ">")
    covariance = _without_minus(algebra, algebra.tidy.visit(over(scatter, weight)))
    if not provisos.same(covariance, build.transpose(covariance)):
        raise Stuck
    letter = covariance if covariance.op == "name" else provisos.background.new_letter("SCA", unknown.shape)
    logarithm, trace = build.entrywise("log", determinant), _trace(precision, letter)
    bracket = build.add(logarithm, trace) if is_covariance else build.sub(trace, logarithm)
    work.say(
        f"A {'covariance' if is_covariance else 'precision'} is symmetric and positive definite, so seek such a ",
        unknown,
        ".",
    )
    work.show(("Put",), letter, Link("=", covariance))
    varying = write([algebra.tidy.term(weight).times(atom(bracket))])
    work.say("A scalar is its own trace, and the trace is cyclic, so ", label, " is ", varying, " plus a constant.")
    sandwich = build.times(build.times(inverse, letter), inverse)
    slope = build.neg(sandwich) if is_covariance else letter
    work.say("The gradient of ", logarithm, " is ", inverse, ", and that of ", trace, " is ", slope, ".")
    inner = build.sub(inverse, sandwich) if is_covariance else build.sub(letter, inverse)
    gradient = Line(write([algebra.tidy.term(weight).times(atom(inner))]), filled("zeros", unknown))
    solved = Line(unknown, letter, ("multiply by ", unknown, " on both sides"))
    solved = solved if is_covariance else Line(unknown, build.make("inv", letter), ("invert",))
    work.equations(("Set the gradient to zero, and solve for ", unknown, ":"), [gradient, solved])
    t = provisos.background.new_letter("t")
    work.say(
        *("Up to a constant, ", bracket, " is the sum of ", formula("t - log(t)", t=t), " over the eigenvalues ", t),
        *(" of ", build.times(precision, letter), ". Each term is least at ", build.compare("=", t, build.ONE)),
        f", so this point is the {words.optimiser[:5]}um.",
    )
    found = work.finished([covariance if is_covariance else build.make("inv", covariance)])
    needed = [is_definite(in_order(work.derived.sheet, covariance))] * (provisos.definiteness(covariance) != "definite")
    return found._replace(conditions=(is_definite(unknown), *found.conditions, *needed))


def _without_minus(algebra: Algebra, node: Node) -> Node:
    """−Σ(x − μ)(μ − x)ᵀ as Σ(x − μ)(x − μ)ᵀ."""
    for part in node.walk() if algebra.tidy.term(node).coefficient < 0 else ():
        if part.op == "matmul" and part.args[0].shape.is_column and not part.shape.is_column:
            square = build.times(part.args[0], build.transpose(part.args[0]))
            plain = with_parts(algebra.tidy.visit(build.neg(node)), {part: square})
            if algebra.provisos.background.sheet.may_match(square.shape, part.shape) and algebra.provisos.same(
                plain, node
            ):
                return plain
    return node


def _trace(a: Node, b: Node) -> Node:
    return build.make("tr", build.times(a, b))


def _coefficients(work: WriteUp, objective: Node, inverse: Node, determinant: Node) -> tuple[Node, Node]:
    """a and S, from the derivatives by the determinant and by the precision, which must be free of both."""
    precision, volume = build.local(scratch("P"), inverse.shape), build.local(scratch("D"))
    form = with_parts(with_parts(objective, {determinant: volume}), {inverse: precision})
    tidy = work.algebra.tidy
    weight = write([term.times(tidy.term(volume)) for term in tidy.terms(work.derivative("diff", form, volume))])
    weight, scatter = tidy.visit(weight), work.derivative("grad", form, precision)
    if work.provisos.varies(form) or any(
        letter in part.free for letter in (precision, volume) for part in (weight, scatter)
    ):
        raise Stuck
    return weight, scatter
