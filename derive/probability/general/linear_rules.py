"""The rules that rest on linearity: constants, sums, covariances from their definition, and sums over a plate."""

from __future__ import annotations

from collections.abc import Callable

from derive.algebra.simplify.terms import filled
from derive.algebra.written import Product, factors, is_sigma, joined, key, length, product, summands
from derive.core import build
from derive.core.queries import Query, is_event, whole
from derive.core.substitute import replaced, substitute, transform
from derive.core.tree import Node
from derive.probability.general.general_model import GeneralModel, Group
from derive.probability.general.linear_parts import Summand, summands_of, taken_out, total
from derive.probability.general.moment_forms import (
    COVARIANCES,
    MOST_FACTORS,
    Rewritten,
    covariance,
    deviation,
    expected,
    is_deviation,
    queries_in,
    query_key,
    untransposed,
)
from derive.probability.model.common_formulas import outer


class LinearRules:
    """Each public method is a rule: a new formula for a query, or None. `is_basic` keeps to the definitions."""

    def __init__(self, known: GeneralModel, is_basic: bool) -> None:
        self.known, self.is_basic = known, is_basic

    def _varies(self, query: Query) -> Callable[[Node], object]:
        given = tuple(part for part in query.conditions if not is_event(part))
        return lambda node: self.known.leaves(node, given)

    def _linear(self, subject: Node, query: Query, mean: Callable[[Node, Group], Node], keeps: bool = False) -> Node:
        varies = self._varies(query)
        terms = [own for own in self._summands(subject, query, keeps) if mean is expected or varies(own.product.node())]
        return total(terms, subject, lambda term: taken_out(term, varies, lambda u: mean(u, query.conditions)))

    def _summands(self, subject: Node, query: Query, keeps: bool) -> list[Summand]:
        varies, taken = self._varies(query), frozenset(free.name for free in query.node.free)
        return summands_of(subject, lambda part: varies(part) and not (keeps and is_deviation(part, query)), taken)

    def _is_compound(self, u: Node, query: Query) -> bool:
        return key(self._linear(u, query, deviation)) != key(deviation(u, query.conditions))

    def _is_centred(self, query: Query) -> bool:
        """Whether each term of its subject is a product of two deviations, and so a covariance."""
        if (
            self.is_basic
            or query.kind != "E"
            or not any(is_deviation(part, query) for part in query.subjects[0].walk())
        ):
            return False
        pairs = [self._pair(own.product, query) for own in self._summands(query.subjects[0], query, True)]
        return all(len(pair) == 2 and all(is_deviation(untransposed(part), query) for part in pair) for pair in pairs)

    def _pair(self, term: Product, query: Query) -> list[Node]:
        """The factors that vary, each as often as it stands."""
        varies = self._varies(query)
        scalars = [
            (base, k) if 0 < k <= MOST_FACTORS else (build.power(base, build.number(k)), 1) for base, k in term.scalars
        ]
        return [
            part
            for base in (*[b for b, k in scalars for _ in range(k)], *term.chain)
            for part in factors(base)
            if varies(part)
        ]

    def _two_factors(self, query: Query) -> tuple[Node, Node] | None:
        """u and v, of E[uvᵀ]."""
        pair = (
            [untransposed(part) for part in self._pair(product(query.subjects[0]), query)] if query.kind == "E" else []
        )
        for u, v in (pair, pair[::-1]) if len(pair) == 2 else ():
            if u.shape.is_column and v.shape.is_column and key(outer(u, v)) == key(query.subjects[0]):
                return u, v
        return None

    def constant(self, query: Query) -> Rewritten:
        if query.kind not in ("E", *COVARIANCES) or all(map(self._varies(query), query.subjects)):
            return None
        if query.kind == "E":
            return query.subjects[0], "take out what is known" if query.conditions else "the mean of a constant"
        return filled("zeros", query.node), "a constant does not vary"

    def uncorrelated(self, query: Query) -> Rewritten:
        if query.kind != "Cov" or any(map(is_event, query.conditions)):
            return None
        u, v = query.subjects
        if self.known.are_independent((u,), (v,), query.conditions):
            return filled("zeros", query.node), "independence"
        turned = covariance(u, v, query.conditions)
        is_same = turned.name == "Cov" or self._is_compound(u, query) or self._is_compound(v, query)
        return None if is_same else (turned, "the definition of covariance")

    def defined(self, query: Query) -> Rewritten:
        if query.kind not in COVARIANCES or any(map(is_event, query.conditions)):
            return None
        if not self.is_basic and not any(self._is_compound(u, query) for u in query.subjects):
            return None
        u, v = (deviation(query.subjects[end], query.conditions) for end in (0, -1))
        return expected(
            outer(u, v), query.conditions
        ), f"the definition of {'co' * (query.node.name == 'Cov' or not u.is_scalar)}variance"

    def centred(self, query: Query) -> Rewritten:
        def change(part: Node) -> Node:
            if is_deviation(part, query) and self._is_compound(part.args[0], query):
                return self._linear(part.args[0], query, deviation)
            return part if part.op == "query" else build.rebuild(part, list(map(change, part.args)))

        if not self._is_centred(query):
            return None
        return query._replace(subjects=(change(query.subjects[0]),)).node, "linearity of expectation"

    def recognised(self, query: Query) -> Rewritten:
        pair = self._is_centred(query) and self._two_factors(query)
        if not pair or not all(is_deviation(part, query) for part in pair):
            return None
        found = covariance(pair[0].args[0], pair[1].args[0], query.conditions)
        return found, f"the definition of {'co' * (found.name != 'Var' or not found.is_scalar)}variance"

    def expanded(self, query: Query) -> Rewritten:
        if query.kind != "E" or not self._varies(query)(subject := query.subjects[0]):
            return None
        keeps = self._is_centred(query)
        for part in subject.walk():
            sides = part.args[:1] * 2 if part.op == "pow" else part.args if part.op in ("mul", "matmul") else ()
            if sides and all(map(self._varies(query), sides)):
                terms = [self._summands(u.args[0] if u.op == "norm" else u, query, keeps) for u in sides]
                # A line of its own is only for a product of random sums.
                if any(own[1:] or own[0].loops for own in terms):
                    line = total(self._summands(subject, query, keeps), subject)
                    return (
                        (Query("E", (line,), query.conditions).node, "multiply out")
                        if key(line) != key(subject)
                        else None
                    )
        return None

    def linearity(self, query: Query) -> Rewritten:
        if query.kind != "E":
            return None
        line = self._linear(query.subjects[0], query, expected, self._is_centred(query))
        if line.op == "query" and query_key(line) == query_key(query.node) and length(line) >= length(query.node):
            return None
        if line.name == "P":
            return line, "the mean of an indicator"
        is_known = any(
            self.known.leaves(base)
            for own in self._summands(query.subjects[0], query, False)
            for base, _ in own.product.scalars
            if not self._varies(query)(base)
        )
        return line, "linearity; take out what is known" if is_known else "linearity of expectation"

    def _diagonal(self, reasons: list[str], node: Node) -> Node:
        """Σⱼ c Cov(xᵢ, xⱼ) is its term at j = i, and the rest, which are 0 or all alike."""
        if not is_sigma(node) or node.args[3] is not build.ALWAYS or node.args[1].args[:1] != (build.ONE,):
            return node
        j, source, body, _ = node.args

        def summed(term: Node) -> Node | None:
            own = product(term)
            for query in map(untransposed, (*[base for base, k in own.scalars if k == 1], *own.chain)):
                if query.op != "query" or query.name != "Cov" or query.args[3:]:
                    continue
                sides = query.args[1:]
                picks, leaves = {*map(self.known.position, sides)}, self.known.leaves(Node("roots", sides))
                i = (picks - {j}).pop() if j in picks and len(picks) == 2 else None
                if not i or j in i.free or not all(source.shape.rows in whole(leaf).shape for leaf in leaves):
                    continue
                if self.known.has_independent_entries(*sides):
                    reasons.append("independence: terms at different indices have covariance 0")
                    return substitute(term, {j: i})
                is_plain = i.op == "local" and not any(self.known.reads_besides(u, k) for u in sides for k in (i, j))
                if (
                    is_plain
                    and self.known.are_exchangeable(*sides)
                    and j not in replaced(term, query, filled("ones", query)).free
                ):
                    reasons.append("any two different indices have the same covariance")
                    pair = replaced(term, query, substitute(query, {i: build.ONE, j: build.TWO}))
                    return build.add(substitute(term, {j: i}), build.mul(build.sub(source.args[1], build.ONE), pair))
            return None

        terms = [(sign, term, summed(term)) for sign, term in summands(body)]
        if not any(own for *_, own in terms):
            return node
        return joined([(sign, own or build.with_argument(node, 2, term)) for sign, term, own in terms], node)

    def same_law(self, query: Query) -> Rewritten:
        """A moment at any index is that at the first; and the moments of a whole plate."""
        parts, known = (*query.subjects, *query.conditions), self.known
        pick = known.position(*parts)
        if pick and pick is not build.ONE and known.are_exchangeable(*parts) and not any(map(queries_in, parts)):
            firsts = {leaf: replaced(leaf, pick, build.ONE) for part in parts for leaf in known.leaves(part)}
            return transform(query.node, lambda part: firsts.get(part, part)), "they have the same distribution"
        x = parts[0]
        plate = known.plate(x) if x.op == "name" and not parts[1:] and known.are_exchangeable(x) else None
        if not plate or plate.node.args[1] is not build.ALL and not x.shape.is_column:
            return None
        first = Query(query.kind, (substitute(plate.node, {plate.loops[0][0]: build.ONE}),)).node
        if query.kind == "E":
            ones = filled("ones", x) if first.is_scalar else build.make("ones", build.ONE, build.cols(x))
            return build.times(first, ones), "they have the same distribution"
        if query.kind != "Var" or not known.has_independent_entries(x):
            return None
        return build.mul(first, build.make("eye", build.rows(x))), "the entries are independent and alike"

    def entries(self, query: Query) -> Rewritten:
        """E[xᵢ] is an entry of E[x], and Cov(xᵢ, yⱼ) one of Cov(x, y)."""
        if query.kind in ("E", *COVARIANCES) and all(u.op == "matrix" for u in query.subjects):
            (us, *_, vs), given = [u.args for u in query.subjects * 2], query.conditions
            if query.kind == "E":
                return build.rebuild(query.subjects[0], [expected(u, given) for u in us]), "entry by entry"
            return build.matrix([covariance(u, v, given) for u in us for v in vs], len(vs)), "entry by entry"
        is_picked = all(u.op == "index" and u.is_scalar and whole(u).shape.is_column for u in query.subjects)
        if not is_picked or query.kind not in ("E", *COVARIANCES) or query.conditions:
            return None
        wholes, picks = [whole(u) for u in query.subjects], [u.args[1] for u in query.subjects]
        if any(map(self.known.leaves, picks)) or any(map(self.known.work.model.read_by, wholes)):
            return None
        if query.kind == "E":
            return build.index(expected(wholes[0]), picks[0]), "entry by entry"
        return build.index(covariance(wholes[0], wholes[-1]), picks[0], picks[-1]), "entry by entry"
