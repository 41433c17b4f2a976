"""The definitions: a sum or an integral over every variable on the way. It is the method of last resort."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from derive.algebra.simplify.as_written import product
from derive.core import build
from derive.core.queries import Query, whole
from derive.core.substitute import fresh_local, with_parts
from derive.core.tree import Node
from derive.probability.inference import Inference, Reduction
from derive.probability.model.common_formulas import covariance_by_means, only_if
from derive.probability.model.variables import Variable

# The work grows exponentially with the number of nested sums.
_MOST_NESTED = 6


def expectation(work: Inference, query: Query) -> Reduction | None:
    """E, P and density."""
    subject, events = (query.subjects[0], ()) if query.kind == "E" else (build.ONE, query.subjects)
    joint = _integrated(work, subject, (*events, *query.conditions), events if query.kind == "P" else ())
    if joint is None or not query.conditions:
        return Reduction(joint) if joint else None
    evidence = _integrated(work, build.ONE, query.conditions, ())
    return Reduction(work.conditional(joint, evidence, query.conditions)) if evidence else None


def covariance(work: Inference, query: Query) -> Reduction:
    """Var and Cov."""
    mean = partial(work.expectation, conditions=query.conditions)
    return Reduction(covariance_by_means(query.subjects[0], query.subjects[-1], mean))


def _integrated(work: Inference, subject: Node, events: Sequence[Node], counted: Sequence[Node]) -> Node | None:
    """The mean of the subject on the events. An observed variable gives its density, unless it is `counted`."""
    model = work.unrolled
    # Finite choices go outermost, so that their cases can't cancel inside an integral that diverges.
    variables = sorted(
        model.ancestry(subject, *events),
        key=lambda own: not (own.law.is_discrete and own.law.support[1]) or bool(model.parents(own)),
    )
    observed: dict[Node, Node] = {}
    tests = []
    for event in events:
        own = model.variables.get(event.args[0]) if event.relation == "=" else None
        if (
            own
            and own.node not in observed
            and not work.is_random(event.args[1])
            and (own.law.is_discrete or event not in counted)
        ):
            observed[own.node] = event.args[1]
        else:
            tests.append(event)
    hidden = [variable for variable in variables if variable.node not in observed]
    # An equation between continuous values has probability 0, which says nothing of its density.
    has_level = any(part.relation == "=" and test not in counted for test in tests for part in test.walk())
    if any(not variable.node.is_scalar for variable in hidden):
        return None
    if len(hidden) > _MOST_NESTED or any(not _is_plain(variable) for variable in variables):
        return None
    if has_level and not all(variable.law.is_discrete for variable in model.read_by(*tests)):
        return None
    letters: dict[Node, Node] = {}
    for variable in hidden:
        letters[variable.node] = fresh_local(
            "t", *subject.walk(), *events, *letters.values(), shape=variable.node.shape
        )
    values = observed | {variable.node: _value(variable, letters[variable.node]) for variable in hidden}

    def fixed(node: Node) -> Node:
        return with_parts(node, values)

    total = fixed(only_if(tests, subject))
    for variable in reversed(variables):
        law = variable.law
        if variable.node in observed:
            total = fixed(only_if(list(law.within_support(variable.node)), product(law.density(variable.node), total)))
        else:
            total = fixed(_summed(variable, letters[variable.node], total))
    return None if work.is_random(total) else total


def _is_plain(variable: Variable) -> bool:
    is_known = variable.law.node.name not in ("Any", "Dirichlet")
    return is_known and not variable.loops and variable.node.shape.is_column and whole(variable.node).op == "name"


def _value(variable: Variable, letter: Node) -> Node:
    return letter if variable.law.values is None else build.index(variable.law.values, letter)


def _summed(variable: Variable, letter: Node, body: Node) -> Node:
    law = variable.law
    weight = law.density(letter) if law.values is None else build.index(law.node.args[0], letter)
    return law.over_support(letter, weight if body is build.ONE else build.mul(weight, body))
