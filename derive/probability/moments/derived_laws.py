"""The laws of expressions: of affine maps of normal variables, of sums within a family, and of maxima and minima."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce

from derive.algebra.simplify import simplify
from derive.algebra.simplify.as_written import negative, plus, product, summands, transposed
from derive.core import build
from derive.core.programme import conjuncts
from derive.core.queries import Query, is_event, law
from derive.core.steps import Phrase
from derive.core.substitute import fresh_local, replaced, substitute
from derive.core.tree import Node
from derive.probability.model.common_formulas import negation, settled
from derive.probability.model.stated_laws import Law
from derive.probability.moments.model_view import ModelView
from derive.solve.by_hand.rearranging import simplified


def transposed_inside(node: Node) -> Node:
    """The transpose, taken inside sums and products."""
    if node.op == "matmul" and not node.is_scalar:
        return build.times(*map(transposed_inside, reversed(node.args)))
    return (
        build.rebuild(node, list(map(transposed_inside, node.args)))
        if node.op in ("add", "sub") and not node.is_scalar
        else transposed(node)
    )


def affine_part(view: ModelView, u: Node) -> tuple[Node, Node, Node]:
    """(A, x, b) with u = Ax + b, where x is a column and A and b are not random. b may be a scalar."""
    scale, core, shift = build.ONE, u, build.ZERO
    fixed = [arg for arg in u.args if not view.units(arg)]
    varying = next((arg for arg in u.args if view.units(arg)), u)
    if u.op in ("add", "sub"):
        terms = summands(u)
        shift = plus(term for term in terms if not view.units(term)) or shift
        core = u if shift is build.ZERO else plus(term for term in terms if view.units(term)) or u
        if core.shape != u.shape:
            scale = build.make("ones", build.rows(u), build.ONE)
    elif u.op == "neg":
        scale, core = build.number(-1), varying
    elif fixed and (u.op == "mul" or (u.op == "div" and varying is u.args[0])):
        scale, core = fixed[0] if u.op == "mul" else build.div(build.ONE, fixed[0]), varying
        scale = scale if scale.is_scalar or core.is_scalar else build.make("diag", scale)
    elif fixed and u.op == "matmul":
        if varying is u.args[1]:
            scale, core = u.args
        elif u.is_scalar:
            scale, core = transposed_inside(fixed[0]), transposed_inside(varying)
    elif (
        (u.op, u.kind) == ("reduce", "sum") and varying.shape.is_column and view.as_fold(u) is u and view.degree(u) == 1
    ):
        scale, core = build.transpose(build.make("ones", build.rows(varying), build.ONE)), varying
    if core is u:
        return build.ONE, u, build.ZERO
    inner, core, offset = (build.ONE, core, build.ZERO) if is_named(view, core) else affine_part(view, core)
    shifts = [product(scale, offset)] * (offset is not build.ZERO) + [shift] * (shift is not build.ZERO)
    return product(scale, inner), core, plus(shifts) or build.ZERO


def is_named(view: ModelView, node: Node) -> bool:
    """Whether the sheet has a name for it, so that its moments have steps of their own."""
    return not view.conditions and node in view.facts.names


def _is_free(part: Node, *nodes: Node) -> bool:
    """Whether the part means the same wherever it stands in the nodes, as nothing there binds what it reads."""
    binders = (pair for node in nodes for own in node.walk() for pair in zip(own.args, own.scopes()))
    return not any(bound is None and arg in part.free for arg, bound in binders)


def constant_cases(view: ModelView, node: Node) -> list[tuple[tuple[Node, ...], Node]] | None:
    """Where all that is random is a choice between constants: each case's events, and what the node then is."""

    def leaves(part: Node, path: tuple[Node, ...]) -> Iterator[tuple[tuple[Node, ...], Node]]:
        if part.op == "cases" and part.args[0].is_scalar and part.args[0].op in ("compare", "logic"):
            yield from leaves(part.args[1], (*path, *conjuncts(part.args[0])))
            yield from leaves(part.args[2], (*path, negation(part.args[0])))
        else:
            yield path, part

    choice = next((part for part in node.walk() if part.op == "cases" and view.units(part.args[0])), None)
    if choice is None or not _is_free(choice, node):
        return None
    found = [(path, replaced(node, choice, leaf)) for path, leaf in leaves(choice, ())]
    return None if any(view.units(value) for _, value in found) else found


def is_gaussian(view: ModelView, u: Node) -> bool:
    for unit in view.ancestry(u):
        own = view.typical_law(unit)
        if not own.is_normal:
            return False
        if view.degree(own.node.args[0]) > 1 or view.units(own.node.args[1]):
            return False
    return view.degree(u) == 1


def cumulative(own: Law, t: Node) -> Node:
    """P(x ≤ t), for a t in the support."""
    if own.moments.cumulative:
        return own.formula(own.moments.cumulative, t)
    s = fresh_local("s", own.node, t)
    return build.make("integral", s, own.density(s), own.support[0] or build.neg(build.INF), t)


def law_of(view: ModelView, u: Node) -> tuple[Law, Phrase] | None:
    """A law with nothing random in it, and the reason for it."""
    if (own := view.law(u)) and not view.parents(u):
        return own, ("as ", build.make("drawn", u, own.node)) if own.family else ("the density of ", u)
    if u.shape.is_column and is_gaussian(view, u) and not (u.op == "name" and view.facts.plate(u)):
        moments = [view.mean(u), view.covariance(u, u)]
        if not u.reads_locals and not view.conditions:
            moments = [view.work.ask(Query.of(moment)) for moment in moments]
            # With variance 0 it is a constant, for which the normal formulas are false.
            if u.is_scalar and not view.facts.holds(build.compare(">", moments[1], build.ZERO)):
                return None
        name = "Normal" if u.is_scalar else "MultivariateNormal"
        return Law(law(name, moments), u), (u, " is normal, as it is affine in normal variables")
    if not u.is_scalar or view.conditioning_set(u):
        return None
    if u.op == "index" and (own := view.law(u.args[0])) and own.node.name == "Dirichlet":
        share = settled(build.with_argument(u, 0, own.node.args[0]))
        beta = law("Beta", [share, simplify(build.sub(build.total(own.node.args[0]), share))])
        return Law(beta, u), ("as ", build.make("drawn", u, beta))
    fold = view.as_fold(u)
    if fold.op != "fold":
        terms = summands(u)
        laws = [own for term in terms if (own := _law_of_term(view, term))]
        return (
            _sum_within_family(u, laws)
            if terms[1:] and len(laws) == len(terms) and view.are_independent(*terms)
            else None
        )
    i, source, body, condition = fold.args
    if (
        not (own := _law_of_term(view, body))
        or condition is not build.ALWAYS
        or source.op != "span"
        or not view.is_per_draw(body, i)
    ):
        return None
    if fold.kind == "sum":
        return _sum_within_family(u, [own], fold)
    t, count = fresh_local("t", u, own.node), build.rows(source)
    if fold.kind not in ("max", "min") or own.is_discrete or i in substitute(own.node, {body: t}).free:
        return None
    below = cumulative(own, t)
    others = simplify(below) if fold.kind == "max" else simplified(view.facts.provisos(), build.sub(build.ONE, below))
    # Powers of a numerator and a denominator apart, as the integral then sees a power of t.
    powers = [build.power(part, simplify(build.sub(count, build.ONE))) for part in (others, *others.args)]
    is_apart = others.op == "div" and view.facts.side(others.args[1]) > 0
    density = product(count, build.div(*powers[1:]) if is_apart else powers[0], settled(own.density(t)))
    ends = [end or far for end, far in zip(own.support, (negative(build.INF), build.INF))]
    shape = "n Fⁿ⁻¹f" if fold.kind == "max" else "n(1 − F)ⁿ⁻¹f"
    return Law(law("Density", [density, *ends]), t), (
        f"the {fold.kind}imum of n independent draws has the density {shape}",
    )


def _law_of_term(view: ModelView, term: Node) -> Law | None:
    """Of a variable, of an indicator, or of the square of a centred normal variable."""
    if is_event(term) and term.is_scalar:
        # Like draws all give the chance that the first does.
        first = substitute(term, {free: build.ONE for free in term.free if free.op == "local"})
        bare = substitute(term, dict.fromkeys(units := view.units(term), build.ONE))
        laws = [substitute(view.typical_law(unit).node, {view.typical_law(unit).variable: build.ONE}) for unit in units]
        if view.conditions or (units[1:] and term.reads_locals) or any(part.reads_locals for part in (bare, *laws)):
            return None
        return Law(law("Bernoulli", [view.work.probability(conjuncts(first))]), term)
    root = view.law(term.args[0]) if term.op == "pow" and term.args[1] is build.TWO else None
    if root and root.node.name == "Normal" and root.node.args[0] is build.ZERO:
        return Law(law("Gamma", [root.formula("1/2"), simplify(root.formula("1/(2*v)"))]), term)
    return view.law(term)


def _sum_within_family(u: Node, laws: list[Law], fold: Node | None = None) -> tuple[Law, Phrase] | None:
    if not all(own.moments.adds_as for own in laws):
        return None
    forms = [law(own.moments.adds_as[0], list(map(own.formula, own.moments.adds_as[1:]))) for own in laws]
    name, (first, *rest) = forms[0].name, forms[0].args
    if any(build.with_argument(own, 0, first) is not forms[0] for own in forms):
        return None
    if fold and any(fold.args[0] in own.free for own in rest):
        return None
    total = build.with_argument(fold, 2, first) if fold else reduce(build.add, [own.args[0] for own in forms])
    if fold and fold.args[0] not in first.free:
        total = build.mul(build.rows(fold.args[1]), first)
    found = law(name, [simplify(total), *rest])
    return Law(found, u), ("by independence, ", build.make("drawn", u, found))


def random_part(view: ModelView, *nodes: Node) -> tuple[Node, Law, Phrase] | None:
    """The smallest scalar part that holds all the randomness and has a known law; that law, and its reason."""
    parts = [part for part in nodes[0].walk() if part.is_scalar and view.units(part) and _is_free(part, *nodes)]
    for part in sorted(parts, key=lambda part: part.depth):
        is_all = not any(view.units(replaced(node, part, build.ONE)) for node in nodes)
        if is_all and (found := law_of(view, part)):
            return part, *found
    return None
