"""A term is a piece of sheet text with its truth; a point is where that truth is evaluated."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import count
from random import Random

import numpy as np

from tests.fuzz import truth
from tests.fuzz.truth import NoValue, Unsure

# A shape is two of these letters: a size of the sheet, or a digit.
SIZES = "mn"
GIVENS = {"s": "11", "t": "11", "u": "m1", "v": "n1", "w": "n1", "A": "mn", "Q": "nn"}
# In place of a shape's second letter: the clause of a loop, or a selector, whose value is a list of indices.
CLAUSE, SELECTOR = "#", "@"
_EVALUATIONS, _LARGEST = 6000, 1e5


@dataclass(frozen=True)
class Point:
    names: dict  # Dynamic: `at` changes them for the definitions too.
    locals: dict = field(default_factory=dict)  # Lexical.
    noise: tuple = (0, 0)  # The size and the seed of an error that each term makes, as rounding would.
    level: int = 0  # How many derivatives are being taken.
    work: count = field(default_factory=count)

    def size(self, letter):
        return int(letter) if letter.isdigit() else self.names[letter]

    def changed(self, **names):
        if self.names.keys() - {*GIVENS, *SIZES, *names}:
            raise Unsure  # A defined name is held, and what it is defined by changes.
        return replace(self, names=self.names | names)

    def binding(self, values):
        return replace(self, locals=self.locals | values)

    def differentiating(self):
        return replace(self, level=self.level + 1)


@dataclass(frozen=True, eq=False)
class Term:
    generator: str
    shape: str
    template: str  # {0}, {1}, … are the parts.
    meaning: Callable  # Of the point and the parts.
    parts: tuple = ()
    line: str = ""  # A line that the sheet needs for it, likewise a template.

    @property
    def text(self):
        return self.template.format(*[part.text for part in self.parts])

    @property
    def lines(self):
        needed = (term.line.format(*[part.text for part in term.parts]) for term in self.walk() if term.line)
        return list(dict.fromkeys(needed))

    def walk(self):
        yield self
        for part in self.parts:
            yield from part.walk()

    def replaced(self, old, new):
        if self is old:
            return new
        parts = tuple(part.replaced(old, new) for part in self.parts)
        return self if parts == self.parts else replace(self, parts=parts)

    def __call__(self, point):
        if next(point.work) > _EVALUATIONS:
            raise Unsure
        if self.shape[1] in (CLAUSE, SELECTOR):
            return self.meaning(point, *self.parts)
        shape = tuple(map(point.size, self.shape))
        try:
            value = truth.array(self.meaning(point, *self.parts))
        except NoValue:
            return truth.filled(*shape, "nan")
        assert value.shape == shape, f"{self.text} is {value.shape}, not {shape}"
        if any(abs(entry) > _LARGEST for entry in value.flat):
            raise Unsure
        size, seed = point.noise
        if size:
            # The same error at each evaluation, so that differences still work.
            chance = Random(f"{seed} {self.text}")
            errors = np.array([[chance.uniform(-1, 1) for _ in range(2)] for _ in value.flat]).reshape(*shape, 2)
            value = value + (value * errors[..., 0] + errors[..., 1]) * size
        return value


def words(text):
    return set(re.findall(r"[A-Za-z]\w*", text))
