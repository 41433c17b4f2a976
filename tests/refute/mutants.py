"""Seeded claims of unknown truth: true ones with one change, and random ones of each kind."""

# ruff: noqa: E501

import re

import derive
from derive.refute.edits import edits
from tests.internals import unparse
from tests.refute.corpus import Case, cases

TRUE = cases("true_claims")
SWAPS = [
    (
        r", (symmetric|invertible|orthogonal|diagonal|positive definite|positive semidefinite|positive|full \w+ rank)",
        [""],
    ),
    (r": (positive|nonnegative)", [": real", ": nonnegative"]),
    (r"positive definite", ["positive semidefinite", "symmetric"]),
    (r"assume [^\n]*\n", [""]),
    (r"<=", ["<", "="]),
    (r">=", [">", "="]),
    (r"\b[1-4]\b", ["0", "1", "2", "3", "(-1)", "(1/2)"]),
    (r"\bp?inv\b", ["inv", "pinv", ""]),
    (
        r"\b(abs|exp|log|sqrt|sigmoid|tanh|relu|sign)\b",
        ["abs", "exp", "log", "sqrt", "sigmoid", "tanh", "relu", "sign", ""],
    ),
    (r"\b(sum|max|min|prod|mean|norm|tr|det)\b(?=\()", ["sum", "max", "min", "prod", "mean", "norm", "tr", "det"]),
    (r"1\.\.[mn]", ["2..n", "1..n - 1", "1..1", "1..m"]),
    (r"(?<=[\[ ])[ij](?=[\],])", ["i", "j", "1"]),
    (r" [+-] ", [" + ", " - "]),
]

DECLARATIONS = """x, y : real
p, q : positive
c : nonnegative
k : integer
u, v : vector(n)
A, B : matrix(n, n)
X : matrix(m, n)
S, T : matrix(n, n), positive semidefinite
P : matrix(n, n), positive definite
H : matrix(n, n), symmetric
D : matrix(n, n), diagonal
Q : matrix(n, n), orthogonal
"""
# Leaves and branches for R a real number, G a number made from arrays, V a vector, M a matrix and K a kernel's value.
FORMS = {
    "R": "x x x y p q c k 0 1 2 1/2 -1 | {R}+{R} {R}-{R} {R}*{R} {R}/{R} -{R} {R}^2 {R}^3 {R}^(1/2) {R}^-1 {R}^{R} exp{R} "
    "log{R} sqrt{R} abs{R} relu{R} sign{R} sigmoid{R} tanh{R} max({R},{R}) min({R},{R}) cos{R} diff({R},x)",
    "G": "x p c n 1 u[1] u[n] | {V}'*{V} u'*{M}*u norm{V} norm{V}^2 sum{V} max{V} min{V} prod{V} mean{V} tr{M} det{M} "
    "norm{M} rank{M} sum{M} {G}+{G} {G}-{G} {G}*{G} {G}/{G} {G}^2 exp{G} log{G} sqrt{G} abs{G} max({G},{G}) "
    "sum({V}[i]*{V}[i]~for~i~in~2..n) sum({V}[i]*u[j]~for~i~in~1..n,j~in~1..n~if~i!=j) {M}[1,1] {M}[1,n]",
    "V": "u u v ones(n) | {V}+{V} {V}-{V} {M}*{V} {V}.*{V} {V}.^2 exp{V} abs{V} sigmoid{V} relu{V} log{V} softmax{V} "
    "{G}*{V} diag{M} grad({G},u)",
    "M": "A B S T P H D Q eye(n) ones(n,n) X'*X | {M}+{M} {M}-{M} {M}*{M} {M}' inv{M} pinv{M} {M}.*{M} {G}*{M} {V}*{V}' "
    "diag{V} exp{M} {M}^2 {M}^3 {M}.^2 A'*{M}*A A*{M}*A H*{M}*H u*u' hessian({G},u)",
    "K": "a'*b a'*b norm(a-b) norm(a-b)^2 a'*H*b a'*S*b a'*a a[1]*b[1] norm(a)*norm(b) 1 2 x p c | {K}+{K} {K}-{K} {K}*{K} "
    "{K}/{K} -{K} {K}^2 {K}^3 {K}^p {K}^k exp{K} exp(-{K}) 1/(1+{K}) sqrt{K} abs{K} cos{K} log{K} min({K},{K}) p^{K}",
}
CLAIMS = [
    *[
        "prove {R} >= 0",
        "prove {R} > 0",
        "prove {R} <= {R}",
        "prove {R} < {R}",
        "prove {R} = {R}",
        "prove convex({R}, x)",
    ],
    *[
        "prove convex({R}, p)",
        "prove minimizes(0, {R}, x)",
        "prove minimizes(1, {R}, p)",
        "prove {G} >= 0",
        "prove {G} > 0",
    ],
    *["prove {G} <= {G}", "prove {G} = {G}", "prove convex({G}, u)", "prove psd({M})", "prove symmetric({M})"],
    *["prove {M} = {M}", "prove {V} >= 0", "prove minimizes(0, {G}, u)", "f(a, b) = {K}\nprove kernel(f, n)"],
    *["assume {R} > {R}\nprove {R} >= 0", "assume {R} = {R}\nprove {R} = {R}", "assume {M} = {M}\nprove {M} = {M}"],
]


def filled(generator, template, depth):
    def expression(match):
        leaves, branches = (half.split() for half in FORMS[match.group(1)].split("|"))
        is_leaf = depth == 0 or generator.random() < 0.25
        return f"({filled(generator, generator.choice(leaves if is_leaf else branches), depth - 1)})".replace("~", " ")

    return re.sub(r"\{(\w)\}", expression, template)


def random_claim(generator):
    return Case(DECLARATIONS + filled(generator, generator.choice(CLAIMS), generator.choice((1, 2, 2, 3))), None)


def mutant(generator):
    text = generator.choice(TRUE).text
    _, claim = Case(text, None).read()
    if claim.kind == "chain" and generator.random() < 0.4:
        sides, place = list(claim.parts[:2]), generator.randrange(2)
        sides[place] = generator.choice([edit.tree for edit in edits(sides[place])] or [sides[place]])
        head = text[: text.rindex("prove ")]
        return Case(f"{head}prove {unparse(sides[0])} {claim.relations[0]} {unparse(sides[1])}", None)
    spots = [(match, choices) for pattern, choices in SWAPS for match in re.finditer(pattern, text)]
    if not spots:
        return Case(text, None)
    match, choices = generator.choice(spots)
    return Case(text[: match.start()] + generator.choice(choices) + text[match.end() :], None)


def well_formed(make, generator):
    while True:
        case = make(generator)
        try:
            derived, claim = case.read()
            for part in (*claim.parts, *[condition.node for condition in derived.sheet.assumptions]):
                derived.lower(part)
        except derive.SheetError:
            continue
        return case
