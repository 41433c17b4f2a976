"""Seeded sheets of random definitions, over scalars, vectors and matrices of sizes m = 2 and n = 3."""

import re

GIVENS = {
    "s": ("real", "0.7"),
    "t": ("real", "-1.3"),
    "v": ("vector(n)", "[0.37, -1.21, 0.83]"),
    "w": ("vector(n)", "[1.13, 0.59, -0.47]"),
    "u": ("vector(m)", "[-0.61, 1.39]"),
    "A": ("matrix(m, n)", "[[0.31, -0.73, 1.07], [0.97, 0.23, -0.53]]"),
    "Q": ("matrix(n, n)", "[[1.91, 0.29, -0.41], [0.11, 1.49, 0.67], [-0.19, 0.43, 2.11]]"),
}
LEAVES = {"S": ["s", "t"], "V": ["v", "w"], "U": ["u"], "M": ["A"], "Q": ["Q"]}
# A capital in braces stands for an expression of that kind; {X} is of the kind being made.
ENTRYWISE = [
    "({X} + {X})", "({X} - {X})", "({X} .* {X})", "({X} ./ exp(sin({X})))", "(-{X})", "({S}*{X})", "({X}/3)",
    "(0.5*{X})", "({X}.^2)", "({X}.^3)", "sigmoid({X})", "tanh({X})", "exp({X}/4)", "log(cos({X}/9) + {X}.^2)",
    "sqrt(exp(sin({X})))", "cos({X})", "relu({X})", "abs({X})", "max({X}, 0.2113)",
    "at({X}, v = {V})", "at({X}, s = {S}, u = {U})", "twice({X})",
]  # fmt: skip
FORMS = {
    "S": [
        "sum({V})", "sum({M})", "({V}'*{V})", "({U}'*{M}*{V})", "norm({V})^2", "norm({M} + 0.011)", "tr({Q})",
        "det({Q})",
        "{V}[2]", "{M}[2, 3]", "prod({U})", "mean({V})", "(1 - {S})", "sum({V}[i]*{V}[i] for i in 1..n)",
        "sum({M}[i, j]*{V}[j] for i in 1..m, j in 1..n if j != i)", "prod(1 + {V}[i] for i in 1..n)",
        "sum(x^2*{S} for x in {V})", "sum({V}[i]*{V}[i + 1] for i in 1..n - 1)", "(2 + sin({S}))^tanh({S})",
        "diff({S}, s)", "sum(norm({M}[:, i] - {U})^2 for i in [3, 1])", "sum(sum({V}[B])^2 for B in [[1, 3], [2]])",
    ],
    "V": [
        "({Q}*{V})", "({M}'*{U})", "softmax({V})", "diag({Q})", "{M}[1, :]'", "{Q}[:, 2]", "[{S}, 2, {S}]",
        "({V} + {S})", "vcat({U}, {S})", "[{V}[i]*{S} + i for i in 1..n]", "[{U}'*{M}[:, i] for i in 1..n]",
        "{V}[[3, 1, 1]]", "sum({U}[i]*{M}[i, :]' for i in 1..m)", "grad({S}, v)", "(1 - {V})", "({V}'*{Q})'",
        "iterate(w = sin({V}) for k in 1..2)",
    ],
    "U": ["({M}*{V})", "{V}[2..3]", "{M}[:, 1]", "[{S}, {S}]", "({M}*ones(n))", "[sum({M}[i, :]) for i in 1..m]"],
    "M": [
        "({U}*{V}')", "({M}*{Q})", "(diag({U})*{M})", "{Q}[1..2, :]", "vcat({V}', {V}')", "hcat({U}, {M}[:, 2..3])",
        "[{U}[i]*{Q}[i, j] for i in 1..m, j in 1..n]", "({M} + {S})", "hcat({U}*{V}[j] for j in 1..n)",
    ],
    "Q": [
        "({V}*{V}')", "({M}'*{M})", "{Q}'", "diag({V})", "({Q}*{Q})", "inv(tanh({Q}) + 4*eye(n))", "({Q} + {S}*eye(n))",
        "({Q}^2)", "jacobian({V}, v)", "[{V}[j]*{Q}[j, i] for i in 1..n, j in 1..n]",
    ],
}  # fmt: skip


def expression(random, kind, names, depth):
    if depth <= 0 or random.random() < 0.15:
        return random.choice(names[kind])
    text = random.choice(random.choice([ENTRYWISE, FORMS[kind]])).replace("{X}", f"{{{kind}}}")
    while "{" in text:
        at = text.index("{")
        text = text[:at] + expression(random, text[at + 1], names, depth - 1) + text[at + 3 :]
    return text


def sheet(random):
    """Its text, and the names of each kind."""
    lines = [f"{name} = {value}" for name, (_, value) in GIVENS.items()] + ["twice(x) = x + sin(x)"]
    style = random.choice(["symbolic", "symbolic", "fixed", "undeclared"])
    if style != "symbolic":
        lines += ["m = rows(A)", "n = cols(A)"] if style == "undeclared" else ["m = 2", "n = 3"]
    if style != "undeclared":
        lines += [f"{name} : {kind}" for name, (kind, _) in GIVENS.items()]
    names = {kind: list(leaves) for kind, leaves in LEAVES.items()}
    for count in range(random.randint(0, 3)):
        kind = random.choice("SVVUMQ")
        lines.append(f"h{count} = {expression(random, kind, names, 2)}")
        names[kind] += [f"h{count}"] * 3
    return "\n".join(lines), names


def derivative(random, names):
    op = random.choice(["grad", "grad", "diff", "jacobian", "hessian"])
    kind = {"diff": random.choice("SVMQ"), "jacobian": random.choice("VU")}.get(op, "S")
    body = expression(random, kind, names, 2 + (op == "grad"))
    if op == "diff":
        choices = [*names["S"], "v[2]", "w[3]", "A[1, 3]"]
    else:
        choices = [*names["V"], *names["U"], *names["M"], *names["Q"][: op == "grad"]]
    read = set(re.findall(r"\w+", body))
    likely = [choice for choice in choices if choice.split("[")[0] in read or "h0" in read]
    return f"{op}({body}, {random.choice(likely or choices)})"
