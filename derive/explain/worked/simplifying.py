"""A `find` in symbols, brought to its shortest form, with the chain that a proof of that identity would have."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, reduce
from itertools import combinations, islice, pairwise
from itertools import product as cartesian
from math import prod

from derive.algebra.normal import scalars
from derive.algebra.normal.poly import Atom, GiveUp
from derive.algebra.simplify.terms import filled
from derive.algebra.written import (
    Product,
    added,
    factors,
    key,
    length,
    multiplied,
    product,
    product_of,
    terms,
    visible,
)
from derive.answers.spot_check import spot_check
from derive.calculus.derived import Derived
from derive.core import build
from derive.core.errors import Unsettled
from derive.core.operations import REBINDERS
from derive.core.steps import Link, Step
from derive.core.substitute import replaced, transform
from derive.core.tree import Node
from derive.explain.proofs.identity_steps import chain, opened
from derive.explain.proofs.rewriting.aim import Aim, Checker
from derive.explain.proofs.rewriting.bridges import VAGUE
from derive.explain.proofs.rewriting.entry_laws import indexed
from derive.explain.proofs.rewriting.laws import Rewriter
from derive.explain.proofs.rewriting.rewrite_search import route, routine_lines
from derive.explain.proofs.rewriting.sheet_laws import equation
from derive.prove.setting import Lemma, Setting, setting_of
from derive.solve.evaluator import Evaluator

_LONGEST = 70
_MOST_BLOCKS = 4
_MOST_TRIED = 4
_MOST_ASSUMED = 3
_MOST_NAMED = 5
_GIVEN = ("the given values",)
# The symbols in all the lines of a chain that is hard to follow.
_BULKY = 150


@lru_cache(maxsize=32)
def simplification(derived: Derived, node: Node, plain: Node) -> Step | None:
    """The chain from the node to a form that is simpler than what substitution gives. `plain` is the simplifier's."""
    setting, typed = setting_of(derived, node), (node.op == "name" and derived.meaning(node.name)) or node
    with suppress(GiveUp, Unsettled):
        stacks = [part for part in derived.parts(node) if part.op in ("hcat", "vcat")]
        if any((part.shape.rows if part.op == "vcat" else part.shape.cols).fixed is None for part in stacks):
            # Blocks of symbolic sizes are multiplied only by a reading that parts their ranges.
            setting = setting.read_as(setting.reading._replace(peel=True))
        whole, checker = setting.parts[0], Checker(setting)
        if step := _singular(checker, typed) or _by_its_square(derived, typed):
            return step._replace(start=node, links=(*[Link("=", typed)] * (typed is not node), *step.links))
        if length(whole) > _LONGEST or whole.contains("matrix"):
            return None
        bar = min(_cost(whole) - 1, _cost(plain) + 2)
        forms = [form for form in (*_candidates(setting, node), plain, filled("zeros", node)) if _cost(form) <= bar]
        ordered = sorted(dict.fromkeys(form for form in forms if form.shape == node.shape), key=_cost)
        # The result may be something that the sheet has a name for, however long that is when written out.
        named = [setting.sheet.node(name) for name in _own_names(setting) if name != node.name]
        ordered += [own for own in named if own.shape == node.shape and own is not typed and not node.is_scalar]
        ordered.sort(key=_cost)
        true = (form for form in ordered if checker.confirms(whole, form) and checker.keeps_a_value(whole, form))
        true = (form for forms in (_multiples(setting, node, typed), true) for form in forms)
        best = [_refolded(checker, form, (node, typed)) for form in islice(true, _MOST_TRIED)]
        if best and key(best[0]) != key(typed):
            # Among forms with logs still in them, one that named steps reach beats a shorter one that takes a leap.
            has_logs = any(part.function in ("log", "exp") for part in best[0].walk())
            reached = (form for form in best if has_logs and route(setting, node, form))
            spot_check(derived, node, form := next(reached, best[0]), ())
            return _chain(setting, node, form)
    return None


def has_leap(step: Step) -> bool:
    """Whether a line comes with no real reason, or the number comes from nowhere."""
    links = [link for part in (*step.substeps, step) for link in part.links]
    is_asserted = links[-1].rule == _GIVEN and links[-1].node.op == "number"
    return is_asserted or any(link.rule in VAGUE for link in links)


def is_parameter(atom: Atom) -> bool:
    return atom.kind == "symbol" or (atom.kind == "base" and all(map(is_parameter, atom.arg.atoms)))


def _multiples(setting: Setting, node: Node, typed: Node) -> Iterator[Node]:
    """A statistic of the data as a multiple of those that the sheet names: V(ax + b) as a²V(x)."""
    derived, sheet, whole = setting.derived, setting.sheet, setting.parts[0]
    if not node.is_scalar or not whole.contains("fold", "reduce") or typed.op == "name":
        return
    data = [free for free in whole.free if not free.is_scalar]
    names = [entry.node for entry in sheet.definitions.values() if entry.node.is_scalar and entry.formula]
    names = [own for own in names if own.name not in sheet.labels]
    names = [own for own in names if not {node.name, *sheet.functions} & set(derived.depends_on(own))]
    names = [own for own in names if any(map(setting.unfolded(own).free.__contains__, data))]
    names = [own for own in names if not derived.has_derivative(own) and not setting.unfolded(own).contains(*REBINDERS)]
    calls = [typed] if typed.op == "call" and len(typed.args) == 3 and not typed.is_built_in else []
    names += [build.with_argument(call, 2, own) for call in calls for own in data if own.shape == call.args[2].shape]
    groups = [group for size in (1, 2, 3) for group in combinations(names[:_MOST_NAMED], size)]
    value = setting.reader.scalar(whole)
    for group in [*groups, *[(own, own) for own in names[:_MOST_NAMED]]] if value else ():
        unit = setting.reader.scalar(setting.unfolded(base := product_of(group).node()))
        ratio = unit and scalars.lowest_terms(setting.ctx, scalars.divide(setting.ctx, value, unit))
        if ratio and all(is_parameter(atom) and not sheet.is_size(atom.name) for atom in ratio.atoms):
            form = product_of([setting.writer.factored(ratio), base]).node()
            yield from [form] * (key(form) != key(typed))


def _singular(checker: Checker, node: Node) -> Step | None:
    """A determinant that is 0 by an assumed rank, or as the matrix is antisymmetric and of odd size."""
    if node.op != "det" or not (size := build.rows(a := node.args[0])).is_integer:
        return None
    for known in checker.setting.assumptions:
        is_rank = known.relation == "=" and known.args[0] is build.make("rank", a) and known.args[1].is_integer
        if is_rank and known.args[1].value < size.value:
            return Step((), node, (Link("=", build.ZERO, (a, " is singular, as ", known, " is less than ", size)),))
    if size.value % 2 == 0 or not checker.confirms(flipped := build.transpose(a), build.neg(a)):
        return None
    links = (
        Link("=", build.make("det", flipped), ("det(Aᵀ) = det(A)",)),
        Link("=", build.make("det", build.neg(a)), ("as ", build.compare("=", flipped, build.neg(a)))),
        Link("=", build.mul(build.power(build.number(-1), size), node), ("det(cA) = cⁿ det(A)",)),
        Link("=", build.neg(node)),
    )
    return Step((), node, (Link("=", build.ZERO, ("only 0 is its own negative",)),), (Step((), node, links),))


def _by_its_square(derived: Derived, node: Node) -> Step | None:
    """A norm or an absolute value whose square simplifies to a number, or to another squared norm."""
    if not node.is_scalar or not (node.op == "norm" or node.function == "abs"):
        return None
    square = build.power(node if node.op == "norm" else node.args[0], build.TWO)
    step = simplification(derived, square, square)
    if not step:
        return None
    if (number := step.links[-1].node).op == "number" and number.value >= 0:
        root = Evaluator(derived).value(build.entrywise("sqrt", number)).exact()
    elif (
        (vector := _as_word(product(number)).chain[-1:])
        and Checker(setting_of(derived, node)).confirms(number, build.power(build.make("norm", *vector), build.TWO))
        and vector != node.args
    ):
        root = build.make("norm", *vector)
    else:
        return None
    root_link = Link("=", root or build.entrywise("sqrt", number), ("take the square root",))
    return Step((), node, (root_link,), (step._replace(caption=()),))


def _chain(setting: Setting, node: Node, form: Node) -> Step | None:
    def between(own: Setting, end: Node) -> Step:
        with own.writing():
            return chain(own, opened(own, node, own.parts[0]), opened(own, end, own.unfolded(end)))[0]

    if setting.assumptions and not any(free.op == "name" for free in form.free):
        # The assumed values are put in where the reader can see them.
        bare = setting.read_as(setting.reading._replace(uses_equations=False, written_out=_blocks(setting)))
        general = bare.writer.matrix(bare.reader.matrix(bare.parts[0]), settled=True)
        general = transform(general, _untransposed)
        if step := _from_assumed_values(bare, node, form):
            return step
        numbers = transform(general, lambda part: _value_of(setting, part))
        if not numbers.free and Checker(setting).confirms(general, numbers):
            step = between(bare, general)
            links = [*step.links, Link("=", numbers, _GIVEN), *[Link("=", form)] * (form is not numbers)]
            return Step((), node, tuple(links))
    step = between(setting, form)
    if _bulk(step) > _BULKY and (staged := _in_stages(setting, node, form)):
        step = min(step, staged, key=_bulk)
    return step if step.links and step.links[-1].node is form and not step.supposes else None


def _from_assumed_values(bare: Setting, node: Node, form: Node) -> Step | None:
    """The node as a product of powers of what has an assumed value, where one of those is in defined names."""
    equations = [each.node.args for each in bare.sheet.assumptions if each.node.relation == "="]
    known = {left: right for left, right in equations if left.is_scalar and right.op == "number" and right.value}
    if form.op != "number" or not form.value or node in known or len(known) > _MOST_ASSUMED:
        return None
    checker = Checker(bare)
    for powers in sorted(cartesian((0, 1, -1, 2, -2), repeat=len(known)), key=lambda own: sum(map(abs, own))):
        used = {left: power for left, power in zip(known, powers) if power}
        defined = [left for left in used if any(free.name in bare.may_be_opaque for free in left.free)]
        whole = Product(form.value / prod(known[left].value ** k for left, k in used.items()), tuple(used.items()))
        if len(defined) != 1 or not checker.confirms(node, line := whole.node()):
            continue
        (left,), rest = defined, whole._replace(scalars=tuple(pair for pair in used.items() if pair[0] not in defined))
        start = left if abs(used[left]) == 1 else build.power(left, build.TWO)
        end = product(node).times(rest.raised(-1)).raised(1 if used[left] > 0 else -1).node()
        lines = [(own.node, own.rule) for own in opened(bare, start, bare.unfolded(start))]
        lines += [(transform(lines[-1][0], _with_scalars_out), ("‖cx‖ = |c| ‖x‖",)), (end, ("simplify",))]
        shown = [Link("=", new, why) for (old, _), (new, why) in pairwise(lines) if new is not old]
        numbers = reduce(lambda tree, side: replaced(tree, side, known[side]), used, line)
        links = [Link("=", line, ("rearrange the line above",)), Link("=", numbers, _GIVEN)]
        if shown and all(checker.confirms(start, link.node) for link in shown):
            return Step(
                (), node, (*links, *[Link("=", form)] * (form is not numbers)), (Step((), start, tuple(shown)),)
            )
    return None


def _with_scalars_out(part: Node) -> Node:
    if part.op != "norm" or (inside := part.args[0]).op != "mul" or not inside.args[0].is_scalar:
        return part
    return build.mul(build.entrywise("abs", inside.args[0]), build.make("norm", inside.args[1]))


def _in_stages(setting: Setting, node: Node, form: Node) -> Step | None:
    """What the chain needs of the parts is shown first, and then cited."""
    facts = {f"step {count}": fact for count, fact in enumerate(_facts(setting, node), 1)}
    setting.lemmas = tuple(Lemma(name, (own.start or node, own.links[-1].node), (), ()) for name, own in facts.items())
    line = (node.op == "name" and setting.derived.meaning(node.name)) or node
    links = [Link("=", line)] * (line is not node)
    for lemma in setting.lemmas:
        if lemma.sides[0] in line.walk():
            links.append(Link("=", line := replaced(line, *lemma.sides), (lemma.name,)))
    if not facts or not (rest := route(setting, line, form, opens=False)):
        return None
    shown = tuple(fact._replace(caption=(name.capitalize(),)) for name, fact in facts.items())
    return Step((), node, (*links, *rest.links()), shown)


def _bulk(step: Step) -> int:
    return sum(length(link.node) for part in (step, *step.substeps) for link in part.links)


def _facts(setting: Setting, node: Node) -> Iterator[Step]:
    """The chains that simplify what stands in a norm, and the transpose and square of each matrix named there."""
    derived = setting.derived
    parts = [part.args[0] for part in derived.parts(node) if part.op == "norm" and not part.reads_locals]
    steps = [step for part in dict.fromkeys(parts) if (step := simplification(derived, part, setting.unfolded(part)))]
    yield from steps
    for name in dict.fromkeys(free for step in steps for free in step.links[-1].node.free):
        if name.name in setting.may_be_opaque and not name.is_scalar and name.shape.rows == name.shape.cols:
            for part in (build.transpose(name), build.times(name, name)):
                own = setting_of(derived, part)
                if Checker(own).confirms(part, name) and (step := _chain(own, part, name)):
                    yield step


def _untransposed(part: Node) -> Node:
    return build.make("det", *part.args[0].args) if part.op == "det" and part.args[0].op == "transpose" else part


def _blocks(setting: Setting) -> int:
    """Up to how many rows and columns a matrix is taken entry by entry."""
    return _MOST_BLOCKS * (not setting.parts[0].is_scalar and setting.parts[0].contains("hcat", "vcat"))


def _value_of(setting: Setting, part: Node) -> Node:
    value = setting.writer.matrix(setting.reader.matrix(part), settled=True) if part.is_scalar and part.free else part
    return part if value.free else value


def _cost(form: Node) -> int:
    """Its length, where each part that a reader would take further counts for more."""
    return length(form) + sum(map(_surcharge, visible(indexed(form))))


def _surcharge(part: Node) -> int:
    first = part.args[0] if part.args else part
    if part.function == "log":
        has_exp = any(base.function == "exp" or base.op == "pow" for base, _ in product(first).scalars)
        return 30 if first.kind == "prod" or has_exp else 4 * (first.function == "sqrt" or first.op == "pow")
    if (part.op, part.kind) == ("fold", "prod"):
        return 20 * any(base.function == "exp" or base.op == "pow" for base, _ in product(part.args[2]).scalars)
    if (part.op, part.kind) == ("fold", "sum"):
        return 8 * any(first not in term.node().free for term in terms(part.args[2]))
    if part.op in ("norm", "transpose"):
        return 2 * (first.op in ("add", "sub"))
    if part.function == "exp":
        return 20 * any(inner.function == "log" for inner in first.walk())
    if part.op == "matmul":
        is_total = part.is_scalar and part.contains("ones")
        return 30 * any(arg.contains("hcat", "vcat") for arg in part.args) + 4 * is_total
    if part.op == "div":
        return 10 * any(inner.op == "div" for arg in part.args for inner in (arg, *arg.args) if arg.op != "map")
    return 2 * (part.op == "name" and not part.shape.is_column) + 6 * (part.op == "index" and bool(first.args))


def _candidates(setting: Setting, node: Node) -> Iterator[Node]:
    whole, derived = setting.parts[0], setting.derived
    forms = [setting.unfolded(line) for line in routine_lines(setting, node)]
    for size in dict.fromkeys((0, _blocks(setting))):
        reading = setting.read_as(setting.reading._replace(written_out=size)) if size else setting
        with suppress(GiveUp):
            forms.append(reading.writer.matrix(reading.reader.matrix(whole), settled=True))
            if whole.is_scalar:
                forms.append(reading.writer.factored(reading.reader.scalar(forms[-1])))
    for form in dict.fromkeys(forms):
        for each in (_factored(form), derived.final_form(derived.tidied(form))):
            if all(whole.contains(op) or not each.contains(op) for op in ("compare", "tr")):
                yield each


def _factored(form: Node) -> Node:
    """aεᵀε − aεᵀHε as aεᵀ(I − H)ε, and λ²v + 3v as (λ² + 3)v."""
    if form.op == "div" and form.args[1].is_scalar:
        return build.div(_factored(form.args[0]), form.args[1])
    parts = list(map(_as_word, terms(form)))
    if len(parts) < 2 or not all(part.chain for part in parts):
        return form
    left, right = ([parts[0].chain[end]] * (len({part.chain[end] for part in parts}) == 1) for end in (0, -1))
    left = left if all(len(part.chain) > len(right) for part in parts) else []
    if not (left and right if form.is_scalar else left or right):
        return form
    shared = Product(scalars=tuple(pair for pair in parts[0].scalars if all(pair in part.scalars for part in parts)))
    middles = [part._replace(chain=part.chain[len(left) : len(part.chain) - len(right)]) for part in parts]
    middles = [part.times(shared.raised(-1)).merged(cancels=True) for part in middles]
    like = next((part.node() for part in middles if part.chain), build.ONE)
    unit = () if like.is_scalar else (build.make("eye", build.rows(like)),)
    middles.sort(key=lambda part: part.number < 0)
    inner = added([part._replace(chain=part.chain or unit) for part in middles], like)
    return shared.times(product(multiplied([*left, inner, *right]))).node()


def _as_word(term: Product) -> Product:
    """The term with its one inner product, or squared norm, as a chain."""
    inner = [(base, k) for base, k in term.scalars if (base.op, k) in (("matmul", 1), ("norm", 2))]
    if term.chain or len(inner) != 1:
        return term
    base, v = inner[0][0], inner[0][0].args[0]
    if base.op == "norm" and not v.shape.is_column:
        return term
    word = factors(base) if base.op == "matmul" else (build.transpose(v), v)
    return Product(term.number, tuple(pair for pair in term.scalars if pair != inner[0]), word)


def _own_names(setting: Setting) -> list[str]:
    """The defined names that an answer may be written in. Those made on the way to a query's answer are not."""
    return [name for name in setting.may_be_opaque if name not in setting.sheet.labels]


def _refolded(checker: Checker, form: Node, restated: tuple[Node, ...]) -> Node:
    """The form with the sheet's names for those of its parts that have one."""
    setting = checker.setting
    for named in map(setting.sheet.node, _own_names(setting)):
        if (length(meaning := setting.unfolded(named)) > 2 or key(meaning) == key(form)) and meaning.free:
            shorter = Rewriter(equation((), meaning, named, 1), Aim(checker, {}, form, form)).applied(form)
            form = shorter if key(shorter) not in map(key, restated) and checker.confirms(form, shorter) else form
    return form
