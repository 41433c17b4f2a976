"""Shorter steps: those that say what the page has already said, and all the steps under `--detail brief`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from derive.core.document import Block
from derive.core.names import is_stated
from derive.core.operations import DERIVATIVES, SPECTRAL
from derive.core.steps import Link, Phrase, Step, listed
from derive.core.tree import Node

# The relation between the ends of two links, neither of which is =. Any other pair implies nothing.
_COMPOSED = {
    (first, second): first if first == second else strict
    for strict, weak in (("<", "<="), (">", ">="), ("≈", "≈"), ("→", "→"))
    for first in (strict, weak)
    for second in (strict, weak)
}
_ROUTINE = re.compile(
    r"the definitions? of $|simplif|expand|collect|rearrang|multiply out|factorise|substitut|cancel|term by term"
)
_MOST_REASONS = 3


def brief_working(blocks: Sequence[Block]) -> list[Block]:
    """The working without its arithmetic. A sub-step stays if it gives a formula, or a symbol that is used later."""
    introducers: dict[str, list[Step]] = {}
    for step in _in_order(blocks):
        for name in _new_symbols(step):
            if name not in introducers or step.start and step.start.name == name:
                introducers.setdefault(name, []).append(step)
    needed: set[Step] = set()

    def abridged(step: Step, is_main: bool) -> Step | None:
        own = step._replace(links=_formula_and_result(step), substeps=())
        is_kept = is_main or step in needed or _gives_formula(step)
        if is_kept:
            needed.update(earlier for name in _new_symbols(own) for earlier in introducers[name])
        # A step with no chain of its own ends in that of its last part.
        ends = [is_main and not step.start and part is step.substeps[-1] for part in step.substeps]
        parts = [abridged(part, is_end) for part, is_end in zip(step.substeps[::-1], ends[::-1])][::-1]
        own = own._replace(substeps=tuple(filter(None, parts)))
        return own if is_kept else Step(step.caption, substeps=own.substeps) if own.substeps else None

    return [abridged(block, True) or block if isinstance(block, Step) else block for block in blocks[::-1]][::-1]


def brief_proof(step: Step) -> Step:
    """The step with its routine equations merged into the next. An inequality keeps both its sides, for its reason."""
    links = step.links
    kept = [
        at
        for at, link in enumerate(links)
        if at == len(links) - 1 or not _is_routine(link) or links[at + 1].relation not in ("=", "≈")
    ]
    # With no line between its ends, a proof would only repeat its claim.
    kept += [0] * (len(kept) == 1)
    return step._replace(links=_shortened(links, kept), substeps=tuple(map(brief_proof, step.substeps)))


def without_repeats(steps: Iterable[Step], earlier: Sequence[Block]) -> Iterator[Step]:
    """The steps, with each derivative that the earlier blocks have taken quoted in one line."""
    chains = [step for step in _in_order(earlier) if step.start and all(link.relation == "=" for link in step.links)]
    sides = [{step.start, *[link.node for link in step.links]} for step in chains]
    for step in steps:
        is_derivative = step.start and step.start.op in DERIVATIVES and {link.relation for link in step.links} == {"="}
        if is_derivative and any({step.start, step.links[-1].node} <= known for known in sides):
            yield step._replace(links=(Link("=", step.links[-1].node, ("as found above",)),), substeps=())
        else:
            yield step._replace(substeps=tuple(without_repeats(step.substeps, earlier))) if step.substeps else step


def after_substeps(block: Block) -> Block:
    """The step without what its sub-steps have just shown: their last line again, or the name of their method."""
    if isinstance(block, Step) and block.start and block.start.op == "phrase" and not block.start.args:
        return block._replace(start=None)
    if not (isinstance(block, Step) and block.substeps and block.links):
        return block
    last, first = block.substeps[-1], block.links[0]
    if last.start is block.start and [link[:2] for link in last.links[-1:]] == [link[:2] for link in block.links]:
        return block._replace(start=None, links=())
    is_method = first.relation == "=" and first.node.op in (*SPECTRAL, "separator")
    return block._replace(links=block.links[1:]) if is_method and block.links[1:] else block


def _in_order(blocks: Iterable[Block]) -> Iterator[Step]:
    for block in blocks:
        if isinstance(block, Step):
            yield from _in_order(block.substeps)
            yield block


def _new_symbols(step: Step) -> list[str]:
    """The symbols in a step's own lines that the working brought in."""
    parts = [*step.caption, step.start, *[link.node for link in step.links]]
    variables = [free for part in parts if isinstance(part, Node) for free in part.free]
    return [free.name for free in variables if free.op == "local" or not is_stated(free.name)]


def _gives_formula(step: Step) -> bool:
    if step.start is None:
        is_lead_in = any(isinstance(end, str) and end.endswith(":") for end in step.caption[-1:])
        return not is_lead_in and any(isinstance(part, Node) for part in step.caption)
    is_derivation = step.start.op in DERIVATIVES and any(link.node.free for link in step.links)
    return is_derivation or step.start.op == "name" or step.start.op == "compare"


def _formula_and_result(step: Step) -> tuple[Link, ...]:
    """The first and the last formula, and the value: exact too, if it is then rounded."""
    links = step.links
    formulas = [at for at, link in enumerate(links) if link.node.free]
    # A derivative is its own formula.
    first = [] if step.start and step.start.op in DERIVATIVES else formulas[:1]
    kept = {*first, *formulas[-1:], len(links) - 1} if links else set()
    if len(links) > 1 and links[-1].relation == "≈" and links[-2].relation == "=" and _is_exact_value(links[-2].node):
        kept.add(len(links) - 2)
    return tuple(
        link if len(_clauses(link.rule)) < _MOST_REASONS else link._replace(rule=())
        for link in _shortened(links, sorted(kept))
    )


def _is_exact_value(node: Node) -> bool:
    return not any(part.op in ("add", "sub", "matmul", "pow") or part.digits for part in node.walk())


def _is_routine(link: Link) -> bool:
    return link.relation in ("=", "≈") and all(map(_is_routine_reason, _clauses(link.rule)))


def _is_routine_reason(reason: Phrase) -> bool:
    return isinstance(reason[0], str) and bool(_ROUTINE.match(reason[0]))


def _clauses(rule: Phrase) -> list[Phrase]:
    """The reasons that semicolons separate."""
    clauses: list[Phrase] = [()]
    for part in rule:
        first, *rest = part.split("; ") if isinstance(part, str) else [part]
        clauses[-1:] = [(*clauses[-1], first), *[(other,) for other in rest]]
    return list(filter(None, (tuple(part for part in clause if part != "") for clause in clauses)))


def _shortened(links: Sequence[Link], kept: Sequence[int]) -> tuple[Link, ...]:
    """The chain through the lines at these positions, and through any other that no one relation would span."""
    chain: list[Link] = []
    relation, reasons = "=", list[Phrase]()
    for at, link in enumerate(links):
        relation = _composed(relation, link.relation)
        reasons += _clauses(link.rule)
        if at in kept or not _composed(relation, links[at + 1].relation):
            chain.append(Link(relation, link.node, _reason(reasons) if relation != "≈" else ()))
            relation, reasons = "=", []
    return tuple(chain)


def _composed(first: str, second: str) -> str:
    return second if first == "=" else first if second == "=" else _COMPOSED.get((first, second), "")


def _reason(reasons: list[Phrase]) -> Phrase:
    """All the reasons of merged lines, or those that are not routine if they are many."""
    reasons = list(dict.fromkeys(reasons))
    if len(reasons) > _MOST_REASONS:
        reasons = [*[reason for reason in reasons if not _is_routine_reason(reason)], ("substitute and simplify",)]
    return listed(reasons, "; ", "; ")
