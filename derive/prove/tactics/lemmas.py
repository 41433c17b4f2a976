"""Sources of candidate inequalities. Each function yields instances of theorems that might bear on a goal."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import combinations, combinations_with_replacement, permutations, product

from derive.algebra.normal import inverses, matrices, rebuild, reduction, scalars, signs, sums, words
from derive.algebra.normal.matrices import Matrix
from derive.algebra.normal.poly import HALF, ONE, ZERO, Atom, Poly, monomial
from derive.algebra.normal.translate import Translator
from derive.algebra.properties.definiteness import factors_of
from derive.algebra.written import multiplied
from derive.core import build
from derive.core.tree import Node
from derive.prove.tactics.subgoal import Subgoal
from derive.prove.trusted import facts, theorems
from derive.prove.trusted.facts import Fact

MOST_VECTORS = 5
MOST_IMAGES = 7


def _claim_nodes(goal: Subgoal, *ops: str) -> list[Node]:
    nodes = dict.fromkeys(node for tree in goal.trees for node in tree.walk() if node.op in ops)
    return [node for node in nodes if not node.reads_locals]


def rank_facts(goal: Subgoal) -> Iterator[Fact | None]:
    # The trace of a projection is a rank too.
    has_vectors = any(atom.args[1] == ONE for atom in goal.p.nested("letter"))
    pending = [node.args[0] for node in _claim_nodes(goal, "rank", *["pinv"] * (not has_vectors))]
    while pending:
        node = pending.pop()
        whole = goal.reader.matrix(node)
        yield from theorems.rank_bounds(goal.ctx, whole)
        if node.op in ("matmul", "add", "sub") and not any(arg.is_scalar for arg in node.args):
            a, b = map(goal.reader.matrix, node.args)
            if node.op == "matmul":
                yield from theorems.rank_of_product(goal.ctx, a, b)
            else:
                yield from theorems.rank_of_sum(goal.ctx, a, b, whole)
            pending += node.args


def _sums(goal: Subgoal) -> list[Atom]:
    replaced = [atom for old, _ in goal.ctx.scope.replacements for atom in old.atoms]
    return [atom for atom in dict.fromkeys([*goal.p.atoms, *replaced]) if atom.kind == "sum"]


def parts_of_sums(goal: Subgoal) -> Iterator[Fact | None]:
    """A sum of terms that are not negative is at least one of them, and a double sum at least its diagonal."""
    ctx = goal.ctx
    places = goal.p.positions
    atoms = _sums(goal)
    wholes = [monomial((atom, 1) for atom in own) for k in (1, 2) for own in combinations_with_replacement(atoms, k)]
    for whole in wholes:
        is_product = len(whole) > 1 or whole[0][1] > 1
        is_assumed = all(atom not in goal.p.atoms for atom, _ in whole)
        if is_product and not is_assumed and not any(set(whole) <= set(term) for term in goal.p.terms):
            continue
        indices, body = sums.flattened(ctx, whole)
        gaps = [index.poly - place for index in indices for place in places if signs.within(ctx, place, index.arg)]
        gaps += [a.poly - b.poly for a, b in combinations(indices, 2) if a.arg == b.arg]
        if not (each := facts.by_signs(ctx, body)) or len(indices) > 4:
            continue
        for gap in gaps:
            if others := facts.by_signs(ctx, 1 - scalars.delta(ctx, gap)):
                yield facts.summed(ctx, indices, facts.product(ctx, [each, others]))


def absolute_bounds(goal: Subgoal) -> Iterator[Fact]:
    holders = [*goal.p.atoms, *[atom for known in goal.ctx.scope.known for atom in known.poly.atoms]]
    if any(atom.kind == "abs" for atom in holders):
        for part in goal.p.parts():
            if signs.sign(goal.ctx, part) == signs.ANY:
                yield theorems.absolute_bound(goal.ctx, -part)


def _squared_norm(goal: Subgoal, m: Matrix) -> Fact | None:
    """The fact that the sum of the squares of m's entries is not negative."""
    ctx = goal.ctx
    places = [ctx.position(size) for size in (m.rows, m.cols)]
    entry = reduction.settle(ctx, m.at(*places))
    return facts.summed(ctx, [index for place in places for index in place.indices], facts.square(ctx, entry))


def norms_in_claim(goal: Subgoal) -> Iterator[Fact | None]:
    if not (goal.ctx.scope.relations or goal.p.nested("inv", "pinv")):
        return
    found = [goal.reader.matrix(node.args[0]) for node in _claim_nodes(goal, "norm")][:MOST_VECTORS]
    yield from (_squared_norm(goal, m) for m in found)
    # What is left of one factor of a product, after its projection by the other.
    for inner in (node.args[0] for node in _claim_nodes(goal, "norm") if node.args[0].op == "matmul"):
        a, b = map(goal.reader.matrix, inner.args)
        rests = (a - a @ b @ b.transposed, b - a.transposed @ a @ b) if goal.ctx.scope.relations else ()
        yield from (_squared_norm(goal, rest) for rest in rests)
    yield from (_squared_norm(goal, a - b) for a, b in combinations(found, 2) if (a.rows, a.cols) == (b.rows, b.cols))


def triangles(goal: Subgoal) -> Iterator[Fact | None]:
    if any(k.denominator == 2 for term in goal.p.terms for _, k in term):
        found = [goal.reader.matrix(node.args[0]) for node in _claim_nodes(goal, "norm")][:MOST_VECTORS]
        for a, b in combinations(found, 2):
            yield from (theorems.triangle(goal.ctx, a, b * side) for side in (ONE, -ONE))
        for inner in (node.args[0] for node in _claim_nodes(goal, "norm") if node.args[0].op in ("add", "sub")):
            a, b = map(goal.reader.matrix, inner.args)
            yield theorems.triangle(goal.ctx, a, b if inner.op == "add" else b * -ONE)
        # The third side of a triangle may be one that only an assumption mentions.
        for a, b in permutations(found, 2) if len(found) == 2 and found[0].rows == found[1].rows else ():
            yield from (theorems.triangle(goal.ctx, a - b * side, b * side) for side in (ONE, -ONE) if a.cols == b.cols)


def _letters(goal: Subgoal, *kinds: str) -> list[Atom]:
    """The goal's matrix atoms; or, if it has only scalars, those of the assumed equations."""
    equations = [known.poly for known in goal.ctx.scope.known if known.general and known.signs == signs.NIL]
    is_bare = all(atom.kind in ("symbol", "entry") and not atom.indices for atom in goal.p.atoms)
    return list(dict.fromkeys(atom for p in (goal.p, *equations * is_bare) for atom in p.nested(*kinds)))


def _plain_vectors(goal: Subgoal) -> list[Matrix]:
    """The vectors that the goal names, and the unit vectors at the places that it singles out."""
    ctx, found = goal.ctx, []
    for atom in _letters(goal, "letter"):
        if atom.args[1] == ONE and ctx.variables.get(atom, build.ONE).op != "eigenvalues":
            found.append(matrices.view(ctx, atom))
    entries = [atom for atom in goal.p.atoms if atom.kind == "entry"]
    slots = (slot for atom in entries for slot in zip(atom.args[1:], atom.matrix.args))
    for place, size in dict.fromkeys([*slots, *[(index.poly, index.arg) for index in goal.p.indices]]):
        if size != ONE and signs.within(ctx, place, size):
            found.append(Matrix(ctx, size, ONE, lambda i, j, place=place: scalars.delta(ctx, i - place)))  # type: ignore[misc]
    return found[:MOST_VECTORS]


def _written_vectors(goal: Subgoal) -> list[Matrix]:
    """The simplest product of a matrix and a compound vector that the claim writes, which is often a gradient."""
    nodes = [node for node in _claim_nodes(goal, "matmul") if node.shape.is_column and not node.is_scalar]
    compound = sorted((node for node in nodes if node.args[1].op != "name"), key=lambda node: node.depth)
    return [goal.reader.matrix(node) for node in compound[:1]]


def _times_assumptions(goal: Subgoal, vectors: list[Matrix], about: Poly = ONE) -> Iterator[Fact | None]:
    for known in signs.instances(goal.ctx, about):
        if known.reason == signs.ASSUMED and (fact := facts.by_signs(goal.ctx, known.poly)):
            for vector in vectors:
                length = _squared_norm(goal, vector)
                yield length and facts.product(goal.ctx, [fact, length])


def rayleigh(reader: Translator, matrix: Node, x: Matrix) -> Iterator[Fact | None]:
    """Each bound on the eigenvalues, weighted by the squares of x's coordinates along the eigenvectors."""
    if matrix.op != "name" and (bounds := theorems.rayleigh(reader, matrix, x)):
        # The eigenvectors of a formula are tied to it only by equations, which are dear to apply.
        yield from bounds
        return
    ctx = reader.ctx
    values, basis = (reader.matrix(build.make(op, matrix)) for op in ("eigenvalues", "eigenvectors"))
    index = ctx.index(basis.rows)
    along = facts.square(ctx, (basis.transposed @ x).at(index.poly))
    for gap in (values.at() - values.at(index.poly), values.at(index.poly) - values.at(values.rows)):
        bound = facts.by_signs(ctx, gap)
        yield bound and facts.summed(ctx, [index], facts.product(ctx, [bound, along]))


def spectral_bounds(goal: Subgoal) -> Iterator[Fact | None]:
    introduced = [node for node in goal.ctx.variables.values() if node.op == "eigenvalues"]
    for node in _claim_nodes(goal, "eigenvalues") or introduced:
        size = (values := goal.reader.matrix(node)).rows
        inside = [part.args[0] for part in _claim_nodes(goal, "norm") if part.args[0].op == "matmul"]
        lengths = [goal.reader.matrix(x) for x in inside if x.shape == node.shape and node.args[0].op != "name"]
        vectors = lengths[:1] or [x for x in (*_written_vectors(goal), *_plain_vectors(goal)) if x.rows == size]
        for x in vectors:
            yield from rayleigh(goal.reader, node.args[0], x)
        yield from _times_assumptions(goal, vectors, values.at() + values.at(size))


def operator_bounds(goal: Subgoal) -> Iterator[Fact | None]:
    """Each norm in the claim, stretched by the matrices whose spectral norms the claim has."""
    largest = [build.make("spectral_norm", *node.args) for node in _claim_nodes(goal, "singular_values")]
    gains = [*_claim_nodes(goal, "spectral_norm"), *largest]
    maps = [node.args[0] for node in gains]
    chains = [*[(a,) for a in maps], *[(build.flipped(a),) for a in maps], *product(maps, repeat=2)]
    vectors = [node.args[0] for node in _claim_nodes(goal, "norm") if node.args[0].shape.is_column]
    chains += product(map(build.flipped, vectors[:MOST_VECTORS]), maps)
    for a in maps:
        yield from theorems.spectral_norm_bounds(goal.reader, a)
    for norm in (*_claim_nodes(goal, "norm"), *gains):
        for chain in chains:
            for sides in ((chain, ()), ((), chain))[: 1 + (not norm.args[0].shape.is_column)]:
                for fact in theorems.stretch(goal.reader, sides[0], norm, sides[1]):
                    yield fact if fact.poly.atoms and set(fact.poly.atoms) <= set(goal.p.atoms) else None


def product_bounds(goal: Subgoal) -> Iterator[Fact | None]:
    ctx = goal.ctx
    letters = [matrices.view(ctx, atom) for atom in goal.p.nested("letter") if ONE not in atom.args]
    vectors = _written_vectors(goal) if any(known.reason == signs.ASSUMED for known in ctx.scope.known) else []
    for m, x in product(letters, vectors):
        yield from (theorems.product_bound(ctx, side, x) for side in (m, m.transposed))
    yield from _times_assumptions(goal, vectors)


def forms(goal: Subgoal) -> Iterator[Fact | None]:
    """xᵀx ≥ 0 and xᵀMx ≥ 0, for semidefinite M and for x among the goal's vectors, their images and differences."""
    ctx = goal.ctx
    atoms = [atom for atom in _letters(goal, "letter", "inv", "pinv") if ONE not in atom.args[:2]]
    letters = [atom for atom in atoms if atom.kind == "letter"]
    metrics = [matrices.view(ctx, atom) for atom in letters if "positive semidefinite" in atom.properties]
    inverted = [matrices.view(ctx, atom) for atom in atoms if atom.kind != "letter"]
    if not (metrics or inverted):
        return
    written = [goal.reader.matrix(node) for node in _claim_nodes(goal, "matmul") if node.shape.rows == node.shape.cols]
    others = [matrices.view(ctx, atom) for atom in letters]
    starts = _plain_vectors(goal)
    scales = [facts.by_signs(ctx, atom.poly) for atom in goal.p.atoms if atom.kind == "symbol"]
    near = _distinct([*starts, *[m @ x for x in starts for m in (*inverted, *written[:1]) if m.cols == x.rows]])
    far = _distinct([side @ x for x in near for m in others for side in (m, m.transposed) if side.cols == x.rows])
    differences = [a - b for a, b in combinations(near, 2) if a.rows == b.rows]
    for x in [*near, *differences, *far]:
        yield _squared_norm(goal, x)
        for metric in metrics:
            if metric.rows == x.rows:
                form = facts.quadratic_form(ctx, metric, x, partial(facts.by_signs, ctx))
                yield form
                yield from (facts.product(ctx, [scale, form]) for scale in scales if scale and form)
    if ctx.scope.relations:
        yield from (_squared_norm(goal, a - b) for a, b in combinations(far, 2) if a.rows == b.rows)


def log_determinants(goal: Subgoal) -> Iterator[Fact | None]:
    """The tangent of log det between two matrices, and the quadratic forms that the claim has beside it."""
    ctx, read = goal.ctx, goal.reader.matrix
    inner = [atom for log in goal.p.atoms if log.kind == "log" for atom in log.arg.atoms if atom.kind == "det"]
    for a, b in permutations([matrices.view(ctx, atom.matrix) for atom in inner[:MOST_VECTORS]], 2):
        yield theorems.log_det_below_tangent(ctx, a, b)
    for chain in map(factors_of, _claim_nodes(goal, "matmul") if inner else ()):
        if len(chain) == 3 and chain[0] is build.transpose(chain[2]) and chain[2].shape.is_column:
            yield facts.quadratic_form(ctx, read(chain[1]), read(chain[2]), partial(facts.by_signs, ctx))


def _solved_vectors(goal: Subgoal) -> list[Matrix]:
    """Each N⁻¹r that the claim writes, as the u at which uᵀNu − 2rᵀu is least."""
    goal = goal._replace(trees=[*goal.trees, *goal.reader.semidefinite])
    chains = [[part for part in factors_of(node) if not part.is_scalar] for node in _claim_nodes(goal, "matmul")]
    tails = [chain[place:] for chain in chains for place, part in enumerate(chain[:-1]) if part.op == "inv"]
    tails += [[node] for node in _claim_nodes(goal, "inv") if not any(tail[0] is node for tail in tails)]
    found = []
    for tail in map(goal.reader.matrix, dict.fromkeys(map(multiplied, tails))):
        found += [tail] if tail.cols == ONE else [tail @ x for x in _plain_vectors(goal) if x.rows == tail.cols]
    return _distinct(found)


def schur_forms(goal: Subgoal) -> Iterator[Fact | None]:
    """A Schur complement is the least value of a larger form, so these are forms at the vectors that give it."""
    ctx, reader = goal.ctx, goal.reader
    solved, plain = _solved_vectors(goal), _plain_vectors(goal)
    for matrix in reader.semidefinite:
        size = reader.matrix(matrix).rows
        yield from (theorems.known_form(reader, matrix, [x]) for x in (*plain, *solved) if x.rows == size)
        for x, side in product([*plain, matrices.scalar(ctx, ONE)], (1, -1)) if size in ctx.cuts else ():
            others = [u * -ONE for u in solved] or [Matrix(ctx, size - x.rows, ONE, lambda i, j: ZERO)]
            for parts in ([x, u][::side] for u in others if x.rows + u.rows == size):
                yield theorems.known_form(reader, matrix, parts) if parts[0].rows == ctx.cuts[size] else None
    yield from (_squared_norm(goal, u) for u in solved)


def _in_each_metric(goal: Subgoal, vectors: list[Matrix]) -> Iterator[Fact | None]:
    ctx = goal.ctx
    metrics = [atom for atom in goal.p.nested("letter") if "positive semidefinite" in atom.properties]
    for z in vectors:
        fitting = [matrices.view(ctx, atom) for atom in metrics if atom.arg == z.rows]
        yield from (facts.quadratic_form(ctx, m, z, partial(facts.by_signs, ctx)) for m in fitting)
        yield None if fitting else _squared_norm(goal, z)


def solution_forms(goal: Subgoal) -> Iterator[Fact | None]:
    solved = _solved_vectors(goal)
    return _in_each_metric(goal, [*[a - b for a, b in combinations(solved, 2) if a.rows == b.rows], *solved])


def residual_forms(goal: Subgoal) -> Iterator[Fact | None]:
    """The terms of a least-squares objective at its optimum N⁻¹r, for each matrix of which N is made."""
    solved, plain = _solved_vectors(goal), _plain_vectors(goal)
    inner = dict.fromkeys(part for node in _claim_nodes(goal, "inv") for part in node.args[0].walk())
    maps = [goal.reader.matrix(part) for part in inner if part.op in ("transpose", "inv") and not part.reads_locals]
    images = _distinct([*solved, *[b @ u for u in solved for m in maps for b in (m, m.transposed) if b.cols == u.rows]])
    yield from (_squared_norm(goal, z) for z in images)
    sides = (-ONE, ONE) if goal.reader.semidefinite else (-ONE,)
    yield from _in_each_metric(
        goal, [x + u * k for x in plain for u in images[::-1] for k in sides if x.rows == u.rows]
    )


def _distinct(vectors: list[Matrix]) -> list[Matrix]:
    return list({(x.rows, *words.read(x).items()): x for x in vectors}.values())[:MOST_IMAGES]


def tangents(goal: Subgoal) -> Iterator[Fact | None]:
    ctx = goal.ctx
    for term in goal.p.terms:
        if exponent := Poly.total(atom.arg * k for atom, k in term if atom.kind == "exp"):
            yield theorems.exp_above_tangent(ctx, exponent)
    for node in _claim_nodes(goal, "map"):
        if node.function == "log" and node.is_scalar:
            yield from (theorems.exp_above_tangent(ctx, goal.reader.scalar(node) * side) for side in (1, -1))
    logs = [atom for atom in goal.p.atoms if atom.kind == "log" and signs.holds(ctx, atom.arg, signs.POSITIVE)]
    for x in [atom.poly for atom in logs] + [a.poly - b.poly for a, b in combinations(logs[:4], 2)]:
        yield from (theorems.exp_above_tangent(ctx, x * side) for side in (1, -1))


def cauchy_schwarz_for_sums(goal: Subgoal) -> Iterator[Fact | None]:
    ctx = goal.ctx
    summands: dict[Atom, dict[Poly, None]] = {}
    for atom in _sums(goal):
        indices, body = ctx.opened(atom)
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
                    gap = scalars.power(ctx, f, HALF) - scalars.power(ctx, g, HALF)
                    yield facts.summed(ctx, [index], facts.square(ctx, gap))


def cauchy_schwarz_for_vectors(goal: Subgoal) -> Iterator[Fact | None]:
    ctx = goal.ctx
    letters = [atom for atom in goal.p.nested("letter") if not ctx.is_written_out(atom.arg)]
    hinted = [goal.reader.matrix(node.args[0]) for node in _claim_nodes(goal, "norm") if node.args[0].op != "name"]
    vectors = [*[matrices.view(ctx, atom) for atom in letters], *hinted][:MOST_VECTORS] if letters else []
    metrics = [matrices.view(ctx, atom) for atom in letters if "positive semidefinite" in atom.properties]
    has_square = any(sum(k for atom, k in term if atom.kind in ("sum", "entry")) > 1 for term in goal.p.terms)
    for u, v in combinations(vectors if has_square else [], 2):
        for other in [v, *[v.transposed] * (v.rows == v.cols)]:
            yield theorems.cauchy_schwarz(ctx, u, other)
    for u in vectors if has_square else []:
        if u.rows == u.cols:
            yield theorems.cauchy_schwarz(ctx, u, matrices.identity(ctx, u.rows))
    for metric in metrics:
        columns: list[Matrix] = [v for v in _plain_vectors(goal) if v.rows == metric.rows]
        yield from (theorems.definite_form(ctx, metric, v) for v in columns if goal.is_strict)
        for u, v in combinations_with_replacement(columns if has_square else [], 2):
            yield theorems.cauchy_schwarz(ctx, u, v, metric)
            if goal.p.nested("inv") and inverses.is_definite(metric):
                for a, b in ((u, v), (v, u)):
                    yield theorems.cauchy_schwarz(ctx, a, inverses.inverse(ctx, metric) @ b, metric)


def squares(goal: Subgoal) -> Iterator[Fact | None]:
    """Squares of sums and differences of the terms whose own squares could be in the goal."""
    ctx = goal.ctx
    halves: dict[Poly, None] = {}
    for term, c in goal.p.terms.items():
        if c > 0 and all(k % 2 == 0 or atom.kind == "exp" for atom, k in term):
            halves[Poly.product((atom, k * HALF) for atom, k in term)] = None
    halves |= {atom.poly: None for term in goal.p.terms for atom, k in term if k >= 2 and k.denominator == 1}
    for a, b in combinations([ONE, *[half for half in halves if half != ONE]][: 2 * MOST_VECTORS], 2):
        yield from (facts.square(ctx, a + b * side) for side in (1, -1))
    yield from (_squared_norm(goal, goal.reader.matrix(node.args[0])) for node in _claim_nodes(goal, "norm"))
