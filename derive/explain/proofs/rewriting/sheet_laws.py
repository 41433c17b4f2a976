"""The rewrites that a sheet supplies: its definitions, declarations, assumptions and earlier claims."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial

from derive.algebra.simplify import simplify
from derive.algebra.simplify.terms import filled
from derive.algebra.written import (
    PRODUCTS,
    SUMS,
    Product,
    added,
    factors,
    heads_in,
    inside_squared_norm,
    is_sigma,
    is_sum,
    key,
    length,
    multiplied,
    on_chains,
    product,
    product_of,
    terms,
    visible,
)
from derive.core import build
from derive.core.idioms import split_and
from derive.core.operations import FACTORS, SINGULAR
from derive.core.steps import Phrase
from derive.core.substitute import substitute, transform
from derive.core.tree import Node
from derive.explain.proofs.rewriting import sum_laws
from derive.explain.proofs.rewriting.aim import Aim, Checker
from derive.explain.proofs.rewriting.eigen_letters import Spectrum
from derive.explain.proofs.rewriting.entry_laws import entry, indexed
from derive.explain.proofs.rewriting.laws import Law
from derive.explain.proofs.rewriting.matrix_laws import (
    cancel_inverses,
    collect_transposes,
    replaced,
    scalar_transposed,
    transposed_terms,
    written_power,
)
from derive.explain.proofs.rewriting.mean_letters import called, is_barred, is_mean, with_means
from derive.syntax.record_formulas import formula

WRITTEN_OUT = {"sigmoid": "1/(1 + exp(-x))", "tanh": "(exp(x) - exp(-x))/(exp(x) + exp(-x))", "tan": "sin(x)/cos(x)"}
MOST_PARTS = 400


def equation(reason: Phrase, old: Node, new: Node, cost: float, is_eager: bool = False, in_part: bool = True) -> Law:
    """Puts `new` for `old`, be that a whole part, a run of factors or some of the terms of a sum."""
    if new is build.ZERO:
        new = added([], old)
    whole = product(old)
    run = whole.chain or (factors(old) if old.op == "matmul" else ())
    scaled = product(new).times(whole.coefficient.raised(-1)).node() if whole.chain and whole.number else new
    wanted = [term.signed_key() for term in terms(old)]

    def rewrite(node: Node, aim: Aim) -> Node | None:
        if key(node) == key(old):
            return new
        if in_part and is_sum(node) and is_sum(old):
            rest = [term for term in terms(node) if term.signed_key() not in wanted]
            return added([*terms(new), *rest], node) if len(rest) + len(wanted) == len(terms(node)) else None
        has_scale = in_part and whole.scalars and set(whole.scalars) <= set(product(node).scalars)
        if (len(run) > 1 or (run and has_scale)) and node.op in PRODUCTS:
            return on_chains(node, lambda chain: replaced(chain, run, scaled))
        return None

    names = frozenset(free for free in old.free if free.op == "name")
    law = Law(reason, (), rewrite, cost=cost, is_eager=is_eager, is_partial=True, is_basic=True, needs=names)
    return replace(law, erases=new.op == "eye" and len(run) > 1)


def _beside_inverse(name: Node, meaning: Node) -> Law:
    """Opens a name in just the products in which a matrix then meets its inverse."""

    def rewrite(node: Node, aim: Aim) -> Node | None:
        opened = product(substitute(node, {name: meaning})).node()
        is_needed = name in factors(node) or name in product(node).chain
        return opened if is_needed and cancel_inverses(opened, aim) and not cancel_inverses(node, aim) else None

    return Law(_definition(name), PRODUCTS, rewrite, cost=0.9, opens=name, is_basic=True, needs=frozenset({name}))


def _tidied(node: Node) -> Node:
    """Without the 0s and 1s that a value leaves, and with the index of an entry on the letters."""
    if node.op == "index" and node.is_scalar:
        return entry(node.args[0], node.args[1], node.args[2])
    is_idle = any(not product(arg).number or (arg is build.ONE and node.op == "mul") for arg in node.args)
    return simplify(node) if node.op in (*SUMS, "mul") and is_idle else node


def _instances(reason: Phrase, gap: list[Product], x: Node) -> Iterator[Law]:
    """An equation in one free number x, solved for each f(kx) in it, and used at any argument, entry by entry."""
    for term in gap:
        old = term.scalars[0][0] if [k for _, k in term.scalars] == [1] else x
        inner = product(old.args[-1]) if old.function and len(old.args) == 1 else Product()
        if inner.scalars != ((x, 1),):
            continue
        rest = [other.scaled(-1 / term.number) for other in gap if other is not term]
        new = added(sorted(rest, key=lambda part: not part.scalars), x)

        def rewrite(node: Node, aim: Aim, new: Node = new, k: Fraction = inner.number) -> Node | None:
            def put(part: Node) -> Node:
                scale = product(part.args[0]) if part.function else Product()
                if scale.scalars != ((x, 1),):
                    return part
                argument = added([own.scaled(scale.number / k) for own in terms(node.args[0])], node)
                return build.with_argument(part, 0, argument)

            # Of f(x) and f(−x), only the one is replaced.
            is_other = node.function in heads_in(new) and (terms(node.args[0])[0].number > 0) != (k > 0)
            if is_other or key(node) in aim.keys:
                return None
            parts = [transform(part.node(), put) for part in terms(new)]
            ones = filled("ones", node)
            return added(
                [product(part) if part.shape == node.shape else product_of([part, ones]) for part in parts], node
            )

        # x may stand only in such arguments, as it is not replaced elsewhere.
        outer = [base for part in rest for base, _ in part.scalars if x in base.free]
        if all(base.function and len(base.args) == 1 and product(base.args[0]).scalars == ((x, 1),) for base in outer):
            yield Law(reason, (old.function,), rewrite, cost=0.3, is_basic=True)


def _definition(name: str | Node) -> Phrase:
    return ("the definition of ", name)


class SheetLaws:
    def __init__(self, checker: Checker, ends: tuple[Node, Node], spectrum: Spectrum | None) -> None:
        self.checker, self.setting, self.spectrum = checker, checker.setting, spectrum
        # Each part of the ends, and of the definitions that they lead to.
        self.parts = list(dict.fromkeys(part for end in (*ends, *(spectrum or ())) for part in visible(end)))
        self.meanings: dict[Node, Node] = {}
        for part in self.parts:
            if len(self.parts) < MOST_PARTS and (meaning := self._meaning(part)):
                self.meanings[part] = meaning
                self.parts += [inner for inner in visible(meaning) if inner not in self.parts]

        known = [*[side for lemma in self.setting.lemmas for side in lemma.sides], *self.setting.assumptions]
        self.names = list(
            dict.fromkeys(part for tree in (*self.parts, *known) for part in tree.free if part.op == "name")
        )
        squares = [node for node in self.names if not node.is_scalar and node.shape.rows == node.shape.cols]
        self.symmetric = list(filter(self._is_plainly_symmetric, squares))
        checker.ranges |= {part.args[0]: part.args[1] for part in self.parts[::-1] if part.op == "fold"}

    def _meaning(self, node: Node) -> Node | None:
        if self.spectrum and node in self.spectrum[1:]:
            return None
        if node.op == "name" and node.name not in self.setting.symbolic and not self.setting.sheet.is_size(node.name):
            meaning = self.setting.derived.meaning(node.name)
            if meaning and meaning.op in FACTORS - {"spectral_norm"}:
                return None  # A factor is known by its equations.
            return meaning and self._prepared(called(meaning) if is_mean(meaning) else meaning)
        if node.op == "at" and not node.reads_locals:
            return self._prepared(transform(self.setting.unfolded(node, keep=self.setting.may_be_opaque), _tidied))
        return self._opened(node) if node.op == "call" or node.function in WRITTEN_OUT else None

    def _opened(self, node: Node) -> Node:
        return self._prepared(
            called(node) if node.op == "call" else formula(WRITTEN_OUT[node.function], x=node.args[0])
        )

    def _opening(self, name: str) -> Callable[[Node, Aim], Node | None]:
        return lambda node, aim: self._opened(node) if name in (node.function, node.name) else None

    def _prepared(self, node: Node) -> Node:
        return indexed(with_means(self.setting, self.spectrum.lettered(node) if self.spectrum else node))

    def all(self) -> list[Law]:
        return [*self._known(), *self._declared(), *self._definitions(), *self._spectral(), *self._factorised()]

    def _spectral(self) -> Iterator[Law]:
        if not self.spectrum:
            return
        matrix, q, values, diagonal = self.spectrum
        yield equation(("the spectral decomposition",), matrix, self.spectrum.product, 0.5)
        yield self._symmetry(diagonal)
        yield from self._orthogonality(q)
        square = build.power(build.make("det", q), build.TWO)
        yield equation((q, " is orthogonal"), square, build.ONE, 0.5, is_eager=True)
        yield equation(_definition(diagonal), build.make("diag", values), diagonal, 0.5)
        if diagonal.op == "name":
            yield equation(_definition(diagonal), diagonal, build.make("diag", values), 1)

    def _factorised(self) -> Iterator[Law]:
        """The equations that define a Cholesky factor, a root and the singular value decomposition."""
        derived = self.setting.derived
        own = {
            derived.typed(name): self.setting.sheet.node(name)
            for name in reversed([*self.setting.sheet.definitions])
            if name not in self.setting.sheet.broken
        }
        found = [derived.formula_of(part) for part in self.parts]
        for factor in dict.fromkeys(part for part in found if part.op in FACTORS - {"spectral_norm"}):
            source, letter = self._prepared(factor.args[0]), own.get(factor, factor)
            if letter is not factor and factor in self.parts:
                yield equation(_definition(letter), factor, letter, 0.3)
            if factor.op == "cholesky":
                yield from self._both_ways(
                    ("the Cholesky factorisation",), build.times(letter, build.transpose(letter)), source, 0.5
                )
                volume = indexed(build.make("reduce", build.make("diagonal", letter), kind="prod"))
                yield equation((letter, " is triangular"), build.make("det", letter), volume, 0.5)
            elif factor.op == "matroot":
                yield from self._both_ways(
                    (letter, " is a square root of ", source), build.times(letter, letter), source, 0.5
                )
                yield self._symmetry(letter)
        for source in dict.fromkeys(part.args[0] for part in found if part.op in SINGULAR):
            u, s, v = (own.get(part, part) for part in (build.make(op, source) for op in SINGULAR))
            whole = multiplied([u, build.make("diag", s), build.transpose(v)])
            yield from self._both_ways(("the singular value decomposition",), self._prepared(source), whole, 0.5)
            gain = build.make("spectral_norm", source)
            yield equation(("the spectral norm is the largest singular value",), gain, build.index(s, build.ONE), 0.5)
            for q in (u, v):
                if q.shape.rows == q.shape.cols:
                    yield from self._orthogonality(q)
                    continue
                gram, unit = build.times(build.transpose(q), q), build.make("eye", build.cols(q))
                self.checker.units.add(key(gram))
                outer, whole = build.times(q, build.transpose(q)), build.make("eye", build.rows(q))
                if self.checker.are_equal(build.rows(q), build.cols(q)):
                    self.checker.units.add(key(outer))
                    yield equation((q, " is orthogonal"), outer, whole, 0.5, is_eager=True)
                yield equation((q, " has orthonormal columns"), gram, unit, 0.5, is_eager=True)

    def _orthogonality(self, q: Node) -> Iterator[Law]:
        flipped, unit = build.transpose(q), build.make("eye", build.rows(q))
        products = (build.times(flipped, q), unit), (build.times(q, flipped), unit)
        self.checker.units.update(key(old) for old, _ in products)
        for old, new in (*products, (build.make("inv", q), flipped), (build.make("inv", flipped), q)):
            yield equation((q, " is orthogonal"), old, new, 0.5, is_eager=True)

    def _both_ways(self, reason: Phrase, left: Node, right: Node, cost: float) -> Iterator[Law]:
        for old, new in ((left, right), (right, left)):
            if new.op == "eye":
                self.checker.units.add(key(old))
            if (
                (v := old.args[0] if old.op == "norm" else inside_squared_norm(old))
                and v.shape.is_column
                and not new.free
            ):
                square = product(new).raised(2 if old.op == "norm" else 1).node()
                yield equation(reason, build.times(build.flipped(v), v), square, cost)
            if old.free and old.op not in ("eye", "zeros") and (old.shape == new.shape or new is build.ZERO):
                yield from self._with_transpose(reason, old, new, cost + (length(new) > length(old)) / 2)

    def _with_transpose(self, reason: Phrase, old: Node, new: Node, cost: float) -> Iterator[Law]:
        def plain(part: Node) -> Node:
            inner = part.args[0] if part.op == "transpose" else part
            return inner if (inner.args[0] if inner.op == "inv" else inner) in self.symmetric else part

        yield equation(reason, old, new, cost)
        if old.op == "matpow" and (run := written_power(old, None)) and run.op == "matmul":
            yield replace(equation(reason, run, new, cost + 0.3), first=equation(("write as a power",), run, old, 0))
        if old.op in ("matmul", "mul") and not old.is_scalar:
            flipped = [transposed_terms(side) for side in (old, new)]
            old, new = (transform(side, plain) for side in flipped)
            yield equation(
                (*reason, ", transposed", *[", and symmetry"] * (flipped != [old, new])), old, new, cost + 0.5
            )

    def _without_inverse(self, name: Node, meaning: Node) -> Iterator[Law]:
        """w = (A + B)⁻¹b also says that Aw = b − Bw."""
        whole = product(meaning)
        for step in (1, -1) if whole.chain else ():
            inverse, *rest = whole.chain[::step]
            if inverse.op == "inv" and (rest or is_sum(inverse.args[0])):
                matrix = inverse.args[0]
                total = whole._replace(chain=tuple(rest[::step]) or (build.make("eye", build.rows(matrix)),))
                said = build.compare("=", product_of([matrix, name][::step]).node(), total.node())
                reason: Phrase = ("as ", said, ", by the definition of ", name)
                parts = [product_of([term.node(), name][::step]) for term in terms(matrix)]
                for part in [part for part in parts if len(part.merged().chain) > 1][:1]:
                    others = [other.scaled(-1) for other in parts if other is not part]
                    yield from self._with_transpose(reason, part.node(), added([total, *others], name), 0.8)

    def _known(self) -> Iterator[Law]:
        setting = self.setting
        own = {condition.node for condition in setting.sheet.assumptions}
        for lemma in setting.lemmas:
            is_granted = all(need in own or self.checker.grants(need) for need in lemma.conditions)
            if is_granted and set(lemma.givens) <= set(setting.givens):
                left, right = (self._prepared(setting.derived.lower(side)) for side in lemma.sides)
                yield from self._both_ways((lemma.name,), left, right, 0.2)
                (x, *others) = [*(left.free | right.free), build.ZERO]
                is_arbitrary = x.op == "name" and not (lemma.conditions or setting.sheet.properties(x.name))
                if is_arbitrary and len(others) == 1 and left.is_scalar and x.name not in setting.sheet.definitions:
                    yield from _instances((lemma.name,), terms(build.sub(left, right)), x)
        for assumed in (condition.node for condition in setting.sheet.assumptions):
            for part in split_and(assumed):
                if part.relation == "=":
                    left, right = (self._prepared(setting.derived.lower(side)) for side in part.args)
                    yield from self._both_ways(("as ", part), left, right, 0.3)

    def _declared(self) -> Iterator[Law]:
        cited = [lemma.sides for lemma in self.setting.lemmas]
        yield from (self._symmetry(node) for node in self.symmetric if (build.transpose(node), node) not in cited)
        if self.symmetric:
            turned = "a scalar is its own transpose; symmetry"
            collect = partial(collect_transposes, symmetric=self.symmetric)
            yield Law(turned, SUMS, collect, cost=0.6, is_basic=True)
            yield Law(turned, PRODUCTS, partial(scalar_transposed, symmetric=self.symmetric), cost=1.2, is_basic=True)
            yield Law("exchange the indices, by symmetry", SUMS, sum_laws.mirrored(self.symmetric), is_basic=True)
        for node in self.names:
            if "orthogonal" in self.setting.sheet.properties(node.name):
                yield from self._orthogonality(node)

    def _is_plainly_symmetric(self, node: Node) -> bool:
        """Whether it is declared so, or is so at a glance. Anything more would itself need a proof."""
        if meaning := self.meanings.get(node):
            return self.setting.kind != "symmetric" and all(map(self._is_own_transpose, terms(meaning)))
        declared = {"symmetric", "positive definite", "positive semidefinite", "diagonal"}
        return node.op in ("eye", "diag") or bool(declared & self.setting.sheet.properties(node.name))

    def _is_own_transpose(self, term: Product) -> bool:
        return bool(term.chain) and all(
            a is build.flipped(b) or (a is b and self._is_plainly_symmetric(a))
            for a, b in zip(term.chain, term.chain[::-1])
        )

    def _symmetry(self, matrix: Node) -> Law:
        def rewrite(node: Node, aim: Aim) -> Node | None:
            is_inverse = node.args[0] is build.make("inv", matrix) and self.setting.kind != "symmetric"
            return node.args[0] if node.args[0] is matrix or is_inverse else None

        return Law(
            (matrix, " is symmetric"),
            ("transpose",),
            rewrite,
            cost=0.3,
            is_eager=True,
            is_minor=True,
            is_basic=not matrix.args and matrix not in self.meanings,
        )

    def _definitions(self) -> Iterator[Law]:
        functions: dict[str, Node] = {}
        totals: dict[str, list[Law]] = {}
        for node, meaning in self.meanings.items():
            name = node.function or node.name
            shown = node if node.op == "name" else name if node.function or node.is_built_in else build.name(name)
            if is_barred(node):
                name = shown = "the mean"
                yield Law(_definition(shown), ("call",), self._opening(node.name), opens=shown, is_basic=True)
            elif node.op == "name":
                yield from [_beside_inverse(node, meaning)] * ("inv" in heads_in(meaning))
                yield replace(
                    equation(_definition(shown), node, meaning, 1), heads=("name",), is_partial=False, opens=shown
                )
                yield from self._without_inverse(node, meaning)
                if meaning.args and meaning.op not in ("matrix", "vcat", "hcat"):
                    yield replace(equation(_definition(shown), meaning, node, 0.8, in_part=False), is_partial=False)
                if meaning.op == "matmul":
                    yield from list(self._with_transpose(_definition(shown), meaning, node, 0.4))[1:]
            elif node.op == "at":
                yield replace(equation(("substitution",), node, meaning, 0.5), heads=("at",), is_partial=False)
            elif functions.setdefault(name, node) is node:
                yield Law(
                    _definition(shown), (node.function or "call",), self._opening(name), opens=shown, is_basic=True
                )
            if node.op != "at" and (total := _solved_for_sum(node, meaning)):
                totals.setdefault(name, []).append(equation(_definition(shown), *total, 0.3))
        yield from (replace(laws[0], rewrite=_any_of(laws)) for laws in totals.values())


def _solved_for_sum(name: Node, meaning: Node) -> tuple[Node, Node] | None:
    """A mean m = Σx/n also says that Σx = nm."""
    whole = product(meaning)
    loops = list(filter(is_sigma, (*[base for base, k in whole.scalars if k == 1], *whole.chain)))
    if len(loops) != 1 or loops[0] is meaning or not whole.number or whole.chain not in ((), (loops[0],)):
        return None
    return loops[0], multiplied([whole.without(loops[0]).coefficient.raised(-1).node(), name])


def _any_of(laws: list[Law]) -> Callable[[Node, Aim], Node | None]:
    return lambda node, aim: next(filter(None, (law.rewrite(node, aim) for law in laws)), None)
