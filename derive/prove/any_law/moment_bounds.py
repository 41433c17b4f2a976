"""The inequalities of probability. Each gives its instances that bear on a moment, with their hypotheses proved."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import combinations, product
from typing import NamedTuple

from derive.algebra.properties.degree import is_affine
from derive.algebra.written import is_sigma
from derive.algebra.written import product as factorised
from derive.core import build
from derive.core.queries import Query, is_event
from derive.core.sheet import Claim
from derive.core.steps import Link, Phrase, Step, listed
from derive.core.substitute import fresh_local, replaced, substitute
from derive.core.tree import Node
from derive.probability.general.moment_forms import covariance, deviation, expected, queries_in
from derive.probability.model.common_formulas import all_of, at_own_values, negation, outer, square
from derive.prove.any_law.moments_as_symbols import MomentAlgebra

_MOST_EVENTS = 4


class Bound(NamedTuple):
    low: Node
    high: Node
    reason: Phrase
    # Why the named inequality holds, where the claim may be that inequality itself.
    grounds: tuple[Step, ...] = ()


def tails(algebra: MomentAlgebra, query: Query) -> Iterator[Bound]:
    event = query.subjects[0]
    if query.kind != "P" or query.subjects[1:] or event.relation not in ("<", "<=", ">", ">=") or not event.is_scalar:
        return
    u, t = event.args[:: 1 if ">" in event.relation else -1]
    leaves, given = algebra.known.leaves, query.conditions
    if leaves(t) and not leaves(u):
        yield from (
            Bound(build.sub(build.ONE, own.high), query.node, ("the complement, and ", *own.reason))
            for own in tails(algebra, query._replace(subjects=(negation(event),)))
        )
    elif not leaves(t) and u.op == "reduce" and u.kind == "max" and u.args[0].shape.is_column:
        i = fresh_local("i", query.node)
        each = query._replace(subjects=(replaced(event, u, build.entry_of_operands(u.args[0], i)),)).node
        yield Bound(
            query.node, build.fold("sum", i, build.span(build.ONE, build.rows(u.args[0])), each), ("the union bound",)
        )
    elif not leaves(t) and algebra.holds(">", algebra.rules.reduced(t), build.ZERO):
        if u.function == "abs":
            inner, reduced = u.args[0], algebra.rules.reduced
            sides = inner.args if inner.op == "sub" and not leaves(inner.args[1]) else (inner, build.ZERO)
            if algebra.holds("=", reduced(expected(sides[0], given)), reduced(sides[1])):
                yield Bound(
                    query.node,
                    build.div(covariance(sides[0], sides[0], given), square(t)),
                    ("Chebyshev's inequality",),
                )
            yield Bound(
                query.node,
                build.div(expected(square(inner), given), square(t)),
                ("Markov's inequality for ", square(inner)),
            )
        if algebra.holds(">=", u, build.ZERO):
            yield Bound(query.node, build.div(expected(u, given), t), ("Markov's inequality for ", u))


def jensen(algebra: MomentAlgebra, query: Query) -> Iterator[Bound]:
    subject, leaves = query.subjects[0], algebra.known.leaves
    if query.kind != "E" or not subject.is_scalar:
        return
    for u in (part for part in subject.walk() if leaves(part) and part is not subject and not part.reads_locals):
        t = build.name(algebra.fresh("t"), u.shape)
        f = replaced(subject, u, t)
        if leaves(f) or is_affine(f, t) or any(t in own.free for own in queries_in(f)):
            continue
        signs = (
            word
            for word, relation in (("positive", ">"), ("nonnegative", ">="))
            if algebra.holds(relation, u, build.ZERO)
        )
        for is_concave, sign in product((False, True), dict.fromkeys(["", next(signs, "")])):
            algebra.symbol(t.name, u, frozenset([sign] * bool(sign)))
            found = algebra.proof(Claim("convex", (build.neg(f) if is_concave else f, t), algebra.place))
            # Where it has a value must be a convex set.
            tests = [test for test in found.proof.conditions if t in test.free] if found else []
            del algebra.symbols[t.name]
            if found and all(
                test.relation in ("<", "<=", ">", ">=") and is_affine(build.sub(*test.args), t) for test in tests
            ):
                yield _by_tangent(query, u, t, f, is_concave, sign)
                break


def joint_jensen(algebra: MomentAlgebra, query: Query) -> Iterator[Bound]:
    subject, variables = query.subjects[0], algebra.known.leaves(query.subjects[0])
    if query.kind != "E" or not subject.is_scalar or queries_in(subject) or {u.op for u in variables[1:]} != {"name"}:
        return
    at_means = substitute(subject, {u: expected(u, query.conditions) for u in variables})
    for f, word in ((subject, "convex"), (build.neg(subject), "concave")) if variables[0].op == "name" else ():
        found = algebra.proof(Claim("convex", (f, build.make("groups", *variables)), algebra.place))
        if found and not found.proof.conditions and not found.proof.setting.assumptions:
            sides = (at_means, query.node)[:: 1 if f is subject else -1]
            yield Bound(sides[0], sides[1], ("Jensen's inequality, as ", subject, f" is jointly {word}"))


def _by_tangent(query: Query, u: Node, t: Node, f: Node, is_concave: bool, sign: str) -> Bound:
    mean, word = expected(u, query.conditions), "concave" if is_concave else "convex"
    at_mean, slope = substitute(f, {t: mean}), fresh_local("c", query.node, shape=u.shape)
    tangent = build.add(at_mean, build.times(slope if u.is_scalar else build.transpose(slope), build.sub(u, mean)))
    where = (f" for {sign} ", t) if sign else (" in ", t)
    grounds = (
        *("As ", f, f" is {word}", *where, f", it lies {'below' if is_concave else 'above'} a tangent at ", mean),
        *(", of slope ", slope, " say. So ", build.compare("<=" if is_concave else ">=", query.subjects[0], tangent)),
        " in every outcome, and the last term has mean 0. That is Jensen's inequality.",
    )
    low, high = (query.node, at_mean) if is_concave else (at_mean, query.node)
    return Bound(
        low, high, ("Jensen's inequality, as ", f, f" is {word}", *where), (Step(grounds),) * u.shape.is_column
    )


def cauchy_schwarz(algebra: MomentAlgebra, query: Query) -> Iterator[Bound]:
    given, subject = query.conditions, query.subjects[0]
    if query.kind == "Cov" and query.node.is_scalar:
        u, v = (deviation(part, given) for part in query.subjects)
        squares = [covariance(part, part, given) for part in query.subjects]
    elif query.kind == "E" and subject.is_scalar:
        inner = subject.args[0] if subject.function == "abs" else subject
        if inner.op != "mul" or not all(map(algebra.known.leaves, inner.args)):
            return
        u, v = inner.args if inner is subject else (build.entrywise("abs", part) for part in inner.args)
        squares = [expected(square(part), given) for part in inner.args]
    else:
        return
    t = fresh_local("t", query.node)
    quadratic = [
        (True, build.mul(squares[0], square(t))),
        (False, build.mul(build.mul(build.TWO, query.node), t)),
        (True, squares[1]),
    ]
    mean_square = expected(square(build.sub(build.mul(t, u), v)), given)
    grounds = (
        Step(
            ("For every ", t),
            build.signed_sum(quadratic),
            (Link("=", mean_square, ("linearity of expectation",)), Link(">=", build.ZERO)),
        ),
        Step(
            ("A quadratic that is never negative has no positive discriminant. That is the Cauchy–Schwarz inequality.",)
        ),
    )
    reason, both = ("the Cauchy–Schwarz inequality",), build.mul(*squares)
    yield Bound(square(query.node), both, reason, grounds)
    for root in (build.entrywise("sqrt", both), build.mul(*[build.entrywise("sqrt", own) for own in squares])):
        yield Bound(build.entrywise("abs", query.node), root, reason, grounds)


def signs(algebra: MomentAlgebra, query: Query) -> Iterator[Bound]:
    """What follows from the sign of a square, and from the assumptions that hold in every outcome."""
    kind, (u, *_), given, _ = query
    if not u.is_scalar or any(map(is_event, given)) or kind not in ("E", "Var"):
        return
    if given:
        yield Bound(build.ZERO, expected(covariance(u, u, given)), ("a variance is never negative",))
        return
    for base in (base for base, k in factorised(u).scalars if k == 2 or kind == "Var"):
        yield Bound(build.ZERO, covariance(base, base), ("a variance is never negative",))
    if kind == "E" and u.op != "name":
        yield Bound(build.ZERO, covariance(u, u), ("a variance is never negative",))
    if kind == "E" and algebra.holds(">=", u, build.ZERO):
        yield Bound(build.ZERO, query.node, ("as ", build.compare(">=", u, build.ZERO), " in every outcome"))
    tests = [own for own in algebra.assumed if own.relation in ("<", "<=", ">", ">=") and own.is_scalar]
    gaps = [
        build.sub(*own.args[:: 1 if ">" in own.relation else -1]) for own in tests if u in algebra.known.leaves(own)
    ]
    gaps += [u] * (
        u.op == "name" and not algebra.known.sheet.properties(u.name).isdisjoint(("positive", "nonnegative"))
    )
    gaps = [algebra.rules.tidy(gap) for gap in gaps]
    for gap in (*[build.mul(*pair) for pair in combinations(gaps, 2)], *gaps):
        yield Bound(build.ZERO, expected(gap), ("as ", build.compare(">=", gap, build.ZERO), " in every outcome"))


def information(algebra: MomentAlgebra, query: Query) -> Iterator[Bound]:
    """Between any two of the variables that the claim names, given none or one of the others."""
    if query.kind not in ("entropy", "information"):
        return
    own = [node for node in algebra.rules.asked if node.name in ("entropy", "information")]
    parts = list(dict.fromkeys(part for node in own for part in node.args[1:] if not is_event(part)))
    pairs = [(pair, (other,)) for pair in combinations(parts, 2) for other in parts if other not in pair]
    for pair, given in [(query.subjects, query.conditions)] * (query.kind == "information") + [
        *product(combinations(parts, 2), [()]),
        *pairs,
    ]:
        node = Query("information", pair, given, query.base).node
        chance = [Query("density", at_own_values(xs), given).node for xs in (pair[:1], pair[1:], pair)]
        ratio = build.div(build.mul(*chance[:2]), chance[2])
        grounds = (
            *(
                "In nats, mutual information is the mean of ",
                build.neg(build.entrywise("log", ratio)),
                ". As −log is convex, ",
            ),
            "Jensen's inequality puts that at or above −log of the mean of the ratio, and that mean is at most 1.",
        )
        if not query.base or algebra.holds(">", query.base, build.ONE):
            yield Bound(build.ZERO, node, ("mutual information is never negative",), (Step(grounds),))


BOUNDS: tuple[Callable[[MomentAlgebra, Query], Iterator[Bound]], ...] = (
    tails,
    cauchy_schwarz,
    jensen,
    joint_jensen,
    signs,
    information,
)


def integrand(node: Node) -> Node:
    """Something whose mean is the node."""
    places = [place for place, arg in enumerate(node.args) if arg.contains("query")]
    if node.op == "query":
        kind, subjects, given, _ = Query.of(node)
        if given or kind not in ("E", "P", "Var"):
            return node
        if kind == "P":
            return all_of(subjects)
        return subjects[0] if kind == "E" else outer(*[deviation(subjects[0])] * 2)
    is_linear = node.op in ("add", "sub", "neg") or (node.op in ("mul", "matmul") and len(places) == 1)
    if is_linear or (node.op == "div" and places == [0]) or (is_sigma(node) and places == [2]):
        return build.rebuild(node, [integrand(arg) if place in places else arg for place, arg in enumerate(node.args)])
    return node


def in_every_outcome(algebra: MomentAlgebra, relation: str, left: Node, right: Node) -> list[Step] | None:
    """Why left and right are so related, case by case on their events; None if that is not proved."""
    leaves, sides = algebra.known.leaves, Node("roots", (algebra.plain(left), algebra.plain(right)))
    tests = [
        part
        for part in sides.walk()
        if part.op == "compare" and part.is_scalar and leaves(part) and not part.reads_locals
    ]
    events = [test for place, test in enumerate(tests) if negation(test) not in tests[:place]]
    if len(events) > _MOST_EVENTS:
        return None
    typed = {algebra.plain(part): part for side in (left, right) for part in side.walk() if is_event(part)}
    cases: list[Phrase] = []
    for truths in product((True, False), repeat=len(events)):
        case = [event if holds else negation(event) for event, holds in zip(events, truths)]
        low, high = (algebra.rules.tidy(_settled(side, case, algebra.plain)) for side in (left, right))
        stated = [typed[event] if holds else negation(typed[event]) for event, holds in zip(events, truths)]
        if algebra.holds(relation, low, high, given=case if low.free or high.free else ()):
            cases.append(("if ", *listed(list(zip(stated))), ", it says that ", build.compare(relation, low, high)))
        elif not any(
            algebra.holds(negation(one).relation, *one.args, given=[e for e in case if e is not one]) for one in case
        ):
            return None
    detail = (
        (": ", *listed(cases, "; ", "; "))
        if 0 < len(events) <= 2
        else (", as each case of the events shows",) * bool(events)
    )
    return [Step(("In every outcome, ", build.compare(relation, left, right), *detail, "."))]


def _settled(node: Node, case: list[Node], plain: Callable[[Node], Node]) -> Node:
    if node.op == "compare" and node.is_scalar and {plain(node), negation(plain(node))} & {*case}:
        return build.number(int(plain(node) in case))
    node = node if node.op == "query" else build.rebuild(node, [_settled(arg, case, plain) for arg in node.args])
    if node.op == "logic" and all(arg.op == "number" for arg in node.args):
        values = [arg.value for arg in node.args]
        return build.number(int({"and": all(values), "or": any(values), "not": not any(values)}[node.kind]))
    return node
