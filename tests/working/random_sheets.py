"""Seeded sheets whose definitions are drawn at random, each from the names before it."""

import random

SCALARS = [
    "{v}'*{v}",
    "norm({v} - {v})^2/2",
    "norm({M}*{v})",
    "sum({v} .* {v})",
    "mean({v})",
    "sum(({v}[i] - {s})^2 for i in 1..{n})",
    "prod({v}[i] + i for i in 1..{n} if i != 2)",
    "sum({v}[i]*k({M}[:, i], {v}) for i in 1..{n})",
    "sigmoid({s})*(1 - {s})",
    "log(1 + {s}^2) - {s}/3",
    "exp(-{s}^2)",
    "sqrt({s}^2 + 1)",
    "det({M})",
    "tr({M}*{M})",
    "{M}[1, 2] - {v}[{n}]",
    "max({v}) - min({v})",
    "{v}'*{M}*{v}",
    "k({v}, {v})",
    "at({s}, x = {v})",
    "diff({s}, c)",
    "rank({M})",
]
VECTORS = [
    "{M}*{v} + {v}",
    "{M}'*({v} - {v})",
    "{v} - {s}*{v}",
    "sigmoid({v})",
    "tanh({M}*{v})",
    "relu({v} - {s})",
    "softmax({v})",
    "{v} .* (1 - {v})",
    "{v}/(1 + norm({v}))",
    "inv({M}'*{M} + eye({n}))*{v}",
    "pinv(A)*{v}",
    "pinv(x*y')*{v}",
    "{M}[:, 1]",
    "{M}[2, :]'",
    "diag({M})",
    "[{s}*i - {v}[i] for i in 1..{n}]",
    "grad({s}, x)",
    "x - c*grad(norm(A*x - y)^2, x)",
    "at({v}, x = {v})",
    "at({v}, c = 2, y = {v} + 1)",
    "iterate(x = {v}/2 + sigmoid(x) for t in 1..3)",
    "eigenvalues(A + A')",
    "argmin(norm(A*x - y)^2 + norm(x)^2, x)",
    "solve((A'*A + eye({n}))*x = y, x)",
]
MATRICES = [
    "{M}*{M}",
    "{M}' + {s}*eye({n})",
    "{v}*{v}'",
    "{M}*{M}*{M}'",
    "{M} .* {M} - {M}/2",
    "diag({v})*{M}",
    "inv({M}'*{M} + eye({n}))",
    "[k(A[:, i], {M}[:, j]) for i in 1..{n}, j in 1..{n}]",
    "eigenvectors(A + A')",
    "jacobian(sigmoid(A*x), x)",
]
KERNELS = ["(u'*v + 1)^2", "exp(-norm(u - v)^2/4)", "u'*v"]


def random_sheet(seed):
    draw = random.Random(seed)
    size, style = draw.choice([2, 2, 3]), draw.choice(["whole", "decimal", "fraction"])

    def number():
        whole = draw.randint(-3, 3)
        return {"whole": f"{whole}", "decimal": f"{draw.randint(-20, 20) / 10}", "fraction": f"{whole}/2"}[style]

    def vector():
        return f"[{', '.join(number() for _ in range(size))}]"

    names = {"s": ["c"], "v": ["x", "y"], "M": ["A"]}

    class Choices(dict):
        def __missing__(self, kind):
            return size if kind == "n" else draw.choice(names[kind][-3:])

    lines = [f"c = {number()}", f"x = {vector()}", f"y = {vector()}", f"k(u, v) = {draw.choice(KERNELS)}"]
    lines.append(f"A = [{', '.join(vector() for _ in range(size))}]")
    for count in range(draw.randint(2, 5)):
        kind, formulas = draw.choice([("s", SCALARS), ("v", VECTORS), ("v", VECTORS), ("M", MATRICES)])
        lines.append(f"q{count} = {draw.choice(formulas).format_map(Choices())}")
        names[kind].append(f"q{count}")
    return "\n".join([*lines, f"find q{count}, q{draw.randrange(count)}"])
