"""The rules by which convex functions compose. The prover, the exact optimiser and the code generator all ask them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial

from derive.algebra import sign_sets
from derive.algebra.properties.degree import degree
from derive.algebra.properties.justifications import Argument, Said, because, say, that, together
from derive.algebra.properties.sign import PICKING, constant
from derive.algebra.sign_sets import lies_in
from derive.core import build
from derive.core.functions import FUNCTIONS, Monotony
from derive.core.tree import Node

CONVEX, CONCAVE = 1, -1
_WORDS = {CONVEX: "convex", CONCAVE: "concave"}
_WEIGHTED = " with nonnegative weights"
# Each entry of the result is zero, an entry of an operand, or a sum of them.
REARRANGING = (*PICKING, "tr", "diag")
LOGARITHMS = ("log", "log2", "log10")
# The loops around a node, outermost first.
Loops = tuple[Node, ...]
Rule = Callable[[Node, int, Loops], Argument | None]


class Composition(ABC):
    """Shows that every entry of a node is convex in the variables, or concave, on a convex set where it has a value.

    A subclass is the oracle for signs, and may add rules for what composition does not show.
    """

    def __init__(self, variables: Sequence[Node]) -> None:
        self.variable, self._variables = variables[0], frozenset(variables)
        self._done: dict[tuple[Node, int, Loops], Argument | None] = {}
        self._degrees: dict[Node, float] = {}

    @abstractmethod
    def _signs(self, node: Node, loops: Loops) -> int:
        """The signs that the entries can have."""

    def has(self, node: Node, side: int) -> bool:
        return self._curved(node, side, ()) is not None

    def _rules(self, node: Node) -> list[Rule]:
        return [self._by_form, self._as_norm]

    def _curved(self, node: Node, side: int, loops: Loops) -> Argument | None:
        """The reasons, which are empty for an affine node; None if no rule shows it."""
        key = (node, side, loops)
        if key not in self._done:
            self._spend()
            self._done[key] = () if self._is_affine(node) else None
            for rule in self._rules(node):
                if self._done[key] is None:
                    self._done[key] = rule(node, side, loops)
        return self._done[key]

    def _spend(self) -> None:  # noqa: B027
        """Counts a step, for a caller that bounds its work."""

    def _moves(self, node: Node) -> bool:
        return not self._variables.isdisjoint(node.free)

    def _is_affine(self, node: Node) -> bool:
        def leaf(part: Node) -> int | None:
            return 1 if part in self._variables else None if self._moves(part) else 0

        return degree(node, leaf, self._degrees) <= 1

    def _sign(self, node: Node, loops: Loops) -> int:
        return sign_sets.side(self._signs(node, loops))

    def _weight(self, node: Node, loops: Loops) -> int:
        """The sign of a constant that scales a curved part."""
        return self._sign(node, loops)

    def _exponent(self, node: Node, loops: Loops) -> int | Fraction | None:
        return constant(node)

    def _is_square(self, product: Node, loops: Loops) -> bool:
        """Whether a scalar product of matrices is the squared length of an affine function."""
        left, right = product.args
        return build.flipped(left) is right and self._is_affine(right)

    def _is(self, node: Node, side: int = CONVEX) -> Said:
        return that(_WORDS[side], node, self.variable)

    def _applied_to(self, args: Sequence[Node], side: int = CONVEX) -> list[str | Said]:
        """The clauses that say what kind of function each argument is."""
        kinds = [("affine" if self._is_affine(arg) else _WORDS[side], arg) for arg in args if self._moves(arg)]
        said = [that(kind, arg, self.variable) for kind, arg in kinds if arg not in self._variables]
        return [word for clause in said for word in (", and ", clause)]

    def _all(self, parts: Sequence[tuple[Node, int]], loops: Loops) -> list[Argument | None]:
        found: list[Argument | None] = []
        for part, side in parts:
            found.append(self._curved(part, side, loops))
            if found[-1] is None:
                break
        return found

    def _by_form(self, node: Node, side: int, loops: Loops) -> Argument | None:
        word, args = _WORDS[side], node.args
        is_constant = [not self._moves(arg) for arg in args]
        match node.op:
            case "add" | "sub":
                parts = self._all([(args[0], side), (args[1], side if node.op == "add" else -side)], loops)
                if node.op == "sub" and parts[1:] and parts[1]:
                    first = f"a {word}" if parts[0] else "an affine"
                    return because(parts, self._is(node, side), f", as {first} function minus a {_WORDS[-side]} one.")
                weights = _WEIGHTED * any(arg.op in ("mul", "div") for arg in args)
                return because(parts, self._is(node, side), f", as a sum of {word} functions{weights}.")
            case "neg":
                inner = self._curved(args[0], -side, loops)
                return because([inner], "So ", self._is(node, side), ".")
            case "mul" | "matmul" | "div" if is_constant[1] or (is_constant[0] and node.op != "div"):
                scale, body = args[::-1] if is_constant[1] else args
                if sign := self._weight(scale, loops):
                    return self._curved(body, side * sign, loops)
            case "div" if is_constant[0] and self._sign(args[0], loops) == side:
                reciprocal = node if side == CONVEX else build.div(build.ONE, args[1])
                return self._of_power(reciprocal, args[1], -1, CONVEX, loops)
            case "pow" if is_constant[1] and (exponent := self._exponent(args[1], loops)) is not None:
                return self._of_power(node, args[0], exponent, side, loops)
            case "index" if all(is_constant[1:]):
                return self._curved(args[0], side, loops)
            case "cases" if is_constant[0] and not args[3:]:
                parts = self._all([(branch, side) for branch in args[1:]], loops)
                return because(parts, self._is(node, side), f", as it is {word} in each case, and the case is fixed.")
            case "reduce" | "fold":
                return self._of_loop(node, side, loops)
            case "spectral_norm" if side == CONVEX and self._is_affine(args[0]):
                return say(
                    self._is(node), ": it is the largest of the linear functions uᵀMv, over unit vectors u and v."
                )
            case "norm" | "map" if node.function in ("", "abs") and side == CONVEX:
                outer = (
                    f": {'a norm' if node.op == 'norm' else 'the absolute value'} is convex, by the triangle inequality"
                )
                inner = self._size_grows(args[0], loops)
                return because([inner], self._is(node), outer, *self._applied_to(args) * (inner == ()), ".")
            case "map":
                return self._of_function(node, side, loops)
            case op if op in REARRANGING:
                return together(self._all([(arg, side) for arg in args], loops))
        return None

    def _size_grows(self, node: Node, loops: Loops) -> Argument | None:
        """The reasons why |node| is convex: the node is affine, convex and nonnegative, or concave and nonpositive."""
        if self._is_affine(node):
            return ()
        sign = self._sign(node, loops)
        return self._curved(node, sign, loops) if sign else None

    def _of_power(self, node: Node, base: Node, exponent: int | Fraction, side: int, loops: Loops) -> Argument | None:
        if side == CONVEX and exponent > 0 and exponent % 2 == 0:
            inner = self._size_grows(base, loops)
        elif side == (CONCAVE if 0 < exponent < 1 else CONVEX) and (
            # A root has a value only where its base is not negative, which is a convex set if the base is concave.
            (exponent % 1 and (exponent < 1 or self._is_affine(base))) or self._sign(base, loops) == 1
        ):
            inner = self._curved(base, CONVEX if exponent >= 1 else CONCAVE, loops)
        else:
            return None
        power = "the square" if exponent == 2 else f"a {_WORDS[side]} power"
        if inner == ():
            return because([inner], self._is(node, side), f", as {power} of the affine function ", base, ".")
        sign = {1: ", which is not negative", -1: ", which is not positive"}.get(self._sign(base, loops), "")
        return because([inner], self._is(node, side), f", as {power} of ", base, f"{sign}.")

    def _of_function(self, node: Node, side: int, loops: Loops) -> Argument | None:
        word, function = _WORDS[side], FUNCTIONS[node.function]
        if node.function in LOGARITHMS and side == CONVEX and (premises := self._log_convex(node.args[0], loops)):
            return because(premises, self._is(node), ": it is the log of a sum of exponentials of convex functions.")
        if function.curvature != side or (function.regular and not function.branch):
            return None
        if function.branch and not all(lies_in(self._signs(arg, loops), function.branch) for arg in node.args):
            return None
        # Where a convex argument is above some bound need not be a convex set.
        edge = function.domain.low if side == CONVEX else function.domain.high
        where = f" above {function.branch.low}" if function.branch else ""
        if function.monotony is Monotony.NEITHER or edge:
            reason = (f": {node.function} is {word}{where}", *self._applied_to(node.args), ".")
            return say(self._is(node, side), *reason) if all(map(self._is_affine, node.args)) else None
        rises = " and increasing" * (not all(map(self._is_affine, node.args)))
        rule = (
            f"a {node.function}imum of {word} functions is {word}"
            if len(node.args) > 1
            else f"{node.function} is {word}{rises}"
        )
        reason = (f": {rule}{where}", *self._applied_to(node.args, side), ".")
        return because(self._all([(arg, side) for arg in node.args], loops), self._is(node, side), *reason)

    def _log_convex(self, node: Node, loops: Loops) -> list[Argument | None]:
        """The reasons why the log of each entry is convex or the entry zero; empty if there are none."""
        self._spend()
        if not self._moves(node):
            return [()] if self._weight(node, loops) == 1 else []
        if (node.op, node.function) == ("map", "exp"):
            inner = self._curved(node.args[0], CONVEX, loops)
            return [] if inner is None else [inner]
        if node.op == "fold" and node.kind == "sum" and (inside := self._inside(node, loops)) is not None:
            return self._log_convex(node.args[2], inside)
        divides = node.op == "div" and not self._moves(node.args[1])
        if divides or node.op in ("add", "mul", "matmul", "transpose") or (node.op, node.kind) == ("reduce", "sum"):
            parts = [self._log_convex(arg, loops) for arg in node.args]
            return [reason for part in parts for reason in part] if all(parts) else []
        return []

    def _inside(self, loop: Node, loops: Loops) -> Loops | None:
        """The loops around the body of one, if its range and filter do not depend on the variables."""
        return None if self._moves(loop.args[1]) or self._moves(loop.args[3]) else (*loops, loop)

    def _of_loop(self, node: Node, side: int, loops: Loops) -> Argument | None:
        inside = loops if node.op == "reduce" else self._inside(node, loops)
        if inside is None or node.kind == "prod" or (node.kind in FUNCTIONS and FUNCTIONS[node.kind].curvature != side):
            return None
        body = self._curved(node.args[0 if node.op == "reduce" else 2], side, inside)
        whole = {"max": "maximum", "min": "minimum"}.get(node.kind, "sum")
        if node.kind in ("hcat", "vcat"):
            return body
        weights = _WEIGHTED * (node.op == "fold" and node.args[2].op in ("mul", "div") and node.kind == "sum")
        return because([body], self._is(node, side), f", as a {whole} of {_WORDS[side]} functions{weights}.")

    def _is_sum_of_powers(self, node: Node, exponent: int | Fraction, loops: Loops) -> bool:
        """Whether the node is a sum of terms |affine function| to this power, with weights that are not negative."""
        self._spend()
        args, check = node.args, partial(self._is_sum_of_powers, exponent=exponent, loops=loops)
        if not self._moves(node):
            return self._sign(node, loops) == 1
        if node.op == "pow" and constant(args[1]) == exponent:
            is_size = args[0].op == "norm" or (args[0].op, args[0].function) == ("map", "abs")
            return self._is_affine(args[0].args[0] if is_size else args[0]) and (is_size or exponent % 2 == 0)
        if node.op == "matmul" and exponent == 2 and node.is_scalar:
            return self._is_square(node, loops)
        if node.op == "fold" and node.kind == "sum" and (inside := self._inside(node, loops)) is not None:
            return self._is_sum_of_powers(args[2], exponent, inside)
        is_scaled = node.op in ("mul", "div") and not self._moves(args[1])
        is_scaled = is_scaled or (node.op == "mul" and not self._moves(args[0]))
        return (is_scaled or node.op == "add" or (node.op, node.kind) == ("reduce", "sum")) and all(map(check, args))

    def _as_norm(self, node: Node, side: int, loops: Loops) -> Argument | None:
        is_root = (node.op, node.function) == ("map", "sqrt")
        root = constant(node.args[1]) if node.op == "pow" else Fraction(1, 2) if is_root else None
        is_norm = side == CONVEX and root and 0 < root < 1 and self._is_sum_of_powers(node.args[0], 1 / root, loops)
        if not is_norm:
            return None
        return say(self._is(node), " by Minkowski's inequality, as it is a norm of an affine function.")
