"""All that is known of each entry-by-entry function, in one record. Every reading takes its table from here.

Formulas are sheet text in the parameters, with `y` for the function's own value; `syntax.record_formulas` reads them.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from fractions import Fraction
from functools import partial
from math import factorial
from typing import Any, Literal, NamedTuple

from derive.core.limits import POLYGAMMA_DEPTH


class Interval(NamedTuple):
    """Its ends are sheet text; '' is an infinite end."""

    low: str = ""
    high: str = ""
    has_low: bool = False
    has_high: bool = False


REALS, POSITIVE, NONNEGATIVE = Interval(), Interval("0"), Interval("0", has_low=True)


class Parity(IntEnum):
    """f(-x) is this times f(x)."""

    ODD, NEITHER, EVEN = -1, 0, 1


class Monotony(Enum):
    NEITHER, NONDECREASING, INCREASING = range(3)


class Curvature(IntEnum):
    CONCAVE, NEITHER, CONVEX = -1, 0, 1


class Smoothness(Enum):
    """Inside its domain, it is analytic, or continuous with kinks, or it has jumps."""

    ANALYTIC, KINKED, JUMPING = range(3)


@dataclass(frozen=True)
class Function:
    name: str
    parameters: tuple[str, ...] = ("x",)
    synonyms: tuple[str, ...] = ()
    # It has a value in `domain`, but for the points at which `regular` fails: poles, as a rule.
    domain: Interval = REALS
    regular: str = ""
    # Where its poles are this integer and all those below.
    last_pole: int | None = None
    # The next four hold wherever it has a value or, if it has a `branch`, only there. A branch holds no pole.
    branch: Interval | None = None
    range: Interval = REALS
    # Of a function of two numbers, in each of them.
    monotony: Monotony = Monotony.NEITHER
    curvature: Curvature = Curvature.NEITHER
    inverse: str = ""
    parity: Parity = Parity.NEITHER
    smoothness: Smoothness = Smoothness.ANALYTIC
    is_whole_valued: bool = False
    # It overflows, or rounds to its limit, long before the expressions that it stands in do.
    is_extreme: bool = False
    # By x.
    derivative: str = ""
    # The same function in terms of others, for a reading that has no rule of its own for it.
    definition: str = ""
    # Its exact values, by argument, and at every integer at which it has one.
    values: Mapping[int | Fraction, str] = field(default_factory=dict)
    at_integers: str = ""
    # f(x + 1), linear in y, for a function with a `last_pole`. It holds wherever f(x) has a value.
    recurrence: str = ""
    # Its name in each library, where that is not `name`; None where the library lacks it.
    arb: str | None = ""
    numpy: str | None = ""
    mpmath: str | None = ""
    sympy: str | None = ""
    # SciPy's and mpmath's names for its logarithm on its branch, where that keeps it from overflowing.
    logarithm: tuple[str, str] | None = None
    # The operator or the Greek letter by which it is written, where that is not `name`.
    latex: str = ""
    # It is this derivative of the function that `latex` names. Each library takes the order beside x.
    order: int = 0

    @property
    def is_total(self) -> bool:
        """Whether it has a value at every real number."""
        return self.domain == REALS and not self.regular

    @property
    def may_overflow(self) -> bool:
        return self.is_extreme and not self.range.high

    def name_in(self, library: Literal["arb", "numpy", "mpmath", "sympy"]) -> str | None:
        own = getattr(self, library)
        return self.name if own == "" else own

    def taken_from(self, module: Any) -> Callable[..., Any] | None:
        """The function itself, from the module mpmath or sympy."""
        if not (name := self.name_in(module.__name__)):
            return None
        return partial(getattr(module, name), self.order) if self.order else getattr(module, name)

    def on_balls(self) -> Callable[..., Any] | None:
        """The function on Arb's real balls."""
        from flint import acb, arb

        if not (name := self.name_in("arb")):
            return None
        if not self.order:
            return getattr(arb, name)
        return lambda x: getattr(acb(x), name)(self.order).real if x > -POLYGAMMA_DEPTH else arb.nan()


_ODD, _EVEN = Parity.ODD, Parity.EVEN
_INCREASING, _NONDECREASING = Monotony.INCREASING, Monotony.NONDECREASING
_CONVEX, _CONCAVE = Curvature.CONVEX, Curvature.CONCAVE
_KINKED, _JUMPING = Smoothness.KINKED, Smoothness.JUMPING
_HALF = Fraction(1, 2)
# Past the highest order that `diff` takes.
_HIGHEST_POLYGAMMA = 64
_UNIT = Interval("-1", "1", True, True)


def _logarithm(base: int) -> Function:
    return Function(
        f"log{base}",
        domain=POSITIVE,
        monotony=_INCREASING,
        curvature=_CONCAVE,
        inverse=f"{base}^y",
        derivative=f"1/(x*log({base}))",
        definition=f"log(x)/log({base})",
        values={1: "0"},
        arb=None,
        mpmath=None,
        sympy=None,
    )


def _polygamma(order: int) -> Function:
    """digamma, or its derivative of this order."""

    def name(k: int) -> str:
        return ("digamma", "trigamma")[k] if k < 2 else f"polygamma{k}"

    is_odd = order % 2 == 1
    exact: list[dict[int | Fraction, str]] = [{_HALF: "digamma(1) - 2*log(2)"}, {1: "pi^2/6", _HALF: "pi^2/2"}]
    library = "polygamma" if order else "digamma"
    return Function(
        name(order),
        regular="x > 0 or x != floor(x)",
        last_pole=0,
        branch=POSITIVE,
        range=POSITIVE if is_odd else Interval(high="0") if order else REALS,
        monotony=Monotony.NEITHER if is_odd else _INCREASING,
        curvature=_CONVEX if is_odd else _CONCAVE,
        derivative=f"{name(order + 1)}(x)" if order < _HIGHEST_POLYGAMMA else "",
        values=exact[order] if order < 2 else {},
        recurrence=f"y {'-' if is_odd else '+'} {factorial(order)}/x^{order + 1}",
        arb=library,
        numpy=f"scipy.special.{library}",
        mpmath=library,
        sympy=library,
        latex=r"\psi",
        order=order,
    )


_RECORDS = (
    Function(
        "exp",
        range=POSITIVE,
        monotony=_INCREASING,
        curvature=_CONVEX,
        inverse="log(y)",
        is_extreme=True,
        derivative="y",
        values={0: "1"},
    ),
    Function(
        "log",
        synonyms=("ln",),
        domain=POSITIVE,
        monotony=_INCREASING,
        curvature=_CONCAVE,
        inverse="exp(y)",
        derivative="1/x",
        values={1: "0"},
    ),
    _logarithm(2),
    _logarithm(10),
    Function(
        "sqrt",
        domain=NONNEGATIVE,
        range=NONNEGATIVE,
        monotony=_INCREASING,
        curvature=_CONCAVE,
        inverse="y^2",
        derivative="1/(2*y)",
    ),
    Function(
        "factorial",
        regular="x > -1 or x != floor(x)",
        last_pole=-1,
        branch=Interval("-1"),
        range=POSITIVE,
        is_extreme=True,
        values={0: "1", Fraction(-1, 2): "sqrt(pi)"},
        recurrence="(x + 1)*y",
        arb=None,
        numpy=None,
    ),
    Function(
        "Gamma",
        regular="x > 0 or x != floor(x)",
        last_pole=0,
        branch=POSITIVE,
        range=POSITIVE,
        curvature=_CONVEX,
        is_extreme=True,
        derivative="y*digamma(x)",
        values={_HALF: "sqrt(pi)"},
        at_integers="factorial(x - 1)",
        recurrence="x*y",
        arb="gamma",
        numpy="scipy.special.gamma",
        mpmath="gamma",
        sympy="gamma",
        logarithm=("scipy.special.gammaln", "loggamma"),
        latex=r"\Gamma",
    ),
    *map(_polygamma, range(_HIGHEST_POLYGAMMA + 1)),
    Function("sin", range=_UNIT, parity=_ODD, derivative="cos(x)", values={0: "0"}),
    Function("cos", range=_UNIT, parity=_EVEN, derivative="-sin(x)", values={0: "1"}),
    Function(
        "tan", regular="cos(x) != 0", parity=_ODD, derivative="1 + y^2", definition="sin(x)/cos(x)", values={0: "0"}
    ),
    Function(
        "asin",
        synonyms=("arcsin",),
        domain=_UNIT,
        range=Interval("-pi/2", "pi/2", True, True),
        parity=_ODD,
        monotony=_INCREASING,
        inverse="sin(y)",
        derivative="1/sqrt(1 - x^2)",
        values={0: "0", _HALF: "pi/6", 1: "pi/2"},
        numpy="arcsin",
        latex=r"\arcsin",
    ),
    Function(
        "acos",
        synonyms=("arccos",),
        domain=_UNIT,
        range=Interval("0", "pi", True, True),
        inverse="cos(y)",
        derivative="-1/sqrt(1 - x^2)",
        definition="pi/2 - asin(x)",
        values={-1: "pi", -_HALF: "2*pi/3", 0: "pi/2", _HALF: "pi/3", 1: "0"},
        numpy="arccos",
        latex=r"\arccos",
    ),
    Function(
        "atan",
        synonyms=("arctan",),
        range=Interval("-pi/2", "pi/2"),
        parity=_ODD,
        monotony=_INCREASING,
        inverse="tan(y)",
        derivative="1/(1 + x^2)",
        values={0: "0", 1: "pi/4"},
        numpy="arctan",
        latex=r"\arctan",
    ),
    Function(
        "sinh",
        parity=_ODD,
        monotony=_INCREASING,
        is_extreme=True,
        derivative="cosh(x)",
        definition="(exp(x) - exp(-x))/2",
        values={0: "0"},
    ),
    Function(
        "cosh",
        range=Interval("1", has_low=True),
        parity=_EVEN,
        curvature=_CONVEX,
        is_extreme=True,
        derivative="sinh(x)",
        definition="(exp(x) + exp(-x))/2",
        values={0: "1"},
    ),
    Function(
        "tanh",
        range=Interval("-1", "1"),
        parity=_ODD,
        monotony=_INCREASING,
        inverse="log((1 + y)/(1 - y))/2",
        is_extreme=True,
        derivative="1 - y^2",
        definition="2*sigmoid(2*x) - 1",
        values={0: "0"},
    ),
    Function(
        "sigmoid",
        range=Interval("0", "1"),
        monotony=_INCREASING,
        inverse="log(y/(1 - y))",
        is_extreme=True,
        derivative="y*(1 - y)",
        definition="1/(1 + exp(-x))",
        values={0: "1/2"},
        arb=None,
        numpy="scipy.special.expit",
        mpmath=None,
        sympy=None,
        latex=r"\sigma",
    ),
    Function(
        "erf",
        range=Interval("-1", "1"),
        parity=_ODD,
        monotony=_INCREASING,
        derivative="2*exp(-x^2)/sqrt(pi)",
        values={0: "0"},
        numpy="scipy.special.erf",
    ),
    Function(
        "abs",
        range=NONNEGATIVE,
        parity=_EVEN,
        curvature=_CONVEX,
        smoothness=_KINKED,
        derivative="step(x) - step(-x)",
        arb=None,
        sympy="Abs",
        mpmath="fabs",
    ),
    Function(
        "relu",
        range=NONNEGATIVE,
        monotony=_NONDECREASING,
        curvature=_CONVEX,
        smoothness=_KINKED,
        derivative="step(x)",
        definition="max(x, 0)",
        arb=None,
        numpy=None,
        mpmath=None,
        sympy=None,
    ),
    Function(
        "max",
        ("x", "z"),
        monotony=_NONDECREASING,
        curvature=_CONVEX,
        smoothness=_KINKED,
        definition="(x + z + abs(x - z))/2",
        numpy="maximum",
        mpmath=None,
        sympy="Max",
    ),
    Function(
        "min",
        ("x", "z"),
        monotony=_NONDECREASING,
        curvature=_CONCAVE,
        smoothness=_KINKED,
        definition="(x + z - abs(x - z))/2",
        numpy="minimum",
        mpmath=None,
        sympy="Min",
    ),
    Function(
        "sign", range=_UNIT, parity=_ODD, monotony=_NONDECREASING, smoothness=_JUMPING, derivative="0/x", arb=None
    ),
    # It stands for the derivative of relu, so it has no value at 0.
    Function(
        "step",
        regular="x != 0",
        range=Interval("0", "1", True, True),
        monotony=_NONDECREASING,
        smoothness=_JUMPING,
        derivative="0/x",
        definition="(1 + sign(x))/2",
        arb=None,
        numpy=None,
        mpmath=None,
        sympy=None,
    ),
    Function("floor", monotony=_NONDECREASING, smoothness=_JUMPING, is_whole_valued=True, derivative="0/(x - y)"),
    Function(
        "ceil",
        monotony=_NONDECREASING,
        smoothness=_JUMPING,
        is_whole_valued=True,
        derivative="0/(x - y)",
        definition="-floor(-x)",
        sympy="ceiling",
    ),
)
FUNCTIONS = {function.name: function for function in _RECORDS}
