"""An equation that no named rewrites reach: each side is brought to its normal form, in each case of any kink."""

from __future__ import annotations

import re
from contextlib import suppress
from itertools import product

from derive.algebra.normal import matching, reduction, scalars, signs, zero
from derive.algebra.normal.poly import ONE, Atom, GiveUp, Poly
from derive.algebra.normal.readback import Writer
from derive.algebra.written import heads_in, is_sum, visible
from derive.core import build
from derive.core.steps import Link, Phrase, Step, enumerated
from derive.core.substitute import transform
from derive.core.tree import Node
from derive.core.unparse import unparse
from derive.explain.proofs.case_text import case_text
from derive.explain.proofs.chain_lines import Line, meeting_chain
from derive.explain.proofs.rewriting.aim import Checker
from derive.explain.proofs.rewriting.bridges import bridged
from derive.explain.proofs.rewriting.rewrite_search import route
from derive.prove.bounding.proof_phrases import PROOF, SIMPLIFY
from derive.prove.setting import Setting

# The most characters in a normal form that is printed.
LONGEST_FORM = 200
_DECOMPOSITIONS = {
    "eigenvalues": "the spectral theorem",
    "singular_values": "the singular value decomposition",
    "cholesky": "the Cholesky factorisation",
}
_OF_EXP_AND_LOG = {
    "exp(a + b) = exp(a) exp(b)",
    "exp undoes log",
    "log undoes exp",
    "the log of a product is the sum of the logs",
}
# For a word in the name of a rule, the operation that a line must show.
_SIGNS = {"denominator": "div", " inverse": "inv", "pseudo-inverse": "pinv", "det": "det", "log": "log", "exp": "exp"}
MOST_CITED = 2
# The rules that go unsaid first.
_SLIGHT = re.compile("exp|log|denominator|definition of the inverse")
_KINKED = ("abs", "relu", "sign", "max", "min")
MOST_REWRITES = 4


def normal_chain(setting: Setting, left: list[Line], right: list[Line], caption: Phrase = ()) -> list[Step]:
    try:
        return _chain_through_forms(setting, left, right, caption)
    except GiveUp:
        # The lines up to the normal forms are still worth having.
        return [meeting_chain(left, right, _cited(setting, setting.ctx.rules, left[-1].node, right[-1].node), caption)]


def _chain_through_forms(setting: Setting, left: list[Line], right: list[Line], caption: Phrase) -> list[Step]:
    ends = left[-1].node, right[-1].node
    if {line.node for line in left} & {line.node for line in right}:
        return [meeting_chain(left, right, (), caption)]
    if all(end.is_scalar for end in ends) and (steps := _by_cases(setting, left, right)):
        return steps
    is_closed_form = setting.solved or any(line.node.contains("iterate") for line in (*left, *right))
    if is_closed_form and (found := route(setting, *ends)):
        return [meeting_chain([*left, *[Line(link.node, link.rule) for link in found.links()]], right, (), caption)]
    difference = setting.difference(*ends)
    axes = setting.ctx.position(difference.rows), setting.ctx.position(difference.cols)
    # The sides are read again, to see which rules that takes.
    setting.ctx.scope.memory.clear()
    start = len(setting.ctx.rules)
    (first, a), (second, b) = (_simplified(setting, end, axes) for end in ends)
    for own, other in ((first, second), (second, first)):
        if a == b and other and [line.rule for line in own] == [SIMPLIFY]:
            own.clear()
    if a == b and first and second and first[-1].value == a == second[-1].value:
        second[-1] = second[-1]._replace(node=first[-1].node)
    shown = {part for line in (*first, *second) for part in line.rule}
    unshown = [rule for rule in setting.ctx.rules[start:] if rule not in shown]
    start = len(setting.ctx.rules)
    if a != b:
        setting.difference(*ends).is_zero()
    bridge = _cited(setting, setting.ctx.rules[start:] or unshown, [*left, *first][-1].node, [*right, *second][-1].node)
    # A side that is already the normal form takes its place, so that no line only reorders it.
    for own, other, end in ((first, second, ends[1]), (second, first, ends[0])):
        if a == b and own and not other and own[-1].value == a:
            own[-1] = own[-1]._replace(node=end)
    return [bridged(setting, meeting_chain([*left, *first], [*right, *second], bridge, caption))]


def _cited(setting: Setting, rules: list[str], *lines: Node) -> Phrase:
    """The normal form's rules for a step, as far as the lines before and after it show them."""
    heads = frozenset().union(*map(heads_in, lines))
    rules = [rule for rule in rules if all(op in heads for word, op in _SIGNS.items() if word in rule)]
    # The normal form holds a spectral decomposition as it does an assumption, and names the two alike.
    if not setting.assumptions:
        factors = {node.op for node in setting.reader.stand_ins}
        source = (
            " and ".join(name for op, name in _DECOMPOSITIONS.items() if op in factors)
            or "the definitions of the blocks"
        )
        rules = [source if rule == signs.ASSUMED else rule for rule in rules]
    if len(set(rules) & _OF_EXP_AND_LOG) > 1:
        rules = ["the laws of exp and log" if rule in _OF_EXP_AND_LOG else rule for rule in rules]
    if len(set(rules)) > MOST_CITED:
        rules = [rule for rule in rules if not _SLIGHT.search(rule)]
    equations = [each.node for each in setting.sheet.assumptions if each.node.relation == "="]
    if set(rules) == {signs.ASSUMED} and len(equations) == len(setting.sheet.assumptions) <= MOST_CITED:
        return ("as ", *enumerated(equations))
    return enumerated(rules) if 0 < len(set(rules)) <= MOST_CITED else SIMPLIFY * bool(rules)


def _simplified(setting: Setting, node: Node, axes: tuple[Poly, Poly]) -> tuple[list[Line], Poly]:
    """The lines that bring one side to its normal form, and that form."""
    ctx, writer = setting.ctx, setting.writer
    start = len(ctx.rules)
    m = setting.reader.matrix(node)
    is_listed = ctx.is_written_out(m.rows) and ctx.is_written_out(m.cols) and (m.rows, m.cols) != (ONE, ONE)
    lines: list[Line] = []

    def write(p: Poly, default: str) -> None:
        nonlocal start
        with suppress(GiveUp):
            if is_listed:
                shown = writer.matrix(m, settled=True)
            else:
                shown = _scalar(writer, p) if node.is_scalar else writer.array(p, (axes[0].atom, axes[1].atom))
                if m.rows.is_number and m.cols.is_number and shown.contains("compare") and shown.contains("span"):
                    # A short list has become a sum of indicators, which is read back entry by entry.
                    places = product(range(1, int(m.rows.constant) + 1), range(1, int(m.cols.constant) + 1))
                    cells = [reduction.settle(ctx, m.at(Poly.of(i), Poly.of(j))) for i, j in places]
                    shown = build.matrix(map(writer.scalar, cells), int(m.cols.constant))
            before = lines[-1].node if lines else node
            rule = _cited(setting, ctx.rules[start:], before, shown)
            if (rule or _differs_beyond_order(node, shown)) and len(unparse(shown)) <= LONGEST_FORM:
                is_fraction = shown.op == "div" and _is_fraction(p) and any(map(is_sum, visible(before)))
                lines.append(Line(shown, rule or ("put over a common denominator" if is_fraction else default,), p))
                start = len(ctx.rules)

    p = m.at() if node.is_scalar else m.at(*axes)
    write(p, "work out the entries" if is_listed else "simplify" if len(p.terms) == 1 else "expand")
    for _ in range(0 if is_listed else MOST_REWRITES):
        following = Poly.total(_rewritten(setting, part) for part in p.parts())
        if following == p:
            break
        write(p := following, "simplify")
    if (settled := reduction.settle(ctx, p)) != p and not is_listed:
        write(settled, "simplify")
    return lines, _comparable(setting, settled, lines)


def _comparable(setting: Setting, p: Poly, lines: list[Line]) -> Poly:
    """The polynomial in lowest terms, since fractions are printed so. The last line's value is updated to match."""
    if not _is_fraction(p) and len(p.terms) > 1:
        return p
    lowest = scalars.lowest_terms(setting.ctx, p)
    if lines and lines[-1].value == p:
        lines[-1] = lines[-1]._replace(value=lowest)
    return lowest


def _rewritten(setting: Setting, part: Poly) -> Poly:
    (term,) = part.terms
    result = matching.rewritten(setting.ctx, term) if matching.may_reduce(setting.ctx, term) else None
    return part if result is None else result * part.lead


def _is_fraction(p: Poly) -> bool:
    return len(p.terms) > 1 and any(atom.kind == "base" and k < 0 for term in p.terms for atom, k in term)


def _scalar(writer: Writer, p: Poly) -> Node:
    return writer.factored(p) if _is_fraction(p) else writer.scalar(p)


def _differs_beyond_order(before: Node, after: Node) -> bool:
    """Whether two expressions differ in more than the order of their parts."""

    def parts(node: Node) -> list[str]:
        own = [] if node.op in ("transpose", "local", "number") else ["mul" if node.op == "matmul" else node.op]
        return sorted(own + [part for arg in node.args for part in parts(arg)]) if node.depth < 12 else own

    return parts(before) != parts(after)


def _by_cases(setting: Setting, left: list[Line], right: list[Line]) -> list[Step]:
    """A chain for each case of the sides' one kink, such as |x|; nothing if there is not exactly one."""
    ctx = setting.ctx
    sides = [setting.reader.scalar(lines[-1].node) for lines in (left, right)]
    kinked = [part for lines in (left, right) for part in lines[-1].node.walk() if part.function in _KINKED]
    pieces = [setting.reader.scalar(part) for part in kinked if part.is_scalar and not part.reads_locals]
    kinks = [atom for side in (*sides, *pieces) for atom in zero.kinks(side)]
    if not kinks or len(set(kinks)) > 1:
        return []
    steps = []
    try:
        if left[-1].node.contains("fold") and (links := _in_every_case(setting, kinks[0], left[0].node, right[0].node)):
            return [Step(PROOF, left[0].node, links)]
        for case in zero.cases(ctx, kinks[0]):
            supposed = case_text(setting.writer, *case)
            with zero.supposing(ctx, case):
                middle = Line(_scalar(setting.writer, zero.restricted(ctx, sides[0])), ("in this case",))
                first, second = (Line(_branch(setting, lines[-1].node), middle.rule) for lines in (left, right))
                found = route(setting, first.node, second.node)
            between = [Line(link.node, link.rule) for link in found.links()] if found else []
            inner = ([first, *between], [second]) if found else ([middle], [middle])
            step = meeting_chain([*left, *inner[0]], [*right, *inner[1]], (), ("If ", supposed))
            steps.append(bridged(setting, step)._replace(supposes=(supposed,)))
    except GiveUp:
        return []
    return steps


def _in_every_case(setting: Setting, kink: Atom, left: Node, right: Node) -> tuple[Link, ...]:
    """One chain that serves in all the cases, though it takes them to check it."""
    chains = set()
    for case in zero.cases(setting.ctx, kink):
        with zero.supposing(setting.ctx, case):
            if not (found := route(setting, left, right)):
                return ()
            chains.add(tuple(found.links()))
    return chains.pop() if len(chains) == 1 else ()


def _branch(setting: Setting, tree: Node) -> Node:
    """The tree with each abs, max and the like replaced by what it is in the case at hand."""
    checker = Checker(setting)

    def chosen(node: Node) -> Node:
        if node.function not in _KINKED or node.reads_locals:
            return node
        choices = (*node.args, build.neg(node.args[0]), build.ZERO, build.ONE, build.number(-1))
        return next((choice for choice in choices if checker.are_equal(node, choice)), node)

    return transform(tree, chosen)
