"""What a search for bounds asks of the normal form, about formulas that are in the sheet's own names."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from derive.algebra.normal import folds, reduction, signs, zero
from derive.algebra.normal.matrices import Matrix
from derive.algebra.normal.poly import Atom, Poly
from derive.algebra.normal.readback import Writer
from derive.algebra.normal.translate import Locals
from derive.algebra.properties import conditions
from derive.algebra.simplify import simplify
from derive.algebra.written import body_of, is_entrywise_product
from derive.core import build
from derive.core.declared import properties_of
from derive.core.operations import DERIVATIVES
from derive.core.steps import Link, Phrase
from derive.core.substitute import fresh_name, substitute
from derive.core.tree import Node, Shape
from derive.prove.bounding.proof_phrases import merged
from derive.prove.bounding.reshaping import Loops, entry, with_means_written
from derive.prove.premises import conditions_of
from derive.prove.setting import Lemma, Setting
from derive.prove.trusted.facts import Fact


class Change(NamedTuple):
    """One argument of `whole` is `low` in one line and `high`, which is no smaller, in the other."""

    whole: Node
    place: int
    low: Node
    high: Node


class Bench:
    def __init__(self, setting: Setting) -> None:
        self.setting, self.reader, self.ctx = setting, setting.reader, setting.ctx
        self._indices: dict[tuple, Locals] = {(): {}}
        self._unfolded: dict[Node, Node] = {}
        self._free: dict[Node, Node] = {}
        # For two lines of a chain: the part in which they differ, or the instance of a theorem that relates them.
        self.changes: dict[frozenset[Node], Change] = {}
        self.instances: dict[frozenset[Node], Callable[[], Iterable[Fact | None]]] = {}

    def fresh(self, wanted: str, shape: Shape = build.SCALAR) -> Node:
        """A variable with the first of the wanted letters that the sheet does not use, even as an index."""
        bound = {part.name for tree in self.setting.parts for part in tree.walk() if part.op == "local"}
        return build.local(self.index(wanted, bound).name, shape)

    def index(self, wanted: Sequence[str], others: Iterable[str] = ()) -> Node:
        sheet = self.setting.sheet
        taken = {*sheet.symbols, *sheet.definitions, *sheet.functions, *sheet.signatures, *others}
        return build.local(next((letter for letter in wanted if letter not in taken), fresh_name(wanted[0], taken)))

    def function(self, wanted: str, formula: Node, x: Node) -> Node:
        """The formula as a call of a new function of x."""
        parameter = build.local(x.name, x.shape)
        body = substitute(self.in_terms_of(formula, {x.name}), {x: parameter})
        return build.make("call", body, parameter, x, name=self.fresh(wanted).name)

    def assumed(self) -> list[Node]:
        """The sheet's assumptions as it states them, with each 'and' taken apart."""
        return [part for each in self.setting.sheet.assumptions for part in conditions.conjuncts(each.node)]

    def assumed_definite(self) -> list[tuple[Node, bool]]:
        """Each matrix that is assumed to be semidefinite, and whether it is definite."""
        return [found for each in self.setting.sheet.assumptions if (found := build.definite_matrix(each.node))]

    def properties(self, node: Node) -> frozenset[str]:
        """What the sheet declares of the function that the node applies."""
        return properties_of(self.setting.sheet, node)

    def declared(self, node: Node) -> set[str]:
        """What the sheet declares of a variable."""
        if node.op == "inv":
            return self.declared(node.args[0]) & {"positive definite", "positive semidefinite", "invertible"}
        brought_in = {variable: atom.properties for atom, variable in self.setting.writer.fresh_variables.items()}
        own = set(brought_in.get(node) or self.reader.properties(node) or self.properties(node))
        for matrix, is_strict in self.assumed_definite():
            own |= {"positive definite" if is_strict else "positive semidefinite"} if matrix is node else set()
        return own | {"positive semidefinite", "invertible"} if "positive definite" in own else own

    @cached_property
    def earlier(self) -> list[Lemma]:
        """The sheet's earlier claims that need nothing which this one does not have."""
        setting = self.setting
        found = [lemma for lemma in (*setting.lemmas, *setting.results) if set(lemma.givens) <= set(setting.givens)]
        granted = set(conditions_of(setting)) if any(lemma.conditions for lemma in found) else set()
        return [lemma for lemma in found if granted.issuperset(lemma.conditions)]

    def cited_semidefinite(self, matrix: Node, loops: Loops = ()) -> str:
        """The earlier claim that the matrix is positive semidefinite, or ''."""
        shown = (
            lemma for lemma in self.earlier if lemma.kind in ("psd", "pd") and lemma.sides[0].shape == matrix.shape
        )
        return next((lemma.name for lemma in shown if self.same(lemma.sides[0], matrix, loops)), "")

    def unfolded(self, node: Node) -> Node:
        if node not in self._unfolded:
            self._unfolded[node] = self.setting.unfolded(node)
        return self._unfolded[node]

    def _locals(self, loops: Loops) -> Locals:
        key = tuple(loop.args[:2] for loop in loops)
        if key not in self._indices:
            index, source = key[-1]
            loop = build.fold("sum", index, self.unfolded(source), build.ONE)
            self._indices[key] = folds.bind_index(self.reader, loop, self._locals(loops[:-1]))
        # The indices that the steps of an inequality leave free are those of the setting's writer.
        free = {node: index.poly for index, node in self.setting.writer.locals.items()}
        return {**free, **self._indices[key]}

    def free_indices(self) -> list[tuple[Node, Node]]:
        """The indices that stand for any entry of the claim's sides, each with its range."""
        return list(self._free.items())

    def any_entry(self, size: Node, place: Atom | None = None) -> Node:
        """An index that stands for any of 1..size."""
        if size is build.ONE:
            return size
        index = self.setting.writer.local(place or self.ctx.index(self.value(size)))
        self._free[index] = build.span(build.ONE, size)
        return index

    def index_of(self, loops: Loops) -> Atom:
        """The normal form's index for the innermost loop."""
        return max(self._locals(loops)[loops[-1].args[0]].indices, key=lambda index: index.serial)

    def matrix(self, node: Node, loops: Loops = ()) -> Matrix:
        return self.reader.matrix(self.unfolded(node), self._locals(loops))

    def as_one_sum(self, node: Node, loops: Loops) -> Node | None:
        """The node as a single sum, with its term in factors."""
        value, writer = self.value(node, loops), Writer(self.ctx, self.setting.writer.taken)
        if not value or not all(part.has_kind("sum") for part in value.parts()) or value.has_kind("max", "log"):
            return None
        if any(loop.args[1].op != "span" or loop.args[1].args[0] is not build.ONE for loop in loops):
            return None
        writer.locals = {self.index_of(loops[: k + 1]): loop.args[0] for k, loop in enumerate(loops)}
        writer.locals |= self.setting.writer.locals
        for (index,), term in islice(zero.summands(self.ctx, value, 1), 1):
            return build.fold(
                "sum", writer.local(index), build.span(build.ONE, writer.scalar(index.arg)), writer.factored(term)
            )
        return None

    def value(self, node: Node, loops: Loops = ()) -> Poly:
        return reduction.settle(self.ctx, self.reader.scalar(self.unfolded(node), self._locals(loops)))

    def same(self, a: Node, b: Node, loops: Loops = ()) -> bool:
        if a is b:
            return True
        if a.is_scalar != b.is_scalar:
            return False
        left, right = (self.matrix(node, loops) for node in (a, b))
        return (left.rows, left.cols) == (right.rows, right.cols) and (left - right).is_zero()

    def mirrored(self, matrices: Sequence[Node], loops: Loops) -> int:
        """How many of the last matrices of a product are the transposes of the first, as in xᵀBᵀABx."""
        half = len(matrices) // 2
        return next((k for k in range(half) if not self.same(build.transpose(matrices[k]), matrices[~k], loops)), half)

    def signs(self, node: Node, loops: Loops = ()) -> int:
        """The signs that a scalar can have."""
        by_form = conditions.form_sign(self.reader, self.unfolded(node))
        if by_form in (signs.POSITIVE, signs.NEGATIVE):
            return by_form
        as_read = self.reader.scalar(self.unfolded(node), self._locals(loops))
        return by_form & signs.sign(self.ctx, as_read) & signs.sign(self.ctx, self.value(node, loops))

    def is_positive(self, node: Node, loops: Loops = ()) -> bool:
        return self.signs(node, loops) == signs.POSITIVE

    def is_nonnegative(self, node: Node, loops: Loops = ()) -> bool:
        return not self.signs(node, loops) & signs.NEGATIVE

    def opened(self, node: Node) -> tuple[Node, Phrase] | None:
        """What a name, a call or a derivative stands for, and the reason to print."""
        derived = self.setting.derived
        if node.op in DERIVATIVES:
            return derived.lower(node), ("the derivative above",)
        if node.op == "call":
            name = node.name if node.is_built_in else build.name(node.name)
            return body_of(node), ("the definition of ", name)
        if node.op == "index" and node.args[0].op == "call" and self._free and (whole := self.opened(node.args[0])):
            return entry(whole[0], *node.args[1:]), whole[1]
        if node.op == "at":
            changed = {variable.name for variable, _ in node.bindings}
            return substitute(self.in_terms_of(node.args[0], changed), dict(node.bindings)), ("substitute",)
        if node.op == "name" and node.name not in self.setting.symbolic and (meaning := derived.meaning(node.name)):
            return meaning, ("the definition of ", node)
        return None

    def in_terms_of(self, node: Node, names: set[str]) -> Node:
        """The node with just those definitions written out that read one of the names."""
        derived, sheet = self.setting.derived, self.setting.sheet
        others = [name for name in sheet.definitions if names.isdisjoint(derived.depends_on(sheet.node(name)))]
        return derived.unfold(node, {*others, *names, *self.setting.symbolic})

    def tidy(self, node: Node) -> Node:
        return simplify(node, self.setting.sheet)

    def uses_notation_of(self, node: Node, *models: Node) -> bool:
        """Whether the node has none of the normal form's notation (𝟏, tr, δ, diag, ⊙) that the models lack."""
        used = {part.op for model in models for part in model.walk()}
        foreign = {"ones", "tr", "compare", "diag", "matmul"} - used
        return not any(part.op in foreign or is_entrywise_product(part) for part in node.walk())

    def equations_for(self, a: Node, b: Node) -> Phrase:
        """The assumed equations that bear on a = b. Only a page looks for them."""
        return ()

    def rewrites(self, a: Node, b: Node) -> list[Link]:
        """The lines from a to b by a few named laws. Only a page looks for them."""
        return []

    def equalities(self, a: Node, b: Node, reason: Phrase = ("simplify",)) -> list[Link]:
        """The lines from a to b, which are equal."""
        return [Link("=", b, reason)]

    def with_scalars_opened(self, node: Node) -> list[Link]:
        """The lines that write out the scalar definitions, calls and derivatives in a formula, outermost first."""
        links: list[Link] = []
        while True:
            node = with_means_written(node)
            reasons: list[Phrase] = []
            following = self._open_outermost(node, reasons)
            if following is node:
                return links
            links.append(Link("=", node := following, merged(reasons)))

    def _open_outermost(self, node: Node, reasons: list[Phrase]) -> Node:
        is_size = node.op == "name" and self.setting.sheet.is_size(node.name)
        if node.is_scalar and not is_size and (found := self.opened(node)):
            reasons.append(found[1])
            return found[0]
        if (None in node.scopes() and node.op != "fold") or node.op in (*DERIVATIVES, "call"):
            return node
        return build.rebuild(node, [self._open_outermost(arg, reasons) for arg in node.args])
