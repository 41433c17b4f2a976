"""Evaluates printed steps at a point: each link of a chain, and each thing that a sentence asserts."""

from fractions import Fraction
from itertools import cycle, islice
from random import Random

import numpy as np

from derive.core.errors import SheetError, Undefined
from derive.core.idioms import variables_of
from derive.exact.linalg.declarations import missing_property
from derive.prove.prover import find_proof
from derive.refute.failure_steps import shown_matrix
from derive.refute.goals import goals
from derive.refute.stages import Refuter
from derive.refute.stand_ins import testable as made_testable
from tests.internals import Derived, Value, build
from tests.prove.points import entries

SMALL = build.number(Fraction(1, 10**9))
POINTS_OF_A_KERNEL = 5
FEWEST_POINTS, MOST_TRIED = 15, 40


class Silent(Exception):
    """The step says nothing of this point."""


class Place:
    """A point of the refuter's, with values for the variables that a proof brings in."""

    def __init__(self, trials, point, random, properties=(), ranges=(), conditions=()):
        self.trials, self.scene, self.random = trials, trials.scene(point), random
        self.properties, self.ranges, self.conditions = dict(properties), dict(ranges), conditions
        self.bound = {}

    def exact(self, node, changes=()):
        node = self.scene.prepare(node)
        for variable in node.free:
            self._bind(variable)
        try:
            value = self.scene.evaluator.value(node, {**self.bound, **dict(changes)})
            if value.is_formula:
                raise Silent
            return value, np.array(value.floats()).reshape(value.rows, value.cols)
        except (SheetError, OverflowError):
            raise Silent from None

    def __call__(self, node, changes=()):
        values = self.exact(node, changes)[1]
        if not np.isfinite(values).all():
            raise Silent
        return values

    def _bind(self, variable):
        if variable.op == "local" and variable not in self.bound:
            known = self.scene.values.get(variable.name) if variable.name.endswith("_other") else None
            self.bound[variable] = known or self.draw(variable)

    def draw(self, variable):
        if variable in self.ranges:
            choices = self.exact(self.ranges[variable])[0].entries()
            if not choices:
                raise Silent
            return self.random.choice(choices)
        has = self.properties.get(variable, frozenset())
        has = self.trials.derived.sheet.properties(variable.name) if variable.op == "name" else has
        if variable.is_scalar and not has and self.random.random() < 0.3:
            return Value.of(Fraction(self.random.randint(-20, 20), 16))
        rows, cols = (int(self(size(variable))[0, 0]) for size in (build.rows, build.cols))
        return Value.of(entries(self.random, has, rows, cols).tolist())

    def allowed(self, x):
        """Another value that the variable may take."""
        changes = {each: self.draw(each) for each in variables_of(x)}
        for condition in self.conditions:
            if not self(condition, changes).all():
                raise Silent
        return changes


def places(derived, claim, link, proof):
    """Points that meet the proof's conditions, the least plain first, with values for its own variables."""
    fit, setting = made_testable(derived), proof.setting
    refuter = Refuter(fit, goals(fit, claim, link)[0])
    refuter.until(lambda: len(refuter.trials.passed) >= FEWEST_POINTS)
    writer, variable, random = setting.writer, setting.variable, Random(0)
    loops = [part for tree in setting.parts for part in tree.walk() if part.op == "fold"]
    ranges = {loop.args[0]: loop.args[1] for loop in loops}
    with setting.writing():
        ranges |= {node: build.span(build.ONE, writer.scalar(index.arg)) for index, node in [*writer.locals.items()]}
    properties = {node: atom.properties for atom, node in writer.fresh_variables.items()}
    conditions = [node for node in proof.conditions if all(free.op == "name" for free in node.free)]
    searches = [
        part for tree in setting.stated for part in derived.parts(tree) if part.op in ("argmin", "argmax", "solve")
    ]
    sought = [search.args[0] for search in searches if not derived.meaning(search.args[0].name)]
    for point in islice(cycle(refuter.trials.passed[::-1]), MOST_TRIED):
        at = Place(refuter.trials, point, random, properties, ranges, conditions)
        try:
            if claim.kind == "convex":
                ends = [at.scene.values[end.node.name] for end in refuter.trials.goal.witnesses]
                at.bound.update(zip(variables_of(variable), ends))
            at.bound |= {unknown: at.draw(unknown) for unknown in sought if unknown.name not in at.scene.values}
            if all(at(node).all() for node in conditions):
                yield at
        except Silent:
            continue


def close(a, b, tolerance=1e-7):
    fits = a.shape == b.shape or 1 in (a.size, b.size)
    return fits and np.allclose(a, b, rtol=tolerance, atol=tolerance * 1e-2)


def related(at, relation, a, b):
    left, right = at(a), at(b)
    if relation in ("=", "≈"):
        return close(left, right, 1e-7 if relation == "=" else 1e-4)
    if relation == "→":
        return True
    return at(build.compare(relation, a, b)).all()


def semidefinite(m):
    return close(m, m.T) and (not m.size or np.linalg.eigvalsh(m).min() >= -1e-9 * (1 + abs(m).max()))


def gram(at, k, u, v):
    points = []
    for _ in range(4 * POINTS_OF_A_KERNEL):
        point = at.draw(u)
        try:
            [at(k, {u: point, v: other}) for other in (point, *points)]
            [at(k, {u: other, v: point}) for other in points]
        except Silent:
            continue
        points.append(point)
        if len(points) == POINTS_OF_A_KERNEL:
            break
    if len(points) < 2:
        raise Silent
    return np.array([[at(k, {u: a, v: b}).item() for b in points] for a in points])


def rank_one(at, k, u, v):
    m = gram(at, k, u, v)
    return semidefinite(m) and close(m * m, np.outer(m.diagonal(), m.diagonal()))


def distance(at, k, u, v):
    m = gram(at, k, u, v)
    centring = np.eye(len(m)) - 1 / len(m)
    return semidefinite(-centring @ m @ centring)


def chord_gap(at, f, x):
    """How far the chord between two allowed points is above the function at its middle."""
    a, b, middle = at.allowed(x), at.allowed(x), {}
    for each in a:
        ends = [build.local(name, each.shape) for name in ("first end", "second end")]
        at.bound.update(zip(ends, (a[each], b[each])))
        middle[each] = at.exact(build.div(build.add(*ends), build.TWO))[0]
    first, second, between = (at(f, point) for point in (a, b, middle))
    return ((first + second) / 2 - between) / (1 + abs(first) + abs(second))


def convex(at, f, x):
    return (chord_gap(at, f, x) > -1e-9).all()


def moved(f, x, size, direction=build.ONE):
    pairs = zip(variables_of(x), variables_of(direction), strict=True)
    return build.at(f, {each: build.add(each, build.mul(size, along)) for each, along in pairs})


def second_derivative(at, f, x, h, second):
    bend = build.sub(build.add(moved(f, x, SMALL, h), moved(f, x, build.neg(SMALL), h)), build.mul(build.TWO, f))
    return close(at(build.div(bend, build.mul(SMALL, SMALL))), at(second), 1e-5)


def slope(at, f, x, low, high, wanted):
    if not at(low) < at(x) < at(high):
        raise Silent
    return close(at(build.div(build.sub(moved(f, x, SMALL), f), SMALL)), at(wanted), 1e-4)


def minimiser(at, point, f, x):
    least = at(f, {x: at.exact(point)[0]})
    return (at(f, at.allowed(x)) >= least - 1e-9 * (1 + abs(least))).all()


def value_at(at, x, point, f, value):
    if not (x.is_variable or equal(at, x, point)):
        raise Silent
    return close(at(f, {x: at.exact(point)[0]} if x.is_variable else ()), at(value))


def is_entry(at, whole, entry):
    return np.isclose(at(whole), at(entry).item()).any()


def fails_in(at, condition, row, col=build.ONE):
    return not at(condition)[int(row.value) - 1, int(col.value) - 1]


def has_no_value(at, node):
    try:
        list(at.scene.value(node).cells)
    except Undefined:
        return True
    return False


def equal(at, a, b):
    return related(at, "=", a, b)


JUDGES = {
    **dict.fromkeys(("valued", "same", "equal sides"), equal),
    **dict.fromkeys(("second derivative", "curvature"), second_derivative),
    **dict.fromkeys(("convex", "rising slope"), convex),
    **dict.fromkeys(("fails in a row", "fails in an entry"), fails_in),
    **dict.fromkeys(("above its chord", "beaten"), lambda at, a, b: related(at, ">", a, b)),
    **dict.fromkeys(("below its chord", "topped"), lambda at, a, b: related(at, "<", a, b)),
    **dict.fromkeys(("it holds", "compared"), lambda at, condition: related(at, condition.relation, *condition.args)),
    "rounded": lambda at, a, b: related(at, "≈", a, b),
    "value at": value_at,
    "entry": is_entry,
    "nonnegative": lambda at, a: related(at, ">=", a, build.ZERO),
    "symmetric": lambda at, m: close(at(m), at(m).T),
    "idempotent": lambda at, m: close(at(m) @ at(m), at(m)),
    "psd": lambda at, m: semidefinite(at(m)),
    "pd": lambda at, m: semidefinite(at(m)) and at(build.compare(">", build.make("det", m), build.ZERO)).all(),
    "gram": lambda at, m, b: close(at(m), at(b).T @ at(b)),
    "scaled gram": lambda at, m, c, b: close(at(m), at(c) * (at(b).T @ at(b))),
    "congruent": lambda at, m, c, b: close(at(m), at(b).T @ at(c) @ at(b)) and semidefinite(at(c)),
    "quadratic form": lambda at, m, h, form: close(at(h).T @ at(m) @ at(h), at(form)),
    "kernel": lambda at, *parts: semidefinite(gram(at, *parts)),
    "product": lambda at, k, a, b: close(at(k), at(a) * at(b)),
    "rank one": rank_one,
    "inner product": lambda at, k, a, b: close(at(k), at(a).T @ at(b)),
    "weighted product": lambda at, k, a, b, m: close(at(k), at(a).T @ at(m) @ at(b)) and semidefinite(at(m)),
    "distance": distance,
    "affine": lambda at, f, x: (abs(chord_gap(at, f, x)) < 1e-9).all(),
    "concave": lambda at, f, x: convex(at, build.neg(f), x),
    "entry's curvature": lambda at, m, f, *rest: is_entry(at, m, f) and second_derivative(at, f, *rest),
    **dict.fromkeys(("slope", "slope below", "slope above"), slope),
    "minimiser": minimiser,
    "maximiser": lambda at, point, f, x: minimiser(at, point, build.neg(f), x),
    "shape": lambda at, m, rows, cols: at(m).shape == (rows.value, cols.value),
    "unmirrored": lambda at, m, row, col: related(at, "!=", build.index(m, row, col), build.index(m, col, row)),
    "no value": has_no_value,
    "lacks": lambda at, point, _, word: bool(missing_property(at.exact(point)[0], [word.text])),
    "breaks": lambda at, there, _: not at(there).all(),
}


def judge(step, at):
    """Fails if the step is untrue at the place. Returns the kinds and relations that could be evaluated there."""
    lines = [step.start, *[link.node for link in step.links]]
    tasks = [(said.kind, JUDGES[said.kind], said.parts) for said in step.asserts]
    tasks += [(link.relation, related, (link.relation, before, link.node)) for before, link in zip(lines, step.links)]
    judged = [kind for inner in step.substeps for kind in judge(inner, at)]
    for kind, holds, parts in tasks:
        if any(part.op == "words" and kind != "lacks" for part in parts if not isinstance(part, str)):
            continue
        try:
            if all(at(condition).all() for condition in step.supposes):
                assert holds(at, *parts), (kind, parts, step.caption, at.scene.values, at.bound)
                judged.append(kind)
        except Silent:
            continue
    return judged


def judge_refutation(verdict):
    """The kinds of thing that were evaluated."""
    exhibit = verdict.exhibit
    at = Place(exhibit.trials, exhibit.point, Random(0))
    at.bound |= {name: at.exact(value)[0] for name, value in exhibit.direction}
    if verdict.claim.kind == "kernel":
        at.bound[shown_matrix(exhibit)[0]] = at.scene.value(exhibit.parts[0])
    return {kind for step in exhibit.steps() for kind in judge(step, at)}


def proofs_of(sheet, claim):
    derived = Derived(sheet)
    return [find_proof(derived, claim, link + 1) for link in range(max(len(claim.relations), 1))]


def counterexample(derived, claim, allowance):
    """What the refuter alone finds against the first link."""
    fit = made_testable(derived)
    refuters = [Refuter(fit, goal) for goal in goals(fit, claim, 1)]
    return next(filter(None, (refuter.glance() or refuter.thorough(allowance) for refuter in refuters)), None)
