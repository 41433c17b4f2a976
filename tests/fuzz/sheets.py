"""Seeded random sheets, each with the truth of its answer."""

import inspect
import re
from dataclasses import dataclass, replace
from functools import partial
from random import Random

import mpmath as mp
import numpy as np

from tests.fuzz import generators, truth
from tests.fuzz.generators import SUPPORT, TEMPLATES
from tests.fuzz.terms import CLAUSE, GIVENS, SELECTOR, SIZES, Point, Term, words

_HOLE = re.compile(r"\{([^{}]+)\}")
# Those that name a part or a variable, which `Draw` has a method for, with their shapes.
DERIVATIVES = {"diff": "rc", "diff twice": "11", "grad": "rc", "jacobian": "rc", "hessian": "rr"}
_NAMING = {"name": "rc", "call": "rc", "at": "rc"}
GENERATORS = {key: entry[0] for key, entry in TEMPLATES.items()} | DERIVATIVES | _NAMING
# A family is drawn first, so that the many functions of one number don't crowd out the binders.
_FAMILIES = [
    (generators.ENTRY_BY_ENTRY, 4),
    (["add", "sub", "mul", "mul spread", "matmul", "transpose"], 3),
    (generators.STABLE_FORMS, 1),
    (generators.MATRICES, 3),
    (generators.SLICES, 3),
    (generators.LOOPS, 3),
    (generators.REBINDINGS, 1.5),
    (generators.SEARCHES, 1),
    (DERIVATIVES, 2),
    (_NAMING, 3),
    (generators.SELECTORS, 1),
    (generators.CLAUSES, 1),
]
# How the sizes are stated: by declarations that the givens bind, as numbers, or not at all.
STYLES = ("declared", "fixed", "undeclared")


@dataclass(frozen=True)
class Case:
    """A sheet that defines `answer`."""

    term: Term
    sizes: dict
    givens: dict  # Rows of decimal strings.
    style: str

    def point(self, noise=(0, 0)):
        return Point({name: truth.array(rows) for name, rows in self.givens.items()} | self.sizes, noise=noise)

    def truth(self, noise=(0, 0)):
        with mp.workdps(truth.DIGITS):
            return self.term(self.point(noise))

    def text(self, symbolic=False):
        return self.sheet([*self.term.lines, f"answer = {self.term.text}"], symbolic)

    def sheet(self, lines, symbolic=False):
        """The lines, after the declarations and the givens that they need. A symbolic sheet has no givens."""
        lines = [line for word, line in SUPPORT.items() if word in words(" ".join(lines))] + lines
        used = words(" ".join(lines))
        if used & {*SIZES} and not (symbolic or self.style == "fixed"):
            used.add("A")
        head = []
        for name in filter(used.__contains__, GIVENS):
            (rows, cols), cells = GIVENS[name], self.givens[name]
            if symbolic or self.style != "undeclared":
                kind = "real" if rows == "1" else f"vector({rows})" if cols == "1" else f"matrix({rows}, {cols})"
                head.append(f"{name} : {kind}")
            if not symbolic:
                value = cells[0][0] if rows == "1" else [row[0] for row in cells] if cols == "1" else cells
                head.append(f"{name} = {value}".replace("'", ""))
        for size, side in zip(SIZES, ("rows", "cols")):
            if size in words(" ".join(head + lines)):
                if self.style == "fixed":
                    head.append(f"{size} = {self.sizes[size]}")
                elif symbolic:
                    head.append(f"{size} : positive integer")
                elif self.style == "undeclared":
                    head.append(f"{size} = {side}(A)")
        return "\n".join(head + lines) + "\n"

    def declared(self):
        """The same sheet with the declarations that it has when it is symbolic."""
        return replace(self, style="declared") if self.style == "undeclared" else self

    def elsewhere(self, chance):
        """The same sheet with other givens, and with other sizes unless it fixes them."""
        sizes = self.sizes if self.style == "fixed" else _sizes(chance)
        return replace(self, sizes=sizes, givens=_givens(chance, sizes))


def _sizes(chance):
    return {size: chance.choice([1, 2, 2, 3, 3, 3]) for size in SIZES}


def _givens(chance, sizes):
    # Round numbers meet in ties, kinks and singular matrices, which others almost never do.
    is_round = chance.random() < 0.2

    def number():
        return str(chance.randint(-2, 4) / 2 if is_round else chance.randint(-150, 199) / 100)

    return {
        name: [[number() for _ in range(sizes.get(cols, 1))] for _ in range(sizes.get(rows, 1))]
        for name, (rows, cols) in GIVENS.items()
    }


def random_case(seed, generator=None, depth=2):
    """A sheet whose answer comes from the generator, if one is named, or is a derivative of what does."""
    draw = Draw(seed)
    return draw.case(draw.answer(generator, depth))


def fitted(pattern, shape):
    """The sizes that make the pattern the shape, or None."""
    sizes = {}
    for letter, size in zip(pattern, shape):
        is_free = letter in "rck" and size not in (CLAUSE, SELECTOR)
        if (sizes.setdefault(letter, size) if is_free else letter) != size:
            return None
    return sizes


def _given(name):
    return Term("", GIVENS[name], name, lambda point: point.names[name])


def _transposed(term):
    return Term("", term.shape[::-1], "{0}'", lambda point, part: part(point).T, (term,))


def plain(shape):
    """The simplest term of a shape that is not constant."""
    if shape[1] == SELECTOR:
        return Term("", shape, f"1..{shape[0]}", lambda point: truth.span(1, point.size(shape[0])))
    for name, own in GIVENS.items():
        if shape in (own, own[::-1]):
            return _given(name) if shape == own else _transposed(_given(name))
    if shape == "21":
        return Term("", shape, "[s, t]", lambda point: np.vstack([point.names["s"], point.names["t"]]))
    if shape == "12":
        return _transposed(plain("21"))
    factors = (plain("mn"), plain("nm")) if shape == "mm" else (plain(shape[0] + "1"), plain("1" + shape[1]))
    return Term("", shape, "({0}*{1})", lambda point, a, b: a(point) @ b(point), factors)


class Draw:
    """Makes the terms of one sheet. A scope maps each local in reach to its size, if an index, or to its shape."""

    def __init__(self, seed):
        self.chance = Random(seed)
        self.style = self.chance.choices(STYLES, (3, 1, 1))[0]
        self.defined = []

    def case(self, term):
        sizes = _sizes(self.chance)
        return Case(term, sizes, _givens(self.chance, sizes), self.style)

    def size(self):
        return self.chance.choice("mmnnnn112")

    def answer(self, generator, depth):
        chance = self.chance
        pattern = GENERATORS[generator] if generator else chance.choice(["11", "11", "r1", "rc"])
        sizes = {letter: self.size() for letter in "rck"}
        if pattern[1] in (CLAUSE, SELECTOR):
            user = "fold:sum" if pattern[1] == CLAUSE else "index summed"
            return self.templated(user, {"r": "1", "c": "1"}, "11", depth, {}, inner=generator)
        shape = "".join(sizes.get(letter, letter) for letter in pattern)
        term = self.term(shape, depth, {}, generator)
        if chance.random() < 0.35:
            if shape != "11":
                weighted = lambda point, a: truth.total(truth.sin(a(point)))  # noqa: E731
                term = Term("", "11", "sum(sin({0}))", weighted, (term,))
            read = [_given(name) for name in GIVENS if name in words(" ".join([term.text, *term.lines]))]
            return self.gradient(term, chance.choice(read + self.defined or [_given("s")]))
        return term

    def term(self, shape, depth, scope, generator=None, index=None):
        if depth <= 0 and not generator and shape[1] not in (CLAUSE, SELECTOR):
            return self.leaf(shape, scope)
        while not generator:
            (family,) = self.chance.choices(*zip(*_FAMILIES))
            fitting = [key for key in family if fitted(GENERATORS[key], shape) is not None and self.allows(key)]
            if shape[1] in (CLAUSE, SELECTOR) and depth < 0:
                fitting = [key for key in fitting if not re.search(r"\{\w[\w@#]", TEMPLATES[key][1])]
            generator = self.chance.choice(fitting) if fitting else None
        if generator in TEMPLATES:
            return self.templated(generator, fitted(GENERATORS[generator], shape), shape, depth, scope, index)
        return replace(getattr(self, generator.replace(" ", "_"))(shape, depth, scope), generator=generator)

    def allows(self, generator):
        return self.style != "fixed" or "resizing" not in generator

    def part(self, shape, depth, scope):
        return self.term(shape, self.chance.randint(depth - 2, depth - 1) if depth > 1 else depth - 1, scope)

    def leaf(self, shape, scope):
        wholes = [*map(_given, GIVENS), *self.defined * 2]
        wholes += [self.local(name, own) for name, own in scope.items() if len(own) == 2] * 4
        wholes += [_transposed(term) for term in wholes if term.shape[0] != term.shape[1]]
        options = [term for term in wholes if term.shape == shape]
        indices = {name: size for name, size in scope.items() if len(size) == 1}
        for whole in wholes if indices else ():
            # For each side, the indices that may pick from it, or all of it.
            rows, cols = (
                [name for name, size in indices.items() if (size, wanted) == (side, "1")] + [":"] * (side == wanted)
                for side, wanted in zip(whole.shape, shape)
            )
            options += [self.picked(whole, shape, i, j) for i in rows for j in cols if i + j != "::"]
        options += [self.local(name, "11") for name in indices if shape == "11"]
        return self.chance.choice(options) if options else plain(shape)

    @staticmethod
    def local(name, shape):
        return Term("", shape, name, lambda point: point.locals[name])

    @staticmethod
    def picked(whole, shape, i, j):
        def meaning(point, part):
            return truth.take(part(point), *[None if name == ":" else point.locals[name] for name in (i, j)])

        return Term("", shape, f"{{0}}[{i}]" if whole.shape[1] + j == "1:" else f"{{0}}[{i}, {j}]", meaning, (whole,))

    def templated(self, generator, sizes, shape, depth, scope, index=None, inner=None):
        _, template, function = TEMPLATES[generator]
        if not self.allows(generator):
            self.style = "declared"
        sizes = {letter: self.size() for letter in "rck"} | sizes
        # So few names that loops inside one another often reuse one.
        indices = [index, None] if index else self.chance.sample("ijl", 2)
        fixed = sizes | {"i": indices[0], "j": indices[1], "x": "x", "z": f"z{sizes['r']}_vector"}
        # A part that the template's own loop hides an index from must not use it.
        outer = {name: own for name, own in scope.items() if name not in indices or "{i}" not in template}
        parts, binders = [], []

        def fill(hole):
            if len(hole[1]) == 1:
                return fixed.get(hole[1], hole[0])
            own, is_lazy, ranges = (re.sub("[rck]", lambda x: sizes[x[0]], text) for text in hole[1].partition(":"))
            bound = dict(zip(indices, ranges))
            if own[1] in (CLAUSE, SELECTOR):
                chosen = inner if inner and GENERATORS[inner][1] == own[1] else None
                reach = scope if generator == "local selected" else outer
                parts.append(self.term(own, depth - 1, reach, chosen, indices[0] if own[1] == CLAUSE else None))
            else:
                parts.append(self.part(own, depth, outer | bound))
            binders.append(list(bound) if is_lazy else None)
            return f"{{{len(parts) - 1}}}"

        text = _HOLE.sub(fill, template)
        wanted = [name for name in inspect.signature(function).parameters if name in ("r", "c", "k", "point")]

        def meaning(point, *parts):
            def lazy(part, names):
                return lambda *values, **changes: part(
                    (point.changed(**changes) if changes else point).binding(dict(zip(names, values)))
                )

            arguments = [part(point) if names is None else lazy(part, names) for part, names in zip(parts, binders)]
            return function(*arguments, **{key: point if key == "point" else point.size(sizes[key]) for key in wanted})

        return Term(generator, shape, text, meaning, tuple(parts))

    def name(self, shape, depth, _):
        body = self.term(shape, max(depth - 1, 1), {})
        name = f"h{self.chance.randrange(1000)}"

        def meaning(point, body):
            return point.names[name] if name in point.names else body(point)

        self.defined.append(Term("name", shape, name, meaning, (body,), f"{name} = {{0}}"))
        return self.defined[-1]

    def call(self, shape, depth, scope):
        name, own = f"f{self.chance.randrange(1000)}", self.chance.choice([shape, self.size() + "1"])
        parts = self.term(shape, max(depth - 1, 1), {"p": own}), self.part(own, depth, scope)

        def meaning(point, body, argument):
            return body(point.binding({"p": argument(point), "argument": words(argument.text)}))

        return Term("", shape, f"{name}({{1}})", meaning, parts, f"{name}(p) = {{0}}")

    def variable(self, body, shapes, scope):
        """A given, a defined name or a parameter, of one of the shapes; if possible one that the body reads."""
        parameters = [self.local("p", scope["p"])] if "p" in scope else []
        options = [term for term in (*map(_given, GIVENS), *self.defined, *parameters) if term.shape in shapes]
        read = words(" ".join([body.text, *body.lines]))
        return self.chance.choice([term for term in options if term.text in read] or options or [None])

    def at(self, shape, depth, scope):
        body = self.term(shape, depth - 1, scope)
        variable = self.variable(body, GIVENS.values(), {})

        def meaning(point, body, variable, value):
            return body(point.changed(**{variable.text: value(point)}))

        return Term("", shape, "at({0}, {1} = {2})", meaning, (body, variable, self.part(variable.shape, depth, scope)))

    def diff(self, shape, depth, scope):
        body = self.term(shape, depth - 1, scope)
        variable = self.variable(body, GIVENS.values(), scope)
        # By the first entry, or by that of an index in reach.
        row = self.chance.choice(["1", *(name for name, size in scope.items() if size == variable.shape[0] != "1")])
        entry = "" if variable.shape == "11" else f"[{row}]" if variable.shape[1] == "1" else f"[{row}, 1]"

        def meaning(point, body, variable):
            place = (1 if row == "1" else point.locals[row]) - 1
            truth.take(variable(point), place + 1)
            return _slopes(point, body, variable, [place * point.size(variable.shape[1])])[0]

        return Term("", shape, f"diff({{0}}, {{1}}{entry})", meaning, (body, variable))

    def diff_twice(self, shape, depth, scope):
        def meaning(point, body, variable):
            return _slopes(point, lambda near: _slopes(near, body, variable)[0], variable)[0]

        return Term("", shape, "diff({0}, {1}, 2)", meaning, (self.term(shape, depth - 1, scope), _given("s")))

    def grad(self, shape, depth, scope):
        body = self.term("11", depth - 1, scope)
        variable = self.variable(body, [shape], scope)
        return self.gradient(body, variable) if variable else self.diff(shape, depth, scope)

    @staticmethod
    def gradient(body, variable):
        def meaning(point, body, variable):
            return np.vstack(_slopes(point, body, variable)).reshape(*map(point.size, variable.shape))

        return Term("grad", variable.shape, "grad({0}, {1})", meaning, (body, variable))

    def jacobian(self, shape, depth, scope):
        body = self.term(shape[0] + "1", depth - 1, scope)
        variable = self.variable(body, [shape[1] + "1"], scope)
        if not variable:
            return self.diff(shape, depth, scope)
        return Term("", shape, "jacobian({0}, {1})", lambda *at: np.hstack(_slopes(*at)), (body, variable))

    def hessian(self, shape, depth, scope):
        body = self.term("11", depth - 1, scope)
        variable = self.variable(body, [shape[0] + "1"], scope)

        def meaning(point, body, variable):
            return np.hstack(_slopes(point, lambda near: np.vstack(_slopes(near, body, variable)), variable))

        if not variable:
            return self.diff(shape, depth, scope)
        return Term("", shape, "hessian({0}, {1})", meaning, (body, variable))


def _slopes(point, body, variable, places=slice(None)):
    """The derivatives of the body by the entries of the variable, which count row by row."""
    value, inside = variable(point), point.differentiating()
    size, seed = point.noise
    if not truth.is_defined(value):
        raise truth.Unsure  # A derivative that does not read the variable need not evaluate it.
    if variable.text != "p" and point.locals.get("argument", set()) - {*SIZES}:
        raise truth.Unsure  # The parameter could be held, or could follow its argument.

    def along(unit, step):
        moved = {variable.text: value + unit.reshape(value.shape) * step}
        return body(inside.binding(moved) if variable.text == "p" else inside.changed(**moved))

    slopes = [truth.slope(partial(along, unit), point.level) for unit in truth.eye(value.size)[places]]
    return [slope + (-1) ** seed * truth.DIFFERENCE_ERROR for slope in slopes] if size else slopes
