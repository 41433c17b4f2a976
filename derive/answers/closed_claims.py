"""A claim about a search with symbols is decided on the search's derived formula, within that formula's conditions."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from math import inf
from typing import TYPE_CHECKING

from derive.algebra.properties.degree import degree, named
from derive.answers.spot_check import spot_check
from derive.calculus.derived import Derived
from derive.core import build
from derive.core.errors import Place
from derive.core.operations import ALL_SEARCHES, ITERATIONS, SUBSTITUTIONS
from derive.core.programme import Programme
from derive.core.sheet import Claim, Condition, Sheet, Symbol
from derive.core.steps import Link, Step, listed
from derive.core.substitute import substitute
from derive.core.tree import Node
from derive.solve.evaluator import Evaluator

if TYPE_CHECKING:
    from derive.prove.verdicts import Verdict
    from derive.solve.by_hand.derivations import Derivations
    from derive.solve.by_hand.write_up import Derivation


class _Closing:
    """Puts in place of each search with symbols what `written` makes of its derivation. Raises Stuck if it has none."""

    def __init__(self, evaluator: Evaluator, written: Callable[[Derivation], Node], nodes: Sequence[Node]) -> None:
        self.derived, self.derivations, self.written = evaluator.derived, evaluator.derivations, written
        self.found: dict[Node, Derivation] = {}
        self.formulas: dict[str, Node] = {}
        self._seen: dict[Node, Node] = {}
        self.nodes = tuple(map(self._whole, nodes))

    def _whole(self, typed: Node) -> Node:
        return self._closed(self.derived.lower(typed)) if self.derivations.reads_search(typed) else typed

    def _closed(self, node: Node) -> Node:
        if node not in self._seen:
            self._seen[node] = self._rewritten(node) if self.derivations.reads_search(node) else node
        return self._seen[node]

    def _rewritten(self, node: Node) -> Node:
        from derive.solve.by_hand.provisos import Stuck

        if node.op == "name":
            self.formulas[node.name] = self._whole(self.derived.formula_of(node))
            return node
        # A derivation speaks of the sheet's own values, and not of those that a loop or an `at` puts in their place.
        if node.op in ITERATIONS or (node.op in SUBSTITUTIONS and self.derivations.reads_search(node.args[0])):
            raise Stuck
        if node.op not in ALL_SEARCHES:
            return build.rebuild(node, list(map(self._closed, node.args)))
        if not _has_symbols(self.derived, node) and not node.reads_locals:
            return node
        found = None if "solutions" in (node.op, node.goal) or node.reads_locals else self.derivations.of(node)
        if found is None:
            raise Stuck
        self.found[node] = found
        return self._closed(self.written(found))

    def sheet(self, sheet: Sheet) -> Sheet:
        for name, formula in self.formulas.items():
            sheet = sheet.with_formula(name, formula)
        return sheet


def _has_symbols(derived: Derived, search: Node) -> bool:
    """The size of an unknown may be the only one."""
    sizes = [size for unknown in Programme.of(search).unknowns for size in unknown.shape.atoms]
    return any(map(derived.free_symbols, (search, *sizes)))


def _region(search: Node, found: Derivation) -> list[Node]:
    return [test for test in found.conditions if any(x in test.free for x in Programme.of(search).unknowns)]


def decided(evaluator: Evaluator, claim: Claim, is_check: bool = False, is_shown: bool = False) -> Verdict:
    """A check is of an answer, and so shares the answer's conditions. A claim must hold wherever it has a value."""
    from derive.prove.verdicts import decide

    derived = evaluator.derived
    if claim.is_general:
        from derive.prove.any_law.general_claims import decide_generally

        return decide_generally(derived, claim)
    searches = [part for part in derived.parts(*map(derived.lower, claim.parts)) if part.op in ALL_SEARCHES]
    if not any(_has_symbols(derived, search) for search in searches):
        verdict = decide(derived, claim, is_shown)
        return (verdict.verdict == "undecided" and not verdict.fault and _through_recurrence(derived, claim)) or verdict
    # The prover has closed forms of its own for the plainest searches, and these rest on fewer conditions.
    # Its audit runs the search, however, which is slow for a vector among exponentials.
    is_slow = is_check and any(
        part.function == "exp" for search in searches if not search.is_scalar for part in derived.parts(search)
    )
    is_plain = all(search.op != "joint" for search in searches) and not is_slow and _prover_closes(derived, claim)
    plain = decide(derived, claim, is_shown) if is_plain else None
    if plain and (plain.verdict != "undecided" or plain.fault):
        return plain
    found = _on_formulas(evaluator, claim, is_check) or _by_stationarity(evaluator, claim, searches)
    return found or plain or decide(derived, claim, is_shown)


def _through_recurrence(derived: Derived, claim: Claim) -> Verdict | None:
    """A bound on an iteration, as a chain through its closed form."""
    from derive.prove.recurrences import without_iterations
    from derive.prove.verdicts import decide

    for side in (0, 1) if claim.kind == "chain" and len(claim.parts) == 2 and "=" not in claim.relations else ():
        typed = derived.unfold(claim.parts[side])
        closed, needs = without_iterations(derived, typed)
        if closed is not typed and not needs:
            parts, relations = (claim.parts[0], closed, claim.parts[1]), ("=", *claim.relations)[:: -1 if side else 1]
            verdict = decide(derived, claim._replace(parts=parts, relations=relations))
            return verdict if verdict.verdict == "proved" else None
    return None


def _prover_closes(derived: Derived, claim: Claim) -> bool:
    from derive.algebra.normal.poly import GiveUp
    from derive.prove.setting import Reading, Setting

    with suppress(GiveUp):
        return all(Setting(derived, claim, link + 1, Reading()).parts for link in range(len(claim.relations) or 1))
    return False


def _on_formulas(evaluator: Evaluator, claim: Claim, is_check: bool) -> Verdict | None:
    from derive.prove.verdicts import decide
    from derive.solve.by_hand.provisos import Stuck, needs_of

    derived = evaluator.derived
    try:
        closing = _Closing(evaluator, lambda found: found.answers[0], claim.parts)
    except Stuck:
        return None
    asked = {part for find in derived.sheet.finds for part in derived.parts(derived.lower(find.node))}
    tests, doubts = dict[Node, None](), list[Node]()
    for search, found in closing.found.items():
        region = _region(search, found)
        if region and not is_check:
            return None
        if search not in asked:
            spot_check(derived, search, found.answers[0], found.conditions)
        tests |= dict.fromkeys(test for test in found.conditions if test not in region)
        doubts += found.conditions if found.doubts is None else found.doubts
    try:
        closing = _Closing(evaluator, lambda found: found.answers[0], (*claim.parts, *tests))
    except Stuck:
        return None
    parts, assumed = closing.nodes[: len(claim.parts)], closing.nodes[len(claim.parts) :]
    sheet = closing.sheet(derived.sheet)
    sheet = replace(sheet, assumptions=(*sheet.assumptions, *[Condition(test, claim.place) for test in assumed]))
    verdict = decide(Derived(sheet), claim._replace(parts=parts))
    if verdict.verdict == "proved" and not is_check:
        provisos = evaluator.derivations.algebra(build.local(""), tuple(needs_of(*map(derived.unfold, claim.parts))))
        if not all(map(provisos.provisos.holds, doubts)):
            return None
    verdict.claim = claim
    verdict.opening = () if is_check else tuple(_opening(evaluator.derivations, closing.found, asked))
    return verdict


def _by_stationarity(evaluator: Evaluator, claim: Claim, searches: list[Node]) -> Verdict | None:
    """A proof for every point at which a polynomial's gradient is zero, and so for its optimum."""
    from derive.prove.verdicts import decide

    derived = evaluator.derived
    sheet, (programme, *others) = derived.sheet, dict.fromkeys(map(Programme.of, searches))
    if others or programme.stated or programme.implied or programme.goal not in ("argmin", "argmax"):
        return None
    names = evaluator.derivations.result_names(programme)
    objective = derived.unfold(programme.objective, [x.name for x in programme.unknowns if x.op == "name"])
    # The result would follow a derivative or an `at`, and a plain symbol would not.
    typed = [*claim.parts, *[derived.typed(name) for part in claim.parts for name in derived.depends_on(part)]]
    moves = any(map(derived.has_derivative, claim.parts)) or any(
        tree and tree.contains("at", *ITERATIONS) for tree in typed
    )
    if moves or len(names) < len(programme.unknowns) or degree(objective, named(*[x.name for x in names])) == inf:
        return None
    gradients = [derived.lower(build.make("diff" if x.is_scalar else "grad", objective, x)) for x in names]
    equations = [
        build.compare("=", substitute(derived.unfold(gradient, [x.name for x in names]), names), build.ZERO)
        for gradient in gradients
    ]
    stationary = replace(
        sheet,
        symbols={**sheet.symbols, **{name.name: Symbol(name, claim.place) for name in names.values()}},
        definitions={key: entry for key, entry in sheet.definitions.items() if entry.node not in names.values()},
        assumptions=(*sheet.assumptions, *[Condition(equation, claim.place) for equation in equations]),
    )
    verdict = decide(Derived(stationary), claim)
    verdict.opening = (
        Step(("At the optimum each derivative is zero, so assume ", *listed([(one,) for one in equations]), ".")),
    )
    return verdict if verdict.verdict == "proved" else None


def _opening(derivations: Derivations, used: dict[Node, Derivation], asked: set[Node]) -> Iterator[Step]:
    """The workings that the page does not have already, and the formulas that the verdict rests on."""
    from derive.solve.by_hand.write_up import in_words

    derivations.printed.update(found.steps for search, found in used.items() if search in asked)
    for search, found in used.items():
        yield from () if found.steps in derivations.printed else found.steps
        derivations.printed.add(found.steps)
        provided = (", provided that ", *in_words(found.conditions), ",") if found.conditions else ()
        label = derivations.names.get(search, search)
        yield Step(("The search gives", *provided), label, (Link("=", found.answers[0]),))


def with_formulas(derived: Derived, node: Node, searches: Container[str]) -> Derived:
    """The sheet with the formula of each search that the node reads, for any givens, if one is of these kinds.

    A formula is divided by a 0/1 test of its conditions, so that it has no value where they fail.
    """
    sheet = derived.sheet
    if not any(part.op in searches for part in derived.parts(derived.lower(node))):
        return derived
    from derive.solve.by_hand.provisos import Stuck

    inputs = {name: entry.node for name, entry in sheet.definitions.items() if entry.given}
    symbols = {name: Symbol(own, Place(sheet.file, 1)) for name, own in inputs.items()} | dict(sheet.symbols)
    formulas = {name: entry for name, entry in sheet.definitions.items() if name not in inputs}
    general = Evaluator(Derived(replace(sheet, symbols=symbols, definitions=formulas)))

    def written(found: Derivation) -> Node:
        tests = found.conditions
        return build.div(found.answers[0], build.make("logic", *tests, kind="and")) if tests else found.answers[0]

    with suppress(Stuck):
        closing = _Closing(general, written, [node])
        if not any(_region(*pair) for pair in closing.found.items()):
            return Derived(closing.sheet(sheet))
    return derived
