"""Looks for a proof of a claim: each way of reading it in turn, and under each, the rules that could apply."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from derive.algebra.normal.poly import GiveUp
from derive.calculus.derived import Derived
from derive.core.errors import SheetError
from derive.core.functions import FUNCTIONS
from derive.core.sheet import Claim
from derive.prove.setting import Reading, Setting
from derive.prove.tactics.inequalities import InequalityProver
from derive.prove.trusted import by_value, induction, proof
from derive.prove.trusted.facts import Prove
from derive.prove.trusted.proof import Proof

__all__ = ["Proof", "find_proof"]

LARGEST_WRITTEN_OUT = 12
# The steps that all the readings of one claim share.
STEPS = 50_000
# What one reading, and one rule under it, may take of the steps that are left.
READING_SHARE, RULE_SHARE = 0.7, 0.9
# Operations one inside another, past which a claim is not tried.
MOST_DEPTH = 150
_SYMMETRIC = {"symmetric", "positive definite", "positive semidefinite"}
_STACKING = ("hcat", "vcat", "fold")
Rule = Callable[[], Proof | None]


def find_proof(derived: Derived, claim: Claim, link: int = 1) -> Proof | None:
    """A proof of the claim, or of the given link of a chain, counted from 1."""
    steps: float = STEPS
    readings = list(_readings(derived, claim, link))
    for reading in readings:
        setting = Setting(derived, claim, link, reading, steps * (1 if reading is readings[-1] else READING_SHARE))
        with suppress(GiveUp, RecursionError):
            if found := _prove_reading(setting):
                return found
        steps -= setting.spent
    return None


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
    limits = [0, LARGEST_WRITTEN_OUT] if any(1 < (size.fixed or 0) <= LARGEST_WRITTEN_OUT for size in sizes) else [0]
    for limit in limits[::-1] if "matrix" in ops else limits:
        yield plain._replace(written_out=limit)
    opaque = [name for name, node in setting.may_be_opaque.items() if node.op in _STACKING and not node.shape.is_column]
    if opaque or any(size.terms and size.constant for size in sizes):
        yield plain._replace(opaque=tuple(opaque), peel=False)
    symmetric = {node for node in nodes if node.op == "name" and setting.sheet.properties(node.name) & _SYMMETRIC}
    if len(symmetric) == 1 and not setting.variable and ops & {"inv", "det", "tr", "matpow"}:
        yield plain._replace(diagonalised=tuple(symmetric))


def _rules(setting: Setting) -> Iterator[Rule]:
    prove = InequalityProver(setting.ctx, setting.reader, setting.parts).prove
    if setting.kind == "chain":
        yield from _rules_for_a_link(setting, prove)
    elif setting.kind == "symmetric":
        yield partial(proof.symmetric, setting)
    elif setting.kind == "pd":
        rules = (proof.definite, proof.by_minors)
        yield from (partial(rule, setting, prove) for rule in rules[:: -1 if setting.parts[0].op == "matrix" else 1])
    elif setting.kind == "minimizes":
        yield partial(proof.least_by_convexity, setting, prove)
        yield partial(proof.least_by_comparison, setting, prove)
    else:
        yield partial(proof.by_closure, setting, prove)


def _rules_for_a_link(setting: Setting, prove: Prove) -> Iterator[Rule]:
    nodes = [node for part in setting.parts for node in part.walk()]
    mentioned = {node.op for node in nodes}
    mentioned |= {node.function or node.kind for node in nodes if node.op in ("reduce", "fold", "map")}
    if setting.relation == "=":
        for rule in (proof.by_product, induction.on_steps):
            yield from (partial(rule, setting, side) for side in (0, 1))
        yield partial(proof.identity, setting)
        yield from (partial(proof.by_penrose, setting, side) for side in (0, 1))
        if "pinv" in mentioned or setting.assumptions:
            yield partial(proof.by_length, setting)
    # An equation may be two inequalities.
    is_squeezed = mentioned & {"max", "min", "rank"} or any(known.relation != "=" for known in setting.assumptions)
    if setting.relation != "=" or is_squeezed:
        yield partial(proof.inequality, setting, prove)
    if setting.relation == "!=":
        yield partial(proof.apart, setting, prove)
    recurrent = [name for name, record in FUNCTIONS.items() if record.recurrence]
    if mentioned & {"fold", "pow", "matpow", "reduce", *recurrent}:
        for size in dict.fromkeys(variable for part in setting.parts for variable in part.free):
            yield partial(induction.on_size, setting, size, prove)
