"""Converts a Real to a normal form (`Form`), to prove that it is exactly zero or to write it more simply."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from flint import fmpq

from derive.core.functions import FUNCTIONS, Function, Parity
from derive.core.rationals import as_fmpq, as_fraction
from derive.exact.numbers import identities, polynomials
from derive.exact.numbers.identities import ONE_FORM, applied, evident_sign
from derive.exact.numbers.polynomials import UNIT, Atom, Budget, Monomial, Polynomial, add_into, product, spend
from derive.exact.numbers.quotients import Form, as_exponent, conjugate, form_sum
from derive.exact.numbers.reals import HALF, ONE, TWO, Block, Number, Real, ball_at, collected
from derive.syntax.record_formulas import by_recurrence


class Depth(NamedTuple):
    """How far a form looks into sigmoids, and into blocks such as the solution of a linear system."""

    opens_sigmoids: bool
    opens_blocks: bool


SHALLOW, PRINTED, DEEP = Depth(False, False), Depth(False, True), Depth(True, True)
_SUMS = frozenset({"add", "sub", "sum"})
_BEING_READ = "being read"


class Reader:
    """Converts numbers to forms. Raises FormTooLarge once it has spent `effort` operations on terms."""

    def __init__(self, depth: Depth, effort: int) -> None:
        self.depth = depth
        self.budget = Budget(effort)

    def number(self, x: Number) -> Number:
        """The same number, rebuilt from its normal form."""
        with self.budget:
            return self.form(x).number

    def is_zero(self, x: Real) -> bool:
        """False says only that no proof was found."""
        with self.budget:
            # Collecting first saves most of the work, but a zero that only a partial sum shows needs the original.
            return self._vanishes(self.form(collected(x)).top) or self._vanishes(self.form(x).top)

    def form(self, x: Number) -> Form:
        """The normal form. Call it inside `with self.budget`."""
        if type(x) is not Real:
            assert isinstance(x, fmpq), "only an exact number has a form"
            return Form.constant(x)
        depth = self.depth
        pending = [x]
        while pending:
            real = pending[-1]
            if real.forms is None:
                real.forms = {}
            if depth in real.forms:
                pending.pop()
                continue
            waiting = [arg for arg in real.args if type(arg) is Real and depth not in (arg.forms or ())]
            if waiting and type(real.simplified) is not fmpq:
                spend(len(waiting))
                pending += waiting
            else:
                real.forms[depth] = self._read(real)
        assert x.forms is not None
        return x.forms[depth]

    def _read(self, real: Real) -> Form:
        if type(real.simplified) is fmpq:
            return Form.constant(real.simplified)
        parts = [self.form(arg) for arg in real.args]
        if real.op in _RULES:
            form = _RULES[real.op](*parts)
        elif real.op in _READER_RULES:
            form = _READER_RULES[real.op](self, real, *parts)
        else:
            form = self._by_record(FUNCTIONS[real.op], *parts)
        spend(4 + len(form))
        # A zero inside a product or a function must be found where it arises.
        may_be_zero = real.op in _SUMS and not real.flags and form.blocks and ball_at(real).contains(0)
        return Form({}) if may_be_zero and self._vanishes(form.top) else form

    def _by_record(self, record: Function, form: Form) -> Form:
        if record.parity is Parity.ODD:
            return identities.odd(record.name, form)
        point = None if self.depth is PRINTED else form.rational
        if point is None or not (line := by_recurrence(record, as_fraction(point))):
            return Form.of(applied(record.name, form))
        scale, shift, start = (Form.constant(as_fmpq(part)) for part in line)
        return scale * Form.of(applied(record.name, start)) + shift

    def _sigmoid(self, _: Real, form: Form) -> Form:
        return identities.expanded_sigmoid(form) if self.depth.opens_sigmoids else identities.sigmoid(form)

    def _tanh(self, real: Real, form: Form) -> Form:
        if self.depth is PRINTED:
            return identities.odd("tanh", form)
        return self._sigmoid(real, form.scaled(TWO)).scaled(TWO) - ONE_FORM

    def _hyperbolic(self, real: Real, form: Form) -> Form:
        if self.depth is PRINTED and not identities.is_logarithm(form):
            return identities.odd("sinh", form) if real.op == "sinh" else Form.of(applied("cosh", form, positive=True))
        rising, falling = identities.exp(form), identities.exp(-form)
        return (rising - falling if real.op == "sinh" else rising + falling).scaled(HALF)

    def _arccosine(self, _: Real, form: Form) -> Form:
        if self.depth is PRINTED and identities.usual_angle("acos", form) is None:
            return Form.of(applied("acos", form))
        return identities.pi().scaled(HALF) - identities.odd("asin", form)

    def _trigonometric(self, real: Real, form: Form) -> Form:
        if self.depth is PRINTED and form.top and (form / identities.pi()).rational is None:
            return Form.of(applied("cos", form)) if real.op == "cos" else identities.odd(real.op, form)
        sine, cosine = identities.sine_and_cosine(form)
        return sine if real.op == "sin" else cosine if real.op == "cos" else sine / cosine

    def _power(self, real: Real, base: Form, exponent: Form) -> Form:
        if (value := exponent.rational) is not None:
            return identities.power(base, as_exponent(value))
        if self.depth is not PRINTED and evident_sign(base) == 1:
            return identities.exp(exponent * identities.log(base))
        return Form.of(applied("pow", base, exponent))

    def _leaf(self, real: Real) -> Form:
        if real.op == "kink":
            return Form.of(identities.atom("kink", real.detail, lambda: real))
        node, properties = real.detail
        label = [part.detail for part in node.walk()]
        return Form.of(identities.atom("symbol", real.detail, lambda: real, label, "positive" in properties))

    def _entry(self, real: Real) -> Form:
        block, position = real.detail
        expansion = block.expand(position, self.depth.opens_blocks)
        if expansion is not None:
            return self.form(expansion)
        rest = None if block.polynomial is None else [self.form(part) for part in block.polynomial[:-1]]
        if rest is not None and any(part.bottom is not UNIT for part in rest):
            rest = None
        found = identities.atom("entry", (block, position, self.depth), lambda: real, position)
        found.blocks = (block,)
        if rest is not None and found.base is None:
            powers = (polynomials.shifted(part.top, polynomials.monomial([(found, k)])) for k, part in enumerate(rest))
            found.degree, found.base = len(rest), (-form_sum(map(Form, powers))).top
        return Form.of(found)

    def _vanishes(self, a: Polynomial) -> bool:
        # Reducing by conjugates rewrites eigenvalues, which the relations of their eigenvectors name as they stand.
        if len(Form(a).blocks) > 1 and self._follows_from_relations(a):
            return True
        a = _without_conjugates(a)
        if not a or self._follows_from_relations(a):
            return True
        a = _primitive(a, lambda _: True)
        if self._follows_from_relations(a):
            return True
        # Where a + b√c is near zero and a - b√c is not, their product has one root fewer, and is zero just as well.
        for root in reversed(polynomials.atoms_of(a)):
            if root.kind == "radical" and polynomials.by_power(a, root).keys() == {0, as_exponent(HALF)}:
                other = conjugate(a, root)
                return bool(evident_sign(Form(other))) and self._vanishes(product(a, other))
        return False

    def _follows_from_relations(self, a: Polynomial) -> bool:
        """Whether the polynomial is a rational combination of the known zeros of one block."""
        for block in Form(a).blocks:
            positions = [atom.detail[1] for atom in _entries_in(a) if atom.blocks[0] is block]
            known, key = block.relations, (self.depth, block.relation_key(positions))
            if key not in known and _BEING_READ not in known:
                # Relations are read without each other's help, or they would prove themselves and vanish.
                known[_BEING_READ] = []
                try:
                    known[key] = self._echelon([self._relation(zero) for zero in block.known_zeros(key[1])])
                finally:
                    del known[_BEING_READ]
            if _BEING_READ not in known and known[key] and not self._remainder(a, known[key]):
                return True
        return False

    def _relation(self, zero: Number) -> Polynomial:
        """The numerator of a known zero, even if it has been replaced by 0 already."""
        if type(zero) is Real and zero.op in _SUMS:
            form = _RULES[zero.op](*map(self.form, zero.args))
        else:
            form = self.form(zero)
        return _primitive(form.top, lambda atom: atom.positive)

    def _echelon(self, relations: Sequence[Polynomial]) -> list[tuple[Monomial, Polynomial]]:
        basis: list[tuple[Monomial, Polynomial]] = []
        uses = Counter(term for relation in relations for term in relation)
        for relation in relations:
            if rest := self._remainder(relation, basis):
                basis.append((min(rest, key=uses.__getitem__), rest))
        return basis

    def _remainder(self, a: Polynomial, basis: Sequence[tuple[Monomial, Polynomial]]) -> Polynomial:
        rest = dict(a)
        for pivot, relation in basis:
            if pivot in rest:
                add_into(rest, relation, -rest[pivot] / relation[pivot])
        return rest


def _primitive(a: Polynomial, may_drop: Callable[[Atom], bool]) -> Polynomial:
    """The polynomial divided by its common atoms, and cleared of negative powers other than of exponentials."""
    factor = tuple(
        (atom, exponent)
        for atom, exponent in polynomials.common_monomial(a)
        if (may_drop(atom) if exponent > 0 else atom.kind != "exp")
    )
    return polynomials.shifted(a, polynomials.inverted(factor)) if factor else a


def _entries_in(a: Polynomial) -> list[Atom]:
    return [atom for atom in polynomials.atoms_of(a) if atom.kind == "entry"]


def _without_conjugates(a: Polynomial) -> Polynomial:
    """Distinct roots x, y of p also make (p(x) - p(y))/(x - y) zero, and so on for each further root."""
    families: dict[Block, list[Atom]] = {}
    for atom in _entries_in(a):
        if atom.base is not None:
            families.setdefault(atom.blocks[0], []).append(atom)
    for roots in families.values():
        first = roots[0]
        assert first.base is not None
        relation = add_into(dict(Form.of(first, first.degree).top), first.base, -ONE)
        rules = []
        for count, (previous, root) in enumerate(zip(roots, roots[1:]), 1):
            difference: Polynomial = {}
            for exponent, layer in polynomials.by_power(relation, previous).items():
                for k in range(int(exponent)):
                    pair = polynomials.monomial([(previous, k), (root, exponent - 1 - k)])
                    add_into(difference, polynomials.shifted(layer, pair))
            relation, degree = difference, first.degree - count
            rules.append((root, degree, add_into(dict(Form.of(root, degree).top), relation, -ONE)))
        for root, degree, base in reversed(rules):
            a = polynomials.lowered(a, root, degree, base)
    return polynomials.reduced(a) if families else a


def _sign_or_step(kind: str, form: Form) -> Form:
    sign = evident_sign(form)
    if sign is None or (kind == "step" and not sign):
        return Form.of(applied(kind, form))
    return Form.constant(sign if kind == "sign" else int(sign > 0))


def _extreme(kind: str, *parts: Form) -> Form:
    sign = evident_sign(parts[0] if kind == "relu" else parts[0] - parts[1])
    if sign is None:
        return Form.of(applied(kind, *parts))
    return parts[0] if (sign > 0) == (kind != "min") else Form({}) if kind == "relu" else parts[1]


_RULES: dict[str, Callable[..., Form]] = {
    "add": Form.__add__,
    "sub": Form.__sub__,
    "mul": Form.__mul__,
    "div": Form.__truediv__,
    "neg": Form.__neg__,
    "sum": lambda *parts: form_sum(parts),
    "pi": identities.pi,
    "exp": identities.exp,
    "log": identities.log,
    "log2": lambda form: identities.log(form) / identities.log(Form.constant(2)),
    "log10": lambda form: identities.log(form) / identities.log(Form.constant(10)),
    "sqrt": lambda form: identities.power(form, as_exponent(HALF)),
    "abs": identities.absolute,
    **{name: partial(_sign_or_step, name) for name in ("sign", "step")},
    **{name: partial(_extreme, name) for name in ("relu", "max", "min")},
}
_READER_RULES: dict[str, Callable[..., Form]] = {
    "sigmoid": Reader._sigmoid,
    "tanh": Reader._tanh,
    "sinh": Reader._hyperbolic,
    "cosh": Reader._hyperbolic,
    "acos": Reader._arccosine,
    "sin": Reader._trigonometric,
    "cos": Reader._trigonometric,
    "tan": Reader._trigonometric,
    "pow": Reader._power,
    "symbol": Reader._leaf,
    "kink": Reader._leaf,
    "entry": Reader._entry,
    "long": lambda _, real: Form.constant(real.detail),
}
