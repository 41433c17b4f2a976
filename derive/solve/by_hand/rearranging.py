"""The algebra of one line: multiplying out, splitting sums, and a textbook's form of a result."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from math import gcd, isqrt, lcm
from typing import Any

from derive.algebra.normal.poly import GiveUp
from derive.algebra.normal.readback import Writer
from derive.algebra.sign_sets import NEGATIVE
from derive.algebra.simplify import Simplifier
from derive.algebra.simplify.rational_functions import RationalFunctions, TooBig, is_sum, letters_in
from derive.algebra.simplify.terms import UNIT, Term, atom, collect, filled, write
from derive.core import build
from derive.core.substitute import replaced, substitute, transform, with_parts
from derive.core.tree import Node
from derive.solve.by_hand.provisos import FAILURES, NO_UNKNOWN, Provisos, Stuck, needs_of

_MOST_DEGREE, _MOST_TERMS, _MOST_LETTERS = 24, 120, 16
# How much longer a single fraction may be than the sum that it replaces.
_FRACTION_ALLOWANCE = 2
_MULTIPLIED_OUT, _LONGEST_ASSUMED = 6, 16


class Algebra:
    """Rearranges formulas around one unknown: a variable, or an entry of one."""

    def __init__(self, provisos: Provisos, unknown: Node = NO_UNKNOWN) -> None:
        self.provisos, self.unknown = provisos, unknown
        self.tidy = Simplifier(provisos.background.sheet)

    def varies(self, node: Node) -> bool:
        if self.unknown.op == "index":
            return self.unknown in node.walk()
        return any(free.key == self.unknown.key for free in node.free)

    def at(self, node: Node, value: Node) -> Node:
        """The node with the value in place of the unknown."""
        if self.unknown.op == "index":
            return replaced(node, self.unknown, value)
        return substitute(node, {free: value for free in node.free if free.key == self.unknown.key})

    def split(self, term: Term) -> tuple[Term, Term]:
        """The constant factors with the coefficient, and the factors that vary."""
        return term.split(base for base, _ in term.factors if not self.varies(base))

    def spread(self, node: Node) -> list[Term]:
        """The node's terms, with the unknown taken out of every sum over an index and every matrix product."""
        found: list[Term] = []
        for term in map(self._outside_norms, self.tidy.terms(node)):
            opened = [(self._opened(base), power) for base, power in term.factors]
            if len(opened) == 1 and opened[0][1] == 1:
                found += [part.times(term._replace(factors=())) for part in opened[0][0]]
                continue
            for (base, power), (parts, _) in zip(term.factors, opened):
                if parts != [atom(base)]:
                    new = parts[0] if len(parts) == 1 else atom(write(parts, base))
                    term = term.times(atom(base).raised(-power)).times(new.raised(power))
            found.append(term)
        return collect(found)

    def _outside_norms(self, term: Term) -> Term:
        """‖t·v‖² as t²‖v‖², and ‖u + t·v‖² as an inner product."""
        for base, power in term.factors if self.unknown.is_scalar else ():
            if base.op == "norm" and power % 2 == 0 and self.varies(base):
                scalars, rest = self.tidy.term(base.args[0]).split_scalars()
                vector = write([rest], base.args[0])
                square = atom(build.make("norm", vector)).raised(2)
                if self.varies(vector) and vector.shape.is_column:
                    square = atom(build.times(build.transpose(vector), vector))
                term = (
                    term.times(atom(base).raised(-power)).times(scalars.raised(power)).times(square.raised(power // 2))
                )
        return term

    def factors_apart(self, node: Node) -> Node:
        """exp(t + zᵢ) as exp(t)·exp(zᵢ) and (t·zᵢ)ᵏ as tᵏ·zᵢᵏ, so that the unknown can come out of a sum."""

        def is_common(part: Node) -> bool:
            return part.is_scalar and all(free.op == "name" or self.varies(free) for free in part.free)

        def apart(part: Node) -> Node:
            if not self.varies(part) or is_common(part):
                return part
            if part.function == "exp":
                terms = self.multiplied_out(part.args[0])
                common = write([term for term in terms if is_common(write([term]))])
                own = write([term for term in terms if not is_common(write([term]))])
            elif part.function == "sqrt" or (
                part.op == "pow" and part.args[1].is_scalar and not part.args[1].is_integer
            ):
                own, common = (write([side]) for side in self.split(self.tidy.term(part.args[0])))
                if any(map(self.varies, part.args[1:])) or not is_common(common) or self.provisos.side(common) != 1:
                    return part
                if common.op == "div" and common.args[0] is build.ONE:
                    return build.div(*[build.with_argument(part, 0, side) for side in (own, common.args[1])])
            else:
                return part
            if self.varies(own):
                return part
            return build.mul(*[build.with_argument(part, 0, self.tidy.visit(side)) for side in (common, own)])

        return transform(node, apart)

    def by_assumptions(self, node: Node) -> Node:
        """The node with its constant sums as the assumptions make them: Σyᵢ² is Σyᵢ where each label is 0 or 1."""
        opened = self.provisos.background.opened
        told = {free for equation in self.provisos.assumed_equations for free in opened(equation).free}
        changes = {}
        for part in node.walk():
            is_short = part.is_scalar and self.tidy.weight(part) <= _LONGEST_ASSUMED
            is_constant = is_short and not self.varies(part) and part.free.keys() <= node.free.keys()
            if (
                is_constant
                and (part.kind == "sum" or part.op in ("matmul", "norm"))
                and told & opened(part).free.keys()
            ):
                plainer = (form for form in self._plainer(part) if form is not part)
                changes[part] = next((form for form in plainer if self.provisos.same(part, form)), part)
        plain = with_parts(node, changes)
        return node if plain is node else self.tidy.visit(plain)

    def _plainer(self, letter: Node) -> Iterator[Node]:
        yield from (build.ZERO, build.ONE)
        place = 2 * (letter.op == "fold")
        summand = letter.args[place] if letter.kind == "sum" else None
        if letter.op == "matmul" and letter.is_scalar:
            yield build.total(letter.args[1])
        if summand and len(terms := self.tidy.terms(summand)) == 1:
            once = terms[0]._replace(factors=tuple((base, min(power, 1)) for base, power in terms[0].factors))
            yield build.with_argument(letter, place, write([once], summand))

    def multiplied_out(self, node: Node) -> list[Term]:
        """As `spread`, with every bracket that holds the unknown multiplied out too."""
        return collect(part for term in self.spread(node) for part in self._without_brackets(term))

    def _without_brackets(self, term: Term) -> Iterator[Term]:
        for base, power in term.factors:
            if 0 < power <= 4 and is_sum(base) and self.varies(base):
                for part in self.by_powers(base):
                    yield from self._without_brackets(term.times(atom(base).raised(-1)).times(part))
                return
        yield term

    def can_be_split(self, node: Node) -> bool:
        """Whether it is a sum that holds the unknown, or one such as Σ(1 − xᵢ) in which a term is only counted."""
        is_counted = node.op == "fold" and is_sum(node.args[2])
        is_counted = is_counted and any(
            node.args[0] not in write([term]).free for term in self.tidy.terms(node.args[2])
        )
        return node.kind == "sum" and (self.varies(node) or (is_counted and node.args[3] is build.ALWAYS))

    def by_powers(self, bracket: Node) -> list[Term]:
        """The terms of a sum. Those that differ only by a mean, as in t·xᵢ − t·x̄, stay together."""
        groups: dict[Term, list[Term]] = {}
        for term in self.multiplied_out(bracket):
            constant, varying = self.split(term)
            groups.setdefault(varying, []).append(constant)
        found = []
        for varying, parts in groups.items():
            means = [self.provisos.background.opened(write([part])).contains("fold", "reduce") for part in parts]
            if any(means) and not all(means) and bracket.is_scalar:
                parts = [self._by_name(part) if is_mean else part for part, is_mean in zip(parts, means)]
                sign = 1 if parts[means.index(False)].coefficient > 0 else -1
                parts = [atom(write([part.scaled(sign) for part in parts])).scaled(sign)]
            found += [varying.times(part) for part in parts]
        return found

    def _by_name(self, term: Term) -> Term:
        """The term as a multiple of a name, if the sheet has one for it, such as x̄."""
        value = write([term._replace(coefficient=Fraction(1))])
        for name in self.provisos.background.names() if value.op != "name" else ():
            if name.shape == value.shape and self.provisos.same(name, value):
                return atom(name).scaled(term.coefficient)
        return term

    def _opened(self, node: Node) -> list[Term]:
        if not self.varies(node) and not self.can_be_split(node):
            return [atom(node)]
        if is_sum(node):
            return self.spread(node)
        if node.kind == "sum":
            return self._summed(node, node.args[2 if node.op == "fold" else 0])
        if node.op not in ("matmul", "transpose", "tr", "only"):
            return [atom(node)]
        choices: list[list[Node]] = [[]]
        for arg in node.args:
            choices = [[*earlier, write([term], arg)] for earlier in choices for term in self.multiplied_out(arg)]
        if len(choices) > _MOST_TERMS:
            raise Stuck
        return collect(term for args in choices for term in self.tidy.terms(build.rebuild(node, args)))

    def _summed(self, total: Node, body: Node) -> list[Term]:
        """Σ(t·a + b) as t·Σa + Σb."""
        is_fold, found = total.op == "fold", list[Term]()
        for term in self.spread(self.factors_apart(body)):
            like = body
            fixed = [base for base, _ in term.factors if base.is_scalar and total.args[0] not in base.free]
            # Σ rᵢ·v is (Σ rᵢ)·v.
            if is_fold and all(base.is_scalar or total.args[0] not in base.free for base, _ in term.factors):
                fixed = [base for base, _ in term.factors if total.args[0] not in base.free]
                like = build.ONE if write([term.split(fixed)[0]]).shape == total.shape else body
            outside, inside = term.split(fixed)
            parts = list(self._without_brackets(inside))
            if len(inside.factors) == 1 and inside.factors[0][1] == 1 and is_sum(inside.factors[0][0]):
                parts = self.tidy.terms(inside.factors[0][0])
            entries = [b for b, k in inside.factors if b is build.index(self.unknown, total.args[0]) and k == 1]
            if parts == [inside] and entries and self.tidy.covers(total.args[1], self.unknown.shape.rows):
                # Σ aⱼxⱼ is aᵀx.
                row = build.fold("hcat", total.args[0], total.args[1], write([inside.split(entries)[1]]))
                if body.is_scalar and total.args[3] is build.ALWAYS and not self.varies(row):
                    found.append(outside.times(self.tidy.term(build.times(row, self.unknown))))
                    continue
            if parts == [inside]:
                sign, inside = self._less_means(inside, total.args[0]).split([]) if is_fold else (UNIT, inside)
                outside = outside.times(sign)
                summed = build.with_argument(total, 2 * is_fold, write([inside], like))
                found += [outside.times(part) for part in self.tidy.terms(summed)]
                continue
            parts = collect(
                piece
                for part in parts
                for piece in self._summed(
                    build.with_argument(total, 2, like) if is_fold else total, write([part], like)
                )
            )
            if len(parts) > 1 and any(self.varies(base) for base, _ in outside.factors):
                parts = [atom(write(parts))]
            found += [outside.times(part) for part in parts]
        return collect(found)

    def _less_means(self, term: Term, index: Node) -> Term:
        """x̄ − xᵢ as −(xᵢ − x̄)."""
        for base, power in term.factors:
            is_turned = base.op == "sub" and index in base.args[1].free and index not in base.args[0].free
            if is_turned and self.provisos.background.opened(base.args[0]).contains("fold", "reduce"):
                term = self._turned(term, base, power)
        return term

    def with_like_letters(self, node: Node) -> Node:
        """The node with one spelling for constants that are equal, such as xᵀy and yᵀx."""
        spellings: dict[Any, Node] = {}
        changes = {}
        for letter in dict.fromkeys(letters_in(self.tidy, node)):
            if letter.is_scalar and (letter.op == "matmul" or letter.kind == "sum") and not self.varies(letter):
                with suppress(GiveUp):
                    changes[letter] = spellings.setdefault(self.provisos.reader(letter).scalar(letter), letter)
        return with_parts(node, changes)

    def fractions(self, node: Node) -> RationalFunctions:
        return RationalFunctions.of(self.tidy, node, _MOST_LETTERS, _MOST_DEGREE, _MOST_TERMS)

    def factorised(self, node: Node) -> Term:
        """The scalar as a number times powers of irreducible factors, each the way round that reads best."""
        functions = self.fractions(node)
        above, below = map(functions.factors, functions.fraction(node))
        whole = above.times(below.raised(-1))
        for base, power in whole.factors:
            terms, content = self.without_content(self.tidy.terms(base))
            if content > 1 and is_sum(base):
                whole = whole.times(atom(base).raised(-power)).times(atom(write(terms)).scaled(content).raised(power))
        return self._oriented(whole) if above.coefficient else above

    def _oriented(self, term: Term) -> Term:
        free_to_turn = []
        for base, power in term.factors:
            if is_sum(base):
                side, parts = self.provisos.side(base), self.tidy.terms(base)
                balance = sum(1 if part.coefficient > 0 else -1 for part in parts)
                if (side or balance) < 0:
                    term = self._turned(term, base, power)
                elif not side and power % 2 and balance < len(parts):
                    has_number = any(not part.factors and part.coefficient < 0 for part in parts)
                    free_to_turn.append(((balance, not has_number, power < 0), base, power))
        if term.coefficient < 0 and free_to_turn:
            term = self._turned(term, *min(free_to_turn, key=lambda choice: choice[0])[1:])
        return term

    def _turned(self, term: Term, base: Node, power: int) -> Term:
        opposite = write([part.scaled(-1) for part in self.tidy.terms(base)])
        factors = tuple((opposite if other is base else other, k) for other, k in term.factors)
        return Term(term.coefficient * Fraction(-1) ** power, factors, term.decimal)

    def neat(self, node: Node) -> Node:
        """A result in the form that a textbook gives: one fraction in lowest terms, unless a sum is shorter."""
        node = self.tidy.visit(node)
        if not node.is_scalar:
            return node
        if not node.free and node.contains("map", "pow") and (exact := self.provisos.background.exact(node)):
            is_shorter = self.tidy.weight(exact) <= self.tidy.weight(node) + 1
            if is_shorter and not any(part.digits for part in node.walk()):
                return self.tidy.visit(exact)
        inner = {
            letter: self._neat_inside(letter) for letter in letters_in(self.tidy, node) if letter.op in ("map", "pow")
        }
        node = self.tidy.visit(self.with_like_letters(with_parts(node, inner)))
        forms = [(self._cost(node), node)]
        with suppress(TooBig):
            functions = self.fractions(node)
            above, below = functions.fraction(node)
            whole = self.factorised(node)._replace(decimal=functions.has_decimals)
            forms.insert(0, (self._cost(single := write(collect([whole]))) - _FRACTION_ALLOWANCE, single))
            if len(below) == 1:
                (divisor,) = functions.terms(below)
                parts = [part.times(divisor.raised(-1)) for part in functions.terms(above)]
                expanded = write([part._replace(decimal=functions.has_decimals) for part in parts])
                forms.append((self._cost(expanded), expanded))
        return transform(self._with_logs_turned(min(forms, key=lambda form: form[0])[1]), self._gathered)

    def _gathered(self, node: Node) -> Node:
        """dᵀb − dᵀAx as dᵀ(b − Ax), with the sheet's name for the bracket if it has one."""
        terms = self.tidy.terms(node) if is_sum(node) and node.is_scalar and not self.varies(node) else []
        products = [term.factors[0][0] for term in terms if [power for _, power in term.factors] == [1]]
        if len(terms) < 2 or len(products) != len(terms) or any(part.op != "matmul" for part in products):
            return node
        # Each product is also its own transpose.
        splits = [{p.args[0]: p.args[1], build.flipped(p.args[1]): build.flipped(p.args[0])} for p in products]
        row = next((row for row in splits[0] if all(row in split for split in splits)), None)
        if row is None:
            return node
        bracket = write([atom(split[row]).scaled(term.coefficient) for split, term in zip(splits, terms)])
        choices = [self._by_name(atom(bracket)), self._by_name(atom(build.neg(bracket))).scaled(-1)]
        best = min(choices, key=lambda choice: self.tidy.weight(write([choice])))
        return write([atom(build.times(row, best.factors[0][0])).scaled(best.coefficient)])

    def _neat_inside(self, function: Node) -> Node:
        node = build.rebuild(function, [self.neat(arg) for arg in function.args])
        exact = None if node.free else self.provisos.background.exact(node)
        return exact if exact and not exact.contains("map", "pow") else node

    def grouped(self, terms: list[Term]) -> list[Term]:
        """a·u + b·u as (a + b)·u, where u varies."""
        groups: dict[frozenset[tuple[Node, int]], list[Term]] = {}
        for term in terms:
            groups.setdefault(self.split(term)[1].key, []).append(term)
        found = []
        for key, group in groups.items():
            if key and group[1:]:
                total = self.tidy.visit(write([self.split(term)[0] for term in group]))
                group = [self.tidy.term(total).times(self.split(group[0])[1])]
            found += group
        return collect(found)

    def root(self, node: Node) -> Node:
        """The square root of what is not negative, with squares of positive factors taken outside."""
        term, outside = self.tidy.term(node), UNIT
        halves = [isqrt(abs(part)) for part in term.coefficient.as_integer_ratio()]
        if Fraction(*halves) ** 2 == term.coefficient:
            outside = Term(Fraction(*halves), decimal=term.decimal)
        for base, power in term.factors:
            if power % 2 == 0 and self.is_nonnegative(base):
                outside = outside.times(atom(base).raised(power // 2))
        inside = term.times(outside.raised(-2)) if term.coefficient else term
        if inside.coefficient == 1 and not inside.factors or not term.coefficient:
            return write(collect([outside]))
        power = -1 if inside.coefficient.numerator == 1 and all(k < 0 for _, k in inside.factors) else 1
        return write([outside.times(atom(build.entrywise("sqrt", write([inside.raised(power)]))).raised(power))])

    def _cost(self, node: Node) -> int:
        """The length, with more for a fraction inside a fraction."""
        nested = [arg for part in node.walk() if part.op == "div" for arg in part.args if is_sum(arg)]
        return self.tidy.weight(node) + 8 * sum(
            k < 0 for arg in nested for t in self.tidy.terms(arg) for _, k in t.factors
        )

    def _with_logs_turned(self, node: Node) -> Node:
        """−log(a/b) as log(b/a)."""
        terms = self.tidy.terms(node)
        for place, term in enumerate(terms):
            for base, power in term.factors:
                inner = base.args[0] if base.function == "log" else build.ONE
                if term.coefficient < 0 and power == 1 and (inner.op == "div" or inner.value.denominator > 1):
                    turned = build.entrywise("log", write([self.tidy.term(inner).raised(-1)]))
                    term = term.times(atom(base).raised(-1)).times(atom(turned)).scaled(-1)
                    return self._with_logs_turned(write([*terms[:place], term, *terms[place + 1 :]]))
        return node

    def without_content(self, terms: list[Term]) -> tuple[list[Term], Fraction]:
        """The terms divided by their common numerical factor, and that factor."""
        if any(term.decimal for term in terms) or not terms:
            return terms, Fraction(1)
        above, below = zip(*[term.coefficient.as_integer_ratio() for term in terms])
        content = Fraction(gcd(*above), lcm(*below))
        return [term.scaled(1 / content) for term in terms], content

    def is_nonnegative(self, node: Node) -> bool:
        return not self.provisos.sign(node) & NEGATIVE


def over(a: Node, b: Node) -> Node:
    """a/b. The simplifier would keep 0/b, which stands for a jump."""
    return a if a is build.ZERO else build.div(a, b)


def simplified(provisos: Provisos, formula: Node) -> Node:
    """The shortest of the formula as it is, tidied, and in normal form."""
    in_names = Provisos(provisos.background._replace(opened=lambda node: node), known=provisos.known)
    algebra = Algebra(provisos)
    forms = [algebra.neat(formula)]
    with suppress(*FAILURES):
        for test in needs_of(formula):
            in_names.know(test)
        reader = in_names.reader(formula)
        written = Writer(reader.ctx, [free.name for free in formula.free]).matrix(reader.matrix(formula), settled=True)
        if written.shape == formula.shape:
            forms.insert(0, algebra.neat(written))
        # Roots often join under one sign.
        functions = {part.function for part in written.walk()}
        if "sqrt" in functions and "exp" not in functions and in_names.side(formula) > 0:
            square = Writer(reader.ctx).factored(reader.ctx.canonical(reader.scalar(build.power(formula, build.TWO))))
            forms.append(algebra.root(algebra.neat(square)))
    # With matrices, the normal form is the one that is multiplied out, and may be a little longer.
    allowance = _MULTIPLIED_OUT * formula.contains("matmul")
    best = min(forms, key=lambda form: algebra.tidy.weight(form) - allowance * (form is forms[0]))
    return filled("zeros", formula) if best is build.ZERO else best
