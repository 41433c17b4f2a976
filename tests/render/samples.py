"""Reports built by hand, with every kind of block and the shapes that strain a page."""

from functools import reduce

from derive.core.document import Choices, Equations, Grid, Heading, Notice, Paragraph, Prose, Report
from derive.core.steps import Link, Step
from derive.render.math_formats.latex_math import Latex, WebLatex
from derive.render.math_formats.mathml import mathml as spell_mathml
from derive.render.math_formats.unicode_math import one_line
from derive.render.notation.notation import Notation
from tests.internals import build, checked

DECLARATIONS = """
x, a, b, c, eta : real
p : positive
u, v, w, y_hat, w_star : vector(d)
A, B, W1 : matrix(d, d)
X : matrix(d, n)
phi : vector(d) -> vector(n)
g(t) = t^2
k(s, t) = (s'*t + 1)^2
"""


def expression(text):
    return checked(f"{DECLARATIONS}find {text}").finds[0].node


def chain(caption, start, *links, substeps=()):
    """Each link is an expression, or (relation, expression, rule)."""

    def node(part):
        return expression(part) if isinstance(part, str) else part

    def link(part):
        return Link(part[0], node(part[1]), part[2:]) if isinstance(part, tuple) else Link("=", node(part))

    return Step((caption,) if caption else (), node(start), tuple(map(link, links)), substeps)


def numbers(rows, columns):
    entries = [build.decimal(f"{(entry * 7919 % 2003 - 900) / 97:.4f}") for entry in range(rows * columns)]
    return build.matrix(entries, columns)


def long_sum(terms):
    entries = numbers(2 * terms, 1).args
    return reduce(build.add, map(build.mul, entries[::2], entries[1::2]))


def report(*blocks, title="A sample", **options):
    return Report(title, blocks, options.pop("notation", {}), **options)


def ordinary():
    system = build.make("augmented", expression("[[2, 1], [1, -3]]"), expression("[1/2, 4]"))
    return report(
        Prose(
            r"Fit $\hat y = w^\top x$ with $\eta = \tfrac12$, for $5 or $6 a point: $$\sum_{i=1}^n \|x_i\|^2 \le 1$$"
        ),
        Equations((chain("", "A", "[[1, -2], [30, 4/5]]"), chain("", "w", "[0.3, -0.2]"), chain("", "eta", "0.5"))),
        Heading(("Finding ", expression("w_star"))),
        chain("Linear response", "u", "A*w", "[[1, 3], [1, 2]]*[-2, 1]", "[1*(-2) + 3*1, 1*(-2) + 2*1]", "[1, 0]"),
        chain("Activation", "v", "sigmoid(u)", "[1/(1 + exp(-1)), 1/(1 + exp(0))]", ("≈", "[0.7311, 0.5]")),
        chain(
            "The gradient",
            "grad(norm(A'*w - v)^2/2, w)",
            ("=", "A*(A'*w - v)", "the chain rule"),
            ("=", "A*A'*w - A*v", "expanding ", expression("A*(A'*w - v)")),
            substeps=(
                chain("", "diff(sigmoid(x), x)", ("=", "exp(-x)/(1 + exp(-x))^2", "the quotient rule")),
                chain("An inner step", "sum((u - v).^2)/2", "sum(u[i]*v[i] for i in 1..d if i != 2) + sqrt(x + 1)"),
            ),
        ),
        chain("Elimination", system, ("→", system, "swap the rows"), ("→", system, "and back")),
        chain("", "argmin(g(p), p)", "at(grad(u'*w, u), w = w_star)'*inv(A'*A + eta*eye(d))*pinv(X')[:, 1]"),
        chain("Others", "[u[i]*v[j] for i in 1..d, j in 1..d]", "ones(d)*(u .* v ./ w)'/d", "abs(x)*1.389e-11*A.^2"),
        Grid(
            ((expression("x"),), (expression("w"),), ("remark",)),
            tuple(((str(step),), (numbers(2, 1),), ("descends",)) for step in range(3)),
            ("The steps",),
        ),
        Notice("good", "Proved", ("for all ", expression("x != 1"), ".")),
        Notice("bad", "Refuted", ("at ", expression("A"), " = ", numbers(2, 2), ".")),
        Paragraph(("Choose one, φ′ or ŷ².",)),
        Choices(((numbers(1, 1),), ("none of these",))),
        Heading(("Answers",)),
        Equations((chain("", "w_star", "[1/3, -2/3]", ("≈", "[0.3333, -0.6667]")), chain("", "c", "2")), boxed=True),
        title=r"One step with $\eta$",
    )


def crowded():
    wide, name = long_sum(16), build.name("q")
    product = reduce(build.mul, [build.sub(expression("x"), entry) for entry in numbers(14, 1).args])
    rule = "a rule that goes on for far longer than there is any room for beside its line " * 2
    tower = reduce(lambda inner, _: build.div(build.ONE, build.add(build.ONE, inner)), range(60), name)
    doubled = reduce(lambda inner, _: build.mul(build.add(inner, inner), name), range(3), wide)
    return report(
        Prose("See https://example.org/" + "a-very-long-address/" * 12 + " and $(" + "x_1 + " * 50 + "y)^2$."),
        chain("A long sum", name, wide, ("≈", "1.5", "short"), ("=", wide, rule), ("=", long_sum(4), "beside it")),
        chain("A long start", wide, product, build.power(wide, build.TWO)),
        chain("A wide fraction and root", name, build.div(wide, product), build.entrywise("sqrt", wide)),
        chain("A wide exponent", name, build.power(build.TWO, wide), build.entrywise("exp", wide)),
        chain("Long entries", name, build.matrix([wide, long_sum(3)]), build.matrix([long_sum(4)] * 6, 3)),
        chain("Wide matrices", name, numbers(3, 9), numbers(3, 12), numbers(40, 40), numbers(50, 1)),
        chain("Many digits", name, build.number(7**400), build.div(build.number(3**300), build.number(2**400))),
        chain("Deep", name, tower, doubled),
        Paragraph(("In text: ", wide, " and ", numbers(2, 12), ".")),
        Grid(tuple((f"column {column}",) for column in range(14)), (tuple((e,) for e in numbers(14, 1).args),) * 3),
        Grid((("step",), ("why",), ("what",)), ((("1",), (rule,), (wide,)),) * 2, ("Wrapped cells",)),
        Grid((("step",), ("value",)), tuple(((str(row),), (numbers(1, 1),)) for row in range(60))),
        Equations((chain("", name, numbers(60, 1)), chain("", name, wide), chain("", name, numbers(30, 9))), True),
        title="Crowded " * 14,
    )


def _box(node, context):
    """`context` is a report whose notation is followed, or a `Notation`."""
    return (context if isinstance(context, Notation) else Notation(context, node)).formula(node, in_full=True)


def latex(node, context=None):
    return Latex().format(_box(node, context))


def web_latex(node, context=None):
    return WebLatex().format(_box(node, context))


def mathml(node):
    return spell_mathml(_box(node, None), displayed=True)


def text(node, context=None):
    return one_line(_box(node, context))
