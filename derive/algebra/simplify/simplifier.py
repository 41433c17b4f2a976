"""The traversal that tidies a tree: arithmetic goes through terms, and other primitives through a table of rules."""

from __future__ import annotations

from collections.abc import Container
from fractions import Fraction

from derive.algebra.simplify.as_written import letters
from derive.algebra.simplify.entry_identities import unit_position
from derive.algebra.simplify.matrix_identities import RULES, gather_products
from derive.algebra.simplify.terms import UNIT, Term, atom, collect, is_jump, jump, write
from derive.core import build
from derive.core.caching import cached_method
from derive.core.declared import properties_of
from derive.core.functions import FUNCTIONS
from derive.core.operations import DERIVATIVES, SPREADING
from derive.core.sheet import Sheet, resolve_size
from derive.core.tree import Node, Size
from derive.syntax.record_formulas import formula

ARITHMETIC = frozenset({"number", "add", "sub", "neg", "mul", "div", "pow", "ones", "zeros"})
OPAQUE = DERIVATIVES | {"rows", "cols"}
_POWER_BITS = 4096


class Simplifier:
    """`changing` holds the names that may be given other values, so that nothing is assumed of them."""

    def __init__(self, sheet: Sheet, changing: Container[str] = ()) -> None:
        self.sheet = sheet
        self.changing = changing
        self._nodes: dict[Node, Node] = {}
        self._terms: dict[Node, list[Term]] = {}

    def visit(self, node: Node) -> Node:
        if not node.args or node.op in OPAQUE:
            return node
        if node not in self._nodes:
            if node.op in ARITHMETIC:
                result = self.write(self.terms(node), node)
            else:
                result = build.rebuild(node, [self.visit(arg) for arg in node.args])
                rule = RULES.get(result.op)
                result = (rule and rule(self, result)) or result
            self._nodes[node] = result
            self._nodes.setdefault(result, result)
        return self._nodes[node]

    def finished(self, node: Node) -> Node:
        """Marks a node that a rule has made from tidy parts as needing nothing more."""
        self._nodes[node] = node
        return node

    def write(self, terms: list[Term], like: Node | None = None) -> Node:
        return write([self._without_sign(term) for term in terms] if len(terms) == 1 else terms, like)

    def terms(self, node: Node) -> list[Term]:
        if node not in self._terms:
            self._terms[node] = self._read(node)
        return self._terms[node]

    def term(self, node: Node) -> Term:
        """The node as one term; a sum becomes a factor."""
        terms = self.terms(node)
        if len(terms) < 2:
            return terms[0] if terms else UNIT.scaled(0)
        common = Fraction(-1 if all(term.coefficient < 0 for term in terms) else 1)
        if len({abs(term.coefficient) for term in terms}) == 1 and not any(term.decimal for term in terms):
            common *= abs(terms[0].coefficient)
        return atom(write([term.scaled(1 / common) for term in terms])).scaled(common)

    @cached_method
    def weight(self, node: Node) -> int:
        """How long the node is when written out."""
        own = node.op not in ("neg", "transpose")
        return 1 if node.op == "index" else own + sum(map(self.weight, node.args))

    def settled(self, size: Size) -> Size:
        """The size as the givens make it, unless something may bind it anew."""
        pending = [variable for part, _ in size.terms for variable in part.free]
        while pending:
            name = pending.pop().name
            definition = self.sheet.definitions.get(name)
            if name in self.changing or (definition and definition.given and not self.sheet.is_size(name)):
                return size
            if definition and (value := definition.given or definition.formula):
                pending.extend(value.free)
        return resolve_size(size, self.sheet.definitions)

    def covers(self, source: Node, size: Size) -> bool:
        """Whether a loop over `source` takes each position along a side of this size, in order."""
        if source.op != "span" or source.args[0] is not build.ONE or size.unknown:
            return False
        lengths = (build.to_size(source.args[1]), source.shape.rows)
        return any(length == size or self.settled(length) == self.settled(size) for length in lengths)

    @cached_method
    def is_symmetric(self, node: Node) -> bool:
        if node.is_scalar or node.op in ("eye", "diag", "matroot"):
            return True
        if node.op == "name":
            return node.name not in self.changing and self._is_symmetric_name(node.name)
        if node.op == "apply":
            return "symmetric" in properties_of(self.sheet, node)
        if node.op == "matmul":
            word = letters(node)
            pairs = zip(word, reversed(word))
            return all(self.is_symmetric(a) if a is b else a is build.flipped(b) for a, b in pairs)
        if node.op == "add" and node.args[0] is build.flipped(node.args[1]):
            return True
        if (node.op, node.kind) == ("fold", "sum"):
            return self.is_symmetric(node.args[2])
        is_kept = node.op in SPREADING or node.op in ("inv", "pinv", "matpow", "transpose", "kron")
        return is_kept and all(map(self.is_symmetric, node.args))

    def _is_symmetric_name(self, name: str) -> bool:
        if self.sheet.properties(name) & {"symmetric", "diagonal", "positive definite", "positive semidefinite"}:
            return True
        definition = self.sheet.definitions.get(name)
        return bool(
            definition and definition.formula and not definition.given and self.is_symmetric(definition.formula)
        )

    def _read(self, node: Node) -> list[Term]:
        match node.op, node.args:
            case "number", _:
                return collect([Term(node.value, (), bool(node.digits) and node.value.denominator != 1)])
            case "ones", _:
                return [UNIT]
            case "zeros", _:
                return []
            case "neg", (a,):
                if abs(self.term(a).coefficient) == 1:
                    return self._product(self.term(a), UNIT.scaled(-1))
                return [term.scaled(-1) for term in self.terms(a)]
            case "add" | "sub", _:
                return self._sum(self._summands(node))
            case "mul", (a, b):
                return self._product(self.term(a), self.term(b))
            case "div", (_, b) if is_jump(node) and self.terms(b):
                return [atom(jump(write([self.term(b)._replace(coefficient=Fraction(1))], b)))]
            case "div", (a, b) if not self.terms(b):
                return [atom(build.div(a, self.visit(b)))]
            case "div", (a, b):
                return self._product(self.term(a), self.term(b).raised(-1))
            case "pow", (a, b):
                return self._power(a, self.visit(b))
        tidy = self.visit(node)
        return self.terms(tidy) if tidy.op in ARITHMETIC else [atom(tidy)]

    def _summands(self, node: Node) -> list[Term]:
        """A long sum leans left, and is read in one pass."""
        later = []
        while node.op in ("add", "sub") and node not in self._terms:
            terms = self.terms(node.args[1])
            later.append(terms if node.op == "add" else [term.scaled(-1) for term in terms])
            node = node.args[0]
        return [term for terms in (self.terms(node), *reversed(later)) for term in terms]

    def _power(self, base: Node, exponent: Node) -> list[Term]:
        term, power = self.term(base), exponent.value
        if exponent.op == "number" and power.denominator == 1 and (term.coefficient or power >= 0):
            bits = max(term.coefficient.numerator.bit_length(), term.coefficient.denominator.bit_length())
            if bits * abs(power) <= _POWER_BITS:
                return self._product(UNIT, term.raised(int(power)))
        return [atom(build.power(self.visit(base), exponent))]

    def _sum(self, terms: list[Term]) -> list[Term]:
        kept = collect(self._with_like_sums(terms))
        distributed = collect(part for term in kept for part in self._distribute(term))
        return gather_products(self, distributed if len(distributed) <= len(kept) else kept)

    def _with_like_sums(self, terms: list[Term]) -> list[Term]:
        """Σ(b - a) as -Σ(a - b), where another term holds that."""
        sums = dict.fromkeys(base for term in terms for base, _ in term.factors if base.op == "fold")
        for later in list(sums)[:0:-1]:
            if (other := self._opposite(later)) and other in sums:
                del sums[later]
                unit = atom(other).scaled(-1).times(atom(later).raised(-1))
                terms = [term.times(unit.raised(dict(term.factors).get(later, 0))) for term in terms]
        return terms

    def _distribute(self, term: Term) -> list[Term]:
        """A number times a sum, multiplied out."""
        if len(term.factors) != 1 or term.factors[0][1] != 1 or term.factors[0][0].op not in ("add", "sub"):
            return [term]
        return [part.times(term._replace(factors=())) for part in self.terms(term.factors[0][0])]

    def _product(self, a: Term, b: Term) -> list[Term]:
        for base, exponent in b.factors:
            a = a.times(self.as_factor_of(a, base).raised(exponent))
        term = self._merge_factors(a.times(b._replace(factors=())))
        return self._distribute(term) if term.coefficient == 1 else collect([term])

    def as_factor_of(self, term: Term, base: Node) -> Term:
        """`base`, as a multiple of a sum that the term already holds, so that 1 - z and z - 1 cancel."""
        if base.op in ("add", "sub"):
            mine = {part.key: part.coefficient for part in self.terms(base)}
            for other, _ in term.factors:
                theirs = {part.key: part.coefficient for part in self.terms(other)}
                if other.op in ("add", "sub") and mine.keys() == theirs.keys() and other.shape == base.shape:
                    ratios = {mine[key] / theirs[key] for key in mine}
                    if len(ratios) == 1:
                        return atom(other).scaled(ratios.pop())
        return atom(base)

    def _merge_factors(self, term: Term) -> Term:
        """The term with factors that belong together joined."""
        powers = dict(term.factors)
        for base, exponent in term.factors:
            if (replacement := self._tidying_factor(base, exponent, powers)) is not None:
                return self._merge_factors(term.times(replacement))
        return term

    def _tidying_factor(self, base: Node, exponent: int, powers: dict[Node, int]) -> Term | None:
        """A term worth 1 wherever the product has a value, that tidies this factor when multiplied in."""
        if exponent == 1 and (position := unit_position(base)):
            for other, power in powers.items():
                if not other.is_scalar and not unit_position(other):
                    entry = self.term(build.index(other, *position))
                    return entry.times(atom(other).raised(-1)).raised(power) if entry.coefficient or power > 0 else None
        if joined := self._joined_powers(base, powers):
            return joined
        if base.op != "map":
            return None
        x = base.args[-1] if base.args[0] is build.ZERO else base.args[0]
        if base.function == "sqrt" and exponent % 2 == 0 and (self.terms(x) or exponent > 0):
            return self.term(x).raised(exponent // 2).times(atom(base).raised(-exponent))
        if base.function == "abs" and exponent > 0:
            sign = self.visit(formula(FUNCTIONS["abs"].derivative, x=x))
            if powers.get(sign, 0) > 0:
                return self.term(x).times(Term(Fraction(1), ((base, -1), (sign, -1))))
        is_ramp = base.function == "relu" or (base.function == "max" and build.ZERO in base.args)
        if is_ramp and exponent > 0 and powers.get(step := build.entrywise("step", x), 0) > 0:
            return atom(step).raised(-1)
        return None

    def _joined_powers(self, power: Node, powers: dict[Node, int]) -> Term | None:
        """As `_tidying_factor`, for x^a/x^b and exp(a)*exp(b), where the exponents come to a whole number."""
        root, exponent = _as_power(power)
        if exponent is build.ONE:
            return None
        for other, times in powers.items():
            other_root, other_exponent = _as_power(other)
            if other is power or other_root is not root or other.shape != power.shape:
                continue
            parts = [build.mul(build.number(n), e) for n, e in ((powers[power], exponent), (times, other_exponent))]
            total = self.visit(build.add(*parts))
            both = Term(Fraction(1), ((power, -powers[power]), (other, -times)))
            if root is None and total is build.ZERO:
                return both
            if root and total.is_integer and root.shape == power.shape and root.free:
                return both.times(self.term(root).raised(int(total.value))) if self.terms(root) else None
            if other is root and exponent.op != "number" and self.weight(total) < self.weight(exponent):
                return both.times(atom(build.power(root, total)))
        return None

    def _without_sign(self, term: Term) -> Term:
        """-(y - z)*x as (z - y)*x."""
        for position, (base, exponent) in enumerate(term.factors):
            if term.coefficient < 0 and exponent == 1 and (flipped := self._opposite(base)):
                factors = (*term.factors[:position], (flipped, 1), *term.factors[position + 1 :])
                return Term(-term.coefficient, factors, term.decimal)
        return term

    def _opposite(self, node: Node) -> Node | None:
        """Minus a difference, or a sum of differences, if that needs no sign in front."""
        if (node.op, node.kind) == ("fold", "sum"):
            body = self._opposite(node.args[2])
            return body and self.finished(build.with_argument(node, 2, body))
        if node.op == "matmul" and node.args[1].op == "fold" and (right := self._opposite(node.args[1])):
            return self.finished(build.times(node.args[0], right))
        parts = self.terms(node) if node.op == "sub" else []
        if len(parts) == 2 and all(part.factors and part.factors[0][0].function != "step" for part in parts):
            return write([part.scaled(-1) for part in parts])
        return None


def _as_power(node: Node) -> tuple[Node | None, Node]:
    """The base, None for e, and the exponent."""
    if node.function == "exp":
        return None, node.args[0]
    return (node.args[0], node.args[1]) if node.op == "pow" else (node, build.ONE)
