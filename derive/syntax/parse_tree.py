"""What a parser makes: an expression as typed, with its places, before names and shapes are known."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from derive.core.errors import Place


class Syntax(NamedTuple):
    """One of these kinds:

    number, name, string, latex   `text`
    table      `text` is the key of an array that came from Python
    fresh      `text`, before the = of an `at`: a new parameter, which takes the shape of its value
    binary     `text` is + - * / ^ .* ./ .^ .. and or; two arguments
    unary      `text` is - ' not; one argument
    chain      `text` is the relations, parted by spaces ('= <='); one more argument than relations
    cases      if … then … else …: the condition and the two branches
    call       `text` is the function; the arguments, then any `for` clauses
    derivative `diff(phi)(z)`: the call before the second brackets, then the arguments
    for        `text` is the index; the arguments are its source and, if it has one, its filter
    every      equations, then the variables after `for all`
    length     the size that the uses of the undeclared name `text` imply
    given      the last argument of a query: the conditions after `|`
    drawn      the length of what a law gives; the arguments are the law and its `for` clauses
    where      the last argument of a search; its one argument is the constraints
    result     one name's share of `a, b = call(…)`: `text` is its position from 0 and the count of names ('1 2')
    index      the indexed expression, then one or two selectors; `:` is the kind `all`
    list       [a, b]: entries, or lists as rows; or one body and its `for` clauses
    rows       [a, b; c, d]: each argument is a `list`
    spaced     [1 2 3], which is a row to MATLAB and a vector to NumPy
    """

    kind: str
    place: Place
    text: str = ""
    args: tuple[Syntax, ...] = ()

    def walk(self) -> Iterator[Syntax]:
        pending = [self]
        while pending:
            syntax = pending.pop()
            yield syntax
            pending.extend(reversed(syntax.args))
