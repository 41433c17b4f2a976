"""Claims between a random term and another, on a sheet with no givens, judged by the truth at random points."""

from dataclasses import replace
from random import Random

import derive
from tests.fuzz import truth
from tests.fuzz.generators import TEMPLATES
from tests.fuzz.routes import Result, TooSlow, agree, is_stable, load, time_limit
from tests.fuzz.sheets import GENERATORS, Draw, fitted, plain
from tests.fuzz.terms import CLAUSE, SELECTOR, Term

# Each is the same as {0}, a term of r rows and c columns, wherever both have a value.
_IDENTITIES = [
    "({0}')'",
    "(eye({r})*{0})",
    "(3*{0} - {0}*2)",
    "log(exp({0}))",
    "(relu({0}) - relu(-{0}))",
    "[({0})[a, b] for a in 1..{r}, b in 1..{c}]",
    "vcat(({0})[1, :], ({0})[2..{r}, :])",
    "hcat({0}, {0})[:, {c} + 1..2*{c}]",
    "(sum({0} for a in 1..{r} + 1 if a > 1)/{r})",
    "at({0}, s = s)",
]


def _open_parts(term):
    """How many of its first parts may change: not a definition, which both sides share, and not a variable."""
    names_a_variable = term.template.startswith(("at({0}, {1} =", "diff(", "grad(", "jacobian(", "hessian("))
    return 0 if term.line else 1 if names_a_variable else len(term.parts)


def _changeable(term):
    yield term
    for part in term.parts[: _open_parts(term)]:
        yield from _changeable(part)


def _swapped(term, old, new):
    """The term with the old part replaced where a claim may change it."""
    if term is old:
        return new
    count = _open_parts(term)
    return replace(term, parts=(*(_swapped(part, old, new) for part in term.parts[:count]), *term.parts[count:]))


def rewritten(term, draw):
    """The same value, with one part written another way."""
    old = draw.chance.choice([part for part in _changeable(term) if part.shape[1] not in (CLAUSE, SELECTOR)])
    template = draw.chance.choice(_IDENTITIES).format("{0}", r=old.shape[0], c=old.shape[1])
    return _swapped(term, old, Term("", old.shape, template, lambda point, part: part(point), (old,)))


def mutated(term, draw):
    """A near miss: an operation dropped or changed, two operands swapped, a filter or a range forgotten."""
    chance = draw.chance
    old = chance.choice([part for part in _changeable(term) if part.generator] or [term])
    if old.shape[1] == CLAUSE:
        index = old.text.split()[0]
        return _swapped(term, old, draw.term(old.shape, 0, {}, chance.choice(["local", None]), index))
    options = [plain(old.shape), *(part for part in old.parts if part.shape == old.shape and not old.line)]
    if old.generator in TEMPLATES and old.shape[1] != SELECTOR:
        shapes = [part.shape for part in old.parts]
        if shapes == shapes[::-1]:
            options.append(replace(old, parts=old.parts[::-1]))
        for generator in chance.sample(
            [key for key in TEMPLATES if fitted(GENERATORS[key], old.shape) is not None], 12
        ):
            other = draw.term(old.shape, 1, {}, generator)
            if [part.shape for part in other.parts] == shapes and CLAUSE not in "".join(shapes):
                options.append(replace(other, parts=old.parts))
    return _swapped(term, old, chance.choice(options))


def random_claim(seed, generator, change):
    """The left side as a case, and the right side."""
    draw = Draw(seed)
    case = draw.case(draw.answer(generator, draw.chance.choice([1, 1, 2])))
    return case, change(case.term, draw)


def counterexample(case, other):
    """A point at which both sides have values that differ, or None."""
    chance = Random(0)
    for _ in range(12):
        left = case.elsewhere(chance)
        sides = left, replace(left, term=other)
        try:
            a, b = values = [side.truth() for side in sides]
        except (truth.Unsure, KeyError):  # A KeyError is an index that has lost its loop.
            continue
        differ = all(map(truth.is_defined, values)) and not agree(a, b, 1e-20)
        if differ and all(is_stable(side, value, 1e-130, 1e-22) for side, value in zip(sides, values)):
            return left
    return None


def judged(case, other, folder):
    """The claim's sheet, and its verdict."""
    lines = dict.fromkeys([*case.term.lines, *other.lines])
    text = case.sheet([*lines, f"prove {case.term.text} = {other.text}"], symbolic=True)
    try:
        with time_limit():
            return text, Result(load(text, folder).verify().claims[0])
    except derive.SheetError as error:
        return text, Result("refused", str(error))
    except TooSlow:
        return text, Result("slow")
    except Exception as error:
        return text, Result("crash", f"{type(error).__name__}: {error}")
