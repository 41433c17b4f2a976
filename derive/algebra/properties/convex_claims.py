"""Convexity over a variable's whole domain: by the rules for composition, else by the second derivative on a line."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache, partial

from derive.algebra.normal import folds, signs, zero
from derive.algebra.normal.poly import GiveUp, Number
from derive.algebra.normal.translate import Locals, Translator
from derive.algebra.properties import conditions, second_derivative
from derive.algebra.properties.convexity import CONVEX, REARRANGING, Composition, Loops, Rule
from derive.algebra.properties.definiteness import Definiteness, factors_of
from derive.algebra.properties.degree import is_affine
from derive.algebra.properties.justifications import Argument, Oracle, Remark, Several, because, say, that, together
from derive.core import build, declared
from derive.core.caching import cached_method
from derive.core.idioms import variables_of
from derive.core.operations import SPREADING
from derive.core.substitute import fresh_local, transform
from derive.core.tree import Node


class Convexity(Composition):
    """The rules of composition with signs from the facts in force, and rules from calculus where those fail."""

    def __init__(self, reader: Translator, variable: Node, oracle: Oracle) -> None:
        super().__init__(variables_of(variable))
        self.variable = variable
        self.reader, self.ctx, self.oracle = reader, reader.ctx, oracle
        if any(map(self._moves, reader.stand_ins)):
            raise GiveUp

    def of(self, node: Node) -> Argument | None:
        argument = self._curved(node, CONVEX, ())
        return say(that("affine", node, self.variable), ", and so convex.") if argument == () else argument

    def _rules(self, node: Node) -> list[Rule]:
        rules = [
            self._of_declared,
            self._of_integral,
            self._of_extreme_eigenvalue,
            self._of_log_of_product,
            *super()._rules(node),
        ]
        if node.op not in (*REARRANGING, "neg"):
            rules += [self._by_second_derivative, self._by_pieces]
        return [partial(_try_rule, rule) for rule in rules]

    def _spend(self) -> None:
        self.ctx.spend()

    @cached_method
    def _locals(self, loops: Loops) -> Locals:
        return folds.bind_index(self.reader, loops[-1], self._locals(loops[:-1])) if loops else {}

    def _signs(self, node: Node, loops: Loops) -> int:
        allowed = conditions.form_sign(self.reader, node)
        if allowed & signs.NEGATIVE and allowed & signs.POSITIVE:
            allowed = 0
            for p in self.reader.matrix(node, self._locals(loops)).entries():
                allowed |= signs.sign(self.ctx, p)
        return allowed

    def _exponent(self, node: Node, loops: Loops) -> Number | None:
        is_number = node.is_scalar and (exponent := self.reader.scalar(node, self._locals(loops))).is_number
        return exponent.constant if is_number else None

    def _is_square(self, product: Node, loops: Loops) -> bool:
        first, *middle, last = factors_of(product)
        weights = [Definiteness(self.reader, self.oracle).matrix(part, self._locals(loops)) for part in middle]
        is_form = first is build.transpose(last) and len(middle) < 2 and None not in weights
        return is_form and is_affine(last, self.variable) and not any(map(self._moves, middle))

    def _of_declared(self, node: Node, side: int, loops: Loops) -> Argument | None:
        has = declared.properties_of(self.reader.sheet, node)
        if side not in declared.curvatures(has):
            return None
        word, curved = "convex" if side == CONVEX else "concave", [a for a in node.args if not self._is_affine(a)]
        if set(node.args) <= set(variables_of(self.variable)):
            return say("We are given that ", self._is(node, side), ".")
        for direction in declared.directions(has) if curved else [0]:
            used = [word, *[("nondecreasing" if direction > 0 else "nonincreasing")] * bool(direction)]
            why = (": ", build.local(node.name), f" is {declared.described(has, *used)}")
            premises = self._all([(arg, side * direction) for arg in curved], loops)
            inner = self._applied_to(node.args, side * direction or side)
            if argument := because(premises, self._is(node, side), *why, *inner, "."):
                return argument
        return None

    def _of_integral(self, node: Node, side: int, loops: Loops) -> Argument | None:
        if node.op != "integral" or any(self._moves(end) or end.contains("inf") for end in node.args[2:]):
            return None
        x, body, low, high = node.args
        is_own = x.op == "local" and x.is_scalar and all(loop.args[0] is not x for loop in loops)
        if not is_own or self._sign(build.sub(high, low), loops) != 1:
            return None
        why = f", as an integral of {'convex' if side == CONVEX else 'concave'} functions."
        return because([self._curved(body, side, loops)], self._is(node, side), why)

    def _of_extreme_eigenvalue(self, node: Node, side: int, loops: Loops) -> Argument | None:
        if node.op != "index" or node.args[0].op != "eigenvalues" or any(map(self._moves, node.args[1:])):
            return None
        matrix = node.args[0].args[0]
        if not is_affine(matrix, self.variable) or not self.reader.matrix(matrix).is_symmetric():
            return None
        if node.args[1] is not (build.ONE if side == CONVEX else build.rows(matrix)):
            return None
        return say(self._is(node, side), ": it is the extreme value of the linear functions vᵀMv over unit vectors v.")

    def _of_log_of_product(self, node: Node, side: int, loops: Loops) -> Argument | None:
        is_product = node.function == "log" and (node.args[0].op, node.args[0].kind) == ("fold", "prod")
        if not is_product or not node.is_scalar or (total := self._log(node.args[0], loops)) is node:
            return None
        opening = say("The log of a product is the sum of the logs, so ", that("valued", node, total), ".")
        return together([opening, self._curved(total, side, loops)])

    def _log(self, node: Node, loops: Loops) -> Node:
        """The log of a number, split over its factors where they are all positive."""

        def is_positive(factor: Node, around: Loops) -> bool:
            return factor.is_scalar and self._signs(factor, around) == signs.POSITIVE

        if (node.op, node.function) == ("map", "exp"):
            return node.args[0]
        if node.op in ("mul", "div") and all(is_positive(arg, loops) for arg in node.args):
            return (build.add if node.op == "mul" else build.sub)(*[self._log(arg, loops) for arg in node.args])
        if (node.op, node.kind) == ("fold", "prod") and (inside := self._inside(node, loops)):
            index, source, factor, condition = node.args
            if is_positive(factor, inside):
                return build.fold("sum", index, source, self._log(factor, inside), condition)
        return build.entrywise("log", node)

    def _by_second_derivative(self, node: Node, side: int, loops: Loops) -> Argument | None:
        atoms = list(map(self.reader.atom, variables_of(self.variable)))
        argument: list[object] = []
        for p in self.reader.matrix(node, self._locals(loops)).entries():
            directions = {atom: second_derivative.any_direction(self.ctx, atom, len(atoms) > 1) for atom in atoms}
            second = second_derivative.second_derivative(self.ctx, p, directions)
            along = Several(tuple(filter(None, directions.values()))) if atoms[1:] else directions[atoms[0]]
            reasons = self.oracle(second * side)
            if reasons is None:
                return None
            parts = (self.variable, along or build.ONE, second)
            what = that("curvature" if along else "second derivative", node, *parts)
            argument += [*say(what if node.is_scalar else that("entry's curvature", node, p, *parts), "."), *reasons]
        never = "negative" if side == CONVEX else "positive"
        return (*argument, *say(f"It is never {never}, so ", self._is(node, side), "."))

    def _by_pieces(self, node: Node, side: int, loops: Loops) -> Argument | None:
        """For a function with kinks of the variable, or of one affine function of it."""
        inner, outer = self.variable, node
        if not self.variable.is_scalar:
            arguments = affine_arguments(node, self.variable)
            inner = fresh_local("t", node)
            if len(arguments) != 1:
                # One of them may be a part of all the others, as a margin m is of 1 − m.
                forms = sorted(arguments, key=lambda form: (form.depth, form.order))[:1]
                if not is_affine(forms[0], self.variable) or not _acts_by_entry(node, forms[0], self.variable):
                    return None
                arguments = frozenset(forms)
            outer = transform(node, lambda part: inner if part in arguments else part)
            if not all(conditions.is_evident(self.reader, need) for need in conditions.requirements([outer])):
                return None
        if not outer.is_scalar or self._moves(outer) and inner is not self.variable:
            return None
        p, x = self.reader.scalar(outer, self._locals(loops)) * side, self.reader.atom(inner)
        if not zero.kinks(p):
            return None
        signed = outer if side == CONVEX else build.neg(outer)
        pieces = second_derivative.piecewise_convex(self.ctx, signed, p, x, self.oracle)
        if pieces is not None and inner is not self.variable:
            (form,), (slopes,) = arguments, pieces
            assert isinstance(slopes, Remark)
            named = (inner, " for " if form.is_scalar else " for each entry of ", form, ". ")
            is_affine_said = () if form is self.variable else (that("affine", form, self.variable), ". ")
            pieces = say(*is_affine_said, "Write ", *named, *slopes.parts)
        return because([pieces], "So ", self._is(node, side), ".")


def _acts_by_entry(node: Node, form: Node, variable: Node) -> bool:
    """Whether the node reads the variable only through the form, and that only entry by entry."""
    if node is form or variable not in node.free:
        return True
    return node.op in SPREADING and all(_acts_by_entry(arg, form, variable) for arg in node.args)


def _try_rule(rule: Rule, node: Node, side: int, loops: Loops) -> Argument | None:
    with suppress(GiveUp):
        return rule(node, side, loops)
    return None


@lru_cache(maxsize=4096)
def affine_arguments(node: Node, variable: Node) -> frozenset[Node]:
    """The largest parts that are affine in the variable, seen through functions that act entry by entry."""
    if node.free.keys().isdisjoint(variables_of(variable)):
        return frozenset()
    if node.op not in SPREADING or is_affine(node, variable):
        return frozenset([node] if is_affine(node, variable) else [node, variable])
    return frozenset(part for arg in node.args for part in affine_arguments(arg, variable))
