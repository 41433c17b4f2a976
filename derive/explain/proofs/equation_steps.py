"""The plan of the proof of an equation: its derivatives, then the first way of bridging its sides that works."""

from __future__ import annotations

import re

from derive.algebra.written import is_mean, key
from derive.core import build
from derive.core.operations import ALL_SEARCHES, DERIVATIVES, POINT_SEARCHES
from derive.core.steps import Link, Step, enumerated
from derive.core.substitute import transform
from derive.core.tree import Node
from derive.core.unparse import unparse
from derive.explain.proofs import identity_steps
from derive.explain.proofs.bounding.workbench import attempt
from derive.explain.proofs.case_steps import case_by_case
from derive.explain.proofs.chain_lines import Line
from derive.explain.proofs.equation_plans import (
    OTHER_SIDE,
    PLANS,
    by_plans,
    directly,
    entry_by_entry,
    lines_in,
    step_of,
)
from derive.explain.proofs.rewriting.aim import Checker
from derive.explain.proofs.rewriting.entry_laws import indexed
from derive.explain.proofs.rewriting.mean_letters import called
from derive.explain.proofs.rewriting.rewrite_search import route
from derive.prove.bounding.proof_phrases import PROOF
from derive.prove.setting import Setting
from derive.solve.evaluator import Evaluator
from derive.syntax.assertions import asserted

# How many of the last lines of a derivative are tried as the start of the rest.
MOST_EXITS = 2


def equation(setting: Setting) -> list[Step]:
    steps = list(identity_steps.derivations(setting))
    found = _cut_at_other_side(setting, steps) or _by_searching(setting) or _by_cases(setting, steps)
    found = found or _by_rewriting(setting, steps)
    return _with_heading(found or _continued(identity_steps.by_normal_forms(setting)))


def _by_cases(setting: Setting, derivations: list[Step]) -> list[Step]:
    if not any(part.contains("cases") for part in setting.parts):
        return []
    with setting.writing():
        found = attempt(setting, lambda bench: case_by_case(bench, setting.stated[0], "=", setting.stated[1]))
    return [*derivations, *found] if found else []


def _by_rewriting(setting: Setting, derivations: list[Step]) -> list[Step]:
    """The derivations and then a proof by named rewrites; nothing if there is none."""
    stated = setting.stated
    if (setting.solved and not setting.lemmas) or unparse(stated[0]) == unparse(stated[1]):
        return []
    if any(step.start is stated[1] for step in derivations[-1:]):
        stated = stated[::-1]
    left, right = map(setting.derived.lower, stated)
    with setting.writing():
        is_plain = (left, right) == stated
        if not is_plain and (steps := _after_derivative(setting, derivations, *stated)):
            return steps
        steps = by_plans(
            setting, left, right, (directly,) if setting.solved else PLANS if is_plain else (entry_by_entry,)
        )
    cited = {part for step in steps for link in step.links for part in link.rule}
    opens = any(isinstance(part, Node) and part.name in setting.sheet.definitions for part in cited)
    if is_plain and not opens and any(lemma.name in cited for lemma in setting.lemmas):
        # Any derivative is in a definition, and an earlier claim stands in for that.
        derivations = []
    return steps and [*derivations, *_with_named_entries(setting, steps)]


def _by_searching(setting: Setting) -> list[Step]:
    """For a claim that gives the result of an argmin or the like: the search as it is worked by hand."""
    derived = setting.derived
    for side, other in (setting.stated, setting.stated[::-1]) if setting.solved else ():
        search = derived.lower((derived.typed(side.name) if side.op == "name" else None) or side)
        if search.op not in POINT_SEARCHES or any(part.op in ALL_SEARCHES for part in derived.parts(other)):
            continue
        worked, checker = Evaluator(derived).derivations.of(search), Checker(setting)
        with setting.writing():
            if not worked or len(worked.answers) > 1:
                continue
            # The working states its own conditions, which will do unless the prover's is the more general result.
            if not all(map(checker.grants, worked.conditions)) and setting.parts[0].contains("pinv", "inv"):
                continue
            (answer,) = worked.answers
            steps = [_with_assertion(step, search, answer) for step in worked.steps]
            if search.op == "solve" and (derivatives := list(identity_steps.derivations(setting))):
                caption = ("Put this into the equation, and solve for ", search.args[0], ":")
                steps = [*derivatives, steps[0]._replace(caption=steps[0].caption or caption), *steps[1:]]
            if key(indexed(answer)) == key(indexed(called(other) if is_mean(other) else other)):
                return [*steps, Step(("So",), side, (Link("=", other),))]
            if checker.confirms(answer, other):
                rest = by_plans(setting, answer, derived.lower(other), PLANS)
                ending = identity_steps.opened(setting, other, setting.unfolded(other))
                rest = rest or identity_steps.chain(setting, [Line(answer)], ending)
                return [*steps, *_joined(Step(("So",), side, (Link("=", answer),)), rest)]
    return []


def _with_assertion(step: Step, search: Node, answer: Node) -> Step:
    """The search's closing sentence, with what it concludes as data."""
    if step.links or step.substeps or step.asserts or search.op == "solve":
        return step
    unknown, objective = search.args
    least = objective if search.op == "argmin" else build.neg(objective)
    return step._replace(asserts=(asserted("minimiser", answer, least, unknown),))


def _joined(first: Step, rest: list[Step]) -> list[Step]:
    """As one chain, if the rest is one that goes on from the first."""
    if len(rest) == 1 and rest[0].start and key(rest[0].start) == key(first.links[-1].node):
        return [first._replace(links=first.links + rest[0].links)]
    return [first, *rest]


def _after_derivative(setting: Setting, derivations: list[Step], start: Node, end: Node) -> list[Step]:
    """The derivative's own chain, left at the line from which the other side is nearest."""
    left, right = map(setting.derived.lower, (start, end))
    last = Step(PROOF, start, (Link("=", left, ("the derivative",)),) * (left is not start))
    if derivations and derivations[-1].start is start and derivations[-1].links:
        *derivations, last = derivations
    lines = last.lines
    exits = [at for at, line in enumerate(lines) if not line.contains(*DERIVATIVES)]
    best: list[Step] = []
    for at in exits[::-1][:MOST_EXITS]:
        if best and lines_in(best) <= at + 2:
            continue
        if not (found := route(setting, lines[at], right)):
            continue
        second: list[Step] = []
        if found.unmotivated_steps and right is end:
            found, other = found.halves()
            second = [step_of(OTHER_SIDE, other)]
        links = found.links() if len(found.left) + len(found.right) > 2 or not (second or right is not end) else []
        links += [Link("=", end, ("the derivative",))] * (right is not end)
        steps = [last._replace(links=(*last.links[:at], *links)), *second]
        best = min(best or steps, steps, key=lines_in)
    return best and [*derivations, *best]


def _continued(steps: list[Step]) -> list[Step]:
    """The last chain as the rest of the one before it, if it would begin by restating that one's result."""
    if len(steps) < 2 or not steps[-1].links or not steps[-2].links or steps[-1].start is not steps[-2].start:
        return steps
    *before, worked, last = steps
    if key(worked.links[-1].node) != key(last.links[0].node) or last.supposes:
        return steps
    return [*before, worked._replace(links=worked.links + last.links[1:])]


def _with_heading(steps: list[Step]) -> list[Step]:
    """The steps, with the heading 'Proof' moved above the derivatives."""
    rest = [step._replace(caption=("Then",)) if step.caption == PROOF else step for step in steps[1:]]
    return [steps[0]._replace(caption=steps[0].caption or PROOF), *rest]


def _cut_at_other_side(setting: Setting, steps: list[Step]) -> list[Step]:
    """The derivation alone, if its last step goes from one side to the other."""
    for start, end in (setting.stated, setting.stated[::-1]) if steps else ():
        *earlier, last = steps
        if last.start is not start and last.start is setting.derived.formula_of(start):
            last = last._replace(start=start, links=(Link("=", last.start, ("the definition of ", start)), *last.links))
        for place, link in enumerate(last.links if last.start is start else ()):
            if key(indexed(link.node)) == key(indexed(end)):
                return [*earlier, last._replace(links=(*last.links[:place], link._replace(node=end)))]
    return []


def _with_named_entries(setting: Setting, steps: list[Step]) -> list[Step]:
    """The steps with aᵢⱼ for entry i of the vector aⱼ, which would else have two subscripts."""
    sheet = setting.sheet
    letters: dict[Node, Node] = {}

    def named(node: Node) -> Node:
        is_entry = node.op == "index" and node.is_scalar and node.args[0].shape.is_column and node.args[1].is_integer
        found = is_entry and node.args[0].op == "name" and re.fullmatch(r"([a-z])_?(\d)", node.args[0].name)
        if not found or any(part is node for side in setting.stated for part in side.walk()):
            return node
        name = f"{found[1]}_{node.args[1].value}{found[2]}"
        is_taken = {name, name.replace("_", "")} & {*sheet.symbols, *sheet.definitions}
        return node if is_taken else letters.setdefault(node, build.make("call", node, name=name))

    steps = [
        step._replace(links=tuple(link._replace(node=transform(link.node, named)) for link in step.links))
        for step in steps
    ]
    said = [build.compare("=", letter, node) for node, letter in sorted(letters.items(), key=lambda pair: pair[1].name)]
    return [Step(("Write ", *enumerated(said), ":")), *steps] if said else steps
