"""Reads derivatives: fractions of d or ∂, ∇, and primes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from derive.core.functions import FUNCTIONS
from derive.core.names import GREEK
from derive.core.substitute import fresh_name
from derive.syntax.latex import command_tables, forms, scripts
from derive.syntax.latex.pieces import Piece, contents, split
from derive.syntax.parse_tree import Syntax

if TYPE_CHECKING:
    from derive.syntax.latex.grammar import Grammar

_SIGNS = ("∂", "d")
Derivative = Callable[[Syntax, Syntax], Syntax]


def _is_differential(pieces: Sequence[Piece]) -> bool:
    if len(pieces) < 2 or pieces[0].text not in _SIGNS:
        return False
    is_named = pieces[1].kind in ("letter", "word") or pieces[1].text in command_tables.ACCENTS
    return pieces[0].text == "∂" or (is_named and len(split(pieces, "+", "-")) == 1)


def fraction(reader: Grammar, above: Sequence[Piece], below: Sequence[Piece], first: Piece) -> Syntax | None:
    """The derivative that a fraction stands for; None if it is a quotient."""
    if not _is_differential(below) or not above or above[0].text != below[0].text:
        return None
    if above[0].kind == "word" and (name := "_".join(map(_plain_text, (above, below)))) in reader.lexicon.values:
        return forms.name(name, reader.place(first))
    if above[0].text in reader.lexicon.values and above[1:] and above[1].text in ("+", "-"):
        return None
    has_order = len(above) > 2 and above[1].text == "^"
    digits = "".join(part.text for part in contents(above[2])) if has_order else "1"
    if not digits.isdigit() or len(digits) > 1:
        raise reader.error("the order of a derivative is a number from 1 to 9", first)
    variables = reader.within(below, lambda: _variables(reader, below[0].text))
    operand = above[3:] if has_order else above[1:]
    value = reader.whole(operand) if operand else _operand(reader, first, variables[0])
    return _derivative(reader, value, variables, int(digits), first)


def _plain_text(pieces: Sequence[Piece]) -> str:
    return "".join(part.text for piece in pieces if piece.text != "_" for part in contents(piece))


def _variables(reader: Grammar, sign: str) -> list[Syntax]:
    variables = []
    while reader.peek().text == sign:
        reader.take()
        variables.append(reader.factor())
    return variables


def sees_inline(reader: Grammar) -> bool:
    """Whether a derivative with a slash comes next, as in dz/du or ∂L/∂w."""
    sign = reader.peek().text
    if sign not in _SIGNS or not _is_differential([reader.peek(), reader.peek(1)]) or reader.peek(1).text == "_":
        return False
    slash = next((ahead for ahead in range(2, 9) if reader.peek(ahead).text == "/"), 0)
    between = [reader.peek(ahead) for ahead in range(slash)]
    return bool(slash) and reader.peek(slash + 1).text == sign and len(split(between, "+", "-", "=")) == 1


def inline(reader: Grammar) -> Syntax:
    first = reader.take()
    value = reader.factor()
    if not reader.accept("/") or reader.take().text != first.text:
        raise reader.error("write this derivative with \\frac", first)
    return _derivative(reader, value, [reader.factor()], 1, first)


def partial(reader: Grammar) -> Syntax:
    """∂_w f"""
    first = reader.take()
    subscript = reader.script("_")
    if subscript is None:
        raise reader.error("this ∂ has no variable; write \\frac{\\partial f}{\\partial w}", first)
    variable = reader.whole(contents(subscript))
    return _derivative(reader, _operand(reader, first, variable), [variable], 1, first)


def _derivative(reader: Grammar, value: Syntax, typed: list[Syntax], order: int, first: Piece) -> Syntax:
    place = reader.place(first)
    if value.kind == "name" and reader.lexicon.functions.get(value.text) == 1:
        value = forms.call(value.text, typed[0].args[0] if _power(typed[0]) else typed[0], place=value.place)
    _refuse_fixed_point(reader, value, typed[0], first)
    if order == 1 and len(typed) == 1 and _power(typed[0]) == 2:
        # By σ², where only σ is a name: the chain rule.
        root = typed[0].args[0]
        return forms.binary("/", forms.call("diff", value, root), forms.binary("*", typed[0].args[1], root), place)
    variables = [part for by in typed for part in ([by.args[0]] * _power(by) if _power(by) else [by])]
    if len(variables) != order:
        raise reader.error(f"the order is {order} above the line and {len(variables)} below it", first)
    plain = [by.args[0] if by.kind == "unary" and by.text == "'" else by for by in variables]
    is_repeated = order == 2 and plain[0].kind == "name" and plain[0].text == plain[1].text
    if is_repeated and not reader.shape(plain[0]).is_scalar:
        return forms.call("hessian", value, plain[0], place=place)
    for by, written in zip(reversed(plain), reversed(variables)):
        if reader.shape(by).is_scalar:
            value = forms.call("diff", value, by, place=place)
        elif reader.shape(value).is_scalar:
            value = forms.call("grad", value, by, place=place)
            value = _oriented(reader, value) if by is written else forms.transposed(value)
        elif reader.shape(value).is_column or by is not written:
            value = forms.call("jacobian", value, by, place=place)
        else:
            value = forms.transposed(forms.call("jacobian", value, by, place=place))
    return value


def _refuse_fixed_point(reader: Grammar, value: Syntax, variable: Syntax, first: Piece) -> None:
    """Refuses the derivative of f(v) by w: it is 0, but authors mean the derivative of f, at v."""
    variable = variable.args[0] if variable.args else variable
    if value.kind != "call" or variable.kind != "name" or reader.depends_on(value, variable.text):
        return
    if value.args[-1].kind == "for":
        return  # A sum has no point at which it could be taken.
    if value.text == "at":
        is_point = any(binding.args[0].text == variable.text for binding in value.args[1:] if binding.args)
    else:
        points = [arg for arg in value.args if arg.text not in reader.indices]
        is_alike = any(reader.may_be_alike(point, variable) for point in points)
        is_letter = value.text in FUNCTIONS and FUNCTIONS[value.text].latex[1:] in GREEK
        is_point = is_alike and (value.text in reader.lexicon.functions or is_letter)
    if is_point:
        hint = f"write \\left. … \\right|_{{{variable.text} = …}} round the derivative"
        raise reader.ambiguous(first, "the derivative at that point", "that of a constant, 0", hint)


def _power(variable: Syntax) -> int:
    """The n of a variable written x^n below the line, from 2 to 9; else 0."""
    is_power = variable.kind == "binary" and variable.text == "^" and variable.args[1].kind == "number"
    return int(variable.args[1].text) if is_power and variable.args[1].text in tuple("23456789") else 0


def _operand(reader: Grammar, first: Piece, variable: Syntax, head: Syntax | None = None) -> Syntax:
    """The operand of a derivative: the factors after it. Raises if a bracketed first factor could be all of it."""
    reader.differentiating.append((reader.pieces, variable))
    try:
        return _factors(reader, first, variable, head)
    finally:
        reader.differentiating.pop()


def _factors(reader: Grammar, first: Piece, variable: Syntax, head: Syntax | None) -> Syntax:
    start = reader.peek()
    if head is None and reader.sees("-"):
        return forms.product(reader.run())
    factors = [head or reader.factor()]
    is_set_apart = start.text in ("(", "[", "{") and reader.previous.text in (")", "]", "}")
    while reader.starts_factor() and not _sees_operator(reader):
        factors.append(reader.next_factor(factors[-1]))
    is_dotted = reader.sees("⋅", "×", "⊙", "/") and not _sees_operator(reader, 1)
    if is_dotted:
        resume, sign = reader.position, reader.take()
        rest = reader.term()
        if not _varies(reader, rest, variable):
            reader.position = resume
        elif sign.text == "/" or not _varies(reader, forms.product(factors), variable):
            return reader.joined(sign, forms.product(factors), rest)
        else:
            raise _ambiguous_operand(reader, first)
    varying = [_varies(reader, factor, variable) for factor in factors] if is_set_apart else [False]
    if varying[0] and any(varying[1:]) and (reader.shape(variable).is_scalar or reader.shape(factors[0]).is_scalar):
        raise _ambiguous_operand(reader, first)
    return forms.product(factors)


def _ambiguous_operand(reader: Grammar, first: Piece) -> Exception:
    hint = "put brackets round the whole product, or round the derivative"
    return reader.ambiguous(first, "the derivative of the product", "a derivative times the later factors", hint)


def _sees_operator(reader: Grammar, ahead: int = 0) -> bool:
    if reader.peek(ahead).text in command_tables.FRACTIONS:
        return _is_differential(contents(reader.peek(ahead + 2)))
    return reader.peek(ahead).text in ("∇", "∂")


def _varies(reader: Grammar, value: Syntax, variable: Syntax) -> bool:
    """Whether the value may depend on the variable. A function of the sheet may read any name."""
    target = next((part.text for part in variable.walk() if part.kind == "name"), "")
    return any(
        part.text == target or part.text in reader.lexicon.functions or target in reader.context.reads(part.text)
        for part in value.walk()
        if part.kind == "call" or part.kind == "name" and part.text in reader.lexicon.values
    )


def nabla(reader: Grammar) -> Syntax:
    """∇f or ∇²f, with the variable in a subscript or implied."""
    return _oriented(reader, _gradient_or_hessian(reader))


def _oriented(reader: Grammar, gradient: Syntax) -> Syntax:
    """The gradient, transposed if the sheet shows gradients as rows."""
    is_row = reader.context.shared.row_gradients and reader.is_vector(gradient)
    return forms.transposed(gradient) if is_row else gradient


def _gradient_or_hessian(reader: Grammar) -> Syntax:
    first, subscript = reader.take(), reader.script("_")
    order = reader.script("^")
    if order and order.text != "2":
        raise reader.error("\\nabla is a gradient and \\nabla^2 a Hessian; there is no other power", order)
    function, start = "hessian" if order else "grad", reader.peek()
    # Authors who set vectors in bold often leave the subscript plain.
    fonts, reader.fonts = reader.fonts, {}
    variable = reader.whole(contents(subscript)) if subscript else None
    reader.fonts = fonts
    if variable and reader.lexicon.functions.get(start.text) == 1 and reader.peek(1).text not in ("(", "[", "_", "'"):
        return forms.call(function, forms.call(reader.take().text, variable, place=reader.place(start)), variable)
    head = reader.bare_factor() if start.kind in ("letter", "word") or variable is None else None
    is_named = head is not None and reader.shape(head).is_scalar and _is_objective(reader, head)
    if variable is None:
        assert head
        head = head if is_named else scripts.with_scripts(reader, head, start)
        return _without_variable(reader, function, head, first)
    is_power = reader.sees("^") and reader.peek(1).kind == "digit"
    if head and is_named and not is_power and _varies(reader, head, variable):
        # \nabla f(x)^\top d and \nabla L \cdot d: the operator applies to the named function alone.
        if reader.starts_factor() and not _sees_operator(reader):
            resume, later = reader.position, reader.next_factor(head)
            if reader.shape(later).is_scalar and _varies(reader, later, variable):
                raise _ambiguous_operand(reader, first)
            reader.position = resume
        if head.text != "at":
            _refuse_fixed_point(reader, head, variable, first)
        elif not all(_moves_with(reader, binding, variable) for binding in head.args[1:]):
            hint = "drop the subscript for the first, or put brackets round the value"
            raise reader.ambiguous(first, "the gradient at that point", "the gradient of the value there", hint)
        return _inside_at(function, head, variable)
    value = _operand(reader, first, variable, scripts.with_scripts(reader, head, start) if head else None)
    if function == "grad" and not reader.shape(value).is_scalar:
        hint = "write \\frac{\\partial v}{\\partial w} for the Jacobian"
        raise reader.ambiguous(first, "the Jacobian", "its transpose", hint)
    return forms.call(function, value, variable, place=reader.place(first))


def _moves_with(reader: Grammar, binding: Syntax, variable: Syntax) -> bool:
    """Whether the point is fixed, or the variable plus a constant, so that no chain rule could be meant."""
    first, *others = forms.terms(binding.args[1])
    rest = others if (first.kind, first.text) == ("name", variable.text) else [first, *others]
    return not any(reader.depends_on(term, variable.text) for term in rest)


def _is_objective(reader: Grammar, value: Syntax) -> bool:
    if value.kind == "name":
        return value.text in reader.lexicon.values and bool(reader.context.reads(value.text))
    return value.kind == "call" and (value.text == "at" or value.text in reader.lexicon.functions)


def _inside_at(function: str, value: Syntax, variable: Syntax) -> Syntax:
    """∇L(v) is the gradient of L, at v."""
    if value.kind == "call" and value.text == "at":
        return value._replace(args=(forms.call(function, value.args[0], variable), *value.args[1:]))
    return forms.call(function, value, variable)


def _without_variable(reader: Grammar, function: str, value: Syntax, first: Piece) -> Syntax:
    if value.kind == "call" and value.text in reader.lexicon.functions and len(value.args) == 1:
        if is_declared(reader, value.text) and reader.shape(value).is_scalar:
            return _of_declared([function], value)
        return _by_argument(reader, value, lambda inner, by: forms.call(function, inner, by))
    if value.kind == "call" and value.text == "at":
        variables = [binding.args[0] for binding in value.args[1:]]
    else:
        variables = reader.applied.get(value.text) or reader.variables_of(value)
    if len(variables) > 1:
        variables = [by for by in variables if not reader.shape(by).is_scalar] or variables
        variables.sort(key=lambda by: reader.shape(by).is_matrix)
    if len(variables) == 1:
        return _inside_at(function, value, variables[0])
    names = [by.text for by in variables]
    one, other = names[:2] or ["one variable", "another"]
    refusal = reader.ambiguous(first, f"the derivative by {one}", f"by {other}", "write \\nabla_w")
    return _inside_at(function, value, variables[names.index(reader.choice("∇", names, refusal))])


def of_one_variable(reader: Grammar, name: Syntax) -> Syntax:
    """z' or z'(u), where the scalar z is defined from one other scalar. Otherwise the name, with no piece consumed."""
    variable = reader.sole_variable(name) if reader.sees("'") and reader.shape(name).is_scalar else None
    if variable is None:
        return name
    while reader.accept("'"):
        name = forms.call("diff", name, variable)
    if [reader.peek(ahead).text for ahead in range(3)] == ["(", variable.text, ")"] and reader.sees_arguments("("):
        reader.position += 3
    elif reader.sees_arguments("("):
        first = reader.peek()
        reader.enclosed()
        raise reader.ambiguous(first, "a factor", "the point of the derivative", "write \\cdot, or |_{u = …}")
    return name


def is_declared(reader: Grammar, name: str) -> bool:
    entry = reader.context.table.entries.get(name)
    if name not in reader.lexicon.functions or not entry or entry.definition or not entry.declaration:
        return False
    return bool(reader.context.table.signature(entry.declaration))


def _of_declared(operators: Sequence[str], value: Syntax) -> Syntax:
    head = forms.name(value.text, value.place)
    for operator in operators:
        head = forms.call(operator, head, place=value.place)
    return Syntax("derivative", value.place, "", (head, *value.args))


def primed(reader: Grammar, value: Syntax, order: int, first: Piece) -> Syntax:
    """f'(u), entry by entry where u is a vector."""
    if len(value.args) != 1:
        raise reader.error(
            "a prime is the derivative of a function of one argument; write \\frac{\\partial …}{\\partial …}", first
        )

    if is_declared(reader, value.text) and reader.context.table.signatures[value.text].parameters[0].is_scalar:
        return _of_declared(["diff"] * order, value)

    def derivative(inner: Syntax, by: Syntax) -> Syntax:
        for _ in range(order):
            inner = forms.call("diff", inner, by)
        return inner

    argument = value.args[0]
    if reader.shape(argument).is_scalar:
        return _by_argument(reader, value, derivative)
    if reader.shape(value).is_scalar:
        raise reader.ambiguous(first, "the gradient", "its transpose", "write \\nabla")
    entry = forms.name(_fresh_name(reader), value.place)
    body = derivative(value._replace(args=(entry,)), entry)
    return forms.listed([body, forms.clause(entry.text, argument)], value.place)


def _by_argument(reader: Grammar, value: Syntax, derivative: Derivative) -> Syntax:
    """A derivative of a function by its one argument, which need not be a name."""
    argument = value.args[0]
    node = reader.node(value)
    named = [name.name for name in node.args[0].free if name.op == "name"] if node.op == "call" else []
    if argument.kind == "name" and all(argument.text not in (name, *reader.context.reads(name)) for name in named):
        return derivative(value, argument)
    variable = forms.name(_fresh_name(reader), value.place)
    binding = forms.compared("=", variable._replace(kind="fresh"), argument)
    return forms.call("at", derivative(value._replace(args=(variable,)), variable), binding)


def _fresh_name(reader: Grammar) -> str:
    return fresh_name("t", {*reader.lexicon.values, *reader.lexicon.functions, *reader.indices})
