"""A least value is at most the value at any other point."""

from __future__ import annotations

from itertools import islice, product

from derive.core import build
from derive.core.steps import Link, Step
from derive.explain.proofs.bounding.workbench import Workbench
from derive.explain.proofs.rewriting.mean_letters import mean_letter
from derive.prove.bounding.proof_phrases import PROOF

MOST_CANDIDATES, MOST_ENTRIES = 30, 3


def by_optimality(bench: Workbench) -> list[Step] | None:
    """The other side is the objective at a plain point: zero, another symbol, or one made of zeros and means."""
    setting, derived = bench.setting, bench.setting.derived
    for side, (best, other) in (
        ((1, setting.stated), (-1, setting.stated[::-1])) if setting.relation in ("<=", ">=") else ()
    ):
        value = derived.formula_of(best)
        if value.op != "at" or len(value.bindings) != 1:
            continue
        objective, (unknown, point) = value.args[0], value.bindings[0]
        search, relation = derived.formula_of(point), "<=" if (setting.relation == "<=") == (side > 0) else ">="
        if (
            search.args != (unknown, objective)
            or search.op != ("argmin" if relation == "<=" else "argmax")
            or search.domain
        ):
            continue
        symbols = [setting.sheet.node(name) for name in derived.free_symbols(other) if not setting.sheet.is_size(name)]
        means = [mean_letter(setting, symbol) for symbol in symbols if symbol.shape.is_column]
        count = (unknown.shape.is_column and unknown.shape.rows.fixed) or 0
        lists = product((build.ZERO, *means), repeat=count) if 0 < count <= MOST_ENTRIES else ()
        candidates = [symbol for symbol in symbols if symbol.shape == unknown.shape]
        candidates += [build.scalar_or_matrix(list(entries), 1) for entries in islice(lists, MOST_CANDIDATES)]
        for candidate in (*candidates, *[build.make("zeros", build.rows(unknown), build.cols(unknown))] * (not count)):
            if bench.same(there := build.at(objective, {unknown: candidate}), other):
                links = [Link("=", value, ("the definition of ", best))] * (value is not best)
                verb = " minimises " if relation == "<=" else " maximises "
                links.append(Link(relation, there, (point, verb, objective)))
                if there is not other:
                    line = bench.tidy(bench.unfolded(there))
                    links += [
                        Link("=", line, ("the definition of ", objective)),
                        *bench.equation(line, other, ())[0].links,
                    ]
                return [Step(PROOF, best, tuple(links))]
    return None
