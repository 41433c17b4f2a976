"""Numbers and matrices of numbers, as they are written down."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from decimal import Decimal
from fractions import Fraction
from math import gcd, isfinite, lcm

from derive.core import build, categories
from derive.core.detail import FULL_SIDE, shown
from derive.core.errors import SheetError
from derive.core.idioms import extreme_sought
from derive.core.substitute import transform
from derive.core.tree import Node
from derive.exact.numbers.rounding import Precision
from derive.exact.numbers.value import Value

# Longer exact forms than these give way to rounded ones.
INTEGER_DIGITS = 15
DECIMAL_DIGITS = 8
FRACTION_DIGITS = 8
_AMONG_DECIMALS = 100
_COMMON_DENOMINATOR = 1000
_FRACTION_SIZE = 12
_MOST_VISIBLE = 10
_LONGEST_FORMULA = 200
LOGARITHMS = ("log", "log2", "log10")
_SIMPLE = ("number", "pi", "name", "add", "sub", "neg", "mul", "div", "pow", "map")


def tree_size(node: Node, limit: int = 10_000) -> int:
    """How many nodes would be printed, counted no further than just past the limit."""
    count, pending = 0, [node]
    while pending and count <= limit:
        part = pending.pop()
        count += 1
        best = extreme_sought(part)
        pending.extend(best.args if best else part.args[2::2] if part.op == "call" else part.args)
    return count


def is_printable(node: Node) -> bool:
    """Whether a formula is short enough to be read. A tree that shares its parts can be far longer than it looks."""
    return tree_size(node, _LONGEST_FORMULA) <= _LONGEST_FORMULA


def rational(entry: Value) -> Fraction | None:
    """A scalar as a fraction, if it is certainly one, however it was arrived at."""
    if exact := entry.fractions():
        return exact[0]
    if entry.is_formula:
        return None
    try:
        (near,) = entry.floats()
    except SheetError:
        return None
    # A closed form costs more to find than a float, so it is sought only where the float suggests a fraction.
    if not isfinite(near) or abs(Fraction(near).limit_denominator(10**5) - Fraction(near)) > abs(near) * 1e-14:
        return None
    form = entry.written(_FRACTION_SIZE)
    return form.value if form and form.op == "number" else None


def as_rounded(entry: Value, precision: Precision, exact: Fraction | None) -> Node:
    """The scalar as a decimal. If that is its `exact` value, no zeros pad it."""
    if texts := categories.texts_in(entry):
        return build.number(categories.code_of(texts[0] or ""))
    (digits,) = entry.decimal(precision) or []
    if exact is None or exact != Fraction(Decimal(digits)):
        return build.decimal(digits)
    mantissa, e, exponent = digits.partition("e")
    if exact.denominator == 1 and (not e or abs(exact) < 10**DECIMAL_DIGITS):
        return build.number(exact)
    return build.decimal((mantissa.rstrip("0").rstrip(".") if "." in mantissa else mantissa) + e + exponent)


def is_unevaluated(form: Node) -> bool:
    """Whether a closed form is an unevaluated `eigenvalues` or `solutions`, as that of a root of a cubic is."""
    return form.contains("eigenvalues", "solutions")


def with_literals(form: Node, decimals: bool) -> Node:
    """A closed form with each of its numbers as one node. Among `decimals` it has e^3.1 for e^(31/10)."""

    def rewritten(part: Node) -> Node:
        number = literal(part)
        return (number and decimals and not number.digits and as_decimal(number.value)) or number or part

    return transform(form, rewritten)


def as_decimal(value: Fraction) -> Node | None:
    """The number as a short integer or terminating decimal, if it is one."""
    if value.denominator == 1:
        return build.number(value) if abs(value) < 10**INTEGER_DIGITS or categories.text_of(value) else None
    places = next((count for count in range(1, 2 * DECIMAL_DIGITS) if 10**count % value.denominator == 0), None)
    if places is None or abs(scaled := int(value * 10**places)) >= 10**DECIMAL_DIGITS:
        return None
    return build.decimal(f"{Decimal(f'{scaled}e-{places}'):f}")


def as_fraction(value: Fraction) -> Node | None:
    """The number as a short integer or fraction, if it is one."""
    if value.denominator == 1:
        return as_decimal(value)
    is_short = abs(value.numerator) * value.denominator < 10 ** (FRACTION_DIGITS - 1) and value.denominator < 10**4
    return build.number(value) if is_short else None


def short_number(value: Fraction, decimals: bool) -> Node | None:
    """The number exactly, as a decimal or as a fraction by preference, if either is short."""
    return as_decimal(value) or as_fraction(value) if decimals else as_fraction(value) or as_decimal(value)


def wieldy_number(value: Fraction, decimals: bool) -> Node | None:
    """As `short_number`, but among decimals a fraction with a long denominator helps nobody."""
    short = short_number(value, decimals)
    return None if short and decimals and not short.digits and value.denominator >= _AMONG_DECIMALS else short


def exact_number(value: Fraction, decimals: bool) -> Node:
    """As `short_number`, but a fraction of any length where neither form is short."""
    return short_number(value, decimals) or build.number(value)


def negated(number: Node) -> Node:
    """Minus a number node, which keeps its printed digits."""
    if not number.digits or not number.value:
        return build.number(-number.value)
    return build.decimal(number.digits[1:] if number.digits.startswith("-") else "-" + number.digits)


def literal(node: Node) -> Node | None:
    """A typed number, with its sign or as a fraction in lowest terms, as one node."""
    if node.op == "number":
        return node
    parts = [literal(arg) for arg in node.args] if node.op in ("neg", "div") else []
    match parts:
        case [Node() as number]:
            return negated(number)
        case [Node(digits="") as top, Node(digits="") as bottom] if top.value.denominator == 1 and bottom.value > 1:
            value = top.value / bottom.value
            return build.number(value) if value.denominator == bottom.value else None
    return None


def entries_of(node: Node) -> Sequence[Node]:
    """The entries of a matrix literal; any other node alone."""
    return node.args if node.op == "matrix" else [node]


def fractions_in(node: Node) -> list[Fraction]:
    """The numbers in the tree that are not printed as decimals."""
    return [part.value for part in node.walk() if part.op == "number" and not part.digits]


def has_logarithm(node: Node) -> bool:
    return any(part.function in LOGARITHMS for part in node.walk())


def is_plain(node: Node) -> bool:
    """Whether the node is a number or a matrix of numbers."""
    return all(entry.op in ("number", "dots") for entry in entries_of(node))


def without_dots(node: Node) -> Node | None:
    """The entries that are written out, as a column, if none of them has dots within it."""
    entries = [entry for entry in node.args if entry.op != "dots"] if node.op == "matrix" else []
    if entries and len(entries) < len(node.args):
        node = build.matrix(entries)
    return None if node.contains("dots") else node


def visible(count: int, most: int = _MOST_VISIBLE) -> Sequence[int | None]:
    """The positions to write out, from 0; None stands for the ones that dots replace."""
    return range(count) if count <= shown(most, FULL_SIDE) else (0, 1, 2, None, count - 1)


def laid_out(
    rows: int, cols: int, entry: Callable[[int, int], Node], most: Sequence[int] = (_MOST_VISIBLE,) * 2
) -> Node:
    """A matrix of `entry(i, j)`, with dots past `most` rows or columns. A 1×1 matrix is its entry."""
    if rows == cols == 1:
        return entry(0, 0)
    if not rows or not cols:
        return build.words("empty")
    columns = visible(cols, most[1])
    cells = [
        entry(i, j) if i is not None and j is not None else build.dots("⋱" if i is j else "⋮" if i is None else "⋯")
        for i in visible(rows, most[0])
        for j in columns
    ]
    return build.matrix(cells, len(columns))


def with_common_factor(node: Node) -> Node:
    """A matrix of fractions with their common denominator in front, where that is tidier."""
    if node.op != "matrix" or not 1 < node.columns < len(node.args):
        return node
    if any(entry.op != "number" or entry.digits for entry in node.args):
        return node
    denominators = [entry.value.denominator for entry in node.args]
    common = lcm(*denominators)
    if common != max(denominators) or common > _COMMON_DENOMINATOR or 2 * denominators.count(1) >= len(node.args):
        return node
    whole = build.rebuild(node, [build.number(entry.value * common) for entry in node.args])
    return build.mul(build.number(Fraction(1, common)), whole)


def _multiple_of_root(node: Node) -> tuple[Fraction, int] | None:
    """(3/5, 2) for 3√2/5, and (3, 1) for 3."""
    if node.op == "number":
        return None if node.digits else (node.value, 1)
    if node.function == "sqrt" and node.args[0].is_integer:
        return Fraction(1), int(node.args[0].value)
    match node.op, list(map(_multiple_of_root, node.args)) if node.op in ("neg", "mul", "div") else []:
        case "neg", [(size, whole)]:
            return -size, whole
        case "mul", [(size, 1), (other, whole)]:
            return size * other, whole
        case "div", [(size, above), (other, below)] if 1 in (above, below):
            return size / (other * below), above * below
    return None


def _over_root(size: Fraction, whole: int) -> Node:
    """size·√whole, with the root below the line."""
    above = abs(size) * whole
    root = scaled(build.number(above.denominator), build.entrywise("sqrt", build.number(whole)))
    return scaled(build.number(1 if size > 0 else -1), build.div(build.number(above.numerator), root))


def with_roots_below(node: Node) -> Node:
    """1/√2 for √2/2, and 2/√6 for √6/3, as the entries of unit vectors are written."""
    if node.op == "matrix":
        return build.rebuild(node, list(map(with_roots_below, node.args)))
    size, whole = _multiple_of_root(node) or (Fraction(1), 1)
    shared = gcd(size.denominator, whole)
    return _over_root(size, whole) if shared > 1 and (shared == whole or size**2 * whole < 1) else node


def with_common_root(node: Node) -> Node:
    """A matrix of multiples of one square root, with that in front: (1/√5)(1, 2)."""
    found = list(map(_multiple_of_root, node.args)) if node.op == "matrix" else [None]
    sizes, roots = [each[0] for each in found if each], [each[1] for each in found if each and each[0]]
    if None in found or len(roots) < 2 or len(set(roots)) > 1 or roots[0] == 1:
        return node
    common = Fraction(gcd(*[size.numerator for size in sizes]), lcm(*[size.denominator for size in sizes]))
    if common.denominator % roots[0]:
        return node
    return build.mul(_over_root(common, roots[0]), build.rebuild(node, [build.number(size / common) for size in sizes]))


def is_surd(node: Node, decimals: bool) -> bool:
    """Whether the entries are as simple as 2√3/5, and so need no decimals. Among `decimals`, only as 2√3."""
    allowed = ("number", "matrix", "neg", "mul", *["div"] * (not decimals))
    roots = [part for part in node.walk() if part.op not in allowed or part.digits]
    return bool(roots) and all(root.function == "sqrt" and root.args[0].is_integer for root in roots)


def printed_height(number: Fraction) -> int:
    """Numerator times denominator, less the zeros that a power of ten will stand for."""
    top = abs(number.numerator)
    while top >= 10**6 and top % 10**5 == 0 and number.denominator == 1:
        top //= 10**5
    return top * number.denominator


def signed_sum(terms: Sequence[Node]) -> Node:
    """The sum, with `a − 2` for `a + (−2)`."""
    total = terms[0]
    for term in terms[1:]:
        if term.op == "number" and term.value < 0:
            total = build.sub(total, negated(term))
        elif term.op == "mul" and term.args[0].op == "number" and term.args[0].value < 0:
            total = build.sub(total, scaled(negated(term.args[0]), term.args[1]))
        else:
            total = build.sub(total, term.args[0]) if term.op == "neg" else build.add(total, term)
    return total


def signed_terms(node: Node) -> list[tuple[Node, bool]]:
    """The terms of a sum, each with whether it is added."""
    terms = []
    while node.op in ("add", "sub"):
        terms.append((node.args[1], node.op == "add"))
        node = node.args[0]
    return [(node, True), *reversed(terms)]


def by_degree(form: Node) -> Node:
    """A polynomial in one symbol with its highest power first, unless its terms are in order one way or the other."""

    def degree(term: Node) -> Fraction | None:
        if term.op == "neg" or (term.op == "div" and not term.args[1].free):
            return degree(term.args[0])
        if term.op == "mul" and not term.args[0].free:
            return degree(term.args[1])
        if term.op == "pow" and term.args[0].is_variable and term.args[1].is_integer:
            return term.args[1].value
        return Fraction(term.is_variable) if term.is_variable or not term.free else None

    terms = [term if is_added else opposite(term) for term, is_added in signed_terms(form)]
    degrees = [found for found in map(degree, terms) if found is not None]
    if len(form.free) != 1 or not form.is_scalar or len(degrees) < len(terms) or degrees == sorted(degrees):
        return form
    order = sorted(range(len(terms)), key=lambda k: -degrees[k])
    return form if order == sorted(order) else signed_sum([terms[k] for k in order])


def opposite(term: Node) -> Node:
    """Minus the term, with the sign taken into its coefficient."""
    if term.op == "mul" and term.args[0].op == "number":
        return scaled(negated(term.args[0]), term.args[1])
    return negated(term) if term.op == "number" else term.args[0] if term.op == "neg" else build.neg(term)


def scaled(factor: Node, node: Node) -> Node:
    if factor.op == "number" and abs(factor.value) == 1:
        return node if factor.value > 0 else build.neg(node)
    return build.mul(factor, node)


def without_units(node: Node) -> Node:
    """A product or a quotient of scalars, without a factor of ±1; 0 if it starts from 0."""
    if node.op not in ("mul", "div") or not node.is_scalar:
        return node
    first, second = node.args
    if first is build.ZERO or (node.op == "mul" and second is build.ZERO):
        return build.ZERO
    if second.op == "number" and abs(second.value) == 1:
        return scaled(second, first)
    return scaled(first, second) if node.op == "mul" else node


def typed_entries(node: Node, strictly: bool = False) -> tuple[Node, ...] | None:
    """The entries of a value that is written out. Unless `strictly` numbers, they may be as simple as √2 or a."""
    entries = [literal(entry) or entry for entry in entries_of(node)]
    for entry in (entry for entry in entries if entry.op != "number"):
        if strictly or not entry.is_scalar or tree_size(entry, 5) > 5 or any(p.op not in _SIMPLE for p in entry.walk()):
            return None
    return tuple(entries)
