"""Parses the expressions of one statement, by precedence climbing."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from typing import TypeVar

from derive.core import limits
from derive.core.errors import SheetError, TooLarge
from derive.core.operations import DERIVATIVES
from derive.core.tree import RELATIONS
from derive.core.unparse import AND, NOT, OR, POWER, PRODUCT, RANGE, RELATION, SIGNED, SUM
from derive.syntax.parse_tree import Syntax
from derive.syntax.tokens import Token

_PRECEDENCE = {"or": OR, "and": AND, "..": RANGE, "+": SUM, "-": SUM, "^": POWER, ".^": POWER}
_PRECEDENCE |= dict.fromkeys(RELATIONS, RELATION) | dict.fromkeys(("*", "·", "/", ".*", "./"), PRODUCT)
_Item = TypeVar("_Item")


class Parser:
    def __init__(self, tokens: list[Token]) -> None:
        self.tokens = tokens
        self.position = 0
        # Directly inside a list's brackets a space may part two entries, as in MATLAB.
        self.in_list = False
        self.depth = 0

    @property
    def next(self) -> Token:
        return self.tokens[self.position]

    def take(self) -> Token:
        self.position += 1
        return self.tokens[self.position - 1]

    def sees(self, *signs: str) -> bool:
        token = self.tokens[self.position]
        return token.kind == "sign" and token.text in signs

    def accept(self, text: str, kind: str = "sign") -> bool:
        token = self.tokens[self.position]
        found = token.kind == kind and token.text == text
        self.position += found
        return found

    def expect(self, sign: str) -> None:
        if not self.accept(sign):
            raise self.unexpected(f"'{sign}'")

    def expect_kind(self, kind: str, described: str) -> Token:
        if self.next.kind != kind:
            raise self.unexpected(described)
        return self.take()

    def unexpected(self, wanted: str) -> SheetError:
        token, before = self.next, self.tokens[self.position - 1]
        after_value = self.position > 0 and (before.kind in ("number", "name") or before.text in (")", "]", "'"))
        if token.kind == "end":
            message = f"the line ends where {wanted} should follow"
            if before.kind == "sign" and before.text in _PRECEDENCE:
                message += "; a statement goes on to the next line only inside brackets"
        elif token.text == "," and before.kind == self.tokens[self.position + 1].kind == "number":
            message = "a number has a decimal point and no commas; a vector needs brackets, as in [1, 2]"
        elif token.text == "|":
            message = "bars have no meaning here; write abs(x), norm(x) or det(A)"
        elif token.text == ":" and after_value:
            message = "a range is written with two dots, as in 1..n"
        elif token.text == "if" and after_value:
            message = "the condition comes first, as in: if x > 0 then x else 0"
        elif after_value and (token.kind in ("name", "number") or token.text == "("):
            message = f"an operator is missing before {token.text}; write * for a product"
        else:
            message = f"expected {wanted}, but found {token.text[:30]!r}"
        return SheetError(message, token.place)

    def expression(self, weakest: int = OR) -> Syntax:
        """An expression whose operators bind at least as tightly as `weakest`."""
        self.depth += 1
        if self.depth > limits.EXPRESSION_DEPTH:
            limit = limits.EXPRESSION_DEPTH
            raise TooLarge(f"the expression is nested too deeply; the limit is {limit}", self.next.place)
        left = self._signed()
        while (token := self.next).kind == "sign" and (precedence := _PRECEDENCE.get(token.text, 0)) >= weakest:
            if precedence == SUM and self.in_list and token.gap and not self.tokens[self.position + 1].gap:
                break
            if precedence == RELATION:
                left = self._chain(left)
            elif precedence == POWER:
                left = self._power(left)
            else:
                self.take()
                left = Syntax("binary", token.place, token.text, (left, self.expression(precedence + 1)))
        self.depth -= 1
        return left

    def separated(self, read: Callable[[], _Item]) -> list[_Item]:
        """One or more of what `read` parses, with commas between."""
        found = [read()]
        while self.accept(","):
            found.append(read())
        return found

    def _chain(self, first: Syntax) -> Syntax:
        place, relations, sides = self.next.place, [], [first]
        while self.sees(*RELATIONS):
            relations.append(self.take().text)
            sides.append(self.expression(RELATION + 1))
        return Syntax("chain", place, " ".join(relations), tuple(sides))

    def _power(self, base: Syntax) -> Syntax:
        token = self.take()
        # Nobody transposes a number, so A^-1' is the transpose of the power.
        ahead = self.position + self.sees("-")
        if self.tokens[ahead].kind == "number" and self.tokens[ahead + 1].text == "'":
            negative = self.accept("-")
            exponent = self._number(self.take())
            exponent = Syntax("unary", token.place, "-", (exponent,)) if negative else exponent
            return self._postfix(Syntax("binary", token.place, token.text, (base, exponent)))
        return Syntax("binary", token.place, token.text, (base, self.expression(POWER)))

    def _signed(self) -> Syntax:
        token = self.next
        if token.kind == "sign" and token.text in ("-", "+", "not"):
            self.take()
            operand = self.expression(NOT if token.text == "not" else SIGNED)
            return operand if token.text == "+" else Syntax("unary", token.place, token.text, (operand,))
        return self._cases() if self.sees("if") else self._postfix(self._primary())

    def _cases(self) -> Syntax:
        """`then` and `else` are no keywords: they stand where no name could, so a sheet may have such names."""
        place, parts = self.take().place, []
        outside, self.in_list = self.in_list, False
        for word in ("then", "else"):
            parts.append(self.expression())
            if not self.accept(word, "name"):
                hint = "; a statement goes on to the next line only inside brackets" * (self.next.kind == "end")
                raise SheetError(f"expected '{word}', as in: if x > 0 then x else 0{hint}", self.next.place)
        self.in_list = outside
        start, otherwise = self.next, self.expression()
        is_bracketed = start.text == "(" and self.tokens[self.position - 1].text == ")"
        if otherwise.kind == "chain" and parts[1].kind != "chain" and not is_bracketed:
            message = "'else' reaches to the end, and takes in this comparison; put brackets around 'if … else …'"
            raise SheetError(f"{message}, or around the comparison", otherwise.place)
        return Syntax("cases", place, "", (*parts, otherwise))

    def _attached(self, sign: str) -> bool:
        return self.sees(sign) and not (self.in_list and self.next.gap)

    def _postfix(self, base: Syntax) -> Syntax:
        while True:
            token = self.next
            if self.accept("'"):
                base = Syntax("unary", token.place, "'", (base,))
            elif token.kind == "power":
                exponent = self._number(self.take()._replace(text=token.text.lstrip("-")))
                exponent = Syntax("unary", token.place, "-", (exponent,)) if token.text[0] == "-" else exponent
                base = Syntax("binary", token.place, "^", (base, exponent))
            elif self._attached("["):
                base = Syntax("index", token.place, "", (base, *self._enclosed("]")))
            else:
                return base

    def _primary(self) -> Syntax:
        token = self.next
        if token.kind == "number":
            return self._number(self.take())
        if token.kind in ("string", "latex", "name"):
            self.take()
            if token.kind == "name" and self._attached("("):
                call = Syntax("call", token.place, token.text, tuple(self._enclosed(")")))
                if token.text in DERIVATIVES and self._attached("("):
                    return Syntax("derivative", token.place, "", (call, *self._enclosed(")")))
                return call
            return Syntax(token.kind, token.place, token.text)
        if self.sees("("):
            inside = self._enclosed(")")
            if len(inside) != 1:
                raise SheetError("round brackets hold one expression; a vector is written [1, 2]", token.place)
            return inside[0]
        if self.sees("["):
            if token.holds_for:
                return Syntax("list", token.place, "", tuple(self._enclosed("]")))
            return self._list()
        raise self.unexpected("a value")

    def _number(self, token: Token) -> Syntax:
        if len(token.text) > 1 and token.text[0] == "0" and token.text.isdigit():
            raise SheetError(
                f"{token.text} starts with a zero; a number has a decimal point and no commas", token.place
            )
        return Syntax("number", token.place, token.text)

    def _enclosed(self, closer: str) -> list[Syntax]:
        """Arguments, selectors or a comprehension, from the opening bracket to the closing one."""
        self.take()
        outside, self.in_list = self.in_list, False
        parts = []
        while not self.sees(closer):
            if closer == "]" and self.sees(":") and self.tokens[self.position + 1].text in (",", "]"):
                parts.append(Syntax("all", self.take().place))
            else:
                parts.append(self.expression())
            if closer == ")" and self.accept("|"):
                parts.append(Syntax("given", self.next.place, "", tuple(self.separated(self.expression))))
                break
            if closer == ")" and self.accept("where", "name"):
                place, constraints = self.next.place, self.separated(self.expression)
                parts.append(Syntax("where", place, "", (reduce(_conjunction, constraints),)))
                break
            if (
                self.sees("for")
                and self.tokens[self.position + 1].text == "all"
                and self.tokens[self.position + 2].text != "in"
            ):
                parts[-1] = self._for_all(parts[-1])
            if self.sees("for"):
                parts += self.clauses()
                break
            if not self.accept(","):
                break
        self.expect(closer)
        self.in_list = outside
        return parts

    def _for_all(self, equations: Syntax) -> Syntax:
        """`… for all x` or `… for all [x, y]`."""
        self.position += 2
        variables = self._enclosed("]") if self.sees("[") else [self._primary()]
        return Syntax("every", equations.place, "", (equations, *variables))

    def clauses(self) -> list[Syntax]:
        """The `for i in … if …` clauses that come next."""
        clauses: list[Syntax] = []
        while self.accept("for") or (clauses and self.accept(",")):
            index = self.expect_kind("name", "the name of an index")
            self.expect("in")
            parts = [self.expression(RANGE)]
            if self.accept("if"):
                parts.append(self.expression())
            clauses.append(Syntax("for", index.place, index.text, tuple(parts)))
        return clauses

    def _list(self) -> Syntax:
        opener = self.take()
        outside, self.in_list = self.in_list, True
        rows: list[list[Syntax]] = [[]]
        # Each separator, with the token after it.
        separators: dict[str, Token] = {}
        while not self.accept("]"):
            if not rows[-1] and self.sees(";", ","):
                raise self.unexpected("a value")
            rows[-1].append(self.expression())
            if self.accept(","):
                separators[","] = self.next
            elif self.accept(";") or (self.next.gap == "\n" and not self.sees("]")):
                separators[";" if self.tokens[self.position - 1].text == ";" else "\n"] = self.next
                rows.append([])
            elif not self.sees("]"):
                if not self.next.gap:
                    raise self.unexpected("a comma")
                separators[" "] = self.next
        self.in_list = outside
        return _literal(opener, [row for row in rows if row], separators)


def _conjunction(left: Syntax, right: Syntax) -> Syntax:
    return Syntax("binary", right.place, "and", (left, right))


def _literal(opener: Token, rows: list[list[Syntax]], separators: dict[str, Token]) -> Syntax:
    entries = tuple(entry for row in rows for entry in row)
    if not entries:
        raise SheetError("a list needs at least one entry", opener.place)
    if ";" not in separators and all(entry.kind in ("list", "spaced") for entry in entries):
        return Syntax("list", opener.place, "", entries)
    if "," in separators and " " in separators:
        token = separators[" "]
        if token.text in "+-":
            hint = f"write 'a {token.text} b' or 'a, {token.text}b'"
            raise SheetError(f"'a {token.text}b' among commas could be one entry or two; {hint}", token.place)
        raise SheetError(f"a comma or an operator is missing before {token.text}", token.place)
    if ";" not in separators and "," in separators and "\n" in separators:
        message = "this line could start a new row or go on with the vector; end the line above with ; or with a comma"
        raise SheetError(message, separators["\n"].place)
    if ";" in separators or (len(rows) > 1 and not _is_wrapped_vector(rows)):
        return Syntax("rows", opener.place, "", tuple(Syntax("list", row[0].place, "", tuple(row)) for row in rows))
    return Syntax("spaced" if " " in separators else "list", opener.place, "", entries)


def _is_wrapped_vector(rows: list[list[Syntax]]) -> bool:
    """Whether the lines look like one vector that NumPy has wrapped at its width of 75 characters."""
    full = all(row[-1].place.column - row[0].place.column > 50 for row in rows[:-1])
    return full and all(len(above) >= len(below) for above, below in pairwise(rows))
