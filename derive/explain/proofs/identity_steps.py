"""An equation as one chain: its derivatives taken, its definitions opened, then named rewrites or normal forms."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product

from derive.algebra.normal.poly import GiveUp
from derive.algebra.written import has_mask
from derive.core import build
from derive.core.operations import DERIVATIVES
from derive.core.steps import Link, Phrase, Step
from derive.core.substitute import transform
from derive.core.tree import Node
from derive.explain.proofs.chain_lines import Line, printable_lines
from derive.explain.proofs.deviation_steps import by_deviations
from derive.explain.proofs.normal_chains import normal_chain
from derive.explain.proofs.rewriting.entry_laws import over_own_range
from derive.explain.proofs.rewriting.rewrite_search import route
from derive.explain.proofs.rewriting.sheet_laws import WRITTEN_OUT
from derive.prove.bounding.proof_phrases import PROOF, definitions_of
from derive.prove.closed_forms import SolvedSearch
from derive.prove.setting import Setting
from derive.solve.evaluator import Evaluator
from derive.syntax.record_formulas import formula

SQUASHING = ("sigmoid", "tanh")
# The normal form spells tanh in its own way, and the lines that lead to it must too.
_WRITTEN_OUT = WRITTEN_OUT | {"tanh": "(exp(2*x) - 1)/(exp(2*x) + 1)"}
MOST_RETRIES = 6
MOST_LINES = 12
STEPS_TO_SHORTEN = 5_000


def derivations(setting: Setting) -> Iterator[Step]:
    """The derivation of each derivative in the claim, and in the definitions that it names and the proof unfolds."""
    definitions = setting.sheet.definitions
    names = [free.name for side in setting.stated for free in side.free if free.name in definitions]
    # What the sheet has asked for is worked out above.
    found = {find.node for find in setting.sheet.finds}
    closed = {*setting.symbolic, *[node.name for node in found if node.op == "name"]}
    # So is a derivative that an earlier claim has named. One that another is written with comes before that.
    closed.update(free.name for lemma in setting.lemmas for side in lemma.sides for free in side.free)
    names.sort(key=lambda name: len(setting.derived.depends_on(setting.sheet.node(name))))
    formulas = [definitions[name].formula for name in names if name not in closed]
    worked: set[Node] = set()
    earlier = {part for side in setting.earlier for part in side.walk()}
    for tree in (*filter(None, formulas), *setting.stated):
        for node in reversed(list(tree.walk())):
            if node.op in DERIVATIVES and node not in earlier and not node.reads_locals:
                earlier.add(node)
                steps = [step for step in setting.derived.derivation(node) if step.start not in worked]
                worked.update(step.start for step in steps if step.start)
                yield from steps[-1:] if node in found else steps


def searches(setting: Setting, solved: Sequence[SolvedSearch]) -> Iterator[Step]:
    """Each search's result. One that the prover wrote with masks for its entries is worked by hand instead."""
    for step in (found.step for found in solved):
        worked = step.start and has_mask(step.links[0].node) and Evaluator(setting.derived).derivations.of(step.start)
        yield from worked.steps if worked else [step]


def chain(setting: Setting, left: list[Line], right: list[Line], caption: Phrase = ()) -> list[Step]:
    """The steps from one side to the other, given the first lines from each: by named rewrites, if any will do."""
    if steps := by_deviations(setting, left[0].node, right[0].node, caption):
        return steps
    start = next((place for place, line in enumerate(left) if not line.node.contains("at", *DERIVATIVES)), -1)
    found = start >= 0 and left[start].node is not right[0].node and route(setting, left[start].node, right[0].node)
    is_long = not found or len(found.left) + len(found.right) > MOST_LINES
    if is_long and (steps := by_deviations(setting, left[0].node, right[0].node, caption, fewest=1)):
        return steps
    if not found and left[-1].node.contains("fold") and left[start].node is not left[-1].node is not right[0].node:
        # A sum over a list takes that list's own range once the list is put in.
        start, found = len(left) - 1, route(setting, left[-1].node, right[0].node)
    if not found:
        return normal_chain(setting, left, right, caption)
    first = [Link("=", line.node, line.rule) for line in printable_lines(left[: start + 1])[1:]]
    return [Step(caption or PROOF, left[0].node, (*first, *found.links()))]


def between(setting: Setting, left: Node, right: Node, caption: Phrase = ()) -> list[Step]:
    """As `chain`, for two sides with no definitions to open first."""
    return chain(setting, [Line(left)], [Line(right)], caption)


def by_normal_forms(setting: Setting) -> list[Step]:
    """The steps of a proof by equal normal forms, with as few definitions unfolded as will do."""
    brief = _least_unfolded(setting)
    steps = list(derivations(brief))
    with brief.writing():
        left, right = (opened(brief, stated, part) for stated, part in zip(brief.stated, brief.parts))
        return [*steps, *searches(brief, brief.solved), *normal_chain(brief, left, right)]


def _least_unfolded(setting: Setting) -> Setting:
    """The setting that opens the fewest definitions, outermost first, in which the equation still holds."""
    derived, defined = setting.derived, setting.may_be_opaque
    for whole, limit in product((SQUASHING, ()), dict.fromkeys((0, setting.reading.written_out))):
        opaque = set(defined)
        while True:
            reading = setting.reading._replace(
                opaque=(*setting.reading.opaque, *sorted(opaque)), opaque_functions=whole, written_out=limit
            )
            brief = setting.read_as(reading)
            if _holds(brief):
                return _refolded(brief, [name for name in defined if name not in opaque])
            seen = {free.name for stated in setting.stated for free in brief.unfolded(stated).free} & opaque
            inner = {name for own in seen for name in derived.depends_on(setting.sheet.node(own)) if name != own}
            if not seen:
                break
            opaque -= seen - inner
    return setting


def _refolded(setting: Setting, opened: list[str]) -> Setting:
    """Each definition that turns out not to be needed is closed again."""
    for name in opened[:MOST_RETRIES]:
        closed = setting.read_as(setting.reading._replace(opaque=(*setting.reading.opaque, name)))
        setting = closed if _holds(closed) else setting
    return setting


def _holds(setting: Setting) -> bool:
    try:
        setting.ctx.steps = STEPS_TO_SHORTEN
        return setting.difference(*setting.parts).is_zero()
    except GiveUp:
        return False


def opened(setting: Setting, stated: Node, part: Node) -> list[Line]:
    """The lines from a side as `stated` to `part`, which the prover read: derivatives taken, definitions unfolded."""
    lowered = setting.derived.lower(stated)
    lines = [Line(stated), Line(lowered, ("the derivative",))]
    # First the definitions that the side names, and then those that they name.
    inner = [name for name in setting.may_be_opaque if all(free.name != name for free in lowered.free)]
    for unfolded in (setting.unfolded(stated, keep=inner), setting.unfolded(stated)):
        before = lines[-1].node
        if any(
            part.kind == "vcat" and part.args[1].op == "span" and part.args[1].args[0] is not build.ONE
            for part in unfolded.walk()
        ):
            unfolded = transform(unfolded, over_own_range)
        names = [free for free in before.free if free.name in setting.sheet.definitions and free not in unfolded.free]
        calls = [node for node in before.walk() if node.op == "call" and node.name != "dot"]
        used = [*names, *[call.name if call.is_built_in else build.name(call.name) for call in calls]]
        lines.append(Line(unfolded, definitions_of(used) if used else ("substitution",)))
    lines += [Line(part, ("as found above",))] * (part is not setting.unfolded(stated))
    if not setting.reading.opaque_functions:
        for name in SQUASHING:
            lines.append(Line(_written_out(lines[-1].node, name), (f"the definition of {name}",)))
    return lines


def _written_out(tree: Node, function: str) -> Node:
    text = _WRITTEN_OUT[function]
    return transform(tree, lambda node: formula(text, x=node.args[0]) if node.function == function else node)
