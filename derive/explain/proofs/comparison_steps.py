"""An inequality between numbers as a textbook proves it: by a visible sign, a chain of bounds, or one derivative."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import islice, permutations, product

from derive.algebra.written import is_square, summed
from derive.core import build
from derive.core.operations import APPLICATIONS
from derive.core.steps import FLIPPED, Link, Phrase, Step, listed
from derive.core.substitute import substitute, with_parts
from derive.core.tree import Node
from derive.explain.proofs.bounding.sign_chains import by_eigenbasis, end_of, opened, visible_sign
from derive.explain.proofs.bounding.workbench import Workbench
from derive.explain.proofs.case_steps import case_by_case, in_each_case, split_at
from derive.explain.proofs.conclusions import so
from derive.explain.proofs.fact_steps import FactWriter
from derive.explain.proofs.quadratic_steps import by_descent, by_taylor
from derive.explain.proofs.semidefinite_steps import by_assumed_form, by_leverage
from derive.explain.proofs.slope_steps import by_derivative
from derive.prove.bounding import reshaping
from derive.prove.bounding.bound_chains import Search, backwards
from derive.prove.bounding.chain_facts import IMAGES, chains
from derive.prove.bounding.evident_signs import against_zero
from derive.prove.bounding.proof_phrases import DIFFERENCE, PROOF
from derive.prove.bounding.reshaping import with_indices
from derive.prove.tactics import squares
from derive.prove.tactics.inequalities import InequalityProver
from derive.prove.trusted.facts import Fact

MOST_MATCHINGS = 16
_WAYS = {
    "square": ("Neither side is negative, so compare their squares", "Taking square roots gives "),
    "log": ("Both sides are positive, so compare their logarithms", "Taking exponentials gives "),
    "abs": ("First without the absolute value", "Together these give "),
}


def by_bounds(bench: Workbench, left: Node, relation: str, right: Node) -> list[Step] | None:
    """A chain between the sides, or between their squares or their logarithms; or one for each sign of |a|."""
    (start, down), (end, up) = opened(bench, left), opened(bench, right)
    a, b = end_of(start, down), end_of(end, up)
    found = chains(bench, a, relation, b)
    if not found:
        return None
    way, ((first, links), *others) = found
    if way == "plain":
        return [Step(PROOF, start, (*down, *links, *backwards(end, up)))]
    opening, closing = _WAYS[way]
    if way in IMAGES and IMAGES[way](start) is not first:
        first, links = IMAGES[way](start), [Link("=", first, (down[0].rule if down else ())), *links]
    rest = [Step(("In the same way",), own, tuple(lines)) for own, lines in others]
    return [Step((opening,), first, tuple(links)), *rest, so(closing, left, relation, right)]


def by_lagrange(bench: Workbench, smaller: Node, larger: Node) -> list[Step] | None:
    """The Cauchy–Schwarz inequality itself, which cannot be quoted in its own proof."""
    vectors = [free for free in larger.free if free.shape.is_column and not free.is_scalar]
    if len(vectors) != 2 or vectors[0].shape != vectors[1].shape or any(map(bench.opened, vectors)):
        return None
    u, v = vectors
    bound, inner = build.mul(*map(reshaping.magnitude, vectors)), build.times(build.transpose(u), v)
    sides = reshaping.squared(bound), reshaping.squared(inner)
    is_root = bench.same(larger, bound) and any(bench.same(smaller, own) for own in (inner, reshaping.magnitude(inner)))
    if not is_root and not (bench.same(larger, sides[0]) and bench.same(smaller, sides[1])):
        return None
    i, j = bench.index("ikp"), bench.index("jlq")
    first, second = (build.mul(build.index(u, a), build.index(v, b)) for a, b in ((i, j), (j, i)))

    def half_sum(term: Node) -> Node:
        return build.div(summed(i, u, summed(j, u, term)), build.TWO)

    cross = reshaping.product(build.TWO, *[build.index(x, k) for k in (i, j) for x in vectors])
    spread = build.sub(build.add(reshaping.squared(first), reshaping.squared(second)), cross)
    links = (
        Link("=", half_sum(spread), ("multiply out the sums, and average with ", i, " and ", j, " exchanged")),
        Link("=", half_sum(build.power(build.sub(first, second), build.TWO)), ("a perfect square",)),
        Link(">=", build.ZERO, ("a square is not negative",)),
    )
    return [
        Step(PROOF, build.sub(*sides) if is_root else build.sub(larger, smaller), links),
        so("Taking square roots gives " if is_root else "So ", smaller, "<=", larger),
    ]


def _is_sum_of_squares(fact: Fact) -> bool:
    """Whether the prover's own argument only adds up squares."""
    if fact.rule == "signs":
        return not fact.poly.has_kind("delta", "max", "abs", "log")
    is_assembled = fact.rule in ("square", "product", "total", "restated", "summed")
    return is_assembled and not fact.poly.has_kind("delta") and all(map(_is_sum_of_squares, fact.premises))


def _by_one_sum(bench: Workbench, smaller: Node, larger: Node, relation: str) -> list[Step] | None:
    """Sums of logarithms on both sides, gathered into one sum that is then compared with zero."""
    start, links = opened(bench, larger if smaller is build.ZERO else build.sub(larger, smaller))
    terms = []
    for term in reshaping.summands(end_of(start, links)):
        sums, body = reshaping.nest(term.args[0] if term.op == "neg" else term)
        parts = reshaping.factors(body)
        if not sums or not parts.above or parts.above[-1].function != "log":
            return None
        sign = parts.sign * (-1 if term.op == "neg" else 1)
        terms.append((sums, sign, parts.without(len(parts.above) - 1)._replace(sign=1).node, parts.above[-1].args[0]))
    frame, _, weight, _ = max(terms, key=lambda term: len(term[0]))
    # Each sum's indices are some of those of the deepest.
    choices = [permutations(frame, len(sums)) for sums, *_ in terms]
    for choice in islice(product(*choices), MOST_MATCHINGS) if len(terms) > 1 else ():
        pairs = [list(zip(own[0], chosen)) for own, chosen in zip(terms, choice)]
        if any(old.args[1] is not new.args[1] for each in pairs for old, new in each):
            continue
        renamings = [{old.args[0]: new.args[0] for old, new in each} for each in pairs]
        points = [(sign, substitute(point, names)) for (_, sign, _, point), names in zip(terms, renamings)]
        ratio = reshaping.product(*[point if sign > 0 else reshaping.reciprocal(point) for sign, point in points])
        whole = reshaping.under(frame, reshaping.product(weight, build.entrywise("log", ratio)))
        if bench.same(whole, start) and (rest := Search(bench, whole, relation, build.ZERO).chain()):
            gathered = Link("=", whole, ("write as one sum, with one logarithm",))
            return [Step(DIFFERENCE, start, (*links, gathered, *rest))]
    return None


def _split(left: Node, relation: str, right: Node) -> list[tuple[Node, Node]]:
    """a ≤ min(b, c) as a ≤ b and a ≤ c, and its mirror images."""
    kinds = ("max", "min") if "<" in relation else ("min", "max")
    parts = [side.args if side.function == kind else (side,) for side, kind in zip((left, right), kinds)]
    return [(a, b) for a in parts[0] for b in parts[1]]


def _by_extra_terms(bench: Workbench, left: Node, relation: str, right: Node) -> list[Step] | None:
    """One line, where the larger side is the smaller with terms added that are plainly not negative."""
    smaller, larger = map(reshaping.summands, (left, right) if "<" in relation else (right, left))
    extra = list((Counter(larger) - Counter(smaller)).elements())
    if not extra or len(extra) + len(smaller) != len(larger):
        return None
    link = against_zero(bench, with_indices(reshaping.added(extra)), relation.replace("<", ">"))
    return link and [Step(PROOF, left, (Link(relation, right, link.rule),))]


def _by_definite_squares(bench: Workbench, smaller: Node, larger: Node) -> list[Step] | None:
    """A quadratic form in a few entries, not all zero, by completing squares."""
    gap = larger if smaller is build.ZERO else build.sub(larger, smaller)
    p = bench.value(gap)
    if not (length := squares.length_of_entries(bench.ctx, p)) or len(p.atoms) < 2:
        return None
    fact = InequalityProver(bench.ctx, bench.reader, bench.setting.parts).prove(p, False)
    start, links = opened(bench, gap)
    if not fact or not _is_sum_of_squares(fact):
        return None
    steps = FactWriter(bench.setting).steps(fact, end_of(start, links), PROOF)
    links += steps[0].links[:-1] if len(steps) == 1 else ()
    terms = reshaping.summands(end_of(start, links))
    are_squares = all(is_square(x) or not x.free for term in terms for x in reshaping.factors(term).above)
    if not are_squares or len(terms) != len(length.terms):
        return None
    links[-1:] = [link._replace(node=reshaping.added(terms)) for link in links[-1:]]
    entries = listed([(bench.setting.writer.scalar(atom.poly),) for atom in p.atoms])
    last = Link(">", build.ZERO, ("the squares are all zero only if ", *entries, " are, which is ruled out"))
    return [Step(PROOF, start, (*links, last))]


def _by_chains(bench: Workbench, left: Node, relation: str, right: Node) -> list[Step] | None:
    pairs = _split(left, relation, right)
    if len(pairs) == 1 and bench.unfolded(left).contains(*APPLICATIONS):
        # The maximum may be behind a name.
        parts = _split(end_of(*opened(bench, left)), relation, right)
        pairs = parts if parts[1:] else pairs
    found = [by_bounds(bench, a, relation, b) for a, b in pairs]
    if len(pairs) == 1:
        return found[0]
    if not all(found):
        return by_bounds(bench, left, relation, right)
    first, *rest = [step for steps in found for step in steps or ()]
    rest = [step._replace(caption=("And",)) if step.caption == PROOF else step for step in rest]
    return [first, *rest, so("So ", left, relation, right)]


def compared(bench: Workbench, left: Node, relation: str, right: Node, fact: Fact) -> list[Step] | None:
    """The steps that show the inequality, of which `fact` is the prover's own argument; None to print that."""
    sheet = bench.setting.sheet
    if not (left.is_scalar and right.is_scalar):
        whole = build.sub(left, right)
        picks = [bench.any_entry(size) for size in (build.rows(whole), build.cols(whole))]
        steps = compared(bench, reshaping.entry(left, *picks), relation, reshaping.entry(right, *picks), fact)
        each = ("For each ", *listed([(pick,) for pick in picks if pick is not build.ONE]))
        return steps and [step._replace(caption=each) if step.caption == PROOF else step for step in steps]
    if all(sheet.is_size(free.name) for free in left.free) and not all(sheet.is_size(f.name) for f in right.free):
        left, relation, right = right, FLIPPED[relation], left
    smaller, larger = (left, right) if "<" in relation else (right, left)
    if steps := case_by_case(bench, left, relation, right):
        return steps
    if steps := by_leverage(bench, left, relation, right) or by_descent(bench, left, relation, right):
        return steps
    if steps := by_taylor(bench, left, relation, right):
        return steps
    if "=" in relation and smaller is not build.ZERO and (steps := by_assumed_form(bench, smaller, larger)):
        return steps
    if "=" not in relation and (steps := _by_definite_squares(bench, smaller, larger)):
        return steps
    if right is build.ZERO and (links := by_eigenbasis(bench, left, relation) or visible_sign(bench, left, relation)):
        return [Step(PROOF, opened(bench, left)[0], tuple(links))]
    if steps := _by_extra_terms(bench, left, relation, right):
        return steps
    if "=" in relation and (steps := by_lagrange(bench, smaller, larger)):
        return steps
    tree = bench.unfolded(build.sub(left, right))
    has_arrays = any(not free.is_scalar for free in tree.free)
    is_bounded = left.function == "sigmoid" and not right.free
    may_cite = any(lemma.kind in ("<", "<=", ">", ">=") for lemma in bench.earlier)
    may_cite = may_cite or any(part.relation != "=" and part.contains("apply") for part in bench.assumed())
    if may_cite and (steps := by_bounds(bench, left, relation, right)) and _cites(steps):
        return steps
    if (
        _is_sum_of_squares(fact)
        and not is_bounded
        and all(known.is_scalar or known.relation == "=" for known in bench.assumed())
        and not tree.contains("fold", "reduce", "eigenvalues", *APPLICATIONS)
    ):
        return None
    steps = _by_one_sum(bench, smaller, larger, relation.replace("<", ">")) or _by_chains(bench, left, relation, right)
    if steps and (has_arrays or not _only_quotes(steps)):
        return steps
    lines = (end_of(*opened(bench, left)), end_of(*opened(bench, right)))
    steps = ("=" in relation and by_derivative(bench, smaller, larger, fact)) or steps
    return steps or (in_each_case(bench, lines, relation, (left, right)) if any(map(split_at, tree.walk())) else None)


def with_extremes_as_written(steps: list[Step], trees: Sequence[Node]) -> list[Step]:
    """The steps with max(x), which the bounds write with an index, as the claim has it."""
    written = {with_indices(part): part for tree in trees for part in tree.walk() if part.kind in ("max", "min")}
    return [step.with_lines(lambda line: with_parts(line, written)) for step in steps]


def _cites(steps: list[Step]) -> bool:
    return any(
        str(link.rule[0]).startswith(("claim ", "the assumption "))
        for step in steps
        for link in step.links
        if link.rule
    )


def _only_quotes(steps: list[Step]) -> bool:
    """Whether the proof is one theorem, applied to a bare variable: the claim is that theorem."""
    first, *rest = [link for step in steps for link in step.links]
    instance: Phrase = first.rule[-1:]
    is_bare = any(isinstance(part, Node) and part.relation == "=" and part.args[1].op == "name" for part in instance)
    return is_bare and all(link.relation == "=" for link in rest)
