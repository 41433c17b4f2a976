"""Slips with probabilities: another query is answered, or the right one in a model that was misread."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from derive.core import build
from derive.core.build import ONE, TWO, ZERO
from derive.core.errors import SheetError
from derive.core.queries import Draw, Query, is_event, law, whole
from derive.core.steps import Phrase
from derive.core.substitute import fresh_local, replaced, unfold
from derive.core.tree import Node
from derive.probability.inference import Inference
from derive.probability.lowered_sheet import METHODS
from derive.probability.model.variables import Variable
from derive.teaching.causes.confusions import shifted
from derive.teaching.causes.route import Route
from derive.teaching.causes.slip import Slip

_MOST_QUERIES, _MOST_MODELS = 6, 4
# What it costs to answer a query afresh, in operations, for each definition that the true answers needed.
_ANSWERING = 20
_OTHER_ENDS = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
_LIKELY, _LESS_LIKELY = 0.06, 0.03


def probability_slips(route: Route) -> Iterator[Slip]:
    """Each is made in one of the queries that the sheet asks; a misread model changes all of them."""
    sheet = route.sheet
    typed = sheet.as_typed
    assert typed is not None
    named = [(name, sheet.labels[name]) for name in reversed(route.formulas) if name in sheet.labels]
    named = [(name, label) for name, label in named if label.op == "query"]
    # A query in a list or a function has other values put in, so it is not the one that was typed.
    asked = [pair for pair in named if pair[1] in typed.places or _is_read_directly(route, pair[0])][:_MOST_QUERIES]
    work = Inference(typed, METHODS)

    def answered(inference: Inference, formula: Node) -> Node | None:
        if route.budget.spend(_ANSWERING * len(sheet.labels)):
            with suppress(SheetError):
                return _in_typed_names(inference, formula)
        return None

    for name, label in asked:
        others = _other_queries(work, Query.of(label))
        for likelihood, other, clause in others:
            if sheet.may_match(other.shape, label.shape) and (formula := answered(work, other)):
                slip = route.slip("formula", clause, likelihood, {name: formula})
                yield slip._replace(edit=str(clause[0]), shown={name: other})
    for draw, other, clause in islice(_other_laws(work, [Query.of(label) for _, label in asked]), _MOST_MODELS):
        draws = tuple(own._replace(law=other) if own is draw else own for own in typed.draws)
        misread = Inference(replace(typed, draws=draws), METHODS)
        formulas = {name: formula for name, label in asked if (formula := answered(misread, label))}
        if len(formulas) == len(asked):
            yield route.slip("formula", clause, _LIKELY, formulas)._replace(edit=other.name, site=draw.law.name)


def _is_read_directly(route: Route, name: str) -> bool:
    own = [formula for other, formula in route.formulas.items() if other not in route.sheet.labels]
    return any(free.name == name for formula in (route.lowered, *own) for free in formula.free)


def _in_typed_names(work: Inference, node: Node) -> Node | None:
    """The answer, with the names that were made for it written out, as the true sheet has other ones."""
    answer = work.lowered(node)
    if work.is_random(answer) or any(work.evaluator.truth(test.node) is False for test in work.required):
        return None
    return unfold(answer, lambda name: work.sheet.formula_or_given(name) if name in work.labels else None)


def _other_queries(work: Inference, query: Query) -> Iterator[tuple[float, Node, Phrase]]:
    """Each with its likelihood, and the clause that names the slip."""
    kind, subjects, conditions, own = query.kind, query.subjects, query.conditions, query.node

    def instead(likelihood: float, other: Query | Node, words: str) -> tuple[float, Node, Phrase]:
        node = other.node if isinstance(other, Query) else other
        return likelihood, node, (f"{words}: ", node, " is taken for ", own)

    if kind in ("P", "density") and conditions and all(map(is_event, conditions)):
        is_point = all(event.relation == "=" for event in (*subjects, *conditions))
        is_discrete = all(variable.law.is_discrete for variable in work.model.read_by(*map(work.opened, conditions)))
        other = "density" if is_point and not is_discrete else kind
        yield instead(_LIKELY, Query(other, conditions, subjects), "the conditional is reversed")
        joint = Query(other, (*subjects, *conditions))
        yield instead(_LIKELY, joint, "the joint probability is not divided by that of the evidence")
    if kind == "P":
        yield instead(_LIKELY, build.sub(ONE, own), "the complement is given")
        for event in subjects:
            if event.relation in _OTHER_ENDS and len(subjects) < 3:
                moved = build.compare(_OTHER_ENDS[event.relation], *event.args)
                other_end = query._replace(subjects=tuple(moved if part is event else part for part in subjects))
                yield instead(_LESS_LIKELY, other_end, "the end of the range is miscounted")
    if kind == "Var" and own.is_scalar:
        yield instead(_LIKELY, build.entrywise("sqrt", own), "the standard deviation is given for the variance")
        yield _LESS_LIKELY, build.power(own, TWO), ("the variance ", own, " is taken for the standard deviation")
        square = query._replace(kind="E", subjects=(build.power(subjects[0], TWO),))
        yield instead(_LESS_LIKELY, square, "the square of the mean is not subtracted")
    if kind in ("Var", "Cov") and not conditions:
        for table in (draw.law.args for draw in work.typed.draws if draw.law.name == "Empirical"):
            count = build.rows(table[0])
            corrected = build.mul(build.div(count, shifted(count, -1)), own)
            yield from [(_LIKELY, corrected, ("the sum for ", own, " is divided by n − 1, not n"))] * (not table[1:])
    if kind in ("entropy", "information", "KL"):
        for base, units in ((None, "base e"), (TWO, "base 2"), (build.number(10), "base 10")):
            if base is not query.base:
                yield (
                    _LIKELY,
                    query._replace(base=base).node,
                    (own, f" is worked with logarithms to {units}"),
                )
    if kind == "KL":
        yield instead(_LIKELY, query._replace(subjects=subjects[::-1]), "the divergence is reversed")
    if kind == "entropy" and conditions and not any(map(is_event, conditions)):
        yield instead(
            _LESS_LIKELY, query._replace(subjects=conditions, conditions=subjects), "the conditional is reversed"
        )
    for condition in conditions if len(conditions) < 4 else ():
        rest = tuple(part for part in conditions if part is not condition)
        yield instead(_LESS_LIKELY, query._replace(conditions=rest), "a condition is ignored")
    if kind in ("E", "mode") and len(subjects) == 1 and (best := _likeliest(work, query)):
        yield _LIKELY, best, ("the prior of ", subjects[0], " is left out, and the likelihood alone is maximised")
    for part in work.opened(subjects[0]).walk() if kind in ("E", "Var") else ():
        for count in _miscounts(part.args[1]) if part.op == "div" and work.is_random(part.args[0]) else ():
            changed = (replaced(work.opened(subjects[0]), part, build.div(part.args[0], count)),)
            clause = ("the sum is divided by ", count, ", not ", part.args[1], ", in ", own)
            yield _LIKELY, query._replace(subjects=changed).node, clause


def _miscounts(count: Node) -> list[Node]:
    if count.op == "sub" and count.args[1] is ONE:
        return [count.args[0]]
    return [shifted(count, change) for change in (-1, 1) if count.op == "name" or count.value > 2]


def _likeliest(work: Inference, query: Query) -> Node | None:
    """The maximum-likelihood value of a normal variable, for which no prior is flat."""
    variable = work.model.variables.get(query.subjects[0])
    if not (variable and variable.law.node.name.endswith("Normal") and query.conditions):
        return None
    if any(event.relation != "=" for event in query.conditions):
        return None
    value = fresh_local("t", query.node, shape=variable.node.shape)
    likelihood = Query("density", query.conditions, (build.compare("=", variable.node, value),)).node
    return build.make("argmax", value, build.entrywise("log", likelihood))


def _other_laws(work: Inference, queries: list[Query]) -> Iterator[tuple[Draw, Node, Phrase]]:
    inferred = {whole(own.node) for query in queries if query.conditions for own in _read(work, query.subjects)}
    read = {whole(own.node) for query in queries for own in work.model.ancestry(*map(work.opened, query.node.args))}
    for draw in work.typed.draws:
        name, target, parameters = draw.law.name, draw.targets[0], draw.law.args
        if whole(target) not in read:
            continue
        if whole(target) in inferred and not work.is_random(draw.law):
            left_out = ("the prior of ", target, " is left out")
            size = build.rows(parameters[0]) if parameters else ONE
            ones = build.make("ones", size, ONE)
            flat = {
                "Bernoulli": [[build.div(ONE, TWO)]],
                "Categorical": [[build.div(ones, size), *parameters[1:]]],
                # With no prior counts the mean is the data's own; with a flat prior the mode is.
                "Beta": [[ZERO, ZERO], [ONE, ONE]],
                "Dirichlet": [[build.make("zeros", size, ONE)], [ones]],
                "Gamma": [[ZERO, ZERO], [ONE, ZERO]],
            }
            yield from ((draw, law(name, other), left_out) for other in flat.get(name, ()))
        if name == "Normal" and parameters[1] is not ONE:
            mean, variance = parameters
            clause: Phrase = ("the variance ", variance, " of ", target, " is taken for its standard deviation")
            yield draw, law(name, [mean, build.power(variance, TWO)]), clause
            clause = ("the standard deviation of ", target, " is taken for its variance")
            yield draw, law(name, [mean, build.entrywise("sqrt", variance)]), clause
        if name in ("Exponential", "Gamma"):
            clause = ("the rate ", parameters[-1], " of ", target, " is taken for its scale")
            yield draw, law(name, [*parameters[:-1], build.div(ONE, parameters[-1])]), clause


def _read(work: Inference, subjects: tuple[Node, ...]) -> list[Variable]:
    return work.model.read_by(*map(work.opened, subjects))
