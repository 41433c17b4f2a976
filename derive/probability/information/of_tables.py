"""The measures of finite variables, as the course works them: a table, the entropy of each branch, and their mean."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from derive.core import build
from derive.core.build import ONE, ZERO
from derive.core.document import Grid
from derive.core.errors import SheetError, TooLarge
from derive.core.operations import DERIVATIVES
from derive.core.queries import Query, as_value, indicated, is_event, whole
from derive.core.steps import Phrase, Step, with_commas
from derive.core.tree import WEIGHTED_LOG, Node
from derive.core.unparse import brief
from derive.probability.finite.entries_read import NotFinite
from derive.probability.finite.finite_queries import joint_table, likeliest, page_of, ties
from derive.probability.finite.network import FINITE
from derive.probability.finite.row_counts import counts_for, equal, scalars
from derive.probability.inference import Inference, Method, Reduction
from derive.probability.information.units import entropy_of, logarithm, split_conditions, with_unit
from derive.probability.moments.model_view import Facts

MOST_TERMS = 2000
# The largest table that is printed.
_MOST_ROWS, _MOST_COLUMNS = 40, 9
# With more, a table stands for the working of its entries, and the chain rule for that of the branches.
_MOST_WORKED = 4
Key = tuple[Node, ...]


class Masses(NamedTuple):
    """The counts of rows, or the probabilities, at each choice of values of some scalars."""

    parts: Sequence[Node]
    cells: Mapping[Key, Node]
    # What they add up to.
    total: Node
    guards: tuple[Node, ...] = ()

    def share(self, key: Key) -> Node:
        return self.cells[key] if self.total is ONE else build.div(self.cells[key], self.total)


def masses(work: Inference, expressions: Sequence[Node], events: tuple[Node, ...]) -> Masses:
    counts = counts_for(work, Query("entropy", tuple(expressions), events))
    if counts and (parts := scalars(work, expressions)) and (found := counts.table(parts, events)):
        result = Masses(parts, found[0].probabilities, counts.figure(events), found[1])
    elif table := joint_table(work, expressions, events):
        page = page_of(work)
        result = Masses([own for part in expressions for own in page.entries(page.written_out(part))], table[1], ONE)
        if len(table[1]) > _MOST_WORKED and not work.derived.free_symbols(build.matrix(table[1].values())):
            for cell in table[1].values():
                if cell.name in work.labels and work.labels[cell.name] not in work.typed.places:
                    work.quoted.setdefault(cell.name, ())
    elif len(expressions) == 1 and expressions[0].is_scalar and is_event(indicated(expressions[0])):
        cells: dict[Key, Node] = {
            (truth,): work.probability(equal(expressions, [truth]), events) for truth in (ZERO, ONE)
        }
        result = Masses(expressions, cells, ONE)
    else:
        raise NotFinite
    if len(result.cells) > MOST_TERMS:
        raise TooLarge(f"this is a sum of {len(result.cells):,} terms, and the limit is {MOST_TERMS:,}")
    return result


def _if_finite(rule: Callable[[Inference, Query], Reduction | None]) -> Method:
    def method(work: Inference, query: Query) -> Reduction | None:
        has_test = any(is_event(indicated(part)) for part in (*query.subjects, *split_conditions(query)[1]))
        if has_test or any(variable.law.node.name in FINITE for variable in work.model.variables.values()):
            with suppress(NotFinite):
                return rule(work, query)
        return None

    return method


def _varied(work: Inference) -> tuple[set[str], set[str]]:
    """The names that the sheet may set to 0 or 1, and those that it searches over or differentiates by."""
    facts = Facts(work)
    by = {whole(node.args[1]).name for node in work.typed.places if node.op in DERIVATIVES}
    pairs = [pair for node in work.typed.places if node.op == "at" for pair in node.bindings]
    reset = {
        name.name
        for name, value in pairs
        if value.op == "local" or {ZERO, ONE} & {value, *value.args * (value.op == "matrix")}
    }
    return reset, by | (facts.changing(True) - facts.changing(False))


def _weighted_log(work: Inference, base: Node | None, *chances: Node) -> Node:
    """p log p, or p log(p/q). It is 0 where p is; a formula in symbols is left as the textbook writes it."""

    def term(p: Node, q: Node | None = None) -> Node:
        return build.mul(p, logarithm(build.div(p, q) if q else p, base))

    (reset, searched), read = work.kept(_varied), work.derived.depends_on(chances[0])
    is_open = set(work.derived.free_symbols(chances[0])) - reset and not work.is_stand_in(chances[0])
    if is_open or (reset.isdisjoint(read) and not searched.isdisjoint(read)):
        return term(*chances)
    letters = [build.local(letter) for letter in ("p·", "q·")[: len(chances)]]
    body = build.make("cases", build.compare(">", letters[0], ZERO), term(*letters), ZERO)
    pairs = [part for pair in zip(letters, chances) for part in pair]
    return build.make("call", body, *pairs, name=WEIGHTED_LOG, is_built_in=True)


def _heading(parts: Sequence[Node], key: Key) -> Phrase:
    return with_commas((event,) for event in equal(parts, key))


def _show(
    work: Inference, formula: Node, caption: Phrase, header: Sequence[Phrase], rows: Sequence[Sequence[Phrase]]
) -> None:
    """Has the working of the formula start with the table."""
    if len(rows) <= _MOST_ROWS and len(header) <= _MOST_COLUMNS:
        work.grids[formula] = Grid(tuple(header), tuple(map(tuple, rows)), caption)


def _counted(work: Inference, query: Query) -> Phrase:
    """The caption of a table of counts; empty if the query is not on the rows of one table."""
    if not (counts := counts_for(work, query)):
        return ()
    events = with_commas((event,) for event in split_conditions(query)[0])
    return ("Counts" if counts.are_whole else "Probabilities", *((" of the rows with ", *events) if events else ()))


def _show_masses(work: Inference, formula: Node, query: Query, table: Masses) -> None:
    caption, (first, *others) = _counted(work, query), table.parts
    label = Query("P", equal(table.parts, table.parts), query.conditions).node
    if not others:
        cells = [*table.cells.values(), *[table.total] * bool(caption)]
        header = [*[_heading([first], key) for key in table.cells], *[("Total",)] * bool(caption)]
        if caption or len(cells) > 2:
            _show(work, formula, caption or ("The distribution ", label), header, [[(cell,) for cell in cells]])
        return
    *front, last = table.parts
    heads, ends = (list(dict.fromkeys(key[part] for key in table.cells)) for part in (slice(-1), slice(-1, None)))
    ends.sort(key=lambda key: key[0].value)
    rows = [[_heading(front, head), *[(table.cells.get(head + end, ZERO),) for end in ends]] for head in heads]
    _show(
        work,
        formula,
        caption or ("The joint distribution ", label),
        [(), *[_heading([last], end) for end in ends]],
        rows,
    )


def _definition(
    work: Inference, base: Node | None, chances: Sequence[Node], is_divergence: bool = False
) -> tuple[Step, ...]:
    x, y, k = map(build.local, "XYk")
    p, q = (Query("P", equal([own], [k])).node for own in (x, y))
    total = build.make("over", build.mul(p, logarithm(build.div(p, q) if is_divergence else p, base)), k, kind="sum")
    label = Query("KL", (x, y), (), base) if is_divergence else Query("entropy", (x,), (), base)
    steps = [Step(("By definition, ", label.node, " = ", total if is_divergence else build.neg(total), "."))]
    return (
        *steps,
        *[Step(("A term 0 log 0 counts as 0.",))] * any(work.truth(build.compare("=", p, ZERO)) for p in chances),
    )


def _entropy(work: Inference, query: Query, table: Masses, caption: str) -> Reduction:
    shares = [table.share(key) for key in table.cells]
    formula = build.signed_sum((False, _weighted_log(work, query.base, p)) for p in shares)
    return Reduction(formula, with_unit(caption, query), _definition(work, query.base, shares), table.guards)


def _branches(work: Inference, given: Sequence[Node], events: tuple[Node, ...]) -> Masses:
    """The values that the conditions take. Those that they never take are left out, under a guard."""
    table = masses(work, given, events)
    never = [key for key, mass in table.cells.items() if work.truth(build.compare("=", mass, ZERO))]
    guards = list(table.guards)
    for key in never:
        stated = " and ".join(brief(work.tables.named(event)) for event in equal(table.parts, key))
        cause = f"this was worked for values under which {stated} never holds; change the sheet or use `given`"
        guards += work.guard(build.compare("=", table.cells[key], ZERO), cause)
    return table._replace(cells={key: p for key, p in table.cells.items() if key not in never}, guards=tuple(guards))


def _mean_over(branches: Masses, value: Callable[[Key], Node], caption: str) -> Reduction:
    terms = [build.mul(branches.share(key), value(key)) for key in branches.cells]
    return Reduction(build.signed_sum((True, term) for term in terms), caption, guards=branches.guards)


@_if_finite
def of_a_column(work: Inference, query: Query) -> Reduction | None:
    """The distribution or the mode, from a table of counts."""
    if not counts_for(work, query):
        return None
    table = masses(work, query.subjects, query.conditions)
    if query.kind == "distribution":
        rows = [part for key in table.cells for part in (*key, table.share(key))]
        found = Reduction(build.matrix(rows, len(table.parts) + 1), "Each value, and its share of the rows")
    else:
        found = Reduction(
            likeliest(page_of(work), query, table.cells), "Take the commonest", ties(page_of(work), table.cells)
        )
    _show_masses(work, found.formula, query, table)
    return found._replace(guards=table.guards)


def _ask(work: Inference, query: Query) -> Node:
    """An entropy, under the names and in the order in which the sheet asks for it, so that it is worked once."""

    def key(own: Query) -> tuple[object, ...]:
        conditions = {(is_event(part), work.opened(part)) for part in own.conditions}
        return set(map(work.opened, own.subjects)), conditions, own.base

    typed = [node for node in work.typed.places if (node.op, node.name) == ("query", "entropy")]
    plain = [node for node in typed if not node.reads_locals and not any(arg.contains("query") for arg in node.args)]
    query = query._replace(subjects=tuple(sorted(query.subjects, key=brief)))
    return work.ask(next((own for own in map(Query.of, plain) if key(own) == key(query)), query))


@_if_finite
def entropy(work: Inference, query: Query) -> Reduction:
    events, given = split_conditions(query)
    if not given:
        table = masses(work, query.subjects, events)
        found = _entropy(work, query, table, "Joint entropy" if table.parts[1:] else "Entropy")
        _show_masses(work, found.formula, query, table)
        return found
    branches = _branches(work, given, events)
    if len(branches.cells) > _MOST_WORKED and not counts_for(work, query):
        with suppress(TooLarge):
            both = masses(work, (*given, *query.subjects), events).cells.values()
            if not work.derived.free_symbols(build.matrix(both)):
                whole_and_part = [entropy_of(query, own, events) for own in ((*given, *query.subjects), given)]
                formula = build.sub(*[_ask(work, own) for own in whole_and_part])
                return Reduction(formula, "The chain rule for entropy")
    tables = {key: masses(work, query.subjects, (*events, *equal(branches.parts, key))) for key in branches.cells}

    def branch(key: Key) -> Node:
        own = entropy_of(query, query.subjects, (*events, *equal(branches.parts, key)))
        return work.once(own.node, lambda: _entropy(work, own, tables[key], "Entropy of each branch"))

    found = _mean_over(branches, branch, "Conditional entropy: the weighted mean of the branches")
    parts = next(iter(tables.values())).parts
    keys = list(dict.fromkeys(key for table in tables.values() for key in table.cells))
    header = [(), *[_heading(parts, key) for key in keys]]
    rows = [
        [_heading(branches.parts, own), *[(table.cells.get(key, ZERO),) for key in keys], (branches.cells[own],)]
        for own, table in tables.items()
    ]
    if caption := _counted(work, query):
        overall = masses(work, query.subjects, events)
        rows.append([("Total",), *[(overall.cells[key],) for key in keys], (overall.total,)])
        _show(work, found.formula, caption, [*header, ("Total",)], rows)
    else:
        weight = Query("P", equal(given, given), events).node
        caption = ("The distribution ", Query("P", equal(query.subjects, query.subjects), query.conditions).node)
        _show(work, found.formula, caption, [*header, (weight,)], rows)
    return found


@_if_finite
def over_branches(work: Inference, query: Query) -> Reduction | None:
    """The entropy of any subject, given finite variables."""
    events, given = split_conditions(query)
    if not given:
        return None
    branches = _branches(work, given, events)

    def branch(key: Key) -> Node:
        return work.ask(query._replace(conditions=(*events, *equal(branches.parts, key))))

    return _mean_over(branches, branch, "Conditional entropy: the weighted mean of the branches")


def gain(work: Inference, query: Query, u: Node, v: Node) -> Reduction:
    """The information gain H(v) − H(v | u)."""
    after = _ask(work, entropy_of(query, [v], (as_value(u), *query.conditions)))
    before = _ask(work, entropy_of(query, [v], query.conditions))
    formula, caption = build.sub(before, after), _counted(work, query)
    inner = [work.definitions[name.name].formula if name.op == "name" else name for name in (before, after)]
    if caption and inner[1] in work.grids and not split_conditions(query)[1]:
        # The table of the split has the counts before it too, in its last row.
        work.grids[formula] = work.grids[inner[1]]
    return Reduction(formula, with_unit("Information gain" if caption else "Mutual information", query))


@_if_finite
def divergence(work: Inference, query: Query) -> Reduction | None:
    (x, y), events = query.subjects, query.conditions
    p = masses(work, [x], events)
    try:
        q = masses(work, [y], events)
        same = {tuple(part.value if part.op == "number" else part for part in key): key for key in q.cells}
        keys = {key: same.get(tuple(part.value if part.op == "number" else part for part in key)) for key in p.cells}
        others = {key: q.share(own) if own else ZERO for key, own in keys.items()}
        if any(part.op != "number" for key in (*p.cells, *q.cells) for part in key):
            others = {key: work.probability(equal(q.parts, key), events) for key in p.cells}
        guards = [*p.guards, *q.guards]
    except NotFinite:
        if p.parts[1:]:
            return None
        others, guards = {key: work.probability(equal([y], key), events) for key in p.cells}, list(p.guards)
    first, second = (brief(work.tables.named(part)) for part in (x, y))
    for key, other in others.items():
        covered = build.make(
            "logic", build.compare(">", other, ZERO), build.compare("=", p.cells[key], ZERO), kind="or"
        )
        cause = f"KL({first}, {second}) is infinite: {first} can be {', '.join(map(brief, key))}, and {second} can't"
        if other is ZERO and work.derived.free_symbols(covered):
            raise SheetError(cause)
        guards += work.guard(covered, cause)
    shares = {key: p.share(key) for key in p.cells}
    formula = build.signed_sum((True, _weighted_log(work, query.base, shares[key], others[key])) for key in shares)
    rows = [[(part,), *[(cell,) for cell in own.values()]] for part, own in ((x, shares), (y, others))]
    _show(work, formula, ("The two distributions",), [("Value",), *[with_commas(zip(key)) for key in shares]], rows)
    steps = _definition(work, query.base, list(shares.values()), is_divergence=True)
    return Reduction(formula, with_unit("KL divergence", query), steps, tuple(guards))
