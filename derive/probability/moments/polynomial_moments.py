"""The mean of a polynomial in independent variables, with sums of any length.

The normal form multiplies it out. A product of draws from one plate is then the sum, over the ways to part its factors
into groups, of the groups' joint cumulants; and a cumulant is 0 unless all its factors are at one place.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, reduce
from itertools import combinations

from derive.algebra.normal import scalars, sums
from derive.algebra.normal.normaliser import Normaliser
from derive.algebra.normal.poly import ONE, Atom, Monomial, Number, Poly, multiply
from derive.algebra.normal.readback import Writer
from derive.algebra.normal.translate import Translator
from derive.algebra.properties import conditions
from derive.algebra.simplify import simplify
from derive.core import build
from derive.core.names import scratch
from derive.core.queries import whole
from derive.core.substitute import substitute
from derive.core.tree import Node
from derive.probability.model.variables import Variable
from derive.probability.moments.model_view import ModelView
from derive.solve.by_hand.provisos import Stuck

_STEPS = 150_000
_MOST_FACTORS = 6
# A power of an atom, and the entry of a random variable that it reads.
Factor = tuple[Atom, Number, Atom]


def multiplied_out(view: ModelView, subject: Node) -> Node:
    """The mean, in the moments of single variables. All that the subject reads must have fixed laws."""
    work = _Expansion(view, subject)
    mean = work.reader.matrix(subject, work.places).map(work.mean)
    taken = [*view.work.symbols, *view.work.definitions, *[free.name for free in subject.free]]
    written = Writer(work.ctx, taken).matrix(mean, settled=True)
    if written.shape != subject.shape:
        raise Stuck
    return substitute(written, {letter: moment for moment, letter in work.letters.items()})


class _Expansion:
    def __init__(self, view: ModelView, subject: Node) -> None:
        self.view, self.ctx = view, Normaliser(steps=_STEPS)
        self.reader = Translator(view.work.sheet, self.ctx)
        self.reader.opaque_functions = ("sigmoid", "tanh")
        # An entry that is named exists.
        picks = [
            pair for part in subject.walk() if part.op == "index" for pair in zip(part.args[0].shape, part.args[1:])
        ]
        tests = [
            build.compare(">=", build.size_node(size), pick) for size, pick in picks if pick.value > 1 and size.terms
        ]
        conditions.establish(self.reader, [], tests)
        self.places = {
            pick: self.ctx.index(self.reader.size(size)).poly
            for size, pick in picks
            if pick.op == "local" and pick in subject.free
        }
        self.ctx.index_names.update((place.atoms[0], pick) for pick, place in self.places.items())
        self.names = {self.reader.atom(whole(unit)): whole(unit) for unit in view.units(subject)}
        # The letter that stands for each moment meanwhile.
        self.letters: dict[Node, Node] = {}

    def mean(self, p: Poly) -> Poly:
        return Poly.total(self._of_term(term) * coefficient for term, coefficient in p.terms.items())

    def _is_random(self, atom: Atom) -> bool:
        return not atom.support.isdisjoint(self.names)

    def _of_term(self, term: Monomial) -> Poly:
        fixed = Poly({tuple(pair for pair in term if not self._is_random(pair[0])): 1})
        indices, body = sums.flattened(self.ctx, tuple(pair for pair in term if self._is_random(pair[0])))
        if indices:
            return fixed * sums.summed(self.ctx, indices, self.mean(body))
        groups: dict[Variable, list[Factor]] = {}
        for atom, power in (pair for pair in term if self._is_random(pair[0])):
            read = [own for own in atom.support if (own.matrix if own.kind == "entry" else own) in self.names]
            read = [own for own in read if own.kind != "letter"]
            if len(read) != 1 or not set(read[0].indices) <= set(atom.indices):
                raise Stuck
            groups.setdefault(self._variable(read[0]), []).append((atom, power, read[0]))
        return multiply([fixed, *[self._of_variable(*group) for group in groups.items()]])

    def _variable(self, entry: Atom) -> Variable:
        name = self.names[entry.matrix if entry.kind == "entry" else entry]
        for own in self.view.facts.drawn(name):
            picks = zip(own.node.args[1:], entry.args[1:])
            is_it = own.loops or all(pick is build.ALL or self.reader.scalar(pick) == at for pick, at in picks)
            if is_it and own.node not in self.view.given:
                return own
        raise Stuck

    def _of_variable(self, variable: Variable, factors: list[Factor]) -> Poly:
        def place(factor: Factor) -> tuple[Poly, ...]:
            return tuple(factor[2].args[variable.node.args.index(index)] for index, _ in variable.loops)

        places = list(dict.fromkeys(map(place, factors)))
        if len(places) > _MOST_FACTORS:
            raise Stuck

        @cache
        def moment(group: tuple[int, ...]) -> Poly:
            own = [factor for factor in factors if places.index(place(factor)) in group]
            at = {index: where for (index, _), where in zip(variable.loops, places[group[0]])}
            return (self._of_number if variable.node.is_scalar else self._of_vector)(variable, own, at)

        def met(group: tuple[int, ...]) -> Poly:
            gaps = [a - b for other in group[1:] for a, b in zip(places[group[0]], places[other])]
            return multiply([scalars.delta(self.ctx, gap) for gap in gaps])

        @cache
        def cumulant(group: tuple[int, ...]) -> Poly:
            # Each moment is taken at its own first place, which is as good as any where the group has met.
            return moment(group) - Poly.total(cumulant(own) * moment(rest) for own, rest in _splits(group) if rest)

        @cache
        def total(group: tuple[int, ...]) -> Poly:
            return Poly.total(met(own) * cumulant(own) * total(rest) for own, rest in _splits(group)) if group else ONE

        return total(tuple(range(len(places))))

    def _of_number(self, variable: Variable, factors: Sequence[Factor], at: dict[Node, Poly]) -> Poly:
        """E[f(x)] as a letter; or as an entry of one, where the law differs from place to place."""
        parts = []
        for atom, power, entry in factors:
            writer = Writer(self.ctx)
            part, read = writer.scalar(Poly.product([(atom, power)])), writer.scalar(entry.poly)
            if substitute(part, {read: build.ONE}).reads_locals:
                raise Stuck
            parts.append(substitute(part, {read: variable.node}))
        law = self.view.law(variable.node)
        assert law
        subject = simplify(reduce(build.mul, parts))
        if substitute(law.node, {variable.node: build.ZERO}).reads_locals:
            moment = self.view.mean(subject)
            for kind, (index, source) in reversed(list(zip(("vcat", "hcat"), variable.loops))):
                moment = build.fold(kind, index, source, moment)
        else:
            moment, at = self.view.mean(substitute(subject, dict.fromkeys(at, build.ONE))), {}
        letter = self.letters.setdefault(moment, build.name(scratch("moment", str(len(self.letters))), moment.shape))
        return self.reader.matrix(letter).at(*[at[index] for index, _ in variable.loops if at])

    def _of_vector(self, variable: Variable, factors: Sequence[Factor], at: dict[Node, Poly]) -> Poly:
        law = self.view.law(variable.node)
        if not law or any(atom is not entry or power != int(power) or power < 0 for atom, power, entry in factors):
            raise Stuck
        axis = variable.node.args.index(build.ALL) if variable.node.args else 1 + variable.node.shape.is_row
        rows = [entry.args[axis] for _, power, entry in factors for _ in range(int(power))]
        if len(rows) > _MOST_FACTORS + 2:
            raise Stuck
        first, *others = (self.reader.matrix(parameter, at) for parameter in law.node.args)
        if others:
            return _isserlis(rows, first.at, others[0].at)
        # A Dirichlet's are the chances of these draws from Pólya's urn.
        balls = [
            first.at(row) + Poly.total(scalars.delta(self.ctx, row - old) for old in rows[:count])
            for count, row in enumerate(rows)
        ]
        return multiply([scalars.divide(self.ctx, own, first.total() + count) for count, own in enumerate(balls)])


def _splits(group: tuple[int, ...]) -> list[tuple[tuple[int, ...], tuple[int, ...]]]:
    """Each part that holds the first item, with the rest."""
    first, *others = group
    parts = [part for size in range(len(group)) for part in combinations(others, size)]
    return [((first, *part), tuple(item for item in others if item not in part)) for part in parts]


def _isserlis(rows: list[Poly], mean: Callable[[Poly], Poly], covariance: Callable[[Poly, Poly], Poly]) -> Poly:
    if not rows:
        return ONE
    first, *rest = rows
    paired = (
        covariance(first, row) * _isserlis(rest[:k] + rest[k + 1 :], mean, covariance) for k, row in enumerate(rest)
    )
    return mean(first) * _isserlis(rest, mean, covariance) + Poly.total(paired)
