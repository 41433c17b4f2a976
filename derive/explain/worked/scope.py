"""Scopes: what the `at`, calls and loops around an expression have bound, and how the expression is printed there."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from derive.calculus.derived import Derived
from derive.core import build
from derive.core.caching import cached_method
from derive.core.errors import Unsettled
from derive.core.names import is_stated, is_typed, labelled, split_label
from derive.core.operations import DERIVATIVES, REBINDERS, SINGULAR
from derive.core.substitute import substitute, transform
from derive.core.tree import SCALAR, Node, Shape, Size
from derive.exact.numbers.value import Value
from derive.explain.worked.numerals import (
    exact_number,
    is_unevaluated,
    literal,
    signed_sum,
    signed_terms,
    with_literals,
)
from derive.explain.worked.quantity import Quantity
from derive.solve.evaluator import Evaluator

# What these read cannot be renamed inside them, so new values are written beside them.
SEALED = REBINDERS | DERIVATIVES
_MOST_SURDS, _SURD_SIZE = 8, 12
_MOST_ITERATIONS = 2_000
_ENDINGS = {"hat": "", "tilde": "", "bar": "", "star": "∗"}


class Binding(NamedTuple):
    """What a variable stands for: a quantity with a step of its own, or an expression of an outer scope."""

    variable: Node
    shown: Node
    value: Value
    source: Quantity | tuple[Node, Scope]


class Labels:
    """New names, such as z^next or z^(a), for what is computed again with other values."""

    def __init__(self) -> None:
        self.given: dict[tuple, Node] = {}
        # The mark to use where a variable takes this value.
        self.marks: dict[Node, str] = {}
        # Short names for iterations that are parts of a formula.
        self.results: dict[Node, Node] = {}
        self._taken: set[str] = set()
        self._tags: dict[str, dict[Node, Node]] = {}
        self._letters: dict[str, str] = {}

    def fresh(self, name: str, tag: str, shape: Shape) -> Node:
        """A new name, `name^tag`. A numbered tag such as '#0' becomes (a), (b), … in order of first use."""
        label = labelled(name, self._letter(tag) if tag.startswith("#") else tag)
        if label in self._taken:
            label = labelled(name, self._letter(f"{label} {len(self._taken)}"))
        self._taken.add(label)
        return build.name(label, shape)

    def tag(self, changes: Mapping[Node, Node]) -> str:
        """A mark for these changes: 'next' for w = w_next. Two sets of changes share one only if they agree."""
        variable, value = next(iter(changes.items()))
        suffix = re.fullmatch(re.escape(variable.name) + r"_([a-z]+)", value.name) if value.op == "name" else None
        word = self.marks.get(value) or (suffix and _ENDINGS.get(suffix[1], suffix[1]))
        tag, count = word or "#0", 0
        while any(self._tags.get(tag, {}).get(variable, value) is not value for variable, value in changes.items()):
            count += 1
            tag = f"#{count}"
        self._tags.setdefault(tag, {}).update(changes)
        return tag

    def _letter(self, tag: str) -> str:
        rounds, letter = divmod(len(self._letters), 26)
        return self._letters.setdefault(tag, f"({chr(ord('a') + letter) * (rounds + 1)})")


class Scope:
    """Evaluates and prints expressions under some bindings, with a cache for each."""

    def __init__(
        self,
        derived: Derived,
        evaluator: Evaluator,
        labels: Labels,
        bound: Mapping[tuple[str, str], Binding] | None = None,
        tag: str = "",
    ) -> None:
        self.derived = derived
        self.evaluator = evaluator
        self.labels = labels
        self.bound = bound or {}
        self.tag = tag
        self.is_in_loop = False
        self.values = {binding.variable: binding.value for binding in self.bound.values()}
        self._rebinds_names = any(op == "name" for op, _ in self.bound)

    def within(self, *bindings: Binding, tag: str = "") -> Scope:
        added = {binding.variable.key: binding for binding in bindings}
        return Scope(self.derived, self.evaluator, self.labels, {**self.bound, **added}, tag or self.tag)

    def with_quantity(self, quantity: Quantity) -> Scope:
        """The scope in which the quantity's label, a new letter, stands for it."""
        return self.within(Binding(quantity.label, quantity.label, quantity.value, quantity))

    def alias(self, variable: Node, node: Node) -> Binding:
        """A binding of the variable to an expression of this scope, with integer arithmetic done."""
        shown = _fold_integers(self.shown(node), self)
        return Binding(variable, shown, self.value(node), (shown if shown.op == "number" else node, self))

    def binding(self, variable: Node) -> Binding | None:
        return self.bound.get(variable.key)

    @cached_method
    def value(self, node: Node) -> Value:
        return self.evaluator.value(node, self.values)

    def holds(self, node: Node) -> bool:
        if (sign := self.value(node).sign()) is None:
            raise Unsettled("the condition cannot be settled", node=node)
        return sign != 0

    def integers(self, node: Node) -> list[int]:
        if (whole := whole_numbers(self.value(node))) is None:
            raise Unsettled("it is not known as whole numbers", node=node)
        return whole

    @cached_method
    def size(self, node: Node) -> tuple[int, int]:
        rows, cols = (side.fixed for side in node.shape)
        return (
            self.integers(build.rows(node))[0] if rows is None else rows,
            self.integers(build.cols(node))[0] if cols is None else cols,
        )

    def changes(self, node: Node) -> tuple[Binding, ...]:
        """The names bound here that the node's value reads."""
        if not self._rebinds_names:
            return ()
        return tuple(self.bound["name", name] for name in self.derived.depends_on(node) if ("name", name) in self.bound)

    @cached_method
    def _has_decimals(self, table: str) -> bool:
        """A file is taken for measurements, unless its rows are drawn and counted."""
        sheet = self.derived.sheet
        is_counted = any(line.law.name == "Empirical" for line in sheet.draws)
        return not is_counted or any("." in cell for cell in sheet.tables[table].cells())

    def in_decimals(self, node: Node) -> bool:
        """Whether any number that it comes from was typed as a decimal."""
        if any(
            self._has_decimals(part.name) if part.op == "table" else part.digits for part in self.derived.parts(node)
        ):
            return True
        for binding in [*self.changes(node), *filter(None, map(self.binding, node.free))]:
            source = binding.source
            if source.decimals if isinstance(source, Quantity) else source[1].in_decimals(source[0]):
                return True
        return False

    @cached_property
    def divides_by_lengths(self) -> bool:
        """Whether the sheet normalises, so that its page has 1/√2 throughout and never √2/2."""
        sheet = self.derived.sheet
        typed = [entry.formula for entry in sheet.definitions.values() if entry.formula]
        parts = Node("roots", (*typed, *[find.node for find in sheet.finds])).walk()
        units = ("eigenvectors", "matroot", *SINGULAR[::2])
        return any(part.op in units or (part.op == "div" and part.args[1].op == "norm") for part in parts)

    def identity(self, name: Node) -> tuple:
        """A key for the name's value in this scope: the name, and the bindings that it reads."""
        return (name.name, *[(binding.variable.name, binding.shown) for binding in self.changes(name)])

    @cached_method
    def shown(self, node: Node) -> Node:
        """The expression as it is printed, which means the same outside every scope."""
        if node.is_variable:
            return self._label(node)
        if (number := literal(node)) is not None:
            return number
        if node.op in SEALED or node.op == "call" and not node.is_built_in:
            return self._sealed(node)
        if node.op in ("hcat", "vcat"):
            return build.rebuild(node, [self._block(block) for block in node.args])
        if None in node.scopes():
            if self.bound and node.contains(*SEALED):
                return self._sealed(node)
            return self._substituted(node, node.free)
        return _tidied(build.rebuild(node, [self.shown(arg) for arg in node.args]), self)

    def _block(self, node: Node) -> Node:
        """Beside other blocks, the size of a constant one is better seen than named."""
        if node.op in ("eye", "ones", "zeros"):
            with suppress(Unsettled):
                if self.size(node) == (1, 1):
                    return build.number(int(node.op != "zeros"))
                return build.rebuild(node, [build.number(self.integers(side)[0]) for side in node.args])
        return self.shown(node)

    def _sealed(self, node: Node) -> Node:
        """A binder or a call as printed: inside an `at`, for the bindings that cannot be substituted into it."""
        if node.op == "call" and not self.changes(node.args[0]):
            values = [self.alias(*pair).shown for pair in node.bindings]
            return build.rebuild(node, [node.args[0], *[n for pair in zip(node.args[1::2], values) for n in pair]])
        # A local that stands for names, or that is differentiated by, would change its meaning if it were put in.
        varied = {part.args[1] for part in node.walk() if part.op in DERIVATIVES}
        varied |= {variable.args[0] for variable in varied if variable.op == "index"}
        bound = [binding for free in node.free if free.op == "local" and (binding := self.binding(free))]
        beside = [b for b in bound if b.shown.free or b.variable in varied]
        shown = self._substituted(node, [binding.variable for binding in bound if binding not in beside])
        is_size = self.derived.sheet.is_size
        changes = [*beside, *sorted(self.changes(node), key=lambda binding: is_size(binding.variable.name))]
        if not changes:
            return shown
        pairs = [part for binding in changes for part in (binding.variable, binding.shown)]
        typed = sum(binding in beside or not is_size(binding.variable.name) for binding in changes)
        return build.make("at", shown, *pairs, typed_count=typed or len(changes))

    def _substituted(self, node: Node, variables: Iterable[Node]) -> Node:
        changed = {variable: shown for variable in variables if (shown := self.shown(variable)) is not variable}
        return transform(substitute(node, changed), lambda part: _tidied(part, self)) if changed else node

    def _label(self, variable: Node) -> Node:
        if binding := self.binding(variable):
            return binding.shown
        if variable.op == "name" and split_label(variable.name)[1]:
            return variable
        if variable.op == "name" and not is_stated(variable.name) and (size := whole_numbers(self.value(variable))):
            return build.number(size[0])  # A size with no name of the user's, such as rows(X).
        if variable.op == "local":
            return variable
        if not self.changes(variable):
            # Substitution may have renamed the sizes in its shape, which would make it another node.
            own = self.derived.sheet.node(variable.name)
            return own if own.is_scalar == variable.is_scalar else variable
        identity = self.identity(variable)
        if identity not in self.labels.given:
            self.labels.given[identity] = self.labels.fresh(
                variable.name, self._tag_for(variable), self._shape(variable)
            )
        return self.labels.given[identity]

    def _tag_for(self, name: Node) -> str:
        """'@h0', which prints as R(h₀), where one variable has a new value that is a name or a number."""
        first, *others = self.changes(name)
        if others or not self.tag.startswith("#") or self.is_in_loop:
            return self.tag
        value = first.shown
        if value.op == "name" and is_typed(value.name):
            is_new = first.variable.name not in self.derived.depends_on(value)
            return f"@{value.name}" if is_new else self.tag
        # R(2) does not say what is 2, so R must have no other variable.
        is_alone = list(self.derived.free_symbols(name)) == [first.variable.name]
        return (
            f"@{value.digits or value.value}"
            if is_alone and (value.is_integer or value.op == "number" and value.digits)
            else self.tag
        )

    def _shape(self, node: Node) -> Shape:
        try:
            return fixed_shape(*self.size(node))
        except Unsettled:
            return node.shape


def fixed_shape(rows: int, cols: int) -> Shape:
    return SCALAR if rows == cols == 1 else Shape(Size(rows), Size(cols))


def whole_numbers(value: Value) -> list[int] | None:
    exact = value.fractions()
    if exact is None or any(entry.denominator != 1 for entry in exact):
        return None
    return [int(entry) for entry in exact]


def _tidied(node: Node, scope: Scope) -> Node:
    """The node without what substitution leaves behind: a double transpose, or a selector such as 2·1 − 1."""
    if node.op == "transpose" and node.args[0].op == "transpose":
        return node.args[0].args[0]
    if node.op not in ("index", "span", "call"):
        return node
    first = int(node.op != "span")
    return build.rebuild(node, [*node.args[:first], *[_fold_integers(arg, scope) for arg in node.args[first:]]])


def _fold_integers(node: Node, scope: Scope) -> Node:
    """The node with its integer arithmetic done: 3 for 2·2 − 1, and j + 1 for 2 + j − 1."""
    is_arithmetic = node.args and all(part.op in ("add", "sub", "mul", "number") for part in node.walk())
    if whole := whole_numbers(scope.value(node)) if is_arithmetic else None:
        return build.number(whole[0])
    terms = signed_terms(node)
    numbers = [term.value if is_added else -term.value for term, is_added in terms if term.is_integer]
    if len(numbers) < 2:
        return node
    others = [term if is_added else build.neg(term) for term, is_added in terms if not term.is_integer]
    return signed_sum([*others, *[build.number(sum(numbers))] * bool(sum(numbers))])


def loop_values(variable: Node, source: Node, condition: Node, scope: Scope) -> Sequence[Node | int]:
    """The values that a loop's index takes: numbers or vectors of numbers, or a range, which may be long."""
    if source.op == "span" and condition is build.ALWAYS:
        (first,), (last,) = (scope.integers(end) for end in source.args)
        return range(first, last + 1)
    if source.op == "groups":
        values = [scope.shown(group) for group in source.args]
    elif source.op == "batches":
        order, (size,) = (scope.integers(arg) for arg in source.args)
        values = [build.matrix(map(build.number, order[at : at + size])) for at in range(0, len(order), size)]
    else:
        rows, cols = scope.size(source)
        if rows * cols > _MOST_ITERATIONS:
            raise Unsettled("the loop is too long to write out", node=source)
        exact = scope.value(source).fractions()
        values = _surds(source, scope) if exact is None else [exact_number(entry, decimals=True) for entry in exact]
    if condition is build.ALWAYS:
        return values
    return [value for value in values if scope.within(scope.alias(variable, value)).holds(condition)]


def _surds(source: Node, scope: Scope) -> list[Node]:
    """The entries of a short list of irrational numbers, such as stationary points, in closed form."""
    value = scope.value(source)
    is_short = not value.is_formula and value.rows * value.cols <= _MOST_SURDS
    forms = [entry.written(_SURD_SIZE) for entry in value.entries()] if is_short else [None]
    if any(form is None or is_unevaluated(form) for form in forms):
        raise Unsettled("the loop's values are too long to write out", node=source)
    return [with_literals(form, decimals=False) for form in forms if form]
