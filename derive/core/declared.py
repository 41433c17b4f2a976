"""Declared functions and their derivatives.

A derivative is one more declared function, named as a sheet writes it: `diff(phi)`, `hessian(ell)`, `grad(k, 2)`. Its
axes are those of the value and then those of each argument that it is taken by. A node holds the last two; positions
along any before them follow its arguments.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from functools import lru_cache

from derive.core import build
from derive.core.operations import APPLICATIONS
from derive.core.sheet import Sheet, Signature
from derive.core.tree import SINGLE, Node, Shape

# Each property that a function can be declared with, and the weaker one that it implies.
PROPERTIES = {
    **{word: word for word in ("convex", "concave", "nondecreasing", "nonincreasing", "nonnegative")},
    "strictly convex": "convex",
    "strictly concave": "concave",
    "increasing": "nondecreasing",
    "decreasing": "nonincreasing",
    "positive": "nonnegative",
}
SHAPING = frozenset(PROPERTIES) - {"positive", "nonnegative"}
CONTRADICTIONS = (
    ("strictly convex", "concave"),
    ("strictly concave", "convex"),
    ("increasing", "nonincreasing"),
    ("decreasing", "nondecreasing"),
    ("strictly concave", "nonnegative"),
    ("strictly convex", "nondecreasing", "nonincreasing"),
    ("strictly concave", "nondecreasing", "nonincreasing"),
    ("concave", "nonnegative", "increasing"),
    ("concave", "nonnegative", "decreasing"),
)
_OF_FIRST = {"nondecreasing": "nonnegative", "nonincreasing": "nonpositive"}
_OF_SLOPE = {"convex": "nondecreasing", "concave": "nonincreasing"}
_OF_SLOPE |= {"strictly convex": "increasing", "strictly concave": "decreasing"}
_OF_SECOND = {"convex": "nonnegative", "concave": "nonpositive"}
_OF_HESSIAN = {"convex": "positive semidefinite", "concave": "negative semidefinite"}
_DERIVATIVE = re.compile(r"(diff|grad|jacobian|hessian)\((.*?)(?:, (\d+))?\)")


@lru_cache(maxsize=1024)
def split_name(name: str) -> tuple[str, tuple[int, ...]]:
    """The declared function, and the argument by which each derivative is taken, from 0."""
    if not (outer := _DERIVATIVE.fullmatch(name)):
        return name, ()
    function, by = split_name(outer[2])
    return function, (*by, *[int(outer[3] or 1) - 1] * (1 + (outer[1] == "hessian")))


def sides(shape: Shape) -> list[int]:
    """The axes that the shape has: 0 for its rows and 1 for its columns."""
    return [side for side in (0, 1) if shape[side] != SINGLE]


def axes(signature: Signature, by: Sequence[int]) -> list[int]:
    return [side for shape in (signature.result, *[signature.parameters[k] for k in by]) for side in sides(shape)]


def derivative_name(function: str, signature: Signature, by: Sequence[int]) -> str:
    name = function
    for order, k in enumerate(sorted(by) if signature.is_entrywise else by):
        place = f", {k + 1}" * (len(signature.parameters) > 1)
        if signature.parameters[k].is_scalar:
            name = f"diff({name}{place})"
        elif name.startswith("grad(") and by[order - 1] == k and len(sides(signature.parameters[k])) == 1:
            name = f"hessian({name.removeprefix('grad(')}"
        else:
            name = f"{'jacobian' if axes(signature, by[:order]) else 'grad'}({name}{place})"
    return name


def positions_needed(node: Node, signature: Signature, k: int) -> list[int]:
    """The axes of the node along which its derivative by argument k must be taken at one position."""
    own = axes(signature, split_name(node.name)[1])
    own = [0, 1] if len(own) > 1 else own
    return own[: max(len(own) + len(sides(signature.parameters[k])) - 2, 0)]


def derivative(node: Node, signature: Signature, k: int, positions: Sequence[Node] = ()) -> Node:
    """The derivative of an application by argument k, at the same arguments."""
    function, by = split_name(node.name)
    name = derivative_name(function, signature, (*by, k))
    if node.op == "apply_each":
        return build.make(node.op, *node.args, name=name)
    own, added = axes(signature, by), [node.args[k].shape[side] for side in sides(signature.parameters[k])]
    sizes = [*(node.shape if len(own) > 1 else [node.shape[side] for side in own]), *added]
    shape = node.shape if not added else Shape(*sizes[-2:]) if own else node.args[k].shape
    return Node("apply", (*node.args, *positions), name, len(sizes[2:]) + node.position_count, shape)


def properties(signature: Signature, by: Sequence[int]) -> frozenset[str]:
    """What the declaration says of the function, or of this derivative of it."""
    declared = signature.properties | {PROPERTIES[word] for word in signature.properties}
    is_repeated = len(by) > 1 and by[-1] == by[-2]
    is_square = is_repeated and len(sides(signature.parameters[by[-1]])) == 1
    table = {}
    if len(by) == 1:
        table = _OF_FIRST | (_OF_SLOPE if signature.is_entrywise and len(signature.parameters) == 1 else {})
    elif len(by) == 2 and is_repeated:
        table = _OF_HESSIAN if is_square else _OF_SECOND if signature.parameters[by[0]].is_scalar else {}
    return frozenset(
        [*(table[word] for word in declared if word in table), *["symmetric"] * is_square] if by else declared
    )


def properties_of(sheet: Sheet, node: Node) -> frozenset[str]:
    """The same for the function that a node applies; nothing for any other node."""
    if node.op not in APPLICATIONS:
        return frozenset()
    function, by = split_name(node.name)
    return properties(sheet.signatures[function], by) if function in sheet.signatures else frozenset()


def curvatures(words: Collection[str]) -> list[int]:
    """1 if they say convex, and -1 if concave."""
    return [side for side, word in ((1, "convex"), (-1, "concave")) if word in words]


def directions(words: Collection[str]) -> list[int]:
    """1 if they say that it never falls, and -1 if that it never rises."""
    return [side for side, word in ((1, "nondecreasing"), (-1, "nonincreasing")) if word in words]


def described(words: Collection[str], *weak: str) -> str:
    """The strongest form of each of the weak properties that the words have: 'convex and increasing'."""
    strongest = {implied: word for word, implied in PROPERTIES.items() if word in words}
    said = [strongest[word] for word in weak if word in strongest]
    return " and ".join(filter(None, (", ".join(said[:-1]), *said[-1:])))
