"""Writes the body of a function. A term is computed once, in the outermost loop or function that has what it needs."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Mapping
from typing import NamedTuple

from derive.codegen.arrays.array_operations import REAL, SLICE
from derive.codegen.arrays.array_terms import Term, walk
from derive.codegen.translate.term_rules import Program
from derive.codegen.writing.expressions import ATOM, EXPRESSIONS, OPERATORS, UFUNCS, Style, Text, map_operands
from derive.codegen.writing.python_names import Names
from derive.codegen.writing.routines import PLUS_DIAGONAL, count_uses

_LONGEST_MESSAGE = 85
_LONGEST_EXPRESSION = 72
_LONGEST_LINE = 115
# Code that always makes a new array, by how it starts. Anything else is copied before it is returned.
_MAKES_ARRAY = re.compile(
    r"np\.|minimise|(sum|stack|fill|least|solve|normal|fit|inverse|pseudo|plus|squared|absolute|form|added|dot)_"
)


class _Block(NamedTuple):
    variables: frozenset[Term]
    lines: list[str]


class Body:
    def __init__(self, program: Program, arguments: Mapping[str, str], names: Names, precise: bool) -> None:
        self.program, self.arguments, self.names, self.precise = program, arguments, names, precise
        self.uses = count_uses(*program.checks, program.result)
        self.blocks = [_Block(frozenset(), [])]
        self.texts: dict[Term, Text] = {}
        self.states: dict[Term, list[str]] = {}
        self.state_labels = {
            (term.args[0], term.detail): program.labels[term]
            for term in walk(program.result)
            if term.op == "state" and term in program.labels
        }
        # A term that a loop or a function reads from outside must not be written inside it.
        self.shared = {
            arg
            for term in self.uses
            for arg in term.args
            if arg.level < term.level or (term.op in ("function", "loop") and arg.free.isdisjoint(term.detail))
        }

    def lines(self) -> list[str]:
        result = self.program.result
        # The result is returned as it is computed, unless a check reads it too.
        self.uses[result] = 2 if result in walk(*self.program.checks) else 0
        for check in self.program.checks:
            self.text(check)
        code = self.text(result).code
        if not result.ndim:
            code = f"float({code})"
        elif _may_share_memory(result):
            code = f"np.array({code})"
        return [*self.blocks[0].lines, f"return {code}"]

    def text(self, term: Term) -> Text:
        if term not in self.texts:
            self.texts[term] = STATEMENTS.get(term.op, Body._value)(self, term)
        return self.texts[term]

    def _lines_for(self, term: Term) -> list[str]:
        return next((block for block in self.blocks[::-1] if block.variables & term.free), self.blocks[0]).lines

    def _assign(self, term: Term, code: str) -> Text:
        name = self.names.numbered(self.program.labels.get(term, "t"))
        self._lines_for(term).append(f"{name} = {code}")
        return Text(name)

    def _value(self, term: Term) -> Text:
        args = [self.text(arg) for arg in term.args]
        if in_place := self._in_place(term, args):
            return in_place
        in_block = any(variable.kind == SLICE for variable in term.free)
        text = self._fitted(term, args, Style(self.precise, in_block))
        if term.is_code(PLUS_DIAGONAL) and self._is_temporary(term.args[0]):
            text = Text(f"{text.code[:-1]}, overwrite=True)")
        if _is_trivial(term, text) and all(arg.binding == ATOM and "(" not in arg.code for arg in args):
            return text
        is_named = term in self.program.labels or len(text.code) > _LONGEST_EXPRESSION
        if self.uses[term] > 1 or term in self.shared or (is_named and self.uses[term]):
            return self._assign(term, text.code)
        return text

    def _fitted(self, term: Term, args: list[Text], style: Style) -> Text:
        """The term's expression, with its longest operands given names until it fits on a line."""
        for position in sorted(range(len(args)), key=lambda position: -len(args[position].code)):
            if len(EXPRESSIONS[term.op](term, args, style).code) <= _LONGEST_LINE:
                break
            if "(" in args[position].code:
                args[position] = self._assign(term.args[position], args[position].code)
        return EXPRESSIONS[term.op](term, args, style)

    def _is_temporary(self, term: Term) -> bool:
        return _is_fresh(term) and self.uses[term] == 1 and term not in self.shared

    def _in_place(self, term: Term, args: list[Text]) -> Text | None:
        """Entry-by-entry work on a matrix goes into the memory of an operand that nothing else reads."""
        is_square = term.is_map("pow") and term.args[1].detail == 2
        if self.precise or term.ndim < 2 or term.kind != REAL or not (is_square or term.is_map(*UFUNCS)):
            return None
        for position, (arg, wires) in enumerate(zip(term.args, term.wiring)):
            if self._is_temporary(arg) and wires == tuple(range(term.ndim)):
                if not args[position].code.isidentifier():
                    args[position] = self._assign(arg, args[position].code)
                target, operands = args[position].code, map_operands(term, args)
                is_renamed = term in self.program.labels or arg in self.program.labels
                if term.detail in OPERATORS and not is_renamed and (position == 0 or term.is_map("add", "mul")):
                    self._lines_for(term).append(f"{target} {OPERATORS[term.detail][0]}= {operands[1 - position].code}")
                    return Text(target)
                function, operands = ("np.square", operands[:1]) if is_square else (UFUNCS[term.detail], operands)
                call = f"{function}({', '.join(operand.code for operand in operands)}, out={target})"
                if is_renamed:
                    return self._assign(term, call)
                self._lines_for(term).append(call)
                return Text(target)
        return None

    def _require(self, term: Term) -> Text:
        condition, *values = (self.text(arg) for arg in term.args)
        message = f"{term.detail!r}.format({', '.join(value.code for value in values)})"
        is_equation = term.args[0].is_map("=") and " == " in condition.code
        negated = condition.code.replace(" == ", " != ") if is_equation else f"not {condition.code}"
        negated = negated if condition.code.count(" == ") <= 1 else f"not ({condition.code})"
        raising = [f"    raise ValueError({message})"]
        if not values and len(term.detail) > _LONGEST_MESSAGE:
            parts = textwrap.wrap(term.detail.format(), _LONGEST_MESSAGE, drop_whitespace=False)
            raising = ["    raise ValueError(", *[f"        {part!r}" for part in parts], "    )"]
        self._lines_for(term).extend([f"if {negated}:", *raising])
        return Text("")

    def _inside(self, variables: tuple[Term, ...], parts: tuple[Term, ...]) -> tuple[list[str], list[str]]:
        """The lines of an inner block, and the expressions for its parts."""
        self.blocks.append(_Block(frozenset(variables), []))
        codes = [self.text(part).code for part in parts]
        return [f"    {line}" if line else "" for line in self.blocks.pop().lines], codes

    def _function(self, term: Term) -> Text:
        name = self.names.numbered(self.program.labels.get(term, "entry"))
        for variable in term.detail:
            self.texts[variable] = Text(self.names.numbered(variable.detail[0]))
        lines, codes = self._inside(term.detail, term.args)
        parameters = [self.texts[variable].code for variable in term.detail]
        outer = self._lines_for(term)
        outer += [""] * bool(outer and outer[-1])
        outer += [f"def {name}({', '.join(parameters)}):", *lines, f"    return {codes[-1]}", ""]
        self.names.taken.difference_update(parameters)
        return Text(name)

    def _loop(self, term: Term) -> Text:
        index, *states = term.detail
        source, *starts = (self.text(arg).code for arg in term.args[: len(states) + 1])
        labels = [self.state_labels.get((term, place), state.detail[0]) for place, state in enumerate(states)]
        self.states[term] = names = list(map(self.names.numbered, labels))
        self.texts.update(zip(term.detail, map(Text, [self.names.numbered(index.detail[0]), *names])))
        lines, codes = self._inside(term.detail, term.args[len(states) + 1 :])
        outer = self._lines_for(term)
        outer += [f"{name} = {start}" for name, start in zip(names, starts)]
        outer += [f"for {self.texts[index].code} in {source}:", *lines]
        outer.append(f"    {', '.join(names)} = {', '.join(codes[-len(states) :])}")
        return Text("")

    def _state(self, term: Term) -> Text:
        self.text(term.args[0])
        return Text(self.states[term.args[0]][term.detail])


STATEMENTS: dict[str, Callable[[Body, Term], Text]] = {
    "argument": lambda body, term: Text(body.arguments[term.detail]),
    "require": Body._require,
    "function": Body._function,
    "loop": Body._loop,
    "state": Body._state,
}


def _is_trivial(term: Term, text: Text) -> bool:
    """Whether it reads better written out wherever it is used, and costs next to nothing: X.T, X[part], n + 1."""
    is_count = term.kind != REAL and not term.ndim and term.op == "map" and len(text.code) < 12
    is_view = term.op in ("block", "guarded", "length") or (term.op == "arrange" and len(term.args) == 1)
    return is_count or is_view or not term.args


def _is_fresh(term: Term) -> bool:
    """Whether its value is a new array of reals, which shares no memory with another."""
    if term.op == "contract":
        return all(len(set(wires)) == len(wires) for wires in term.wiring)
    is_made = term.op in ("map", "join", "identity") or (term.op == "code" and _MAKES_ARRAY.match(term.detail))
    return term.kind == REAL and bool(is_made)


def _may_share_memory(term: Term) -> bool:
    if term.op == "arrange":
        return bool(term.args[0].ndim) and (len(term.args) > 1 or _may_share_memory(term.args[0]))
    return not _is_fresh(term)
