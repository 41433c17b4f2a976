"""An objective with a term for each entry of its unknown is optimised on a typical entry. So is an equation solved."""

from __future__ import annotations

from derive.algebra.simplify.rational_functions import is_sum
from derive.algebra.simplify.terms import filled, write
from derive.core import build
from derive.core.names import scratch
from derive.core.operations import SPREADING
from derive.core.steps import Phrase, Step
from derive.core.substitute import fresh_local, replaced, substitute
from derive.core.tree import Node
from derive.solve.by_hand.provisos import Stuck
from derive.solve.by_hand.rearranging import simplified
from derive.solve.by_hand.workroom import Tests, Worked, Workroom
from derive.solve.by_hand.write_up import rewritten


def entry_by_entry(room: Workroom, search: Node, bounds: Tests, known: Tests) -> Worked:
    unknown, label = search.args[:2]
    typical = _TypicalEntry(room, unknown, (*known, *bounds))
    letter, entry, name = typical.letter, typical.entry, room.new_name([scratch("term")])
    if is_equation := search.op == "solve":
        if build.sub(*search.args[1:]).shape != unknown.shape:
            raise Stuck
        term, *sides = (typical.of(room.opened(side)) for side in search.args[1:])
    else:
        term, sides = typical.term_of(room.opened(label)), []
    own = tuple(build.rebuild(test, [typical.of(side) for side in test.args]) for test in bounds)
    said = room.sheet.properties(unknown.name)
    inside = room.with_names({letter: said, **dict.fromkeys(typical.picks, ("positive", "integer"))}, {name: term})
    ranges = [build.compare("<=", pick, size) for pick, size in typical.picks.items()]
    found = inside.search(build.make(search.op, letter, term if is_equation else name, *sides), own, (*known, *ranges))
    indices = {pick: build.local(pick.name) for pick in typical.picks}

    def shown(node: Node) -> Node:
        """The term differs from the whole objective, but its derivatives do not."""
        node = replaced(node, build.make("diff", name, letter), build.make("diff", label, letter))
        return substitute(substitute(substitute(node, {name: term}), {letter: entry}), indices)

    def written(step: Step) -> Step:
        caption = tuple("the term" if part is name else part for part in step.caption)
        return rewritten(step._replace(caption=caption), shown)

    subject = label if label.op == "name" else "the objective"
    opening: Phrase = (
        "Each entry of ",
        unknown,
        " can be found alone, as ",
        subject,
        " has a term for each. The term in ",
    )
    opening += (shown(letter), " is ", shown(term), ".")
    steps = (Step(("Entry by entry:",) if is_equation else opening), *map(written, found.steps))
    value = typical.whole(found.values[letter])
    value = value if value.shape == unknown.shape else typical.tidy.visit(build.mul(value, filled("ones", unknown)))
    conditions, doubts, region = (tuple(map(typical.everywhere, part)) for part in (*found[1:3], found.region))
    return Worked({unknown: value}, conditions, doubts, steps, region)


class _TypicalEntry:
    def __init__(self, room: Workroom, unknown: Node, known: Tests) -> None:
        self.unknown, self.derived, self.algebra = unknown, room.derivations.derived, room.algebra(known, unknown)
        self.tidy, self.letter = self.algebra.tidy, build.name(scratch(unknown.name, "entry"))
        if unknown.shape.is_column:
            self.picks = {room.new_name("kjcl"): build.rows(unknown)}
        else:
            row = room.new_name("jkl")
            self.picks = {row: build.rows(unknown), room.new_name("kclr", beside=[row]): build.cols(unknown)}
        self.entry = build.index(unknown, *self.picks)

    def of(self, array: Node) -> Node:
        """The entry of what is worked entry by entry from the unknown."""
        picks, (rows, cols) = list(self.picks), self.unknown.shape
        if array.is_scalar:
            return self._in_letter(array)
        if array.shape.is_column and array.shape.rows in (rows, cols):
            picks = [picks[array.shape.rows != rows]]
        elif array.shape.is_row and array.shape.cols == cols and picks[1:]:
            picks[0] = build.ONE
        # A given that is not declared has a size of its own, which the check of the term compares with the unknown's.
        elif array.shape != self.unknown.shape and not (array.shape.is_column and rows.fixed and not picks[1:]):
            raise Stuck
        return self._in_letter(self.tidy.visit(build.entry_of_operands(array, *picks)))

    def _in_letter(self, node: Node) -> Node:
        if self.algebra.varies(node := replaced(node, self.entry, self.letter)):
            raise Stuck
        return node

    def term_of(self, objective: Node) -> Node:
        """Proposes the term from the way that the objective is written, and checks that the rest is constant."""
        term = self.tidy.visit(self._term(objective))
        rest = build.sub(objective, self._over_entries("sum", replaced(term, self.letter, self.entry)))
        if not self.algebra.provisos.same(rest, build.ZERO) and not self._is_constant(rest):
            raise Stuck
        return term

    def _is_constant(self, node: Node) -> bool:
        gradient = self.derived.without_jumps(self.derived.lower(build.make("grad", node, self.unknown)))
        has_jumps = any(part.op == "compare" or part.function in ("sign", "floor", "ceil") for part in node.walk())
        return not has_jumps and self.algebra.provisos.same(gradient, filled("zeros", gradient))

    def _term(self, node: Node) -> Node:
        parts = []
        for constant, varying in map(self.algebra.split, self.tidy.terms(node)):
            if len(varying.factors) > 1:
                raise Stuck
            parts += [constant.times(self.tidy.term(self._share(*factor))) for factor in varying.factors]
        return write(parts)

    def _share(self, base: Node, power: int) -> Node:
        if base.op == "norm" and power == 2:
            return build.power(self.of(base.args[0]), build.TWO)
        if power != 1:
            raise Stuck
        if is_sum(base):
            return self._term(base)
        if base.op == "matmul":
            row, column = self.tidy.visit(build.transpose(base.args[0])), base.args[1]
            return build.mul(self.of(row), self.of(column))
        if base.kind != "sum":
            raise Stuck
        if base.op == "fold":
            return self._of_loop(base)
        if base.args[0].op != "matmul":
            return self.of(base.args[0])
        # Σ(Mu) weighs each entry of u by the sum of its column of M.
        matrix, column = base.args[0].args
        return build.mul(self.of(build.times(build.transpose(matrix), filled("ones", base.args[0]))), self.of(column))

    def _of_loop(self, loop: Node) -> Node:
        index, _, body, _ = loop.args
        places = [part.args[1:] for part in body.walk() if part.op == "index" and part.args[0] is self.unknown]
        pick = next((pick for place in places for pick, used in zip(self.picks, place) if used is index), None)
        if pick is None:
            return build.with_argument(loop, 2, self._term(body))
        body = replaced(substitute(body, {index: pick}), self.entry, self.letter)
        return self._term(body) if self.algebra.varies(body) else body

    def _over_entries(self, kind: str, node: Node) -> Node:
        for (pick, size), own in reversed(list(zip(self.picks.items(), ("vcat", "hcat")))):
            index = fresh_local(pick.name, replaced(node, pick, build.ONE))
            node = build.fold(kind or own, index, build.span(build.ONE, size), substitute(node, {pick: index}))
        return node

    def whole(self, node: Node) -> Node:
        """The array of which the node is the typical entry; a scalar, if all its entries are the same."""
        if node is self.letter:
            return self.unknown
        if self.picks.keys().isdisjoint(node.free) and self.letter not in node.free:
            return node
        if node.op == "index" and node.args[1:] == self.entry.args[1:] and node.args[0].shape == self.unknown.shape:
            return node.args[0]
        if node.op in SPREADING:
            return build.rebuild(node, list(map(self.whole, node.args)))
        return simplified(self.algebra.provisos, self._over_entries("", replaced(node, self.letter, self.entry)))

    def everywhere(self, test: Node) -> Node:
        if test.op != "fold":
            return self.whole(test)
        is_typical = self.letter in test.free or not self.picks.keys().isdisjoint(test.free)
        return self._over_entries("prod", replaced(test, self.letter, self.entry)) if is_typical else test
