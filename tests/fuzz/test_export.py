"""Random sheets through SymPy's `subs`, `diff` and `lambdify` on mpmath, with symbolic sizes and with entries."""

from collections import Counter
from dataclasses import replace
from functools import partial

import mpmath as mp
import numpy as np
import pytest
import sympy

from tests.fuzz import truth
from tests.fuzz.generators import CALLABLES
from tests.fuzz.routes import ROUNDS, ROUTES, SEED, Refused, Route, compare, described, load, with_phi
from tests.fuzz.sheets import GENERATORS, Draw, plain, random_case
from tests.fuzz.terms import GIVENS, Term, words


def values(case):
    matrices = {
        name: sympy.Matrix([list(map(sympy.Rational, row)) for row in rows]) for name, rows in case.givens.items()
    }
    found = matrices | case.sizes
    for name, matrix in matrices.items():
        found |= {f"{name}_{{{i + 1},{j + 1}}}": matrix[i, j] for i, j in np.ndindex(matrix.shape)}
        found |= {f"{name}_{{{i + 1}}}": matrix[i, 0] for i in range(matrix.rows)}
    return lambda symbol: found[symbol.name] if symbol.is_Matrix else sympy.Matrix([found[symbol.name]])[0]


def listed(value):
    return np.array(value.tolist() if hasattr(value, "rows") else value, object)


def on_mpmath(formula, case):
    symbols = sorted(formula.free_symbols, key=str)
    function = sympy.lambdify(symbols, with_phi(formula), [CALLABLES, "mpmath"], docstring_limit=0)
    with mp.workdps(40):
        exact = list(map(values(case), symbols))
        return listed(function(*[mp.matrix(x.tolist()) if x.is_Matrix else mp.mpf(x.p) / x.q for x in exact]))


def substituted(formula, case):
    if words(case.text()) & {"phi", "ell"}:
        raise Refused
    assert sympy.latex(formula)
    value = values(case)
    result = formula.subs([(symbol, value(symbol)) for symbol in formula.free_symbols]).doit().evalf(40)
    if result.has(sympy.nan, sympy.zoo):
        raise Refused("not finite")
    return listed(result)


def exported(evaluate, symbolic, entries, case, folder):
    return evaluate(load(case.text(symbolic), folder).sympy("answer", entries=entries), case)


def differentiated(evaluate, symbolic, entries, case, folder):
    """SymPy takes the gradient that the sheet asks for."""
    if case.term.generator != "grad":
        raise Refused
    body, variable = case.term.parts
    sheet = load(case.sheet([*body.lines, f"answer = {body.text}", f"other = {variable.text}"], symbolic), folder)
    formula, (symbol,) = sheet.sympy("answer", entries=entries), sheet.symbols(variable.text, entries=entries)
    if formula.free_symbols.isdisjoint(symbol.free_symbols):
        raise Refused
    gradient = sympy.diff(formula, symbol)
    if gradient.has(sympy.Derivative, sympy.DiracDelta):
        raise Refused("SymPy has no number for the slope of a step")
    return evaluate(gradient, case)


def refusing(route, *arguments):
    """A derivative's formula may divide by zero, or invert a singular matrix, where the truth has a limit."""
    try:
        return route(*arguments)
    except (ValueError, ZeroDivisionError) as error:
        raise Refused(f"{error!r}") from error


WAYS = {
    "symbolic sizes": (on_mpmath, True, False),
    "substituted": (substituted, True, False),
    "entries": (on_mpmath, False, True),
}


@pytest.mark.parametrize("round_", range(SEED, SEED + ROUNDS))
@pytest.mark.parametrize("route", [exported, differentiated])
def test_sympy_gives_the_truth(route, round_, tmp_path, monkeypatch):
    faults, outcomes = [], Counter()
    for place, generator in enumerate(GENERATORS):
        case = random_case(f"export {round_} {generator}", generator, 2)
        read = [name for name in GIVENS if name in words(case.term.text)]
        if (place + round_) % 4 or not read:
            continue
        if route is differentiated:
            total = Term("", "11", "sum(sin({0}))", lambda point, a: truth.total(truth.sin(a(point))), (case.term,))
            case = replace(case, term=Draw.gradient(total, plain(GIVENS[read[place % len(read)]])))
        try:
            true = case.truth()
        except truth.Unsure:
            continue
        for name, way in WAYS.items() if truth.is_defined(true) else ():
            monkeypatch.setitem(ROUTES, name, Route(partial(refusing, route, *way), 1e-30, 1e-18, is_formula=True))
            result = compare(case, true, name, tmp_path)
            outcomes[result.outcome] += 1
            if result.is_fault:
                faults.append(described(case, name, result, tmp_path))
    assert not faults, "\n".join(faults)
    # About half of the random terms have no derivative that SymPy can take.
    assert outcomes["right"] > (0.5 if route is exported else 0.3) * outcomes.total(), outcomes
