"""Puts the sheet's own names back into trees that were unfolded."""

from __future__ import annotations

from derive.core import build
from derive.core.operations import POINT_SEARCHES
from derive.core.steps import Link, Phrase, Step
from derive.core.tree import Node
from derive.prove.setting import Setting


class Names:
    def __init__(self, setting: Setting) -> None:
        derived = setting.derived
        names = [name for name in setting.used_names if name not in setting.symbolic and derived.meaning(name)]
        named = list(map(setting.sheet.node, names))
        trees = [*map(derived.lower, setting.stated), *[derived.meaning(node.name) or node for node in named]]
        calls = [part for tree in trees for part in tree.walk() if part.op == "call"]
        self._with_inverses = {node for node in named if setting.unfolded(node).contains("inv")}
        self._shorter = {unfolded: node for node in [*calls, *named] if (unfolded := setting.unfolded(node)).args}

    def node(self, node: Node) -> Node:
        if node not in self._shorter:
            parts = node.args if node.op in (*POINT_SEARCHES, "iterate") else map(self.node, node.args)
            self._shorter[node] = build.rebuild(node, list(parts))
        return self._shorter[node]

    def phrase(self, phrase: Phrase) -> Phrase:
        return tuple(self.node(part) if isinstance(part, Node) else part for part in phrase)

    def _link(self, link: Link) -> Link:
        """A name that is opened to show its inverse stays open, as the next line cancels that."""
        is_opening = self._with_inverses.intersection(link.rule) and str(link.rule[0]).startswith("the definition")
        return Link(link.relation, link.node if is_opening else self.node(link.node), self.phrase(link.rule))

    def step(self, step: Step) -> Step:
        links = list(map(self._link, step.links))
        start = step.start and self.node(step.start)
        lines = [start, *[link.node for link in links]]
        kept = [link for link, before in zip(links, lines) if link.relation != "=" or link.node is not before]
        return step._replace(
            caption=self.phrase(step.caption),
            start=start,
            links=tuple(kept),
            substeps=tuple(map(self.step, step.substeps)),
            asserts=tuple(said._replace(parts=tuple(map(self.node, said.parts))) for said in step.asserts),
            supposes=tuple(map(self.node, step.supposes)),
        )
