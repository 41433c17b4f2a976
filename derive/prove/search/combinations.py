"""Gathers inequalities that bear on the goal, and looks for a combination of them that is the goal."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import combinations, combinations_with_replacement, islice, product

from derive.algebra.normal import inverses, matrices, rebuild, reduction, scalars, signs, sums
from derive.algebra.normal.context import Context
from derive.algebra.normal.matrices import Matrix
from derive.algebra.normal.poly import HALF, ONE, Atom, Monomial, Poly, monomial
from derive.language import build
from derive.prove.core import facts, theorems
from derive.prove.core.facts import Fact
from derive.prove.search import simplex
from derive.prove.search.goal import Goal

MOST_CANDIDATES = 150
MOST_VECTORS = 5
MOST_KNOWN = 12


def of_known_facts(goal: Goal) -> Fact | None:
    known = _known(goal)
    products = [facts.product(goal.ctx, pair) for pair in combinations_with_replacement(known, 2)]
    return (_combined(goal, known, False) or _combined(goal, known + products, True)) if known else None


def of_hints(goal: Goal) -> Fact | None:
    """The theorems on ranks and eigenvalues, where the claim speaks of those."""
    found = [fact for source in (_rank_facts, _spectral_bounds) for fact in source(goal) if fact]
    return _combined(goal, found + _known(goal), True) if found else None


def of_theorems(goal: Goal) -> Fact | None:
    sources = (_parts_of_sums, _tangents, _cauchy_schwarz_for_sums, _cauchy_schwarz_for_vectors, _squares)
    found = _known(goal)
    for source in sources:
        new = [fact for fact in islice(source(goal), MOST_CANDIDATES) if fact]
        found += new
        if new and (fact := _combined(goal, found, True)):
            return fact
    return None


def _known(goal: Goal) -> list[Fact]:
    ctx = goal.ctx
    lines = [known.poly for known in signs.instances(ctx, goal.p) if known.signs in (signs.POSITIVE, signs.NONNEGATIVE)]
    for atom in goal.p.atoms:
        low, high = signs.ends(atom)
        lines += [(atom.poly - end) * side for end, side in ((low, 1), (high, -1)) if end]
    shared = {inner for atom in goal.p.atoms for inner in atom.support}
    lines.sort(key=lambda line: shared.isdisjoint(line.atoms))
    return [fact for line in list(dict.fromkeys(lines))[:MOST_KNOWN] if (fact := facts.by_signs(ctx, line))]


def _combined(goal: Goal, candidates: list[Fact], with_multiples: bool) -> Fact | None:
    ctx = goal.ctx
    columns = {reduction.settle(ctx, fact.poly): fact for fact in reversed(candidates)}
    if with_multiples:
        for p, fact in list(columns.items()):
            for scale in _multipliers(ctx, p, goal.p):
                if len(columns) < MOST_CANDIDATES:
                    columns.setdefault(reduction.settle(ctx, p * scale.poly), facts.product(ctx, [scale, fact]))
    for term in dict.fromkeys(term for p in [goal.p, ONE, *columns] for term in p.terms):
        for side in (1, -1):
            if plain := facts.by_signs(ctx, Poly({term: side})):
                columns[plain.poly] = plain
    polys, found = list(columns)[::-1], list(columns.values())[::-1]
    strict = [place for place, fact in enumerate(found) if fact.is_strict] if goal.is_strict else None
    weights = simplex.weights(ctx, goal.p, polys, strict)
    if weights is None:
        return None
    scales = {place: facts.by_signs(ctx, Poly.of(weight)) for place, weight in weights.items()}
    return facts.total(ctx, [facts.product(ctx, [scale, found[place]]) for place, scale in scales.items() if scale])


def _multipliers(ctx: Context, p: Poly, goal: Poly) -> Iterator[Fact]:
    """Terms that are not negative and that turn a term of p into one of the goal."""
    quotients: dict[Monomial, None] = {}
    ctx.spend(len(p.terms) * len(goal.terms) // 2)
    for own, c in p.terms.items():
        for term, d in goal.terms.items():
            quotient = monomial([*term, *[(atom, -k) for atom, k in own]])
            if quotient and c * d > 0 and all(k > 0 or _may_divide(ctx, atom) for atom, k in quotient):
                quotients[quotient] = None
    return (fact for quotient in quotients if (fact := facts.by_signs(ctx, Poly({quotient: 1}))))


def _may_divide(ctx: Context, atom: Atom) -> bool:
    return atom.kind in ("symbol", "exp") and signs.holds(ctx, atom.poly, signs.POSITIVE)


def _closed(goal: Goal, *ops: str) -> Iterable:
    nodes = dict.fromkeys(node for tree in goal.trees for node in tree.walk() if node.op in ops)
    return [node for node in nodes if all(variable.op == "name" for variable in node.free)]


def _rank_facts(goal: Goal) -> Iterator[Fact | None]:
    pending = [node.args[0] for node in _closed(goal, "rank")]
    while pending:
        node = pending.pop()
        whole = goal.reader.matrix(node)
        yield from theorems.rank_bounds(goal.ctx, whole)
        if node.op in ("matmul", "add", "sub") and not any(arg.is_scalar for arg in node.args):
            a, b = map(goal.reader.matrix, node.args)
            is_product = node.op == "matmul"
            yield from (
                theorems.rank_of_product(goal.ctx, a, b) if is_product else theorems.rank_of_sum(goal.ctx, a, b, whole)
            )
            pending += node.args


def _sums(goal: Goal) -> list[Atom]:
    replaced = [atom for old, _ in goal.ctx.scope.replacements for atom in old.atoms]
    return [atom for atom in dict.fromkeys([*goal.p.atoms, *replaced]) if atom.kind == "sum"]


def _parts_of_sums(goal: Goal) -> Iterator[Fact | None]:
    """A sum of terms that are not negative is at least one of them, and a double sum at least its diagonal."""
    ctx = goal.ctx
    places = dict.fromkeys(
        [*[index.poly for index in goal.p.indices], *[s for a in goal.p.nested("entry") for s in a.args[1:]]]
    )
    atoms = _sums(goal)
    wholes = [((atom, 1),) for atom in atoms] + [
        monomial([(a, 1), (b, 1)]) for a, b in combinations_with_replacement(atoms, 2)
    ]
    for whole in wholes:
        if len(whole) > 1 or whole[0][1] > 1:
            if not any(set(whole) <= set(term) for term in goal.p.terms):
                continue
        indices, body = sums.flattened(ctx, whole)
        gaps = [index.poly - place for index in indices for place in places if signs.within(ctx, place, index.arg)]
        gaps += [a.poly - b.poly for a, b in combinations(indices, 2) if a.arg == b.arg]
        each = facts.by_signs(ctx, body)
        for gap in gaps if each and len(indices) <= 4 else ():
            if each and (others := facts.by_signs(ctx, 1 - scalars.delta(ctx, gap))):
                yield facts.summed(ctx, indices, facts.product(ctx, [each, others]))


def _spectral_bounds(goal: Goal) -> Iterator[Fact | None]:
    """Each bound on the eigenvalues, weighted by the squares of a vector's coordinates along the eigenvectors."""
    ctx, letters = goal.ctx, goal.p.nested("letter")
    bases = [atom for atom, node in ctx.variables.items() if node.op == "eigenvectors"]
    for basis, x in product(bases, letters):
        if x.args == (basis.arg, ONE) and ctx.variables.get(x, build.ONE).op != "eigenvalues":
            index = ctx.index(basis.arg)
            along = facts.square(ctx, (matrices.view(ctx, basis).transposed @ matrices.view(ctx, x)).at(index.poly))
            values = [matrices.view(ctx, atom) for atom, node in ctx.variables.items() if node.op == "eigenvalues"]
            for own in values:
                for gap in (own.at() - own.at(index.poly), own.at(index.poly) - own.at(own.rows)):
                    bound = facts.by_signs(ctx, gap)
                    yield bound and facts.summed(ctx, [index], facts.product(ctx, [bound, along]))


def _tangents(goal: Goal) -> Iterator[Fact | None]:
    ctx = goal.ctx
    for term in goal.p.terms:
        if exponent := Poly.total(atom.arg * k for atom, k in term if atom.kind == "exp"):
            yield theorems.exp_above_tangent(ctx, exponent)
    logs = [atom for atom in goal.p.atoms if atom.kind == "log" and signs.holds(ctx, atom.arg, signs.POSITIVE)]
    for x in [atom.poly for atom in logs] + [a.poly - b.poly for a, b in combinations(logs[:4], 2)]:
        yield from (theorems.exp_above_tangent(ctx, x * side) for side in (1, -1))


def _cauchy_schwarz_for_sums(goal: Goal) -> Iterator[Fact | None]:
    ctx = goal.ctx
    summands: dict[Atom, dict[Poly, None]] = {}
    for atom in _sums(goal):
        indices, body = rebuild.opened(ctx, atom)
        for free in indices:
            index = next((index for index in summands if index.arg == free.arg), free)
            inner = sums.summed(ctx, [other for other in indices if other is not free], body)
            inner = rebuild.substitute(ctx, inner, {free: index.poly})
            if len(inner.terms) == 1 and signs.holds(ctx, inner, signs.NONNEGATIVE):
                summands.setdefault(index, {ONE: None})[inner] = None
    for index, bodies in summands.items():
        for f, g in combinations(list(bodies)[: 2 * MOST_VECTORS], 2):
            for term in (f * g).terms:
                if all(k % 2 == 0 or signs.holds(ctx, atom.poly, signs.NONNEGATIVE) for atom, k in term):
                    mean = Poly.product((atom, k * HALF) for atom, k in term)
                    yield theorems.cauchy_schwarz_for_sums(ctx, index, f, g, mean)


def _cauchy_schwarz_for_vectors(goal: Goal) -> Iterator[Fact | None]:
    ctx = goal.ctx
    letters = [atom for atom in goal.p.nested("letter") if not ctx.is_written_out(atom.arg)]
    hinted = [goal.reader.matrix(node.args[0]) for node in _closed(goal, "norm") if node.args[0].op != "name"]
    vectors = [*[matrices.view(ctx, atom) for atom in letters], *hinted][:MOST_VECTORS] if letters else []
    metrics = [matrices.view(ctx, atom) for atom in letters if "positive semidefinite" in atom.properties]
    has_square = any(sum(k for atom, k in term if atom.kind == "sum") > 1 for term in goal.p.terms)
    for u, v in combinations(vectors if has_square else [], 2):
        for other in [v, *[v.transposed] * (v.rows == v.cols)]:
            yield theorems.cauchy_schwarz(ctx, u, other)
    for u in vectors if has_square else []:
        if u.rows == u.cols:
            yield theorems.cauchy_schwarz(ctx, u, matrices.identity(ctx, u.rows))
    for metric in metrics:
        columns: list[Matrix] = [v for v in vectors if (v.rows, v.cols) == (metric.rows, ONE)]
        yield from (theorems.definite_form(ctx, metric, v) for v in columns if goal.is_strict)
        for u, v in combinations_with_replacement(columns if has_square else [], 2):
            yield theorems.cauchy_schwarz(ctx, u, v, metric)
            if goal.p.nested("inv") and inverses.is_definite(metric):
                for a, b in ((u, v), (v, u)):
                    yield theorems.cauchy_schwarz(ctx, a, inverses.inverse(ctx, metric) @ b, metric)


def _squares(goal: Goal) -> Iterator[Fact | None]:
    """Squares of sums and differences of the terms whose own squares could be in the goal."""
    ctx, halves = goal.ctx, {}
    for term, c in goal.p.terms.items():
        if c > 0 and all(k % 2 == 0 or atom.kind == "exp" for atom, k in term):
            halves[Poly.product((atom, k * HALF) for atom, k in term)] = None
    for term in goal.p.terms:
        for atom, k in term:
            if k >= 2 and k.denominator == 1:
                halves[atom.poly] = None
    for a, b in combinations([ONE, *[half for half in halves if half != ONE]][: 2 * MOST_VECTORS], 2):
        yield from (facts.square(ctx, a + b * side) for side in (1, -1))
    for node in _closed(goal, "norm"):
        m = goal.reader.matrix(node.args[0])
        indices = [ctx.index(size) for size in (m.rows, m.cols)]
        yield facts.summed(ctx, indices, facts.square(ctx, m.at(*[index.poly for index in indices])))
