"""Lowers the queries on unknown distributions. A `find` gets a formula; a claim is left for the prover."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from derive.algebra.properties.sign import constant
from derive.algebra.written import is_square
from derive.core import build
from derive.core.dependencies import parts_reached
from derive.core.errors import Place, SheetError, Unsettled
from derive.core.idioms import variables_of
from derive.core.programme import conjuncts
from derive.core.queries import Query, is_event
from derive.core.sheet import Definition, Sheet, Symbol
from derive.core.steps import Step
from derive.core.substitute import fresh_name
from derive.core.tree import Node, reachable
from derive.core.unparse import brief
from derive.probability.general.expectation_rules import Rewriter
from derive.probability.general.general_model import GeneralModel
from derive.probability.general.moment_forms import on_queries, queries_in, query_key
from derive.probability.inference import Method


def without_unknown_laws(typed: Sheet, methods: Mapping[str, Sequence[Method]]) -> Sheet:
    """The sheet with a name, which prints as the query, for each query of an unknown distribution."""
    known = GeneralModel(typed, methods)
    assumed = [each._replace(node=part) for each in typed.assumptions for part in conjuncts(each.node)]
    general = [each for each in assumed if known.is_general(each.node)]
    for node, place in general:
        typed.located(place, _check_assumption, known, node)
    symbols, definitions, labels, steps = dict(typed.symbols), dict(typed.definitions), dict[str, Node](), {}
    names: dict[object, Node] = {}
    roots = [find.node for find in typed.finds] + [side for one in typed.checks for side in (one.subject, one.stated)]
    roots += [part for plot in typed.plots for layer in plot.layers for part in layer.parts]
    wanted = set(reachable(roots, partial(_outside_queries, typed)))

    def symbol(query: Node, label: object = None) -> Node:
        if (label := label or query_key(query)) not in names:
            names[label] = name = build.name(fresh_name("moment1", {*symbols, *definitions}), query.shape)
            symbols[name.name] = Symbol(name, typed.places.get(query, Place(typed.file, 1)), signs_of(query))
            labels[name.name] = query
        return names[label]

    def answer(query: Node) -> Node:
        if not known.is_general(query):
            return query
        if query not in wanted:
            return symbol(query)
        start = known.opened(query)
        links = Rewriter(known, [start]).lines(start)
        formula = links[-1].node if links else start
        for moment in queries_in(formula):
            # A name would hide from `at` and from derivatives what its moment reads.
            if moment.name not in ("E", "Var", "Cov", "P") or any(
                free.name not in known.work.random_names and not typed.is_size(free.name) for free in moment.free
            ):
                raise Unsettled(f"the sheet does not settle {brief(moment, 60)}; assume its value", node=query)
        if known.leaves(formula) or query.reads_locals:
            raise Unsettled(f"{brief(query, 60)} has no one value; a claim may speak of it", node=query)
        if not links:
            return symbol(start)
        if ("answer", query) not in names:
            name = symbol(query, ("answer", query))
            definitions[name.name] = Definition(name, symbols.pop(name.name).place)
            links[-1] = links[-1]._replace(node=on_queries(formula, symbol))
            definitions[name.name] = definitions[name.name]._replace(formula=links[-1].node)
            opening = (links[0]._replace(node=start, rule=("the definitions",)),) * (start is not query)
            steps[name.name] = (Step((), query, (*opening, *links)),)
        return names["answer", query]

    def change(node: Node) -> Node:
        place = typed.places.get(node, Place(typed.file, 1))
        return typed.located(place, on_queries, node, answer)

    claims = [claim._replace(is_general=any(map(known.is_general, claim.parts))) for claim in typed.claims]
    kept = tuple(each for each in assumed if each not in general) if general else typed.assumptions
    sheet = replace(typed, assumptions=kept, claims=()).mapped(change)
    # The other readings see no query in these claims, and the prover takes them as they were typed.
    claims = [
        claim._replace(parts=tuple(on_queries(part, symbol) for part in claim.parts)) if claim.is_general else claim
        for claim in claims
    ]
    added = {name: entry for name, entry in definitions.items() if name in labels}
    sheet = replace(sheet, symbols=symbols, definitions={**added, **sheet.definitions}, claims=tuple(claims))
    for check in sheet.checks:
        # As symbols the moments could be anything, so a true check might be marked wrong.
        read = parts_reached(Node("roots", (check.subject, check.stated)), sheet.formula_or_given)
        if unknown := next((part for part in read if part.name in labels and part.name in symbols), None):
            raise Unsettled(
                f"the sheet does not settle {brief(labels[unknown.name])}; write prove for check", check.place
            )
    stated = tuple(each.node for each in general)
    return replace(sheet, labels=labels, query_steps=steps, random_assumptions=stated)


def _outside_queries(sheet: Sheet, node: Node) -> Sequence[Node]:
    formula = sheet.formula_or_given(node.name) if node.op == "name" else None
    return [formula] if formula else () if node.op == "query" else node.args


def signs_of(query: Node) -> frozenset[str]:
    """The sign that any such moment has, as declared properties."""
    subject = query.args[1]
    is_outer = subject.op == "matmul" and subject.args[1] is build.transpose(subject.args[0])
    if query.name == "Var" or (query.name == "E" and (is_outer or (is_square(subject) and subject.is_scalar))):
        return frozenset(["nonnegative" if query.is_scalar else "positive semidefinite"])
    return frozenset(["nonnegative"] * (query.name in ("P", "density")))


def _check_assumption(known: GeneralModel, node: Node) -> None:
    """What a named law settles can't be assumed otherwise."""
    if any(part.name == "independent" for part in queries_in(node) if part is not node):
        raise SheetError("independence is assumed on its own, as in 'assume independent(x, y)'")
    if node.name == "independent" and any(map(is_event, Query.of(node).conditions)):
        raise SheetError("independence is assumed given variables, as in independent(x, y | z), and not given events")
    if node.relation == "=" and node.args[0].op == "query" and (value := constant(node.args[1])) is not None:
        if value < 0 and signs_of(node.args[0]):
            raise SheetError(f"{brief(node.args[0])} can't be negative")
        if value > 1 and node.args[0].name == "P":
            raise SheetError(f"{brief(node.args[0])} can't be above 1")
    if node.name == "independent" and not any(map(known.is_general, node.args)):
        _, subjects, given, _ = Query.of(known.opened(node))
        groups = [variables_of(group) for group in subjects]
        pairs = [(group, sum(groups[:place], ())) for place, group in enumerate(groups) if place]
        if not all(known.is_separated(*pair, given) for pair in pairs) or not (pairs or known.plate(subjects[0])):
            raise SheetError(f"the ~ lines settle whether {brief(node, 60)}, so it can't be assumed; use prove")
