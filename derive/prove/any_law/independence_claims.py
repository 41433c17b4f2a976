"""Decides `independent`: on the graph, from the assumptions, or by a distribution in numbers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice, pairwise, product

from derive.algebra.properties.degree import degree, named
from derive.algebra.simplify.terms import filled
from derive.core import build
from derive.core.document import Block
from derive.core.errors import SheetError, Unsettled
from derive.core.idioms import variables_of
from derive.core.queries import Query, is_event
from derive.core.steps import Link, Phrase, Step, enumerated, listed
from derive.core.tree import Node
from derive.probability.general.general_model import ANYTHING, GeneralModel, Group
from derive.probability.general.moment_forms import fixed_by
from derive.probability.general.separation import Trail
from derive.prove.any_law.binary_distributions import BinaryDistributions, Recipe, groups_of, recipe_in_words
from derive.prove.any_law.outcomes_table import Table
from derive.prove.any_law.rulings import Ruling, outcomes_shown
from derive.refute.shown_values import links_to_value

_MOST_PATHS = 8
_MOST_ROWS_SHOWN = 16


def independence(typed: GeneralModel, node: Node) -> Ruling:
    query = Query.of(typed.opened(node))
    picks = [
        pick.value for part in query.node.walk() if part.op == "index" for pick in (*part.args[1:], *part.args[1].args)
    ]
    lengths = {free for line in typed.sheet.draws for _, span in line.loops for free in span.free}
    sizes = {size: max([1 + (size in lengths), *map(int, picks)]) for size in typed.open_sizes}
    known = typed.with_sizes(sizes) if sizes else typed
    groups, given = groups_of(known, query), tuple(filter(None, (fixed_by(c, known.leaves) for c in query.conditions)))
    pairs = [(sum(groups[:place], ()), group) for place, group in enumerate(groups) if place]
    if len(given) == len(query.conditions):
        if (
            not query.subjects[1:]
            and not given
            and typed.has_independent_entries(build.index(query.subjects[0], build.ONE))
        ):
            return Ruling("proved", (Step(("No two of its entries have an ancestor in common.",)),))
        general = known if query.subjects[1:] and _is_for_any_size(typed, known, query, sizes) else typed
        if pairs and (query.subjects[1:] or not sizes) and all(general.are_independent(*pair, given) for pair in pairs):
            return Ruling("proved", tuple(step for pair in pairs for step in _why(general, *pair, given)))
    for first, second in pairs:
        with suppress(SheetError):
            if found := _by_example(known, first, second, query.conditions, sizes, is_last=len(pairs) == 1):
                return found
    trails = (known.network.open_trail(known.sources(a), known.sources(b), known.observed(given)) for a, b in pairs)
    trail = next((trail for trail in trails if trail and ANYTHING not in trail), None)
    opening = ("The path ", *_path(known, trail), " is open, so the graph does not settle it. ") if trail else ()
    return Ruling("undecided", (Step((*opening, "No proof was found, and no counterexample.")),))


def _is_for_any_size(typed: GeneralModel, known: GeneralModel, query: Query, sizes: Mapping[Node, int]) -> bool:
    """Whether longer plates would leave its variables and their ancestors as they are."""
    above = known.network.ancestors(known.sources([*sum(groups_of(known, query), ()), *query.conditions]))
    laws = [own.law.node for node in above if (own := known.law_of(node))]
    parts = Node("roots", (*sum(groups_of(known, query), ()), *query.conditions, *laws))
    is_single = all(leaf in known.network.parents for leaf in known.leaves(parts))
    return is_single and not any(size in parts.free for size in sizes)


def _named(known: GeneralModel, node: Node) -> Node:
    return known.formulas.get(node, node)


def _path(known: GeneralModel, trail: Trail) -> Phrase:
    arrows = [" → " if a in known.network.parents[b] else " ← " for a, b in pairwise(trail)]
    return tuple(part for arrow, node in zip(["", *arrows], trail) for part in (arrow, _named(known, node)) if part)


def _statement(known: GeneralModel, first: Group, second: Group, given: Group) -> Node:
    sides = [[_named(known, node) for node in side] for side in (first, second, given)]
    groups = [side[0] if len(side) == 1 else build.make("groups", *side) for side in sides[:2]]
    return Query("independent", tuple(groups), tuple(sides[2])).node


def _why(known: GeneralModel, first: Group, second: Group, given: Group) -> Iterator[Step]:
    network, observed, statement = known.network, known.observed(given), _statement(known, first, second, given)
    if not all(any(known.leaves(part, given) for part in side) for side in (first, second)):
        yield Step((f"One side is {'then ' * bool(given)}a constant, so ", statement, "."))
    elif known.is_separated(first, second, given):
        rest = known.sources(part for part in given if known.leaves(part, tuple(observed)))
        starts, ends = ([node for node in known.sources(side) if node not in observed] for side in (first, second))
        is_first = not network.open_trail([*starts, *rest], ends, observed)
        starts, ends = ([*starts, *rest], ends) if is_first else (starts, [*ends, *rest])
        trails = list(islice(network.trails(starts, ends, observed), _MOST_PATHS + 1))
        if not trails:
            yield Step(("No path joins the two sides in the graph, so ", statement, "."))
        elif len(trails) > _MOST_PATHS or any(ANYTHING in trail for trail in trails):
            above = [node for node in network.ancestors([*starts, *ends, *observed]) if node is not ANYTHING]
            kept = ("Keep only these variables and their ancestors: ", *enumerated(_named(known, n) for n in above))
            removal = ". Join each two parents of one child" + ", and take out what is observed" * bool(observed)
            yield Step((*kept, removal, ". No path is left between the sides, so by d-separation ", statement, "."))
        else:
            yield from (_blocked(known, trail, ends, observed) for trail in trails)
            opening = "Every path is blocked" if trails[1:] or trails[0][-1] not in ends else "There is no other path"
            yield Step((opening, ", so by d-separation ", statement, "."))
    elif assumed := known.assumed_for(first, second, given):
        shown = (
            _statement(known, variables_of(assumed.subjects[0]), variables_of(assumed.subjects[1]), assumed.conditions)
            if len(assumed.subjects) == 2
            else assumed.node
        )
        rule = (
            "weak union" if {*given} != {*assumed.conditions} else "functions of independent variables are independent"
        )
        yield Step(
            (statement, " is assumed.")
            if shown is statement
            else ("From ", shown, " follows ", statement, f" ({rule}).")
        )
    elif found := known.contraction(first, second, given):
        a, b, c = found
        yield from (*_why(known, a, b, given), *_why(known, a, c, (*given, *b)))
        yield Step(("By the chain rule, the two together give ", statement, " (contraction)."))
    else:
        yield Step(("The two sides read different draws, which have no ancestor in common, so ", statement, "."))


def _blocked(known: GeneralModel, trail: Trail, ends: Sequence[Node], observed: Sequence[Node]) -> Step:
    place = known.network.blocker(trail, observed)
    assert place
    node, kind = trail[place], _role(known, *trail[place - 1 : place + 2])
    why = (
        "observed"
        if kind != "collider"
        else "not observed and has no observed descendant"
        if known.network.children[node]
        else "not observed"
    )
    opening = "The path " if trail[-1] in ends else "Each path that starts "
    return Step(
        (opening, *_path(known, trail), f" is blocked at the {kind} ", _named(known, node), f", which is {why}.")
    )


def _role(known: GeneralModel, before: Node, node: Node, after: Node) -> str:
    return ("fork", "chain node", "collider")[sum(own in known.network.parents[node] for own in (before, after))]


def _open(known: GeneralModel, trail: Trail, observed: Sequence[Node]) -> Step:
    said: list[Phrase] = []
    inner = {node: _role(known, before, node, after) for before, node, after in zip(trail, trail[1:], trail[2:])}
    for node in (node for node, kind in inner.items() if kind == "collider"):
        seen = next(own for own in (node, *observed) if own in observed and node in known.network.ancestors([own]))
        how = (" is observed",) if seen is node else (" has the observed descendant ", _named(known, seen))
        said.append(("the collider ", _named(known, node), *how))
    if others := [_named(known, node) for node, kind in inner.items() if kind != "collider"]:
        verb = "are no colliders, and are" if others[1:] else "is no collider, and is"
        said.append((*enumerated(others), f" {verb} not observed"))
    return Step(("The path ", *_path(known, trail), " is open", *[": "] * bool(said), *listed(said, "; ", "; "), "."))


def _by_example(
    known: GeneralModel, first: Group, second: Group, given: Group, sizes: Mapping[Node, int], is_last: bool
) -> Ruling | None:
    observed = known.observed(filter(None, (fixed_by(part, known.leaves) for part in given)))
    trail = known.network.open_trail(known.sources(first), known.sources(second), observed) or ()
    steps: list[Block] = [_open(known, trail, observed)] if trail[1:] and ANYTHING not in trail else []
    steps += [
        Step(("Take ", *listed([(build.compare("=", size, build.number(n)),) for size, n in sizes.items()]), "."))
    ] * bool(sizes)
    with suppress(SheetError):
        coins = BinaryDistributions(known, (*first, *second, *given))
        for recipe in coins.recipes(trail, observed) if coins.free else [{}]:
            table = coins.table(recipe)
            with suppress(Unsettled):
                events = coins.dependence(table, first, second, given)
                if events and coins.meets_assumptions(table):
                    return _refutation(coins, recipe, table, events, steps)
                if not coins.free and not sizes and is_last:
                    return _by_table(coins, table, _statement(known, first, second, given), steps)
    return (
        None
        if sizes or known.is_general(Node("roots", (*first, *second, *given)))
        else _by_covariance(known, first, second, given, steps)
    )


def _by_table(coins: BinaryDistributions, table: Table, statement: Node, steps: list[Block]) -> Ruling:
    _, grid, _ = outcomes_shown(table, coins.variables, coins.value)
    shown: list[Block] = [Step(("The joint distribution is",)), grid] * (len(grid.rows) <= _MOST_ROWS_SHOWN)
    ending = (
        "For every value of the variables, the probability of both sides is the product of their own, so ",
        statement,
        ".",
    )
    return Ruling("proved", (*steps, *shown, Step(ending)))


def _by_covariance(known: GeneralModel, first: Group, second: Group, given: Group, steps: list[Block]) -> Ruling | None:
    """Correlated variables are dependent, and jointly Gaussian ones are only then."""
    work = known.work
    if any(not part.shape.is_column for part in (*first, *second)):
        return None
    is_gaussian = _are_gaussian(known, (*first, *second, *[fixed_by(part, known.leaves) or part for part in given]))
    if given and not is_gaussian:
        return None
    # The covariance of Gaussians does not depend on the values that are observed.
    events = tuple(part if is_event(part) else build.compare("=", part, filled("zeros", part)) for part in given)
    zeros: list[Block] = []
    for pair in product(first, second):
        value = work.evaluator.value(answer := work.lowered(Query("Cov", pair, events).node))
        shown = Query("Cov", tuple(_named(known, part) for part in pair), given).node
        is_zero = work.evaluator.truth(build.compare("=", answer, build.ZERO))
        if is_zero is False and not value.is_formula:
            found = Step(("Here",), shown, tuple(links_to_value(value)))
            return Ruling(
                "refuted", (*steps, found, Step(("Independent variables would have covariance 0.",))), table={}
            )
        is_gaussian = is_gaussian and bool(is_zero)
        zeros.append(Step((), shown, (Link("=", filled("zeros", shown)),)))
    ending = Step(("They are jointly Gaussian and uncorrelated, and so independent.",))
    return Ruling("proved", (*steps, *zeros, ending)) if is_gaussian else None


def _are_gaussian(known: GeneralModel, nodes: Group) -> bool:
    laws = [own.law.node for own in known.work.unrolled.ancestry(*nodes)]
    if not all(law.name.endswith("Normal") and not known.leaves(law.args[1]) for law in laws):
        return False
    means = (*nodes, *[law.args[0] for law in laws])
    return all(degree(node, named(*known.work.random_names)) <= 1 for node in means)


def _refutation(
    coins: BinaryDistributions, recipe: Recipe, table: Table, events: list[list[Node]], steps: list[Block]
) -> Ruling:
    known = coins.known
    _, grid, columns = outcomes_shown(table, coins.variables, coins.value)
    is_short = len(grid.rows) <= _MOST_ROWS_SHOWN
    said = [recipe_in_words(coins, node, *recipe[coins.line(node)]) for node in coins.free]
    if said:
        steps.append(Step(("Let ", *listed(said, "; ", "; "), ". The outcomes are:" if is_short else ".")))
    steps += [grid] * (is_short and bool(said))
    a, b, c = events
    for place, conditions in enumerate((c, [*b, *c])):
        shown = [[build.with_argument(e, 0, _named(known, e.args[0])) for e in side] for side in (a, conditions)]
        value = coins.value(table.at(Query("P", tuple(a), tuple(conditions)).node))
        steps.append(
            Step(
                ("but" if place else "Then" if said else "Here",),
                Query("P", tuple(shown[0]), tuple(shown[1])).node,
                tuple(links_to_value(value)),
            )
        )
    return Ruling("refuted", tuple(steps), table=columns)
