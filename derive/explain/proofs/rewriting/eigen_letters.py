"""The letters of a spectral decomposition S = QΛQᵀ, which a proof brings in for eigenvectors(S) and eigenvalues(S)."""

from __future__ import annotations

from typing import NamedTuple

from derive.algebra.written import multiplied
from derive.core import build
from derive.core.operations import SPECTRAL
from derive.core.steps import Link, Step
from derive.core.tree import Node
from derive.prove.setting import Setting


class Spectrum(NamedTuple):
    """Each letter is the sheet's own name, or else a call with no arguments, which means its body."""

    matrix: Node
    vectors: Node
    values: Node
    diagonal: Node

    @property
    def product(self) -> Node:
        return multiplied([self.vectors, self.diagonal, build.transpose(self.vectors)])

    def lettered(self, node: Node) -> Node:
        if node.op in SPECTRAL and node.args[0] is self.matrix:
            return self.values if node.op == "eigenvalues" else self.vectors
        if node in self[1:] or not node.args:
            return node
        result = build.rebuild(node, [self.lettered(arg) for arg in node.args])
        return self.diagonal if result is build.make("diag", self.values) else result

    def introduction(self) -> Step:
        caption = (
            *(
                "By the spectral theorem, with the eigenvalues ",
                self.values,
                " of ",
                self.matrix,
                " on the diagonal of ",
            ),
            *(self.diagonal, " and its eigenvectors in the orthogonal matrix ", self.vectors),
        )
        return Step(caption, self.matrix, (Link("=", self.product),))


def spectrum_of(setting: Setting) -> Spectrum | None:
    """The decomposition of the one matrix whose eigenvalues or eigenvectors the proof is about, if there is one."""
    derived, sheet = setting.derived, setting.sheet
    parts = derived.parts(*map(derived.lower, setting.stated))
    sources = {*[part.args[0] for part in parts if part.op in SPECTRAL], *setting.reading.diagonalised}
    if len(sources) != 1 or any(source.reads_locals for source in sources):
        return None
    (matrix,) = sources
    own = {entry.formula: entry.node for name, entry in sheet.definitions.items() if name in setting.used_names}
    taken = {*sheet.symbols, *sheet.definitions, *sheet.functions}

    def letter(meaning: Node, choices: str) -> Node:
        free = [name for name in choices.split() if name not in taken]
        return own.get(meaning) or (build.make("call", meaning, name=free[0]) if free else meaning)

    values = letter(build.make("eigenvalues", matrix), "lambda mu nu")
    diagonal = own.get(build.make("diag", build.make("eigenvalues", matrix)))
    diagonal = diagonal or letter(build.make("diag", values), "Lambda D M")
    return Spectrum(matrix, letter(build.make("eigenvectors", matrix), "Q U V"), values, diagonal)
