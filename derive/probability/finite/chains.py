"""Where the hidden variables form a chain, elimination is passing messages along it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import reduce

from derive.core import build
from derive.core.idioms import extreme_position
from derive.core.steps import Phrase, Step, listed
from derive.core.tree import Node
from derive.core.unparse import unparse
from derive.probability.finite.factor_tables import Factor
from derive.probability.finite.named_tables import Page
from derive.probability.finite.network import Problem
from derive.probability.inference import Reduction

# A longer chain has its first messages worked, and its last.
_MOST_WORKED = 8
_LETTERS = {"alpha": ("alpha", "f"), "beta": ("beta", "b"), "delta": ("delta", "omega"), "k": ("k", "j", "l")}


def chain_of(page: Page, problem: Problem) -> Chain | None:
    key = (*problem.variables, *problem.observed.items(), *problem.tests)
    if key not in page.chains:
        page.chains[key] = Chain(page, problem) if _is_chain(page, problem) else None
    return page.chains[key]


def _is_chain(page: Page, problem: Problem) -> bool:
    """Each state depends on the one before, and each piece of evidence on one state."""
    states, own = problem.hidden, set(problem.variables)
    before = {state: states[:place][-1:] for place, state in enumerate(states)}
    reads = {variable: page.parents(variable) for variable in problem.variables}
    for owner, read in (*reads.items(), *[(test, page.read(test)) for test in problem.tests]):
        parents = [parent for parent in read if parent in own]
        if parents != before[owner] if owner in before else len(parents) != 1 or parents[0] not in before:
            return False
    factors = page.factors(problem) if len(states) > 2 and min(map(page.size, states)) > 1 else []
    return bool(factors) and all(
        len(factor.scope) == 1 + (factor.owner in before and factor.owner is not states[0]) for factor in factors
    )


class Chain:
    def __init__(self, page: Page, problem: Problem) -> None:
        self.page, self.problem, self.states = page, problem, problem.hidden
        self.moves: list[Node] = []
        self.evidence: dict[Node, list[Node]] = defaultdict(list)
        for factor in page.factors(problem):
            if factor.owner in problem.observed or factor.owner in problem.tests:
                self.evidence[factor.scope[0]].append(self._table(factor))
            else:
                self.moves.append(self._table(factor))
        # Messages take the numbers of their states, where those have any.
        numbers = [re.findall(r"\d+", unparse(state)) for state in self.states]
        first = int(numbers[0][-1]) if numbers[0] else 1
        self._first = first if [own[-1:] for own in numbers] == [[str(first + k)] for k in range(len(numbers))] else 1
        self._messages: dict[str, list[Node]] = defaultdict(list)

    def _table(self, factor: Factor) -> Node:
        """A column; or a matrix with a column for each value of the parent, which may be one of the sheet's own."""
        page, scope = self.page, factor.scope[::-1]
        entries, width = page.laid_out(factor, scope), page.count(scope[1:])
        if entries[0].op == "index" and entries[0].args[0].op == "name":
            for matrix in (entries[0].args[0], build.transpose(entries[0].args[0])):
                if page.entries(matrix) == entries and page.whole_number(build.cols(matrix)) == width:
                    return matrix
        return page.shared(page.label_of(factor, self.problem), build.matrix(entries, width))

    def _letter(self, wanted: str, step: int | str) -> Node:
        sheet = self.page.work.typed
        free = [
            letter for letter in _LETTERS[wanted] if letter not in sheet.definitions and letter not in sheet.symbols
        ]
        return build.local(f"{free[0] if free else wanted + '_tilde'}_{step}")

    def _add(self, letter: str, step: int, formula: Node, caption: str, meaning: Phrase, total: int) -> None:
        """The next of `total` messages."""
        page, messages, label = self.page, self._messages[letter], self._letter(letter, step + self._first)
        is_long = len(self.states) > _MOST_WORKED
        if is_long and 3 <= len(messages) < total - 1:
            messages.append(page.shared(label, formula))
            return
        steps = [] if messages else [Step(meaning)]
        steps += [Step(("The messages in between follow in the same way.",))] * (is_long and len(messages) > 3)
        messages.append(page.shared(label, formula, caption, tuple(steps)))

    def _weighted(self, step: int, *vectors: Node) -> Node:
        return reduce(build.mul, [*self.evidence[self.states[step]], *vectors])

    def _order(self) -> Phrase:
        states, page = self.states, self.page
        is_same = len({page.values(state) for state in states}) == 1 and page.size(states[0]) <= _MOST_WORKED
        values = listed([(value,) for value in page.values(states[0])]) if is_same else ("in ascending order",)
        chain = listed(
            [(own,) for own in (states if len(states) < 5 else [*states[:2], build.dots(), states[-1]])], last=", "
        )
        return (
            "The states ",
            *chain,
            " form a chain. A message has an entry for each value of its state, ",
            *values,
            ". ",
        )

    def forward(self, last: int) -> Node:
        messages = self._messages["alpha"]
        what = " together with the evidence up to it." if any(self.evidence.values()) else "."
        meaning = (
            *self._order(),
            self._letter("alpha", "t"),
            " holds the probabilities of state ",
            build.local("t"),
            what,
        )
        for step in range(len(messages), last + 1):
            moved = build.times(self.moves[step], messages[-1]) if step else self.moves[0]
            self._add("alpha", step, self._weighted(step, moved), "Forward message", meaning, len(self.states))
        return messages[last]

    def backward(self, first: int) -> Node:
        messages, last = self._messages["beta"], len(self.states) - 1
        meaning = (
            self._letter("beta", "t"),
            " holds the probabilities of the later evidence, given state ",
            build.local("t"),
            ".",
        )
        for step in range(last - 1 - len(messages), first - 1, -1):
            later = messages[-1:] or [] if self.evidence[self.states[step + 1]] or messages else [self._ones(last)]
            formula = build.times(build.flipped(self.moves[step + 1]), self._weighted(step + 1, *later))
            self._add("beta", step, formula, "Backward message", meaning, last)
        return messages[last - 1 - first]

    def _ones(self, step: int) -> Node:
        return build.matrix([build.ONE] * self.page.size(self.states[step]))

    def likelihood(self) -> Reduction:
        return Reduction(build.total(self.forward(len(self.states) - 1)), "Sum over the last state")

    def marginal(self, state: Node) -> Reduction:
        step = self.states.index(state)
        if state is self.states[-1]:
            return Reduction(self.forward(step), "The last forward message")
        return Reduction(build.mul(self.forward(step), self.backward(step)), "Join the two messages")

    def best_path(self) -> tuple[dict[Node, Node], Node]:
        """Viterbi: the position of each state's value on the likeliest path, and the probability of that."""
        count, best, places = len(self.states), self._messages["delta"], self._messages["k"]
        what = (
            " holds the probabilities of the likeliest paths that end at state ",
            build.local("t"),
            ", with their evidence.",
        )
        meaning = (*self._order(), self._letter("delta", "t"), *what)

        def arrivals(step: int, row: Node) -> Node:
            return build.mul(build.transpose(build.index(self.moves[step], row, build.ALL)), best[step - 1])

        for step in range(len(best), count):
            rows = [build.number(k + 1) for k in range(self.page.size(self.states[step]))] if step else []
            moved = [build.make("reduce", arrivals(step, row), kind="max") for row in rows]
            formula = self._weighted(step, build.matrix(moved) if step else self.moves[0])
            self._add("delta", step, formula, "Viterbi message", meaning, count)
        meaning = (
            self._letter("k", "t"),
            " is the position of the value that state ",
            build.local("t"),
            " has on the likeliest path.",
        )
        for step in range(count - 1 - len(places), -1, -1):
            scores = arrivals(step + 1, places[-1]) if places else best[-1]
            self._add("k", step, extreme_position("max", scores), "Trace back", meaning, count)
        return dict(zip(self.states[::-1], places)), build.make("reduce", best[-1], kind="max")


def value_at(values: Sequence[Node], position: Node) -> Node:
    if all(value is build.number(k) for k, value in enumerate(values, 1)):
        return position
    if all(value is build.number(k) for k, value in enumerate(values)):
        return build.sub(position, build.ONE)
    return build.index(build.matrix(values), position)
