"""Random points for a sheet, and the values there of trees (by the evaluator) and of polynomials (by NumPy)."""

from fractions import Fraction
from itertools import product
from random import Random

import numpy as np

import derive
from derive.core.errors import Undefined
from derive.core.sheet import resolve_size
from derive.exact.primitives import RULES
from derive.prove.tactics.probe import Point
from tests.internals import Derived, Evaluator, Value

NUMBERS = [Fraction(k) for k in (-3, -2, -1, -1, 0, 0, 1, 1, 2, 3)] + [Fraction(1, 2), Fraction(-3, 4), Fraction(1, 3)]


def entries(random, properties, rows, cols):
    choices = [x for x in NUMBERS if x.denominator == 1 or "integer" not in properties]
    choices = [x for x in choices if x > 0 or "positive" not in properties]
    choices = [x for x in choices if x >= 0 or "nonnegative" not in properties]
    m = np.array([[random.choice(choices) for _ in range(cols)] for _ in range(rows)], dtype=object)
    unit = np.eye(rows, cols, dtype=int).astype(object)
    if properties & {"positive definite", "positive semidefinite"}:
        return m @ m.T + unit * ("positive definite" in properties)
    if "orthogonal" in properties:
        v = m[:, :1] + Fraction(1, 7)
        return (unit - 2 * (v @ v.T) / (v.T @ v)[0, 0])[::-1]
    if "diagonal" in properties:
        m = m * unit
    m = m + m.T if "symmetric" in properties else m
    return m + 11 * unit if properties & {"invertible", "full row rank", "full column rank"} else m


class WithFunctions(Evaluator):
    """An evaluator that has a Python function for each declared one."""

    def __init__(self, derived, values, functions):
        super().__init__(derived, values)

        def applied(env, node):
            if node.name not in functions:
                raise derive.SheetError("only the functions are given, and not their derivatives")
            args = list(map(env.get, node.args))
            if node.op == "apply" or node.is_scalar:
                return functions[node.name](*args)
            whole = max(args, key=lambda arg: len(arg.cells))
            columns = [arg.entries() * (len(whole.cells) // len(arg.cells)) for arg in args]
            return Value(whole.rows, whole.cols, [functions[node.name](*each).cells[0] for each in zip(*columns)])

        self._root.rules = {**RULES, "apply": applied, "apply_each": applied}


class Scene:
    """Values for the free symbols of a sheet. Sizes are 1, 2 or 3, and many entries are zero or equal."""

    def __init__(self, sheet, seed):
        random = Random(seed)
        free = {name: symbol for name, symbol in sheet.symbols.items() if name not in sheet.definitions}
        self.arrays = {name: np.array([[random.randint(1, 3)]], dtype=object) for name in free if sheet.is_size(name)}
        self.sheet, self.is_possible = sheet, True
        for name, symbol in free.items():
            if not symbol.is_size:
                rows, cols = map(self._count, symbol.node.shape)
                self.arrays[name] = entries(random, symbol.properties, rows, cols)
                self.is_possible &= not ("full row rank" in symbol.properties and rows > cols)
                self.is_possible &= not ("full column rank" in symbol.properties and cols > rows)
        functions = {name: self._function(signature) for name, signature in sheet.signatures.items()}
        values = {name: Value.of(array.tolist()) for name, array in self.arrays.items()}
        self.evaluator = WithFunctions(Derived(sheet), values, functions)
        self.is_possible = self.is_possible and all(self.holds(known.node) for known in sheet.assumptions)

    def _count(self, size):
        size = resolve_size(size, self.sheet.definitions)
        return size.constant + sum(self.arrays[atom.name][0, 0] * count for atom, count in size.terms)

    def _function(self, signature):
        rows, cols = map(self._count, signature.result)

        def function(*args):
            total = sum((k + 1) * x for arg in args for k, x in enumerate(arg.fractions()))
            return Value.of([[total**2 * i - total + j for j in range(cols)] for i in range(rows)])

        return function

    def holds(self, node):
        try:
            return self.evaluator.holds(node)
        except derive.SheetError:
            return None

    def value(self, node):
        """None where it has no value."""
        try:
            value = self.evaluator.value(node)
            return np.array(value.floats()).reshape(value.rows, value.cols)
        except derive.SheetError:
            return None


def scenes(sheet, count):
    found = (Scene(sheet, seed) for seed in range(count))
    return [scene for scene in found if scene.is_possible]


class PolyValues(Point):
    """The probe's arithmetic at a given point. Entries beyond the end of a matrix are arbitrary."""

    def __init__(self, scene):
        super().__init__(Random(0), 1.0, 1)
        self.arrays = scene.arrays

    def _evaluate(self, atom, places):
        if atom.kind == "symbol" and atom.name in self.arrays:
            return float(self.arrays[atom.name][0, 0])
        return super()._evaluate(atom, places)

    def _cells(self, atom, places, rows, cols):
        if atom.kind == "letter" and atom.name in self.arrays:
            return list(map(float, self.arrays[atom.name].flat))
        if atom.kind == "pinv":
            return list(np.linalg.pinv(self.table(atom.args[2].atoms[0], places), rcond=1e-11).flat)
        return super()._cells(atom, places, rows, cols)

    def everywhere(self, p):
        """The values for all choices of the free indices."""
        return [self.value(p, places) for places in self._assignments(p.indices, {})]

    def array(self, p, row, col, shape):
        places = ({row.atom: i + 1, col.atom: j + 1} for i, j in product(*map(range, shape)))
        return np.array([self.value(p, place) for place in places]).reshape(shape)


def unlisted(sheet, proof, count):
    """The error at a point where the conditions hold and a side has no value."""
    for scene in scenes(sheet, count):
        if all(map(scene.holds, proof.conditions)):
            for side in proof.setting.stated:
                try:
                    list(scene.evaluator.value(side).cells)
                except Undefined as error:
                    return error, scene.arrays
                except derive.SheetError:
                    continue
    return None
