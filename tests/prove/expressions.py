"""Random expressions that lean on the delicate rules: roots, logs, partial ranges, filters, blocks and inverses."""

DECLARATIONS = """
a, b : real
p : positive
q : nonnegative
k : integer
x, y : vector(n)
c : vector(n), positive
z : vector(m)
w : vector(n + 1)
A, B : matrix(n, n)
X : matrix(m, n)
S : matrix(n, n), symmetric
P : matrix(n, n), positive definite
Q : matrix(n, n), orthogonal
"""

# In a form, s is a scalar, v a vector of length n, M a square matrix, t a scalar in the index i, and u one in i and j.
FORMS = {
    "s": (
        ["a", "b", "p", "q", "n", "k", "2", "(-1)", "(1/2)", "x[1]", "x[n]", "w[n + 1]", "x[k]"],
        [
            *("({s} + {s})", "({s} - {s})", "({s}*{s})", "({s}/{s})", "({s})^2", "({s})^-1", "({s})^(3/2)", "({s})^n"),
            *("({s})^(n - 1)", "({s})^k", "p^({s})", "sqrt({s})", "abs({s})", "sign({s})", "log({s})", "exp({s}/3)"),
            *("sigmoid({s})", "tanh({s})", "relu({s})", "max({s}, {s})", "sin({s})", "cos({s}/2)", "atan({s})"),
            *("({s} > {s})", "({s} = {s})", "floor({s})", "({v}'*{v})", "sum({v})", "prod({v})", "norm({v})"),
            *("max({v})", "min({v})", "tr({M})", "det({M})", "rank({M})", "({M})[1, n]", "(w'*vcat({v}, {s}))"),
            *("sum({t} for i in 1..n)", "sum({t} for i in 2..n)", "sum({t} for i in 1..n - 1)"),
            *("sum({t} for i in 3..n)", "sum({t} for i in 1..n if i != k)", "sum({t} for i in 1..n if x[i] > 0)"),
            *("prod({t} for i in 1..n)", "prod({t} for i in 2..n)", "prod({t} for i in 1..n if i != 1)"),
            *("sum({u} for i in 1..n, j in 1..i)", "sum({u} for i in 1..n, j in i + 1..n)"),
            *("sum({u} for i in 1..n, j in 1..n if j != i)", "sum({u} for i in 1..n, j in 1..n)"),
            *("sum(({v})[i - 1]*{t} for i in 2..n)", "sum(vcat({s}, {v}) .* w)", "sum(exp(vcat({s}, {v})/3))"),
        ],
    ),
    "t": (
        ["x[i]", "y[i]", "c[i]", "i", "w[i + 1]", "A[i, i]", "(i = 1)", "(i < n)"],
        ["({t} + {t})", "({t}*{t})", "({t}/{t})", "({t} - {s})", "({t}/{s})", "log({t})", "sqrt({t})", "({v})[i]"]
        + ["abs({t})", "sigmoid({t})", "({s})^i", "({s})"],
    ),
    "u": (
        ["x[j]", "A[i, j]", "S[j, i]", "(i - j)", "(x[i] - x[j])", "(i = j)", "(j <= i)"],
        ["({u}*{u})", "({u} + {t})", "({u}*{t})", "({t}/{u})", "abs({u})", "exp({u}/3)", "({M})[i, j]"],
    ),
    "v": (
        ["x", "y", "c", "ones(n)", "(X'*z)", "w[1..n]", "w[2..n + 1]"],
        ["({v} + {v})", "({v} .* {v})", "({v} ./ {v})", "({s}*{v})", "({M}*{v})", "({v} - {s})", "softmax({v}/3)"]
        + ["sigmoid({v})", "abs({v})", "log({v})", "diag({M})", "[{t} for i in 1..n]", "({M})[:, 1]"]
        + ["[sum({u} for j in 1..i) for i in 1..n]", "[sum({u} for j in 1..n if j != i) for i in 1..n]"],
    ),
    "M": (
        ["A", "B", "S", "P", "Q", "eye(n)", "(X'*X)", "ones(n, n)"],
        ["({M} + {M})", "({M} - {M})", "({M}*{M})", "({M}*{M})", "({M})'", "({s}*{M})", "({M} .* {M})", "inv({M})"]
        + ["inv({M})", "pinv({M})", "diag({v})", "({v}*({v})')", "({M})^2", "(pinv(X)*X)", "inv({M} + x*y')"]
        + ["[{u} for i in 1..n, j in 1..n]"],
    ),
}


def expression(random, kind, depth):
    leaves, compounds = FORMS[kind]
    text = random.choice(compounds if depth > 0 and random.random() < 0.85 else leaves)
    first, *rest = text.split("{")
    return first + "".join(expression(random, piece[0], depth - 1) + piece[2:] for piece in rest)
