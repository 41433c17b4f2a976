"""Fills in the jumps of a chain that the normal form wrote, each in just the part that changes."""

from __future__ import annotations

from collections.abc import Callable

from derive.algebra.written import added, collected, is_sum, joined, key, length, summands
from derive.core import build
from derive.core.steps import Link, Step
from derive.core.tree import Node
from derive.explain.proofs.rewriting.aim import Checker
from derive.explain.proofs.rewriting.rewrite_search import LONGEST_LINE, route
from derive.explain.proofs.rewriting.scalar_laws import MOST_TERMS, expanded_terms
from derive.prove.setting import Setting

VAGUE = [(word,) for word in ("expand", "collect", "simplify", "rewrite", "rearrange")]


def bridged(setting: Setting, step: Step) -> Step:
    links: list[Link] = []
    for link in step.links:
        before = links[-1].node if links else step.start
        if not before or link.relation != "=" or link.rule not in VAGUE:
            links.append(link)
        elif links and key(before) == key(link.node) and length(before) == length(link.node):
            links[-1] = links[-1]._replace(node=link.node)
        else:
            found = _multiplied_out(before, link.node) or _in_part(setting, before, link.node)
            links += [*found[:-1], found[-1]._replace(node=link.node)] if found else [link]
    return step._replace(links=tuple(links))


def _multiplied_out(a: Node, b: Node) -> list[Link]:
    """Both multiplied out term by term, if collecting is then all that is left."""
    try:
        parts = [expanded_terms(side) for side in (a, b)]
    except ArithmeticError:
        return []
    wide = [added(own, a) for own in parts]
    first, second = (added(collected(own), a) for own in parts)
    if key(first) != key(second) or max(map(len, parts)) > MOST_TERMS or max(map(length, wide)) > LONGEST_LINE:
        return []
    lines = [a, wide[0], first, wide[1], b] if key(wide[0]) != key(wide[1]) else [a, *[wide[0]] * 3, b]
    rules = ("multiply out", "collect like terms", "split terms", "factorise")
    return [Link("=", new, (rule,)) for old, new, rule in zip(lines, lines[1:], rules) if key(old) != key(new)]


def _in_part(setting: Setting, a: Node, b: Node) -> list[Link]:
    """A chain for the smallest part in which the two differ, each line of it set in the whole."""
    if not (found := _difference(a, b)) or not Checker(setting).confirms(*found[:2]):
        return []
    old, new, put = found
    links = _in_part(setting, old, new) or _multiplied_out(old, new)
    if not links and (chain := route(setting, old, new)):
        links = chain.links()
    return [link._replace(node=put(link.node)) for link in links]


def _difference(a: Node, b: Node) -> tuple[Node, Node, Callable[[Node], Node]] | None:
    """The terms, or the one argument, that the two do not share, and how to put another in its place."""
    if is_sum(a) and is_sum(b):
        own, other = ({(sign, key(part)): (sign, part) for sign, part in summands(side)} for side in (a, b))
        same = [own[name] for name in own if name in other]
        if same and len(own) == len(summands(a)):
            old, new = (joined([x[name] for name in x if name not in y], a) for x, y in ((own, other), (other, own)))
            return old, new, lambda part: joined([*same, *summands(part)], a)
    places = [at for at, pair in enumerate(zip(a.args, b.args)) if key(pair[0]) != key(pair[1])]
    if (a.op, a.detail, len(a.args), len(places)) != (b.op, b.detail, len(b.args), 1) or any(a.scopes()):
        return None
    old, new = a.args[places[0]], b.args[places[0]]
    return (old, new, lambda part: build.with_argument(a, places[0], part)) if old.shape == new.shape else None
