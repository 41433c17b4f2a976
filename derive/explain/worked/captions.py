"""A heading for a step to which the sheet gives none."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from itertools import groupby

from derive.core import build
from derive.core.document import Block
from derive.core.idioms import is_taylor
from derive.core.names import GREEK
from derive.core.operations import DERIVATIVES, FACTORS
from derive.core.steps import Phrase, Step, listed
from derive.core.tree import Node
from derive.explain.worked.numerals import tree_size

_COMPUTE = "Compute "
_LONGEST_LABEL = 7
_STEPS_PER_CAPTION = 4
_LONGEST_OPERAND = 8
_SHORTEST_WORD = 5
_NOUNS = {
    "diff": "Derivative",
    "grad": "Gradient",
    "jacobian": "Jacobian",
    "hessian": "Hessian",
    "argmin": "Minimiser",
    "argmax": "Maximiser",
    "separator": "Separating weights",
    "features": "Features",
    "iterate": "Iteration",
    "iterates": "Iteration",
    "eigenvalues": "Eigenvalues",
    "eigenvectors": "Eigenvectors",
    "inv": "Inverse",
    "pinv": "Pseudo-inverse",
    "det": "Determinant",
    "tr": "Trace",
    "rank": "Rank",
    "nullspace": "Null space",
    "kron": "Kronecker product",
    "cholesky": "Cholesky factor",
    "matroot": "Square root",
    "spectral_norm": "Spectral norm",
    "singular_values": "Singular values",
    "left_singular_vectors": "Left singular vectors",
    "right_singular_vectors": "Right singular vectors",
}
_LIMITING = {"integral": "integral", "series": "sum", "limit": "limit", "taylor": "Taylor polynomial"}
_OF_ONE_MATRIX = ("eigenvalues", "eigenvectors", "inv", "pinv", "det", "tr", "rank", "nullspace", *FACTORS)


def caption_for(label: Node, formula: Node) -> Phrase:
    """The name if it is a word, or else what kind of thing the formula gives."""
    words = label.name.split("_") if label.op == "name" else [""]
    if len(words[0]) >= _SHORTEST_WORD and all(map(_is_word, words)):
        return (" ".join(words).capitalize(),)
    first, *rest = formula.args or (formula,)
    if formula.op in DERIVATIVES and first.op == "name":
        return (f"{_NOUNS[formula.op]} of ", first, " with respect to ", rest[0])
    if formula.op == first.op == "diff":
        return ("Higher derivative" if first.args[0].op == "diff" else "Second derivative",)
    if formula.op in DERIVATIVES:
        return (f"{_NOUNS[formula.op]} with respect to ", rest[0])
    if (formula.op, first.op) == ("inv", "matroot"):
        return ("Inverse square root",)
    if formula.op in _OF_ONE_MATRIX and tree_size(first) <= _LONGEST_OPERAND and first.free:
        return (f"{_NOUNS[formula.op]} of ", first)
    if formula.op == "cols" and first.op == "nullspace" and tree_size(first) <= _LONGEST_OPERAND:
        return ("Dimension of the null space of ", first.args[0])
    if formula is label and formula.op == "index" and rest.count(build.ALL) == 1 and tree_size(label) <= _LONGEST_LABEL:
        side, place = ("Column ", rest[1]) if rest[0] is build.ALL else ("Row ", rest[0])
        if place.is_scalar and first.op != "eigenvectors":
            return (side, place, " of ", first)
    if (kind := "taylor" if is_taylor(formula) else formula.op) in _LIMITING:
        return (f"The {_LIMITING[kind]} ", label) if label.op == "name" else (f"The {_LIMITING[kind]}",)
    if formula.is_built_in and formula.name == "eigenspaces":
        return ("Eigenspaces of ", rest[1])
    if formula.op == "div" and rest[0].op == "norm" and rest[0].args[0] is first and first.op == "name":
        return ("Normalise ", first)
    if formula.op in ("solve", "solutions"):
        return ("Solve for ", first)
    if formula.op in _NOUNS:
        return (_NOUNS[formula.op],)
    if formula.op == "at" and first.op in _NOUNS:
        pairs = formula.bindings[: formula.typed_count]
        is_short = len(pairs) <= 2 and all(tree_size(value) <= 3 for _, value in pairs)
        point: Phrase = (
            listed([(name, " = ", value) for name, value in pairs], last=", ") if is_short else ("the point",)
        )
        return (f"{_NOUNS[first.op]} at ", *point) if pairs else (_NOUNS[first.op],)
    if formula.op == "at" and first.op == "name" and formula.typed_count == 1 and not rest[1].args:
        return (_COMPUTE, first, " at ", rest[0], " = ", rest[1])
    if formula.op in ("add", "sub") and any(p.op in DERIVATIVES and p.args[1] is first for p in rest[0].walk()):
        return ("Update of ", first)
    if tree_size(label) <= _LONGEST_LABEL and not (label.op == "mul" and label.args[0] is label.args[1]):
        return (_COMPUTE, label)
    return caption_for(first, first) if formula.op == "index" and first.op in _NOUNS else ("Calculation",)


def under_shared_captions(blocks: Iterable[Block]) -> Iterator[Block]:
    """The blocks, with consecutive 'Compute x' steps grouped, a few under one caption."""
    for is_plain, group in groupby(blocks, key=_has_default_caption):
        if not is_plain:
            yield from group
            continue
        steps = [step for step in group if isinstance(step, Step)]
        for run in (steps[at : at + _STEPS_PER_CAPTION] for at in range(0, len(steps), _STEPS_PER_CAPTION)):
            caption = (_COMPUTE, *listed([step.caption[1:] for step in run]))
            yield Step(caption, substeps=tuple(step._replace(caption=()) for step in run)) if run[1:] else run[0]


def under_one_rule(blocks: Iterable[Block], rules: Container[str]) -> Iterator[Block]:
    """The blocks, with consecutive steps by one of these rules under one caption."""

    def rule(block: Block) -> Phrase:
        is_ruled = isinstance(block, Step) and len(block.caption) == 1 and block.caption[0] in rules
        return block.caption if isinstance(block, Step) and is_ruled else ()

    for caption, group in groupby(blocks, key=rule):
        run = list(group)
        steps = [step for step in run if isinstance(step, Step)]
        parts = [part for step in steps for part in (*step.substeps, step._replace(caption=(), substeps=()))]
        yield from [Step(caption, substeps=tuple(part for part in parts if any(part)))] if caption and run[1:] else run


def _has_default_caption(block: Block) -> bool:
    return isinstance(block, Step) and block.caption == (_COMPUTE, block.start) and not block.substeps


def _is_word(text: str) -> bool:
    return text.isalpha() and text.islower() and len(text) > 2 and text not in (*GREEK, "hat", "star", "bar", "tilde")
