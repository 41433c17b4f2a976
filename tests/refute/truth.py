"""Judges a counterexample without the evaluator: its values are typed into the sheet, which mpmath then works out."""

import mpmath

import derive
from tests.internals import unparse, verdict_steps

DIGITS = 1200


def fails_with(text, verdict):
    values = {name: unparse(value) for name, value in verdict.counterexample.items()}
    lines = [line for line in text.splitlines() if not line.startswith(("prove", "disprove"))]
    lines += [f"{name} = {value}" for name, value in values.items()]

    def value_of(expression):
        found = derive.parse("\n".join([*lines, f"wanted = {expression}"])).lambdify("wanted", "mpmath")()
        return mpmath.matrix(found.tolist() if hasattr(found, "tolist") and getattr(found, "ndim", 1) else [found])

    with mpmath.workdps(DIGITS):
        return JUDGES[verdict.claim.kind](verdict, list(map(unparse, verdict.claim.parts)), list(values), value_of)


def breaks(left, relation, right):
    if (left.rows, left.cols) != (right.rows, right.cols) and 1 not in (left.rows * left.cols, right.rows * right.cols):
        return True
    left, right = (
        list(side) * (len(list(other)) if len(list(side)) == 1 else 1) for side, other in ((left, right), (right, left))
    )
    gaps = [0 if abs(b - a) < mpmath.mpf(10) ** -500 else b - a for a, b in zip(left, right)]
    holds = {"=": [0], "!=": [-1, 1], "<": [1], "<=": [0, 1], ">": [-1], ">=": [-1, 0]}[relation]
    return any(mpmath.sign(gap) not in holds for gap in gaps)


def chain(verdict, parts, _, value_of):
    left, right = map(value_of, parts[verdict.link - 1 : verdict.link + 1])
    return breaks(left, verdict.claim.relations[verdict.link - 1], right)


def symmetric(_, parts, __, value_of):
    matrix = value_of(parts[0])
    return breaks(matrix, "=", matrix.T)


def psd(verdict, parts, names, value_of):
    if symmetric(verdict, parts, names, value_of):
        return True
    return value_of(f"{names[-1]}'*({parts[0]})*{names[-1]}")[0] < 0


def kernel(verdict, parts, names, value_of):
    points = next(name for name in names if name.startswith("points"))
    function, every = parts[2].partition("(")[0], f"1..cols({points})"
    gram = f"[{function}({points}[:, i], {points}[:, j]) for i in {every}, j in {every}]"
    return psd(verdict, [gram], names, value_of)


def convex(_, parts, names, value_of):
    objective, variable = parts
    a, b = (f"{variable}_{end}" for end in "ab")
    at_a = value_of(f"at({objective}, {variable} = {a})")[0]
    try:
        at_b = value_of(f"at({objective}, {variable} = {b})")[0]
    except (ZeroDivisionError, ValueError, derive.SheetError):
        return True
    if not isinstance(at_b, mpmath.mpf) or not mpmath.isfinite(at_b):
        return True
    return value_of(f"at({objective}, {variable} = ({a} + {b})/2)")[0] > (at_a + at_b) / 2


def minimizes(verdict, parts, names, value_of):
    point, objective, variable = parts
    if any(
        "not among the values allowed" in part
        for step in verdict_steps(verdict)
        for part in step.caption
        if isinstance(part, str)
    ):
        return min(value_of(point)) <= 0 or "integer" in verdict.derived.sheet.properties(variable)
    return (
        value_of(f"at({objective}, {variable} = {point})")[0]
        > value_of(f"at({objective}, {variable} = {names[-1]})")[0]
    )


JUDGES = {judge.__name__: judge for judge in (chain, symmetric, psd, kernel, convex, minimizes)}
