"""What is known of one distribution: the formulas of its family's record, with its parameters put in."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from derive.algebra.simplify.as_written import plus
from derive.core import build
from derive.core.distributions import FAMILIES, Family
from derive.core.moment_formulas import MOMENTS, Moments
from derive.core.programme import conjuncts
from derive.core.substitute import fresh_local, substitute
from derive.core.tree import Node
from derive.syntax import reader


class Law(NamedTuple):
    """A `law` node of a family or a `Density`, and the variable that has it."""

    node: Node
    variable: Node

    @property
    def family(self) -> Family | None:
        return FAMILIES.get(self.node.name)

    @property
    def moments(self) -> Moments:
        return MOMENTS.get(self.node.name, Moments())

    @property
    def values(self) -> Node | None:
        """The vector of values, where a `Categorical` lists them."""
        return self.node.args[1] if self.node.name == "Categorical" and self.node.args[1:] else None

    @property
    def is_discrete(self) -> bool:
        return bool(self.family and self.family.is_discrete)

    @property
    def is_normal(self) -> bool:
        return self.node.name in ("Normal", "MultivariateNormal")

    @property
    def support(self) -> tuple[Node | None, Node | None]:
        """Its ends; None where it has none. Where values are listed, the ends of their positions."""
        if self.family is None:
            low, high = (None if end.contains("inf") else end for end in self.node.args[1:])
        else:
            low, high = (self.formula(end) if end else None for end in self.family.support)
        return low, high

    def formula(self, text: str, x: Node = build.ZERO, other: Law | None = None) -> Node:
        """Sheet text in the family's parameters and x. Those of another law of the family end in 2."""
        assert self.family
        tree, names = _compiled(self.family, text), self.family.parameter_names
        values = {**dict(zip(names, self.node.args)), "x": x, "d": build.rows(self.node.args[0])}
        values |= {f"{name}2": value for name, value in zip(names, other.node.args if other else ())}
        return substitute(tree, {free: values[free.name] for free in tree.free})

    def density(self, x: Node) -> Node:
        """The density or the probability at an x in the support."""
        if self.family is None:
            return substitute(self.node.args[0], {self.variable: x})
        if (values := self.values) is not None:
            chances = self.node.args[0]
            if values.op == chances.op == "matrix" and all(own.op == "number" for own in (x, *values.args)):
                return plus(p for p, own in zip(chances.args, values.args) if own.value == x.value) or build.ZERO
            k = fresh_local("k", self.node, x)
            is_x = build.compare("=", build.index(values, k), x)
            return build.fold("sum", k, build.span(build.ONE, build.rows(values)), build.index(chances, k), is_x)
        return self.formula(self.family.density, x)

    def within_support(self, x: Node) -> Iterator[Node]:
        """The tests that x is a value that it may take."""
        if self.values is None:
            low, high = self.support
            yield from [build.compare(">=", x, low)] if low else ()
            yield from [build.compare("<=", x, high)] if high else ()
            yield from [build.compare("=", x, build.entrywise("floor", x))] * self.is_discrete
            yield from [build.compare("=", build.total(x), build.ONE)] * (self.node.name == "Dirichlet")

    def over_support(self, t: Node, term: Node, ends: tuple[Node | None, Node | None] | None = None) -> Node:
        """The sum or the integral of the term in t, over the support or between other ends."""
        low, high = ends or self.support
        if self.is_discrete and low and high:
            return build.fold("sum", t, build.span(low, high), term)
        kind = "series" if self.is_discrete else "integral"
        return build.make(kind, t, term, low or build.neg(build.INF), high or build.INF)

    def requirements(self) -> Iterator[tuple[Node, str]]:
        """The tests that its parameters must pass, each with what to say of one that fails."""
        for text, cause in self.family.valid if self.family else ():
            yield from ((test, cause) for test in conjuncts(self.formula(f"assume {text}")))


@cache
def _compiled(family: Family, text: str) -> Node:
    statement = text if text.startswith("assume ") else f"find {text}"
    others = [declaration.replace(" :", "2 :") for declaration in family.parameters if "2" in text]
    sheet = reader.parse("\n".join([family.variable, *family.parameters, *others, statement]), "built-in")
    return (sheet.assumptions or sheet.finds)[0].node
