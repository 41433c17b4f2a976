"""A number that the assumed equations fix: each is solved for one quantity in it, which is then put into the rest."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import NamedTuple

from derive.algebra.normal import scalars, signs
from derive.algebra.normal.poly import Atom, GiveUp, Number, Poly, magnitude, multiply
from derive.algebra.properties import conditions
from derive.algebra.written import key, length, multiplied
from derive.answers.spot_check import spot_check
from derive.calculus.derived import Derived
from derive.core import build
from derive.core.errors import SheetError
from derive.core.idioms import split_and
from derive.core.operations import ALL_SEARCHES, SPREADING
from derive.core.steps import Link, Phrase, Step
from derive.core.tree import Node
from derive.core.unparse import unparse
from derive.explain.proofs.chain_lines import Line
from derive.explain.proofs.identity_steps import chain, opened
from derive.explain.proofs.rewriting.aim import Checker
from derive.explain.worked.simplifying import has_leap, is_parameter
from derive.prove.setting import Setting, setting_of
from derive.solve.evaluator import Evaluator

_MOST_FACTS, _MOST_ENTRIES, _LONGEST = 12, 4, 70
# An objective made of these has a derivative everywhere.
_POLYNOMIAL = {"name", "local", "number", "add", "sub", "neg", "mul", "matmul", "transpose", "index", "all", "matrix"}


class Fact(NamedTuple):
    left: Node
    right: Node
    # Why it holds, if it is not simply assumed.
    source: Step | None = None


class Solved(NamedTuple):
    fact: Fact
    quantity: Atom
    value: Poly


@lru_cache(maxsize=32)
def deduced(derived: Derived, node: Node, plain: Step | None) -> Step | None:
    """The working of a scalar from the assumptions, and from the derivatives that vanish at the sheet's optima.

    `plain` is its simplification, which is kept if it reaches a number by named steps.
    """
    with suppress(GiveUp, SheetError):
        evaluator = Evaluator(derived)
        if plain and not plain.links[-1].node.free and not has_leap(plain):
            return None
        bare = _bare(derived, node)
        facts = [*_assumed(bare), *[fact for name in bare.reading.opaque for fact in _stationary(bare, name)]]
        # What is assumed to have a value has one.
        conditions.take(bare.reader, conditions.requirements([bare.unfolded(fact.left) for fact in facts]))
        target = _without_root(bare, node)
        if len(facts) > _MOST_FACTS or not _eliminated(bare, facts, target):
            return _by_parts(derived, node)
        for fact in facts[::-1]:
            rest = [other for other in facts if other is not fact]
            facts = rest if _eliminated(bare, rest, target) else facts
        solved = _eliminated(bare, facts, target)
        steps, last = list(_fact_steps(bare, solved)), _worked(bare, target, solved)
        if not last.links or any(length(line) > _LONGEST for step in (*steps, last) for line in step.lines):
            return None
        if target is not node:
            if not (root := evaluator.value(build.entrywise("sqrt", last.links[-1].node)).exact()):
                return None
            steps, last = (
                [*steps, last._replace(caption=("Then:",))],
                Step((), node, (Link("=", root, ("take the square root",)),)),
            )
        spot_check(derived, node, last.links[-1].node, ())
        if steps and steps[-1].start and key(steps[-1].start) in (key(node), key(bare.unfolded(node))):
            steps[-1], last = steps[-1]._replace(start=None, links=()), steps[-1]._replace(caption=())
        return last._replace(substeps=tuple(steps))
    return None


def _by_parts(derived: Derived, node: Node) -> Step | None:
    """A function of several quantities, such as an angle, where each is assumed or can be deduced."""
    formula, steps = derived.formula_of(node), list[Step]()
    assumed = [part for each in derived.sheet.assumptions for part in split_and(each.node)]
    values = {part.args[0]: part.args[1] for part in assumed if part.relation == "="}

    def put_in(part: Node) -> Node:
        if part not in values and part.op in SPREADING and all(arg.is_scalar for arg in part.args):
            return build.rebuild(part, list(map(put_in, part.args)))
        if part not in values and part.free and part is not formula and (step := deduced(derived, part, None)):
            steps.extend([*step.substeps, step._replace(substeps=())])
            values[part] = step.links[-1].node
        return values.get(part, part)

    if (line := put_in(formula)).free or not steps or not (result := Evaluator(derived).value(line).exact()):
        return None
    links = [Link("=", formula)] * (formula is not node) + [Link("=", line, ("the values above",))]
    return Step(
        (), node, (*links, *[Link("=", result)] * (unparse(result) != unparse(line))), tuple(dict.fromkeys(steps))
    )


def leaves_assumptions_unused(derived: Derived, node: Node, plain: Step | None) -> bool:
    """Whether the sheet gives values for the sake of this one scalar, and its formula makes no use of them."""
    sheet, bare = derived.sheet, _bare(derived, node)
    given = [fact.left for fact in _assumed(bare) if fact.right.op == "number"]
    if not given or len(sheet.finds) > 1 or sheet.claims or sheet.checks or derived.has_derivative(node):
        return False

    def searches(*nodes: Node) -> bool:
        return any(part.op in ALL_SEARCHES for part in derived.parts(*nodes))

    bound = {name for left in given for name in derived.free_symbols(left)}
    if not bound.issuperset(derived.free_symbols(node)) or (searches(node) and not searches(*given)):
        return False
    if plain:
        with suppress(GiveUp):
            return bool(plain.links[-1].node.free) and Checker(bare).confirms(node, plain.links[-1].node)
        return False
    return not derived.assumptions_in(derived.unfold(node))


def _bare(derived: Derived, node: Node) -> Setting:
    """A setting that knows no assumed equation, and in which each named optimum is only a letter."""
    setting = setting_of(derived, node)
    formulas = {name: derived.meaning(name) for name in setting.used_names}
    optima = tuple(name for name, formula in formulas.items() if formula and formula.op in ("argmin", "argmax"))
    return setting.read_as(setting.reading._replace(uses_equations=False, opaque=optima, written_out=_MOST_ENTRIES))


def _entries(node: Node) -> list[Node]:
    count = node.shape.rows.fixed or 0
    if node.is_scalar or not node.shape.is_column or count > _MOST_ENTRIES:
        return [node] * node.is_scalar
    return list(node.args) if node.op == "matrix" else [build.index(node, build.number(k + 1)) for k in range(count)]


def _without_root(bare: Setting, node: Node) -> Node:
    """The square of a length or a root, as only that is a polynomial."""
    whole = bare.unfolded(node)
    return build.power(node, build.TWO) if whole.op == "norm" or whole.function in ("sqrt", "abs") else node


def _assumed(bare: Setting) -> Iterator[Fact]:
    for part in (part for each in bare.sheet.assumptions for part in split_and(each.node) if part.relation == "="):
        for left, right in zip(*map(_entries, part.args)) if part.args[0].shape == part.args[1].shape else ():
            square = _without_root(bare, left)
            if square is not left:
                right = build.number(right.value**2) if right.op == "number" else build.power(right, build.TWO)
            yield Fact(square, right)


def _stationary(bare: Setting, name: str) -> Iterator[Fact]:
    derived, best = bare.derived, bare.sheet.node(name)
    search = derived.meaning(name)
    if not search or search.domain or len(search.args) != 2 or search.args[0].op != "name":
        return
    unknown, objective = search.args
    if unknown.name in {name for each in bare.sheet.assumptions for name in derived.depends_on(each.node)}:
        return
    if not _is_polynomial(derived.unfold(objective, {unknown.name, *bare.reading.opaque}), unknown):
        return
    kept = [own for own in bare.used_names if unknown.name not in derived.depends_on(bare.sheet.node(own))]
    for entry in _entries(unknown):
        slope = derived.lower(derivative := build.make("diff", objective, entry))
        extreme = "minimum" if search.op == "argmin" else "maximum"
        source = Step((f"At the {extreme} ", best, ", this derivative is zero:"), derivative, (Link("=", slope),))
        yield Fact(bare.unfolded(build.at(slope, {unknown: best}), keep=kept), build.ZERO, source)


def _is_polynomial(node: Node, unknown: Node) -> bool:
    if unknown not in node.free:
        return True
    if node.op == "pow" and node.args[1].is_integer and node.args[1].value > 0:
        base = node.args[0]
        return _is_polynomial(base.args[0] if base.op == "norm" and node.args[1].value % 2 == 0 else base, unknown)
    is_plain = node.op in _POLYNOMIAL or node.kind == "sum" or (node.op == "div" and unknown not in node.args[1].free)
    return is_plain and all(_is_polynomial(arg, unknown) for arg in node.args)


def _read(bare: Setting, node: Node) -> Poly:
    return bare.reader.scalar(bare.unfolded(node))


def _written(bare: Setting, p: Poly) -> Node:
    plain, factored = bare.writer.scalar(p), bare.writer.factored(p)
    return factored if p.has_kind("base") or length(factored) < length(plain) - 2 else plain


def _put_in(bare: Setting, p: Poly, values: dict[Atom, Poly]) -> Poly:
    def factor(atom: Atom) -> Poly:
        return _put_in(bare, atom.arg, values) if atom.kind == "base" else values.get(atom, atom.poly)

    terms = (multiply(scalars.power(bare.ctx, factor(atom), k) for atom, k in term) * c for term, c in p.terms.items())
    return scalars.lowest_terms(bare.ctx, Poly.total(terms))


def _stages(bare: Setting, p: Poly, solved: Sequence[Solved]) -> list[Poly]:
    """The polynomial, and what each round of putting in makes of it. A value may hold later quantities."""
    values, stages = {each.quantity: each.value for each in solved}, [p]
    while not values.keys().isdisjoint(stages[-1].atoms) and len(stages) <= len(solved):
        stages.append(_put_in(bare, stages[-1], values))
    return stages


def _eliminated(bare: Setting, facts: list[Fact], target: Node) -> list[Solved]:
    """Each fact solved for a quantity, those with the fewest first; nothing if that leaves the target open."""
    goal, solved = _read(bare, target), list[Solved]()
    sizes = {name for name in bare.sheet.symbols if bare.sheet.is_size(name)}
    waiting = {fact: _read(bare, build.sub(fact.left, fact.right)) for fact in facts}
    while True:
        choices = []
        for fact, whole in waiting.items():
            p = _stages(bare, whole, solved)[-1]
            if p and p.is_number:
                return []
            for atom in (atom for atom in p.atoms if atom.name not in sizes or len(p.atoms) == 1):
                if (line := p.linear_in(atom)) and signs.holds(bare.ctx, line[0], signs.NONZERO):
                    rank = len(p.atoms), is_parameter(atom), len(line[0].atoms), atom not in goal.atoms
                    choices.append((rank, fact, atom, line))
        if not choices:
            break
        _, fact, atom, (slope, rest) = min(choices, key=lambda choice: choice[0])
        solved.append(Solved(fact, atom, scalars.lowest_terms(bare.ctx, scalars.divide(bare.ctx, -rest, slope))))
        del waiting[fact]
    result = _stages(bare, goal, solved)[-1]
    letters = {bare.ctx.variables.get(atom) for atom in result.nested("symbol")}
    is_open = not all(map(is_parameter, result.atoms)) or any(own and own.name in bare.symbolic for own in letters)
    # To trade one letter for another is no answer.
    is_traded = not result.is_number and any(is_parameter(each.quantity) for each in solved)
    return [] if is_open or is_traded or result == goal else solved


def _worked(bare: Setting, start: Node, solved: Sequence[Solved]) -> Step:
    """The chain that writes the node in the quantities, and then puts in those that are known."""
    write, values = partial(_written, bare), {each.quantity: each.value for each in solved}
    stages = _stages(bare, _read(bare, start), solved)
    with bare.writing():
        first = write(stages[0])
        is_there = key(first) == key(start)
        links = [] if is_there else [*chain(bare, opened(bare, start, bare.unfolded(start)), [Line(first)])[0].links]

        def factor(atom: Atom, k: Number) -> Node:
            base = write(values.get(atom, atom.poly))
            return base if k == 1 else build.power(base, build.number(k))

        def term(part: Poly) -> tuple[bool, Node]:
            (powers,), size = part.terms, magnitude(part.lead)
            top = multiplied([*[build.number(size)] * (size != 1), *[factor(a, k) for a, k in powers if k > 0]])
            below = [factor(a, -k) for a, k in powers if k < 0]
            return part.lead > 0, build.div(top, multiplied(below)) if below else top

        for before, after in zip(stages, stages[1:]):
            line, result = write(before), write(after)
            known = {write(atom.poly): write(values[atom]) for atom in before.atoms if atom in values}
            if len(before.terms) > 1 and line.op not in ("add", "sub") and known.keys() <= set(line.walk()):
                line = _with_values(line, known)
            else:
                line = build.signed_sum(map(term, before.parts()))
            links.append(Link("=", line, ("the values above",)))
            links += [Link("=", result)] * (unparse(line) != unparse(result))
    return Step((), start, tuple(links))


def _with_values(node: Node, known: dict[Node, Node]) -> Node:
    return known.get(node) or build.rebuild(node, [_with_values(arg, known) for arg in node.args])


def _fact_steps(bare: Setting, solved: Sequence[Solved]) -> Iterator[Step]:
    given: Phrase = ("We are given that:",)
    for place, (fact, quantity, value) in enumerate(solved):
        result = Step((), bare.writer.scalar(quantity.poly), (Link("=", _written(bare, value)),))
        stages = _stages(bare, _read(bare, fact.left), solved[:place])
        if not (fact.source or fact.right.free or stages[1:]) and len(stages[0].terms) == 1:
            yield result._replace(caption=given)
            given = ()
            continue
        given = ("We are also given that:",)
        step = _worked(bare, fact.left, solved[:place])
        yield from [fact.source] if fact.source else ()
        if step.links:
            yield step._replace(caption=("At that point it is:",) if fact.source else ("Write out ", fact.left, ":"))
        said: Phrase = ("This is ", fact.right) if step.links else ("We are given that ", build.compare("=", *fact[:2]))
        yield result._replace(caption=(*said, ", so:"))
