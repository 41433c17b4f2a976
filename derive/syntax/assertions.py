"""The words for what a sentence of a proof or a refutation asserts. The tests have a judge for each kind."""

from __future__ import annotations

from collections.abc import Iterator
from string import Formatter

from derive.core.steps import Assertion, Step
from derive.core.tree import Node

# Each kind with the names of its parts, and its words. A part with !s is a whole number or a word, printed as text.
WORDS = {
    "it holds": ("condition", "it holds"),
    "compared": ("condition", "{condition}"),
    "value at": ("x point f value", "Where {x} is {point}, {f} is {value}"),
    "valued": ("a b", "{a} = {b}"),
    "rounded": ("a b", "{a} ≈ {b}"),
    "same": ("a b", "The two sides are the same"),
    "entry": ("M entry", "An entry of the difference of the sides"),
    "nonnegative": ("a", "{a} is not negative"),
    "symmetric": ("M", "{M} is symmetric"),
    "idempotent": ("M", "{M} is equal to its own square"),
    "psd": ("M", "{M} is positive semidefinite"),
    "pd": ("M", "{M} is positive definite"),
    "gram": ("M B", "{M} is the Gram matrix of the columns of {B}"),
    "scaled gram": ("M c B", "{M} is {c} times the Gram matrix of the columns of {B}"),
    "congruent": ("M C B", "{M} is BᵀCB with B equal to {B} and C equal to {C}"),
    "quadratic form": ("M h form", "its quadratic form at any {h} is {form}"),
    "kernel": ("k u v", "{k} is a kernel"),
    "product": ("k a b", "{k} is the product of {a} and {b}"),
    "rank one": ("k u v", "{k} is f(u) f(v) for one function f"),
    "inner product": ("k a b", "{k} is the inner product of the features {a} and {b}"),
    "weighted product": ("k a b M", "{k} is the inner product of the features {a} and {b}, weighted by {M}"),
    "distance": ("k u v", "{k} is conditionally negative definite"),
    "affine": ("f x", "{f} is affine in {x}"),
    "convex": ("f x", "{f} is convex"),
    "concave": ("f x", "{f} is concave"),
    "second derivative": ("f x h second", "The second derivative of {f} is {second}"),
    "curvature": ("f x h second", "The second derivative of {f} along any direction {h} is {second}"),
    "entry's curvature": ("M f x h second", "The second derivative of an entry of {M} is {second}"),
    "slope below": ("f x low high slope", "{slope} for {x} below {high}"),
    "slope above": ("f x low high slope", "{slope} for {x} above {low}"),
    "slope": ("f x low high slope", "{slope} from {low} to {high}"),
    "rising slope": ("f x", "The slope never falls"),
    "minimiser": ("point f x", "{point} minimises {f}"),
    "maximiser": ("point f x", "{point} maximises {f}"),
    "equal sides": ("a b", "The two sides are equal"),
    "shape": ("M rows cols", "is {rows!s}×{cols!s}"),
    "fails in a row": ("condition row", "Compare entry {row!s} of the two sides"),
    "fails in an entry": ("condition row col", "Compare entry ({row!s}, {col!s}) of the two sides"),
    "unmirrored": ("M row col", "Entries ({row!s}, {col!s}) and ({col!s}, {row!s}) differ"),
    "above its chord": ("middle mean", "The function is above its chord there"),
    "beaten": ("claimed other", "The second point gives less"),
    "below its chord": ("middle mean", "The function is below its chord there"),
    "topped": ("claimed other", "The second point gives more"),
    "no value": ("a", "{a} has no value"),
    "lacks": ("point x property", "It is not among the values allowed, as {x} is declared {property!s}"),
    "breaks": ("there assumed", "It is not among the values allowed, as the sheet assumes {assumed}"),
}


def asserted(kind: str, *parts: Node) -> Assertion:
    return Assertion(kind, parts)


def sentence(*parts: str | Node | Assertion) -> Step:
    """A step whose caption is made of text, nodes and the words of assertions, which it also carries as data."""
    caption = [word for part in parts for word in (_words(part) if isinstance(part, Assertion) else [part])]
    return Step(tuple(caption), asserts=tuple(part for part in parts if isinstance(part, Assertion)))


def _words(assertion: Assertion) -> Iterator[str | Node]:
    names, template = WORDS[assertion.kind]
    parts = dict(zip(names.split(), assertion.parts, strict=True))
    for text, name, _, as_text in Formatter().parse(template):
        if text:
            yield text
        if name:
            node = parts[name]
            yield node.text if node.op == "words" else str(node.value) if as_text else node
