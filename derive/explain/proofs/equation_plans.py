"""The ways to prove an equation with no derivative in it. Each gives no steps where it does not apply."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from derive.algebra.normal import signs
from derive.algebra.normal.poly import ONE
from derive.algebra.simplify import simplify
from derive.algebra.written import added, inside_squared_norm, is_sigma, key, multiplied, product, product_of, terms
from derive.core import build
from derive.core.steps import Link, Phrase, Step
from derive.core.substitute import replaced, transform
from derive.core.tree import Node
from derive.explain.proofs import identity_steps
from derive.explain.proofs.block_entries import by_block_entries
from derive.explain.proofs.bounding.workbench import Workbench
from derive.explain.proofs.chain_lines import Line
from derive.explain.proofs.deviation_steps import by_deviations
from derive.explain.proofs.induction_steps import by_induction
from derive.explain.proofs.rank_steps import by_null_spaces
from derive.explain.proofs.rewriting.aim import Checker
from derive.explain.proofs.rewriting.block_laws import written_out
from derive.explain.proofs.rewriting.eigen_letters import spectrum_of
from derive.explain.proofs.rewriting.entry_laws import LONGEST_WRITTEN_OUT
from derive.explain.proofs.rewriting.laws import Law
from derive.explain.proofs.rewriting.mean_letters import with_means
from derive.explain.proofs.rewriting.rewrite_search import Reached, Route, route
from derive.explain.proofs.square_steps import completing_the_square
from derive.prove.bounding.proof_phrases import PROOF
from derive.prove.bounding.reshaping import magnitude, squared
from derive.prove.setting import Setting

OTHER_SIDE: Phrase = ("The other side comes to the same",)
Plan = Callable[[Setting, Node, Node], list[Step]]


def by_plans(setting: Setting, left: Node, right: Node, plans: tuple[Plan, ...]) -> list[Step]:
    return next(filter(None, (plan(setting, left, right) for plan in plans)), [])


def lines_in(steps: list[Step]) -> int:
    return sum(len(step.links) for step in steps)


def step_of(caption: Phrase, found: Route) -> Step:
    return Step(caption, found.left[0].node, tuple(found.links()))


def _presented(found: Route, caption: Phrase = ()) -> list[Step]:
    """One chain, from the side that needs nothing brought in from nowhere; else a chain from each side."""
    if not found.unmotivated_steps:
        return [step_of(caption or PROOF, found)]
    if not found.reversed.unmotivated_steps:
        return [step_of(caption or ("Start from the right side",), found.reversed)]
    first, second = found.halves()
    return [step_of(caption or ("The left side is",), first), step_of(OTHER_SIDE, second)]


def directly(setting: Setting, left: Node, right: Node) -> list[Step]:
    left, right = with_means(setting, left), with_means(setting, right)
    spectrum = spectrum_of(setting)
    if spectrum:
        left, right = spectrum.lettered(left), spectrum.lettered(right)
    found = route(setting, left, right, spectrum)
    return [*([spectrum.introduction()] if spectrum else []), *_presented(found)] if found else []


def entry_by_entry(setting: Setting, left: Node, right: Node) -> list[Step]:
    if left.contains("inv", "pinv", "det") and right.contains("inv", "pinv", "det"):
        return []
    if left.is_scalar:
        found = None if left.contains("fold", "reduce") else route(setting, left, right, in_entries=True)
        return _presented(found) if found else []
    if left.shape != right.shape or left.shape.unknown:
        return []
    sizes = [setting.reader.scalar(setting.unfolded(size(left))) for size in (build.rows, build.cols)]
    row, column = (build.ONE if size == ONE else setting.writer.local(setting.ctx.index(size)) for size in sizes)
    found = route(setting, build.index(left, row, column), build.index(right, row, column), in_entries=True)
    return _presented(found, ("Compare the entries of the two sides",)) if found else []


def _written_out(setting: Setting, left: Node, right: Node) -> list[Step]:
    """For matrices of a small known size, with the table of its entries for each letter."""
    ends = [setting.unfolded(side) for side in (left, right)]
    if any(end.contains("inv", "pinv", "fold") for end in ends):
        return []
    tables = [transform(end, written_out) for end in ends]
    listing = setting.read_as(setting.reading._replace(written_out=LONGEST_WRITTEN_OUT))
    found = None if tables == ends else route(listing, tables[0], tables[1])
    if not found:
        return []
    law = Law("write out the entries", (), lambda node, aim: None, "read off the entries")
    paths = [
        [Reached(side), path[0]._replace(law=law), *path[1:]] if side is not path[0].node else path
        for side, path in zip((left, right), found)
    ]
    return _presented(Route(*paths))


def _clearing_inverses(setting: Setting, left: Node, right: Node) -> list[Step]:
    """M⁻¹By = CN⁻¹y, because BN = MC."""
    kept = [name for name, meaning in setting.may_be_opaque.items() if not meaning.contains("inv")]
    opened = [setting.unfolded(side, keep=kept) for side in (left, right)]
    a, b = map(product, opened)
    while len(a.chain) > 2 and len(b.chain) > 2 and a.chain[-1] is b.chain[-1]:
        a, b = a._replace(chain=a.chain[:-1]), b._replace(chain=b.chain[:-1])
    for first, second in ((a, b), (b, a)):
        if len(a.chain) > 1 and len(b.chain) > 1 and first.chain[0].op == second.chain[-1].op == "inv":
            m, n = first.chain[0], second.chain[-1]
            start = first._replace(chain=(*first.chain[1:], n.args[0])).node()
            end = second._replace(chain=(m.args[0], *second.chain[:-1])).node()
            if found := route(setting, start, end):
                caption = ("Multiply on the left by ", m, " and on the right by ", n)
                steps = [
                    *_presented(found, ("Start without the inverses",)),
                    Step(caption, a.node(), (Link("=", b.node()),)),
                ]
                links = [Link("=", opened[0], ("by definition",))] * (opened[0] is not left)
                links += [
                    Link("=", opened[1], ("the equation above",)),
                    *[Link("=", right, ("by definition",))] * (opened[1] is not right),
                ]
                return (
                    steps
                    if key(a.node()) == key(left) and len(links) == 1
                    else [*steps, Step(("So",), left, tuple(links))]
                )
    return []


def _multiplied_through(setting: Setting, left: Node, right: Node) -> list[Step]:
    """M⁻¹B = C because MC = B, and a = 1/b because ab = 1."""
    for first, second in ((left, right), (right, left)):
        whole = product(first)
        if len(whole.chain) > 1 and whole.chain[0].op == "inv" and first.shape == second.shape:
            by, rest = whole.chain[0].args[0], whole._replace(chain=whole.chain[1:]).node()
            undoing: Phrase = ("Multiply on the left by ", whole.chain[0])
        elif first.op == "div" and first.is_scalar and not first.args[0].free:
            (rest, by), undoing = first.args, ("Divide by ", first.args[1])
        else:
            continue
        if found := route(setting, product_of([by, second]).node(), rest):
            return [*_presented(found), Step(undoing, left, (Link("=", right),))]
    return []


def _by_assumed_cases(setting: Setting, left: Node, right: Node) -> list[Step]:
    """A chain for each value of a symbol that is assumed to be this number or that."""
    for assumed in (condition.node for condition in setting.sheet.assumptions):
        cases = assumed.args if assumed.kind == "or" else ()
        if cases and all(
            case.relation == "=" and case.args[0].op == "name" and not case.args[1].free for case in cases
        ):
            steps = [_in_case(setting, case, left, right) for case in cases]
            return [step for step in steps if step] if all(steps) else []
    return []


def _in_case(setting: Setting, case: Node, left: Node, right: Node) -> Step | None:
    symbol, value = case.args
    derived = setting.derived
    kept = [name for name in setting.used_names if symbol.name not in derived.depends_on(setting.sheet.node(name))]
    start, end = (simplify(setting.unfolded(build.at(side, {symbol: value}), keep=kept)) for side in (left, right))
    found = route(setting, start, end)
    if not found:
        return None
    links = [Link("=", start, ("substitution",))] * (start is not left) + found.links() * (key(start) != key(end))
    links += [Link("=", right, ("substitution",))] * (end is not right)
    return Step(("If ", case), left, tuple(links), supposes=(case,))


def _by_pythagoras(setting: Setting, left: Node, right: Node) -> list[Step]:
    """‖c‖² = ‖a‖² + ‖b‖², because c = a ± b and aᵀb = 0."""

    def vector(square: Node) -> Node | None:
        v = inside_squared_norm(square)
        return v if v and v.shape.is_column else None

    whole, parts = (left, right) if right.op == "add" else (right, left)
    c, a, b = map(vector, (whole, *parts.args)) if parts.op == "add" else (None, None, None)
    if not (a and b and c and a.shape == b.shape == c.shape):
        return []
    checker, cross = Checker(setting), build.times(build.flipped(a), b)
    total = next((own for own in (build.add(a, b), build.sub(a, b), build.sub(b, a)) if checker.confirms(c, own)), None)
    if not total or not checker.confirms(cross, build.ZERO):
        return []
    steps = identity_steps.between(setting, total, c, ("First",)) if key(total) != key(c) else []
    opened = identity_steps.opened(setting, cross, setting.unfolded(cross))
    steps += identity_steps.chain(setting, opened, [Line(build.ZERO)], ("The cross term vanishes",))
    if lines_in(steps) == 1 and setting.assumptions:
        # It is simply assumed.
        return []
    expanded = build.add(build.make(total.op, parts.args[0], build.mul(build.TWO, cross)), parts.args[1])
    links = [Link("=", build.power(build.make("norm", total), build.TWO), ("as above",))] * (key(total) != key(c))
    links += [Link("=", expanded, ("multiply out",)), Link("=", parts, ("the cross term is 0",))]
    return [*steps, Step(("So",), whole, tuple(links))]


def _by_block_determinants(setting: Setting, left: Node, right: Node) -> list[Step]:
    """det(I + UV) = det(I + VU), from one pair of block matrices multiplied in both orders."""
    parts = sorted(terms(left.args[0]), key=lambda part: len(part.chain)) if left.op == right.op == "det" else []
    if len(parts) != 2 or parts[0].node().op != "eye" or len(parts[1].chain) != 2:
        return []
    u, v = parts[1]._replace(chain=parts[1].chain[:1]).node(), parts[1].chain[1]
    first, second = parts[0].node(), build.make("eye", build.rows(v))
    if key(right.args[0]) != key(build.add(second, build.times(v, u))):
        return []

    def blocks(*rows: tuple[Node, Node]) -> Node:
        return build.make("vcat", *[build.make("hcat", *row) for row in rows])

    m, lower = blocks((first, u), (build.neg(v), second)), blocks((first, added([], u)), (v, second))
    lines = (
        (blocks((left.args[0], u), (added([], v), second)), "the determinant of a block triangular matrix"),
        (build.times(m, lower), "multiply rows by columns"),
        (build.times(lower, m), "each is the product of the two determinants"),
        (blocks((first, u), (added([], v), right.args[0])), "multiply rows by columns"),
    )
    links = [Link("=", build.make("det", matrix), (reason,)) for matrix, reason in lines]
    return [Step(("Sylvester’s identity follows from block matrices",), left, (*links, links[0]._replace(node=right)))]


def _by_induction(setting: Setting, left: Node, right: Node) -> list[Step]:
    """The closed form of a sum from 1 to n, in which n is the only letter."""
    is_sum = left.op == "fold" and left.args[1].op == "span" and len(left.free) == 1 and not right.contains("fold")
    if not is_sum or (left, right) != setting.parts or not left.is_scalar or setting.assumptions:
        return []
    first, size = left.args[1].args[:2]
    is_counted = (
        first is build.ONE and size.op == "name" and set(right.free) == {size} and size not in left.args[2].free
    )
    if not is_counted or not Checker(setting).grants(build.compare(">=", size, build.ONE)):
        return []
    return by_induction(Workbench(setting), size, 1, [])


def _by_telescoping(setting: Setting, left: Node, right: Node) -> list[Step]:
    """Σ (r(t) + g(t) − g(t − 1)) = Σ r(t) + g(n) − g(0), with g read off the right side."""
    if not is_sigma(left) or not left.is_scalar or left.args[1].op != "span" or left.args[3] is not build.ALWAYS:
        return []
    t, (first, size), parts = left.args[0], left.args[1].args[:2], [term.node() for term in terms(right)]
    sums = [part for part in parts if part.contains("fold", "reduce")]
    last = [part for part in parts if part not in sums and size in part.walk()]
    if size.op != "name" or not last:
        return []

    def g(place: Node) -> Node:
        return simplify(replaced(reduce(build.add, last), size, place))

    steps = build.with_argument(left, 2, build.sub(g(t), g(build.sub(t, build.ONE))))
    split, ends = (reduce(build.add, [*sums, own]) for own in (steps, g(size)))
    ends, checker = build.sub(ends, g(build.sub(first, build.ONE))), Checker(setting)
    if not all(checker.confirms(left, line) and checker.keeps_a_value(left, line) for line in (split, ends)):
        return []
    links = [Link("=", split, ("regroup the terms",))] * (key(split) != key(left))
    links += [Link("=", ends if key(ends) != key(right) else right, ("the sum of differences telescopes",))]
    return [Step(PROOF, left, (*links, *[Link("=", right)] * (links[-1].node is not right)))]


def _by_lengths(setting: Setting, left: Node, right: Node) -> list[Step]:
    """An equation between numbers, from the lengths of two vectors that are assumed to be equal."""
    bench = Workbench(setting)
    equations = [known for known in bench.assumed() if known.relation == "=" and not known.is_scalar]
    if not all(free.is_scalar for free in bench.unfolded(build.sub(left, right)).free) or len(equations) != 1:
        return []
    image, scaled = sorted(equations[0].args, key=lambda side: side.op != "matmul")
    if image.op != "matmul" or not image.shape.is_column or product(scaled).chain != image.args[1:]:
        return []
    length = squared(magnitude(image.args[1]))
    start = build.mul(squared(product(scaled).coefficient.node()), length)
    steps = identity_steps.between(setting, squared(magnitude(image)), length)
    if len(steps) != 1 or not bench.same(start, length):
        return []
    links = (Link("=", squared(magnitude(scaled))), Link("=", squared(magnitude(image)), ("as ", equations[0])))
    ending = Step(("Divide by ", length, ", which is not zero"), left, (Link("=", right),))
    return [Step(PROOF, start, (*links, *steps[0].links)), ending]


def _by_two_eigenvalues(setting: Setting, left: Node, right: Node) -> list[Step]:
    """uᵀv = 0 from Au = au and Av = bv, as uᵀAv is then both a and b times it."""
    bench = Workbench(setting)
    pairs = [
        (known, *sorted(known.args, key=lambda side: bool(product(side).scalars)))
        for known in bench.assumed()
        if known.relation == "=" and not known.is_scalar
    ]
    if right is not build.ZERO or not left.is_scalar or len(pairs) != 2:
        return []
    (first, image, a), (second, other, b) = pairs
    if image.op != "matmul" or other.op != "matmul" or image.args[0] is not other.args[0] or not a.shape.is_column:
        return []
    (matrix, u), v = image.args, other.args[1]
    middle = multiplied([build.transpose(u), matrix, v])
    values = [product(side).coefficient.node() for side in (a, b)]
    start, end = (build.mul(value, left) for value in values)
    apart = build.sub(*values)
    if "symmetric" not in bench.declared(matrix) or bench.signs(apart) & signs.NIL:
        return []
    bare = [build.times(build.transpose(a), v), build.times(build.transpose(u), b)]
    if any(bench.equations_for(*pair) for pair in zip(bare, (start, end))):
        return []
    links = (
        Link("=", build.times(build.transpose(image), v), ("as ", first)),
        Link("=", middle, (matrix, " is symmetric")),
        Link("=", end, ("as ", second)),
    )
    ending = ("Subtract, and divide by ", build.compare("!=", apart, build.ZERO))
    return [Step(PROOF, start, links), Step(ending, left, (Link("=", right),))]


def _citing(setting: Setting, left: Node, right: Node) -> list[Step]:
    """For a claim that is a case of one law, and has no proof from the others."""
    found = route(setting, left, right, cites=True)
    return _presented(found, ("The claim is a case of a standard law",)) if found else []


PLANS: tuple[Plan, ...] = (
    _by_assumed_cases,
    _by_pythagoras,
    completing_the_square,
    by_null_spaces,
    _by_lengths,
    _by_two_eigenvalues,
    by_deviations,
    directly,
    _clearing_inverses,
    _multiplied_through,
    by_block_entries,
    entry_by_entry,
    _written_out,
    _by_block_determinants,
    _by_induction,
    _by_telescoping,
    _citing,
)
