"""Reads expectations, probabilities, densities, entropies and independence."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from derive.core.distributions import FAMILIES
from derive.syntax.latex import forms
from derive.syntax.latex.pieces import RELATIONS, Piece, contents, depths, split
from derive.syntax.parse_tree import Syntax
from derive.syntax.statements import Define, parse_statements

if TYPE_CHECKING:
    from derive.syntax.latex.grammar import Grammar

_SPELLINGS = {
    "E": "E",
    "P": "P Pr Prob",
    "density": "p density",
    "Var": "Var var V",
    "Cov": "Cov cov",
    "entropy": "H entropy",
    "information": "I information",
    "KL": "KL D",
    "mode": "mode",
    "distribution": "distribution",
    "Normal": "N Normal",
}
_KINDS = {word: kind for kind, words in _SPELLINGS.items() for word in words.split()}
_OPENERS = ("(", "[", "{")
_MID = re.compile(r"\\mid|\\bigg?m|\\Bigg?m|∣")


def query(reader: Grammar) -> Syntax | None:
    """The query or the normal density that comes next; None, with nothing consumed, for anything else."""
    start, first = reader.position, reader.peek()
    if _sees_category(reader):
        return Syntax("string", reader.place(first), reader.take().text)
    word = _word(reader)
    kind, is_sure = _KINDS.get(word), len(word) > 1 or "double" in first.style
    own = reader.lexicon.functions
    if kind and kind not in own and (word not in own or "double" in first.style):
        below = reader.script("_")
        if word == "D" and below and "".join(part.text for part in contents(below)).upper() == "KL":
            below, is_sure = None, True
        if reader.sees_arguments(*_OPENERS):
            inside = reader.enclosed()
            if _is_meant(reader, kind, word, first, inside, is_sure, below):
                _refuse_power(reader, kind, inside, first)
                is_alone = reader.depth == 1 and start == 0 and reader.peek().kind == "end"
                return _read(reader, kind, inside, below, first, is_alone)
        elif kind == "E" and is_sure and reader.starts_factor():
            return _expectation(reader, lambda: [_lone_factor(reader, first)], below, first)
    reader.position = start
    return None


def _sees_category(reader: Grammar) -> bool:
    """Whether the word of sky = \\text{sun} comes next."""
    word, after = reader.peek(), reader.peek(1)
    is_value = reader.previous.text in ("=", "≠") and (after.kind == "end" or after.text in ("and", "or"))
    return is_value and _is_category(reader, word)


def _is_category(reader: Grammar, word: Piece) -> bool:
    is_new = "text" in word.style and not reader.lexicon.find(word.text, [])
    return is_new and bool(reader.context.shared.random_names)


def category_or_formula(reader: Grammar, cell: Sequence[Piece]) -> Syntax:
    """A cell of a table."""
    if len(cell) == 1 and _is_category(reader, cell[0]):
        return Syntax("string", reader.place(cell[0]), cell[0].text)
    return reader.whole(cell)


def _word(reader: Grammar) -> str:
    """Consumes a word, or letters that are typed together and are not all names of the sheet."""
    first = reader.take()
    letters = [first.text]
    while first.kind == reader.peek(len(letters) - 1).kind == "letter" and len(letters) < 5:
        letters.append(reader.peek(len(letters) - 1).text)
    word = "".join(letters)
    is_joined = reader.source.text.startswith(word, first.start) and word in _KINDS
    if is_joined and not all(letter in reader.lexicon for letter in letters):
        reader.position += len(letters) - 1
        return word
    return first.text


def _is_meant(
    reader: Grammar, kind: str, word: str, first: Piece, inside: Sequence[Piece], is_sure: bool, below: Piece | None
) -> bool:
    """Whether the letter is the operator. A name of the sheet is one only where a product would make no sense."""
    is_own = word in reader.lexicon and "double" not in first.style
    has_parts = len(_sides(reader, inside)) > 1 or len(split(inside, ";")) > 1
    if kind == "Normal":
        return has_parts or (not is_own and len(split(inside, ",")) == 2)
    if kind == "information" and len(word) == 1:
        return len(split(inside, ";")) == 2
    if is_sure and not is_own:
        return True
    if word == "V" or (word == "D" and not is_sure and len(_halves(inside)) != 2):
        return False
    if not _names_random(reader, [*inside, *filter(None, [below])]):
        return False
    if not is_own or is_sure and word == "D":
        return True
    if below and first.kind != "word" and not _names_random(reader, [below]):
        return False  # An entry of the sheet's name.
    if has_parts or first.kind == "word" or word == "D" or (word in "Pp" and len(split(inside, *RELATIONS)) > 1):
        return True
    if len(inside) == 1:
        raise reader.ambiguous(first, f"the name {word}", "the operator", f"write \\cdot, or \\mathrm{{{word}}}")
    return False


def _names_random(reader: Grammar, found: Sequence[Piece]) -> bool:
    """Whether a name that is random seems to stand among the pieces."""
    drawn = reader.context.shared.random_names
    if not drawn:
        return False
    flat = [inner for piece in found for inner in (piece, *piece.parts)]
    text = "".join(piece.text for piece in flat)
    names = [name for name in reader.lexicon.values if name.partition("_")[0].rstrip("0123456789") in text]
    is_open = reader.context.table.open.__contains__
    return any(name in drawn or not is_open(name) and drawn.intersection(reader.context.reads(name)) for name in names)


def _random_in(reader: Grammar, value: Syntax) -> set[str]:
    read = reader.context.table.names_read(reader.node(value))
    return {name.name for name in read} & reader.context.shared.random_names


def _refuse_power(reader: Grammar, kind: str, inside: Sequence[Piece], first: Piece) -> None:
    if kind == "E" and reader.previous.text == ")" and reader.sees("^") and len(split(inside, "+", "-")) > 1:
        raise reader.ambiguous(first, "the mean of the power", "the power of the mean", "write E[…] round its operand")


def _lone_factor(reader: Grammar, first: Piece) -> Syntax:
    value = reader.factor()
    if reader.starts_factor() or reader.sees("/", "⋅", "×", "*"):
        raise reader.ambiguous(first, "the mean of a product", "of its first factor", "add square brackets")
    return value


def _sides(reader: Grammar, inside: Sequence[Piece]) -> list[Sequence[Piece]]:
    """What stands before the bar of a condition, and what stands after it, if there is one."""
    bars = [
        place
        for place, (piece, depth) in enumerate(zip(inside, depths(inside)))
        if not depth and piece.text in ("|", "∣") and not piece.side
    ]
    marked = [place for place in bars if _MID.match(reader.source.text, inside[place].start)]
    if len(marked) > 1 or (not marked and len(bars) % 2 and len(bars) > 1):
        raise reader.error("it is not clear which bar starts the conditions; write one \\mid", inside[bars[0]])
    for place in marked or bars * (len(bars) == 1):
        return [inside[:place], inside[place + 1 :]]
    return [inside]


def _halves(inside: Sequence[Piece]) -> Sequence[Sequence[Piece]]:
    """The two sides of the double bar of a divergence."""
    for place, (bar, other) in enumerate(pairwise(inside)):
        if bar.text == other.text == "|" and bar.end == other.start:
            return inside[:place], inside[place + 2 :]
    return split(inside, "‖", r"\parallel")


def _listed(reader: Grammar, found: Sequence[Piece]) -> list[Syntax]:
    return [reader.whole(stretch) for stretch in split(found, ",")]


def _given(reader: Grammar, sides: Sequence[Sequence[Piece]], first: Piece) -> list[Syntax]:
    """The last argument of a query, if it has conditions."""
    conditions = [condition for side in sides for condition in _listed(reader, side)]
    for condition in conditions:
        if not _random_in(reader, condition):
            raise reader.error("a condition is on a random variable; leave out a parameter that is not random", first)
    return [Syntax("given", reader.place(first), "", tuple(conditions))] * bool(conditions)


def _read(
    reader: Grammar, kind: str, inside: Sequence[Piece], below: Piece | None, first: Piece, is_alone: bool
) -> Syntax:
    place = reader.place(first)
    if kind == "KL" and len(halves := _halves(inside)) == 2:
        inside = [*halves[0], Piece("sign", ",", halves[0][-1].end, first.end), *halves[1]] if all(halves) else inside
    elif kind == "information" and len(halves := split(inside, ";")) == 2:
        if any(len(split(_sides(reader, half)[0], ",")) > 1 for half in halves):
            raise reader.error("information is between two variables, or two vectors", first)
        inside = [piece._replace(text=",") if at == len(halves[0]) else piece for at, piece in enumerate(inside)]
    subjects, *conditions = _sides(reader, inside)
    if kind == "E":
        return _expectation(reader, lambda: [reader.whole(subjects), *_given(reader, conditions, first)], below, first)
    if kind == "Normal" and not below:
        return _normal(reader, inside, first)
    values, given = _listed(reader, subjects), _given(reader, conditions, first)
    if below and kind == "density" and len(values) == 1 and values[0].kind != "chain":
        values = [forms.compared("=", reader.whole(contents(below)), values[0])]
    elif kind in ("entropy", "information", "KL"):
        base = _base(reader, below, first)
        values, given = (values, [given[0]._replace(args=(*given[0].args, *base))]) if given else (values + base, [])
    elif below:
        raise reader.error("this subscript can't be read; the ~ lines say what each variable's distribution is", below)
    if kind in ("P", "density") and not all(map(_is_event, values)):
        if is_alone and len(values) == 1 and _random_in(reader, values[0]):
            return forms.call("distribution", *values, *given, place=place)
        kind, values = "density", [_at_its_own_value(reader, value, first) for value in values]
    elif kind in ("entropy", "KL"):
        values = [_variable_of(value) for value in values]
    return forms.call("Var" if kind == "Cov" and len(values) == 1 else kind, *values, *given, place=place)


def _base(reader: Grammar, below: Piece | None, first: Piece) -> list[Syntax]:
    """`base = 2` for the subscript of H₂. A page that is all in bits prints none, so then it must be there."""
    digits, place = "".join(part.text for part in contents(below)) if below else "", reader.place(first)
    chains = (part for root in reader.context.shared.roots for part in root.walk() if part.kind == "chain")
    if not below and any(chain.args[0].text == "base" for chain in chains):
        raise reader.ambiguous(
            first, "nats", "the sheet's other base", "give the base, as in H_e, I_2 or \\mathrm{KL}_2"
        )
    if below and digits != "e" and not digits.isdecimal():
        raise reader.error("the subscript is the base of the logarithms, e or a whole number", below)
    return [forms.compared("=", forms.name("base", place), forms.number(digits, place))] * digits.isdecimal()


def _is_event(value: Syntax) -> bool:
    return value.kind == "chain" or (value.kind in ("binary", "unary") and value.text in ("and", "or", "not"))


def _at_its_own_value(reader: Grammar, value: Syntax, first: Piece) -> Syntax:
    """The x of p(x), which is the density at x itself."""
    if _is_event(value):
        return value
    if not _random_in(reader, value):
        raise reader.error("this does not say which random variable has the value; write p(x = …)", first)
    return forms.compared("=", value, value)


def _variable_of(value: Syntax) -> Syntax:
    """x for the p(x) of KL(p(x) ‖ p(y))."""
    if value.kind == "call" and value.text in ("density", "distribution") and len(value.args) == 1:
        (inner,) = value.args
        return inner.args[0] if inner.kind == "chain" and inner.args[0] is inner.args[1] else value
    return value


def _expectation(reader: Grammar, read: Callable[[], list[Syntax]], below: Piece | None, first: Piece) -> Syntax:
    """A subscript must leave no doubt: it names all that is random, or brings in a normal variable of its own."""
    place = reader.place(first)
    if below is None:
        return forms.call("E", *read(), place=place)
    variables, *laws = split(contents(below), "∼")
    if len(laws) == len(variables) == 1 and variables[0].kind == "letter" and variables[0].text not in reader.lexicon:
        law, name = reader.whole(laws[0]), forms.name(variables[0].text, place)
        with reader.binding([name.text]):
            body, *given = read()
            if law.text == "Normal" and not given and not _random_in(reader, body):
                weighted = forms.binary("*", body, _density(reader, name, law.args, first))
                end = Syntax("infinity", place)
                return forms.call("integral", weighted, name, forms.negated(end), end, place=place)
        raise reader.error(f"{name.text} is not defined; draw it on a line of its own, with ~", below)
    typed = "".join(piece.text for piece in variables)
    is_models = ["".join(piece.text for piece in law).lower() for law in laws] in ([], ["p"], [f"p({typed.lower()})"])
    named, parts = _listed(reader, variables), read()
    is_all = {name.text for name in named if name.kind == "name"} == _random_in(reader, parts[0])
    if not (is_models and is_all and len(parts) == 1 and len(named) == len(_random_in(reader, parts[0]))):
        hint = "leave out the subscript, and put what is held fixed after \\mid"
        raise reader.ambiguous(first, "the mean under the sheet's model", "under another distribution", hint)
    return forms.call("E", *parts, place=place)


def _normal(reader: Grammar, inside: Sequence[Piece], first: Piece) -> Syntax:
    """The density 𝒩(x | μ, Σ), or the distribution 𝒩(μ, Σ)."""
    *point, parameters = [side for stretch in split(inside, ";") for side in _sides(reader, stretch)]
    if len(point) > 1 or len(values := _listed(reader, parameters)) != 2:
        raise reader.error("a normal density is written \\mathcal{N}(x \\mid mean, variance)", first)
    if not point:
        return forms.call("Normal", *values, place=reader.place(first))
    return _density(reader, reader.whole(point[0]), values, first)


def _density(reader: Grammar, point: Syntax, parameters: Sequence[Syntax], first: Piece) -> Syntax:
    is_scalar = reader.shape(point).is_scalar
    if not reader.shape(point).is_column or reader.shape(parameters[1]).is_scalar != is_scalar:
        raise reader.error("a number goes with a variance, and a vector with a covariance matrix such as s I", first)
    if not reader.shape(parameters[0]).is_scalar and is_scalar:
        raise reader.error("the mean is a vector, but the point is a number", first)
    family = FAMILIES["Normal" if is_scalar else "MultivariateNormal"]
    values = {**dict(zip(family.parameter_names, parameters)), "x": point, "d": forms.call("rows", point)}
    (line,) = parse_statements(f"formula = {family.density}", "built-in")
    assert isinstance(line, Define)

    def filled(part: Syntax) -> Syntax:
        if part.kind == "name" and part.text in values:
            return values[part.text]
        if part.kind in ("name", "call") and part.text in reader.lexicon:
            raise reader.error(f"the normal density needs the built-in {part.text}, which the sheet hides", first)
        return part._replace(place=reader.place(first), args=tuple(map(filled, part.args)))

    return filled(line.body)


def independence(reader: Grammar) -> Syntax | None:
    """a ⊥ b, c | d, if that is all that is left. Between vectors that are not random, the sign means orthogonal."""
    rest = reader.pieces[reader.position :]
    signs = [
        place
        for place, (piece, depth) in enumerate(zip(rest, depths(rest)))
        if not depth and place and piece.text in ("⊥", "⫫") and rest[place - 1].text not in ("^", "_")
    ]
    if not signs or signs[1:] not in ([], [signs[0] + 1]) or not _names_random(reader, rest):
        return None
    first, groups = rest[signs[0]], []
    right, *conditions = _sides(reader, rest[signs[-1] + 1 :])
    for side in (rest[: signs[0]], right):
        is_bracketed = len(side) > 2 and side[0].text in _OPENERS and all(depths(side[:-1]))
        members = _listed(reader, side[1:-1] if is_bracketed else side)
        if not all(_random_in(reader, member) for member in members):
            raise reader.error("only random variables are independent; write orthogonal vectors as u^T v = 0", first)
        groups.append(forms.listed(members, members[0].place) if members[1:] else members[0])
    reader.position = len(reader.pieces)
    return forms.call("independent", *groups, *_given(reader, conditions, first), place=reader.place(first))
