"""Backpropagation in the textbook's letters: the gradient by the input of an activation or a loss is its δ."""

from __future__ import annotations

import re

from derive.algebra.simplify.as_written import summands
from derive.calculus.chain import Chain
from derive.calculus.working.by_entries import indices
from derive.core import build
from derive.core.operations import APPLICATIONS
from derive.core.steps import Link, Step
from derive.core.substitute import with_parts
from derive.core.tree import Node


def letters(chain: Chain) -> dict[str, str]:
    """The δ of each name on the way that has one. A sheet with its own δ, or with two objectives, gets none."""
    sheet = chain.lowering.sheet
    has_own = any(name.startswith("delta") for name in (*sheet.symbols, *sheet.definitions, *sheet.functions))
    if has_own or len(chain.lowering.objectives) != 1 or not chain.expression.is_scalar:
        return {}
    formulas = {name: entry.formula for name, entry in sheet.definitions.items() if entry.formula}
    applied = [part for tree in (*formulas.values(), chain.expression) for part in tree.walk()]
    inputs = {arg.name for part in applied if part.op in APPLICATIONS for arg in part.args if arg.op == "name"}
    inputs = {name for name in inputs & formulas.keys() if formulas[name].op not in APPLICATIONS}
    if len(inputs) < 2:
        return {}
    layers = {name: "".join(re.findall(r"\d+$", name)) for name in inputs}
    are_numbered = all(layers.values()) and len(set(layers.values())) == len(layers)
    named = [name for name in chain.formulas if name in inputs and not chain.namer.named_adjoint(name)]
    return {name: f"delta_{layers[name] if are_numbered else name}" for name in named}


def by_one_weight(chain: Chain, layer: str, signal: Node) -> list[Step]:
    """∂L/∂Wᵢⱼ = δᵢxⱼ, where the layer is Wx + b and W is read nowhere else."""
    weights, z, sheet = chain.variable, chain.node(layer), chain.lowering.sheet
    terms = [term for term in summands(chain.formulas[layer]) if weights in term.free]
    has_declared = any(formula.contains(*APPLICATIONS) for formula in chain.formulas.values())
    if not has_declared or weights.name in sheet.definitions or not (weights.shape.is_matrix and z.shape.is_column):
        return []
    is_first = all(free is weights or free not in chain.tangents for free in chain.formulas[layer].free)
    if len(terms) != 1 or terms[0].op != "matmul" or terms[0].args[0] is not weights or not is_first:
        return []
    if weights in (x := terms[0].args[1]).free:
        return []
    i, j = indices(chain.lowering, terms[0])[2:]
    weight, unit = build.index(weights, i, j), build.index(z, i)
    product = build.mul(build.make("diff", chain.expression, unit), build.make("diff", unit, weight))
    value = build.mul(*[chain.tidy.visit(build.index(*pair)) for pair in ((signal, i), (x, j))])
    links = (Link("=", product, (weight, " affects ", unit, " alone")), Link("=", value))
    return [Step((), build.make("diff", chain.expression, weight), links)]


class Signals:
    """Rewrites the steps of one gradient, from the objective backwards."""

    def __init__(self, chain: Chain) -> None:
        self.chain, self.letters = chain, letters(chain)
        # What each gradient on the way is to be written as: at once, and when it has been put in.
        self._lettered: dict[Node, Node] = {}
        self._known: dict[Node, Node] = {}

    def known(self, gradient: Node) -> Node:
        return self._lettered.get(gradient, gradient)

    def step(self, name: str, step: Step, passed_back: Node | None) -> Step:
        """`passed_back` is the gradient by the name, in terms of those by the names that read it."""
        if not self.letters or step.start is None:
            return step
        gradient, (*links, last) = step.start, step.links
        short = self.chain.tidy.visit(with_parts(passed_back, self._known)) if passed_back else last.node
        if passed_back:
            links = [link._replace(node=with_parts(link.node, self._lettered)) for link in links or [last]]
            links = [*links[:1], *[link for link in links[1:] if link.node is not short]]
            links += [Link("=", short)] * (short is not links[-1].node)
            links += [last._replace(rule=())] * (name == self.chain.variable.name and last.node is not short)
            step = step._replace(links=tuple(links))
        self._known[gradient] = short
        if name not in self.letters:
            return step
        self._known[gradient] = self._lettered[gradient] = build.make("call", gradient, name=self.letters[name])
        return Step((), self._known[gradient], (Link("=", gradient, ("the error signal",)), *step.links))
