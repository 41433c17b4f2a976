"""The prover's rules for convex functions, semidefinite matrices and kernels, in sentences."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from derive.algebra.normal.poly import Atom, GiveUp, Poly
from derive.algebra.normal.readback import Writer
from derive.algebra.properties.justifications import Remark, Said, Several, Subject
from derive.algebra.written import key
from derive.core import build
from derive.core.steps import Assertion, Link, Step
from derive.core.tree import Node
from derive.explain.proofs.bounding.workbench import Workbench, in_own_names
from derive.explain.proofs.conclusions import claimed, conclusion
from derive.explain.proofs.fact_steps import DECLARED, FactWriter
from derive.explain.proofs.rewriting.mean_letters import called
from derive.prove.bounding.proof_phrases import PROOF
from derive.prove.setting import Setting
from derive.prove.trusted.facts import Fact
from derive.syntax.assertions import sentence


def _asserted(writer: Writer, said: str | Node | Said) -> str | Node | Assertion:
    def shown(part: Subject) -> Node:
        try:
            if isinstance(part, Poly):
                return writer.factored(part)
            if isinstance(part, Several):
                return build.make("groups", *map(shown, part.atoms))
            if isinstance(part, Atom):
                return writer.local(part) if part.kind == "index" else writer.variable(part)
            return part if isinstance(part, Node) else build.make("vcat", *map(writer.matrix, part))
        except GiveUp:
            return build.words("this part")

    return Assertion(said.kind, tuple(map(shown, said.parts))) if isinstance(said, Said) else said


def _remarks(setting: Setting, reasons: Iterable[object]) -> Iterator[Step]:
    for reason in dict.fromkeys(reasons):
        if isinstance(reason, Remark):
            step = sentence(*[_asserted(setting.writer, part) for part in reason.parts])
            subject = step.caption[0]
            is_entrywise = step.asserts and step.asserts[0].kind in ("convex", "concave")
            is_entrywise = is_entrywise and isinstance(subject, Node) and not subject.is_scalar
            yield step._replace(caption=("Each entry of ", *step.caption)) if is_entrywise else step
        elif isinstance(reason, Fact) and reason.rule != "signs":
            yield from FactWriter(setting).steps(reason)
        elif isinstance(reason, Fact) and reason.poly.has_kind("sum"):
            # Its sign cannot be read off as that of a product of numbers can.
            steps = FactWriter(setting).steps(reason)
            yield from (step for step in steps if step.links[-1].rule != (DECLARED,))


def by_rules(setting: Setting, reasons: Iterable[object]) -> list[Step]:
    """The sentences, ending in the claim or, for an optimum, in the curvature of its function."""
    steps = in_own_names(setting, _remarks(setting, reasons))
    wanted = claimed(setting) if setting.kind in ("psd", "kernel") else conclusion(setting, "convex")
    if setting.is_negated:
        # The prover goes on to say that minus the function is convex.
        needless = [("convex", setting.stated[-2])]
        steps = [step for step in steps if [(said.kind, said.parts[0]) for said in step.asserts] != needless]
    subject = wanted.parts[0]
    last = [said.parts[0] for step in steps[-1:] for said in step.asserts if said.kind == wanted.kind]
    if subject in last or setting.unfolded(subject) in last:
        return steps
    if setting.kind != "kernel" or not last or not Workbench(setting).same(last[0], subject):
        return [*steps, sentence("So ", wanted, ".")]
    lines: tuple[Link, ...] = (Link("=", setting.unfolded(subject)), Link("=", last[0], ("expand",)))
    if subject.op == "call" and key(called(subject)) == key(last[0]):
        lines = (Link("=", last[0], ("the definition of ", build.name(subject.name))),)
    captions = [tuple(subject if part is last[0] else part for part in step.caption) for step in steps]
    return [Step(PROOF, subject, lines), *[step._replace(caption=own) for step, own in zip(steps, captions)]]
