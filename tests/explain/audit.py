"""Reads a finished report as a student with a calculator would, and lists what is false or out of reach."""

import re
from collections import Counter
from decimal import Decimal
from fractions import Fraction

import derive
from derive.core.document import Equations, Grid, Heading
from derive.core.steps import Step
from derive.core.substitute import substitute, transform
from tests.internals import Evaluator, Precision, build, unparse
from tests.sheets import solve


def worked_steps(report):
    """The steps of the question, the solution and the answers, in the order in which they are printed."""

    def flattened(step):
        for part in step.substeps:
            yield from flattened(part)
        yield step

    for block in report.blocks:
        if isinstance(block, Heading) and block.text[0].startswith(("Check", "Claim", "Statement", "Example")):
            return
        for step in block.steps if isinstance(block, Equations) else [block] if isinstance(block, Step) else []:
            yield from flattened(step)
        if isinstance(block, Grid):
            yield from (Step(cell) for row in block.rows for cell in row)


def tables(report):
    return [block for block in report.blocks if isinstance(block, Grid)]


def decimals_in(node):
    return {abs(part.value) for part in node.walk() if part.op == "number" and part.digits}


def as_integral(node):
    """[F] between two limits, as the integral of its derivative."""
    if node.op != "between":
        return node
    x, antiderivative, *ends = node.args
    return build.make("integral", x, build.make("diff", antiderivative, x), *ends)


class Audit:
    def __init__(self, solution):
        self.solution = solution
        self.evaluator = Evaluator(solution.derived)
        self.new_names = {}
        self.printed = set()
        self.elided = False
        self.faults = []
        self.counts = Counter()
        compared = {solution.sheet.definitions[name].given for name in solution.derived.compared_givens}
        for step in worked_steps(solution.report()):
            if step.caption[:1] and str(step.caption[0]).startswith("Take "):
                # Each iteration numbers its iterates anew.
                self.new_names = {name: v for name, v in self.new_names.items() if not re.search(r"\^\(\d", name)}
            nodes = [node for node in (step.start, *step.caption) if node is not None and not isinstance(node, str)]
            if step.start and step.start.op == "phrase":
                self.lists(step.start)
            elif step.supposes and step.supposes[0].op == "compare":
                continue  # One case of an integral; tests/calculus/test_integrals.py evaluates those.
            elif step.supposes and step.links:
                self.holds_at_the_answers(step)
            elif step.links and not (len(step.links) == 1 and step.links[0].node in compared):
                self.read(step)
            for node in [*nodes, *[link.node for link in step.links]]:
                self.printed |= decimals_in(node)
                self.elided |= any(part.op == "dots" for part in node.walk())

    def value(self, node):
        """None for a line that has dots or symbols in it."""
        if any(part.op in ("dots", "words", "augmented", "query", "over", "law") for part in node.walk()):
            return None
        node = transform(node, as_integral)
        new = [free for free in node.free if free.op == "local" or "^" in free.name]
        if any(self.new_names.get(free.name) is None for free in new):
            return None
        try:
            value = self.evaluator.value(node, {free: self.new_names[free.name] for free in new})
        except derive.SheetError:
            return None
        return None if value.is_formula else value

    def at_a_point(self, node):
        """A line in scalar symbols, such as a characteristic polynomial, at values of no significance."""
        derived = self.solution.derived
        symbols = {self.solution.sheet.node(name) for name in derived.depends_on(node) if name in derived.sheet.symbols}
        symbols = [symbol for symbol in symbols if derived.meaning(symbol.name) is None]
        symbols += [free for free in node.free if free.op == "local" and free.name not in self.new_names]
        if not all(symbol.is_scalar for symbol in symbols):
            return None
        point = {symbol: build.number(Fraction(sum(symbol.name.encode()), 7)) for symbol in symbols}
        return self.value(build.at(node, point) if point else node)

    def lists(self, phrase):
        """The items of a named list are its rows, in order."""
        items = [part for part in phrase.args if part.op == "phrase"]
        for row, item in enumerate(items if phrase.name else (), 1):
            truth = self.value(build.index(self.solution.sheet.node(phrase.name), build.number(row), build.ALL))
            for relation, node in zip(item.args, item.args[1:]) if truth else ():
                if relation.text == "=":
                    self.expect("equal", truth.equals(self.value(build.transpose(node))) is not False, item, node)
                elif relation.text == "≈":
                    self.expect("rounded", self.rounds_to(truth, node), item, node)

    def holds_at_the_answers(self, step):
        """A line of an equation's solution is true only where the unknown is what was found."""
        if step.supposes[0].kind == "and":
            self.holds_at_the_optimum(step)
            return
        for unknown, point in (case.args for case in step.supposes[0].args):
            left, right = (self.value(build.at(side, {unknown: point})) for side in (step.start, step.links[0].node))
            if left and right:
                self.expect("equal", left.equals(right) is not False, step.start, step.links[0].node)

    def holds_at_the_optimum(self, step):
        """The KKT conditions and their solution. The first equation may define the Lagrangian."""
        point = dict(equation.args for equation in step.supposes[0].args)
        formulas = {
            name: point.pop(name) for name, formula in list(point.items())[:1] if set(formula.free) & point.keys()
        }
        values = {name: self.value(node) for name, node in point.items()}
        for before, link in zip(step.lines, step.links):
            if None in values.values() or any(line.contains("dots") for line in (before, link.node)):
                continue
            left, right = (substitute(line, formulas) for line in (before, link.node))
            if link.relation == "≈":
                entries = right.args[0] if right.op == "transpose" else right
                self.expect("rounded", self.rounds_to(self.evaluator.value(left, values), entries), before, link.node)
                continue
            gaps = self.evaluator.value(build.sub(left, right), values).balls(128)
            signs = {0 if abs(gap) < 1e-25 else 1 if gap > 0 else -1 for gap in gaps}
            allowed = {sign for sign, mark in ((0, "="), (1, ">"), (-1, "<")) if mark in link.relation}
            self.expect("optimal", signs <= allowed, before, link.node)

    def read(self, step):
        start, first = step.start, step.links[0]
        if start.op == "local" or (start.op == "name" and "^" in start.name):
            self.new_names[start.name] = self.value(first.node) if first.relation == "=" else None
        truth, previous, seen = self.value(start), start, decimals_in(start)
        if len({start, *[link.node for link in step.links]}) <= len(step.links):
            self.faults.append(f"a line repeats in the step for {start}")
        is_explicit = any(link.node.contains("matrix") for link in step.links)
        for link in step.links:
            before, after = self.value(previous), self.value(link.node)
            if link.relation == "=" and not (before and after) and is_explicit:
                before, after = self.at_a_point(previous), self.at_a_point(link.node)
            is_result = all(part.op in ("number", "matrix") for part in link.node.walk())
            if link.relation == "→":
                self.reduces(previous, link.node)
            elif link.relation == "=" and before and after:
                self.expect("equal", before.equals(after) is not False, previous, link.node)
            elif link.relation == "≈" and not is_result and not self.elided and link is not step.links[-1]:
                self.expect("quoted", decimals_in(link.node) <= self.printed | seen, previous, link.node)
            elif link.relation == "≈" and is_result and before:
                self.expect("reachable", self.rounds_to(before, link.node), previous, link.node)
            if is_result and truth and after and link.relation in "=≈":
                self.expect("rounded", self.rounds_to(truth, link.node), start, link.node)
            previous, seen = link.node, seen | decimals_in(link.node)

    def reduces(self, before, after):
        """Row operations keep the row space, which can be tested where no entry is rounded."""
        if not decimals_in(before) | decimals_in(after):
            stages = [build.make("hcat", *node.args) if node.op == "augmented" else node for node in (before, after)]
            ranks = [self.at_a_point(build.make("rank", node)) for node in (*stages, build.make("vcat", *stages))]
            self.expect("row-equivalent", len({rank.fractions()[0] for rank in ranks}) == 1, before, after)

    def rounds_to(self, value, node):
        """Judged in decimal arithmetic, apart from the product's own comparison."""
        entries = node.args if node.op == "matrix" else [node]
        true = value.decimal(Precision(60, significant=True))
        for digits, entry in zip(true, entries, strict=True):
            exponent = Decimal(entry.digits).as_tuple().exponent if entry.digits else -self.solution.precision.count
            stated = Decimal(entry.value.numerator) / Decimal(entry.value.denominator)
            if abs(Decimal(digits) - stated) > Decimal(5).scaleb(exponent - 1):
                return False
        return True

    def expect(self, kind, holds, left, right):
        self.counts[kind] += 1
        if not holds:
            self.faults.append(f"not {kind}: {left} and {right}"[:600])


def lines(text, places=4):
    """Each chain after the question, in the sheet language."""
    report = solve(text, digits=places).report()
    start = next(position for position, block in enumerate(report.blocks) if isinstance(block, Heading))
    chains = [step for step in worked_steps(report._replace(blocks=report.blocks[start:])) if step.start is not None]
    return [
        unparse(step.start) + "".join(f" {link.relation} {unparse(link.node)}" for link in step.links)
        for step in chains
    ]
