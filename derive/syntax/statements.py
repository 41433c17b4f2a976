"""Parses the statements of one file."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from derive.core import declared
from derive.core.errors import Place, SheetError
from derive.core.names import nearest
from derive.core.operations import DERIVATIVES
from derive.syntax.parse_tree import Syntax
from derive.syntax.parser import RANGE, Parser
from derive.syntax.tokens import Token, statements

SCALAR_TYPES = ("real", "positive", "nonnegative", "integer")
MATRIX_PROPERTIES = ("full row rank", "full column rank")
SQUARE_PROPERTIES = ("symmetric", "invertible", "positive definite", "positive semidefinite", "orthogonal", "diagonal")
_PROPERTIES = (*SCALAR_TYPES, *MATRIX_PROPERTIES, *SQUARE_PROPERTIES)


class Define(NamedTuple):
    name: str
    place: Place
    # None for a value, which has no brackets after its name.
    parameters: tuple[str, ...] | None
    body: Syntax
    caption: str
    typed: str


class Declare(NamedTuple):
    name: str
    place: Place
    # No size for a scalar, one for a vector, two for a matrix.
    sizes: tuple[Syntax, ...]
    properties: frozenset[str]
    # The sizes of each argument of a declared function; None for a symbol.
    parameters: tuple[tuple[Syntax, ...], ...] | None
    typed: str


class Directive(NamedTuple):
    """A statement that neither defines nor declares: its keyword, its expressions, and the words with them."""

    keyword: str
    place: Place
    parts: tuple[Syntax, ...] = ()
    words: tuple[str, ...] = ()


Statement = Define | Declare | Directive


def parse_statements(text: str, file: str) -> list[Statement]:
    found: list[Statement] = []
    for tokens in statements(text, file):
        if tokens[0].kind == "prose":
            found.append(Directive(tokens[0].text, tokens[0].place, words=(tokens[1].text,)))
        else:
            found += _StatementParser(tokens, text).statement()
    return found


def _refuse_impossible(name: Token, properties: frozenset[str], gives_array: bool) -> None:
    if gives_array and (shaping := sorted(properties & declared.SHAPING)):
        raise SheetError(f"only a function whose value is a number can be {shaping[0]}", name.place)
    implied = properties | {declared.PROPERTIES[word] for word in properties}
    for words in declared.CONTRADICTIONS:
        if implied.issuperset(words):
            said = declared.described(properties, *dict.fromkeys(map(declared.PROPERTIES.__getitem__, words)))
            raise SheetError(f"no function of all real arguments is {said}", name.place)


class _StatementParser(Parser):
    def __init__(self, tokens: list[Token], text: str) -> None:
        super().__init__(tokens)
        self.text = text

    def statement(self) -> list[Statement]:
        first, second = self.tokens[:2]
        if first.kind != "name":
            hint = "; a statement goes on to the next line only inside brackets" if first.kind == "sign" else ""
            raise SheetError(
                f"a statement starts with a name or a word such as find, check or prove{hint}", first.place
            )
        follows = second.text if second.kind == "sign" else ""
        found: list[Statement]
        if any(token.kind == "sign" and token.text == "~" for token in self.tokens):
            found = [self._draw()]
        elif first.text in _KEYWORDS and follows not in ("=", ":", ","):
            self.take()
            found = [_KEYWORDS[first.text](self, first)]
        elif follows in (":", ","):
            names = self._names("a name")
            found = [*(self._definitions(names) if self.accept("=") else self._declarations(names))]
        elif follows in ("=", "("):
            found = [self._definition()]
        else:
            raise self._unknown(first, second)
        if self.accept(";") and self.next.kind != "end":
            raise SheetError("a line holds one statement", self.next.place)
        if self.next.kind != "end":
            raise self.unexpected("the end of the line")
        return found

    def _unknown(self, first: Token, second: Token) -> SheetError:
        if second.text == "[":
            return SheetError(f"an entry can't be defined alone; give {first.text} whole", first.place)
        if keyword := first.text.lower() if first.text.lower() in _KEYWORDS else nearest(first.text, _KEYWORDS):
            return SheetError(f"{first.text} is not a statement; did you mean {keyword}?", first.place)
        message = f"expected '=' or ':' after {first.text}; prose starts with 'text:', and a claim with 'prove'"
        return SheetError(message, second.place)

    def _source_text(self, start: int) -> str:
        """The source text from the token at `start` to the last one taken, with its spaces collapsed."""
        return " ".join(self.text[self.tokens[start].start : self.tokens[self.position - 1].stop].split())

    def _caption(self) -> str:
        return self.take().text if self.next.kind == "string" else ""

    def _definition(self) -> Define:
        name, parameters = self.take(), None
        if self.accept("("):
            parameters = tuple(token.text for token in self._names("a parameter (a claim starts with 'prove')"))
            if len(set(parameters)) < len(parameters):
                raise SheetError(f"{name.text} has two parameters of one name", name.place)
            self.expect(")")
        self.expect("=")
        start = self.position
        body = self.expression()
        if body.kind == "chain" and "=" in body.text.split() and self.tokens[start].text != "(":
            raise SheetError(
                "a definition has one '='; to test a chain, start the line with prove or check", body.place
            )
        typed = self._source_text(0)
        return Define(name.text, name.place, parameters, body, self._caption(), typed)

    def _names(self, described: str) -> list[Token]:
        return self.separated(lambda: self.expect_kind("name", described))

    def _draw(self) -> Directive:
        """`x[i] ~ law for i in 1..n`. Its parts are the law, what is drawn, and the clauses."""
        targets = self.separated(self.expression)
        self.expect("~")
        return Directive("~", targets[0].place, (self.expression(), *targets, *self.clauses()))

    def _definitions(self, names: list[Token]) -> list[Define]:
        """`a, b = call(…)`."""
        call, typed = self.expression(), self._source_text(0)
        if self.sees(","):
            raise SheetError("define each name on a line of its own", self.next.place)
        bodies = [Syntax("result", call.place, f"{k} {len(names)}", (call,)) for k in range(len(names))]
        return [Define(name.text, name.place, None, body, "", typed) for name, body in zip(names, bodies)]

    def _declarations(self, names: list[Token]) -> list[Declare]:
        self.expect(":")
        start = self.position
        kinds, parameters = self.separated(self._kind), None
        if self.accept("->"):
            if any(properties for _, properties in kinds):
                raise SheetError("a declared function takes real, vector(…) or matrix(…)", names[0].place)
            parameters = tuple(sizes for sizes, _ in kinds)
            kinds = self.separated(lambda: self._kind(("real", *declared.PROPERTIES)))
        shapes = [sizes for sizes, _ in kinds if sizes]
        if len(shapes) > 1:
            raise SheetError(f"{names[0].text} is declared with two shapes", shapes[1][0].place)
        properties = frozenset(word for _, words in kinds for word in words)
        sizes = shapes[0] if shapes else ()
        if parameters:
            _refuse_impossible(names[0], properties, bool(sizes))
        elif len(sizes) < 2 and (misplaced := sorted(properties.difference(SCALAR_TYPES, ["random"]))):
            raise SheetError(f"only a matrix can be {misplaced[0]}; declare it as matrix(m, n)", names[0].place)
        typed = self._source_text(start)
        return [Declare(name.text, name.place, sizes, properties, parameters, typed) for name in names]

    def _kind(self, allowed: tuple[str, ...] = _PROPERTIES) -> tuple[tuple[Syntax, ...], list[str]]:
        """One part of a declaration: the sizes of a vector or a matrix, or properties."""
        first = self.expect_kind("name", "real, positive, nonnegative, integer, vector(n) or matrix(m, n)")
        if first.text == "random":
            inner, properties = self._kind()
            return inner, ["random", *properties]
        if first.text in ("vector", "matrix"):
            count, example = (1, "vector(n)") if first.text == "vector" else (2, "matrix(m, n)")
            sizes = self._enclosed(")") if self.sees("(") else []
            if len(sizes) != count:
                raise SheetError(f"a {first.text} is declared with its size, as in {example}", first.place)
            return tuple(sizes), []
        words = [first.text]
        while self.next.kind == "name" or (self.sees("-") and not self.next.gap):
            words.append(self.take().text)
        phrase = " ".join(words).replace(" - ", "")
        phrase = phrase.removeprefix("strictly ") if phrase.endswith((" increasing", " decreasing")) else phrase
        found = words if all(word in SCALAR_TYPES for word in words) else [phrase]
        if not set(found) <= set(allowed):
            known = ", ".join(("vector(n)", "matrix(m, n)", *allowed))
            raise SheetError(f"'{phrase}' is not a type or a property; there are {known}", first.place)
        return (), [word for word in found if word != "real"]

    def use(self, keyword: Token) -> Directive:
        if self.next.kind not in ("name", "string"):
            raise self.unexpected('the name of a model, or "a file.drv"')
        target = self.take()
        if self.sees("/", "-") or self.next.text == ".":
            raise SheetError('put the name of a file in quotation marks, as in use "mine.drv"', target.place)
        return Directive("use", keyword.place, (Syntax(target.kind, target.place, target.text),))

    def find(self, keyword: Token) -> Directive:
        def labelled() -> tuple[Syntax, str]:
            start = self.position
            return self.expression(), self._source_text(start)

        parts, labels = zip(*self.separated(labelled))
        return Directive("find", keyword.place, parts, labels)

    def check(self, keyword: Token) -> Directive:
        subject = self.expression(RANGE)
        label = self._source_text(1)
        if self.accept("in"):
            return Directive("check in", keyword.place, (subject, *self._range()), (label,))
        if subject.kind == "latex" and not self.sees("="):
            parts: tuple[Syntax, ...] = (subject,)
        elif self.accept("="):
            parts = (subject, self.expression(RANGE))
        else:
            raise SheetError(
                "a check is 'check x = value' or 'check x in low..high'; for more, use prove", self.next.place
            )
        if not self.accept("to", "name"):
            return Directive("check", keyword.place, parts, (label,))
        count = self.expect_kind("number", "a number of places")
        words = []
        while self.next.kind == "name":
            words.append(self.take().text.removesuffix("s"))
        units = {"place": "places", "decimal place": "places", "figure": "figures", "significant figure": "figures"}
        if not count.text.isdigit() or len(count.text) > 9 or " ".join(words) not in units:
            raise SheetError("a precision is written 'to 2 places' or 'to 3 figures'", count.place)
        return Directive("check", keyword.place, parts, (label, units[" ".join(words)], count.text))

    def _range(self) -> tuple[Syntax, ...]:
        source = self.expression(RANGE)
        if source.kind != "binary" or source.text != "..":
            raise SheetError("expected a range, such as 2.31..2.35", source.place)
        return source.args

    def claim(self, keyword: Token) -> Directive:
        return Directive(keyword.text, keyword.place, (self.expression(),))

    def conditions(self, keyword: Token) -> Directive:
        return Directive(keyword.text, keyword.place, tuple(self.separated(self.expression)))

    def vary(self, keyword: Token) -> Directive:
        target = self.expression(RANGE)
        self.expect("in")
        parts = [target, self.expression(RANGE)]
        if self.accept("by", "name"):
            parts.append(self.expression())
        return Directive("vary", keyword.place, tuple(parts))

    def show(self, keyword: Token) -> Directive:
        start, name = self.position, self.expect_kind("name", "a name")
        shown = name.text
        if name.text in DERIVATIVES and self.sees("("):
            self.position = start
            self.expression()
            shown = "".join(self._source_text(start).split())
        if self.accept("as", "name"):
            if name.text == "gradients" and self.accept("rows", "name"):
                return Directive("rows", keyword.place)
            if self.next.kind == "latex":
                return Directive("show", name.place, words=(shown, self.take().text))
        raise SheetError("write 'show w_next as $w_{k+1}$' or 'show gradients as rows'", keyword.place)

    def plot(self, keyword: Token) -> Directive:
        parts, joint = self.separated(self.expression), "for"
        while self.accept(joint):
            axis = self.expression(RANGE)
            self.expect("in")
            parts.append(Syntax("for", axis.place, "", (self.expression(RANGE), axis)))
            joint = ","
        return Directive("plot", keyword.place, tuple(parts), (self._caption(),))


_KEYWORDS: dict[str, Callable[[_StatementParser, Token], Directive]] = {
    "use": _StatementParser.use,
    "find": _StatementParser.find,
    "check": _StatementParser.check,
    "prove": _StatementParser.claim,
    "disprove": _StatementParser.claim,
    "assume": _StatementParser.conditions,
    "require": _StatementParser.conditions,
    "vary": _StatementParser.vary,
    "show": _StatementParser.show,
    "plot": _StatementParser.plot,
}
