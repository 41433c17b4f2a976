"""Arguments about quadratics: soft and hard thresholding, and the decrease in a step of gradient descent."""

from __future__ import annotations

from derive.algebra.normal import factoring, scalars, signs
from derive.algebra.normal.context import STEPS
from derive.algebra.normal.poly import ZERO, Poly
from derive.core import build
from derive.core.steps import FLIPPED, Link, Phrase, Step, listed
from derive.core.substitute import replaced, substitute, with_parts
from derive.core.tree import Node
from derive.core.unparse import unparse
from derive.explain.proofs.bounding.workbench import Workbench
from derive.explain.proofs.conclusions import claimed, objective_of
from derive.prove.bounding.bound_chains import Search
from derive.prove.bounding.form_steps import quadratic_form
from derive.prove.bounding.proof_phrases import PROOF
from derive.prove.bounding.reshaping import added, magnitude, matrix_factors, product, squared
from derive.prove.tactics.inequalities import InequalityProver
from derive.syntax.assertions import asserted, sentence


def _is_on_the_line(bench: Workbench, x: Node) -> bool:
    """Whether the claim is of a minimum over every real x."""
    is_free = not bench.declared(x) - {"real"} and not any(x in known.free for known in bench.setting.assumptions)
    return is_free and x.is_scalar and not (bench.setting.is_negated or bench.setting.renaming)


def by_threshold(bench: Workbench) -> list[Step] | None:
    """For c(x − m)² + w|x| and a constant. The least point is unique, so it is the one that was claimed."""
    setting, ctx, write = bench.setting, bench.ctx, bench.setting.writer.factored
    point, objective, x = setting.stated[0], objective_of(setting), setting.stated[2]
    if not _is_on_the_line(bench, x):
        return None
    formula, size = bench.in_terms_of(objective, {x.name}), build.entrywise("abs", x)
    smooth, with_one = (bench.value(replaced(formula, size, number)) for number in (build.ZERO, build.ONE))
    powers, w = smooth.by_powers(atom := bench.reader.atom(x)), with_one - smooth
    if not {1, 2} <= set(powers) <= {0, 1, 2} or any(p.mentions(atom) for p in (w, *powers.values())):
        return None
    c, pull = powers[2], -powers[1]
    if not signs.holds(ctx, c, signs.POSITIVE) or not signs.holds(ctx, w, signs.POSITIVE):
        return None

    def shortest(p: Poly) -> Node:
        return write(scalars.lowest_terms(ctx, p)) if factoring.numerator(p) != p else setting.writer.scalar(p)

    steps = []
    for side in (1, -1, 0):
        beyond = [pull * sign - w for sign in ((side,) if side else (1, -1))]
        if any(signs.holds(ctx, gap, signs.NONPOSITIVE if side else signs.POSITIVE) for gap in beyond):
            continue
        least, reason = build.ZERO, ("a square is not negative; ",)
        case = build.compare("<=", build.entrywise("abs", write(pull)), write(w))
        rest = build.sub(product(write(w), size), product(write(pull), x))
        why: Phrase = (case,)
        if side:
            least = shortest(scalars.divide(ctx, pull - w * side, c * 2))
            case = build.compare(">" if side > 0 else "<", write(pull), write(w * side))
            rest = product(write(w), (build.sub if side > 0 else build.add)(size, x))
            why = (build.compare(">=", size, x if side > 0 else build.neg(x)),)
        line = added([product(write(c), build.power(build.sub(x, least) if side else x, build.TWO)), rest])
        there = substitute(replaced(formula, size, product(build.number(side), x)), {x: least})
        there = shortest(bench.value(there))
        if not bench.same(build.sub(formula, there), line):
            return None
        named = [", then ", asserted("valued", point, least), ", and"] * (unparse(point) != unparse(least))
        opening = sentence("If ", case, *named)  # type: ignore[arg-type]
        links = (Link("=", build.sub(formula, there), ("substitute",)), Link("=", line, ("complete the square",)))
        gap = build.sub(objective, build.at(objective, {x: least}))
        steps.append(
            opening._replace(start=gap, links=(*links, Link(">=", build.ZERO, reason + why)), supposes=(case,))
        )
    return [*steps, sentence("So ", claimed(setting), ".")]


def by_jump(bench: Workbench) -> list[Step] | None:
    """For a parabola and a penalty w on x ≠ 0: the least value is at 0 or at the vertex."""
    setting, ctx, write = bench.setting, bench.ctx, bench.setting.writer.scalar
    point, objective, x = setting.stated[0], objective_of(setting), setting.stated[2]
    if not _is_on_the_line(bench, x):
        return None
    formula, size, away = (
        bench.in_terms_of(objective, {x.name}),
        build.entrywise("abs", x),
        build.compare("!=", x, build.ZERO),
    )
    tests = {away, *[build.compare(relation, size, build.ZERO) for relation in ("!=", ">")]}
    jump = next((part for part in formula.walk() if part in tests), away)
    without, smooth = (bench.value(replaced(formula, jump, k)) for k in (build.ZERO, build.ONE))
    powers, w = smooth.by_powers(atom := bench.reader.atom(x)), smooth - without
    if not {1, 2} <= set(powers) <= {0, 1, 2} or any(p.mentions(atom) for p in (w, *powers.values())):
        return None
    if not all(signs.holds(ctx, p, signs.POSITIVE) for p in (powers[2], w)):
        return None
    vertex, at_zero = scalars.divide(ctx, -powers[1], powers[2] * 2), powers.get(0, ZERO) - w
    lowest = at_zero + w - powers[2] * vertex * vertex
    m, floor, start = write(vertex), write(lowest), write(at_zero)
    links = (
        Link("=", write(smooth), ("the indicator is 1",)),
        Link("=", build.add(product(write(powers[2]), squared(build.sub(x, m))), floor), ("complete the square",)),
        Link(">=", floor, ("a square is not negative, and this one is 0 only at ", build.compare("=", x, m))),
    )
    steps = [
        Step(("At 0 the indicator is 0",), build.at(objective, {x: build.ZERO}), (Link("=", start),)),
        Step(("If ", away), objective, links, supposes=(away,)),
    ]
    prove = InequalityProver(ctx, bench.reader, setting.parts).prove
    for relation, least in (("<", m), (">", build.ZERO), (">=", build.ZERO)):
        if prove((lowest - at_zero) * (-1 if relation == "<" else 1), "=" not in relation) and bench.same(point, least):
            sizes = build.compare(FLIPPED[relation], write(powers[2] * vertex * vertex), write(w))
            known = [(test,) for test in bench.assumed() if unparse(test) != unparse(sizes)]
            why = (*listed(known), ", so ", sizes) if known else (sizes,)
            steps.append(Step(("Compare that bound with the value at 0",), floor, (Link(relation, start, why),)))
            if relation == "<":
                caption = ("So ", build.compare("!=", m, build.ZERO), ", and the bound is reached")
                steps.append(Step(caption, build.at(objective, {x: m}), (Link("=", floor),)))
            steps += [sentence("In this case ", asserted("valued", point, least), ".")] * (
                unparse(point) != unparse(least)
            )
            break
    else:
        words = ("The least value is then at ", m, " if ", build.compare("<", floor, start), ", and at 0 if not:")
        steps.append(Step(words, build.at(objective, {x: point}), (Link("=", build.entrywise("min", floor, start)),)))
    return [*steps, sentence("So ", claimed(setting), ".")]


def by_descent(bench: Workbench, after: Node, relation: str, bound: Node) -> list[Step] | None:
    """f(x − η∇f) ≤ f, or f − η‖∇f‖²/2, for a quadratic f and a step that is short for its Hessian."""
    if after.op != "at" or len(after.bindings) != 1 or relation != "<=":
        return None
    f, ((x, moved),) = after.args[0], after.bindings
    if x.is_scalar or not x.shape.is_column or moved.op != "sub" or moved.args[1].op != "mul":
        return None
    rate, gradient = moved.args[1].args[0], build.make("grad", f, x)
    spectra = [part for known in bench.setting.assumptions for part in known.walk() if part.op == "eigenvalues"]
    if not spectra or not rate.is_scalar or not bench.is_positive(rate):
        return None
    hessian, top, size = spectra[0].args[0], build.index(spectra[0], build.ONE), squared(magnitude(gradient))
    half = build.div(build.power(rate, build.TWO), build.TWO)

    def expansion(bend: Node) -> Node:
        return build.add(build.sub(f, build.mul(rate, size)), build.mul(half, bend))

    exact, reach = expansion(quadratic_form(hessian, gradient)), build.mul(rate, top)
    for limit, wanted in ((build.TWO, f), (build.ONE, build.sub(f, build.mul(build.div(rate, build.TWO), size)))):
        if bench.same(bound, wanted) and bench.is_nonnegative(build.sub(limit, reach)) and bench.same(after, exact):
            fall = product(rate, build.sub(build.ONE, build.div(reach, build.TWO)), size)
            links = (
                Link("=", exact, ("Taylor's expansion, which is exact for a quadratic with Hessian ", hessian)),
                Link("<=", expansion(build.mul(top, size)), ("Rayleigh's bound for ", hessian)),
                Link("=", build.sub(f, fall), ("factorise",)),
                Link("<=", bound, (build.compare("<=", reach, limit), " and ", build.compare(">", rate, build.ZERO))),
            )
            return [Step(PROOF, after, links)]
    return None


def by_taylor(bench: Workbench, left: Node, relation: str, right: Node) -> list[Step] | None:
    """f(y) against a formula in f(x), for a quadratic f whose Hessian has bounded eigenvalues."""
    starts = [part for part in right.walk() if part.op == "call" and part.name == left.name and len(part.args) == 3]
    spectra = [part for known in bench.assumed() for part in known.walk() if part.op == "eigenvalues"]
    if left.op != "call" or not starts or not spectra or starts[0].args[2].is_scalar:
        return None
    bench.ctx.steps = STEPS
    start, hessian, x, y = starts[0], spectra[0].args[0], starts[0].args[2], left.args[2]
    move = matrix_factors(y.args[1] if y.op == "sub" and y.args[0] is x else build.sub(y, x))
    vectors = [part for part in right.walk() if part.shape == x.shape and part.op != "local" and not part.reads_locals]
    for gradient in vectors if hessian.shape.rows == x.shape.rows and len(move.matrices) == 1 else ():
        (way,), rate = move.matrices, move.scaling(build.ONE)
        along = squared(magnitude(way)) if way is gradient else build.times(build.transpose(gradient), way)
        first = product(rate, along) if way.args == (y, x) else build.neg(product(rate, along))
        exact = added(
            [start, first, product(build.div(build.ONE, build.TWO), squared(rate), quadratic_form(hessian, way))]
        )
        if bench.same(exact, left) and (links := Search(bench, exact, relation, right).chain()):
            words = ("Taylor's expansion, which is exact for a quadratic, with gradient ", gradient)
            return [Step(PROOF, left, (Link("=", exact, (*words, " and Hessian ", hessian)), *links))]
    return None


def in_coordinates(bench: Workbench, steps: list[Step]) -> list[Step]:
    """The steps with a name for each array's coordinates along the eigenvectors, after a sentence that gives it."""
    sheet, matrix = bench.setting.sheet, bench.setting.reading.basis
    assert matrix
    vectors = build.make("eigenvectors", matrix)
    basis = build.make("call", vectors, name=bench.index("QVU").name)
    shown = {part for step in steps for line in step.lines for part in line.walk()}
    names, said = {}, []
    for x in (x for x in bench.reader.stand_ins if x.op == "name" and x is not matrix):
        along = build.times(build.transpose(vectors), x)
        along = along if x.shape.is_column else build.times(along, vectors)
        if along in shown and (name := f"{x.name}_tilde") not in {*sheet.symbols, *sheet.definitions}:
            names[along] = build.make("call", along, name=name)
            said.append((build.compare("=", names[along], replaced(along, vectors, basis)),))
    opening = (
        "By the spectral theorem ",
        matrix,
        " has orthonormal eigenvectors. With these as the columns of ",
        basis,
    )
    named = [step.with_nodes(lambda node: with_parts(node, names)) for step in steps]
    return [Step((*opening, ", write ", *listed(said), ":")), *named] if said else steps
