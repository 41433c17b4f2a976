"""The sign that a reader can see in a formula, with the reasons that a textbook gives for it."""

from __future__ import annotations

from fractions import Fraction
from typing import NamedTuple

from derive.algebra import sign_sets
from derive.algebra.normal.signs import OF_RELATION
from derive.algebra.properties.sign import constant
from derive.algebra.sign_sets import ANY, NEGATIVE, NIL, NONNEGATIVE, NONPOSITIVE, POSITIVE
from derive.algebra.written import is_square, printed_size
from derive.core import build
from derive.core.declared import described, directions, properties, split_name
from derive.core.functions import FUNCTIONS
from derive.core.steps import Link, Phrase
from derive.core.tree import Node, Shape
from derive.core.unparse import unparse
from derive.prove.bounding.bench import Bench
from derive.prove.bounding.proof_phrases import merged
from derive.prove.bounding.reshaping import Factors, Loops, bare_matrices, factors, matrix_factors, squared

RELATIONS = {POSITIVE: ">", NONNEGATIVE: ">=", NIL: "=", NONPOSITIVE: "<=", NEGATIVE: "<"}
_NEVER_NEGATIVE = {
    "norm": "a norm",
    "spectral_norm": "a norm",
    "abs": "an absolute value",
    "sqrt": "a square root",
    "relu": "relu",
}
_TOTALS = {"integral": "integral", "series": "sum"}
# The sign of a longer formula than this is not stated without an argument.
LONGEST_STATED = 8


class Signed(NamedTuple):
    signs: int
    reasons: tuple[Phrase, ...] = ()


def against_zero(bench: Bench, node: Node, relation: str, loops: Loops = (), given: Node | None = None) -> Link | None:
    """The last line of a chain that compares the node with zero, if the way it is written shows that.

    `given` is a strict comparison that is in force.
    """
    for is_strict in dict.fromkeys((False, "=" not in relation)):
        found = _Reading(bench, is_strict, given).signed(node, loops)
        if not found.signs & ~OF_RELATION[relation]:
            return Link(relation, build.ZERO, merged(found.reasons))
    return None


def cited_form(bench: Bench, node: Node, loops: Loops) -> Phrase:
    """Why the node is not negative, if it is uᵀMu for an M that an earlier claim has shown to be semidefinite."""
    if node.op != "matmul" or not any(lemma.kind in ("psd", "pd") for lemma in bench.earlier):
        return ()
    parts = bare_matrices(node)
    for depth in range(1, min(bench.mirrored(parts, loops), (len(parts) - 1) // 2) + 1):
        centre = Factors(matrices=parts[depth:-depth]).node
        if cited := bench.cited_semidefinite(centre, loops):
            return (centre, f" is positive semidefinite, by {cited}")
    return ()


def cause(bench: Bench, node: Node) -> Phrase:
    """Which property of a declared function its first derivative gets its sign from, or its second."""
    function, by = split_name(node.name)
    if not by or not bench.properties(node):
        return ()
    has = properties(bench.setting.sheet.signatures[function], ())
    said = described(has, *(("convex", "concave") if by[1:] else ("nondecreasing", "nonincreasing")))
    return (", as ", build.local(function), f" is {said}") if said else ()


class _Reading(NamedTuple):
    bench: Bench
    # Whether it matters that a part is not zero.
    is_strict: bool
    given: Node | None

    def signed(self, node: Node, loops: Loops) -> Signed:
        if self.given and node.op == "sub":
            a, b = self.given.args
            are_squared = node.args == (squared(a), squared(b)) and all(map(self.bench.is_nonnegative, (a, b)))
            if node.args == (a, b) or are_squared:
                return Signed(OF_RELATION[self.given.relation], ((self.given,),))
        found = self._by_parts(node, loops)
        if found.signs in RELATIONS and not (self.is_strict and found.signs & NIL):
            return found
        stated = self._stated(node, loops)
        return stated if stated.signs in RELATIONS and stated.signs != found.signs else found

    def _by_parts(self, node: Node, loops: Loops) -> Signed:
        args = node.args
        match node.op:
            case "number" | "pi":
                return Signed(self.bench.signs(node))
            case "neg":
                inner = self.signed(args[0], loops)
                return inner._replace(signs=sign_sets.times(inner.signs, NEGATIVE))
            case "sub" if ordered := self._by_monotony(args[0], args[1], loops):
                return ordered
            case "add" | "sub" | "mul" | "div":
                a, b = (self.signed(arg, loops) for arg in args)
                second = sign_sets.times(b.signs, NEGATIVE) if node.op == "sub" else b.signs
                second = sign_sets.raised(second, -1) if node.op == "div" else second
                combine = sign_sets.plus if node.op in ("add", "sub") else sign_sets.times
                return Signed(combine(a.signs, second), a.reasons + b.reasons)
            case "pow":
                return self._of_power(node, loops)
            case "fold" if self.is_strict and (weighted := self._of_weighted_squares(node, loops)):
                return weighted
            case "fold" if node.kind in ("sum", "max", "min"):
                each = self.signed(args[2], (*loops, node))
                may_be_empty = args[3] is not build.ALWAYS or not self.bench.is_positive(build.rows(args[1]), loops)
                return each._replace(signs=sign_sets.plus(each.signs, each.signs) | NIL * may_be_empty)
            case "integral" | "series" if self.bench.signs(node, loops) == NONNEGATIVE and not self.is_strict:
                return Signed(NONNEGATIVE, ((args[1], " is never negative, so nor is its " + _TOTALS[node.op]),))
            case "map" if node.function == "exp":
                return Signed(POSITIVE, (("an exponential is positive",),))
            case "map" if node.function == "log" and printed_size(node) <= LONGEST_STATED:
                signs = self.bench.signs(build.sub(args[0], build.ONE), loops)
                if signs in RELATIONS:
                    return Signed(signs, ((build.compare(RELATIONS[signs], args[0], build.ONE),),))
            case "apply" | "apply_each" if because := cause(self.bench, node):
                signs = sign_sets.declared(self.bench.properties(node))
                if signs in RELATIONS:
                    return Signed(signs, ((build.compare(RELATIONS[signs], node, build.ZERO), *because),))
            case "norm" if self.is_strict and (why := self._not_zero(bare_matrices(args[0]), loops)):
                return Signed(POSITIVE, tuple(why))
            case "map" | "norm" | "spectral_norm" if name := _NEVER_NEGATIVE.get(node.function or node.op):
                return Signed(NONNEGATIVE, ((f"{name} is not negative",),))
            case "index" if args[1] is args[2] and self._is_semidefinite(args[0]):
                unit = build.name(f"e_{unparse(args[1])}", Shape(args[0].shape.rows, build.SINGLE))
                form = build.compare("=", node, build.times(build.times(build.transpose(unit), args[0]), unit))
                reason: Phrase = (form, " for the unit vector ", unit, ", and ", args[0], " is positive semidefinite")
                return Signed(NONNEGATIVE, (reason,)) if not args[1].args else Signed(ANY)
            case "det" if "positive definite" in self.bench.declared(args[0]):
                reason = ("it is the product of the eigenvalues of ", args[0], ", which are positive")
                return Signed(POSITIVE, (reason,))
            case "tr":
                return self._of_trace(args[0])
            case "matmul" if cited := cited_form(self.bench, node, loops):
                return Signed(NONNEGATIVE, (cited,))
            case "matmul":
                return self._of_form(node, loops)
            case "name" | "call" if (found := self.bench.opened(node)) and not self._is_probability(node):
                return self.signed(found[0], loops)
        return Signed(ANY)

    def _by_monotony(self, a: Node, b: Node, loops: Loops) -> Signed | None:
        """f(x) − f(y), for a declared f that is monotone."""
        has = self.bench.properties(a) if a.op == b.op == "apply_each" and a.name == b.name and not a.args[1:] else ()
        if not directions(has) or (inner := self.signed(build.sub(*a.args, *b.args), loops)).signs not in RELATIONS:
            return None
        said = (build.local(a.name), f" is {described(has, 'nondecreasing', 'nonincreasing')}")
        signs = self.bench.signs(build.sub(a, b), loops)
        return Signed(signs, (*inner.reasons, said)) if signs in RELATIONS else None

    def _of_power(self, node: Node, loops: Loops) -> Signed:
        base, exponent = node.args[0], constant(node.args[1])
        is_even = exponent is not None and exponent % 2 == 0
        if is_even and not self.is_strict:
            kind = "an even power" if exponent != 2 else "a squared norm" if base.op == "norm" else "a square"
            return Signed(NONNEGATIVE, ((f"{kind} is not negative",),))
        inner = self.signed(base, loops)
        if is_even and inner.signs not in (POSITIVE, NEGATIVE):
            return self._replace(is_strict=False)._of_power(node, loops)
        if exponent:
            return inner._replace(signs=sign_sets.raised(inner.signs, exponent))
        return Signed(ANY) if inner.signs & NEGATIVE else inner._replace(signs=inner.signs | POSITIVE)

    def _of_weighted_squares(self, node: Node, loops: Loops) -> Signed | None:
        """Σ dᵢvᵢ², where each dᵢ is positive and v is not zero."""
        i, source, term, chosen = node.args
        whole = factors(term)
        for place, part in enumerate(whole.above if node.kind == "sum" and chosen is build.ALWAYS else ()):
            if is_square(part) and part.args[0].op == "index" and i not in (v := part.args[0].args[0]).free:
                is_all = part.args[0] is build.index(v, i) and source is build.span(build.ONE, build.rows(v))
                weight = self.signed(whole.without(place).node, (*loops, node))
                if is_all and v.shape.is_column and weight.signs == POSITIVE and (why := self._not_zero((v,), loops)):
                    return Signed(POSITIVE, (*weight.reasons, ("some ", part.args[0], " is not zero, as ", *why[0])))
        return None

    def _of_form(self, node: Node, loops: Loops) -> Signed:
        """uᵀAu, for an A that is declared semidefinite."""
        bench, whole = self.bench, matrix_factors(node)
        parts, half = whole.matrices, len(whole.matrices) // 2
        if len(parts) % 2 == 0 or bench.mirrored(parts, loops) < half:
            return Signed(ANY)
        scale, declared = self.signed(whole.scaling(build.ONE), loops), bench.declared(parts[half])
        if not declared & {"positive semidefinite", "negative semidefinite"}:
            return Signed(ANY)
        is_definite = "positive definite" in declared
        own = NONPOSITIVE if "negative semidefinite" in declared else NONNEGATIVE
        kind = f" is {'negative' if 'negative semidefinite' in declared else 'positive'} {'semi' * (not is_definite)}"
        reasons: list[Phrase] = [(parts[half], f"{kind}definite", *cause(bench, parts[half]))]
        if self.is_strict and is_definite and (why := self._not_zero(parts[half + 1 :], loops)):
            own, reasons = POSITIVE, [*reasons, *why]
        return Signed(sign_sets.times(scale.signs, own), (*reasons, *scale.reasons))

    def _of_trace(self, matrix: Node) -> Signed:
        """tr(AB) and tr(AHAH), where A and B are semidefinite and H is symmetric."""
        parts = bare_matrices(matrix)

        def root(part: Node) -> Node:
            return build.make("matpow", part, build.number(Fraction(1, 2)))

        def is_semidefinite(part: Node) -> bool:
            return self._is_semidefinite(part.args[0] if part.op == "inv" else part)

        if len(parts) == 2 and all(map(is_semidefinite, parts)):
            inside: tuple[Node, ...] = (root(parts[0]), root(parts[1]))
        elif (
            len(parts) == 4
            and parts[:2] == parts[2:]
            and is_semidefinite(parts[0])
            and "symmetric" in self.bench.declared(parts[1])
        ):
            inside = (root(parts[0]), parts[1], root(parts[0]))
        else:
            return Signed(ANY)
        return Signed(NONNEGATIVE, (("the trace is ", squared(build.make("norm", Factors(matrices=inside).node))),))

    def _not_zero(self, chain: tuple[Node, ...], loops: Loops) -> list[Phrase]:
        """Why a product of matrices and a vector is not zero; nothing if that is not plain."""
        if not chain or not self.bench.is_positive(build.make("norm", chain[-1]), loops):
            return []
        *matrices, vector = chain
        reasons: list[Phrase] = [(build.compare("!=", vector, build.ZERO),)]
        for matrix in matrices:
            declared = self.bench.declared(matrix.args[0] if matrix.op == "transpose" else matrix)
            if matrix.op == "inv" or declared & {"invertible", "orthogonal"}:
                reasons.append((matrix, " is invertible"))
            elif ("full row rank" if matrix.op == "transpose" else "full column rank") in declared:
                reasons.append(("the columns of ", matrix, " are independent"))
            else:
                return []
        return reasons

    def _is_semidefinite(self, node: Node) -> bool:
        return "positive semidefinite" in self.bench.declared(node)

    def _needs_a_theorem(self, part: Node) -> bool:
        """Whether the normal form may know the part's sign for a reason that the reader has not been given."""
        return part.op in ("matmul", "tr", "det", "eigenvalues") or self._is_semidefinite(part)

    def _is_probability(self, node: Node) -> bool:
        tree = self.bench.unfolded(node)
        return (tree.args[0] if tree.op == "index" else tree).function == "sigmoid"

    def _stated(self, node: Node, loops: Loops) -> Signed:
        """A sign that the declarations or the assumptions give to a short formula."""
        bench = self.bench
        is_complement = node.op == "sub" and node.args[0] is build.ONE
        subject = node.args[1] if is_complement else node
        if self._is_probability(subject):
            return Signed(POSITIVE, (("0 < ", subject, " < 1"),))
        if printed_size(node) > LONGEST_STATED or (signs := bench.signs(node, loops)) not in RELATIONS:
            return Signed(ANY)
        if all(bench.setting.sheet.is_size(free.name) for free in node.free) and node.op in ("name", "rows", "cols"):
            return Signed(signs)
        if not bench.setting.assumptions and any(map(self._needs_a_theorem, node.walk())):
            return Signed(ANY)
        sides = node.args if node.op == "sub" else (node, build.ZERO)
        if not sides[0].free:
            sides, signs_shown = sides[::-1], sign_sets.times(signs, NEGATIVE)
            return Signed(signs, ((build.compare(RELATIONS[signs_shown], *sides),),))
        reason: Phrase = (build.compare(RELATIONS[signs], *sides),)
        # A function with poles has its sign only beyond the last of them.
        if node.op == "map" and (pole := FUNCTIONS[node.function].last_pole) is not None:
            beyond = node.args[0], build.number(pole)
            reason += (", as ", build.compare(">", *beyond)) * bench.is_positive(build.sub(*beyond), loops)
        return Signed(signs, (reason,))
