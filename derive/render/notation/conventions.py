"""The symbols that a page brings in, each with the sentence that explains it: xᵢ for a column of X, and λᵢ(S)."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING

from derive.core import build
from derive.core.names import GREEK
from derive.core.operations import SPREADING
from derive.core.tree import Node, reachable
from derive.render.layout.boxes import Box, Glyph, Scripts
from derive.render.layout.rows import TRANSPOSE
from derive.render.notation.name_notation import appearance, name_form
from derive.render.notation.precedence import Form, function_call

if TYPE_CHECKING:
    from derive.render.notation.notation import Notation

_I, BASIS_VECTOR = Glyph("i", "letter"), Glyph("e", "letter", "bold")
# The signs that a student may not know: what shows that the prose has one, and what it means.
_SIGNS = {
    "⊙": (r"\\odot|⊙", r"$\odot$ multiplies entry by entry"),
    "⊘": (r"\\oslash|⊘", r"$\oslash$ divides entry by entry"),
    "power": (r"\^\{\\odot", r"a power marked $\odot$ is taken entry by entry"),
    "indicator": (r"\\mathbf\{1\}\[", r"$\mathbf{1}[\cdot]$ is 1 if the condition holds and 0 if not"),
    "δ": (r"Kronecker delta", r"$\delta_{ij}$ is 1 if $i = j$ and 0 if not"),
    "†": (r"\\dagger|†", r"$\dagger$ marks the pseudo-inverse"),
    "diag": (r"vector of (its|the) diagonal", "diag of a matrix is the vector of its diagonal entries"),
    "e": (r"\\mathbf\{e\}_", r"$\mathbf{e}_i$ is the $i$th column of the identity"),
    "eig": (r"\{eig\}", "eig of a matrix is the vector of its eigenvalues"),
    "⊗": (r"Kronecker", r"$\otimes$ is the Kronecker product"),
    "vec": (r"[Ss]tack", "vec stacks the columns of a matrix"),
    "chol": (r"\{chol\}", "chol is the lower triangular Cholesky factor"),
    "σ": (r"\\sigma_", r"$\sigma_i(\cdot)$ is the $i$th largest singular value"),
    "column": (r"_\{:", "$M_{:,j}$ is column $j$ of a matrix $M$"),
    "row": (r", *:\}", "$M_{i,:}$ is row $i$ of a matrix $M$"),
    "range": (r"_\{\w+:\w", "a subscript $i{:}j$ takes positions $i$ to $j$"),
    "rows": (r"[Gg]radients? (is|are|as) (a )?row", "a gradient is written as a row"),
}


def slice_of(node: Node) -> tuple[str, Node] | None:
    """'row' or 'column' and its number, if the node is one whole row or column of a matrix."""
    if node.op == "index" and not (node.args[0].shape.is_row or node.args[0].shape.is_column):
        for side, (picked, whole) in (("row", node.args[1:]), ("column", node.args[:0:-1])):
            if whole is build.ALL and picked is not build.ALL and picked.is_scalar:
                return side, picked
    return None


def is_basis_vector(node: Node) -> bool:
    found = slice_of(node)
    return found is not None and found[0] == "column" and node.args[0].op == "eye"


def sliced_matrices(formulas: Iterable[Node], nodes: Collection[Node], notation: Notation) -> dict[str, str]:
    """The matrices whose rows, or whose columns, can go by the small letter, with which of the two."""
    sides: dict[str, set[str]] = {}
    subscripted = set()
    for node in reachable(formulas, _printed_whole):
        found = slice_of(node) if node.args and node.args[0].op == "name" else None
        if found and (found[1].free or _is_said(notation.prose, node.args[0].name, found[0])):
            sides.setdefault(node.args[0].name, set()).add(found[0])
        subscripted |= {part.name for part in _printed_by_entries(node)}
    # A new point x beside the data xᵢ is usual, so long as no entry of x is printed.
    points = {node.name for node in nodes if node.name in ("x", "a") and node.shape.is_column and not node.is_scalar}
    taken = {appearance(name)[0] for name in notation.names - (points - subscripted)} | {"e", "i", "j", "k", "l"}
    taken |= {notation.eigenvector_letter} if any(node.op == "eigenvectors" for node in nodes) else set()
    shown = "".join(notation.report.notation.values())
    return {
        name: side
        for name in sorted(sides)
        for side in sides[name]
        if (len(name) == 1 or name in GREEK) and len(sides[name]) == 1 and name not in notation.shown
        if name.lower() not in taken | {name, "lambda", "sigma", "delta"} and f"{name.lower()}_" not in shown
    }


def _printed_by_entries(node: Node) -> list[Node]:
    """The arrays of which the node prints only entries, as the sum of u ⊙ v does."""
    if not (node.op in ("index", "reduce") or node.name == "mean" and node.is_built_in):
        return []
    whole = [node.args[2 if node.is_built_in else 0]]
    return list(reachable(whole, lambda part: part.args if part.op in SPREADING and not part.is_scalar else ()))


def _printed_whole(node: Node) -> list[Node]:
    by_entries = _printed_by_entries(node)
    parts = [arg for each in (node, *by_entries) for arg in (each.args[2::2] if each.op == "call" else each.args)]
    return [part for part in parts if part.is_scalar or part not in by_entries]


def named_slice(notation: Notation, node: Node) -> Form | None:
    """xᵢ, for row or column i of X as a column, if the page has that convention."""
    found = slice_of(node)
    if (
        found
        and node.args[0].op == "name"
        and notation.slices.get(node.args[0].name) == found[0]
        and not notation.is_renamed(node)
    ):
        return name_form(node.args[0].name.lower()).with_subscript(notation.script(found[1]))
    return None


def eigen_part(notation: Notation, spectrum: Node, position: Node) -> Form:
    """λᵢ(S), vᵢ(S) or σᵢ(A)."""
    letter = {"eigenvalues": "lambda", "singular_values": "sigma"}.get(spectrum.op, notation.eigenvector_letter)
    head = name_form(letter).with_subscript(notation.script(position))
    return function_call(head.box, notation.boxes(spectrum.args))


def has_eigen_parts(notation: Notation, spectrum: Node) -> bool:
    """Whether a letter is free for them. Beside a vector λ, λ₁(S) would be a product."""
    return bool(notation.eigenvector_letter) if spectrum.op == "eigenvectors" else not notation.has_own_lambda


def _is_said(prose: str, matrix: str, side: str) -> bool:
    """Whether a sentence of the prose says that xᵢ is a row, or a column, of X."""
    said = (rf"\$\\?{matrix.lower()}_", rf"\b({side}|{side.capitalize()})s?\b[^,;]* of \$\\?{matrix}\$")
    return any(all(re.search(words, sentence) for words in said) for sentence in prose.split(". "))


def explanations(notation: Notation, signs: Iterable[str]) -> list[str]:
    """A clause, as prose, for each of the signs that the user's own prose does not have."""
    return [_SIGNS[sign][1] for sign in signs if not re.search(_SIGNS[sign][0], notation.prose)]


def legends(notation: Notation) -> Iterator[tuple[str | Box, ...]]:
    """A clause for each convention of the page."""
    for name, side in notation.slices.items():
        if _is_said(notation.prose, name, side):
            continue
        part = Scripts(name_form(name.lower()).box, _I, TRANSPOSE if side == "row" else None)
        yield (part, " is the ", _I, f"th {side} of ", notation.name(name).box)

    def ith(letter: str) -> Box:
        return function_call(Scripts(name_form(letter).box, _I), [Glyph("⋅")]).box

    eigenvalue: tuple[str | Box, ...] = ("the ", _I, "th largest eigenvalue")
    if "eigenvalues" in notation.operations and not notation.has_own_lambda:
        yield (ith("lambda"), " is ", *eigenvalue)
        eigenvalue = ("it",)
    if "eigenvectors" in notation.operations and notation.eigenvector_letter:
        yield (ith(notation.eigenvector_letter), " is a unit eigenvector for ", *eigenvalue)
