"""The steps of a proof, for each rule that can make one."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from derive.algebra.normal.poly import GiveUp
from derive.algebra.written import product_of
from derive.core import build
from derive.core.operations import FACTORS
from derive.core.steps import Link, Step, enumerated
from derive.core.substitute import with_parts
from derive.core.tree import Node
from derive.core.unparse import unparse
from derive.explain.proofs import equation_steps, identity_steps, property_steps
from derive.explain.proofs.block_steps import by_blocks, with_blocks_named
from derive.explain.proofs.bounding.workbench import Workbench, attempt
from derive.explain.proofs.conclusions import claimed
from derive.explain.proofs.identity_steps import between
from derive.explain.proofs.optimality_steps import by_optimality
from derive.explain.proofs.quadratic_steps import in_coordinates
from derive.explain.proofs.rewriting.mean_letters import introductions
from derive.explain.proofs.semidefinite_steps import by_numerical_minors, by_trivial_null_space
from derive.explain.proofs.standard_steps import by_standard_proof
from derive.prove.bounding.proof_phrases import PROOF, SIMPLIFY
from derive.prove.bounding.reshaping import with_distinct_indices
from derive.prove.refolding import Names
from derive.prove.setting import Setting
from derive.prove.trusted.proof import Proof
from derive.syntax.assertions import asserted, sentence


def steps_of(proof: Proof) -> tuple[Step, ...]:
    setting = proof.setting
    if proof.rule == "shifted":
        search, rival = proof.details
        ending = ("The objectives differ by a term without ", search.args[0], ", which does not move the optimum:")
        opening = sentence("First show that ", asserted("valued", *setting.stated), ".")
        return (opening, *equation_steps.equation(setting), Step(ending, search, (Link("=", rival),)))
    if proof.rule != "value" and (standard := attempt(setting, by_standard_proof)):
        return tuple(standard)
    is_equation = setting.reading.pivot and setting.relation == "="
    steps = [
        _with_named_factors(setting, step) for step in (is_equation and attempt(setting, by_blocks)) or _written(proof)
    ]
    if setting.reading.pivot or setting.reading.basis:
        steps = (
            attempt(setting, partial(with_blocks_named if setting.reading.pivot else in_coordinates, steps=steps))
            or steps
        )
    return (*introductions(steps), *steps)


def _with_named_factors(setting: Setting, step: Step) -> Step:
    """The step with the sheet's U, s, V or L for what they name, and without the lines that then repeat."""
    entries = [entry for entry in setting.sheet.definitions.values() if entry.formula and not entry.given]
    names = {entry.formula: entry.node for entry in entries if entry.formula and entry.formula.op in FACTORS}
    if not names or not step.start or any(part in names for side in setting.stated for part in side.walk()):
        return step
    named = step.with_lines(lambda line: with_parts(line, names))
    return named._replace(
        links=tuple(
            link for before, link in zip(named.lines, named.links) if link.node is not before or link.relation != "="
        )
    )


def _written(proof: Proof) -> tuple[Step, ...]:
    setting = proof.setting
    if proof.rule == "value":
        return tuple(_value(setting, *proof.details))
    try:
        if proof.rule == "identity":
            return tuple(equation_steps.equation(setting))
        is_regular = setting.relation == "!=" and (setting.stated[0].op, setting.stated[1]) == ("det", build.ZERO)
        if steps := (is_regular and attempt(setting, by_trivial_null_space)) or attempt(setting, by_optimality):
            return tuple(steps)
        with setting.writing():
            is_found = setting.kind == "minimizes" and any(
                find.node is setting.stated[0] for find in setting.sheet.finds
            )
            solved = () if is_found else setting.solved
            steps = [*identity_steps.searches(setting, solved), *WRITERS[proof.rule](setting, *proof.details)]
        if proof.rule not in (*property_steps.WRITERS, "product"):
            steps = list(map(Names(setting).step, steps))
        elif proof.rule != "product":
            steps = list(map(_as_prose, steps))
        return (*(() if is_found else identity_steps.derivations(setting)), *map(with_distinct_indices, steps))
    except (GiveUp, RecursionError):
        rules = enumerated(setting.ctx.rules)
        because = (". It uses these rules: ", *rules) if rules else ()
        return (sentence("The working is too long to print. It shows that ", claimed(setting), *because, "."),)


def _as_prose(step: Step) -> Step:
    """The step with its caption as a sentence that leads to the lines, and not as a heading over them."""
    is_open = step.start and step.caption and step.caption != PROOF and str(step.caption[-1])[-1:] not in ".:"
    return step._replace(caption=(*step.caption, ":")) if is_open else step


def _product(setting: Setting, side: int) -> Iterator[Step]:
    sides = setting.stated if setting.stated[side].op == "inv" else setting.parts
    matrix, other = (setting.derived.lower(part) for part in (sides[side].args[0], sides[1 - side]))
    unit = build.make("eye", build.rows(matrix))
    yield from between(setting, build.times(matrix, other), unit, ("Multiply the claimed inverse by ", matrix))
    yield sentence("A square matrix has only one inverse, so ", claimed(setting), ".")


def _multiplied(setting: Setting, inverse: Node) -> Iterator[Step]:
    (matrix,) = inverse.args
    sides = [product_of([matrix, side]) for side in setting.parts]
    left, right = (
        side._replace(chain=side.chain[2:]).node() if side.chain[:2] == (matrix, inverse) else side.node()
        for side in sides
    )
    used = ("as ", *Workbench(setting).equations_for(left, right))
    for step in between(setting, left, right):
        cited = [link._replace(rule=used) if link.rule == SIMPLIFY and used[1:] else link for link in step.links[-1:]]
        yield step._replace(links=(*step.links[:-1], *cited))
    yield Step(("Multiply on the left by ", inverse), setting.stated[0], (Link("=", setting.stated[1]),))


def _penrose(setting: Setting, side: int) -> Iterator[Step]:
    a, b = setting.parts[side].args[0], setting.parts[1 - side]
    steps = []
    for first, second in ((a, b), (b, a)):
        square = build.times(first, second)
        steps += between(setting, build.times(square, first), first) + between(setting, build.transpose(square), square)
    for place, step in enumerate(steps):
        yield step._replace(caption=() if place else ("Check the four Penrose equations",))
    yield sentence("Only the pseudo-inverse meets all four, so ", claimed(setting), ".")


def _length(setting: Setting) -> Iterator[Step]:
    length = build.power(build.make("norm", build.sub(*setting.parts)), build.TWO)
    yield from between(setting, length, build.ZERO, ("The difference of the sides has length zero",))


def _value(setting: Setting, *values: object) -> Iterator[Step]:
    exact = [value.exact() for value in values]  # type: ignore[attr-defined]
    if setting.kind == "chain":
        (left, right), rule = setting.stated, ("by calculation",)
        if setting.relation == "!=" and not (left.is_scalar and right.is_scalar):
            distance = build.make("norm", build.sub(left, right))
            yield Step(("The sides differ",), distance, (Link(">", build.ZERO, rule),))
            return
        lines = [("=", exact[0]), (setting.relation, exact[1] or right), ("=", right)]
        links: list[Link] = []
        for relation, node in lines:
            if node is not None and (relation != "=" or unparse(node) != unparse(links[-1].node if links else left)):
                links.append(Link(relation, node, () if links else rule))
        same = sentence(asserted("same", left, right), ".")
        yield Step(("Compare the two sides",), left, tuple(links)) if links else same
    elif setting.kind == "symmetric":
        yield sentence("Compared entry by entry, ", asserted("symmetric", *setting.stated), ".")
    elif setting.kind == "pd":
        yield from by_numerical_minors(setting, exact[0] or setting.stated[0], values[0].rows)  # type: ignore[attr-defined]
    else:
        rest = " and none of its eigenvalues is negative, so "
        yield sentence(asserted("symmetric", *setting.stated), rest, claimed(setting), ".")


WRITERS: dict[str, Callable[..., Iterator[Step]]] = {
    "product": _product,
    "multiplied": _multiplied,
    "penrose": _penrose,
    "length": _length,
    **property_steps.WRITERS,
}
