"""The lines of one integral, sum or limit as they are found, and the terms that they are written in."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import sympy
from sympy import S

from derive.calculus.integrals.circumstances import FAILURES, Stuck
from derive.calculus.integrals.stretches import Stretch
from derive.calculus.integrals.textbook_form import neat
from derive.core import build
from derive.core.steps import Link, Step, chained
from derive.core.tree import Node

_MOST_DEGREE = 60


@dataclass
class Working:
    """The lines that follow an integral, a sum or a limit, and the steps that come before them."""

    links: list[Link] = field(default_factory=list)
    substeps: list[Step] = field(default_factory=list)

    def then(self, line: Node, *rule: str | Node) -> None:
        self.links.append(Link("=", line, rule))

    def step(self, start: Node) -> Step:
        return chained(start, self.links)._replace(substeps=tuple(dict.fromkeys(self.substeps)))

    @contextmanager
    def attempt(self, stretch: Stretch) -> Iterator[None]:
        """A block that leaves no line and no condition behind if it gets stuck."""
        asked = stretch.letters.circumstances.asked
        links, substeps, conditions = len(self.links), len(self.substeps), len(asked)
        try:
            yield
        except FAILURES:
            del self.links[links:], self.substeps[substeps:]
            while len(asked) > conditions:
                asked.popitem()
            stretch.letters.circumstances.forget()


def added(terms: list[Node]) -> Node:
    return build.signed_sum((term.op != "neg", term.args[0] if term.op == "neg" else term) for term in terms)


def monomials(on: Stretch, polynomial: Any, *logarithms: Any) -> tuple[Any, list[tuple[tuple[int, ...], Any]]]:
    """The constant factor; and the powers of x and of the logarithms in each term of the rest, with its coefficient."""
    constant, rest = polynomial.as_independent(on.x, as_Add=False)
    marks = {logarithm: sympy.Dummy() for logarithm in logarithms}
    marked = rest.xreplace(marks)
    if not marked.is_polynomial(on.x) or any(
        power.exp.is_Integer and power.exp > _MOST_DEGREE for power in marked.atoms(sympy.Pow)
    ):
        raise Stuck
    terms = sympy.Poly(marked, on.x, *marks.values()).terms()
    return constant, [(powers, neat(coefficient)) for powers, coefficient in terms if coefficient != 0]


def kernel_parts(kernel: Any) -> tuple[Any, dict[Any, Any]]:
    """The exponent of the kernel's exponential, and the power of each other factor."""
    exponent, powers = S.Zero, {}
    for base, power in (factor.as_base_exp() for factor in sympy.Mul.make_args(kernel) if factor != 1):
        if any(symbol.name[0] == "~" for symbol in base.free_symbols):
            powers[base] = power
        else:
            exponent += power * sympy.log(base)
    return exponent, powers
