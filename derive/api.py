"""The Python interface: read a sheet, solve it, and take its formulas away."""

from __future__ import annotations

import keyword
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from derive import loading
from derive.answers import found
from derive.calculus.derived import Derived
from derive.core import limits
from derive.core.dependencies import parts_reached, rebound_names
from derive.core.detail import DETAILS
from derive.core.errors import Place, SheetError
from derive.core.host_state import guarded_class
from derive.core.names import canonical, is_typed
from derive.core.operations import LIMITING, POINT_SEARCHES
from derive.core.sheet import Find
from derive.core.sheet import Sheet as CheckedSheet
from derive.exact.numbers.rounding import Precision
from derive.saving import REPORT_FORMATS, refuse_inputs, report_files, write_files
from derive.syntax.files import read_sheet
from derive.teaching import solution

if TYPE_CHECKING:
    import sympy

    from derive.core.document import Report
    from derive.core.tree import Node

_Reader = Callable[..., "CheckedSheet"]
_Folders = str | Path | Iterable[str | Path]


def load(path: str | Path, /, *, allow: _Folders = (), **givens: object) -> Sheet:
    """Reads a `.drv` file. Keywords give values, as in `Sheet.given`.

    `read` and `use` reach under the sheet's folder and those in `allow`.
    """
    return Sheet(_reader(read_sheet(Path(path)), str(path), Path(path).parent, allow), givens)


def parse(text: str, /, *, allow: _Folders = (), **givens: object) -> Sheet:
    """Reads the text of a sheet. Raises `SheetError`, which names the line and the cause, if it is bad.

    The sheet's folder is the working folder.
    """
    return Sheet(_reader(text, "<sheet>", Path(), allow), givens)


def _reader(text: str, file: str, folder: Path, allow: _Folders) -> _Reader:
    """The folders are fixed now, as `given` reads the sheet again, perhaps from another working folder."""
    allowed = [Path(one).absolute() for one in ([allow] if isinstance(allow, str | Path) else allow)]
    return partial(loading.parse, text, file, folder=folder.absolute(), allow=allowed)


def _from_keyword(name: str) -> str:
    return name[:-1] if keyword.iskeyword(name.removesuffix("_")) and name.endswith("_") else canonical(name)


def _without_rebound(derived: Derived, node: Node, kept: set[str]) -> set[str]:
    """`kept`, less the names whose value an `at`, a loop or a search changes: one symbol can't stand for those."""
    for part in parts_reached(derived.lower(node), lambda name: None if name in kept else derived.meaning(name)):
        if rebound := set(rebound_names(part)):
            read = {name for arg, bound in zip(part.args, part.scopes()) if bound for name in derived.depends_on(arg)}
            nodes = {name: derived.sheet.node(name) for name in kept & read - rebound}
            if changing := {name for name in nodes if not rebound.isdisjoint(derived.depends_on(nodes[name]))}:
                return _without_rebound(derived, node, kept - changing)
    return kept


def _require_smooth_searches(derived: Derived, node: Node) -> None:
    """Raises if a derivative passes through a search with no closed form, which may end on a kink."""
    for tree in filter(None, map(derived.guarded_meaning, derived.depends_on(node))):
        for guard in (part for part in tree.walk() if part.guards_search):
            if _with_closed_forms(derived.sheet, derived.unfold(guard.args[0])).contains(*POINT_SEARCHES):
                raise SheetError("this derivative passes through a search with no closed form; use sheet.lambdify")


def _with_closed_forms(sheet: CheckedSheet, formula: Node) -> Node:
    if not formula.contains(*POINT_SEARCHES):
        return formula
    from derive.prove.closed_forms import with_conditions

    return with_conditions(sheet, formula)


@guarded_class
class _Displayed:
    """Something with a report, which Jupyter shows as a page and a terminal as text."""

    def _report(self) -> Report:
        raise NotImplementedError

    def _render(self, format: str, fragment: bool = False) -> bytes:
        from derive.render.formats import render

        return render([self._report()], format, fragment=fragment)

    def __str__(self) -> str:
        return self._render("txt").decode()

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        return self._render("html", fragment=True).decode()


@guarded_class
class Sheet(_Displayed):
    """A model, a problem or a derivation."""

    def __init__(self, read: _Reader, givens: Mapping[str, object]) -> None:
        self._read = read
        self._givens = {_from_keyword(name): value for name, value in givens.items()}
        self._derived = Derived(read(givens=self._givens))

    def __repr__(self) -> str:
        return f"<derive.Sheet {self._derived.sheet.title or self._derived.sheet.file!r}>"

    def _report(self) -> Report:
        return solution.Solution(self._derived).report("paper")

    @property
    def names(self) -> list[str]:
        """The names that have a value or stand for one."""
        sheet = self._derived.sheet
        return [name for name in {**sheet.symbols, **sheet.definitions} if not sheet.is_size(name) and is_typed(name)]

    def given(self, **values: object) -> Sheet:
        """The sheet with these values: numbers, lists, NumPy arrays, pandas objects or SymPy objects.

        A float is the decimal that it prints as, so 0.1 is 1/10. Write `lambda_` for `lambda`.
        """
        return Sheet(self._read, self._givens | values)

    def solve(
        self,
        *,
        digits: int | None = None,
        sig: int | None = None,
        numpy: bool = False,
        detail: str = "normal",
        **givens: object,
    ) -> Solution:
        """The answers, verdicts and working, to `digits` decimal places or `sig` significant figures.

        With neither, the sheet's own precision holds, or else 4 places.
        `detail` sets how much working is shown: "brief", "normal" or "full".
        """
        if detail not in DETAILS:
            raise ValueError(f"detail is one of {', '.join(DETAILS)}, not {detail!r}")
        precision = Precision(sig, True) if sig is not None else None if digits is None else Precision(digits)
        if precision and not precision.significant <= precision.count <= limits.PRINTED_DIGITS:
            raise ValueError(f"digits starts at 0 and sig at 1, and the limit of both is {limits.PRINTED_DIGITS:,}")
        return Solution((self.given(**givens) if givens else self)._derived, precision, numpy, detail)

    def verify(self, *, detail: str = "normal") -> Verdicts:
        """The verdicts on the `prove` and `check` lines."""
        return Verdicts(self.solve(detail=detail))

    def lambdify(self, name: str, backend: str = "numpy") -> Callable[..., Any]:
        """The formula for a name as a function, on "numpy" or "mpmath". Vectors go in and come out 1-D.

        Its keyword arguments are the symbols and the givens; a given's value is the default.
        """
        from derive.codegen.generated import lambdify

        return lambdify(self._with_formulas(canonical(name)), canonical(name), backend)

    def _with_formulas(self, name: str, searches: Container[str] = ("joint",)) -> Derived:
        from derive.answers.closed_claims import with_formulas

        entry = self._derived.sheet.definitions.get(name)
        return with_formulas(self._derived, entry.node, searches) if entry else self._derived

    def sympy(self, name: str, *, keep: Iterable[str] = (), entries: bool = False) -> sympy.Basic:
        """The formula for a name in the sheet's symbols and givens, and in the definitions in `keep`.

        With `entries`, each of those that is a matrix has a symbol for each entry, so its size must be known.
        """
        from derive.sympy_bridge.conversion import to_sympy

        derived, sheet = self._with_formulas(_from_keyword(name)), self._derived.sheet
        node = sheet.node(_from_keyword(name))
        kept = {sheet.node(_from_keyword(key)).name for key in ([keep] if isinstance(keep, str) else keep)}
        kept = _without_rebound(derived, node, (self._inputs() | kept) - {node.name} - derived.pinned(node))
        _require_smooth_searches(derived, node)
        formula = _with_closed_forms(sheet, derived.unfold(node, kept))
        if formula.contains(*POINT_SEARCHES):
            formula = self._with_formulas(node.name, POINT_SEARCHES).unfold(node, kept)
        if formula.contains(*LIMITING):
            closed = derived.integrals.without_givens.closed(formula)
            formula = closed.formula if all(closed.conditions.values()) else formula
        return to_sympy(_with_closed_forms(sheet, formula), sheet, entries)

    def symbols(self, names: str, *, entries: bool = False) -> list[Any]:
        """What stands for each of these names, such as "X y w", in the formulas that `sympy` gives."""
        from derive.sympy_bridge.conversion import to_sympy

        derived, sheet = self._derived, self._derived.sheet
        nodes = [sheet.node(_from_keyword(name)) for name in names.replace(",", " ").split()]
        return [to_sympy(derived.unfold(node, self._inputs() | {node.name}), sheet, entries) for node in nodes]

    def _inputs(self) -> set[str]:
        """The givens that are used, other than sizes."""
        derived, sheet = self._derived, self._derived.sheet
        givens = {key: entry.given for key, entry in sheet.definitions.items() if entry.given}
        return {key for key, given in givens.items() if derived.meaning(key) is given and not sheet.is_size(key)}

    def code(self) -> str:
        """The source of a NumPy module that stands alone, as `derive code` writes it."""
        from derive.codegen.module import module_source

        return module_source(self._derived)


@guarded_class
class Answer(found.Answer, _Displayed):
    """`exact` is a SymPy object, and `decimal(places)` the correctly rounded entries, row by row."""

    def __init__(self, owner: Solution, answer: found.Answer) -> None:
        super().__init__(
            answer.name, answer.node, answer.value, answer.precision, answer.sheet, answer.certified, answer.conditions
        )
        self._owner = owner

    def _report(self) -> Report:
        owner = self._owner
        find = Find(self.name, self.node, Place(owner.sheet.file, 1))
        alone = replace(owner.sheet, title="", finds=(find,), checks=(), claims=(), warnings=(), comments=())
        return solution.Solution(Derived(alone), owner.precision, owner.use_numpy).report("key")


@guarded_class
class Solution(solution.Solution, _Displayed):
    """`solution["w_next"]` is an answer. `answers`, `checks`, `conflicts` and `verdicts` list what the sheet asks."""

    def __getitem__(self, name: str) -> Answer:
        return Answer(self, super().__getitem__(name))

    def __repr__(self) -> str:
        return f"<derive.Solution {' '.join(map(repr, self.answers))}>"

    def _report(self) -> Report:
        return self.report("solve")

    def latex(self, *, fragment: bool = False) -> str:
        """A whole document, or a fragment to `\\input`. Figures are separate files, so only `save` has them."""
        return self._render("tex", fragment).decode()

    def html(self, *, fragment: bool = False) -> str:
        return self._render("html", fragment).decode()

    def markdown(self) -> str:
        return self._render("md").decode()

    def save(self, path: str | Path, *, fragment: bool = False) -> None:
        """Writes the worked solution in the format of the extension: .pdf, .tex, .html, .md, .typ or .txt."""
        target = Path(path)
        format = target.suffix.lower().removeprefix(".")
        if format not in REPORT_FORMATS:
            raise SheetError(f"{target} must end in one of {', '.join(f'.{name}' for name in REPORT_FORMATS)}")
        files = report_files([self._report()], target, format, fragment)
        refuse_inputs(files, dict.fromkeys([Path(self.sheet.file), *self.sheet.inputs], "the sheet"))
        write_files(files)


@guarded_class
class Verdicts(_Displayed):
    """`claims` and `checks` list the verdicts as words. It is true when the command would exit with 0."""

    def __init__(self, solved: Solution) -> None:
        self._solution = solved
        self.claims = [verdict.verdict for verdict in solved.verdicts]
        self.checks = [outcome.verdict for outcome in solved.checks]

    def __bool__(self) -> bool:
        return self._solution.status == 0

    def __repr__(self) -> str:
        return f"<derive.Verdicts claims={self.claims} checks={self.checks}>"

    def _report(self) -> Report:
        return self._solution.report("verify")
