"""Convexity over a variable's whole domain: by the rules for composition, else by the second derivative on a line."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, partial

from derive.algebra.normal import folds, signs, zero
from derive.algebra.normal.poly import HALF, GiveUp
from derive.algebra.normal.translate import Locals, Translator
from derive.algebra.properties import conditions, second_derivative
from derive.algebra.properties.definiteness import Definiteness, factors_of
from derive.algebra.properties.degree import is_affine
from derive.algebra.properties.domains import REARRANGING
from derive.algebra.properties.justifications import Argument, Oracle, Said, because, say, that, together
from derive.core import build
from derive.core.operations import SPREADING
from derive.core.substitute import fresh_local, transform
from derive.core.tree import Node

CONVEX, CONCAVE = 1, -1
_WORDS = {CONVEX: "convex", CONCAVE: "concave"}
_INCREASING = {"exp": CONVEX, "relu": CONVEX, "max": CONVEX} | dict.fromkeys(
    ("log", "log2", "log10", "sqrt", "min"), CONCAVE
)


class Convexity:
    """Each method shows that every entry of a node is convex, or concave if `side` says so."""

    def __init__(self, reader: Translator, variable: Node, oracle: Oracle) -> None:
        self.reader, self.ctx, self.variable, self.oracle = reader, reader.ctx, variable, oracle
        self._done: dict[tuple, Argument | None] = {}
        if any(variable in node.free for node in reader.stand_ins):
            raise GiveUp

    def of(self, node: Node) -> Argument | None:
        argument = self._curved(node, CONVEX, {})
        return say(that("affine", node, self.variable), ", and so convex.") if argument == () else argument

    def _is(self, node: Node, side: int = CONVEX) -> Said:
        return that(_WORDS[side], node, self.variable)

    def _curved(self, node: Node, side: int, known: Locals) -> Argument | None:
        key = (node, side, *known.items())
        if key not in self._done:
            self.ctx.spend()
            self._done[key] = () if is_affine(node, self.variable) else None
            rules = [self._by_form, self._as_norm]
            if node.op not in (*REARRANGING[:-1], "neg"):
                rules += [self._by_second_derivative, self._by_pieces]
            for rule in rules:
                with suppress(GiveUp):
                    if self._done[key] is None:
                        self._done[key] = rule(node, side, known)
        return self._done[key]

    def _all(self, parts: Sequence[tuple[Node, int]], known: Locals) -> list[Argument | None]:
        found: list[Argument | None] = []
        for part, side in parts:
            found.append(self._curved(part, side, known))
            if found[-1] is None:
                break
        return found

    def _sign(self, node: Node, known: Locals) -> int:
        """1 if no entry is negative, −1 if none is positive, else 0."""
        allowed = conditions.form_sign(self.reader, node)
        if allowed & signs.NEGATIVE and allowed & signs.POSITIVE:
            allowed = 0
            for p in self.reader.matrix(node, known).entries():
                allowed |= signs.sign(self.ctx, p)
        return 1 if not allowed & signs.NEGATIVE else -1 if not allowed & signs.POSITIVE else 0

    def _by_form(self, node: Node, side: int, known: Locals) -> Argument | None:
        word, args = _WORDS[side], node.args
        steady = [self.variable not in arg.free for arg in args]
        match node.op:
            case "add" | "sub":
                parts = self._all([(args[0], side), (args[1], side if node.op == "add" else -side)], known)
                return because(parts, "As a sum of ", word, " functions, ", self._is(node, side), ".")
            case "neg":
                inner = self._curved(args[0], -side, known)
                return because([inner], "So ", self._is(node, side), ".")
            case "mul" | "matmul" | "div" if steady[1] or (steady[0] and node.op != "div"):
                scale, body = args[::-1] if steady[1] else args
                if sign := self._sign(scale, known):
                    return self._curved(body, side * sign, known)
            case "div" if steady[0] and self._sign(args[0], known) == side:
                reciprocal = node if side == CONVEX else build.div(build.ONE, args[1])
                return self._of_power(reciprocal, args[1], -1, CONVEX, known)
            case "pow" if (
                steady[1] and args[1].is_scalar and (exponent := self.reader.scalar(args[1], known)).is_number
            ):
                return self._of_power(node, args[0], exponent.constant, side, known)
            case "index" if all(steady[1:]):
                if args[0].op == "eigenvalues":
                    return self._of_extreme_eigenvalue(node, side)
                return self._curved(args[0], side, known)
            case "reduce" | "fold":
                return self._of_loop(node, side, known)
            case "norm" | "map" if node.function in ("", "abs") and side == CONVEX:
                return because([self._size_grows(args[0], known)], self._is(node), ", by the triangle inequality.")
            case "map":
                return self._of_function(node, side, known)
            case op if op in REARRANGING:
                return together(self._all([(arg, side) for arg in args], known))
        return None

    def _size_grows(self, node: Node, known: Locals) -> Argument | None:
        """That a convex function of |node| that grows with it is convex."""
        if is_affine(node, self.variable):
            return ()
        sign = self._sign(node, known)
        return self._curved(node, sign, known) if sign else None

    def _of_power(self, node: Node, base: Node, exponent: signs.Number, side: int, known: Locals) -> Argument | None:
        if side == CONVEX and exponent > 0 and exponent % 2 == 0:
            inner = self._size_grows(base, known)
        elif self._sign(base, known) == 1 and side == (CONCAVE if 0 < exponent < 1 else CONVEX):
            inner = self._curved(base, CONVEX if exponent >= 1 else CONCAVE, known)
        else:
            return None
        kind = "an affine function" if inner == () else "that"
        return because([inner], self._is(node, side), f", as a {_WORDS[side]} power of {kind}.")

    def _of_function(self, node: Node, side: int, known: Locals) -> Argument | None:
        word = _WORDS[side]
        if node.function.startswith("log") and side == CONVEX and (premises := self._log_convex(node.args[0], known)):
            return because(premises, self._is(node), ": it is the log of a sum of exponentials of convex functions.")
        if _INCREASING.get(node.function) != side:
            return None
        parts = self._all([(arg, side) for arg in node.args], known)
        return because(
            parts,
            self._is(node, side),
            f": {node.function} is {word} and increasing, and what it is applied to is {word}.",
        )

    def _log_convex(self, node: Node, known: Locals) -> list[Argument | None]:
        """The reasons why the log of each entry is convex or the entry zero; empty if there are none."""
        self.ctx.spend()
        if self.variable not in node.free:
            return [()] if self._sign(node, known) == 1 else []
        if (node.op, node.function) == ("map", "exp"):
            inner = self._curved(node.args[0], CONVEX, known)
            return [] if inner is None else [inner]
        if node.op == "fold" and node.kind == "sum" and (inside := self._inside(node, known)) is not None:
            return self._log_convex(node.args[2], inside)
        divides = node.op == "div" and self.variable not in node.args[1].free
        if divides or node.op in ("add", "mul", "matmul", "transpose") or (node.op, node.kind) == ("reduce", "sum"):
            parts = [self._log_convex(arg, known) for arg in node.args]
            return [reason for part in parts for reason in part] if all(parts) else []
        return []

    def _inside(self, loop: Node, known: Locals) -> Locals | None:
        """The locals in the body of a loop, if its turns do not depend on the variable."""
        if any(self.variable in part.free for part in (loop.args[1], loop.args[3])):
            return None
        turns = folds.range_of(self.reader, loop, known)
        return {**known, loop.args[0]: turns.value(self.ctx.index(turns.size).poly)}

    def _of_loop(self, node: Node, side: int, known: Locals) -> Argument | None:
        inside = known if node.op == "reduce" else self._inside(node, known)
        if inside is None or node.kind == "prod" or _INCREASING.get(node.kind, side) != side:
            return None
        body = self._curved(node.args[0 if node.op == "reduce" else 2], side, inside)
        whole = {"max": "maximum", "min": "minimum"}.get(node.kind, "sum")
        if node.kind in ("hcat", "vcat"):
            return body
        return because([body], f"As a {whole} of {_WORDS[side]} functions, ", self._is(node, side), ".")

    def _of_extreme_eigenvalue(self, node: Node, side: int) -> Argument | None:
        matrix = node.args[0].args[0]
        if not is_affine(matrix, self.variable) or not self.reader.matrix(matrix).is_symmetric():
            return None
        if node.args[1] is not (build.ONE if side == CONVEX else build.rows(matrix)):
            return None
        return say(self._is(node, side), ": it is the extreme value of the linear functions vᵀMv over unit vectors v.")

    def _by_second_derivative(self, node: Node, side: int, known: Locals) -> Argument | None:
        moving = self.reader.atom(self.variable)
        argument: list[object] = []
        for p in self.reader.matrix(node, known).entries():
            along = second_derivative.any_direction(self.ctx, moving)
            second = second_derivative.second_derivative(self.ctx, p, moving, along)
            reasons = self.oracle(second * side)
            if reasons is None:
                return None
            parts = (self.variable, along or build.ONE, second)
            what = that("curvature" if along else "second derivative", node, *parts)
            argument += [*say(what if node.is_scalar else that("entry's curvature", node, p, *parts), "."), *reasons]
        never = "negative" if side == CONVEX else "positive"
        return (*argument, *say(f"It is never {never}, so ", self._is(node, side), "."))

    def _by_pieces(self, node: Node, side: int, known: Locals) -> Argument | None:
        """For a function with kinks of the variable, or of one affine function of it."""
        inner, outer = self.variable, node
        if not self.variable.is_scalar:
            arguments = _affine_arguments(node, self.variable)
            if len(arguments) != 1:
                return None
            inner = fresh_local("t", node)
            outer = transform(node, lambda part: inner if part in arguments else part)
            if not all(conditions.is_evident(self.reader, need) for need in conditions.requirements([outer])):
                return None
        if not outer.is_scalar or self.variable in outer.free and inner is not self.variable:
            return None
        p, x = self.reader.scalar(outer, known) * side, self.reader.atom(inner)
        if not zero.kinks(p):
            return None
        pieces = second_derivative.piecewise_convex(
            self.ctx, outer if side == CONVEX else build.neg(outer), p, x, self.oracle
        )
        return because([pieces], "So ", self._is(node, side), ".")

    def _is_sum_of_powers(self, node: Node, exponent: signs.Number, known: Locals) -> bool:
        """Whether the node is a sum of terms |affine function| to this power, with weights that are not negative."""
        self.ctx.spend()
        args, check = node.args, partial(self._is_sum_of_powers, exponent=exponent, known=known)
        if self.variable not in node.free:
            return self._sign(node, known) == 1
        if node.op == "pow" and conditions.constant(args[1]) == exponent:
            is_size = args[0].op == "norm" or (args[0].op, args[0].function) == ("map", "abs")
            return is_affine(args[0].args[0] if is_size else args[0], self.variable) and (is_size or exponent % 2 == 0)
        if node.op == "matmul" and exponent == 2 and node.is_scalar:
            first, *middle, last = factors_of(node)
            weights = [Definiteness(self.reader, self.oracle).matrix(part, known) for part in middle]
            is_form = first is build.transpose(last) and len(middle) < 2 and None not in weights
            return is_form and is_affine(last, self.variable) and all(self.variable not in part.free for part in middle)
        if node.op == "fold" and node.kind == "sum" and (inside := self._inside(node, known)) is not None:
            return self._is_sum_of_powers(args[2], exponent, inside)
        is_scaled = node.op in ("mul", "div") and self.variable not in args[1].free
        is_scaled = is_scaled or (node.op == "mul" and self.variable not in args[0].free)
        return (is_scaled or node.op == "add" or (node.op, node.kind) == ("reduce", "sum")) and all(map(check, args))

    def _as_norm(self, node: Node, side: int, known: Locals) -> Argument | None:
        is_root = (node.op, node.function) == ("map", "sqrt")
        root = conditions.constant(node.args[1]) if node.op == "pow" else HALF if is_root else None
        if (
            side != CONVEX
            or root is None
            or not 0 < root < 1
            or not self._is_sum_of_powers(node.args[0], 1 / root, known)
        ):
            return None
        return say(self._is(node), " by Minkowski's inequality, as it is a norm of an affine function.")


@lru_cache(maxsize=4096)
def _affine_arguments(node: Node, variable: Node) -> frozenset[Node]:
    """The largest parts that are affine in the variable, seen through functions that act entry by entry."""
    if variable not in node.free:
        return frozenset()
    if node.op not in SPREADING or is_affine(node, variable):
        return frozenset([node] if is_affine(node, variable) else [node, variable])
    return frozenset(part for arg in node.args for part in _affine_arguments(arg, variable))
