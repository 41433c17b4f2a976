"""The table of generators. Each is a shape, a template of sheet text, and the truth of that text.

In a shape, r, c and k stand for any size, m and n for the sheet's sizes, and a digit for itself. In a template:

    {k}       a size
    {rk}      a new part of that shape; the truth gets its value, and {0}, {1}, … repeat the parts
    {rk:}     a part that the truth gets as a function, whose keywords change the sheet's names
    {rk:kc}   likewise, in the scope of the indices {i} within 1..k and {j} within 1..c, which are its arguments
    {k#}      a clause such as `i in 2..k if …`, and {k@} a selector such as `2..k`; the truth gets the indices
    {x}       a scalar unknown, and {z} one with r entries

The truth's parameters r, c and k get the sizes, and `point` the point. The key's first word is what the text must hold:
an operation of the tree, with its kind after a colon, or a built-in function.
"""

import operator
from functools import reduce
from itertools import accumulate

import mpmath as mp
import numpy as np

from tests.fuzz import truth
from tests.fuzz.terms import GIVENS
from tests.fuzz.truth import (
    NoValue,
    absolute,
    array,
    defined,
    det,
    each,
    exp,
    extreme,
    eye,
    filled,
    holds,
    inv,
    log,
    norm,
    over,
    pinv,
    power,
    root,
    sigmoid,
    sin,
    span,
    sqrt,
    take,
    tanh,
    total,
)

TABLE = "a,b\n0.5,-1.25\n2,0.75\n"
# The declared function, for any kind of number.
PHI = lambda x: x * x / 4 - x  # noqa: E731
# With its derivatives, and a declared function of a vector with its own.
CALLABLES = {"phi": PHI, "diff_phi": lambda x: x / 2 - 1, "diff_diff_phi": lambda _: 0.5}
CALLABLES |= {"diff_diff_diff_phi": lambda _: 0, "jacobian_hessian_ell": lambda *_: [[0, 0], [0, 0]]}
CALLABLES |= {
    "ell": lambda u: u[0] * u[1],
    "grad_ell": lambda u: [u[1], u[0]],
    "hessian_ell": lambda _: [[0, 1], [1, 0]],
}

_COMPARISONS = {"=": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_TOTAL = {
    "abs": abs, "sign": mp.sign, "sin": mp.sin, "cos": mp.cos, "tan": mp.tan, "atan": mp.atan, "arctan": mp.atan,
    "tanh": mp.tanh, "erf": mp.erf, "floor": mp.floor, "ceil": mp.ceil, "exp": mp.exp, "sinh": mp.sinh, "cosh": mp.cosh,
    "sigmoid": lambda x: 1 / (1 + mp.exp(-x)), "relu": lambda x: max(x, 0), "softplus": lambda x: mp.log(1 + mp.exp(x)),
    "step": lambda x: (x / abs(x) + 1) / 2,
}  # fmt: skip
_OF_POSITIVES = {"log": mp.log, "ln": mp.log, "log2": lambda x: mp.log(x, 2), "log10": mp.log10, "sqrt": mp.sqrt}


def _compared(symbol):
    def entry(a, b):
        if 0 < abs(a - b) < 1e-25:
            raise truth.Unsure  # It may be a tie that the truth's own rounding has broken.
        return int(getattr(operator, _COMPARISONS[symbol])(a, b))

    return each(entry)


def _softmax(a):
    return over(exp(a), total(exp(a)))


def _diag(v):
    return array(np.diag(v.ravel()))


def _mean(values):
    if not len(values):
        raise NoValue
    return sum(values) / len(values)


def _grid(rows, cols, entry):
    cells = [entry(i, j).item() for i in span(1, rows) for j in span(1, cols)]
    return np.array(cells, object).reshape(rows, cols)


def _batches(indices, size):
    return [indices[start : start + size] for start in range(0, len(indices), size)]


def _resized(point, body, size, chosen):
    """The body on the chosen rows and columns of each given that has the size."""
    if not chosen:
        raise truth.Unsure
    sides = {name: [chosen if side == size else None for side in shape] for name, shape in GIVENS.items()}
    return body(**{name: take(point.names[name], *sides[name]) for name in GIVENS}, **{size: len(chosen)})


def _where(pick, a, b):
    return take(np.vstack([a, array(1)]), truth.position(pick, np.vstack([b, array("0.3")])))


def _soft_threshold(a):
    return mp.sign(a) * max(abs(a) - 0.5, 0)


def _positive(a):
    if a <= 0:
        raise NoValue
    return a


def _nearest_whole(a):
    if abs(a - mp.floor(a) - 0.5) < truth.NEGLIGIBLE:
        raise NoValue
    return mp.nint(a)


def _least_squares(a, b):
    return pinv(a) @ b


def _centre(indices, f):
    if not indices:
        raise truth.Unsure  # Every point is a minimiser.
    return _mean([f(i) for i in indices])


ENTRY_BY_ENTRY = {
    "number": ("11", "0.35", lambda: mp.mpf("0.35")),
    "number zero": ("11", "0", lambda: 0),
    "pi": ("11", "pi", lambda: +mp.pi),
    "name size": ("11", "{k}", lambda k: k),
    "add": ("rc", "({rc} + {rc})", lambda a, b: a + b),
    "add spread": ("r1", "({r1} + {11})", lambda a, b: a + b),
    "sub": ("rc", "({rc} - {rc})", lambda a, b: a - b),
    "sub spread": ("r1", "({11} - {r1})", lambda a, b: a - b),
    "neg": ("rc", "(-{rc})", lambda a: -a),
    "mul": ("rc", "({rc} .* {rc})", lambda a, b: a * b),
    "mul spread": ("rc", "({11}*{rc})", lambda a, b: a * b),
    "div": ("rc", "({rc} ./ {rc})", lambda a, b: over(a, b)),
    "div spread": ("rc", "({rc}/(1 + {11}^2))", lambda a, b: over(a, 1 + b * b)),
    "pow square": ("rc", "({rc}.^2)", lambda a: a * a),
    "pow cube": ("rc", "({rc}.^3)", lambda a: a * a * a),
    "pow root": ("rc", "(({rc}.^2).^(3/2))", lambda a: absolute(a * a * a)),
    "pow of anything": ("11", "({11}^0.5)", lambda a: sqrt(a)),
    "pow varying": ("rc", "(sigmoid({rc}).^{rc})", lambda a, b: power(sigmoid(a), b)),
    "pow of a number": ("r1", "(2 .^ {r1})", lambda a: power(2, a)),
    **{name: ("rc", name + "({rc})", lambda a, *, f=f: each(f)(a)) for name, f in (_TOTAL | _OF_POSITIVES).items()},
    **{
        f"{name} of a positive": ("rc", name + "(exp(sin({rc})))", lambda a, *, f=f: each(f)(exp(sin(a))))
        for name, f in _OF_POSITIVES.items()
    },
    **{
        name: ("rc", name + "(sin({rc})/2)", lambda a, *, f=f: each(f)(sin(a) / 2))
        for name, f in {"asin": mp.asin, "arcsin": mp.asin, "acos": mp.acos, "arccos": mp.acos}.items()
    },
    "factorial": ("11", "factorial({k} + ({11} > 0))", lambda a, k: each(mp.factorial)(_compared(">")(a, 0) + k)),
    "binomial": ("11", "binomial({k} + 2, 2)", lambda k: mp.binomial(k + 2, 2)),
    "map:max": ("rc", "max({rc}, {rc})", lambda a, b: each(max)(a, b)),
    "map:min": ("r1", "min({r1}, 0.25, {11})", lambda a, b: each(min)(a, 0.25, b)),
    "softmax of a matrix": ("rc", "softmax({rc})", _softmax),
    "softmax": ("r1", "softmax({r1})", _softmax),
    **{
        f"compare:{symbol}": ("rc", f"({{rc}} {symbol} {{rc}})", lambda a, b, *, f=_compared(symbol): f(a, b))  # noqa: B008
        for symbol in _COMPARISONS
    },
    **{
        f"compare:{symbol} with ties": (
            "r1",
            f"((1..{{r}}) {symbol} 2)",
            lambda r, *, symbol=symbol: _compared(symbol)(array(span(1, r)), 2),
        )
        for symbol in _COMPARISONS
    },
    "logic:and": (
        "11",
        "(min({k1} > 0) and {11:} < 1)",
        lambda a, b: int(holds(_compared(">")(a, 0)) and holds(_compared("<")(b(), 1))),
    ),
    "logic:or": (
        "11",
        "({11} > 0 or min({k1:} < 1))",
        lambda a, b: int(holds(_compared(">")(a, 0)) or holds(_compared("<")(b(), 1))),
    ),
    "logic:not": ("11", "(not min({k1} > 0))", lambda a: int(not holds(_compared(">")(a, 0)))),
    "apply": ("11", "ell([{11}, {11}])", lambda a, b: a * b),
    "apply_each": ("rc", "phi({rc})", lambda a: PHI(a)),
    "table": ("21", '(read("table.csv")*{21})', lambda a: array([[0.5, -1.25], [2, 0.75]]) @ a),
    "read": ("11", 'dot(read("table.csv", "b"), {21})', lambda a: array([-1.25, 0.75]).T @ a),
}

# What the NumPy route rewrites for accuracy.
STABLE_FORMS = {
    "div sigmoid": ("r1", "(1 ./ (1 + exp(-{r1})))", lambda a: sigmoid(a)),
    "div of exponentials": ("rc", "(exp({rc}) ./ (exp({0}) + exp({rc})))", lambda a, b: sigmoid(a - b)),
    "div bell": ("r1", "(exp(-{r1}) ./ (2 + 3*exp(-{0})).^2)", lambda a: over(exp(-a), (2 + 3 * exp(-a)) ** 2)),
    "div tanh": ("rc", "((exp({rc}) - exp(-{0})) ./ (exp({0}) + exp(-{0})))", lambda a: tanh(a)),
    "div weighted": ("11", "(sum(exp({k1}) .* {k1})/sum(exp({0})))", lambda a, b: total(_softmax(a) * b)),
    "log of a complement": ("r1", "log(1 - sigmoid({r1}))", lambda a: log(sigmoid(-a))),
    "log of a softmax": ("r1", "log(softmax({r1}))", lambda a: log(_softmax(a))),
    "log of a sum": ("11", "log(sum(exp({kc})))", lambda a: log(total(exp(a)))),
    "log of exponentials": ("r1", "log(1 + exp({r1}) + 2*exp({r1}))", lambda a, b: log(1 + exp(a) + 2 * exp(b))),
    "log of a product": ("11", "log(prod({k1}))", lambda a: log(mp.fprod(a.flat))),
    "log of a determinant": ("11", "log(det({kc}*{0}' + eye({k})))", lambda a, k: log(det(a @ a.T + eye(k)))),
    "sub from a tanh": ("r1", "(1 - tanh({r1}).^2)", lambda a: 1 - tanh(a) ** 2),
    "sub from an exponential": ("r1", "(exp({r1}) - 1)", lambda a: exp(a) - 1),
    "mul logistic": (
        "r1",
        "(({r1} ./ sigmoid({r1}) - 1 ./ (1 - sigmoid({1}))) .* sigmoid({1}))",
        lambda a, b: a - exp(b),
    ),
}

MATRICES = {
    "matmul": ("rc", "({rk}*{kc})", lambda a, b: a @ b),
    "matmul of three": ("rc", "({rk}*{kk}*{kc})", lambda a, b, d: a @ b @ d),
    "matpow": ("rr", "({rr}^2)", lambda a: a @ a),
    "matpow by a size": ("rr", "({rr}^{k})", lambda a, k: reduce(np.matmul, [a] * k)),
    "matpow zero": ("rr", "({rr}^0)", lambda a, r: defined(a) * 0 + eye(r)),
    "matpow negative": ("rr", "(({rr} + 3*eye({r}))^-2)", lambda a, r: inv((a + 3 * eye(r)) @ (a + 3 * eye(r)))),
    "transpose": ("rc", "{cr}'", lambda a: a.T),
    "transpose by name": ("rc", "transpose({cr})", lambda a: a.T),
    "only": ("11", "(2^{m1}[1..min(m, 1)])", lambda a: power(2, take(a, 1))),
    "dot": ("11", "dot({k1}, {k1})", lambda a, b: a.T @ b),
    "reduce:sum": ("11", "sum({kc})", total),
    "reduce:prod": ("11", "prod({kc})", lambda a: mp.fprod(a.flat)),
    "reduce:max": ("11", "max({kc})", lambda a: extreme(max, a.flat)),
    "reduce:min": ("11", "min({kc})", lambda a: extreme(min, a.flat)),
    "mean": ("11", "mean({kc})", lambda a: _mean(a.ravel())),
    "norm": ("11", "norm({kc})", norm),
    "norm squared": ("11", "(norm({k1} - {k1})^2)", lambda a, b: norm(a - b) ** 2),
    "norm of order 1": ("11", "(norm({k1}, 1) - norm({0}))", lambda a: total(absolute(a)) - norm(a)),
    "norm of order 3": ("11", "(norm({k1}, 3) - norm({0}))", lambda a: mp.cbrt(total(absolute(a) ** 3)) - norm(a)),
    "inv": ("rr", "inv({rr})", inv),
    "inv times": ("rc", "(inv({rk}*{0}' + eye({r}))*{rc})", lambda a, b, r: inv(a @ a.T + eye(r)) @ b),
    "pinv": ("rc", "pinv({cr})", pinv),
    "pinv times": ("r1", "(pinv({kr})*{k1})", _least_squares),
    "pinv of rank 1": ("rc", "pinv({c1}*{1r})", lambda a, b: pinv(a @ b)),
    "det": ("11", "det({kk})", det),
    "tr": ("11", "tr({kk})", np.trace),
    "trace": ("11", "trace({kc}*{ck})", lambda a, b: np.trace(a @ b)),
    "rank": ("11", "rank(hcat({kc}, 2*{0}))", lambda a: len(truth.echelon(a)[1])),
    "diag": ("rr", "diag({r1})", _diag),
    "diag of a row": ("rr", "diag({1r})", _diag),
    "diagonal": ("r1", "diag({rr})", lambda a: a.diagonal()),
    "eigenvalues": ("r1", "eigenvalues({rr} + {0}')", lambda a: truth.eigenvalues(a + a.T)),
    "eigenvectors": ("rr", "eigenvectors({rr} + {0}')", lambda a: truth.eigenvectors(a + a.T)),
    "eigenvalues of any": ("r1", "eigenvalues({rr})", truth.eigenvalues),
    "eigenvectors of any": ("rr", "eigenvectors({rr})", truth.eigenvectors),
    "kron": (
        "11",
        "sum(kron({kc}, {ck})*(1..{c}*{k}))",
        lambda a, b, c, k: total(np.kron(a, b) @ array(range(1, c * k + 1))),
    ),
    "kron of a row": ("rc", "kron({1c}, {r1})", np.kron),
    "vec": ("11", "dot(vec({kc}), 1..{k}*{c})", lambda a, k, c: a.T.reshape(1, -1) @ array(range(1, k * c + 1))),
    "cholesky": ("rr", "cholesky({rk}*{0}' + eye({r}))", lambda a, r: truth.cholesky(a @ a.T + eye(r))),
    "matroot": ("rr", "(({rk}*{0}' + eye({r}))^(1/2))", lambda a, r: truth.matrix_root(a @ a.T + eye(r))),
    "spectral_norm": ("11", "norm({kc}, 2)", lambda a: truth.singular_values(a)[0, 0]),
    "norm of a matrix": (
        "11",
        "(norm({22}, 1) - 2*norm({0}, inf))",
        lambda a: extreme(max, absolute(a).sum(0)) - 2 * extreme(max, absolute(a).sum(1)),
    ),
    "singular_values": ("11", "sum(singular_values({kc}))", lambda a: total(truth.singular_values(a))),
    "left_singular_vectors": ("r1", "left_singular_vectors({rk})[:, 1]", lambda a: truth.singular_vectors(a)[0][:, :1]),
    "right_singular_vectors": (
        "11",
        "sum(right_singular_vectors({kc}))",
        lambda a: total(truth.singular_vectors(a)[1]),
    ),
    "eigenspaces": ("11", "sum(eigenspaces({kk}))", lambda a: total(truth.eigenspaces(a))),
    "nullspace": ("11", "sum(nullspace({kc}))", lambda a: total(truth.nullspace(a))),
    "cols": ("11", "cols(nullspace({kc}))", lambda a: truth.nullspace(a).shape[1]),
    "rows": ("11", "rows(solutions({x}^2 = {11}, {x}))", lambda a: 1 + mp.sign(a.item())),
    "eye": ("rr", "eye({r})", lambda r: eye(r)),
    "ones": ("rc", "ones({r}, {c})", lambda r, c: filled(r, c, 1)),
    "ones centring": ("rr", "(eye({r}) - ones({r}, {r})/{r})", lambda r: eye(r) - filled(r, r, 1) / r),
    "zeros": ("rc", "zeros({r}, {c})", lambda r, c: filled(r, c, 0)),
    "matrix": ("22", "[[{11}, {11}], [2, {11}]]", lambda a, b, d: [[a.item(), b.item()], [2, d.item()]]),
    "array": ("21", "array([{11}, {11}])", lambda a, b: np.vstack([a, b])),
    "features": (
        "11",
        "dot(features(kernel2, {21}), [1, 2, 3])",
        lambda a: a[0, 0] ** 2 + 2 * mp.sqrt(2) * a[0, 0] * a[1, 0] + 3 * a[1, 0] ** 2,
    ),
    # Many weights separate the points, but all put each on the same side.
    "separator": (
        "21",
        "sign([[{11}, 1], [{0} + 1, 1]]*separator([[{0}], [{0} + 1]], [1, 0]) - 1e-9)",
        lambda a: defined(a) * 0 + array([1, -1]),
    ),
}

SLICES = {
    "index": ("11", "{kc}[{k}, 1]", lambda a, k: take(a, k, 1)),
    "index that may be out of range": ("11", "{k1}[2]", lambda a: take(a, 2)),
    "index by a value": ("11", "vcat({k1}, 1)[argmax(vcat({k1}, 0.3))]", lambda a, b: _where(max, a, b)),
    "index by the least": ("11", "vcat({k1}, 1)[argmin(vcat({k1}, 0.3))]", lambda a, b: _where(min, a, b)),
    "index by a mask": ("11", "sum(vcat({k1}, 1)[vcat({k1}, 1) > 0])", lambda a, b: 1 + total(a[defined(b) > 0])),
    "index of an identity": (
        "r1",
        "({rk}*eye({k})[:, {k@}]*{k1}[{1}])",
        lambda a, at, b: take(a, None, at) @ take(b, at),
    ),
    "index of a row": ("11", "sum({1k}[{k@}])", lambda a, at: total(take(a, None, at))),
    "index of an index": ("11", "sum({kc}[{k@}, :][:, {c}])", lambda a, at, c: total(take(a, at, c))),
    "index reversed": ("rc", "{rc}[[{r} + 1 - {i} for {i} in 1..{r}], :]", lambda a: a[::-1]),
    "index repeated": ("2c", "{kc}[[{k}, {k}], :]", lambda a, k: take(a, [k, k])),
    "all": ("r1", "{rk}[:, {k}]", lambda a, k: take(a, None, k)),
    "all of a row": ("1c", "{kc}[1, :]", lambda a: take(a, 1)),
    "span": ("r1", "(1..{r})", lambda r: span(1, r)),
    "hcat": ("rc", "hcat({rk}, {rc})[:, {k} + 1..{k} + {c}]", lambda a, b: b),
    "hcat shifted": ("rc", "hcat({rk}, {rc})[:, 1..{c}]", lambda a, b, c: np.hstack([a, b])[:, :c]),
    "hcat times": ("rc", "(hcat({rk}, {r1})*vcat({kc}, {1c}))", lambda a, b, d, e: a @ d + b @ e),
    "vcat": ("rc", "vcat({rc}, {kc})[2..{r} + 1, :]", lambda a, b, r: np.vstack([a, b])[1 : r + 1]),
    "vcat padded": ("r1", "vcat(0, {r1})[1..{r}]", lambda a: np.vstack([array(0), a[:-1]])),
    "vcat rotated": ("r1", "vcat({r1}[2..{r}], {0}[1])", lambda a: np.roll(a, -1)),
    "vcat of a selection": (
        "11",
        "mean(vcat({k1}[{k@}], {c1}))",
        lambda a, at, b: _mean([*take(a, at).flat, *b.flat]),
    ),
    "length": ("11", "length(vcat({k1}[{k@}], {c1}))", lambda a, at, b: len(take(a, at)) + len(b)),
    "length of a selector": ("11", "length({k@})", lambda at: len(at)),
    "index summed": ("11", "sum({kc}[{k@}, {c@}])", lambda a, rows, cols: total(take(a, rows, cols))),
    "index greatest": ("11", "max({k1}[{k@}])", lambda a, at: extreme(max, take(a, at).flat)),
    "index multiplied": ("rc", "({rk}[:, {k@}]*{kc}[{1}, :])", lambda a, at, b: take(a, None, at) @ take(b, at)),
    "index minor": ("11", "det({kk}[{k@}, {1}])", lambda a, at: det(take(a, at, at))),
    **{
        f"{name} of a minor": (
            "11",
            f"sum({name}(({{kk}} + {{0}}')[{{k@}}, {{1}}]))",
            lambda a, at, *, f=f: total(array(f(take(a + a.T, at, at)))) if at else 0,
        )
        for name, f in {"inv": inv, "pinv": pinv, "tr": np.trace, "eigenvalues": truth.eigenvalues}.items()
    },
    "rank of a selection": ("11", "rank({kc}[{k@}, :])", lambda a, at: len(truth.echelon(take(a, at))[1])),
    "softmax of a selection": ("11", "norm(softmax({k1}[{k@}]))", lambda a, at: norm(_softmax(take(a, at)))),
    "reduce:prod of a selection": ("11", "prod({k1}[{k@}])", lambda a, at: mp.fprod(take(a, at).flat)),
    "index twice": ("11", "sum(exp({k1}[{k@}])[1..1])", lambda a, at: exp(take(take(a, at), 1))),
}

SELECTORS = {
    "span whole": ("k@", "1..{k}", lambda k: span(1, k)),
    "span but the first": ("k@", "2..{k}", lambda k: span(2, k)),
    "span but the last": ("k@", "1..{k} - 1", lambda k: span(1, k - 1)),
    "span that may run backwards": ("k@", "3..{k}", lambda k: span(3, k)),
    "span empty": ("k@", "{k} + 2..{k}", lambda k: span(k + 2, k)),
    "span to a value": ("k@", "1..{k} - ({11} > 0)", lambda a, k: span(1, k - holds(_compared(">")(a, 0)))),
    "matrix of indices": ("k@", "[{k}, 1, 1]", lambda k: [k, 1, 1]),
    "fold:vcat of indices": ("k@", "[{i} for {k#}]", lambda indices: indices),
}

CLAUSES = {
    "local": ("k#", "{i} in 1..{k}", lambda k: span(1, k)),
    "local selected": ("k#", "{i} in {k@}", lambda at: at),
    "local but one": ("k#", "{i} in 1..{k} if {i} != 2", lambda k: [i for i in span(1, k) if i != 2]),
    "local up to a number": ("k#", "{i} in {k@} if {i} <= 2", lambda at: [i for i in at if i <= 2]),
    "local at either end": (
        "k#",
        "{i} in 1..{k} if {i} = 1 or not {i} < {k}",
        lambda k: sorted({1, k}),
    ),
    "local filtered": (
        "k#",
        "{i} in 1..{k} if {11:k} > 0.155",
        lambda f, k: [i for i in span(1, k) if holds(_compared(">")(f(i), mp.mpf("0.155")))],
    ),
}

LOOPS = {
    "fold:sum": ("rc", "sum({rc:k} for {k#})", lambda f, at, r, c: sum(map(f, at), filled(r, c, 0))),
    "fold:sum double": (
        "11",
        "sum({11:kc} for {k#}, {j} in 1..{c} if {j} != {i})",
        lambda f, at, c: sum(f(i, j) for i in at for j in span(1, c) if j != i),
    ),
    "fold:sum triangular": (
        "r1",
        "[sum({11:rr} for {j} in 1..{i} - 1) for {i} in 1..{r}]",
        lambda f, r: [sum(f(i, j).item() for j in span(1, i - 1)) for i in span(1, r)],
    ),
    "fold:sum of differences": (
        "11",
        "sum({k1}[{i}]*{k1}[{i} + 1] for {i} in 1..{k} - 1)",
        lambda a, b: total(a[:-1] * b[1:]),
    ),
    "fold:sum over values": ("11", "sum(e^2*{11} for e in vcat({k1}, 1))", lambda a, b: a * (total(b * b) + 1)),
    "fold:sum guarded": (
        "11",
        "sum(log({11:k}) for {i} in 1..{k} if {0} > 0)",
        lambda f, k: sum(log(f(i)) for i in span(1, k) if holds(_compared(">")(f(i), 0))),
    ),
    "fold:sum guarded by the index": (
        "11",
        "sum({k1}[{i} - 1]/({i} - 1) for {i} in 1..{k} if {i} > 1)",
        lambda a, k: sum(a[i - 2, 0] / (i - 1) for i in span(2, k)),
    ),
    "fold:sum of powers": (
        "11",
        "sum({k1}[{i} + 1]*{11}^{i} for {i} in 0..{k} - 1)",
        lambda a, b, k: sum(a[i, 0] * b**i for i in range(k)),
    ),
    "fold:sum with a delta": (
        "11",
        "sum(({i} = {j})*{11:kc} for {i} in 1..{k}, {j} in 1..{c})",
        lambda f, k, c: sum((i == j) * f(i, j) for i in span(1, k) for j in span(1, c)),
    ),
    "fold:sum convolved": (
        "r1",
        "[sum({r1}[{j}]*{r1}[{i} + 1 - {j}] for {j} in 1..{i}) for {i} in 1..{r}]",
        lambda a, b, r: np.convolve(a.ravel(), b.ravel())[:r],
    ),
    "fold:prod of the others": (
        "r1",
        "[prod({11:rr} for {j} in 1..{r} if {j} != {i}) for {i} in 1..{r}]",
        lambda f, r: [mp.fprod(f(i, j).item() for j in span(1, r) if j != i) for i in span(1, r)],
    ),
    "fold:max so far": (
        "r1",
        "[max({11:rr} for {j} in 1..{i}) for {i} in 1..{r}]",
        lambda f, r: [extreme(max, [f(i, j) for j in span(1, i)]) for i in span(1, r)],
    ),
    "fold:vcat from 2": ("r1", "[{r1}[{i} - 1]*{i} for {i} in 2..{r} + 1]", lambda a, r: a * array(span(2, r + 1))),
    "fold:vcat indexed": ("11", "[{11:k} for {k#}][1]", lambda f, at: f(int(take(array(at), 1).item()))),
    "fold:vcat of blocks": (
        "r1",
        "vcat({r1:k} for {i} in 1..{k})[2..{r} + 1]",
        lambda f, r, k: take(np.vstack([*map(f, span(1, k))]), span(2, r + 1)),
    ),
    "fold:hcat filtered": (
        "r1",
        "(hcat({r1:k} for {k#})*[{i} for {1}])",
        lambda f, at, r: sum((f(i) * i for i in at), filled(r, 1, 0)),
    ),
    "fold:prod": ("11", "prod({11:k} for {k#})", lambda f, at: mp.fprod(f(i).item() for i in at)),
    "fold:max": ("11", "max({11:k} for {k#})", lambda f, at: extreme(max, map(f, at))),
    "fold:min": ("11", "min({11:k} for {k#})", lambda f, at: extreme(min, map(f, at))),
    "mean over a range": ("r1", "mean({r1:k} for {k#})", lambda f, at: _mean([f(i) for i in at])),
    "fold:vcat": ("r1", "[{11:r} for {i} in 1..{r}]", lambda f, r: _grid(r, 1, lambda i, _: f(i))),
    "fold:vcat of rows": ("rc", "vcat({1c:r} for {i} in 1..{r})", lambda f, r: np.vstack([*map(f, span(1, r))])),
    "fold:vcat filtered": (
        "11",
        "norm(vcat([{11:k} for {k#}], 1))",
        lambda f, at: norm(np.vstack([*map(f, at), array(1)])),
    ),
    "fold:hcat": ("rc", "hcat({r1:c} for {i} in 1..{c})", lambda f, c: np.hstack([*map(f, span(1, c))])),
    "fold:hcat grid": ("rc", "[{11:rc} for {i} in 1..{r}, {j} in 1..{c}]", lambda f, r, c: _grid(r, c, f)),
    "fold:hcat distances": (
        "rc",
        "[exp(-norm({kr}[:, {i}] - {kc}[:, {j}])^2) for {i} in 1..{r}, {j} in 1..{c}]",
        lambda a, b, r, c: _grid(r, c, lambda i, j: exp(array(-(norm(a[:, i - 1] - b[:, j - 1]) ** 2)))),
    ),
    "groups": (
        "11",
        "sum(sum({k1}[B])^2 for B in [[1, {k}], [1]])",
        lambda a: (a[0, 0] + a[-1, 0]) ** 2 + a[0, 0] ** 2,
    ),
    "batches": (
        "11",
        "sum(mean({k1}[B])^2 for B in batches({k@}, 2))",
        lambda a, at: sum(_mean(take(a, batch)) ** 2 for batch in _batches(at, 2)),
    ),
}

REBINDINGS = {
    "at two": ("rc", "at({rc:}, v = {n1}, s = {11})", lambda f, a, b: f(v=a, s=b)),
    "at swapped": ("rc", "at({rc:}, v = w, w = v)", lambda f, point: f(v=point.names["w"], w=point.names["v"])),
    "at each": (
        "11",
        "sum(at({11:}, s = e) for e in vcat({k1}, 0.5))",
        lambda f, a: sum(f(s=array(entry)) for entry in [*a.flat, 0.5]),
    ),
    "at resizing n": (
        "m1",
        "at({m1:}, v = v[{n@}], w = w[{1}], A = A[:, {1}], Q = Q[{1}, {1}])",
        lambda f, at, point: _resized(point, f, "n", at),
    ),
    "at resizing m": (
        "11",
        "at({11:}, u = u[{m@}], A = A[{1}, :])",
        lambda f, at, point: _resized(point, f, "m", at),
    ),
    "at resizing one": (
        "11",
        "at(mean(v) + length(w)*mean(w), v = {k1})",
        lambda a, point: _mean(a.ravel()) + total(point.names["w"]),
    ),
    "iterate": (
        "n1",
        "iterate(w = w/2 + tanh({n1:k}) for {k#})",
        lambda f, at, point: reduce(lambda w, i: w / 2 + tanh(f(i, w=w)), at, point.names["w"]),
    ),
    "iterate two": (
        "11",
        "iterate(s = s - t/2, t = sin({11:k}) for {i} in 1..{k})",
        lambda f, k, point: reduce(
            lambda old, i: (old[0] - old[1] / 2, sin(f(i, s=old[0], t=old[1]))),
            span(1, k),
            (point.names["s"], point.names["t"]),
        )[0],
    ),
    "iterate over batches": (
        "n1",
        "iterate(w = w - at(A'*(A*w - u), A = A[B, :], u = u[B])/4 for epoch in 1..2, B in batches({m@}, 2))",
        lambda at, point: reduce(
            lambda w, rows: w - (a := take(point.names["A"], rows)).T @ (a @ w - take(point.names["u"], rows)) / 4,
            _batches(at, 2) * 2,
            point.names["w"],
        ),
    ),
    "iterate with two loops": (
        "11",
        "iterate(s = sin({11:kc} - s) for {i} in 1..{k}, {j} in {i}..{c})",
        lambda f, k, c, point: reduce(
            lambda s, at: sin(f(*at, s=s) - s), [(i, j) for i in span(1, k) for j in span(i, c)], point.names["s"]
        ),
    ),
    "iterates": (
        "r1",
        "iterates(s = sin({11:r}) for {i} in 1..{r})[1..{r}]",
        lambda f, r, point: np.vstack(
            [*accumulate(span(1, r), lambda s, i: sin(f(i, s=s)), initial=point.names["s"])][:r]
        ),
    ),
}

SEARCHES = {
    "argmin ridge": (
        "r1",
        "argmin(norm({kr}*{z} - {k1})^2 + norm({z})^2, {z})",
        lambda a, b, r: inv(a.T @ a + eye(r)) @ a.T @ b,
    ),
    "argmin of least norm": ("r1", "argmin(norm({kr}*{z} - {k1})^2, {z})", _least_squares),
    "argmin over a given": (
        "n1",
        "argmin(norm(w - at({n1:}, w = v))^2 + norm(w)^2, w)",
        lambda f, point: f(w=point.names["v"]) / 2,
    ),
    "argmin filtered": ("11", "argmin(sum(({x} - {11:k})^2 for {k#}), {x})", lambda f, at: _centre(at, f)),
    "argmin lasso": ("11", "argmin(abs({x}) + ({x} - {11})^2, {x})", lambda a: each(_soft_threshold)(a)),
    "argmin smooth": (
        "11",
        "argmin(exp({x}) + ({x} - {11})^2, {x})",
        lambda a: each(lambda a: root(lambda x: mp.exp(x) + 2 * (x - a)))(a),
    ),
    "argmin nonnegative": ("11", "argmin((x_nonnegative - {11})^2, x_nonnegative)", lambda a: each(max)(a, 0)),
    "argmin whole": ("11", "argmin((x_integer - 3*{11})^2, x_integer)", lambda a: each(_nearest_whole)(3 * a)),
    "argmin of a hinge": (
        "11",
        "argmin(max(0, {11} - {x}) + {x}^2, {x})",
        lambda a: each(lambda a: min(max(a, 0), 0.5))(a),
    ),
    "argmin of a quadratic form": (
        "r1",
        "argmin({z}'*({rk}*{0}' + eye({r}))*{z}/2 - {r1}'*{z}, {z})",
        lambda a, b, r: inv(a @ a.T + eye(r)) @ b,
    ),
    "argmin of a parabola either way up": (
        "11",
        "argmin({11}*{x}^2 - {x}, {x})",
        lambda a: over(0.5, each(_positive)(a)),
    ),
    "argmin on a selection": (
        "r1",
        "argmin(norm({kr}[{k@}, :]*{z} - 1)^2 + norm({z})^2, {z})",
        lambda a, at, r: inv((rows := take(a, at)).T @ rows + eye(r)) @ rows.T @ filled(len(at), 1, 1),
    ),
    "argmin on an interval": (
        "11",
        "argmin(({x} - {11})^2, {x} where -1 <= {x} <= 1/3)",
        lambda a: each(lambda a: min(max(a, -1), mp.mpf(1) / 3))(a),
    ),
    "argmin on a plane": (
        "r1",
        "argmin(norm({z} - {r1})^2, {z} where sum({z}) = {11})",
        lambda a, b, r: a + (b.item() - a.sum()) / r,
    ),
    "multipliers": (
        "11",
        "multipliers(({x} - {11})^2, {x} where {x} <= 1/7)",
        lambda a: each(lambda a: 2 * max(a - mp.mpf(1) / 7, 0))(a),
    ),
    "solve with a constraint": (
        "11",
        "solve({x}^2 = 1 + ({11})^2, {x} where {x} < 0)",
        lambda a: -sqrt(1 + a * a),
    ),
    "argmax": ("r1", "argmax(dot({r1}, {z}) - norm({z})^2/2, {z})", lambda a: defined(a)),
    "argmax positive": (
        "11",
        "argmax(log(x_positive) - {11}*x_positive, x_positive)",
        lambda a: over(1, each(_positive)(a)),
    ),
    "solve linear": ("r1", "solve(({rr} + 3*eye({r}))*{z} = {r1}, {z})", lambda a, b, r: inv(a + 3 * eye(r)) @ b),
    "solve cubic": ("11", "solve({x}^3 + {x} = {11}, {x})", lambda a: each(lambda a: root(lambda x: x**3 + x - a))(a)),
    "solve exponential": ("11", "solve(exp({x}) = {11}, {x})", lambda a: log(a)),
    "solve positive": ("11", "solve(x_positive^2 = {11}, x_positive)", lambda a: sqrt(each(_positive)(a))),
    "solve undeclared": ("11", "solve(2*e + 1 = {11}, e)", lambda a: (a - 1) / 2),
    "every": ("11", "solve(2*{x}*e + e = {11}*e for all e, {x})", lambda a: (a - 1) / 2),
    "solutions": (
        "11",
        "solutions(({x} - {11})*({x} - {11}) = 0, {x})[1]",
        lambda a, b: each(min)(a, b),
    ),
}


def _off_poles(function):
    def entry(x):
        if x < 0.5 and abs(x - mp.nint(x)) < 1e-6:
            if x != mp.nint(x):
                raise truth.Unsure  # The truth's own rounding may have moved it off the pole.
            return mp.nan
        return function(x)

    return each(entry)


# Their poles are 0, -1, -2 and so on.
_WITH_POLES = {"digamma": mp.digamma, "trigamma": lambda x: mp.psi(1, x), "polygamma2": lambda x: mp.psi(2, x)}
_WITH_POLES["Gamma"] = mp.gamma
POLES = {
    name + kind: ("rc", name + argument, lambda a, *, f=f, inner=inner: _off_poles(f)(inner(a)))
    for name, f in _WITH_POLES.items()
    for kind, argument, inner in [
        ("", "(4*sin({rc}))", lambda a: 4 * sin(a)),
        (" of a positive", "(exp(sin({rc})))", lambda a: exp(sin(a))),
    ]
}

TEMPLATES = ENTRY_BY_ENTRY | STABLE_FORMS | MATRICES | SLICES | SELECTORS | CLAUSES | LOOPS | REBINDINGS | SEARCHES
TEMPLATES |= POLES


def _by_cases(test, then, otherwise):
    return np.frompyfunc(lambda holds, a, b: mp.nan if mp.isnan(holds) else a if holds else b, 3, 1)(
        test, then, otherwise
    )


def _huber(e):
    return e * e / 2 if abs(e) <= 0.75 else 0.75 * (abs(e) - 0.375)


def _sorted(v):
    return array(sorted(defined(v).flat))


TEMPLATES |= {
    "cases": (
        "rc",
        "(if {11} > 0 then {rc:} else {rc:})",
        lambda t, a, b: a() if holds(_compared(">")(t, 0)) else b(),
    ),
    "cases of entries": (
        "rc",
        "(if {rc} > 0 then log({0}) else {rc})",
        lambda a, b: _by_cases(_compared(">")(a, 0), log(a), b),
    ),
    "cases that agree": (
        "r1",
        "(if abs({r1}) <= 0.75 then {0}.^2/2 else 0.75*(abs({0}) - 0.375))",
        lambda a: each(_huber)(a),
    ),
    "cases in a chain": (
        "r1",
        "(if -1 < {r1} < 1 then {0}.^3 else if {0} > 0 then sqrt({0}) else {11})",
        lambda a, b: _by_cases(_compared("<")(absolute(a), 1), a**3, _by_cases(_compared(">")(a, 0), sqrt(a), b)),
    ),
    "cases of an index": (
        "r1",
        "[if {i} > 1 then {r1}[{i} - 1] else 0 for {i} in 1..{r}]",
        lambda a: np.vstack([array(0), a[:-1]]),
    ),
    "sort": ("r1", "sort({r1})", _sorted),
    "sort of a row": ("1c", "sort({1c})", lambda a: _sorted(a).T),
    "median": ("11", "median({k1})", lambda a: (_sorted(a)[(len(a) - 1) // 2] + _sorted(a)[len(a) // 2]) / 2),
}
TEMPLATES |= {
    "integral": ("11", "integral(({11} - e)^2, e, {11}, 1)", lambda a, b: ((1 - a) ** 3 - (b - a) ** 3) / 3),
    "integral with a kink": ("11", "integral(abs(e - sin({11})), e, -1, 1)", lambda a: 1 + sin(a) ** 2),
    "integral of a bell": (
        "11",
        "integral(e*exp(-e^2 + 2*sin({11})*e), e, -inf, inf)",
        lambda a: mp.sqrt(mp.pi) * sin(a) * exp(sin(a) ** 2),
    ),
    "series": ("11", "sum(e*(sin({11})/2)^e for e in 1..inf)", lambda a: 2 * sin(a) / (2 - sin(a)) ** 2),
    "limit": ("11", "limit((1 + {11}/e)^e, e, inf)", lambda a: exp(a)),
    "taylor": ("11", "at(taylor(exp(s), s, 0, 2), s = {11})", lambda a: 1 + a + a * a / 2),
}
# The lines that a sheet needs if it has the word.
SUPPORT = {
    "x": "x : real",
    **{f"x_{domain}": f"x_{domain} : {domain}" for domain in ("positive", "nonnegative", "integer")},
    **{f"z{size}_vector": f"z{size}_vector : vector({size})" for size in "mn12"},
    "phi": "phi : real -> real",
    "ell": "ell : vector(2) -> real",
    "kernel2": "kernel2(a, b) = (a'*b)^2",
}
