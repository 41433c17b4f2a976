"""A sheet with its queries answered, and the methods that are tried for each kind of query."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from derive.core.assumed import with_assumed_constraints
from derive.core.sheet import Condition, Sheet
from derive.probability import by_definition
from derive.probability.checks.bad_models import check_model
from derive.probability.finite import finite_queries, mixtures, row_counts
from derive.probability.finite.finite_queries import on_a_network
from derive.probability.gaussian import gaussian_queries
from derive.probability.inference import Inference, Method
from derive.probability.information import divergences, of_laws, of_tables
from derive.probability.model.common_formulas import in_step
from derive.probability.moments.rule_chains import by_rules, if_direct
from derive.probability.plotted_laws import plotted
from derive.probability.posteriors import posterior_queries


def _methods(on_rows: Method, if_linked: Method, in_between: Sequence[Method], last: Method) -> Sequence[Method]:
    """For a probability or a moment."""
    first = (
        on_rows,
        posterior_queries.updated,
        posterior_queries.given_their_sum,
        if_linked,
        mixtures.by_cases,
        if_direct,
    )
    later = (gaussian_queries.answer, posterior_queries.with_values, by_rules, posterior_queries.by_integrals)
    return (*first, *in_between, *later, last)


_PROBABILITY = _methods(
    row_counts.probability,
    on_a_network(finite_queries.probability, linked_only=True),
    (on_a_network(finite_queries.probability), posterior_queries.marginal),
    by_definition.expectation,
)
_COVARIANCE = _methods(
    row_counts.covariance, on_a_network(finite_queries.covariance, linked_only=True), (), by_definition.covariance
)
# For each kind of query, the first method that gives a formula is taken.
METHODS: dict[str, Sequence[Method]] = {
    "P": _PROBABILITY,
    "density": _PROBABILITY,
    "E": _methods(
        row_counts.expectation,
        on_a_network(finite_queries.expectation, linked_only=True),
        (on_a_network(finite_queries.expectation),),
        by_definition.expectation,
    ),
    "Var": _COVARIANCE,
    "Cov": _COVARIANCE,
    "distribution": (
        of_tables.of_a_column,
        on_a_network(finite_queries.distribution),
        posterior_queries.updated,
        posterior_queries.given_their_sum,
        posterior_queries.distribution,
        posterior_queries.with_values,
        posterior_queries.by_integrals,
        posterior_queries.as_density,
    ),
    "mode": (
        of_tables.of_a_column,
        on_a_network(finite_queries.mode),
        posterior_queries.updated,
        posterior_queries.given_their_sum,
        posterior_queries.mode,
        posterior_queries.with_values,
        posterior_queries.by_search,
    ),
    "entropy": (
        of_laws.of_a_plate,
        of_tables.entropy,
        of_laws.of_one_law,
        of_laws.given_parents,
        of_laws.conditional_normal,
        of_tables.over_branches,
        of_laws.updated,
        of_laws.by_chain_rule,
        of_laws.of_a_multiple,
        of_laws.by_its_density,
    ),
    "information": (of_laws.if_independent, of_laws.normal_information, of_laws.by_entropies),
    "KL": (of_tables.divergence, of_laws.updated, divergences.divergence),
}


def lowered(typed: Sheet) -> Sheet:
    sheet = typed
    if _has_unknown_laws(sheet):
        from derive.probability.general.general_sheet import without_unknown_laws

        sheet = without_unknown_laws(sheet, METHODS)
    work = Inference(sheet, METHODS, finite_queries.page_if_finite)
    check_model(work)
    plain = replace(sheet, plots=()).mapped(work.lowered)
    plain = replace(plain, as_typed=typed, plots=tuple(plotted(work, plot) for plot in sheet.plots))
    for find in plain.finds:
        work.refuse_random(find.node, find.place)
    for check in plain.checks:
        work.refuse_random(check.subject, check.place)
        work.refuse_random(check.stated, check.place)
    for claim in plain.claims:
        for part in () if claim.is_general else claim.parts:
            work.refuse_random(part, claim.place)
            # The page states with the sheet's own assumptions what the claim's formulas rest on.
            work.required += [
                Condition(test, claim.place) for test in work.derived.query_conditions(part, work.conditions)
            ]
    for condition in plain.assumptions:
        work.refuse_random(*condition)
    steps = {name: tuple(in_step(step, work.tables.named) for step in own) for name, own in work.steps.items()}
    return with_assumed_constraints(
        replace(
            plain,
            definitions={**work.definitions, **plain.definitions},
            symbols=work.symbols,
            assumptions=(*work.required, *plain.assumptions),
            labels={**sheet.labels, **{name: work.tables.named(label) for name, label in work.labels.items()}},
            query_steps={**sheet.query_steps, **steps},
            quoted=work.quoted,
            query_tables={formula: work.tables.in_grid(grid) for formula, grid in work.grids.items()},
            query_guards=work.guards,
            query_conditions=work.conditions,
            failures=work.failures,
        )
    )


def _has_unknown_laws(sheet: Sheet) -> bool:
    is_declared = any("random" in symbol.properties for symbol in sheet.symbols.values())
    is_stated = any(node.op == "query" and node.name == "independent" for node in sheet.places)
    return is_declared or is_stated or any(draw.law.name == "Any" for draw in sheet.draws)
