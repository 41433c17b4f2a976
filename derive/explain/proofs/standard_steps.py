"""Fits one of the standard proofs to a claim."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from typing import Any

from derive.algebra.written import factors, key, summed
from derive.core import build
from derive.core.functions import FUNCTIONS
from derive.core.operations import APPLICATIONS
from derive.core.steps import FLIPPED, Link, Phrase, Step
from derive.core.substitute import substitute
from derive.core.tree import SINGLE, Node, Shape
from derive.explain.proofs.bounding.workbench import Workbench
from derive.explain.proofs.conclusions import conclusion, objective_of
from derive.explain.proofs.rewriting.entry_laws import indexed
from derive.explain.proofs.standard_proofs import PROOFS
from derive.prove.bounding.proof_phrases import PROOF
from derive.syntax.assertions import asserted, sentence
from derive.syntax.parse_tree import Syntax
from derive.syntax.record_formulas import parsed

_BUILDERS: dict[str, Callable[..., Node]] = {
    "+": build.add,
    "-": build.sub,
    "*": build.times,
    "/": build.div,
    "^": build.power,
    ".^": build.power,
    "'": build.flipped,
    "kron": build.kron,
    "rows": build.rows,
    "cols": build.cols,
    "norm": lambda a, order=None: build.make("spectral_norm" if order else "norm", a),
}
_OPERATIONS = {"+": ("add",), "*": ("mul", "matmul"), "/": ("div",), "'": ("transpose",), "outer": APPLICATIONS}
# A claim with none of these has no standard proof, so the table need not be read.
_SUBJECTS = ("norm", "spectral_norm", "eigenvalues", "kron", *APPLICATIONS)
_SHAPES: dict[str, Callable[[Shape], bool]] = {
    "matrix": lambda shape: shape.is_matrix,
    "square": lambda shape: shape.rows == shape.cols,
    "scalar": lambda shape: shape.is_scalar,
}


class _Misfit(Exception):
    """The proof is of another claim."""


def _bare(node: Node) -> Node:
    """Without a square or a root, which a claim may have on either side."""
    return node.args[0] if node.function == "sqrt" or (node.op == "pow" and node.args[1] is build.TWO) else node


class _Fitting:
    def __init__(self, bench: Workbench, claimed: Node) -> None:
        self.bench, self.x = bench, bench.setting.variable
        self.letters = {"claimed": claimed, **({"x": self.x} if self.x else {})}

    def bind(self, pattern: Syntax, node: Node) -> bool:
        if pattern.kind == "name":
            return self.letters.setdefault(pattern.text, node) is node
        while node.op in ("name", "call", "at") and (found := self.bench.opened(node)):
            node = found[0]
        if pattern.kind == "index":
            return (
                node.op == "index"
                and node.args[1] is self.node(pattern.args[1])
                and self.bind(pattern.args[0], node.args[0])
            )
        if node.op == "matmul" and pattern.text == "*":
            node = reduce(build.times, factors(node))
        elif node.op == "mul" and not (node.args[0].is_scalar and pattern.args[0].text in ("c", "d")):
            return False
        is_spectral = pattern.text == "norm" and len(pattern.args) == 2
        wanted = ("spectral_norm",) if is_spectral else _OPERATIONS.get(pattern.text, (pattern.text,))
        if (node.function or node.op) not in wanted or len(node.args) != len(pattern.args) - is_spectral:
            return False
        if pattern.text == "outer":
            self.letters["outer"] = node
        return all(map(self.bind, pattern.args, node.args))

    def node(self, syntax: Syntax) -> Node:
        text, letters = syntax.text, self.letters
        if syntax.kind in ("name", "number"):
            return letters[text] if syntax.kind == "name" else build.number(int(text))
        if not syntax.args:
            return build.ALL
        args = list(map(self.node, syntax.args))
        if syntax.kind in ("chain", "index"):
            return build.compare(text, *args) if syntax.kind == "chain" else build.index(*args)
        if text in letters and self.x:
            own = self.bench.in_terms_of(letters[text], {self.x.name}) if text != "h" else letters[text]
            return build.with_argument(own, 0, args[0]) if text == "outer" else substitute(own, {self.x: args[0]})
        if text == "name":
            return build.local((self.bench.unfolded(args[0]) if syntax.args[0].text != "h" else args[0]).name)
        if text == "sum":
            entries = (part for part in args[0].walk() if part.op == "index" and part.args[1] is letters["i"])
            return summed(letters["i"], next(entries).args[0], args[0]) if "i" in letters else build.total(args[0])
        if text == "place":
            if (column := self.bench.unfolded(args[0])).op != "index" or column.args[1] is not build.ALL:
                raise _Misfit
            return column.args[2]
        if text in _BUILDERS:
            return _BUILDERS[text](*args)
        return build.entrywise(text, *args) if text in FUNCTIONS else build.make(text, *args)

    def holds(self, test: Syntax) -> bool:
        bench, x, args = self.bench, self.x, list(map(self.node, test.args))
        if test.text == "=":
            return args[0].shape == args[1].shape and bench.same(args[0], args[1])
        if test.text in _SHAPES:
            return _SHAPES[test.text](args[0].shape)
        assert x
        own = bench.in_terms_of(args[0], {x.name})
        if test.text == ">=":
            return own.is_scalar and x not in own.free and bench.is_nonnegative(own)
        if test.text == "affine":
            self.letters |= {"x1": build.local("x′", x.shape), "t1": build.local("t′")}
            return own is not x and self.holds(parsed("F(t1*x + (1 - t1)*x1) = t1*F(x) + (1 - t1)*F(x1)"))
        is_given = own.op in APPLICATIONS and own.is_scalar and (test.args[0].text == "outer" or own.args == (x,))
        return is_given and test.text in bench.properties(own)

    def introduce(self, kind: str, letter: str, text: str, choices: str) -> None:
        """A variable, or a letter for a formula: the sheet's own, if it has one."""
        bench, sheet, syntax = self.bench, self.bench.setting.sheet, parsed(text)
        taken = [node.name for node in self.letters.values()]
        name = bench.index(choices.split(), taken).name
        if syntax.text == "function":
            assert self.x
            own = self.letters["claimed"]
            name = own.name if own.op == "name" or (own.op == "call" and own.args[2:] == (self.x,)) else name
            self.letters["whole"] = bench.in_terms_of(own, {self.x.name})
            self.letters[letter] = build.make("call", *bench.function(name, own, self.x).args, name=name)
        elif kind == "any":
            like = self.node(syntax)
            is_size = syntax.kind == "call"
            self.letters[letter] = build.local(name, Shape(build.to_size(like), SINGLE) if is_size else like.shape)
        else:
            meaning = self.node(syntax)
            names = [sheet.node(own) for own in (*sheet.definitions, *sheet.symbols)]
            names = [own for own in names if own.shape == meaning.shape and not meaning.reads_locals]
            alike = [own for own in names if bench.unfolded(own) is bench.unfolded(meaning)]
            if meaning.op == "matmul":
                alike += [own for own in names if own.name in bench.setting.used_names and bench.same(own, meaning)]
            new = meaning if choices == "itself" else build.make("call", meaning, name=name)
            self.letters[letter] = alike[0] if alike else new

    def phrase(self, text: str) -> list[Any]:
        parts = re.split(r"\{(.*?)\}", text)
        return [self.said(part) if place % 2 else part for place, part in enumerate(parts) if part]

    def said(self, text: str) -> Any:
        return asserted("compared", self.letters[text]) if text == "claim" else self.node(parsed(text))

    def steps(self, lines: list[str]) -> list[Step]:
        steps: list[Step] = []
        for line in lines:
            if found := re.fullmatch(r"(any|let) (\w+) (?:like|=) (.*) as (.*)", line):
                self.introduce(*found.groups())
            elif not line.startswith(" "):
                steps.append(sentence(*self.phrase(line)))
            elif found := re.fullmatch(r"  ([<>]?=) ([^|]*)(?:\| (.*))?", line):
                reason: Phrase = tuple(self.phrase(found[3] or ""))
                link, last = Link(found[1], self.node(parsed(found[2])), reason), steps[-1]
                steps[-1] = last._replace(links=(*last.links, *[link] * (link.node is not last.lines[-1])))
            else:
                steps[-1:] = [(steps[-1] if steps else Step(PROOF))._replace(start=self.node(parsed(line)))]
        return steps


def _fitted(bench: Workbench, text: str, left: Node, relation: str, right: Node | None) -> list[Step]:
    first, *lines = text.split("\n")
    claim, fit = parsed(first), _Fitting(bench, _bare(left) if relation == "=" else left)
    if claim.text != relation or not fit.bind(claim.args[0], fit.letters["claimed"]):
        raise _Misfit
    tests = [test for line in lines if line.startswith("if ") for test in line[3:].split(" and ")]
    if not all(fit.holds(parsed(test)) for test in tests):
        raise _Misfit
    lines = [line for line in lines if not line.startswith("if ")]
    if right is None:
        steps, t = fit.steps(lines), fit.letters["t"]
        weight = (build.compare("<=", build.ZERO, t), build.compare("<=", t, build.ONE))
        ending = sentence("So, by the definition, ", conclusion(bench.setting, "convex"), ".")
        return [*[step._replace(supposes=weight) for step in steps], ending]
    wanted = fit.node(claim.args[1])
    if relation == "=":
        # Any true claim has equal sides, so these must be written alike.
        if len({key(indexed(_bare(bench.unfolded(side)))) for side in (right, wanted)}) > 1:
            raise _Misfit
    elif not bench.same(right, wanted):
        raise _Misfit
    fit.letters["claim"] = build.compare(bench.setting.relation, *bench.setting.stated)
    *steps, last = fit.steps(lines)
    if last.start is left and key(last.lines[-1]) != key(right):
        last = last._replace(links=(*last.links, *bench.equalities(last.lines[-1], right, ("rewrite",))))
    is_done = last.start is left or last.asserts
    return [*steps, last, *[sentence(*fit.phrase("So {claim}."))] * (not is_done)]


def by_standard_proof(bench: Workbench) -> list[Step] | None:
    setting, x = bench.setting, bench.setting.variable
    readings: list[tuple[Node, str, Node | None]] = []
    if setting.kind == "chain":
        left, right = setting.stated
        readings = [(left, setting.relation, right), (right, FLIPPED[setting.relation], left)]
    elif setting.kind == "convex" and x and x.op == "name" and not bench.reader.properties(x) - {"real"}:
        is_free = all(x not in known.free for known in setting.assumptions)
        readings = [(objective_of(setting), "concave" if setting.is_negated else "convex", None)] * is_free
    for text in PROOFS if any(part.contains(*_SUBJECTS) for part in setting.parts) else ():
        for reading in readings:
            with suppress(_Misfit):
                return _fitted(bench, text, *reading)
    return None
