"""What the last sentence of a proof says."""

from __future__ import annotations

from derive.core import build
from derive.core.steps import Assertion, Step
from derive.core.tree import Node
from derive.prove.setting import Setting
from derive.syntax.assertions import asserted, sentence


def objective_of(setting: Setting) -> Node:
    """The function as the sheet has it: the claim holds minus a function that is concave, or is maximised."""
    objective = setting.stated[-2]
    return objective.args[0] if setting.is_negated else objective


def conclusion(setting: Setting, kind: str) -> Assertion:
    """That the function is "convex", or that the point "minimizes" it; or their opposites, if the sheet says so."""
    parts = (objective_of(setting), setting.stated[-1])
    if kind == "convex":
        return asserted("concave" if setting.is_negated else "convex", *parts)
    return asserted("maximiser" if setting.is_negated else "minimiser", setting.stated[0], *parts)


def claimed(setting: Setting) -> Assertion:
    stated = setting.stated
    if setting.kind == "chain":
        return asserted("it holds", build.as_a_whole(build.compare(setting.relation, *stated)))
    if setting.kind == "kernel":
        return asserted("kernel", stated[2], *stated[:2])
    if setting.kind in ("convex", "minimizes"):
        return conclusion(setting, setting.kind)
    return asserted(setting.kind, *stated)


def so(words: str, left: Node, relation: str, right: Node) -> Step:
    return sentence(words, asserted("compared", build.compare(relation, left, right)), ".")
