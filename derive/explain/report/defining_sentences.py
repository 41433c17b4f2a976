"""The definitions that a question states in a sentence, as several names come from one line."""

from __future__ import annotations

from derive.core import build
from derive.core.operations import SINGULAR, SPECTRAL
from derive.core.programme import Programme
from derive.core.sheet import Sheet
from derive.core.steps import Phrase, listed
from derive.explain.phrases import in_words
from derive.explain.worked.programme_names import result_names


def defining_sentence(sheet: Sheet, name: str) -> Phrase | None:
    return _decomposition(sheet, name) or _spectrum(sheet, name) or _solution(sheet, name)


def _solution(sheet: Sheet, name: str) -> Phrase | None:
    formula = sheet.formula_or_given(name)
    if not formula or formula.goal != "solve":
        return None
    programme = Programme.of(formula)
    names, unknowns = result_names(sheet, programme), programme.unknowns
    if len(names) != len(unknowns):
        return None
    subject = listed([(own,) for own in names])
    values = " be the values" if unknowns[1:] else " be the value"
    is_own = [own.name for own in names] == [unknown.name for unknown in unknowns]
    of = () if is_own else (" of ", *listed([(unknown,) for unknown in unknowns]))
    # The declarations have said what else the unknowns must satisfy.
    typed = [test for test in programme.implied if test in sheet.places]
    return (
        "Let ",
        *subject,
        values,
        *of,
        " for which ",
        *listed(list(map(in_words, (*programme.stated, *typed)))),
        ".",
    )


def _decomposition(sheet: Sheet, name: str) -> Phrase | None:
    """A = U diag(s) Vᵀ, if the name is one of the three of an svd."""
    formula = sheet.formula_or_given(name)
    if not formula or formula.op not in SINGULAR:
        return None
    names = {entry.formula: entry.node for entry in reversed([*sheet.definitions.values()])}
    u, s, v = (names.get(build.make(op, *formula.args)) for op in SINGULAR)
    if not (u and s and v) or name not in (u.name, s.name, v.name):
        return None
    product = build.times(build.times(u, build.make("diag", s)), build.transpose(v))
    return ("Let ", build.compare("=", formula.args[0], product), " be the thin singular value decomposition.")


def _spectrum(sheet: Sheet, name: str) -> Phrase | None:
    """If the name is for the eigenvalues or the eigenvectors of a declared matrix."""
    formula = sheet.formula_or_given(name)
    if not formula or formula.op not in SPECTRAL or (matrix := formula.args[0]).op != "name":
        return None
    if sheet.formula_or_given(matrix.name) or "symmetric" not in sheet.properties(matrix.name):
        return None
    if formula.op == "eigenvalues":
        return ("Let ", sheet.node(name), " hold the eigenvalues of ", matrix, ", largest first.")
    ending = ", in descending order of their eigenvalues."
    return ("Let the columns of ", sheet.node(name), " be orthonormal eigenvectors of ", matrix, ending)
