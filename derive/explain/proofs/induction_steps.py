"""Induction on a size, set out as base case, hypothesis and step."""

from __future__ import annotations

from derive.algebra.written import printed_size
from derive.core import build
from derive.core.steps import Link, Step
from derive.core.substitute import replaced, substitute, transform
from derive.core.tree import Node
from derive.explain.proofs.bounding.sign_chains import end_of
from derive.explain.proofs.bounding.workbench import Workbench
from derive.explain.proofs.rewriting.bridges import bridged
from derive.explain.proofs.rewriting.rewrite_search import route
from derive.prove.bounding.bound_chains import Search, known_from
from derive.prove.bounding.proof_phrases import merged
from derive.prove.refolding import Names
from derive.syntax.assertions import asserted, sentence

_HYPOTHESIS = ("the induction hypothesis",)


def at_size(bench: Workbench, side: Node, size: Node, value: Node) -> Node:
    """The side for another value of the size, with the arithmetic on that value done."""

    def tidied(part: Node) -> Node:
        is_arithmetic = part.op in ("add", "sub") and set(part.free) <= {size} and part.depth <= 3
        return bench.tidy(part) if is_arithmetic and printed_size(bench.tidy(part)) < printed_size(part) else part

    return transform(substitute(side, {size: value}), tidied)


def _peeled(bench: Workbench, side: Node, size: Node) -> list[Link]:
    """The line that writes a side at n + 1 with its sums, products and powers as they are at n."""
    following, reasons = build.add(size, build.ONE), []

    def later(part: Node) -> Node:
        return at_size(bench, part, size, following)

    def visit(part: Node) -> Node:
        args = part.args
        if part.op == "fold" and part.kind in ("sum", "prod") and args[1].op == "span" and size in args[1].free:
            last = at_size(bench, substitute(later(args[2]), {args[0]: later(args[1].args[1])}), size, size)
            found = build.add(part, last) if part.kind == "sum" else build.times(part, last)
            reason = f"set the last {'term' if part.kind == 'sum' else 'factor'} apart"
        elif part.op in ("pow", "matpow") and size in args[1].free:
            found, reason = build.times(part, args[0]), "set one factor apart"
        elif part.function == "factorial" and size in part.free:
            found, reason = build.mul(part, later(args[0])), "set one factor apart"
        elif args and None not in part.scopes():
            return build.rebuild(part, [visit(arg) for arg in args])
        else:
            return later(part)
        if not bench.same(found, later(part)):
            return later(part)
        reasons.append((reason,))
        return found

    line = visit(side)
    return [Link("=", line, merged(reasons))] if reasons else []


def _base(bench: Workbench, size: Node, start: int) -> Step:
    setting, there = bench.setting, build.compare("=", size, build.number(start))
    left, right = (at_size(bench, part, size, build.number(start)) for part in setting.parts)
    links = [Link(setting.relation, right)]
    if left.is_scalar and right.is_scalar:
        a, b = (setting.writer.scalar(bench.value(side)) for side in (left, right))
        b = a if setting.relation == "=" else b
        middle = [] if a is b else [Link(setting.relation, b)]
        links = [*bench.equalities(left, a, ()), *middle, *bench.equalities(b, right, ())] or [Link("=", right)]
    return Step(("Base case, ", there), left, tuple(links), supposes=(there,))


def by_induction(bench: Workbench, size: Node, start: int, prover_step: list[Step]) -> list[Step]:
    """`prover_step` is printed where no chain is found for the step of an inequality."""
    setting = bench.setting
    (left, right), relation = setting.parts, setting.relation
    statement = build.compare(relation, left, right)
    first, last = (at_size(bench, side, size, build.add(size, build.ONE)) for side in (left, right))
    links: list[Link] | None = _peeled(bench, left, size)
    line = end_of(first, links or ())
    if relation != "=":
        rest = line.is_scalar and Search(bench, line, relation, last, known_from(statement, _HYPOTHESIS)).chain()
        links = [*(links or ()), *rest] if rest else None
    elif links and left in line.walk():
        used, end = map(Names(setting).node, (replaced(line, left, right), last))
        found = used is not end and route(setting, used, end)
        rest = found.links() if found else bench.equalities(used, end)
        links += [Link("=", used, _HYPOTHESIS), *bridged(setting, Step((), used, tuple(rest))).links]
    else:
        links = [*(links or ()), Link("=", last, _HYPOTHESIS)]
    step = [Step(("Step. Then for ", build.add(size, build.ONE)), first, tuple(links))] if links else prover_step
    bound = build.compare(">=", size, build.number(start))
    return [
        _base(bench, size, start),
        sentence("Hypothesis. Suppose that ", asserted("compared", statement), " for some ", bound, "."),
        *step,
        sentence("By induction ", asserted("it holds", statement), " for every ", bound, "."),
    ]
