"""One way of reading a claim for a proof: its parts unfolded, with its assumptions and conditions taken as facts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import NamedTuple

from derive.algebra.normal import matrices, partition, reduction, signs, spectral
from derive.algebra.normal.context import STEPS, Context, Knowledge
from derive.algebra.normal.matrices import Matrix
from derive.algebra.normal.normaliser import Normaliser
from derive.algebra.normal.poly import GiveUp
from derive.algebra.normal.readback import Writer
from derive.algebra.normal.translate import Translator
from derive.algebra.properties import conditions, domains
from derive.algebra.properties.conditions import Requirement
from derive.calculus.derived import Derived
from derive.core import build
from derive.core.dependencies import rebound_names
from derive.core.errors import Place
from derive.core.idioms import variables_of
from derive.core.names import is_typed
from derive.core.operations import FACTORS, LIMITING
from derive.core.sheet import Claim
from derive.core.substitute import fresh_name, substitute
from derive.core.tree import Node, Size
from derive.prove import closed_forms


class Reading(NamedTuple):
    # Whether the givens are put in. If not, the proof is for any values of them.
    uses_givens: bool = False
    # Defined names that are left as they are, as if nothing were known of them.
    opaque: tuple[str, ...] = ()
    # Functions that are left as they are, too.
    opaque_functions: tuple[str, ...] = ()
    written_out: int = 0
    peel: bool = True
    # Symmetric matrices that are written in their eigenvalues and eigenvectors.
    diagonalised: tuple[Node, ...] = ()
    # Whether it takes the assumed equations that do not bind the variable, which blind the search to false subgoals.
    uses_equations: bool = True
    # If arrays are read in blocks: 1 to invert the top left block first, and -1 the bottom right.
    pivot: int = 0
    # A symmetric matrix in whose eigenvectors the other arrays are written.
    basis: Node | None = None


class Lemma(NamedTuple):
    """What an earlier claim has proved, for a printed proof to cite. No verdict rests on it."""

    name: str
    sides: tuple[Node, ...]
    conditions: tuple[Node, ...]
    givens: tuple[str, ...]
    # The relation between the sides, or the kind of claim whose parts they are.
    kind: str = "="


class Setting:
    """One link of a claim under one `Reading`. Its trees and its context are built when first needed."""

    def __init__(self, derived: Derived, claim: Claim, link: int, reading: Reading, steps: float = STEPS) -> None:
        self.derived, self.sheet, self.kind, self.reading = derived, derived.sheet, claim.kind, reading
        self._claim, self._link, self._steps = claim, link, steps
        self._contexts: list[Context] = []
        self.relation = claim.relations[link - 1] if claim.kind == "chain" else ""
        self.stated = claim.parts[link - 1 : link + 1] if claim.kind == "chain" else claim.parts
        # The sides that earlier links of the chain have dealt with.
        self.earlier = claim.parts[:link] if link > 1 else ()
        self.variable = claim.parts[-1] if claim.kind in ("convex", "minimizes") else None
        self.is_negated = claim.is_negated
        self._variable_names = [name.name for name in variables_of(self.variable)] if self.variable else []
        # How each argmin or solve was put in closed form.
        self.solved: list[closed_forms.SolvedSearch] = []
        # The conditions for the parts to have values that nothing else implies.
        self.needs: list[Requirement] = []
        self.is_defined_throughout = False
        # The equations that were proved before it, and all else that was.
        self.lemmas: tuple[Lemma, ...] = ()
        self.results: tuple[Lemma, ...] = ()

    def read_as(self, reading: Reading) -> Setting:
        return Setting(self.derived, self._claim, self._link, reading)

    @cached_property
    def used_names(self) -> tuple[str, ...]:
        nodes = [*self.stated, *[condition.node for condition in self.sheet.assumptions]]
        return tuple(dict.fromkeys(name for node in nodes for name in self.derived.depends_on(node)))

    def is_given(self, name: str) -> bool:
        definition = self.sheet.definitions.get(name)
        if definition is None or definition.given is None:
            return False
        return definition.formula is None or name in self.derived.used_givens

    @cached_property
    def givens(self) -> tuple[str, ...]:
        if not self.reading.uses_givens:
            return ()
        read = dict.fromkeys(name for part in self.stated for name in self.derived.depends_on(part))
        names = [
            name for name in self.used_names if self.is_given(name) and name not in self.symbolic and is_typed(name)
        ]
        plain = [name for name in names if not self.sheet.is_size(name)]
        return tuple(name for name in plain or names if name in read or self.sheet.assumptions)

    @cached_property
    def symbolic(self) -> frozenset[str]:
        """The names that are not substituted: opaque ones, the objective's variable, and unused givens."""
        names = {*self.reading.opaque, *self._variable_names}
        if not self.reading.uses_givens:
            names.update(filter(self.is_given, [*self.sheet.definitions]))
        return frozenset(names)

    @cached_property
    def may_be_opaque(self) -> dict[str, Node]:
        """The meanings of the defined names that may be left opaque, as nothing in the claim changes them."""
        derived, names = self.derived, [name for name in self.used_names if name not in self.symbolic]
        meanings = {name: meaning for name in names if (meaning := derived.meaning(name))}
        trees = [*map(derived.lower, self.stated), *meanings.values()]
        changed = {name for tree in trees for part in tree.walk() for name in rebound_names(part)}
        changed.update(self._variable_names)
        return {
            name: meaning
            for name, meaning in meanings.items()
            if not self.sheet.is_size(name) and changed.isdisjoint(derived.depends_on(meaning))
        }

    @cached_property
    def same_sizes(self) -> dict[Node, Node]:
        """Maps each size to one representative of the sizes that the givens make equal to it."""
        sizes = [symbol.node for name, symbol in self.sheet.symbols.items() if symbol.is_size and name in self.symbolic]
        if all(is_typed(size.name) for size in sizes):
            return {}
        first: dict[int | None, Node] = {}
        values = {size: self.sheet.bound_size(Size(0, ((size, 1),))) for size in sizes}
        ordered = sorted(sizes, key=lambda size: not is_typed(size.name))
        return {size: first.setdefault(values[size], size) for size in ordered if values[size] is not None}

    def unfolded(self, node: Node, is_outside: bool = False, keep: Iterable[str] = ()) -> Node:
        """The node with definitions substituted. With `is_outside`, the objective's variable is substituted too."""
        kept = self.symbolic.union(keep)
        if is_outside and self.variable and (self.reading.uses_givens or not self.is_given(self.variable.name)):
            kept -= {self.variable.name}
        return substitute(self.derived.unfold(node, kept), self.same_sizes)

    @cached_property
    def renaming(self) -> dict[Node, Node]:
        """A new name for the variable of a `minimizes` claim, if the point is written in terms of the old one."""
        if self.kind != "minimizes" or self.stated[2].name not in self.derived.depends_on(self.stated[0]):
            return {}
        variable = self.unfolded(self.stated[2])
        name = fresh_name(f"{variable.name}_other", {*self.sheet.symbols, *self.sheet.definitions})
        return {variable: build.local(name, variable.shape)}

    @cached_property
    def assumptions(self) -> tuple[Node, ...]:
        stated = [condition.node for condition in self.sheet.assumptions]
        nodes = [substitute(self.unfolded(node), self.renaming) for node in stated]
        nodes += [self.unfolded(node, is_outside=True) for node in stated if self.renaming]
        with suppress(GiveUp):
            nodes = [self._with_integrals_closed(node, is_assumed=True) for node in nodes]
        parts = [part for node in nodes for part in conditions.conjuncts(node)]
        return tuple(part for part in parts if self.reading.uses_equations or not self.is_side_equation(part))

    def is_side_equation(self, condition: Node) -> bool:
        """Whether it is an equation that says nothing of the objective's variable."""
        return condition.relation == "=" and all(free.name not in self._variable_names for free in condition.free)

    @cached_property
    def parts(self) -> tuple[Node, ...]:
        parts = [substitute(self.unfolded(part), self.renaming) for part in self.stated]
        if self.renaming:
            parts[0] = self.unfolded(self.stated[0], is_outside=True)
        parts = [self._with_integrals_closed(part) for part in parts]
        if self.reading.uses_givens:
            parts = [closed_forms.fold_constants(self.derived, part) for part in parts]
        return tuple(closed_forms.solve_searches(self.sheet, part, self.assumptions, self.solved) for part in parts)

    def _with_integrals_closed(self, node: Node, is_assumed: bool = False) -> Node:
        if not node.contains(*LIMITING):
            return node
        if self.variable and (own := self.derived.meaning(self.variable.name)) and own.free:
            raise GiveUp
        closed = self.derived.integrals.closed(node)
        # A condition that only picks one case would leave the others unproved.
        if not all(is_needed and not is_assumed for is_needed in closed.conditions.values()):
            raise GiveUp
        needs = [Requirement(test) for test in closed.conditions]
        self.solved += [closed_forms.SolvedSearch(step, lambda: needs) for step in closed.steps if not is_assumed]
        return closed.formula

    @property
    def ctx(self) -> Context:
        return self.reader.ctx

    @cached_property
    def trees(self) -> tuple[Node, ...]:
        """Every tree that must have a value for the claim to have one."""
        if self.kind != "minimizes":
            return self.parts
        point, objective, variable = self.parts
        return (*self.parts, substitute(objective, {variable: point}))

    @property
    def spent(self) -> float:
        return sum(self._steps - max(ctx.steps, 0) for ctx in self._contexts)

    def new_reader(self) -> Translator:
        """A translator whose context knows only the declarations."""
        ctx = Normaliser(written_out=self.reading.written_out, peel=self.reading.peel, steps=self._steps)
        self._contexts.append(ctx)
        reader = Translator(self.sheet, ctx)
        reader.declared.update({new: reader.properties(old) for old, new in self.renaming.items()})
        reader.opaque_functions = self.reading.opaque_functions
        return reader

    @cached_property
    def reader(self) -> Translator:
        reader, trees = self.new_reader(), self.trees
        if self.kind == "convex":
            self.needs = domains.prepare(reader, self.parts[0], self.parts[1], self.assumptions)
            return reader
        if self.kind == "minimizes":
            self.is_defined_throughout = domains.has_convex_domain(reader, trees[1], trees[2], self.assumptions)
        if self.variable and any(
            part.op in FACTORS - {"spectral_norm"} and trees[2] in part.free for part in trees[1].walk()
        ):
            raise GiveUp  # The letters for the factors would not move with the variable.
        if self.kind == "chain" and self.relation != "!=" and self.parts[0].shape == self.parts[1].shape:
            # Two empty arrays are equal, so the ranges that give the sides their shape may be taken to have entries.
            for size in map(build.size_node, [side for side in self.parts[0].shape if not side.unknown]):
                if build.is_clamped(size) and not size.reads_locals:
                    signs.learn(reader.ctx, reader.scalar(size.args[0]), signs.POSITIVE)
                    reader.ctx.scope.memory.clear()
        stated = (build.definite_matrix(self.unfolded(each.node)) for each in self.sheet.assumptions)
        reader.semidefinite = dict(filter(None, stated)) if not self.variable else {}
        assumed = self._partition(reader) if self.reading.pivot else self.assumptions
        spectra = [build.make("eigenvalues", matrix) for matrix in self.reading.diagonalised]
        spectral.decompose(reader, [*trees, *assumed, *spectra], assumed=assumed)
        if self.reading.basis:
            spectral.rotate(reader, [*trees, *assumed], self.reading.basis)
        if not self.reading.peel:
            self._relate_blocks(reader)
        self.needs = conditions.establish(reader, trees, assumed)
        return reader

    def _partition(self, reader: Translator) -> tuple[Node, ...]:
        """Reads the arrays in blocks. Returns the assumptions, less those on definiteness, which forms stand for."""
        used: list[Node] = []
        for matrix, is_strict in reader.semidefinite.items():
            used += build.definiteness(matrix, is_strict).args
            if matrix.op == "name":
                has = "positive definite" if is_strict else "positive semidefinite"
                reader.declared[matrix] = reader.properties(matrix) | {has}
        on_sizes = [known for known in self.assumptions if all(self.sheet.is_size(x.name) for x in known.free)]
        conditions.establish(reader, [], on_sizes)
        reader.ctx.pivot = self.reading.pivot
        partition.partition(reader, [*self.trees, *self.assumptions])
        return tuple(known for known in self.assumptions if known not in used)

    def _relate_blocks(self, reader: Translator) -> None:
        """Assumes that each block of an opaque stacked matrix is a selection of its columns, or of its rows."""
        for name in self.reading.opaque:
            meaning = self.derived.meaning(name)
            if meaning is not None and meaning.op in ("hcat", "vcat"):
                whole, *blocks = (reader.matrix(self.unfolded(node)) for node in (self.sheet.node(name), *meaning.args))
                if meaning.op == "vcat":
                    whole, blocks = whole.transposed, [block.transposed for block in blocks]
                for block in blocks if not conditions.requirements(map(self.unfolded, meaning.args)) else ():
                    choice = matrices.view(reader.ctx, matrices.arbitrary(reader.ctx, whole.cols, block.cols))
                    reduction.assume_null(whole @ choice - block)

    @cached_property
    def writer(self) -> Writer:
        return Writer(self.ctx, [*self.sheet.symbols, *self.sheet.definitions])

    @contextmanager
    def writing(self, scope: Knowledge | None = None) -> Iterator[None]:
        """Re-enters a case of the finished proof, with a fresh step budget for printing it."""
        ctx = self.ctx
        scopes, ctx.steps = ctx.scopes, STEPS
        ctx.scopes = [*scopes, scope] if scope else scopes
        try:
            yield
        finally:
            ctx.scopes = scopes

    def difference(self, a: Node, b: Node) -> Matrix:
        """a − b, if the two have one shape or one of them is a scalar."""
        left, right = self.reader.matrix(a), self.reader.matrix(b)
        if not (a.is_scalar or b.is_scalar or (left.rows, left.cols) == (right.rows, right.cols)):
            raise GiveUp
        return self.reader.matrix(build.sub(a, b))


def setting_of(derived: Derived, node: Node) -> Setting:
    """The setting in which to rewrite a formula that is no claim, with the givens put in."""
    claim = Claim("chain", (node, node), Place(derived.sheet.file, 1), ("=",))
    return Setting(derived, claim, 1, Reading(uses_givens=True, peel=False))
