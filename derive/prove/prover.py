"""Looks for a proof of a claim: each way of reading it in turn, and under each, the rules that could apply."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from derive.algebra.normal.poly import GiveUp
from derive.calculus.derived import Derived
from derive.language.errors import SheetError
from derive.language.sheet import Claim
from derive.prove.core import arithmetic, induction, proof
from derive.prove.core.proof import Proof
from derive.prove.search.inequalities import Search
from derive.prove.setting import Reading, Setting

__all__ = ["Proof", "find_proof"]

LARGEST_WRITTEN_OUT = 12
# The steps that all the readings of one claim share.
STEPS = 56_000
# Operations one inside another, past which a claim is not tried.
DEEPEST = 150
_SYMMETRIC = {"symmetric", "positive definite", "positive semidefinite"}
_ASSEMBLED = ("hcat", "vcat", "fold")


def find_proof(derived: Derived, claim: Claim, link: int = 1) -> Proof | None:
    """A proof of the claim, or of the given link of a chain, counted from 1."""
    steps: float = STEPS
    for reading in _readings(derived, claim, link):
        setting = Setting(derived, claim, link, reading, steps * 4 / 5)
        try:
            if reading.uses_givens and (found := _attempt(partial(_by_value, setting))):
                return found
            if max(part.depth for part in setting.parts) > DEEPEST:
                continue
            rules = list(_rules(setting))
        except (GiveUp, RecursionError):
            steps -= setting.spent
            continue
        for rule in rules:
            if found := _attempt(rule):
                return found
        steps -= setting.spent
    return None


def _attempt(rule: Callable[[], Proof | None]) -> Proof | None:
    try:
        return rule()
    except (GiveUp, RecursionError):
        return None


def _by_value(setting: Setting) -> Proof | None:
    if setting.variable or any(setting.derived.meaning(name) is None for name in setting.reached):
        return None
    try:
        return arithmetic.by_value(setting)
    except SheetError:
        return None


def _readings(derived: Derived, claim: Claim, link: int) -> Iterator[Reading]:
    """For any values of the givens first, as such a proof says more."""
    general = Setting(derived, claim, link, Reading())
    has_givens = any(map(general.is_given, general.reached))
    is_numeric = all(derived.meaning(name) is not None for name in general.reached)
    for uses_givens in [False] * (has_givens or not is_numeric) + [True] * (has_givens or is_numeric):
        setting = Setting(derived, claim, link, Reading(uses_givens))
        if uses_givens and is_numeric and not setting.variable and claim.kind != "kernel":
            yield Reading(True, written_out=LARGEST_WRITTEN_OUT)
            return
        nodes = [
            node for part in (*map(setting.unfolded, setting.stated), *setting.assumptions) for node in part.walk()
        ]
        sizes = {size for node in nodes for size in node.shape}
        limits = [0] if all(size.fixed in (None, 1) for size in sizes) else [0, LARGEST_WRITTEN_OUT]
        for limit in limits[::-1] if any(node.op == "matrix" for node in nodes) else limits:
            yield Reading(uses_givens, written_out=limit)
        opaque = tuple(
            name for name, node in setting.keepable.items() if node.op in _ASSEMBLED and not node.shape.is_column
        )
        if opaque or any(size.terms and size.constant for size in sizes):
            yield Reading(uses_givens, opaque, peel=False)
        square = {node for node in nodes if node.op == "name" and derived.sheet.properties(node.name) & _SYMMETRIC}
        if (
            len(square) == 1
            and not setting.variable
            and any(node.op in ("inv", "det", "tr", "matpow") for node in nodes)
        ):
            yield Reading(uses_givens, diagonalised=tuple(square))


def _rules(setting: Setting) -> Iterator[Callable[[], Proof | None]]:
    prove = Search(setting.ctx, setting.reader, setting.parts).prove
    if setting.kind == "symmetric":
        yield partial(proof.symmetric, setting)
    elif setting.kind == "minimizes":
        yield partial(proof.least_by_convexity, setting, prove)
        yield partial(proof.least_by_comparison, setting, prove)
    elif setting.kind != "chain":
        yield partial(proof.by_closure, setting, prove)
    else:
        ops = {node.op for part in setting.parts for node in part.walk()}
        names = {node.name for part in setting.parts for node in part.walk() if node.op in ("reduce", "fold")}
        if setting.relation == "=":
            for rule in (proof.by_product, induction.on_steps):
                yield from (partial(rule, setting, side) for side in (0, 1))
            yield partial(proof.identity, setting)
            yield from (partial(proof.by_penrose, setting, side) for side in (0, 1))
            if "pinv" in ops or setting.assumptions:
                yield partial(proof.by_length, setting)
        if setting.relation != "=" or names & {"max", "min"} or "rank" in ops or setting.assumptions:
            yield partial(proof.inequality, setting, prove)
        if ops & {"fold", "pow", "reduce"} or "factorial" in {
            node.name for part in setting.parts for node in part.walk()
        }:
            for size in dict.fromkeys(variable for part in setting.parts for variable in part.free):
                yield partial(induction.on_size, setting, size, prove)
