"""Looks for a proof of a claim: each way of reading it in turn, and under each, the rules that could apply."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from derive.algebra.normal.partition import cuts_in
from derive.algebra.normal.poly import GiveUp
from derive.algebra.written import product
from derive.calculus.derived import Derived
from derive.core import build
from derive.core.errors import SheetError
from derive.core.functions import FUNCTIONS
from derive.core.operations import SPECTRAL
from derive.core.sheet import Claim
from derive.core.tree import Node
from derive.prove.bounding.chain_facts import by_chain
from derive.prove.bounding.reshaping import with_indices, with_means_written
from derive.prove.setting import Reading, Setting
from derive.prove.tactics.inequalities import ROUNDS, InequalityProver
from derive.prove.trusted import by_value, induction, optima, proof
from derive.prove.trusted.facts import Fact
from derive.prove.trusted.proof import Proof

__all__ = ["Proof", "find_proof"]

LARGEST_WRITTEN_OUT = 12
# The steps that all the readings of one claim share.
STEPS = 50_000
# The steps of a reading in blocks or in eigenvectors, which takes none from the others.
STEPS_ASIDE = 25_000
# Each case that was typed is a proof of its own.
CASES_FACTOR = 3
# What one reading, and one rule under it, may take of the steps that are left.
READING_SHARE, RULE_SHARE = 0.7, 0.9
# Operations one inside another, past which a claim is not tried.
MOST_DEPTH = 150
_SYMMETRIC = {"symmetric", "positive definite", "positive semidefinite"}
_STACKING = ("hcat", "vcat", "fold")
Rule = Callable[[], Proof | None]


def find_proof(derived: Derived, claim: Claim, link: int = 1) -> Proof | None:
    """A proof of the claim, or of the given link of a chain, counted from 1."""
    is_by_cases = any(part.op in ("cases", "sort") for part in derived.parts(*claim.parts))
    steps: float = STEPS * (CASES_FACTOR if is_by_cases else 1)
    readings = list(_readings(derived, claim, link))
    for reading in readings:
        is_aside = bool(reading.pivot or reading.basis)
        share = 1 if reading is readings[-1] else READING_SHARE
        setting = Setting(derived, claim, link, reading, STEPS_ASIDE if is_aside else steps * share)
        with suppress(GiveUp, RecursionError):
            if found := _prove_reading(setting):
                return found
        steps -= 0 if is_aside else setting.spent
    return optima.by_objective(derived, claim, link, _prover)


def _prover(setting: Setting) -> Callable[..., Fact | None]:
    return InequalityProver(setting.ctx, setting.reader, setting.parts).prove


def _prove_reading(setting: Setting) -> Proof | None:
    if setting.reading.uses_givens and (found := _by_value(setting)):
        return found
    if max(part.depth for part in setting.parts) > MOST_DEPTH:
        return None
    for rule in _rules(setting):
        with setting.ctx.budget(RULE_SHARE):
            if found := rule():
                return found
    return None


def _by_value(setting: Setting) -> Proof | None:
    if setting.variable or any(setting.derived.meaning(name) is None for name in setting.used_names):
        return None
    with suppress(SheetError):
        return by_value.by_value(setting)
    return None


def _readings(derived: Derived, claim: Claim, link: int) -> Iterator[Reading]:
    """The readings to try. Those that keep the givens symbolic come first, as their proofs are more general."""
    general = Setting(derived, claim, link, Reading())
    has_givens = any(map(general.is_given, general.used_names))
    is_numeric = all(derived.meaning(name) is not None for name in general.used_names)
    if has_givens or not is_numeric:
        yield from _variations(general)
    if is_numeric and not general.variable and claim.kind != "kernel":
        yield Reading(uses_givens=True, written_out=LARGEST_WRITTEN_OUT)
    elif has_givens or is_numeric:
        yield from _variations(general.read_as(Reading(uses_givens=True)))


def _variations(setting: Setting) -> Iterator[Reading]:
    plain = setting.reading
    nodes = [node for tree in (*map(setting.unfolded, setting.stated), *setting.assumptions) for node in tree.walk()]
    ops, sizes = {node.op for node in nodes}, {size for node in nodes for size in node.shape}
    if setting.kind in ("convex", "kernel") and any(map(setting.is_side_equation, setting.assumptions)):
        yield plain._replace(uses_equations=False)
    in_blocks = [] if setting.variable else _in_blocks(setting, nodes)
    spectra = {node.args[0] for node in nodes if node.op in SPECTRAL}
    # Stacks whose blocks have names need no other reading, unless an inverse is taken apart.
    is_sliced = setting.relation != "=" or any(node.op == "index" for node in nodes)
    yield from in_blocks if is_sliced else ()
    if len(spectra) == 1 and "eigenvectors" not in ops and setting.relation in ("<", "<=", ">", ">="):
        yield plain._replace(basis=spectra.pop())
    limits = [0, LARGEST_WRITTEN_OUT] if any(1 < (size.fixed or 0) <= LARGEST_WRITTEN_OUT for size in sizes) else [0]
    for limit in limits[::-1] if "matrix" in ops else limits:
        yield plain._replace(written_out=limit)
    yield from () if is_sliced else in_blocks
    opaque = [name for name, node in setting.may_be_opaque.items() if node.op in _STACKING and not node.shape.is_column]
    if opaque or any(size.terms and size.constant for size in sizes):
        yield plain._replace(opaque=tuple(opaque), peel=False)
    symmetric = {node for node in nodes if node.op == "name" and setting.sheet.properties(node.name) & _SYMMETRIC}
    if len(symmetric) == 1 and not setting.variable and ops & {"inv", "det", "tr", "matpow"}:
        yield plain._replace(diagonalised=tuple(symmetric))


def _in_blocks(setting: Setting, nodes: list[Node]) -> list[Reading]:
    """The readings of partitioned matrices, starting from the corner that the claim itself inverts."""
    cuts = {build.to_size(whole): build.to_size(first) for whole, first in cuts_in(nodes)}
    inverted = [node.args[0] for node in nodes if node.op in ("inv", "det", "eigenvalues")]
    if not (inverted or setting.kind == "pd") or not any(
        node.shape.rows == node.shape.cols and node.shape.rows in cuts for node in nodes
    ):
        # An assumption on definiteness is then still taken as one on forms, which suits inverses.
        is_assumed = any(build.definite_matrix(known.node) for known in setting.sheet.assumptions)
        return [setting.reading._replace(pivot=1)] if is_assumed and any(node.op == "inv" for node in nodes) else []
    corners = [m for m in inverted if m.shape.rows not in cuts and not m.contains("inv")]
    pivots = (1, -1) if not corners or corners[0].shape.rows in cuts.values() else (-1, 1)
    is_whole = any(m.shape.rows in cuts for m in inverted)
    return [setting.reading._replace(pivot=pivot) for pivot in pivots[: 1 + is_whole]]


def _rules(setting: Setting) -> Iterator[Rule]:
    prove = _prover(setting)
    if setting.kind == "chain":
        yield from _rules_for_a_link(setting, prove)
    elif setting.kind == "symmetric":
        yield partial(proof.symmetric, setting)
    elif setting.kind == "pd":
        rules = (proof.definite, proof.by_minors)
        yield from (partial(rule, setting, prove) for rule in rules[:: -1 if setting.parts[0].op == "matrix" else 1])
        yield partial(proof.by_positive_form, setting, prove)
    elif setting.kind == "minimizes":
        yield partial(proof.least_by_convexity, setting, prove)
        yield partial(proof.least_by_comparison, setting, prove)
    else:
        yield partial(proof.by_closure, setting, prove)


def _rules_for_a_link(setting: Setting, prove: Callable[..., Fact | None]) -> Iterator[Rule]:
    nodes = [node for part in setting.parts for node in part.walk()]
    mentioned = {node.op for node in nodes}
    mentioned |= {node.function or node.kind for node in nodes if node.op in ("reduce", "fold", "map")}
    if setting.relation == "=":
        for rule in (
            proof.by_product,
            partial(induction.on_steps, in_entries=lambda x: with_indices(with_means_written(x))),
        ):
            yield from (partial(rule, setting, side) for side in (0, 1))
        if any(known.relation == "=" and not known.is_scalar for known in setting.assumptions):
            heads = (head for part in setting.parts for head in product(part).chain[:1])
            yield from (partial(proof.by_multiplying, setting, head) for head in heads)
        yield partial(proof.identity, setting)
        yield from (partial(proof.by_penrose, setting, side) for side in (0, 1))
        if "pinv" in mentioned or setting.assumptions:
            yield partial(proof.by_length, setting)
    # An equation may be two inequalities.
    is_squeezed = mentioned & {"max", "min", "rank"} or any(known.relation != "=" for known in setting.assumptions)
    if setting.relation not in ("=", "!="):
        yield partial(proof.inequality, setting, partial(prove, rounds=ROUNDS[:1]))
        yield partial(proof.inequality, setting, partial(by_chain, setting))
    if setting.relation != "=" or is_squeezed:
        yield partial(proof.inequality, setting, prove)
    if setting.relation == "!=":
        yield partial(proof.apart, setting, prove)
    recurrent = [name for name, record in FUNCTIONS.items() if record.recurrence]
    if mentioned & {"fold", "pow", "matpow", "reduce", *recurrent}:
        for size in dict.fromkeys(variable for part in setting.parts for variable in part.free):
            yield partial(induction.on_size, setting, size, prove)
