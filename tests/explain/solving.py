"""Short ways to a solution and to its printed lines."""

from derive.calculus.derived import Derived
from derive.core.document import Heading
from derive.core.unparse import unparse
from derive.exact.numbers.rounding import Precision
from derive.render.formats import render
from derive.syntax.reader import parse
from derive.teaching.solution import Solution
from tests.explain.audit import worked_steps


def solve(text, places=4, **options):
    return Solution(Derived(parse(text)), Precision(places), **options)


def verdicts(text, **options):
    return [outcome.verdict for outcome in solve(text, **options).checks]


def printed(text, kind="solve", **options):
    """The report as text, with each run of white space as one space."""
    return " ".join(render([solve(text, **options).report(kind)], "txt", width=400).decode().split())


def lines(text, places=4):
    """Each chain after the question, in the sheet language."""
    report = solve(text, places).report()
    start = next(position for position, block in enumerate(report.blocks) if isinstance(block, Heading))
    chains = [step for step in worked_steps(report._replace(blocks=report.blocks[start:])) if step.start is not None]
    return [
        unparse(step.start) + "".join(f" {link.relation} {unparse(link.node)}" for link in step.links)
        for step in chains
    ]
