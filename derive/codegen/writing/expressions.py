"""The Python expression for one term, given those of its arguments."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple

from derive.codegen.arrays.array_operations import WHOLE
from derive.codegen.arrays.array_terms import Term
from derive.core.errors import TooLarge
from derive.core.functions import FUNCTIONS, Function
from derive.core.limits import POLYGAMMA_DEPTH

COMPARISON, SUM, PRODUCT, SIGN, POWER, ATOM = range(6)


class Text(NamedTuple):
    code: str
    binding: int = ATOM

    def at_least(self, binding: int) -> str:
        return self.code if self.binding >= binding else f"({self.code})"


OPERATORS = {
    "add": ("+", SUM),
    "sub": ("-", SUM),
    "mul": ("*", PRODUCT),
    "div": ("/", PRODUCT),
    "pow": ("**", POWER),
    "=": ("==", COMPARISON),
    "one_hot": ("==", COMPARISON),
    **{relation: (relation, COMPARISON) for relation in ("!=", "<", "<=", ">", ">=")},
}


def _library_name(record: Function) -> str:
    name = record.name_in("numpy") or ""
    return name if name.startswith("scipy.") else f"np.{name}"


def _with_poles(record: Function) -> dict[str, str]:
    """The templates of a function that has poles, and of its logarithm."""
    name, last = record.name, record.last_pole
    order, depth = (f"{record.order}, ", f", {POLYGAMMA_DEPTH}") if record.order else ("", "")
    call = f"{_library_name(record)}({order}off_poles({{0}}, {last}, {name!r}{depth}))"
    templates = {name: f"range_checked({call}, {not record.is_extreme})"}
    if record.logarithm:
        templates[f"log_{name}"] = f"log_of({_library_name(record)}, {record.logarithm[0]}, {{0}}, {last}, {name!r})"
    return templates


_IN_LIBRARY = [record for record in FUNCTIONS.values() if record.name_in("numpy")]
# These are ufuncs, so they can write their result over an operand.
UFUNCS = {
    **{record.name: _library_name(record) for record in _IN_LIBRARY if record.last_pole is None},
    **{name: f"np.{name}" for name in ("expm1", "log1p", "power")},
    "add": "np.add",
    "sub": "np.subtract",
    "mul": "np.multiply",
    "div": "np.divide",
    "neg": "np.negative",
    "root": "np.sqrt",
    "peak": "np.maximum",
    "sigmoid": "expit",
    "and": "np.logical_and",
    "or": "np.logical_or",
}
TEMPLATES = {
    "log_abs": "np.log(abs({0}))",
    "binomial": "range_checked(binom({0}, {1}))",
    "parity": "np.sign({0})",
    "relu": "np.maximum({0}, {zero})",
    "step": "np.heaviside({0}, {zero})",
    "where": "np.where({0}, {1}, {2})",
    **{name: name + "({0})" for name in ("log_sigmoid", "finite_exp")},
    **{name: name + "_of({0})" for name in ("factorial", "log_factorial")},
    **{name: code for f in _IN_LIBRARY if f.last_pole is not None for name, code in _with_poles(f).items()},
}


class Style(NamedTuple):
    # Numbers are written so that mpmath reads them at its own precision.
    precise: bool = False
    # The term is part of blocked work, which threads may share.
    in_block: bool = False


def number(value: Fraction, is_whole: bool = False, precise: bool = False) -> Text:
    if is_whole:
        return Text(str(value), SIGN if value < 0 else ATOM)
    if precise:
        return Text(f"exactly({value.numerator:#x}, {value.denominator:#x})")
    try:
        digits = repr(float(value))
    except OverflowError:
        raise TooLarge("a number is too large for floating point, whose limit is about 1e308") from None
    if Fraction(digits) != value and max(abs(value.numerator), value.denominator) < 10_000:
        return Text(f"{value.numerator} / {value.denominator}", PRODUCT)
    return Text(digits, SIGN if value < 0 else ATOM)


def aligned(text: Text, wires: Sequence[int], ndim: int, fully: bool = False) -> Text:
    """An operand, with its axes where broadcasting to `ndim` axes expects them."""
    order = sorted(range(len(wires)), key=lambda position: wires[position])
    if order != sorted(order):
        text = Text(f"{text.at_least(ATOM)}.T" if len(wires) == 2 else f"{text.at_least(ATOM)}.transpose{tuple(order)}")
    places = [":" if axis in wires else "None" for axis in range(0 if fully else min(wires, default=ndim), ndim)]
    while places and places[-1] == ":":
        places.pop()
    return Text(f"{text.at_least(ATOM)}[{', '.join(places)}]") if places else text


def map_operands(term: Term, args: Sequence[Text]) -> list[Text]:
    return [aligned(arg, wires, term.ndim) for arg, wires in zip(args, term.wiring)]


def _map(term: Term, args: Sequence[Text], style: Style) -> Text:
    operands = map_operands(term, args)
    if term.detail == "neg":
        return Text(f"-{operands[0].at_least(POWER)}", SIGN)
    if term.detail in OPERATORS:
        sign, binding = OPERATORS[term.detail]
        left = operands[0].at_least(binding + (binding in (POWER, COMPARISON)))
        return Text(f"{left} {sign} {operands[1].at_least(min(binding + 1, ATOM))}", binding)
    if term.detail in ("and", "or") and not term.ndim:
        return Text(f"({operands[0].code} {term.detail} {operands[1].code})")
    codes = [operand.code for operand in operands]
    if term.detail in TEMPLATES:
        return Text(TEMPLATES[term.detail].format(*codes, zero=number(Fraction(0), False, style.precise).code))
    return Text(f"{UFUNCS[term.detail]}({', '.join(codes)})")


def _contract(term: Term, args: Sequence[Text], style: Style) -> Text:
    kept, first, last = tuple(range(term.ndim)), term.wiring[0], term.wiring[-1]
    summed = [wire for wire in first if wire not in kept]
    if len(args) == 1 and len(set(first)) == len(first) and tuple(wire for wire in first if wire in kept) == kept:
        axes = tuple(first.index(wire) for wire in summed)
        option = f"axis={axes[0] if len(axes) == 1 else axes}" if kept else ""
        return Text(f"{args[0].at_least(ATOM)}.sum({option})")
    is_product = len(args) == 2 and len(summed) == 1 and summed[0] in last and max(len(first), len(last)) <= 2
    if is_product and tuple(wire for wire in first + last if wire != summed[0]) == kept:
        left = args[0].at_least(ATOM) + ".T" * (first[-1] != summed[0])
        right = Text(args[1].at_least(ATOM) + ".T") if last[0] != summed[0] else args[1]
        # The method takes half the time of `@` on small arrays.
        return Text(f"dot_of({left}, {right.code})" if style.in_block else f"{left}.dot({right.code})")
    letters = ["".join("ijklmnopqrstuvwxyz"[wire] for wire in wires) for wires in (*term.wiring, kept)]
    is_matrix_product = len(args) == 2 and set(first) - set(last) and set(last) - set(first) and not style.precise
    options = ", optimize=True" if is_matrix_product else ""
    return Text(f"np.einsum('{','.join(letters[:-1])}->{letters[-1]}', {', '.join(arg.code for arg in args)}{options})")


def _arrange(term: Term, args: Sequence[Text], _: Style) -> Text:
    (wires,), sizes = term.wiring, ", ".join(arg.code for arg in args[1:])
    shape = sizes if term.ndim == 1 else f"({sizes})"
    if not wires:
        return Text(f"np.full({shape}, {args[0].code})")
    if all(size.op == "constant" and size.detail == 1 for axis, size in enumerate(term.args[1:]) if axis not in wires):
        return aligned(args[0], wires, term.ndim, fully=True)
    return Text(f"np.broadcast_to({aligned(args[0], wires, term.ndim).code}, {shape})")


def _end(term: Term, start: Text, count: Text) -> str:
    first, length = term.args[-2:]
    if first.op == length.op == "constant":
        return str(first.detail + length.detail)
    return count.code if start.code == "0" else f"{start.at_least(SUM)} + {count.at_least(PRODUCT)}"


def _slice(term: Term, args: Sequence[Text], _: Style) -> Text:
    start = "" if args[1].code == "0" else args[1].code
    return Text(f"{args[0].at_least(ATOM)}[{':, ' * term.detail}{start}:{_end(term, *args[1:])}]")


def _code(term: Term, args: Sequence[Text], _: Style) -> Text:
    def filled(match: re.Match[str]) -> str:
        arg = args[int(match[1])]
        return arg.at_least(ATOM) if match[2] in (".", "[", "(") else arg.code

    return Text(re.sub(r"\{(\d+)\}(?=(.?))", filled, term.detail), COMPARISON if " is " in term.detail else ATOM)


EXPRESSIONS: dict[str, Callable[[Term, Sequence[Text], Style], Text]] = {
    "constant": lambda term, _, style: number(term.detail, term.kind == WHOLE, style.precise),
    "guarded": lambda _, args, __: args[0],
    "length": lambda term, args, _: Text(f"{args[0].at_least(ATOM)}.shape[{term.detail}]"),
    "range": lambda term, args, _: Text(f"np.arange({args[0].code}, {_end(term, *args)})"),
    "identity": lambda _, args, __: Text(f"np.eye({args[0].code})"),
    "map": _map,
    "contract": _contract,
    "arrange": _arrange,
    "slice": _slice,
    "block": lambda _, args, __: Text(f"{args[0].at_least(ATOM)}[{', '.join(arg.code for arg in args[1:])}]"),
    "join": lambda term, args, _: Text(
        f"np.concatenate([{', '.join(arg.code for arg in args)}]{f', axis={term.detail}' if term.detail else ''})"
    ),
    "code": _code,
}
