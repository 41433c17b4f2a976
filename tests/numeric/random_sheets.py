"""Seeded random sheets: a few givens, and one well-shaped formula in them."""

from random import Random

SIZES = {"m": 4, "n": 3, "p": 2, "1": 1}
GIVENS = {
    "A": ("m", "n"),
    "B": ("n", "p"),
    "C": ("n", "n"),
    "D": ("m", "n"),
    "u": ("m", "1"),
    "v": ("n", "1"),
    "w": ("n", "1"),
    "q": ("p", "1"),
    "s": ("1", "1"),
}


class RandomSheet:
    def __init__(self, seed):
        self.random = Random(seed)
        self.indices = []
        self.count = 0

    def text(self, depth=3):
        lines = []
        for name, (rows, cols) in GIVENS.items():
            cells = [[self.random.randint(-19, 19) / 10 for _ in range(SIZES[cols])] for _ in range(SIZES[rows])]
            if rows != "1":
                lines.append(f"{name} : vector({rows})" if cols == "1" else f"{name} : matrix({rows}, {cols})")
            lines.append(
                f"{name} = {cells[0][0] if rows == '1' else [row[0] for row in cells] if cols == '1' else cells}"
            )
        return "\n".join([*lines, f"answer = {self.matrix(self.size(), self.size(), depth)}"])

    def size(self):
        return self.random.choice("mnnp11")

    def over(self, size, body):
        """A new index from 1 to the size, and the text that `body` makes while it is in scope."""
        self.count += 1
        self.indices.append((index := f"i{self.count}", size))
        text = body(index)
        self.indices.pop()
        return text

    def leaf(self, rows, cols):
        options = [name for name, shape in GIVENS.items() if shape == (rows, cols)]
        options += [f"{name}'" for name, shape in GIVENS.items() if shape == (cols, rows)]
        for index, size in self.indices:
            for name, shape in GIVENS.items():
                for turned, (height, width) in ((name, shape), (f"{name}'", shape[::-1])):
                    if size != "1" and (width, height, cols) == (size, rows, "1"):
                        options += [f"{turned}[:, {index}]"] * 2
                    if size != "1" and (height, width, rows) == (size, cols, "1"):
                        options += [f"{turned}[{index}, :]"] * 2
                    if (height, rows, cols) == (size, "1", "1") and size != "1":
                        options += [f"{turned}[{index}, {other}]" for other, side in self.indices if side == width]
            options += [index] * (rows == cols == "1")
        if rows == cols and rows != "1":
            options += [f"eye({rows})", f"(eye({rows}) - ones({rows}, {rows})/{rows})", f"diag({self.leaf(rows, '1')})"]
        if not options:
            return f"({self.leaf(rows, '1')}*{self.leaf('1', cols)})"
        return self.random.choice(options * 3 + [f"ones({rows}, {cols})"])

    def matrix(self, rows, cols, depth):
        if depth == 0:
            return self.leaf(rows, cols)
        choice, inner, is_scalar = self.random.choice, self.size(), rows == cols == "1"

        def part(height=rows, width=cols):
            return self.matrix(height, width, self.random.randint(max(depth - 2, 0), depth - 1))

        def clause(index, size):
            others = [other for other, _ in self.indices[:-1]]
            last = choice([size] * 4 + [other for other, side in self.indices[:-1] if side == size])
            test = choice([""] * 5 + [f" if {index} != {choice([*others, 2])}", f" if {self.leaf('1', '1')} > 0.15"])
            return f"for {index} in 1..{last}{test}"

        def positive_definite(size):
            root = part(size, inner)
            return f"({root}*{root}' + 2*eye({size}))"

        def comprehension():
            def across(i):
                return self.over(cols, lambda j: f"[{part('1', '1')} for {i} in 1..{rows}, {j} in 1..{cols}]")

            return self.over(rows, across)

        def twice(template):
            return template.format(part(), part())

        options = [
            lambda: f"({part()} {choice(['+', '-', '.*'])} {part()})",
            lambda: f"({part(rows, inner)}*{part(inner, cols)})",
            lambda: f"({part(rows, inner)}*{part(inner, cols)})",
            lambda: f"({part('1', '1')}*{part()})",
            lambda: f"(-{part()}/3)",
            lambda: f"{part(cols, rows)}'",
            lambda: f"{choice(['sigmoid', 'tanh', 'sin', 'abs', 'relu', 'softmax', 'atan', 'softplus'])}({part()})",
            lambda: f"({part()}.^{choice([2, 2, 3])})",
            lambda: twice(choice(_STABLE_FORMS)),
            lambda: twice("max({0}, {1})"),
            lambda: self.over(inner, lambda i: f"sum({part()} {clause(i, inner)})"),
            lambda: self.over(inner, lambda i: f"sum({part()} {clause(i, inner)})"),
            lambda: self.over(cols, lambda j: f"hcat({part(rows, '1')} for {j} in 1..{cols})"),
            comprehension,
            lambda: f"(inv({positive_definite(rows)})*{part()})",
            lambda: f"({part()}*pinv({positive_definite(cols)}))",
            lambda: f"at({part()}, v = {part('n', '1')}, s = {part('1', '1')})",
            lambda: f"hcat({part(rows, inner)}, {part()})[:, {inner} + 1..{inner} + {cols}]",
            lambda: f"vcat({part()}, {part(inner, cols)})[[{rows} + 1 - k for k in 1..{rows}], :]",
        ]
        if is_scalar:
            options += [
                lambda: f"{choice(['sum', 'mean', 'norm', 'max', 'min', 'prod'])}({part(inner, self.size())})",
                lambda: f"norm({part(inner, '1')} - {part(inner, '1')})^2",
                lambda: f"{choice(['tr', 'det'])}({part(inner, inner)})",
                lambda: f"log(det({positive_definite(inner)}))",
                lambda: f"{part(inner, 'n')}[{inner}, 2]",
                lambda: self.over(inner, lambda i: f"prod({part()} {clause(i, inner)})"),
            ] * 2
        if (rows, cols) == ("n", "1"):
            options += [
                lambda: f"grad({part('1', '1')}, w)",
                lambda: self.over("p", lambda t: f"iterate(w = w/2 + tanh({part()}) for {t} in 1..p)"),
                lambda: f"argmin(norm(w - at({part()}, w = v))^2 + norm(A*w - u)^2, w)",
                lambda: f"diag({part('n', 'n')})",
            ] * 2
        return choice(options)()


_STABLE_FORMS = [
    "(1 ./ (1 + exp(-{0})))",
    "(exp({0}) ./ (exp({0}) + exp({1})))",
    "(exp(-{0}) ./ (2 + 3*exp(-{0})).^2)",
    "log(1 - sigmoid({0}))",
    "(({1} ./ sigmoid({0}) - 1 ./ (1 - sigmoid({0}))) .* sigmoid({0}))",
    "log(softmax({0}))",
    "({1}*log(sum(exp({0}))))",
    "({1}*sum(exp({0}) .* {1})/sum(exp({0})))",
    "((exp({0}) - exp(-{0})) ./ (exp({0}) + exp(-{0})))",
    "log(1 + exp({0}) + 2*exp({1}))",
    "(1 - tanh({0}).^2)",
    "(exp(tanh({0})) - 1)",
]
