"""An identity of variances and covariances, worked with each xᵢ − x̄ kept whole."""

from __future__ import annotations

from collections.abc import Iterator

from derive.algebra.written import added, collected, is_sum, key, product, terms, unshadowed, visible
from derive.core import build
from derive.core.steps import Phrase, Step
from derive.core.substitute import transform
from derive.core.tree import Node
from derive.explain.proofs.chain_lines import Line, meeting_chain
from derive.explain.proofs.rewriting import scalar_laws, sum_laws
from derive.explain.proofs.rewriting.aim import Aim, Checker
from derive.explain.proofs.rewriting.entry_laws import indexed, take_entry
from derive.explain.proofs.rewriting.laws import POWERS, Law, Rewriter
from derive.explain.proofs.rewriting.mean_letters import mean_letter
from derive.prove.bounding.proof_phrases import PROOF
from derive.prove.setting import Setting

_STAGES = (
    Law("multiply out", POWERS, scalar_laws.multiply_out_around),
    Law("linearity of sums", ("fold",), sum_laws.linearity),
    Law("multiply out", POWERS, scalar_laws.multiply_out_around, is_deep=False),
    Law("collect like terms", ("add", "sub"), scalar_laws.collect),
)


def by_deviations(setting: Setting, left: Node, right: Node, caption: Phrase = (), fewest: int = 2) -> list[Step]:
    """Only where some bracket is the deviation of a combination, such as ax + by, of at least `fewest` vectors."""
    if not left.is_scalar or not all(setting.unfolded(side).contains("fold", "reduce") for side in (left, right)):
        return []
    checker, regrouped = Checker(setting), set[Node]()
    first, second = (list(_lines(checker, side, regrouped, fewest)) for side in (left, right))
    if not regrouped or key(first[-1].node) != key(second[-1].node):
        return []
    step = meeting_chain([*first[:-1], first[-1]._replace(node=second[-1].node)], second, (), caption or PROOF)
    return [step] * all(checker.confirms(left, line) for line in step.lines)


def _lines(checker: Checker, side: Node, regrouped: set[Node], fewest: int) -> Iterator[Line]:
    setting, deviations = checker.setting, list[Node]()
    aim = Aim(checker, {}, side, build.ZERO)

    def plain(part: Node) -> Node:
        part = (take_entry(part, aim) or part) if part.op == "index" else part
        for law in (scalar_laws.cancel, scalar_laws.square_of_root) if part.op in POWERS and part.is_scalar else ():
            part = law(part, aim) or part
        return part

    def centred(part: Node) -> Node:
        entries = [term for term in terms(part) if term.node().reads_locals] if is_sum(part) else []
        picks = [[base for base, k in term.scalars if base.reads_locals and k == 1] for term in entries]
        if not picks or any([base.op for base in own] != ["index"] or own[0].args[0].op != "name" for own in picks):
            return part
        gaps = [build.sub(pick, mean_letter(setting, pick.args[0])) for (pick,) in picks]
        total = added(collected(t.without(*own).times(product(gap)) for t, own, gap in zip(entries, picks, gaps)), part)
        if not checker.are_equal(part, total):
            return part
        deviations.extend(gaps)
        regrouped.update([total] * (len(gaps) >= fewest and total is not gaps[0]))
        return total

    yield Line(side)
    line = unshadowed(transform(indexed(setting.unfolded(side)), plain))
    checker.ranges |= {part.args[0]: part.args[1] for part in visible(line) if part.op == "fold"}
    known = len(regrouped)
    lettered = transform(line, centred)
    yield from [Line(line, ("by definition",))] * (len(regrouped) > known)
    yield Line(line := lettered, ("the mean is linear",) if len(regrouped) > known else ("by definition",))
    aim = Aim(checker, {}, side, build.signed_sum([(True, build.neg(gap)) for gap in deviations or [build.ZERO]]))
    for law in _STAGES:
        if key(following := Rewriter(law, aim).applied(line)) != key(line):
            yield Line(line := following, (str(law.reason),))
