"""Every way in which the public interface gives a value, and the comparison of each with the truth."""

import os
import signal
import warnings
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from inspect import signature
from itertools import cycle
from typing import NamedTuple

import mpmath as mp
import numpy as np
import sympy

import derive
from tests.fuzz import truth
from tests.fuzz.generators import CALLABLES, PHI, TABLE
from tests.fuzz.sheets import GENERATORS, plain, random_case
from tests.fuzz.terms import CLAUSE, SELECTOR, words

ROUNDS = int(os.environ.get("DERIVE_FUZZ_ROUNDS", "1"))
SEED = int(os.environ.get("DERIVE_FUZZ_SEED", "0"))
_SECONDS = 3


class Refused(Exception):
    """The route gives no number, and says so."""


class TooSlow(BaseException):
    pass


@contextmanager
def time_limit():
    """In processor time, so that a busy machine changes nothing."""

    def stop(*_):
        raise TooSlow

    before = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, _SECONDS, 1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def load(text, folder):
    (folder / "table.csv").write_text(TABLE)
    (folder / "sheet.drv").write_text(text)
    return derive.load(folder / "sheet.drv")


def _symbolic(case, folder):
    """The sheet without givens. There `at` chooses the size of a symbol, so the sizes must fit with the givens too."""
    if any(term.generator == "at resizing one" for term in case.term.walk()):
        _exact(case.declared(), folder)
    return load(case.text(symbolic=True), folder)


def _digits(answer):
    entries = answer.decimal(30)
    if entries is None:
        raise Refused
    return np.array(entries, object).reshape(answer.shape)


def callables(function, case):
    """Those of the sheet. A third derivative is an input only of a function that needs it."""
    unused = {"diff_diff_diff_phi", "jacobian_hessian_ell"} - signature(function).parameters.keys()
    named = words(case.text())
    return {name: own for name, own in CALLABLES.items() if name.rpartition("_")[2] in named and name not in unused}


def with_phi(formula):
    """SymPy's formula with the declared function put in, if it has a derivative of that."""
    if not formula.has(sympy.Subs):
        return formula
    formula = formula.replace(sympy.Function("phi", real=True), PHI)
    return formula.doit() if formula.has(sympy.Subs) else formula


def _called(function, case, **arguments):
    try:
        return function(**arguments, **callables(function, case))
    except (ValueError, FloatingPointError) as error:
        raise Refused from error


def _exact(case, folder):
    return _digits(load(case.text(), folder).solve()["answer"])


def _numpy(case, folder):
    return _digits(load(case.text(), folder).solve(numpy=True)["answer"])


def _mpmath(case, folder):
    with mp.workdps(40):
        return _called(load(case.text(), folder).lambdify("answer", "mpmath"), case)


def _lambdify(case, folder):
    """A function made without the givens, and then called with them."""
    text = case.text(symbolic=True)
    arguments = {name: np.array(rows, float) for name, rows in case.givens.items()}
    arguments = {name: value.item() if name in "st" else value for name, value in arguments.items()} | case.sizes
    function = _symbolic(case, folder).lambdify("answer")
    arguments = {name: value for name, value in arguments.items() if name in words(text)}
    if case.givens.keys() & arguments.keys() - signature(function).parameters.keys() and not truth.is_defined(
        case.truth()
    ):
        raise Refused  # A derivative that does not read a symbol can't check that symbol's domain.
    with np.errstate(divide="raise", invalid="raise"):
        return _called(function, case, **arguments)


def _formula(case, folder):
    """The formula that the sheet without givens prints, read back with them."""
    answer = _symbolic(case, folder).solve()["answer"]
    entries = answer.exact_entries()
    if entries is None:
        raise Refused
    lines = [*case.term.lines, *(f"entry{place} = ({entry})" for place, entry in enumerate(entries))]
    declared = case.declared()
    try:
        load(declared.sheet(lines, symbolic=True), folder)
    except derive.SheetError as error:
        raise AssertionError(f"{entries} can't be read back: {error.message}") from None
    conditions = answer.record().get("where", [])
    solution = load(declared.sheet(lines), folder).solve()
    for condition in conditions:
        try:
            load(declared.sheet([*lines, f"assume {condition}"]), folder).solve()
        except derive.SheetError:
            # The formula says nothing of givens that break its conditions.
            raise Refused from None
    return np.concatenate([_digits(solution[f"entry{place}"]).ravel() for place in range(len(entries))] or [[]])


def _sympy(case, folder, symbolic=False):
    """By SymPy's own `lambdify`, with the sheet's values for the formula's symbols."""
    formula = (_symbolic(case, folder) if symbolic else load(case.text(), folder)).sympy("answer")
    symbols = sorted(formula.free_symbols, key=str)
    values = {name: np.array(rows, float) for name, rows in case.givens.items()} | case.sizes
    # A name that is defined by numbers alone is a given too.
    for term in case.term.walk():
        if term.generator == "name" and term.text in map(str, symbols):
            values[term.text] = replace(case, term=term).truth().astype(float)
    arguments = [values[symbol.name] if symbol.is_Matrix else np.ravel(values[symbol.name])[0] for symbol in symbols]
    try:
        return sympy.lambdify(symbols, with_phi(formula), [CALLABLES, "scipy", "numpy"])(*arguments)
    except np.linalg.LinAlgError as error:
        raise Refused from error


class Route(NamedTuple):
    value: object
    rounding: float  # The relative error of one operation.
    tolerance: float
    # A formula holds wherever its expression has a value, and says nothing of other points.
    is_formula: bool = False


ROUTES = {
    "exact": Route(_exact, 1e-130, 1e-22),
    "numpy": Route(_numpy, 1e-13, 1e-7),
    "lambdify": Route(_lambdify, 1e-13, 1e-7),
    "mpmath": Route(_mpmath, 1e-16, 1e-20),
    "formula": Route(_formula, 1e-130, 1e-22, is_formula=True),
    "sympy": Route(_sympy, 1e-13, 1e-7, is_formula=True),
    "sympy of symbols": Route(partial(_sympy, symbolic=True), 1e-13, 1e-7, is_formula=True),
}


def agree(a, b, tolerance):
    """Whether both have no value, or the same one."""
    if not (truth.is_defined(a) and truth.is_defined(b)):
        return truth.is_defined(a) == truth.is_defined(b)
    scale = 1 + max(map(abs, a.flat), default=0)
    return a.size == b.size and all(abs(x - y) <= tolerance * scale for x, y in zip(a.flat, b.flat))


def is_stable(case, true, rounding, tolerance):
    """Whether the truth stands when each term is rounded. At a tie or a singular matrix it need not."""
    try:
        return all(agree(true, case.truth((rounding, seed)), tolerance) for seed in range(6))
    except truth.Unsure:
        return False


def ordinary_sheets(count, generators=GENERATORS, depth=2):
    """Texts for other tests: each has an exact value, at no tie or kink, and needs no file and no function."""
    for seed, generator in enumerate(cycle(generators)):
        case = random_case(seed, generator, depth)
        try:
            true = case.truth()
            if words(case.text()) & {"read", "phi", "ell"} or not truth.is_defined(true):
                continue
            with mp.workdps(truth.DIGITS):
                if not agree(true, case.truth((1e-13, 0)), 1e-10):
                    continue
            derive.parse(case.text()).solve()["answer"]
        except (truth.Unsure, derive.SheetError):
            continue
        yield case.text()
        if not (count := count - 1):
            return


class Result(NamedTuple):
    outcome: str  # "right", "refused", "slow", "unstable", or a fault: "wrong", "no value" or "crash".
    detail: str = ""

    @property
    def is_fault(self):
        return self.outcome in ("wrong", "no value", "crash")


def compare(case, true, name, folder):
    route = ROUTES[name]
    if route.is_formula and not truth.is_defined(true):
        return Result("refused")
    try:
        with time_limit(), warnings.catch_warnings(action="ignore"):
            found = np.asarray(route.value(case, folder))
    except (derive.SheetError, Refused) as error:
        return Result("refused", str(error.__cause__ or error))
    except TooSlow:
        return Result("slow")
    except Exception as error:
        return Result("crash", f"{type(error).__name__}: {error}")
    with mp.workdps(truth.DIGITS):
        entries = [mp.mpmathify(entry) for entry in found.ravel().tolist()]
        if not all(mp.isfinite(entry) and mp.im(entry) == 0 for entry in entries):
            return Result("refused", "not finite")
        is_shaped = found.ndim < 2 or found.shape == true.shape
        if is_shaped and agree(true, truth.array([*map(mp.re, entries)]), route.tolerance):
            return Result("right")
        if not is_stable(case, true, route.rounding, max(route.tolerance, route.rounding * 1e6)):
            return Result("unstable")
    shown = [[mp.nstr(entry, 12) for entry in side] for side in (entries, true.flat)]
    return Result("wrong" if truth.is_defined(true) else "no value", "it gives {}; the truth is {}".format(*shown))


def _smaller(term):
    """Terms with one piece less, roughly the smallest first."""
    values = [part for part in dict.fromkeys(term.walk()) if part.shape[1] not in (CLAUSE, SELECTOR)]
    yield from sorted(values[1:], key=lambda part: len(part.text))
    for part in dict.fromkeys(term.walk()):
        if part.shape[1] != CLAUSE:
            for other in (plain(part.shape), *(inner for inner in part.parts if inner.shape == part.shape)):
                yield term.replaced(part, other)


def shrunk(case, is_faulty):
    """A smaller case that still has the fault."""
    for term in _smaller(case.term):
        smaller = replace(case, term=term)
        try:
            if len(smaller.text()) < len(case.text()) and is_faulty(smaller):
                return shrunk(smaller, is_faulty)
        except (truth.Unsure, KeyError):  # A KeyError is an index that has lost its loop.
            continue
    return case


def described(case, name, result, folder):
    """The smallest sheet that is found to fail as the case did, and how it fails."""

    def outcome(other):
        return compare(other, other.truth(), name, folder)

    case = shrunk(case, lambda other: outcome(other).outcome == result.outcome)
    return f"# {name}, {result.outcome}: {outcome(case).detail}\n{case.text()}"
