"""Scalar formulas in SymPy's form and back. Each constant part that is not plain arithmetic is one letter."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from itertools import count
from random import Random
from typing import Any

import mpmath
import sympy
from sympy import S
from sympy.core.function import AppliedUndef

from derive.algebra import sign_sets
from derive.algebra.sign_sets import ANY, NEGATIVE, NIL, NONNEGATIVE, NONPOSITIVE, NONZERO, POSITIVE
from derive.calculus.integrals.circumstances import Circumstances, Stuck, compared
from derive.core import build
from derive.core.functions import FUNCTIONS, Smoothness
from derive.core.substitute import substitute
from derive.core.tree import Node
from derive.core.unparse import unparse
from derive.sympy_bridge.bounded import Budget
from derive.sympy_bridge.conversion import SympyReader
from derive.sympy_bridge.to_sympy import MAPS

ARITHMETIC: dict[str, Callable[..., Any]] = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "neg": lambda a: -a,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a / b,
    "pow": lambda a, b: a**b,
    "pi": lambda: S.Pi,
    "inf": lambda: S.Infinity,
}
_WORDS = {
    POSITIVE: "positive",
    NEGATIVE: "negative",
    NONNEGATIVE: "nonnegative",
    NONPOSITIVE: "nonpositive",
    NONZERO: "nonzero",
}
_RELATIONS = {POSITIVE: ">", NONNEGATIVE: ">=", NONZERO: "!="}
_DRAWS = 400
# What SymPy may spend on one integral, sum or limit, and again on the signs in it.
_CALLS = 600_000
_MOST_BITS = 4096


def is_analytic(node: Node) -> bool:
    return node.op == "map" and FUNCTIONS[node.function].smoothness is Smoothness.ANALYTIC


class Letters(SympyReader):
    """The letters of one integral, sum or limit."""

    def __init__(self, circumstances: Circumstances) -> None:
        super().__init__({S.Infinity: build.INF, S.NegativeInfinity: build.neg(build.INF)})
        self.done[S.EulerGamma] = build.neg(build.entrywise("digamma", build.ONE))
        self.circumstances = circumstances
        self.budget, self.sign_budget = Budget(_CALLS), Budget(_CALLS)
        # The limits that have been found, by the formula in a variable that grows.
        self.limits: dict[Any, Any] = {}
        self._letters: dict[Node, Any] = {}
        # The parts that vary but are not plain arithmetic, by the functions that stand for them.
        self.opaque: dict[Any, tuple[Node, Node]] = {}
        # The signs that were found for formulas in the letters, which a sample of them must have.
        self._signs: dict[Any, int] = {}

    def variable(self, local: Node, **facts: bool) -> Any:
        # The mark sorts it after the constants.
        symbol = sympy.Symbol(f"~{local.name}", real=True, **facts)
        self.done[symbol] = local
        return symbol

    def new_variable(self, **facts: bool) -> Any:
        sheet = self.circumstances.sheet
        taken = {*sheet.symbols, *sheet.definitions, *sheet.signatures, *[node.name for node in self.done.values()]}
        taken |= {variable.name for variable in self.circumstances.bound}
        names = (letter + (str(k) if k else "") for k in count() for letter in "uvzstwy")
        return self.variable(build.local(next(name for name in names if name not in taken)), **facts)

    def read(self, node: Node, x: Any = None) -> Any:
        """The scalar in SymPy's form, with `x` for the variable."""
        variable = self.done.get(x)
        if node is variable:
            return x
        if node.op == "number":
            return sympy.Rational(*node.value.as_integer_ratio())
        if (node.op in ARITHMETIC or is_analytic(node)) and all(arg.is_scalar for arg in node.args):
            return (ARITHMETIC.get(node.op) or MAPS[node.function])(*[self.read(arg, x) for arg in node.args])
        if variable and variable in node.free:
            function = sympy.Function(unparse(substitute(node, {variable: build.local("~")})), real=True)
            self.opaque[function] = (node, variable)
            return function(x)
        if node not in self._letters:
            word = _WORDS.get(self.circumstances.sign(node), "real")
            is_whole = node.is_variable and "integer" in self.circumstances.reader().properties(node)
            facts = {"real": True, word: True} | ({"integer": True} if is_whole else {})
            self._letters[node] = sympy.Symbol(unparse(node) + "′" * (node.op == "local"), **facts)
            self.done[self._letters[node]] = node
        return self._letters[node]

    def _read(self, expression: Any) -> Node:
        if expression.func in self.opaque:
            node, variable = self.opaque[expression.func]
            return substitute(node, {variable: self.visit(*expression.args)})
        if isinstance(expression, AppliedUndef):
            return build.entrywise(expression.name, self.visit(*expression.args))
        match expression.func, expression.args:
            case sympy.polygamma, (0, x):
                return build.entrywise("digamma", self.visit(x))
            case sympy.erfc, (x,):
                return self.visit(1 - sympy.erf(x))
            case sympy.zeta, (n, *start) if n.is_Integer and n > 1:
                name = "trigamma" if n == 2 else f"polygamma{n - 1}"
                return self.visit((-1) ** n * held(name, *start or [1]) / sympy.factorial(n - 1))
        return super()._read(expression)

    def _sum(self, expression: Any) -> Node:
        """a/2 + b/2 as (a + b)/2."""
        below, *others = {term.as_coeff_Mul(rational=True)[0].q for term in expression.args}
        if others or below == 1 or any(term.as_coeff_Mul()[1].as_numer_denom()[1] != 1 for term in expression.args):
            terms = [(not t.could_extract_minus_sign(), t) for t in expression.as_ordered_terms()]
            parts = [(is_added, self.visit(term if is_added else -term)) for is_added, term in terms]
            parts = [(not added, part.args[0]) if part.op == "neg" else (added, part) for added, part in parts]
            first = next((part for part in parts if part[0]), parts[0])
            return build.signed_sum([first, *[part for part in parts if part is not first]])
        return build.div(self.visit(expression * below), build.number(below))

    def _product(self, expression: Any) -> Node:
        """As a textbook has it: the roots under one sign, and no minus at the front of an exponent."""
        number, rest = expression.as_coeff_Mul(rational=True)
        above, below = ([build.number(int(part))] * (part != 1) for part in (abs(number.p), number.q))
        roots = []
        for factor in sorted(
            rest.as_ordered_factors(), key=lambda f: (f.func is sympy.exp, f.is_Pow and not f.exp.is_number)
        ):
            base, power = factor.args if factor.is_Pow else (factor, S.One)
            if base.is_Add and power.is_Integer and self.circumstances.plain_sign(self.visit(base)) == NEGATIVE:
                base, number = -base, number * (-1) ** power
            if abs(power) is S.Half and not any(symbol.name[0] == "~" for symbol in base.free_symbols):
                roots.append(base ** (2 * power))
            elif all(term.as_coeff_Mul()[0] < 0 for term in sympy.Add.make_args(power)):
                below.append(self._power(base, -power))
            else:
                above.append(self._power(base, power))
        if roots:
            inside = sympy.Mul(*roots)
            # SymPy has 1/√2 as √2/2.
            if (
                (whole := inside.as_coeff_Mul()[0]) > 1
                and number.q % whole == 0
                and inside.as_numer_denom()[0] == whole
            ):
                inside /= whole**2
                below[:1] = [build.number(int(number.q / whole))] * (number.q != whole)
            is_below = inside.as_numer_denom()[0] == 1
            side = below if is_below else above
            side.insert(
                sum(not part.args for part in side),
                build.entrywise("sqrt", self.visit(1 / inside if is_below else inside)),
            )
        result = reduce(build.mul, above or [build.ONE])
        result = build.div(result, reduce(build.mul, below)) if below else result
        return build.neg(result) if number < 0 else result

    def sign(self, constant: Any) -> int:
        """The signs that a formula in the letters can have."""
        if constant.is_Add and constant.has(S.Infinity, S.NegativeInfinity):
            return POSITIVE if S.Infinity in constant.args else NEGATIVE if S.NegativeInfinity in constant.args else ANY
        found = evident_sign(constant)
        if found in (POSITIVE, NEGATIVE, NIL) or not constant.free_symbols:
            return found
        if constant.is_Mul:
            return reduce(sign_sets.times, map(self.sign, constant.args))
        if constant.func is sympy.log:
            return self.sign(constant.args[0] - 1)
        if constant.is_Pow and self.sign(constant.base) == POSITIVE:
            return POSITIVE
        if constant.is_Pow and constant.exp.is_Integer:
            return sign_sets.raised(self.sign(constant.base), int(constant.exp))
        if constant.is_Add and (by_terms := reduce(sign_sets.plus, map(self.sign, constant.args))) in (
            POSITIVE,
            NEGATIVE,
        ):
            return by_terms
        shares = (1 - constant).args if (1 - constant).is_Mul else ()
        if shares and all(self.side(share) == 1 == self.side(1 - share) for share in shares):
            return POSITIVE
        if constant.is_Add and (factored := sympy.factor(constant)).is_Mul and factored.args[0] != -1:
            return found & self.sign(factored)
        self._signs[constant] = found = found & self.circumstances.sign(self.visit(constant)) or ANY
        return found

    def side(self, constant: Any) -> int:
        return {POSITIVE: 1, NEGATIVE: -1}.get(self.sign(constant), 0)

    def require(self, constant: Any, allowed: int = POSITIVE, is_needed: bool = True) -> bool:
        """Makes it a condition that the constant has these signs, unless that is known. False if it can't have them."""
        found = self.sign(constant)
        if found & allowed and found & ~allowed:
            if not constant.free_symbols:
                raise Stuck
            factors = [f.as_base_exp() for f in sympy.Mul.make_args(sympy.factor(constant))]
            unsure = [(base, power) for base, power in factors if not self.side(base)]
            sure = sympy.Mul(*[self.side(base) ** power for base, power in factors if self.side(base)])
            if allowed == NONZERO and (unsure[1:] or unsure[0][1] != 1):
                return all(self.require(base, allowed, is_needed) for base, _ in unsure)
            gap = sure * sympy.Mul(*[base ** (power if power > 0 else -power) for base, power in unsure])
            self._signs[gap] = allowed
            self.circumstances.ask(self.comparison(gap, _RELATIONS[allowed]), is_needed)
        return bool(found & allowed)

    def comparison(self, gap: Any, relation: str) -> Node:
        """gap > 0 or the like, with no minus sign on either side, and a number on the right."""
        terms = sympy.Add.make_args(gap)
        right = -sympy.Add(*[term for term in terms if term.could_extract_minus_sign()])
        if (gap + right).is_number:
            return build.compare(relation.replace(">", "<"), self.visit(right), self.visit(gap + right))
        if right == 0 and gap.is_Add and (number := gap.as_coeff_Add()[0]):
            right = -number
        return compared(build.sub(self.visit(gap + right), self.visit(right)), relation)

    def sample(self, *formulas: Any) -> dict[Any, Any]:
        """Numbers of no significance for the letters, with the signs that are known. Raises Stuck if none are found."""
        known = {gap: signs for gap, signs in self._signs.items() if signs != ANY}
        read = set().union(*[S(formula).free_symbols for formula in (*formulas, *known)])
        letters = sorted(read.intersection(self._letters.values()), key=str)
        random = Random(0)
        for _ in range(_DRAWS):
            point = {
                letter: (S(random.randint(1, 6)) if letter.is_integer else S(random.randint(20, 320)) / 97)
                * (1 if letter.is_nonnegative else -1 if letter.is_nonpositive else random.choice((1, 1, -1)))
                for letter in letters
            }
            if all(not evident_sign(gap.xreplace(point)) & ~signs for gap, signs in known.items()):
                return point
        raise Stuck


def held(function: str, argument: Any) -> Any:
    """A function of the sheet language that SymPy leaves as it is, so that Γ(3) can be shown."""
    return sympy.Function(function)(argument)


def evident_sign(formula: Any) -> int:
    """The signs that SymPy's assumptions allow."""
    if formula.is_extended_positive or formula.is_extended_negative or formula.is_zero:
        return POSITIVE if formula.is_extended_positive else NEGATIVE if formula.is_extended_negative else NIL
    return NONNEGATIVE if formula.is_nonnegative else NONPOSITIVE if formula.is_nonpositive else ANY


def _exp(x: Any) -> Any:
    if mpmath.mag(x) > _MOST_BITS:
        raise OverflowError
    return mpmath.exp(x)


def in_numbers(formula: Any, x: Any, point: dict[Any, Any]) -> Callable[[Any], Any]:
    """The formula as an mpmath function of x alone, by which what SymPy proposes is checked."""
    plain = sympy.Symbol("x")
    formula = S(formula).xreplace({**point, x: plain})
    if formula.has(S.ComplexInfinity, S.NaN):
        raise Stuck
    formula = formula.replace(
        lambda part: part.is_Pow and part.exp.has(plain) and not part.base.is_nonpositive,
        lambda part: sympy.exp(part.exp * sympy.log(part.base), evaluate=False),
    )
    return sympy.lambdify(plain, formula, [{"exp": _exp}, "mpmath"], docstring_limit=0)


def agree(a: Any, b: Any, tolerance: float = 1e-9) -> bool:
    return bool(abs(a - b) <= tolerance * (abs(a) + tolerance))
