"""The rewrites that a sheet supplies: its definitions, declarations, assumptions and earlier claims."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from derive.core import build
from derive.core.steps import Phrase
from derive.core.substitute import substitute, transform
from derive.core.tree import Node
from derive.explain.proofs.rewriting import matrix_laws, sum_laws
from derive.explain.proofs.rewriting.aim import Aim, Checker
from derive.explain.proofs.rewriting.laws import Law
from derive.explain.proofs.rewriting.written import (
    Product,
    added,
    factors,
    is_sum,
    key,
    length,
    multiplied,
    on_chains,
    product,
    terms,
    visible,
)
from derive.syntax.record_formulas import formula

WRITTEN_OUT = {"sigmoid": "1/(1 + exp(-x))", "tanh": "(exp(x) - exp(-x))/(exp(x) + exp(-x))"}
MOST_PARTS = 400


def indexed(node: Node) -> Node:
    return transform(node, sum_laws.with_indices)


def equation(reason: Phrase, old: Node, new: Node, cost: float, is_eager: bool = False) -> Law:
    """Puts `new` for `old`, be that a whole part, a run of factors or some of the terms of a sum."""
    if new is build.ZERO:
        new = added([], old)
    whole = product(old)
    run = whole.chain or (factors(old) if old.op == "matmul" else ())
    scaled = product(new).times(whole.coefficient.raised(-1)).node() if whole.chain and whole.number else new
    wanted = [term.signed_key() for term in terms(old)]

    def rewrite(node: Node, aim: Aim) -> Node | None:
        if key(node) == key(old):
            return new
        if is_sum(node) and is_sum(old):
            rest = [term for term in terms(node) if term.signed_key() not in wanted]
            return added([*terms(new), *rest], node) if len(rest) + len(wanted) == len(terms(node)) else None
        if len(run) > 1 and node.op == "matmul":
            return on_chains(node, lambda chain: matrix_laws.replaced(chain, run, scaled))
        return None

    return Law(reason, (), rewrite, cost=cost, is_eager=is_eager, is_partial=True, substitutes=True, is_basic=True)


def _both_ways(reason: Phrase, left: Node, right: Node, cost: float) -> Iterator[Law]:
    for old, new in ((left, right), (right, left)):
        if old.free and old.op not in ("eye", "zeros") and (old.shape == new.shape or new is build.ZERO):
            yield equation(reason, old, new, cost + (length(new) > length(old)) / 2)
            if old.op == "matmul" and not old.is_scalar:
                flipped = map(matrix_laws.transposed, (old, new))
                yield equation((*reason, ", transposed"), *flipped, cost + 1)  # type: ignore[call-arg, arg-type]


def _opened(node: Node) -> Node:
    if node.op == "call":
        return indexed(substitute(node.args[0], dict(node.bindings)))
    return formula(WRITTEN_OUT[node.function], x=node.args[0])


def _definition(name: str | Node) -> Phrase:
    return ("the definition of ", name)


class SheetLaws:
    def __init__(self, checker: Checker, *ends: Node) -> None:
        self.checker, self.setting = checker, checker.setting
        # Each part of the ends, and of the definitions that they lead to.
        self.parts = list(dict.fromkeys(part for end in ends for part in visible(end)))
        self.meanings: dict[Node, Node] = {}
        for part in self.parts:
            if len(self.parts) < MOST_PARTS and (meaning := self._meaning(part)):
                self.meanings[part] = meaning
                self.parts += [inner for inner in visible(meaning) if inner not in self.parts]

    def _meaning(self, node: Node) -> Node | None:
        if node.op == "name" and node.name not in self.setting.symbolic and not self.setting.sheet.is_size(node.name):
            meaning = self.setting.derived.meaning(node.name)
            return meaning and indexed(meaning)
        return _opened(node) if (node.op == "call" and node.bindings) or node.function in WRITTEN_OUT else None

    def all(self) -> list[Law]:
        return [*self._known(), *self._declared(), *self._definitions()]

    def _known(self) -> Iterator[Law]:
        setting = self.setting
        own = {condition.node for condition in setting.sheet.assumptions}
        for lemma in setting.lemmas:
            is_granted = all(need in own or self.checker.grants(need) for need in lemma.conditions)
            if is_granted and set(lemma.givens) <= set(setting.givens):
                left, right = (indexed(setting.derived.lower(side)) for side in lemma.sides)
                yield from _both_ways((lemma.name,), left, right, 0.2)
        for assumed in (condition.node for condition in setting.sheet.assumptions):
            for part in assumed.args if assumed.kind == "and" else [assumed]:
                if part.relation == "=":
                    left, right = (indexed(setting.derived.lower(side)) for side in part.args)
                    yield from _both_ways(("as ", part), left, right, 0.3)

    def _declared(self) -> Iterator[Law]:
        cited = [lemma.sides for lemma in self.setting.lemmas]
        for node in self.parts:
            is_letter = node.op == "name" or (node.op == "call" and not node.bindings)
            if not is_letter or node.is_scalar or node.shape.rows != node.shape.cols:
                continue
            flipped, inverse = build.transpose(node), build.make("inv", node)
            is_defined = node in self.meanings
            is_claimed = is_defined and (flipped, node) in cited
            if not is_claimed and self._is_plainly_symmetric(node):
                yield self._symmetry(node)
            if "orthogonal" in self.setting.sheet.properties(node.name) or (node.args and node.args[0].op == "eigenvectors"):
                reason, unit = (node, " is orthogonal"), build.make("eye", build.rows(node))
                for old, new in (build.times(flipped, node), unit), (build.times(node, flipped), unit), (inverse, flipped):
                    yield equation(reason, old, new, 0.5, is_eager=True)

    def _is_plainly_symmetric(self, node: Node) -> bool:
        """Whether it is declared so, or is so at a glance. Anything more would itself need a proof."""
        if node in self.meanings or node.op == "call":
            meaning = self.meanings.get(node) or node.args[0]
            return self.setting.kind != "symmetric" and all(map(self._is_palindrome, terms(meaning)))
        declared = {"symmetric", "positive definite", "positive semidefinite", "diagonal"}
        return node.op in ("eye", "diag") or bool(declared & self.setting.sheet.properties(node.name))

    def _is_palindrome(self, term: Product) -> bool:
        return bool(term.chain) and all(
            a is build.flipped(b) or (a is b and self._is_plainly_symmetric(a)) for a, b in zip(term.chain, term.chain[::-1])
        )

    def _symmetry(self, matrix: Node) -> Law:
        def rewrite(node: Node, aim: Aim) -> Node | None:
            return node.args[0] if node.args[0] in (matrix, build.make("inv", matrix)) else None

        return Law((matrix, " is symmetric"), ("transpose",), rewrite, cost=0.3, is_eager=True, is_minor=True)

    def _definitions(self) -> Iterator[Law]:
        functions: dict[str, Node] = {}
        for node, meaning in self.meanings.items():
            name = node.function or node.name
            shown = node if node.op == "name" else name if node.function or node.is_built_in else build.name(name)
            if node.op == "name":
                yield replace(equation(_definition(shown), node, meaning, 1), heads=("name",), is_partial=False)
                if meaning.args:
                    yield replace(equation(_definition(shown), meaning, node, 0.8), is_partial=False)
            elif functions.setdefault(name, node) is node:
                yield Law(_definition(shown), (node.function or "call",), _opening(name), substitutes=True, is_basic=True)
            # A mean m = Σx/n also says that Σx = nm.
            whole = product(meaning)
            loops = [part for part in (*[base for base, k in whole.scalars if k == 1], *whole.chain) if sum_laws.is_sigma(part)]
            if len(loops) == 1 and loops[0] is not meaning and whole.number and whole.chain in ((), (loops[0],)):
                rest = Product(whole.number, tuple(pair for pair in whole.scalars if pair[0] is not loops[0]))
                yield equation(_definition(shown), loops[0], multiplied([rest.raised(-1).node(), node]), 0.3)


def _opening(name: str):  # type: ignore[no-untyped-def]
    return lambda node, aim: _opened(node) if name in (node.function, node.name) else None
