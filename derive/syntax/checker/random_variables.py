"""Checks `~` lines, and the queries such as P and E."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from derive.core import build
from derive.core.distributions import FAMILIES, OTHER_LAWS
from derive.core.errors import SheetError
from derive.core.names import did_you_mean
from derive.core.programme import conjuncts
from derive.core.queries import Draw, Query, is_event, law
from derive.core.tree import SCALAR, SINGLE, Node, Shape, Size
from derive.syntax.checker import comprehensions, truth_conditions
from derive.syntax.checker.checking import Context
from derive.syntax.parse_tree import Syntax
from derive.syntax.statements import Directive

_MANY = 10**9
# How many subjects each query takes, at least and at most.
QUERIES = {
    **dict.fromkeys(("E", "Var", "distribution"), (1, 1)),
    **dict.fromkeys(("Cov", "information", "KL"), (2, 2)),
    **dict.fromkeys(("P", "density", "mode", "entropy"), (1, _MANY)),
}
_ARITIES = {name: (len(family.parameters),) * 2 for name, family in FAMILIES.items() if name != "MultivariateNormal"}
_ARITIES |= OTHER_LAWS | {"Categorical": (1, 2)}


def query(context: Context, syntax: Syntax) -> Node:
    kind, parts = syntax.text, list(syntax.args)
    typed_conditions = list(parts.pop().args) if parts[-1].kind == "given" else []
    base = _base(context, typed_conditions or parts) if kind in ("entropy", "information", "KL") else None
    least, most = QUERIES[kind]
    if not least <= len(parts) <= most:
        raise SheetError(f"{kind} takes {least} argument{'s' * (least > 1)} before '|', not {len(parts)}", syntax.place)
    if kind in ("P", "density"):
        subjects = [event for part in parts for event in _events(context, part)]
        for event in subjects:
            if not is_event(event) or (kind == "density" and event.relation != "="):
                raise SheetError(
                    f"{kind} takes {'an event' if kind == 'P' else 'a value'}, as in {kind}(x = 1)", syntax.place
                )
    else:
        subjects = [context.check(part) for part in parts]
    if kind == "KL" and not context.sizes.fit(subjects[0].shape, subjects[1].shape):
        raise SheetError(f"KL compares two variables of one shape, but {context.sizes.both(*subjects)}", syntax.place)
    if kind in ("Var", "Cov"):
        subjects = [_column(context, subject, kind, syntax) for subject in subjects]
    conditions = [event for part in typed_conditions for event in _events(context, part)]
    return Query(kind, tuple(subjects), tuple(conditions), base).node


def independence(context: Context, syntax: Syntax) -> Node:
    """`independent(a, [b, c] | d)`; or `independent(x)`, of a vector's entries."""
    parts = list(syntax.args)
    conditions = [
        event
        for part in (parts.pop().args if parts and parts[-1].kind == "given" else ())
        for event in _events(context, part)
    ]
    groups = [
        build.make("groups", *map(context.check, part.args)) if part.kind == "list" else context.check(part)
        for part in parts
    ]
    if not groups[1:] and not (
        groups and groups[0].op == "name" and groups[0].shape.is_column and not groups[0].is_scalar
    ):
        raise SheetError("independent takes several variables, or one vector for its entries", syntax.place)
    node = Query("independent", tuple(groups), tuple(conditions)).node
    context.shared.places.setdefault(node, syntax.place)
    return node


def _events(context: Context, syntax: Syntax) -> tuple[Node, ...]:
    return conjuncts(truth_conditions.checked(context, syntax, "assume"))


def _base(context: Context, parts: list[Syntax]) -> Node | None:
    """Takes a last `base = 2` off the list."""
    if parts[-1].kind == "chain" and parts[-1].text == "=" and parts[-1].args[0].text == "base":
        return context.scalar(parts.pop().args[1], "the base of a logarithm")
    return None


def _column(context: Context, node: Node, role: str, syntax: Syntax) -> Node:
    if not context.sizes.is_vector(node):
        raise SheetError(f"{role} takes a number or a vector, but {context.sizes.describe(node)}", syntax.place)
    return node if node.shape.is_column else build.flipped(node)


def draw(context: Context, line: Directive) -> Draw:
    stated, *rest = line.parts
    typed_targets, clauses = (
        [part for part in rest if part.kind != "for"],
        [part for part in rest if part.kind == "for"],
    )
    loops, inner = comprehensions.loops(context, clauses)
    for (_, source, condition), clause in zip(loops, clauses):
        if source.op != "span" or condition is not build.ALWAYS:
            raise SheetError("random variables are drawn over a whole range, as in 'for i in 1..n'", clause.place)
    targets, drawn = tuple(map(inner.check, typed_targets)), _law(inner, stated)
    if targets[1:] and drawn.name != "Empirical":
        raise SheetError("only Empirical gives several variables at once; draw each on a line of its own", line.place)
    if drawn.name == "Empirical":
        _check_columns(context, targets, drawn.args[0], line)
    shape = _value_shape(drawn)
    for target in targets:
        fits = any(context.sizes.fit(target.shape, side) for side in (shape, shape.transposed))
        if not fits and drawn.name != "Any":
            gives = "a number" if shape.is_scalar else "a vector; draw a column of a matrix, as in X[:, i] ~ …"
            raise SheetError(f"{context.sizes.describe(target)}, but {stated.text} gives {gives}", line.place)
    return Draw(targets, drawn, tuple((index, source) for index, source, _ in loops), line.place)


def _check_columns(context: Context, targets: Sequence[Node], table: Node, line: Directive) -> None:
    if not context.sizes.same(table.shape.cols, Size(len(targets))):
        count = f"{len(targets)} name{'s stand' if targets[1:] else ' stands'} before '~'"
        raise SheetError(f"each column needs a name, but {count} and {context.sizes.describe(table)}", line.place)
    if targets[1:] and (len(set(targets)) < len(targets) or any(target.op != "name" for target in targets)):
        raise SheetError("each column needs a plain name of its own, as in a, y ~ Empirical(D)", line.place)


def drawn_length(context: Context, syntax: Syntax) -> Node:
    """The length of what a law gives, for the declaration that its line stands for."""
    stated, *clauses = syntax.args
    inner = context.binding(*[build.local(clause.text) for clause in clauses])
    if inner.read(stated).text not in ("Normal", "Dirichlet"):
        return build.ONE
    return build.size_node(_value_shape(_law(inner, stated)).rows)


def _value_shape(drawn: Node) -> Shape:
    is_vector = drawn.name in ("MultivariateNormal", "Dirichlet")
    return Shape(drawn.args[0].shape.rows, SINGLE) if is_vector else SCALAR


def _law(context: Context, syntax: Syntax) -> Node:
    syntax = context.read(syntax)
    name = syntax.text
    if syntax.kind != "call" or name not in _ARITIES:
        hint = did_you_mean({"N": "Normal", "Gaussian": "Normal"}.get(name, name) + " ", _ARITIES)
        raise SheetError(f"after '~' stands a distribution{hint or ', one of ' + ', '.join(_ARITIES)}", syntax.place)
    least, most = _ARITIES[name]
    if not least <= len(syntax.args) <= most:
        wanted = f"{least}" if least == most else f"{least} or {most}"
        raise SheetError(f"{name} takes {wanted} argument{'s' * (most > 1)}, not {len(syntax.args)}", syntax.place)
    if name == "Density":
        ends = [comprehensions.infinite_end(context, end) or context.scalar(end, "an end") for end in syntax.args[1:]]
        return law(name, [context.scalar(syntax.args[0], "a density"), *ends])
    parameters = [context.check(arg) for arg in syntax.args]
    if name == "Empirical" and parameters[1:]:
        table, weights = parameters[0], _column(context, parameters[1], "the weights of Empirical", syntax)
        if not context.sizes.may_match(table.shape.rows, weights.shape.rows):
            raise SheetError(f"each row needs a weight, but {context.sizes.both(table, weights)}", syntax.place)
        return law(name, [table, weights])
    if name in ("Empirical", "Any"):
        return law(name, parameters)
    if name in ("Categorical", "Dirichlet"):
        parameters = [_column(context, parameter, name, syntax) for parameter in parameters]
        if not context.sizes.fit(parameters[0].shape, parameters[-1].shape):
            raise SheetError(f"each value needs a probability, but {context.sizes.both(*parameters)}", syntax.place)
        return law(name, parameters)
    if name == "Normal" and not all(map(context.sizes.is_single, parameters)):
        return law("MultivariateNormal", list(_mean_and_covariance(context, parameters, syntax)))
    hint = "; draw each entry, as in x[i] ~ … for i in 1..n"
    return law(name, [context.sizes.scalar(node, f"a parameter of {name}", syntax.place, hint) for node in parameters])


def _mean_and_covariance(context: Context, parameters: Sequence[Node], syntax: Syntax) -> Iterator[Node]:
    mean, covariance = parameters
    if mean is build.ZERO:
        mean = build.make("zeros", build.rows(covariance), build.ONE)
    mean = _column(context, mean, "the mean of Normal", syntax)
    if not context.sizes.fit(covariance.shape, Shape(mean.shape.rows, mean.shape.rows)):
        advice = "Normal takes a vector with its covariance matrix, such as s*eye(d)"
        raise SheetError(f"{context.sizes.both(mean, covariance)}; {advice}", syntax.place)
    yield from (mean, covariance)
