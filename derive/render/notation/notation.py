"""The notation of one report: a short traversal, and a rule for each primitive."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager

from derive.core import build
from derive.core.declared import split_name
from derive.core.document import Prose, Report
from derive.core.names import GREEK, split_label, split_size
from derive.core.operations import DERIVATIVES, SINGULAR
from derive.core.steps import Phrase
from derive.core.substitute import fresh_name, substitute
from derive.core.tree import Node, reachable
from derive.core.unparse import unparse
from derive.render.layout.boxes import Box, Fence, Glyph, Inline, Row
from derive.render.layout.rows import ELLIPSIS, TRANSPOSE, listed, words
from derive.render.notation import (
    arithmetic_notation,
    binder_notation,
    condition_notation,
    conventions,
    function_notation,
    list_notation,
    matrix_notation,
    probability_notation,
    recurrence_notation,
)
from derive.render.notation.name_notation import appearance, name_form, numbered_letter, verbatim
from derive.render.notation.precedence import ATOM, POWER, PRODUCT, Form, function_call
from derive.render.notation.typed_latex import parse_shown_form

# A formula with more nodes, or deeper nesting, is elided: shared subtrees can make it exponentially long, and TeX
# allows only so many groups.
_MOST_NODES, _DEEPEST = 20_000, 32
_NO_REPORT = Report("", (), {})


class Notation:
    """Lays out a report's expressions. `within` holds other trees to be printed, whose names must stay distinct too.

    With `has_legend`, the page will explain its conventions, so the rows or columns of a matrix may get a letter.
    """

    def __init__(self, report: Report | None = None, within: object = (), has_legend: bool = False) -> None:
        self.report = report or _NO_REPORT
        self.shown = {name: form for name, typed in self.report.notation.items() if (form := parse_shown_form(typed))}
        self._shows_derivatives = any("(" in name for name in self.shown)
        nodes = nodes_in((self.report.blocks, within))
        self.names = {split_name(node.name)[0] for node in nodes if _reserves_name(node)}
        self._plain_names = self.names - self.shown.keys()
        self._clashing = {node.args[0].name for node in nodes if node.op == "index" and self._clashes(node)}
        self._arrays = arrays = {node.name for node in nodes if node.is_variable and not node.is_scalar}
        # A number called w1 would pass for the first entry of a vector w. No entry is numbered 0.
        numbered = {name for name in self.names - arrays if numbered_letter(name) in arrays}
        self._verbatim = {name for name in numbered if name[1:].strip("_0")}
        self._name_by_appearance = {appearance(name): name for name in sorted(self._plain_names, reverse=True)}
        if "lam" in arrays and not any(node.op == "name" and node.name == "lambda" for node in nodes):
            # The variable of a characteristic polynomial may share its letter with the vector of its roots.
            self._name_by_appearance.pop(appearance("lam"), None)
        self.upper_limits = {
            node.args[1].args[1]
            for node in nodes
            if node.kind == "sum" and node.op == "fold" and node.args[1].op == "span"
        }
        self.upper_limits |= {build.rows(node.args[2]) for node in nodes if node.name == "mean" and node.is_built_in}
        self.operations = {node.op for node in nodes}
        stems = {appearance(name)[0] for name in self.names}
        self.eigenvector_letter = next((letter for letter in "vuqpz" if letter not in stems), "")
        self.prose = " ".join(block.text for block in self.report.blocks if isinstance(block, Prose))
        self.has_own_sigma = "sigma" in stems
        self.has_own_lambda = any(
            appearance(node.name)[0] == "lambda" and not (node.name == "lambda" and node.is_variable and node.is_scalar)
            for node in nodes
        )
        self.slices = conventions.sliced_matrices(_formulas_in(self.report.blocks), nodes, self) if has_legend else {}
        # The letter d must be free, and df/dx must not be the look of a name too.
        self.has_one_variable = self.report.has_one_variable and not any(
            name == "d" or name.startswith("d") and "_d" in name for name in self.names
        )
        self.has_basis_vectors = has_legend and "e" not in self.names and any(map(conventions.is_basis_vector, nodes))
        # Whether the prose has A⁺ for the pseudo-inverse.
        self.writes_plus = bool(re.search(r"[A-Z]\^\{?\+", self.prose)) and "dagger" not in self.prose
        # The signs printed so far that need a word of explanation, in order.
        self.signs_used: dict[str, None] = {}
        self._forms: Mapping[Node, Form] = {}
        self.in_script = self.in_matrix = self.in_text = self.in_full = False
        self.indices: frozenset[str] = frozenset()
        self._nodes_left, self._depth = _MOST_NODES, 0

    def formula(self, node: Node, *, as_value: bool = False, in_text: bool = False, in_full: bool = False) -> Box:
        """A comparison is printed as a statement unless `as_value`. `in_full` elides only very large matrices."""
        self._nodes_left, self.in_text, self.in_full = _MOST_NODES, in_text, in_full
        with self.binding(node.free):
            return (self.form(node) if as_value else self.condition(node)).box

    def quote(self, value: Node) -> Form:
        """A given's value where prose quotes it."""
        self._nodes_left, self.in_text, self.in_full = _MOST_NODES, True, True
        return self.form(value)

    def phrase(self, phrase: Phrase) -> Inline:
        def written(before: str | Node, part: Node) -> Box:
            is_set = part.op == "span" and isinstance(before, str) and before.endswith(" in ")
            return matrix_notation.range_as_set(self, part) if is_set else self.formula(part, in_text=True)

        parts: list[str | Box] = []
        for before, part in zip(("", *phrase), phrase):
            parts.append(written(before, part) if isinstance(part, Node) else part)
            # As one formula, R₂ ← R₂ − R₁ is not broken at its arrow.
            match parts[-3:]:
                case [Box() as left, " ← ", Box() as right]:
                    parts[-3:] = [Row(left, condition_notation.relation("←"), right)]
        return parts

    def form(self, node: Node) -> Form:
        shown = self._shows_derivatives and node.op in DERIVATIVES and self.shown.get(unparse(node).replace(" ", ""))
        return shown or self._forms.get(node) or self._apply(RULES[node.op], node)

    def condition(self, node: Node) -> Form:
        return self._apply(_CONDITIONS.get(node.op) or RULES[node.op], node)

    def _apply(self, rule: Rule, node: Node) -> Form:
        if self.is_out_of_nodes or self._depth >= _DEEPEST and node.args:
            return Form(ELLIPSIS)
        self._nodes_left -= 1
        self._depth += 1
        form = rule(self, node)
        self._depth -= 1
        return form

    @property
    def is_out_of_nodes(self) -> bool:
        return self._nodes_left <= 0

    def boxes(self, nodes: Iterable[Node]) -> list[Box]:
        return [self.form(node).box for node in nodes]

    def body(self, indices: Iterable[Node], body: Node) -> Form:
        """The body of an operator, in which no other operator may use its indices."""
        with self.binding(indices):
            return self.form(body)

    @contextmanager
    def binding(self, variables: Iterable[Node]) -> Iterator[None]:
        """Keeps the names of the variables from being taken as the index of a sum or a list."""
        before = self.indices
        self.indices = before | {variable.name for variable in variables}
        yield
        self.indices = before

    def unused_index(self, *within: Node, wanted: str = "i") -> Node:
        taken = self.names | self.indices | {variable.name for node in within for variable in node.free}
        return build.local(fresh_name(wanted, taken))

    def with_unused_index(self, fold: Node) -> Node:
        """The fold, with another index if its own already means something where it stands."""
        index, source, *scope = fold.args
        if index.name not in self.indices:
            return fold
        inner = [part.args[0] for part in fold.walk() if part.op == "fold"]
        new = build.local(self.unused_index(fold, *inner, wanted=index.name).name, index.shape)
        return build.rebuild(fold, [new, source, *[substitute(part, {index: new}) for part in scope]])

    @contextmanager
    def printing(self, forms: Mapping[Node, Form]) -> Iterator[None]:
        """Prints these variables in other forms."""
        before, self._forms = self._forms, {**self._forms, **forms}
        yield
        self._forms = before

    def is_renamed(self, entry: Node) -> bool:
        return entry.args[0] in self._forms

    def script(self, node: Node) -> Box:
        with self.style(in_script=True):
            return self.form(node).box

    @contextmanager
    def style(self, in_script: bool = False, in_matrix: bool = False) -> Iterator[None]:
        before = self.in_script, self.in_matrix
        self.in_script, self.in_matrix = self.in_script or in_script, self.in_matrix or in_matrix
        yield
        self.in_script, self.in_matrix = before

    def name(self, name: str) -> Form:
        """A name as the report shows it. What follows a ^ is a label: z^(1) is the first of several values of z."""
        if name in self.shown:
            return self.shown[name]
        if name in self.report.labels:
            return self.form(self.report.labels[name])
        if name in self.report.sizes:
            return Form(Glyph(str(self.report.sizes[name]), "number"))
        if split_name(name)[1]:
            return binder_notation.derived_function(self, name)
        side, owner = split_size(name)
        if side == "cols" and owner in self.report.spaces:
            return Form(Row(Glyph("dim", "function"), self.name(owner).box), PRODUCT)
        if owner:
            return function_call(side, [self.name(owner).box])
        stem, label = split_label(name)
        if label.startswith("@") and stem in self.report.labels:
            # A query at a value of its one index has that value in its place.
            indices = [free for free in self.report.labels[stem].free if free.name in self.report.labels]
            if len(indices) == 1 and re.fullmatch(r"\d+", label[1:]):
                return self.form(substitute(self.report.labels[stem], {indices[0]: build.number(int(label[1:]))}))
        if label.startswith("@"):
            return function_call(self.name(stem).operand(ATOM).box, [self._argument(label[1:])])
        if label:
            form = self.name(stem)
            form = form.bracketed() if stem in self.report.gradients and stem not in self.shown else form
            return form.with_superscript(_label(label))._replace(level=ATOM)
        if function := self.report.gradients.get(name):
            return Form(Row(Glyph("∇"), self.name(function.name).box), POWER)
        is_distinct = self._name_by_appearance.get(appearance(name), name) == name and name not in self._verbatim
        if is_distinct and self._is_variance(name):
            return name_form(name.replace("2", "", 1)).with_superscript(Glyph("2", "number"))
        return name_form(name) if is_distinct else verbatim(name)

    def _argument(self, text: str) -> Box:
        return self.name(text).box if text.isidentifier() else self.form(build.decimal(text)).box

    def pseudo_inverse(self) -> Box:
        if self.writes_plus:
            return Glyph("+")
        self.signs_used["†"] = None
        return Glyph("†")

    def _is_variance(self, name: str) -> bool:
        """Whether it is σ², as sigma2 is unless there is another σ for it to be the second of."""
        sigmas = (appearance(other) for other in self.names if appearance(other)[0] == "sigma")
        return (
            name.startswith("sigma2")
            and appearance(name)[:2] == ("sigma", "2")
            and all(parts[1:2] == ("2",) for parts in sigmas)
            and name not in self._arrays
        )

    def has_own_stem(self, name: str) -> bool:
        """Whether the name is one letter that no other name starts with, so that a subscript on it is clear."""
        is_letter = len(name) == 1 or name in GREEK
        return is_letter and all(other == name or appearance(other)[0] != name for other in self.names)

    def is_ambiguous(self, entry: Node) -> bool:
        """Whether this entry, or another of the same vector, would look like a name, as w[2] does beside w2."""
        return entry.args[0].is_variable and (entry.args[0].name in self._clashing or self._clashes(entry))

    def _clashes(self, entry: Node) -> bool:
        base = entry.args[0]
        subscript = "".join(part.name or part.digits or str(part.value) for part in matrix_notation.selectors(entry))
        lookalikes = [f"{base.name}_{subscript}", *[base.name + subscript] * subscript.isdecimal()]
        return base.is_variable and not self._plain_names.isdisjoint(lookalikes)

    def is_row_gradient(self, node: Node) -> bool:
        is_gradient = node.op == "grad" or (node.op == "apply" and node.name.startswith("grad("))
        return self.report.row_gradients and is_gradient and node.shape.is_column and not node.is_scalar

    def nabla(self, node: Node) -> Form:
        return (binder_notation.call if node.op == "apply" else binder_notation.nabla)(self, node)


def _label(label: str) -> Box:
    if label.startswith("(") and label.endswith(")"):
        return Fence(_label(label[1:-1]))
    return Glyph(label, "number" if label.isdecimal() else "letter" if len(label) == 1 else "word")


def _formulas_in(data: object) -> list[Node]:
    """The trees in nested tuples, such as a report's blocks."""
    found, pending = [], [data]
    while pending:
        item = pending.pop()
        if isinstance(item, tuple):
            pending.extend(item)
        elif isinstance(item, Node):
            found.append(item)
    return found


def nodes_in(data: object) -> set[Node]:
    """The printed nodes of all those trees."""
    return set(reachable(_formulas_in(data), lambda node: node.args[2::2] if node.op == "call" else node.args))


def _reserves_name(node: Node) -> bool:
    """Whether the node's name is kept from other uses. The usual indices may be used again for another sum."""
    return (
        node.op in ("name", "apply", "apply_each", "call")
        or node.op == "local"
        and node.name not in ("i", "j", "k", "l")
    )


def _groups(notation: Notation, node: Node) -> Form:
    """Mini-batches, or the variables of a joint claim."""
    are_variables = all(arg.is_variable for arg in node.args)
    return Form(Fence(listed(notation.boxes(node.args))) if are_variables else matrix_notation.selector(notation, node))


def _call(notation: Notation, node: Node) -> Form:
    if notation.is_row_gradient(node):
        return notation.nabla(node).with_superscript(TRANSPOSE)
    is_mean = node.is_built_in and node.name == "mean" and "mean" not in notation.shown
    return list_notation.mean(notation, node) if is_mean else binder_notation.call(notation, node)


Rule = Callable[[Notation, Node], Form]
_CONDITIONS: dict[str, Rule] = {"compare": condition_notation.comparison, "logic": condition_notation.logic}
RULES: dict[str, Rule] = {
    "number": arithmetic_notation.number,
    "pi": lambda *_: Form(Glyph("π", "letter")),
    "all": lambda *_: Form(Glyph(":")),
    "dots": lambda _, node: Form(Glyph(node.text)),
    "words": lambda _, node: Form(words(node.text), PRODUCT if " " in node.text else ATOM),
    "phrase": matrix_notation.phrase,
    "space": matrix_notation.space,
    "mapping": matrix_notation.mapping,
    "declared": matrix_notation.declared,
    "table": lambda _, node: Form(words(node.name)),
    "only": lambda notation, node: notation.form(node.args[0]),
    **dict.fromkeys(("name", "local"), lambda notation, node: notation.name(node.name)),
    **dict.fromkeys(("add", "sub"), arithmetic_notation.addition),
    "neg": arithmetic_notation.negation,
    **dict.fromkeys(("mul", "matmul"), arithmetic_notation.product),
    "div": arithmetic_notation.quotient,
    **dict.fromkeys(("pow", "matpow"), arithmetic_notation.power),
    "map": function_notation.function,
    "cases": condition_notation.by_cases,
    "sort": matrix_notation.named,
    **dict.fromkeys(("compare", "logic"), condition_notation.indicator),
    **dict.fromkeys(("transpose", "inv", "pinv"), matrix_notation.superscripted),
    **dict.fromkeys(("tr", "rank", "diag", "diagonal", "separator"), matrix_notation.named),
    "batches": matrix_notation.batches,
    **dict.fromkeys(("rows", "cols"), list_notation.length),
    **dict.fromkeys(("eigenvalues", "eigenvectors"), matrix_notation.spectrum),
    "kron": matrix_notation.kronecker,
    "matroot": matrix_notation.root,
    "spectral_norm": matrix_notation.spectral_norm,
    **dict.fromkeys(("vec", "cholesky", *SINGULAR), matrix_notation.factor),
    "nullspace": matrix_notation.null_space,
    "det": matrix_notation.determinant,
    "norm": matrix_notation.norm,
    "eye": matrix_notation.identity,
    **dict.fromkeys(("ones", "zeros"), matrix_notation.constant),
    "matrix": matrix_notation.matrix,
    **dict.fromkeys(("hcat", "vcat"), matrix_notation.blocks),
    "augmented": matrix_notation.augmented,
    "span": matrix_notation.span,
    "groups": _groups,
    "index": matrix_notation.index,
    "reduce": list_notation.reduction,
    "fold": list_notation.fold,
    **dict.fromkeys(("apply", "apply_each", "call"), _call),
    "at": binder_notation.substitution,
    **dict.fromkeys(("iterate", "iterates"), recurrence_notation.iteration),
    **dict.fromkeys(("argmin", "argmax"), binder_notation.extremum),
    "query": probability_notation.query,
    "over": list_notation.over_values,
    "law": probability_notation.law,
    "drawn": probability_notation.drawn,
    "joint": binder_notation.joint,
    "every": binder_notation.every,
    **dict.fromkeys(("solve", "solutions"), binder_notation.equation),
    "inf": lambda *_: Form(Glyph("∞")),
    "integral": binder_notation.integral,
    "between": binder_notation.between,
    "limit": binder_notation.limit,
    "series": lambda notation, node: notation.form(
        build.fold("sum", node.args[0], build.span(*node.args[2:]), node.args[1])
    ),
    "features": binder_notation.features,
    **dict.fromkeys(("diff", "jacobian"), binder_notation.partial),
    "grad": binder_notation.gradient,
    "hessian": binder_notation.nabla,
}
