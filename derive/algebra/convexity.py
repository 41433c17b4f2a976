"""Convexity over a variable's whole domain: by the rules for composition, else by the second derivative on a line."""

from __future__ import annotations

from collections.abc import Sequence

from derive.algebra import conditions
from derive.algebra.arguments import Argument, Oracle, Remark, because, plain_oracle, say
from derive.algebra.conditions import Requirement
from derive.algebra.normal import loops, matrices, reduction, signs, slopes, spectral
from derive.algebra.normal.context import Context
from derive.algebra.normal.poly import ONE, GiveUp, Poly
from derive.algebra.normal.readback import Writer
from derive.algebra.normal.translate import Locals, Translator
from derive.language import build
from derive.language.sheet import Sheet
from derive.language.steps import Step
from derive.language.tree import Node

CONVEX, CONCAVE = 1, -1
_WORDS = {CONVEX: "convex", CONCAVE: "concave"}
# The declarations that leave a convex set. With any other, the function is shown convex on a larger set.
_CONVEX_SETS = frozenset(
    {"positive", "nonnegative", "symmetric", "diagonal", "positive definite", "positive semidefinite"}
)
# Each entry of the result is an entry of an operand, or a sum of them.
_REARRANGING = ("transpose", "only", "tr", "diag", "diagonal", "hcat", "vcat", "matrix", "add")
_INCREASING = {"exp": CONVEX, "relu": CONVEX, "max": CONVEX} | dict.fromkeys(
    ("log", "log2", "log10", "sqrt", "min"), CONCAVE
)


def convexity(node: Node, variable: Node, sheet: Sheet, domain: str | None = None) -> tuple[Step, ...] | None:
    """Why an unfolded, derivative-free function has a value and is convex on all of the variable's domain, or None.

    The domain is as declared, unless one is given: '', 'positive' or 'nonnegative'.
    """
    for written_out in (12,) if any(part.op == "matrix" for part in node.walk()) else (0, 12):
        reader = Translator(sheet, Context(written_out=written_out))
        if domain is not None:
            reader.declared[variable] = frozenset(domain.split())
        try:
            prepare(reader, node, variable, ())
            argument = Convexity(reader, variable, plain_oracle(reader.ctx)).of(node)
        except GiveUp:
            continue
        if argument is not None:
            writer = Writer(reader.ctx, [free.name for free in node.free])
            return tuple(remark.written(writer) for remark in argument if isinstance(remark, Remark))
    return None


def prepare(reader: Translator, objective: Node, variable: Node, assumptions: Sequence[Node]) -> list[Requirement]:
    """Takes as facts what leaves the variable a convex domain. Gives up unless all of it has a value."""
    reader.declared[variable] = reader.properties(variable) & _CONVEX_SETS
    if any(free.name == variable.name and free is not variable for free in objective.free):
        raise GiveUp
    spectral.decompose(reader, [part for part in objective.walk() if variable not in part.free])
    conditions.establish(reader, [], [known for known in assumptions if _is_convex_set(known, variable)])
    needs = []
    for need in conditions.requirements([objective]):
        if variable not in need.test.free:
            needs += conditions.take(reader, [need])
        elif not conditions.is_evident(reader, need) or conditions.take(reader, [need]):
            raise GiveUp
    for power in objective.walk():
        if power.op == "pow" and variable in power.free and conditions.constant(power.args[1]) is None:
            _check_power(reader, *power.args)
    return needs


def _check_power(reader: Translator, base: Node, exponent: Node) -> None:
    """Gives up unless a power whose exponent is not a number is sure to have a value."""
    if conditions.form_sign(reader, base) != signs.POSITIVE:
        wanted = [(base, signs.POSITIVE)]
        if exponent.is_scalar and signs.holds(reader.ctx, reader.scalar(exponent), signs.POSITIVE):
            wanted = [] if signs.is_integer(reader.scalar(exponent)) else [(base, signs.NONNEGATIVE)]
        if not all(signs.holds(reader.ctx, p, sign) for node, sign in wanted for p in reader.matrix(node).entries()):
            raise GiveUp


def has_convex_domain(reader: Translator, objective: Node, variable: Node, assumptions: Sequence[Node]) -> bool:
    """Whether the points at which the objective has a value, and that the sheet allows, make a convex set."""
    ctx = reader.ctx
    if reader.properties(variable) - _CONVEX_SETS or not all(_is_convex_set(known, variable) for known in assumptions):
        return False
    with ctx.case():
        try:
            prepare(reader, objective, variable, assumptions)
        except GiveUp:
            return False
    return True


def _is_convex_set(condition: Node, variable: Node) -> bool:
    if variable not in condition.free:
        return True
    return condition.op == "compare" and condition.name != "!=" and is_affine(build.sub(*condition.args), variable)


def is_affine(node: Node, variable: Node) -> bool:
    moving = [arg for arg in node.args if variable in arg.free]
    if node is variable or not moving:
        return True
    if node.op in ("mul", "matmul"):
        fits = len(moving) == 1 and node.args[0] is not node.args[1]
    elif node.op in ("div", "index"):
        fits = all(variable not in arg.free for arg in node.args[1:])
    elif node.op == "fold":
        fits = node.name in ("sum", "hcat", "vcat") and moving == [node.args[2]]
    else:
        fits = node.op in (*_REARRANGING, "sub", "neg") or (node.op, node.name) == ("reduce", "sum")
    return fits and all(is_affine(arg, variable) for arg in moving)


class Convexity:
    """Each method shows that every entry of a node is convex, or concave if `side` says so."""

    def __init__(self, reader: Translator, variable: Node, oracle: Oracle) -> None:
        self.reader, self.ctx, self.variable, self.oracle = reader, reader.ctx, variable, oracle
        self._done: dict[tuple, Argument | None] = {}
        if any(variable in node.free for node in reader.stand_ins):
            raise GiveUp

    def of(self, node: Node) -> Argument | None:
        argument = self._curved(node, CONVEX, {})
        return say(node, " is affine in ", self.variable, ", and so convex.") if argument == () else argument

    def _curved(self, node: Node, side: int, known: Locals) -> Argument | None:
        key = (node, side, *known.items())
        if key not in self._done:
            self.ctx.spend()
            argument = () if is_affine(node, self.variable) else self._by_form(node, side, known)
            if argument is None and node.op not in (*_REARRANGING[:-1], "neg"):
                argument = self._by_second_derivative(node, side, known)
            self._done[key] = argument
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
                return because(parts, "As a sum of ", word, " functions, ", node, f" is {word}.")
            case "neg":
                inner = self._curved(args[0], -side, known)
                return because([inner], "So ", node, f" is {word}.")
            case "mul" | "matmul" | "div" if steady[1] or (steady[0] and node.op != "div"):
                scale, body = args[::-1] if steady[1] else args
                if sign := self._sign(scale, known):
                    return self._curved(body, side * sign, known)
            case "div" if steady[0] and (sign := self._sign(args[0], known)) == side:
                return self._of_power(node, args[1], -1, side * sign, known)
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
            case "norm" | "map" if node.name in ("", "abs") and side == CONVEX:
                return because([self._size_grows(args[0], known)], node, " is convex, by the triangle inequality.")
            case "map":
                return self._of_function(node, side, known)
            case op if op in _REARRANGING:
                parts = self._all([(arg, side) for arg in args], known)
                return None if None in parts else tuple(step for part in parts for step in part or ())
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
        return because([inner], node, f" is {_WORDS[side]}, as a {_WORDS[side]} power of {kind}.")

    def _of_function(self, node: Node, side: int, known: Locals) -> Argument | None:
        word = _WORDS[side]
        if node.name.startswith("log") and side == CONVEX and (premises := self._log_convex(node.args[0], known)):
            return because(premises, node, " is convex: it is the log of a sum of exponentials of convex functions.")
        if _INCREASING.get(node.name) != side:
            return None
        parts = self._all([(arg, side) for arg in node.args], known)
        return because(
            parts, node, f" is {word}: {node.name} is {word} and increasing, and what it is applied to is {word}."
        )

    def _log_convex(self, node: Node, known: Locals) -> list[Argument | None]:
        """The reasons why the log of each entry is convex or the entry zero; empty if there are none."""
        if self.variable not in node.free:
            return [()] if self._sign(node, known) == 1 else []
        if (node.op, node.name) == ("map", "exp"):
            inner = self._curved(node.args[0], CONVEX, known)
            return [] if inner is None else [inner]
        if node.op == "fold" and node.name == "sum" and (inside := self._inside(node, known)) is not None:
            return self._log_convex(node.args[2], inside)
        divides = node.op == "div" and self.variable not in node.args[1].free
        if divides or node.op in ("add", "mul", "matmul", "transpose") or (node.op, node.name) == ("reduce", "sum"):
            parts = [self._log_convex(arg, known) for arg in node.args]
            return [reason for part in parts for reason in part] if all(parts) else []
        return []

    def _inside(self, loop: Node, known: Locals) -> Locals | None:
        """The locals in the body of a loop, if its turns do not depend on the variable."""
        if any(self.variable in part.free for part in (loop.args[1], loop.args[3])):
            return None
        turns = loops.range_of(self.reader, loop, known)
        return {**known, loop.args[0]: turns.value(self.ctx.index(turns.size).poly)}

    def _of_loop(self, node: Node, side: int, known: Locals) -> Argument | None:
        inside = known if node.op == "reduce" else self._inside(node, known)
        if inside is None or node.name == "prod" or _INCREASING.get(node.name, side) != side:
            return None
        body = self._curved(node.args[0 if node.op == "reduce" else 2], side, inside)
        whole = {"max": "maximum", "min": "minimum"}.get(node.name, "sum")
        if node.name in ("hcat", "vcat"):
            return body
        return because([body], f"As a {whole} of {_WORDS[side]} functions, ", node, f" is {_WORDS[side]}.")

    def _of_extreme_eigenvalue(self, node: Node, side: int) -> Argument | None:
        matrix = node.args[0].args[0]
        if not is_affine(matrix, self.variable) or not self.reader.matrix(matrix).is_symmetric():
            return None
        if node.args[1] is not (build.ONE if side == CONVEX else build.rows(matrix)):
            return None
        return say(
            node, f" is {_WORDS[side]}: it is the extreme value of the linear functions vᵀMv over unit vectors v."
        )

    def _by_second_derivative(self, node: Node, side: int, known: Locals) -> Argument | None:
        ctx, moving = self.ctx, self.reader.atom(self.variable)
        direction: Poly | matrices.Matrix = ONE
        if moving.kind == "letter":
            letter = matrices.arbitrary(
                ctx, moving.arg, moving.args[1], has=moving.properties & {"symmetric", "diagonal"}
            )
            direction = matrices.view(ctx, letter)
        argument: list[object] = []
        try:
            for p in self.reader.matrix(node, known).entries():
                second = reduction.settle(
                    ctx, slopes.slope(ctx, slopes.slope(ctx, p, moving, direction), moving, direction)
                )
                reasons = self.oracle(second * side)
                if reasons is None:
                    return None
                along = () if direction is ONE else (" along any direction",)
                subject = ("each entry of ", node) if not node.is_scalar else (node,)
                argument += [*say("The second derivative of ", *subject, *along, " is ", second, "."), *reasons]
        except GiveUp:
            ctx.spend()
            return None
        never = "negative" if side == CONVEX else "positive"
        return (*argument, *say(f"It is never {never}, so ", node, f" is {_WORDS[side]}."))
