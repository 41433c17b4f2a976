"""Decides which quantities get a step, and in what order. Each is worked out once, when it is first needed."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from derive.calculus.derived import Derived
from derive.core import build, detail
from derive.core.document import Block
from derive.core.errors import SheetError
from derive.core.names import is_stated
from derive.core.operations import ALL_SEARCHES, LIMITING, REBINDERS
from derive.core.programme import Programme
from derive.core.steps import Link, Phrase, Step
from derive.core.substitute import fresh_name, transform
from derive.core.tree import SCALAR, WEIGHTED_LOG, Node, Shape, reachable
from derive.exact.numbers.rounding import Precision
from derive.exact.numbers.value import Value
from derive.explain.worked import methods
from derive.explain.worked.calculation import Calculation, Task
from derive.explain.worked.captions import caption_for, under_one_rule
from derive.explain.worked.eigen_statements import is_eigenspaces
from derive.explain.worked.entry_by_entry import Expander
from derive.explain.worked.formulas import from_assumptions, has_givens, simplified
from derive.explain.worked.lines import Demand, Slots
from derive.explain.worked.listings import Listing, is_list
from derive.explain.worked.named_methods import method_caption
from derive.explain.worked.numerals import is_printable, typed_entries, without_dots
from derive.explain.worked.plan_items import Note, as_blocks
from derive.explain.worked.quantity import Quantity
from derive.explain.worked.scope import SEALED, Labels, Scope
from derive.explain.worked.worked_elimination import Reduced
from derive.explain.worked.worked_integrals import in_closed_forms
from derive.explain.worked.worked_systems import projected
from derive.solve.evaluator import Evaluator

# Past this, a quantity gets its formula and its value alone.
_MOST_ITEMS = 250


class Planner:
    def __init__(self, derived: Derived, evaluator: Evaluator, precision: Precision) -> None:
        self.derived = derived
        self.sheet = derived.sheet
        self.precision = precision
        self.root = Scope(derived, evaluator, Labels())
        self.slots = Slots(evaluator, precision)
        self.expander = Expander(self)
        self._tabulated: set[Node] = set()
        self.items: list[Calculation | Note] = []
        self.demands: list[Demand] = []
        # Names that some answer needs in full. Of any other matrix, one entry may be enough.
        self.needed_whole: set[str] = set()
        # Steps that wait for all that is being asked.
        self.closing: list[Step] = []
        self.asked: Sequence[Node] = ()
        self._known: dict[Node | str, Quantity] = {}
        self.derivations: dict[Node, Step] = {}
        # The programmes whose derivation has been written.
        self.programmes: set[Programme] = set()
        # The Lagrangians whose conditions have been solved, with what tells the problems apart.
        self.lagrangians: set[tuple[object, ...]] = set()
        # The programmes' results that the working has given under the sheet's names.
        self.stated: set[Node] = set()
        # The integrals, sums and limits that the page has worked, each with its result.
        self.closed: set[Node] = set()
        self.reductions: dict[tuple[Quantity | Node, ...], Reduced] = {}
        # The matrices whose characteristic polynomial has been worked, with its name.
        self.polynomials: dict[Quantity, Node] = {}
        self._current_task: Task | None = None
        self.solved: dict[tuple[Quantity, Quantity], Quantity] = {}
        # The conditions for which the working has said which items meet them.
        self.selections: set[Node] = set()
        # How many iterations have a step under way.
        self.iteration_depth = 0
        self._names: dict[Node, Node] = {}
        self._positions = {name: (not entry.model, entry.place.line) for name, entry in self.sheet.definitions.items()}
        self._letters: set[str] = set()
        self._derivation_steps: set[Step] = set()

    def ask(self, nodes: Sequence[Node]) -> None:
        """Plans the working for everything that a sheet asks."""
        self.asked = nodes
        for node in nodes:
            formula = self.derived.meaning(node.name) if node.op == "name" else node
            if formula and formula.op != "index":
                self.needed_whole.update(self.derived.depends_on(node))
        for name in dict.fromkeys(name for node in nodes for name in self.derived.depends_on(node)):
            if (formula := self.formula(name)) and formula.op in methods.METHODS and formula.op not in SEALED:
                self._names.setdefault(formula, self.sheet.node(name))
        for node in nodes:
            if step := from_assumptions(self.derived, node, self.root.value(node)):
                self.note(step._replace(caption=("Find ", node)), minor=False)
                continue
            if node.op == "name":
                quantity = self.quantity(node, self.root)
            elif self.knows(node, self.root) or self._is_a_size(node):
                continue
            elif _is_entry_of_a_name(node) and not methods.is_lone_entry(self, node, self.root):
                self.prepare(node, self.root)  # It can be read off.
                continue
            else:
                task = Task(self.root.shown(node), node, self.root, caption_for(node, node))
                quantity = self.work(task, prepare=True)
            for item in self.items:
                if isinstance(item, Calculation) and item.result is quantity:
                    item.asked = True
            # The answer must be what the longer digits of its step round to.
            if not quantity.stays_exact and (whole := without_dots(self.slots.whole(quantity))):
                self.demands.append(Demand(whole, quantity, self.precision))
        while self.closing:
            self.note(self.closing.pop(0), minor=False)

    def blocks(self) -> list[Block]:
        """The finished working."""
        self.slots.settle(self.demands)
        rules = {entry.caption for name, entry in self.sheet.definitions.items() if name in self.sheet.labels}
        return list(under_one_rule(as_blocks(self.items, self.slots, self._derivation_steps), rules))

    def knows(self, node: Node, scope: Scope) -> bool:
        """Whether the node's value, in this scope, has been worked out already."""
        return _key(scope.shown(node)) in self._known

    def has_method(self, node: Node, scope: Scope) -> bool:
        return methods.method_for(self, node, scope) is not None

    def quantity(self, node: Node, scope: Scope) -> Quantity:
        """The quantity that an expression stands for. If it is new, its steps are planned."""
        if node.is_variable and (binding := scope.binding(node)):
            return binding.source if isinstance(binding.source, Quantity) else self.quantity(*binding.source)
        shown = scope.shown(node)
        if _key(shown) not in self._known:
            if node.op == "name":
                self.prepare(node, scope)
                if _key(shown) not in self._known:
                    self._define(node, scope)
            else:
                self._work_part(Task(shown, node, scope, minor=True))
        return self._known[_key(shown)]

    def prepare(self, node: Node, scope: Scope) -> None:
        """Gives its step to each name that the node reads, dependencies first. A long chain needs no recursion."""
        pending = [(name, False) for name in reversed(self.read_by(node, scope))]
        opened = set()
        while pending:
            name, is_ready = pending.pop()
            if scope.binding(name) or self.knows(name, scope):
                continue
            if is_ready:
                # A name that a condition skips may have no value.
                with suppress(SheetError):
                    self._define(name, scope)
                continue
            if name in opened:
                continue
            opened.add(name)
            pending.append((name, True))
            pending += [(earlier, False) for earlier in self.sheet.quoted.get(name.name, ())]
            if meaning := self.derived.meaning(name.name):
                meaning = self.formula_behind(meaning, scope) or meaning
                self._tabulate(meaning, scope)
                pending += [(inner, False) for inner in reversed(self.read_by(meaning, scope))]

    def _tabulate(self, formula: Node, scope: Scope) -> None:
        """Prints the table from which a query's formula is read, unless an earlier one holds all its cells."""
        grid = self.sheet.query_tables.get(formula)
        if grid is None or scope.bound:
            return
        cells = [cell[0] for row in grid.rows for cell in row if isinstance(cell[0], Node)]
        cells = [
            cell for cell in cells if cell.op in ("name", "div") and self.derived.meaning((*cell.free, cell)[0].name)
        ]
        if self._tabulated.issuperset(cells):
            return
        self._tabulated.update(cells)
        with suppress(SheetError):
            for cell in cells:
                self.prepare(cell, scope)
            found = {cell: self.new_quantity(cell, scope.value(cell), scope.in_decimals(cell)) for cell in cells}
            values: dict[Phrase, Phrase] = {
                (cell,): (own.exact(0, 0) or own.rounded(0, 0),) for cell, own in found.items()
            }
            self.note(
                grid._replace(rows=tuple(tuple(values.get(cell, cell) for cell in row) for row in grid.rows)), False
            )

    def work(self, task: Task, prepare: bool = False) -> Quantity:
        """Plans the steps of a task and returns its result. `prepare` first plans the names that it reads."""
        if prepare:
            self.prepare(task.node, task.scope)
        if self.sheet.query_steps and task.node.contains(*ALL_SEARCHES, "limit"):
            # A search's working starts from the formula of a likelihood, and a limit's from that for n draws.
            for name in self.derived.depends_on(task.node):
                self.add_derivation(*self.sheet.query_steps.get(name, ()))
            self._work_queries(task)
        result = self.new_quantity(task.label, task.scope.value(task.node), task.scope.in_decimals(task.node))
        outer = self._current_task
        if not task.minor:
            self._close_parts()
            self._current_task = task
        try:
            self.plan_from(task, result)
        finally:
            self._current_task = outer
        self.remember(task.label, result)
        if not task.node.is_variable:
            self._known.setdefault(task.scope.shown(task.node), result)
        return result

    def _work_queries(self, task: Task) -> None:
        """A query that a search reads is first worked in terms of the unknown, unless its steps have done that."""
        for name in self.derived.depends_on(task.node) if task.scope is self.root else ():
            if name not in self.sheet.labels or not self.formula(name) or self.sheet.query_steps.get(name):
                continue
            query = self.sheet.node(name)
            has_loop = any(part.op in (*REBINDERS, "fold") for part in self.derived.parts(query))
            if not has_loop and self.sheet.labels.keys().isdisjoint(self.derived.free_symbols(query)):
                self.prepare(query, self.root)

    @contextmanager
    def within_iteration(self) -> Iterator[None]:
        """While a step of an iteration is worked, a name with no caption goes under the heading of that step."""
        outer, self._current_task = self._current_task, None
        self.iteration_depth += 1
        try:
            yield
        finally:
            self._current_task = outer
            self.iteration_depth -= 1

    def remember(self, label: Node, quantity: Quantity) -> None:
        self._known[_key(label)] = quantity

    def plan_from(self, task: Task, result: Quantity) -> None:
        """Plans the steps from the task's node to its result; where that fails, the result alone is stated."""
        is_too_long = len(self.items) > detail.shown(_MOST_ITEMS, 2000) or not is_printable(task.node)
        earlier = self._known.get(task.scope.shown(task.node)) if task.node.args else None
        # That two entropies have the same counts is chance.
        is_entropy = earlier and any(part.name == WEIGHTED_LOG for part in task.node.walk())
        if is_entropy or (task.node.op in ("det", "inv") and method_caption(self.sheet, task.label)):
            earlier = None
        # An iterate's name, such as w^(1), may since have been taken by another iteration.
        if earlier and earlier.label is not task.label and not re.search(r"\^\(\d", earlier.label.name):
            self.calculate(task.then(earlier.label, self.root), result, [], self.slots.whole(earlier))
            return
        if in_closed_forms(self, task, result):
            return
        is_asked = task.scope is self.root and not task.minor and task.label in self.asked
        # An entry of a table is no definition to put in.
        is_asked = is_asked and self.sheet.quoted.keys().isdisjoint(self.derived.depends_on(task.node))
        if is_asked and (chain := simplified(self.derived, task.label, result.value)):
            # The coefficients of an expansion about a point are worked first.
            for part in reachable([task.node], lambda part: () if part.op in REBINDERS else part.args):
                if part.op == "at":
                    self.quantity(part, task.scope)
            self.items.append(Note(chain._replace(caption=task.caption), minor=False))
            return
        self.add_derivation(*self.derived.coefficient_steps(task.node))
        is_empty = 0 in result.size and not result.value.is_formula and not _may_be_empty(task.node)
        try:
            if not (is_too_long or is_empty):
                (methods.method_for(self, task.node, task.scope) or methods.by_arithmetic)(self, task, result)
                return
        except SheetError:
            pass  # A part may have no value, or no size, where the whole has one.
        self.calculate(task, result)

    def calculate(
        self, task: Task, result: Quantity, templates: Sequence[Node] = (), recipe: Node | None = None
    ) -> None:
        """Adds a `Calculation` to the plan."""
        if any(line.contains("words") for line in (*templates, recipe) if line):
            templates, recipe = (), None  # An empty matrix has no numbers to put in.
        is_plain = task.scope is self.root and not task.minor and not task.forms
        is_listed = is_plain and is_list(
            self.derived, task.label if task.label.op == "name" else task.node, result.value
        )
        calculation = (Listing if is_listed else Calculation)(task, result, self.slots, templates, recipe)
        self.items.append(calculation)
        if calculation.demand:
            self.demands.append(calculation.demand)

    def note(self, block: Block, minor: bool = True, demands: Sequence[Demand] = ()) -> None:
        if not minor:
            self._close_parts()
        self.items.append(Note(block, minor, demands))

    def remark(self, *words: str | Node) -> None:
        """Adds a sentence to the step under way."""
        self.note(Step(words))

    def conclude(self, task: Task, start: Node | None = None, *links: Link) -> None:
        """Ends a task's step with a line that is no calculation, or with the lines that it has already."""
        if start or not task.minor:
            self.items.append(Note(Step(task.caption, start, links), task.minor))

    def add_derivation(self, *steps: Step) -> None:
        """Adds the steps of a derivation, except those that are in the plan already."""
        for whole in steps:
            step = whole._replace(links=tuple(link for link in whole.links if is_printable(link.node)))
            if whole.links and not step.links:
                continue
            earlier = self.derivations.get(step.start) if step.start else None
            is_repeat = earlier and step.links and step.links[0].node in [link.node for link in earlier.links]
            if step not in self._derivation_steps and not is_repeat:
                self._derivation_steps.add(step)
                self.note(step)
                if step.start and step.links and all(link.relation == "=" for link in step.links):
                    self.derivations[step.start] = step

    def ends_with(self, step: Step) -> bool:
        return self.items[-1:] == [Note(step)]

    def new_quantity(self, label: Node, value: Value, decimals: bool) -> Quantity:
        quantity = Quantity(label, value, self.precision, decimals)
        quantity.has_roots_below = self.root.divides_by_lengths
        return quantity

    def new_letter(self, wanted: str, shape: Shape = SCALAR) -> Node:
        """A new local for the working's own use, whose name is used nowhere else in the sheet or the working."""
        letter = self.unused_letter(wanted, shape)
        self._letters.add(letter.name)
        return letter

    def unused_letter(self, wanted: str, shape: Shape = SCALAR) -> Node:
        """As `new_letter`, for one sentence only, so that it may be had again."""
        sheet = self.sheet
        shown = [latex.strip("$\\") for name, latex in sheet.notation.items() if name in self.needed_whole]
        name = fresh_name(wanted, {*sheet.definitions, *sheet.symbols, *sheet.functions, *shown, *self._letters})
        return build.local(name, shape)

    def formula(self, name: str) -> Node | None:
        return self.derived.typed(name)

    def formula_behind(self, node: Node, scope: Scope) -> Node | None:
        """Where a formula is only another name, as in f = sse, that name's formula: the two then share a step."""
        if node.op != "name" or node in self.asked or scope.binding(node) or self.knows(node, scope):
            return None
        definition = self.sheet.definitions.get(node.name)
        is_plain = definition and not definition.given and not self.sheet.is_size(node.name)
        is_plain = is_plain and node.name not in self.sheet.quoted
        return definition.formula if definition and is_plain else None

    def _work_part(self, task: Task) -> None:
        """A part that the sheet has a name for, and needs anyway, is worked under that name."""
        if name := self._names.pop(task.label, None):
            self.prepare(name, self.root)
        if task.label not in self._known:
            self.work(task)

    def _close_parts(self) -> None:
        """Before a new step breaks in, puts the parts worked so far under the step that they belong to."""
        if self._current_task and self.items and self.items[-1].minor:
            self.items.append(Note(Step(("First, for ", self._current_task.label)), minor=False))

    def _define(self, name: Node, scope: Scope) -> None:
        label, formula = scope.shown(name), self.formula(name.name)
        is_value = formula and (not formula.free or formula.op == "matrix" and self._are_symbols(formula.free, scope))
        is_strict = name in self.asked or name.name in self.sheet.labels
        typed = formula and is_value and typed_entries(formula, strictly=is_strict)
        if stated := self.sheet.law_of(name):
            if name in self.asked:
                self.note(Step(("The distribution",), label, (Link("=", stated),)), minor=False)
            formula = None
        if (
            formula is None
            or (typed and not (self.sheet.query_steps.get(name.name) and formula.op == "number"))
            or name.name in self.sheet.quoted
            or self._is_only_restated(name, scope)
            or formula.op == "table"
            or self.sheet.is_size(name.name)
            or label.op == "number"
        ):
            value = scope.value(name)
            self._known[_key(label)] = Quantity(label, value, self.precision, scope.in_decimals(name), typed or ())
            return
        self._names.pop(formula, None)
        # A name for a query shares that query's step, and so its rule and what is said before it.
        sharing, behind = [name.name], formula
        while behind.name in self.sheet.labels and (inner := self.formula_behind(behind, scope)):
            sharing, behind = [*sharing, behind.name], inner
        steps = [step for own in sharing for step in self.sheet.query_steps.get(own, ())]
        caption = next(filter(None, [self.sheet.definitions[own].caption for own in sharing]), "")
        words = (caption,) if caption else caption_for(label, formula)
        if not caption and formula.op == "name" and (size := re.fullmatch(r"(rows|cols)\((\w+)\)", formula.name)):
            words = (f"Number of {size[1].replace('cols', 'columns')} of ", self.sheet.node(size[2]))
        is_minor = bool(self.iteration_depth) and not caption and name not in self.asked
        for part in (free for step in steps for line in step.lines for free in line.free):
            if part.name in self.sheet.query_steps and part.name not in sharing:
                self.prepare(part, scope)
        if steps and not scope.bound and self._is_end_of(steps[-1], behind):
            *earlier, last = steps
            asked = self.sheet.node(sharing[-1])
            lines = [asked] * (asked is not name) + last.lines[:1] * (last.start is not self.sheet.labels[asked.name])
            links = (*[Link("=", line) for line in lines], *last.links)
            self.add_derivation(*earlier)
            self._derivation_steps.add(last)
            self.note(Step(words, label, links), minor=False)
            for known in (label, asked):
                self.remember(known, self.new_quantity(label, scope.value(name), False))
            return
        self.add_derivation(*steps)
        self.work(Task(label, formula, scope, () if is_minor else words, is_minor))

    def _is_end_of(self, chain: Step, formula: Node) -> bool:
        """Whether a query's chain ends in its answer, with no numbers or names left to put in."""
        is_last = chain.start and chain.start.op == "query" and chain.lines[-1] is formula
        is_plain = (formula.free or formula.op == "number") and not formula.contains(*LIMITING, *REBINDERS)
        return bool(is_last and is_plain) and self._are_symbols(formula.free, self.root)

    def _is_only_restated(self, name: Node, scope: Scope) -> bool:
        """Whether the name's step would say only what the question does, as it has no numbers and takes no work."""
        definition = self.sheet.definitions.get(name.name)
        if not definition or not definition.formula or definition.model or name in self.asked or scope.bound:
            return False
        if name.name in self.sheet.labels:
            return False
        is_plain = not definition.formula.contains(*SEALED, "features") and not has_givens(self.derived, name)
        return is_plain and scope.value(name).is_formula

    def _is_a_size(self, node: Node) -> bool:
        is_product = all(part.op in ("name", "mul") for part in node.walk())
        return (
            is_product and all(self.sheet.is_size(free.name) for free in node.free) and self.root.value(node).is_formula
        )

    def _are_symbols(self, variables: Iterable[Node], scope: Scope) -> bool:
        return all(self.derived.meaning(free.name) is None and not scope.binding(free) for free in variables)

    def read_by(self, node: Node, scope: Scope) -> list[Node]:
        """The names that must have their steps before the node has its own, in the order of the sheet."""
        if methods.is_lone_entry(self, node, scope):
            return []
        node = transform(node, lambda part: projected(self, part, scope) or part) if node.contains("matmul") else node
        names = [name for name in _plain_names(self.derived.lower(node)) if is_stated(name.name)]
        return sorted(names, key=lambda name: self._positions.get(name.name, (False, 0)))


def _key(shown: Node) -> Node | str:
    """A name is the same name whatever substitution has done to its shape."""
    return shown.name if shown.op == "name" else shown


def _may_be_empty(node: Node) -> bool:
    return node.op in ("solutions", "nullspace") or is_eigenspaces(node)


def _is_entry_of_a_name(node: Node) -> bool:
    return node.op == "index" and [arg.op for arg in node.args] == ["name", "number", "number"]


def _plain_names(node: Node) -> Iterator[Node]:
    """The names that the node reads outside any `at`, iteration or search."""
    parts = reachable([node], lambda part: () if part.op in REBINDERS else list(dict.fromkeys(part.args)))
    return (part for part in parts if part.op == "name")
