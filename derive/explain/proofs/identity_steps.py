"""An equation as one chain: by named rewrites, or else with each side opened and simplified until the two meet."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise, product
from typing import NamedTuple

from derive.algebra.normal import matching, reduction, scalars, signs, zero
from derive.algebra.normal.poly import ONE, Atom, GiveUp, Poly
from derive.algebra.normal.readback import Writer
from derive.core import build
from derive.core.operations import DERIVATIVES
from derive.core.steps import Link, Phrase, Step
from derive.core.substitute import transform
from derive.core.tree import Node
from derive.core.unparse import unparse
from derive.explain.phrases import enumerated
from derive.explain.proofs.case_text import case_text
from derive.explain.proofs.rewriting.aim import Checker
from derive.explain.proofs.rewriting.bridges import bridged
from derive.explain.proofs.rewriting.rewrite_search import route
from derive.explain.proofs.rewriting.written import heads_in, is_sum, unshadowed, visible
from derive.prove.setting import Setting
from derive.syntax.assertions import asserted, sentence
from derive.syntax.record_formulas import formula

# A line with more nodes than this helps nobody, nor does a normal form with more characters than this.
LONGEST_LINE = 200
LONGEST_FORM = 200
PROOF: Phrase = ("Proof",)
_SIMPLIFY: Phrase = ("simplify",)
_BACKWARDS: dict[Phrase, Phrase] = {
    ("expand",): ("collect",),
    _SIMPLIFY: ("rewrite",),
    ("put over a common denominator",): ("split the fraction",),
    ("work out the entries",): ("read off the entries",),
}
_WRITTEN_OUT = {"sigmoid": "1/(1 + exp(-x))", "tanh": "(exp(2*x) - 1)/(exp(2*x) + 1)"}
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
MOST_RETRIES = 6
STEPS_TO_SHORTEN = 5_000


class Line(NamedTuple):
    node: Node
    # What leads to this line from the one before it, on the way in from a side.
    rule: Phrase = ()
    value: Poly | None = None


def derivations(setting: Setting) -> Iterator[Step]:
    """The derivation of each derivative in the claim, and in the definitions that it names and the proof unfolds."""
    definitions = setting.sheet.definitions
    names = [free.name for side in setting.stated for free in side.free if free.name in definitions]
    # What the sheet has asked for is worked out above.
    found = {find.node for find in setting.sheet.finds}
    closed = {*setting.symbolic, *[node.name for node in found if node.op == "name"]}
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


def chain(setting: Setting, left: list[Line], right: list[Line], caption: Phrase = ()) -> list[Step]:
    """The steps from one side to the other, given the first lines from each: by named rewrites, if any will do."""
    start = next((place for place, line in enumerate(left) if not line.node.contains("at", *DERIVATIVES)), -1)
    found = start >= 0 and left[start].node is not right[0].node and route(setting, left[start].node, right[0].node)
    if not found:
        return _normal_chain(setting, left, right, caption)
    first = [Link("=", line.node, line.rule) for line in _printable_lines(left[: start + 1])[1:]]
    return [Step(caption or PROOF, left[0].node, (*first, *found.links()))]


def by_normal_forms(setting: Setting) -> list[Step]:
    """The steps of a proof by equal normal forms, with as few definitions unfolded as will do."""
    brief = _least_unfolded(setting)
    steps = list(derivations(brief))
    with brief.writing():
        left, right = (opened(brief, stated, part) for stated, part in zip(brief.stated, brief.parts))
        return [*steps, *[found.step for found in brief.solved], *_normal_chain(brief, left, right)]


def _text(node: Node) -> str:
    """The node as text, which is the same for trees that differ only in how a product is bracketed."""
    return unparse(node).replace("(", "").replace(")", "") if _is_product(node) else unparse(node)


def _is_product(node: Node) -> bool:
    return node.op in ("mul", "matmul", "neg") and all(_is_product(arg) or _needs_no_brackets(arg) for arg in node.args)


def _needs_no_brackets(node: Node) -> bool:
    return not node.args or (node.op in ("transpose", "inv", "pinv") and not node.args[0].args)


def _least_unfolded(setting: Setting) -> Setting:
    """The setting that opens the fewest definitions, outermost first, in which the equation still holds."""
    derived, defined = setting.derived, setting.may_be_opaque
    for whole, limit in product((tuple(_WRITTEN_OUT), ()), dict.fromkeys((0, setting.reading.written_out))):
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
        names = [free for free in before.free if free.name in setting.sheet.definitions and free not in unfolded.free]
        calls = [node for node in before.walk() if node.op == "call" and node.name != "dot"]
        used = enumerated([*names, *[call.name if call.is_built_in else build.name(call.name) for call in calls]])
        rule = (f"the definition{'s' * (len(used) > 1)} of ", *used) if used else ("substitution",)
        lines.append(Line(unfolded, rule))
    lines.append(Line(part, ("its closed form",)))
    if not setting.reading.opaque_functions:
        for name in _WRITTEN_OUT:
            lines.append(Line(_written_out(lines[-1].node, name), (f"the definition of {name}",)))
    return lines


def _written_out(tree: Node, function: str) -> Node:
    text = _WRITTEN_OUT[function]
    return transform(tree, lambda node: formula(text, x=node.args[0]) if node.function == function else node)


def _normal_chain(setting: Setting, left: list[Line], right: list[Line], caption: Phrase = ()) -> list[Step]:
    try:
        return _chain_through_forms(setting, left, right, caption)
    except GiveUp:
        # The lines up to the normal forms are still worth having.
        return [
            _chain_step(
                left, right, _cited(setting, setting.ctx.rules, left[-1].node, right[-1].node), caption or PROOF
            )
        ]


def _chain_through_forms(setting: Setting, left: list[Line], right: list[Line], caption: Phrase) -> list[Step]:
    ends = left[-1].node, right[-1].node
    if {line.node for line in left} & {line.node for line in right}:
        return [_chain_step(left, right, (), caption or PROOF)]
    if all(end.is_scalar for end in ends) and (steps := _by_cases(setting, left, right)):
        return steps
    is_closed_form = setting.solved or any(line.node.contains("iterate") for line in (*left, *right))
    if is_closed_form and (found := route(setting, *ends)):
        return [
            _chain_step([*left, *[Line(link.node, link.rule) for link in found.links()]], right, (), caption or PROOF)
        ]
    difference = setting.difference(*ends)
    axes = setting.ctx.position(difference.rows), setting.ctx.position(difference.cols)
    # The sides are read again, to see which rules that takes.
    setting.ctx.scope.memory.clear()
    start = len(setting.ctx.rules)
    (first, a), (second, b) = (_simplified(setting, end, axes) for end in ends)
    for own, other in ((first, second), (second, first)):
        if a == b and other and [line.rule for line in own] == [_SIMPLIFY]:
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
    return [bridged(setting, _chain_step([*left, *first], [*right, *second], bridge, caption or PROOF))]


def _cited(setting: Setting, rules: list[str], *lines: Node) -> Phrase:
    """The normal form's rules for a step, as far as the lines before and after it show them."""
    heads = frozenset().union(*map(heads_in, lines))
    rules = [rule for rule in rules if all(op in heads for word, op in _SIGNS.items() if word in rule)]
    # The normal form holds a spectral decomposition as it does an assumption, and names the two alike.
    if not setting.assumptions:
        source = "the spectral theorem" if setting.reader.stand_ins else "the definitions of the blocks"
        rules = [source if rule == signs.ASSUMED else rule for rule in rules]
    if len(set(rules) & _OF_EXP_AND_LOG) > 1:
        rules = ["the laws of exp and log" if rule in _OF_EXP_AND_LOG else rule for rule in rules]
    if len(set(rules)) > MOST_CITED:
        rules = [rule for rule in rules if not _SLIGHT.search(rule)]
    return enumerated(rules) if 0 < len(set(rules)) <= MOST_CITED else _SIMPLIFY * bool(rules)


def _chain_step(left: list[Line], right: list[Line], bridge: Phrase, caption: Phrase) -> Step:
    """One step: down the left lines and back up the right ones. `bridge` is the rule where the two meet."""
    ends = left[0].node, right[0].node
    left, right = _printable_lines(left), _printable_lines(right)
    nodes = [_text(line.node) for line in right]
    meeting = next((place for place, line in enumerate(left) if _text(line.node) in nodes), None)
    if meeting is not None:
        left, right = left[: meeting + 1], right[: nodes.index(_text(left[meeting].node)) + 1]
    links = [Link("=", line.node, line.rule) for line in left[1:]]
    if meeting is None:
        if links and right[-1].node is build.ZERO and left[-1].node.op == "zeros":
            links[-1] = links[-1]._replace(node=build.ZERO)
        else:
            links.append(Link("=", right[-1].node, bridge or _SIMPLIFY))
    for line, before in pairwise(reversed(right)):
        links.append(Link("=", before.node, _BACKWARDS.get(line.rule, line.rule)))
    if not links:
        return sentence(asserted("same", *ends), ".")
    return Step(caption, left[0].node, tuple(links))


def _is_unreadable(node: Node) -> bool:
    """Whether a line is too long, or has a table of numbers or a row of columns buried in it."""
    inner = [part for part in node.walk() if part is not node]
    return _length(node) > LONGEST_LINE or any(
        (part.op == "matrix" and part.columns > 1 and len(part.args) > 6)
        or (part.op == "fold" and part.kind == "hcat" and not part.args[2].is_scalar)
        for part in inner
    )


def _printable_lines(lines: list[Line]) -> list[Line]:
    """The lines that are worth printing. The rule of one that is left out goes to the next."""
    ordered = [line for place, line in enumerate(lines) if all(line.node is not own.node for own in lines[:place])]
    kept = ordered[:1]
    carried: list[str | Node] = []
    for line in ordered[1:]:
        carried += [*["; "] * bool(carried), *line.rule]
        if not _is_unreadable(line.node) or (line is ordered[-1] and _length(line.node) <= LONGEST_LINE):
            kept.append(line._replace(node=unshadowed(line.node), rule=tuple(carried)))
            carried = []
    return kept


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


def _length(node: Node) -> int:
    """The number of nodes as printed, where a shared part counts each time."""
    lengths: dict[Node, int] = {}
    for part in sorted(node.walk(), key=lambda part: part.depth):
        lengths[part] = 1 + sum(lengths[arg] for arg in part.args)
    return lengths[node]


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
            step = _chain_step([*left, *inner[0]], [*right, *inner[1]], (), ("If ", supposed))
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
