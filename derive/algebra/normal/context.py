"""What one attempt at a proof knows: its atoms, the facts in force, and how many steps it has left."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from derive.algebra.normal.poly import ONE, Atom, GiveUp, Poly
from derive.core.sheet import Signature
from derive.core.tree import Node

if TYPE_CHECKING:
    from derive.algebra.normal.matrices import Matrix

T = TypeVar("T")
STEPS = 45_000


class Known(NamedTuple):
    """The signs that a polynomial may have, for all values of the `general` indices."""

    poly: Poly
    signs: int
    general: tuple[Atom, ...] = ()
    reason: str = ""


@dataclass(eq=False)
class Knowledge:
    """The facts of one case of a proof, and the results cached under them."""

    known: list[Known] = field(default_factory=list)
    # Scalar equations, as what is replaced and what replaces it.
    replacements: list[tuple[Poly, Poly]] = field(default_factory=list)
    # Matrices that are zero.
    relations: list[Any] = field(default_factory=list)
    # Each holds cases, one of which is true.
    choices: list[list[tuple[Poly, int]]] = field(default_factory=list)
    # The inverses and pseudo-inverses made so far, each with its operand as words.
    letters: list[Any] = field(default_factory=list)
    memory: dict[Hashable, Any] = field(default_factory=dict)


class Context(ABC):
    """The interpreter that every rule takes. Its abstract methods are a rule's only way to a module above its own."""

    def __init__(self, *, written_out: int = 0, peel: bool = True, steps: float = STEPS) -> None:
        # Sums and matrices of a fixed size up to this are written out entry by entry.
        self.written_out = written_out
        # Whether a sum over 1..n + 1 is split into the sum over 1..n and its last term.
        self.peel = peel
        self.steps: float = steps
        self.instances_under_way = 0
        self.scopes = [Knowledge()]
        # The rules used so far, by the names that a proof prints.
        self.rules: list[str] = []
        # The fraction of each angle in whose sine and cosine its multiples are written.
        self.angle_parts: dict[Poly, int] = {}
        # The sizes that a Kronecker product has cut into blocks, each with its (count, length) pairs.
        self.block_sizes: dict[Poly, dict[tuple[Poly, Poly], None]] = {}
        # The sizes that are read in two parts, each with its first; and which corner's inverse is taken first.
        self.cuts: dict[Poly, Poly] = {}
        self.pivot = 0
        self.atoms: dict[Hashable, Atom] = {}
        # The variable of the tree that each symbol or letter stands for.
        self.variables: dict[Atom, Node] = {}
        # The integrals that atoms stand for, by their names.
        self.integrals: dict[str, Node] = {}
        # How the claim wrote some polynomials, such as a squared norm.
        self.written_forms: dict[Poly, Node] = {}
        # Results that no fact can change.
        self.memory: dict[Hashable, Any] = {}
        self.signatures: Mapping[str, Signature] = {}
        self.index_names: dict[Atom, Node] = {}

    @property
    def scope(self) -> Knowledge:
        return self.scopes[-1]

    @contextmanager
    def case(self) -> Iterator[None]:
        """Opens a case of the proof. Facts learnt inside are forgotten on leaving."""
        outer = self.scope
        facts = (outer.known, outer.replacements, outer.relations, outer.choices, outer.letters)
        self.scopes.append(Knowledge(*map(list, facts)))  # type: ignore[arg-type]
        try:
            yield
        finally:
            self.scopes.pop()

    @contextmanager
    def budget(self, share: float) -> Iterator[None]:
        """Runs a block on this share of the remaining steps, and suppresses its GiveUp."""
        reserve = self.steps * (1 - share)
        self.steps -= reserve
        try:
            with suppress(GiveUp):
                yield
        finally:
            self.steps = max(self.steps, 0) + reserve

    def spend(self, steps: float = 1) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise GiveUp

    def note(self, rule: str) -> None:
        self.rules.append(rule)

    def cached(self, key: Hashable, work: Callable[[], T]) -> T:
        memory = self.scope.memory
        if key not in memory:
            memory[key] = work()
        return memory[key]

    def atom(
        self, kind: str, *args: Poly, name: str = "", bound: tuple[Atom, ...] = (), properties: Iterable[str] = ()
    ) -> Atom:
        key = (kind, name, args, bound, frozenset(properties))
        atom = self.atoms.get(key)
        if atom is None:
            self.spend()
            atom = self.atoms[key] = Atom(*key)
            atom.serial, atom.spend = len(self.atoms), self.spend
        return atom

    def index(self, size: Poly) -> Atom:
        """An index over 1..size that nothing mentions yet."""
        if size.indices:
            raise GiveUp
        return self.atom("index", size, name=f"i{len(self.atoms)}")

    def position(self, size: Poly) -> Poly:
        """Any one of the positions 1..size."""
        return ONE if size == ONE else self.index(size).poly

    def label(self, height: int, place: int, size: Poly) -> Atom:
        """The canonical name of a bound index. It is higher than every name in its body, so it captures none."""
        label = self.atom("index", size, name=f"b{height}.{place}")
        label.height = max(label.height, height)
        return label

    def is_written_out(self, size: Poly) -> bool:
        return size.is_number and size.constant <= max(self.written_out, 1)

    def opened(self, binder: Atom) -> tuple[list[Atom], Poly]:
        """The indices and the body of a sum, product, maximum or table, with fresh names for the indices."""
        if binder.kind not in ("sum", "prod", "max", "table"):
            # The body alone would leave out a filter.
            raise GiveUp
        indices = [self.index(label.arg) for label in binder.bound]
        body = binder.args[2] if binder.kind == "table" else binder.arg
        return indices, self.substitute(body, {label: index.poly for label, index in zip(binder.bound, indices)})

    @abstractmethod
    def substitute(self, p: Poly, values: Mapping[Atom, Poly]) -> Poly:
        """The normal form of p with these values for some of its atoms."""

    @abstractmethod
    def summed(self, indices: Sequence[Atom], p: Poly) -> Poly:
        """The sum of p over the indices."""

    @abstractmethod
    def settle(self, p: Poly) -> Poly:
        """p rewritten by the equations in force."""

    @abstractmethod
    def canonical(self, p: Poly) -> Poly:
        """p settled and in partial fractions."""

    @abstractmethod
    def vanishes(self, p: Poly) -> bool:
        """Whether p is shown to be zero for all values."""

    @abstractmethod
    def determinant(self, m: Matrix) -> Poly:
        """The determinant of a square matrix."""

    @abstractmethod
    def determinant_sign(self, table: Atom) -> int:
        """The signs that the determinant of a table or a grid may have."""

    @abstractmethod
    def has_inverse(self, table: Atom) -> bool:
        """Whether a table or a grid is shown to be invertible."""
