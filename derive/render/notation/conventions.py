"""The symbols that a page brings in, each with the sentence that explains it: xᵢ for a column of X, and λᵢ(S)."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from derive.core import build
from derive.core.names import GREEK
from derive.core.operations import SPREADING
from derive.core.tree import Node, reachable
from derive.render.layout.boxes import Box, Glyph, Inline, Scripts
from derive.render.layout.rows import TRANSPOSE
from derive.render.notation.name_notation import appearance, name_form
from derive.render.notation.precedence import Form, function_call

if TYPE_CHECKING:
    from derive.render.notation.notation import Notation

_I = Glyph("i", "letter")


def slice_of(node: Node) -> tuple[str, Node] | None:
    """'row' or 'column' and its number, if the node is one whole row or column of a matrix."""
    if node.op == "index" and not (node.args[0].shape.is_row or node.args[0].shape.is_column):
        for side, (picked, whole) in (("row", node.args[1:]), ("column", node.args[:0:-1])):
            if whole is build.ALL and picked is not build.ALL and picked.is_scalar:
                return side, picked
    return None


def sliced_matrices(nodes: Collection[Node], notation: Notation) -> dict[str, str]:
    """The matrices whose rows, or whose columns, can go by the small letter, with which of the two."""
    sides: dict[str, set[str]] = {}
    subscripted = set()
    for node in nodes:
        # These print the entries of what they are given.
        if node.op in ("index", "reduce") or node.name == "mean" and node.is_built_in:
            subscripted |= {part.name for part in reachable([node.args[2 * node.is_built_in]], _entrywise_operands)}
            continue
        for part in node.args[2::2] if node.op == "call" else node.args:
            if (found := slice_of(part)) and part.args[0].op == "name" and found[1].free:
                sides.setdefault(part.args[0].name, set()).add(found[0])
    # A new point x beside the data xᵢ is usual, so long as no entry of x is printed.
    points = {node.name for node in nodes if node.name == "x" and node.shape.is_column and not node.is_scalar}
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


def _entrywise_operands(node: Node) -> tuple[Node, ...]:
    return node.args if node.op in SPREADING and not node.is_scalar else ()


def named_slice(notation: Notation, node: Node) -> Form | None:
    """xᵢ, for row or column i of X as a column, if the page has that convention."""
    found = slice_of(node)
    if (
        found
        and node.args[0].op == "name"
        and notation.slices.get(node.args[0].name) == found[0]
        and not notation.is_renamed(node)
    ):
        notation.used_slices.add(node.args[0].name)
        return name_form(node.args[0].name.lower()).with_subscript(notation.script(found[1]))
    return None


def eigen_part(notation: Notation, spectrum: Node, position: Node) -> Form:
    """λᵢ(S) or vᵢ(S)."""
    letter = "lambda" if spectrum.op == "eigenvalues" else notation.eigenvector_letter
    head = name_form(letter).with_subscript(notation.script(position))
    return function_call(head.box, notation.boxes(spectrum.args))


def has_eigen_parts(notation: Notation, spectrum: Node) -> bool:
    """Whether a letter is free for them. Beside a vector λ, λ₁(S) would be a product."""
    return bool(notation.eigenvector_letter) if spectrum.op == "eigenvectors" else not notation.has_own_lambda


def legends(notation: Notation) -> Iterator[Inline]:
    """A clause for each convention that the page has used."""

    def ith(letter: str, sup: Box | None = None) -> Box:
        return Scripts(name_form(letter).box, _I, sup)

    for name in sorted(notation.used_slices):
        side = notation.slices[name]
        part = ith(name.lower(), TRANSPOSE if side == "row" else None)
        yield [part, " is the ", _I, f"th {side} of ", notation.name(name).box]
    explains_values = "eigenvalues" in notation.operations and not notation.has_own_lambda
    if explains_values:
        yield [function_call(ith("lambda"), [Glyph("⋅")]).box, " is the ", _I, "th largest eigenvalue"]
    if "eigenvectors" in notation.operations and notation.eigenvector_letter:
        which: Inline = ["it"] if explains_values else ["the ", _I, "th largest eigenvalue"]
        part = function_call(ith(notation.eigenvector_letter), [Glyph("⋅")]).box
        yield [part, " is a unit eigenvector for ", *which]
